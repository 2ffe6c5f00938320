/* Floating-point arithmetic and comparisons, in 16, 32 and 64 bits. */
#include "base/numbers.h"
#include "emulator/values.h"

/* ---- Arithmetic ---- */

static inline uint32_t canonical(float value)
{
    return __builtin_isnan(value) ? 0x7fffffff : (uint32_t)f32_bits(value);
}

ROW_ARITHMETIC(add_plain, canonical(as_f32(a) + as_f32(b)))
ROW_ARITHMETIC(multiply_plain, canonical(as_f32(a) * as_f32(b)))

FAST_ARITHMETIC(multiply_add_plain, "fma")
{
    (void)op;
    EVERY_LANE(values, values->result[0][lane] = canonical(__builtin_fmaf(as_f32(a), as_f32(b), as_f32(c))));
}

/* Which NaN comes out is the one thing that the host does differently. */
FAST_ARITHMETIC(compute_doubles, "fma")
{
    enum ir_op kind = op->variant->opcode.op;
    uint32_t nans = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double a = as_f64(source_of(values, 0, lane)), b = as_f64(source_of(values, 1, lane));
        double result = kind == IR_OP_ADD   ? a + b
                        : kind == IR_OP_MUL ? a * b
                                            : __builtin_fma(a, b, as_f64(source_of(values, 2, lane)));
        set_result(values, lane, f64_bits(result));
        nans |= lane_bit_if(__builtin_isnan(result), lane);
    }
    if (nans & values->lanes)
        emulator_as_ptx(op, values);
}

/* With .FMZ, a zero times anything is +0. */
static uint64_t without_zero_factors(enum ir_type type, uint64_t factor, uint64_t other)
{
    struct float_format format = format_of(type);
    for (unsigned i = 0; i < ir_types[type].elements; i++)
        if (!float_magnitude(format, float_flush(format, element(type, factor, i))) ||
            !float_magnitude(format, float_flush(format, element(type, other, i))))
            factor &= ~(low_bits(UINT64_MAX, element_bits(type)) << i * element_bits(type));
    return factor;
}

LANE_ARITHMETIC(multiply_zeroing, ptx_result(variant, without_zero_factors(variant->opcode.type, a, b),
                                             without_zero_factors(variant->opcode.type, b, a), c))

static uint64_t scaled_product(const struct variant *variant, uint64_t a, uint64_t b)
{
    const struct ir_opcode *opcode = &variant->opcode;
    struct float_format format = format_of(IR_F32);
    bool flush = ir_has(opcode, IR_MOD_FTZ);
    struct real product = real_multiply(real_from_float(format, flush ? float_flush(format, a) : a),
                                        real_from_float(format, flush ? float_flush(format, b) : b));
    product.exponent += variant->amount;
    return float_clamp(opcode, format, float_result(product, format, rounding_of(opcode), flush));
}

LANE_ARITHMETIC(multiply_scaled, scaled_product(variant, a, b))

/* HADD2.F32 adds the low halves, and gives an f32. */
static uint64_t widened_sum(const struct ir_opcode *opcode, uint64_t a, uint64_t b)
{
    struct float_format half = format_of(IR_F16), single = format_of(IR_F32);
    bool flush = ir_has(opcode, IR_MOD_FTZ);
    a = low_bits(a, 16), b = low_bits(b, 16);
    struct real sum = real_add(real_from_float(half, flush ? float_flush(half, a) : a),
                               real_from_float(half, flush ? float_flush(half, b) : b), ROUND_NEAREST_EVEN);
    return float_clamp(opcode, single, real_to_float(sum, single, ROUND_NEAREST_EVEN));
}

LANE_ARITHMETIC(add_widening, widened_sum(&variant->opcode, a, b))

/* The predicate chooses the minimum. */
static void choose_extremum(const struct op *op, struct values *restrict values)
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    uint32_t settled = 0;
    if (opcode->type == IR_F32 && !opcode->choice[IR_GROUP_FLAG])
        EVERY_LANE(values, {
            bool less = as_f32(a)<as_f32(b), greater = as_f32(a)> as_f32(b);
            values->result[0][lane] = b ^ ((a ^ b) & ~(-(uint32_t)less ^ lane_mask(values->inputs[0], lane)));
            settled |= lane_bit_if(less | greater, lane);
        });
    if (!(values->lanes & ~settled))
        return;
    struct variant variants[2] = {*op->variant, *op->variant};
    variants[0].opcode.op = IR_OP_MAX;
    variants[0].function = arithmetic_select(&variants[0].opcode);
    FOR_EACH_LANE (lane, values->lanes & ~settled)
        values->result[0][lane] = (uint32_t)ptx_result(&variants[values->inputs[0] >> lane & 1], values->low[0][lane],
                                                       values->low[1][lane], 0);
}

