/* Batches against a reference in double precision, and the methods against each other. */
#include "base/numbers.h"
#include "formula/programs.h"
#include "trial.h"

#include <math.h>
#include <stdlib.h>

#define VARIABLE(index) PTXL_TOKEN(PTXL_OP_VARIABLE, index)
#define CONSTANT(index) PTXL_TOKEN(PTXL_OP_CONSTANT, index)

static const ptxl_op arithmetic[] = {PTXL_OP_ADD, PTXL_OP_SUB, PTXL_OP_MUL, PTXL_OP_DIV, PTXL_OP_MIN, PTXL_OP_MAX};

static const struct flavour {
    ptxl_type type;
    bool fast_math;
    double roundoff; /* For f64 it covers the reference's own. */
} flavours[] = {{PTXL_F32, false, 0x1p-24}, {PTXL_F32, true, 0x1p-22}, {PTXL_F64, false, 0x1p-52}};

#define FOR_EACH_FLAVOUR(trial)                                                                        \
    for (const struct flavour *flavour = flavours;                                                     \
         flavour < flavours + COUNT_OF(flavours) &&                                                    \
         ((trial).options.type = flavour->type, (trial).options.fast_math = flavour->fast_math, true); \
         flavour++)

/* A GPU that is not simulated gets more of everything. */
static uint32_t scale(const struct harness *harness)
{
    ptxl_description facts = {.size = sizeof facts};
    ptxl_context_describe(harness->context, &facts);
    return facts.gpu_multiprocessors > 16 ? 12 : 1;
}

/* Of every size that fits, each with an operator of one operand at its root. */
static void plant_trees(struct trial *trial)
{
    static const ptxl_op roots[] = {PTXL_OP_END, PTXL_OP_NEG, PTXL_OP_ABS, PTXL_OP_SQUARE, PTXL_OP_SQRT};
    struct tree_recipe recipe = {arithmetic, COUNT_OF(arithmetic), trial->variables, trial->constant_count};
    struct random random = {trial->programs};
    for (uint32_t i = 0; i < trial->programs; i++) {
        uint32_t leaves = i < 8 ? i / 2 + 1 : 1 + (uint32_t)(random_next(&random) % (trial->length / 2));
        tree_generate(&recipe, leaves, &random, trial_program(trial, i));
        trial_program(trial, i)[2 * leaves - 1] = roots[i % COUNT_OF(roots)];
    }
}

static void expect_reference(const struct trial *trial, const double *values, double roundoff)
{
    size_t informative = 0;
    for (uint32_t i = 0; i < trial->programs; i++) {
        assert_int_equal(trial->faults[i], PTXL_FAULT_NONE);
        for (uint32_t row = 0; row < trial->rows; row++) {
            struct estimate reference = tree_evaluate(trial_program(trial, i), trial->length, trial->data + row,
                                                      trial->rows, trial->constants, roundoff);
            double value = values[(size_t)i * trial->rows + row];
            if (isfinite(reference.error) && !(fabs(value - reference.value) <= reference.error))
                fail_msg("program %u, row %u: %.17g is not %.17g within %g", i, row, value, reference.value,
                         reference.error);
            informative += reference.error <= 1e-3 * fabs(reference.value);
        }
    }
    assert_true(informative > (size_t)trial->programs * trial->rows / 2);
}

static double *run_by(struct trial *trial, ptxl_method method, ptxl_loss loss)
{
    trial->options.method = method;
    double *results = trial_run(trial, loss);
    trial->options.method = PTXL_METHOD_INTERPRETER;
    return results;
}

static void expect_same_by_other_methods(struct trial *trial, ptxl_loss loss, const double *interpreted)
{
    ptxl_method last = trial->harness->engine == PTXL_ENGINE_CPU ? PTXL_METHOD_CPU : PTXL_METHOD_DIRECT;
    /* The cpu engine and the emulator approximate in different ways. */
    bool skips_direct = trial->options.fast_math && scale(trial->harness) == 1;
    for (ptxl_method method = PTXL_METHOD_DIRECT + skips_direct; method <= last; method++) {
        double *results = run_by(trial, method, loss);
        assert_same_numbers(interpreted, results, loss ? trial->programs : (size_t)trial->programs * trial->rows);
        free(results);
    }
}

