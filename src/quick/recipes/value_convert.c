/* cvt and cvt.pack. A result under 32 bits is extended to 32, since its register may be wider. */
#include "quick/recipes/values.h"

/* How the conversion instructions spell a type, or a packed type's element. */
static const char *type_suffix(enum ir_type type)
{
    static const char *const suffixes[IR_TYPE_COUNT] = {
        [IR_U2] = ".U2",       [IR_S2] = ".S2",   [IR_U4] = ".U4",   [IR_S4] = ".S4",     [IR_U8] = ".U8",
        [IR_S8] = ".S8",       [IR_U16] = ".U16", [IR_S16] = ".S16", [IR_U32] = ".U32",   [IR_S32] = ".S32",
        [IR_U64] = ".U64",     [IR_S64] = ".S64", [IR_F16] = ".F16", [IR_F16X2] = ".F16", [IR_BF16] = ".BF16",
        [IR_BF16X2] = ".BF16", [IR_F32] = ".F32", [IR_F64] = ".F64", [IR_TF32] = ".TF32", [IR_E4M3X2] = ".E4M3",
        [IR_E5M2X2] = ".E5M2",
    };
    return suffixes[type];
}

/* I2F, F2I and FRND leave out s32 and f32. */
static const char *unusual_type_suffix(enum ir_type type)
{
    return type == IR_S32 || type == IR_F32 ? "" : type_suffix(type);
}

/* NULL if the opcode does not round to an integer. */
static const char *integer_rounding_suffix(const struct ir_opcode *opcode)
{
    switch (opcode->choice[IR_GROUP_ROUNDING]) {
    case IR_MOD_RNI: return "";
    case IR_MOD_RZI: return ".TRUNC";
    case IR_MOD_RMI: return ".FLOOR";
    case IR_MOD_RPI: return ".CEIL";
    default: return NULL;
    }
}

/* ---- Integer to integer ---- */

static void write_resize(struct recipe_text *recipe)
{
    enum ir_type to = recipe->opcode->type, from = recipe->opcode->source_type;
    if (bits_of(to) == 64 && bits_of(from) == 64) {
        put_copy_64(recipe, "%0", "%1");
    } else if (bits_of(to) <= bits_of(from)) {
        put_extension(recipe, to, "%0", "%1");
    } else if (to == IR_U16 && from == IR_S8) {
        recipe_put(recipe, "PRMT %0, %1, 0x4480, RZ;");
    } else {
        put_extension(recipe, from, "%0", "%1");
        if (bits_of(to) == 64)
            recipe_put(recipe, ir_is_signed(from) ? "SHF.R.S32.HI %0.hi, RZ, 0x1f, %0.lo;" : "MOV %0.hi, RZ;");
    }
}

static uint64_t largest_of(enum ir_type type)
{
    return UINT64_MAX >> (64 - bits_of(type) + ir_is_signed(type));
}

static uint64_t smallest_of(enum ir_type type)
{
    return ir_is_signed(type) ? ~largest_of(type) : 0;
}

/* Gives `to` the limit where `from` lies beyond it, as `relation` says. */
static void put_limit_64(struct recipe_text *recipe, const char *to, const char *from, const char *relation,
                         uint64_t limit)
{
    put_constant_64(recipe, "w0", limit);
    recipe_add(recipe, "ISETP.%s.U32.AND p0, PT, %s.lo, w0.lo, PT; ISETP.%s%s.AND.EX p1, PT, %s.hi, w0.hi, PT, p0;",
               relation, from, relation, unsigned_suffix(recipe->opcode->source_type), from);
    put_select_64(recipe, to, from, "w0", "!p1");
}

static void write_saturating_resize(struct recipe_text *recipe)
{
    enum ir_type to = recipe->opcode->type, from = recipe->opcode->source_type;
    bool is_long = bits_of(from) == 64;
    const char *value = put_widened(recipe, from, "t0", "%1");
    if (largest_of(to) < largest_of(from)) {
        if (is_long)
            put_limit_64(recipe, "w1", value, "GT", largest_of(to));
        else
            recipe_add(recipe, "VIMNMX%s t1, %s, 0x%x, PT;", unsigned_suffix(from), value, (uint32_t)largest_of(to));
        value = is_long ? "w1" : "t1";
    }
    if ((int64_t)smallest_of(to) > (int64_t)smallest_of(from)) {
        if (is_long)
            put_limit_64(recipe, "w2", value, "LT", smallest_of(to));
        else
            recipe_add(recipe, "VIMNMX t2, %s, %d, !PT;", value, (int32_t)smallest_of(to));
        value = is_long ? "w2" : "t2";
    }
    if (bits_of(to) == 64 && is_long)
        put_copy_64(recipe, "%0", value);
    else
        recipe_add(recipe, "MOV %%0, %s;%s", value, bits_of(to) == 64 ? "MOV %0.hi, RZ;" : "");
}

