/* Loads, stores, prefetches and asynchronous copies. Hints become the modifiers that ptxas gives them. */
#include "base/numbers.h"
#include "quick/recipes/effects.h"

#include <stdio.h>

enum { FIRST_PARAMETER = 0x210 };

struct spelling {
    enum ir_modifier modifier;
    const char *text;
};

static const char *first_spelling(const struct ir_opcode *opcode, const struct spelling *spellings)
{
    while (spellings->modifier && !ir_has(opcode, spellings->modifier))
        spellings++;
    return spellings->text;
}

static const char *eviction(const struct ir_opcode *opcode)
{
    static const struct spelling spellings[] = {
        {IR_MOD_CS, ".EF"},
        {IR_MOD_LU, ".LU"},
        {IR_MOD_L1_EVICT_FIRST, ".EF"},
        {IR_MOD_L1_EVICT_LAST, ".EL"},
        {IR_MOD_L1_EVICT_UNCHANGED, ".EU"},
        {IR_MOD_L1_NO_ALLOCATE, ".NA"},
        {IR_MOD_NONE, ""},
    };
    return first_spelling(opcode, spellings);
}

static const char *prefetch_size(const struct ir_opcode *opcode)
{
    static const struct spelling spellings[] = {
        {IR_MOD_L2_64B, ".LTC64B"}, {IR_MOD_L2_128B, ".LTC128B"}, {IR_MOD_L2_256B, ".LTC256B"}, {IR_MOD_NONE, ""}};
    return first_spelling(opcode, spellings);
}

static const char *coherence(const struct ir_opcode *opcode)
{
    static const struct spelling spellings[] = {
        {IR_MOD_MMIO, ".MMIO.SYS"}, {IR_MOD_NC, ".CONSTANT"},   {IR_MOD_VOLATILE, ".STRONG.SYS"},
        {IR_MOD_CV, ".STRONG.SYS"}, {IR_MOD_WT, ".STRONG.SYS"}, {IR_MOD_CG, ".STRONG.GPU"},
        {IR_MOD_CA, ".STRONG.SM"},  {IR_MOD_WB, ".STRONG.SM"},  {IR_MOD_NONE, ""},
    };
    const char *text = first_spelling(opcode, spellings);
    return *text || !opcode->choice[IR_GROUP_SCOPE] ? text : recipe_strength(opcode);
}

static const char *width(unsigned bytes, bool is_signed)
{
    switch (bytes) {
    case 1: return is_signed ? ".S8" : ".U8";
    case 2: return is_signed ? ".S16" : ".U16";
    case 4: return "";
    case 8: return ".64";
    default: return ".128";
    }
}

static bool is_signed(const struct ir_opcode *opcode)
{
    return ir_is_signed(opcode->type);
}

static const char *access_width(const struct ir_opcode *opcode)
{
    return width(recipe_access_bytes(opcode), opcode->op != IR_OP_ST && opcode->vector == 1 && is_signed(opcode));
}

/* A word of the temporary that is just wide enough for the access. */
static struct recipe_name packed_word(const struct ir_opcode *opcode, unsigned temporary, unsigned word)
{
    unsigned bytes = recipe_access_bytes(opcode);
    struct recipe_name name;
    if (word)
        snprintf(name.text, sizeof name.text, "%c%u.w%u", bytes > 8 ? 'q' : 'w', temporary % 2, word % 4);
    else
        snprintf(name.text, sizeof name.text, "%c%u", bytes > 8 ? 'q' : bytes > 4 ? 'w' : 't', temporary % 2);
    return name;
}

