/* Runs sm_90 machine code on the simulated GPU, and checks every access. docs/emulator.md says what it models. A launch
 * returns when its kernel has finished. Every function may be called from several threads at once. */
#ifndef PTXLAB_EMULATOR_EMULATOR_H
#define PTXLAB_EMULATOR_EMULATOR_H

#include "cubin/cubin.h"
#include "engine/engine.h"
#include "machine/memory.h"

/* A loaded cubin, with its own variables and constant banks. */
struct emulator_module;
/* One of its kernels, decoded. The module owns it. */
struct emulator_kernel;

/* Zero is the default for all but `memory`. */
struct emulator_options {
    /* Outlives the module, and holds every buffer that kernels may touch. */
    struct machine_memory *memory;
    /* Receives what kernels print, one printf at a time and never from two threads at once. */
    void (*output)(void *user, const char *text, size_t size);
    void *user;
    /* If not 0, constant bank 3 is this buffer of `memory` as it stands, and the cubin's own constants are not used. */
    uint64_t const_address;
    /* Runs code that the hazard check rejects, as if every instruction waited for all before it. */
    bool allow_hazards;
    /* If not NULL, the text that the caller shows: what the cubin was assembled from, or "". A diagnostic's line then
     * counts in this, and the cubin's own file and line go in the message. */
    const char *text;
};

/* `cubin` may come from a file, the assembler or the compiler, and must outlive the module unchanged. Variables get
 * their storage and relocations are applied; bytes of bank 4 that no relocation names stay as they are. */
ptxl_status emulator_load(const struct cubin *cubin, const struct emulator_options *options,
                          struct emulator_module **module, struct diagnostic *diagnostic);
/* Frees its variables and kernels too. Accepts NULL. */
void emulator_unload(struct emulator_module *module);

/* A .global or .const variable, as an address in `memory`. False if there is none. */
bool emulator_find_variable(const struct emulator_module *module, const char *name, uint64_t *address, uint64_t *size);

/* Decodes and checks the kernel on first use. PTXL_ERROR_DECLINED names an instruction that is not modelled, or a
 * hazard. A diagnostic's line, here and below, is the cubin's line for the instruction, or 0 if it has none. */
ptxl_status emulator_find_kernel(struct emulator_module *module, const char *name,
                                 const struct emulator_kernel **kernel, struct diagnostic *diagnostic);

/* A fault, a deadlock and a timeout have the statuses that the cpu engine gives them. */
ptxl_status emulator_launch(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                            struct diagnostic *diagnostic);

#endif
