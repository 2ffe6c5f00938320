/* Kernels made with the builder, run as built and again from their printed PTX, and the mistakes that it reports. */
#include "base/numbers.h"
#include "builder/notation.h"
#include "support/failing_allocations.h"
#include "support/harness.h"

#include <math.h>
#include <string.h>

enum { THREADS = 64 };

static ptxl_builder *create(void)
{
    ptxl_builder *b;
    ptxl_error *error;
    harness_check(ptxl_builder_create(NULL, &b, &error), &error);
    return b;
}

/* `body` gives each thread's result, as any type. */
static ptxl_builder *build(ptxl_builder *b, ptxl_value (*body)(ptxl_builder *b, ptxl_value thread))
{
    ptxl_value out = ptxl_build_parameter(b, PTXL_U64, "out"), thread = ptxl_build_place(b, PTXL_PLACE_THREAD, 0);
    ptxl_value result = CONVERT(PTXL_F64, body(b, thread));
    STORE(ELEMENT(out, thread, sizeof(double)), 0, result);
    return b;
}

static void expect_results(const struct harness *harness, ptxl_value (*body)(ptxl_builder *b, ptxl_value thread),
                           double (*expected)(uint32_t thread))
{
    ptxl_builder *b = build(create(), body);
    ptxl_module *modules[2];
    ptxl_error *error;
    char *text;
    harness_check(ptxl_builder_load(b, harness->context, NULL, &modules[0], &error), &error);
    harness_check(ptxl_builder_print(b, &text, NULL, &error), &error);
    ptxl_builder_free(b);
    modules[1] = harness_load(harness, text);
    ptxl_free(text);
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        double results[THREADS];
        uint64_t out = harness_upload(harness, NULL, sizeof results);
        harness_run(harness, modules[i], "kernel", (ptxl_launch_options){.block = {THREADS}, .shared_bytes = 16},
                    (void *[]){&out});
        harness_download(harness, results, out, sizeof results);
        for (uint32_t thread = 0; thread < THREADS; thread++)
            if (results[thread] != expected(thread))
                fail_msg("thread %u gave %.17g, not %.17g", thread, results[thread], expected(thread));
        ptxl_module_free(modules[i]);
    }
}

static ptxl_value build_collatz(ptxl_builder *b, ptxl_value thread)
{
    ptxl_value n = VARIABLE(ADD(CONVERT(PTXL_U64, thread), 1)), steps = VARIABLE(NUMBER(PTXL_S32, 0));
    ptxl_build_loop(b);
    ptxl_build_break_if(b, EQ(n, 1));
    ptxl_build_if(b, CONVERT(PTXL_BOOL, AND(n, 1)));
    ASSIGN(n, FMA(n, 3, 1));
    ptxl_build_else(b);
    ASSIGN(n, SHR(n, 1));
    ptxl_build_end(b);
    ASSIGN(steps, SUB(steps, 1));
    ptxl_build_end(b);
    return steps;
}

