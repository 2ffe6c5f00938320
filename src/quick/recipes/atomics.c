/* atom and red. Global memory has every operation on 32 bits and more. Shared memory has only the 32-bit integer ones,
 * exchange and compare-and-swap, and nothing has 16-bit ones, so the rest are loops around a compare-and-swap. */
#include "quick/recipes/effects.h"

enum { ADDS_ONE = 1, ADDS_OTHER_WORD }; /* A constant that fits 32 bits. */

/* An instruction's operands by what they do, since red has no result. */
struct atomic {
    struct recipe_text *recipe;
    const struct ir_opcode *opcode;
    enum ir_modifier operation;
    unsigned bytes;
    bool is_float;
    bool is_wanted; /* The old value is. */
    struct recipe_name old, address, value;
};

static unsigned value_operand(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_ATOM ? 2 : 1;
}

uint64_t recipe_atomic_variant(const struct recipe_operands *operands)
{
    const struct ir_opcode *opcode = operands->opcode;
    unsigned value = value_operand(opcode);
    if (!ir_has(opcode, IR_MOD_ADD) || ir_is_float(opcode->type) || !(operands->known >> value & 1) ||
        operands->constants[value] > UINT32_MAX)
        return 0;
    return operands->constants[value] == 1 ? ADDS_ONE : ADDS_OTHER_WORD;
}

static const char *operation_name(enum ir_modifier operation)
{
    switch (operation) {
    case IR_MOD_AND: return "AND";
    case IR_MOD_OR: return "OR";
    case IR_MOD_XOR: return "XOR";
    case IR_MOD_INC: return "INC";
    case IR_MOD_DEC: return "DEC";
    case IR_MOD_MIN: return "MIN";
    case IR_MOD_MAX: return "MAX";
    case IR_MOD_EXCH: return "EXCH";
    case IR_MOD_CAS: return "CAS";
    default: return "ADD";
    }
}

static bool is_bfloat(const struct ir_opcode *opcode)
{
    return opcode->type == IR_BF16 || opcode->type == IR_BF16X2;
}

static bool is_signed(const struct atomic *atomic)
{
    return ir_is_signed(atomic->opcode->type) && atomic->operation != IR_MOD_ADD;
}

static const char *integer_type(const struct atomic *atomic)
{
    if (atomic->bytes == 16)
        return ".128";
    if (atomic->bytes == 8)
        return is_signed(atomic) ? ".S64" : ".64";
    return is_signed(atomic) ? ".S32" : "";
}

static void write_operation(const struct atomic *atomic)
{
    struct recipe_text *recipe = atomic->recipe;
    recipe_add(recipe, ".%s", operation_name(atomic->operation));
    if (!atomic->is_float)
        recipe_add(recipe, "%s", integer_type(atomic));
    else if (atomic->opcode->type == IR_F64)
        recipe_add(recipe, ".F64.RN");
    else if (atomic->opcode->type == IR_F32)
        recipe_add(recipe, ".F32%s.FTZ.RN", atomic->bytes == 16 ? "x4" : atomic->bytes == 8 ? "x2" : "");
    else
        recipe_add(recipe, ".%sF16x%u.RN", is_bfloat(atomic->opcode) ? "B" : "", atomic->bytes / 2);
}

static bool is_relaxed(const struct ir_opcode *opcode)
{
    return !opcode->choice[IR_GROUP_ORDER] || ir_has(opcode, IR_MOD_RELAXED);
}

static bool swaps(const struct atomic *atomic)
{
    return atomic->operation == IR_MOD_CAS || atomic->operation == IR_MOD_EXCH;
}

/* On a generic address, `done` is false where the address's space lacks the operation. */
static void write_global(const struct atomic *atomic, const char *done)
{
    struct recipe_text *recipe = atomic->recipe;
    bool is_global = atomic->opcode->space == IR_SPACE_GLOBAL;
    bool reduces = is_global && !atomic->is_wanted && !swaps(atomic);
    recipe_add(recipe, "%s.E", reduces ? "REDG" : is_global ? "ATOMG" : "ATOM");
    write_operation(atomic);
    recipe_add(recipe, "%s ", recipe_strength(atomic->opcode));
    if (!reduces)
        recipe_add(recipe, "%s, %s, ", done, atomic->is_wanted ? atomic->old.text : "RZ");
    if (atomic->operation == IR_MOD_CAS)
        recipe_add(recipe, "[%%1], %%2, %%3;");
    else
        recipe_add(recipe, "desc[UR4][%s.64], %s;", atomic->address.text, atomic->value.text);
}