static void expect_right_values(struct trial *trial, const struct flavour *flavour)
{
    double *values = trial_run(trial, PTXL_LOSS_NONE);
    expect_reference(trial, values, flavour->roundoff);
    expect_same_by_other_methods(trial, PTXL_LOSS_NONE, values);
    free(values);
    if (flavour->fast_math) {
        expect_reference(trial, values = run_by(trial, PTXL_METHOD_DIRECT, PTXL_LOSS_NONE), flavour->roundoff);
        free(values);
    }
}

static void values_match_the_reference(void **state)
{
    struct trial trial = trial_create(*state, 40 * scale(*state), 160, 15, 1024 * scale(*state) + 37);
    plant_trees(&trial);
    FOR_EACH_FLAVOUR (trial)
        expect_right_values(&trial, flavour);
    trial_release(&trial);
}

/* Every value on these stacks is computed. They climb, fall part of the way, and climb again. */
static void deep_stacks_spill_and_return(void **state)
{
    static const uint32_t depths[] = {3, 4, 5, 19, 150, PTXL_MAX_DEPTH - 1};
    struct trial trial = trial_create(*state, COUNT_OF(depths), 6 * PTXL_MAX_DEPTH, 3, 70 * scale(*state));
    for (uint32_t i = 0; i < trial.programs; i++) {
        ptxl_token *token = trial_program(&trial, i);
        uint32_t depth = 0;
        const uint32_t stops[] = {depths[i], depths[i] * 3 / 4, depths[i], 1};
        for (size_t stop = 0; stop < COUNT_OF(stops); stop++) {
            for (; depth < stops[stop]; depth++) {
                *token++ = VARIABLE(depth % 3);
                *token++ = CONSTANT(depth % trial.constant_count);
                *token++ = PTXL_OP_MUL;
            }
            for (; depth > stops[stop]; depth--)
                *token++ = depth % 3 ? PTXL_OP_SUB : PTXL_OP_ADD;
        }
    }
    FOR_EACH_FLAVOUR (trial) {
        trial.options.window = flavour->type == PTXL_F64 ? 8 : flavour->fast_math ? 3 : 1;
        expect_right_values(&trial, flavour);
    }
    trial_release(&trial);
}

static double mean_error(const struct trial *trial, const double *values, ptxl_loss loss)
{
    long double sum = 0, weights = 0;
    for (uint32_t row = 0; row < trial->rows; row++) {
        long double weight = trial->is_weighted ? trial->weights[row] : 1, error = values[row] - trial->target[row];
        sum += weight == 0 ? 0 : weight * (loss == PTXL_LOSS_MSE ? error * error : fabsl(error));
        weights += weight;
    }
    return (double)(sum / weights);
}

static void expect_right_losses(struct trial *trial, const double *values, ptxl_loss loss, double roundoff)
{
    double *losses = trial_run(trial, loss);
    for (uint32_t i = 0; i < trial->programs; i++) {
        double expected = mean_error(trial, values + (size_t)i * trial->rows, loss);
        if (isnan(expected) ? !isnan(losses[i])
                            : expected < 1e30 && !(fabs(losses[i] - expected) <= 80 * roundoff * expected))
            fail_msg("program %u has a loss of %.17g, not %.17g", i, losses[i], expected);
    }
    expect_same_by_other_methods(trial, loss, losses);
    free(losses);
}

static void a_wrong_weight_spoils_every_loss(void **state)
{
    static const double wrong[] = {-0.25, INFINITY, NAN};
    struct trial trial = trial_create(*state, 1, 1, 1, 1100);
    trial.tokens[0] = PTXL_TOKEN(PTXL_OP_VARIABLE, 0);
    trial.is_weighted = true;
    for (size_t i = 0; i <= COUNT_OF(wrong); i++) {
        if (i < COUNT_OF(wrong))
            trial.weights[1030] = wrong[i];
        else
            memset(trial.weights, 0, trial.rows * sizeof *trial.weights);
        double *loss = trial_run(&trial, PTXL_LOSS_MSE + i % 2);
        assert_true(isnan(*loss));
        expect_same_by_other_methods(&trial, PTXL_LOSS_MSE + i % 2, loss);
        free(loss);
    }
    trial_release(&trial);
}

