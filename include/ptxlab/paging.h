/* ptxlab: data of any size, which a kernel reads and writes through a fixed cache in GPU memory. This is the host's
 * side; paging.cuh is the kernel's, and docs/paging.md says what is guaranteed. The conventions are those of
 * ptxlab.h. */
#ifndef PTXLAB_PAGING_H
#define PTXLAB_PAGING_H

#include "ptxlab/channel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_paged ptxl_paged;

typedef struct ptxl_paged_options {
    size_t size;
    /* The space is either a file, */
    const char *path;
    /* or these. Each gives 0 or an errno value. They run on several threads at once, though never for the same page,
     * and must not call anything that waits for the GPU. `write` is needed only if writable, and `sync` never. */
    int (*read)(void *user, uint64_t offset, void *bytes, size_t size);
    int (*write)(void *user, uint64_t offset, const void *bytes, size_t size);
    int (*sync)(void *user);
    void *user;

    uint64_t bytes; /* Default: the file's size. A writable file is created or lengthened to hold this many. */
    int writable;
    uint32_t page_bytes;    /* A power of two from 512 bytes to 64 MiB. Default: 64 KiB. */
    uint64_t cache_bytes;   /* Default: 1 GiB or a quarter of the GPU's memory, but never more than the space needs. */
    int read_ahead;         /* Pages to ask for after a miss that looks like a scan. Default: 8; negative for none. */
    unsigned threads;       /* That read and write, up to 64. Default: two fewer than the cores, from 2 to 16. */
    unsigned transfers;     /* Pages in flight at once, up to 4,096. Default: 256, within 64 MiB. */
    double timeout_seconds; /* Of a kernel's wait that names none. Default: the channel's. */
} ptxl_paged_options;

/* Allocates all that it will ever need. Cancelling the channel ends the space's waits, and ptxl_channel_check reports
 * its failures. */
PTXL_API ptxl_status ptxl_paged_create(ptxl_channel *channel, const ptxl_paged_options *options, ptxl_paged **paged,
                                       ptxl_error **error);
/* Writes that were not flushed may be lost. On a GPU it waits for running kernels. Accepts NULL. */
PTXL_API void ptxl_paged_free(ptxl_paged *paged);

/* What a kernel takes as its argument. */
PTXL_API ptxl_space *ptxl_paged_space(const ptxl_paged *paged);

/* Waits for `stream`, writes every dirty page and makes them durable. No other stream may be using the space. It also
 * drops leftover pins and lets failed pages be tried again. After a failure the pages stay dirty. */
PTXL_API ptxl_status ptxl_paged_flush(ptxl_paged *paged, ptxl_stream stream, ptxl_error **error);

typedef struct ptxl_paged_counts {
    size_t size;
    uint64_t hits;       /* Times that threads of a warp, asking together, found their page ready. */
    uint64_t misses;     /* Pages read because a thread asked for them, */
    uint64_t read_ahead; /* and by read-ahead or a prefetch. */
    uint64_t written;
} ptxl_paged_counts;

/* Kernels may be running. */
PTXL_API ptxl_status ptxl_paged_read_counts(ptxl_paged *paged, ptxl_paged_counts *counts, ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
