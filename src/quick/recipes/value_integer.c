/* Integer arithmetic and carry chains. */
#include "quick/recipes/values.h"

/* ---- Sums ---- */

static bool subtracts(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_SUB || opcode->op == IR_OP_SUBC;
}

/* `carry_in` is NULL if there is none, and `carry_out` is empty or ends with a comma. */
static void put_word_sum(struct recipe_text *recipe, const char *word, const char *a, const char *b,
                         const char *carry_in, const char *carry_out)
{
    if (carry_in)
        recipe_add(recipe, "IADD3.X %%0%s, %s%s%s, %s%s%s, RZ, %s, !PT;", word, carry_out, a, word,
                   subtracts(recipe->opcode) ? "~" : "", b, word, carry_in);
    else
        recipe_add(recipe, "IADD3 %%0%s, %s%s%s, %s%s, RZ;", word, carry_out, a, word, b, word);
}

/* Adds or subtracts into %0, with whatever use the opcode makes of the carry flag. */
static void put_sum(struct recipe_text *recipe, const char *a, const char *b)
{
    const struct ir_opcode *opcode = recipe->opcode;
    const char *carry_in = opcode->properties & IR_READS_CARRY ? "cc" : subtracts(opcode) ? "PT" : NULL;
    const char *carry_out = opcode->properties & IR_WRITES_CARRY ? "cc, " : "";
    if (bits_of(opcode->type) < 64) {
        put_word_sum(recipe, "", a, b, carry_in, carry_out);
    } else {
        put_word_sum(recipe, ".lo", a, b, carry_in, "p0, ");
        put_word_sum(recipe, ".hi", a, b, "p0", carry_out);
    }
}

/* The signs of the terms and of the wrapped result show an overflow, and which way it went. */
static void put_saturated_sum(struct recipe_text *recipe, const char *a, const char *b)
{
    bool subtract = subtracts(recipe->opcode);
    recipe_add(recipe, "IADD3 t8, %s, %s%s, RZ;", a, subtract ? "-" : "", b);
    recipe_add(recipe, "PLOP3.LUT p0, PT, %s.SIGN, %s.SIGN, t8.SIGN, %s, 0x0;", a, b, subtract ? "0x8" : "0x2");
    recipe_add(recipe, "PLOP3.LUT p1, PT, %s.SIGN, %s.SIGN, t8.SIGN, %s, 0x0;", a, b, subtract ? "0x10" : "0x40");
    recipe_put(recipe, "SEL t9, t8, 0x7fffffff, !p0; SEL %0, t9, 0x80000000, !p1;");
}

static void put_any_sum(struct recipe_text *recipe, const char *a, const char *b)
{
    if (ir_has(recipe->opcode, IR_MOD_SAT))
        put_saturated_sum(recipe, a, b);
    else
        put_sum(recipe, a, b);
}

static void write_sum(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    if (is_packed_type(opcode->type))
        recipe_put(recipe, "VIADD.16x2 %0, %1, %2;");
    else if (opcode->op == IR_OP_SUB && bits_of(opcode->type) < 64 && !opcode->choice[IR_GROUP_FLAG])
        recipe_put(recipe, "IADD3 %0, %1, -%2, RZ;");
    else
        put_any_sum(recipe, "%1", "%2");
}

/* ---- Products ---- */

enum { SECOND_FACTOR_IS_A_WORD = 1 };

static uint64_t product_variant(const struct recipe_operands *operands)
{
    return is_known(operands, 2) && operands->constants[2] >> 32 == 0 ? SECOND_FACTOR_IS_A_WORD : 0;
}

/* A low half with an addend, which is what the multiplier does at one go. */
static void put_low_product(struct recipe_text *recipe, const char *to, const char *addend)
{
    if (bits_of(recipe->opcode->type) < 64)
        recipe_add(recipe, "IMAD %s, %%1, %%2, %s;", to, addend);
    else if (recipe->variant == SECOND_FACTOR_IS_A_WORD)
        recipe_add(recipe, "IMAD.WIDE.U32 %s, %%1.lo, %%2.lo, %s; IMAD %s.hi, %%1.hi, %%2.lo, %s.hi;", to, addend, to,
                   to);
    else
        put_low_product_64(recipe, to, "%1", "%2", addend);
}

