/* Reading formulas, tapes and tokens: what comes out, and what is said when they are wrong. */
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "ptxlab/batch.h"
#include "support/failing_allocations.h"
#include "support/harness.h"

#include <string.h>

typedef ptxl_status reader(ptxl_programs *, const char *, size_t, const char *, ptxl_error **);

static const char *const columns[] = {"x", "y", "mass (kg)", "speed", NULL};

static ptxl_programs *create(const char *const *variables)
{
    ptxl_programs *programs;
    assert_int_equal(ptxl_programs_create(variables, &programs, NULL), PTXL_OK);
    return programs;
}

static void expect_postfix(ptxl_programs *programs, const char *expected)
{
    struct text words = {0};
    size_t count, constant_count;
    const double *constants = ptxl_programs_constants(programs, &constant_count);
    for (const ptxl_token *token = ptxl_programs_tokens(programs, 0, &count); count--; token++) {
        ptxl_op op = PTXL_TOKEN_OP(*token);
        uint32_t index = PTXL_TOKEN_INDEX(*token);
        if (op == PTXL_OP_CONSTANT)
            text_format(&words, " %g", constants[index]);
        else if (op == PTXL_OP_KEEP || op == PTXL_OP_RECALL)
            text_format(&words, " %s%u", ptxl_op_name(op), index);
        else
            text_format(&words, " %s",
                        op == PTXL_OP_VARIABLE ? ptxl_programs_variable(programs, index) : ptxl_op_name(op));
    }
    assert_string_equal(words.bytes + 1, expected);
    text_release(&words);
    ptxl_programs_free(programs);
}

static void expect_reading(reader *read, const char *text, const char *postfix)
{
    ptxl_programs *programs = create(columns);
    ptxl_error *error;
    harness_check(read(programs, text, strlen(text), NULL, &error), &error);
    expect_postfix(programs, postfix);
}

static void text_becomes_postfix(void **state)
{
    (void)state;
    expect_reading(ptxl_programs_add_formulas, "\xef\xbb\xbf# law\r\n\r\n `mass (kg)` * speed**2 / -2 # half\r\n",
                   "mass (kg) speed square mul -2 div");
    expect_reading(ptxl_programs_add_formulas, "x \u2212 2\u00a0\u00d7 y", "x 2 y mul sub");
    expect_reading(ptxl_programs_add_formulas, "(0 < x < 1) + (y < x < 2)",
                   "0 x keep0 less recall0 1 less and y x keep0 less recall0 2 less and add");
    expect_reading(ptxl_programs_add_tape,
                   "# c\n_0 var-x\n_1 const -2.5e0\nunused sin _0\n_2 ln _0\n_3 round _2\n_4 mod _3 _1 #",
                   "x log round_away -2.5 abs mod");
    expect_reading(ptxl_programs_add_tape, "a var-y\r\nb\tneg a\r\nc mul b b\r\nd compare c c\r\n",
                   "y neg keep0 recall0 mul keep0 recall0 compare");

    ptxl_programs *programs = create(columns);
    const ptxl_token prefix[] = {PTXL_OP_SUB, PTXL_OP_DIV,      PTXL_OP_VARIABLE,
                                 PTXL_OP_SIN, PTXL_OP_CONSTANT, PTXL_TOKEN(PTXL_OP_VARIABLE, 1),
                                 PTXL_OP_END, PTXL_OP_ADD};
    assert_int_equal(ptxl_programs_add_tokens(programs, prefix, COUNT_OF(prefix), PTXL_ORDER_PREFIX, NULL),
                     PTXL_ERROR_INPUT);
    assert_int_equal(ptxl_programs_add_constants(programs, &(double){7}, 1, NULL), PTXL_OK);
    assert_int_equal(ptxl_programs_add_tokens(programs, prefix, COUNT_OF(prefix), PTXL_ORDER_PREFIX, NULL), PTXL_OK);
    expect_postfix(programs, "x 7 sin div y sub");
}

