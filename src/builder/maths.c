/* The simple float operators, and what the functions share. */
#include "builder/maths.h"

#include "builder/coefficients.h"
#include "formula/operators.h"

#include <math.h>
#include <string.h>

const struct float_format *format_of(ptxl_value x)
{
    static const struct float_format formats[] = {
        {PTXL_F32, PTXL_S32, 23, 127, -105, 90, 0x1p16, F32_COEFFICIENTS},
        {PTXL_F64, PTXL_S64, 52, 1023, -747, 711, 0x1p30, F64_COEFFICIENTS},
    };
    return &formats[type_of(x) == PTXL_F64];
}

bool maths_is_fast(const ptxl_builder *b, ptxl_value x)
{
    return b->fast_math && type_of(x) == PTXL_F32;
}

ptxl_value maths_polynomial(ptxl_builder *b, const struct polynomial *polynomial, ptxl_value x)
{
    ptxl_value sum = NUMBER(type_of(x), polynomial->coefficients[0]);
    for (unsigned i = 1; i < polynomial->count; i++)
        sum = FMA(x, sum, polynomial->coefficients[i]);
    return sum;
}

/* Adding a number whose ulp is 1 rounds, and leaves the answer in the low bits. */
ptxl_value maths_round_product(ptxl_builder *b, ptxl_value x, double factor, ptxl_value *integer)
{
    const struct float_format *format = format_of(x);
    ptxl_value shifter = NUMBER(format->type, ldexp(1.5, (int)format->fraction_bits));
    ptxl_value shifted = FMA(x, factor, shifter), bits = BITS_AS(format->integer, shifted);
    *integer = format->type == PTXL_F64 ? CONVERT(PTXL_S32, bits) : SUB(bits, BITS_AS(PTXL_S32, shifter));
    return SUB(shifted, shifter);
}

ptxl_value maths_sign_bit(ptxl_builder *b, ptxl_value x)
{
    return LT(BITS_AS(format_of(x)->integer, x), 0);
}

static ptxl_value round_by(ptxl_builder *b, const char *stem, ptxl_value x)
{
    enum ir_type type = builder_ir_types[type_of(x)];
    return builder_compute(b, builder_opcode(b, stem, type, type), type_of(x), &x, 1);
}

static ptxl_value round_away(ptxl_builder *b, ptxl_value x)
{
    ptxl_value whole = UNARY(TRUNC, x);
    return SELECT(GE(ABS(SUB(x, whole)), 0.5), ADD(whole, BINARY(COPYSIGN, 1, x)), whole);
}

/* The PCG hash, from Jarzynski and Olano's "Hash Functions for GPU Rendering". */
static ptxl_value scramble(ptxl_builder *b, ptxl_value word)
{
    word = FMA(word, 747796405, 2891336453);
    word = MUL(BINARY(XOR, word, SHR(word, ADD(SHR(word, 28), 4))), 277803737);
    return BINARY(XOR, word, SHR(word, 22));
}

static ptxl_value seed_of(ptxl_builder *b, ptxl_value x)
{
    return BITS_AS(PTXL_U32, CONVERT(PTXL_F32, x));
}

ptxl_value maths_unary(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    bool fast = maths_is_fast(b, x);
    switch (op) {
    case PTXL_OP_NEG: return builder_typed(b, "neg", &x, 1);
    case PTXL_OP_ABS: return builder_typed(b, "abs", &x, 1);
    case PTXL_OP_SQUARE: return MUL(x, x);
    case PTXL_OP_SQRT: return builder_typed(b, fast ? "sqrt.approx.ftz" : "sqrt.rn", &x, 1);
    case PTXL_OP_RECIPROCAL: return builder_typed(b, fast ? "rcp.approx.ftz" : "rcp.rn", &x, 1);
    case PTXL_OP_FLOOR: return round_by(b, "cvt.rmi", x);
    case PTXL_OP_CEIL: return round_by(b, "cvt.rpi", x);
    case PTXL_OP_TRUNC: return round_by(b, "cvt.rzi", x);
    case PTXL_OP_RINT: return round_by(b, "cvt.rni", x);
    case PTXL_OP_ROUND_AWAY: return round_away(b, x);
    case PTXL_OP_SIGN: return BINARY(COMPARE, x, 0);
    case PTXL_OP_NOT: return CONVERT(type_of(x), EQ(x, 0));
    case PTXL_OP_HASH: return MUL(CONVERT(type_of(x), SHR(scramble(b, seed_of(b, x)), 9)), 0x1p-23);
    default: break;
    }
    return op >= PTXL_OP_SIN && op <= PTXL_OP_ATAN ? maths_trigonometric(b, op, x) : maths_exponential(b, op, x);
}

static ptxl_value fast_divide(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    if (kind_of(y) != VALUE_CONSTANT)
        return MUL(x, UNARY(RECIPROCAL, y));
    float divisor;
    memcpy(&divisor, &(uint32_t){(uint32_t)builder_constant_bits(b, y)}, sizeof divisor);
    return MUL(x, 1 / divisor);
}

static ptxl_value either_is_nan(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    return builder_compute(b, builder_opcode(b, "setp.nan", builder_ir_types[type_of(x)], IR_NONE), PTXL_BOOL,
                           VALUES(x, y));
}

