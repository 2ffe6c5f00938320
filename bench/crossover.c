/* Where one engine overtakes another as launches add up, and how near `auto` stays to the best of them. */
#include "crossover.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "device.h"
#include "subject.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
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
    double parse_seconds;
    /* In the latest run, and then in auto's longest: the first launch that each engine took, or 0. */
    uint32_t arrivals[PTXL_ENGINE_QUICK + 1], moves[PTXL_ENGINE_QUICK + 1];
};

static bool check_output(struct contest *contest, enum entrant entrant)
{
    size_t bytes = contest->course->threads * sizeof(float);
    return device_read(&contest->device, entrant == NATIVE ? contest->reference : contest->output, bytes) &&
           (entrant == NATIVE || memcmp(contest->reference, contest->output, bytes) == 0 ||
            !fail(&contest->device.diagnostic, PTXL_ERROR_FAULT, "%s differs from native",
                  ptxl_engine_name(engines[entrant])));
}

/* malloc_trim spares the top of the heap that the last context's second thread used, and the next would inherit those
 * pages, which no single engine does. A thread that inherits the heap can free them below a block that it keeps. */
static void *trim_inherited_heap(void *unused)
{
    enum { BLOCKS = 256, BLOCK_BYTES = 64 << 10 };
    void *volatile blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(BLOCK_BYTES);
    for (size_t i = 0; i < BLOCKS - 1; i++)
        free(blocks[i]);
    malloc_trim(0);
    free(blocks[BLOCKS - 1]);
    return unused;
}

static bool forget_heap_pages(struct device *device)
{
    pthread_t thread;
    int result = pthread_create(&thread, NULL, trim_inherited_heap, NULL);
    if (result)
        return !fail(&device->diagnostic, PTXL_ERROR_SYSTEM, "cannot start a thread: %s", strerror(result));
    pthread_join(thread, NULL);
    return true;
}

/* From text, in a new context with no cache. It waits for each launch, and stops once `patience` has passed. */
static bool run(struct contest *contest, enum entrant entrant, size_t points, double patience, double *seconds)
{
    struct device *device = &contest->device;
    struct guest guest = {.contender.engine = engines[entrant]};
    double opening;
    bool sound = forget_heap_pages(device) && device_clear(device, sizeof contest->output) &&
                 guest_open(device, &guest, &opening);
    double start = clock_seconds();
    sound = sound && guest_load(device, &guest, &contest->ptx);
    contest->parse_seconds = clock_seconds() - start;
    memset(contest->arrivals, 0, sizeof contest->arrivals);
    uint32_t launches = 0;
    for (size_t point = 0; point < points; point++) {
        for (; sound && launches < counts[point] && clock_seconds() - start < patience; launches++) {
            sound = device_run(device, &guest.contender, contest->course->threads);
            if (!contest->arrivals[device->taken])
                contest->arrivals[device->taken] = launches + 1;
        }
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

static bool time_long_runs(struct contest *contest, size_t points)
{
    for (enum entrant entrant = 0; entrant < ENTRANTS; entrant++) {
        double rival = fmin(contest->seconds[NATIVE][points - 1], contest->seconds[QUICK][points - 1]);
        if (!run(contest, entrant, points, entrant == INTERP ? rival : INFINITY, contest->seconds[entrant]))
            return false;
    }
    memcpy(contest->moves, contest->arrivals, sizeof contest->moves);
    return true;
}

/* The entrants take turns, since a host's speed drifts by more than they differ. */
static bool time_early_points(struct contest *contest, unsigned samples)
{
    double early[ENTRANTS][EARLY_POINTS][MAX_SAMPLES], parses[MAX_SAMPLES], sample[EARLY_POINTS];
    for (unsigned i = 0; i < samples; i++) {
        for (enum entrant entrant = QUICK; entrant < ENTRANTS; entrant++) {
            if (!run(contest, entrant, EARLY_POINTS, INFINITY, sample))
                return false;
            for (size_t point = 0; point < EARLY_POINTS; point++)
                early[entrant][point][i] = sample[point];
        }
        parses[i] = contest->parse_seconds;
    }
    for (enum entrant entrant = QUICK; entrant < ENTRANTS; entrant++)
        for (size_t point = 0; point < EARLY_POINTS; point++)
            contest->seconds[entrant][point] = median(early[entrant][point], samples);
    contest->parse_seconds = median(parses, samples);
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

/* What the rates in runtime/estimate.c are taken from, and where they made `auto` change engine. */
static void add_costs(const struct contest *contest, struct results *results)
{
    const char *course = contest->course->name;
    figures_add_named(results, contest->parse_seconds * 1e6, "auto.parse_us.%s", course);
    for (enum entrant entrant = QUICK; entrant <= INTERP; entrant++) {
        const double *seconds = contest->seconds[entrant];
        const char *name = ptxl_engine_name(engines[entrant]);
        double each = (seconds[EARLY_POINTS - 1] - seconds[0]) / (counts[EARLY_POINTS - 1] - counts[0]);
        figures_add_named(results, seconds[0] * 1e6, "auto.%s_first_us.%s", name, course);
        figures_add_named(results, each * 1e6, "auto.%s_next_us.%s", name, course);
    }
    for (enum entrant entrant = NATIVE; entrant <= QUICK; entrant++)
        if (contest->moves[engines[entrant]])
            figures_add_named(results, contest->moves[engines[entrant]], "auto.moves_to_%s.%s",
                              ptxl_engine_name(engines[entrant]), course);
}

/* Gives the worst ratio. */
static double add_figures(const struct contest *contest, size_t points, struct results *results)
{
    double worst = 0;
    add_costs(contest, results);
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
        if (!time_long_runs(contest, points) || !time_early_points(contest, samples))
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
