/* Random programs under the debugger: stopping, going back and catching up change nothing. */
#include "base/random.h"
#include "ptxlab/debug.h"
#include "random/program.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SEED = 1000, MOVES = 12 };

struct session {
    const struct harness *harness;
    const struct random_program *program;
    ptxl_module *module;
    uint64_t input, output, extra[2];
    size_t output_size;
    ptxl_debugger *debugger;
    ptxl_debug_stop stop;
};

static unsigned program_count(unsigned usual)
{
    return getenv("PTXLAB_PROGRAMS") ? (unsigned)strtoul(getenv("PTXLAB_PROGRAMS"), NULL, 10) : usual;
}

/* Without `debug`, it runs the launch in the ordinary way. */
static struct session begin(const struct harness *harness, const struct random_program *program, bool debug)
{
    uint32_t input[RANDOM_INPUT_WORDS];
    for (uint32_t i = 0; i < RANDOM_INPUT_WORDS; i++)
        input[i] = random_input(i);
    struct session session = {harness,
                              program,
                              harness_load(harness, program->ptx.bytes),
                              .extra = {RANDOM_EXTRA},
                              .output_size = sizeof(uint32_t) * RANDOM_OUTPUT_WORDS * program->grid * program->block,
                              .stop.size = sizeof session.stop};
    session.input = harness_upload(harness, input, sizeof input);
    session.output = harness_upload(harness, NULL, session.output_size);
    void *arguments[] = {&session.input, &session.output, session.extra};
    ptxl_launch_options options = {
        sizeof options, {program->grid}, {program->block}, .engine = harness->engine, .timeout_seconds = 120};
    ptxl_kernel *kernel;
    ptxl_error *error;
    harness_check(ptxl_module_find_kernel(session.module, program->kernel, &kernel, &error), &error);
    if (debug)
        harness_check(ptxl_debugger_create(kernel, &options, arguments, &session.debugger, &error), &error);
    else
        harness_run(harness, session.module, program->kernel, options, arguments);
    return session;
}

static void *end(struct session *session)
{
    void *output = malloc(session->output_size);
    ptxl_debugger_free(session->debugger);
    harness_download(session->harness, output, session->output, session->output_size);
    ptxl_memory_free(session->harness->context, session->input);
    ptxl_module_free(session->module);
    return output;
}

static ptxl_debug_reason move(struct session *session, ptxl_debug_motion motion, ptxl_debug_scope scope)
{
    ptxl_error *error;
    harness_check(ptxl_debug_move(session->debugger, motion, scope, &error), &error);
    ptxl_debug_describe_stop(session->debugger, &session->stop);
    if (session->stop.fault)
        fail_msg("%s: %s", session->program->kernel, ptxl_error_text(session->stop.fault));
    return session->stop.reason;
}

static void finish_and_compare(struct session *session, const struct harness *cpu)
{
    ptxl_debug_point point = {.size = sizeof point};
    while (ptxl_debug_describe_point(session->debugger, 0, &point), point.number)
        assert_int_equal(ptxl_debug_delete(session->debugger, point.number, NULL), PTXL_OK);
    assert_int_equal(move(session, PTXL_DEBUG_CONTINUE, PTXL_SCOPE_LAUNCH), PTXL_STOP_FINISHED);
    struct session plain = begin(cpu, session->program, false);
    void *actual = end(session), *expected = end(&plain);
    if (memcmp(actual, expected, plain.output_size) != 0)
        fail_msg("%s gives other results in the debugger", session->program->kernel);
    free(actual);
    free(expected);
}

/* The warp's place, and its registers, as text. */
static struct text describe(const struct session *session)
{
    struct text text = {0};
    ptxl_debug_warp warp = {.size = sizeof warp};
    ptxl_debug_describe_warp(session->debugger, session->stop.thread / PTXL_LANES, &warp);
    text_format(&text, "block %u line %u lanes %x\n", (unsigned)session->stop.block, warp.line, warp.active);
    char *names = strdup(ptxl_debug_registers(session->debugger, 40));
    for (char *rest = names, *name; *(name = strsep(&rest, "\n"));) {
        ptxl_debug_value value = {.size = sizeof value};
        ptxl_error *error;
        harness_check(ptxl_debug_evaluate(session->debugger, name, &value, &error), &error);
        for (unsigned lane = 0; lane < PTXL_LANES; lane++)
            if ((warp.active & ~value.unset) >> lane & 1)
                text_format(&text, "%s[%u]=%llx ", name, lane, (unsigned long long)value.bits[lane]);
    }
    free(names);
    return text;
}

