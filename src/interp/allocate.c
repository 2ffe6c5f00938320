/* One forward pass. Resident travellers hold their slots; within a block the other slots cache all other words, and the
 * one whose next use is furthest makes way. */
#include "base/numbers.h"
#include "interp/encoder.h"
#include "interp/routine.h"

#include <stdlib.h>

enum {
    /* A fill waits for memory, so it brings along others that the next operations will want. */
    FILL_LOOKAHEAD = 16,
    FILLS_AT_ONCE = 6,
    /* A word's place is its cell, then whether it is a resident traveller, then its slot. Zero is none for each. */
    SLOT_MASK = MAX_SLOTS - 1,
    RESIDENT = MAX_SLOTS,
    CELL_SHIFT = 9,
    FEW_SLOTS = 64, /* Most plans have no more, and then the free ones are a single word. */
};

struct allocator {
    struct routine *routine;
    struct encoder *encoder;
    struct word *words;
    uint32_t slot_count;
    uint32_t slots_used;
    uint64_t free_slots[MAX_SLOTS / 64];
    uint32_t next_uses[MAX_SLOTS]; /* As routine->next_uses; 0 for a slot that may not be taken. */
    uint32_t occupants[MAX_SLOTS];
    bool dirty[MAX_SLOTS];
    ARRAY(uint32_t) free_cells;
    bool failed;
};

static uint32_t slot_of(const struct word *word)
{
    return word->place & SLOT_MASK;
}

static uint32_t take_cell(struct allocator *allocator)
{
    if (allocator->free_cells.count)
        return allocator->free_cells.items[--allocator->free_cells.count];
    return ++allocator->routine->cells;
}

static uint32_t cell_distance(const struct allocator *allocator, const struct word *word)
{
    return ((word->place >> CELL_SHIFT) + CALL_RECORD_CELLS) * allocator->encoder->slot_bytes;
}

static void spill(struct allocator *allocator, uint32_t slot)
{
    struct word *word = &allocator->routine->words[allocator->occupants[slot]];
    if (!(word->place >> CELL_SHIFT))
        word->place |= take_cell(allocator) << CELL_SHIFT;
    struct placed *placed = encoder_add(allocator->encoder, STEP_SPILL, COUNTS(0, 2), 1 << 1);
    placed->operands[0] = slot;
    placed->operands[1] = cell_distance(allocator, word);
    allocator->dirty[slot] = false;
}

static void vacate(struct allocator *allocator, uint32_t slot)
{
    allocator->routine->words[allocator->occupants[slot]].place &= ~(uint32_t)(RESIDENT | SLOT_MASK);
    allocator->next_uses[slot] = 0;
    allocator->free_slots[slot / 64] |= (uint64_t)1 << slot % 64;
}

static void forget(struct allocator *allocator, struct word *word)
{
    if (slot_of(word))
        vacate(allocator, slot_of(word));
    if (word->place)
        allocator->failed |= !ARRAY_PUSH(&allocator->free_cells, word->place >> CELL_SHIFT);
    word->place = 0;
}

ALWAYS_INLINE uint64_t *free_set(struct allocator *allocator, uint32_t slot, bool few)
{
    return &allocator->free_slots[few ? 0 : slot / 64];
}

/* Frees the slot whose next use is furthest, if that is after `horizon`. Otherwise gives 0. */
static uint32_t evict(struct allocator *allocator, uint32_t horizon)
{
    uint32_t furthest = 0, slot = 0;
    for (uint32_t i = 0; i < allocator->slot_count; i++)
        furthest = MAX(furthest, allocator->next_uses[i]);
    if (furthest <= horizon)
        return 0;
    while (allocator->next_uses[slot] != furthest)
        slot++;
    if (allocator->dirty[slot])
        spill(allocator, slot);
    vacate(allocator, slot);
    return slot;
}

