/* ptxlab: run NVIDIA PTX without waiting for the compiler.
 *
 * Conventions, which docs/library.md gives in full
 * - A function that can fail returns a status and takes `ptxl_error **error` last. On failure, unless `error` is
 *   NULL, *error says where and why, and the caller frees it. On success *error is left alone.
 * - Structures begin with their own size, so that they can grow. In options, zero in any other field means the default,
 *   and a NULL pointer means all defaults: `ptxl_module_options options = {.size = sizeof options};`. Of a result,
 *   as much is filled in as its size holds.
 * - A ptxl_X that you own is released by ptxl_X_free, which accepts NULL.
 * - Every function may be called from any thread. Text that nests to its limit takes up to 512 KiB of its stack.
 * - Nothing prints, and nothing exits. */
#ifndef PTXLAB_PTXLAB_H
#define PTXLAB_PTXLAB_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PTXL_API __attribute__((visibility("default")))

/* The library's version, as "major.minor.patch". */
PTXL_API const char *ptxl_version(void);
/* Releases text or bytes that a function handed over. Accepts NULL. */
PTXL_API void ptxl_free(void *memory);

/* A timeout that never ends. Timeouts are in seconds. */
#define PTXL_NO_TIMEOUT (-1.0)

/* ---- Errors ---- */

typedef enum ptxl_status {
    PTXL_OK = 0,
    PTXL_ERROR_INPUT = 1,     /* The source or the binary is wrong. */
    PTXL_ERROR_ARGUMENT = 2,  /* An argument of the call is wrong. */
    PTXL_ERROR_NOT_FOUND = 3, /* No such kernel or variable, or more than one. */
    PTXL_ERROR_LIMIT = 4,     /* Past a stated limit. */
    PTXL_ERROR_DECLINED = 5,  /* The engine cannot take this kernel; nothing has run. */
    PTXL_ERROR_NO_GPU = 6,
    PTXL_ERROR_FAULT = 7, /* The kernel trapped, made a bad access or deadlocked. */
    PTXL_ERROR_TIMEOUT = 8,
    PTXL_ERROR_MEMORY = 9,
    PTXL_ERROR_SYSTEM = 10, /* A file or process operation failed. */
    PTXL_ERROR_DRIVER = 11,
    PTXL_ERROR_TOOL = 12, /* One of NVIDIA's tools is missing or failed. */
    PTXL_ERROR_CANCELLED = 13,
} ptxl_status;

typedef struct ptxl_error ptxl_error;

/* Strings are borrowed from the error. A place that is not known is "" or 0. Lines and columns count from 1. */
PTXL_API ptxl_status ptxl_error_status(const ptxl_error *error);
PTXL_API const char *ptxl_error_message(const ptxl_error *error);
PTXL_API const char *ptxl_error_file(const ptxl_error *error);
PTXL_API uint32_t ptxl_error_line(const ptxl_error *error);
PTXL_API uint32_t ptxl_error_column(const ptxl_error *error);
/* "file:line:column: error: message", then the source line and a caret, with no final newline. Notes follow where
 * `.loc` says what that line was compiled from. */
PTXL_API const char *ptxl_error_text(const ptxl_error *error);
/* Accepts NULL. */
PTXL_API void ptxl_error_free(ptxl_error *error);

/* ---- Contexts and memory ---- */

typedef struct ptxl_context ptxl_context;

/* A CUstream or cudaStream_t; NULL is the default stream. A CPU context ignores it and finishes each call at once. */
typedef void *ptxl_stream;

typedef enum ptxl_device {
    PTXL_DEVICE_AUTO = 0, /* As PTXL_DEVICE_GPU if there is a GPU, else the CPU. */
    PTXL_DEVICE_CPU = 1,
    PTXL_DEVICE_GPU = 2, /* The calling thread's current CUDA context if it has one, else GPU 0's primary context. */
    PTXL_DEVICE_GPU_ORDINAL = 3, /* The primary context of GPU `gpu_ordinal`, whichever context is current. */
} ptxl_device;

typedef struct ptxl_context_options {
    size_t size;
    ptxl_device device;
    int gpu_ordinal; /* As CUDA counts, from 0. It must be 0 unless the device is PTXL_DEVICE_GPU_ORDINAL. */
    const char *cache_directory; /* Default: $PTXLAB_CACHE_DIR, else ptxlab in $XDG_CACHE_HOME or ~/.cache. */
    uint64_t cache_limit_bytes;  /* Default: 2 GiB. */
    int no_cache;
    int no_background_compile; /* `auto` never starts NVIDIA's compiler for speed alone. */
    int stop_compiles_on_exit; /* Background compiles end with the context instead of finishing into the cache. */
    int no_quick;              /* `auto` takes the quick engine only for inline SASS. */
    /* Receives one-line remarks, one at a time, such as why `auto` passed over an engine. It must not call the
     * library. */
    void (*notice)(void *user, const char *message);
    /* Receives what kernels print on the CPU, which is otherwise dropped. On a GPU the driver prints it. */
    void (*output)(void *user, const char *text, size_t size);
    void *user;
} ptxl_context_options;

