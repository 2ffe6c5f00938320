/* The commonest instructions, each shape by a function of its own in which no loop or count is left. They take only
 * registers and literals as they stand, and pass anything else to the general family, which gives the same steps. */
#include "base/numbers.h"
#include "interp/select_operands.h"

/* Columns: name, result words, sources, a bit for each source of two words. */
#define SHAPES(X)               \
    X(unary, 1, 1, 0)           \
    X(binary, 1, 2, 0)          \
    X(ternary, 1, 3, 0)         \
    X(wide_unary, 2, 1, 1)      \
    X(wide_binary, 2, 2, 3)     \
    X(wide_ternary, 2, 3, 7)    \
    X(widening_binary, 2, 2, 0) \
    X(wide_shift, 2, 2, 1)

/* Puts a source of one or two words at `word`. */
ALWAYS_INLINE bool read_source(const struct selector *selector, struct ir_operand operand, struct draft *draft,
                               unsigned word, unsigned words)
{
    if (operand.kind == IR_OPERAND_REGISTER && !operand.flags) {
        uint32_t first = selector->first_words[operand.index];
        for (unsigned half = 0; half < words; half++) {
            uint32_t index = first + half;
            if (follow_copy(selector, &index))
                draft->literals |= 1U << (word + half);
            draft->operands[word + half] = index;
        }
        return true;
    }
    if (operand.kind != IR_OPERAND_IMMEDIATE)
        return false;
    uint64_t bits = selector->function->constants.items[operand.index];
    for (unsigned half = 0; half < words; half++)
        draft->operands[word + half] = (uint32_t)(bits >> 32 * half);
    draft->literals |= ((1U << words) - 1) << word;
    return true;
}

/* Changes nothing but the draft. The sources are the operands from `first` on. */
ALWAYS_INLINE bool read_shape(const struct selector *selector, struct draft *draft, unsigned first, unsigned results,
                              unsigned sources, unsigned wide)
{
    const struct ir_operand *operands = selector->operands;
    if (selector->staging || operands[0].kind != IR_OPERAND_REGISTER)
        return false;
    draft->step = selector->step;
    draft->literals = 0;
    for (unsigned half = 0; half < results; half++)
        draft->operands[half] = selector->first_words[operands[0].index] + half;
#pragma GCC unroll 3
    for (unsigned source = 0, word = results; source < sources; word += 1 + (wide >> source++ & 1))
        if (!read_source(selector, operands[first + source], draft, word, 1 + (wide >> source & 1)))
            return false;
    return true;
}

#define WORDS(results, sources, wide) ((results) + (sources) + __builtin_popcount(wide))

#define AS_FUNCTION(name, results, sources, wide)                                   \
    static void select_##name(struct selector *selector)                            \
    {                                                                               \
        struct draft draft;                                                         \
        if (read_shape(selector, &draft, 1, results, sources, wide))                \
            append_draft(selector, &draft, results, WORDS(results, sources, wide)); \
        else                                                                        \
            select_plain(selector);                                                 \
    }
SHAPES(AS_FUNCTION)
#undef AS_FUNCTION

ALWAYS_INLINE void select_difference(struct selector *selector, unsigned words)
{
    struct draft draft;
    if (!read_shape(selector, &draft, 1, words, 2, words == 2 ? 3 : 0)) {
        select_plain(selector);
        return;
    }
    subtract_as_add(&draft, words);
    append_draft(selector, &draft, words, 3 * words);
}

static void select_narrow_difference(struct selector *selector)
{
    select_difference(selector, 1);
}

static void select_wide_difference(struct selector *selector)
{
    select_difference(selector, 2);
}

ALWAYS_INLINE void select_choice(struct selector *selector, unsigned words)
{
    struct draft draft;
    if (selector->operands[3].kind == IR_OPERAND_REGISTER &&
        read_shape(selector, &draft, 1, words, 3, words == 2 ? 3 : 0))
        append_draft(selector, &draft, words, 3 * words + 1);
    else
        select_plain(selector);
}

static void select_narrow_choice(struct selector *selector)
{
    select_choice(selector, 1);
}

static void select_wide_choice(struct selector *selector)
{
    select_choice(selector, 2);
}

