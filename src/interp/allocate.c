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
    CELL_SHIFT = 8, /* A word's place is its cell above its slot. Zero is none for both. */
    SLOT_MASK = (1 << CELL_SHIFT) - 1,
};

struct allocator {
    struct routine *routine;
    struct encoder *encoder;
    uint32_t slot_count;
    uint64_t free_slots[MAX_SLOTS / 64];
    uint32_t next_uses[MAX_SLOTS]; /* 0 for a slot that may not be taken. */
    uint32_t occupants[MAX_SLOTS];
    bool dirty[MAX_SLOTS];
    bool resident[MAX_SLOTS];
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
    struct placed *placed = encoder_add(allocator->encoder, STEP_SPILL, 1 << 1);
    placed->operands[0] = slot;
    placed->operands[1] = cell_distance(allocator, word);
    allocator->dirty[slot] = false;
}

static void vacate(struct allocator *allocator, uint32_t slot)
{
    allocator->routine->words[allocator->occupants[slot]].place &= ~(uint32_t)SLOT_MASK;
    allocator->next_uses[slot] = 0;
    allocator->resident[slot] = false;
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

static uint32_t lowest_free_slot(const struct allocator *allocator)
{
    for (uint32_t i = 0; i < COUNT_OF(allocator->free_slots); i++)
        if (allocator->free_slots[i])
            return 64 * i + (uint32_t)__builtin_ctzll(allocator->free_slots[i]);
    return 0;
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

static inline uint32_t take_slot(struct allocator *allocator, uint32_t word, uint32_t horizon)
{
    uint32_t slot = lowest_free_slot(allocator);
    if (!slot && !(slot = evict(allocator, horizon)))
        return 0;
    allocator->free_slots[slot / 64] &= ~((uint64_t)1 << slot % 64);
    allocator->occupants[slot] = word;
    allocator->dirty[slot] = false;
    allocator->routine->words[word].place |= slot;
    allocator->routine->slots = MAX(allocator->routine->slots, slot + 1);
    return slot;
}

static unsigned source_mask(const struct operation *operation)
{
    if (operation->step == STEP_REMOVED)
        return 0;
    const struct step_info *info = &step_infos[operation->step];
    return ((1U << info->words) - (1U << info->results)) & ~(unsigned)operation->literals;
}

/* Brings in the missing sources of the operation at `position`, and some of those that follow it before `end`. */
static void fill(struct allocator *allocator, uint32_t position, uint32_t operand, uint32_t end)
{
    const struct routine *routine = allocator->routine;
    uint32_t slots[STEP_MAX_WORDS + FILLS_AT_ONCE], count = 0;
    end = MIN(end, position + FILL_LOOKAHEAD);
    for (uint32_t at = position; at < end && count < FILLS_AT_ONCE; operand += routine->operations.items[at++].size) {
        for (unsigned mask = source_mask(&routine->operations.items[at]); mask; mask &= mask - 1) {
            uint32_t word = routine->operands.items[operand + (unsigned)__builtin_ctz(mask)];
            if (!routine->words[word].place || slot_of(&routine->words[word]) ||
                (at > position && count >= FILLS_AT_ONCE))
                continue;
            uint32_t slot = take_slot(allocator, word, at == position ? at : at + 2 * FILL_LOOKAHEAD);
            if (!slot) {
                end = at;
                break;
            }
            allocator->next_uses[slot] = at;
            slots[count++] = slot;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        struct placed *placed = encoder_add(allocator->encoder, STEP_FILL, 1 << 1);
        placed->operands[0] = slots[i];
        placed->operands[1] = cell_distance(allocator, &routine->words[allocator->occupants[slots[i]]]);
    }
}

/* The word in `slot` has just been read or written. True if the slot is now free. Whether a use is the last is a
 * toss-up, so that decides no branch. */
static inline bool retire(struct allocator *allocator, struct word *word, uint32_t slot, uint32_t next_use)
{
    if (allocator->resident[slot])
        return false;
    bool is_last = next_use == NO_NEXT_USE;
    uint32_t stays = (uint32_t)is_last - 1;
    if (word->place > SLOT_MASK && is_last && !word->traveller)
        forget(allocator, word);
    word->place &= stays | ~(uint32_t)SLOT_MASK;
    allocator->next_uses[slot] = next_use & stays;
    allocator->free_slots[slot / 64] |= (uint64_t)is_last << slot % 64;
    return is_last;
}

static uint32_t live_slot_bytes(const struct allocator *allocator)
{
    uint32_t count = allocator->routine->slots;
    while (count > JUNK_SLOTS && (allocator->free_slots[(count - 1) / 64] >> (count - 1) % 64 & 1))
        count--;
    return count * SLOT_BYTES;
}

static inline uint32_t place_result(struct allocator *allocator, uint32_t index, bool is_needed)
{
    uint32_t slot = slot_of(&allocator->routine->words[index]);
    if (!is_needed)
        return 0;
    if (!slot)
        slot = take_slot(allocator, index, 0);
    allocator->next_uses[slot] = 0;
    allocator->dirty[slot] = true;
    return slot;
}

ALWAYS_INLINE void allocate_operation(struct allocator *allocator, uint32_t position, uint32_t operand, uint32_t end,
                                      unsigned results, unsigned count)
{
    const struct routine *routine = allocator->routine;
    const struct operation operation = routine->operations.items[position];
    const uint32_t *operands = routine->operands.items + operand, *next_uses = routine->next_uses + operand;
    struct word *words = routine->words;
    uint32_t fields[STEP_MAX_WORDS];
    unsigned dying = 0;

    for (unsigned i = results; i < count; i++) {
        bool is_literal = operation.literals >> i & 1;
        if (!is_literal && !slot_of(&words[operands[i]]))
            fill(allocator, position, operand, end);
        fields[i] = is_literal ? operands[i] : slot_of(&words[operands[i]]);
    }
    for (unsigned i = results; i < count; i++)
        if (!(operation.literals >> i & 1))
            dying |= (unsigned)retire(allocator, &words[operands[i]], fields[i], next_uses[i]) << i;
    for (unsigned i = 0; i < results; i++)
        fields[i] = place_result(allocator, operands[i], next_uses[i] != NO_NEXT_USE || (operation.crossing >> i & 1));
    if (results == 0 && operation.step == STEP_CALL)
        fields[1] = live_slot_bytes(allocator);

    if (count != 2 || operation.step != STEP_MOVE || operation.literals || fields[0] != fields[1]) {
        struct placed *placed = encoder_add(allocator->encoder, operation.step, operation.literals);
        placed->dying = (uint16_t)dying;
        for (unsigned i = 0; i < count; i++)
            placed->operands[i] = fields[i];
    }
    for (unsigned i = 0; i < results; i++) {
        if (fields[i] && (operation.crossing >> i & 1) && !allocator->resident[fields[i]])
            spill(allocator, fields[i]);
        if (fields[i])
            retire(allocator, &words[operands[i]], fields[i], next_uses[i]);
    }
}

static void allocate_operations(struct allocator *allocator, const struct block *block)
{
    const struct operation *operations = allocator->routine->operations.items;
    uint32_t operand = block->first_operand, end = block[1].first_operation;
    for (uint32_t at = block->first_operation; at < end; operand += operations[at++].size) {
        if (operations[at].step == STEP_REMOVED)
            continue;
        switch (operations[at].counts) {
#define AS_CASE(results, words) \
    case COUNTS(results, words): allocate_operation(allocator, at, operand, end, results, words); break;
            COMMON_COUNTS(AS_CASE)
#undef AS_CASE
        default:
            allocate_operation(allocator, at, operand, end, step_infos[operations[at].step].results,
                               step_infos[operations[at].step].words);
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
        else
            allocator->resident[take_slot(allocator, travellers[link - 1].word, 0)] = true;
    }
    allocate_operations(allocator, block);
    for (uint32_t link = block->first_ending; link; link = travellers[link - 1].next_ending)
        forget(allocator, &routine->words[travellers[link - 1].word]);
}

bool allocate(struct routine *routine, uint32_t slots, struct encoder *encoder)
{
    struct allocator allocator = {.routine = routine, .encoder = encoder, .slot_count = slots};
    for (uint32_t slot = JUNK_SLOTS; slot < slots; slot++)
        allocator.free_slots[slot / 64] |= (uint64_t)1 << slot % 64;
    for (uint32_t i = 0; i < routine->word_count; i++)
        routine->words[i].place = 0;
    routine->slots = JUNK_SLOTS;
    for (uint32_t i = 0; i < routine_block_count(routine) && routine->cells <= MAX_CELLS; i++) {
        encoder_begin_block(encoder);
        allocate_block(&allocator, &routine->blocks.items[i]);
    }
    free(allocator.free_cells.items);
    return !allocator.failed;
}
