/* Which threads of a warp run next. Each has its own program counter, and the deepest call with the lowest counter goes
 * first. In code laid out so that every join follows its branches, that makes divergent threads meet again. */
#ifndef PTXLAB_MACHINE_WARP_H
#define PTXLAB_MACHINE_WARP_H

#include <stdbool.h>
#include <stdint.h>

enum { WARP_SIZE = 32 };
#define ALL_LANES UINT32_MAX

/* Bit i alone. A loop over lanes that tests this table vectorises on any host; one that shifts does not. */
extern const uint32_t machine_lane_bits[WARP_SIZE];

static inline unsigned first_lane(uint32_t lanes)
{
    return (unsigned)__builtin_ctz(lanes);
}

/* Visits the set bits of a mask, lowest first. */
#define FOR_EACH_LANE(lane, lanes)                                                                        \
    for (uint32_t lane##_left = (lanes), lane = 0; lane##_left && (lane = first_lane(lane##_left), true); \
         lane##_left &= lane##_left - 1)

struct machine_warp {
    uint32_t pc[WARP_SIZE];
    uint32_t depth[WARP_SIZE]; /* Of calls. */
    /* For a thread that is `meeting`: what it waits to do, and with whom. */
    uint32_t meeting_kind[WARP_SIZE];
    uint32_t meeting_members[WARP_SIZE];
    uint32_t alive;
    uint32_t meeting; /* Waiting for other threads of this warp. */
    uint32_t held;    /* Waiting for other warps. */
    uint32_t yielded; /* Passed over, because they spin, until the others have had a turn. */
    uint32_t early_wakes;
    uint32_t impatience;
};

/* Threads that stand at one instruction. They run on together until they reach or pass `limit`, where others wait. */
struct machine_group {
    uint32_t lanes;
    uint32_t pc;
    uint32_t limit;
};

void machine_warp_start(struct machine_warp *warp, uint32_t lanes, uint32_t pc);
/* No lanes if none can run. */
struct machine_group machine_warp_select(struct machine_warp *warp);
void machine_warp_move(struct machine_warp *warp, uint32_t lanes, uint32_t pc);

static inline uint32_t machine_warp_runnable(const struct machine_warp *warp)
{
    return warp->alive & ~(warp->meeting | warp->held);
}

/* Signs that the running threads wait for another thread, and how much each counts towards MACHINE_PATIENCE. */
enum machine_poll {
    MACHINE_POLL_FRESH = 1,    /* An ordered read or a fence. */
    MACHINE_POLL_CLOCK = 16,   /* A look at the time. */
    MACHINE_POLL_FUTILE = 256, /* A sleep, or an ordered read that gave what it gave last time. */
    MACHINE_PATIENCE = 4096,
};

/* True once the running threads should end their turn. */
bool machine_warp_poll(struct machine_warp *warp, enum machine_poll poll);
/* `lanes` were running when the warp's turn ended. They step aside if they seem to spin. */
void machine_warp_end_turn(struct machine_warp *warp, uint32_t lanes);
/* After a write that spinning threads may be waiting for. True if they are to look again, so select anew. */
bool machine_warp_wake(struct machine_warp *warp);

/* A thread waits until all living `members` wait for the same kind of thing with the same members. */
static inline void machine_warp_join(struct machine_warp *warp, unsigned lane, uint32_t kind, uint32_t members)
{
    warp->meeting |= 1U << lane;
    warp->meeting_kind[lane] = kind;
    warp->meeting_members[lane] = members;
}

/* The threads of one meeting that is complete, which no longer wait; 0 if there is none. */
uint32_t machine_warp_take_meeting(struct machine_warp *warp);

/* Those of `lanes` whose value is `value`. */
static inline uint32_t machine_lanes_with(const uint32_t values[WARP_SIZE], uint32_t value, uint32_t lanes)
{
    uint32_t equal = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        equal |= machine_lane_bits[lane] & -(uint32_t)(values[lane] == value);
    return equal & lanes;
}

#endif
