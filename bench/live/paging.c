/* A file that the system has cached, read through a page cache a sixteenth of its size. */
#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "live/payloads.h"
#include "live/stand.h"
#include "runtime/mapping.h"
#include "subject.h"
#include "terminal/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_BYTES (16ULL << 30)
enum { CACHE_SHARE = 16, PAGE_BYTES = 64 << 10, PAGE_WORDS = PAGE_BYTES / 8 };
enum { WRITERS = 8, CHUNK_BYTES = 1 << 20, WARPS_IN_BLOCK = 4, WALK_STEPS = 10, MAX_SCANS = 3 };

struct paging {
    struct stand *stand;
    ptxl_channel *channel;
    int descriptor;
    char path[PATH_MAX];
    uint64_t bytes, cache_bytes;
    double link_bytes_per_second;
};

static void fill(uint64_t *words, uint64_t offset, size_t bytes)
{
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = PAYLOAD(offset / 8 + i);
}

struct writer {
    const struct paging *paging;
    unsigned index;
    int failure;
    pthread_t thread;
};

static void *write_share(void *argument)
{
    struct writer *writer = argument;
    uint64_t share = writer->paging->bytes / WRITERS, *chunk = malloc(CHUNK_BYTES);
    writer->failure = chunk ? 0 : ENOMEM;
    for (uint64_t at = writer->index * share; !writer->failure && at < (writer->index + 1) * share; at += CHUNK_BYTES) {
        fill(chunk, at, CHUNK_BYTES);
        ssize_t written = pwrite(writer->paging->descriptor, chunk, CHUNK_BYTES, (off_t)at);
        writer->failure = written < 0 ? errno : written < CHUNK_BYTES ? ENOSPC : 0;
    }
    free(chunk);
    return NULL;
}

/* It has no name, so nothing is left behind however the run ends. */
static bool make_file(struct paging *paging)
{
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    paging->descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int failure = paging->descriptor < 0 ? errno : 0;
    struct writer writers[WRITERS];
    unsigned started = 0;
    while (!failure && started < WRITERS) {
        writers[started] = (struct writer){.paging = paging, .index = started};
        failure = pthread_create(&writers[started].thread, NULL, write_share, &writers[started]);
        started += !failure;
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(writers[i].thread, NULL);
        failure = failure ? failure : writers[i].failure;
    }
    path_format(paging->path, "/proc/self/fd/%d", paging->descriptor);
    return !failure || !report_error(EXIT_FAILED, folder, "cannot write a file of %.0f MiB there: %s",
                                     (double)paging->bytes / (1 << 20), strerror(failure));
}

static ptxl_paged *open_paged(struct paging *paging, uint64_t bytes)
{
    ptxl_paged_options options = {
        .size = sizeof options, .path = paging->path, .bytes = bytes, .cache_bytes = paging->cache_bytes};
    ptxl_paged *paged;
    stand_accept(paging->stand, ptxl_paged_create(paging->channel, &options, &paged, &paging->stand->error));
    return paged;
}

static bool run_checked(struct paging *paging, struct trial trial, uint64_t expected, double *seconds)
{
    uint64_t sum;
    return stand_run(paging->stand, trial, seconds, &sum, 1) &&
           stand_accept(paging->stand, ptxl_channel_check(paging->channel, &paging->stand->error)) &&
           (sum == expected || !report_error(EXIT_FAILED, NULL, "%s read the wrong data", trial.kernel));
}

static bool scan(struct paging *paging, const char *kernel, uint64_t source, uint64_t bytes, double *seconds)
{
    uint32_t blocks = (uint32_t)(bytes / PAGE_BYTES / WARPS_IN_BLOCK);
    struct trial trial = {kernel, blocks, WARPS_IN_BLOCK * PTXL_LANES, source, PAGE_BYTES, 0};
    return run_checked(paging, trial, PAYLOAD_SUM(0, bytes / 8), seconds);
}

