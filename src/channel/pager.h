/* The host's side of a paged space. The GPU runs the cache; the host only moves pages between the backing and the
 * staging memory, as the doorbells ask. */
#ifndef PTXLAB_CHANNEL_PAGER_H
#define PTXLAB_CHANNEL_PAGER_H

#include "channel/backing.h"
#include "channel/channel.h"

struct pager {
    struct channel *channel;
    struct backing backing;
    /* As the GPU has it, but each pointer is an offset: into the mapped memory from `doorbells` on, and otherwise into
     * the GPU's, where the space itself comes first and the data last. */
    struct ptxl_space layout;
    size_t mapped_bytes;
    uint64_t device_bytes;

    struct ptxl_answer *answers;
    unsigned char *staging;
    struct server server;
    _Atomic uint64_t served[PTXL_TRANSFER_SYNC]; /* By kind of transfer. */
};

/* Opens the backing and plans the memory, for a zeroed pager. Close it even after a failure. */
ptxl_status pager_open(struct pager *pager, struct channel *channel, const ptxl_paged_options *given,
                       uint64_t gpu_memory_bytes, struct diagnostic *diagnostic);
/* `mapped` is zeroed. */
ptxl_status pager_start(struct pager *pager, void *mapped, struct diagnostic *diagnostic);
void pager_close(struct pager *pager);

/* The space as the GPU must have it, given the addresses there. */
struct ptxl_space pager_space(const struct pager *pager, uint64_t device, uint64_t mapped, uint64_t link);

/* Copies from an offset in the space's GPU memory. */
typedef ptxl_status pager_fetch(void *user, void *destination, uint64_t offset, size_t size,
                                struct diagnostic *diagnostic);

/* With no kernel running. `tables` is a copy of the GPU's memory up to the data, and must go back there afterwards,
 * whatever the status. */
ptxl_status pager_flush(struct pager *pager, void *tables, pager_fetch *fetch, void *user,
                        struct diagnostic *diagnostic);

#endif
