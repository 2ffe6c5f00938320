/* How a kernel fits the GPU. Slots and resident warps compete for shared memory: more slots spill less, and more warps
 * hide more of each dispatch's latency. */
#ifndef PTXLAB_INTERP_PLAN_H
#define PTXLAB_INTERP_PLAN_H

#include "driver/driver.h"
#include "interp/routine.h"

/* A launch, as far as it bears on the plan. */
struct shape {
    uint64_t blocks;
    uint32_t threads;
    uint32_t shared_bytes;   /* Static and dynamic. */
    uint32_t resident_slots; /* If set, it is for the resident interpreter, whose threads have this many. */
};

struct plan {
    uint32_t interpreter;
    uint32_t slots;
    bool keeps_blocks; /* Otherwise the kernel's warps are regrouped freely. */
    bool moves_shared; /* The kernel's shared memory leaves no room for slots, so it lives in global memory. */
};

/* The interpreter's own launch. */
struct geometry {
    uint64_t blocks;
    uint32_t warps; /* In each. */
    uint32_t windows_offset;
    uint32_t shared_bytes;
    uint32_t blocks_per_multiprocessor; /* 0 if the plan does not fit. */
};

/* `pressure` is the slots with which nothing would spill. */
struct plan choose_plan(const struct gpu *gpu, struct shape shape, const struct profile *profile, uint32_t pressure);

struct geometry plan_geometry(const struct gpu *gpu, struct shape shape, struct plan plan);

/* Launches of one class fill the GPU about equally, so one plan serves them all. */
uint32_t shape_class(const struct gpu *gpu, struct shape shape);

#endif
