/* The GPU stage of the benchmark, on the fake driver, which takes PTX where a real one takes cubins. */
#include "subject.h"

#include <setjmp.h>

#include <cmocka.h>

/* The reference comes from `reference_seed`, so only SUITE_SEED gives interp's bits. */
static bool measure(uint64_t reference_seed, double *figures, struct curve *curve)
{
    static const struct workload workload = {"tape", generate_tape, 100, PTXL_LANGUAGE_PTX, ELEMENT_F32};
    struct session session = {.count = 1, .samples = 2, .interp = true, .curve = curve};
    struct subject *subject = session.subjects;
    *subject = (struct subject){.workload = &workload,
                                .figures = figures,
                                .compile_seconds = {[BUILD_O3] = curve ? 0.1 : 5000, [BUILD_OFC] = 1000}};
    generate_tape(&subject->ptx, workload.size, SUITE_SEED);
    subject->cubins[BUILD_O3] = subject->cubins[BUILD_OFC] = subject->ptx;
    generate_tape(&subject->cubins[BUILD_EXACT], workload.size, reference_seed);
    bool sound = measure_on_gpu(&session, SUITE_BLOCK, 2 * SUITE_BLOCK);
    text_release(&subject->ptx);
    text_release(&subject->cubins[BUILD_EXACT]);
    return sound;
}

static void right_bits_give_figures(void **state)
{
    (void)state;
    double figures[FIGURE_COUNT] = {0};
    assert_true(measure(SUITE_SEED, figures, NULL));
    assert_true(figures[FIGURE_SLOWDOWN] > 0);
    assert_in_range(figures[FIGURE_VERSUS_FASTEST] * figures[FIGURE_INTERP_FIRST], 1000, 1600);
    assert_true(figures[FIGURE_VERSUS_JIT] == FIGURE_MISSING);
}

static void wrong_bits_give_none(void **state)
{
    (void)state;
    double figures[FIGURE_COUNT] = {0};
    assert_false(measure(SUITE_SEED + 1, figures, NULL));
    assert_true(figures[FIGURE_NATIVE_RUN] > 0);
    for (enum figure figure = FIGURE_INTERP_OPEN; figure < FIGURE_COUNT; figure++)
        assert_true(figures[figure] == FIGURE_MISSING);
}

static void the_curve_ends_soon_after_native_could_be_ready(void **state)
{
    (void)state;
    double figures[FIGURE_COUNT] = {0};
    struct curve curve = {.workload = "tape"};
    assert_true(measure(SUITE_SEED, figures, &curve));
    assert_in_range(curve.count, 1, MAX_CURVE_POINTS - 1);
    assert_true(curve.seconds[curve.count - 1] > figures[FIGURE_O3_FIRST]);
    for (size_t i = 1; i < curve.count; i++)
        assert_true(curve.seconds[i - 1] < curve.seconds[i] && curve.seconds[i - 1] < 2 * figures[FIGURE_O3_FIRST]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(right_bits_give_figures),
                                       cmocka_unit_test(wrong_bits_give_none),
                                       cmocka_unit_test(the_curve_ends_soon_after_native_could_be_ready)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
