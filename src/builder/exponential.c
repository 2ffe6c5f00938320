/* Exponentials, logarithms, powers, and the hyperbolic functions that are made of them. */
#include "builder/maths.h"

#include <math.h>

/* A number held as a sum, to about twice the precision. A `low` whose id is 0 is none. */
struct pair {
    ptxl_value high, low;
};

/* |x| must be at least |y|, or x zero. */
static struct pair exact_sum(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    ptxl_value sum = ADD(x, y);
    return (struct pair){sum, ADD(SUB(x, sum), y)};
}

static struct pair exact_product(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    ptxl_value product = MUL(x, y);
    return (struct pair){product, FMA(x, y, NEG(product))};
}

static ptxl_value approximate(ptxl_builder *b, const char *stem, ptxl_value x)
{
    return builder_typed(b, stem, &x, 1);
}

/* ---- Exponentials ---- */

static ptxl_value power_of_two(ptxl_builder *b, const struct float_format *format, ptxl_value exponent)
{
    return BITS_AS(format->type, SHL(CONVERT(format->integer, ADD(exponent, format->bias)), format->fraction_bits));
}

/* x × 2^exponent, in two steps so that it can overflow or become subnormal. */
static ptxl_value scale(ptxl_builder *b, ptxl_value x, ptxl_value exponent)
{
    const struct float_format *format = format_of(x);
    ptxl_value half = SHR(exponent, 1);
    return MUL(MUL(x, power_of_two(b, format, half)), power_of_two(b, format, SUB(exponent, half)));
}

/* NaN passes through. */
static ptxl_value clamp(ptxl_builder *b, ptxl_value x, double least, double most)
{
    return SELECT(LT(x, least), least, SELECT(GT(x, most), most, x));
}

/* Gives r, which is at most ln(2)/2 in size, where x = r + *exponent × ln 2. Its two parts may overlap. */
static struct pair reduce(ptxl_builder *b, struct pair x, ptxl_value *exponent)
{
    const struct float_format *format = format_of(x.high);
    ptxl_value bounded = clamp(b, x.high, format->exp_least, format->exp_most);
    ptxl_value count = maths_round_product(b, bounded, format->log2_e[0], exponent);
    ptxl_value high = FMA(count, -format->ln2[0], bounded);
    if (!x.low.id)
        return (struct pair){.high = FMA(count, -format->ln2[1], high)};
    return (struct pair){high, FMA(count, -format->ln2[1], SELECT(EQ(bounded, x.high), x.low, 0))};
}

/* e^r - 1 - r + addend. */
static ptxl_value exp_tail(ptxl_builder *b, ptxl_value r, ptxl_value addend)
{
    return FMA(MUL(r, r), maths_polynomial(b, &format_of(r)->exp, r), addend);
}

/* e^x × 2^shift. */
static ptxl_value shifted_exp(ptxl_builder *b, ptxl_value x, int shift)
{
    if (maths_is_fast(b, x))
        return approximate(b, "ex2.approx.ftz", shift ? FMA(x, M_LOG2E, shift) : MUL(x, M_LOG2E));
    ptxl_value exponent, r = reduce(b, (struct pair){.high = x}, &exponent).high;
    return scale(b, ADD(exp_tail(b, r, r), 1), shift ? ADD(exponent, shift) : exponent);
}

/* Nearly correctly rounded, so that a power whose answer is exact comes out exactly. */
static ptxl_value exp_of_pair(ptxl_builder *b, struct pair x)
{
    ptxl_value exponent;
    struct pair parts = reduce(b, x, &exponent), r = exact_sum(b, parts.high, parts.low);
    struct pair head = exact_sum(b, NUMBER(type_of(r.high), 1), r.high);
    return scale(b, ADD(head.high, exp_tail(b, r.high, FMA(r.low, head.high, head.low))), exponent);
}

static ptxl_value exp_base_two(ptxl_builder *b, ptxl_value x)
{
    if (maths_is_fast(b, x))
        return approximate(b, "ex2.approx.ftz", x);
    const struct float_format *format = format_of(x);
    ptxl_value exponent, bounded = clamp(b, x, format->exp_least * M_LOG2E, format->exp_most * M_LOG2E);
    ptxl_value fraction = SUB(bounded, maths_round_product(b, bounded, 1, &exponent));
    ptxl_value r = FMA(fraction, format->ln2[0], MUL(fraction, format->ln2[1]));
    return scale(b, ADD(exp_tail(b, r, r), 1), exponent);
}

static ptxl_value exp_minus_one(ptxl_builder *b, ptxl_value x)
{
    ptxl_value exponent, r = reduce(b, (struct pair){.high = clamp(b, x, -40, INFINITY)}, &exponent).high;
    /* Half of the answer, since 2^exponent itself may overflow where the answer does not. */
    ptxl_value small = exp_tail(b, r, r), half = scale(b, NUMBER(type_of(x), 0.5), exponent);
    ptxl_value large = SELECT(EQ(half, INFINITY), half, MUL(FMA(half, small, SUB(half, 0.5)), 2));
    return SELECT(EQ(x, 0), x, SELECT(EQ(exponent, 0), small, large));
}

