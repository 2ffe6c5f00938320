#include "ptx/symbols.h"

#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>

static unsigned family_of(enum symbol_kind kind)
{
    return kind < SYMBOL_LABEL ? 0 : kind;
}

/* Up to the first 8 bytes, as a load from the text would give them. The two halves of a short name overlap. */
static inline uint64_t pack(const char *bytes, uint32_t length)
{
    uint64_t word = 0;
    if (length >= 8) {
        memcpy(&word, bytes, 8);
    } else if (length >= 4) {
        uint32_t first, last;
        memcpy(&first, bytes, 4);
        memcpy(&last, bytes + length - 4, 4);
        word = first | (uint64_t)last << 8 * (length - 4);
    } else {
        for (uint32_t i = 0; i < length; i++)
            word |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    }
    return word;
}

/* Generated names count upwards. Their last two characters are only added on, so neighbours share a cache line. */
static inline uint32_t hash_of(struct span name, enum symbol_kind kind)
{
    uint32_t tail = 0;
    if (name.length > 2) {
        name.length -= 2;
        tail = (uint8_t)name.start[name.length] * 10U + (uint8_t)name.start[name.length + 1];
    }
    uint64_t hash = (uint64_t)family_of(kind) << 56;
    uint32_t last = name.length > 8 ? name.length - 8 : 0;
    for (uint32_t i = 0; i < last; i += 8) {
        hash = (hash ^ pack(name.start + i, 8)) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    hash = (hash ^ pack(name.start + last, name.length - last)) * 0x9e3779b97f4a7c15;
    return (uint32_t)((hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32) + tail;
}

struct span name_prefix(struct span name, uint32_t *number)
{
    uint32_t length = name.length;
    while (length > 0 && is_class(name.start[length - 1], CHARACTER_DIGIT))
        length--;
    uint64_t value = length == name.length ? UINT32_MAX : 0;
    for (uint32_t i = length; i < name.length; i++)
        value = MIN(value * 10 + (uint64_t)(name.start[i] - '0'), UINT32_MAX);
    *number = (uint32_t)value;
    return (struct span){name.start, length};
}

static struct symbol *find_from(const struct symbols *symbols, uint32_t link, struct span name, uint32_t hash,
                                enum symbol_kind kind)
{
    while (link) {
        struct symbol *symbol = &symbols->stack.items[link - 1];
        if (symbol->hash == hash && symbol->length == name.length && family_of(symbol->kind) == family_of(kind) &&
            memcmp(symbol->name, name.start, name.length) == 0)
            return symbol;
        link = symbol->older;
    }
    return NULL;
}

struct symbol *symbols_find(const struct symbols *symbols, struct span name, enum symbol_kind kind)
{
    if (!symbols->bucket_count)
        return NULL;
    uint32_t hash = hash_of(name, kind);
    return find_from(symbols, symbols->buckets[hash & (symbols->bucket_count - 1)], name, hash, kind);
}

/* `range`, or the next outer one with its prefix, that has a register of this number. */
static struct symbol *covering(const struct symbols *symbols, struct symbol *range, uint32_t number)
{
    while (range && number >= range->count)
        range = find_from(symbols, range->older, (struct span){range->name, range->length}, range->hash, SYMBOL_RANGE);
    return range;
}

static void remember(struct symbols *symbols, const struct symbol *range)
{
    uint64_t key = pack(range->name, range->length);
    if (range->length >= sizeof key || range->vector != 1 || range->partly_hidden ||
        is_class(range->name[range->length - 1], CHARACTER_DIGIT))
        return;
    uint64_t mask = (1ULL << 8 * range->length) - 1;
    *symbols_recent(symbols, key) =
        (struct recent_range){key, mask, range->index, range->count, 1U << range->type, range->length};
}

static void forget(struct symbols *symbols, const struct symbol *range)
{
    *symbols_recent(symbols, pack(range->name, range->length)) = (struct recent_range){0};
}

struct symbol *symbols_resolve(struct symbols *symbols, struct span name, uint32_t *number)
{
    struct span prefix = name_prefix(name, number);
    struct symbol *innermost = *number == UINT32_MAX ? NULL : symbols_find(symbols, prefix, SYMBOL_RANGE);
    struct symbol *range = covering(symbols, innermost, *number);
    if (innermost)
        remember(symbols, innermost);
    if (range && !range->partly_hidden)
        return range;
    struct symbol *single = symbols_find(symbols, name, SYMBOL_REGISTER);
    if (range && (!single || single->depth < range->depth))
        return range;
    *number = 0;
    return single;
}

static struct symbol *if_current(const struct symbols *symbols, struct symbol *symbol)
{
    return symbol && symbol->depth == symbols->depth ? symbol : NULL;
}

struct symbol *symbols_clash(struct symbols *symbols, struct span name, enum symbol_kind kind, uint32_t count)
{
    uint32_t number;
    if (kind < SYMBOL_LABEL)
        return if_current(symbols, symbols_resolve(symbols, name, &number));
    struct symbol *same = if_current(symbols, symbols_find(symbols, name, kind));
    if (same || kind != SYMBOL_RANGE)
        return same;
    struct symbol *lowest = if_current(symbols, symbols_find(symbols, name, SYMBOL_LOWEST));
    return lowest && lowest->count < count ? lowest : NULL;
}

static void link_symbol(struct symbols *symbols, uint32_t position)
{
    struct symbol *symbol = &symbols->stack.items[position];
    uint32_t *bucket = &symbols->buckets[symbol->hash & (symbols->bucket_count - 1)];
    symbol->older = *bucket;
    *bucket = position + 1;
}

static bool grow_buckets(struct symbols *symbols)
{
    uint32_t count = MAX(symbols->bucket_count * 4, 256);
    uint32_t *buckets = region_allocate_zeroed(symbols->region, count * sizeof *buckets);
    if (!buckets)
        return false;
    region_free(symbols->region, symbols->buckets);
    symbols->buckets = buckets;
    symbols->bucket_count = count;
    for (uint32_t i = 0; i < symbols->stack.count; i++)
        link_symbol(symbols, i);
    return true;
}

static bool push(struct symbols *symbols, struct span name, struct symbol symbol)
{
    symbol.name = name.start;
    symbol.length = name.length;
    symbol.hash = hash_of(name, symbol.kind);
    symbol.depth = symbols->depth;
    if (symbols->stack.count >= symbols->bucket_count / 2 && !grow_buckets(symbols))
        return false;
    if (!REGION_PUSH(symbols->region, &symbols->stack, symbol))
        return false;
    link_symbol(symbols, symbols->stack.count - 1);
    return true;
}

/* A single name such as `%r7` hides part of an outer range, and bars part of a later one in its own scope. */
static bool note_numbered_name(struct symbols *symbols, struct span name)
{
    uint32_t number;
    struct span prefix = name_prefix(name, &number);
    if (number == UINT32_MAX)
        return true;
    struct symbol *range = covering(symbols, symbols_find(symbols, prefix, SYMBOL_RANGE), number);
    if (range) {
        range->partly_hidden = true;
        forget(symbols, range);
    }
    struct symbol *lowest = if_current(symbols, symbols_find(symbols, prefix, SYMBOL_LOWEST));
    if (!lowest)
        return push(symbols, prefix, (struct symbol){.kind = SYMBOL_LOWEST, .count = number});
    lowest->count = MIN(lowest->count, number);
    return true;
}

bool symbols_add(struct symbols *symbols, struct span name, struct symbol symbol)
{
    if (!push(symbols, name, symbol))
        return false;
    if (symbol.kind == SYMBOL_RANGE) {
        const struct symbol *range = &symbols->stack.items[symbols->stack.count - 1];
        forget(symbols, range);
        remember(symbols, range);
    }
    return symbol.kind >= SYMBOL_LABEL || symbols->depth == 0 || note_numbered_name(symbols, name);
}

void symbols_close_scope(struct symbols *symbols)
{
    while (symbols->stack.count && symbols->stack.items[symbols->stack.count - 1].depth == symbols->depth) {
        const struct symbol *symbol = &symbols->stack.items[--symbols->stack.count];
        symbols->buckets[symbol->hash & (symbols->bucket_count - 1)] = symbol->older;
        if (symbol->kind == SYMBOL_RANGE)
            forget(symbols, symbol);
    }
    symbols->depth--;
}

void symbols_release(struct symbols *symbols)
{
    region_free(symbols->region, symbols->stack.items);
    region_free(symbols->region, symbols->buckets);
}

void symbols_suggest(const struct symbols *symbols, bool labels, struct suggestion *suggestion)
{
    enum { MOST_CANDIDATES = 100000 };
    uint32_t number, count = symbols->stack.count;
    name_prefix((struct span){suggestion->word, (uint32_t)suggestion->length}, &number);
    for (uint32_t i = 1; i <= MIN(count, MOST_CANDIDATES); i++) {
        const struct symbol *symbol = &symbols->stack.items[count - i];
        if (labels ? symbol->kind == SYMBOL_LABEL : symbol->kind < SYMBOL_LABEL) {
            suggestion_offer(suggestion, symbol->name, symbol->length);
        } else if (!labels && symbol->kind == SYMBOL_RANGE && number < symbol->count) {
            char name[256];
            snprintf(name, sizeof name, "%.*s%u", SPAN(((struct span){symbol->name, symbol->length})), number);
            suggestion_offer(suggestion, name, strlen(name));
        }
    }
}
