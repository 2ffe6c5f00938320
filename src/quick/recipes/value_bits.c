/* Logic, shifts and bit fields. */
#include "quick/recipes/values.h"

#include "base/numbers.h"

static bool is_long(const struct recipe_text *recipe)
{
    return bits_of(recipe->opcode->type) == 64;
}

/* ---- Logic ---- */

/* The truth tables of LOP3's and PLOP3's three sources. */
enum { FIRST = 0xf0, SECOND = 0xcc, THIRD = 0xaa, EVERY_ROW = 0xff };

/* What a 64-bit constant has in one word. The variant holds two of these, the low word's first. */
enum word_kind { WORD_ANY, WORD_ZEROS, WORD_ONES, WORD_KINDS };

static enum word_kind kind_of_word(uint32_t word)
{
    return word == 0 ? WORD_ZEROS : word == UINT32_MAX ? WORD_ONES : WORD_ANY;
}

static uint64_t logic_variant(const struct recipe_operands *operands)
{
    if (!is_known(operands, 2))
        return 0;
    uint64_t constant = operands->constants[2];
    return kind_of_word((uint32_t)constant) + WORD_KINDS * kind_of_word((uint32_t)(constant >> 32));
}

static unsigned truth_table(enum ir_op op, unsigned b)
{
    switch (op) {
    case IR_OP_AND: return FIRST & b;
    case IR_OP_OR: return FIRST | b;
    case IR_OP_XOR: return FIRST ^ b;
    default: return FIRST ^ EVERY_ROW;
    }
}

static void put_word_logic(struct recipe_text *recipe, const char *word, enum word_kind kind)
{
    static const unsigned tables[WORD_KINDS] = {[WORD_ANY] = SECOND, [WORD_ZEROS] = 0, [WORD_ONES] = EVERY_ROW};
    unsigned table = truth_table(recipe->opcode->op, tables[kind]);
    if (table == FIRST)
        recipe_add(recipe, "MOV %%0%s, %%1%s;", word, word);
    else if (table == 0 || table == EVERY_ROW)
        recipe_add(recipe, "MOV %%0%s, 0x%x;", word, table ? UINT32_MAX : 0);
    else if (table == (FIRST ^ EVERY_ROW))
        recipe_add(recipe, "LOP3.LUT %%0%s, %%1%s, RZ, RZ, 0x%x, !PT;", word, word, table);
    else
        recipe_add(recipe, "LOP3.LUT %%0%s, %%1%s, %%2%s, RZ, 0x%x, !PT;", word, word, word, table);
}

static void write_logic(struct recipe_text *recipe)
{
    enum ir_op op = recipe->opcode->op;
    if (recipe->opcode->type == IR_PRED) {
        recipe_add(recipe, "PLOP3.LUT %%0, PT, %%1, %s, PT, 0x%x, 0x0;", op == IR_OP_NOT ? "PT" : "%2",
                   truth_table(op, SECOND) & THIRD);
    } else if (is_long(recipe)) {
        put_word_logic(recipe, ".lo", (enum word_kind)(recipe->variant % WORD_KINDS));
        put_word_logic(recipe, ".hi", (enum word_kind)(recipe->variant / WORD_KINDS));
    } else {
        put_word_logic(recipe, "", WORD_ANY);
    }
}

static void write_logical_not(struct recipe_text *recipe)
{
    if (is_long(recipe))
        recipe_put(recipe, "LOP3.LUT p0, RZ, %1.lo, %1.hi, RZ, 0xfc, !PT; MOV %0.hi, RZ;");
    else
        recipe_add(recipe, "LOP3.LUT p0, RZ, %%1, 0x%x, RZ, 0xc0, !PT;",
                   UINT32_MAX >> (32 - bits_of(recipe->opcode->type)));
    recipe_put(recipe, "SEL %0, RZ, 0x1, p0;");
}

static bool sets_predicate(const struct ir_opcode *opcode)
{
    return opcode->choice[IR_GROUP_OPERATION] != IR_MOD_NONE;
}

static uint64_t table_variant(const struct recipe_operands *operands)
{
    return operands->constants[sets_predicate(operands->opcode) ? 5 : 4] & EVERY_ROW;
}

static void write_look_up(struct recipe_text *recipe)
{
    if (sets_predicate(recipe->opcode))
        recipe_add(recipe, "LOP3.LUT%s %%1, %%0, %%2, %%3, %%4, 0x%x, %%6;",
                   suffix_if(recipe->opcode, IR_MOD_AND, ".PAND"), (unsigned)recipe->variant);
    else
        recipe_add(recipe, "LOP3.LUT %%0, %%1, %%2, %%3, 0x%x, !PT;", (unsigned)recipe->variant);
}

/* ---- Shifts. SHF clamps its count to the width of its type, as PTX does. ---- */

