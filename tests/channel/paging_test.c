/* The page cache, on the engine that the first argument names. */
#include "base/file.h"
#include "base/numbers.h"
#include "channel/rig.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 512 };

/* ---- A space that is computed, with faults on request ---- */

struct faults {
    _Atomic uint64_t bad_page_end; /* Reading the page that ends here fails. */
    atomic_bool stalls;
    ptxl_channel *to_cancel;
};

static int compute(void *user, uint64_t offset, void *bytes, size_t size)
{
    struct faults *faults = user;
    if (faults && faults->to_cancel)
        ptxl_channel_cancel(faults->to_cancel);
    for (int i = 0; faults && faults->stalls && i < 20000; i++)
        usleep(1000);
    if (faults && faults->bad_page_end == offset + size)
        return EIO;
    for (size_t at = 0; at < size; at += 8)
        memcpy((char *)bytes + at, &(uint64_t){mix((offset + at) / 8)}, MIN(size - at, 8));
    return 0;
}

static ptxl_paged_options computed(uint64_t pages, uint64_t frames, struct faults *faults)
{
    return (ptxl_paged_options){
        .read = compute, .user = faults, .bytes = pages * PAGE, .page_bytes = PAGE, .cache_bytes = frames * PAGE};
}

/* ---- A file ---- */

static char path[PATH_MAX];

static ptxl_paged_options in_file(uint64_t bytes, uint64_t frames)
{
    const char *folder = getenv("TMPDIR");
    path_format(path, "%s/ptxlab-paging-%d", folder ? folder : "/tmp", (int)getpid());
    void *contents = test_malloc(bytes);
    compute(NULL, 0, contents, bytes);
    assert_int_equal(file_write(path, contents, bytes), 0);
    test_free(contents);
    return (ptxl_paged_options){.path = path, .writable = 1, .page_bytes = PAGE, .cache_bytes = frames * PAGE};
}

/* Every `stride`th word has grown by `added`, and the others are as they were. Removes the file. */
static void expect_file(uint64_t bytes, uint64_t stride, uint64_t added)
{
    struct text contents = {0};
    assert_int_equal(file_read(path, SIZE_MAX / 2, &contents), 0);
    assert_int_equal(contents.size, bytes);
    for (uint64_t i = 0, word; i < bytes / 8; i++) {
        memcpy(&word, contents.bytes + 8 * i, 8);
        assert_int_equal(word, mix(i) + (i % stride ? 0 : added));
    }
    text_release(&contents);
    unlink(path);
}

static ptxl_paged_counts count(const struct rig *rig)
{
    ptxl_paged_counts counts = {.size = sizeof counts};
    ptxl_error *error;
    harness_check(ptxl_paged_read_counts(rig->paged, &counts, &error), &error);
    return counts;
}

static void flush(const struct rig *rig)
{
    ptxl_error *error;
    harness_check(ptxl_paged_flush(rig->paged, NULL, &error), &error);
}

/* ---- Tests ---- */

static void misses_on_one_page_become_one_read(void **state)
{
    (void)state;
    struct rig rig;
    rig_open_paged(&rig, computed(20, 20, NULL));
    struct shot all_scan_all = {"scans", 4 * rig_scale(), 64, 0, 1};
    uint64_t pins = 20ULL * 8 * rig_scale();
    assert_int_equal(rig_run(&rig, all_scan_all).sum, pins * PAGE);
    ptxl_paged_counts cold = count(&rig);
    assert_int_equal(cold.misses + cold.read_ahead, 20);
    rig_run(&rig, all_scan_all);
    ptxl_paged_counts warm = count(&rig);
    assert_int_equal(warm.misses + warm.read_ahead, 20);
    assert_int_equal(warm.hits - cold.hits, pins);
    rig_close(&rig);
}

static void a_scan_outgrows_its_cache(void **state)
{
    (void)state;
    for (uint64_t never_waits = 0; never_waits < 2; never_waits++) {
        struct rig rig;
        ptxl_paged_options options = computed(100 * rig_scale(), never_waits ? 24 * rig_scale() : 3, NULL);
        options.bytes -= 24;
        rig_open_paged(&rig, options);
        assert_int_equal(rig_run(&rig, (struct shot){"scans", 2 * rig_scale(), 64, never_waits, 0}).sum, options.bytes);
        assert_true(!never_waits || count(&rig).read_ahead > 0);
        rig_close(&rig);
    }
}

