/* One launch of bytecode. All that it writes is its own, so launches on different streams cannot disturb each other. */
#ifndef PTXLAB_INTERP_LAUNCH_H
#define PTXLAB_INTERP_LAUNCH_H

#include "interp/lower.h"

/* Bytecode that is ready to run. */
struct loaded_code {
    struct bytecode bytecode; /* Without its bytes, */
    uint64_t address;         /* which are here on the GPU. */
    uint64_t fault_address;
    cuda_function function;
    uint32_t parameter_bytes;
};

ptxl_status launch_code(struct gpu *gpu, const struct loaded_code *code, struct shape shape,
                        const struct engine_launch *launch, struct diagnostic *diagnostic);

#endif