static void put_left_64(struct recipe_text *recipe, const char *to, const char *from, const char *count)
{
    recipe_add(recipe, "SHF.L.U32 %s.lo, %s.lo, %s, RZ;", to, from, count);
    recipe_add(recipe, "SHF.L.U64.HI %s.hi, %s.lo, %s, %s.hi;", to, from, count, from);
}

static char sign_letter(const struct recipe_text *recipe)
{
    return ir_is_signed(recipe->opcode->type) ? 'S' : 'U';
}

static void put_right_64(struct recipe_text *recipe, const char *to, const char *from, const char *count)
{
    recipe_add(recipe, "SHF.R.%c64 %s.lo, %s.lo, %s, %s.hi;", sign_letter(recipe), to, from, count, from);
    recipe_add(recipe, "SHF.R.%c32.HI %s.hi, RZ, %s, %s.hi;", sign_letter(recipe), to, count, from);
}

/* A count that moves one word wholly into the other, or else 0. */
static uint64_t long_shift_variant(const struct recipe_operands *operands)
{
    return is_known(operands, 2) && operands->constants[2] >= 32 ? MIN(operands->constants[2], 64) : 0;
}

static void write_shift_across(struct recipe_text *recipe)
{
    unsigned rest = (unsigned)recipe->variant - 32;
    bool left = recipe->opcode->op == IR_OP_SHL;
    if (rest == 0)
        recipe_put(recipe, left ? "MOV %0.hi, %1.lo;" : "MOV %0.lo, %1.hi;");
    else if (left)
        recipe_add(recipe, "SHF.L.U32 %%0.hi, %%1.lo, 0x%x, RZ;", rest);
    else
        recipe_add(recipe, "SHF.R.%c32.HI %%0.lo, RZ, 0x%x, %%1.hi;", sign_letter(recipe), rest);
    if (ir_is_signed(recipe->opcode->type))
        recipe_put(recipe, "SHF.R.S32.HI %0.hi, RZ, 0x1f, %1.hi;");
    else
        recipe_put(recipe, left ? "MOV %0.lo, RZ;" : "MOV %0.hi, RZ;");
}

static void write_shift(struct recipe_text *recipe)
{
    bool left = recipe->opcode->op == IR_OP_SHL;
    if (recipe->variant) {
        write_shift_across(recipe);
    } else if (is_long(recipe)) {
        (left ? put_left_64 : put_right_64)(recipe, "%0", "%1", "%2");
    } else if (left) {
        recipe_put(recipe, "SHF.L.U32 %0, %1, %2, RZ;");
    } else {
        const char *value = put_widened(recipe, recipe->opcode->type, "t0", "%1");
        recipe_add(recipe, "SHF.R.%c32.HI %%0, RZ, %%2, %s;", sign_letter(recipe), value);
    }
}

static const char *wrap_suffix(const struct recipe_text *recipe)
{
    return suffix_if(recipe->opcode, IR_MOD_WRAP, ".W");
}

static void write_funnel_shift(struct recipe_text *recipe)
{
    bool left = ir_has(recipe->opcode, IR_MOD_L);
    recipe_add(recipe, "SHF.%c%s.U32%s %%0, %%1, %%3, %%2;", left ? 'L' : 'R', wrap_suffix(recipe), left ? ".HI" : "");
}

static void write_permutation(struct recipe_text *recipe)
{
    static const char *const modes[IR_MODIFIER_COUNT] = {
        [IR_MOD_NONE] = "",    [IR_MOD_F4E] = ".F4E", [IR_MOD_B4E] = ".B4E",   [IR_MOD_RC8] = ".RC8",
        [IR_MOD_ECL] = ".ECL", [IR_MOD_ECR] = ".ECR", [IR_MOD_RC16] = ".RC16",
    };
    recipe_add(recipe, "PRMT%s %%0, %%1, %%3, %%2;", modes[recipe->opcode->choice[IR_GROUP_MODE]]);
}

/* ---- Counting and finding ---- */

static void write_population(struct recipe_text *recipe)
{
    recipe_put(recipe, is_long(recipe) ? "POPC t0, %1.lo; POPC t1, %1.hi; IADD3 %0, t0, t1, RZ;" : "POPC %0, %1;");
}

static void write_mirror(struct recipe_text *recipe)
{
    recipe_put(recipe, is_long(recipe) ? "BREV %0.lo, %1.hi; BREV %0.hi, %1.lo;" : "BREV %0, %1;");
}

/* Gives the place of the highest set bit, or -1. */
static void put_highest_64(struct recipe_text *recipe, const char *to, const char *from)
{
    recipe_add(recipe, "ISETP.NE.AND p0, PT, %s.hi, RZ, PT; SEL t1, %s.hi, %s.lo, p0;", from, from, from);
    recipe_add(recipe, "FLO.U32 t2, t1; SEL t3, RZ, 0x20, !p0; IADD3 %s, t2, t3, RZ;", to);
}

