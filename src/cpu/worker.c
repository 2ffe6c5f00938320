/* One host thread's warps, and their turns. */
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <stdlib.h>

enum { TURN_BUDGET = 1024 };

/* ---- Warps ---- */

static struct cpu_warp *new_warp(struct cpu_worker *worker)
{
    struct cpu_warp *warp = worker->spare_warps;
    if (warp) {
        worker->spare_warps = warp->next_spare;
        return warp;
    }
    const struct cpu_program *program = cpu_launch_of(worker)->program;
    if (!worker->call_buffer && !(worker->call_buffer = malloc(program->call_bytes + 1)))
        return NULL;
    warp = calloc(1, sizeof *warp + CPU_WIDE_ROW + program->register_bytes);
    if (!warp)
        return NULL;
    warp->registers = machine_host_pointer(align_up((uintptr_t)(warp + 1), CPU_WIDE_ROW));
    warp->program = program;
    warp->worker = worker;
    return warp;
}

void cpu_warp_free(struct cpu_warp *warp)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        free(warp->threads[lane].stack);
        free(warp->threads[lane].calls.items);
        free(warp->threads[lane].saved.items);
    }
    free(warp);
}

static void retire_warp(struct cpu_warp *warp)
{
    warp->block->warps[warp->index] = NULL;
    warp->next_spare = warp->worker->spare_warps;
    warp->worker->spare_warps = warp;
}

struct cpu_warp *cpu_warp_start(struct cpu_worker *worker, struct machine_block *block, unsigned index)
{
    struct cpu_warp *warp = block->warps[index] = new_warp(worker);
    if (!warp) {
        fail_memory(&worker->base.diagnostic);
        return NULL;
    }
    const struct engine_kernel *kernel = &warp->program->kernel;
    uint32_t entry = warp->program->functions[kernel->function].entry;
    uint32_t frame_bytes = kernel->module->functions.items[kernel->function].frame_bytes;
    uint32_t lanes = (uint32_t)cpu_mask_of(worker->base.launch->block_threads - index * WARP_SIZE);
    warp->block = block;
    warp->index = index;
    warp->budget = TURN_BUDGET;
    warp->impatience = 0;
    machine_warp_start(&warp->lanes, lanes, entry);
    FOR_EACH_LANE (lane, lanes) {
        struct cpu_thread *thread = &warp->threads[lane];
        thread->frame = thread->top = thread->calls.count = thread->saved.count = 0;
        if (frame_bytes && !cpu_set_stack_top(warp, &warp->program->code.items[entry], lane, frame_bytes))
            return NULL;
    }
    return warp;
}

void cpu_poll(struct cpu_warp *warp, enum machine_poll poll)
{
    warp->impatience = MIN(warp->impatience + poll, MACHINE_PATIENCE);
    if (machine_warp_poll(&warp->lanes, poll) || warp->impatience == MACHINE_PATIENCE)
        warp->budget = MIN(warp->budget, 0);
}

void cpu_warp_end_turn(struct cpu_warp *warp)
{
    machine_warp_end_turn(&warp->lanes, warp->spenders & warp->lanes.alive);
    /* Even a loop that shows no sign of waiting lets other blocks in at last. */
    if (++warp->impatience >= MACHINE_PATIENCE) {
        warp->block->stalled = true;
        warp->impatience = 0;
    }
    warp->budget = TURN_BUDGET;
}

/* A warp keeps its turn until it must wait or has spent it. */
static bool select_group(struct machine_worker *base, struct machine_block *block)
{
    struct cpu_worker *worker = (struct cpu_worker *)base;
    for (; block->turn < block->barriers.warp_count; block->turn++) {
        struct cpu_warp *warp = block->warps[block->turn];
        if (!(block->barriers.alive >> block->turn & 1)) {
            if (warp)
                retire_warp(warp);
            continue;
        }
        if (!warp && !(warp = cpu_warp_start(worker, block, block->turn)))
            return false;
        if (warp->budget < 0) {
            cpu_warp_end_turn(warp);
            continue;
        }
        struct machine_group group = machine_warp_select(&warp->lanes);
        if (group.lanes) {
            worker->warp = warp;
            worker->group = group;
            return true;
        }
    }
    return false;
}

/* ---- Running ---- */

static inline const struct cpu_instruction *execute(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                    uint32_t lanes)
{
    if (instruction->guard) {
        uint32_t negated = instruction->guard & 1;
        lanes &= cpu_true_lanes(warp, instruction->guard - negated) ^ -negated;
        if (!lanes)
            return instruction + 1;
    }
    return instruction->run(warp, instruction, lanes);
}

/* Until the group reaches its limit or must wait. */
static void run_group(struct machine_worker *base)
{
    const struct cpu_worker *worker = (struct cpu_worker *)base;
    struct cpu_warp *warp = worker->warp;
    struct machine_group group = worker->group;
    const struct cpu_instruction *code = warp->program->code.items, *next = code + group.pc;
    const struct cpu_instruction *limit = worker->stepper ? code : code + MIN(group.limit, warp->program->code.count);
    warp->running = group.lanes;
    do
        next = execute(warp, next, group.lanes);
    while (next < limit);
    if (next != cpu_leave(warp))
        machine_warp_move(&warp->lanes, group.lanes, cpu_pc(warp, next));
}

static void release_warps(struct machine_worker *base)
{
    struct cpu_worker *worker = (struct cpu_worker *)base;
    for (uint32_t i = 0; i < base->blocks.count; i++)
        for (unsigned index = 0; index < MACHINE_MAX_WARPS; index++)
            if (base->blocks.items[i]->warps[index])
                retire_warp(base->blocks.items[i]->warps[index]);
    while (worker->spare_warps)
        cpu_warp_free(new_warp(worker));
    free(worker->call_buffer);
}

const struct machine_simulator cpu_simulator = {
    .worker_size = sizeof(struct cpu_worker),
    .select = select_group,
    .run = run_group,
    .report = cpu_fault_chosen,
    .report_deadlock = cpu_fault_deadlock,
    .release = release_warps,
};
