/* Comparisons, tests and selections. */
#include "quick/recipes/values.h"

/* The names in one comparison. `opposite` gets its inverse, or a packed type's second half. */
struct comparison {
    const char *result, *opposite, *a, *b, *combined;
};

static const char *relation_of(const struct ir_opcode *opcode)
{
    static const char *const relations[IR_MODIFIER_COUNT] = {
        [IR_MOD_EQ] = "EQ",   [IR_MOD_NE] = "NE",   [IR_MOD_LT] = "LT",   [IR_MOD_LE] = "LE",   [IR_MOD_GT] = "GT",
        [IR_MOD_GE] = "GE",   [IR_MOD_LO] = "LT",   [IR_MOD_LS] = "LE",   [IR_MOD_HI] = "GT",   [IR_MOD_HS] = "GE",
        [IR_MOD_EQU] = "EQU", [IR_MOD_NEU] = "NEU", [IR_MOD_LTU] = "LTU", [IR_MOD_LEU] = "LEU", [IR_MOD_GTU] = "GTU",
        [IR_MOD_GEU] = "GEU", [IR_MOD_NUM] = "NUM", [IR_MOD_NAN] = "NAN",
    };
    return relations[opcode->choice[IR_GROUP_COMPARE]];
}

static const char *operation_of(const struct ir_opcode *opcode)
{
    return ir_has(opcode, IR_MOD_OR) ? "OR" : ir_has(opcode, IR_MOD_XOR) ? "XOR" : "AND";
}

static bool has_second_destination(const struct ir_opcode *opcode)
{
    return opcode->rules[1].flags & IR_RULE_PAIRED;
}

static struct comparison names_of(const struct recipe_text *recipe)
{
    bool combines = recipe->opcode->choice[IR_GROUP_OPERATION] != IR_MOD_NONE;
    if (has_second_destination(recipe->opcode))
        return (struct comparison){"%0", recipe->present & 2 ? "%1" : "PT", "%2", "%3", combines ? "%4" : "PT"};
    return (struct comparison){"%0", "PT", "%1", "%2", combines ? "%3" : "PT"};
}

/* A 16-bit constant is extended here rather than on the GPU. */
enum { HALF_WORD_IS_KNOWN = 1 << 16 };

static uint64_t half_word_variant(const struct recipe_operands *operands)
{
    unsigned second = has_second_destination(operands->opcode) ? 3 : 2;
    return is_known(operands, second) ? HALF_WORD_IS_KNOWN | operands->constants[second] : 0;
}

static void put_integer_comparison(struct recipe_text *recipe, struct comparison names)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type type = opcode->source_type;
    if (type == IR_S16 && (ir_has(opcode, IR_MOD_EQ) || ir_has(opcode, IR_MOD_NE)))
        type = IR_U16; /* A mask can merge with the logic before it. */
    const char *relation = relation_of(opcode), *sign = unsigned_suffix(type);
    if (bits_of(type) == 64) {
        recipe_add(recipe, "ISETP.%s.U32.AND p1, PT, %s.lo, %s.lo, PT;", relation, names.a, names.b);
        recipe_add(recipe, "ISETP.%s%s.%s.EX %s, %s, %s.hi, %s.hi, %s, p1;", relation, sign, operation_of(opcode),
                   names.result, names.opposite, names.a, names.b, names.combined);
        return;
    }
    uint16_t constant = (uint16_t)recipe->variant;
    if (recipe->variant)
        recipe_add(recipe, "MOV t1, 0x%x;", ir_is_signed(type) ? (uint32_t)(int16_t)constant : constant);
    const char *a = put_widened(recipe, type, "t0", names.a);
    const char *b = recipe->variant ? "t1" : put_widened(recipe, type, "t1", names.b);
    recipe_add(recipe, "ISETP.%s%s.%s %s, %s, %s, %s, %s;", relation, sign, operation_of(opcode), names.result,
               names.opposite, a, b, names.combined);
}

static void put_comparison(struct recipe_text *recipe, struct comparison names)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type type = opcode->source_type;
    if (!ir_is_float(type)) {
        put_integer_comparison(recipe, names);
        return;
    }
    const char *mnemonic = type == IR_F64 ? "DSETP" : type == IR_F32 ? "FSETP" : "HSETP2";
    recipe_add(recipe, "%s%s.%s%s.%s %s, %s, %s, %s, %s;", mnemonic, bfloat_suffix(type), relation_of(opcode),
               ftz_suffix(opcode), operation_of(opcode), names.result, names.opposite, names.a, names.b,
               names.combined);
}

