/* Machine code behind the public API. */
#ifndef PTXLAB_RUNTIME_CUBIN_H
#define PTXLAB_RUNTIME_CUBIN_H

#include "cubin/cubin.h"
#include "ptxlab/sass.h"
#include "runtime/names.h"

struct ptxl_cubin {
    struct text name;
    struct text file;
    struct cubin contents; /* Read from `file`, or what that was written from. */
};

/* Fills a zeroed cubin from normalised text, whose comments it blanks. Release it even after a failure. */
ptxl_status cubin_assemble(struct text *source, const ptxl_cubin_options *options, ptxl_cubin *cubin,
                           struct diagnostic *diagnostic);
/* Reads a cubin from a file's contents, which it takes over. */
ptxl_status cubin_adopt(struct text file, const char *name, ptxl_cubin **cubin, ptxl_error **error);

struct name_list cubin_kernels(const struct cubin *cubin);

#endif
