/* The devices, each with one context. They share their memory and their faults. */
#include "fake.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct fake_gpu fake_gpu;

struct CUctx_st {
    _Atomic size_t stack_bytes;
};

enum { MAX_DEVICES = 2, MAX_CONTEXT_DEPTH = 16 };

static struct CUctx_st primaries[MAX_DEVICES] = {{.stack_bytes = 1024}, {.stack_bytes = 1024}};
static int device_count = 1;
static _Thread_local cuda_context context_stack[MAX_CONTEXT_DEPTH];
static _Thread_local unsigned context_depth;

static cuda_context current_context(void)
{
    return context_depth ? context_stack[context_depth - 1] : NULL;
}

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
    const char *devices = getenv("FAKE_DRIVER_GPUS");
    device_count = devices && *devices == '2' ? 2 : 1;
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
    *count = device_count;
    return 0;
}

static cuda_result check_device(int device)
{
    return device >= 0 && device < device_count ? 0 : FAKE_INVALID_DEVICE;
}

cuda_result cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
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
    *context = check_device(device) ? NULL : &primaries[device];
    return check_device(device);
}

cuda_result cuDevicePrimaryCtxRelease_v2(int device)
{
    return check_device(device);
}

cuda_result cuCtxGetCurrent(cuda_context *context)
{
    *context = current_context();
    return 0;
}

cuda_result cuCtxPushCurrent_v2(cuda_context context)
{
    if ((context != &primaries[0] && context != &primaries[1]) || context_depth == MAX_CONTEXT_DEPTH)
        return FAKE_INVALID_CONTEXT;
    context_stack[context_depth++] = context;
    return 0;
}

cuda_result cuCtxPopCurrent_v2(cuda_context *context)
{
    if (!context_depth)
        return FAKE_INVALID_CONTEXT;
    context_depth--;
    if (context)
        *context = context_stack[context_depth];
    return 0;
}

cuda_result cuCtxGetDevice(int *device)
{
    *device = current_context() == &primaries[1];
    return fake_state();
}

cuda_result cuCtxGetLimit(size_t *value, int limit)
{
    *value = context_depth ? current_context()->stack_bytes : 0;
    return limit == CUDA_LIMIT_STACK_SIZE ? fake_state() : FAKE_INVALID_VALUE;
}

cuda_result cuCtxSetLimit(int limit, size_t value)
{
    if (limit != CUDA_LIMIT_STACK_SIZE)
        return FAKE_INVALID_VALUE;
    if (context_depth)
        current_context()->stack_bytes = value;
    return fake_state();
}
