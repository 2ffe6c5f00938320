/* Terms that are constants. They last only until an instruction takes them, so they borrow two flags of operands. */
#ifndef PTXLAB_QUICK_CONSTANTS_H
#define PTXLAB_QUICK_CONSTANTS_H

#include "quick/code.h"

enum {
    TERM_IMMEDIATE = TERM_FRESH, /* The rest is an index into compiler->immediates. */
    TERM_BANK = TERM_LAST,       /* The rest is bank << 16 | offset. */
    TERM_CONSTANT = TERM_IMMEDIATE | TERM_BANK,
    TERM_CONSTANT_SHIFT = 4,
    TERM_FALSE = TERM_NOTHING | TERM_NEGATED,
};

static inline uint32_t hash_constant(uint64_t bits)
{
    return (uint32_t)(bits * 0x9e3779b97f4a7c15 >> (64 - CONSTANT_CACHE_BITS));
}

/* Equal numbers mostly get equal terms, which lets value numbering match them. */
static inline term immediate_term(struct compiler *compiler, uint32_t bits)
{
    if (!bits)
        return TERM_NOTHING;
    uint32_t *recent = &compiler->recent_immediates[hash_constant(bits)];
    if (!*recent || compiler->immediates.items[*recent - 1] != bits) {
        if (!quick_had_memory(compiler, compiler->immediates.count < UINT32_MAX >> TERM_CONSTANT_SHIFT &&
                                            ARRAY_PUSH(&compiler->immediates, bits)))
            return TERM_NOTHING;
        *recent = compiler->immediates.count;
    }
    return (*recent - 1) << TERM_CONSTANT_SHIFT | TERM_IMMEDIATE;
}

static inline bool is_number(term word)
{
    return word == TERM_NOTHING || word & TERM_IMMEDIATE;
}

static inline uint32_t number_of(const struct compiler *compiler, term word)
{
    return word & TERM_IMMEDIATE ? compiler->immediates.items[word >> TERM_CONSTANT_SHIFT] : 0;
}

static inline term bank_term(unsigned bank, uint32_t offset)
{
    return (bank << 16 | offset) << TERM_CONSTANT_SHIFT | TERM_BANK;
}

#endif
