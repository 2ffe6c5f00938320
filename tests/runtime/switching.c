/* `auto` and native on a GPU, real or simulated: when the engine changes, and that nothing else does. */
#include "driver/driver.h"
#include "runtime/fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Spins for out[0] milliseconds, or until the word at out[4..5] is set if that is not NULL. */
#define SPIN                                                                                               \
    ".reg .u32 r<4>; .reg .u64 d<6>; .reg .f32 f<4>; .reg .pred p; ld.param.u64 d0, [out];\n"              \
    "ld.u32 r0, [d0]; ld.u64 d3, [d0+16]; mov.u64 d1, %globaltimer; mad.wide.u32 d1, r0, 1000000, d1;\n"   \
    "AGAIN: mov.u32 r1, 0; setp.ne.u64 p, d3, 0; @p ld.volatile.u32 r1, [d3]; mov.u64 d2, %globaltimer;\n" \
    "setp.eq.u32 p, r1, 0; setp.lt.and.u64 p, d2, d1, p; @p bra AGAIN;\n"

/* Then out[1] = out[1] * out[1] - out[2] as floats, rounded twice; and out[3] = count += step. */
static const char work[] =
    HEADER ".global .u32 count = 1000;\n.const .u32 step = 1;\n.entry work(.param .u64 out) {\n" SPIN
           "ld.f32 f0, [d0+4]; ld.f32 f1, [d0+8]; mul.f32 f2, f0, f0; sub.f32 f2, f2, f1; st.f32 [d0+4], f2;\n"
           "ld.const.u32 r1, [step]; atom.global.add.u32 r2, [count], r1; add.u32 r2, r2, r1; st.u32 [d0+12], r2; }\n"
           ".entry other(.param .u64 out) { .reg .u32 r; .reg .u64 d; ld.param.u64 d, [out];\n"
           "ld.global.u32 r, [count]; st.u32 [d], r; }\n";

/* (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and rounding the product drops the last term. */
enum { ONE_AND_A_BIT = 0x3f800800, ITS_ROUNDED_SQUARE = 0x3f801000, FUSED_DIFFERENCE = 0x33800000 };
enum { ENOUGH_MILLISECONDS = 60 };

struct result {
    ptxl_engine engine;
    uint32_t difference;
    uint32_t count;
};

static struct result run_work(ptxl_kernel *kernel, ptxl_engine engine, uint32_t milliseconds)
{
    uint32_t words[6] = {milliseconds, ONE_AND_A_BIT, ITS_ROUNDED_SQUARE};
    engine = run_words(kernel, (ptxl_launch_options){.engine = engine}, words, 6);
    return (struct result){engine, words[1], words[3]};
}

static ptxl_engine engine_for(ptxl_kernel *kernel, uint32_t milliseconds)
{
    return run_work(kernel, PTXL_ENGINE_AUTO, milliseconds).engine;
}

static ptxl_module *open_and_load(const char *ptx, ptxl_context_options options)
{
    use_mock_ptxas();
    options.device = PTXL_DEVICE_GPU;
    options.stop_compiles_on_exit = options.no_quick = 1;
    open_context(options);
    return load(ptx);
}

static ptxl_kernel *open_work(ptxl_context_options options)
{
    return kernel_of(open_and_load(work, options), "work");
}

static void bits_and_state_survive_the_switch(void **state)
{
    (void)state;
    put_file("hold", "");
    ptxl_module *module = open_and_load(work, (ptxl_context_options){0});
    ptxl_kernel *kernel = kernel_of(module, "work");
    assert_int_equal(run_work(kernel, PTXL_ENGINE_AUTO, ENOUGH_MILLISECONDS).count, 1001);
    assert_contains(fixture.notices.bytes, "compiling work in the background");
    uint32_t step = 7;
    CHECK(ptxl_module_write_variable(module, "step", 0, &step, 4, NULL, &fixture.error));

    struct result result = run_work(kernel, PTXL_ENGINE_AUTO, 0);
    assert_int_equal(result.engine, PTXL_ENGINE_INTERP);
    unlink(path_of("hold"));
    uint32_t count = 1008;
    for (int tries = 0;; tries++, count += step) {
        assert_int_equal(result.difference, 0);
        assert_int_equal(result.count, count);
        if (result.engine == PTXL_ENGINE_NATIVE)
            break;
        nap_or_fail(tries, "the switch to native");
        result = run_work(kernel, PTXL_ENGINE_AUTO, 0);
    }

    step = 100;
    CHECK(ptxl_module_write_variable(module, "step", 0, &step, 4, NULL, &fixture.error));
    assert_int_equal(run_work(kernel, PTXL_ENGINE_AUTO, 0).count, count + 100);
    assert_int_equal(run_work(kernel, PTXL_ENGINE_INTERP, 0).count, count + 200);
    assert_int_equal(run_on(kernel_of(module, "other"), PTXL_ENGINE_INTERP), count + 200);
    assert_int_equal(count_compiles(), 1);
    assert_null(strstr(contents_of("input"), "other"));

    result = run_work(open_work((ptxl_context_options){0}), PTXL_ENGINE_AUTO, 0);
    assert_int_equal(result.engine, PTXL_ENGINE_NATIVE);
    assert_int_equal(result.count, 1001);
    assert_int_equal(count_compiles(), 1);
}

