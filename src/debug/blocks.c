/* The blocks in hand, and one step of one warp. */
#include "debug/checks.h"

#include <stdlib.h>

bool debug_is_finished(const ptxl_debugger *debugger, uint64_t index)
{
    for (uint32_t i = 0; i < debugger->finished.later.count; i++)
        if (debugger->finished.later.items[i] == index)
            return true;
    return index < debugger->finished.first;
}

void debug_finish_below(ptxl_debugger *debugger, uint64_t index)
{
    struct finished_blocks *finished = &debugger->finished;
    uint32_t absorbed = 0;
    finished->first = MAX(finished->first, index);
    for (; absorbed < finished->later.count && finished->later.items[absorbed] <= finished->first; absorbed++)
        finished->first += finished->later.items[absorbed] == finished->first;
    finished->later.count -= absorbed;
    if (absorbed)
        memmove(finished->later.items, finished->later.items + absorbed, finished->later.count * sizeof(uint64_t));
}

static bool note_finished(ptxl_debugger *debugger, uint64_t index)
{
    struct finished_blocks *finished = &debugger->finished;
    if (!ARRAY_RESERVE(&finished->later, 1))
        return false;
    uint32_t place = finished->later.count++;
    for (; place && finished->later.items[place - 1] > index; place--)
        finished->later.items[place] = finished->later.items[place - 1];
    finished->later.items[place] = index;
    debug_finish_below(debugger, 0);
    return true;
}

struct live_block *debug_find_block(const ptxl_debugger *debugger, uint64_t index)
{
    for (uint32_t i = 0; i < debugger->blocks.count; i++)
        if (debugger->blocks.items[i]->index == index)
            return debugger->blocks.items[i];
    return NULL;
}

struct live_block *debug_get_block(ptxl_debugger *debugger, uint64_t index)
{
    struct live_block *block = debug_find_block(debugger, index);
    if (block || !ARRAY_RESERVE(&debugger->blocks, 1) || !(block = calloc(1, sizeof *block)))
        return block;
    block->index = index;
    block->alive = UINT32_MAX >> (MACHINE_MAX_WARPS - debugger->warp_count);
    block->handle = debugger->stepper->methods->start_block(debugger->stepper, index);
    if (!block->handle) {
        free(block);
        return NULL;
    }
    return debugger->blocks.items[debugger->blocks.count++] = block;
}

void debug_end_blocks(ptxl_debugger *debugger, const struct live_block *kept, bool all)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < debugger->blocks.count; i++) {
        struct live_block *block = debugger->blocks.items[i];
        if (!all && (block->alive || block == kept)) {
            debugger->blocks.items[count++] = block;
            continue;
        }
        checks_release_block(debugger, block);
        debugger->stepper->methods->end_block(debugger->stepper, block->handle);
        free(block);
    }
    debugger->blocks.count = count;
}

bool debug_is_between_blocks(const ptxl_debugger *debugger)
{
    for (uint32_t i = 0; i < debugger->blocks.count; i++)
        if (debugger->blocks.items[i]->touched && debugger->blocks.items[i]->alive)
            return false;
    return true;
}

struct stepper_position debug_locate(ptxl_debugger *debugger, const struct live_block *block, unsigned warp)
{
    return debugger->stepper->methods->locate(debugger->stepper, debug_warp(block, warp));
}

static bool have_parted(ptxl_debugger *debugger, struct stepper_warp warp, uint32_t lanes)
{
    struct stepper *stepper = debugger->stepper;
    struct stepper_site first, site;
    stepper->methods->frame(stepper, warp, first_lane(lanes), 0, &first);
    FOR_EACH_LANE (lane, lanes)
        if (stepper->methods->frame(stepper, warp, lane, 0, &site) && !debug_same_site(first, site))
            return true;
    return false;
}

ptxl_status debug_execute(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                          struct stepper_position position, struct diagnostic *diagnostic)
{
    struct stepper *stepper = debugger->stepper;
    debugger->block = block;
    debugger->warp = warp;
    debugger->instruction = debug_instruction_at(&debugger->program, position.site);
    block->touched = true;
    checks_before_step(debugger, position);
    ptxl_status status = stepper->methods->step(stepper, debug_warp(block, warp), diagnostic);
    if (status)
        return status;
    stepper->clock++;
    block->warps[warp].last = position;
    block->warps[warp].shown = false;

    struct stepper_position next = debug_locate(debugger, block, warp);
    struct line_counts *counts = &debugger->counts[debugger->instruction->line];
    counts->executions++;
    counts->threads += (uint64_t)__builtin_popcount(position.lanes);
    if (debugger->instruction->traits & DEBUG_BRANCHES && position.lanes & next.alive & ~next.lanes)
        counts->divergences += have_parted(debugger, debug_warp(block, warp), position.lanes & next.alive);
    if (!next.alive && !(block->alive &= ~(1U << warp)))
        debugger->out_of_memory |= !note_finished(debugger, block->index);
    return debugger->out_of_memory ? fail_memory(diagnostic) : PTXL_OK;
}
