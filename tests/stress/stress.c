/* The library under strain: short of memory, on many threads, and through many modules. With PTXLAB_STRESS_FULL in the
 * environment every allocation fails in turn and the runs are long; otherwise it takes a sample. */
#include "base/file.h"
#include "base/numbers.h"
#include "driver/driver.h"
#undef fail

#include "stress/chores.h"
#include "stress/meter.h"
#include "support/harness.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 16, SAMPLED_FAILURES = 8 };

static bool is_full;
static char cache[PATH_MAX];

static struct site open_site(const struct harness *harness)
{
    ptxl_context_options options = {sizeof options, ptxl_context_device(harness->context), .cache_directory = cache,
                                    .stop_compiles_on_exit = 1};
    struct site site = {.engine = harness->engine};
    MUST(ptxl_context_create(&options, &site.context, &error));
    return site;
}

/* ---- Scarcity ---- */

/* Gives the number of requests that it made. */
static long run_alone(const struct harness *harness, chore_function *run, long victim)
{
    long objects = meter_driver_objects();
    meter_start(victim);
    struct site site = open_site(harness);
    run(&site, (uint32_t)victim); /* Other code each time, which the cache does not hold. */
    ptxl_context_free(site.context);
    long requests = meter_requests();
    meter_start(0);
    if (meter_driver_objects() != objects)
        fail_msg("refusing request %ld left %ld of the driver's objects", victim, meter_driver_objects() - objects);
    return requests;
}

static void do_nothing(const struct site *site, uint32_t seed)
{
    (void)site, (void)seed;
}

static void a_call_that_lacks_memory_can_be_made_again(void **state)
{
    run_alone(*state, do_nothing, 0);
    long first = 1, of_context = run_alone(*state, do_nothing, 0);
    for (const struct chore *chore = chores; chore->name; chore++, first = of_context + 1) {
        long last = run_alone(*state, chore->run, 0), step = is_full ? 1 : last / SAMPLED_FAILURES + 1;
        if (last >= first)
            print_message("%s: %ld requests\n", chore->name, last);
        for (long victim = first; victim <= last; victim += step)
            run_alone(*state, chore->run, victim);
    }
}

/* ---- Threads ---- */

/* ThreadSanitizer cannot see the C library's own locks, which order NVRTC's constructors before its use, and a thread's
 * end before the freeing of the stand-in driver's thread-local storage. */
PTXL_API const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:nvrtcGetSupportedArchs\nrace:_dl_deallocate_tls\n";
}

struct worker {
    pthread_t thread;
    struct site site;
    ptxl_module *shared;
    pthread_barrier_t *start;
    uint32_t number, rounds;
};

/* All begin by launching the same kernel for its first time. Then neighbours do different chores. */
static void *work(void *argument)
{
    const struct worker *worker = argument;
    uint32_t count = 1;
    while (chores[count].name)
        count++;
    pthread_barrier_wait(worker->start);
    for (uint32_t round = 0; round < worker->rounds; round++) {
        chore_launch(&worker->site, worker->shared, 1);
        chores[(worker->number + round) % count].run(&worker->site, round % 2 ? round : round + worker->number);
    }
    return NULL;
}

static void sixteen_threads_share_a_context_and_a_kernel(void **state)
{
    struct site site = open_site(*state);
    ptxl_module *shared = chore_load(&site, 1);
    struct worker workers[THREADS];
    pthread_barrier_t start;
    uint32_t rounds = is_full ? 24 : 1;
    pthread_barrier_init(&start, NULL, THREADS);
    for (uint32_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.site = site, .shared = shared, .start = &start, .number = i, .rounds = rounds};
        workers[i].site.stream = i % 4 ? harness_create_stream(*state) : NULL;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].site.stream)
            harness_destroy_stream(*state, workers[i].site.stream);
    }
    assert_int_equal(chore_count_launches(&site, shared), THREADS * rounds);
    pthread_barrier_destroy(&start);
    ptxl_module_free(shared);
    ptxl_context_free(site.context);
}

/* ---- Many modules ---- */

struct usage {
    long heap_bytes, resident_bytes, gpu_bytes, objects;
};

/* That of all processes; 0 with a driver that cannot say. */
static long gpu_bytes_in_use(const struct harness *harness)
{
    void *library = runs_on_cpu(harness->engine) ? NULL : dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    cuda_result (*query)(size_t *, size_t *) = NULL;
    const struct driver *driver;
    struct diagnostic diagnostic;
    cuda_context context;
    size_t available = 0, total = 0;
    *(void **)&query = library ? dlsym(library, "cuMemGetInfo_v2") : NULL;
    if (query && !driver_load(&driver, &diagnostic)) {
        assert_false(driver->primary_retain(&context, 0) || driver->context_push(context) ||
                     query(&available, &total) || driver->context_pop(&context) || driver->primary_release(0));
    }
    return (long)(total - available);
}

static struct usage measure(const struct harness *harness)
{
    struct mallinfo2 heap = mallinfo2();
    struct text status = {0};
    char *resident;
    assert_int_equal(file_read("/proc/self/statm", SIZE_MAX, &status), 0);
    strtol(status.bytes, &resident, 10);
    struct usage usage = {(long)(heap.uordblks + heap.hblkhd), strtol(resident, NULL, 10) * 4096,
                          gpu_bytes_in_use(harness), meter_driver_objects()};
    text_release(&status);
    return usage;
}

/* The first tenth fills pools and caches. A leak of one block for each module would be at least 32 bytes. */
static void modules_come_and_go_in_flat_memory(void **state)
{
    const struct harness *harness = *state;
    struct site site = {harness->context, harness->engine, NULL};
    const char *wanted = getenv("PTXLAB_STRESS_MODULES");
    long count = wanted ? strtol(wanted, NULL, 10) : is_full ? 10000 : 500;
    /* The context keeps what ptxas says of itself, which `auto` would ask after any launch that happened to be slow. */
    if (harness->engine == PTXL_ENGINE_AUTO)
        ptxl_context_describe(harness->context, &(ptxl_description){.size = sizeof(ptxl_description)});
    for (long i = 0; i < count / 10; i++)
        chore_run_ptx(&site, (uint32_t)i);
    struct usage before = measure(harness);
    for (long i = 0; i < count; i++)
        chore_run_ptx(&site, (uint32_t)i);
    struct usage after = measure(harness);
    print_message("%ld modules: heap %+ld bytes, resident %+ld, the whole GPU %+ld of %ld, driver's objects %+ld\n",
                  count, after.heap_bytes - before.heap_bytes, after.resident_bytes - before.resident_bytes,
                  after.gpu_bytes - before.gpu_bytes, before.gpu_bytes, after.objects - before.objects);
    assert_int_equal(after.objects, before.objects);
    assert_true(after.heap_bytes - before.heap_bytes < 24 * count);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_threads_share_a_context_and_a_kernel),
        cmocka_unit_test(a_call_that_lacks_memory_can_be_made_again),
        cmocka_unit_test(modules_come_and_go_in_flat_memory),
    };
    struct harness probe = harness_open(harness_parse_arguments(argc, argv));
    is_full = getenv("PTXLAB_STRESS_FULL");
    int status = folder_create_temporary(cache) || harness_main(argc, argv, tests, COUNT_OF(tests));
    folder_remove(cache);
    harness_close(&probe);
    return status;
}
