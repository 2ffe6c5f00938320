/* Exactly rounded division, reciprocal and square root.
 *
 * Each first finds the nearest result. Its residual is then exact, so the other rounding modes take one more step: they
 * add the residual, scaled to less than a last place, in their own direction.
 *
 * A square root scales its operand and needs no slow path. Division and reciprocal leave whatever is subnormal, huge or
 * not finite to a routine, but a zero dividend stays inline. */
#include "quick/recipes/values.h"

static bool is_directed(const struct recipe_text *recipe)
{
    return *rounding_suffix(recipe->opcode) != '\0';
}

static void put_routine_call(struct recipe_text *recipe)
{
    recipe_put(recipe, "@p0 ROUTINE ");
    put_division_routine_name(recipe);
    recipe_put(recipe, recipe->opcode->op == IR_OP_DIV ? ", %0, %1, %2;" : ", %0, %1;");
}

/* ---- Reciprocals ---- */

/* Gives the nearest value, which for MUFU.RCP's estimates holds by exhaustion. Out of range it gives zero or a NaN. */
static void put_reciprocal_32(struct recipe_text *recipe, const char *to, const char *divisor)
{
    recipe_add(recipe, "MUFU.RCP t0, %s; FFMA t1, -%s, t0, 1.0; FFMA.FTZ %s, t0, t1, t0;", divisor, divisor, to);
}

/* A cubic step leaves an error under one last place, and from there a Newton step gives the nearest value, unless the
 * divisor's significand is all ones and the step starts too low (Markstein). The estimate's low word keeps it high.
 * Out of range it gives a NaN or something below the normal range. */
static void put_reciprocal_64(struct recipe_text *recipe, const char *to, const char *divisor)
{
    recipe_add(recipe, "MUFU.RCP64H w0.hi, %s.hi; MOV w0.lo, 0x80000000; DFMA w1, -%s, w0, 1.0;", divisor, divisor);
    recipe_add(recipe, "DFMA w2, w1, w1, w1; DFMA w3, w0, w2, w0; DFMA w4, -%s, w3, 1.0; DFMA %s, w3, w4, w3;", divisor,
               to);
}

/* The upper word of an f64, compared as an f32, orders as the f64 does and from 2^1017 up is a NaN. */
#define UPPER_WORD_OF_2_TO_MINUS_1015 TWO_TO_MINUS_126
#define UPPER_WORD_OF_2_TO_MINUS_807 TWO_TO_MINUS_100

static void write_reciprocal(struct recipe_text *recipe)
{
    const char *rounding = rounding_suffix(recipe->opcode);
    if (recipe->opcode->type == IR_F32) {
        put_reciprocal_32(recipe, is_directed(recipe) ? "t2" : "%0", "%1");
        if (is_directed(recipe))
            recipe_add(recipe, "FFMA t3, -%%1, t2, 1.0; FFMA%s %%0, t2, t3, t2;", rounding);
        recipe_put(recipe, "FSETP.LTU.AND p0, PT, |%0|, " TWO_TO_MINUS_125 ", PT;");
    } else {
        put_reciprocal_64(recipe, is_directed(recipe) ? "w5" : "%0", "%1");
        if (is_directed(recipe))
            recipe_add(recipe, "DFMA w6, -%%1, w5, 1.0; DFMA%s %%0, w5, w6, w5;", rounding);
        recipe_put(recipe, "FSETP.LTU.AND p0, PT, |%0.hi|, " UPPER_WORD_OF_2_TO_MINUS_1015 ", PT;");
    }
    put_routine_call(recipe);
}

/* ---- Quotients. With the nearest reciprocal, one correction of the product gives the nearest quotient (Brisebarre,
 * Muller and Raina), provided that the residual does not underflow. The first product gives a zero its sign. ---- */

static void put_quotient_32(struct recipe_text *recipe)
{
    put_reciprocal_32(recipe, "t2", "%2");
    recipe_put(recipe, "FMUL t3, t2, %1; FFMA t4, -t3, %2, %1; FFMA t5, t4, t2, t3;");
    if (is_directed(recipe))
        recipe_add(recipe, "FFMA t6, -t5, %%2, %%1; FFMA%s t5, t6, t2, t5;", rounding_suffix(recipe->opcode));
    recipe_put(recipe, "LOP3.LUT %0, t5, 0x80000000, t3, 0xb8, !PT;"
                       "FSETP.LTU.AND p1, PT, |%1|, " TWO_TO_MINUS_100 ", PT;"
                       "FSETP.LTU.OR p2, PT, |t5|, " TWO_TO_MINUS_125 ", p1;"
                       "FSETP.NEU.AND p0, PT, -|t5|, |%1|, p2;");
}

static void put_quotient_64(struct recipe_text *recipe)
{
    put_reciprocal_64(recipe, "w5", "%2");
    recipe_put(recipe, "DMUL w6, w5, %1; DFMA w7, -w6, %2, %1; DFMA %0, w7, w5, w6;");
    if (is_directed(recipe))
        recipe_add(recipe, "DFMA w8, -%%0, %%2, %%1; DFMA%s %%0, w8, w5, %%0;", rounding_suffix(recipe->opcode));
    recipe_put(recipe, "FSETP.LTU.AND p1, PT, |%1.hi|, " UPPER_WORD_OF_2_TO_MINUS_807 ", PT;"
                       "FSETP.LTU.OR p2, PT, |%0.hi|, " UPPER_WORD_OF_2_TO_MINUS_1015 ", p1;"
                       "LOP3.LUT.PAND p3, RZ, %1.hi, 0x7fffffff, %1.lo, 0xea, p2;"
                       "FSETP.LTU.OR p0, PT, |w5.hi|, " UPPER_WORD_OF_2_TO_MINUS_1015 ", p3;"
                       "LOP3.LUT %0.hi, %0.hi, 0x80000000, w6.hi, 0xb8, !PT;");
}

