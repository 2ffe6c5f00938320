/* Float arithmetic that the hardware does directly, and the approximate functions. A lone half goes through the packed
 * instructions, since what they make of the upper half does not matter. */
#include "quick/recipes/values.h"

/* ---- Arithmetic ---- */

/* The mnemonic of ADD, MUL or FMA for the opcode's type, with all its modifiers. */
static void put_mnemonic(struct recipe_text *recipe, const char *operation)
{
    const struct ir_opcode *opcode = recipe->opcode;
    if (opcode->type == IR_F32 || opcode->type == IR_F64)
        recipe_add(recipe, "%c%s", opcode->type == IR_F32 ? 'F' : 'D', operation);
    else
        recipe_add(recipe, "H%s2%s", operation, bfloat_suffix(opcode->type));
    recipe_add(recipe, "%s%s%s%s ", ftz_suffix(opcode), rounding_suffix(opcode), suffix_if(opcode, IR_MOD_SAT, ".SAT"),
               suffix_if(opcode, IR_MOD_RELU, ".RELU"));
}

static void write_arithmetic(struct recipe_text *recipe)
{
    enum ir_op op = recipe->opcode->op;
    put_mnemonic(recipe, op == IR_OP_MUL ? "MUL" : op == IR_OP_FMA || op == IR_OP_MAD ? "FMA" : "ADD");
    switch (op) {
    case IR_OP_ADD:
    case IR_OP_MUL: recipe_put(recipe, "%0, %1, %2;"); break;
    case IR_OP_SUB: recipe_put(recipe, "%0, %1, -%2;"); break;
    case IR_OP_ABS: recipe_put(recipe, "%0, -RZ, |%1|;"); break;
    case IR_OP_NEG: recipe_put(recipe, "%0, -RZ, -%1;"); break;
    default: recipe_put(recipe, "%0, %1, %2, %3;");
    }
}

static void write_extremum(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool minimum = opcode->op == IR_OP_MIN;
    if (opcode->type == IR_F64) {
        /* p1 says that both are NaN. The second is then chosen, and made quiet. */
        recipe_add(recipe, "DSETP.%s.AND p0, p1, %%1, %%2, PT;", minimum ? "MIN" : "MAX");
        put_select_64(recipe, "%0", "%1", "%2", "p0");
        recipe_put(recipe, "@p1 LOP3.LUT %0.hi, %2.hi, 0x80000, RZ, 0xfc, !PT;");
        return;
    }
    recipe_add(recipe, "%s%s%s%s%s, %s;", opcode->type == IR_F32 ? "FMNMX" : "HMNMX2", bfloat_suffix(opcode->type),
               ftz_suffix(opcode), suffix_if(opcode, IR_MOD_PROPAGATE_NAN, ".NAN"),
               ir_has(opcode, IR_MOD_XORSIGN) ? ".XORSIGN %0, |%1|, |%2|" : " %0, %1, %2", minimum ? "PT" : "!PT");
}

static void write_copy_sign(struct recipe_text *recipe)
{
    if (recipe->opcode->type == IR_F64)
        recipe_put(recipe, "MOV %0.lo, %2.lo; LOP3.LUT %0.hi, %2.hi, 0x80000000, %1.hi, 0xb8, !PT;");
    else
        recipe_put(recipe, "LOP3.LUT %0, %2, 0x80000000, %1, 0xb8, !PT;");
}

/* ---- Approximations. MUFU flushes subnormals, so without .ftz they are scaled out of that range, by the same factors
 * as on the other GPU engines: a change of engine then changes no bits. ---- */

static const char *function_of(enum ir_op op)
{
    switch (op) {
    case IR_OP_RCP: return "RCP";
    case IR_OP_SQRT: return "SQRT";
    case IR_OP_RSQRT: return "RSQ";
    case IR_OP_SIN: return "SIN";
    case IR_OP_COS: return "COS";
    case IR_OP_LG2: return "LG2";
    case IR_OP_EX2: return "EX2";
    default: return "TANH";
    }
}

/* Gives t2 the factor that brings a divisor, and its reciprocal if `from_above`, into the normal range. */
static void put_divisor_scale(struct recipe_text *recipe, const char *divisor, bool from_below, bool from_above)
{
    recipe_put(recipe, "MOV t0, 0x3f800000;");
    if (from_below)
        recipe_add(recipe, "FSETP.GEU.AND p0, PT, |%s|, " TWO_TO_MINUS_126 ", PT; FSEL t1, t0, 16777216.0, p0;",
                   divisor);
    else
        recipe_put(recipe, "MOV t1, t0;");
    if (from_above)
        recipe_add(recipe, "FSETP.GT.AND p1, PT, |%s|, " TWO_TO_126 ", PT; FSEL t2, t1, 0.25, !p1;", divisor);
    else
        recipe_put(recipe, "MOV t2, t1;");
}

