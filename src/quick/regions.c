/* Reconvergence. A region is a stretch of blocks that is entered only from its first, and is followed by a join. The
 * threads that enter set a barrier, and wait for each other at the join; one that leaves another way drops out. The
 * hardware gives up waiting for threads that yield or cannot come, so a region never hangs. */
#include "quick/code.h"

enum {
    WORTH_A_REGION = 24,     /* Instructions from a join to where the threads would meet anyway. */
    KEPT_FOR_THE_KERNEL = 7, /* Barriers that its callees do not take for their own. */
};

/* The edges of the blocks from just after a block's entry up to itself. */
struct stretch {
    uint32_t latest_from; /* The last block with an edge back into it. */
    uint32_t earliest_to, latest_to;
    /* The regions that begin at a block, the largest first: */
    uint32_t first_join, next_join;
};

static void find_polling_loops(struct code *code)
{
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        for (uint32_t loop = blocks[i].loop; blocks[i].polls && loop && !blocks[loop].yields;
             loop = blocks[loop].outer_loop)
            blocks[loop].yields = true;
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
    return inside->latest_to == join || blocks[inside->latest_to].first - blocks[join].first >= WORTH_A_REGION ||
           blocks[inside->latest_to - 1].loop >= join;
}

/* Gives their number. */
static uint32_t choose_regions(struct code *code, const uint32_t *entries, struct stretch *stretches)
{
    uint32_t count = 0;
    struct block *blocks = code->blocks.items;
    for (uint32_t i = 1; i < code->blocks.count; i++) {
        uint32_t start = entries[i];
        struct stretch inside = {.earliest_to = UINT32_MAX};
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
        count++;
        stretches[i].next_join = stretches[start].first_join;
        stretches[start].first_join = i;
    }
    return count;
}

/* A function whose regions are few has a barrier for each, which no other code uses. Otherwise a region shares the one
 * after those of the regions around it and of the function's callees, and is left out if there is none. */
static bool take_barrier(struct code *code, struct block *join, const struct block *outer, bool shares)
{
    struct compiler *compiler = code->compiler;
    if (!shares) {
        join->barrier = (uint8_t)--compiler->first_own_barrier;
        return true;
    }
    unsigned first =
        code->unit->is_routine ? FIRST_ROUTINE_BARRIER : MAX(compiler->first_barrier, code->callee_barriers);
    join->barrier = (uint8_t)(outer ? outer->barrier + 1U : first);
    if (code->unit->is_routine)
        return join->barrier < ALL_BARRIERS;
    if (join->barrier >= compiler->first_own_barrier)
        return false;
    code->self->barriers = MAX(code->self->barriers, join->barrier + 1);
    compiler->shared_barriers_end = MAX(compiler->shared_barriers_end, join->barrier + 1U);
    return true;
}

static void number_barriers(struct code *code, const struct stretch *stretches, uint32_t count)
{
    const struct compiler *compiler = code->compiler;
    struct block *blocks = code->blocks.items;
    unsigned kept = MAX(compiler->shared_barriers_end,
                        compiler->first_barrier + (code->function->is_kernel ? 0 : KEPT_FOR_THE_KERNEL));
    bool shares = count && (code->unit->is_routine || kept + count > compiler->first_own_barrier);
    uint32_t open = 0;
    code->checks_joins |= shares;
    code->self->barriers = (uint8_t)code->callee_barriers;
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (open == i)
            open = blocks[i].outer_region;
        for (uint32_t join = stretches[i].first_join;
             join && take_barrier(code, &blocks[join], open ? &blocks[open] : NULL, shares);
             join = stretches[join].next_join) {
            blocks[join].converges = true;
            blocks[join].shares_barrier = shares;
            blocks[join].outer_region = open;
            open = join;
        }
        blocks[i].region = open;
    }
}

void quick_find_regions(struct code *code)
{
    uint32_t *entries = quick_find_entries(code, true);
    struct stretch *stretches = QUICK_NEW(code->compiler, struct stretch, code->blocks.count);
    if (entries && stretches) {
        find_polling_loops(code);
        number_barriers(code, stretches, choose_regions(code, entries, stretches));
    }
}
