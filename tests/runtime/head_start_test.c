/* A context's second thread, and the compiles that `auto` gives it while interp serves a kernel's first launches. */
#include "quick/image.h"
#include "runtime/module.h"

#undef fail /* cmocka has its own. */
#include "runtime/fixture.h"

#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Quick takes milliseconds over this many statements. The GPU is spared them, since it may be a simulated one. */
enum { MANY = 20000, FEW = 10 };

/* The kernel adds 3 to out[0]. */
static ptxl_module *create_module(int statements, const char *header)
{
    struct text ptx = {0};
    text_format(&ptx,
                "%s.entry k(.param .u64 out) { .reg .u32 r; .reg .u64 d; .reg .pred p; ld.param.u64 d, [out];\n"
                "ld.u32 r, [d]; add.u32 r, r, 3; setp.ne.u32 p, r, 0; @p bra DONE;\n",
                header);
    for (int i = 0; i < statements; i++)
        text_format(&ptx, "mad.lo.u32 r, r, r, %d;\n", i);
    text_put(&ptx, "DONE: st.u32 [d], r; }");
    ptxl_module *module;
    CHECK(ptxl_module_load(fixture.harness.context, ptx.bytes, ptx.size, NULL, &module, &fixture.error));
    text_release(&ptx);
    return module;
}

static ptxl_engine launch(ptxl_module *module)
{
    uint32_t word = 39;
    ptxl_engine taken = run_words(module->kernels, (ptxl_launch_options){0}, &word, 1);
    assert_int_equal(word, 42);
    return taken;
}

static ptxl_engine prepare(ptxl_module *module, ptxl_engine engine, uint32_t block)
{
    ptxl_launch_options options = {.size = sizeof options, .block = {block}, .engine = engine};
    CHECK(ptxl_prepare(module->kernels, &options, &engine, &fixture.error));
    return engine;
}

static void launch_until_quick(ptxl_module *module)
{
    EVENTUALLY(launch(module) == PTXL_ENGINE_QUICK);
}

static ptxl_context *open_gpu(void)
{
    open_context((ptxl_context_options){.device = PTXL_DEVICE_GPU, .no_cache = 1, .no_background_compile = 1});
    return fixture.harness.context;
}

static ptxl_context *open_with_thread(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        skip();
    return open_gpu();
}

/* Keeps the second thread busy. */
static struct {
    struct background_task task;
    atomic_bool begun, released;
} hold;

static void run_hold(void *argument)
{
    (void)argument;
    for (hold.begun = true; !hold.released;)
        usleep(1000);
}

static void take_hold(ptxl_context *context)
{
    hold.task.run = run_hold;
    hold.task.done = hold.begun = hold.released = false;
    assert_true(background_offer(&context->background, &hold.task));
    EVENTUALLY(hold.begun);
}

static void release_hold(ptxl_context *context)
{
    hold.released = true;
    assert_true(background_finish(&context->background, &hold.task));
}

static void the_compile_needs_no_launch_and_the_first_launch_loads_nothing(void **state)
{
    (void)state;
    open_with_thread();
    ptxl_module *module = create_module(MANY, HEADER);
    assert_int_equal(prepare(module, PTXL_ENGINE_AUTO, 1), PTXL_ENGINE_INTERP);
    assert_non_null(module->kernels->head_start);
    EVENTUALLY(quick_head_start_seconds(module->kernels) == 0);
    assert_int_equal(launch(module), PTXL_ENGINE_INTERP);
    assert_int_equal(module->images.count, 0);
    launch_until_quick(module);
    assert_null(module->kernels->head_start);
    assert_int_equal(module->images.count, 1);
    ptxl_module_free(module);
}

static void a_named_engine_takes_no_head_start_but_may_use_one(void **state)
{
    (void)state;
    open_with_thread();
    /* A block of 1,024 threads leaves each 64 registers, so it cannot count on what was begun for one thread. */
    static const uint32_t rows[][2] = {{1, 255}, {1024, 64}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        ptxl_module *module = create_module(MANY, HEADER);
        prepare(module, PTXL_ENGINE_INTERP, 1);
        assert_null(module->kernels->head_start);
        prepare(module, PTXL_ENGINE_AUTO, 1);
        assert_non_null(module->kernels->head_start);
        prepare(module, PTXL_ENGINE_QUICK, rows[i][0]);
        assert_null(module->kernels->head_start);
        assert_int_equal(module->kernels->quick->limit, rows[i][1]);
        assert_int_equal(launch(module), PTXL_ENGINE_QUICK);
        ptxl_module_free(module);
    }
}

static void head_starts_cease_while_kernels_are_launched_once(void **state)
{
    (void)state;
    open_with_thread();
    for (int round = 0; round < 2; round++) {
        char taken[9] = "";
        for (size_t i = 0; i < sizeof taken - 1; i++) {
            ptxl_module *module = create_module(i % 2 ? MANY : FEW, HEADER);
            prepare(module, PTXL_ENGINE_AUTO, 1);
            taken[i] = module->kernels->head_start ? 'y' : 'n';
            ptxl_module_free(module);
        }
        assert_string_equal(taken, "yyyynnnn");
        ptxl_module *module = create_module(FEW, HEADER);
        launch_until_quick(module);
        ptxl_module_free(module);
    }
}