static void only_fmad_lets_native_fuse(void **state)
{
    (void)state;
    assert_int_equal(run_work(open_work((ptxl_context_options){0}), PTXL_ENGINE_NATIVE, 0).difference, 0);
    assert_contains(contents_of("input"), "mul.rn.f32");
    ptxl_kernel *fusing = kernel_of(load_with(work, strlen(work), (ptxl_module_options){.fmad = 1}), "work");
    assert_int_equal(run_work(fusing, PTXL_ENGINE_NATIVE, 0).difference, gpu_is_simulated() ? 0 : FUSED_DIFFERENCE);
    assert_contains(contents_of("input"), "mul.f32");
}

static void nothing_is_compiled_unless_it_pays_and_is_allowed(void **state)
{
    (void)state;
    ptxl_kernel *kernel = open_work((ptxl_context_options){.no_background_compile = 1});
    assert_int_equal(engine_for(kernel, ENOUGH_MILLISECONDS), PTXL_ENGINE_INTERP);
    assert_string_equal(fixture.notices.bytes, "");

    kernel = open_work((ptxl_context_options){0});
    run_work(kernel, PTXL_ENGINE_INTERP, ENOUGH_MILLISECONDS);
    /* Even an empty launch takes long on the simulated GPU. */
    if (!gpu_is_simulated())
        assert_int_equal(engine_for(kernel, 1), PTXL_ENGINE_INTERP);
    assert_string_equal(fixture.notices.bytes, "");
}

static void a_queue_that_is_never_empty_still_switches(void **state)
{
    (void)state;
    ptxl_kernel *kernel = open_work((ptxl_context_options){.no_cache = 1});
    uint64_t buffer = harness_upload(&fixture.harness, (uint32_t[6]){10}, 24);
    ptxl_engine engine = PTXL_ENGINE_AUTO;
    for (int tries = 0; engine != PTXL_ENGINE_NATIVE; tries++) {
        CHECK(ptxl_launch(kernel, NULL, (void *[]){&buffer}, &engine, &fixture.error));
        nap_or_fail(tries, "the switch to native");
    }
    ptxl_memory_free(fixture.harness.context, buffer);
    assert_false(exists("cache"));
}

static void the_switch_does_not_wait_for_a_kernel_that_waits_for_the_host(void **state)
{
    (void)state;
    put_file("hold", "");
    ptxl_kernel *kernel = open_work((ptxl_context_options){0});
    ptxl_context *context = fixture.harness.context;
    engine_for(kernel, ENOUGH_MILLISECONDS);
    _Atomic uint32_t *flag = calloc(1, 4096);
    uint64_t words[3] = {20000};
    CHECK(ptxl_memory_register(context, (void *)flag, 4096, &words[2], &fixture.error));
    uint64_t buffer = harness_upload(&fixture.harness, words, sizeof words);
    CHECK(ptxl_launch(kernel, NULL, (void *[]){&buffer}, NULL, &fixture.error));

    unlink(path_of("hold"));
    EVENTUALLY(count_files("cache", ".entry") == 1);
    for (int i = 0; i < 3; i++) {
        ptxl_engine engine;
        usleep(20000);
        CHECK(ptxl_launch(kernel, NULL, (void *[]){&buffer}, &engine, &fixture.error));
        assert_int_equal(engine, PTXL_ENGINE_INTERP);
    }
    *flag = 1;
    EVENTUALLY(engine_for(kernel, 0) == PTXL_ENGINE_NATIVE);
    ptxl_memory_free(context, buffer);
    ptxl_memory_free(context, words[2]);
    free((void *)flag);
}

struct launcher {
    pthread_t thread;
    ptxl_kernel *kernel;
    uint64_t buffer;
    uint32_t launches;
    ptxl_engine engine;
};