/* Global memory takes the updates of one address in turn, so it pays to let the lowest active lane act for all of them
 * where they name the same one. That sets p0, and p1 in the other lanes. t4 has the lanes, and t6 those below this. */
static void find_leader(const struct atomic *atomic)
{
    recipe_add(atomic->recipe,
               "VOTE.ANY t4, PT, PT; MATCH.ALL.U64 p0, RZ, %s; S2R t5, SR_LTMASK;"
               "LOP3.LUT t6, t4, t5, RZ, 0xc0, !PT; ISETP.NE.U32.AND p1, PT, t6, RZ, p0;",
               atomic->address.text);
}

static bool can_reduce_together(const struct atomic *atomic)
{
    return !atomic->is_wanted && !atomic->is_float && atomic->bytes == 4 && !swaps(atomic) &&
           atomic->operation != IR_MOD_INC && atomic->operation != IR_MOD_DEC;
}

static void reduce_together(const struct atomic *atomic)
{
    struct atomic total = *atomic;
    total.value = (struct recipe_name){"t8"};
    find_leader(atomic);
    recipe_reduce_active(atomic->recipe, atomic->value.text);
    recipe_add(atomic->recipe, "MOV t8, %s; @p0 MOV t8, UR6; @!p1 ", atomic->value.text);
    write_global(&total, "PT");
    atomic->recipe->traits |= RECIPE_RIGID;
}

/* Each lane's old value is the leader's, plus a step for every lane below. */
static void count_together(const struct atomic *atomic)
{
    struct recipe_text *recipe = atomic->recipe;
    bool is_long = atomic->bytes == 8;
    const char *multiply = is_long ? "IMAD.WIDE.U32" : "IMAD", *step = atomic->value.text;
    struct atomic total = *atomic;
    total.value = is_long ? (struct recipe_name){"w8"} : (struct recipe_name){"t8"};
    total.old = is_long ? (struct recipe_name){"w9"} : (struct recipe_name){"t9"};
    find_leader(atomic);
    recipe_add(recipe, "POPC t7, t4; SEL t10, t7, 0x1, p0; %s %s, t10, %s.lo, RZ; @!p1 ", multiply, total.value.text,
               step);
    write_global(&total, "PT");
    if (!atomic->is_wanted)
        return;
    /* Where the addresses differ, a lane is its own leader. */
    recipe_add(recipe,
               "IADD3 t11, t4, -0x1, RZ; LOP3.LUT t12, t11, t4, RZ, 0x30, !PT; SEL t13, t12, t5, p0; POPC t14, t13;"
               "POPC t15, t6; SEL t16, t15, RZ, p0;");
    recipe_add(recipe, is_long ? "SHFL.IDX PT, w2.lo, w9.lo, t14, 0x1f; SHFL.IDX PT, w2.hi, w9.hi, t14, 0x1f;"
                               : "SHFL.IDX PT, t2, t9, t14, 0x1f;");
    recipe_add(recipe, "%s %%0, t16, %s.lo, %s;", multiply, step, is_long ? "w2" : "t2");
}

static void write_shared(const struct atomic *atomic)
{
    struct recipe_text *recipe = atomic->recipe;
    if (!atomic->is_wanted && recipe->variant == ADDS_ONE) {
        /* Lanes with the same address take one turn between them. */
        recipe_add(recipe, "ATOMS.POPC.INC.32 RZ, [%s+URZ];", atomic->address.text);
        return;
    }
    recipe_add(recipe, "ATOMS");
    write_operation(atomic);
    recipe_add(recipe, " %s, [%s], %s%s;", atomic->is_wanted ? atomic->old.text : "RZ", atomic->address.text,
               atomic->value.text, atomic->operation == IR_MOD_CAS ? ", %3" : "");
}

