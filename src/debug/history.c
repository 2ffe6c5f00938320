/* The past is kept as the order in which warps ran, which costs a few bytes for each change of warp. The simulators are
 * deterministic, so running them in that order from a checkpoint reaches any earlier time. */
#include "debug/checks.h"

#include <stdlib.h>

enum {
    MOST_CHECKPOINTS = 16,
    CHECKPOINT_BUDGET = 1 << 30,
    /* A checkpoint is taken once the steps since the last have cost several times as much as it will. */
    LEAST_STEPS_APART = 20000,
    BYTES_PER_STEP = 128,
};

/* Checkpoint 0 is the launch's start. The GPU's work cannot be replayed, so after that has run, 1 is where it ended. */
uint32_t debug_earliest_checkpoint(const ptxl_debugger *debugger)
{
    return debugger->checkpoints.count > 1 && debugger->checkpoints.items[1].stints == 0 &&
           debugger->checkpoints.items[1].time > 0;
}

static void drop_checkpoints_after(ptxl_debugger *debugger, uint32_t last)
{
    while (debugger->checkpoints.count > last + 1)
        checkpoint_release(&debugger->checkpoints.items[--debugger->checkpoints.count]);
}

static bool add_checkpoint(ptxl_debugger *debugger)
{
    struct checkpoint checkpoint;
    if (checkpoint_take(debugger, &checkpoint) && ARRAY_PUSH(&debugger->checkpoints, checkpoint))
        return true;
    checkpoint_release(&checkpoint);
    return false;
}

ptxl_status debug_begin_history(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    drop_checkpoints_after(debugger, 0);
    debugger->stints.count = debugger->edits.count = 0;
    /* The GPU's work takes one tick, which keeps its checkpoint apart from the first. */
    debugger->stepper->clock += debugger->checkpoints.count;
    return add_checkpoint(debugger) ? PTXL_OK : fail_memory(diagnostic);
}

static bool uses_heap(struct machine_memory *memory)
{
    for (struct machine_buffer buffer = {0}; machine_memory_next(memory, buffer.address + 1, &buffer);)
        if (buffer.kind == MACHINE_BUFFER_HEAP)
            return true;
    return false;
}

/* Going without one costs only time. What a kernel's malloc gave could not be brought back once it is freed. */
static void consider_checkpoint(ptxl_debugger *debugger)
{
    struct checkpoint *all = debugger->checkpoints.items;
    uint32_t count = debugger->checkpoints.count, oldest = debug_earliest_checkpoint(debugger) + 1;
    if (debugger->stepper->clock - all[count - 1].time < MAX(LEAST_STEPS_APART, all->bytes / BYTES_PER_STEP) ||
        !debug_is_between_blocks(debugger) || uses_heap(debugger->memory))
        return;
    if (count > oldest && (count == MOST_CHECKPOINTS || count * all->bytes > CHECKPOINT_BUDGET)) {
        checkpoint_release(&all[oldest]);
        memmove(all + oldest, all + oldest + 1, (--debugger->checkpoints.count - oldest) * sizeof *all);
    }
    add_checkpoint(debugger);
}

ptxl_status debug_advance(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                          struct stepper_position position, struct diagnostic *diagnostic)
{
    if (!block->touched)
        consider_checkpoint(debugger);
    if (!ARRAY_RESERVE(&debugger->stints, 1))
        return fail_memory(diagnostic);
    ptxl_status status = debug_execute(debugger, block, warp, position, diagnostic);
    if (status)
        return status;
    struct stint *next = &debugger->stints.items[debugger->stints.count];
    if (debugger->stints.count && next[-1].block == block->index && next[-1].warp == warp)
        next[-1].steps++;
    else
        debugger->stints.items[debugger->stints.count++] = (struct stint){block->index, 1, warp};
    return PTXL_OK;
}

static ptxl_status apply_edit(ptxl_debugger *debugger, const struct edit *edit, struct diagnostic *diagnostic)
{
    struct stepper *stepper = debugger->stepper;
    const struct debug_symbol *target = &edit->target;
    struct live_block *block = debug_get_block(debugger, edit->thread.block);
    if (!block)
        return fail_memory(diagnostic);
    struct stepper_warp warp = debug_warp(block, edit->thread.warp);
    block->touched = true;
    if (!edit->size) {
        if (!stepper->methods->write_register(stepper, warp, edit->thread.lane, target->function, target->index,
                                              target->part, edit->bits))
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the code has no use for that register, so it cannot be set");
        checks_note_register(debugger, block, edit->thread, target);
        return PTXL_OK;
    }
    uint8_t *bytes =
        stepper->methods->find_memory(stepper, warp, edit->thread.lane, target->space, target->address, edit->size);
    if (!bytes)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "that address is out of bounds");
    memcpy(bytes, &edit->bits, edit->size);
    return PTXL_OK;
}

