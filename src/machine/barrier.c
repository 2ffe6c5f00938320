#include "machine/barrier.h"

#include "machine/warp.h"

void machine_barriers_start(struct machine_barriers *barriers, unsigned warp_count)
{
    *barriers = (struct machine_barriers){.warp_count = warp_count, .alive = (uint32_t)((1ULL << warp_count) - 1)};
}

void machine_barriers_arrive(struct machine_barriers *barriers, struct machine_arrival arrival)
{
    struct machine_barrier *barrier = &barriers->barriers[arrival.barrier];
    barriers->in_use |= 1U << arrival.barrier;
    barrier->expected_threads = arrival.expected_threads;
    barrier->arrivals++;
    barrier->arrived |= 1U << arrival.warp;
    barrier->waiting |= (uint32_t)arrival.waits << arrival.warp;
    barrier->voters += arrival.voters;
    barrier->votes += arrival.votes;
}

static bool is_complete(const struct machine_barriers *barriers, const struct machine_barrier *barrier)
{
    if (barrier->expected_threads && barrier->arrivals * WARP_SIZE >= barrier->expected_threads)
        return true;
    /* The ISA releases a barrier that waits only for threads that have exited. */
    return !(barriers->alive & ~barrier->arrived) && barrier->expected_threads <= barriers->warp_count * WARP_SIZE;
}

bool machine_barriers_take(struct machine_barriers *barriers, struct machine_barrier *complete)
{
    FOR_EACH_LANE (index, barriers->in_use) {
        if (is_complete(barriers, &barriers->barriers[index])) {
            *complete = barriers->barriers[index];
            barriers->barriers[index] = (struct machine_barrier){0};
            barriers->in_use &= ~(1U << index);
            return true;
        }
    }
    return false;
}
