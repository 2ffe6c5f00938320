/* The cpu engine: the reference, which runs PTX on a simulated GPU and checks every access. A launch returns when its
 * kernel has finished. */
#ifndef PTXLAB_CPU_CPU_H
#define PTXLAB_CPU_CPU_H

#include "engine/engine.h"
#include "machine/memory.h"

extern const struct engine cpu_engine;

/* The device that it simulates. */
enum { CPU_MAX_BLOCK_THREADS = 1024, CPU_MAX_SHARED_BYTES = 227 * 1024 };

/* Receives what kernels print, one printf at a time and never from two threads at once. */
typedef void cpu_output_function(void *user, const char *text, size_t size);

/* `memory` outlives the state, and holds every buffer that kernels may touch, the module's variables and constant bank
 * included. `output` may be NULL. */
ptxl_status cpu_open(struct machine_memory *memory, cpu_output_function *output, void *user, void **state,
                     struct diagnostic *diagnostic);

/* Whether the engine takes this variant. */
bool cpu_takes(const struct ir_opcode *opcode);

#endif
