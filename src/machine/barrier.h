/* A block's named barriers. As on the GPU, a warp arrives as a whole, and counts as 32 threads however many live. */
#ifndef PTXLAB_MACHINE_BARRIER_H
#define PTXLAB_MACHINE_BARRIER_H

#include <stdbool.h>
#include <stdint.h>

enum { MACHINE_BARRIER_COUNT = 16 };

/* Sets of warps are masks. */
struct machine_barrier {
    uint32_t expected_threads; /* 0 for the whole block. */
    uint32_t arrivals;
    uint32_t arrived;
    uint32_t waiting;
    uint32_t voters; /* Threads that took part in a reduction, and those of them that said true. */
    uint32_t votes;
};

struct machine_barriers {
    uint32_t warp_count;
    uint32_t alive; /* The caller clears a warp's bit when its last thread exits. */
    uint32_t in_use;
    struct machine_barrier barriers[MACHINE_BARRIER_COUNT];
};

struct machine_arrival {
    unsigned barrier;
    unsigned warp;
    uint32_t expected_threads;
    bool waits;
    uint32_t voters;
    uint32_t votes;
};

void machine_barriers_start(struct machine_barriers *barriers, unsigned warp_count);
void machine_barriers_arrive(struct machine_barriers *barriers, struct machine_arrival arrival);
/* Takes one barrier that is complete, leaving it ready for its next use. False if there is none. */
bool machine_barriers_take(struct machine_barriers *barriers, struct machine_barrier *complete);

#endif
