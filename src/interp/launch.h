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

ptxl_status launch_measure_shape(const struct engine_kernel *kernel, const struct engine_launch *launch,
                                 struct shape *shape, struct diagnostic *diagnostic);

/* Both fill in their part of the block. The first gives a warp's scratch memory, if each of a thread's two stacks may
 * grow by `growth` bytes. */
uint64_t launch_size_stacks(const struct bytecode *bytecode, uint64_t growth, struct launch_block *block);
void launch_fill_block(const struct loaded_code *code, struct shape shape, const struct engine_launch *launch,
                       struct geometry geometry, struct launch_block *block);

ptxl_status launch_code(struct gpu *gpu, const struct loaded_code *code, struct shape shape,
                        const struct engine_launch *launch, struct diagnostic *diagnostic);

#endif