static double collatz(uint32_t thread)
{
    double steps = 0;
    for (uint64_t n = thread + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
        steps--;
    return steps;
}

static void loops_and_branches(void **state)
{
    expect_results(*state, build_collatz, collatz);
}

static ptxl_value build_exchange(ptxl_builder *b, ptxl_value thread)
{
    ptxl_value array = ptxl_build_shared(b, THREADS * sizeof(float)), total = ptxl_build_shared(b, 0);
    STORE(ELEMENT(array, thread, sizeof(float)), 0, MUL(CONVERT(PTXL_F32, thread), 0.5));
    ptxl_build_if(b, EQ(thread, 0));
    STORE(total, 8, NUMBER(PTXL_S64, -1));
    ptxl_build_end(b);
    ptxl_build_barrier(b);
    ptxl_build_atomic_add(b, total, 8, CONVERT(PTXL_S64, thread));
    ptxl_build_barrier(b);
    ptxl_value mirrored = LOAD(PTXL_F32, ELEMENT(array, SUB(THREADS - 1, thread), sizeof(float)), 0);
    ptxl_value neighbour =
        INSTRUCTION("shfl.sync.bfly.b32", mirrored, NUMBER(PTXL_U32, 1), NUMBER(PTXL_U32, 31), NUMBER(PTXL_S32, -1));
    return ADD(BITS_AS(PTXL_F32, neighbour), CONVERT(PTXL_F32, LOAD(PTXL_S64, total, 8)));
}

static double exchange(uint32_t thread)
{
    return (THREADS - 1 - (thread ^ 1)) * 0.5 + THREADS * (THREADS - 1) * 0.5 - 1;
}

static void shared_memory_and_collectives(void **state)
{
    expect_results(*state, build_exchange, exchange);
}

static ptxl_value build_cases(ptxl_builder *b, ptxl_value thread)
{
    ptxl_label cases[] = {ptxl_build_label(b), ptxl_build_label(b), ptxl_build_label(b)}, done = ptxl_build_label(b);
    ptxl_value x = SUB(CONVERT(PTXL_S32, thread), 30), result = VARIABLE(NUMBER(PTXL_F64, 0));
    ptxl_build_switch(b, BINARY(FMOD, thread, 3), cases, COUNT_OF(cases));
    ptxl_build_put_label(b, cases[0]);
    ASSIGN(result, CONVERT(PTXL_F64, ADD(DIV(x, 7), GREATER(ABS(x), 9))));
    ptxl_build_jump(b, done);
    ptxl_build_put_label(b, cases[2]);
    ptxl_build_jump_if(b, SELECT(LT(x, 0), NUMBER(PTXL_BOOL, 1), GT(x, 20)), done);
    ptxl_build_return(b);
    ptxl_build_put_label(b, cases[1]);
    ASSIGN(result, UNARY(RINT, MUL(UNARY(SIN, MUL(CONVERT(PTXL_F64, x), 1e18)), 1e6)));
    ptxl_build_put_label(b, done);
    return ADD(result, 1);
}

static double cases(uint32_t thread)
{
    int x = (int)thread - 30, whole = x / 7 + MAX(MAX(x, -x), 9);
    if (thread % 3 == 2)
        return x < 0 || x > 20;
    return 1 + (thread % 3 ? rint(sin(x * 1e18) * 1e6) : whole);
}

static void switches_jumps_and_tables(void **state)
{
    expect_results(*state, build_cases, cases);
}

static void expect_mistake(ptxl_builder *b, const char *words)
{
    ptxl_error *error;
    char *text;
    assert_int_equal(ptxl_builder_print(b, &text, NULL, &error), PTXL_ERROR_ARGUMENT);
    if (!strstr(ptxl_error_message(error), words))
        fail_msg("'%s' lacks '%s'", ptxl_error_message(error), words);
    ptxl_error_free(error);
    ptxl_builder_free(b);
}

#define EXPECT_MISTAKE(call, words) (b = create(), (void)(call), expect_mistake(b, words))

static void mistakes_are_named(void **state)
{
    (void)state;
    ptxl_builder *b;
    EXPECT_MISTAKE(ADD(NUMBER(PTXL_F32, 1), NUMBER(PTXL_F64, 1)), "add needs f32 here, not f64");
    EXPECT_MISTAKE(NEG(UNARY(SIN, NUMBER(PTXL_S32, 1))), "sin does not take one operand of type s32");
    EXPECT_MISTAKE(BINARY(SIN, NUMBER(PTXL_F32, 1), 1), "sin does not take two");
    EXPECT_MISTAKE(ptxl_build_unary(b, 300, NUMBER(PTXL_F32, 1)), "300 is not a ptxl_op");
    EXPECT_MISTAKE(NUMBER(PTXL_U32, -1), "u32 cannot hold -1");
    EXPECT_MISTAKE(NUMBER(PTXL_S32, 0.5), "s32 cannot hold 0.5");
    EXPECT_MISTAKE(NEG((ptxl_value){0x7fff08}), "not one of this builder's values");
    EXPECT_MISTAKE(ASSIGN(ptxl_build_parameter(b, PTXL_F32, NULL), 1), "only a variable");
    EXPECT_MISTAKE(ptxl_build_parameter(b, PTXL_F32, "a); trap"), "cannot name a parameter");
    EXPECT_MISTAKE((ptxl_build_parameter(b, PTXL_F32, "a"), ptxl_build_parameter(b, PTXL_F32, "a")), "already");
    EXPECT_MISTAKE(LOAD(PTXL_F32, NUMBER(PTXL_F32, 0), 0), "needs an address");
    EXPECT_MISTAKE(BITS_AS(PTXL_F64, NUMBER(PTXL_U32, 0)), "another size");
    EXPECT_MISTAKE(ptxl_build_loop(b), "a loop has not been ended");
    EXPECT_MISTAKE(ptxl_build_end(b), "no open if or loop");
    EXPECT_MISTAKE(ptxl_build_else(b), "no open if");
    EXPECT_MISTAKE(ptxl_build_break_if(b, NUMBER(PTXL_BOOL, 1)), "no open loop");
    EXPECT_MISTAKE(ptxl_build_jump(b, ptxl_build_label(b)), "label 1 has not been put");
    EXPECT_MISTAKE(INSTRUCTION("popk.b32", NUMBER(PTXL_U32, 0)), "popc");
    EXPECT_MISTAKE(INSTRUCTION("add.u32", NUMBER(PTXL_U32, 0)), "takes 2 sources, not 1");
    EXPECT_MISTAKE(INSTRUCTION("ld.global.u32", NUMBER(PTXL_U64, 0)), "not a builder's values");
}

static void a_fault_names_its_printed_line(void **state)
{
    const struct harness *harness = *state;
    if (harness->engine != PTXL_ENGINE_CPU)
        skip(); /* A fault would spoil a GPU's context for the other tests. */
    ptxl_builder *b = build(create(), build_cases);
    ptxl_module *module;
    ptxl_error *error;
    char *text;
    harness_check(ptxl_builder_load(b, harness->context, NULL, &module, &error), &error);
    harness_check(ptxl_builder_print(b, &text, NULL, &error), &error);
    assert_int_equal(harness_try(harness, module, NULL, (ptxl_launch_options){0}, (void *[]){&(uint64_t){8}}, &error),
                     PTXL_ERROR_FAULT);
    const char *line = text;
    for (uint32_t i = 1; i < ptxl_error_line(error); i++)
        line = strchr(line, '\n') + 1;
    assert_memory_equal(line, "\tst.global.f64", 14);
    ptxl_error_free(error);
    ptxl_free(text);
    ptxl_module_free(module);
    ptxl_builder_free(b);
}

static ptxl_status build_and_print(void *unused)
{
    (void)unused;
    ptxl_builder *b;
    char *text = NULL;
    ptxl_status status = ptxl_builder_create(NULL, &b, NULL);
    if (!status)
        status = ptxl_builder_print(build(b, build_cases), &text, NULL, NULL);
    ptxl_free(text);
    ptxl_builder_free(b);
    return status;
}

static void running_out_of_memory_is_reported(void **state)
{
    (void)state;
    assert_true(fail_each_allocation(build_and_print, NULL) > 20);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_and_branches),
        cmocka_unit_test(shared_memory_and_collectives),
        cmocka_unit_test(switches_jumps_and_tables),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_fault_names_its_printed_line),
        cmocka_unit_test(running_out_of_memory_is_reported),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
