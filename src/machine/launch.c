/* A launch, spread over the host's threads. Each runs one block at a time, and takes on more only while all that it
 * holds seem to wait for others, so blocks that depend on one another make progress on any number of cores. */
#include "machine/launch.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <fenv.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A launch holds at least as many blocks at once as an H200 does, so whatever waits its way through that works here. */
enum { RESIDENT_WARPS = 132 * 64, RESIDENT_BLOCKS = 132 * 32 };

void machine_launch_start(struct machine_launch *launch)
{
    launch->block_threads = launch->block[0] * launch->block[1] * launch->block[2];
    launch->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    launch->id = ++launch->device->launches;
    launch->deadline = launch->timeout_seconds > 0 ? clock_seconds() + launch->timeout_seconds : 0;
    launch->worker_count = 1;
}

void machine_split_index(uint64_t index, const uint32_t size[3], uint32_t id[3])
{
    id[0] = (uint32_t)(index % size[0]);
    id[1] = (uint32_t)(index / size[0] % size[1]);
    id[2] = (uint32_t)(index / size[0] / size[1]);
}

void machine_thread_id(const struct machine_launch *launch, uint32_t thread, uint32_t id[3])
{
    machine_split_index(thread, launch->block, id);
}

void machine_worker_fail(struct machine_worker *worker, const struct machine_block *block, uint32_t thread,
                         ptxl_status status, uint32_t line, const char *cause)
{
    if (worker->diagnostic.status != PTXL_OK)
        return;
    uint32_t id[3];
    machine_thread_id(worker->launch, thread, id);
    fail_at(&worker->diagnostic, status, line, 0, "%.1900s, in block (%u,%u,%u), thread (%u,%u,%u)", cause,
            block->id[0], block->id[1], block->id[2], id[0], id[1], id[2]);
    worker->failed_block = block->index;
}

ptxl_status machine_worker_take_failure(struct machine_worker *worker, struct diagnostic *diagnostic)
{
    ptxl_status status = worker->diagnostic.status;
    if (status)
        *diagnostic = worker->diagnostic;
    worker->diagnostic.status = PTXL_OK;
    return status;
}

/* ---- One worker's blocks ---- */

struct machine_block *machine_block_allocate(const struct machine_launch *launch)
{
    enum { SHARED_ALIGNMENT = 16 };
    struct machine_block *block = calloc(1, sizeof *block + SHARED_ALIGNMENT + launch->shared_bytes);
    if (block)
        block->shared = machine_host_pointer(align_up((uintptr_t)(block + 1), SHARED_ALIGNMENT));
    return block;
}

void machine_block_start(struct machine_block *block, const struct machine_launch *launch, uint64_t index)
{
    *block = (struct machine_block){.index = index, .shared = block->shared};
    machine_split_index(index, launch->grid, block->id);
    memset(block->shared, launch->simulator->shared_fill, launch->shared_bytes);
    machine_barriers_start(&block->barriers, (unsigned)divide_up(launch->block_threads, WARP_SIZE));
}

static struct machine_block *spare_block(struct machine_worker *worker)
{
    if (worker->resident < worker->blocks.count)
        return worker->blocks.items[worker->resident];
    struct machine_block *block = machine_block_allocate(worker->launch);
    if (!block || !ARRAY_PUSH(&worker->blocks, block)) {
        free(block);
        return NULL;
    }
    return block;
}

static bool admit_block(struct machine_worker *worker)
{
    struct machine_launch *launch = worker->launch;
    if (launch->next_block >= launch->block_count)
        return false;
    struct machine_block *block = spare_block(worker);
    if (!block) {
        fail_memory(&worker->diagnostic);
        return false;
    }
    uint64_t index = launch->next_block++;
    if (index >= launch->block_count)
        return false;
    machine_block_start(block, launch, index);
    worker->resident++;
    return true;
}

/* After each block has had a round. */
static void admit_blocks(struct machine_worker *worker)
{
    for (uint32_t i = 0; i < worker->resident; i++)
        if (!worker->blocks.items[i]->stalled)
            return;
    for (uint32_t i = 0; i < worker->resident; i++)
        worker->blocks.items[i]->stalled = false;
    const struct machine_launch *launch = worker->launch;
    uint64_t most = MIN(RESIDENT_WARPS / divide_up(launch->block_threads, WARP_SIZE), RESIDENT_BLOCKS);
    uint32_t before = worker->resident;
    uint64_t wanted = MIN(before + before / 2 + 1, divide_up(most, launch->worker_count));
    while (worker->resident < wanted && admit_block(worker))
        continue;
    if (before && worker->resident == before)
        sched_yield();
}