static void write_approximate_division(struct recipe_text *recipe)
{
    const char *ftz = ftz_suffix(recipe->opcode);
    bool full = ir_has(recipe->opcode, IR_MOD_FULL);
    if (*ftz && !full) {
        recipe_put(recipe, "MUFU.RCP t0, %2; FMUL.FTZ %0, t0, %1;");
        return;
    }
    put_divisor_scale(recipe, "%2", !*ftz, full);
    recipe_add(recipe, "FMUL%s t3, %%2, t2; FMUL%s t4, %%1, t2; MUFU.RCP t5, t3; FMUL%s %%0, t5, t4;", ftz, ftz, ftz);
}

static void write_unflushed(struct recipe_text *recipe)
{
    enum ir_op op = recipe->opcode->op;
    if (op == IR_OP_RCP) {
        put_divisor_scale(recipe, "%1", true, true);
        recipe_put(recipe, "FMUL t3, %1, t2; MUFU.RCP t4, t3; FMUL %0, t4, t2;");
        return;
    }
    if (op == IR_OP_EX2)
        recipe_put(recipe, "FSETP.LT.AND p0, PT, %1, -126.0, PT; FMUL t0, %1, 0.5;");
    else
        recipe_put(recipe, "FSETP.LT.AND p0, PT, |%1|, " TWO_TO_MINUS_126 ", PT; FMUL t0, %1, 16777216.0;");
    recipe_add(recipe, "FSEL t1, t0, %%1, p0; MUFU.%s %%0, t1;", function_of(op));
    switch (op) {
    case IR_OP_EX2: recipe_put(recipe, "@p0 FMUL %0, %0, %0;"); break;
    case IR_OP_LG2: recipe_put(recipe, "@p0 FADD %0, %0, -24.0;"); break;
    case IR_OP_SQRT: recipe_put(recipe, "@p0 FMUL %0, %0, 0.000244140625;"); break;
    default: recipe_put(recipe, "@p0 FMUL %0, %0, 4096.0;");
    }
}

static void write_approximate_32(struct recipe_text *recipe)
{
    enum ir_op op = recipe->opcode->op;
    if (op == IR_OP_SIN || op == IR_OP_COS) /* MUFU takes the angle in turns. */
        recipe_add(recipe, "FMUL.RZ t0, %%1, 0.15915493667125702; MUFU.%s %%0, t0;", function_of(op));
    else if (op == IR_OP_TANH || ir_has(recipe->opcode, IR_MOD_FTZ))
        recipe_add(recipe, "MUFU.%s %%0, %%1;", function_of(op));
    else
        write_unflushed(recipe);
}

static void write_approximate_16(struct recipe_text *recipe)
{
    enum ir_type type = recipe->opcode->type;
    const char *function = function_of(recipe->opcode->op), *format = is_bfloat_type(type) ? "BF16" : "F16";
    if (is_packed_type(type))
        recipe_add(recipe, "MUFU.%s.%s t0, %%1; MUFU.%s.%s t1, %%1.H1; PRMT %%0, t0, 0x5410, t1;", function, format,
                   function, format);
    else
        recipe_add(recipe, "MUFU.%s.%s %%0, %%1;", function, format);
}

static void write_approximate_upper_word(struct recipe_text *recipe)
{
    recipe_add(recipe, "MUFU.%s64H %%0.hi, %%1.hi; MOV %%0.lo, RZ;", function_of(recipe->opcode->op));
}

static struct recipe_writer approximation(const struct ir_opcode *opcode)
{
    if (opcode->op == IR_OP_DIV)
        return (struct recipe_writer){write_approximate_division, NULL};
    if (opcode->type == IR_F64)
        return (struct recipe_writer){
            ir_has(opcode, IR_MOD_FTZ) ? write_approximate_upper_word : write_reciprocal_root_64, NULL};
    return (struct recipe_writer){opcode->type == IR_F32 ? write_approximate_32 : write_approximate_16, NULL};
}

struct recipe_writer recipe_for_float(const struct ir_opcode *opcode)
{
    if (ir_has(opcode, IR_MOD_APPROX) || ir_has(opcode, IR_MOD_FULL))
        return approximation(opcode);
    switch (opcode->op) {
    case IR_OP_ADD:
    case IR_OP_SUB:
    case IR_OP_MUL:
    case IR_OP_MAD:
    case IR_OP_FMA:
    case IR_OP_ABS:
    case IR_OP_NEG: return (struct recipe_writer){write_arithmetic, NULL};
    case IR_OP_MIN:
    case IR_OP_MAX: return (struct recipe_writer){write_extremum, NULL};
    case IR_OP_COPYSIGN: return (struct recipe_writer){write_copy_sign, NULL};
    default: return (struct recipe_writer){0};
    }
}
