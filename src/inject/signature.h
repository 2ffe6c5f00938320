/* A kernel's parameters, as far as they must agree for one kernel to stand in for another. */
#ifndef PTXLAB_INJECT_SIGNATURE_H
#define PTXLAB_INJECT_SIGNATURE_H

#include "cubin/cubin.h"
#include "inject/outline.h"

struct signature_parameter {
    uint32_t offset;
    uint32_t size;
    uint32_t alignment; /* 0 in machine code, which records only the offset. */
};

/* A zeroed one is empty; free(signature.items) releases it. */
typedef ARRAY(struct signature_parameter) signature;

/* These report their failures. */
bool signature_of_ptx(const struct outline *outline, const struct item *kernel, const char *file, signature *result);
bool signature_of_code(const struct cubin_function *kernel, signature *result);
/* `file` holds the replacement. */
bool signature_check(const signature *original, const signature *replacement, const char *kernel, const char *file);

#endif
