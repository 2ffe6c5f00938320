/* Places in the frame for values without a register, and the instructions that carry values about. */
#include "quick/allocator.h"

#include <string.h>

/* ---- Slots ---- */

static void push_busy(struct allocator *allocator, struct slot slot)
{
    if (!quick_had_memory(allocator->compiler, ARRAY_RESERVE(&allocator->busy_slots, 1)))
        return;
    struct slot *heap = allocator->busy_slots.items;
    uint32_t at = allocator->busy_slots.count++;
    for (; at && heap[(at - 1) / 2].free_after > slot.free_after; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = slot;
}

static struct slot pop_busy(struct allocator *allocator)
{
    struct slot *heap = allocator->busy_slots.items, first = heap[0], last = heap[--allocator->busy_slots.count];
    uint32_t at = 0, count = allocator->busy_slots.count;
    for (uint32_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].free_after < heap[child].free_after;
        if (heap[child].free_after >= last.free_after)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

/* A value that is carried round a loop needs its slot from the loop's top. */
static uint32_t needed_from(const struct allocator *allocator, const struct value *value)
{
    uint32_t loop = outermost_loop_after(allocator->code, allocator->block, value->block);
    return loop ? allocator->code->blocks.items[loop].first : allocator->position;
}

uint32_t quick_slot_of(struct allocator *allocator, uint32_t index)
{
    struct value *value = &allocator->values[index];
    if (value->flags & VALUE_HAS_SLOT)
        return -value->slot;
    while (allocator->busy_slots.count && allocator->busy_slots.items[0].free_after < allocator->position) {
        struct slot slot = pop_busy(allocator);
        quick_had_memory(allocator->compiler, ARRAY_PUSH(&allocator->free_slots[slot.width / 2].slots, slot));
    }
    struct slot_queue *queue = &allocator->free_slots[value->width / 2];
    if (queue->first < queue->slots.count &&
        queue->slots.items[queue->first].free_after < needed_from(allocator, value))
        value->slot = queue->slots.items[queue->first++].bytes_below;
    else
        value->slot = quick_extend_frame(allocator->code, 4ULL * value->width, 4U * value->width);
    value->flags = (value->flags & ~VALUE_HAS_PARTNER) | VALUE_HAS_SLOT;
    push_busy(allocator, (struct slot){value->end, value->slot, value->width});
    return -value->slot;
}

/* With no slot yet it is undefined here, unless code further down may store it and come round. */
bool quick_may_be_in_memory(const struct allocator *allocator, uint32_t index)
{
    const struct value *value = &allocator->values[index];
    return value->flags & VALUE_HAS_SLOT ||
           (value->flags & VALUE_VARIABLE && allocator->code->blocks.items[allocator->block].loop > value->block);
}

/* ---- Moves ---- */

static void note_spill(struct allocator *allocator, uint32_t *count)
{
    ++*count;
    if (allocator->compiler->request->with_lines)
        quick_mark(allocator->compiler, CUBIN_ANNOTATIONS, NULL, 0);
}

void quick_store(struct allocator *allocator, uint32_t offset, unsigned home, unsigned width)
{
    if (home >= PREDICATE_BASE)
        PUT(allocator, BUILTIN_FROM_PREDICATE, 0, SCRATCH_REGISTER, home - PREDICATE_BASE);
    PUT(allocator, BUILTIN_SPILL_1 + width / 2, offset, STACK_REGISTER, home < PREDICATE_BASE ? home : SCRATCH_REGISTER,
        allocator->guard);
    note_spill(allocator, &allocator->compiler->statistics.spill_stores);
}

void quick_load(struct allocator *allocator, uint32_t offset, unsigned home, unsigned width)
{
    PUT(allocator, BUILTIN_FILL_1 + width / 2, offset, home < PREDICATE_BASE ? home : SCRATCH_REGISTER, STACK_REGISTER,
        allocator->guard);
    note_spill(allocator, &allocator->compiler->statistics.spill_loads);
    if (home >= PREDICATE_BASE)
        PUT(allocator, BUILTIN_TO_PREDICATE, 0, home - PREDICATE_BASE, SCRATCH_REGISTER);
}

/* Two units can move a register, and each takes an instruction only every other cycle. */
void quick_move(struct allocator *allocator, unsigned to, uint32_t from)
{
    if (to >= PREDICATE_BASE)
        PUT(allocator, BUILTIN_MOVE_PREDICATE, 0, to - PREDICATE_BASE, from, allocator->guard);
    else if (to != from)
        PUT(allocator, (allocator->moves_by_multiplier ^= true) ? BUILTIN_MOVE_BY_MULTIPLIER : BUILTIN_MOVE, 0, to,
            from, allocator->guard);
}

void quick_shuffle_in(struct allocator *allocator, struct shuffle *shuffle, unsigned to, term from, unsigned width)
{
    uint32_t index = term_value(from);
    if (is_resident(allocator, index)) {
        unsigned home = allocator->values[index].home + term_part(from);
        for (unsigned i = 0; i < width && home != to; i++) {
            shuffle->moves[shuffle->move_count].to = (uint16_t)(to + i);
            shuffle->moves[shuffle->move_count++].from = (uint16_t)(home + i);
        }
    } else if (quick_may_be_in_memory(allocator, index)) {
        shuffle->loads[shuffle->load_count].to = (uint16_t)to;
        shuffle->loads[shuffle->load_count].width = (uint16_t)width;
        shuffle->loads[shuffle->load_count++].offset = quick_slot_of(allocator, index) + 4 * term_part(from);
    }
}

/* The scratch register also stands in for a predicate. */
static void move_anywhere(struct allocator *allocator, unsigned to, unsigned from)
{
    if (to == SCRATCH_REGISTER && from >= PREDICATE_BASE)
        PUT(allocator, BUILTIN_FROM_PREDICATE, 0, to, from - PREDICATE_BASE);
    else if (to >= PREDICATE_BASE && from == SCRATCH_REGISTER)
        PUT(allocator, BUILTIN_TO_PREDICATE, 0, to - PREDICATE_BASE, from);
    else
        quick_move(allocator, to, from % PREDICATE_BASE);
}

/* Does the move into `to`, then each that was waiting for the last to read its destination. */
static void follow_chain(struct allocator *allocator, uint16_t *sources, uint16_t *readers, unsigned to)
{
    while (sources[to] != to && !readers[to]) {
        unsigned from = sources[to];
        move_anywhere(allocator, to, from);
        sources[to] = (uint16_t)to;
        readers[from]--;
        to = from;
    }
}

void quick_shuffle(struct allocator *allocator, struct shuffle *shuffle)
{
    uint16_t sources[REGISTER_COUNT], readers[REGISTER_COUNT];
    for (unsigned i = 0; i < shuffle->move_count; i++) {
        sources[shuffle->moves[i].from] = shuffle->moves[i].from;
        readers[shuffle->moves[i].to] = readers[shuffle->moves[i].from] = 0;
    }
    for (unsigned i = 0; i < shuffle->move_count; i++) {
        sources[shuffle->moves[i].to] = shuffle->moves[i].from;
        readers[shuffle->moves[i].from]++;
    }
    for (unsigned i = 0; i < shuffle->move_count; i++)
        follow_chain(allocator, sources, readers, shuffle->moves[i].to);
    /* Only cycles are left. */
    for (unsigned i = 0; i < shuffle->move_count; i++) {
        unsigned to = shuffle->moves[i].to, from = sources[to];
        if (from == to)
            continue;
        move_anywhere(allocator, SCRATCH_REGISTER, from);
        sources[to] = (uint16_t)to;
        readers[from]--;
        follow_chain(allocator, sources, readers, from);
        move_anywhere(allocator, to, SCRATCH_REGISTER);
    }
    for (unsigned i = 0; i < shuffle->load_count; i++)
        quick_load(allocator, shuffle->loads[i].offset, shuffle->loads[i].to, shuffle->loads[i].width);
}
