/* What the runtime asks of an engine. The engines know nothing of each other or of the runtime. */
#ifndef PTXLAB_ENGINE_ENGINE_H
#define PTXLAB_ENGINE_ENGINE_H

#include "ir/layout.h"

/* A kernel with its module's storage. All of it outlives the program made from it. */
struct engine_kernel {
    const struct ir_module *module;
    uint32_t function;
    const struct ir_layout *layout;
    const uint64_t *global_addresses; /* By variable index; meaningful for IR_STORAGE_GLOBAL. */
    uint64_t const_address;           /* The constant bank, as ordinary memory. Its generic addresses point there. */
};

/* Already checked against the device's limits and the kernel's directives. */
struct engine_launch {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;  /* Dynamic. */
    const void *parameters; /* The packed parameter block. NULL when only preparing. */
    ptxl_stream stream;
    double timeout_seconds; /* 0 for none. Only an engine that runs on the host heeds it. */
};

/* `state` is the engine's own for one context, and comes from its own open function. Every function may be called from
 * several threads at once, on the same program too. GPU engines are called with their CUDA context current. */
struct engine {
    /* Makes a program that can serve launches like this one, or returns PTXL_ERROR_DECLINED with the instruction and
     * its line. A later launch of another shape is the engine's to cope with. */
    ptxl_status (*prepare)(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                           void **program, struct diagnostic *diagnostic);
    /* PTXL_ERROR_DECLINED here too means that nothing has run. */
    ptxl_status (*launch)(void *program, const struct engine_launch *launch, struct diagnostic *diagnostic);
    void (*release)(void *program);
    void (*close)(void *state);
};

#endif