/* The reciprocal of a divisor that is a power of two, if both are normal. */
static uint64_t exact_reciprocal_variant(const struct recipe_operands *operands)
{
    bool is_double = operands->opcode->type == IR_F64;
    unsigned fraction_bits = is_double ? 52 : 23;
    uint64_t bias = is_double ? 1023 : 127, divisor = operands->constants[2];
    if (!is_known(operands, 2) || divisor << (64 - fraction_bits))
        return 0;
    uint64_t exponent = divisor >> fraction_bits & (2 * bias + 1), sign = divisor - (exponent << fraction_bits);
    return exponent > 0 && exponent < 2 * bias ? sign | (2 * bias - exponent) << fraction_bits : 0;
}

static void write_quotient(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    if (recipe->variant) {
        put_constant_64(recipe, "w0", recipe->variant);
        recipe_add(recipe, "%cMUL%s%s %%0, %%1, w0;", opcode->type == IR_F32 ? 'F' : 'D', ftz_suffix(opcode),
                   rounding_suffix(opcode));
        return;
    }
    (opcode->type == IR_F32 ? put_quotient_32 : put_quotient_64)(recipe);
    put_routine_call(recipe);
}

/* ---- Square roots. Zero and infinity are their own roots, and the only operands whose estimate equals its half. ----
 */

/* That one correction gives the nearest root holds by exhaustion. */
static void write_root_32(struct recipe_text *recipe)
{
    recipe_add(recipe, "FMUL%s t0, %%1, " TWO_TO_64 ";", ftz_suffix(recipe->opcode));
    recipe_put(recipe,
               "FSETP.LT.AND p0, PT, %1, " TWO_TO_MINUS_64 ", PT; FSEL t1, t0, %1, p0;"
               "MUFU.RSQ t2, t1; FMUL t3, t1, t2; FMUL t4, t2, 0.5; FFMA t5, -t3, t3, t1; FFMA t6, t5, t4, t3;");
    if (is_directed(recipe))
        recipe_add(recipe, "FFMA t7, -t6, t6, t1; FFMA%s t6, t7, t4, t6;", rounding_suffix(recipe->opcode));
    recipe_put(recipe, "@p0 FMUL t6, t6, " TWO_TO_MINUS_32 "; FSETP.EQ.AND p1, PT, t2, t4, PT; FSEL %0, t1, t6, p1;");
}

/* Gives w1 the operand, times 2^256 if p0 finds it below 2^-767, and w2 an estimate of its reciprocal root. */
static void put_scaled_estimate(struct recipe_text *recipe)
{
    recipe_put(recipe, "ISETP.LT.AND p0, PT, %1.hi, 0x10000000, PT; MOV t0, 0x4ff00000;"
                       "SEL w0.hi, t0, 0x3ff00000, p0; MOV w0.lo, RZ; DMUL w1, %1, w0;"
                       "MUFU.RSQ64H w2.hi, w1.hi; MOV w2.lo, RZ;");
}

/* Two steps come within 2^-56 of the root, and rounding the second both ways gives two candidates. The upper is the
 * nearer exactly when the operand exceeds their product (Tuckerman). */
static void write_root_64(struct recipe_text *recipe)
{
    put_scaled_estimate(recipe);
    recipe_put(recipe, "DMUL w3, w2, w1; DMUL w4, w2, 0.5; DFMA w5, -w3, w4, 0.5; DFMA w6, w3, w5, w3;"
                       "DFMA w7, -w6, w6, w1; DFMA.RM w8, w7, w4, w6; DFMA.RP w9, w7, w4, w6;"
                       "DFMA w10, -w8, w9, w1; ISETP.GT.AND p1, PT, w10.hi, RZ, PT;");
    put_select_64(recipe, "w11", "w9", "w8", "p1");
    if (is_directed(recipe))
        recipe_add(recipe, "DFMA w12, -w11, w11, w1; DFMA%s w11, w12, w4, w11;", rounding_suffix(recipe->opcode));
    recipe_put(recipe, "@p0 DMUL w11, w11, 2.938735877055719e-39; DSETP.EQ.AND p2, PT, w2, w4, PT;");
    put_select_64(recipe, "%0", "w1", "w11", "p2");
}

/* One cubic step. It gives a NaN only where the estimate is zero, infinite or a NaN, and so already right. */
void write_reciprocal_root_64(struct recipe_text *recipe)
{
    put_scaled_estimate(recipe);
    put_constant_64(recipe, "w3", UINT64_C(0x3fd8000000000000));
    recipe_put(recipe, "DMUL w4, w2, w2; DFMA w5, -w4, w1, 1.0; DFMA w6, w5, w3, 0.5; DMUL w7, w2, w5;"
                       "DFMA w8, w6, w7, w2; @p0 DMUL w8, w8, 3.402823669209385e+38;"
                       "DSETP.NAN.AND p1, PT, w5, RZ, PT;");
    put_select_64(recipe, "%0", "w2", "w8", "p1");
}

struct recipe_writer recipe_for_rounded(const struct ir_opcode *opcode)
{
    if (ir_has(opcode, IR_MOD_APPROX) || ir_has(opcode, IR_MOD_FULL))
        return (struct recipe_writer){0};
    switch (opcode->op) {
    case IR_OP_DIV: return (struct recipe_writer){write_quotient, exact_reciprocal_variant};
    case IR_OP_RCP: return (struct recipe_writer){write_reciprocal, NULL};
    case IR_OP_SQRT: return (struct recipe_writer){opcode->type == IR_F32 ? write_root_32 : write_root_64, NULL};
    default: return (struct recipe_writer){0};
    }
}
