/* ptxlab: a kernel's side of a paged space. It needs no linking, and sm_70 or later. paging.h is the host's side, and
 * docs/paging.md says what is guaranteed. Callers, outcomes and timeouts are as in channel.cuh. */
#ifndef PTXLAB_PAGING_CUH
#define PTXLAB_PAGING_CUH

#include "detail/misses.cuh"

typedef enum ptxl_access { PTXL_READ = 0, PTXL_WRITE = 1 } ptxl_access;

/* One thread's pin on a page. Reach `data` with ordinary loads, stores and atomics, but never with __ldg. */
struct ptxl_page {
    unsigned char *data; /* The byte that was asked for. */
    ptxl_u32 bytes;      /* From there to the end of the page, or of the space. */
    ptxl_access access;
};

PTXL_INLINE ptxl_u64 ptxl_size(const ptxl_space *space)
{
    return space->size;
}

PTXL_INLINE ptxl_u32 ptxl_page_size(const ptxl_space *space)
{
    return 1u << space->page_shift;
}

/* Copies any range, at any alignment. The cache may be of any size. */
PTXL_INLINE ptxl_outcome ptxl_read(ptxl_space *space, ptxl_u64 offset, void *to, ptxl_u64 bytes,
                                   ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    return ptxl_detail::move(space, offset, (char *)to, bytes, false, timeout);
}

PTXL_INLINE ptxl_outcome ptxl_write(ptxl_space *space, ptxl_u64 offset, const void *from, ptxl_u64 bytes,
                                    ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    return ptxl_detail::move(space, offset, (char *)from, bytes, true, timeout);
}

/* Keeps the page that holds `offset` in the cache until ptxl_unpin. This is the fast way: pin a page for a whole warp,
 * and work through it. A thread that holds one pin while it or its warp waits for another can fill the cache, so leave
 * scattered accesses to ptxl_read and ptxl_write. On failure page->data is NULL. */
PTXL_INLINE ptxl_outcome ptxl_pin(ptxl_space *space, ptxl_u64 offset, ptxl_access access, ptxl_page *page,
                                  ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    using namespace ptxl_detail;
    *page = {nullptr, 0, access};
    if (ptxl_outcome outcome = check_range(space, offset, 1, access))
        return outcome;
    return visit(space, offset, access, PTXL_TRANSFER_READ, timeout, [&](u32 frame, u32) {
        page->data = address_in(space, frame, offset);
        page->bytes = (u32)min((u64)bytes_left_in_page(space, offset), space->size - offset);
    });
}

/* Never waits for the host. With PTXL_PENDING the page is on its way, if there was room to ask for it. */
PTXL_INLINE ptxl_outcome ptxl_try_pin(ptxl_space *space, ptxl_u64 offset, ptxl_access access, ptxl_page *page)
{
    return ptxl_pin(space, offset, access, page, 0);
}

/* Accepts a pin that failed or was given up already. */
PTXL_INLINE void ptxl_unpin(ptxl_space *space, ptxl_page *page)
{
    using namespace ptxl_detail;
    if (!page->data)
        return;
    u32 frame = (u32)((page->data - space->data) >> space->page_shift) + 1;
    unpin(space, frame, page->access, alike(present(), space, (u64)frame * 2 + (page->access != PTXL_READ)));
    page->data = nullptr;
}

/* A hint that the page will be needed. It never waits for the host, and an offset past the end does nothing. */
PTXL_INLINE void ptxl_prefetch(ptxl_space *space, ptxl_u64 offset)
{
    using namespace ptxl_detail;
    if (space->version == PTXL_SPACE_VERSION && offset < space->size)
        visit(space, offset, false, PTXL_TRANSFER_READ_AHEAD, 0,
              [&](u32 frame, u32 group) { unpin(space, frame, false, group); });
}

/* Makes durable every write that happened before it: a ptxl_write that has returned, or a pin that was given up. Call
 * it from one warp, since each warp that does goes through the whole cache. The timeout counts anew for each page. */
PTXL_INLINE ptxl_outcome ptxl_flush(ptxl_space *space, ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    if (space->version != PTXL_SPACE_VERSION)
        return ptxl_detail::refuse_foreign(space);
    return space->writable ? ptxl_detail::flush(space, timeout) : PTXL_DONE;
}

#endif
