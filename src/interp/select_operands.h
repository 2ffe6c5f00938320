/* Words, literals and copies: how operands are read and written, and how operations are appended. */
#ifndef PTXLAB_INTERP_SELECT_OPERANDS_H
#define PTXLAB_INTERP_SELECT_OPERANDS_H

#include "interp/selector.h"

void decline(struct selector *selector, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
void require_memory(struct selector *selector, bool obtained);

/* ---- Appending operations ---- */

static inline uint32_t temporary(struct selector *selector)
{
    return selector->temporaries_taken++ % TEMPORARIES;
}

/* Replaces a word with the earlier word or the literal that it is known to equal, if any. True for a literal. */
static inline bool follow_copy(const struct selector *selector, uint32_t *index)
{
    const struct word *words = selector->routine->words, *word = &words[*index];
    if (!(word->flags & WORD_COPY))
        return false;
    bool is_literal = word->flags & WORD_LITERAL;
    if (!(word->flags & WORD_LASTING) && (word->written_at <= selector->block_start ||
                                          (!is_literal && words[word->copy_of].written_at >= word->written_at)))
        return false;
    *index = word->copy_of;
    return is_literal;
}

static inline value resolve(const struct selector *selector, value source)
{
    uint32_t index = (uint32_t)source;
    return source & LITERAL || follow_copy(selector, &index) ? literal(index) : index;
}

/* An operation that is about to be appended. */
struct draft {
    unsigned step;
    unsigned literals;
    uint32_t operands[STEP_MAX_WORDS];
};

/* NOLINTBEGIN(clang-analyzer-core.*): the counts come from a table that the analyser cannot see. */
ALWAYS_INLINE void resolve_sources(const struct selector *selector, struct draft *draft, const value *operands,
                                   unsigned results, unsigned count)
{
    draft->literals = 0;
    for (unsigned i = 0; i < count; i++) {
        draft->operands[i] = (uint32_t)operands[i];
        if (i >= results && (operands[i] & LITERAL || follow_copy(selector, &draft->operands[i])))
            draft->literals |= 1U << i;
    }
}

/* Subtracting a literal is adding its negation, for floats too, which halves the handlers that need a literal. */
ALWAYS_INLINE void subtract_as_add(struct draft *draft, unsigned words)
{
    uint32_t *subtrahend = draft->operands + 2 * words;
    if (draft->literals >> 2 * words != (1U << words) - 1)
        return;
    if (draft->step == STEP_SUB_U32 || draft->step == STEP_SUB_U64) {
        uint64_t bits = -((uint64_t)subtrahend[words - 1] << 32 | subtrahend[0]);
        subtrahend[words - 1] = (uint32_t)(bits >> 32);
        subtrahend[0] = (uint32_t)bits;
        draft->step = words == 1 ? STEP_ADD_U32 : STEP_ADD_U64;
    } else if (draft->step == STEP_SUB_RN_F32 || draft->step == STEP_SUB_RN_F64) {
        subtrahend[words - 1] ^= 0x80000000U;
        draft->step = words == 1 ? STEP_ADD_RN_F32 : STEP_ADD_RN_F64;
    }
}

/* Moves these literals into words. */
void hold_literals(struct selector *selector, struct draft *draft, unsigned literals);

/* Leaves only literals that some handler of the step takes. */
ALWAYS_INLINE void fit_literals(struct selector *selector, struct draft *draft, unsigned results, unsigned count)
{
    const struct step_info *info = &step_infos[draft->step];
    if (count >= results + 2 && draft->literals >> results & 1 && info->flags & STEP_IS_COMMUTATIVE) {
        unsigned words = 1U + (info->wide & 1);
        if (draft->literals >> (results + words - 1) & 1) {
            swap_words(draft->operands + results, words);
            draft->literals = swap_bits(draft->literals, results, words);
        }
    }
    const struct edge *edge = &edges[info->first_edge];
    while (edge->literals & ~draft->literals)
        edge++;
    if (edge->literals != draft->literals)
        hold_literals(selector, draft, draft->literals & ~(unsigned)edge->literals);
}

bool grow_operations(struct selector *selector);

/* For a draft whose literals fit. */
ALWAYS_INLINE void append_fitted(struct selector *selector, const struct draft *draft, unsigned results, unsigned count)
{
    struct routine *routine = selector->routine;
    if (routine->operations.count == selector->operations_with_room && !grow_operations(selector))
        return;
    struct word *words = routine->words;
    uint32_t *stored = routine->operands.items + routine->operands.count;
    uint32_t position = routine->operations.count++, block_start = selector->block_start;
    unsigned literals = draft->literals, crossing = 0;
    routine->operands.count += count;
    for (unsigned i = results; i < count; i++) {
        uint32_t operand = stored[i] = draft->operands[i];
        if (!(literals >> i & 1) && words[operand].written_at <= block_start) {
            words[operand].crossing_reads++;
            crossing |= 1U << i;
        }
    }
    for (unsigned i = 0; i < results; i++) {
        struct word *word = &words[stored[i] = draft->operands[i]];
        word->written_at = position + 1;
        word->flags &= WORD_WRITTEN_ONCE;
    }
    routine->operations.items[position] = (struct operation){
        (uint16_t)draft->step, (uint16_t)literals, (uint16_t)crossing, (uint8_t)count, (uint8_t)COUNTS(results, count)};
}

ALWAYS_INLINE void append_draft(struct selector *selector, struct draft *draft, unsigned results, unsigned count)
{
    if (draft->literals)
        fit_literals(selector, draft, results, count);
    append_fitted(selector, draft, results, count);
}
/* NOLINTEND(clang-analyzer-core.*) */

/* `operands` holds the step's results, then its sources, a word each. Any beyond those are ignored. */
void emit(struct selector *selector, unsigned step, const value *operands);
#define EMIT(selector, step, ...) emit(selector, step, (const value[]){__VA_ARGS__})
void emit_copy(struct selector *selector, value to, value from);
/* A field of `source`, extended as `type` says. */
void emit_field(struct selector *selector, value to, value source, unsigned position, enum ir_type type);

/* These put their result in temporaries. */
value compute(struct selector *selector, unsigned step, value a, value b);
struct pair compute_pair(struct selector *selector, unsigned step, const value *sources);
#define COMPUTE_PAIR(selector, step, ...) compute_pair(selector, step, (const value[]){__VA_ARGS__})
struct pair add_offset(struct selector *selector, struct pair base, int64_t offset);

/* ---- The instruction's operands ---- */

struct pair read_rare_operand(struct selector *selector, struct ir_operand operand);

/* The high word of anything narrower than 64 bits is zero. */
static inline struct pair read_operand(struct selector *selector, struct ir_operand operand)
{
    if (operand.kind == IR_OPERAND_REGISTER) {
        const uint32_t *first = selector->first_words + operand.index;
        return (struct pair){first[0], first[1] - first[0] == 2 ? first[0] + 1 : literal(0)};
    }
    if (operand.kind == IR_OPERAND_IMMEDIATE) {
        uint64_t bits = selector->function->constants.items[operand.index];
        return (struct pair){literal(bits), literal(bits >> 32)};
    }
    return read_rare_operand(selector, operand);
}

/* All four words of a .b128. */
void read_quad(struct selector *selector, struct ir_operand operand, value *words);
value read_predicate(struct selector *selector, struct ir_operand operand);
/* Packs elements of `bits` each into words. */
void pack_elements(struct selector *selector, struct ir_operand list, unsigned count, unsigned bits, value *words);

/* 0 for any other operand. */
static inline unsigned register_bits(const struct selector *selector, struct ir_operand operand)
{
    if (operand.kind != IR_OPERAND_REGISTER)
        return 0;
    return ir_types[selector->function->register_types.items[operand.index]].bits;
}

value stage_result(struct selector *selector, uint32_t word);

/* Where to put one word of a destination. */
static inline value result_word(struct selector *selector, struct ir_operand operand, unsigned half)
{
    if (operand.kind != IR_OPERAND_REGISTER)
        return temporary(selector);
    uint32_t word = selector->first_words[operand.index] + half;
    if (half && word >= selector->first_words[operand.index + 1])
        return temporary(selector);
    return selector->staging ? stage_result(selector, word) : word;
}

void write_operand(struct selector *selector, struct ir_operand operand, struct pair source);
void write_quad(struct selector *selector, struct ir_operand operand, const value *words);
/* Fills the high word, if the register has one, of a destination whose low word is `low`. */
void extend_result(struct selector *selector, struct ir_operand operand, value low, enum ir_type type);

#endif