PTXL_API ptxl_status ptxl_context_create(const ptxl_context_options *options, ptxl_context **context,
                                         ptxl_error **error);
/* Its modules must have been freed. Accepts NULL. */
PTXL_API void ptxl_context_free(ptxl_context *context);
/* PTXL_DEVICE_CPU or PTXL_DEVICE_GPU. */
PTXL_API ptxl_device ptxl_context_device(const ptxl_context *context);

/* What a context found on this machine. Strings are borrowed from the context; what is missing is NULL or 0. */
typedef struct ptxl_description {
    size_t size;
    const char *gpu_name;
    const char *no_gpu_reason; /* Set if the context looked for a GPU and found none. */
    uint64_t gpu_memory_bytes;
    uint32_t gpu_sm; /* 90 for sm_90. */
    uint32_t gpu_multiprocessors;
    uint32_t driver_version; /* Versions are CUDA's: 13000 for 13.0, 12080 for 12.8. */
    uint32_t ptxas_version;
    uint32_t nvcc_version;
    uint32_t nvrtc_version;
    const char *ptxas_path;
    const char *nvcc_path;
    const char *nvrtc_path;
    const char *helper_path;     /* ptxlab-compile, without which nothing compiles in the background. */
    const char *native_compiler; /* What native would use: "ptxas", or "driver" where no ptxas suits the GPU. */
    int cache_writable;
    const char *cache_directory;
    uint64_t cache_bytes;
    uint64_t cache_limit_bytes;
} ptxl_description;

/* It runs each tool to learn its version. */
PTXL_API void ptxl_context_describe(ptxl_context *context, ptxl_description *description);

/* Zeroed memory that the context's kernels can reach. On a GPU any device pointer serves as well. */
PTXL_API ptxl_status ptxl_memory_allocate(ptxl_context *context, size_t size, uint64_t *address, ptxl_error **error);
PTXL_API void ptxl_memory_free(ptxl_context *context, uint64_t address);
/* Lets kernels reach the caller's own host memory at *address, until that is passed to ptxl_memory_free. */
PTXL_API ptxl_status ptxl_memory_register(ptxl_context *context, void *host, size_t size, uint64_t *address,
                                          ptxl_error **error);
/* Both are ordered after earlier work in `stream`, and return when the copy is done. */
PTXL_API ptxl_status ptxl_memory_write(ptxl_context *context, uint64_t address, const void *source, size_t size,
                                       ptxl_stream stream, ptxl_error **error);
PTXL_API ptxl_status ptxl_memory_read(ptxl_context *context, void *destination, uint64_t address, size_t size,
                                      ptxl_stream stream, ptxl_error **error);

/* ---- Modules ---- */

typedef struct ptxl_module ptxl_module;
typedef struct ptxl_kernel ptxl_kernel;

typedef enum ptxl_language {
    PTXL_LANGUAGE_PTX = 0,
    PTXL_LANGUAGE_CUDA = 1,
    /* Machine code runs on native, or on the CPU on quick-cpu. It loads at once, which waits for running kernels. */
    PTXL_LANGUAGE_SASS = 2,
    PTXL_LANGUAGE_CUBIN = 3,
} ptxl_language;

typedef struct ptxl_module_options {
    size_t size;
    const char *name; /* The file name, for messages and for CUDA's relative includes. */
    ptxl_language language;
    int fmad;                 /* Let native fuse multiplies and adds, so that its bits may differ from the others'. */
    unsigned max_registers;   /* For each thread, in quick and native code. */
    int line_info;            /* Quick's cubins record the PTX line of each instruction. */
    const char *architecture; /* "sm_90", for ptxl_compile and CUDA sources. Default: the GPU's, else sm_90. */
    /* Lists that end with NULL. */
    const char *const *ptxas_options;
    const char *const *include_directories;
    const char *const *defines; /* "NAME" or "NAME=VALUE". */
} ptxl_module_options;

/* Parses and checks `size` bytes of source, which is not kept and needs no terminator. Nothing is compiled yet. */
PTXL_API ptxl_status ptxl_module_load(ptxl_context *context, const void *source, size_t size,
                                      const ptxl_module_options *options, ptxl_module **module, ptxl_error **error);
/* As above; a name ending in ".cu", ".sass" or ".cubin" gives the language. */
PTXL_API ptxl_status ptxl_module_load_file(ptxl_context *context, const char *path, const ptxl_module_options *options,
                                           ptxl_module **module, ptxl_error **error);
/* Frees the module and all that was borrowed from it. Its launches must have finished. Accepts NULL. */
PTXL_API void ptxl_module_free(ptxl_module *module);

