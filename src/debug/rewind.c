/* Going backwards: a replay finds the last time at which the motion would have stopped, and another goes there. */
#include "debug/debugger.h"

struct search {
    ptxl_debugger *debugger;
    ptxl_debug_motion motion;
    bool whole_launch; /* Any warp's step will do. */
    bool found;
    uint64_t time;
    struct thread_id thread;
    uint32_t lanes;
    const struct point *point;
};

static void witness(void *user, struct live_block *block, unsigned warp, struct stepper_position position, bool after)
{
    struct search *search = user;
    ptxl_debugger *debugger = search->debugger;
    const struct point *point = NULL;
    uint32_t lanes = ALL_LANES;
    if (search->motion != PTXL_DEBUG_REVERSE) {
        bool chosen = search->whole_launch || (block->index == debugger->chosen.block && warp == debugger->chosen.warp);
        if (after || !chosen ||
            (search->motion == PTXL_DEBUG_BACK && !debug_begins_line(debugger, &block->warps[warp], position)))
            return;
    } else if (after) {
        point = debug_update_watches(debugger);
        lanes = point ? debug_culprits(debugger, point, position.lanes) : 0;
    } else {
        debug_update_watches(debugger);
        point = debug_breakpoint_at(debugger, block, warp, position, &lanes);
    }
    if (search->motion == PTXL_DEBUG_REVERSE && !point)
        return;
    search->found = true;
    search->time = debugger->stepper->clock - after;
    search->thread = (struct thread_id){block->index, warp, 0};
    search->lanes = lanes & debug_lanes_of(debugger, warp);
    search->point = point;
}

/* A watchpoint is met before the instruction that changed it. The time after that gives it its other value. */
static ptxl_status arrive(struct search *search, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = search->debugger;
    const struct point *point = search->point;
    if (point && point->is_watch) {
        if (debug_travel(debugger, search->time + 1, diagnostic))
            return diagnostic->status;
        debug_update_watches(debugger);
    }
    if (debug_travel(debugger, search->time, diagnostic))
        return diagnostic->status;
    debug_update_watches(debugger);
    debug_choose_warp(debugger, search->thread.block, search->thread.warp, search->lanes);
    debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_STEP};
    if (point)
        debugger->stop = (ptxl_debug_stop){.reason = point->is_watch ? PTXL_STOP_WATCHPOINT : PTXL_STOP_BREAKPOINT,
                                           .point = point->number};
    return PTXL_OK;
}

ptxl_status debug_rewind(ptxl_debugger *debugger, ptxl_debug_motion motion, struct diagnostic *diagnostic)
{
    const struct live_block *block = debug_find_block(debugger, debugger->chosen.block);
    uint32_t earliest = debug_earliest_checkpoint(debugger);
    uint64_t now = debugger->stepper->clock, end = now;
    /* A warp that has run nothing has no step to undo, so it gives way to the one that ran before it. */
    struct search search = {debugger, motion,
                            .whole_launch = !block || !block->warps[debugger->chosen.warp].last.lanes};
    for (uint32_t index = debugger->checkpoints.count; !search.found && index-- > earliest;) {
        if (debug_replay(debugger, index, end, witness, &search, diagnostic))
            return diagnostic->status;
        end = debugger->checkpoints.items[index].time;
    }
    if (search.found)
        return arrive(&search, diagnostic);
    if (debug_travel(debugger, end, diagnostic))
        return diagnostic->status;
    if (!earliest)
        debug_choose_warp(debugger, 0, 0, debug_lanes_of(debugger, 0));
    debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_START};
    return PTXL_OK;
}