static void write_pack(struct recipe_text *recipe)
{
    unsigned bits = bits_of(recipe->opcode->type);
    const char *rest = bits == 16 ? "RZ" : bits == 8 ? "%3" : bits == 4 ? "%3.24" : "%3.28";
    recipe_add(recipe, "I2IP%s.S32.SAT %%0, %%1, %%2, %s;", type_suffix(recipe->opcode->type), rest);
}

/* ---- Float to integer. F2I always saturates. ---- */

static void write_to_integer(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type to = opcode->type, from = opcode->source_type;
    bool is_short = bits_of(to) < 32, nan_gives_zero = bits_of(to) < 64 && from != IR_F64;
    recipe_add(recipe, "F2I%s%s%s%s%s %s, %%1;", ftz_suffix(opcode), unusual_type_suffix(to), unusual_type_suffix(from),
               integer_rounding_suffix(opcode), nan_gives_zero ? ".NTZ" : "", is_short ? "t0" : "%0");
    if (is_short)
        put_extension(recipe, to, "%0", "t0");
}

/* ---- To one float ---- */

static void put_from_integer(struct recipe_text *recipe, const char *result)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type to = opcode->type, from = opcode->source_type;
    if (to == IR_F32 && bits_of(from) == 32 && (ir_has(opcode, IR_MOD_RN) || ir_has(opcode, IR_MOD_RZ)))
        recipe_add(recipe, "I2FP.F32%s", type_suffix(from));
    else
        recipe_add(recipe, "I2F%s%s", unusual_type_suffix(to), unusual_type_suffix(from));
    recipe_add(recipe, "%s %s, %%1;", rounding_suffix(opcode), result);
}

static void put_within_type(struct recipe_text *recipe, const char *result)
{
    const struct ir_opcode *opcode = recipe->opcode;
    const char *rounding = integer_rounding_suffix(opcode);
    if (rounding)
        recipe_add(recipe, "FRND%s%s%s %s, %%1;", ftz_suffix(opcode), unusual_type_suffix(opcode->type), rounding,
                   result);
    else if (opcode->type == IR_F64)
        put_copy_64(recipe, result, "%1");
    else if (opcode->type != IR_F32)
        recipe_add(recipe, "HADD2%s %s, %%1, -RZ;", bfloat_suffix(opcode->type), result);
    else
        recipe_add(recipe, ir_has(opcode, IR_MOD_FTZ) ? "FADD.FTZ %s, %%1, -RZ;" : "MOV %s, %%1;", result);
}

/* F2F does not flush on the way to or from f64. A result is flushed if it would be tiny with no bound on the exponent,
 * which converting a larger multiple shows. */
static void put_between_types(struct recipe_text *recipe, const char *result)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type to = opcode->type, from = opcode->source_type;
    const char *rounding = rounding_suffix(opcode);
    bool flushes = ir_has(opcode, IR_MOD_FTZ) && to != IR_F16;
    if (to == IR_F32 && from == IR_F16)
        recipe_add(recipe, "HADD2.F32 %s, -RZ, %%1.H0_H0;", result);
    else if (to == IR_F32 && from == IR_BF16 && !flushes)
        recipe_add(recipe, "SHF.L.U32 %s, %%1, 0x10, RZ;", result);
    else if (to == IR_F64 && flushes)
        recipe_add(recipe, "FMUL.FTZ t1, %%1, 1.0; F2F.F64.F32 %s, t1;", result);
    else if (from == IR_F64 && flushes)
        recipe_add(recipe,
                   "F2F.F32.F64%s %s, %%1; DMUL w1, %%1, " TWO_TO_64 "; F2F.F32.F64%s t1, w1;"
                   "FSETP.LT.AND p0, PT, |t1|, " TWO_TO_MINUS_62
                   ", PT; @p0 LOP3.LUT %s, t1, 0x80000000, RZ, 0xc0, !PT;",
                   rounding, result, rounding, result);
    else
        recipe_add(recipe, "F2F%s%s%s%s %s, %%1;", flushes ? ".FTZ" : "", type_suffix(to), type_suffix(from), rounding,
                   result);
}

