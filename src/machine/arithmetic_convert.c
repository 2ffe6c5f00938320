/* cvt and cvt.pack. */
#include "machine/arithmetic_parts.h"

enum { TF32_UNUSED_BITS = 13 };

/* Here .ftz applies to f32 alone, and NVIDIA's compiler ignores it on the way to f16. */
static bool flushes(const struct ir_opcode *opcode, enum ir_type type)
{
    return type == IR_F32 && opcode->type != IR_F16 && ir_has(opcode, IR_MOD_FTZ);
}

static bool rounds_to_integer(const struct ir_opcode *opcode)
{
    enum ir_modifier rounding = opcode->choice[IR_GROUP_ROUNDING];
    return rounding >= IR_MOD_RNI && rounding <= IR_MOD_RPI;
}

static struct real source_value(const struct ir_opcode *opcode, uint64_t bits)
{
    enum ir_type type = opcode->source_type;
    if (!ir_is_float(type)) {
        int128 value = number(type, bits);
        return real_from_integer((uint64_t)(value < 0 ? -value : value), value < 0);
    }
    struct float_format format = format_of(type);
    struct real value = real_from_float(format, flushes(opcode, type) ? float_flush(format, bits) : bits);
    return rounds_to_integer(opcode) ? real_round_to_integer(value, rounding_of(opcode)) : value;
}

static uint64_t to_integer(const struct ir_opcode *opcode, uint64_t bits)
{
    struct real value = source_value(opcode, bits);
    unsigned width = ir_types[opcode->type].bits;
    if (value.kind == REAL_NAN)
        return opcode->source_type == IR_F64 || width == 64 ? UINT64_C(1) << (width - 1) : 0;
    bool huge = value.kind == REAL_INFINITE || value.exponent > 64;
    int128 magnitude = value.kind == REAL_ZERO ? 0
                       : huge                  ? (int128)1 << 64
                                               : (int128)(value.significand << value.exponent);
    return saturate_integer(opcode->type, value.negative ? -magnitude : magnitude);
}

/* A conversion that involves f64 keeps a NaN's sign and as much of its payload as fits. bf16 to f32 is a shift. */
static uint64_t converted_nan(const struct ir_opcode *opcode, uint64_t bits)
{
    struct float_format from = format_of(opcode->source_type), to = format_of(opcode->type);
    if (opcode->type == IR_F32 && opcode->source_type == IR_BF16 && !ir_has(opcode, IR_MOD_FTZ))
        return bits << 16;
    if (opcode->type != IR_F64 && opcode->source_type != IR_F64)
        return float_nan(to);
    if (flushes(opcode, opcode->source_type))
        bits = float_nan(from);
    uint64_t payload = bits << (64 - from.fraction_bits) | UINT64_C(1) << 63;
    return (bits & float_sign(from) ? float_sign(to) : 0) | float_infinity(to) | payload >> (64 - to.fraction_bits);
}

static uint64_t to_float(const struct ir_opcode *opcode, uint64_t bits)
{
    struct float_format format = format_of(opcode->type);
    struct real value = source_value(opcode, bits);
    return float_clamp(opcode, format,
                       value.kind == REAL_NAN
                           ? converted_nan(opcode, bits)
                           : float_result(value, format, rounding_of(opcode), flushes(opcode, opcode->type)));
}

/* From the halves of `a`, or from two sources with the first going to the upper half. */
static uint64_t to_float_pair(const struct ir_opcode *opcode, uint64_t a, uint64_t b)
{
    enum ir_type from = opcode->source_type;
    bool packed = ir_types[from].elements > 1;
    return to_float(opcode, packed ? element(from, a, 1) : a) << element_bits(opcode->type) |
           to_float(opcode, packed ? element(from, a, 0) : b);
}

/* NVIDIA's compiler does this with integer instructions, which treat a NaN as they do infinity. */
static uint64_t to_tf32_away(const struct ir_opcode *opcode, uint64_t bits)
{
    struct float_format format = format_of(IR_F32);
    const uint64_t last_place = 1 << TF32_UNUSED_BITS;
    if (float_magnitude(format, bits) < float_infinity(format))
        bits += last_place / 2;
    bits &= -last_place;
    bool too_large = ir_has(opcode, IR_MOD_SATFINITE) && float_magnitude(format, bits) >= float_infinity(format);
    return too_large ? bits - last_place : bits;
}

static uint64_t packed_integers(const struct ir_opcode *opcode, uint64_t a, uint64_t b, uint64_t c)
{
    unsigned width = ir_types[opcode->type].bits;
    uint64_t upper = saturate_integer(opcode->type, sign_extend(a, 32));
    return (c << width | upper) << width | saturate_integer(opcode->type, sign_extend(b, 32));
}

VALUE_FUNCTION(copy, a)
VALUE_FUNCTION(resize, number(opcode->source_type, a))
VALUE_FUNCTION(resize_sat, saturate_integer(type, number(opcode->source_type, a)))
VALUE_FUNCTION(convert_to_integer, to_integer(opcode, a))
VALUE_FUNCTION(convert_to_float, to_float(opcode, a))
VALUE_FUNCTION(convert_to_pair, to_float_pair(opcode, a, b))
VALUE_FUNCTION(convert_to_tf32, to_float(opcode, a) << TF32_UNUSED_BITS)
VALUE_FUNCTION(convert_to_tf32_away, to_tf32_away(opcode, a))
VALUE_FUNCTION(pack, packed_integers(opcode, a, b, c))

arithmetic_function *arithmetic_select_convert(const struct ir_opcode *opcode)
{
    if (opcode->op != IR_OP_CVT)
        return opcode->op == IR_OP_CVT_PACK ? pack : NULL;
    bool sat = ir_has(opcode, IR_MOD_SAT);
    if (opcode->type == opcode->source_type && ir_types[opcode->type].bits >= 32 && !opcode->choice[IR_GROUP_FLAG] &&
        !rounds_to_integer(opcode))
        return copy;
    if (!ir_is_float(opcode->type))
        return ir_is_float(opcode->source_type) ? convert_to_integer : sat ? resize_sat : resize;
    if (opcode->type == IR_TF32)
        return ir_has(opcode, IR_MOD_RNA) ? convert_to_tf32_away : convert_to_tf32;
    return ir_types[opcode->type].elements > 1 ? convert_to_pair : convert_to_float;
}