/* ---- Logarithms ---- */

/* Gives m, from 1/√2 to √2, where x = m × 2^*exponent. */
static ptxl_value split_exponent(ptxl_builder *b, ptxl_value x, ptxl_value *exponent)
{
    const struct float_format *format = format_of(x);
    ptxl_value subnormal = LT(x, ldexp(1, 1 - format->bias));
    ptxl_value bits = BITS_AS(format->integer, SELECT(subnormal, MUL(x, 0x1p60), x));
    ptxl_value count = SHR(SUB(bits, BITS_AS(format->integer, NUMBER(format->type, M_SQRT1_2))), format->fraction_bits);
    ptxl_value whole = CONVERT(format->type, CONVERT(PTXL_S32, count));
    *exponent = SELECT(subnormal, SUB(whole, 60), whole);
    return BITS_AS(format->type, SUB(bits, SHL(count, format->fraction_bits)));
}

/* 2 atanh(s), which is 2s + s³ (2/3 + s² P(s²)). A power multiplies its error, so there the cube is a pair too. */
static struct pair double_atanh(ptxl_builder *b, struct pair s, bool for_power)
{
    const struct float_format *format = format_of(s.high);
    ptxl_value twice = MUL(s.high, 2), z = MUL(s.high, s.high), tail = maths_polynomial(b, &format->log, z);
    if (!for_power)
        return (struct pair){twice, FMA(MUL(s.high, z), FMA(z, tail, format->two_thirds[0]), MUL(s.low, 2))};
    struct pair cube = exact_product(b, z, s.high);
    cube.low = FMA(FMA(s.high, s.high, NEG(z)), s.high, cube.low);
    struct pair factor = exact_sum(b, NUMBER(format->type, format->two_thirds[0]), FMA(z, tail, format->two_thirds[1]));
    struct pair term = exact_product(b, cube.high, factor.high), sum = exact_sum(b, twice, term.high);
    ptxl_value low = FMA(cube.high, factor.low, FMA(cube.low, factor.high, term.low));
    return (struct pair){sum.high, ADD(sum.low, FMA(s.low, FMA(z, FMA(z, 2, 2), 2), low))};
}

/* Meaningful for a finite x above 0. */
static struct pair log_pair(ptxl_builder *b, ptxl_value x, bool for_power)
{
    const struct float_format *format = format_of(x);
    ptxl_value exponent, m = split_exponent(b, x, &exponent), f = SUB(m, 1), inverse = UNARY(RECIPROCAL, ADD(m, 1));
    ptxl_value s = MUL(f, inverse), residual = FMA(NEG(s), f, FMA(s, -2, f));
    struct pair part = double_atanh(b, (struct pair){s, MUL(residual, inverse)}, for_power);
    struct pair sum = exact_sum(b, MUL(exponent, format->ln2[0]), part.high);
    return exact_sum(b, sum.high, ADD(FMA(exponent, format->ln2[1], part.low), sum.low));
}

static ptxl_value with_log_edges(ptxl_builder *b, ptxl_value x, ptxl_value usual)
{
    return SELECT(GT(x, 0), SELECT(LT(x, INFINITY), usual, x), SELECT(EQ(x, 0), -INFINITY, NUMBER(type_of(x), NAN)));
}

static ptxl_value logarithm(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    if (maths_is_fast(b, x)) {
        ptxl_value binary = approximate(b, "lg2.approx.ftz", x);
        return op == PTXL_OP_LOG2 ? binary : MUL(binary, op == PTXL_OP_LOG ? M_LN2 : M_LN2 / M_LN10);
    }
    struct pair natural = log_pair(b, x, false);
    if (op == PTXL_OP_LOG)
        return with_log_edges(b, x, natural.high);
    const double *factor = op == PTXL_OP_LOG2 ? format_of(x)->log2_e : format_of(x)->log10_e;
    return with_log_edges(b, x,
                          FMA(natural.high, factor[0], FMA(natural.low, factor[0], MUL(natural.high, factor[1]))));
}

/* log(1 + x) is the log of that sum as rounded, plus what the rounding lost over the sum. */
static ptxl_value log_one_plus(ptxl_builder *b, ptxl_value x)
{
    ptxl_value sum = ADD(x, 1), lost = SUB(x, SUB(sum, 1));
    struct pair natural = log_pair(b, sum, false);
    ptxl_value usual = ADD(natural.high, FMA(lost, UNARY(RECIPROCAL, sum), natural.low));
    return SELECT(EQ(sum, 1), x, with_log_edges(b, sum, usual));
}

/* ---- Powers ---- */

