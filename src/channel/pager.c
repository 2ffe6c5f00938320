#include "channel/pager.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "machine/memory.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>

enum {
    MIN_BUCKETS = 1024, /* So that their locks seldom meet, even in a tiny cache. */
    MAX_FRAMES = 1 << 28,
    DEFAULT_PAGE_BYTES = 64 << 10,
    DEFAULT_CACHE_BYTES = 1 << 30,
    DEFAULT_TRANSFERS = 256,
    DEFAULT_STAGING_BYTES = 64 << 20,
    DEFAULT_READ_AHEAD = 8,
    DEFAULT_THREADS = 16,
    SPARE_CORES = 2,
    FRAMES_PER_PAGE_AHEAD = 8, /* So that read-ahead cannot take over a small cache. */
    PART_ALIGNMENT = 4096,
};

static ptxl_status check_options(const ptxl_paged_options *options, struct diagnostic *diagnostic)
{
    uint32_t page = options->page_bytes;
    if (page < PTXL_MIN_PAGE_BYTES || page > PTXL_MAX_PAGE_BYTES || (page & (page - 1)))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a page is a power of two from 512 bytes to 64 MiB, not %u bytes",
                    page);
    if (options->cache_bytes && options->cache_bytes < page)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a cache of %" PRIu64 " bytes cannot hold a page of %u",
                    options->cache_bytes, page);
    if (options->transfers > SERVER_MAX_DOORBELLS || options->threads > SERVER_MAX_THREADS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a paged space has at most %d transfers and %d threads",
                    SERVER_MAX_DOORBELLS, SERVER_MAX_THREADS);
    if (isnan(options->timeout_seconds))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the timeout is not a number");
    return PTXL_OK;
}

/* Gives the part's offset, as the layout keeps it. */
static void *place(uint64_t *end, uint64_t bytes)
{
    uint64_t offset = align_up(*end, PART_ALIGNMENT);
    *end = offset + bytes;
    return machine_host_pointer(offset);
}

static void lay_out(struct pager *pager)
{
    struct ptxl_space *layout = &pager->layout;
    unsigned bucket_bits = 64 - (unsigned)__builtin_clzll(MAX(2ULL * layout->frame_count, MIN_BUCKETS) - 1);
    uint64_t device = sizeof *layout, mapped = 0, transfers = layout->transfer_count;
    layout->bucket_shift = 64 - bucket_bits;
    layout->transfers = place(&device, transfers * sizeof *layout->transfers);
    layout->buckets = place(&device, sizeof *layout->buckets << bucket_bits);
    layout->frames = place(&device, layout->frame_count * sizeof *layout->frames);
    layout->data = place(&device, (uint64_t)layout->frame_count << layout->page_shift);
    layout->doorbells = place(&mapped, transfers * sizeof *layout->doorbells);
    layout->answers = place(&mapped, transfers * sizeof *layout->answers);
    layout->staging = place(&mapped, transfers << layout->page_shift);
    pager->device_bytes = device;
    pager->mapped_bytes = mapped;
}

static uint64_t page_count(const struct ptxl_space *layout)
{
    return layout->size ? ((layout->size - 1) >> layout->page_shift) + 1 : 0;
}

