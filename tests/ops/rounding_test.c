/* Holds float arithmetic, in every format and rounding mode, to MPFR. */
#include "base/random.h"
#include "machine/arithmetic_parts.h"

#include <math.h>
#include <mpfr.h>
#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

enum { ROUNDS = 4000 };

struct trial {
    struct random random;
    unsigned variants;
    mpfr_t sources[3];
};

/* By the format's definition, not through the code under test. */
static double decoded(enum ir_type type, uint64_t bits)
{
    if (type == IR_F64)
        return as_f64(bits);
    if (type != IR_F16)
        return as_f32(type == IR_BF16 ? bits << 16 : bits);
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* Sparse, dense and nearby bit patterns make ties, carries, cancellation and subnormals common. */
static uint64_t random_operand(struct random *random, unsigned bits, uint64_t previous)
{
    uint64_t kind = random_next(random), value = random_next(random), other = random_next(random);
    unsigned shift = kind / 8 % bits;
    const uint64_t choices[8] = {value,
                                 value & other,
                                 value | other,
                                 value << shift,
                                 low_bits(value, bits) >> shift,
                                 previous ^ low_bits(value, shift + 1),
                                 ~previous,
                                 previous ^ (UINT64_C(1) << (bits - 1)) ^ value % 4};
    return low_bits(choices[kind % 8], bits);
}

static int apply(enum ir_op op, mpfr_t result, mpfr_t *sources, mpfr_rnd_t mode)
{
    switch (op) {
    case IR_OP_ADD: return mpfr_add(result, sources[0], sources[1], mode);
    case IR_OP_SUB: return mpfr_sub(result, sources[0], sources[1], mode);
    case IR_OP_MUL: return mpfr_mul(result, sources[0], sources[1], mode);
    case IR_OP_FMA: return mpfr_fma(result, sources[0], sources[1], sources[2], mode);
    case IR_OP_DIV: return mpfr_div(result, sources[0], sources[1], mode);
    case IR_OP_RCP: return mpfr_ui_div(result, 1, sources[0], mode);
    case IR_OP_SQRT: return mpfr_sqrt(result, sources[0], mode);
    default: return mpfr_set(result, sources[0], mode);
    }
}

static double reference(const struct ir_opcode *opcode, mpfr_t *sources)
{
    struct float_format format = format_of(opcode->type);
    mpfr_rnd_t mode = ir_has(opcode, IR_MOD_RZ)   ? MPFR_RNDZ
                      : ir_has(opcode, IR_MOD_RM) ? MPFR_RNDD
                      : ir_has(opcode, IR_MOD_RP) ? MPFR_RNDU
                                                  : MPFR_RNDN;
    mpfr_t result;
    mpfr_init2(result, format.fraction_bits + 1);
    int inexact = apply(opcode->op, result, sources, mode);
    mpfr_exp_t lowest = mpfr_get_emin(), highest = mpfr_get_emax(), limit = 1 << (format.exponent_bits - 1);
    mpfr_set_emin(3 - limit - format.fraction_bits);
    mpfr_set_emax(limit);
    mpfr_subnormalize(result, mpfr_check_range(result, inexact, mode), mode);
    mpfr_set_emin(lowest);
    mpfr_set_emax(highest);
    double value = mpfr_get_d(result, MPFR_RNDN);
    mpfr_clear(result);
    return value;
}

static void check_once(struct trial *trial, const struct ir_opcode *opcode)
{
    struct arithmetic_operands operands = {0};
    enum ir_type from = opcode->source_type;
    for (unsigned i = 1; i < opcode->rule_count; i++) {
        uint64_t bits = operands.values[i] =
            random_operand(&trial->random, ir_types[from].bits, operands.values[i - 1]);
        if (ir_is_float(from))
            mpfr_set_d(trial->sources[i - 1], decoded(from, bits), MPFR_RNDN);
        else if (ir_is_signed(from))
            mpfr_set_si(trial->sources[i - 1], sign_extend(bits, ir_types[from].bits), MPFR_RNDN);
        else
            mpfr_set_ui(trial->sources[i - 1], bits, MPFR_RNDN);
    }
    arithmetic_select(opcode)(opcode, &operands);
    double got = decoded(opcode->type, operands.values[0]), expected = reference(opcode, trial->sources);
    if (isnan(expected) ? !isnan(got) : f64_bits(got) != f64_bits(expected))
        fail_msg("%s %#lx %#lx %#lx gives %a, not %a", opcode->spelling, operands.values[1], operands.values[2],
                 operands.values[3], got, expected);
}

/* Takes the variants that IEEE 754 defines: one float, and no modifier but its rounding. */
static void check_variant(void *user, const struct ir_opcode *opcode)
{
    struct trial *trial = user;
    if (!ir_is_float(opcode->type) || opcode->type == IR_TF32 || ir_types[opcode->type].elements > 1 ||
        opcode->choice[IR_GROUP_FLAG] || opcode->choice[IR_GROUP_ROUNDING] > IR_MOD_RP)
        return;
    trial->variants++;
    for (int round = 0; round < ROUNDS; round++)
        check_once(trial, opcode);
}

static void results_are_correctly_rounded(void **state)
{
    (void)state;
    static const enum ir_op ops[] = {IR_OP_ADD, IR_OP_SUB, IR_OP_MUL,  IR_OP_FMA,
                                     IR_OP_DIV, IR_OP_RCP, IR_OP_SQRT, IR_OP_CVT};
    struct trial trial = {.random = {1}};
    mpfr_inits2(64, trial.sources[0], trial.sources[1], trial.sources[2], NULL);
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        trial.variants = 0;
        ir_opcode_enumerate(ops[i], check_variant, &trial);
        assert_true(trial.variants >= 8);
    }
    mpfr_clears(trial.sources[0], trial.sources[1], trial.sources[2], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_are_correctly_rounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