static ptxl_value positive_power(ptxl_builder *b, ptxl_value x, struct pair y)
{
    if (maths_is_fast(b, x))
        return approximate(b, "ex2.approx.ftz", MUL(y.high, approximate(b, "lg2.approx.ftz", x)));
    struct pair natural = log_pair(b, x, true), product = exact_product(b, y.high, with_log_edges(b, x, natural.high));
    product.low = FMA(y.high, natural.low, y.low.id ? FMA(y.low, natural.high, product.low) : product.low);
    return exp_of_pair(b, product);
}

ptxl_value maths_pow(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    ptxl_value size = ABS(x), result = positive_power(b, size, (struct pair){.high = y}), half = MUL(y, 0.5);
    ptxl_value whole = EQ(UNARY(TRUNC, y), y), odd = AND(whole, NE(UNARY(TRUNC, half), half));
    result = SELECT(AND(odd, maths_sign_bit(b, x)), NEG(result), result);
    result = SELECT(AND(NOT(whole), AND(LT(x, 0), LT(size, INFINITY))), NAN, result);
    return SELECT(OR(OR(EQ(y, 0), EQ(x, 1)), AND(EQ(size, 1), EQ(ABS(y), INFINITY))), 1, result);
}

static ptxl_value cube_root(ptxl_builder *b, ptxl_value x)
{
    const double *two_thirds = format_of(x)->two_thirds;
    struct pair third = {NUMBER(type_of(x), two_thirds[0] / 2), NUMBER(type_of(x), two_thirds[1] / 2)};
    return BINARY(COPYSIGN, positive_power(b, ABS(x), third), x);
}

/* ---- Hyperbolic functions, of a size from 0 up ---- */

static ptxl_value hyperbolic_sine(ptxl_builder *b, ptxl_value size)
{
    ptxl_value t = exp_minus_one(b, size);
    return SELECT(GT(size, 20), shifted_exp(b, size, -1), MUL(ADD(t, DIV(t, ADD(t, 1))), 0.5));
}

static ptxl_value hyperbolic_cosine(ptxl_builder *b, ptxl_value size)
{
    ptxl_value half = shifted_exp(b, size, -1);
    return FMA(UNARY(RECIPROCAL, half), 0.25, half);
}

static ptxl_value hyperbolic_tangent(ptxl_builder *b, ptxl_value size)
{
    if (maths_is_fast(b, size))
        return FMA(UNARY(RECIPROCAL, ADD(shifted_exp(b, MUL(size, 2), 0), 1)), -2, 1);
    ptxl_value t = exp_minus_one(b, MUL(size, 2));
    return SELECT(GT(size, 20), 1, DIV(t, ADD(t, 2)));
}

/* log(1 + near), or for a large x, whose square may overflow, log(2x). */
static ptxl_value inverse_hyperbolic(ptxl_builder *b, ptxl_value x, ptxl_value near)
{
    ptxl_value large = GT(x, 0x1p28), result = log_one_plus(b, SELECT(large, SUB(x, 1), near));
    return SELECT(large, ADD(result, M_LN2), result);
}

static ptxl_value inverse_sine(ptxl_builder *b, ptxl_value size)
{
    ptxl_value root = UNARY(SQRT, FMA(size, size, 1));
    return inverse_hyperbolic(b, size, FMA(size, DIV(size, ADD(root, 1)), size));
}

static ptxl_value inverse_cosine(ptxl_builder *b, ptxl_value x)
{
    ptxl_value t = SELECT(LT(x, 1), NAN, SUB(x, 1));
    return inverse_hyperbolic(b, x, ADD(t, UNARY(SQRT, FMA(t, t, MUL(t, 2)))));
}

static ptxl_value inverse_tangent(ptxl_builder *b, ptxl_value size)
{
    return MUL(log_one_plus(b, DIV(MUL(size, 2), SELECT(GT(size, 1), NAN, SUB(1, size)))), 0.5);
}

ptxl_value maths_exponential(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    switch (op) {
    case PTXL_OP_EXP: return shifted_exp(b, x, 0);
    case PTXL_OP_EXP2: return exp_base_two(b, x);
    case PTXL_OP_EXPM1: return exp_minus_one(b, x);
    case PTXL_OP_LOG1P: return log_one_plus(b, x);
    case PTXL_OP_CBRT: return cube_root(b, x);
    case PTXL_OP_SINH: return BINARY(COPYSIGN, hyperbolic_sine(b, ABS(x)), x);
    case PTXL_OP_COSH: return hyperbolic_cosine(b, ABS(x));
    case PTXL_OP_TANH: return BINARY(COPYSIGN, hyperbolic_tangent(b, ABS(x)), x);
    case PTXL_OP_ASINH: return BINARY(COPYSIGN, inverse_sine(b, ABS(x)), x);
    case PTXL_OP_ACOSH: return inverse_cosine(b, x);
    case PTXL_OP_ATANH: return BINARY(COPYSIGN, inverse_tangent(b, ABS(x)), x);
    default: return logarithm(b, op, x);
    }
}