static void *launch_until_native(void *argument)
{
    struct launcher *launcher = argument;
    while (launcher->engine != PTXL_ENGINE_NATIVE && launcher->launches < 2000 &&
           !ptxl_launch(launcher->kernel, NULL, (void *[]){&launcher->buffer}, &launcher->engine, NULL) &&
           !ptxl_synchronize(fixture.harness.context, NULL, NULL))
        launcher->launches++;
    return NULL;
}

static void threads_may_launch_across_the_switch(void **state)
{
    (void)state;
    ptxl_module *module = open_and_load(work, (ptxl_context_options){0});
    struct launcher launchers[3];
    for (int i = 0; i < 3; i++) {
        launchers[i] = (struct launcher){.kernel = kernel_of(module, "work"),
                                         .buffer = harness_upload(&fixture.harness, (uint32_t[6]){5}, 24)};
        assert_int_equal(pthread_create(&launchers[i].thread, NULL, launch_until_native, &launchers[i]), 0);
    }
    uint32_t count = 1000;
    for (int i = 0; i < 3; i++) {
        pthread_join(launchers[i].thread, NULL);
        ptxl_memory_free(fixture.harness.context, launchers[i].buffer);
        assert_int_equal(launchers[i].engine, PTXL_ENGINE_NATIVE);
        count += launchers[i].launches;
    }
    assert_int_equal(run_on(kernel_of(module, "other"), PTXL_ENGINE_INTERP), count);
    assert_int_equal(count_compiles(), 1);
}

static void a_compile_outlives_its_context(void **state)
{
    (void)state;
    put_file("hold", "");
    use_mock_ptxas();
    open_context((ptxl_context_options){0});
    engine_for(kernel_of(load(work), "work"), ENOUGH_MILLISECONDS);
    ptxl_kernel *kernel = open_work((ptxl_context_options){0});
    unlink(path_of("hold"));
    EVENTUALLY(count_files("cache", ".entry") == 1);
    assert_int_equal(engine_for(kernel, 0), PTXL_ENGINE_NATIVE);
}

static void a_failed_compile_costs_only_the_speed_up(void **state)
{
    (void)state;
    put_file("complaint", "ptxas fatal   : Memory allocation failure\n");
    ptxl_kernel *kernel = open_work((ptxl_context_options){0});
    engine_for(kernel, ENOUGH_MILLISECONDS);
    EVENTUALLY(engine_for(kernel, 0) == PTXL_ENGINE_INTERP && strstr(fixture.notices.bytes, "stays on interp"));
    assert_contains(fixture.notices.bytes, "work stays on interp: ptxas: Memory allocation failure");
    assert_int_equal(engine_for(kernel, ENOUGH_MILLISECONDS), PTXL_ENGINE_INTERP);
    assert_int_equal(count_compiles(), 1);
}

static void a_long_launch_is_remarked_on_and_compiled_while_it_runs(void **state)
{
    (void)state;
    engine_for(open_work((ptxl_context_options){0}), 2200);
    assert_contains(fixture.notices.bytes, "engines change only between launches");
    assert_int_equal(count_compiles(), 1);
}

static void what_interp_declines_goes_to_native(void **state)
{
    (void)state;
    put_file("complaint", "ptxas /proc/self/fd/0, line 5; error   : Not today\n");
    ptxl_kernel *kernel = kernel_of(open_and_load(HEADER ".entry k(.param .u64 out) { .reg .u32 r; .reg .u64 d;\n"
                                                         "vadd.u32.u32.u32 r, 40, 2;\n"
                                                         "ld.param.u64 d, [out]; st.u32 [d], r; }",
                                                  (ptxl_context_options){0}),
                                    NULL);
    ptxl_launch_options interp = {.size = sizeof interp, .engine = PTXL_ENGINE_INTERP};
    REFUSED(ptxl_prepare(kernel, &interp, NULL, &fixture.error), PTXL_ERROR_DECLINED, "test.ptx:5:1: error: ");
    REFUSED(ptxl_prepare(kernel, NULL, NULL, &fixture.error), PTXL_ERROR_INPUT,
            "test.ptx:5:1: error: ptxas: Not today");
    assert_contains(fixture.notices.bytes, "test.ptx:5: ");
    assert_contains(fixture.notices.bytes, "k waits for the native compiler");
    unlink(path_of("complaint"));
    /* The simulated GPU cannot run what the cpu engine does not. */
    if (!gpu_is_simulated())
        assert_int_equal(run_on(kernel, PTXL_ENGINE_AUTO), 42);
}

