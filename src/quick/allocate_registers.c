/* Choosing registers, and choosing what to give up when there are none. */
#include "quick/allocator.h"

#include <string.h>

enum {
    CEILING_STEP = 8, /* The granule in which a GPU grants registers. */
    LOOKAHEAD = 12,   /* Instructions. */
    KEPT_FREE = 4,
};

static const uint64_t even_bits = 0x5555555555555555, fourth_bits = 0x1111111111111111;

static void open_registers(struct allocator *allocator, unsigned from)
{
    for (unsigned home = from; home < allocator->ceiling; home++)
        mask_add(&allocator->free, home, 1);
}

void quick_clear_registers(struct allocator *allocator)
{
    memset(allocator->owners + LINK_REGISTER, 0, (allocator->ceiling - LINK_REGISTER) * sizeof *allocator->owners);
    memset(allocator->owners + PREDICATE_BASE, 0, PREDICATE_COUNT * sizeof *allocator->owners);
    for (unsigned word = 0; word < PREDICATE_WORD; word++) {
        unsigned count = MIN(allocator->ceiling - MIN(allocator->ceiling, 64 * word), 64);
        allocator->free.words[word] = count ? UINT64_MAX >> (64 - count) : 0;
    }
    mask_remove(&allocator->free, 0, LINK_REGISTER);
    allocator->free.words[PREDICATE_WORD] = (1 << (PREDICATE_COUNT - allocator->code->has_escapes)) - 1;
}

/* ---- Free registers ---- */

/* A single word goes beside one that is taken if it can, which keeps pairs whole. */
static inline uint64_t best_starts(uint64_t open, uint64_t free, unsigned width)
{
    uint64_t pairs = open & open >> 1 & even_bits;
    if (width > 1)
        return width == 2 ? pairs : pairs & pairs >> 2 & fourth_bits;
    uint64_t lonely = open & ~((free >> 1 & even_bits) | (free & even_bits) << 1);
    return lonely ? lonely : open;
}

static inline int find_among(const struct allocator *allocator, const struct value *value,
                             const struct register_mask *first, const struct register_mask *second)
{
    bool is_predicate = value->flags & VALUE_PREDICATE;
    unsigned word = is_predicate ? PREDICATE_WORD : 0, end = is_predicate ? MASK_WORDS : (allocator->ceiling + 63) / 64;
    for (; word < end; word++) {
        uint64_t free = allocator->free.words[word];
        uint64_t starts = best_starts(free & ~first->words[word] & ~second->words[word], free, value->width);
        if (starts)
            return (int)word * 64 + __builtin_ctzll(starts);
    }
    return NO_REGISTER;
}

static const struct register_mask no_registers;

int quick_find_free(struct allocator *allocator, const struct value *value, const struct register_mask *avoided)
{
    avoided = avoided ? avoided : &no_registers;
    int home = find_among(allocator, value, avoided, &allocator->cooling);
    if (home != NO_REGISTER)
        return home;
    while ((home = find_among(allocator, value, avoided, &no_registers)) == NO_REGISTER &&
           allocator->ceiling < allocator->limit && !(value->flags & VALUE_PREDICATE)) {
        unsigned old = allocator->ceiling;
        allocator->ceiling = MIN(old + CEILING_STEP, allocator->limit);
        open_registers(allocator, old);
    }
    return home;
}

/* ---- Making room ---- */

void quick_spill(struct allocator *allocator, uint32_t index)
{
    const struct value *value = &allocator->values[index];
    if (!allocator->is_saved[value->home]) {
        quick_store(allocator, quick_slot_of(allocator, index), value->home, value->width);
        cool(allocator, value);
    }
    release(allocator, value);
}

void quick_displace(struct allocator *allocator, uint32_t index, const struct register_mask *avoided)
{
    const struct value *value = &allocator->values[index];
    int home = quick_find_free(allocator, value, avoided);
    if (home == NO_REGISTER) {
        quick_spill(allocator, index);
        return;
    }
    for (unsigned i = 0; i < value->width; i++)
        quick_move(allocator, (unsigned)home + i, (value->home + i) % PREDICATE_BASE);
    allocator->is_saved[home] = allocator->is_saved[value->home];
    release(allocator, value);
    occupy(allocator, index, (unsigned)home);
}

static struct register_mask pinned_registers(const struct allocator *allocator)
{
    struct register_mask pinned = {{0}};
    for (unsigned i = 0; i < allocator->shape->operand_count; i++) {
        uint32_t index = term_value(allocator->operands[i]);
        if (index >= FIRST_VALUE &&
            (is_resident(allocator, index) || (allocator->has_sources && i >= allocator->shape->write_count)))
            mask_add(&pinned, allocator->values[index].home, allocator->values[index].width);
    }
    return pinned;
}

/* How far off the group's next use is; 0 if it cannot be had. A value that is saved already counts as further. */
static inline uint64_t cheapness(const struct allocator *allocator, const struct register_mask *pinned, unsigned first,
                                 unsigned width)
{
    uint64_t least = UINT64_MAX;
    for (unsigned home = first; home < first + width; home++) {
        const struct value *owner = &allocator->values[allocator->owners[home]];
        if (!allocator->owners[home])
            continue;
        uint64_t distance = owner->upcoming - MIN(owner->upcoming, allocator->position) + 1ULL;
        least = mask_has(pinned, home, 1) ? 0 : MIN(least, distance << allocator->is_saved[owner->home]);
    }
    return least;
}

