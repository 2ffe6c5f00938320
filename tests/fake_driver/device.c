/* The device and its one context. */
#include "fake.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct fake_gpu fake_gpu;

struct CUctx_st {
    _Atomic size_t stack_bytes;
};

static struct CUctx_st primary = {.stack_bytes = 1024};
static _Thread_local unsigned context_depth;

cuda_result fake_state(void)
{
    return context_depth ? fake_gpu.fault : FAKE_INVALID_CONTEXT;
}

void fake_write_output(void *user, const char *text, size_t size)
{
    (void)user;
    fwrite(text, 1, size, stdout);
    fflush(stdout);
}

static void start(void)
{
    struct diagnostic diagnostic;
    const char *wanted = getenv("FAKE_DRIVER_SASS");
    fake_gpu.runs_cubins = wanted && *wanted == '1';
    fake_gpu.memory = machine_memory_create();
    if (fake_gpu.memory)
        cpu_open(fake_gpu.memory, fake_write_output, NULL, &fake_gpu.engine, &diagnostic);
}

cuda_result cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (flags)
        return FAKE_INVALID_VALUE;
    return fake_gpu.engine ? 0 : CUDA_OUT_OF_MEMORY;
}

cuda_result cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

cuda_result cuGetErrorString(cuda_result result, const char **text)
{
    switch (result) {
    case FAKE_INVALID_VALUE: *text = "invalid argument"; break;
    case CUDA_OUT_OF_MEMORY: *text = "out of memory"; break;
    case FAKE_INVALID_DEVICE: *text = "no such device"; break;
    case FAKE_INVALID_CONTEXT: *text = "no context is current"; break;
    case FAKE_NO_BINARY: *text = "the simulated GPU cannot run this cubin"; break;
    case FAKE_INVALID_PTX: *text = "the PTX is not valid"; break;
    case CUDA_NOT_FOUND: *text = "no such name"; break;
    case CUDA_OUT_OF_RESOURCES: *text = "too many resources requested"; break;
    case FAKE_ALREADY_REGISTERED: *text = "the memory is already registered"; break;
    default: *text = "the simulated GPU failed"; break;
    }
    return 0;
}

cuda_result cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}

static cuda_result check_device(int device)
{
    return device == 0 ? 0 : FAKE_INVALID_DEVICE;
}

cuda_result cuDeviceGet(int *device, int ordinal)
{
    *device = 0;
    return check_device(ordinal);
}

cuda_result cuDeviceGetName(char *name, int capacity, int device)
{
    snprintf(name, (size_t)capacity, "Simulated GPU");
    return check_device(device);
}

/* An H100's sizes, and unless it runs cubins a compute capability that nothing has been compiled for. */
cuda_result cuDeviceGetAttribute(int *value, int attribute, int device)
{
    const int values[][2] = {
        {CUDA_DEVICE_MULTIPROCESSORS, 2},
        {CUDA_DEVICE_MAJOR, fake_gpu.runs_cubins ? 9 : 20},
        {CUDA_DEVICE_MINOR, 0},
        {CUDA_DEVICE_SHARED_PER_MULTIPROCESSOR, FAKE_SHARED_PER_MULTIPROCESSOR},
        {CUDA_DEVICE_SHARED_PER_BLOCK_OPT_IN, CPU_MAX_SHARED_BYTES},
        {CUDA_DEVICE_SHARED_RESERVED_PER_BLOCK, FAKE_SHARED_RESERVED},
        {CUDA_DEVICE_HAS_POOLS, 1},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i][0] == attribute) {
            *value = values[i][1];
            return check_device(device);
        }
    }
    return FAKE_INVALID_VALUE;
}

cuda_result cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    *bytes = (size_t)4 << 30;
    return check_device(device);
}

cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    *context = &primary;
    return check_device(device);
}

cuda_result cuDevicePrimaryCtxRelease_v2(int device)
{
    return check_device(device);
}

cuda_result cuCtxGetCurrent(cuda_context *context)
{
    *context = context_depth ? &primary : NULL;
    return 0;
}

cuda_result cuCtxPushCurrent_v2(cuda_context context)
{
    if (context != &primary)
        return FAKE_INVALID_CONTEXT;
    context_depth++;
    return 0;
}

cuda_result cuCtxPopCurrent_v2(cuda_context *context)
{
    if (!context_depth)
        return FAKE_INVALID_CONTEXT;
    context_depth--;
    if (context)
        *context = &primary;
    return 0;
}

cuda_result cuCtxGetDevice(int *device)
{
    *device = 0;
    return fake_state();
}

cuda_result cuCtxGetLimit(size_t *value, int limit)
{
    *value = primary.stack_bytes;
    return limit == CUDA_LIMIT_STACK_SIZE ? fake_state() : FAKE_INVALID_VALUE;
}

cuda_result cuCtxSetLimit(int limit, size_t value)
{
    if (limit != CUDA_LIMIT_STACK_SIZE)
        return FAKE_INVALID_VALUE;
    primary.stack_bytes = value;
    return fake_state();
}
