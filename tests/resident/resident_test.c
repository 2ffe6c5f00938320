/* The resident interpreter. With `cpu` as the first argument, its stand-in for a CPU context. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ptxlab/resident.h"
#include "support/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* %i is the thread's number in the grid, and %at points at its word of `out`. */
#define MODULE(declarations)                                                                      \
    ".version 8.0\n.target sm_75\n.address_size 64\n" declarations                                \
    ".visible .entry k(.param .u64 out, .param .u64 extra) {\n"                                   \
    ".reg .pred %p<3>; .reg .b32 %i, %t, %n, %v, %r<4>; .reg .b64 %at, %d<3>;\n"                  \
    "mov.u32 %t, %tid.x; mov.u32 %n, %ntid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, %n, %t;\n" \
    "ld.param.u64 %at, [out]; mad.wide.u32 %at, %i, 4, %at; ld.param.u64 %d0, [extra];\n"
#define END "st.u32 [%at], %v;\n}\n"
enum { FIRST_BODY_LINE = 8, WAIT_SECONDS = 100 };

static const char times_three[] = MODULE("") "mul.lo.u32 %v, %i, 3;\n" END;

struct home {
    const struct harness *harness;
    ptxl_resident *resident;
    bool on_gpu;
};

static ptxl_error *error;

static struct home open_home(void **state, ptxl_resident_options options)
{
    struct home home = {.harness = *state};
    home.on_gpu = ptxl_context_device(home.harness->context) == PTXL_DEVICE_GPU;
    options.size = sizeof options;
    if (harness_is_simulated(home.harness)) {
        options.workers = 2;
        options.threads = options.threads ? options.threads : 64;
        options.code_bytes = options.code_bytes ? options.code_bytes : 1 << 20;
    }
    harness_check(ptxl_resident_create(home.harness->context, &options, &home.resident, &error), &error);
    return home;
}

static ptxl_resident_program *add(const struct home *home, const char *source)
{
    ptxl_resident_program *program;
    harness_check(ptxl_resident_add(home->resident, source, strlen(source), NULL, NULL, &program, &error), &error);
    return program;
}

static ptxl_status try_submit(ptxl_resident_program *program, uint32_t blocks, uint32_t threads, uint64_t out,
                              uint64_t extra, ptxl_job *job, ptxl_error **failure)
{
    ptxl_launch_options options = {
        .size = sizeof options, .grid = {blocks}, .block = {threads}, .timeout_seconds = WAIT_SECONDS};
    return ptxl_resident_submit(program, &options, (void *[]){&out, &extra}, job, failure);
}

static ptxl_job submit(ptxl_resident_program *program, uint32_t blocks, uint32_t threads, uint64_t out, uint64_t extra)
{
    ptxl_job job;
    harness_check(try_submit(program, blocks, threads, out, extra, &job, &error), &error);
    return job;
}

static void wait_for(const struct home *home, ptxl_job job)
{
    harness_check(ptxl_resident_wait(home->resident, job, WAIT_SECONDS, &error), &error);
}

static void run(const struct home *home, ptxl_resident_program *program, uint32_t blocks, uint32_t threads,
                uint64_t extra, uint32_t *values)
{
    size_t size = (size_t)blocks * threads * sizeof *values;
    uint64_t out = harness_upload(home->harness, NULL, size);
    wait_for(home, submit(program, blocks, threads, out, extra));
    harness_download(home->harness, values, out, size);
}

static void expect_error(ptxl_status status, ptxl_status expected, const char *phrase)
{
    assert_int_equal(status, expected);
    if (!strstr(ptxl_error_text(error), phrase))
        fail_msg("'%s' lacks '%s'", ptxl_error_text(error), phrase);
    ptxl_error_free(error);
}

/* There are more jobs than the queue holds, and each program is removed while its job may still be waiting. */
static void many_programs_run_at_once(void **state)
{
    enum { MOST = 3000, WORDS = 3 * 50 };
    static uint32_t values[MOST][WORDS];
    struct home home = open_home(state, (ptxl_resident_options){0});
    uint32_t count = harness_is_simulated(home.harness) ? 40 : MOST;
    uint64_t out = harness_upload(home.harness, NULL, count * sizeof *values);
    for (uint32_t i = 0; i < count; i++) {
        struct text source = {0};
        text_format(&source, "%smad.lo.u32 %%v, %%i, %u, %u;\n%s", MODULE(""), i + 2, 7 * i, END);
        ptxl_resident_program *program = add(&home, source.bytes);
        submit(program, 3, 50, out + i * sizeof *values, 0);
        ptxl_resident_program_free(program);
        text_release(&source);
    }
    wait_for(&home, PTXL_ALL_JOBS);
    harness_download(home.harness, values, out, count * sizeof *values);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < WORDS; j++)
            assert_int_equal(values[i][j], j * (i + 2) + 7 * i);
    ptxl_resident_free(home.resident);
}

