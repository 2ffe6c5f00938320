/* Integer division and remainder, with no branch. Dividing by zero gives all ones.
 *
 * A variable divisor goes through the f64 unit, which on sm_90 is as fast as the integer multiplier. MUFU.RCP64H is
 * good to 2^-19, so one Newton step leaves a reciprocal that is low by at most 2^-38. */
#include "quick/recipes/values.h"

#include "base/numbers.h"

typedef unsigned __int128 uint128;

/* The names of one division's operands, as at least 32 bits. */
struct division {
    const char *dividend, *divisor;
    bool is_long;
    bool is_signed;
};

/* ---- Variable divisors ---- */

/* Raised by 2^-35, the reciprocal lifts a whole quotient over its integer, and no other as far as the next one. Adding
 * 2^52 then leaves that integer in the low word. */
static const char *put_quotient_32(struct recipe_text *recipe, const struct division *division)
{
    const char *sign = division->is_signed ? "" : ".U32";
    recipe_add(recipe, "I2F.F64%s w0, %s; I2F.F64%s w1, %s;", sign, division->divisor, sign, division->dividend);
    recipe_put(recipe, "MUFU.RCP64H w2.hi, w0.hi; MOV w2.lo, RZ;"
                       "DFMA w3, -w0, w2, 1.0; DADD w4, w3, " TWO_TO_MINUS_35 "; DFMA w5, w2, w4, w2;"
                       "DFMA.RZ w6, |w1|, |w5|, " TWO_TO_52 ";");
    if (!division->is_signed)
        return "w6.lo";
    recipe_add(recipe, "LOP3.LUT t2, %s, %s, RZ, 0x3c, !PT;", division->dividend, division->divisor);
    recipe_put(recipe, "ISETP.LT.AND p0, PT, t2, RZ, PT; IADD3 t3, RZ, -w6.lo, RZ; SEL t4, t3, w6.lo, p0;");
    return "t4";
}

static void write_variable_32(struct recipe_text *recipe, const struct division *division)
{
    const char *result = put_quotient_32(recipe, division);
    if (recipe->opcode->op == IR_OP_REM) {
        recipe_add(recipe, "IADD3 t5, RZ, -%s, RZ; IMAD t6, %s, t5, %s;", division->divisor, result,
                   division->dividend);
        result = "t6";
    }
    recipe_add(recipe, "ISETP.NE.AND p1, PT, %s, RZ, PT; SEL %%0, %s, 0xffffffff, p1;", division->divisor, result);
}

/* Every rounding lowers the estimates, so no remainder is ever negative. The first quotient is short by under 2^27, and
 * with the second added by at most one. The result goes to w14. */
static void put_unsigned_division_64(struct recipe_text *recipe, const char *dividend, const char *divisor)
{
    recipe_add(recipe, "I2F.F64.U64.RP w0, %s; I2F.F64.U64.RZ w1, %s;", divisor, dividend);
    recipe_put(recipe, "MUFU.RCP64H w2.hi, w0.hi; MOV w2.lo, RZ; DFMA.RM w3, -w0, w2, 1.0; DFMA.RZ w4, w2, w3, w2;"
                       "DMUL.RZ w5, w1, w4; F2I.U64.F64.TRUNC w6, w5;");
    put_constant_64(recipe, "w7", 0);
    put_difference_64(recipe, "w8", "w7", divisor);
    put_low_product_64(recipe, "w9", "w6", "w8", dividend);
    recipe_put(recipe, "I2F.F64.U64.RZ w10, w9; DFMA.RZ w11, w10, w4, " TWO_TO_52 ";"
                       "IMAD.WIDE.U32 w12, w11.lo, w8.lo, w9; IMAD w12.hi, w11.lo, w8.hi, w12.hi;"
                       "IADD3 w13.lo, p0, w12.lo, w8.lo, RZ; IADD3.X w13.hi, p1, w12.hi, w8.hi, RZ, p0, !PT;");
    if (recipe->opcode->op == IR_OP_REM)
        put_select_64(recipe, "w14", "w13", "w12", "p1");
    else
        recipe_put(recipe, "IADD3.X w14.lo, p2, w6.lo, w11.lo, RZ, p1, !PT; IADD3.X w14.hi, w6.hi, RZ, RZ, p2, !PT;");
}

