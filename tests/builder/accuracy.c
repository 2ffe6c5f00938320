/* Holds every float function to its stated error, against MPFR, and prints what was measured.
 * PTXLAB_SAMPLES sets how many arguments each takes. */
#include "base/numbers.h"
#include "base/random.h"
#include "formula/operators.h"
#include "ptxlab/builder.h"
#include "support/harness.h"

#include <float.h>
#include <math.h>
#include <mpfr.h>
#include <stdio.h>
#include <stdlib.h>

struct function {
    ptxl_op op;
    double ulps; /* As docs/builder.md states them. */
    int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    double least, most; /* Where half of the arguments lie, and all of them for fast math. */
    double fast_error;  /* Over the result's size, or over 1 where that is less. */
};

static const struct function functions[] = {
    {PTXL_OP_EXP, 1.5, mpfr_exp, NULL, -10, 10, 1e-6},      {PTXL_OP_EXP2, 1.5, mpfr_exp2, NULL, -10, 10, 3e-7},
    {PTXL_OP_EXPM1, 2.5, mpfr_expm1, NULL, -2, 2, 3e-7},    {PTXL_OP_LOG, 1, mpfr_log, NULL, 0.01, 4, 3e-7},
    {PTXL_OP_LOG2, 1, mpfr_log2, NULL, 0.01, 4, 3e-7},      {PTXL_OP_LOG10, 1, mpfr_log10, NULL, 0.01, 4, 3e-7},
    {PTXL_OP_LOG1P, 1.5, mpfr_log1p, NULL, -0.99, 3, 3e-7}, {PTXL_OP_CBRT, 1, mpfr_cbrt, NULL, -10, 10, 5e-7},
    {PTXL_OP_SIN, 2, mpfr_sin, NULL, -10, 10, 2e-6},        {PTXL_OP_COS, 2, mpfr_cos, NULL, -10, 10, 2e-6},
    {PTXL_OP_TAN, 4, mpfr_tan, NULL, -1.4, 1.4, 3e-6},      {PTXL_OP_ASIN, 2.5, mpfr_asin, NULL, -1, 1, 5e-7},
    {PTXL_OP_ACOS, 1.5, mpfr_acos, NULL, -1, 1, 5e-7},      {PTXL_OP_ATAN, 2, mpfr_atan, NULL, -3, 3, 3e-7},
    {PTXL_OP_SINH, 3, mpfr_sinh, NULL, -10, 10, 1e-6},      {PTXL_OP_COSH, 2, mpfr_cosh, NULL, -10, 10, 1e-6},
    {PTXL_OP_TANH, 3, mpfr_tanh, NULL, -3, 3, 3e-7},        {PTXL_OP_ASINH, 2.5, mpfr_asinh, NULL, -3, 3, 3e-7},
    {PTXL_OP_ACOSH, 2.5, mpfr_acosh, NULL, 1, 3, 3e-7},     {PTXL_OP_ATANH, 2.5, mpfr_atanh, NULL, -0.99, 0.99, 3e-7},
    {PTXL_OP_SQRT, 0.5, mpfr_sqrt, NULL, 0, 10, 2e-7},      {PTXL_OP_ROUND_AWAY, 0, mpfr_rint_round, NULL, -10, 10, 0},
    {PTXL_OP_DIV, 0.5, NULL, mpfr_div, -10, 10, 2e-7},      {PTXL_OP_POW, 2, NULL, mpfr_pow, 0.1, 4, 2e-6},
    {PTXL_OP_ATAN2, 2.5, NULL, mpfr_atan2, -3, 3, 3e-7},    {PTXL_OP_HYPOT, 1.5, NULL, mpfr_hypot, -3, 3, 3e-7},
    {PTXL_OP_FMOD, 0, NULL, mpfr_fmod, -10, 10, 0},
};

/* Each comes with both signs, and a function of two takes every pair. The last is the f64 nearest to a multiple of
 * pi/2. */