ptxl_status pager_open(struct pager *pager, struct channel *channel, const ptxl_paged_options *given,
                       uint64_t gpu_memory_bytes, struct diagnostic *diagnostic)
{
    ptxl_paged_options options = *given;
    options.page_bytes = options.page_bytes ? options.page_bytes : DEFAULT_PAGE_BYTES;
    pager->channel = channel;
    if (check_options(&options, diagnostic) || backing_open(&pager->backing, &options, diagnostic))
        return diagnostic->status;

    struct ptxl_space *layout = &pager->layout;
    layout->version = PTXL_SPACE_VERSION;
    layout->size = pager->backing.options.bytes;
    layout->page_shift = (unsigned)__builtin_ctz(options.page_bytes);
    layout->writable = options.writable != 0;
    layout->timeout =
        channel_nanoseconds(options.timeout_seconds != 0 ? options.timeout_seconds : channel->options.timeout_seconds);
    if (!options.cache_bytes)
        options.cache_bytes = gpu_memory_bytes ? MIN(gpu_memory_bytes / 4, DEFAULT_CACHE_BYTES) : DEFAULT_CACHE_BYTES;
    uint64_t frames = MAX(MIN(options.cache_bytes / options.page_bytes, page_count(layout)), 1);
    if (frames > MAX_FRAMES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a cache holds at most %d pages, not %" PRIu64, MAX_FRAMES, frames);
    layout->frame_count = (uint32_t)frames;
    uint32_t usual_transfers = MIN(MAX(DEFAULT_STAGING_BYTES / options.page_bytes, 2), DEFAULT_TRANSFERS);
    layout->transfer_count = options.transfers ? options.transfers : MIN(usual_transfers, layout->frame_count + 1);
    uint64_t ahead = options.read_ahead ? (uint64_t)MAX(options.read_ahead, 0) : DEFAULT_READ_AHEAD;
    layout->read_ahead = MIN(ahead, frames / FRAMES_PER_PAGE_AHEAD);
    lay_out(pager);
    return PTXL_OK;
}

struct ptxl_space pager_space(const struct pager *pager, uint64_t device, uint64_t mapped, uint64_t link)
{
    struct ptxl_space space = pager->layout;
#define LOCATE(field, base) space.field = (void *)machine_host_pointer((base) + (uintptr_t)space.field)
    LOCATE(transfers, device);
    LOCATE(buckets, device);
    LOCATE(frames, device);
    LOCATE(data, device);
    LOCATE(doorbells, mapped);
    LOCATE(answers, mapped);
    LOCATE(staging, mapped);
    LOCATE(link, link);
#undef LOCATE
    return space;
}

/* ---- Serving ---- */

static ptxl_status fail_overwritten(struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_FAULT, "the kernel overwrote a paged space's tables");
}

/* `page` and `kind` are the GPU's. */
static ptxl_status move_page(struct pager *pager, unsigned kind, uint64_t page, unsigned char *bytes,
                             struct diagnostic *diagnostic)
{
    const struct ptxl_space *layout = &pager->layout;
    if (page >= page_count(layout) || kind > PTXL_TRANSFER_WRITE || (kind == PTXL_TRANSFER_WRITE && !layout->writable))
        return fail_overwritten(diagnostic);
    uint64_t offset = page << layout->page_shift, whole = 1ULL << layout->page_shift;
    size_t size = MIN(whole, layout->size - offset);
    atomic_fetch_add_explicit(&pager->served[kind], 1, memory_order_relaxed);
    if (kind == PTXL_TRANSFER_WRITE)
        return backing_write(&pager->backing, offset, bytes, size, diagnostic);
    memset(bytes + size, 0, whole - size);
    return backing_read(&pager->backing, offset, bytes, size, diagnostic);
}

static bool serve(void *user, unsigned transfer, ptxl_u64 request)
{
    struct pager *pager = user;
    struct diagnostic failure;
    unsigned kind = request_function(request);
    ptxl_status status = kind == PTXL_TRANSFER_SYNC
                             ? backing_sync(&pager->backing, &failure)
                             : move_page(pager, kind, mapped_acquire(&pager->server.doorbells[transfer].page),
                                         pager->staging + ((size_t)transfer << pager->layout.page_shift), &failure);
    if (status && kind != PTXL_TRANSFER_READ_AHEAD)
        channel_note_failure(pager->channel, &failure);
        /* A callback may have filled the page with streaming stores, which a release alone does not order. */
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
    mapped_release(&pager->answers[transfer].word, answer_to(request, status ? PTXL_IO_ERROR : PTXL_DONE));
    return true;
}

static unsigned usual_threads(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) ? DEFAULT_THREADS : CPU_COUNT(&cores);
    return (unsigned)MIN(MAX(count - SPARE_CORES, 2), DEFAULT_THREADS);
}

