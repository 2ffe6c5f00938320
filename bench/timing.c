/* The figures that are measured on the GPU. No time is recorded until its output has been checked. */
#include "subject.h"

#include "base/clock.h"
#include "base/file.h"
#include "device.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct trial {
    struct device device;
    const struct subject *subject;
    unsigned samples;
    uint32_t first_threads, run_threads;
    char *output, *reference;
};

/* A library context with the subject loaded in it. */
struct guest {
    ptxl_context *context;
    ptxl_module *module;
    struct contender contender;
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

static bool measure_native(struct trial *trial)
{
    static const enum figure first_results[] = {
        [BUILD_O3] = FIGURE_O3_FIRST, [BUILD_O0] = FIGURE_O0_FIRST, [BUILD_OFC] = FIGURE_OFC_FIRST};
    const struct subject *subject = trial->subject;
    for (enum build build = 0; build < BUILD_EXACT; build++) {
        double seconds;
        if (!subject->compile_seconds[build])
            continue;
        if (!time_image(trial, subject->cubins[build].bytes, &seconds))
            return false;
        subject->figures[first_results[build]] = subject->compile_seconds[build] + seconds;
    }

    struct contender native;
    bool sound = device_load(&trial->device, subject->cubins[BUILD_O3].bytes, &native) &&
                 time_runs(trial, &native, &subject->figures[FIGURE_NATIVE_RUN]);
    device_unload(&trial->device, &native);
    sound = sound && device_load(&trial->device, subject->cubins[BUILD_EXACT].bytes, &native) &&
            run_checked(trial, &native);
    device_unload(&trial->device, &native);
    if (sound)
        memcpy(trial->reference, trial->output, output_bytes(trial, trial->run_threads));
    return sound;
}

static void guest_release(struct guest *guest)
{
    ptxl_module_free(guest->module);
    ptxl_context_free(guest->context);
    *guest = (struct guest){.contender.engine = guest->contender.engine};
}

/* Starts afresh, so that nothing of an earlier sample is cached, not even its heap pages. */
static bool time_first_result(struct trial *trial, struct guest *guest, double *opening, double *seconds)
{
    struct device *device = &trial->device;
    const struct text *ptx = &trial->subject->ptx;
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_GPU, .no_cache = 1};
    ptxl_error *error = NULL;
    guest_release(guest);
    malloc_trim(0);
    if (!clear_output(trial, trial->first_threads))
        return false;

    double start = clock_seconds();
    if (!device_accept(device, ptxl_context_create(&options, &guest->context, &error), &error))
        return false;
    *opening = clock_seconds() - start;

    start = clock_seconds();
    ptxl_status status = ptxl_module_load(guest->context, ptx->bytes, ptx->size, NULL, &guest->module, &error);
    if (!status)
        status = ptxl_module_find_kernel(guest->module, SUITE_KERNEL, &guest->contender.kernel, &error);
    bool sound = device_accept(device, status, &error) && device_run(device, &guest->contender, trial->first_threads);
    *seconds = clock_seconds() - start;
    return sound && check_output(trial, &guest->contender, trial->first_threads);
}

static bool measure_interp(struct trial *trial)
{
    double *figures = trial->subject->figures, openings[MAX_SAMPLES], samples[MAX_SAMPLES];
    struct guest guest = {.contender.engine = PTXL_ENGINE_INTERP};
    bool sound = true;
    for (unsigned i = 0; sound && i < trial->samples; i++)
        sound = time_first_result(trial, &guest, &openings[i], &samples[i]);
    sound = sound && time_runs(trial, &guest.contender, &figures[FIGURE_INTERP_RUN]);
    guest_release(&guest);
    if (!sound)
        return false;
    figures[FIGURE_INTERP_OPEN] = median(openings, trial->samples);
    figures[FIGURE_INTERP_FIRST] = median(samples, trial->samples);

    double fastest = figures[FIGURE_O3_FIRST];
    for (enum figure other = FIGURE_O0_FIRST; other <= FIGURE_OFC_FIRST; other++)
        if (figures[other])
            fastest = fmin(fastest, figures[other]);
    figures[FIGURE_VERSUS_FASTEST] = fastest / figures[FIGURE_INTERP_FIRST];
    figures[FIGURE_VERSUS_JIT] = figures[FIGURE_JIT_FIRST] / figures[FIGURE_INTERP_FIRST];
    figures[FIGURE_SLOWDOWN] = figures[FIGURE_INTERP_RUN] / figures[FIGURE_NATIVE_RUN];
    return true;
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
        if (!subject->cubins[BUILD_O3].size || !subject->cubins[BUILD_EXACT].size)
            continue;
        progress_begin("timing", subject->workload->name);
        if (!measure_native(&trial) || !measure_interp(&trial))
            sound = !report_error(EXIT_FAILED, subject->workload->name, "%s", trial.device.diagnostic.message);
    }
    progress_end();
    trial_close(&trial);
    return sound;
}