static const double edges[] = {
    0,        0.5,          1,    2,      3,         INFINITY, NAN,  FLT_MIN, FLT_MAX, DBL_MIN, DBL_MAX,
    0x1p-149, DBL_TRUE_MIN, M_PI, M_PI_2, 0x1.fp-32, 88.72,    89.4, 709.78,  710.4,   744,     0x1.6ac5b262ca1ffp+849};
enum { EDGE_COUNT = 2 * COUNT_OF(edges) };

struct trial {
    const struct function *function;
    ptxl_type type;
    bool fast;
};

static double uniform(struct random *random, double least, double most)
{
    return least + (most - least) * ldexp((double)(random_next(random) >> 11), -53);
}

static double any_size(struct random *random, int most_exponent)
{
    double digits = uniform(random, -2, 2);
    return ldexp(digits, (int)uniform(random, -most_exponent, most_exponent));
}

static void choose_arguments(struct trial trial, size_t index, struct random *random, double pair[2])
{
    size_t edge_cases = trial.fast ? 0 : trial.function->binary ? EDGE_COUNT * EDGE_COUNT : EDGE_COUNT;
    int most_exponent = trial.type == PTXL_F32 ? 128 : 1024;
    for (size_t i = 0, edge = index; i < 2; i++, edge /= EDGE_COUNT) {
        if (index < edge_cases)
            pair[i] = edges[edge % EDGE_COUNT / 2] * (edge % 2 ? -1 : 1);
        else if (trial.fast || index % 2)
            pair[i] = uniform(random, trial.function->least, trial.function->most);
        else
            pair[i] = any_size(random, index % 4 ? most_exponent : 18);
    }
    /* Two arguments of one size, whatever that is, test any scaling. */
    if (!trial.fast && index >= edge_cases && index % 8 == 2)
        pair[1] = pair[0] * uniform(random, -2, 2);
    /* A power is hardest where it is nearly out of range. */
    if (trial.function->op == PTXL_OP_POW && !trial.fast && index >= edge_cases && index % 4 == 1)
        pair[1] = uniform(random, -most_exponent, most_exponent) / log2(pair[0]);
    for (int i = 0; i < 2 && trial.type == PTXL_F32; i++) {
        volatile float rounded = (float)pair[i]; /* GCC 12's vectoriser drops a plain cast here. */
        pair[i] = rounded;
    }
}

/* Replaces the first of each pair by the function's value. */
static void apply(const struct harness *harness, struct trial trial, double (*pairs)[2], size_t count)
{
    ptxl_builder *b;
    ptxl_module *module;
    ptxl_error *error;
    ptxl_builder_options options = {.size = sizeof options, .fast_math = trial.fast};
    harness_check(ptxl_builder_create(&options, &b, &error), &error);
    ptxl_value pair = ptxl_build_element(b, ptxl_build_parameter(b, PTXL_U64, NULL),
                                         ptxl_build_place(b, PTXL_PLACE_GLOBAL_THREAD, 0), sizeof *pairs);
    ptxl_value x = ptxl_build_convert(b, trial.type, ptxl_build_load(b, PTXL_F64, pair, 0));
    ptxl_value y = ptxl_build_convert(b, trial.type, ptxl_build_load(b, PTXL_F64, pair, sizeof(double)));
    ptxl_op op = trial.function->op;
    ptxl_value result = trial.function->unary ? ptxl_build_unary(b, op, x) : ptxl_build_binary(b, op, x, y);
    ptxl_build_store(b, pair, 0, ptxl_build_convert(b, PTXL_F64, result));
    harness_check(ptxl_builder_load(b, harness->context, NULL, &module, &error), &error);
    ptxl_builder_free(b);

    uint64_t address = harness_upload(harness, pairs, count * sizeof *pairs);
    harness_run(harness, module, NULL, (ptxl_launch_options){.grid = {count / 128}, .block = {128}},
                (void *[]){&address});
    harness_download(harness, pairs, address, count * sizeof *pairs);
    ptxl_module_free(module);
}

