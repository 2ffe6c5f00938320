/* Host memory that the context's kernels can reach while both sides use it. */
#ifndef PTXLAB_RUNTIME_MAPPING_H
#define PTXLAB_RUNTIME_MAPPING_H

#include "runtime/context.h"

struct mapping {
    void *host;
    uint64_t address;
};

/* Zeroed. Free it even after a failure; on a GPU that waits for every running kernel. */
ptxl_status mapping_create(ptxl_context *context, size_t size, struct mapping *mapping, struct diagnostic *diagnostic);
void mapping_free(ptxl_context *context, struct mapping mapping);
/* A whole call: frees a mapping and an allocation, either of which may be missing, unless a kernel that timed out still
 * runs. */
void mapping_release(ptxl_context *context, struct mapping mapping, uint64_t allocation);

/* Stands between two looks of a wait for a kernel that began at `start`. */
void mapping_pause(ptxl_context *context, double start);

#endif
