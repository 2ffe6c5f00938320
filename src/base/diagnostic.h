/* Why something failed, and where in the source. It lives on the caller's stack, so reporting never allocates. */
#ifndef PTXLAB_BASE_DIAGNOSTIC_H
#define PTXLAB_BASE_DIAGNOSTIC_H

#include "ptxlab/ptxlab.h"

struct diagnostic {
    ptxl_status status;
    uint32_t line;   /* From 1; 0 if there is no place. */
    uint32_t column; /* From 1, in bytes; 0 means the line's first statement. */
    char message[2048];
};

/* Fills in the diagnostic and returns `status`. */
ptxl_status fail_at(struct diagnostic *diagnostic, ptxl_status status, uint32_t line, uint32_t column,
                    const char *format, ...) __attribute__((format(printf, 5, 6), cold));

#define fail(diagnostic, status, ...) fail_at(diagnostic, status, 0, 0, __VA_ARGS__)

static inline ptxl_status fail_memory(struct diagnostic *diagnostic)
{
    fail(diagnostic, PTXL_ERROR_MEMORY, "out of memory");
    return PTXL_ERROR_MEMORY;
}

#endif
