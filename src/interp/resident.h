/* The resident interpreter's workers, and programs and jobs in the form that they take. Queueing is the runtime's. */
#ifndef PTXLAB_INTERP_RESIDENT_H
#define PTXLAB_INTERP_RESIDENT_H

#include "interp/launch.h"

struct residence {
    /* The caller sets these. */
    uint32_t workers;
    uint32_t warps;        /* In each. */
    uint32_t shared_bytes; /* For a job's block. */
    uint32_t local_bytes;  /* For a thread. */
    uint64_t scratch;      /* Of residence_scratch_bytes. */

    struct device_state *state;
    cuda_function function;
    uint64_t fault_address;
    uint32_t slots;
};

/* Loads the interpreter, which waits for running kernels. `opened` is the engine's state. */
ptxl_status residence_open(struct residence *residence, void *opened, struct diagnostic *diagnostic);
uint64_t residence_scratch_bytes(const struct residence *residence);

/* Starts every worker, given the addresses of their rings and of the jobs. Each runs until it is ordered to park. */
ptxl_status residence_start(const struct residence *residence, uint64_t workers, uint64_t jobs, ptxl_stream stream,
                            struct diagnostic *diagnostic);

/* The caller puts the bytes where the GPU can read them, frees them, and sets the code's address. */
ptxl_status residence_lower(const struct residence *residence, const struct engine_kernel *kernel,
                            struct loaded_code *code, struct diagnostic *diagnostic);

/* Counts a launch's units, or says why the workers cannot take it. */
ptxl_status residence_plan(const struct residence *residence, const struct engine_kernel *kernel,
                           const struct loaded_code *code, const struct engine_launch *launch, struct shape *shape,
                           struct geometry *geometry, struct diagnostic *diagnostic);

/* `bytes` are the code's, and `address` is the job's own. */
void residence_describe(const struct residence *residence, const struct loaded_code *code, const uint8_t *bytes,
                        const struct engine_launch *launch, struct shape shape, struct geometry geometry,
                        uint64_t address, struct resident_job *job);

#endif
