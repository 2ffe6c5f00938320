/* Choosing registers, and choosing what to give up when there are none. */
#include "quick/allocator.h"

#include <string.h>

enum {
    LOOKAHEAD = 12,   /* Instructions. */
    CEILING_STEP = 8, /* The granule in which a GPU grants registers. */
    KEPT_FREE = 4,
};

static void open_register(struct allocator *allocator, unsigned home)
{
    mask_add(&allocator->now.open, home, 1);
    mask_add(&allocator->now.free, home, 1);
}

static void raise_ceiling(struct allocator *allocator, unsigned ceiling)
{
    for (; allocator->ceiling < ceiling; allocator->ceiling++)
        open_register(allocator, allocator->ceiling);
}

void quick_open_registers(struct allocator *allocator)
{
    allocator->ceiling = LINK_REGISTER;
    raise_ceiling(allocator, QUICK_MIN_REGISTERS - HIDDEN_REGISTERS);
    for (unsigned i = 0; i + allocator->code->checks_joins < PREDICATE_COUNT; i++)
        open_register(allocator, PREDICATE_BASE + i);
    mask_add(&allocator->used, PREDICATE_BASE + SCRATCH_PREDICATE, allocator->code->checks_joins);
}

void quick_list_residents(const struct allocator *allocator, struct residents *residents)
{
    const struct contents *now = &allocator->now;
    unsigned count = 0;
    for (unsigned word = 0; word < MASK_WORDS; word++)
        for (uint64_t taken = now->open.words[word] & ~now->free.words[word]; taken; taken &= taken - 1) {
            residents->homes[count] = (uint16_t)(64 * word + (unsigned)__builtin_ctzll(taken));
            count += now->owners[residents->homes[count]] != 0;
        }
    residents->count = count;
}

/* ---- Free registers ---- */

static inline int find_among(const struct allocator *allocator, const struct value *value,
                             const struct register_mask *first, const struct register_mask *second)
{
    bool is_predicate = value->flags & VALUE_PREDICATE;
    unsigned word = is_predicate ? PREDICATE_WORD : 0, end = is_predicate ? MASK_WORDS : (allocator->ceiling + 63) / 64;
    for (; word < end; word++) {
        uint64_t free = allocator->now.free.words[word];
        uint64_t starts = best_starts(free & ~first->words[word] & ~second->words[word], free, value->width);
        if (starts)
            return (int)word * 64 + __builtin_ctzll(starts);
    }
    return NO_REGISTER;
}

static const struct register_mask no_registers;

/* A free place for the value outside `avoided`, which may be NULL; NO_REGISTER if there is none. */
static int find_free(struct allocator *allocator, const struct value *value, const struct register_mask *avoided)
{
    avoided = avoided ? avoided : &no_registers;
    int home = find_among(allocator, value, avoided, &allocator->cooling);
    if (home != NO_REGISTER)
        return home;
    while ((home = find_among(allocator, value, avoided, &no_registers)) == NO_REGISTER &&
           allocator->ceiling < allocator->limit && !(value->flags & VALUE_PREDICATE)) {
        raise_ceiling(allocator, MIN(allocator->ceiling + CEILING_STEP, allocator->limit));
    }
    return home;
}

/* ---- Making room ---- */

void quick_spill(struct allocator *allocator, uint32_t index)
{
    const struct value *value = &allocator->values[index];
    if (!is_saved(allocator, value->home)) {
        quick_store(allocator, quick_slot_of(allocator, index), value->home, value->width);
        cool(allocator, value);
    }
    expect_load(allocator, value);
    release(allocator, value);
}

