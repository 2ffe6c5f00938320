#include "runtime/race.h"

/* A smaller lead, in proportion or in seconds, could be the noise of timing. */
#define LEAST_LEAD 1.15
#define LEAST_LEAD_SECONDS 3e-6
enum { ROUNDS_TO_WIN = 3 };

struct race race_begin(uint64_t threads, double quick_seconds)
{
    return (struct race){.state = RACE_WARMING_UP, .threads = threads, .quick_seconds = quick_seconds};
}

void race_record(struct race *race, bool on_quick, uint64_t threads, double seconds)
{
    if (!race_is_running(race) || on_quick != (race->state == RACE_QUICK_TURN))
        return;
    if (race->state == RACE_WARMING_UP) { /* The first launch of new code is slow. */
        race->state = RACE_NATIVE_TURN;
        return;
    }
    *(on_quick ? &race->quick_seconds : &race->native_seconds) = seconds;
    bool quick_leads =
        race->quick_seconds > 0 && race->native_seconds > race->quick_seconds * LEAST_LEAD + LEAST_LEAD_SECONDS;
    if (!quick_leads || threads != race->threads)
        race->state = RACE_NONE;
    else if (!on_quick)
        race->state = RACE_QUICK_TURN;
    else
        race->state = ++race->rounds == ROUNDS_TO_WIN ? RACE_QUICK_WON : RACE_NATIVE_TURN;
}
