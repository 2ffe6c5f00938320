/* Where one engine overtakes another as launches add up, and how near `auto` stays to the best of them. */
#include "crossover.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "device.h"
#include "subject.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Times are taken after 1, 3, 10, 30 and so on launches. The first few are short enough to need a median. */
static const uint32_t counts[] = {1, 3, 10, 30, 100, 300, 1000, 3000, 10000, 30000, 100000};
enum { POINTS = COUNT_OF(counts), EARLY_POINTS = 5, MOST_THREADS = 1 << 16 };

enum entrant { NATIVE, QUICK, INTERP, AUTO, ENTRANTS };
static const ptxl_engine engines[ENTRANTS] = {PTXL_ENGINE_NATIVE, PTXL_ENGINE_QUICK, PTXL_ENGINE_INTERP,
                                              PTXL_ENGINE_AUTO};

static const struct course {
    const char *name;
    generator *generate;
    uint32_t size, threads;
} courses[] = {
    {"small", generate_tape, 100, SUITE_BLOCK},
    {"medium", generate_tape, 2000, MOST_THREADS},
    {"large", generate_shapes, 8000, MOST_THREADS},
};

struct contest {
    struct device device;
    const struct course *course;
    struct text ptx;
    float reference[MOST_THREADS], output[MOST_THREADS];
    double seconds[ENTRANTS][POINTS]; /* Infinite where the engine was stopped as hopeless. */
};

static bool check_output(struct contest *contest, enum entrant entrant)
{
    size_t bytes = contest->course->threads * sizeof(float);
    return device_read(&contest->device, entrant == NATIVE ? contest->reference : contest->output, bytes) &&
           (entrant == NATIVE || memcmp(contest->reference, contest->output, bytes) == 0 ||
            !fail(&contest->device.diagnostic, PTXL_ERROR_FAULT, "%s differs from native",
                  ptxl_engine_name(engines[entrant])));
}

/* From text, in a new context with no cache. It waits for each launch, and stops once `patience` has passed. */
static bool run(struct contest *contest, enum entrant entrant, size_t points, double patience, double *seconds)
{
    struct device *device = &contest->device;
    struct guest guest = {.contender.engine = engines[entrant]};
    double opening;
    bool sound = device_clear(device, sizeof contest->output) && guest_open(device, &guest, &opening);
    double start = clock_seconds();
    sound = sound && guest_load(device, &guest, &contest->ptx);
    uint32_t launches = 0;
    for (size_t point = 0; point < points; point++) {
        for (; sound && launches < counts[point] && clock_seconds() - start < patience; launches++)
            sound = device_run(device, &guest.contender, contest->course->threads);
        seconds[point] = launches == counts[point] ? clock_seconds() - start : INFINITY;
    }
    sound = sound && check_output(contest, entrant);
    guest_release(&guest);
    return sound;
}

static double best_single(const struct contest *contest, size_t point)
{
    return fmin(contest->seconds[NATIVE][point], fmin(contest->seconds[QUICK][point], contest->seconds[INTERP][point]));
}

static bool time_entrant(struct contest *contest, enum entrant entrant, size_t points, unsigned samples)
{
    double *seconds = contest->seconds[entrant], early[EARLY_POINTS][MAX_SAMPLES], sample[EARLY_POINTS];
    double rival = fmin(contest->seconds[NATIVE][points - 1], contest->seconds[QUICK][points - 1]);
    if (!run(contest, entrant, points, entrant == INTERP ? rival : INFINITY, seconds))
        return false;
    if (entrant == NATIVE)
        return true;
    for (unsigned i = 0; i < samples; i++) {
        if (!run(contest, entrant, EARLY_POINTS, INFINITY, sample))
            return false;
        for (size_t point = 0; point < EARLY_POINTS; point++)
            early[point][i] = sample[point];
    }
    for (size_t point = 0; point < EARLY_POINTS; point++)
        seconds[point] = median(early[point], samples);
    return true;
}

/* Adds the first count from which `entrant` stays ahead of `other`, if there is one. */
static void add_crossover(const struct contest *contest, enum entrant entrant, enum entrant other, size_t points,
                          struct results *results)
{
    size_t first = points;
    while (first && contest->seconds[entrant][first - 1] < contest->seconds[other][first - 1])
        first--;
    if (first < points)
        figures_add_named(results, counts[first], "auto.%s_overtakes_%s.%s", ptxl_engine_name(engines[entrant]),
                          ptxl_engine_name(engines[other]), contest->course->name);
}

/* Gives the worst ratio. */
static double add_figures(const struct contest *contest, size_t points, struct results *results)
{
    double worst = 0;
    add_crossover(contest, QUICK, INTERP, points, results);
    add_crossover(contest, NATIVE, QUICK, points, results);
    for (size_t point = 0; point < points; point++) {
        double ratio = contest->seconds[AUTO][point] / best_single(contest, point);
        figures_add_named(results, ratio, "auto.over_best_at_%u.%s", counts[point], contest->course->name);
        worst = fmax(worst, ratio);
    }
    return worst;
}

static bool hold_contests(struct contest *contest, size_t points, unsigned samples, struct results *results)
{
    double worst = 0;
    for (contest->course = courses; contest->course < courses + COUNT_OF(courses); contest->course++) {
        progress_begin("timing auto on", contest->course->name);
        text_release(&contest->ptx);
        contest->course->generate(&contest->ptx, contest->course->size, SUITE_SEED);
        if (contest->ptx.failed)
            return !fail_memory(&contest->device.diagnostic);
        for (enum entrant entrant = 0; entrant < ENTRANTS; entrant++)
            if (!time_entrant(contest, entrant, points, samples))
                return false;
        worst = fmax(worst, add_figures(contest, points, results));
    }
    figures_add(results, "auto.worst_over_best", worst);
    return true;
}

bool measure_crossovers(bool brief, unsigned samples, struct results *results)
{
    struct contest *contest = calloc(1, sizeof *contest);
    if (!contest)
        return !report_no_memory();
    bool sound = device_open(&contest->device, MOST_THREADS);
    if (sound) {
        sound = hold_contests(contest, brief ? EARLY_POINTS : POINTS, samples, results);
        progress_end();
        device_close(&contest->device);
    }
    if (!sound)
        report_error(EXIT_FAILED, "auto", "%s", contest->device.diagnostic.message);
    text_release(&contest->ptx);
    free(contest);
    return sound;
}