/* ---- Comparisons ---- */

static enum outcome order(const struct variant *variant, uint64_t a, uint64_t b)
{
    struct float_format format = format_of(variant->opcode.type);
    if (float_is_nan(format, a) || float_is_nan(format, b))
        return UNORDERED;
    if (ir_has(&variant->opcode, IR_MOD_FTZ))
        a = float_flush(format, a), b = float_flush(format, b);
    if (a == b || !float_magnitude(format, a | b))
        return EQUAL;
    return float_rank(format, a) < float_rank(format, b) ? LESS : GREATER;
}

static uint32_t tests_of(const struct variant *variant, const struct values *values, unsigned index)
{
    enum ir_type type = variant->opcode.type;
    uint32_t tests = 0;
    if (type == IR_F32 && !ir_has(&variant->opcode, IR_MOD_FTZ)) {
        uint32_t holds_for = variant->holds_for;
        EVERY_LANE(values, {
            float x = as_f32(a), y = as_f32(b);
            uint32_t outcome = (x < y) * LESS | (x == y) * EQUAL | (x > y) * GREATER;
            tests |= lane_bit_if((outcome ? outcome : UNORDERED) & holds_for, lane);
        });
        return tests;
    }
    FOR_EACH_LANE (lane, values->lanes)
        tests |= lane_bit_if(variant->holds_for & order(variant, element(type, source_of(values, 0, lane), index),
                                                        element(type, source_of(values, 1, lane), index)),
                             lane);
    return tests;
}

static void compare(const struct op *op, struct values *values)
{
    set_predicates(op->variant, values, tests_of(op->variant, values, 0));
}

static void compare_halves(const struct op *op, struct values *values)
{
    uint32_t low = tests_of(op->variant, values, 0), high = tests_of(op->variant, values, 1);
    if (has_trait(op->variant, TRAIT_H_AND)) {
        set_predicates(op->variant, values, low & high);
        return;
    }
    values->outputs[0] = combined(op->variant, low, values->inputs[0]);
    values->outputs[1] = combined(op->variant, high, values->inputs[0]);
}

static void compare_to_value(const struct op *op, struct values *values)
{
    const struct variant *variant = op->variant;
    enum ir_type type = variant->opcode.type;
    uint32_t truth = (uint32_t)(has_trait(variant, TRAIT_BF) ? float_one(format_of(type))
                                                             : low_bits(UINT64_MAX, element_bits(type)));
    fill_row(values->result[0], 0);
    for (unsigned i = 0; i < ir_types[type].elements; i++)
        FOR_EACH_LANE (lane, combined(variant, tests_of(variant, values, i), values->inputs[0]))
            values->result[0][lane] |= truth << i * element_bits(type);
}

/* DSETP.MIN and .MAX say whether the first source is the one to take, and whether both are NaN. */
static void compare_for_extremum(const struct op *op, struct values *values)
{
    const struct variant *variant = op->variant;
    struct float_format format = format_of(IR_F64);
    uint32_t first = 0, neither = 0;
    FOR_EACH_LANE (lane, values->lanes) {
        uint64_t a = source_of(values, 0, lane), b = source_of(values, 1, lane);
        int64_t rank = float_rank(format, a), other = float_rank(format, b);
        bool wins = ir_has(&variant->opcode, IR_MOD_MIN) ? rank <= other : rank > other;
        first |= lane_bit_if(!float_is_nan(format, a) && (wins || float_is_nan(format, b)), lane);
        neither |= lane_bit_if(float_is_nan(format, a) && float_is_nan(format, b), lane);
    }
    values->outputs[0] = combined(variant, first, values->inputs[0]);
    values->outputs[1] = neither;
}

/* FCHK says where a division's short sequence might overflow, underflow or meet a special value. */
static void check_division(const struct op *op, struct values *values)
{
    (void)op;
    uint32_t risky = 0;
    EVERY_LANE(values, {
        int dividend = (int)(a >> 23 & 0xff) - 127, divisor = (int)(b >> 23 & 0xff) - 127;
        risky |= lane_bit_if(dividend <= -103 || dividend >= 128 || divisor <= -126 || divisor >= 125 ||
                                 dividend - divisor <= -125 || dividend - divisor >= 127,
                             lane);
    });
    values->outputs[0] = risky;
}

/* ---- Decoding ---- */