static void a_module_that_takes_addresses_keeps_its_engine(void **state)
{
    (void)state;
    static const char pinned[] = HEADER ".func f() { ret; }\n.global .u64 pointer = f;\n"
                                        ".entry work(.param .u64 out) {\n" SPIN "mov.u64 d1, f; st.u64 [d0+8], d1; }\n"
                                        ".entry other() {}\n";
    ptxl_launch_options native = {.size = sizeof native, .engine = PTXL_ENGINE_NATIVE};
    for (ptxl_engine expected = PTXL_ENGINE_INTERP; expected <= PTXL_ENGINE_NATIVE; expected++) {
        ptxl_module *module = open_and_load(pinned, (ptxl_context_options){0});
        uint64_t pointer;
        CHECK(ptxl_module_read_variable(module, "pointer", 0, &pointer, 8, NULL, &fixture.error));
        for (int i = 0; i < 2; i++) {
            uint32_t words[6] = {ENOUGH_MILLISECONDS};
            assert_int_equal(run_words(kernel_of(module, "work"), (ptxl_launch_options){0}, words, 6), expected);
            assert_memory_equal(&words[2], &pointer, 8);
            EVENTUALLY(count_files("cache", ".entry") == 1);
        }
        ptxl_engine engine;
        CHECK(ptxl_prepare(kernel_of(module, "other"), NULL, &engine, &fixture.error));
        assert_int_equal(engine, expected);
        if (expected == PTXL_ENGINE_INTERP)
            REFUSED(ptxl_prepare(kernel_of(module, "other"), &native, NULL, &fixture.error), PTXL_ERROR_DECLINED,
                    "stays on interp");
    }
    assert_int_equal(count_compiles(), 1);
}

static void a_module_is_not_pinned_where_a_later_kernel_cannot_run(void **state)
{
    (void)state;
#define PINNED                                                                                      \
    HEADER ".func f() { ret; }\n.global .u64 pointer = f;\n.extern .shared .align 4 .b8 tile[];\n"  \
           ".entry first(.param .u64 out) { .reg .u64 d; ld.param.u64 d, [out]; st.u32 [d], 1; }\n" \
           ".entry later(.param .u64 out) { .reg .u64 d; .reg .u32 r; .reg .f32 x; ld.param.u64 d, [out];\n"
    static const struct {
        const char *source;
        ptxl_engine engine;
    } rows[] = {
        {PINNED "st.shared.u32 [tile], 2; ld.shared.u32 r, [tile]; st.u32 [d], r; }", PTXL_ENGINE_INTERP},
        {PINNED ".local .align 512 .u32 own; st.local.u32 [own], 2; ld.local.u32 r, [own]; st.u32 [d], r; }",
         PTXL_ENGINE_NATIVE},
        /* Declined only when the launch's shared memory leaves interp none. */
        {PINNED "atom.shared.add.f32 x, [tile], 1.0; st.u32 [d], 2; }", PTXL_ENGINE_NATIVE},
    };
#undef PINNED
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        ptxl_module *module = open_and_load(rows[i].source, (ptxl_context_options){0});
        uint32_t word = 0;
        ptxl_engine engine = run_words(kernel_of(module, "first"), (ptxl_launch_options){0}, &word, 1);
        assert_int_equal(word, 1);
        assert_int_equal(run_words(kernel_of(module, "later"), (ptxl_launch_options){.shared_bytes = 4}, &word, 1),
                         engine);
        assert_int_equal(word, 2);
        assert_int_equal(engine, rows[i].engine);
    }
}

static void compiling_ahead_makes_the_first_launch_native(void **state)
{
    (void)state;
    static const char stateless[] = HEADER ".entry work(.param .u64 out) {}";
    const char *sources[] = {work, stateless};
    int compiles[] = {2, 3};
    for (int i = 0; i < 2; i++) {
        void *cubin;
        size_t size;
        CHECK(ptxl_compile(open_and_load(sources[i], (ptxl_context_options){0}), PTXL_ENGINE_NATIVE, &cubin, &size,
                           &fixture.error));
        ptxl_free(cubin);
        ptxl_module *module = open_and_load(sources[i], (ptxl_context_options){0});
        assert_int_equal(engine_for(kernel_of(module, "work"), 0), PTXL_ENGINE_NATIVE);
        if (sources[i] == work)
            assert_int_equal(run_on(kernel_of(module, "other"), PTXL_ENGINE_NATIVE), 1001);
        assert_int_equal(count_compiles(), compiles[i]);
    }
}

