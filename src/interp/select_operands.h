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

/* The literal or earlier word that `source` is known to equal, else itself. */
static inline value resolve(const struct selector *selector, value source)
{
    if (source & LITERAL)
        return source;
    const struct word *words = selector->routine->words, *word = &words[source];
    if (!(word->flags & WORD_COPY))
        return source;
    bool lasts = word->flags & WORD_LASTING, is_here = word->written_at > selector->block_start;
    if (word->flags & WORD_LITERAL)
        return lasts || is_here ? literal(word->copy_of) : source;
    return lasts || (is_here && words[word->copy_of].written_at < word->written_at) ? word->copy_of : source;
}

/* Moves into words the literals that no handler of the step takes, and returns the mask of the others. */
unsigned fit_literals(struct selector *selector, const struct step_info *info, value *operands);

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.*): the counts come from a table that the analyser cannot see. */
ALWAYS_INLINE void emit_counted(struct selector *selector, unsigned step, const value *operands, unsigned results,
                                unsigned count)
{
    struct routine *routine = selector->routine;
    value resolved[STEP_MAX_WORDS], any = 0;
    for (unsigned i = results; i < count; i++)
        any |= resolved[i] = resolve(selector, operands[i]);
    unsigned literals = any & LITERAL ? fit_literals(selector, &step_infos[step], resolved) : 0, crossing = 0;
    if (!ARRAY_RESERVE(&routine->operations, 1) || !ARRAY_RESERVE(&routine->operands, count)) {
        require_memory(selector, false);
        return;
    }
    struct word *words = routine->words;
    uint32_t *stored = routine->operands.items + routine->operands.count;
    uint32_t position = routine->operations.count++, block_start = selector->block_start;
    routine->operands.count += count;
    for (unsigned i = results; i < count; i++) {
        stored[i] = (uint32_t)resolved[i];
        if (!(literals >> i & 1) && words[resolved[i]].written_at <= block_start) {
            words[resolved[i]].crossing_reads++;
            crossing |= 1U << i;
        }
    }
    for (unsigned i = 0; i < results; i++) {
        stored[i] = (uint32_t)operands[i];
        words[operands[i]].written_at = position + 1;
        words[operands[i]].flags &= WORD_WRITTEN_ONCE;
    }
    routine->operations.items[position] = (struct operation){(uint16_t)step, (uint16_t)literals, (uint16_t)crossing,
                                                             (uint8_t)count, (uint8_t)COUNTS(results, count)};
}
/* NOLINTEND(clang-analyzer-core.uninitialized.*) */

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