static REFINER(as_float)
{
    struct ir_opcode *opcode = &variant->opcode;
    opcode->rule_count = opcode->op == IR_OP_FMA ? 4 : 3;
    variant->wide_sources = opcode->type == IR_F64 ? (1 << (opcode->rule_count - 1)) - 1 : 0;
    variant->spares_nans = opcode->type == IR_F64;
    if (has_trait(variant, TRAIT_FMZ)) {
        emulator_add_modifier(variant, IR_MOD_FTZ);
        variant->arithmetic = multiply_zeroing;
    }
    if (variant->arithmetic == emulator_as_ptx && opcode->type == IR_F32 && !opcode->choice[IR_GROUP_FLAG] &&
        !opcode->choice[IR_GROUP_ROUNDING])
        variant->arithmetic = opcode->op == IR_OP_ADD   ? add_plain
                              : opcode->op == IR_OP_MUL ? multiply_plain
                                                        : multiply_add_plain;
    if (variant->arithmetic == emulator_as_ptx && opcode->type == IR_F64 && !opcode->choice[IR_GROUP_ROUNDING])
        variant->arithmetic = compute_doubles;
    return true;
}

static REFINER(as_scaled_product)
{
    static const char *const scales[] = {"D8", "D4", "D2", "", "M2", "M4", "M8"};
    as_float(variant, instruction, written);
    for (int i = 0; i < (int)COUNT_OF(scales); i++) {
        if (*scales[i] && sass_has_modifier(instruction, scales[i])) {
            variant->amount = (int8_t)(i - 3);
            variant->arithmetic = multiply_scaled;
        }
    }
    return !variant->amount || !has_trait(variant, TRAIT_FMZ);
}

static REFINER(as_half_sum)
{
    if (written[0] == IR_F32) {
        variant->opcode.type = variant->opcode.source_type = IR_F16X2;
        variant->arithmetic = add_widening;
    }
    return as_float(variant, instruction, written);
}

/* The predicate that may follow .RELU is not modelled. */
static REFINER(as_half_multiply_add)
{
    return instruction->operands[instruction->operand_count - 1].kind != SASS_PREDICATE &&
           as_float(variant, instruction, written);
}

static REFINER(as_double_comparison)
{
    if (ir_has(&variant->opcode, IR_MOD_MIN) || ir_has(&variant->opcode, IR_MOD_MAX))
        variant->arithmetic = compare_for_extremum;
    return as_float(variant, instruction, written);
}

#define VALUE emulator_run_value

const struct mnemonic emulator_floats[] = {
    {"FADD", VALUE, emulator_as_ptx, IR_OP_ADD, IR_F32, NULL, as_float},
    {"FMUL", VALUE, emulator_as_ptx, IR_OP_MUL, IR_F32, NULL, as_scaled_product},
    {"FFMA", VALUE, emulator_as_ptx, IR_OP_FMA, IR_F32, NULL, as_float},
    {"FMNMX", VALUE, choose_extremum, IR_OP_MIN, IR_F32, "IS_A", as_float},
    {"FSETP", VALUE, compare, IR_OP_MOV, IR_F32, NULL, NULL},
    {"FSET", VALUE, compare_to_value, IR_OP_MOV, IR_F32, NULL, NULL},
    {"FCHK", VALUE, check_division, IR_OP_MOV, IR_F32, NULL, NULL},
    {"DADD", VALUE, emulator_as_ptx, IR_OP_ADD, IR_F64, NULL, as_float},
    {"DMUL", VALUE, emulator_as_ptx, IR_OP_MUL, IR_F64, NULL, as_float},
    {"DFMA", VALUE, emulator_as_ptx, IR_OP_FMA, IR_F64, NULL, as_float},
    {"DSETP", VALUE, compare, IR_OP_MOV, IR_F64, NULL, as_double_comparison},
    {"HADD2", VALUE, emulator_as_ptx, IR_OP_ADD, IR_F16X2, NULL, as_half_sum},
    {"HMUL2", VALUE, emulator_as_ptx, IR_OP_MUL, IR_F16X2, NULL, as_float},
    {"HFMA2", VALUE, emulator_as_ptx, IR_OP_FMA, IR_F16X2, "F32 OOB", as_half_multiply_add},
    {"HMNMX2", VALUE, choose_extremum, IR_OP_MIN, IR_F16X2, "IS_A", as_float},
    {"HSETP2", VALUE, compare_halves, IR_OP_MOV, IR_F16X2, NULL, NULL},
    {"HSET2", VALUE, compare_to_value, IR_OP_MOV, IR_F16X2, NULL, NULL},
    {0},
};