/* w3 = `old` combined with the value. */
static void combine_long_integers(const struct atomic *atomic, const char *old)
{
    struct recipe_text *recipe = atomic->recipe;
    const char *value = atomic->value.text;
    if (atomic->operation == IR_MOD_ADD) {
        recipe_add(recipe, "IADD3 w3.lo, p1, %s.lo, %s.lo, RZ; IADD3.X w3.hi, %s.hi, %s.hi, RZ, p1, !PT;", old, value,
                   old, value);
    } else if (atomic->operation == IR_MOD_MIN || atomic->operation == IR_MOD_MAX) {
        const char *keeps = atomic->operation == IR_MOD_MIN ? "LT" : "GT";
        recipe_add(recipe, "ISETP.%s.U32.AND p1, PT, %s.lo, %s.lo, PT; ISETP.%s%s.AND.EX p1, PT, %s.hi, %s.hi, PT, p1;",
                   keeps, old, value, keeps, is_signed(atomic) ? "" : ".U32", old, value);
        recipe_add(recipe, "SEL w3.lo, %s.lo, %s.lo, p1; SEL w3.hi, %s.hi, %s.hi, p1;", old, value, old, value);
    } else {
        unsigned table = atomic->operation == IR_MOD_AND ? 0xc0 : atomic->operation == IR_MOD_OR ? 0xfc : 0x3c;
        recipe_add(recipe, "LOP3.LUT w3.lo, %s.lo, %s.lo, RZ, 0x%x, !PT; LOP3.LUT w3.hi, %s.hi, %s.hi, RZ, 0x%x, !PT;",
                   old, value, table, old, value, table);
    }
}

/* Into t3 or w3. The order of the sources decides which NaN survives, and is ptxas's. */
static void combine(const struct atomic *atomic)
{
    const char *old = atomic->old.text, *value = atomic->value.text;
    if (!atomic->is_float)
        combine_long_integers(atomic, old);
    else if (atomic->opcode->type == IR_F64)
        recipe_add(atomic->recipe, "DADD w3, %s, %s;", value, old);
    else if (atomic->opcode->type == IR_F32)
        recipe_add(atomic->recipe, "FADD t3, %s, %s;", value, old);
    else
        recipe_add(atomic->recipe, "HADD2%s t3, %s, %s;", is_bfloat(atomic->opcode) ? ".BF16_V2" : "", old, value);
}

/* One try of a loop from L0. CAST.SPIN gives 1 to the lanes that stored. */
static void try_shared(const struct atomic *atomic, const char *address)
{
    const char *size = atomic->bytes == 8 ? ".64" : "";
    char kind = atomic->bytes == 8 ? 'w' : 't';
    recipe_add(atomic->recipe, "L0: LDS%s %s, [%s];", size, atomic->old.text, address);
    combine(atomic);
    recipe_add(atomic->recipe,
               "ATOMS.CAST.SPIN%s %c3, [%s], %s, %c3; ISETP.NE.U32.AND p0, PT, %c3, 0x1, PT; @p0 BRA L0;", size, kind,
               address, atomic->old.text, kind, kind);
}

static void loop_on_shared(const struct atomic *atomic)
{
    recipe_add(atomic->recipe, "BSSY B13, L1;");
    try_shared(atomic, atomic->address.text);
    recipe_add(atomic->recipe, "BSYNC B13; L1:");
}

/* PTX leaves an atomic on local memory undefined, but ptxas makes it work. */
static void fall_back_from_global(const struct atomic *atomic)
{
    struct recipe_text *recipe = atomic->recipe;
    const char *address = atomic->address.text, *size = atomic->bytes == 8 ? ".64" : "";
    write_global(atomic, "p0");
    recipe_add(recipe, "BSSY B13, L3; @p0 BRA L2; QSPC.E.S p0, RZ, [%s]; @p0 BRA L1;", address);
    recipe_add(recipe, "LD.E%s %s, desc[UR4][%s.64];", size, atomic->old.text, address);
    combine(atomic);
    recipe_add(recipe, "ST.E%s desc[UR4][%s.64], %c3; BRA L2;", size, address, atomic->bytes == 8 ? 'w' : 't');
    recipe_add(recipe, "L1: MOV t4, %s.lo;", address);
    try_shared(atomic, "t4");
    recipe_add(recipe, "L2: BSYNC B13; L3:");
}