/* The first warp leaves early, and the block has fewer warps than a worker. */
static void barriers_count_only_the_block(void **state)
{
    static const char source[] = MODULE(
        ".shared .b32 board[128];\n") "mov.u64 %d1, board; mad.wide.u32 %d2, %t, 4, %d1; st.shared.u32 [%d2], %i;\n"
                                      "bar.sync 0; setp.lt.u32 %p0, %t, 32; @%p0 ret;\n"
                                      "sub.u32 %r0, %t, 32; mad.wide.u32 %d2, %r0, 4, %d1; ld.shared.u32 %v, [%d2];\n"
                                      "setp.gt.u32 %p0, %t, 60; bar.red.popc.u32 %r1, 0, %p0; mad.lo.u32 %v, %v, 100, "
                                      "%r1;\n"
                                      "bar.red.and.pred %p1, 0, %p0; @%p1 add.u32 %v, %v, 1000000;\n"
                                      "bar.red.or.pred %p1, 0, %p0; @%p1 add.u32 %v, %v, 2000000;\n"
                                      "setp.gt.u32 %p0, %t, 31; bar.red.and.pred %p1, 0, %p0; @%p1 add.u32 %v, %v, "
                                      "4000000;\n"
                                      "bar.red.or.pred %p1, 0, !%p0; @%p1 add.u32 %v, %v, 8000000;\n" END;
    enum { MOST_BLOCKS = 500, THREADS = 96 };
    static uint32_t values[MOST_BLOCKS * THREADS];
    struct home home = open_home(state, (ptxl_resident_options){.threads = 128});
    uint32_t blocks = harness_is_simulated(home.harness) ? 5 : MOST_BLOCKS;
    ptxl_resident_program *program = add(&home, source);
    run(&home, program, blocks, THREADS, 0, values);
    for (uint32_t i = 0; i < blocks * THREADS; i++)
        assert_int_equal(values[i], i % THREADS < 32 ? 0 : (i - 32) * 100 + 35 + 6000000);
    if (home.on_gpu)
        expect_error(try_submit(program, 1, 129, 0, 0, NULL, &error), PTXL_ERROR_DECLINED, "does not fit a worker");
    ptxl_resident_program_free(program);
    ptxl_resident_free(home.resident);
}

static void calls_and_variables_work(void **state)
{
    static const char source[] = MODULE(
        ".global .u32 base = 1000;\n"
        ".func (.reg .b32 %sum) triangle(.reg .b32 %k) { .reg .pred %q; .reg .b32 %less;\n"
        "mov.u32 %sum, 0; setp.eq.u32 %q, %k, 0; @%q ret; sub.u32 %less, %k, 1;\n"
        "call (%sum), triangle, (%less); add.u32 %sum, %sum, %k; ret; }\n") "rem.u32 %r0, %i, 9; call (%v), triangle, "
                                                                            "(%r0); ld.global.u32 %r1, [base]; add.u32 "
                                                                            "%v, %v, %r1;\n"
                                                                            "mov.u64 %d1, extra; ld.param.u32 %r2, "
                                                                            "[%d1]; add.u32 %v, %v, %r2;\n" END;
    uint32_t values[2 * 40];
    struct home home = open_home(state, (ptxl_resident_options){0});
    ptxl_resident_program *program = add(&home, source);
    run(&home, program, 2, 40, 50000, values);
    for (uint32_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(values[i], 51000 + i % 9 * (i % 9 + 1) / 2);
    ptxl_resident_program_free(program);
    ptxl_resident_free(home.resident);
}

/* Version v multiplies by 3 and adds v + 1, over many pages of code, in every thread. */
enum { STEPS = 100 };

static void write_version(struct text *source, uint32_t version)
{
    source->size = 0;
    text_put(source, MODULE("") "cvt.u32.u64 %v, %d0;\n");
    for (int i = 0; i < STEPS; i++)
        text_format(source, "mad.lo.u32 %%v, %%v, 3, %u;\n", version + 1);
    text_put(source, END);
}

static uint32_t result_of_version(uint32_t version)
{
    uint32_t value = 0;
    for (int i = 0; i < STEPS; i++)
        value = value * 3 + version + 1;
    return value;
}

struct editor {
    ptxl_resident_program *program;
    atomic_uint published;
    atomic_bool stops;
    ptxl_status status;
};

static void *edit(void *argument)
{
    struct editor *editor = argument;
    struct text source = {0};
    while (!editor->stops && !editor->status) {
        write_version(&source, editor->published + 1);
        editor->status = ptxl_resident_replace(editor->program, source.bytes, source.size, NULL, NULL);
        editor->published++;
        usleep(100);
    }
    text_release(&source);
    return NULL;
}

/* There is room for only a few versions, so new code keeps landing where old code ran. */
static void a_job_sees_one_version(void **state)
{
    enum { MOST_BLOCKS = 600, THREADS = 64 };
    static uint32_t values[MOST_BLOCKS * THREADS];
    struct home home = open_home(state, (ptxl_resident_options){.code_bytes = 32 << 10});
    bool simulated = harness_is_simulated(home.harness);
    uint32_t blocks = simulated ? 3 : MOST_BLOCKS, seen = 0, changes = 0;
    struct text source = {0};
    write_version(&source, 0);
    struct editor editor = {.program = add(&home, source.bytes)};
    uint64_t out = harness_upload(home.harness, NULL, sizeof values);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, edit, &editor), 0);
    while (changes < (simulated ? 8 : 100)) {
        uint32_t version = editor.published;
        wait_for(&home, submit(editor.program, blocks, THREADS, out, 0));
        harness_check(ptxl_memory_read(home.harness->context, values, out, sizeof values, NULL, &error), &error);
        while (values[0] != result_of_version(version))
            assert_true(++version <= editor.published + 1);
        for (uint32_t i = 0; i < blocks * THREADS; i++)
            assert_int_equal(values[i], values[0]);
        changes += version != seen;
        seen = version;
    }
    editor.stops = true;
    pthread_join(thread, NULL);
    assert_int_equal(editor.status, PTXL_OK);
    text_release(&source);
    ptxl_memory_free(home.harness->context, out);
    ptxl_resident_program_free(editor.program);
    ptxl_resident_free(home.resident);
}

