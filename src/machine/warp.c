#include "machine/warp.h"

#include "base/numbers.h"

#define FOUR_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
const uint32_t machine_lane_bits[WARP_SIZE] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                               FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

/* Waking spinners at each write lets a warp come out of a lock together. Only so many wakes are allowed before every
 * thread has had a turn, or two spinners could keep waking each other while a third thread starves. */
enum { EARLY_WAKES = 256 };

/* A loop that shows no sign of waiting still steps aside after some hundreds of turns. */
enum { IMPATIENCE_PER_TURN = 4 };

void machine_warp_start(struct machine_warp *warp, uint32_t lanes, uint32_t pc)
{
    *warp = (struct machine_warp){.alive = lanes, .early_wakes = EARLY_WAKES};
    machine_warp_move(warp, ALL_LANES, pc);
}

void machine_warp_move(struct machine_warp *warp, uint32_t lanes, uint32_t pc)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        warp->pc[lane] ^= (warp->pc[lane] ^ pc) & -(uint32_t)((lanes & machine_lane_bits[lane]) != 0);
}

/* Written without a branch, and for signed numbers, so that it vectorises on any host. */
static uint32_t lowest_pc(const struct machine_warp *warp, uint32_t lanes)
{
    int32_t lowest = INT32_MAX;
    for (unsigned lane = 0; lanes && lane < WARP_SIZE; lane++) {
        int32_t pc = (int32_t)warp->pc[lane] | (INT32_MAX & -(int32_t)((lanes & machine_lane_bits[lane]) == 0));
        lowest = MIN(lowest, pc);
    }
    return (uint32_t)lowest;
}

static uint32_t deepest_lanes(const struct machine_warp *warp, uint32_t lanes)
{
    uint32_t deepest = warp->depth[first_lane(lanes)];
    uint32_t others = lanes & ~machine_lanes_with(warp->depth, deepest, lanes);
    if (!others)
        return lanes;
    FOR_EACH_LANE (lane, others)
        deepest = MAX(deepest, warp->depth[lane]);
    return machine_lanes_with(warp->depth, deepest, lanes);
}

struct machine_group machine_warp_select(struct machine_warp *warp)
{
    uint32_t runnable = machine_warp_runnable(warp);
    if (!runnable)
        return (struct machine_group){0};
    if (!(runnable & ~warp->yielded)) {
        warp->yielded = 0;
        warp->early_wakes = EARLY_WAKES;
    }
    uint32_t candidates = deepest_lanes(warp, runnable & ~warp->yielded);
    uint32_t pc = warp->pc[first_lane(candidates)];
    uint32_t lanes = machine_lanes_with(warp->pc, pc, candidates);
    if (lanes != candidates) {
        pc = lowest_pc(warp, candidates);
        lanes = machine_lanes_with(warp->pc, pc, candidates);
    }
    if (lanes == runnable) {
        warp->impatience = 0;
        warp->early_wakes = EARLY_WAKES;
    }
    return (struct machine_group){lanes, pc, lowest_pc(warp, candidates & ~lanes)};
}

bool machine_warp_poll(struct machine_warp *warp, enum machine_poll poll)
{
    warp->impatience = MIN(warp->impatience + poll, MACHINE_PATIENCE);
    return warp->impatience == MACHINE_PATIENCE;
}

void machine_warp_end_turn(struct machine_warp *warp, uint32_t lanes)
{
    warp->impatience += IMPATIENCE_PER_TURN;
    if (warp->impatience >= MACHINE_PATIENCE || warp->yielded) {
        warp->yielded |= lanes;
        warp->impatience = 0;
    }
}

bool machine_warp_wake(struct machine_warp *warp)
{
    if (!warp->yielded || !warp->early_wakes)
        return false;
    warp->early_wakes--;
    warp->yielded = 0;
    return true;
}

uint32_t machine_warp_take_meeting(struct machine_warp *warp)
{
    for (uint32_t left = warp->meeting; left;) {
        unsigned first = first_lane(left);
        uint32_t members = warp->meeting_members[first] & warp->alive, present = 0;
        FOR_EACH_LANE (lane, machine_lanes_with(warp->meeting_kind, warp->meeting_kind[first], left))
            present |= (uint32_t)((warp->meeting_members[lane] & warp->alive) == members) << lane;
        if (present == members) {
            warp->meeting &= ~members;
            return members;
        }
        left &= ~present;
    }
    return 0;
}
