/* The figures that are measured on the GPU. No time is recorded until its output has been checked. */
#include "subject.h"

#include "base/clock.h"
#include "base/file.h"
#include "device.h"
#include "exec.h"
#include "quick/quick.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct trial {
    struct device device;
    const struct subject *subject;
    unsigned samples;
    uint32_t first_threads, run_threads;
    char *output, *reference;
};

static bool trial_open(struct trial *trial)
{
    if (!device_open(&trial->device, trial->run_threads))
        return false;
    const size_t bytes = sizeof(uint64_t) * trial->run_threads;
    trial->output = malloc(2 * bytes);
    if (!trial->output) {
        device_close(&trial->device);
        return !fail_memory(&trial->device.diagnostic);
    }
    trial->reference = trial->output + bytes;
    return true;
}

static void trial_close(struct trial *trial)
{
    free(trial->output);
    device_close(&trial->device);
}

static size_t output_bytes(const struct trial *trial, uint32_t threads)
{
    return threads * workload_element_size(trial->subject->workload);
}

static bool clear_output(struct trial *trial, uint32_t threads)
{
    return device_clear(&trial->device, output_bytes(trial, threads));
}

/* NVIDIA's usual builds fuse multiplies and adds, so they are held only to a sound output, and ours to exact bits. */
static bool check_output(struct trial *trial, const struct contender *contender, uint32_t threads)
{
    struct diagnostic *diagnostic = &trial->device.diagnostic;
    if (!device_read(&trial->device, trial->output, output_bytes(trial, threads)))
        return false;
    if (contender->function) {
        const char *flaw = workload_output_flaw(trial->subject->workload, trial->output, threads);
        return !flaw || !fail(diagnostic, PTXL_ERROR_FAULT, "native's output %s", flaw);
    }
    size_t size = output_bytes(trial, 1);
    uint32_t wrong = 0, first = 0;
    for (uint32_t thread = threads; thread--;)
        if (memcmp(trial->output + thread * size, trial->reference + thread * size, size) != 0) {
            wrong++;
            first = thread;
        }
    return !wrong || !fail(diagnostic, PTXL_ERROR_FAULT, "%s differs from native in %u of %u threads, first in %u",
                           ptxl_engine_name(contender->engine), wrong, threads, first);
}

static bool run_checked(struct trial *trial, const struct contender *contender)
{
    return clear_output(trial, trial->run_threads) && device_run(&trial->device, contender, trial->run_threads) &&
           check_output(trial, contender, trial->run_threads);
}

static bool time_runs(struct trial *trial, const struct contender *contender, double *figure)
{
    double samples[MAX_SAMPLES];
    bool sound = run_checked(trial, contender) && clear_output(trial, trial->run_threads);
    for (unsigned i = 0; sound && i < trial->samples; i++)
        sound = device_time(&trial->device, contender, trial->run_threads, &samples[i]);
    sound = sound && check_output(trial, contender, trial->run_threads);
    if (sound)
        *figure = median(samples, trial->samples);
    return sound;
}

/* Loads the image and launches it once. */
static bool time_image(struct trial *trial, const void *image, double *seconds)
{
    struct contender contender = {0};
    bool sound = clear_output(trial, trial->first_threads);
    double start = clock_seconds();
    sound = sound && device_load(&trial->device, image, &contender) &&
            device_run(&trial->device, &contender, trial->first_threads);
    *seconds = clock_seconds() - start;
    sound = sound && check_output(trial, &contender, trial->first_threads);
    device_unload(&trial->device, &contender);
    return sound;
}

bool measure_jit(const void *subject, int output)
{
    struct trial trial = {
        .subject = subject, .first_threads = FIRST_RESULT_THREADS, .run_threads = FIRST_RESULT_THREADS};
    double seconds = 0;
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    bool sound = trial_open(&trial);
    if (sound) {
        sound = !file_write_descriptor(output, &seconds, sizeof seconds) &&
                time_image(&trial, trial.subject->ptx.bytes, &seconds) &&
                !file_write_descriptor(output, &seconds, sizeof seconds);
        trial_close(&trial);
    }
    fputs(trial.device.diagnostic.message, stderr);
    return sound;
}

/* It fits a double, and is never 0. */
static double output_digest(const struct trial *trial)
{
    return (double)((XXH3_64bits(trial->output, output_bytes(trial, trial->run_threads)) >> 16) + 1);
}

