/* Decides which travellers live in slots. Wherever too many overlap, the one that earns least for the time it would
 * hold a slot goes to memory for its whole life. */
#include "base/numbers.h"
#include "interp/routine.h"

#include <stdlib.h>

enum { SPARE_FOR_FILLS = 4 };

struct candidate {
    float worth;
    uint32_t traveller;
};

/* A binary heap with the least worth on top. Travellers that have ended stay in it until they surface. */
struct heap {
    struct candidate *items;
    uint32_t count;
};

static void heap_push(struct heap *heap, struct candidate candidate)
{
    uint32_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].worth > candidate.worth; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = candidate;
}

static uint32_t heap_pop(struct heap *heap)
{
    uint32_t top = heap->items[0].traveller, at = 0;
    struct candidate last = heap->items[--heap->count];
    for (uint32_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1].worth < heap->items[child].worth;
        if (heap->items[child].worth >= last.worth)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

static float worth(const struct routine *routine, const struct traveller *traveller)
{
    const struct block *blocks = routine->blocks.items;
    uint32_t span = blocks[traveller->last_block + 1].first_operation - blocks[traveller->first_block].first_operation;
    return traveller->weight / (float)(span + 1);
}

/* What is left after the block's own words, and the travellers that it fetches from memory, have had their share. */
static uint32_t room_for_travellers(const struct block *block, uint32_t slots)
{
    uint32_t usable = slots - JUNK_SLOTS;
    uint32_t wanted = MIN(block->local_pressure + MAX(block->widest, (uint32_t)SPARE_FOR_FILLS), usable * 7 / 8);
    return usable - MAX(wanted, block->widest);
}

bool choose_homes(struct routine *routine, uint32_t slots)
{
    if (routine->pressure <= slots || !routine->travellers.count)
        return true;
    struct traveller *travellers = routine->travellers.items;
    struct heap heap = {.items = region_allocate(routine->region, routine->travellers.count * sizeof *heap.items)};
    if (!heap.items)
        return false;
    for (uint32_t index = 0, resident = 0; index < routine_block_count(routine); index++) {
        const struct block *block = &routine->blocks.items[index];
        for (uint32_t link = block->first_starting; link; link = travellers[link - 1].next_starting, resident++)
            heap_push(&heap, (struct candidate){worth(routine, &travellers[link - 1]), link - 1});
        for (uint32_t room = room_for_travellers(block, slots); resident > room;) {
            struct traveller *least = &travellers[heap_pop(&heap)];
            if (least->last_block >= index) {
                least->in_memory = true;
                resident--;
            }
        }
        for (uint32_t link = block->first_ending; link; link = travellers[link - 1].next_ending)
            resident -= !travellers[link - 1].in_memory;
    }
    region_free(routine->region, heap.items);
    return true;
}