/* The sanitizers see whether the compile outlives the module, or leaks where it stops. */
static void a_module_may_be_freed_at_any_point_of_its_compile(void **state)
{
    (void)state;
    enum { STEPS = 12 };
    ptxl_context *context = open_with_thread();
    double whole = 0;
    for (int step = 0; step < STEPS; step++) {
        ptxl_module *module = create_module(MANY / 4, HEADER);
        ptxl_kernel *kernel = module->kernels;
        struct diagnostic diagnostic;
        assert_int_equal(kernel_make_ready(kernel, &diagnostic), PTXL_OK);
        context->unused_head_starts = 0;
        quick_take_head_start(kernel, &(struct engine_launch){.block = {1, 1, 1}});
        assert_non_null(kernel->head_start);
        for (double age; (age = quick_head_start_seconds(kernel)) > 0 && (!step || age < whole * step / STEPS);)
            whole = step ? whole : age;
        ptxl_module_free(module);
        assert_true(background_is_free(&context->background));
    }
}

static void an_abandoned_compile_makes_no_code(void **state)
{
    (void)state;
    open_gpu();
    ptxl_module *module = create_module(FEW, HEADER);
    atomic_bool abandoned = true;
    struct quick_options options = {.abandoned = &abandoned};
    struct cubin cubin = {0};
    struct diagnostic diagnostic;
    prepare(module, PTXL_ENGINE_INTERP, 1);
    assert_int_equal(quick_image_for_launch(&module->kernels->view, &options, &cubin, NULL, &diagnostic),
                     PTXL_ERROR_DECLINED);
    assert_int_equal(cubin.functions.items[0].code.size, 0);
    cubin_release(&cubin);
    ptxl_module_free(module);
}

static void a_busy_thread_holds_up_no_launch(void **state)
{
    (void)state;
    ptxl_context *context = open_with_thread();
    take_hold(context);
    assert_false(background_offer(&context->background, &(struct background_task){0}));
    ptxl_module *module = create_module(FEW, HEADER), *later = create_module(FEW, HEADER);
    prepare(later, PTXL_ENGINE_AUTO, 1);
    launch_until_quick(module);
    assert_null(later->kernels->head_start);
    release_hold(context);
    prepare(later, PTXL_ENGINE_AUTO, 1);
    assert_non_null(later->kernels->head_start);
    ptxl_module_free(module);
    ptxl_module_free(later);
}

static void one_core_has_no_second_thread(void **state)
{
    (void)state;
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_true(sched_getaffinity(0, sizeof all, &all) == 0 && sched_setaffinity(0, sizeof one, &one) == 0);
    ptxl_context *context = open_gpu();
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_false(background_is_free(&context->background));
    ptxl_module *module = create_module(FEW, HEADER);
    assert_int_equal(launch(module), PTXL_ENGINE_INTERP);
    assert_null(module->kernels->head_start);
    launch_until_quick(module);
    ptxl_module_free(module);
}

static void a_refusal_reaches_the_launching_thread(void **state)
{
    (void)state;
    open_with_thread();
    ptxl_module *module = create_module(FEW, ".version 8.8\n.target sm_100\n.address_size 64\n");
    assert_int_equal(prepare(module, PTXL_ENGINE_AUTO, 1), PTXL_ENGINE_INTERP);
    assert_non_null(module->kernels->head_start);
    EVENTUALLY(launch(module) == PTXL_ENGINE_INTERP && strstr(fixture.notices.bytes, "k runs on interp"));
    assert_contains(fixture.notices.bytes, "the PTX has .target sm_100");
    launch(module);
    assert_null(module->kernels->head_start);
    ptxl_module_free(module);
}

static void the_child_of_a_fork_waits_for_no_thread(void **state)
{
    (void)state;
    ptxl_context *context = open_with_thread();
    take_hold(context);
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        bool finished = background_finish(&context->background, &hold.task);
        background_stop(&context->background);
        _exit(finished);
    }
    int status = -1;
    waitpid(child, &status, 0);
    release_hold(context);
    assert_int_equal(status, 0);
}

int main(void)
{
    require_gpu();
    struct harness probe = harness_open(PTXL_ENGINE_QUICK);
    harness_close(&probe);
    const struct CMUnitTest tests[] = {
        TEST(the_compile_needs_no_launch_and_the_first_launch_loads_nothing),
        TEST(a_named_engine_takes_no_head_start_but_may_use_one),
        TEST(head_starts_cease_while_kernels_are_launched_once),
        TEST(a_module_may_be_freed_at_any_point_of_its_compile),
        TEST(an_abandoned_compile_makes_no_code),
        TEST(a_busy_thread_holds_up_no_launch),
        TEST(one_core_has_no_second_thread),
        TEST(a_refusal_reaches_the_launching_thread),
        TEST(the_child_of_a_fork_waits_for_no_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