/* The lowest that is free, or else as evict. */
ALWAYS_INLINE uint32_t take_slot(struct allocator *allocator, uint32_t word, uint32_t horizon, bool few)
{
    uint32_t slot = 0;
    while (!few && !*free_set(allocator, slot, few) && slot + 64 < allocator->slot_count)
        slot += 64;
    if (*free_set(allocator, slot, few))
        slot += (uint32_t)__builtin_ctzll(*free_set(allocator, slot, few));
    else if (!(slot = evict(allocator, horizon)))
        return 0;
    *free_set(allocator, slot, few) &= *free_set(allocator, slot, few) - 1;
    allocator->occupants[slot] = word;
    allocator->words[word].place |= slot;
    allocator->slots_used = MAX(allocator->slots_used, slot + 1);
    return slot;
}

static inline unsigned source_mask(const struct operation *operation)
{
    return ((1U << (operation->counts & 15)) - (1U << (operation->counts >> 4))) & ~(unsigned)operation->literals;
}

/* Brings in the missing sources of the operation, and some of those that follow it before `end`. */
static void fill(struct allocator *allocator, const struct operation *first, const uint32_t *operands,
                 const struct operation *end)
{
    const struct routine *routine = allocator->routine;
    uint32_t slots[STEP_MAX_WORDS + FILLS_AT_ONCE], count = 0;
    end = first + MIN(end - first, FILL_LOOKAHEAD);
    for (const struct operation *at = first; at < end && count < FILLS_AT_ONCE; operands += at++->size) {
        for (unsigned mask = source_mask(at); mask; mask &= mask - 1) {
            uint32_t word = operands[__builtin_ctz(mask)], place = allocator->words[word].place;
            if (place & SLOT_MASK || !place || (at > first && count >= FILLS_AT_ONCE))
                continue;
            uint32_t use = (uint32_t)(at - routine->operations.items) + 1;
            uint32_t slot = take_slot(allocator, word, at == first ? use : use + 2 * FILL_LOOKAHEAD, false);
            if (!slot) {
                end = at;
                break;
            }
            allocator->next_uses[slot] = use;
            allocator->dirty[slot] = false;
            slots[count++] = slot;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        struct placed *placed = encoder_add(allocator->encoder, STEP_FILL, COUNTS(1, 2), 1 << 1);
        placed->operands[0] = slots[i];
        placed->operands[1] = cell_distance(allocator, &routine->words[allocator->occupants[slots[i]]]);
    }
}

/* The word has just been read or written. True if its slot is now free. Whether a use is the last is a toss-up, so
 * that decides no branch. */
ALWAYS_INLINE bool retire(struct allocator *allocator, struct word *word, uint32_t next_use, bool few)
{
    uint32_t slot = word->place;
    if (slot <= SLOT_MASK) {
        word->place = slot & -(uint32_t)(next_use != 0);
    } else if (slot & RESIDENT) {
        return false;
    } else {
        slot &= SLOT_MASK;
        if (!next_use && !word->traveller)
            forget(allocator, word);
        word->place &= next_use ? UINT32_MAX : ~(uint32_t)SLOT_MASK;
    }
    allocator->next_uses[slot] = next_use;
    *free_set(allocator, slot, few) |= (uint64_t)!next_use << slot % 64;
    return !next_use;
}

static uint32_t live_slot_bytes(const struct allocator *allocator)
{
    uint32_t count = allocator->slots_used;
    while (count > JUNK_SLOTS && (allocator->free_slots[(count - 1) / 64] >> (count - 1) % 64 & 1))
        count--;
    return count * SLOT_BYTES;
}

ALWAYS_INLINE uint32_t place_result(struct allocator *allocator, uint32_t index, bool few)
{
    uint32_t slot = slot_of(&allocator->words[index]);
    if (slot)
        allocator->next_uses[slot] = 0;
    else
        slot = take_slot(allocator, index, 0, few);
    allocator->dirty[slot] = true;
    return slot;
}

ALWAYS_INLINE void retire_result(struct allocator *allocator, struct word *word, uint32_t slot, uint32_t next_use,
                                 bool crossing, bool few)
{
    if (word->place & RESIDENT)
        return;
    if (crossing) {
        spill(allocator, slot);
        retire(allocator, word, next_use, few);
    } else {
        allocator->next_uses[slot] = next_use;
    }
}

ALWAYS_INLINE void allocate_operation(struct allocator *allocator, struct cursor at, const struct operation *end,
                                      unsigned results, unsigned count, bool few)
{
    const struct operation operation = *at.operation;
    struct word *words = allocator->words;
    uint32_t fields[STEP_MAX_WORDS];
    unsigned dying = 0;

    for (unsigned i = results; i < count && allocator->routine->cells; i++)
        if (!(operation.literals >> i & 1) && !slot_of(&words[at.operands[i]]))
            fill(allocator, at.operation, at.operands, end);
    for (unsigned i = results; i < count; i++) {
        fields[i] = at.operands[i];
        if (operation.literals >> i & 1)
            continue;
        struct word *word = &words[fields[i]];
        fields[i] = slot_of(word);
        dying |= (unsigned)retire(allocator, word, at.next_uses[i], few) << i;
    }
    for (unsigned i = 0; i < results; i++)
        fields[i] = at.next_uses[i] || operation.crossing >> i & 1 ? place_result(allocator, at.operands[i], few) : 0;
    if (results == 0 && operation.step == STEP_CALL)
        fields[1] = live_slot_bytes(allocator);

    if (count != 2 || operation.step != STEP_MOVE || operation.literals || fields[0] != fields[1]) {
        struct placed *placed =
            encoder_add(allocator->encoder, operation.step, COUNTS(results, count), operation.literals);
        placed->dying = (uint16_t)dying;
        for (unsigned i = 0; i < count; i++)
            placed->operands[i] = fields[i];
    }
    for (unsigned i = 0; i < results; i++)
        if (fields[i])
            retire_result(allocator, &words[at.operands[i]], fields[i], at.next_uses[i], operation.crossing >> i & 1,
                          few);
}

ALWAYS_INLINE void allocate_operations(struct allocator *allocator, const struct block *block, bool few)
{
    const struct operation *end = allocator->routine->operations.items + block[1].first_operation;
    for (struct cursor at = cursor_at(allocator->routine, block); at.operation < end; cursor_advance(&at)) {
        const struct operation *operation = at.operation;
        switch (operation->counts) {
#define AS_CASE(results, words) \
    case COUNTS(results, words): allocate_operation(allocator, at, end, results, words, few); break;
            COMMON_COUNTS(AS_CASE)
#undef AS_CASE
        case COUNTS(0, 0):
            if (operation->step != STEP_REMOVED)
                encoder_add(allocator->encoder, operation->step, COUNTS(0, 0), 0);
            break;
        default: allocate_operation(allocator, at, end, operation->counts >> 4, operation->counts & 15, few);
        }
    }
}

static void allocate_block(struct allocator *allocator, const struct block *block)
{
    struct routine *routine = allocator->routine;
    const struct traveller *travellers = routine->travellers.items;
    for (uint32_t link = block->first_starting; link; link = travellers[link - 1].next_starting) {
        if (travellers[link - 1].in_memory)
            routine->words[travellers[link - 1].word].place = take_cell(allocator) << CELL_SHIFT;
        else if (take_slot(allocator, travellers[link - 1].word, 0, false))
            routine->words[travellers[link - 1].word].place |= RESIDENT;
    }
    if (allocator->slot_count <= FEW_SLOTS)
        allocate_operations(allocator, block, true);
    else
        allocate_operations(allocator, block, false);
    for (uint32_t link = block->first_ending; link; link = travellers[link - 1].next_ending)
        forget(allocator, &routine->words[travellers[link - 1].word]);
}

bool allocate(struct routine *routine, uint32_t slots, struct encoder *encoder)
{
    struct allocator allocator = {
        .routine = routine, .encoder = encoder, .words = routine->words, .slot_count = slots, .slots_used = JUNK_SLOTS};
    for (uint32_t slot = JUNK_SLOTS; slot < slots; slot++)
        allocator.free_slots[slot / 64] |= (uint64_t)1 << slot % 64;
    /* Every other word's first use is a write, which left it with no next use. */
    for (uint32_t i = 0; i < routine->travellers.count; i++)
        routine->words[routine->travellers.items[i].word].place = 0;
    for (uint32_t i = 0; i < routine_block_count(routine) && routine->cells <= MAX_CELLS; i++) {
        encoder_begin_block(encoder);
        allocate_block(&allocator, &routine->blocks.items[i]);
    }
    routine->slots = allocator.slots_used;
    free(allocator.free_cells.items);
    return !allocator.failed;
}
