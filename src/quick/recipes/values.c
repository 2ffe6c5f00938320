/* Finding a value instruction's recipe, and the pieces that several families use. */
#include "quick/recipes/values.h"

#include "base/numbers.h"

struct recipe_writer recipe_for_value(const struct ir_opcode *opcode)
{
    static struct recipe_writer (*const families[])(const struct ir_opcode *) = {
        recipe_for_comparison, recipe_for_conversion, recipe_for_bits,  recipe_for_quotient,
        recipe_for_integer,    recipe_for_rounded,    recipe_for_float,
    };
    struct recipe_writer writer = {0};
    if (opcode->properties & IR_VALUE && !(opcode->properties & IR_NATIVE_ONLY))
        for (size_t i = 0; i < COUNT_OF(families) && !writer.write; i++)
            writer = families[i](opcode);
    return writer;
}

const char *rounding_suffix(const struct ir_opcode *opcode)
{
    switch (opcode->choice[IR_GROUP_ROUNDING]) {
    case IR_MOD_RZ: return ".RZ";
    case IR_MOD_RM: return ".RM";
    case IR_MOD_RP: return ".RP";
    default: return "";
    }
}

void put_constant_64(struct recipe_text *recipe, const char *to, uint64_t value)
{
    recipe_add(recipe, "MOV %s.lo, 0x%x; MOV %s.hi, 0x%x;", to, (uint32_t)value, to, (uint32_t)(value >> 32));
}

void put_copy_64(struct recipe_text *recipe, const char *to, const char *from)
{
    recipe_add(recipe, "MOV %s.lo, %s.lo; MOV %s.hi, %s.hi;", to, from, to, from);
}

void put_select_64(struct recipe_text *recipe, const char *to, const char *a, const char *b, const char *predicate)
{
    recipe_add(recipe, "SEL %s.lo, %s.lo, %s.lo, %s;", to, a, b, predicate);
    recipe_add(recipe, "SEL %s.hi, %s.hi, %s.hi, %s;", to, a, b, predicate);
}

void put_extension(struct recipe_text *recipe, enum ir_type type, const char *to, const char *from)
{
    unsigned bits = bits_of(type);
    if (bits >= 32)
        recipe_add(recipe, "MOV %s, %s;", to, from);
    else if (ir_is_signed(type))
        recipe_add(recipe, "PRMT %s, %s, %s, RZ;", to, from, bits == 8 ? "0x8880" : "0x9910");
    else
        recipe_add(recipe, "LOP3.LUT %s, %s, 0x%x, RZ, 0xc0, !PT;", to, from, (1U << bits) - 1);
}

const char *put_widened(struct recipe_text *recipe, enum ir_type type, const char *temporary, const char *source)
{
    if (bits_of(type) >= 32)
        return source;
    put_extension(recipe, type, temporary, source);
    return temporary;
}

/* A subtraction whose carry counts adds the complement and one. `-b` would lose the carry once b is an immediate 0. */
void put_difference_64(struct recipe_text *recipe, const char *to, const char *a, const char *b)
{
    recipe_add(recipe, "IADD3.X %s.lo, p20, %s.lo, ~%s.lo, RZ, PT, !PT;", to, a, b);
    recipe_add(recipe, "IADD3.X %s.hi, %s.hi, ~%s.hi, RZ, p20, !PT;", to, a, b);
}

void put_negation_by_sign_64(struct recipe_text *recipe, const char *to, const char *from, const char *sign)
{
    recipe_add(recipe, "ISETP.LT.AND p21, PT, %s, RZ, PT;", sign);
    put_constant_64(recipe, "w20", 0);
    put_difference_64(recipe, "w21", "w20", from);
    put_select_64(recipe, to, "w21", from, "p21");
}

void put_low_product_64(struct recipe_text *recipe, const char *to, const char *a, const char *b, const char *addend)
{
    recipe_add(recipe, "IMAD.WIDE.U32 %s, %s.lo, %s.lo, %s;", to, a, b, addend);
    recipe_add(recipe, "IMAD %s.hi, %s.hi, %s.lo, %s.hi;", to, a, b, to);
    recipe_add(recipe, "IMAD %s.hi, %s.lo, %s.hi, %s.hi;", to, a, b, to);
}

/* A negative factor, read as unsigned, is 2^64 too large, which adds the other factor to the high half. */
static void put_sign_correction(struct recipe_text *recipe, const char *to, const char *from, const char *factor,
                                const char *other)
{
    recipe_add(recipe, "SHF.R.S32.HI t20, RZ, 0x1f, %s.hi;", factor);
    recipe_add(recipe, "LOP3.LUT w26.lo, t20, %s.lo, RZ, 0xc0, !PT;", other);
    recipe_add(recipe, "LOP3.LUT w26.hi, t20, %s.hi, RZ, 0xc0, !PT;", other);
    put_difference_64(recipe, to, from, "w26");
}

void put_high_product_64(struct recipe_text *recipe, enum ir_type type, const char *to, const char *a, const char *b)
{
    recipe_add(recipe, "IMAD.HI.U32 t21, %s.lo, %s.lo, RZ;", a, b);
    recipe_add(recipe, "IMAD.WIDE.U32 w22, %s.hi, %s.lo, RZ;", a, b);
    recipe_add(recipe, "IMAD.WIDE.U32 w23, p22, %s.lo, %s.hi, w22;", a, b);
    recipe_put(recipe, "IADD3 RZ, p23, t21, w23.lo, RZ; MOV w24.lo, w23.hi; SEL w24.hi, RZ, 0x1, !p22;");
    recipe_add(recipe, "IMAD.WIDE.U32.X %s, %s.hi, %s.hi, w24, p23;", ir_is_signed(type) ? "w25" : to, a, b);
    if (ir_is_signed(type)) {
        put_sign_correction(recipe, "w27", "w25", a, b);
        put_sign_correction(recipe, to, "w27", b, a);
    }
}
