/* The CUDA driver, found with dlopen. The few types and constants that we use are declared here, so that building needs
 * no CUDA headers. */
#ifndef PTXLAB_DRIVER_DRIVER_H
#define PTXLAB_DRIVER_DRIVER_H

#include "base/diagnostic.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef int cuda_result;
typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUmemPoolHandle_st *cuda_pool;
typedef struct CUevent_st *cuda_event;
typedef struct CUlinkState_st *cuda_linker;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NO_DEVICE = 100,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
    CUDA_OUT_OF_RESOURCES = 701,
};
enum {
    CUDA_DEVICE_MULTIPROCESSORS = 16,
    CUDA_DEVICE_MAJOR = 75,
    CUDA_DEVICE_MINOR = 76,
    CUDA_DEVICE_SHARED_PER_MULTIPROCESSOR = 81,
    CUDA_DEVICE_SHARED_PER_BLOCK_OPT_IN = 97,
    CUDA_DEVICE_SHARED_RESERVED_PER_BLOCK = 111,
    CUDA_DEVICE_HAS_POOLS = 115,
};
enum {
    CUDA_FUNCTION_MAX_THREADS = 0,
    CUDA_FUNCTION_STATIC_SHARED = 1,
    CUDA_FUNCTION_LOCAL_BYTES = 3,
    CUDA_FUNCTION_REGISTERS = 4,
    CUDA_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    CUDA_FUNCTION_SHARED_CARVEOUT = 9,
};
enum { CUDA_LIMIT_STACK_SIZE = 0 };
enum { CUDA_STREAM_NON_BLOCKING = 1 };
enum { CUDA_EVENT_NO_TIMING = 2 };
enum { CUDA_HOST_MAPPED = 2 };
enum { CUDA_POOL_RELEASE_THRESHOLD = 4 };
enum { CUDA_JIT_MAX_REGISTERS = 0, CUDA_JIT_ERROR_LOG = 5, CUDA_JIT_ERROR_LOG_SIZE = 6 };
enum { CUDA_JIT_INPUT_PTX = 1 };
/* Keys in the last argument of a launch. */
#define CUDA_LAUNCH_BUFFER ((void *)1)
#define CUDA_LAUNCH_BUFFER_SIZE ((void *)2)

/* CUmemPoolProps. */
enum { CUDA_ALLOCATION_PINNED = 1, CUDA_LOCATION_DEVICE = 1 };
struct cuda_pool_properties {
    int allocation_type;
    int handle_types;
    int location_type;
    int location;
    void *security_attributes;
    unsigned char reserved[64];
};

/* Columns: field, exported symbol, parameters. Every driver since CUDA 11.2 has them all. */
#define DRIVER_FUNCTIONS(X)                                                                                       \
    X(initialize, cuInit, (unsigned))                                                                             \
    X(version, cuDriverGetVersion, (int *))                                                                       \
    X(error_string, cuGetErrorString, (cuda_result, const char **))                                               \
    X(device_count, cuDeviceGetCount, (int *))                                                                    \
    X(device, cuDeviceGet, (int *, int))                                                                          \
    X(device_name, cuDeviceGetName, (char *, int, int))                                                           \
    X(device_attribute, cuDeviceGetAttribute, (int *, int, int))                                                  \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, int))                                                        \
    X(primary_retain, cuDevicePrimaryCtxRetain, (cuda_context *, int))                                            \
    X(primary_release, cuDevicePrimaryCtxRelease_v2, (int))                                                       \
    X(context_current, cuCtxGetCurrent, (cuda_context *))                                                         \
    X(context_push, cuCtxPushCurrent_v2, (cuda_context))                                                          \
    X(context_pop, cuCtxPopCurrent_v2, (cuda_context *))                                                          \
    X(context_device, cuCtxGetDevice, (int *))                                                                    \
    X(context_synchronize, cuCtxSynchronize, (void))                                                              \
    X(context_limit, cuCtxGetLimit, (size_t *, int))                                                              \
    X(context_set_limit, cuCtxSetLimit, (int, size_t))                                                            \
    X(module_load, cuModuleLoadData, (cuda_module *, const void *))                                               \
    X(module_unload, cuModuleUnload, (cuda_module))                                                               \
    X(module_function, cuModuleGetFunction, (cuda_function *, cuda_module, const char *))                         \
    X(module_variable, cuModuleGetGlobal_v2, (uint64_t *, size_t *, cuda_module, const char *))                   \
    X(function_attribute, cuFuncGetAttribute, (int *, int, cuda_function))                                        \
    X(function_set_attribute, cuFuncSetAttribute, (cuda_function, int, int))                                      \
    X(allocate, cuMemAlloc_v2, (uint64_t *, size_t))                                                              \
    X(free, cuMemFree_v2, (uint64_t))                                                                             \
    X(address_range, cuMemGetAddressRange_v2, (uint64_t *, size_t *, uint64_t))                                   \
    X(host_allocate, cuMemHostAlloc, (void **, size_t, unsigned))                                                 \
    X(host_free, cuMemFreeHost, (void *))                                                                         \
    X(host_register, cuMemHostRegister_v2, (void *, size_t, unsigned))                                            \
    X(host_unregister, cuMemHostUnregister, (void *))                                                             \
    X(host_device_address, cuMemHostGetDevicePointer_v2, (uint64_t *, void *, unsigned))                          \
    X(pool_create, cuMemPoolCreate, (cuda_pool *, const struct cuda_pool_properties *))                           \
    X(pool_destroy, cuMemPoolDestroy, (cuda_pool))                                                                \
    X(pool_set_attribute, cuMemPoolSetAttribute, (cuda_pool, int, void *))                                        \
    X(pool_allocate_async, cuMemAllocFromPoolAsync, (uint64_t *, size_t, cuda_pool, ptxl_stream))                 \
    X(free_async, cuMemFreeAsync, (uint64_t, ptxl_stream))                                                        \
    X(copy_to_device_async, cuMemcpyHtoDAsync_v2, (uint64_t, const void *, size_t, ptxl_stream))                  \
    X(copy_to_host_async, cuMemcpyDtoHAsync_v2, (void *, uint64_t, size_t, ptxl_stream))                          \
    X(copy_on_device_async, cuMemcpyDtoDAsync_v2, (uint64_t, uint64_t, size_t, ptxl_stream))                      \
    X(set_bytes_async, cuMemsetD8Async, (uint64_t, unsigned char, size_t, ptxl_stream))                           \
    X(set_words_async, cuMemsetD32Async, (uint64_t, unsigned, size_t, ptxl_stream))                               \
    X(stream_create, cuStreamCreate, (ptxl_stream *, unsigned))                                                   \
    X(stream_destroy, cuStreamDestroy_v2, (ptxl_stream))                                                          \
    X(stream_query, cuStreamQuery, (ptxl_stream))                                                                 \
    X(stream_synchronize, cuStreamSynchronize, (ptxl_stream))                                                     \
    X(stream_is_capturing, cuStreamIsCapturing, (ptxl_stream, int *))                                             \
    X(event_create, cuEventCreate, (cuda_event *, unsigned))                                                      \
    X(event_destroy, cuEventDestroy_v2, (cuda_event))                                                             \
    X(event_record, cuEventRecord, (cuda_event, ptxl_stream))                                                     \
    X(event_query, cuEventQuery, (cuda_event))                                                                    \
    X(event_milliseconds, cuEventElapsedTime, (float *, cuda_event, cuda_event))                                  \
    X(link_create, cuLinkCreate_v2, (unsigned, int *, void **, cuda_linker *))                                    \
    X(link_add, cuLinkAddData_v2, (cuda_linker, int, void *, size_t, const char *, unsigned, int *, void **))     \
    X(link_complete, cuLinkComplete, (cuda_linker, void **, size_t *))                                            \
    X(link_destroy, cuLinkDestroy, (cuda_linker))                                                                 \
    X(launch, cuLaunchKernel,                                                                                     \
      (cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, ptxl_stream, void **, \
       void **))

