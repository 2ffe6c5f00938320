/* One host thread's warps, and their turns. */
#include "base/clock.h"
#include "base/numbers.h"
#include "emulator/state.h"

#include <stdlib.h>
#include <string.h>

enum { TURN_BUDGET = 1024 };

static struct warp *new_warp(struct worker *worker)
{
    struct warp *warp = worker->spare_warps;
    if (warp) {
        worker->spare_warps = warp->next_spare;
        return warp;
    }
    const struct launch *launch = (const struct launch *)worker->base.launch;
    warp = calloc(1, sizeof *warp + (launch->kernel->rows + 1) * sizeof(register_row));
    if (!warp)
        return NULL;
    warp->rows = (register_row *)machine_host_pointer(align_up((uintptr_t)(warp + 1), sizeof(register_row)));
    warp->module = launch->kernel->module;
    warp->launch = launch;
    warp->worker = worker;
    return warp;
}

static void retire_warp(struct warp *warp)
{
    warp->block->warps[warp->index] = NULL;
    warp->next_spare = warp->worker->spare_warps;
    warp->worker->spare_warps = warp;
}

struct warp *emulator_warp_start(struct worker *worker, struct machine_block *block, unsigned index)
{
    struct warp *warp = block->warps[index] = new_warp(worker);
    if (!warp) {
        fail_memory(&worker->base.diagnostic);
        return NULL;
    }
    const struct emulator_kernel *kernel = warp->launch->kernel;
    uint32_t threads = warp->launch->base.block_threads - index * WARP_SIZE;
    warp->block = block;
    warp->index = index;
    warp->alive = warp->active = threads < WARP_SIZE ? (1U << threads) - 1 : ALL_LANES;
    warp->next = kernel->function->code;
    warp->budget = TURN_BUDGET;
    warp->path_count = warp->stack_bytes = warp->impatience = warp->futile_polls = 0;
    warp->bar = NULL;
    warp->bar_absent = 0;
    warp->held = false;
    memset((void *)warp->after_collective, 0, sizeof warp->after_collective);
    memset(warp->barriers, 0, sizeof warp->barriers);
    memset(warp->rows[ROW_UNIFORM], POISON_BYTE, (kernel->rows - ROW_UNIFORM) * sizeof(register_row));
    for (unsigned i = 0; i < PREDICATE_COUNT; i++)
        warp->predicates[i] = i < SASS_PT ? POISON_WORD >> i : ALL_LANES;
    return warp;
}

void emulator_warp_free(struct warp *warp)
{
    if (!warp)
        return;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        free((void *)warp->calls[lane].items);
    free(warp->stacks);
    free(warp);
}

void emulator_poll(struct warp *warp, enum machine_poll poll)
{
    warp->impatience = MIN(warp->impatience + poll, MACHINE_PATIENCE);
    if (warp->impatience == MACHINE_PATIENCE)
        warp->budget = MIN(warp->budget, 0);
}

/* Threads that spin and never yield keep the rest of their warp from running. If they have done so for this long, it is
 * taken that those are the threads that they wait for. */
static void watch_for_starvation(struct warp *warp)
{
    enum { SUSPECT_POLLS = 1 << 16, SECONDS = 2 };
    if (!warp->path_count || warp->futile_polls < SUSPECT_POLLS)
        warp->futile_since = 0;
    else if (!warp->futile_since)
        warp->futile_since = clock_seconds();
    else if (clock_seconds() > warp->futile_since + SECONDS)
        emulator_fault_starvation(warp);
}

static void end_turn(struct warp *warp)
{
    /* Even a loop that shows no sign of waiting lets other blocks in at last. */
    if (++warp->impatience >= MACHINE_PATIENCE) {
        warp->block->stalled = true;
        warp->impatience = 0;
    }
    warp->budget = TURN_BUDGET;
    watch_for_starvation(warp);
}

/* A warp keeps its turn until it must wait or has spent it. */
static bool select_warp(struct machine_worker *base, struct machine_block *block)
{
    struct worker *worker = (struct worker *)base;
    for (; block->turn < block->barriers.warp_count && !base->diagnostic.status; block->turn++) {
        struct warp *warp = block->warps[block->turn];
        if (!(block->barriers.alive >> block->turn & 1)) {
            if (warp)
                retire_warp(warp);
        } else if (warp && warp->budget < 0) {
            end_turn(warp);
        } else if ((warp || (warp = emulator_warp_start(worker, block, block->turn))) && !warp->held &&
                   (warp->active || emulator_take_path(warp))) {
            worker->warp = warp;
            return !base->diagnostic.status;
        }
    }
    return false;
}

static void run_warp(struct machine_worker *base)
{
    const struct worker *worker = (struct worker *)base;
    struct warp *warp = worker->warp;
    const struct op *op = warp->next;
    do {
        uint32_t lanes = warp->active & lanes_where(warp, op->guard);
        op = lanes ? op->run(warp, op, lanes) : op + 1;
    } while (op && warp->budget >= 0 && !worker->stepper);
    if (op)
        warp->next = op;
}

static void release_warps(struct machine_worker *base)
{
    struct worker *worker = (struct worker *)base;
    for (uint32_t i = 0; i < base->blocks.count; i++)
        for (unsigned index = 0; index < MACHINE_MAX_WARPS; index++)
            if (base->blocks.items[i]->warps[index])
                retire_warp(base->blocks.items[i]->warps[index]);
    while (worker->spare_warps)
        emulator_warp_free(new_warp(worker));
}

const struct machine_simulator emulator_simulator = {
    .worker_size = sizeof(struct worker),
    .shared_fill = POISON_BYTE,
    .select = select_warp,
    .run = run_warp,
    .report = emulator_fault_chosen,
    .report_deadlock = emulator_fault_deadlock,
    .release = release_warps,
};
