/* ptxlab: machine code for sm_90, as cubins and as the .sass text that docs/sass.md describes. Nothing here needs a GPU
 * or NVIDIA's tools. The conventions are those of ptxlab.h, whose ptxl_module_load runs both forms. */
#ifndef PTXLAB_SASS_H
#define PTXLAB_SASS_H

#include "ptxlab/ptxlab.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Cubins ---- */

/* It never changes, so threads may share it. */
typedef struct ptxl_cubin ptxl_cubin;

typedef struct ptxl_cubin_options {
    size_t size;
    const char *name;  /* The file name, for messages. */
    int allow_hazards; /* Control codes that are unsafe are no failure. */
    /* Receives each hazard, up to 20 for a function; it is freed on return. Without this, the first is the error. */
    void (*hazard)(void *user, const ptxl_error *hazard);
    void *user;
} ptxl_cubin_options;

/* Assembles `size` bytes of text, which is not kept and needs no terminator, and checks it for hazards. */
PTXL_API ptxl_status ptxl_cubin_assemble(const void *source, size_t size, const ptxl_cubin_options *options,
                                         ptxl_cubin **cubin, ptxl_error **error);
/* Copies the contents of a cubin file, of any architecture, and checks its structure but not its code. */
PTXL_API ptxl_status ptxl_cubin_read(const void *bytes, size_t size, const ptxl_cubin_options *options,
                                     ptxl_cubin **cubin, ptxl_error **error);
/* Accepts NULL. */
PTXL_API void ptxl_cubin_free(ptxl_cubin *cubin);

/* The file's contents, as cuModuleLoadData takes them. Borrowed. `size` may be NULL. */
PTXL_API const void *ptxl_cubin_bytes(const ptxl_cubin *cubin, size_t *size);
PTXL_API size_t ptxl_cubin_function_count(const ptxl_cubin *cubin);

/* A kernel or a device function. Pointers are borrowed from the cubin. */
typedef struct ptxl_function_description {
    size_t size;
    const char *name;
    const void *code;
    size_t code_bytes;
    int is_kernel;
    uint32_t registers;
    uint32_t shared_bytes; /* Its own, without the KiB that the GPU reserves. */
    uint32_t parameter_bytes;
} ptxl_function_description;

/* Past the last function, `name` is NULL. */
PTXL_API void ptxl_cubin_describe_function(const ptxl_cubin *cubin, size_t index,
                                           ptxl_function_description *description);

/* Looks for hazards. Each is placed by its function and offset. */
PTXL_API ptxl_status ptxl_cubin_check(const ptxl_cubin *cubin, const ptxl_cubin_options *options, ptxl_error **error);

typedef struct ptxl_disassemble_options {
    size_t size;
    int omit_control_codes; /* Assembling then works them out afresh. */
    const char *kernel;     /* Leave out the other kernels. It is named as for ptxl_module_find_kernel. */
} ptxl_disassemble_options;

/* *text has a NUL after its *size bytes. Release it with ptxl_free. `size` may be NULL. */
PTXL_API ptxl_status ptxl_cubin_disassemble(const ptxl_cubin *cubin, const ptxl_disassemble_options *options,
                                            char **text, size_t *size, ptxl_error **error);

/* ---- Files that hold cubins ---- */

/* A fatbin, or a program, library or object file that embeds them. A cubin counts as holding itself. */
typedef struct ptxl_binary ptxl_binary;

/* `bytes` is borrowed until the binary is freed. Of the options, only the name counts. */
PTXL_API ptxl_status ptxl_binary_create(const void *bytes, size_t size, const ptxl_cubin_options *options,
                                        ptxl_binary **binary, ptxl_error **error);
/* Accepts NULL. Cubins read from it outlive it. */
PTXL_API void ptxl_binary_free(ptxl_binary *binary);

PTXL_API size_t ptxl_binary_cubin_count(const ptxl_binary *binary);
/* 90 for sm_90 and sm_90a; 0 past the last cubin. */
PTXL_API uint32_t ptxl_binary_cubin_sm(const ptxl_binary *binary, size_t index);
PTXL_API ptxl_status ptxl_binary_read_cubin(const ptxl_binary *binary, size_t index, ptxl_cubin **cubin,
                                            ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