static void losses_are_the_means_of_the_values(void **state)
{
    struct trial trial = trial_create(*state, 35 * scale(*state), 20, 4, 2048 * scale(*state) + 530);
    plant_trees(&trial);
    trial.data[5] = NAN;
    trial.weights[5] = 0;
    FOR_EACH_FLAVOUR (trial) {
        double *values = trial_run(&trial, PTXL_LOSS_NONE);
        for (unsigned way = 0; way < 4; way++) {
            trial.is_weighted = way % 2;
            expect_right_losses(&trial, values, PTXL_LOSS_MSE + way / 2, flavour->roundoff);
        }
        free(values);
    }
    trial_release(&trial);
}

/* So many columns make the rows go in several slabs. */
static void slabs_add_up(void **state)
{
    uint32_t variables = scale(*state) == 1 ? 1100 : 9000;
    struct trial trial = trial_create(*state, 3, 8, variables, 2 * 1024 + 1);
    plant_trees(&trial);
    trial.options.type = PTXL_F64;
    trial.is_weighted = true;
    double *values = trial_run(&trial, PTXL_LOSS_NONE);
    expect_reference(&trial, values, 0x1p-52);
    expect_right_losses(&trial, values, PTXL_LOSS_MSE, 0x1p-52);
    free(values);
    trial_release(&trial);
}

union single {
    float number;
    uint32_t bits;
};

static uint32_t pcg(uint32_t seed)
{
    uint32_t state = seed * 747796405U + 2891336453U, word = (state ^ state >> (4 + (state >> 28))) * 277803737U;
    return word ^ word >> 22;
}

static double by_the_c_library(ptxl_op op, double x, double y)
{
    union single first = {(float)x}, second = {(float)y};
    if (op == PTXL_OP_HASH)
        return (union single){.bits = 0x3f800000 | pcg(first.bits) >> 9}.number - 1;
    if (op == PTXL_OP_HASH_MIX)
        return (union single){.bits = pcg(first.bits + pcg(second.bits))}.number;
    double rest = fmod(x, y), floored = rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    const double unary[UNARY_COUNT] = {-x,       fabs(x),  x * x,    sqrt(x),           1 / x,    floor(x), ceil(x),
                                       trunc(x), rint(x),  round(x), (x > 0) - (x < 0), x == 0,   exp(x),   exp2(x),
                                       expm1(x), log(x),   log2(x),  log10(x),          log1p(x), cbrt(x),  sin(x),
                                       cos(x),   tan(x),   asin(x),  acos(x),           atan(x),  sinh(x),  cosh(x),
                                       tanh(x),  asinh(x), acosh(x), atanh(x)};
    const double binary[BINARY_COUNT] = {x + y,
                                         x - y,
                                         x * y,
                                         x / y,
                                         fmin(x, y),
                                         fmax(x, y),
                                         pow(x, y),
                                         atan2(x, y),
                                         hypot(x, y),
                                         copysign(x, y),
                                         floored,
                                         rest,
                                         floor(x / y),
                                         (x > y) - (x < y),
                                         x == 0 ? x : y,
                                         x != 0 ? x : y,
                                         x<y, x <= y, x>
                                             y,
                                         x >= y,
                                         x == y,
                                         x != y};
    return operator_is_unary(op) ? unary[op - FIRST_UNARY] : operator_is_binary(op) ? binary[op - FIRST_BINARY] : NAN;
}

/* Each way that an operator can get its operands: from leaves, from the top, or from beneath it. */
enum { WAYS = 6 };

static void plant_operator(ptxl_token *token, ptxl_op op, unsigned way)
{
    for (unsigned side = operator_is_unary(op); side < 2; side++) {
        *token++ = way == 4 + side ? CONSTANT(0) : VARIABLE(side);
        for (int twice = 0; way < 4 && way >> side & 1 && twice < 2; twice++)
            *token++ = PTXL_OP_NEG;
    }
    *token = op;
}