static ptxl_value extreme(ptxl_builder *b, bool least, ptxl_value x, ptxl_value y)
{
    if (type_of(x) == PTXL_F32 && b->sm >= 80)
        return builder_typed(b, least ? "min.NaN" : "max.NaN", VALUES(x, y));
    return SELECT(either_is_nan(b, x, y), NAN, builder_typed(b, least ? "min" : "max", VALUES(x, y)));
}

/* Scaling by a power of two keeps the squares in range. */
static ptxl_value hypotenuse(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    const struct float_format *format = format_of(x);
    double edge = ldexp(1, format->bias * 2 / 5), step = ldexp(1, format->bias * 3 / 4);
    ptxl_value most = builder_typed(b, "max", VALUES(ABS(x), ABS(y)));
    ptxl_value large = GT(most, edge), small = LT(most, 1 / edge), one = NUMBER(format->type, 1);
    ptxl_value scale = SELECT(large, 1 / step, SELECT(small, step, one));
    ptxl_value u = MUL(x, scale), v = MUL(y, scale);
    ptxl_value root = UNARY(SQRT, FMA(u, u, MUL(v, v)));
    return SELECT(EQ(most, INFINITY), most, MUL(root, SELECT(large, step, SELECT(small, 1 / step, one))));
}

/* Long division, 20 bits at a step. Each step is exact. */
static ptxl_value exact_remainder(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    bool was_uniform = b->uniform;
    b->uniform = false;
    ptxl_value divisor = ABS(y), defined = AND(LT(ABS(x), INFINITY), GT(divisor, 0));
    ptxl_value rest = VARIABLE(SELECT(defined, ABS(x), NAN));
    ptxl_build_loop(b);
    ptxl_build_break_if(b, NOT(GE(rest, divisor)));
    ptxl_value scaled = VARIABLE(divisor);
    ptxl_build_loop(b);
    ptxl_value larger = MUL(scaled, 0x1p20);
    ptxl_build_break_if(b, GT(larger, rest));
    ASSIGN(scaled, larger);
    ptxl_build_end(b);
    ptxl_value quotient = UNARY(TRUNC, builder_typed(b, "div.rn", VALUES(rest, scaled)));
    ptxl_value left = FMA(NEG(quotient), scaled, rest);
    ASSIGN(rest, SELECT(LT(left, 0), ADD(left, scaled), left));
    ptxl_build_end(b);
    b->uniform = was_uniform;
    return BINARY(COPYSIGN, rest, x);
}

/* Python's % and //, which round the quotient down. */
static ptxl_value floored(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    ptxl_value rest = exact_remainder(b, x, y);
    ptxl_value overshot = AND(NE(rest, 0), BINARY(XOR, LT(rest, 0), LT(y, 0)));
    if (op == PTXL_OP_MOD)
        return BINARY(COPYSIGN, SELECT(overshot, ADD(rest, y), rest), y);
    ptxl_value quotient = DIV(x, y), whole = DIV(SUB(x, rest), y);
    whole = UNARY(RINT, SELECT(overshot, SUB(whole, 1), whole));
    return SELECT(EQ(y, 0), quotient, BINARY(COPYSIGN, whole, quotient));
}

static ptxl_value three_way(ptxl_builder *b, ptxl_value x, ptxl_value y)
{
    ptxl_value order = SELECT(LT(x, y), -1, CONVERT(type_of(x), GT(x, y)));
    return SELECT(either_is_nan(b, x, y), NAN, order);
}

ptxl_value maths_binary(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    /* A table, since a switch would be mispredicted on most of what generators build. */
    static const char *const stems[] = {"add.rn", "sub.rn", "mul.rn", "div.rn"};
    if (op <= (maths_is_fast(b, x) ? PTXL_OP_MUL : PTXL_OP_DIV))
        return builder_typed(b, stems[op - PTXL_OP_ADD], VALUES(x, y));
    switch (op) {
    case PTXL_OP_DIV: return fast_divide(b, x, y);
    case PTXL_OP_MIN:
    case PTXL_OP_MAX: return extreme(b, op == PTXL_OP_MIN, x, y);
    case PTXL_OP_POW: return maths_pow(b, x, y);
    case PTXL_OP_ATAN2: return maths_atan2(b, x, y);
    case PTXL_OP_HYPOT: return hypotenuse(b, x, y);
    case PTXL_OP_COPYSIGN: return builder_typed(b, "copysign", VALUES(y, x));
    case PTXL_OP_FMOD: return exact_remainder(b, x, y);
    case PTXL_OP_MOD:
    case PTXL_OP_FLOOR_DIV: return floored(b, op, x, y);
    case PTXL_OP_COMPARE: return three_way(b, x, y);
    case PTXL_OP_AND: return SELECT(EQ(x, 0), x, y);
    case PTXL_OP_OR: return SELECT(NE(x, 0), x, y);
    case PTXL_OP_HASH_MIX:
        return CONVERT(type_of(x), BITS_AS(PTXL_F32, scramble(b, ADD(seed_of(b, x), scramble(b, seed_of(b, y))))));
    default: return CONVERT(type_of(x), ptxl_build_binary(b, op, x, y));
    }
}
