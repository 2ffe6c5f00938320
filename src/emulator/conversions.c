/* Conversions. Each is PTX's cvt but for how it fills its register, and what it makes of a NaN. */
#include "emulator/values.h"

/* .FTZ applies to every format, which is more than PTX's does. */
static uint64_t cut_and_flushed(const struct variant *variant, uint64_t a)
{
    enum ir_type type = variant->opcode.source_type;
    a = low_bits(a, ir_types[type].bits);
    return has_trait(variant, TRAIT_FTZ) ? float_flush(format_of(type), a) : a;
}

static uint64_t converted(const struct variant *variant, uint64_t a)
{
    return ptx_result(variant, cut_and_flushed(variant, a), 0, 0);
}

/* Only with an f64 on one side does a NaN keep its payload. */
static uint64_t to_other_float(const struct variant *variant, uint64_t a)
{
    const struct ir_opcode *opcode = &variant->opcode;
    struct real value = real_from_float(format_of(opcode->source_type), cut_and_flushed(variant, a));
    if (value.kind == REAL_NAN && (opcode->type == IR_F64 || opcode->source_type == IR_F64))
        return converted(variant, a);
    return float_result(value, format_of(opcode->type), rounding_of(opcode), has_trait(variant, TRAIT_FTZ));
}

static uint64_t extended(const struct variant *variant, uint64_t value)
{
    return (uint64_t)number(variant->opcode.type, value);
}

/* A NaN gives the sign bit alone, or with .NTZ zero. */
static uint64_t to_integer(const struct variant *variant, uint64_t a)
{
    const struct ir_opcode *opcode = &variant->opcode;
    if (!float_is_nan(format_of(opcode->source_type), a))
        return extended(variant, converted(variant, a));
    return has_trait(variant, TRAIT_NTZ) ? 0 : UINT64_C(1) << (ir_types[opcode->type].bits - 1);
}

/* With .MERGE_C the result has 16 bits, and the last source gives the 16 above them. */
static void pack_floats(const struct op *op, struct values *values)
{
    const struct variant *variant = op->variant;
    bool merges = has_trait(variant, TRAIT_MERGE_C);
    FOR_EACH_LANE (lane, values->lanes) {
        uint64_t a = low_bits(values->low[0][lane], ir_types[variant->opcode.source_type].bits);
        uint32_t above = merges ? values->low[op->source_count - 1][lane] << 16 : 0;
        values->result[0][lane] = (uint32_t)ptx_result(variant, a, values->low[1][lane], 0) | above;
    }
}

static uint64_t packed_bytes(const struct variant *variant, uint64_t a, uint64_t b, uint64_t c)
{
    return c << 16 | low_bits(to_integer(variant, a), 8) << 8 | low_bits(to_integer(variant, b), 8);
}

LANE_ARITHMETIC(convert, converted(variant, a))
LANE_ARITHMETIC(convert_float, to_other_float(variant, a))
LANE_ARITHMETIC(convert_to_integer, to_integer(variant, a))
LANE_ARITHMETIC(narrow_integer, extended(variant, converted(variant, a)))
LANE_ARITHMETIC(pack_bytes, packed_bytes(variant, a, b, c))

/* ---- Decoding ---- */

static bool between(struct variant *variant, enum ir_type to, enum ir_type from)
{
    variant->opcode.type = to;
    variant->opcode.source_type = from;
    variant->wide_sources = ir_types[from].bits == 64;
    variant->spares_nans = ir_is_float(from) && (from == IR_F64 || to == IR_F64);
    variant->opcode.modifiers[IR_MOD_FTZ / 64] &= ~(UINT64_C(1) << IR_MOD_FTZ % 64);
    /* With no modifier, cvt between equal types would be a copy. */
    if (!variant->opcode.choice[IR_GROUP_ROUNDING])
        emulator_add_modifier(variant, IR_MOD_RN);
    return true;
}

/* Either type may be left out. */
static enum ir_type type_among(const enum ir_type written[2], bool wants_float)
{
    for (unsigned i = 0; i < 2; i++)
        if (written[i] && ir_is_float(written[i]) == wants_float)
            return written[i];
    return wants_float ? IR_F32 : IR_S32;
}

static void round_to_integer(struct variant *variant)
{
    if (!variant->opcode.choice[IR_GROUP_ROUNDING])
        emulator_add_modifier(variant, IR_MOD_RNI);
}

static REFINER(as_written)
{
    return between(variant, written[0], written[1]);
}

static REFINER(from_integer)
{
    return between(variant, type_among(written, true), type_among(written, false));
}

static REFINER(from_float)
{
    round_to_integer(variant);
    return between(variant, type_among(written, false), type_among(written, true));
}

static REFINER(as_rounding)
{
    round_to_integer(variant);
    return between(variant, variant->opcode.type, variant->opcode.type);
}

/* Of the many pairings that decode, these are the ones that PTX has. */
static REFINER(as_float_packing)
{
    enum ir_type to = written[0], from = written[1];
    bool to_half = to == IR_F16 || to == IR_BF16, to_bytes = to == IR_E4M3X2 || to == IR_E5M2X2;
    bool saturates = ir_has(&variant->opcode, IR_MOD_SATFINITE);
    if (sass_has_modifier(instruction, "PACK_AB"))
        return to_half && between(variant, to == IR_F16 ? IR_F16X2 : IR_BF16X2, from);
    if (sass_has_modifier(instruction, "PACK_B"))
        return between(variant, to, from);
    if (sass_has_modifier(instruction, "UNPACK_B"))
        return to == IR_F16 && between(variant, IR_F16X2, from);
    bool single = has_trait(variant, TRAIT_MERGE_C);
    variant->traits |= 1U << TRAIT_MERGE_C;
    return (single ? to_half : to_bytes && saturates) && between(variant, to, from == IR_F16 ? IR_F16X2 : from);
}

static REFINER(as_integer_packing)
{
    return ir_has(&variant->opcode, IR_MOD_SAT);
}

#define VALUE emulator_run_value

const struct mnemonic emulator_conversions[] = {
    {"F2F", VALUE, convert_float, IR_OP_CVT, IR_NONE, NULL, as_written},
    {"F2FP", VALUE, pack_floats, IR_OP_CVT, IR_NONE, NULL, as_float_packing},
    {"FRND", VALUE, convert, IR_OP_CVT, IR_F32, NULL, as_rounding},
    {"F2I", VALUE, convert_to_integer, IR_OP_CVT, IR_NONE, NULL, from_float},
    {"F2IP", VALUE, pack_bytes, IR_OP_CVT, IR_NONE, "RELU", from_float},
    {"I2F I2FP", VALUE, convert, IR_OP_CVT, IR_NONE, NULL, from_integer},
    {"I2I", VALUE, narrow_integer, IR_OP_CVT, IR_NONE, NULL, as_written},
    {"I2IP", VALUE, emulator_as_ptx, IR_OP_CVT_PACK, IR_NONE, NULL, as_integer_packing},
    {0},
};