static void write_set_predicate(struct recipe_text *recipe)
{
    put_comparison(recipe, names_of(recipe));
}

static uint32_t truth_of(enum ir_type type)
{
    switch (type) {
    case IR_F32: return 0x3f800000;
    case IR_F16: return 0x3c00;
    case IR_BF16: return 0x3f80;
    default: return UINT32_MAX;
    }
}

static void write_set(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type type = opcode->source_type;
    struct comparison names = names_of(recipe);
    if (is_packed_type(type) || (type == IR_F32 && opcode->type == IR_F32)) {
        recipe_add(recipe, "%s%s%s.%s%s.%s %%0, %%1, %%2, %s;", type == IR_F32 ? "FSET" : "HSET2", bfloat_suffix(type),
                   ir_is_float(opcode->type) ? ".BF" : "", relation_of(opcode), ftz_suffix(opcode),
                   operation_of(opcode), names.combined);
        return;
    }
    names.result = "p0";
    put_comparison(recipe, names);
    recipe_add(recipe, "SEL %%0, RZ, 0x%x, !p0;", truth_of(opcode->type));
}

/* ---- Selections ---- */

static void put_selection(struct recipe_text *recipe, const char *predicate)
{
    if (bits_of(recipe->opcode->type) == 64)
        put_select_64(recipe, "%0", "%1", "%2", predicate);
    else
        recipe_add(recipe, "SEL %%0, %%1, %%2, %s;", predicate);
}

static void write_select_by_predicate(struct recipe_text *recipe)
{
    put_selection(recipe, "%3");
}

static void write_select_by_sign(struct recipe_text *recipe)
{
    recipe_add(recipe, "%cSETP.GE%s.AND p0, PT, %%3, RZ, PT;", recipe->opcode->source_type == IR_F32 ? 'F' : 'I',
               ftz_suffix(recipe->opcode));
    put_selection(recipe, "p0");
}

/* ---- Kinds of float ---- */

static void write_test(struct recipe_text *recipe)
{
    bool is_double = recipe->opcode->type == IR_F64;
    char unit = is_double ? 'D' : 'F';
    const char *smallest = is_double ? "2.2250738585072014e-308" : TWO_TO_MINUS_126;
    switch (recipe->opcode->choice[IR_GROUP_MODE]) {
    case IR_MOD_FINITE: recipe_add(recipe, "%cSETP.LT.AND %%0, PT, |%%1|, +INF, PT;", unit); break;
    case IR_MOD_INFINITE: recipe_add(recipe, "%cSETP.EQ.AND %%0, PT, |%%1|, +INF, PT;", unit); break;
    case IR_MOD_NUMBER: recipe_add(recipe, "%cSETP.NUM.AND %%0, PT, %%1, RZ, PT;", unit); break;
    case IR_MOD_NOTANUMBER: recipe_add(recipe, "%cSETP.NAN.AND %%0, PT, %%1, RZ, PT;", unit); break;
    default:
        recipe_add(recipe, "%cSETP.LT.AND p0, PT, |%%1|, %s, PT;", unit, smallest);
        if (ir_has(recipe->opcode, IR_MOD_SUBNORMAL))
            recipe_add(recipe, "%cSETP.NE.AND %%0, PT, %%1, RZ, p0;", unit);
        else /* PTX counts zero as normal. */
            recipe_add(recipe, "%cSETP.LT.AND p1, PT, |%%1|, +INF, !p0; %cSETP.EQ.OR %%0, PT, %%1, RZ, p1;", unit,
                       unit);
    }
}

struct recipe_writer recipe_for_comparison(const struct ir_opcode *opcode)
{
    bool on_half_words = bits_of(opcode->source_type) == 16 && !ir_is_float(opcode->source_type);
    switch (opcode->op) {
    case IR_OP_SETP: return (struct recipe_writer){write_set_predicate, on_half_words ? half_word_variant : NULL};
    case IR_OP_SET: return (struct recipe_writer){write_set, on_half_words ? half_word_variant : NULL};
    case IR_OP_SELP: return (struct recipe_writer){write_select_by_predicate, NULL};
    case IR_OP_SLCT: return (struct recipe_writer){write_select_by_sign, NULL};
    case IR_OP_TESTP: return (struct recipe_writer){write_test, NULL};
    default: return (struct recipe_writer){0};
    }
}