struct recipe_name recipe_pack(struct recipe_text *recipe, unsigned operand)
{
    const struct ir_opcode *opcode = recipe->opcode;
    if (!recipe_is_packed(opcode))
        return (struct recipe_name){{'%', (char)('0' + operand)}};
    bool is_bytes = ir_types[opcode->type].bits == 8;
    if (is_bytes && opcode->vector == 4) {
        recipe_add(recipe, "PRMT t4, %%%u[0], 0x40, %%%u[1]; PRMT t5, %%%u[2], 0x40, %%%u[3]; PRMT t0, t4, 0x5410, t5;",
                   operand, operand, operand, operand);
    } else {
        for (unsigned i = 0; i < opcode->vector; i += 2)
            recipe_add(recipe, "PRMT %s, %%%u[%u], 0x%x, %%%u[%u];", packed_word(opcode, 0, i / 2).text, operand, i,
                       is_bytes ? 0x40U : 0x5410U, operand, i + 1);
    }
    return packed_word(opcode, 0, 0);
}

struct recipe_name recipe_unpacking_source(const struct ir_opcode *opcode)
{
    return recipe_is_packed(opcode) ? packed_word(opcode, 1, 0) : (struct recipe_name){"%0"};
}

/* Each nibble of PRMT's selector picks a byte: 4 is one of RZ's, and adding 8 spreads the byte's sign. */
void recipe_unpack(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    unsigned bytes = ir_types[opcode->type].bits / 8U;
    for (unsigned i = 0; recipe_is_packed(opcode) && i < opcode->vector; i++) {
        unsigned first = i * bytes % 4, last = first + bytes - 1;
        unsigned fill = is_signed(opcode) ? last + 8 : 4;
        unsigned selector = first | (bytes == 2 ? last : fill) << 4 | fill << 8 | fill << 12;
        recipe_add(recipe, "PRMT %%0[%u], %s, 0x%x, RZ;", i, packed_word(opcode, 1, i * bytes / 4).text, selector);
    }
}

/* LDC moves at most 8 bytes. */
static void load_constant(struct recipe_text *recipe, const char *to, unsigned bank, const char *address)
{
    if (recipe_access_bytes(recipe->opcode) <= 8) {
        recipe_add(recipe, "LDC%s %s, c[0x%x][%s];", access_width(recipe->opcode), to, bank, address);
        return;
    }
    recipe_add(recipe, "LDC.64 %s, c[0x%x][%s]; LDC.64 %s.w2, c[0x%x][%s+0x8];", to, bank, address, to, bank, address);
}

static void load_parameter(struct recipe_text *recipe, const char *to)
{
    recipe_classify_parameter(recipe, "%1");
    recipe_add(recipe, "SEL t3, t2, RZ, p0; IADD3 t4, t3, 0x%x, RZ;", FIRST_PARAMETER);
    load_constant(recipe, to, 0, "t4");
    recipe_add(recipe, "@!p0 LDL%s %s, [%%1];", access_width(recipe->opcode), to);
}

static void write_mnemonic(struct recipe_text *recipe, const char *name)
{
    const struct ir_opcode *opcode = recipe->opcode;
    if (opcode->space == IR_SPACE_GENERIC || opcode->space == IR_SPACE_GLOBAL)
        recipe_add(recipe, "%s%s.E%s%s%s%s ", name, opcode->space == IR_SPACE_GLOBAL ? "G" : "", eviction(opcode),
                   prefetch_size(opcode), access_width(opcode), coherence(opcode));
    else
        recipe_add(recipe, "%s%c%s ", name, opcode->space == IR_SPACE_SHARED ? 'S' : 'L', access_width(opcode));
}

static void write_address(struct recipe_text *recipe, unsigned operand)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool is_wide = opcode->space == IR_SPACE_GENERIC || opcode->space == IR_SPACE_GLOBAL;
    recipe_add(recipe, is_wide && !ir_has(opcode, IR_MOD_MMIO) ? "desc[UR4][%%%u.64]" : "[%%%u]", operand);
}

/* A load that passes the L1 cache by may be meant to see another thread's store, whatever its stated order. */
static bool may_poll(const struct ir_opcode *opcode)
{
    enum ir_modifier order = opcode->choice[IR_GROUP_ORDER];
    return (order && order != IR_MOD_WEAK) || ir_has(opcode, IR_MOD_CV) ||
           (ir_has(opcode, IR_MOD_CG) && !ir_has(opcode, IR_MOD_NC));
}