static void write_leading_zeros(struct recipe_text *recipe)
{
    if (is_long(recipe))
        put_highest_64(recipe, "t4", "%1");
    else
        recipe_put(recipe, "FLO.U32 t4, %1;");
    recipe_add(recipe, "IADD3 %%0, -t4, 0x%x, RZ;", bits_of(recipe->opcode->type) - 1);
}

static void write_highest(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool as_shift = ir_has(opcode, IR_MOD_SHIFTAMT);
    if (!is_long(recipe)) {
        recipe_add(recipe, "FLO%s%s %%0, %%1;", unsigned_suffix(opcode->type), as_shift ? ".SH" : "");
        return;
    }
    if (ir_is_signed(opcode->type))
        recipe_put(recipe, "SHF.R.S32.HI t0, RZ, 0x1f, %1.hi;"
                           "LOP3.LUT w0.lo, %1.lo, t0, RZ, 0x3c, !PT; LOP3.LUT w0.hi, %1.hi, t0, RZ, 0x3c, !PT;");
    put_highest_64(recipe, as_shift ? "t4" : "%0", ir_is_signed(opcode->type) ? "w0" : "%1");
    if (as_shift)
        recipe_put(recipe, "ISETP.GE.AND p1, PT, t4, RZ, PT; IADD3 t5, -t4, 0x3f, RZ; SEL %0, t5, 0xffffffff, p1;");
}

/* A downward search is an upward one in the mirrored word, and offset 0 looks for the first bit of a mask of one. Then
 * a binary search finds the longest run of low bits, t7, that holds fewer set ones than the count, t6. */
static void write_nth_set_bit(struct recipe_text *recipe)
{
    recipe_put(recipe, "ISETP.LT.AND p0, PT, %3, RZ, PT; ISETP.NE.AND p1, PT, %3, RZ, PT; SEL t0, RZ, 0x1f, !p0;"
                       "BREV t1, %1; SEL t1, t1, %1, p0; LOP3.LUT t2, %2, t0, RZ, 0x3c, !PT;"
                       "MOV t3, 0x20; SEL t3, t3, 0x1, p1; BMSK t4, t2, t3; LOP3.LUT t5, t1, t4, RZ, 0xc0, !PT;"
                       "IABS t6, %3; SEL t6, t6, 0x1, p1; MOV t7, RZ;");
    for (unsigned step = 16; step; step /= 2)
        recipe_add(recipe,
                   "IADD3 t8, t7, 0x%x, RZ; SGXT.U32 t9, t5, t8; POPC t9, t9;"
                   "ISETP.LT.U32.AND p2, PT, t9, t6, PT; SEL t7, t8, t7, p2;",
                   step);
    recipe_put(recipe, "POPC t9, t5; ISETP.GE.U32.AND p2, PT, t9, t6, PT;"
                       "LOP3.LUT t7, t7, t0, RZ, 0x3c, !PT; SEL %0, t7, 0xffffffff, p2;");
}

/* ---- Fields. Only the 32-bit forms cut a position and a length to a byte. ---- */

enum { FIELD_IS_KNOWN = 1 << 16 };

struct field {
    unsigned position, length; /* Cut to the bits that there are. */
};

static uint64_t field_variant(const struct recipe_operands *operands)
{
    unsigned first = operands->opcode->op == IR_OP_BFI ? 3 : 2;
    if (!is_known(operands, first) || !is_known(operands, first + 1))
        return 0;
    uint64_t bits = bits_of(operands->opcode->type), mask = bits == 32 ? 0xff : UINT32_MAX;
    return FIELD_IS_KNOWN | MIN(operands->constants[first] & mask, bits) << 8 |
           MIN(operands->constants[first + 1] & mask, bits);
}

static struct field known_field(const struct recipe_text *recipe)
{
    return (struct field){recipe->variant >> 8 & 0xff, recipe->variant & 0xff};
}

/* Into t0 and t1. */
static void put_field_bounds(struct recipe_text *recipe, const char *position, const char *length)
{
    struct field field = known_field(recipe);
    if (recipe->variant) {
        recipe_add(recipe, "MOV t0, 0x%x; MOV t1, 0x%x;", field.position, field.length);
    } else {
        put_extension(recipe, is_long(recipe) ? IR_U32 : IR_U8, "t0", position);
        put_extension(recipe, is_long(recipe) ? IR_U32 : IR_U8, "t1", length);
    }
}