static double error_of(struct trial trial, const double pair[2], double result)
{
    MPFR_DECL_INIT(x, 53);
    MPFR_DECL_INIT(y, 53);
    MPFR_DECL_INIT(exact, 80);
    mpfr_set_d(x, pair[0], MPFR_RNDN);
    mpfr_set_d(y, pair[1], MPFR_RNDN);
    if (trial.function->unary)
        trial.function->unary(exact, x, MPFR_RNDN);
    else
        trial.function->binary(exact, x, y, MPFR_RNDN);
    bool single = trial.type == PTXL_F32;
    double nearest = single ? mpfr_get_flt(exact, MPFR_RNDN) : mpfr_get_d(exact, MPFR_RNDN);
    if (isnan(nearest) || isnan(result))
        return isnan(nearest) && isnan(result) ? 0 : INFINITY;
    if (!signbit(nearest) != !signbit(result) && !trial.fast)
        return INFINITY;
    if (isinf(nearest) || mpfr_zero_p(exact))
        return nearest == result ? 0 : INFINITY;
    long ulp = MAX(mpfr_get_exp(exact), single ? FLT_MIN_EXP : DBL_MIN_EXP) - (single ? FLT_MANT_DIG : DBL_MANT_DIG);
    mpfr_sub_d(exact, exact, result, MPFR_RNDN);
    mpfr_div_2si(exact, exact, trial.fast ? 0 : ulp, MPFR_RNDN);
    return fabs(mpfr_get_d(exact, MPFR_RNDN)) / (trial.fast ? fmax(fabs(nearest), 1) : 1);
}

static bool measure(const struct harness *harness, struct trial trial)
{
    const char *asked = getenv("PTXLAB_SAMPLES");
    size_t count = align_up(asked ? strtoul(asked, NULL, 10) : 4000, 128), worst = 0;
    double(*arguments)[2] = calloc(count, sizeof *arguments), (*results)[2] = calloc(count, sizeof *results), most = 0;
    if (!arguments || !results)
        abort();
    struct random random = {trial.function->op};
    for (size_t i = 0; i < count; i++) {
        choose_arguments(trial, i, &random, arguments[i]);
        results[i][0] = arguments[i][0];
        results[i][1] = arguments[i][1];
    }
    apply(harness, trial, results, count);
    for (size_t i = 0; i < count; i++) {
        double error = error_of(trial, arguments[i], results[i][0]);
        worst = error > most ? i : worst;
        most = fmax(most, error);
    }
    bool holds = most <= (trial.fast ? trial.function->fast_error : trial.function->ulps);
    printf("  %s %-8.3g", trial.fast ? "fast" : trial.type == PTXL_F32 ? "f32" : "f64", most);
    if (!holds)
        printf(" (too much: %a, %a gave %a)", arguments[worst][0], arguments[worst][1], results[worst][0]);
    free(arguments);
    free(results);
    return holds;
}

static void errors_are_as_stated(void **state)
{
    bool hold = true;
    for (const struct function *function = functions; function < functions + COUNT_OF(functions); function++) {
        printf("%-10s", operator_name(function->op));
        hold &= measure(*state, (struct trial){function, PTXL_F32, false});
        hold &= measure(*state, (struct trial){function, PTXL_F64, false});
        hold &= measure(*state, (struct trial){function, PTXL_F32, true});
        printf("\n");
    }
    mpfr_free_cache();
    assert_true(hold);
}

static void small_whole_powers_are_exact(void **state)
{
    static const struct function power = {.op = PTXL_OP_POW};
    for (ptxl_type type = PTXL_F32; type <= PTXL_F64; type++) {
        double pairs[256][2];
        for (int i = 0; i < 256; i++) {
            pairs[i][0] = i % 51 - 25;
            pairs[i][1] = floor(i / 51.0);
        }
        apply(*state, (struct trial){&power, type, false}, pairs, 256);
        for (int i = 0; i < 256; i++) {
            double expected = 1;
            for (int factor = 0; factor < i / 51; factor++)
                expected *= i % 51 - 25;
            assert_true(pairs[i][0] == expected);
        }
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(errors_are_as_stated),
                                       cmocka_unit_test(small_whole_powers_are_exact)};
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