/* Gives the group that is best given up, if its cheapness is above `floor`. Free ones do not count. */
static int find_victims(const struct allocator *allocator, const struct register_mask *pinned, unsigned width,
                        bool is_predicate, uint64_t floor)
{
    unsigned end = is_predicate ? REGISTER_COUNT : allocator->ceiling;
    int best = NO_REGISTER;
    for (unsigned home = is_predicate ? PREDICATE_BASE : MAX(width, LINK_REGISTER); home + width <= end;
         home += width) {
        uint64_t gain = cheapness(allocator, pinned, home, width);
        if (gain > floor && gain != UINT64_MAX)
            best = (int)home, floor = gain;
    }
    return best;
}

static int make_room(struct allocator *allocator, const struct value *value, uint64_t floor)
{
    struct register_mask pinned = pinned_registers(allocator);
    int home = find_victims(allocator, &pinned, value->width, value->flags & VALUE_PREDICATE, floor);
    if (home == NO_REGISTER)
        return home;
    allocator->is_crowded |= !(value->flags & VALUE_PREDICATE);
    mask_add(&pinned, (unsigned)home, value->width);
    for (unsigned i = 0; i < value->width; i++)
        if (allocator->owners[(unsigned)home + i])
            quick_displace(allocator, allocator->owners[(unsigned)home + i], &pinned);
    return home;
}

/* Where the value, or the variable that it will be copied to, was before. That saves moves where paths meet. */
static inline int former_home(const struct allocator *allocator, const struct value *value)
{
    const struct value *former = value->flags & VALUE_HAS_PARTNER ? &allocator->values[value->partner] : value;
    uint64_t wanted = ((1ULL << value->width) - 1) << former->home % 64;
    bool is_free = (allocator->free.words[former->home / 64] & wanted) == wanted;
    return is_free && former->width == value->width && !((former->flags ^ value->flags) & VALUE_PREDICATE)
               ? former->home
               : NO_REGISTER;
}

void quick_assign(struct allocator *allocator, uint32_t index)
{
    struct value *value = &allocator->values[index];
    int home = value->flags & (VALUE_VARIABLE | VALUE_HAS_PARTNER) ? former_home(allocator, value) : NO_REGISTER;
    if (home == NO_REGISTER && allocator->calls_left &&
        value->end > allocator->code->calls.items[allocator->calls_left - 1])
        home = quick_find_free(allocator, value, &allocator->next_call_changes);
    if (home == NO_REGISTER)
        home = quick_find_free(allocator, value, NULL);
    if (home == NO_REGISTER)
        home = make_room(allocator, value, 0);
    if (home == NO_REGISTER) {
        quick_decline(allocator->compiler,
                      "an instruction that needs more than the %u registers or %d predicates that it may have",
                      allocator->limit + HIDDEN_REGISTERS, PREDICATE_COUNT);
        home = value->flags & VALUE_PREDICATE ? PREDICATE_BASE : ARGUMENT_REGISTER;
    }
    occupy(allocator, index, (unsigned)home);
    allocator->is_saved[home] = false;
}

static void load_value(struct allocator *allocator, uint32_t index)
{
    const struct value *value = &allocator->values[index];
    quick_load(allocator, quick_slot_of(allocator, index), value->home, value->width);
    allocator->is_saved[value->home] = true;
}

void quick_reload(struct allocator *allocator, uint32_t index)
{
    quick_assign(allocator, index);
    if (quick_may_be_in_memory(allocator, index))
        load_value(allocator, index);
}

/* ---- Ahead of need ---- */

static void load_early(struct allocator *allocator, uint32_t position)
{
    const struct instruction *instruction = &allocator->code->instructions.items[position];
    const term *operands = allocator->code->operands.items + instruction->first_operand;
    for (unsigned i = instruction->shape->write_count; i < instruction->shape->operand_count; i++) {
        uint32_t index = term_value(operands[i]);
        const struct value *value = &allocator->values[index];
        if ((value->flags & (VALUE_HAS_SLOT | VALUE_PREDICATE)) != VALUE_HAS_SLOT || is_resident(allocator, index) ||
            value->upcoming != position || instruction->shape->kind == SHAPE_CALL)
            continue;
        int home = quick_find_free(allocator, value, NULL);
        if (home == NO_REGISTER && (home = make_room(allocator, value, 4 * (uint64_t)LOOKAHEAD)) == NO_REGISTER)
            return;
        occupy(allocator, index, (unsigned)home);
        load_value(allocator, index);
    }
}

void quick_look_ahead(struct allocator *allocator, uint32_t end)
{
    uint32_t last = allocator->position + LOOKAHEAD;
    bool is_first = allocator->position == allocator->code->blocks.items[allocator->block].first;
    for (uint32_t position = is_first ? allocator->position : last; position <= last && position < end; position++)
        load_early(allocator, position);

    /* A register cannot be written again until its store has read it, so the store goes well before. */
    int free = 0;
    for (unsigned word = 0; word < PREDICATE_WORD; word++)
        free += __builtin_popcountll(allocator->free.words[word]);
    if (free < KEPT_FREE) {
        struct register_mask pinned = pinned_registers(allocator);
        int home = find_victims(allocator, &pinned, 1, false, 4 * (uint64_t)LOOKAHEAD);
        if (home != NO_REGISTER)
            quick_spill(allocator, allocator->owners[home]);
    }
}
