/* The public motions, in terms of runs forwards and replays. */
#include "debug/card.h"

#include "base/clock.h"

#include <inttypes.h>

enum { CATCH_UP_STEPS = 10 * 1000 * 1000 };

static bool is_routine_stop(const ptxl_debugger *debugger)
{
    return debugger->stop.reason == PTXL_STOP_STEP || debugger->stop.reason == PTXL_STOP_EXITED;
}

static struct goal goal_for(ptxl_debugger *debugger, struct live_block *block, unsigned warp, ptxl_debug_motion motion)
{
    uint32_t depth = debug_locate(debugger, block, warp).depth;
    struct goal goal = {block, warp, UNTIL_LINE, .depth = UINT32_MAX};
    if (motion == PTXL_DEBUG_CONTINUE || (motion == PTXL_DEBUG_FINISH && !depth))
        goal.until = UNTIL_BREAKPOINT;
    else if (motion == PTXL_DEBUG_STEP_INSTRUCTION)
        goal.until = UNTIL_INSTRUCTION;
    else if (motion != PTXL_DEBUG_STEP)
        goal.depth = depth - (motion == PTXL_DEBUG_FINISH);
    return goal;
}

/* Runs a warp that has not been shown up to the instruction where the chosen one stands, which stays there. */
static ptxl_status catch_up(ptxl_debugger *debugger, struct live_block *block, unsigned warp, uint32_t lanes,
                            struct diagnostic *diagnostic)
{
    struct live_block *leader = debug_find_block(debugger, debugger->chosen.block);
    struct goal goal = {block, warp, UNTIL_SITE, .lanes = lanes, .ignores_points = true, .step_limit = CATCH_UP_STEPS};
    debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_STEP};
    if (block->warps[warp].shown || !debug_present_site(debugger, &goal.site))
        return PTXL_OK;
    goal.held = &leader->warps[debugger->chosen.warp];
    ptxl_status status = debug_drive(debugger, &goal, diagnostic);
    block->warps[warp].shown = true;
    return status;
}

static ptxl_status step_block(ptxl_debugger *debugger, struct live_block *block, ptxl_debug_motion motion,
                              struct diagnostic *diagnostic)
{
    struct thread_id chosen = debugger->chosen;
    uint32_t ready = 0;
    block->warps[chosen.warp].shown = true;
    FOR_EACH_LANE (warp, block->alive)
        if (catch_up(debugger, block, warp, ALL_LANES, diagnostic) || !is_routine_stop(debugger))
            return is_routine_stop(debugger) ? diagnostic->status : PTXL_OK;
    FOR_EACH_LANE (warp, block->alive)
        ready |= (uint32_t)(debug_locate(debugger, block, warp).lanes != 0) << warp;
    /* Where none can move, an ordinary step says why. */
    FOR_EACH_LANE (warp, ready ? ready : 1U << first_lane(block->alive)) {
        struct goal goal = goal_for(debugger, block, warp, motion);
        goal.alone = ready;
        if (debug_drive(debugger, &goal, diagnostic))
            return diagnostic->status;
        if (!is_routine_stop(debugger) && debugger->stop.reason != PTXL_STOP_BREAKPOINT)
            return PTXL_OK;
    }
    FOR_EACH_LANE (warp, block->alive)
        block->warps[warp].shown = true;
    debugger->chosen = chosen;
    debugger->stop = (ptxl_debug_stop){.reason = block->alive ? PTXL_STOP_STEP : PTXL_STOP_EXITED};
    return PTXL_OK;
}