static void the_driver_compiles_where_no_ptxas_suits(void **state)
{
    (void)state;
    put_file("release", "99.0");
    ptxl_kernel *kernel = open_work((ptxl_context_options){0});
    engine_for(kernel, ENOUGH_MILLISECONDS);
    EVENTUALLY(engine_for(kernel, 0) == PTXL_ENGINE_NATIVE);
    assert_int_equal(engine_for(open_work((ptxl_context_options){0}), 0), PTXL_ENGINE_NATIVE);

    setenv("PTXLAB_PTXAS", "/nonexistent", 1);
    for (int has_helper = 1; has_helper >= 0; has_helper--) {
        open_context((ptxl_context_options){.no_cache = 1});
        struct result result = run_work(kernel_of(load(work), "work"), PTXL_ENGINE_NATIVE, 0);
        assert_true(result.difference == 0 && result.count == 1001);
        setenv("PTXLAB_HELPER", "/nonexistent", 1);
    }
    assert_int_equal(count_compiles(), 0);
}

static void a_newer_target_is_declined(void **state)
{
    (void)state;
    ptxl_module *module =
        open_and_load(".version 8.8\n.target sm_210\n.address_size 64\n.entry k() {}", (ptxl_context_options){0});
    ptxl_launch_options native = {.size = sizeof native, .engine = PTXL_ENGINE_NATIVE};
    REFUSED(ptxl_prepare(kernel_of(module, NULL), &native, NULL, &fixture.error), PTXL_ERROR_DECLINED,
            ".target sm_210, which is newer than this GPU's sm_");
}

static void a_timeout_does_not_wait_for_the_kernel(void **state)
{
    (void)state;
    ptxl_kernel *kernel = open_work((ptxl_context_options){.no_background_compile = 1});
    uint64_t buffer = harness_upload(&fixture.harness, (uint32_t[6]){1000}, 24);
    ptxl_launch_options options = {.size = sizeof options, .timeout_seconds = 0.02};
    REFUSED(ptxl_launch(kernel, &options, (void *[]){&buffer}, NULL, &fixture.error), PTXL_ERROR_TIMEOUT,
            "within 0.02 seconds");
    uint32_t words[6];
    harness_download(&fixture.harness, words, buffer, sizeof words);
    assert_int_equal(words[3], 1001);
}

static void the_current_context_is_left_as_it_was(void **state)
{
    (void)state;
    const struct driver *driver;
    struct diagnostic diagnostic;
    assert_int_equal(driver_load(&driver, &diagnostic), PTXL_OK);
    cuda_context current;
    engine_for(open_work((ptxl_context_options){0}), 0);
    assert_true(driver->context_current(&current) == 0 && current == NULL);

    cuda_context primary;
    assert_true(driver->primary_retain(&primary, 0) == 0 && driver->context_push(primary) == 0);
    engine_for(open_work((ptxl_context_options){0}), 0);
    assert_true(driver->context_pop(&current) == 0 && current == primary);
    driver->primary_release(0);
}

/* This ruins the CUDA context, so it comes last. */
static void a_trap_is_reported_at_its_line(void **state)
{
    (void)state;
    ptxl_kernel *kernel = open_work((ptxl_context_options){0});
    engine_for(kernel, 0);
    fixture.harness.engine = PTXL_ENGINE_INTERP;
    REFUSED(harness_try(&fixture.harness, load(HEADER ".entry k() {\n  trap;\n}"), NULL, (ptxl_launch_options){0}, NULL,
                        &fixture.error),
            PTXL_ERROR_FAULT, "test.ptx:5:3: error: ");
}

int main(int argc, char **argv)
{
    harness_parse_arguments(argc, argv);
    require_gpu();
    const struct CMUnitTest tests[] = {
        TEST(bits_and_state_survive_the_switch),
        TEST(only_fmad_lets_native_fuse),
        TEST(nothing_is_compiled_unless_it_pays_and_is_allowed),
        TEST(a_queue_that_is_never_empty_still_switches),
        TEST(the_switch_does_not_wait_for_a_kernel_that_waits_for_the_host),
        TEST(threads_may_launch_across_the_switch),
        TEST(a_compile_outlives_its_context),
        TEST(a_failed_compile_costs_only_the_speed_up),
        TEST(a_long_launch_is_remarked_on_and_compiled_while_it_runs),
        TEST(what_interp_declines_goes_to_native),
        TEST(a_module_that_takes_addresses_keeps_its_engine),
        TEST(a_module_is_not_pinned_where_a_later_kernel_cannot_run),
        TEST(compiling_ahead_makes_the_first_launch_native),
        TEST(the_driver_compiles_where_no_ptxas_suits),
        TEST(a_newer_target_is_declined),
        TEST(a_timeout_does_not_wait_for_the_kernel),
        TEST(the_current_context_is_left_as_it_was),
        TEST(a_trap_is_reported_at_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