ptxl_status pager_start(struct pager *pager, void *mapped, struct diagnostic *diagnostic)
{
    struct ptxl_space ours = pager_space(pager, 0, (uintptr_t)mapped, 0);
    unsigned threads = pager->backing.options.threads;
    pager->answers = ours.answers;
    pager->staging = ours.staging;
    pager->server = (struct server){.doorbells = ours.doorbells,
                                    .doorbell_count = ours.transfer_count,
                                    .thread_count = threads ? threads : usual_threads(),
                                    .shares_cores = pager->channel->server.shares_cores,
                                    .serve = serve,
                                    .user = pager};
    return server_start(&pager->server, diagnostic);
}

void pager_close(struct pager *pager)
{
    server_stop(&pager->server);
    backing_close(&pager->backing);
}

/* ---- Flushing ---- */

/* A kernel may end with transfers in flight. */
static ptxl_status drain(const struct pager *pager, struct diagnostic *diagnostic)
{
    double start = clock_seconds();
    for (uint32_t i = 0; i < pager->layout.transfer_count; i++) {
        ptxl_u64 request = mapped_acquire(&pager->server.doorbells[i].request);
        while ((request ^ mapped_acquire(&pager->answers[i].word)) & PTXL_SEQUENCE_MASK) {
            if (clock_seconds() - start > (double)pager->layout.timeout / 1e9)
                return fail(diagnostic, PTXL_ERROR_TIMEOUT, "the flush timed out behind an earlier read or write");
            server_pause(start, true);
        }
    }
    return PTXL_OK;
}

/* A pin that was never given up may have been for writing. */
static bool needs_writing(const struct pager *pager, const struct ptxl_frame *frame)
{
    return pager->layout.writable && (frame->state & PTXL_FRAME_READY) &&
           (frame->state & (PTXL_FRAME_DIRTY | PTXL_FRAME_WRITING | PTXL_FRAME_PINS));
}

/* Neighbouring frames come over in one copy, through the staging memory, which is idle. */
static ptxl_status write_frames(struct pager *pager, const struct ptxl_frame *frames, pager_fetch *fetch, void *user,
                                struct diagnostic *diagnostic)
{
    const struct ptxl_space *layout = &pager->layout;
    ptxl_status status = PTXL_OK;
    for (size_t first = 0, count; first < layout->frame_count && !status; first += MAX(count, 1)) {
        size_t most = MIN(layout->transfer_count, layout->frame_count - first);
        for (count = 0; count < most && needs_writing(pager, &frames[first + count]);)
            count++;
        status = fetch(user, pager->staging, (uintptr_t)layout->data + (first << layout->page_shift),
                       count << layout->page_shift, diagnostic);
        for (size_t i = 0; i < count && !status; i++)
            status = move_page(pager, PTXL_TRANSFER_WRITE, frames[first + i].page - 1,
                               pager->staging + (i << layout->page_shift), diagnostic);
    }
    return status;
}

ptxl_status pager_flush(struct pager *pager, void *tables, pager_fetch *fetch, void *user,
                        struct diagnostic *diagnostic)
{
    struct ptxl_space ours = pager_space(pager, (uintptr_t)tables, 0, 0);
    if (drain(pager, diagnostic))
        return diagnostic->status;
    ptxl_status status = write_frames(pager, ours.frames, fetch, user, diagnostic);
    if (!status && ours.writable)
        status = backing_sync(&pager->backing, diagnostic);
    for (struct ptxl_frame *frame = ours.frames; frame < ours.frames + ours.frame_count; frame++) {
        bool stays_dirty = status && needs_writing(pager, frame);
        frame->state = (frame->state & (PTXL_FRAME_READY | PTXL_FRAME_USED)) | (stays_dirty ? PTXL_FRAME_DIRTY : 0);
    }
    for (uint32_t i = 0; i < ours.transfer_count; i++)
        ours.transfers[i].state = PTXL_TRANSFER_FREE;
    ((struct ptxl_space *)tables)->write_failed = 0;
    return status;
}
