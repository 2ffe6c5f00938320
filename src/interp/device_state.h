/* What the engine keeps for one CUDA context: the interpreters that it has loaded, and the record of a fault. */
#ifndef PTXLAB_INTERP_DEVICE_STATE_H
#define PTXLAB_INTERP_DEVICE_STATE_H

#include "driver/driver.h"
#include "interp/bytecode.h"

#include <pthread.h>

struct device_state {
    struct gpu *gpu;
    uint32_t sm;          /* Of the images that suit this GPU; 0 if none does. */
    pthread_mutex_t lock; /* Over all below. */
    cuda_module modules[INTERPRETER_COUNT];
    cuda_function functions[INTERPRETER_COUNT];
    volatile struct fault_record *fault; /* In mapped memory, which outlives a context that a trap has ruined. */
    uint64_t fault_address;
};

/* Both do their work on first use only. */
ptxl_status interp_load_interpreter(struct device_state *state, uint32_t interpreter, cuda_function *function,
                                    struct diagnostic *diagnostic);
ptxl_status interp_fault_address(struct device_state *state, uint64_t *address, struct diagnostic *diagnostic);

void interp_close(void *opened);

#endif