ALWAYS_INLINE void select_comparison(struct selector *selector, unsigned words)
{
    struct draft draft;
    if (selector->operands[1].kind == IR_OPERAND_NONE && read_shape(selector, &draft, 2, 1, 2, words == 2 ? 3 : 0))
        append_draft(selector, &draft, 1, 2 * words + 1);
    else
        select_setp(selector);
}

static void select_narrow_comparison(struct selector *selector)
{
    select_comparison(selector, 1);
}

static void select_wide_comparison(struct selector *selector)
{
    select_comparison(selector, 2);
}

/* The general family makes a copy of what a first literal, or all zeros or ones, may leave unchanged. */
static void select_bitwise(struct selector *selector)
{
    struct draft draft;
    if (read_shape(selector, &draft, 1, 1, 2, 0) &&
        (!draft.literals || (draft.literals == 1 << 2 && draft.operands[2] != 0 && draft.operands[2] != UINT32_MAX)))
        append_draft(selector, &draft, 1, 3);
    else
        select_logic(selector);
}

ALWAYS_INLINE void select_copy(struct selector *selector, unsigned words)
{
    struct ir_operand to = selector->operands[0], from = selector->operands[1];
    if (selector->staging || to.kind != IR_OPERAND_REGISTER ||
        (from.kind != IR_OPERAND_REGISTER && from.kind != IR_OPERAND_IMMEDIATE)) {
        select_move(selector);
        return;
    }
    struct pair source = read_operand(selector, from);
    emit_copy(selector, selector->first_words[to.index], source.low);
    if (words == 2)
        emit_copy(selector, selector->first_words[to.index] + 1, source.high);
}

static void select_narrow_copy(struct selector *selector)
{
    select_copy(selector, 1);
}

static void select_wide_copy(struct selector *selector)
{
    select_copy(selector, 2);
}

/* Whether each operand has just as many words as the step gives it. The sources are the rules from `first` on. */
static bool matches_step(const struct ir_opcode *opcode, const struct step_info *info, unsigned first)
{
    if (opcode->vector != 1 || opcode->rule_count != first + info->sources ||
        divide_up(ir_types[opcode->rules[0].type].bits, 32) != info->results || opcode->rules[0].flags & IR_RULE_WIDER)
        return false;
    for (unsigned source = 0; source < info->sources; source++) {
        struct ir_operand_rule rule = opcode->rules[first + source];
        if (divide_up(ir_types[rule.type].bits, 32) != 1U + (info->wide >> source & 1) ||
            (rule.type == IR_PRED) != (opcode->op == IR_OP_SELP && source == 2))
            return false;
    }
    return true;
}

static select_family *specialise_plain(const struct ir_opcode *opcode, const struct step_info *info)
{
    if (opcode->op == IR_OP_SUB)
        return info->sources != 2   ? select_plain
               : info->results == 1 ? select_narrow_difference
                                    : select_wide_difference;
    if (opcode->op == IR_OP_SELP)
        return info->results == 1 ? select_narrow_choice : select_wide_choice;
#define AS_TEST(name, result_words, source_count, wide_sources)                                       \
    if (info->results == result_words && info->sources == source_count && info->wide == wide_sources) \
        return select_##name;
    SHAPES(AS_TEST)
#undef AS_TEST
    return select_plain;
}

select_family *specialise(const struct ir_opcode *opcode, unsigned step, select_family *general)
{
    unsigned bits = ir_types[opcode->type].bits;
    if (general == select_move && opcode->vector == 1 && (bits == 16 || bits == 32 || bits == 64))
        return bits == 64 ? select_wide_copy : select_narrow_copy;
    if (step == STEP_COUNT)
        return general;
    const struct step_info *info = &step_infos[step];
    if (general == select_setp && opcode->rules[1].flags & IR_RULE_PAIRED && info->sources == 2 &&
        matches_step(opcode, info, 2))
        return info->wide ? select_wide_comparison : select_narrow_comparison;
    if (general == select_logic && opcode->op != IR_OP_NOT && bits <= 32 && matches_step(opcode, info, 1))
        return select_bitwise;
    return general == select_plain && opcode->op != IR_OP_CVT && matches_step(opcode, info, 1)
               ? specialise_plain(opcode, info)
               : general;
}