ptxl_status debug_edit(ptxl_debugger *debugger, struct edit edit, struct diagnostic *diagnostic)
{
    edit.time = debugger->stepper->clock;
    if (!ARRAY_RESERVE(&debugger->edits, 1))
        return fail_memory(diagnostic);
    ptxl_status status = apply_edit(debugger, &edit, diagnostic);
    if (!status)
        debugger->edits.items[debugger->edits.count++] = edit;
    return status;
}

struct replay {
    ptxl_debugger *debugger;
    uint64_t until;
    uint32_t edit; /* The next. */
    debug_witness *witness;
    void *user;
};

static ptxl_status redo_edits(struct replay *replay, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = replay->debugger;
    ptxl_status status = PTXL_OK;
    while (!status && replay->edit < debugger->edits.count &&
           debugger->edits.items[replay->edit].time <= debugger->stepper->clock)
        status = apply_edit(debugger, &debugger->edits.items[replay->edit++], diagnostic);
    return status;
}

static ptxl_status redo_stint(struct replay *replay, struct stint stint, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = replay->debugger;
    debug_end_blocks(debugger, NULL, false);
    struct live_block *block = debug_get_block(debugger, stint.block);
    if (!block)
        return fail_memory(diagnostic);
    for (; stint.steps && debugger->stepper->clock < replay->until; stint.steps--) {
        struct stepper_position position = debug_locate(debugger, block, stint.warp);
        if (!position.lanes)
            return fail(diagnostic, PTXL_ERROR_DECLINED, "cannot go back, since the kernel ran differently this time");
        if (replay->witness)
            replay->witness(replay->user, block, stint.warp, position, false);
        if (debug_execute(debugger, block, stint.warp, position, diagnostic))
            return diagnostic->status;
        if (replay->witness)
            replay->witness(replay->user, block, stint.warp, position, true);
        if (redo_edits(replay, diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}

ptxl_status debug_replay(ptxl_debugger *debugger, uint32_t index, uint64_t time, debug_witness *witness, void *user,
                         struct diagnostic *diagnostic)
{
    const struct checkpoint *checkpoint = &debugger->checkpoints.items[index];
    struct replay replay = {debugger, time, checkpoint->edits, witness, user};
    ptxl_status status = checkpoint_restore(debugger, checkpoint, diagnostic);
    if (!status)
        status = redo_edits(&replay, diagnostic);
    debugger->stepper->replaying = true;
    for (uint32_t i = checkpoint->stints; !status && debugger->stepper->clock < time; i++)
        status = redo_stint(&replay, debugger->stints.items[i], diagnostic);
    debugger->stepper->replaying = false;
    return status;
}

static void forget_after(ptxl_debugger *debugger, uint32_t index, uint64_t time)
{
    drop_checkpoints_after(debugger, index);
    uint32_t count = debugger->checkpoints.items[index].stints;
    for (uint64_t left = time - debugger->checkpoints.items[index].time; left; count++) {
        struct stint *stint = &debugger->stints.items[count];
        stint->steps = MIN(stint->steps, left);
        left -= stint->steps;
    }
    debugger->stints.count = count;
    while (debugger->edits.count && debugger->edits.items[debugger->edits.count - 1].time > time)
        debugger->edits.count--;
    while (debugger->findings.count && debugger->findings.items[debugger->findings.count - 1].time >= time)
        free(debugger->findings.items[--debugger->findings.count].message);
}

ptxl_status debug_travel(ptxl_debugger *debugger, uint64_t time, struct diagnostic *diagnostic)
{
    uint32_t index = debugger->checkpoints.count - 1;
    while (debugger->checkpoints.items[index].time > time)
        index--;
    ptxl_status status = debug_replay(debugger, index, time, NULL, NULL, diagnostic);
    if (!status)
        forget_after(debugger, index, time);
    return status;
}

ptxl_status debug_revert(ptxl_debugger *debugger, uint32_t index, struct diagnostic *diagnostic)
{
    const struct checkpoint *checkpoint = &debugger->checkpoints.items[index];
    ptxl_status status = checkpoint_restore(debugger, checkpoint, diagnostic);
    if (status)
        return status;
    debugger->edits.count = checkpoint->edits;
    forget_after(debugger, index, checkpoint->time);
    return PTXL_OK;
}