/* Swaps the whole word, t2, that holds the half. Selector t4 extracts the half, and t5 puts one in its place. */
static void loop_on_half(const struct atomic *atomic)
{
    struct recipe_text *recipe = atomic->recipe;
    const char *address = atomic->address.text, *old = atomic->old.text, *strength = recipe_strength(atomic->opcode);
    const char *global = atomic->opcode->space == IR_SPACE_GLOBAL ? "G" : "";
    bool is_shared = atomic->opcode->space == IR_SPACE_SHARED;
    recipe_add(recipe, "LOP3.LUT p0, RZ, %s, 0x2, RZ, 0xc0, !PT; LOP3.LUT %s, %s, 0xfffffffd, RZ, 0xc0, !PT;", address,
               is_shared ? "t0" : "w0.lo", address);
    recipe_add(recipe, "MOV t4, 0x4410; MOV t5, 0x3254; @p0 MOV t4, 0x4432; @p0 MOV t5, 0x5410;");
    if (is_shared)
        recipe_add(recipe, "LDS t2, [t0];");
    else
        recipe_add(recipe, "MOV w0.hi, %s.hi; LD%s.E%s t2, desc[UR4][w0.64];", address, global, strength);
    recipe_add(recipe, "BSSY B13, L1; L0: PRMT %s, t2, t4, RZ;", old);
    if (atomic->is_float)
        combine(atomic);
    else
        recipe_add(recipe, "LOP3.LUT p0, RZ, %s, 0xffff, %%2, 0x48, !PT; SEL t3, %s, %%3, p0;", old, old);
    recipe_add(recipe, "PRMT t3, t2, t5, t3;");
    if (is_shared)
        recipe_add(recipe, "ATOMS.CAS t3, [t0], t2, t3;");
    else
        recipe_add(recipe, "ATOM%s.E.CAS%s PT, t3, [w0], t2, t3;", global, strength);
    recipe_add(recipe, "ISETP.NE.U32.AND p0, PT, t3, t2, PT; MOV t2, t3; @p0 BRA L0; BSYNC B13; L1:");
}

static struct atomic describe(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool gives = opcode->op == IR_OP_ATOM;
    struct atomic atomic = {
        .recipe = recipe,
        .opcode = opcode,
        .operation = opcode->choice[IR_GROUP_OPERATION],
        .bytes = recipe_access_bytes(opcode),
        .is_float = ir_is_float(opcode->type),
        /* To acquire is to wait for the old value, even if nothing reads it. */
        .is_wanted =
            gives && ((recipe->present & 1) || ir_has(opcode, IR_MOD_ACQUIRE) || ir_has(opcode, IR_MOD_ACQ_REL)),
        .old = recipe_unpacking_source(opcode),
        .address = {{'%', gives ? '1' : '0'}},
        .value = recipe_pack(recipe, value_operand(opcode)),
    };
    if (!gives)
        atomic.old = (struct recipe_name){{atomic.bytes == 8 ? 'w' : 't', '1'}};
    return atomic;
}

void recipe_atomic(struct recipe_text *recipe)
{
    enum ir_space space = recipe->opcode->space;
    if (space == IR_SPACE_LOCAL || space == IR_SPACE_CONST) { /* A generic address has named such a variable. */
        recipe_trap(recipe);
        return;
    }
    struct atomic atomic = describe(recipe);
    bool shared_lacks_it = recipe->opcode->vector == 1 && !swaps(&atomic) && (atomic.is_float || atomic.bytes == 8);
    recipe_before_access(recipe);
    if (atomic.bytes == 2)
        loop_on_half(&atomic);
    else if (space == IR_SPACE_SHARED)
        (shared_lacks_it ? loop_on_shared : write_shared)(&atomic);
    else if (space != IR_SPACE_GLOBAL && shared_lacks_it)
        fall_back_from_global(&atomic);
    else if (recipe->variant && is_relaxed(recipe->opcode))
        count_together(&atomic);
    else if (can_reduce_together(&atomic) && is_relaxed(recipe->opcode))
        reduce_together(&atomic);
    else
        write_global(&atomic, "PT");
    recipe_after_access(recipe);
    if (atomic.is_wanted)
        recipe_unpack(recipe);
    recipe->traits |= RECIPE_ORDERED | (atomic.is_wanted ? RECIPE_POLLS : 0);
}
