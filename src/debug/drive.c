/* Running forwards. A warp keeps its turn until it must wait, and a block until it ends, so that breakpoints come in
 * the order of the threads. Only what seems to spin, or runs very long, steps aside. */
#include "debug/debugger.h"

#include <stdlib.h>

enum {
    POLL_COST = 1 << 12, /* In steps. */
    WARP_TURN = 1 << 20,
    BLOCK_TURN = 1 << 25,
    MOST_WARPS = 132 * 64, /* As many as an H200 holds. */
    STEPS_BETWEEN_LOOKS = 1 << 10,
};

struct driver_state {
    ptxl_debugger *debugger;
    const struct goal *goal;
    struct diagnostic *diagnostic;
    struct live_block *block; /* Whose turn it is. */
    unsigned warp;
    uint64_t warp_spent, block_spent;
    bool subject_moved, subject_waits;
    bool stopped;
};

bool debug_begins_line(const ptxl_debugger *debugger, const struct live_warp *warp, struct stepper_position position)
{
    struct stepper_site last = warp->last.site;
    return !warp->last.lanes || position.site.function != last.function ||
           position.site.instruction <= last.instruction ||
           debug_instruction_at(&debugger->program, position.site)->line !=
               debug_instruction_at(&debugger->program, last)->line;
}

void debug_choose_warp(ptxl_debugger *debugger, uint64_t block, unsigned warp, uint32_t lanes)
{
    struct thread_id *chosen = &debugger->chosen;
    if (chosen->block != block || chosen->warp != warp || !(lanes >> chosen->lane & 1))
        *chosen = (struct thread_id){block, warp, lanes ? first_lane(lanes) : 0};
}

static ptxl_status stop(struct driver_state *state, ptxl_debug_reason reason, uint32_t point)
{
    state->debugger->stop = (ptxl_debug_stop){.reason = reason, .point = point};
    state->stopped = true;
    return PTXL_OK;
}

/* A fault's message ends with its thread's place in the block. */
static uint32_t lanes_at_fault(const ptxl_debugger *debugger, unsigned warp, uint32_t lanes)
{
    const uint32_t *size = debugger->launch.block;
    char *at = strrchr(debugger->fault.message, '(');
    uint64_t thread = 0, stride = 1;
    for (int axis = 0; at && *at && axis < 3; stride *= size[axis++])
        thread += strtoul(at + 1, &at, 10) * stride;
    uint32_t named = thread / WARP_SIZE == warp ? lanes & 1U << thread % WARP_SIZE : 0;
    return named ? named : lanes;
}

static ptxl_status stop_at_fault(struct driver_state *state, uint32_t lanes)
{
    ptxl_debugger *debugger = state->debugger;
    debugger->fault = *state->diagnostic;
    debug_choose_warp(debugger, state->block->index, state->warp, lanes_at_fault(debugger, state->warp, lanes));
    /* The emulator knows only the lines that the cubin records. */
    struct stepper_site site;
    if (debugger->machine_code && debug_present_site(debugger, &site))
        debugger->fault.line = debug_instruction_at(&debugger->program, site)->line;
    return stop(state, PTXL_STOP_FAULT, 0);
}

/* ---- Whose turn it is ---- */

static void give_turn(struct driver_state *state, struct live_block *block, unsigned warp)
{
    state->block_spent = block == state->block ? state->block_spent : 0;
    state->block = block;
    state->warp = warp;
    state->warp_spent = 0;
}

/* The lowest block from `index` on that has not finished; block_count if there is none. */
static uint64_t unfinished_from(const ptxl_debugger *debugger, uint64_t index)
{
    index = MAX(index, debugger->finished.first);
    while (index < debugger->block_count && debug_is_finished(debugger, index))
        index++;
    return index;
}

/* After a block that has finished comes the lowest that has not. After one that steps aside comes the next above it,
 * which may be a new one, as long as a GPU could hold that too. */
static ptxl_status pass_to_block(struct driver_state *state)
{
    ptxl_debugger *debugger = state->debugger;
    uint64_t index = unfinished_from(debugger, state->block && state->block->alive ? state->block->index + 1 : 0);
    bool full = debugger->blocks.count * debugger->warp_count >= MOST_WARPS;
    if (index == debugger->block_count || (full && !debug_find_block(debugger, index)))
        index = unfinished_from(debugger, 0);
    if (index == debugger->block_count) {
        if (state->block)
            debug_choose_warp(debugger, state->block->index, state->warp, ALL_LANES);
        return stop(state, PTXL_STOP_FINISHED, 0);
    }
    if (state->goal->until_between_blocks && debug_is_between_blocks(debugger))
        return stop(state, PTXL_STOP_STEP, 0);
    state->block = NULL;
    debug_end_blocks(debugger, state->goal->whole_launch ? NULL : state->goal->block, false);
    struct live_block *block = debug_get_block(debugger, index);
    if (!block)
        return fail_memory(state->diagnostic);
    give_turn(state, block, 0);
    return PTXL_OK;
}