static void a_set_takes_its_own_constants(void **state)
{
    (void)state;
    ptxl_programs *programs = create(columns);
    size_t count;
    assert_int_equal(ptxl_programs_add_constants(programs, (double[]){2, 3}, 2, NULL), PTXL_OK);
    const double *constants = ptxl_programs_constants(programs, &count);
    while (count < 1 << 17) {
        assert_int_equal(ptxl_programs_add_constants(programs, constants, count, NULL), PTXL_OK);
        constants = ptxl_programs_constants(programs, &count);
    }
    for (size_t i = 0; i < count; i++)
        assert_true(constants[i] == (i % 2 ? 3 : 2));
    assert_int_equal(ptxl_programs_add_constants(programs, constants, SIZE_MAX, NULL), PTXL_ERROR_LIMIT);
    ptxl_programs_free(programs);
}

static void expect_error(reader *read, const char *text, const char *words)
{
    ptxl_programs *programs = create(columns);
    ptxl_error *error;
    size_t constants;
    assert_int_not_equal(read(programs, text, strlen(text), "f", &error), PTXL_OK);
    if (!strstr(ptxl_error_text(error), words))
        fail_msg("'%.300s' lacks '%s'", ptxl_error_text(error), words);
    ptxl_programs_constants(programs, &constants);
    assert_int_equal(ptxl_programs_count(programs) + constants, 0);
    ptxl_error_free(error);
    ptxl_programs_free(programs);
}

static void errors_have_a_place_and_a_cause(void **state)
{
    (void)state;
    static const char *const formulas[][2] = {
        {"1\n2 * sped",
         "f:2:5: error: unknown variable 'sped'; the columns are x, y, `mass (kg)`, speed; did you mean 'speed'"},
        {"x +", "f:1:4: error: expected a number, a name or '(', but the line ends"},
        {"2 * (x + (y)", "f:1:5: error: this '(' is never closed"},
        {"x)", "f:1:2: error: this ')' closes nothing"},
        {"2x", "f:1:2: error: expected an operator, not 'x'; write * to multiply"},
        {"x(2)", "'x' is a variable, not a function"},
        {"x^2", "write ** for a power"},
        {"y = x", "only the right side"},
        {"1,5 * x", "decimal point"},
        {"np.sqr(x)", "unknown function 'sqr'; did you mean 'sqrt'"},
        {"sin x", "'(' must follow"},
        {"atan2(x)", "atan2 takes 2 arguments"},
        {"sin(x, y)", "f:1:6: error: too many arguments"},
        {"x if y", "expected 'else'"},
        {"`mass", "which nothing closes"},
        {"x \x01", "control character 0x01"},
    };
    static const char *const tapes[][2] = {
        {"a var-x\nb add a c", "f:2:9: error: no line before this one defines 'c'"},
        {"a var-x\nb add a", "add takes two operands"},
        {"a var-x\nb neg a a", "f:2:9: error: too many operands"},
        {"a const 1,5", "const needs a number"},
        {"a const\n5", "const needs a number"},
        {"a var-z", "unknown variable 'z'"},
        {"a sqare b", "did you mean 'square'"},
        {"a", "expected an operation"},
        {"# nothing", "no values"},
    };
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        expect_error(ptxl_programs_add_formulas, formulas[i][0], formulas[i][1]);
    for (size_t i = 0; i < COUNT_OF(tapes); i++)
        expect_error(ptxl_programs_add_tape, tapes[i][0], tapes[i][1]);
}

static struct text repeat(const char *before, const char *middle, const char *after, size_t times)
{
    struct text text = {0};
    for (size_t i = 0; i < 2 * times + 1; i++)
        text_put(&text, i < times ? before : i == times ? middle : after);
    return text;
}

