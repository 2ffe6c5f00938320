/* MUFU, the approximate functions. All but TANH give the hardware's bits. */
#include "base/numbers.h"
#include "emulator/curves.h"
#include "emulator/values.h"

#include <math.h>

enum { FRACTION_BITS = 23, FRACTION_MASK = (1 << FRACTION_BITS) - 1 };

/* The high word of an f64. */
static const struct float_format upper_word = {11, 20, false};

static double scaled(int64_t value, int exponent)
{
    return ldexp((double)value, exponent - CURVE_RESULT_BITS);
}

/* The fraction of a finite number other than zero, as an f32 has it. */
static uint32_t split(double x, int *exponent)
{
    double significand = frexp(x, exponent);
    --*exponent;
    return (uint32_t)(f64_bits(significand) >> (52 - FRACTION_BITS)) & FRACTION_MASK;
}

static double reciprocal(double x)
{
    if (!isnormal(x))
        return 1 / x;
    int exponent;
    uint32_t fraction = split(x, &exponent);
    return copysign(scaled(emulator_interpolate(&emulator_reciprocal, fraction << 1), -exponent - 1), x);
}

static double root(double x, bool inverted)
{
    if (!isnormal(x) || x < 0)
        return inverted ? 1 / sqrt(x) : sqrt(x);
    int exponent;
    uint32_t position = split(x, &exponent);
    position |= (uint32_t)(exponent & 1) << FRACTION_BITS;
    if (!inverted)
        return scaled(emulator_interpolate(&emulator_root, position), exponent >> 1);
    return position ? scaled(emulator_interpolate(&emulator_reciprocal_root, position), -(exponent >> 1) - 1)
                    : 1 / sqrt(x);
}

/* Here and below, the hardware negates by inverting bits. */
static double power(double x)
{
    if (!(fabs(x) < 128))
        return x < 0 ? 0 : x * INFINITY;
    int64_t fixed = (int64_t)ldexp(fabs(x), FRACTION_BITS);
    if (x < 0)
        fixed = fixed & FRACTION_MASK ? ~fixed : -fixed;
    return scaled(emulator_interpolate(&emulator_power, fixed & FRACTION_MASK), (int)(fixed >> FRACTION_BITS));
}

static double logarithm(double x)
{
    enum { LAST_PLACE = 16 };
    if (!isnormal(x) || x < 0 || x == 1)
        return log2(x);
    int exponent;
    int64_t sum = emulator_interpolate(&emulator_logarithm, split(x, &exponent)) & -LAST_PLACE;
    sum += exponent * (INT64_C(1) << CURVE_RESULT_BITS);
    return scaled(sum < 0 ? sum + LAST_PLACE : sum, 0);
}

/* The angle is in turns. */
static double wave(double x, bool cosine)
{
    if (!isfinite(x))
        return NAN;
    uint32_t fixed = (uint32_t)ldexp(fmod(fabs(x), 1), FRACTION_BITS + 2), quarter = (fixed >> FRACTION_BITS) + cosine;
    double magnitude = scaled(emulator_interpolate(&emulator_sine, (quarter & 1 ? ~fixed : fixed) & FRACTION_MASK), 0);
    return (quarter >> 1 & 1) != (!cosine && signbit(x)) ? -magnitude : magnitude;
}

/* The hardware's error reaches 2^-17, so this keeps only 15 bits. */
static double coarse_tanh(double x)
{
    return fabs(x) < 0x1p-7 ? x : as_f64(f64_bits(tanh(x)) & UINT64_MAX << (52 - 15));
}

static double evaluate(enum ir_op op, double x)
{
    switch (op) {
    case IR_OP_RCP: return reciprocal(x);
    case IR_OP_RSQRT:
    case IR_OP_SQRT: return root(x, op == IR_OP_RSQRT);
    case IR_OP_SIN:
    case IR_OP_COS: return wave(x, op == IR_OP_COS);
    case IR_OP_LG2: return logarithm(x);
    case IR_OP_EX2: return power(x);
    default: return coarse_tanh(x);
    }
}

static uint64_t approximation(const struct variant *variant, uint64_t a)
{
    const struct ir_opcode *opcode = &variant->opcode;
    struct float_format format = opcode->type == IR_F64 ? upper_word : format_of(opcode->type),
                        wide = format_of(IR_F64);
    bool flush = opcode->type != IR_F16 && opcode->op != IR_OP_TANH;
    a = low_bits(a, MIN(ir_types[opcode->type].bits, 32));
    struct real x = real_from_float(format, flush ? float_flush(format, a) : a);
    double y = evaluate(opcode->op, as_f64(real_to_float(x, wide, ROUND_NEAREST_EVEN)));
    struct real result = real_from_float(wide, f64_bits(opcode->type == IR_F16 && y >= 0x1p16 ? INFINITY : y));
    return float_result(result, format, ROUND_TOWARD_ZERO, flush);
}

LANE_ARITHMETIC(approximate, approximation(variant, a))

static REFINER(as_function)
{
    static const struct {
        const char *name;
        enum ir_op op;
        bool upper_word;
    } functions[] = {
        {"RCP", IR_OP_RCP, false},     {"RSQ", IR_OP_RSQRT, false}, {"SQRT", IR_OP_SQRT, false},
        {"SIN", IR_OP_SIN, false},     {"COS", IR_OP_COS, false},   {"LG2", IR_OP_LG2, false},
        {"EX2", IR_OP_EX2, false},     {"TANH", IR_OP_TANH, false}, {"RCP64H", IR_OP_RCP, true},
        {"RSQ64H", IR_OP_RSQRT, true},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (sass_has_modifier(instruction, functions[i].name)) {
            variant->opcode.op = functions[i].op;
            variant->opcode.type = functions[i].upper_word ? IR_F64 : variant->opcode.type;
        }
    }
    return !written[0] || variant->opcode.op == IR_OP_EX2 || variant->opcode.op == IR_OP_TANH;
}

const struct mnemonic emulator_functions[] = {
    {"MUFU", emulator_run_value, approximate, IR_OP_RCP, IR_F32, NULL, as_function},
    {0},
};
