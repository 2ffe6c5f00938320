/* A launch in progress. It has one worker for each host thread, a worker holds some blocks, and a block has its warps.
 * Only the launch is shared between host threads. What a warp is, and how it runs, is the simulator's own. */
#ifndef PTXLAB_MACHINE_LAUNCH_H
#define PTXLAB_MACHINE_LAUNCH_H

#include "base/array.h"
#include "machine/barrier.h"
#include "machine/device.h"
#include "machine/warp.h"

#include <stdatomic.h>

enum { MACHINE_MAX_WARPS = 32, MACHINE_KNOWN_BUFFERS = 8 };

struct machine_block {
    uint64_t index;
    uint32_t id[3];
    uint8_t *shared;
    /* A warp has memory only from its first instruction to its last, so warps that never wait all use the same. */
    void *warps[MACHINE_MAX_WARPS];
    struct machine_barriers barriers;
    unsigned turn;   /* The warp in hand. */
    bool progressed; /* In this round of its warps. */
    bool stalled;    /* One of its warps has seemed to wait since the worker last looked for more blocks. */
};

struct machine_worker {
    struct machine_launch *launch;
    unsigned index;
    /* The first `resident` are running; the rest are spare. */
    ARRAY(struct machine_block *) blocks;
    uint32_t resident;
    uint32_t turn; /* The block in hand. */
    struct machine_buffer known_buffers[MACHINE_KNOWN_BUFFERS];
    unsigned oldest_buffer;
    uint64_t memory_generation;
    uint64_t failed_block;
    struct diagnostic diagnostic; /* Its status stays PTXL_OK until something fails. */
};

/* A simulator's own worker begins with a machine_worker, and starts out zeroed. */
struct machine_simulator {
    size_t worker_size;
    uint8_t shared_fill; /* What a block's shared memory holds at first. */
    /* Chooses the next threads in this round of the block's warps, from block->turn on. False at the round's end. */
    bool (*select)(struct machine_worker *worker, struct machine_block *block);
    /* These two act on the threads that were chosen. */
    void (*run)(struct machine_worker *worker);
    void (*report)(struct machine_worker *worker, ptxl_status status, const char *cause);
    void (*report_deadlock)(struct machine_block *block);
    /* Frees what it added to the worker, and the warps of its blocks. */
    void (*release)(struct machine_worker *worker);
};

struct machine_launch {
    const struct machine_simulator *simulator;
    struct machine_device *device;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;  /* Static and dynamic. */
    double timeout_seconds; /* 0 for none. */
    /* machine_launch_start fills in the rest. */
    uint32_t block_threads;
    uint64_t block_count;
    uint64_t id;
    double deadline;
    unsigned worker_count;
    _Atomic uint64_t next_block;
    atomic_bool stopping;
};

void machine_launch_start(struct machine_launch *launch);
/* Runs all its blocks over the host's threads. */
ptxl_status machine_launch_run(struct machine_launch *launch, struct diagnostic *diagnostic);
/* From a block's or a thread's number to its x, y and z. */
void machine_split_index(uint64_t index, const uint32_t size[3], uint32_t id[3]);
/* The thread's x, y and z, from its number in the block. */
void machine_thread_id(const struct machine_launch *launch, uint32_t thread, uint32_t id[3]);

/* For a debugger, which runs blocks itself. A block is released with free, and is NULL when memory runs out. */
struct machine_block *machine_block_allocate(const struct machine_launch *launch);
void machine_block_start(struct machine_block *block, const struct machine_launch *launch, uint64_t index);
/* Hands over the worker's failure, if it has one, and forgets it. */
ptxl_status machine_worker_take_failure(struct machine_worker *worker, struct diagnostic *diagnostic);
/* Needed before each step, and before looking at memory. */
void machine_forget_freed_buffers(struct machine_worker *worker);

/* Runs the threads that were chosen, in the default floating-point environment. */
void machine_worker_step(struct machine_worker *worker);
/* Stops the launch, naming the block and the thread, unless it has been stopped already. */
void machine_worker_fail(struct machine_worker *worker, const struct machine_block *block, uint32_t thread,
                         ptxl_status status, uint32_t line, const char *cause);

#endif