static void end_round(struct machine_worker *worker, struct machine_block *block)
{
    if (!block->barriers.alive) {
        worker->blocks.items[worker->turn] = worker->blocks.items[--worker->resident];
        worker->blocks.items[worker->resident] = block;
        return;
    }
    if (!block->progressed)
        worker->launch->simulator->report_deadlock(block);
    block->turn = 0;
    block->progressed = false;
    worker->turn++;
}

/* A block's round begins when one of its warps first runs. False if the launch is to stop instead. */
static bool begin_round(struct machine_worker *worker, struct machine_block *block)
{
    const struct machine_launch *launch = worker->launch;
    block->progressed = true;
    if (launch->deadline && clock_seconds() > launch->deadline) {
        char cause[96];
        snprintf(cause, sizeof cause, "timeout: the kernel was still running after %g seconds",
                 launch->timeout_seconds);
        launch->simulator->report(worker, PTXL_ERROR_TIMEOUT, cause);
    }
    return worker->diagnostic.status == PTXL_OK;
}

void machine_forget_freed_buffers(struct machine_worker *worker)
{
    uint64_t generation = machine_memory_generation(worker->launch->device->memory);
    if (generation != worker->memory_generation)
        memset(worker->known_buffers, 0, sizeof worker->known_buffers);
    worker->memory_generation = generation;
}

/* Has the simulator choose the threads to run next. False when the worker has finished or failed. */
static bool select_threads(struct machine_worker *worker)
{
    machine_forget_freed_buffers(worker);
    while (worker->diagnostic.status == PTXL_OK) {
        if (worker->turn >= worker->resident) {
            if (worker->launch->stopping)
                return false;
            worker->turn = 0;
            admit_blocks(worker);
            if (!worker->resident)
                break;
        }
        struct machine_block *block = worker->blocks.items[worker->turn];
        if (worker->launch->simulator->select(worker, block) && (block->progressed || begin_round(worker, block)))
            return true;
        if (worker->diagnostic.status == PTXL_OK)
            end_round(worker, block);
    }
    if (worker->diagnostic.status != PTXL_OK)
        worker->launch->stopping = true;
    return false;
}

static void release_worker(struct machine_worker *worker)
{
    worker->launch->simulator->release(worker);
    for (uint32_t i = 0; i < worker->blocks.count; i++)
        free(worker->blocks.items[i]);
    free((void *)worker->blocks.items);
}

/* ---- The host's threads ---- */

/* The caller may have changed the rounding mode, or had subnormals flushed by some library. */
static void in_default_environment(void (*task)(struct machine_worker *worker), struct machine_worker *worker)
{
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    task(worker);
    fesetenv(&environment);
}

void machine_worker_step(struct machine_worker *worker)
{
    machine_forget_freed_buffers(worker);
    in_default_environment(worker->launch->simulator->run, worker);
}

static void run_to_end(struct machine_worker *worker)
{
    while (select_threads(worker))
        worker->launch->simulator->run(worker);
}

static void *work(void *worker)
{
    in_default_environment(run_to_end, worker);
    return NULL;
}

/* A fault explains a timeout, and the lowest block's is the one most likely to recur. */
static bool explains_better(const struct machine_worker *worker, const struct machine_worker *other)
{
    bool timed_out = worker->diagnostic.status == PTXL_ERROR_TIMEOUT;
    if (timed_out != (other->diagnostic.status == PTXL_ERROR_TIMEOUT))
        return !timed_out;
    return worker->failed_block < other->failed_block;
}

struct host_thread {
    struct machine_worker *worker;
    pthread_t thread;
    bool started;
};

ptxl_status machine_launch_run(struct machine_launch *launch, struct diagnostic *diagnostic)
{
    unsigned count = launch->worker_count = (unsigned)MIN(launch->device->host_threads, launch->block_count);
    size_t size = launch->simulator->worker_size;
    struct host_thread *threads = calloc(count, sizeof *threads + size);
    if (!threads)
        return fail_memory(diagnostic);
    for (unsigned i = 0; i < count; i++) {
        struct machine_worker *worker = threads[i].worker = (void *)((char *)(threads + count) + i * size);
        *worker = (struct machine_worker){.launch = launch, .index = i};
        /* The others take the blocks of a thread that the system refuses. */
        threads[i].started = i > 0 && pthread_create(&threads[i].thread, NULL, work, worker) == 0;
    }
    work(threads[0].worker);

    const struct machine_worker *failed = NULL;
    for (unsigned i = 0; i < count; i++) {
        struct machine_worker *worker = threads[i].worker;
        if (threads[i].started)
            pthread_join(threads[i].thread, NULL);
        if (worker->diagnostic.status != PTXL_OK && (!failed || explains_better(worker, failed)))
            failed = worker;
        release_worker(worker);
    }
    if (failed)
        *diagnostic = failed->diagnostic;
    free(threads);
    return failed ? diagnostic->status : PTXL_OK;
}
