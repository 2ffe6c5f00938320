/* C leaves the order of a call's arguments open, so draw at most once in each. */
#ifndef PTXLAB_BENCH_SUITE_RANDOM_H
#define PTXLAB_BENCH_SUITE_RANDOM_H

#include "base/random.h"

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
    return (uint32_t)((random_next(random) >> 32) * limit >> 32);
}

static inline double random_between(struct random *random, double low, double high)
{
    return low + (high - low) * (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Fills `picks` with `count` different numbers below `limit`. */
static inline void random_distinct(struct random *random, uint32_t limit, uint32_t *picks, unsigned count)
{
    for (unsigned done = 0; done < count;) {
        picks[done] = random_below(random, limit);
        unsigned first = 0;
        while (picks[first] != picks[done])
            first++;
        done += first == done;
    }
}

#endif
