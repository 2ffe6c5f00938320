/* The CUDA driver, found with dlopen. The few types and constants that we use are declared here, so that building needs
 * no CUDA headers. */
#ifndef PTXLAB_DRIVER_DRIVER_H
#define PTXLAB_DRIVER_DRIVER_H

#include "base/diagnostic.h"

typedef int cuda_result;
typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUmemPoolHandle_st *cuda_pool;

enum { CUDA_FUNCTION_MAX_DYNAMIC_SHARED = 8, CUDA_FUNCTION_SHARED_CARVEOUT = 9 };
enum { CUDA_LIMIT_STACK_SIZE = 0 };

/* Columns: field, exported symbol, parameters. */
#define DRIVER_FUNCTIONS(X)                                                                                       \
    X(module_load, cuModuleLoadData, (cuda_module *, const void *))                                               \
    X(module_unload, cuModuleUnload, (cuda_module))                                                               \
    X(module_function, cuModuleGetFunction, (cuda_function *, cuda_module, const char *))                         \
    X(function_set_attribute, cuFuncSetAttribute, (cuda_function, int, int))                                      \
    X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, cuda_function, int, size_t))                \
    X(context_limit, cuCtxGetLimit, (size_t *, int))                                                              \
    X(allocate, cuMemAlloc_v2, (uint64_t *, size_t))                                                              \
    X(free, cuMemFree_v2, (uint64_t))                                                                             \
    X(copy_to_device_async, cuMemcpyHtoDAsync_v2, (uint64_t, const void *, size_t, ptxl_stream))                  \
    X(set_words_async, cuMemsetD32Async, (uint64_t, unsigned, size_t, ptxl_stream))                               \
    X(stream_synchronize, cuStreamSynchronize, (ptxl_stream))                                                     \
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
};

/* PTXL_OK for a result of 0. Otherwise the diagnostic says "<action> failed" with the driver's reason. */
ptxl_status driver_check(const struct driver *driver, cuda_result result, const char *action,
                         struct diagnostic *diagnostic);

/* Memory for one launch, allocated and freed in stream order from a pool of our own. Neither call waits. */
ptxl_status gpu_scratch_allocate(struct gpu *gpu, size_t size, ptxl_stream stream, uint64_t *address,
                                 struct diagnostic *diagnostic);
void gpu_scratch_free(struct gpu *gpu, uint64_t address, ptxl_stream stream);

/* New memory holding a copy of `source`, ready for every stream on return, without waiting for the caller's kernels.
 * Release it with driver->free. */
ptxl_status gpu_upload(struct gpu *gpu, const void *source, size_t size, uint64_t *address,
                       struct diagnostic *diagnostic);

#endif
