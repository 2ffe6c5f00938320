/* One host thread's share of a launch. It runs one block at a time, and takes on more only while all that it holds seem
 * to wait for others, so blocks that depend on one another make progress on any number of cores. */
#include "base/clock.h"
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { TURN_BUDGET = 1024 };

/* A launch holds at least as many blocks at once as an H200 does, so whatever waits its way through that works here. */
enum { RESIDENT_WARPS = 132 * 64, RESIDENT_BLOCKS = 132 * 32 };

/* ---- Warps ---- */

static struct cpu_warp *new_warp(struct cpu_worker *worker)
{
    struct cpu_warp *warp = worker->spare_warps;
    if (warp) {
        worker->spare_warps = warp->next_spare;
        return warp;
    }
    const struct cpu_program *program = worker->launch->program;
    warp = calloc(1, sizeof *warp + CPU_WIDE_ROW + program->register_bytes);
    if (!warp)
        return NULL;
    warp->registers = machine_host_pointer(align_up((uintptr_t)(warp + 1), CPU_WIDE_ROW));
    warp->program = program;
    warp->worker = worker;
    return warp;
}

static void retire_warp(struct cpu_warp *warp)
{
    warp->block->warps[warp->index] = NULL;
    warp->next_spare = warp->worker->spare_warps;
    warp->worker->spare_warps = warp;
}