static void a_lone_scan_is_read_ahead(void **state)
{
    (void)state;
    for (int ahead = -1; ahead <= 0; ahead++) {
        struct rig rig;
        ptxl_paged_options options = computed(200, 64, NULL);
        options.read_ahead = ahead;
        rig_open_paged(&rig, options);
        assert_int_equal(rig_run(&rig, (struct shot){"scans", 1, 32, 0, 0}).sum, 200 * PAGE);
        assert_in_range(count(&rig).read_ahead, ahead ? 0 : 150, ahead ? 0 : 198);
        rig_close(&rig);
    }
}

/* The cache has fewer frames than a warp has threads. */
static void a_walk_crosses_a_vast_space(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {1ULL << 40, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct rig rig;
        ptxl_paged_options options = computed(0, i ? 8 : 64 * rig_scale(), NULL);
        options.bytes = sizes[i];
        rig_open_paged(&rig, options);
        uint32_t blocks = i ? 2 : 2 * rig_scale();
        assert_int_equal(rig_run(&rig, (struct shot){"walks", blocks, 40, 4, 0}).outcomes[PTXL_DONE], blocks * 40 * 4);
        rig_close(&rig);
    }
}

static void callers_may_diverge(void **state)
{
    (void)state;
    struct rig rig;
    rig_open_paged(&rig, computed(1000 * rig_scale(), 200 * rig_scale(), NULL));
    struct tally tally = rig_run(&rig, (struct shot){"divergent_accesses", 3 * rig_scale(), 50, 8, 0});
    assert_int_equal(tally.outcomes[PTXL_DONE], 3 * rig_scale() * 50 * 8);
    rig_close(&rig);
}

static void writes_survive_constant_eviction(void **state)
{
    (void)state;
    for (uint64_t kernel_flushes = 0; kernel_flushes < 2; kernel_flushes++) {
        struct rig rig;
        uint64_t pages = 12ULL * rig_scale(), bytes = pages * PAGE - 8;
        rig_open_paged(&rig, in_file(bytes, pages / 4));
        struct tally tally = rig_run(&rig, (struct shot){"increments", 2 * rig_scale(), 48, 2, kernel_flushes});
        assert_int_equal(tally.outcomes[PTXL_DONE], bytes / 8 * 4 + kernel_flushes * 96 * rig_scale());
        assert_true(count(&rig).written > pages);
        if (!kernel_flushes)
            flush(&rig);
        expect_file(bytes, 1, 2);
        rig_close(&rig);
    }
}

static void atomics_work_on_pinned_pages(void **state)
{
    (void)state;
    struct rig rig;
    rig_open_paged(&rig, in_file(30 * PAGE, 4));
    rig_run(&rig, (struct shot){"shared_counters", 3 * rig_scale(), 64, 0, 0});
    flush(&rig);
    expect_file(30 * PAGE, PAGE / 8, 3ULL * rig_scale() * 64);
    rig_close(&rig);
}

static void too_many_pins_fill_the_cache(void **state)
{
    (void)state;
    struct rig rig;
    ptxl_paged_options options = in_file(8 * PAGE, 4);
    options.timeout_seconds = 0.5;
    rig_open_paged(&rig, options);
    struct tally tally = rig_run(&rig, (struct shot){"hoards", .a = 5, .b = 1});
    assert_int_equal(tally.outcomes[PTXL_DONE], 4);
    assert_int_equal(tally.outcomes[PTXL_CACHE_FULL], 1);
    rig_expect(&rig, PTXL_ERROR_LIMIT, "too small for the pages");
    /* A flush saves what was written under those pins, and drops them. */
    flush(&rig);
    assert_int_equal(count(&rig).written, 4);
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 7 * PAGE}).sum, mix(7 * PAGE / 8));
    unlink(path);
    rig_close(&rig);
}

