/* MUFU, the approximate functions. */
#include "base/numbers.h"
#include "emulator/quadratics.h"
#include "emulator/values.h"

#include <math.h>

/* The high word of an f64. */
static const struct float_format upper_word = {11, 20, false};

static double exact(enum ir_op op, double x)
{
    switch (op) {
    case IR_OP_RCP: return 1 / x;
    case IR_OP_RSQRT: return 1 / sqrt(x);
    case IR_OP_SQRT: return sqrt(x);
    case IR_OP_SIN: return x == 0 ? x : sin(2 * M_PI * remainder(x, 1)); /* These two take turns, not radians. */
    case IR_OP_COS: return cos(2 * M_PI * remainder(x, 1));
    case IR_OP_LG2: return log2(x);
    case IR_OP_EX2: return exp2(x);
    default: return tanh(x);
    }
}

/* ---- The reciprocal and the roots, to the hardware's last bit ---- */

enum { FRACTION_BITS = 23, PIECE_BITS = 17 };

/* The hardware's squarer leaves out the partial products below this weight. */
static int64_t short_square(uint32_t x)
{
    enum { LOWEST = 19 };
    int64_t square = 0;
    for (unsigned i = LOWEST / 2; i < PIECE_BITS; i++) {
        uint64_t below = x & ((1U << i) - 1);
        uint64_t row = ((UINT64_C(1) << 2 * i) + (below << (i + 1))) >> LOWEST << LOWEST;
        square += x >> i & 1 ? (int64_t)row : 0;
    }
    return square;
}

/* `position` has the piece's number above PIECE_BITS bits of place within it. `bias` is in 2^-17 of a last place. */
static uint32_t interpolate(const struct quadratic *pieces, uint32_t position, int32_t bias)
{
    const struct quadratic *piece = &pieces[position >> PIECE_BITS];
    uint32_t x = position & ((1U << PIECE_BITS) - 1);
    int64_t sum = ((int64_t)piece->constant << (PIECE_BITS - 2)) + (int64_t)piece->linear * x +
                  piece->square * (short_square(x) >> (PIECE_BITS + 1));
    return (uint32_t)((sum + bias) >> PIECE_BITS);
}

/* Of a number that is finite and not zero, and for a root positive. */
static struct real interpolated(enum ir_op op, double x)
{
    int exponent;
    uint32_t fraction = (uint32_t)(f64_bits(frexp(x, &exponent)) >> 29) & ((1U << FRACTION_BITS) - 1);
    exponent--;
    uint32_t position = (uint32_t)(exponent & 1) << FRACTION_BITS | fraction;
    struct real result = {.kind = REAL_FINITE, .negative = x < 0};
    if (op == IR_OP_RCP) {
        result.significand = interpolate(emulator_reciprocals, fraction << 1, 8092);
        result.exponent = -exponent - FRACTION_BITS - 1;
    } else if (op == IR_OP_RSQRT) {
        result.significand = position ? interpolate(emulator_reciprocal_roots, position, 32767) : 2 << FRACTION_BITS;
        result.exponent = -(exponent >> 1) - FRACTION_BITS - 1;
    } else {
        result.significand = interpolate(emulator_roots, position, 32767);
        result.exponent = (exponent >> 1) - FRACTION_BITS;
    }
    return result;
}

static uint64_t approximation(const struct variant *variant, uint64_t a)
{
    const struct ir_opcode *opcode = &variant->opcode;
    struct float_format format = opcode->type == IR_F64 ? upper_word : format_of(opcode->type),
                        wide = format_of(IR_F64);
    bool flush = opcode->type != IR_F16 && opcode->op != IR_OP_TANH;
    a = low_bits(a, MIN(ir_types[opcode->type].bits, 32));
    struct real x = real_from_float(format, flush ? float_flush(format, a) : a);
    double source = as_f64(real_to_float(x, wide, ROUND_NEAREST_EVEN));
    struct real result = real_from_float(wide, f64_bits(exact(opcode->op, source)));
    if (x.kind == REAL_FINITE && result.kind == REAL_FINITE &&
        (opcode->op == IR_OP_RCP || opcode->op == IR_OP_RSQRT || opcode->op == IR_OP_SQRT))
        result = interpolated(opcode->op, source);
    return float_result(result, format, opcode->type == IR_F64 ? ROUND_TOWARD_ZERO : ROUND_NEAREST_EVEN, flush);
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
