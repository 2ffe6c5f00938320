/* Sine, cosine, tangent and their inverses. */
#include "builder/maths.h"

#include "base/numbers.h"
#include "builder/coefficients.h"

#include <math.h>

/* An angle is quarters × pi/2 + rest, give or take whole turns, and the rest is at most about pi/4 in size. */
struct angle {
    ptxl_value quarters, rest;
};

/* The 192 bits of 2/pi that matter to a number with this f64 exponent: higher ones add only whole turns. */
static void load_window(ptxl_builder *b, ptxl_value biased_exponent, ptxl_value window[3])
{
    static const uint64_t words[] = {TWO_OVER_PI_WORDS};
    ptxl_value first_bit = SUB(biased_exponent, 1075 - 62), shift = AND(first_bit, 63);
    ptxl_value table = builder_table(b, &b->pi_table, "two$over$pi", words, COUNT_OF(words));
    ptxl_value address = ELEMENT(table, SHR(first_bit, 6), sizeof *words);
    ptxl_value word = builder_load(b, "ld.const", PTXL_U64, address, 0);
    for (int i = 0; i < 3; i++) {
        ptxl_value next = builder_load(b, "ld.const", PTXL_U64, address, (i + 1) * (int)sizeof *words);
        window[i] = OR(SHL(word, shift), SHR(next, SUB(64, shift)));
        word = next;
    }
}

/* Payne and Hanek's method, for a finite f64 of 2^16 or more. */
static struct angle reduce_large(ptxl_builder *b, ptxl_value x)
{
    const double *half_pi = format_of(x)->half_pi;
    ptxl_value bits = BITS_AS(PTXL_U64, x), digits = OR(AND(bits, 0x1p52 - 1), 0x1p52), window[3];
    load_window(b, CONVERT(PTXL_U32, SHR(bits, 52)), window);
    ptxl_value carried = BINARY(MUL_HIGH, digits, window[2]), middle = FMA(digits, window[1], carried);
    ptxl_value top =
        ADD(FMA(digits, window[0], BINARY(MUL_HIGH, digits, window[1])), CONVERT(PTXL_U64, LT(middle, carried)));
    /* The top two bits count quarters. A fraction of a half or more is measured back from the next one. */
    ptxl_value high = OR(SHL(top, 2), SHR(middle, 62)), low = SHL(middle, 2), backward = GE(high, 0x1p63);
    high = SELECT(backward, NOT(high), high);
    low = SELECT(backward, NOT(low), low);
    ptxl_value head = MUL(CONVERT(PTXL_F64, SHR(high, 11)), 0x1p-53);
    ptxl_value tail = MUL(CONVERT(PTXL_F64, OR(SHL(high, 53), SHR(low, 11))), 0x1p-117);
    ptxl_value rest = FMA(head, half_pi[0], FMA(head, half_pi[1], MUL(tail, half_pi[0])));
    return (struct angle){CONVERT(PTXL_S32, SHR(ADD(top, 0x1p61), 62)), SELECT(backward, NEG(rest), rest)};
}

static struct angle reduce(ptxl_builder *b, ptxl_value size)
{
    const struct float_format *format = format_of(size);
    ptxl_value quarters, count = maths_round_product(b, size, M_2_PI, &quarters), rest = size;
    for (int piece = 0; piece < 3; piece++)
        rest = FMA(count, -format->half_pi[piece], rest);
    struct angle angle = {VARIABLE(quarters), VARIABLE(rest)};

    bool was_uniform = b->uniform;
    b->uniform = false;
    ptxl_build_if(b, AND(GT(size, format->reducible), LT(size, INFINITY)));
    struct angle large = reduce_large(b, CONVERT(PTXL_F64, size));
    ASSIGN(angle.quarters, large.quarters);
    ASSIGN(angle.rest, CONVERT(format->type, large.rest));
    ptxl_build_end(b);
    b->uniform = was_uniform;
    return angle;
}

/* x + x³ P(z), where z is x². */
static ptxl_value odd_series(ptxl_builder *b, const struct polynomial *polynomial, ptxl_value x, ptxl_value z)
{
    return FMA(MUL(x, z), maths_polynomial(b, polynomial, z), x);
}

