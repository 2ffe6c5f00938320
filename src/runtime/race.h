/* Whether a kernel that `auto` has moved from quick to native should go back: ptxas's code is sometimes the slower.
 * Launches may differ in their work, so quick must win several rounds of neighbouring launches, and lose none. */
#ifndef PTXLAB_RUNTIME_RACE_H
#define PTXLAB_RUNTIME_RACE_H

#include <stdbool.h>
#include <stdint.h>

enum race_state { RACE_NONE, RACE_WARMING_UP, RACE_NATIVE_TURN, RACE_QUICK_TURN, RACE_QUICK_WON };

/* It concerns launches of one size. All others are native's. */
struct race {
    enum race_state state;
    uint64_t threads;
    double native_seconds, quick_seconds;
    unsigned rounds;
};

/* From the last launch on quick. */
struct race race_begin(uint64_t threads, double quick_seconds);
void race_record(struct race *race, bool on_quick, uint64_t threads, double seconds);

static inline bool race_is_running(const struct race *race)
{
    return race->state != RACE_NONE && race->state != RACE_QUICK_WON;
}

static inline bool race_picks_quick(const struct race *race, uint64_t threads)
{
    return (race->state == RACE_QUICK_TURN || race->state == RACE_QUICK_WON) && threads == race->threads;
}

#endif
