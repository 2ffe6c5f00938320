/* CUDA C++ to PTX: through NVRTC, which is quick, or through nvcc for what NVRTC cannot take, such as host code. */
#ifndef PTXLAB_NATIVE_CUDA_H
#define PTXLAB_NATIVE_CUDA_H

#include "native/native.h"

struct cuda_source {
    const struct text *text; /* UTF-8. */
    const char *name;        /* Quoted includes are looked for beside it. */
    struct architecture architecture;
    const char *const *include_directories;
    const char *const *defines;
};

/* `ptx` starts empty. If the error lies in a header, `header` receives its path; otherwise it is made empty. */
ptxl_status cuda_compile(struct toolchain *toolchain, const struct cuda_source *source, struct text *ptx,
                         char header[PATH_MAX], struct diagnostic *diagnostic);

/* 13000 for 13.0, or 0 if NVRTC is missing or does not load. */
uint32_t nvrtc_version(struct toolchain *toolchain);

#endif