void recipe_load(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    struct recipe_name to = recipe_unpacking_source(opcode);
    if (opcode->space == IR_SPACE_CONST) {
        load_constant(recipe, to.text, recipe->bank, "%1");
    } else if (opcode->space == IR_SPACE_PARAM) {
        load_parameter(recipe, to.text);
    } else {
        write_mnemonic(recipe, "LD");
        recipe_add(recipe, "%s, ", to.text);
        write_address(recipe, 1);
        recipe_add(recipe, ";");
        recipe_after_access(recipe);
        if (may_poll(opcode))
            recipe->traits |= RECIPE_ORDERED | RECIPE_POLLS;
    }
    recipe_unpack(recipe);
}

void recipe_store(struct recipe_text *recipe)
{
    if (recipe->opcode->space == IR_SPACE_CONST) { /* A generic store has named a constant. */
        recipe_trap(recipe);
        return;
    }
    struct recipe_name from = recipe_pack(recipe, 1);
    recipe_before_access(recipe);
    write_mnemonic(recipe, "ST");
    write_address(recipe, 0);
    recipe_add(recipe, ", %s;", from.text);
}

void recipe_prefetch(struct recipe_text *recipe)
{
    static const struct spelling levels[] = {{IR_MOD_L1, "PF1"}, {IR_MOD_L2_EVICT_LAST, "PML2"}, {IR_MOD_NONE, "PF2"}};
    const struct ir_opcode *opcode = recipe->opcode;
    if (opcode->space == IR_SPACE_GENERIC || opcode->space == IR_SPACE_GLOBAL || opcode->space == IR_SPACE_LOCAL)
        recipe_add(recipe, "%s.%s [%%0];", opcode->space == IR_SPACE_LOCAL ? "CCTLL" : "CCTL.E",
                   first_spelling(opcode, levels));
    else
        recipe_add(recipe, "NOP;");
}

enum { COPY_BYTES = 2, COPY_SOURCE_BYTES = 3, COPY_HAS_PREDICATE = 1 << 8 };

uint64_t recipe_copy_async_variant(const struct recipe_operands *operands)
{
    return (uint8_t)operands->constants[COPY_BYTES] |
           (operands->predicates >> COPY_SOURCE_BYTES & 1 ? (unsigned)COPY_HAS_PREDICATE : 0);
}

/* LDGSTS writes only zeros if its predicate is false. With .ZFILL, the low bits of the source's address say how many
 * bytes at the end are zeros. */
void recipe_copy_async(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    unsigned bytes = (uint8_t)recipe->variant;
    bool may_ignore = recipe->variant & COPY_HAS_PREDICATE;
    bool is_partial = !may_ignore && (recipe->present >> COPY_SOURCE_BYTES & 1);
    if (may_ignore)
        recipe_add(recipe, "PLOP3.LUT p0, PT, %%3, PT, PT, 0x8, 0x0;");
    if (is_partial)
        recipe_add(recipe,
                   "ISETP.NE.U32.AND p0, PT, %%3, RZ, PT; IADD3 t0, -%%3, 0x%x, RZ; MOV w0.hi, %%1.hi;"
                   "LOP3.LUT w0.lo, t0, 0x%x, %%1.lo, 0xea, !PT;",
                   bytes, bytes - 1);
    recipe_pad_shared_queue(recipe);
    recipe_add(recipe, "LDGSTS.E%s%s%s%s [%%0], desc[UR4][%s.64]%s;", ir_has(opcode, IR_MOD_CG) ? ".BYPASS" : "",
               prefetch_size(opcode), width(bytes, false), is_partial ? ".ZFILL" : "", is_partial ? "w0" : "%1",
               may_ignore || is_partial ? ", p0" : "");
}