/* Each warp runs until it comes to a breakpoint, or can go no further without one that has. */
static ptxl_status continue_block(ptxl_debugger *debugger, struct live_block *block, struct diagnostic *diagnostic)
{
    struct thread_id chosen = debugger->chosen;
    ptxl_debug_stop first = {.reason = PTXL_STOP_EXITED};
    uint32_t caught = 0;
    for (bool moved = true; moved;) {
        moved = false;
        FOR_EACH_LANE (warp, block->alive & ~caught) {
            if (!debug_locate(debugger, block, warp).lanes)
                continue;
            if (debug_drive(debugger, &(struct goal){block, warp, .alone = true}, diagnostic))
                return diagnostic->status;
            moved = true;
            if (debugger->stop.reason != PTXL_STOP_BREAKPOINT && !is_routine_stop(debugger))
                return PTXL_OK;
            if (debugger->stop.reason != PTXL_STOP_BREAKPOINT)
                continue;
            if (!caught || warp == chosen.warp) {
                first = debugger->stop;
                chosen = debugger->chosen;
            }
            block->warps[warp].shown = true;
            caught |= 1U << warp;
        }
    }
    if (!caught && block->alive)
        return debug_drive(debugger, &(struct goal){block, first_lane(block->alive), .until = UNTIL_BREAKPOINT},
                           diagnostic);
    debugger->chosen = chosen;
    debugger->stop = first;
    return PTXL_OK;
}

static ptxl_status continue_launch(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    bool on_gpu = card_can_search(debugger);
    ptxl_status status = PTXL_OK;
    debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_STEP};
    if (!on_gpu || !debug_is_between_blocks(debugger))
        status = debug_drive(debugger,
                             &(struct goal){debug_find_block(debugger, debugger->chosen.block), debugger->chosen.warp,
                                            .whole_launch = true, .until_between_blocks = on_gpu},
                             diagnostic);
    return !status && debugger->stop.reason == PTXL_STOP_STEP ? card_continue(debugger, diagnostic) : status;
}

static ptxl_status move_forwards(ptxl_debugger *debugger, ptxl_debug_motion motion, ptxl_debug_scope scope,
                                 struct diagnostic *diagnostic)
{
    if (debugger->fault.status || debugger->stop.reason == PTXL_STOP_FINISHED)
        return PTXL_OK;
    if (motion == PTXL_DEBUG_CONTINUE && scope == PTXL_SCOPE_LAUNCH)
        return continue_launch(debugger, diagnostic);
    struct live_block *block = debug_find_block(debugger, debugger->chosen.block);
    if (!block || !(scope == PTXL_SCOPE_BLOCK ? block->alive : block->alive >> debugger->chosen.warp & 1))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the chosen %s has exited; go back, choose another, or continue",
                    scope == PTXL_SCOPE_BLOCK ? "block" : "warp");
    if (scope == PTXL_SCOPE_BLOCK)
        return motion == PTXL_DEBUG_CONTINUE ? continue_block(debugger, block, diagnostic)
                                             : step_block(debugger, block, motion, diagnostic);
    struct goal goal = goal_for(debugger, block, debugger->chosen.warp, motion);
    return debug_drive(debugger, &goal, diagnostic);
}

static ptxl_status move(ptxl_debugger *debugger, ptxl_debug_motion motion, ptxl_debug_scope scope,
                        struct diagnostic *diagnostic)
{
    if ((unsigned)motion > PTXL_DEBUG_RESTART || (unsigned)scope > PTXL_SCOPE_BLOCK)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "there is no such motion or scope");
    if (motion == PTXL_DEBUG_RESTART) {
        debugger->chosen = (struct thread_id){0};
        debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_START};
        return debug_revert(debugger, 0, diagnostic);
    }
    if (debugger->stop.cannot_step) {
        if (motion != PTXL_DEBUG_CONTINUE || scope != PTXL_SCOPE_LAUNCH)
            return fail(diagnostic, PTXL_ERROR_DECLINED,
                        "the cpu engine did not come to the place where the GPU stopped, so it cannot step from there");
        return card_pass_block(debugger, diagnostic) ? diagnostic->status : continue_launch(debugger, diagnostic);
    }
    return motion >= PTXL_DEBUG_BACK ? debug_rewind(debugger, motion, diagnostic)
                                     : move_forwards(debugger, motion, scope, diagnostic);
}