static ptxl_status pass_turn(struct driver_state *state)
{
    ptxl_debugger *debugger = state->debugger;
    struct live_block *block = state->block;
    if (!block || !block->alive || state->block_spent >= BLOCK_TURN)
        return pass_to_block(state);
    bool held = false;
    /* A warp that spins is followed by the next. Otherwise the lowest goes first, until the block has run long. */
    uint64_t first = state->warp_spent >= WARP_TURN ? state->warp + 1 : state->block_spent / WARP_TURN;
    for (unsigned i = 0; i < debugger->warp_count; i++) {
        unsigned warp = (first + i) % debugger->warp_count;
        if (!debug_locate(debugger, block, warp).lanes)
            continue;
        held |= &block->warps[warp] == state->goal->held;
        if (&block->warps[warp] != state->goal->held) {
            give_turn(state, block, warp);
            return PTXL_OK;
        }
    }
    if (held)
        return stop(state, PTXL_STOP_STEP, 0);
    debugger->stepper->methods->explain_deadlock(debugger->stepper, block->handle, state->diagnostic);
    state->warp = first_lane(block->alive);
    return stop_at_fault(state, debug_locate(debugger, block, state->warp).alive);
}

/* ---- One step ---- */

static bool has_arrived(const struct driver_state *state, struct stepper_position position)
{
    const struct goal *goal = state->goal;
    switch (goal->until) {
    case UNTIL_INSTRUCTION: return state->subject_moved;
    case UNTIL_LINE:
        return state->subject_moved && position.depth <= goal->depth &&
               debug_begins_line(state->debugger, &goal->block->warps[goal->warp], position);
    case UNTIL_SITE: return debug_same_site(position.site, goal->site) && position.lanes & goal->lanes;
    default: return false;
    }
}

static bool is_subject(const struct driver_state *state)
{
    return !state->goal->whole_launch && state->block == state->goal->block && state->warp == state->goal->warp;
}

static ptxl_status take_step(struct driver_state *state, struct stepper_position position)
{
    ptxl_debugger *debugger = state->debugger;
    const struct goal *goal = state->goal;
    bool subject = is_subject(state), may_break = goal->whole_launch || subject;
    bool single = goal->until == UNTIL_LINE || goal->until == UNTIL_INSTRUCTION;
    uint32_t lanes;
    const struct point *point = NULL;
    if (may_break && !goal->ignores_points && !state->block->warps[state->warp].shown &&
        (!single || state->subject_moved))
        point = debug_breakpoint_at(debugger, state->block, state->warp, position, &lanes);
    if (point) {
        debug_choose_warp(debugger, state->block->index, state->warp, lanes);
        return stop(state, PTXL_STOP_BREAKPOINT, point->number);
    }
    if (subject && has_arrived(state, position))
        return stop(state, PTXL_STOP_STEP, 0);

    ptxl_status status = debug_advance(debugger, state->block, state->warp, position, state->diagnostic);
    if (status)
        return status == PTXL_ERROR_FAULT ? stop_at_fault(state, position.lanes) : status;
    uint64_t cost = debugger->instruction->traits & DEBUG_POLLS ? POLL_COST : 1;
    state->warp_spent += cost;
    state->block_spent += cost;
    state->subject_moved |= subject;
    if (!goal->ignores_points && (point = debug_update_watches(debugger))) {
        debug_choose_warp(debugger, state->block->index, state->warp, debug_culprits(debugger, point, position.lanes));
        return stop(state, PTXL_STOP_WATCHPOINT, point->number);
    }
    return goal->whole_launch && debugger->instruction->traits & DEBUG_BARRIER ? pass_turn(state) : PTXL_OK;
}

static ptxl_status take_turn(struct driver_state *state)
{
    ptxl_debugger *debugger = state->debugger;
    const struct goal *goal = state->goal;
    if (state->subject_waits && debug_locate(debugger, goal->block, goal->warp).lanes) {
        state->subject_waits = false;
        give_turn(state, goal->block, goal->warp);
    }
    struct stepper_position position = {0};
    if (state->block && &state->block->warps[state->warp] != goal->held)
        position = debug_locate(debugger, state->block, state->warp);
    if (position.lanes && state->warp_spent < WARP_TURN)
        return take_step(state, position);
    if (is_subject(state)) {
        if (!position.alive || goal->alone)
            return stop(state, position.alive ? PTXL_STOP_STEP : PTXL_STOP_EXITED, 0);
        state->subject_waits = !position.lanes;
    }
    return pass_turn(state);
}

ptxl_status debug_drive(ptxl_debugger *debugger, const struct goal *goal, struct diagnostic *diagnostic)
{
    struct driver_state state = {debugger, goal, diagnostic, goal->block, goal->warp, .stopped = false};
    ptxl_status status = PTXL_OK;
    debug_update_watches(debugger);
    for (uint64_t turns = 1; !status && !state.stopped; turns++) {
        status = take_turn(&state);
        if (status || state.stopped || turns % STEPS_BETWEEN_LOOKS)
            continue;
        ptxl_debug_reason reason = debug_must_stop(debugger);
        if (reason && goal->whole_launch && state.block)
            debug_choose_warp(debugger, state.block->index, state.warp,
                              debug_locate(debugger, state.block, state.warp).lanes);
        if (reason || (goal->step_limit && turns >= goal->step_limit))
            stop(&state, reason ? reason : PTXL_STOP_STEP, 0);
    }
    return status;
}