static void write_extraction(struct recipe_text *recipe)
{
    const char *sign = unsigned_suffix(recipe->opcode->type);
    put_field_bounds(recipe, "%2", "%3");
    if (!is_long(recipe)) {
        bool shifts = !recipe->variant || known_field(recipe).position;
        recipe_add(recipe, "SHF.R.%c32.HI t2, RZ, t0, %%1; SGXT%s %%0, %s, t1;", sign_letter(recipe), sign,
                   shifts ? "t2" : "%1");
        return;
    }
    put_right_64(recipe, "w0", "%1", "t0");
    recipe_add(recipe, "SGXT%s %%0.lo, w0.lo, t1; VIMNMX.U32 t2, t1, 0x20, !PT; IADD3 t3, t2, -0x20, RZ;", sign);
    if (ir_is_signed(recipe->opcode->type))
        recipe_put(recipe, "SGXT t4, w0.hi, t3; SHF.R.S32.HI t5, RZ, 0x1f, %0.lo;"
                           "ISETP.NE.AND p0, PT, t3, RZ, PT; SEL %0.hi, t4, t5, p0;");
    else
        recipe_put(recipe, "SGXT.U32 %0.hi, w0.hi, t3;");
}

/* Into w1. */
static void put_field_mask(struct recipe_text *recipe)
{
    struct field field = known_field(recipe);
    if (recipe->variant) {
        uint64_t ones = field.length < 64 ? (UINT64_C(1) << field.length) - 1 : UINT64_MAX;
        put_constant_64(recipe, "w1", field.position < 64 ? ones << field.position : 0);
    } else if (is_long(recipe)) {
        recipe_put(recipe, "VIMNMX.U32 t2, t1, 0x20, !PT; IADD3 t3, t2, -0x20, RZ;"
                           "BMSK w2.lo, RZ, t1; BMSK w2.hi, RZ, t3;");
        put_left_64(recipe, "w1", "w2", "t0");
    } else {
        recipe_put(recipe, "BMSK w1.lo, t0, t1;");
    }
}

static void write_insertion(struct recipe_text *recipe)
{
    const unsigned merge = (FIRST & SECOND) | (THIRD & ~SECOND);
    put_field_bounds(recipe, "%3", "%4");
    put_field_mask(recipe);
    if (is_long(recipe)) {
        put_left_64(recipe, "w0", "%1", "t0");
        recipe_add(recipe, "LOP3.LUT %%0.hi, w0.hi, w1.hi, %%2.hi, 0x%x, !PT;", merge);
    } else {
        recipe_put(recipe, "SHF.L.U32 w0.lo, %1, t0, RZ;");
    }
    recipe_add(recipe, "LOP3.LUT %%0, w0.lo, w1.lo, %%2, 0x%x, !PT;", merge);
}

static void write_extension(struct recipe_text *recipe)
{
    recipe_add(recipe, "SGXT%s%s %%0, %%1, %%2;", wrap_suffix(recipe), unsigned_suffix(recipe->opcode->type));
}

static void write_mask(struct recipe_text *recipe)
{
    recipe_add(recipe, "BMSK%s %%0, %%1, %%2;", wrap_suffix(recipe));
}

struct recipe_writer recipe_for_bits(const struct ir_opcode *opcode)
{
    bool has_two_words = bits_of(opcode->type) == 64;
    switch (opcode->op) {
    case IR_OP_AND:
    case IR_OP_OR:
    case IR_OP_XOR: return (struct recipe_writer){write_logic, has_two_words ? logic_variant : NULL};
    case IR_OP_NOT: return (struct recipe_writer){write_logic, NULL};
    case IR_OP_CNOT: return (struct recipe_writer){write_logical_not, NULL};
    case IR_OP_LOP3: return (struct recipe_writer){write_look_up, table_variant};
    case IR_OP_SHL:
    case IR_OP_SHR: return (struct recipe_writer){write_shift, has_two_words ? long_shift_variant : NULL};
    case IR_OP_SHF: return (struct recipe_writer){write_funnel_shift, NULL};
    case IR_OP_PRMT: return (struct recipe_writer){write_permutation, NULL};
    case IR_OP_POPC: return (struct recipe_writer){write_population, NULL};
    case IR_OP_BREV: return (struct recipe_writer){write_mirror, NULL};
    case IR_OP_CLZ: return (struct recipe_writer){write_leading_zeros, NULL};
    case IR_OP_BFIND: return (struct recipe_writer){write_highest, NULL};
    case IR_OP_FNS: return (struct recipe_writer){write_nth_set_bit, NULL};
    case IR_OP_BFE: return (struct recipe_writer){write_extraction, field_variant};
    case IR_OP_BFI: return (struct recipe_writer){write_insertion, field_variant};
    case IR_OP_SZEXT: return (struct recipe_writer){write_extension, NULL};
    case IR_OP_BMSK: return (struct recipe_writer){write_mask, NULL};
    default: return (struct recipe_writer){0};
    }
}