static void a_failed_edit_leaves_the_old_program(void **state)
{
    static const char other_parameters[] = ".version 8.0\n.target sm_75\n.entry k(.param .u64 out) { ret; }";
    static const char named_barrier[] = MODULE("") "bar.sync 1, 32;\n" END;
    uint32_t values[4];
    struct home home = open_home(state, (ptxl_resident_options){0});
    ptxl_resident_program *program = add(&home, times_three);
    harness_check(ptxl_resident_patch(program, FIRST_BODY_LINE, 1, "mul.lo.u32 %v, %i, 5;", &error), &error);
    harness_check(ptxl_resident_patch(program, FIRST_BODY_LINE + 1, 0, "add.u32 %v, %v, 1;\r\n", &error), &error);
    expect_error(ptxl_resident_patch(program, FIRST_BODY_LINE, 1, "mul.u32 %v, %i;", &error), PTXL_ERROR_INPUT, ":8:");
    expect_error(ptxl_resident_patch(program, 12, 1, "", &error), PTXL_ERROR_ARGUMENT, "does not have");
    expect_error(ptxl_resident_replace(program, other_parameters, strlen(other_parameters), NULL, &error),
                 PTXL_ERROR_INPUT, "parameter 2 has 0 bytes");
    if (home.on_gpu)
        expect_error(ptxl_resident_replace(program, named_barrier, strlen(named_barrier), NULL, &error),
                     PTXL_ERROR_DECLINED, "only barrier 0");
    run(&home, program, 1, 4, 0, values);
    assert_memory_equal(values, ((uint32_t[]){1, 6, 11, 16}), sizeof values);
    ptxl_resident_program_free(program);
    ptxl_resident_free(home.resident);
}

struct feeder {
    const struct home *home;
    ptxl_resident_program *program;
    uint64_t out;
    atomic_uint jobs;
    atomic_bool stops;
};

static void *feed(void *argument)
{
    struct feeder *feeder = argument;
    ptxl_job job;
    for (double start = clock_seconds(); !feeder->stops && clock_seconds() - start < WAIT_SECONDS; feeder->jobs++)
        if (try_submit(feeder->program, 1, 1, feeder->out, 0, &job, NULL) ||
            ptxl_resident_wait(feeder->home->resident, job, WAIT_SECONDS, NULL))
            break;
    return feeder->stops ? NULL : feeder;
}