PTXL_API size_t ptxl_module_kernel_count(const ptxl_module *module);
/* Borrowed. NULL when `index` is past the last kernel. */
PTXL_API ptxl_kernel *ptxl_module_kernel(ptxl_module *module, size_t index);
/* `name` is plain, mangled or demangled; NULL asks for the only kernel. */
PTXL_API ptxl_status ptxl_module_find_kernel(ptxl_module *module, const char *name, ptxl_kernel **kernel,
                                             ptxl_error **error);

/* A .global or .const variable. A .global one keeps its address on every engine; for .const, *address is 0.
 * `address` and `size` may be NULL. */
PTXL_API ptxl_status ptxl_module_find_variable(ptxl_module *module, const char *name, uint64_t *address, size_t *size,
                                               ptxl_error **error);
PTXL_API ptxl_status ptxl_module_write_variable(ptxl_module *module, const char *name, size_t offset,
                                                const void *source, size_t size, ptxl_stream stream,
                                                ptxl_error **error);
PTXL_API ptxl_status ptxl_module_read_variable(ptxl_module *module, const char *name, size_t offset, void *destination,
                                               size_t size, ptxl_stream stream, ptxl_error **error);

/* ---- Kernels ---- */

typedef enum ptxl_engine {
    PTXL_ENGINE_AUTO = 0,      /* The soonest result, moving to faster code once that pays. */
    PTXL_ENGINE_CPU = 1,       /* Needs a CPU context. */
    PTXL_ENGINE_INTERP = 2,    /* The bytecode interpreter on the GPU. */
    PTXL_ENGINE_NATIVE = 3,    /* NVIDIA's optimiser. */
    PTXL_ENGINE_QUICK = 4,     /* Our own compiler, for sm_90. */
    PTXL_ENGINE_QUICK_CPU = 5, /* Its machine code on an emulator. Needs a CPU context. */
} ptxl_engine;

/* "auto", "cpu", "interp", "native", "quick" or "quick-cpu"; NULL past the last engine. */
PTXL_API const char *ptxl_engine_name(ptxl_engine engine);

/* Strings are borrowed from the module. Past the last parameter they are NULL and the size is 0. */
PTXL_API const char *ptxl_kernel_name(const ptxl_kernel *kernel);
/* "scale<float>(float*, int)" for a C++ kernel; otherwise its name. */
PTXL_API const char *ptxl_kernel_display_name(const ptxl_kernel *kernel);
PTXL_API size_t ptxl_kernel_parameter_count(const ptxl_kernel *kernel);
PTXL_API const char *ptxl_kernel_parameter_name(const ptxl_kernel *kernel, size_t index);
PTXL_API const char *ptxl_kernel_parameter_type(const ptxl_kernel *kernel, size_t index); /* "u64"; "b8" for structs. */
PTXL_API size_t ptxl_kernel_parameter_size(const ptxl_kernel *kernel, size_t index);

typedef struct ptxl_launch_options {
    size_t size;
    uint32_t grid[3]; /* Zero means 1. */
    uint32_t block[3];
    uint32_t shared_bytes; /* Dynamic shared memory. */
    ptxl_engine engine;
    ptxl_stream stream;
    /* If above 0, the launch waits for its kernel, and fails after this long. A GPU kernel cannot be stopped, so it
     * runs on until the process ends. */
    double timeout_seconds;
} ptxl_launch_options;

/* Queues the kernel in the stream. As with cuLaunchKernel, arguments[i] points at the value of parameter i.
 * *engine, unless NULL, is the engine that took it. */
PTXL_API ptxl_status ptxl_launch(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                                 ptxl_engine *engine, ptxl_error **error);
/* Does all the work of such a launch short of running it: lowering, compiling, loading. */
PTXL_API ptxl_status ptxl_prepare(ptxl_kernel *kernel, const ptxl_launch_options *options, ptxl_engine *engine,
                                  ptxl_error **error);
/* Waits for the stream's work, and reports a fault in it. */
PTXL_API ptxl_status ptxl_synchronize(ptxl_context *context, ptxl_stream stream, ptxl_error **error);

/* Compiles the module to a cubin that any driver-API program can load. Needs no GPU. Release with ptxl_free.
 * PTXL_ENGINE_AUTO means native, or quick for a module with inline SASS. */
PTXL_API ptxl_status ptxl_compile(ptxl_module *module, ptxl_engine engine, void **cubin, size_t *size,
                                  ptxl_error **error);
/* Compiles as the quick engine does, and describes the result of each of `passes`: a list such as "select,allocate", or
 * "all". The text is for people, and its form may change. Even after a failure it holds the passes that ran, so
 * always release it with ptxl_free. `size` may be NULL. */
PTXL_API ptxl_status ptxl_dump_passes(ptxl_module *module, const char *passes, char **text, size_t *size,
                                      ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
