/* The interp engine: PTX as bytecode, run by an interpreter that was compiled for the GPU at build time. */
#ifndef PTXLAB_INTERP_INTERP_H
#define PTXLAB_INTERP_INTERP_H

#include "driver/driver.h"
#include "engine/engine.h"

extern const struct engine interp_engine;

/* `gpu` outlives the state, and its context is current. */
ptxl_status interp_open(struct gpu *gpu, void **opened, struct diagnostic *diagnostic);

/* If a kernel has stopped for a reason that the interpreter recorded, such as a trap or a full stack, fills in the
 * reason and its line, and returns true. */
bool interp_explain_fault(void *opened, struct diagnostic *diagnostic);

/* Whether the engine takes this variant on sm_90. */
bool interp_takes(const struct ir_opcode *opcode);

/* Whether the engine would take this launch. It only lowers the kernel, and leaves the GPU alone. */
ptxl_status interp_check(void *opened, const struct engine_kernel *kernel, const struct engine_launch *launch,
                         struct diagnostic *diagnostic);

/* Lowers a kernel for blocks of `threads` on an H100-like GPU, needing none. `listing`, unless NULL, receives the
 * bytecode as text. */
struct text;
ptxl_status interp_lower_offline(const struct ir_module *module, uint32_t function, uint32_t threads,
                                 struct text *listing, struct diagnostic *diagnostic);

#endif
