/* What a paged space is kept in: a file, or the user's callbacks. */
#ifndef PTXLAB_CHANNEL_BACKING_H
#define PTXLAB_CHANNEL_BACKING_H

#include "base/diagnostic.h"
#include "ptxlab/paging.h"

#include <stdatomic.h>

struct backing {
    ptxl_paged_options options; /* With a path of its own, and the true size. */
    int descriptor;
    /* The system may drop the pages that a failed sync was to save, and then report success, so the failure stays. */
    atomic_int sync_failure;
};

/* Close it even after a failure. */
ptxl_status backing_open(struct backing *backing, const ptxl_paged_options *options, struct diagnostic *diagnostic);
void backing_close(struct backing *backing);

ptxl_status backing_read(const struct backing *backing, uint64_t offset, void *bytes, size_t size,
                         struct diagnostic *diagnostic);
ptxl_status backing_write(const struct backing *backing, uint64_t offset, const void *bytes, size_t size,
                          struct diagnostic *diagnostic);
ptxl_status backing_sync(struct backing *backing, struct diagnostic *diagnostic);

#endif
