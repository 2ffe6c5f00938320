/* Reconvergence. A region is a stretch of blocks that is entered only from its first, and is followed by a join. The
 * threads that enter set a barrier, and wait for each other at the join; one that leaves another way drops out. No
 * result depends on this, so a region is left out wherever waiting could be for ever. */
#include "quick/code.h"

#include <stdlib.h>

/* What bars a region, summed up so that a stretch can be asked about. */
struct obstacles {
    uint32_t *waiting;     /* Before each block, how many may wait for other threads. */
    uint32_t *latest_from; /* For a stretch in the chain of entries: the last block with an edge back into it, */
    uint32_t *earliest_to; /* and the first block that it has an edge to. */
    uint32_t *next_join;   /* For a join, the next smaller region with the same start. */
    uint32_t *first_join;
};

static void find_polling_loops(struct code *code)
{
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        for (uint32_t loop = blocks[i].loop; blocks[i].polls && loop && !blocks[loop].yields;
             loop = blocks[loop].outer_loop)
            blocks[loop].yields = blocks[loop].waits = true;
        code->self->polls |= blocks[i].polls;
    }
}

static uint32_t earliest_successor(const struct code *code, const struct block *block)
{
    uint32_t earliest = UINT32_MAX;
    for (uint32_t edge = 0; edge < block->successor_count; edge++)
        earliest = MIN(earliest, block_successors(code, block)[edge]);
    return earliest;
}

static bool is_join(const struct code *code, uint32_t index)
{
    const struct block *blocks = code->blocks.items, *block = &blocks[index];
    uint32_t left_loop = blocks[block->first_predecessor].loop;
    return !block->only_exits && (block->forward_count > 1 || (left_loop && blocks[left_loop].loop_last < index));
}

static void choose_regions(struct code *code, const uint32_t *entries, const struct obstacles *obstacles)
{
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 1; i < code->blocks.count; i++) {
        uint32_t start = entries[i], latest = 0, earliest = earliest_successor(code, &blocks[start]);
        for (uint32_t passed = i - 1; passed > start; passed = entries[passed]) {
            latest = MAX(latest, obstacles->latest_from[passed]);
            earliest = MIN(earliest, obstacles->earliest_to[passed]);
        }
        obstacles->latest_from[i] = MAX(latest, blocks[i].loop_last);
        obstacles->earliest_to[i] = MIN(earliest, earliest_successor(code, &blocks[i]));
        obstacles->waiting[i] = obstacles->waiting[i - 1] + blocks[i - 1].waits;
        if (!is_join(code, i) || latest >= i || earliest <= start ||
            obstacles->waiting[i] > obstacles->waiting[start + 1])
            continue;
        blocks[i].region_start = start;
        obstacles->next_join[i] = obstacles->first_join[start];
        obstacles->first_join[start] = i;
    }
}

/* A region takes the barrier after that of the one around it. Past the last barrier there are no regions. */
static void number_barriers(struct code *code, const struct obstacles *obstacles)
{
    struct block *blocks = code->blocks.items;
    bool is_routine = code->unit->is_routine;
    unsigned first = is_routine ? FIRST_ROUTINE_BARRIER : code->callee_barriers;
    unsigned limit = is_routine ? ALL_BARRIERS : FUNCTION_BARRIERS, used = first;
    uint32_t open = 0;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (open == i)
            open = blocks[i].outer_region;
        for (uint32_t join = obstacles->first_join[i]; join; join = obstacles->next_join[join]) {
            unsigned barrier = open ? blocks[open].barrier + 1U : first;
            if (barrier >= limit)
                break;
            blocks[join].converges = true;
            blocks[join].barrier = (uint8_t)barrier;
            blocks[join].outer_region = open;
            open = join;
            used = MAX(used, barrier + 1);
        }
        blocks[i].region = open;
        code->self->waits |= blocks[i].waits;
    }
    code->self->barriers = (uint8_t)used;
}

void quick_find_regions(struct code *code)
{
    size_t count = code->blocks.count;
    uint32_t *entries = quick_find_entries(code, true), *memory = calloc(5 * count, sizeof *memory);
    if (quick_had_memory(code->compiler, entries && memory)) {
        struct obstacles obstacles = {memory, memory + count, memory + 2 * count, memory + 3 * count,
                                      memory + 4 * count};
        find_polling_loops(code);
        choose_regions(code, entries, &obstacles);
        number_barriers(code, &obstacles);
    }
    free(entries);
    free(memory);
}
