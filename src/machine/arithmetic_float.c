/* Float arithmetic in every format and rounding mode. */
#include "machine/arithmetic_parts.h"

#include <math.h>

/* ---- Finishing a result ---- */

uint64_t float_result(struct real value, struct float_format format, enum rounding rounding, bool flush)
{
    if (flush && real_is_tiny(value, format, rounding))
        value.kind = REAL_ZERO;
    return real_to_float(value, format, rounding);
}

uint64_t float_clamp(const struct ir_opcode *opcode, struct float_format format, uint64_t bits)
{
    uint64_t sign = bits & float_sign(format);
    if (float_is_nan(format, bits))
        return ir_has(opcode, IR_MOD_SAT) ? 0 : bits;
    if (sign && (ir_has(opcode, IR_MOD_SAT) || ir_has(opcode, IR_MOD_RELU)))
        return 0;
    if (ir_has(opcode, IR_MOD_SAT) && bits > float_one(format))
        return float_one(format);
    if (ir_has(opcode, IR_MOD_SATFINITE) && float_magnitude(format, bits) > float_largest(format))
        return sign | float_largest(format);
    return bits;
}

uint64_t float_nan_result(struct float_format format, const uint64_t *sources, unsigned count)
{
    const uint64_t quiet = UINT64_C(1) << 51;
    if (format.fraction_bits != 52)
        return float_nan(format);
    for (unsigned i = 1; i <= count; i++)
        if (float_is_nan(format, sources[i % count]))
            return sources[i % count] | quiet;
    return float_sign(format) | float_infinity(format) | quiet;
}

/* ---- Results that need no rounding ---- */

uint64_t float_extremum(struct float_format format, bool maximum, uint64_t a, uint64_t b)
{
    if (float_is_nan(format, a))
        return float_is_nan(format, b) ? float_nan_result(format, &b, 1) : b;
    if (float_is_nan(format, b))
        return a;
    return (float_rank(format, a) > float_rank(format, b)) == maximum ? a : b;
}

static uint64_t extremum(const struct ir_opcode *opcode, struct float_format format, uint64_t a, uint64_t b)
{
    bool maximum = opcode->op == IR_OP_MAX;
    if (ir_has(opcode, IR_MOD_PROPAGATE_NAN) && (float_is_nan(format, a) || float_is_nan(format, b)))
        return float_nan(format);
    if (!ir_has(opcode, IR_MOD_XORSIGN))
        return float_extremum(format, maximum, a, b);
    uint64_t result = float_extremum(format, maximum, float_magnitude(format, a), float_magnitude(format, b));
    return float_is_nan(format, result) ? result : result | ((a ^ b) & float_sign(format));
}

/* ---- Approximate functions: the host's double-precision ones are far inside the ISA's bounds ---- */

static double approximate(enum ir_op op, double x)
{
    switch (op) {
    case IR_OP_RCP: return 1 / x;
    case IR_OP_RSQRT: return 1 / sqrt(x);
    case IR_OP_SIN: return sin(x);
    case IR_OP_COS: return cos(x);
    case IR_OP_LG2: return log2(x);
    case IR_OP_EX2: return exp2(x);
    default: return tanh(x);
    }
}

static struct real approximate_real(enum ir_op op, struct real x)
{
    struct float_format wide = format_of(IR_F64);
    return real_from_float(wide, f64_bits(approximate(op, as_f64(real_to_float(x, wide, ROUND_NEAREST_EVEN)))));
}

/* rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 read and write the upper word alone. */
static uint64_t approximate_upper_word(enum ir_op op, uint64_t a)
{
    const struct float_format upper = {11, 20, false};
    struct real result = approximate_real(op, real_from_float(upper, float_flush(upper, a >> 32)));
    return float_result(result, upper, ROUND_NEAREST_EVEN, true) << 32;
}

/* div.approx multiplies by a reciprocal, which is flushed to zero when the divisor exceeds 2^126. */
static struct real divide_approximately(struct float_format format, struct real a, struct real b)
{
    struct real reciprocal = real_divide(real_from_integer(1, false), b);
    if (!real_is_tiny(reciprocal, format, ROUND_NEAREST_EVEN))
        return real_divide(a, b);
    return real_multiply(a, real_from_integer(0, b.negative));
}

/* ---- Results that are rounded ---- */

static struct real unrounded(const struct ir_opcode *opcode, struct float_format format, const uint64_t *sources)
{
    enum rounding rounding = rounding_of(opcode);
    struct real a = real_from_float(format, sources[0]), b = real_from_float(format, sources[1]);
    switch (opcode->op) {
    case IR_OP_ADD: return real_add(a, b, rounding);
    case IR_OP_SUB: b.negative = !b.negative; return real_add(a, b, rounding);
    case IR_OP_MUL: return real_multiply(a, b);
    case IR_OP_MAD:
    case IR_OP_FMA: return real_add(real_multiply(a, b), real_from_float(format, sources[2]), rounding);
    case IR_OP_DIV: return ir_has(opcode, IR_MOD_APPROX) ? divide_approximately(format, a, b) : real_divide(a, b);
    case IR_OP_RCP: return real_divide(real_from_integer(1, false), a);
    case IR_OP_SQRT: return real_square_root(a);
    case IR_OP_ABS: a.negative = false; return a;
    case IR_OP_NEG: a.negative = !a.negative; return a;
    default: return approximate_real(opcode->op, a);
    }
}

static uint64_t compute_element(const struct ir_opcode *opcode, const uint64_t *packed_sources, unsigned index)
{
    struct float_format format = format_of(opcode->type);
    bool flush = ir_has(opcode, IR_MOD_FTZ);
    unsigned count = opcode->rule_count - 1U;
    uint64_t sources[IR_MAX_OPERANDS] = {0};
    for (unsigned i = 0; i < count; i++) {
        sources[i] = element(opcode->type, packed_sources[i], index);
        if (flush)
            sources[i] = float_flush(format, sources[i]);
    }
    if (opcode->op == IR_OP_MIN || opcode->op == IR_OP_MAX)
        return extremum(opcode, format, sources[0], sources[1]);
    struct real value = unrounded(opcode, format, sources);
    if (opcode->op == IR_OP_DIV && float_is_nan(format, sources[0]))
        count = 1; /* Division prefers its first source's NaN. */
    return float_clamp(opcode, format,
                       value.kind == REAL_NAN ? float_nan_result(format, sources, count)
                                              : float_result(value, format, rounding_of(opcode), flush));
}

void arithmetic_float(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < ir_types[opcode->type].elements; i++)
        result |= compute_element(opcode, operands->values + 1, i) << i * element_bits(opcode->type);
    operands->values[0] = result;
}

VALUE_FUNCTION(upper_word, approximate_upper_word(opcode->op, a))
VALUE_FUNCTION(copy_sign, (a & float_sign(format_of(type))) | float_magnitude(format_of(type), b))

arithmetic_function *arithmetic_select_float(const struct ir_opcode *opcode)
{
    if (opcode->op == IR_OP_COPYSIGN)
        return copy_sign;
    if (opcode->type == IR_F64 && ir_has(opcode, IR_MOD_FTZ))
        return upper_word;
    arithmetic_function *fast = arithmetic_select_host_float(opcode);
    return fast ? fast : arithmetic_float;
}