static void write_variable_64(struct recipe_text *recipe, const struct division *division)
{
    const char *result = "w14";
    if (division->is_signed) {
        put_negation_by_sign_64(recipe, "w15", "%1", "%1.hi");
        put_negation_by_sign_64(recipe, "w16", "%2", "%2.hi");
        put_unsigned_division_64(recipe, "w15", "w16");
        recipe_put(recipe, "LOP3.LUT t0, %1.hi, %2.hi, RZ, 0x3c, !PT;");
        put_negation_by_sign_64(recipe, "w17", result, recipe->opcode->op == IR_OP_REM ? "%1.hi" : "t0");
        result = "w17";
    } else {
        put_unsigned_division_64(recipe, "%1", "%2");
    }
    recipe_put(recipe, "LOP3.LUT p3, RZ, %2.lo, %2.hi, RZ, 0xfc, !PT;");
    put_constant_64(recipe, "w18", UINT64_MAX);
    put_select_64(recipe, "%0", result, "w18", "p3");
}

/* ---- Constant divisors: Granlund and Montgomery's multiplication by a scaled reciprocal ----
 *
 * Each step writes the pair it is given, or only the low word of it if the division is not long. */

static void put_high_multiple(struct recipe_text *recipe, const struct division *division, const char *to,
                              uint64_t multiplier)
{
    put_constant_64(recipe, "w0", multiplier);
    if (division->is_long)
        put_high_product_64(recipe, recipe->opcode->type, to, division->dividend, "w0");
    else
        recipe_add(recipe, "IMAD.HI%s %s, %s, w0.lo, RZ;", unsigned_suffix(recipe->opcode->type), to,
                   division->dividend);
}

static void put_shifted(struct recipe_text *recipe, const struct division *division, const char *to, const char *from,
                        unsigned count)
{
    char sign = division->is_signed ? 'S' : 'U';
    if (division->is_long)
        recipe_add(recipe, "SHF.R.%c64 %s.lo, %s.lo, 0x%x, %s.hi; SHF.R.%c32.HI %s.hi, RZ, 0x%x, %s.hi;", sign, to,
                   from, count, from, sign, to, count, from);
    else if (count)
        recipe_add(recipe, "SHF.R.%c32.HI %s, RZ, 0x%x, %s;", sign, to, count, from);
    else
        recipe_add(recipe, "MOV %s, %s;", to, from);
}

static void put_added(struct recipe_text *recipe, const struct division *division, const char *to, const char *a,
                      const char *b)
{
    if (division->is_long)
        recipe_add(recipe, "IADD3 %s.lo, p0, %s.lo, %s.lo, RZ; IADD3.X %s.hi, %s.hi, %s.hi, RZ, p0, !PT;", to, a, b, to,
                   a, b);
    else
        recipe_add(recipe, "IADD3 %s, %s, %s, RZ;", to, a, b);
}

static void put_subtracted(struct recipe_text *recipe, const struct division *division, const char *to, const char *a,
                           const char *b)
{
    if (division->is_long)
        put_difference_64(recipe, to, a, b);
    else
        recipe_add(recipe, "IADD3 %s, %s, -%s, RZ;", to, a, b);
}

/* The name of a scratch value of the division's width. */
static const char *scratch(const struct division *division, unsigned number)
{
    static const char *const names[2][5] = {{"t1", "t2", "t3", "t4", "t5"}, {"w1", "w2", "w3", "w4", "w5"}};
    return names[division->is_long][number];
}

static unsigned width_of(const struct division *division)
{
    return division->is_long ? 64 : 32;
}

static unsigned log2_rounded_up(uint64_t value)
{
    return value > 1 ? 64 - (unsigned)__builtin_clzll(value - 1) : 0;
}

static bool is_power_of_two(uint64_t value)
{
    return (value & (value - 1)) == 0;
}