void quick_displace(struct allocator *allocator, uint32_t index, const struct register_mask *avoided)
{
    const struct value *value = &allocator->values[index];
    int home = find_free(allocator, value, avoided);
    if (home == NO_REGISTER) {
        quick_spill(allocator, index);
        return;
    }
    for (unsigned i = 0; i < value->width; i++)
        quick_move(allocator, (unsigned)home + i, (value->home + i) % PREDICATE_BASE);
    bool was_saved = is_saved(allocator, value->home);
    release(allocator, value);
    occupy(allocator, index, (unsigned)home);
    mask_add(&allocator->now.saved, (unsigned)home, was_saved);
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

/* The first register of the value that holds this one, which is not free. */
static inline unsigned first_of(const struct allocator *allocator, unsigned home)
{
    return allocator->now.owners[home] ? home : allocator->now.owners[home & ~1U] ? home & ~1U : home & ~3U;
}

/* How far off the next use of the value there is. One that is saved already counts as further. */
static inline uint64_t distance_of(const struct allocator *allocator, unsigned first)
{
    uint32_t upcoming = allocator->values[allocator->now.owners[first]].upcoming;
    return (upcoming - MIN(upcoming, allocator->position) + 1ULL) << is_saved(allocator, first);
}

static inline uint64_t group_distance(const struct allocator *allocator, unsigned first, unsigned width)
{
    uint64_t least = UINT64_MAX;
    for (unsigned home = first; home < first + width; home++)
        if (!mask_has(&allocator->now.free, home, 1))
            least = MIN(least, distance_of(allocator, first_of(allocator, home)));
    return least;
}

/* Gives the group whose next use is furthest off, if that is beyond `floor`. */
static int find_victims(const struct allocator *allocator, const struct register_mask *pinned, unsigned width,
                        bool is_predicate, uint64_t floor)
{
    const struct contents *now = &allocator->now;
    int best = NO_REGISTER;
    for (unsigned word = is_predicate ? PREDICATE_WORD : 0; word < PREDICATE_WORD + (unsigned)is_predicate; word++) {
        uint64_t allowed = now->open.words[word] & ~pinned->words[word];
        for (uint64_t left = width > 1 ? best_starts(allowed, 0, width) : allowed & ~now->free.words[word]; left;
             left &= left - 1) {
            unsigned home = 64 * word + (unsigned)__builtin_ctzll(left);
            /* No group is further off than its first value. */
            if (now->owners[home] ? distance_of(allocator, home) <= floor : width == 1)
                continue;
            uint64_t distance = group_distance(allocator, home, width);
            if (distance > floor && distance != UINT64_MAX)
                best = (int)home, floor = distance;
        }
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
    for (unsigned i = (unsigned)home; i < (unsigned)home + value->width; i++)
        if (!mask_has(&allocator->now.free, i, 1))
            quick_displace(allocator, allocator->now.owners[first_of(allocator, i)], &pinned);
    return home;
}

/* Where the value, or the variable that it will be copied to, was before. That saves moves where paths meet. */
static inline int former_home(const struct allocator *allocator, const struct value *value)
{
    const struct value *former = value->flags & VALUE_HAS_PARTNER ? &allocator->values[value->partner] : value;
    uint64_t wanted = ((1ULL << value->width) - 1) << former->home % 64;
    bool is_free = (allocator->now.free.words[former->home / 64] & wanted) == wanted;
    return is_free && former->width == value->width && !((former->flags ^ value->flags) & VALUE_PREDICATE)
               ? former->home
               : NO_REGISTER;
}

void quick_assign(struct allocator *allocator, uint32_t index)
{
    struct value *value = &allocator->values[index];
    int home = value->flags & (VALUE_VARIABLE | VALUE_HAS_PARTNER) ? former_home(allocator, value) : NO_REGISTER;
    if (home == NO_REGISTER && value->end > allocator->next_call)
        home = find_free(allocator, value, &allocator->next_call_changes);
    if (home == NO_REGISTER)
        home = find_free(allocator, value, NULL);
    if (home == NO_REGISTER)
        home = make_room(allocator, value, 0);
    if (home == NO_REGISTER) {
        quick_decline(allocator->compiler,
                      "an instruction that needs more than the %u registers or %d predicates that it may have",
                      allocator->limit + HIDDEN_REGISTERS, PREDICATE_COUNT);
        home = value->flags & VALUE_PREDICATE ? PREDICATE_BASE : ARGUMENT_REGISTER;
    }
    occupy(allocator, index, (unsigned)home);
}

static void load_value(struct allocator *allocator, uint32_t index)
{
    const struct value *value = &allocator->values[index];
    quick_load(allocator, quick_slot_of(allocator, index), value->home, value->width);
    mask_add(&allocator->now.saved, value->home, 1);
}

void quick_reload(struct allocator *allocator, uint32_t index)
{
    quick_assign(allocator, index);
    if (quick_may_be_in_memory(allocator, index))
        load_value(allocator, index);
}

/* ---- Sequences ---- */

/* Whether the operands that have registers leave enough aligned groups of this width for those that have none. */
static bool leaves_groups(const struct allocator *allocator, unsigned width)
{
    struct register_mask pinned = pinned_registers(allocator);
    unsigned whole = 0, wanted = 0;
    for (unsigned home = MAX(width, LINK_REGISTER); home + width <= allocator->limit; home += width)
        whole += !mask_has(&pinned, home, width);
    for (unsigned i = 0; i < allocator->shape->operand_count; i++) {
        uint32_t index = term_value(allocator->operands[i]);
        wanted += is_resident(allocator, index) ? 0 : allocator->values[index].width / width;
    }
    return wanted <= whole;
}

void quick_place_groups(struct allocator *allocator)
{
    const term *first = allocator->operands, *end = first + allocator->shape->operand_count;
    bool are_scattered = !leaves_groups(allocator, 4) || !leaves_groups(allocator, 2);
    for (const term *operand = first; are_scattered && operand < end; operand++) {
        uint32_t index = term_value(*operand);
        if (index >= FIRST_VALUE && is_resident(allocator, index) && allocator->values[index].home < PREDICATE_BASE)
            quick_spill(allocator, index);
    }
    for (unsigned width = 4; width > 1; width /= 2)
        for (const term *operand = first; operand < end; operand++)
            if (value_of(allocator->code, *operand)->width == width && !is_resident(allocator, term_value(*operand)))
                (*operand & TERM_FRESH ? quick_assign : quick_reload)(allocator, term_value(*operand));
}

/* ---- Ahead of need ---- */

static __attribute__((noinline)) void load_early(struct allocator *allocator, uint32_t position)
{
    const struct instruction *instruction = &allocator->code->instructions.items[position];
    const term *operands = allocator->code->operands.items + instruction->first_operand;
    for (unsigned i = instruction->shape->write_count; i < instruction->shape->operand_count; i++) {
        uint32_t index = term_value(operands[i]);
        const struct value *value = &allocator->values[index];
        if ((value->flags & (VALUE_HAS_SLOT | VALUE_PREDICATE)) != VALUE_HAS_SLOT || is_resident(allocator, index) ||
            value->upcoming != position || instruction->shape->kind == SHAPE_CALL)
            continue;
        int home = find_free(allocator, value, NULL);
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
        if (allocator->may_load[position])
            load_early(allocator, position);
    if (allocator->position % 2)
        return;

    /* A register cannot be written again until its store has read it, so the store goes well before. */
    unsigned free = 0;
    for (unsigned word = 0; word < PREDICATE_WORD; word++)
        for (uint64_t left = allocator->now.free.words[word]; left && free < KEPT_FREE; left &= left - 1)
            free++;
    if (free < KEPT_FREE) {
        struct register_mask pinned = pinned_registers(allocator);
        int home = find_victims(allocator, &pinned, 1, false, 4 * (uint64_t)LOOKAHEAD);
        if (home != NO_REGISTER)
            quick_spill(allocator, allocator->now.owners[home]);
    }
}
