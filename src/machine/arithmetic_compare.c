/* Comparisons, tests and selections. */
#include "machine/arithmetic_parts.h"

enum outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* The outcomes for which each comparison holds. */
static const uint8_t holds_for[IR_MODIFIER_COUNT] = {
    [IR_MOD_EQ] = EQUAL,
    [IR_MOD_NE] = LESS | GREATER,
    [IR_MOD_LT] = LESS,
    [IR_MOD_LE] = LESS | EQUAL,
    [IR_MOD_GT] = GREATER,
    [IR_MOD_GE] = GREATER | EQUAL,
    [IR_MOD_LO] = LESS,
    [IR_MOD_LS] = LESS | EQUAL,
    [IR_MOD_HI] = GREATER,
    [IR_MOD_HS] = GREATER | EQUAL,
    [IR_MOD_EQU] = UNORDERED | EQUAL,
    [IR_MOD_NEU] = UNORDERED | LESS | GREATER,
    [IR_MOD_LTU] = UNORDERED | LESS,
    [IR_MOD_LEU] = UNORDERED | LESS | EQUAL,
    [IR_MOD_GTU] = UNORDERED | GREATER,
    [IR_MOD_GEU] = UNORDERED | GREATER | EQUAL,
    [IR_MOD_NUM] = LESS | EQUAL | GREATER,
    [IR_MOD_NAN] = UNORDERED,
};

static enum outcome order(int128 a, int128 b)
{
    return a < b ? LESS : a > b ? GREATER : EQUAL;
}

static enum outcome order_floats(const struct ir_opcode *opcode, uint64_t a, uint64_t b)
{
    struct float_format format = format_of(opcode->source_type);
    if (float_is_nan(format, a) || float_is_nan(format, b))
        return UNORDERED;
    if (ir_has(opcode, IR_MOD_FTZ)) {
        a = float_flush(format, a);
        b = float_flush(format, b);
    }
    return float_magnitude(format, a | b) ? order(float_rank(format, a), float_rank(format, b)) : EQUAL;
}

/* Compares one element of sources[0] and sources[1]. */
static bool compare(const struct ir_opcode *opcode, const uint64_t *sources, unsigned index)
{
    enum ir_type type = opcode->source_type;
    uint64_t a = element(type, sources[0], index), b = element(type, sources[1], index);
    enum outcome outcome = ir_is_float(type) ? order_floats(opcode, a, b) : order(number(type, a), number(type, b));
    return holds_for[opcode->choice[IR_GROUP_COMPARE]] & outcome;
}

/* Brings in the predicate sources[2], if there is one. */
static bool combine(const struct ir_opcode *opcode, const uint64_t *sources, bool test)
{
    switch (opcode->choice[IR_GROUP_OPERATION]) {
    case IR_MOD_AND: return test && sources[2];
    case IR_MOD_OR: return test || sources[2];
    case IR_MOD_XOR: return test != (sources[2] != 0);
    default: return test;
    }
}

static void set_predicate_pair(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    const uint64_t *sources = operands->values + 2;
    bool first = compare(opcode, sources, 0);
    bool second = ir_types[opcode->type].elements > 1 ? compare(opcode, sources, 1) : !first;
    operands->values[0] = combine(opcode, sources, first);
    operands->values[1] = combine(opcode, sources, second);
}

static uint64_t truth_values(const struct ir_opcode *opcode, const uint64_t *sources)
{
    unsigned count = ir_types[opcode->source_type].elements, width = ir_types[opcode->type].bits / count;
    uint64_t truth = ir_is_float(opcode->type) ? float_one(format_of(opcode->type)) : low_bits(UINT64_MAX, width);
    uint64_t result = 0;
    for (unsigned i = 0; i < count; i++)
        if (combine(opcode, sources, compare(opcode, sources, i)))
            result |= truth << i * width;
    return result;
}

static bool is_at_least_zero(const struct ir_opcode *opcode, uint64_t c)
{
    return opcode->source_type == IR_F32 ? order_floats(opcode, c, 0) & (GREATER | EQUAL) : sign_extend(c, 32) >= 0;
}

static bool is_of_kind(const struct ir_opcode *opcode, uint64_t a)
{
    struct float_format format = format_of(opcode->type);
    uint64_t magnitude = float_magnitude(format, a), infinity = float_infinity(format);
    bool subnormal = float_flush(format, a) != a;
    switch (opcode->choice[IR_GROUP_MODE]) {
    case IR_MOD_FINITE: return magnitude < infinity;
    case IR_MOD_INFINITE: return magnitude == infinity;
    case IR_MOD_NUMBER: return magnitude <= infinity;
    case IR_MOD_NOTANUMBER: return magnitude > infinity;
    case IR_MOD_NORMAL: return magnitude < infinity && !subnormal; /* PTX counts zero as normal. */
    default: return subnormal;
    }
}

VALUE_FUNCTION(set_predicate, combine(opcode, operands->values + 1, compare(opcode, operands->values + 1, 0)))
VALUE_FUNCTION(set_value, truth_values(opcode, operands->values + 1))
VALUE_FUNCTION(select_by_predicate, c ? a : b)
VALUE_FUNCTION(select_by_sign, is_at_least_zero(opcode, c) ? a : b)
VALUE_FUNCTION(test_kind, is_of_kind(opcode, a))

arithmetic_function *arithmetic_select_compare(const struct ir_opcode *opcode)
{
    switch (opcode->op) {
    case IR_OP_SETP: return opcode->rules[1].flags & IR_RULE_PAIRED ? set_predicate_pair : set_predicate;
    case IR_OP_SET: return set_value;
    case IR_OP_SELP: return select_by_predicate;
    case IR_OP_SLCT: return select_by_sign;
    case IR_OP_TESTP: return test_kind;
    default: return NULL;
    }
}