/* It is never idle, so only parking lets the load and the frees through. */
static void it_parks_for_the_library(void **state)
{
    struct home home = open_home(state, (ptxl_resident_options){.idle_seconds = 1000});
    struct feeder feeder = {&home, add(&home, MODULE("") "red.add.u32 [%at], 1;\n}"),
                            .out = harness_upload(home.harness, NULL, 4)};
    pthread_t thread;
    void *gave_up;
    assert_int_equal(pthread_create(&thread, NULL, feed, &feeder), 0);
    while (!feeder.jobs)
        usleep(1000);
    struct harness native = {home.harness->context, home.on_gpu ? PTXL_ENGINE_NATIVE : PTXL_ENGINE_CPU, NULL};
    ptxl_module *module = harness_load(&native, times_three);
    uint64_t out = harness_upload(&native, NULL, 8);
    uint32_t values[2], counted;
    harness_run(&native, module, NULL, (ptxl_launch_options){.block = {2}}, (void *[]){&out, &out});
    harness_download(&native, values, out, sizeof values);
    ptxl_module_free(module);
    feeder.stops = true;
    pthread_join(thread, &gave_up);
    assert_null(gave_up);
    assert_int_equal(values[1], 3);
    harness_download(home.harness, &counted, feeder.out, sizeof counted);
    assert_int_equal(counted, feeder.jobs);
    ptxl_resident_program_free(feeder.program);
    ptxl_resident_free(home.resident);
}

static void it_parks_when_idle_or_asked(void **state)
{
    struct home home = open_home(state, (ptxl_resident_options){0});
    ptxl_resident_program *program = add(&home, times_three);
    uint64_t out = harness_upload(home.harness, NULL, 4);
    for (int i = 0; i < 3; i++) {
        wait_for(&home, submit(program, 1, 1, out, 0));
        harness_wait_for_every_kernel(home.harness);
    }
    ptxl_resident_pause(home.resident);
    ptxl_launch_options brief = {.size = sizeof brief, .timeout_seconds = 0.01};
    if (home.on_gpu)
        expect_error(ptxl_resident_submit(program, &brief, (void *[]){&out, &out}, NULL, &error), PTXL_ERROR_TIMEOUT,
                     "no room");
    ptxl_resident_resume(home.resident);
    wait_for(&home, submit(program, 1, 1, out, 0));
    ptxl_memory_free(home.harness->context, out);
    ptxl_resident_program_free(program);
    ptxl_resident_free(home.resident);
}

/* The first job waits for a message, and so stays on its worker while the second runs. */
static void a_job_may_use_the_channel(void **state)
{
    static const char source[] =
        MODULE(".extern .func (.param .b32 r) ptxl_receive(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, "
               ".param .b64 e);\n") "add.u64 %d1, %at, 4; call (%v), ptxl_receive, (%d0, %at, 4, %d1, 60000000000);\n}";
    struct home home = open_home(state, (ptxl_resident_options){0});
    ptxl_resident_program *listener = add(&home, source), *other = add(&home, times_three);
    ptxl_channel *channel;
    harness_check(ptxl_channel_create(home.harness->context, NULL, &channel, &error), &error);
    uint64_t out = harness_upload(home.harness, NULL, 16), link = (uintptr_t)ptxl_channel_link(channel);
    ptxl_job job = home.on_gpu ? submit(listener, 1, 1, out, link) : 0;
    wait_for(&home, submit(other, 1, 2, out + 8, 0));
    if (home.on_gpu)
        expect_error(ptxl_resident_wait(home.resident, job, 0, &error), PTXL_ERROR_TIMEOUT, "did not finish");
    harness_check(ptxl_channel_send(channel, &(uint32_t){77}, 4, 0, &error), &error);
    wait_for(&home, home.on_gpu ? job : submit(listener, 1, 1, out, link));
    uint32_t values[4];
    harness_download(home.harness, values, out, sizeof values);
    assert_memory_equal(values, ((uint32_t[]){77, 4, 0, 3}), sizeof values);
    ptxl_channel_free(channel);
    ptxl_resident_program_free(listener);
    ptxl_resident_program_free(other);
    ptxl_resident_free(home.resident);
}

/* Last, since a trap ruins a GPU's context. */
static void a_trap_is_reported(void **state)
{
    struct home home = open_home(state, (ptxl_resident_options){0});
    ptxl_resident_program *program = add(&home, MODULE("") "setp.eq.u32 %p0, %i, 37; @%p0 trap;\n}");
    ptxl_job job;
    ptxl_status status = try_submit(program, 2, 32, 0, 0, &job, &error);
    expect_error(status ? status : ptxl_resident_wait(home.resident, job, WAIT_SECONDS, &error), PTXL_ERROR_FAULT,
                 "block (1,0,0), thread (5,0,0)");
    ptxl_resident_program_free(program);
    ptxl_resident_free(home.resident);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_programs_run_at_once),
        cmocka_unit_test(barriers_count_only_the_block),
        cmocka_unit_test(calls_and_variables_work),
        cmocka_unit_test(a_job_sees_one_version),
        cmocka_unit_test(a_failed_edit_leaves_the_old_program),
        cmocka_unit_test(it_parks_for_the_library),
        cmocka_unit_test(it_parks_when_idle_or_asked),
        cmocka_unit_test(a_job_may_use_the_channel),
        cmocka_unit_test(a_trap_is_reported),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
