/* The driver's functions that the library stands in for. A program reaches ours by linking, through dlsym, or through
 * cuGetProcAddress. */
#ifndef PTXLAB_INJECT_PRELOAD_HOOKS_H
#define PTXLAB_INJECT_PRELOAD_HOOKS_H

#include "driver/driver.h"

enum { CUDA_INVALID_VALUE = 1, CUDA_NOT_INITIALIZED = 3 };

/* CUlaunchConfig. */
struct cuda_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    ptxl_stream stream;
    void *attributes;
    unsigned attribute_count;
};

/* CUDA_KERNEL_NODE_PARAMS_v2. */
struct cuda_kernel_node {
    cuda_function function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra;
    cuda_function kernel;
    cuda_context context;
};

#define JIT_OPTIONS int *options, void **values
#define LIBRARY_OPTIONS JIT_OPTIONS, unsigned count, int *library_options, void **library_values, unsigned library_count
#define LAUNCH_SHAPE                                                                                               \
    cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, ptxl_stream stream, void **arguments
#define LAUNCH_CONFIG const struct cuda_launch_config *config, cuda_function function, void **arguments, void **extra

/* Columns: symbol, the CUDA version from which cuGetProcAddress gives it for its name without a suffix, parameters. */
#define HOOKS(X)                                                                                                 \
    X(cuGetProcAddress, 0, (const char *name, void **address, int version, uint64_t flags))                      \
    X(cuGetProcAddress_v2, 12000, (const char *name, void **address, int version, uint64_t flags, int *outcome)) \
    X(cuModuleLoad, 0, (cuda_module * module, const char *path))                                                 \
    X(cuModuleLoadData, 0, (cuda_module * module, const void *image))                                            \
    X(cuModuleLoadDataEx, 0, (cuda_module * module, const void *image, unsigned count, JIT_OPTIONS))             \
    X(cuModuleLoadFatBinary, 0, (cuda_module * module, const void *image))                                       \
    X(cuModuleUnload, 0, (cuda_module module))                                                                   \
    X(cuLibraryLoadData, 0, (cuda_module * library, const void *image, LIBRARY_OPTIONS))                         \
    X(cuLibraryLoadFromFile, 0, (cuda_module * library, const char *path, LIBRARY_OPTIONS))                      \
    X(cuLibraryUnload, 0, (cuda_module library))                                                                 \
    X(cuLinkCreate_v2, 6050, (unsigned count, JIT_OPTIONS, cuda_linker *linker))                                 \
    X(cuLinkAddData_v2, 6050,                                                                                    \
      (cuda_linker linker, int kind, void *data, size_t size, const char *name, unsigned count, JIT_OPTIONS))    \
    X(cuLinkAddFile_v2, 6050, (cuda_linker linker, int kind, const char *path, unsigned count, JIT_OPTIONS))     \
    X(cuLinkComplete, 0, (cuda_linker linker, void **image, size_t *size))                                       \
    X(cuLinkDestroy, 0, (cuda_linker linker))                                                                    \
    X(cuLaunchKernel, 0, (LAUNCH_SHAPE, void **extra))                                                           \
    X(cuLaunchKernel_ptsz, 0, (LAUNCH_SHAPE, void **extra))                                                      \
    X(cuLaunchKernelEx, 0, (LAUNCH_CONFIG))                                                                      \
    X(cuLaunchKernelEx_ptsz, 0, (LAUNCH_CONFIG))                                                                 \
    X(cuLaunchCooperativeKernel, 0, (LAUNCH_SHAPE))                                                              \
    X(cuLaunchCooperativeKernel_ptsz, 0, (LAUNCH_SHAPE))                                                         \
    X(cuGraphAddKernelNode_v2, 12000,                                                                            \
      (void **node, void *graph, void *const *before, size_t count, const struct cuda_kernel_node *kernel))      \
    X(cuGraphKernelNodeSetParams_v2, 12000, (void *node, const struct cuda_kernel_node *kernel))                 \
    X(cuGraphExecKernelNodeSetParams_v2, 12000, (void *graph, void *node, const struct cuda_kernel_node *kernel))

#define AS_PROTOTYPE(symbol, since, parameters) __attribute__((visibility("default"))) cuda_result symbol parameters;
HOOKS(AS_PROTOTYPE)
#undef AS_PROTOTYPE

enum hook {
#define AS_ENUM(symbol, since, parameters) HOOK_##symbol,
    HOOKS(AS_ENUM)
#undef AS_ENUM
        HOOK_COUNT
};

/* The driver's own. If there is none, a function that gives CUDA_NOT_INITIALIZED. */
void (*hook_original(enum hook hook))(void);
#define ORIGINAL(symbol) ((__typeof__(&symbol))hook_original(HOOK_##symbol))

/* Any function of the driver; NULL if it is not loaded or has none of that name. */
void *driver_symbol(const char *name);
/* The same, which is looked for only until it has been found. */
void *remembered_symbol(void *_Atomic *memory, const char *name);

/* While this is set the thread is at our own work, and its calls go straight through. */
extern _Thread_local bool hooks_are_bypassed __attribute__((tls_model("initial-exec")));

/* The C library's dlsym. */
void *original_dlsym(void *library, const char *name);
/* dlsym for a library's handle, and a name that begins with "cu". */
void *hook_dlsym(void *library, const char *name);

#endif