struct driver {
#define AS_FIELD(field, symbol, parameters) cuda_result(*field) parameters;
    DRIVER_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
};

/* One GPU, within one CUDA context. */
struct gpu {
    const struct driver *driver;
    cuda_context context;
    char name[256];
    uint32_t sm;             /* 90 for sm_90. */
    uint32_t driver_version; /* 13000 for CUDA 13.0. */
    uint32_t multiprocessors;
    uint32_t shared_per_multiprocessor;
    uint32_t shared_per_block; /* With opt-in. */
    uint32_t shared_reserved_per_block;
    uint64_t memory_bytes;

    int device;
    bool retains_primary;
    ptxl_stream side_stream; /* Never waits for the caller's work. */
    cuda_pool pool;          /* NULL on a device that has no pools. */
    atomic_uint holds;
};

/* Bracket a driver call that waits for every running kernel. Meanwhile the resident interpreter parks itself. */
static inline void gpu_hold_residents(struct gpu *gpu)
{
    gpu->holds++;
}

static inline void gpu_release_residents(struct gpu *gpu)
{
    gpu->holds--;
}

/* Loads and starts the driver, once for the process. PTXL_ERROR_NO_GPU says why there is none. */
ptxl_status driver_load(const struct driver **driver, struct diagnostic *diagnostic);

/* 90 for sm_90; 0 if there is no such device. Needs no context. */
uint32_t device_sm(const struct driver *driver, int device);

/* Works in that GPU's primary context. NULL means the calling thread's current context, or GPU 0 if it has none. */
ptxl_status gpu_open(const int *ordinal, struct gpu *gpu, struct diagnostic *diagnostic);
void gpu_close(struct gpu *gpu);

/* Makes the GPU's context current on this thread, until gpu_leave is given the same *pushed. The gpu_ functions below
 * are called in between. */
ptxl_status gpu_enter(const struct gpu *gpu, bool *pushed, struct diagnostic *diagnostic);
void gpu_leave(const struct gpu *gpu, bool pushed);

/* PTXL_OK for a result of 0. Otherwise the diagnostic says "<action> failed" with the driver's reason. A
 * result that tells of a kernel's fault gives PTXL_ERROR_FAULT and names the fault instead. */
ptxl_status driver_check(const struct driver *driver, cuda_result result, const char *action,
                         struct diagnostic *diagnostic);

/* Loads a cubin or PTX, which waits for every running kernel. */
cuda_result gpu_load_module(struct gpu *gpu, cuda_module *module, const void *image);

/* Memory for one launch, allocated and freed in stream order from a pool of our own. Neither call waits,
 * except on a device without pools. */
ptxl_status gpu_scratch_allocate(struct gpu *gpu, size_t size, ptxl_stream stream, uint64_t *address,
                                 struct diagnostic *diagnostic);
void gpu_scratch_free(struct gpu *gpu, uint64_t address, ptxl_stream stream);

/* New memory holding a copy of `source`, ready for every stream on return, without waiting for the caller's kernels.
 * Release it with driver->free. */
ptxl_status gpu_upload(struct gpu *gpu, const void *source, size_t size, uint64_t *address,
                       struct diagnostic *diagnostic);

#endif