static void a_count_of_pins_cannot_overflow(void **state)
{
    (void)state;
    struct rig rig;
    rig_open_paged(&rig, computed(1, 1, NULL));
    struct tally tally = rig_run(&rig, (struct shot){"crowds", .a = 5});
    assert_int_equal(tally.outcomes[PTXL_DONE], 2);
    assert_int_equal(tally.outcomes[PTXL_CACHE_FULL], 3);
    rig_expect(&rig, PTXL_ERROR_LIMIT, "without unpinning");
    rig_close(&rig);
}

static void bounds_and_permissions_hold(void **state)
{
    (void)state;
    struct rig rig;
    rig_open_paged(&rig, computed(2, 2, NULL));
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 2 * PAGE - 8}).outcomes[PTXL_DONE], 1);
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 2 * PAGE - 7}).outcomes[PTXL_OUT_OF_RANGE], 1);
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = UINT64_MAX - 3}).outcomes[PTXL_OUT_OF_RANGE], 1);
    rig_expect(&rig, PTXL_ERROR_FAULT, "past the end");
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .b = 1}).outcomes[PTXL_READ_ONLY], 1);
    rig_expect(&rig, PTXL_ERROR_FAULT, "read-only");
    rig_close(&rig);
}

static void transfers_are_not_trusted(void **state)
{
    (void)state;
    static const uint64_t cases[][2] = {
        {2, PTXL_TRANSFER_READ}, {1ULL << 55, PTXL_TRANSFER_READ}, {0, PTXL_TRANSFER_WRITE}, {0, 999}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        rig_open_paged(&rig, computed(2, 2, NULL));
        struct shot shot = {"scribbles_on_transfer", .a = cases[i][0], .b = cases[i][1]};
        assert_int_equal(rig_run(&rig, shot).outcomes[PTXL_IO_ERROR], 1);
        rig_expect(&rig, PTXL_ERROR_FAULT, "overwrote");
        rig_close(&rig);
    }
}

static void a_read_error_fails_only_its_page(void **state)
{
    (void)state;
    struct rig rig;
    struct faults faults = {.bad_page_end = 4 * PAGE};
    rig_open_paged(&rig, computed(64, 64, &faults));
    /* Read-ahead meets the bad page, which nobody has asked for yet. */
    assert_int_equal(rig_run(&rig, (struct shot){"hoards", .a = 3}).outcomes[PTXL_DONE], 3);
    flush(&rig);
    assert_int_equal(ptxl_channel_check(rig.channel, NULL), PTXL_OK);
    struct tally tally = rig_run(&rig, (struct shot){"hoards", .a = 6});
    assert_int_equal(tally.outcomes[PTXL_DONE], 5);
    assert_int_equal(tally.outcomes[PTXL_IO_ERROR], 1);
    rig_expect(&rig, PTXL_ERROR_SYSTEM, "cannot read 512 bytes at offset 1536 of the paged space: Input/output error");
    /* The page stays failed past the reset, and the host is told again. */
    faults.bad_page_end = 0;
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 3 * PAGE}).outcomes[PTXL_IO_ERROR], 1);
    rig_expect(&rig, PTXL_ERROR_SYSTEM, "failed earlier");
    flush(&rig);
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 3 * PAGE}).sum, mix(3 * PAGE / 8));
    rig_close(&rig);
}

static void a_file_cut_short_is_an_error(void **state)
{
    (void)state;
    struct rig rig;
    ptxl_paged *other;
    ptxl_error *error;
    ptxl_paged_options options = in_file(4 * PAGE, 4);
    rig_open_paged(&rig, options);
    assert_int_equal(truncate(path, PAGE + 100), 0);
    assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = PAGE}).outcomes[PTXL_IO_ERROR], 1);
    rig_expect(&rig, PTXL_ERROR_SYSTEM, "has become shorter");
    options = (ptxl_paged_options){.size = sizeof options, .path = path, .bytes = 4 * PAGE};
    expect_failure(ptxl_paged_create(rig.channel, &options, &other, &error), &error, PTXL_ERROR_INPUT,
                   "only 612 bytes");
    unlink(path);
    expect_failure(ptxl_paged_create(rig.channel, &options, &other, &error), &error, PTXL_ERROR_SYSTEM, "No such file");
    rig_close(&rig);
}

static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

