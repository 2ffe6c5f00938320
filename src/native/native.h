/* The native engine's compiler: a module's IR to a cubin through NVIDIA's optimiser, at once or in the background.
 * The runtime loads the result. */
#ifndef PTXLAB_NATIVE_NATIVE_H
#define PTXLAB_NATIVE_NATIVE_H

#include "ir/ir.h"
#include "native/tools.h"

/* An image that is not stand-alone has two arrays of 64-bit addresses. The runtime fills the first with the places of
 * the .global variables, in order. It reads the second, which has an entry for each relocation that
 * native_resolves(), in order. Either is left out when it would be empty. */
#define NATIVE_GLOBAL_TABLE "__ptxlab_globals"
#define NATIVE_ADDRESS_TABLE "__ptxlab_addresses"

/* Whether the relocation's value belongs to an image: the address of a function or of a .const variable. */
bool native_resolves(const struct ir_module *module, const struct ir_relocation *relocation);
/* Whether the module takes such an address anywhere. */
bool native_takes_engine_addresses(const struct ir_module *ir);
/* False if the module's stand-alone image serves the runtime as well. */
bool native_needs_tables(const struct ir_module *module);

struct architecture {
    uint32_t sm;
    char suffix; /* 'a', 'f' or NUL. */
};

/* Takes "sm_90", "sm_90a", "compute_90" and "90". */
ptxl_status architecture_parse(const char *name, struct architecture *architecture, struct diagnostic *diagnostic);

/* What to compile. All of it goes into the cache's key, with `source` standing for the module. */
struct native_unit {
    const struct ir_module *module;
    struct digest source;
    uint32_t kernel; /* IR_NO_INDEX for the whole module. */
    bool stand_alone;
    struct architecture architecture;
    bool fmad;
    unsigned max_registers;
    const char *const *ptxas_options;
};

enum native_compiler { NATIVE_PTXAS, NATIVE_DRIVER, NATIVE_COMPILER_COUNT };

/* ptxas if it knows the architecture and the driver can load its work; otherwise the driver's own linker. */
ptxl_status native_choose_compiler(struct toolchain *toolchain, uint32_t sm, enum native_compiler *compiler,
                                   struct diagnostic *diagnostic);

/* False if that compiler is missing. Runs nothing. */
bool native_key(struct toolchain *toolchain, const struct native_unit *unit, enum native_compiler compiler,
                struct digest *key);

/* Takes the cubin from the cache, or compiles it and stores it there. `cubin` starts empty.
 * The GPU's context, if there is one, is current. */
ptxl_status native_compile(struct toolchain *toolchain, const struct native_unit *unit, struct text *cubin,
                           struct diagnostic *diagnostic);

/* Appends the cubin that is to run, given one from the cache or a compile. Those hold markers for any inline SASS. */
ptxl_status native_finish(const struct ir_module *module, const struct text *compiled, struct text *cubin,
                          struct diagnostic *diagnostic);

/* A compile in a process of its own, at low priority and within bounds, that stores its result in the cache. */
struct native_job;

/* Unless it is `tied`, the compile goes on after the job is freed and after this process ends. */
ptxl_status native_job_start(struct toolchain *toolchain, const struct native_unit *unit, bool tied,
                             struct native_job **job, struct diagnostic *diagnostic);
bool native_job_is_done(const struct native_job *job);
/* Waits for the job. Call it once. */
ptxl_status native_job_finish(struct native_job *job, struct text *cubin, struct diagnostic *diagnostic);
/* Never waits. Accepts NULL. */
void native_job_free(struct native_job *job);

#endif