static void assert_same(struct text first, struct text second)
{
    assert_string_equal(first.bytes, second.bytes);
    text_release(&first);
    text_release(&second);
}

static bool step(struct session *session, unsigned count)
{
    while (count && move(session, PTXL_DEBUG_STEP_INSTRUCTION, PTXL_SCOPE_WARP) == PTXL_STOP_STEP)
        count--;
    return !count;
}

static void going_back_restores_every_register(void **state)
{
    struct harness *harness = *state;
    if (!runs_on_cpu(harness->engine))
        skip();
    struct harness cpu = {harness->context, PTXL_ENGINE_CPU, NULL};
    for (uint64_t seed = FIRST_SEED; seed < FIRST_SEED + program_count(25); seed++) {
        struct random random = {seed};
        struct random_program program = random_program_write(seed, NULL);
        struct session session = begin(harness, &program, true);
        for (int i = 0; i < MOVES && step(&session, 1 + random_next(&random) % 60); i++) {
            struct text before = describe(&session);
            unsigned count = 1 + random_next(&random) % 3;
            if (!step(&session, count)) {
                text_release(&before);
                break;
            }
            while (count--)
                move(&session, PTXL_DEBUG_BACK_INSTRUCTION, PTXL_SCOPE_WARP);
            assert_same(before, describe(&session));
            if (i % 4 == 1)
                move(&session, PTXL_DEBUG_NEXT, PTXL_SCOPE_BLOCK);
            if (i % 4 == 3)
                ptxl_debug_choose(session.debugger, random_next(&random) % program.grid,
                                  random_next(&random) % program.block, NULL);
            ptxl_debug_describe_stop(session.debugger, &session.stop);
            if (!session.stop.line)
                break;
        }
        finish_and_compare(&session, &cpu);
        text_release(&program.ptx);
    }
}

/* Addresses differ between the two contexts, so they are compared only by the debugger, within the GPU's. */
static void the_gpu_stops_with_the_registers_of_the_cpu_engine(void **state)
{
    struct harness *harness = *state, cpu = harness_open(PTXL_ENGINE_CPU);
    unsigned stops = 0, programs = runs_on_cpu(harness->engine) ? 0 : program_count(4);
    for (uint64_t seed = FIRST_SEED; seed < FIRST_SEED + programs; seed++) {
        struct random random = {seed};
        struct random_program program = random_program_write(seed, NULL);
        struct session host = begin(&cpu, &program, true), card = begin(harness, &program, true);
        char place[16], condition[64];
        step(&host, 20 + random_next(&random) % 200);
        snprintf(place, sizeof place, "%u", host.stop.line);
        snprintf(condition, sizeof condition, "%%ctaid.x == %u && %%tid.x < 32", program.grid - 1);
        move(&host, PTXL_DEBUG_RESTART, PTXL_SCOPE_LAUNCH);
        ptxl_debug_break(host.debugger, place, condition, NULL, NULL);
        ptxl_debug_break(card.debugger, place, condition, NULL, NULL);
        assert_int_equal(move(&card, PTXL_DEBUG_CONTINUE, PTXL_SCOPE_LAUNCH),
                         move(&host, PTXL_DEBUG_CONTINUE, PTXL_SCOPE_LAUNCH));
        if (host.stop.reason == PTXL_STOP_BREAKPOINT) {
            if (!card.stop.on_gpu || card.stop.cannot_step || !card.stop.saved_registers ||
                card.stop.differing_registers)
                fail_msg("%s, line %s: %u of %u registers differ: %s", program.kernel, place,
                         card.stop.differing_registers, card.stop.saved_registers, card.stop.first_difference);
            assert_int_equal(card.stop.line, host.stop.line);
            assert_int_equal(card.stop.block, host.stop.block);
            stops++;
        }
        finish_and_compare(&card, &cpu);
        free(end(&host));
        text_release(&program.ptx);
    }
    harness_close(&cpu);
    if (!programs)
        skip();
    assert_true(stops > programs / 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(going_back_restores_every_register),
        cmocka_unit_test(the_gpu_stops_with_the_registers_of_the_cpu_engine),
    };
    return harness_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