/* Clamps w0 or t0 to the range from 0 to 1, where a NaN gives 0. */
static void put_saturation(struct recipe_text *recipe)
{
    if (recipe->opcode->type == IR_F32)
        recipe_put(recipe, "FADD.SAT %0, RZ, t0;");
    else if (recipe->opcode->type == IR_F16)
        recipe_put(recipe, "HADD2.SAT t2, t0, -RZ; LOP3.LUT %0, t2, 0xffff, RZ, 0xc0, !PT;");
    else
        recipe_put(recipe, "DSETP.GT.AND p1, PT, w0, RZ, PT; DSETP.LT.AND p2, PT, w0, 1.0, p1;"
                           "SEL t2, RZ, 0x3ff00000, !p1; SEL %0.lo, w0.lo, RZ, p2; SEL %0.hi, w0.hi, t2, p2;");
}

static void write_to_float(struct recipe_text *recipe)
{
    enum ir_type to = recipe->opcode->type, from = recipe->opcode->source_type;
    bool saturates = ir_has(recipe->opcode, IR_MOD_SAT);
    const char *result = !saturates && bits_of(to) >= 32 ? "%0" : to == IR_F64 ? "w0" : "t0";
    if (!ir_is_float(from))
        put_from_integer(recipe, result);
    else if (from == to)
        put_within_type(recipe, result);
    else
        put_between_types(recipe, result);
    if (saturates)
        put_saturation(recipe);
    else if (bits_of(to) < 32)
        put_extension(recipe, to, "%0", result);
}

/* ---- What F2FP does: pairs, tf32, and most ways from f32 to 16 bits ---- */

static bool is_narrowing_by_pack(const struct ir_opcode *opcode)
{
    bool rounds_simply = ir_has(opcode, IR_MOD_RN) || ir_has(opcode, IR_MOD_RZ);
    return opcode->source_type == IR_F32 && bits_of(opcode->type) == 16 && rounds_simply &&
           !ir_has(opcode, IR_MOD_SAT) && !(opcode->type == IR_BF16 && ir_has(opcode, IR_MOD_FTZ));
}

static void write_by_pack(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type to = opcode->type, from = opcode->source_type;
    recipe_add(recipe, "F2FP%s%s%s%s", suffix_if(opcode, IR_MOD_SATFINITE, ".SATFINITE"),
               suffix_if(opcode, IR_MOD_RELU, ".RELU"), type_suffix(to), type_suffix(from));
    if (to == IR_TF32)
        recipe_add(recipe, ".PACK_B%s %%0, %%1;", rounding_suffix(opcode));
    else if (to == IR_E4M3X2 || to == IR_E5M2X2)
        recipe_put(recipe, from == IR_F32 ? ".PACK_AB_MERGE_C %0, %1, %2, RZ;" : ".UNPACK_B_MERGE_C %0, %1, RZ;");
    else if (from != IR_F32)
        recipe_put(recipe, ".UNPACK_B %0, %1;");
    else
        recipe_add(recipe, ".PACK_AB%s %%0, %s;", rounding_suffix(opcode), is_packed_type(to) ? "%1, %2" : "RZ, %1");
}

/* No instruction rounds ties away, so half a last place is added to the bits. A NaN is treated as infinity is. */
static void write_tf32_away(struct recipe_text *recipe)
{
    recipe_put(recipe, "FSETP.LT.AND p0, PT, |%1|, +INF, PT; SEL t0, RZ, 0x1000, !p0; IADD3 t1, t0, %1, RZ;"
                       "LOP3.LUT %0, t1, 0xffffe000, RZ, 0xc0, !PT;");
    if (ir_has(recipe->opcode, IR_MOD_SATFINITE))
        recipe_put(recipe, "FSETP.GEU.AND p1, PT, |%0|, +INF, PT; @p1 IADD3 %0, %0, -0x2000, RZ;");
}

struct recipe_writer recipe_for_conversion(const struct ir_opcode *opcode)
{
    enum ir_type to = opcode->type;
    if (opcode->op != IR_OP_CVT)
        return (struct recipe_writer){opcode->op == IR_OP_CVT_PACK ? write_pack : NULL, NULL};
    if (!ir_is_float(to) && !ir_is_float(opcode->source_type))
        return (struct recipe_writer){ir_has(opcode, IR_MOD_SAT) ? write_saturating_resize : write_resize, NULL};
    if (!ir_is_float(to))
        return (struct recipe_writer){write_to_integer, NULL};
    if (ir_has(opcode, IR_MOD_RNA))
        return (struct recipe_writer){write_tf32_away, NULL};
    bool packs = to == IR_TF32 || is_packed_type(to) || is_narrowing_by_pack(opcode);
    return (struct recipe_writer){packs ? write_by_pack : write_to_float, NULL};
}
