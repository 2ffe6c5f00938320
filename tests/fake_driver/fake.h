/* A stand-in for libcuda.so.1, for tests: one GPU, simulated by the cpu engine. It takes PTX and refuses cubins.
 * With FAKE_DRIVER_SASS=1 in the environment it is an sm_90 instead, and runs cubins on the emulator.
 * With FAKE_DRIVER_GPUS=2 there are two of it.
 *
 * It is as strict as the real driver where that catches mistakes: calls need a current context, new memory is not
 * zeroed, streams run apart from one another, and a kernel's fault fails every later call. */
#ifndef PTXLAB_TESTS_FAKE_DRIVER_FAKE_H
#define PTXLAB_TESTS_FAKE_DRIVER_FAKE_H

#include "cpu/cpu.h"
#include "driver/driver.h"
#include "emulator/emulator.h"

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
    bool runs_cubins;
    _Atomic cuda_result fault;
};

extern struct fake_gpu fake_gpu;

struct CUfunc_st {
    struct cubin_function description; /* For PTX, only its parameters, registers and stack. */
    uint32_t max_threads;
    uint32_t shared_bytes;
    atomic_int max_dynamic_shared;
    const struct emulator_kernel *emulated; /* NULL for PTX, which has the rest. */
    struct engine_kernel kernel;
    struct ir_layout layout;
    void *program;
};

cpu_output_function fake_write_output;
/* Prints the reason, which a result code cannot carry and whoever reads the failed test's log needs. Gives `result`. */
cuda_result fake_complain(const struct diagnostic *diagnostic, cuda_result result);

/* `image` is a fatbin or its wrapper. */
cuda_result fake_load_fatbin(cuda_module *module, const char *image);

/* What a call that needs a context gives before it does anything: 0 if it may go on. */
cuda_result fake_state(void);

/* Runs work(data) in the stream's order, and then frees `data`, which comes from malloc. */
cuda_result fake_enqueue(ptxl_stream stream, void (*work)(void *data), void *data);

#endif