static struct cpu_warp *start_warp(struct cpu_worker *worker, struct cpu_block *block, unsigned index)
{
    struct cpu_warp *warp = block->warps[index] = new_warp(worker);
    if (!warp) {
        fail_memory(&worker->diagnostic);
        return NULL;
    }
    const struct engine_kernel *kernel = &warp->program->kernel;
    uint32_t entry = warp->program->functions[kernel->function].entry;
    uint32_t frame_bytes = kernel->module->functions.items[kernel->function].frame_bytes;
    uint32_t lanes = (uint32_t)cpu_mask_of(worker->launch->block_threads - index * WARP_SIZE);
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

static void end_turn(struct cpu_warp *warp)
{
    machine_warp_end_turn(&warp->lanes, warp->spenders & warp->lanes.alive);
    /* Even a loop that shows no sign of waiting lets other blocks in at last. */
    if (++warp->impatience >= MACHINE_PATIENCE) {
        warp->block->stalled = true;
        warp->impatience = 0;
    }
    warp->budget = TURN_BUDGET;
}

/* ---- Blocks ---- */

static struct cpu_block *spare_block(struct cpu_worker *worker)
{
    if (worker->resident < worker->blocks.count)
        return worker->blocks.items[worker->resident];
    enum { SHARED_ALIGNMENT = 16 };
    struct cpu_block *block = calloc(1, sizeof *block + SHARED_ALIGNMENT + worker->launch->shared_bytes);
    if (!block || !ARRAY_PUSH(&worker->blocks, block)) {
        free(block);
        return NULL;
    }
    block->shared = machine_host_pointer(align_up((uintptr_t)(block + 1), SHARED_ALIGNMENT));
    return block;
}

static bool admit_block(struct cpu_worker *worker)
{
    struct cpu_launch *launch = worker->launch;
    if (launch->next_block >= launch->block_count)
        return false;
    struct cpu_block *block = spare_block(worker);
    if (!worker->call_buffer)
        worker->call_buffer = malloc(launch->program->call_bytes + 1);
    if (!block || !worker->call_buffer) {
        fail_memory(&worker->diagnostic);
        return false;
    }
    uint64_t index = launch->next_block++;
    if (index >= launch->block_count)
        return false;
    const uint32_t *grid = launch->shape.grid;
    *block = (struct cpu_block){.index = index, .shared = block->shared};
    block->id[0] = (uint32_t)(index % grid[0]);
    block->id[1] = (uint32_t)(index / grid[0] % grid[1]);
    block->id[2] = (uint32_t)(index / grid[0] / grid[1]);
    memset(block->shared, 0, launch->shared_bytes);
    machine_barriers_start(&block->barriers, (unsigned)divide_up(launch->block_threads, WARP_SIZE));
    worker->resident++;
    return true;
}

/* After each block has had a round. */
static void admit_blocks(struct cpu_worker *worker)
{
    for (uint32_t i = 0; i < worker->resident; i++)
        if (!worker->blocks.items[i]->stalled)
            return;
    for (uint32_t i = 0; i < worker->resident; i++)
        worker->blocks.items[i]->stalled = false;
    const struct cpu_launch *launch = worker->launch;
    uint64_t most = MIN(RESIDENT_WARPS / divide_up(launch->block_threads, WARP_SIZE), RESIDENT_BLOCKS);
    uint32_t before = worker->resident;
    uint64_t wanted = MIN(before + before / 2 + 1, divide_up(most, launch->worker_count));
    while (worker->resident < wanted && admit_block(worker))
        continue;
    if (before && worker->resident == before)
        sched_yield();
}

static void end_round(struct cpu_worker *worker, struct cpu_block *block)
{
    if (!block->barriers.alive) {
        worker->blocks.items[worker->turn] = worker->blocks.items[--worker->resident];
        worker->blocks.items[worker->resident] = block;
        return;
    }
    if (!block->progressed)
        cpu_fault_deadlock(block);
    block->turn = 0;
    block->progressed = false;
    worker->turn++;
}

/* The next group in this round of the block's warps. A warp keeps its turn until it must wait or has spent it. */
static struct cpu_warp *select_in_block(struct cpu_worker *worker, struct cpu_block *block, struct machine_group *group)
{
    for (; block->turn < block->barriers.warp_count; block->turn++) {
        struct cpu_warp *warp = block->warps[block->turn];
        if (!(block->barriers.alive >> block->turn & 1)) {
            if (warp)
                retire_warp(warp);
            continue;
        }
        if (!warp && !(warp = start_warp(worker, block, block->turn)))
            return NULL;
        if (warp->budget < 0) {
            end_turn(warp);
            continue;
        }
        *group = machine_warp_select(&warp->lanes);
        if (group->lanes)
            return warp;
    }
    return NULL;
}

/* A block's round begins when one of its warps first runs. False if the launch is to stop instead. */
static bool begin_round(struct cpu_warp *warp, struct machine_group group)
{
    const struct cpu_launch *launch = warp->worker->launch;
    warp->block->progressed = true;
    if (launch->deadline && clock_seconds() > launch->deadline)
        cpu_fault_timeout(warp, group);
    return warp->worker->diagnostic.status == PTXL_OK;
}

struct cpu_warp *cpu_worker_select(struct cpu_worker *worker, struct machine_group *group)
{
    while (worker->diagnostic.status == PTXL_OK) {
        if (worker->turn >= worker->resident) {
            if (worker->launch->stopping)
                return NULL;
            worker->turn = 0;
            admit_blocks(worker);
            if (!worker->resident)
                break;
        }
        struct cpu_block *block = worker->blocks.items[worker->turn];
        struct cpu_warp *warp = select_in_block(worker, block, group);
        if (warp && (block->progressed || begin_round(warp, *group)))
            return warp;
        if (worker->diagnostic.status == PTXL_OK)
            end_round(worker, block);
    }
    if (worker->diagnostic.status != PTXL_OK)
        worker->launch->stopping = true;
    return NULL;
}

/* ---- Running ---- */

static void forget_freed_buffers(struct cpu_worker *worker)
{
    uint64_t generation = machine_memory_generation(worker->launch->program->device->memory);
    if (generation != worker->memory_generation)
        memset(worker->known_buffers, 0, sizeof worker->known_buffers);
    worker->memory_generation = generation;
}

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

void cpu_worker_run(struct cpu_warp *warp, struct machine_group group, bool single)
{
    const struct cpu_instruction *code = warp->program->code.items, *next = code + group.pc;
    const struct cpu_instruction *limit = single ? code : code + MIN(group.limit, warp->program->code.count);
    forget_freed_buffers(warp->worker);
    warp->running = group.lanes;
    do
        next = execute(warp, next, group.lanes);
    while (next < limit);
    if (next != cpu_leave(warp))
        machine_warp_move(&warp->lanes, group.lanes, cpu_pc(warp, next));
}

void cpu_worker_release(struct cpu_worker *worker)
{
    for (uint32_t i = 0; i < worker->blocks.count; i++) {
        struct cpu_block *block = worker->blocks.items[i];
        for (unsigned index = 0; index < CPU_MAX_WARPS; index++)
            if (block->warps[index])
                retire_warp(block->warps[index]);
        free(block);
    }
    while (worker->spare_warps) {
        struct cpu_warp *warp = new_warp(worker);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            free(warp->threads[lane].stack);
            free(warp->threads[lane].calls.items);
            free(warp->threads[lane].saved.items);
        }
        free(warp);
    }
    free((void *)worker->blocks.items);
    free(worker->call_buffer);
}
