#include "interp/canonical.h"

#include <stdio.h>
#include <string.h>

static bool is_integer(enum ir_type type)
{
    enum ir_class type_class = ir_types[type].type_class;
    return type_class != IR_CLASS_FLOAT && type_class != IR_CLASS_PREDICATE && ir_types[type].elements == 1;
}

static enum ir_type unsigned_twin(enum ir_type type)
{
    unsigned bits = ir_types[type].bits;
    return bits == 64 ? IR_U64 : bits == 32 ? IR_U32 : IR_U16;
}

/* A slot holds a narrow value in its low bits and anything above them, so where high bits never reach low ones, the
 * 32-bit operation serves. */
static enum ir_type slot_type(enum ir_type type, enum ir_type narrow, enum ir_type wide)
{
    return ir_types[type].bits == 64 ? wide : narrow;
}

struct rewrite {
    enum ir_op op;
    enum ir_type types[2];
    unsigned vector;
    bool modifiers[IR_MODIFIER_COUNT];
};

static void replace(struct rewrite *rewrite, enum ir_modifier old, enum ir_modifier new)
{
    if (rewrite->modifiers[old]) {
        rewrite->modifiers[old] = false;
        rewrite->modifiers[new] = true;
    }
}

static void rewrite_arithmetic(const struct ir_opcode *opcode, struct rewrite *rewrite)
{
    if (opcode->properties & IR_CONTRACTIBLE)
        rewrite->modifiers[IR_MOD_RN] = true;
    if (opcode->op == IR_OP_MAD && ir_types[opcode->type].type_class == IR_CLASS_FLOAT)
        rewrite->op = IR_OP_FMA;
    bool sign_matters = ir_has(opcode, IR_MOD_SAT) || ir_has(opcode, IR_MOD_HI) || ir_has(opcode, IR_MOD_WIDE);
    if (is_integer(opcode->type) && !sign_matters)
        rewrite->types[0] = slot_type(opcode->type, IR_U32, IR_U64);
}

static void rewrite_comparison(const struct ir_opcode *opcode, struct rewrite *rewrite)
{
    rewrite->op = IR_OP_SETP;
    rewrite->types[0] = opcode->source_type;
    rewrite->modifiers[opcode->choice[IR_GROUP_OPERATION]] = false;
    replace(rewrite, IR_MOD_LO, IR_MOD_LT);
    replace(rewrite, IR_MOD_LS, IR_MOD_LE);
    replace(rewrite, IR_MOD_HI, IR_MOD_GT);
    replace(rewrite, IR_MOD_HS, IR_MOD_GE);
    if (is_integer(opcode->source_type) && (ir_has(opcode, IR_MOD_EQ) || ir_has(opcode, IR_MOD_NE)))
        rewrite->types[0] = unsigned_twin(opcode->source_type);
}

static void rewrite_atomic(const struct ir_opcode *opcode, struct rewrite *rewrite)
{
    memset(rewrite->modifiers, 0, sizeof rewrite->modifiers);
    rewrite->modifiers[IR_MOD_RELAXED] = rewrite->modifiers[IR_MOD_SYS] = true;
    rewrite->modifiers[opcode->choice[IR_GROUP_OPERATION]] = true;
    rewrite->modifiers[IR_MOD_NOFTZ] = ir_has(opcode, IR_MOD_NOFTZ);
    if (ir_has(opcode, IR_MOD_ADD) && opcode->type == IR_S32)
        rewrite->types[0] = IR_U32;
    /* Only each element is atomic, so eight can go as two fours. */
    rewrite->vector = opcode->vector == 8 ? 4 : opcode->vector;
}

static bool decode_rewrite(const struct rewrite *rewrite, struct ir_opcode *opcode)
{
    char mnemonic[IR_MAX_SPELLING];
    char *end = stpcpy(mnemonic, ir_ops[rewrite->op].name);
    for (unsigned modifier = IR_MOD_NONE + 1; modifier < IR_MODIFIER_COUNT; modifier++)
        if (rewrite->modifiers[modifier])
            end = stpcpy(stpcpy(end, "."), ir_modifiers[modifier].name);
    if (rewrite->vector > 1)
        end = stpcpy(end, rewrite->vector == 2 ? ".v2" : ".v4");
    for (unsigned i = 0; i < 2 && rewrite->types[i]; i++)
        end = stpcpy(stpcpy(end, "."), ir_types[rewrite->types[i]].name);
    struct diagnostic ignored;
    return ir_opcode_decode(mnemonic, (size_t)(end - mnemonic), opcode, &ignored) == PTXL_OK;
}

bool canonical_opcode(const struct ir_opcode *opcode, struct ir_opcode *canonical)
{
    struct rewrite rewrite = {.op = opcode->op, .types = {opcode->type}};
    for (unsigned modifier = 0; modifier < IR_MODIFIER_COUNT; modifier++)
        rewrite.modifiers[modifier] = ir_has(opcode, modifier);

    switch (opcode->op) {
    case IR_OP_ADD:
    case IR_OP_SUB:
    case IR_OP_MUL:
    case IR_OP_MAD:
    case IR_OP_ADDC:
    case IR_OP_SUBC:
    case IR_OP_MADC: rewrite_arithmetic(opcode, &rewrite); break;
    case IR_OP_SET:
    case IR_OP_SETP: rewrite_comparison(opcode, &rewrite); break;
    case IR_OP_ATOM:
    case IR_OP_RED: rewrite_atomic(opcode, &rewrite); break;
    case IR_OP_SLCT:
        rewrite.types[1] = opcode->source_type;
        /* fall through */
    case IR_OP_SELP:
    case IR_OP_SHL: rewrite.types[0] = slot_type(opcode->type, IR_B32, IR_B64); break;
    case IR_OP_SHR:
        if (ir_types[opcode->type].type_class == IR_CLASS_BITS)
            rewrite.types[0] = unsigned_twin(opcode->type);
        break;
    case IR_OP_AND:
    case IR_OP_OR:
    case IR_OP_XOR: rewrite.types[0] = IR_B32; break;
    case IR_OP_NOT:
    case IR_OP_LOP3: return false;
    case IR_OP_CVT:
        if (is_integer(opcode->type) && is_integer(opcode->source_type) && !ir_has(opcode, IR_MOD_SAT))
            return false;
        /* fall through */
    default: *canonical = *opcode; return true;
    }
    return decode_rewrite(&rewrite, canonical);
}