static void begin_move(ptxl_debugger *debugger)
{
    debugger->interrupted = false;
    debugger->deadline = debugger->launch.timeout_seconds > 0 ? clock_seconds() + debugger->launch.timeout_seconds : 0;
}

/* Gives the chosen thread a block to be seen in, and the caller's buffers the launch's results. */
static ptxl_status end_move(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    bool finished = debugger->finished.first == debugger->block_count;
    if (finished && !debugger->fault.status && debugger->stop.reason != PTXL_STOP_WATCHPOINT)
        debugger->stop = (ptxl_debug_stop){.reason = PTXL_STOP_FINISHED};
    if (!finished && debug_is_finished(debugger, debugger->chosen.block) &&
        !debug_find_block(debugger, debugger->chosen.block))
        debugger->chosen = (struct thread_id){.block = debugger->finished.first};
    struct live_block *block = finished ? NULL : debug_get_block(debugger, debugger->chosen.block);
    if (!finished && !block)
        return fail_memory(diagnostic);
    if (block)
        block->warps[debugger->chosen.warp].shown = debugger->stop.reason != PTXL_STOP_START;
    return finished && debugger->card ? card_upload(debugger, diagnostic) : PTXL_OK;
}

ptxl_status ptxl_debug_move(ptxl_debugger *debugger, ptxl_debug_motion motion, ptxl_debug_scope scope,
                            ptxl_error **error)
{
    if (!debugger)
        return error_report_null(__func__, error);
    struct debug_call call;
    ptxl_status status = debug_begin(&call, debugger);
    begin_move(debugger);
    if (!status)
        status = move(debugger, motion, scope, &call.call.diagnostic);
    if (!status)
        status = end_move(debugger, &call.call.diagnostic);
    return debug_end(&call, debugger, status, error);
}

static ptxl_status choose(ptxl_debugger *debugger, uint64_t index, uint32_t thread, struct diagnostic *diagnostic)
{
    struct thread_id wanted = {index, thread / WARP_SIZE, thread % WARP_SIZE};
    if (index >= debugger->block_count || thread >= debugger->block_threads)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "the launch has blocks 0 to %" PRIu64 ", each with threads 0 to %u", debugger->block_count - 1,
                    debugger->block_threads - 1);
    bool same_warp = index == debugger->chosen.block && wanted.warp == debugger->chosen.warp;
    if (!same_warp && debugger->stop.cannot_step)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the GPU saved only the warp that it stopped");
    if (!same_warp && debug_is_finished(debugger, index) && !debug_find_block(debugger, index))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "block %" PRIu64 " has finished; stop in it with a condition on %%ctaid.x, and run again", index);
    struct live_block *block = same_warp ? NULL : debug_get_block(debugger, index);
    if (!same_warp && !block)
        return fail_memory(diagnostic);
    bool is_still = debugger->fault.status || debugger->stop.reason == PTXL_STOP_START ||
                    debugger->stop.reason == PTXL_STOP_FINISHED;
    if (block && !is_still) {
        if (catch_up(debugger, block, wanted.warp, 1U << wanted.lane, diagnostic))
            return diagnostic->status;
        if (debugger->fault.status)
            return PTXL_OK;
    }
    debugger->chosen = wanted;
    return end_move(debugger, diagnostic);
}

ptxl_status ptxl_debug_choose(ptxl_debugger *debugger, uint64_t block, uint32_t thread, ptxl_error **error)
{
    if (!debugger)
        return error_report_null(__func__, error);
    struct debug_call call;
    ptxl_status status = debug_begin(&call, debugger);
    begin_move(debugger);
    if (!status)
        status = choose(debugger, block, thread, &call.call.diagnostic);
    return debug_end(&call, debugger, status, error);
}
