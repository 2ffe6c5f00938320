/* The names in scope: a hash table over a stack, so that closing a scope uncovers what its names hid. */
#ifndef PTXLAB_PTX_SYMBOLS_H
#define PTXLAB_PTX_SYMBOLS_H

#include "base/region.h"
#include "base/suggest.h"
#include "ptx/lexer.h"

enum symbol_kind {
    SYMBOL_REGISTER,  /* index: its first register */
    SYMBOL_VARIABLE,  /* index: module->variables */
    SYMBOL_FUNCTION,  /* index: module->functions */
    SYMBOL_TABLE,     /* index: function->branch_tables */
    SYMBOL_PROTOTYPE, /* index: parser->prototypes */
    /* The kinds above share their names. Each kind below has names of its own. */
    SYMBOL_LABEL,  /* index: function->labels */
    SYMBOL_RANGE,  /* `%r<N>`, under "%r". index: its first register; count: N */
    SYMBOL_LOWEST, /* Under "%r", count is the lowest number among the scope's single names like `%r7`. */
};

struct symbol {
    const char *name;
    uint32_t length;
    uint32_t hash;
    uint32_t older; /* The next in its bucket, counting from 1. */
    uint32_t index;
    uint32_t count;
    uint16_t depth;
    uint8_t kind;
    uint8_t type;
    uint8_t vector;
    bool partly_hidden; /* A range, some of whose names an inner scope has declared singly. */
};

/* A range of scalar registers whose prefix, packed into `key`, fits a word. */
struct recent_range {
    uint64_t key;
    uint64_t mask; /* Of the prefix's bytes. */
    uint32_t first;
    uint32_t count;
    uint32_t type_bit;
    uint32_t length; /* Of the prefix. */
};

enum { RECENT_RANGE_BITS = 8 };

struct symbols {
    struct region *region;
    ARRAY(struct symbol) stack;
    uint32_t *buckets;
    uint32_t bucket_count;
    uint16_t depth;
    /* Lets `%r123` be resolved with no search. An entry goes as soon as a declaration could make it wrong. */
    struct recent_range recent[1 << RECENT_RANGE_BITS];
};

static inline struct recent_range *symbols_recent(struct symbols *symbols, uint64_t key)
{
    return &symbols->recent[key * 0x9e3779b97f4a7c15 >> (64 - RECENT_RANGE_BITS)];
}

/* Symbols that these return are good until the next symbols_add. */

/* The innermost symbol of exactly this name, among the kinds that share their names with `kind`. */
struct symbol *symbols_find(const struct symbols *symbols, struct span name, enum symbol_kind kind);
/* What a name means as an operand. If that is a range, *number is the name's place in it; else 0. */
struct symbol *symbols_resolve(struct symbols *symbols, struct span name, uint32_t *number);
/* The symbol of the current scope that a new one would repeat, or NULL. */
struct symbol *symbols_clash(struct symbols *symbols, struct span name, enum symbol_kind kind, uint32_t count);
/* `name` is borrowed. The caller fills in the symbol's kind and what describes it. False when memory runs out. */
bool symbols_add(struct symbols *symbols, struct span name, struct symbol symbol);
void symbols_close_scope(struct symbols *symbols);
void symbols_release(struct symbols *symbols);

/* Offers the labels in scope, or else all the other names. */
void symbols_suggest(const struct symbols *symbols, bool labels, struct suggestion *suggestion);
/* Splits off the digits that end a name. The number is UINT32_MAX if there are none or it is too large. */
struct span name_prefix(struct span name, uint32_t *number);

#endif