static void every_operator_in_every_mode(void **state)
{
    enum { LENGTH = 128 }; /* Enough tokens in all for direct lowering to use several threads. */
    struct trial trial = trial_create(*state, (UNARY_COUNT + BINARY_COUNT) * WAYS, LENGTH, 2, 512);
    trial.data[1] = trial.data[trial.rows + 2] = 0;
    trial.data[3] = trial.data[trial.rows + 3];
    ptxl_op ops[UNARY_COUNT + BINARY_COUNT] = {0};
    for (unsigned i = 0; i < trial.programs; i++) {
        ops[i / WAYS] = i / WAYS < UNARY_COUNT ? FIRST_UNARY + i / WAYS : FIRST_BINARY + i / WAYS - UNARY_COUNT;
        plant_operator(trial_program(&trial, i), ops[i / WAYS], i % WAYS);
    }
    FOR_EACH_FLAVOUR (trial) {
        double *values = trial_run(&trial, PTXL_LOSS_NONE),
               tolerance = flavour->fast_math ? 2e-3 : 10 * flavour->roundoff;
        for (size_t i = 0; i < (size_t)trial.programs * trial.rows; i++) {
            size_t row = i % trial.rows, way = i / trial.rows % WAYS;
            ptxl_op op = ops[i / trial.rows / WAYS];
            double x = way == 4 ? *trial.constants : trial.data[row];
            double y = way == 5 ? *trial.constants : trial.data[trial.rows + row];
            double expected = by_the_c_library(op, operator_is_unary(op) ? y : x, y);
            if (!(isnan(expected) && isnan(values[i])) && values[i] != expected &&
                !(fabs(expected) > (flavour->fast_math && op == PTXL_OP_TAN ? 100 : 1e30)) &&
                !(fabs(values[i] - expected) <= tolerance * fmax(fabs(expected), flavour->fast_math)))
                fail_msg("%s of %g and %g, in way %zu, is %.17g, not %.17g", operator_name(op), x, y, way, values[i],
                         expected);
        }

        expect_same_by_other_methods(&trial, PTXL_LOSS_NONE, values);
        free(values);
    }
    trial_release(&trial);
}

/* Gives the end of the subtree that was written. */
static ptxl_token *write_prefix(const ptxl_token *root, ptxl_token *prefix)
{
    *prefix++ = *root;
    const ptxl_token *left = root - 1;
    for (int missing = operator_is_binary(*root); missing; left--)
        missing += operator_is_binary(*left) - (PTXL_TOKEN_OP(*left) <= PTXL_OP_CONSTANT);
    if (operator_is_binary(*root))
        prefix = write_prefix(left, prefix);
    return PTXL_TOKEN_OP(*root) > PTXL_OP_CONSTANT ? write_prefix(root - 1, prefix) : prefix;
}

static void prefix_means_the_same(void **state)
{
    struct trial trial = trial_create(*state, 60, 30, 3, 64);
    plant_trees(&trial);
    double *postfix = trial_run(&trial, PTXL_LOSS_NONE);
    for (uint32_t i = 0; i < trial.programs; i++) {
        ptxl_token copy[30], *tokens = trial_program(&trial, i);
        memcpy(copy, tokens, sizeof copy);
        write_prefix(copy + tokens_length(copy, 30) - 1, tokens);
    }
    trial.order = PTXL_ORDER_PREFIX;
    double *prefix = trial_run(&trial, PTXL_LOSS_NONE);
    assert_same_numbers(postfix, prefix, (size_t)trial.programs * trial.rows);
    expect_same_by_other_methods(&trial, PTXL_LOSS_NONE, prefix);
    free(postfix);
    free(prefix);
    trial_release(&trial);
}

static ptxl_token damaged_token(struct random *random)
{
    uint64_t bits = random_next(random);
    switch (bits % 4) {
    case 0: return (ptxl_token)(bits >> 32);
    case 1: return PTXL_TOKEN(bits / 4 % 5, bits / 32 % 64);
    case 2: return PTXL_TOKEN(PTXL_OP_KEEP + bits / 4 % 2, bits / 8 % 2);
    default: return arithmetic[bits / 4 % COUNT_OF(arithmetic)];
    }
}