static void put_unsigned_by_constant(struct recipe_text *recipe, const struct division *division, const char *to,
                                     uint64_t divisor)
{
    unsigned log = log2_rounded_up(divisor);
    if (is_power_of_two(divisor)) {
        put_shifted(recipe, division, to, division->dividend, log);
        return;
    }
    uint128 scale = (uint128)1 << (width_of(division) + log - 1), low = scale / divisor;
    uint64_t rest = (uint64_t)(scale % divisor);
    const char *product = scratch(division, 0);
    if (divisor - rest <= UINT64_C(1) << (log - 1)) {
        put_high_multiple(recipe, division, product, (uint64_t)low + 1);
        put_shifted(recipe, division, to, product, log - 1);
        return;
    }
    /* The multiplier needs one more bit. Its top bit stands for the dividend, which is averaged in. */
    put_high_multiple(recipe, division, product, (uint64_t)(2 * low) + (rest >= divisor - rest) + 1);
    put_subtracted(recipe, division, scratch(division, 1), division->dividend, product);
    put_shifted(recipe, division, scratch(division, 2), scratch(division, 1), 1);
    put_added(recipe, division, scratch(division, 3), scratch(division, 2), product);
    put_shifted(recipe, division, to, scratch(division, 3), log - 1);
}

static void put_signed_by_constant(struct recipe_text *recipe, const struct division *division, const char *to,
                                   int64_t divisor)
{
    uint64_t magnitude = divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor;
    unsigned width = width_of(division), log = MAX(log2_rounded_up(magnitude), 1);
    const char *floor = scratch(division, 2), *sign = scratch(division, 3);
    put_high_multiple(recipe, division, scratch(division, 0),
                      (uint64_t)(((uint128)1 << (width + log - 1)) / magnitude) + 1);
    put_added(recipe, division, scratch(division, 1), scratch(division, 0), division->dividend);
    put_shifted(recipe, division, floor, scratch(division, 1), log - 1);
    put_shifted(recipe, division, sign, division->dividend, width - 1);
    put_subtracted(recipe, division, to, divisor < 0 ? sign : floor, divisor < 0 ? floor : sign);
}

static void write_by_constant(struct recipe_text *recipe, const struct division *division)
{
    uint64_t divisor = recipe->variant;
    bool remainder = recipe->opcode->op == IR_OP_REM;
    if (remainder && !division->is_signed && is_power_of_two(divisor)) {
        recipe_add(recipe, "LOP3.LUT %%0, %s, 0x%x, RZ, 0xc0, !PT;", division->dividend, (uint32_t)(divisor - 1));
        if (division->is_long)
            recipe_add(recipe, "LOP3.LUT %%0.hi, %%1.hi, 0x%x, RZ, 0xc0, !PT;", (uint32_t)((divisor - 1) >> 32));
        return;
    }
    const char *quotient = remainder ? scratch(division, 4) : "%0";
    if (division->is_signed)
        put_signed_by_constant(recipe, division, quotient, (int64_t)divisor);
    else
        put_unsigned_by_constant(recipe, division, quotient, divisor);
    if (!remainder)
        return;
    put_constant_64(recipe, "w6", -divisor);
    if (division->is_long)
        put_low_product_64(recipe, "%0", quotient, "w6", "%1");
    else
        recipe_add(recipe, "IMAD %%0, %s, w6.lo, %s;", quotient, division->dividend);
}

/* The divisor, extended to 64 bits. Zero takes the general way. */
static uint64_t divisor_variant(const struct recipe_operands *operands)
{
    enum ir_type type = operands->opcode->type;
    if (!is_known(operands, 2))
        return 0;
    uint64_t sign = ir_is_signed(type) ? UINT64_C(1) << (bits_of(type) - 1) : 0;
    return (operands->constants[2] ^ sign) - sign;
}

static void write_division(struct recipe_text *recipe)
{
    enum ir_type type = recipe->opcode->type;
    struct division division = {.is_long = bits_of(type) == 64, .is_signed = ir_is_signed(type)};
    division.dividend = put_widened(recipe, type, "t10", "%1");
    if (recipe->variant) {
        write_by_constant(recipe, &division);
        return;
    }
    division.divisor = put_widened(recipe, type, "t11", "%2");
    if (division.is_long)
        write_variable_64(recipe, &division);
    else
        write_variable_32(recipe, &division);
}

struct recipe_writer recipe_for_quotient(const struct ir_opcode *opcode)
{
    if ((opcode->op != IR_OP_DIV && opcode->op != IR_OP_REM) || ir_is_float(opcode->type))
        return (struct recipe_writer){0};
    return (struct recipe_writer){write_division, divisor_variant};
}
