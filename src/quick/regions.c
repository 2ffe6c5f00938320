/* Reconvergence. A region is a stretch of blocks that is entered only from its first, and is followed by a join. The
 * threads that enter set a barrier, and wait for each other at the join.
 *
 * A barrier belongs to the whole warp, and threads that wait on it at two places at once are sent on from the same one.
 * So regions may share a barrier only if each is finished before any other thread of the warp runs. The hardware sees
 * to that as long as no thread in a region yields, waits for one outside, or leaves. Hence a thread that has to leave
 * goes through the join first, and a region that may wait has a barrier to itself, or is left out. */
#include "quick/code.h"

#include <stdlib.h>

/* Threads are not made to go through a join that is followed by less than this before they meet anyway. */
enum { WORTH_AN_ESCAPE = 32 };

/* The edges of the blocks from just after a block's entry up to itself. */
struct stretch {
    uint32_t latest_from; /* The last block with an edge back into it. */
    uint32_t earliest_to, latest_to;
    uint32_t waiting; /* How many blocks before this one may wait. */
    /* The regions that begin at a block, the largest first: */
    uint32_t first_join, next_join;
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

static void add_edges(const struct code *code, const struct block *block, struct stretch *stretch)
{
    for (uint32_t edge = 0; edge < block->successor_count; edge++) {
        stretch->earliest_to = MIN(stretch->earliest_to, block_successors(code, block)[edge]);
        stretch->latest_to = MAX(stretch->latest_to, block_successors(code, block)[edge]);
    }
}

static bool is_join(const struct code *code, uint32_t index)
{
    const struct block *blocks = code->blocks.items, *block = &blocks[index];
    uint32_t left_loop = blocks[block->first_predecessor].loop;
    return !block->only_exits && (block->forward_count > 1 || (left_loop && blocks[left_loop].loop_last < index));
}

static bool is_worthwhile(const struct code *code, uint32_t join, const struct stretch *inside)
{
    const struct block *blocks = code->blocks.items;
    return inside->latest_to == join || blocks[inside->latest_to].first - blocks[join].first >= WORTH_AN_ESCAPE ||
           blocks[inside->latest_to - 1].loop >= join;
}

static void choose_regions(struct code *code, const uint32_t *entries, struct stretch *stretches)
{
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 1; i < code->blocks.count; i++) {
        uint32_t start = entries[i];
        struct stretch inside = {.earliest_to = UINT32_MAX, .waiting = stretches[i - 1].waiting + blocks[i - 1].waits};
        for (uint32_t passed = i - 1; passed > start; passed = entries[passed]) {
            inside.latest_from = MAX(inside.latest_from, stretches[passed].latest_from);
            inside.earliest_to = MIN(inside.earliest_to, stretches[passed].earliest_to);
            inside.latest_to = MAX(inside.latest_to, stretches[passed].latest_to);
        }
        stretches[i] = inside;
        stretches[i].latest_from = MAX(inside.latest_from, blocks[i].loop_last);
        add_edges(code, &blocks[i], &stretches[i]);
        if (!is_join(code, i))
            continue;
        add_edges(code, &blocks[start], &inside);
        if (inside.latest_from >= i || inside.earliest_to <= start || !is_worthwhile(code, i, &inside))
            continue;
        blocks[i].region_start = start;
        blocks[i].has_escapes = inside.latest_to > i;
        stretches[i].next_join = stretches[start].first_join;
        stretches[start].first_join = i;
    }
}

/* A region takes the shared barrier after those of the regions around it, and of the function's callees. */
static bool take_barrier(struct code *code, struct block *join, const struct block *outer, bool may_wait)
{
    bool is_routine = code->unit->is_routine;
    join->next_barrier = outer        ? outer->next_barrier
                         : is_routine ? FIRST_ROUTINE_BARRIER
                                      : (uint8_t)code->callee_barriers;
    if (may_wait) {
        join->barrier = (uint8_t)(SHARED_BARRIERS + code->compiler->own_barriers);
        return join->barrier < FUNCTION_BARRIERS && ++code->compiler->own_barriers;
    }
    join->barrier = join->next_barrier++;
    return join->barrier < (is_routine ? ALL_BARRIERS : SHARED_BARRIERS);
}

static void number_barriers(struct code *code, const struct stretch *stretches)
{
    struct block *blocks = code->blocks.items;
    uint32_t open = 0;
    code->self->barriers = (uint8_t)code->callee_barriers;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (open == i)
            open = blocks[i].outer_region;
        for (uint32_t join = stretches[i].first_join; join; join = stretches[join].next_join) {
            if (!take_barrier(code, &blocks[join], open ? &blocks[open] : NULL,
                              stretches[join].waiting > stretches[i + 1].waiting))
                continue;
            blocks[join].converges = true;
            blocks[join].outer_region = open;
            open = join;
            code->self->barriers = MAX(code->self->barriers, blocks[join].next_barrier);
            code->has_escapes |= blocks[join].has_escapes;
        }
        blocks[i].region = open;
        code->self->waits |= blocks[i].waits;
    }
}

void quick_find_regions(struct code *code)
{
    uint32_t *entries = quick_find_entries(code, true);
    struct stretch *stretches = calloc(code->blocks.count, sizeof *stretches);
    if (quick_had_memory(code->compiler, entries && stretches)) {
        find_polling_loops(code);
        choose_regions(code, entries, stretches);
        number_barriers(code, stretches);
    }
    free(entries);
    free(stretches);
}