static ptxl_value negate_if(ptxl_builder *b, ptxl_value condition, ptxl_value x)
{
    return SELECT(condition, NEG(x), x);
}

static ptxl_value circular(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    const struct float_format *format = format_of(x);
    struct angle angle = reduce(b, ABS(x));
    ptxl_value z = MUL(angle.rest, angle.rest), sine = odd_series(b, &format->sin, angle.rest, z);
    ptxl_value cosine = FMA(z, FMA(z, maths_polynomial(b, &format->cos, z), -0.5), 1);
    ptxl_value quarters = op == PTXL_OP_COS ? ADD(angle.quarters, 1) : angle.quarters, odd = NE(AND(quarters, 1), 0);
    ptxl_value result = SELECT(odd, cosine, sine), flip = odd;
    if (op == PTXL_OP_TAN)
        result = DIV(result, SELECT(odd, sine, cosine));
    else
        flip = NE(AND(quarters, 2), 0);
    return negate_if(b, op == PTXL_OP_COS ? flip : BINARY(XOR, flip, maths_sign_bit(b, x)), result);
}

static ptxl_value fast_circular(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    if (op == PTXL_OP_TAN)
        return DIV(UNARY(SIN, x), UNARY(COS, x));
    return builder_typed(b, op == PTXL_OP_SIN ? "sin.approx.ftz" : "cos.approx.ftz", &x, 1);
}

/* quarters × pi/2 - x. */
static ptxl_value back_from(ptxl_builder *b, int quarters, ptxl_value x)
{
    const double *half_pi = format_of(x)->half_pi;
    return SUB(quarters * half_pi[0], SUB(x, quarters * half_pi[1]));
}

/* The angle whose tangent is `ratio`, which is from 0 to 1, or if `steep` its inverse. */
static ptxl_value first_quadrant(ptxl_builder *b, ptxl_value ratio, ptxl_value steep)
{
    ptxl_value angle = odd_series(b, &format_of(ratio)->atan, ratio, MUL(ratio, ratio));
    return SELECT(steep, back_from(b, 1, angle), angle);
}

static ptxl_value arctangent(ptxl_builder *b, ptxl_value x)
{
    ptxl_value size = ABS(x), steep = GT(size, 1);
    return BINARY(COPYSIGN, first_quadrant(b, SELECT(steep, UNARY(RECIPROCAL, size), size), steep), x);
}

ptxl_value maths_atan2(ptxl_builder *b, ptxl_value y, ptxl_value x)
{
    ptxl_value across = ABS(x), up = ABS(y), steep = GT(up, across);
    ptxl_value ratio = DIV(SELECT(steep, across, up), SELECT(steep, up, across));
    /* Two zeros or two infinities have no ratio. */
    ratio = SELECT(EQ(up, across), CONVERT(type_of(x), NE(up, 0)), ratio);
    ptxl_value angle = first_quadrant(b, ratio, steep);
    return BINARY(COPYSIGN, SELECT(maths_sign_bit(b, x), back_from(b, 2, angle), angle), y);
}

/* Above a half, asin(x) is pi/2 - 2 asin(√((1 - x) / 2)). */
static ptxl_value arcsine_or_arccosine(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    ptxl_value size = ABS(x), outer = GT(size, 0.5), z = SELECT(outer, FMA(size, -0.5, 0.5), MUL(size, size));
    ptxl_value angle = odd_series(b, &format_of(x)->asin, SELECT(outer, UNARY(SQRT, z), size), z),
               twice = MUL(angle, 2);
    if (op == PTXL_OP_ASIN)
        return BINARY(COPYSIGN, SELECT(outer, back_from(b, 1, twice), angle), x);
    return SELECT(outer, SELECT(LT(x, 0), back_from(b, 2, twice), twice), back_from(b, 1, BINARY(COPYSIGN, angle, x)));
}

ptxl_value maths_trigonometric(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    if (op == PTXL_OP_ATAN)
        return arctangent(b, x);
    if (op == PTXL_OP_ASIN || op == PTXL_OP_ACOS)
        return arcsine_or_arccosine(b, op, x);
    return maths_is_fast(b, x) ? fast_circular(b, op, x) : circular(b, op, x);
}