static void limits_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after, *words;
        size_t most;
    } limits[] = {{"(", ")", "nesting 1000 deep", PTXL_MAX_NESTING},
                  {"-", "", "nesting 1000 deep", PTXL_MAX_NESTING},
                  {"x or x and x | x & x + x * sin(", ")", "deeper than the limit of 4096", (PTXL_MAX_DEPTH - 1) / 6},
                  {"x+", "", "limited to 4194304 tokens", PTXL_MAX_TOKENS / 2 - 1}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct text text = repeat(limits[i].before, "x", limits[i].after, limits[i].most);
        ptxl_programs *programs = create(NULL);
        assert_int_equal(ptxl_programs_add_formulas(programs, text.bytes, text.size, NULL, NULL), PTXL_OK);
        ptxl_programs_free(programs);
        text_release(&text);
        text = repeat(limits[i].before, "x", limits[i].after, limits[i].most + 1);
        expect_error(ptxl_programs_add_formulas, text.bytes, limits[i].words);
        text_release(&text);
    }
}

/* Taken in the order written, its stack would be as deep as the tape is long. */
static void a_long_chain_in_a_tape_stays_shallow(void **state)
{
    (void)state;
    struct text tape = {0};
    text_put(&tape, "x var-x\nv0 var-y\n");
    for (int i = 1; i < 3 * PTXL_MAX_DEPTH; i++)
        text_format(&tape, "s sin x\nv%d %s s v%d\n", i, i % 2 ? "sub" : "min", i - 1);
    ptxl_programs *programs = create(NULL);
    assert_int_equal(ptxl_programs_add_tape(programs, tape.bytes, tape.size, NULL, NULL), PTXL_OK);
    ptxl_programs_free(programs);
    text_release(&tape);
}

static const char sample[] =
    "Piecewise((x**2, 0 < y <= 1), (where(x, -1e3, min(x, y, 2)), True)) if not z else log(x, 2)";
static const char sample_tape[] = "a var-x\nb const 2\nc mod a b\nd sub c c\ne sqrt d\n";

static void damaged_text_is_read_or_refused(void **state)
{
    (void)state;
    struct random random = {1};
    ptxl_programs *programs = create(NULL);
    for (int trial = 0; trial < 20000; trial++) {
        char text[sizeof sample];
        size_t size = (size_t)(stpcpy(text, trial % 2 ? sample : sample_tape) - text);
        for (int hit = 0; hit < 1 + trial % 3; hit++) {
            uint64_t bits = random_next(&random);
            text[bits % size] = bits >> 16 & 7 ? text[(bits >> 24) % size] : (char)(bits >> 24);
        }
        ptxl_status status =
            (trial % 2 ? ptxl_programs_add_formulas : ptxl_programs_add_tape)(programs, text, size, NULL, NULL);
        assert_true(status == PTXL_OK || status == PTXL_ERROR_INPUT);
    }
    assert_true(ptxl_programs_count(programs) > 100);
    ptxl_programs_free(programs);
}

static ptxl_status read_everything(void *unused)
{
    (void)unused;
    ptxl_programs *programs;
    ptxl_status status = ptxl_programs_create(NULL, &programs, NULL);
    if (!status)
        status = ptxl_programs_add_formulas(programs, sample, strlen(sample), NULL, NULL);
    if (!status)
        status = ptxl_programs_add_tape(programs, sample_tape, strlen(sample_tape), NULL, NULL);
    if (!status)
        status = ptxl_programs_add_tokens(programs, &(ptxl_token){PTXL_OP_VARIABLE}, 1, PTXL_ORDER_PREFIX, NULL);
    ptxl_programs_free(programs);
    return status;
}

static void running_out_of_memory_is_reported(void **state)
{
    (void)state;
    assert_true(fail_each_allocation(read_everything, NULL) > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_becomes_postfix),
        cmocka_unit_test(a_set_takes_its_own_constants),
        cmocka_unit_test(errors_have_a_place_and_a_cause),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(a_long_chain_in_a_tape_stays_shallow),
        cmocka_unit_test(damaged_text_is_read_or_refused),
        cmocka_unit_test(running_out_of_memory_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