static bool measure_build(struct trial *trial, enum build build)
{
    static const enum figure first_results[] = {FIGURE_O3_FIRST, FIGURE_O0_FIRST, FIGURE_OFC_FIRST};
    static const enum figure runs[] = {FIGURE_NATIVE_RUN, FIGURE_O0_RUN, FIGURE_OFC_RUN, FIGURE_EXACT_RUN};
    const struct subject *subject = trial->subject;
    double seconds;
    if (build != BUILD_EXACT && subject->compile_seconds[build]) {
        if (!time_image(trial, subject->cubins[build].bytes, &seconds))
            return false;
        subject->figures[first_results[build]] = subject->compile_seconds[build] + seconds;
    }
    struct contender native;
    bool sound = device_load(&trial->device, subject->cubins[build].bytes, &native) &&
                 time_runs(trial, &native, &subject->figures[runs[build]]);
    device_unload(&trial->device, &native);
    return sound;
}

static bool measure_native(struct trial *trial)
{
    for (enum build build = 0; build < BUILD_COUNT; build++)
        if (trial->subject->cubins[build].size && !measure_build(trial, build))
            return false;
    memcpy(trial->reference, trial->output, output_bytes(trial, trial->run_threads));
    trial->subject->figures[FIGURE_OUTPUT_DIGEST] = output_digest(trial);
    return true;
}

static bool start_afresh(struct trial *trial, struct guest *guest, double *opening)
{
    return clear_output(trial, trial->run_threads) && guest_open(&trial->device, guest, opening);
}

static bool load_subject(struct trial *trial, struct guest *guest)
{
    return guest_load(&trial->device, guest, &trial->subject->ptx);
}

static bool time_first_result(struct trial *trial, struct guest *guest, double *opening, double *seconds)
{
    if (!start_afresh(trial, guest, opening))
        return false;
    double start = clock_seconds();
    bool sound = load_subject(trial, guest) && device_run(&trial->device, &guest->contender, trial->first_threads);
    *seconds = clock_seconds() - start;
    return sound && check_output(trial, &guest->contender, trial->first_threads);
}

/* With stored baselines there is no native code. An output that has its digest serves as the reference. */
static bool recover_reference(struct trial *trial, struct guest *guest)
{
    size_t bytes = output_bytes(trial, trial->run_threads);
    double opening;
    if (!start_afresh(trial, guest, &opening) || !load_subject(trial, guest) ||
        !device_run(&trial->device, &guest->contender, trial->run_threads) ||
        !device_read(&trial->device, trial->output, bytes))
        return false;
    memcpy(trial->reference, trial->output, bytes);
    return output_digest(trial) == trial->subject->figures[FIGURE_OUTPUT_DIGEST] ||
           !fail(&trial->device.diagnostic, PTXL_ERROR_FAULT, "%s differs from the baseline's output",
                 ptxl_engine_name(guest->contender.engine));
}

struct engine_figures {
    ptxl_engine engine;
    enum figure open, first, run, versus_jit, versus_fastest, slowdown;
};

static const struct engine_figures interp_figures = {PTXL_ENGINE_INTERP, FIGURE_INTERP_OPEN, FIGURE_INTERP_FIRST,
                                                     FIGURE_INTERP_RUN,  FIGURE_VERSUS_JIT,  FIGURE_VERSUS_FASTEST,
                                                     FIGURE_SLOWDOWN};
static const struct engine_figures quick_figures = {
    PTXL_ENGINE_QUICK,       FIGURE_QUICK_OPEN,           FIGURE_QUICK_FIRST,   FIGURE_QUICK_RUN,
    FIGURE_QUICK_VERSUS_JIT, FIGURE_QUICK_VERSUS_FASTEST, FIGURE_QUICK_SLOWDOWN};

static double ratio(double dividend, double divisor)
{
    return divisor > 0 ? dividend / divisor : FIGURE_MISSING;
}