/* Leaves the start of the file in `buffer`. */
static bool measure_link(struct paging *paging, uint64_t buffer)
{
    struct stand *stand = paging->stand;
    struct call call;
    struct mapping pinned = {0};
    double seconds[MAX_SAMPLES];
    ptxl_status status = call_begin(&call, stand->context);
    if (!status && !(status = mapping_create(stand->context, paging->cache_bytes, &pinned, &call.diagnostic)))
        fill(pinned.host, 0, paging->cache_bytes);
    for (unsigned i = 0; i < stand->samples && !status; i++) {
        double start = clock_seconds();
        status = memory_write(stand->context, buffer, pinned.host, paging->cache_bytes, NULL, &call.diagnostic);
        seconds[i] = clock_seconds() - start;
    }
    mapping_free(stand->context, pinned);
    if (!stand_accept(stand, call_end(&call, status, NULL, &stand->error)))
        return false;
    paging->link_bytes_per_second = (double)paging->cache_bytes / median(seconds, stand->samples);
    figures_add(stand->results, "paging.link_gb_per_s", paging->link_bytes_per_second / 1e9);
    return true;
}

static bool measure_hits(struct paging *paging, uint64_t buffer)
{
    struct stand *stand = paging->stand;
    ptxl_paged *paged = open_paged(paging, paging->cache_bytes);
    uint64_t space = paged ? (uintptr_t)ptxl_paged_space(paged) : 0;
    double plain[MAX_SAMPLES], hits[MAX_SAMPLES];
    bool sound = paged && scan(paging, "scan_paged", space, paging->cache_bytes, hits);
    for (unsigned i = 0; i < stand->samples && sound; i++)
        sound = scan(paging, "scan_plain", buffer, paging->cache_bytes, &plain[i]) &&
                scan(paging, "scan_paged", space, paging->cache_bytes, &hits[i]);
    if (sound)
        figures_add(stand->results, "paging.hit_slowdown",
                    median(hits, stand->samples) / median(plain, stand->samples));
    ptxl_paged_free(paged);
    return sound;
}

static uint64_t expected_walk(uint64_t walkers, uint64_t pages)
{
    uint64_t total = 0;
    for (uint64_t walker = 0; walker < walkers; walker++)
        for (uint64_t step = 0, sum = 0; step < WALK_STEPS; step++)
            total += sum = PAYLOAD_SUM(NEXT_PAGE(sum, walker, pages) * PAGE_WORDS, (uint64_t)PAGE_WORDS);
    return total;
}

/* Each sample starts with an empty cache. */
static bool measure_misses(struct paging *paging, bool walks, double *typical)
{
    uint64_t pages = paging->bytes / PAGE_BYTES, walkers = divide_up(pages, 100 * WALK_STEPS);
    unsigned samples = MIN(paging->stand->samples, MAX_SCANS);
    double seconds[MAX_SCANS];
    bool sound = true;
    for (unsigned i = 0; i < samples && sound; i++) {
        ptxl_paged *paged = open_paged(paging, paging->bytes);
        if (!paged)
            return false;
        uint64_t space = (uintptr_t)ptxl_paged_space(paged);
        struct trial walk = {"walk", (uint32_t)walkers, PTXL_LANES, space, WALK_STEPS, pages};
        sound = walks ? run_checked(paging, walk, expected_walk(walkers, pages), &seconds[i])
                      : scan(paging, "scan_paged", space, paging->bytes, &seconds[i]);
        ptxl_paged_free(paged);
    }
    *typical = sound ? median(seconds, samples) : 0;
    return sound;
}

bool measure_paging(struct stand *stand)
{
    struct paging paging = {.stand = stand, .descriptor = -1, .bytes = FILE_BYTES / stand->shrink};
    paging.cache_bytes = paging.bytes / CACHE_SHARE;
    uint64_t buffer = 0;
    double scan_seconds, walk_seconds;
    bool sound =
        make_file(&paging) &&
        stand_accept(stand, ptxl_channel_create(stand->context, NULL, &paging.channel, &stand->error)) &&
        stand_accept(stand, ptxl_memory_allocate(stand->context, paging.cache_bytes, &buffer, &stand->error)) &&
        measure_link(&paging, buffer) && measure_hits(&paging, buffer) &&
        measure_misses(&paging, false, &scan_seconds) && measure_misses(&paging, true, &walk_seconds);
    if (sound) {
        double copy_seconds = (double)paging.bytes / paging.link_bytes_per_second;
        figures_add(stand->results, "paging.file_bytes", (double)paging.bytes);
        figures_add(stand->results, "paging.scan_share_of_link", copy_seconds / scan_seconds);
        figures_add(stand->results, "paging.sparse_vs_copy", copy_seconds / walk_seconds);
    }
    ptxl_memory_free(stand->context, buffer);
    ptxl_channel_free(paging.channel);
    file_close(paging.descriptor);
    return sound;
}