static void put_wide_product(struct recipe_text *recipe, const char *to, const char *addend)
{
    enum ir_type type = recipe->opcode->type;
    const char *a = put_widened(recipe, type, "t0", "%1"), *b = put_widened(recipe, type, "t1", "%2");
    if (bits_of(type) == 16)
        recipe_add(recipe, "IMAD %s, %s, %s, %s;", to, a, b, addend);
    else
        recipe_add(recipe, "IMAD.WIDE%s %s, %s, %s, %s;", unsigned_suffix(type), to, a, b, addend);
}

static void put_high_product(struct recipe_text *recipe, const char *to)
{
    enum ir_type type = recipe->opcode->type;
    if (bits_of(type) == 64) {
        put_high_product_64(recipe, type, to, "%1", "%2");
    } else if (bits_of(type) == 32) {
        recipe_add(recipe, "IMAD.HI%s %s, %%1, %%2, RZ;", unsigned_suffix(type), to);
    } else {
        put_wide_product(recipe, "t2", "RZ");
        recipe_add(recipe, "SHF.R.U32.HI %s, RZ, 0x10, t2;", to);
    }
}

/* A chain of low halves is mostly followed by one of the same products' high halves. Both are written as the whole
 * product, so that the selector finds the second already done. */
static void write_chained_product(struct recipe_text *recipe)
{
    bool high = ir_has(recipe->opcode, IR_MOD_HI), is_word = bits_of(recipe->opcode->type) == 32;
    if (is_word)
        put_wide_product(recipe, "w0", "RZ");
    else if (high)
        put_high_product(recipe, "w0");
    else
        put_low_product(recipe, "w0", "RZ");
    put_sum(recipe, !is_word ? "w0" : high ? "w0.hi" : "w0.lo", "%3");
}

static void write_product(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool adds = opcode->op != IR_OP_MUL;
    if (opcode->properties & (IR_READS_CARRY | IR_WRITES_CARRY)) {
        write_chained_product(recipe);
    } else if (ir_has(opcode, IR_MOD_WIDE)) {
        put_wide_product(recipe, "%0", adds ? "%3" : "RZ");
    } else if (ir_has(opcode, IR_MOD_LO)) {
        put_low_product(recipe, "%0", adds ? "%3" : "RZ");
    } else if (!adds) {
        put_high_product(recipe, "%0");
    } else {
        const char *half = bits_of(opcode->type) == 64 ? "w0" : "t3";
        put_high_product(recipe, half);
        put_any_sum(recipe, half, "%3");
    }
}

static void write_product_24(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    const char *sign = unsigned_suffix(opcode->type);
    bool adds = opcode->op == IR_OP_MAD24;
    recipe_add(recipe, "SGXT%s t0, %%1, 0x18; SGXT%s t1, %%2, 0x18;", sign, sign);
    if (ir_has(opcode, IR_MOD_LO)) {
        recipe_add(recipe, "IMAD %%0, t0, t1, %s;", adds ? "%3" : "RZ");
        return;
    }
    recipe_add(recipe, "IMAD.WIDE%s w0, t0, t1, RZ; PRMT %s, w0.lo, 0x5432, w0.hi;", sign, adds ? "t2" : "%0");
    if (adds)
        put_any_sum(recipe, "t2", "%3");
}

static void write_dot_product(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool bytes = opcode->op == IR_OP_DP4A;
    const char *half = ir_has(opcode, IR_MOD_HI) ? "2A.HI" : "2A.LO";
    recipe_add(recipe, "IDP.%s.%c%d.%c8 %%0, %%1, %%2, %%3;", bytes ? "4A" : half,
               ir_is_signed(opcode->type) ? 'S' : 'U', bytes ? 8 : 16, ir_is_signed(opcode->source_type) ? 'S' : 'U');
}

