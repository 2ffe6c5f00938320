/* A stand-in for libcuda.so.1, for tests: one GPU, simulated by the cpu engine. It takes PTX and refuses cubins.
 *
 * It is as strict as the real driver where that catches mistakes: calls need a current context, new memory is not
 * zeroed, streams run apart from one another, and a kernel's fault fails every later call. */
#ifndef PTXLAB_TESTS_FAKE_DRIVER_FAKE_H
#define PTXLAB_TESTS_FAKE_DRIVER_FAKE_H

#include "cpu/cpu.h"
#include "driver/driver.h"

#include <stdatomic.h>

#define AS_PROTOTYPE(field, symbol, parameters) __attribute__((visibility("default"))) cuda_result symbol parameters;
DRIVER_FUNCTIONS(AS_PROTOTYPE)
#undef AS_PROTOTYPE

enum {
    FAKE_INVALID_VALUE = 1,
    FAKE_INVALID_DEVICE = 101,
    FAKE_INVALID_CONTEXT = 201,
    FAKE_NO_BINARY = 209,
    FAKE_INVALID_PTX = 218,
    FAKE_ILLEGAL_ADDRESS = 700,
    FAKE_ASSERTION = 710,
    FAKE_ALREADY_REGISTERED = 712,
    FAKE_MISALIGNED = 716,
    FAKE_LAUNCH_FAILED = 719,
};

enum { FAKE_SHARED_PER_MULTIPROCESSOR = 228 * 1024, FAKE_SHARED_RESERVED = 1024 };

struct fake_gpu {
    struct machine_memory *memory;
    void *engine;
    _Atomic cuda_result fault;
};

extern struct fake_gpu fake_gpu;

/* What a call that needs a context gives before it does anything: 0 if it may go on. */
cuda_result fake_state(void);

/* Runs work(data) in the stream's order, and then frees `data`, which comes from malloc. */
cuda_result fake_enqueue(ptxl_stream stream, void (*work)(void *data), void *data);

#endif