/* The system refuses writes past a limit, as a full disk would. */
static void a_refused_write_stays_in_the_cache(void **state)
{
    (void)state;
    struct rig rig;
    ptxl_error *error;
    rig_prepare("shared_counters");
    rig_open_paged(&rig, in_file(8 * PAGE, 4));
    limit_files_to(0);
    struct tally tally = {0};
    ptxl_status launched = rig_try(&rig, (struct shot){"shared_counters", 1, 32, 0, 0}, &tally);
    ptxl_status flushed = ptxl_paged_flush(rig.paged, NULL, &error);
    limit_files_to(RLIM_INFINITY);
    assert_int_equal(launched, PTXL_OK);
    assert_int_equal(tally.outcomes[PTXL_DONE], 4 * 32);
    assert_int_equal(tally.outcomes[PTXL_IO_ERROR], 32);
    expect_failure(flushed, &error, PTXL_ERROR_SYSTEM, "File too large");
    rig_expect(&rig, PTXL_ERROR_SYSTEM, "cannot write 512 bytes");
    flush(&rig);
    assert_int_equal(truncate(path, 4 * PAGE), 0);
    expect_file(4 * PAGE, PAGE / 8, 32);
    rig_close(&rig);
}

static void a_stalled_read_times_out_or_is_cancelled(void **state)
{
    (void)state;
    for (int cancels = 0; cancels < 2; cancels++) {
        struct rig rig;
        struct faults faults = {.stalls = true};
        ptxl_paged_options options = computed(4, 4, &faults);
        options.timeout_seconds = cancels ? 20 : 0.3;
        rig_open_paged(&rig, options);
        faults.to_cancel = cancels ? rig.channel : NULL;
        struct tally tally = rig_run(&rig, (struct shot){"touches", 2, 32, 8, 0});
        assert_int_equal(tally.outcomes[cancels ? PTXL_CANCELLED : PTXL_TIMED_OUT], 64);
        rig_expect(&rig, cancels ? PTXL_ERROR_CANCELLED : PTXL_ERROR_TIMEOUT, cancels ? "cancelled" : "timed out");
        faults.stalls = false;
        assert_int_equal(rig_run(&rig, (struct shot){"touches", .a = 8}).sum, mix(1));
        rig_close(&rig);
    }
}

/* Last, since a trap ruins a GPU's context. */
static void a_flushed_write_survives_a_trap(void **state)
{
    (void)state;
    struct rig rig;
    struct tally tally;
    rig_open_paged(&rig, in_file(4 * PAGE, 4));
    assert_int_equal(rig_try(&rig, (struct shot){"flushes_and_traps", .a = mix(0) + 5}, &tally), PTXL_ERROR_FAULT);
    assert_string_equal(rig.printed.bytes, "flushed\n");
    if (ptxl_context_device(rig.harness->context) == PTXL_DEVICE_GPU)
        assert_int_equal(ptxl_paged_flush(rig.paged, NULL, NULL), PTXL_ERROR_FAULT);
    expect_file(4 * PAGE, UINT64_MAX, 5);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(misses_on_one_page_become_one_read),
        cmocka_unit_test(a_scan_outgrows_its_cache),
        cmocka_unit_test(a_lone_scan_is_read_ahead),
        cmocka_unit_test(a_walk_crosses_a_vast_space),
        cmocka_unit_test(callers_may_diverge),
        cmocka_unit_test(writes_survive_constant_eviction),
        cmocka_unit_test(atomics_work_on_pinned_pages),
        cmocka_unit_test(too_many_pins_fill_the_cache),
        cmocka_unit_test(a_count_of_pins_cannot_overflow),
        cmocka_unit_test(bounds_and_permissions_hold),
        cmocka_unit_test(transfers_are_not_trusted),
        cmocka_unit_test(a_read_error_fails_only_its_page),
        cmocka_unit_test(a_file_cut_short_is_an_error),
        cmocka_unit_test(a_refused_write_stays_in_the_cache),
        cmocka_unit_test(a_stalled_read_times_out_or_is_cancelled),
        cmocka_unit_test(a_flushed_write_survives_a_trap),
    };
    return rig_main(argc, argv, tests, COUNT_OF(tests));
}