/* ---- Order and sign ---- */

/* Into p1. */
static void put_less_64(struct recipe_text *recipe, const char *a, const char *b)
{
    recipe_add(recipe, "ISETP.LT.U32.AND p2, PT, %s.lo, %s.lo, PT;", a, b);
    recipe_add(recipe, "ISETP.LT%s.AND.EX p1, PT, %s.hi, %s.hi, PT, p2;", unsigned_suffix(recipe->opcode->type), a, b);
}

static void write_extremum(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type type = opcode->type;
    bool minimum = opcode->op == IR_OP_MIN;
    if (bits_of(type) == 64) {
        put_less_64(recipe, "%1", "%2");
        put_select_64(recipe, "%0", "%1", "%2", minimum ? "p1" : "!p1");
        return;
    }
    const char *halves = ir_is_signed(type) ? ".S16x2" : ".U16x2";
    recipe_add(recipe, "VIMNMX%s%s %%0, %%1, %%2, %s;",
               bits_of(type) == 16 || is_packed_type(type) ? halves : unsigned_suffix(type),
               suffix_if(opcode, IR_MOD_RELU, ".RELU"), minimum ? "PT" : "!PT");
}

static void write_distance(struct recipe_text *recipe)
{
    enum ir_type type = recipe->opcode->type;
    if (bits_of(type) < 64) {
        const char *a = put_widened(recipe, type, "t0", "%1"), *b = put_widened(recipe, type, "t1", "%2");
        recipe_add(recipe, "VABSDIFF%s %%0, %s, %s, %%3;", unsigned_suffix(type), a, b);
        return;
    }
    put_less_64(recipe, "%1", "%2");
    put_difference_64(recipe, "w0", "%2", "%1");
    put_difference_64(recipe, "w1", "%1", "%2");
    put_select_64(recipe, "w2", "w0", "w1", "p1");
    put_sum(recipe, "w2", "%3");
}

static void write_absolute(struct recipe_text *recipe)
{
    enum ir_type type = recipe->opcode->type;
    if (bits_of(type) == 64) {
        put_negation_by_sign_64(recipe, "%0", "%1", "%1.hi");
        return;
    }
    const char *a = put_widened(recipe, type, "t0", "%1");
    recipe_add(recipe, "IABS %%0, %s;", a);
}

static void write_negation(struct recipe_text *recipe)
{
    if (bits_of(recipe->opcode->type) < 64) {
        recipe_put(recipe, "IADD3 %0, RZ, -%1, RZ;");
    } else {
        put_constant_64(recipe, "w0", 0);
        put_difference_64(recipe, "%0", "w0", "%1");
    }
}

struct recipe_writer recipe_for_integer(const struct ir_opcode *opcode)
{
    if (ir_is_float(opcode->type))
        return (struct recipe_writer){0};
    bool is_low_64 = bits_of(opcode->type) == 64 && ir_has(opcode, IR_MOD_LO);
    switch (opcode->op) {
    case IR_OP_ADD:
    case IR_OP_SUB:
    case IR_OP_ADDC:
    case IR_OP_SUBC: return (struct recipe_writer){write_sum, NULL};
    case IR_OP_MUL:
    case IR_OP_MAD:
    case IR_OP_MADC: return (struct recipe_writer){write_product, is_low_64 ? product_variant : NULL};
    case IR_OP_MUL24:
    case IR_OP_MAD24: return (struct recipe_writer){write_product_24, NULL};
    case IR_OP_DP4A:
    case IR_OP_DP2A: return (struct recipe_writer){write_dot_product, NULL};
    case IR_OP_MIN:
    case IR_OP_MAX: return (struct recipe_writer){write_extremum, NULL};
    case IR_OP_SAD: return (struct recipe_writer){write_distance, NULL};
    case IR_OP_ABS: return (struct recipe_writer){write_absolute, NULL};
    case IR_OP_NEG: return (struct recipe_writer){write_negation, NULL};
    default: return (struct recipe_writer){0};
    }
}