static void malformed_programs_fail_alone(void **state)
{
    struct trial trial = trial_create(*state, 600 * scale(*state), 12, 3, 33);
    struct random random = {7};
    plant_trees(&trial);
    double *before = trial_run(&trial, PTXL_LOSS_MSE);
    for (uint32_t i = 1; i < trial.programs; i += 2)
        for (uint32_t hit = 0; hit < (i % 8 == 1 ? 30 : 1); hit++)
            trial_program(&trial, i)[random_next(&random) % trial.length] =
                i % 64 == 1 ? VARIABLE(0) : damaged_token(&random);
    for (trial.order = PTXL_ORDER_POSTFIX; trial.order <= PTXL_ORDER_PREFIX; trial.order++) {
        double *after = trial_run(&trial, PTXL_LOSS_MSE);
        unsigned kinds = 0;
        for (uint32_t i = 0; i < trial.programs; i++) {
            const ptxl_token *tokens = trial_program(&trial, i);
            size_t position;
            ptxl_fault fault = tokens_check(tokens, tokens_length(tokens, trial.length), trial.order, trial.variables,
                                            trial.constant_count, &position);
            assert_int_equal(trial.faults[i] != PTXL_FAULT_NONE, fault != PTXL_FAULT_NONE);
            assert_true(!fault || isnan(after[i]));
            if (i % 2 == 0 && trial.order == PTXL_ORDER_POSTFIX)
                assert_same_numbers(&before[i], &after[i], 1);
            kinds |= 1U << trial.faults[i];
        }
        assert_int_equal(kinds, (1U << PTXL_FAULT_DEPTH) - 1);
        expect_same_by_other_methods(&trial, PTXL_LOSS_MSE, after);
        free(after);
    }
    free(before);
    trial_release(&trial);
}

static void too_deep_a_stack_is_a_fault(void **state)
{
    struct trial trial = trial_create(*state, 1, 2 * PTXL_MAX_DEPTH + 1, 1, 1);
    for (uint32_t i = 0; i < trial.length; i++)
        trial.tokens[i] = i <= PTXL_MAX_DEPTH ? VARIABLE(0) : PTXL_OP_ADD;
    free(trial_run(&trial, PTXL_LOSS_NONE));
    assert_int_equal(trial.faults[0], PTXL_FAULT_DEPTH);
    trial_release(&trial);
}

static void shared_values_and_changed_constants(void **state)
{
    static const char tape[] = "x var-x\ny var-y\nk const 3\ns add x k\nd sub s y\np mul s d\nq mul d d\nr sub p q";
    struct trial trial = trial_create(*state, 2, 0, 2, 100);
    trial.options.type = PTXL_F64;
    ptxl_programs *programs;
    ptxl_error *error;
    harness_check(ptxl_programs_create(NULL, &programs, &error), &error);
    harness_check(ptxl_programs_add_tape(programs, tape, strlen(tape), NULL, &error), &error);
    harness_check(ptxl_programs_add_formulas(programs, "y / 5", 5, NULL, &error), &error);
    for (ptxl_method method = PTXL_METHOD_AUTO; method <= PTXL_METHOD_DIRECT; method++) {
        ptxl_batch *batch;
        trial.options.method = method;
        harness_check(ptxl_batch_create(trial.harness->context, &trial.options, &batch, &error), &error);
        harness_check(ptxl_batch_set_programs(batch, programs, NULL, &error), &error);
        for (double constants[] = {3, 5}; constants[0] < 5; constants[0]++, constants[1]--) {
            if (constants[0] != 3)
                harness_check(ptxl_batch_set_constants(batch, 0, constants, 2, NULL, &error), &error);
            double *values = trial_evaluate(&trial, batch, PTXL_LOSS_NONE);
            for (uint32_t row = 0; row < trial.rows; row++) {
                double y = trial.data[trial.rows + row], s = trial.data[row] + constants[0], d = s - y;
                assert_true(values[row] == s * d - d * d && values[trial.rows + row] == y / constants[1]);
            }
            free(values);
        }
        assert_int_equal(ptxl_batch_set_constants(batch, 1, trial.constants, 2, NULL, NULL), PTXL_ERROR_ARGUMENT);
        ptxl_evaluation endless = {.size = sizeof endless, .rows = UINT64_MAX};
        assert_int_equal(ptxl_batch_evaluate(batch, &endless, NULL, NULL), PTXL_ERROR_LIMIT);
        ptxl_batch_free(batch);
    }
    ptxl_programs_free(programs);
    trial_release(&trial);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_match_the_reference),
        cmocka_unit_test(deep_stacks_spill_and_return),
        cmocka_unit_test(losses_are_the_means_of_the_values),
        cmocka_unit_test(a_wrong_weight_spoils_every_loss),
        cmocka_unit_test(slabs_add_up),
        cmocka_unit_test(every_operator_in_every_mode),
        cmocka_unit_test(prefix_means_the_same),
        cmocka_unit_test(malformed_programs_fail_alone),
        cmocka_unit_test(too_deep_a_stack_is_a_fault),
        cmocka_unit_test(shared_values_and_changed_constants),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