static bool measure_engine(struct trial *trial, const struct engine_figures *own, bool has_baselines)
{
    double *figures = trial->subject->figures, openings[MAX_SAMPLES], samples[MAX_SAMPLES];
    struct guest guest = {.contender.engine = own->engine};
    bool sound = !has_baselines || recover_reference(trial, &guest);
    for (unsigned i = 0; sound && i < trial->samples; i++)
        sound = time_first_result(trial, &guest, &openings[i], &samples[i]);
    sound = sound && time_runs(trial, &guest.contender, &figures[own->run]);
    guest_release(&guest);
    if (!sound)
        return false;
    figures[own->open] = median(openings, trial->samples);
    figures[own->first] = median(samples, trial->samples);

    double fastest = figures[FIGURE_O3_FIRST];
    for (enum figure other = FIGURE_O0_FIRST; other <= FIGURE_OFC_FIRST; other++)
        if (figures[other])
            fastest = fmin(fastest, figures[other]);
    figures[own->versus_fastest] = fastest / figures[own->first];
    figures[own->versus_jit] = figures[FIGURE_JIT_FIRST] / figures[own->first];
    figures[own->slowdown] = ratio(figures[own->run], figures[FIGURE_NATIVE_RUN]);
    if (own->engine == PTXL_ENGINE_QUICK) {
        figures[FIGURE_QUICK_OVER_OFC] = ratio(figures[own->run], figures[FIGURE_OFC_RUN]);
        figures[FIGURE_QUICK_VERSUS_PTXAS] = ratio(figures[FIGURE_O3_COMPILE], figures[FIGURE_QUICK_COMPILE]);
    }
    return true;
}

/* Launches on `auto` until it has had time to move to native code. */
static bool measure_curve(struct trial *trial, struct curve *curve)
{
    const double enough_seconds = 1.25 * trial->subject->figures[FIGURE_O3_FIRST];
    struct guest guest = {.contender.engine = PTXL_ENGINE_AUTO};
    double elapsed;
    bool sound = start_afresh(trial, &guest, &elapsed);
    double start = clock_seconds();
    sound = sound && load_subject(trial, &guest);
    size_t count = 0;
    elapsed = 0;
    for (uint32_t launches = 1; sound && count < MAX_CURVE_POINTS && elapsed < enough_seconds; launches++) {
        sound = device_run(&trial->device, &guest.contender, trial->run_threads);
        if (launches == 1U << count)
            elapsed = curve->seconds[count++] = clock_seconds() - start;
    }
    sound = sound && (!count || check_output(trial, &guest.contender, trial->run_threads));
    guest_release(&guest);
    curve->count = sound ? count : 0;
    return sound;
}

static bool measure_under_exec(struct trial *trial, bool has_baselines)
{
    struct guest guest = {.contender.engine =
                              trial->device.gpu.sm == QUICK_SM ? PTXL_ENGINE_QUICK : PTXL_ENGINE_INTERP};
    bool sound = !has_baselines || recover_reference(trial, &guest);
    guest_release(&guest);
    return sound && (measure_exec(trial->subject, trial->samples, trial->first_threads, trial->reference) ||
                     !fail(&trial->device.diagnostic, PTXL_ERROR_FAULT, "exec was not measured"));
}

static bool measure_subject(struct trial *trial, const struct session *session)
{
    struct curve *curve = session->curve;
    return (session->has_baselines || measure_native(trial)) &&
           (!session->interp || measure_engine(trial, &interp_figures, session->has_baselines)) &&
           (!session->quick || measure_engine(trial, &quick_figures, session->has_baselines)) &&
           (!session->exec || measure_under_exec(trial, session->has_baselines)) &&
           (!curve || strcmp(curve->workload, trial->subject->workload->name) != 0 || measure_curve(trial, curve));
}

bool measure_on_gpu(struct session *session, uint32_t first_result_threads, uint32_t run_threads)
{
    struct trial trial = {
        .samples = session->samples, .first_threads = first_result_threads, .run_threads = run_threads};
    if (!trial_open(&trial))
        return !report_error(EXIT_FAILED, NULL, "%s", trial.device.diagnostic.message);
    bool sound = true;
    for (size_t i = 0; i < session->count; i++) {
        const struct subject *subject = trial.subject = &session->subjects[i];
        if (session->has_baselines ? !subject->ptx.size
                                   : !subject->cubins[BUILD_O3].size || !subject->cubins[BUILD_EXACT].size)
            continue;
        progress_begin("timing", subject->workload->name);
        if (!measure_subject(&trial, session))
            sound = !report_error(EXIT_FAILED, subject->workload->name, "%s", trial.device.diagnostic.message);
    }
    progress_end();
    trial_close(&trial);
    return sound;
}
