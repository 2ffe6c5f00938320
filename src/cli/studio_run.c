/* The studio's Run: one launch for its results, and then a few more for its time. */
#include "base/clock.h"
#include "base/numbers.h"
#include "cli/live.h"
#include "cli/studio.h"
#include "native/digest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LAUNCHES = 20, MOST_SHOWN_BYTES = 16 << 20 };
static const double timing_seconds = 0.2;

struct trial {
    struct job *job;
    struct run run;
    void **before; /* By argument: a buffer's bytes before the launch. */
};

static bool has_buffer(const struct argument *argument)
{
    return argument_is_buffer(argument) && argument->size;
}

/* NULL after a problem. */
static void *download(struct trial *trial, const struct argument *argument)
{
    void *bytes = malloc(argument->size);
    ptxl_error *error;
    if (!bytes)
        report_no_memory();
    else if (job_check(trial->job,
                       ptxl_memory_read(trial->run.context, bytes, argument->value, argument->size, NULL, &error),
                       &error))
        return bytes;
    free(bytes);
    return NULL;
}

static bool remember_buffers(struct trial *trial)
{
    if (!(trial->before = calloc(trial->run.argument_count + 1, sizeof *trial->before)))
        return !report_no_memory();
    for (size_t i = 0; i < trial->run.argument_count; i++)
        if (has_buffer(&trial->run.arguments[i]) && !(trial->before[i] = download(trial, &trial->run.arguments[i])))
            return false;
    return true;
}

static bool launch(struct trial *trial, double *seconds)
{
    struct run *run = &trial->run;
    ptxl_error *error;
    double start = clock_seconds();
    ptxl_status status = ptxl_launch(run->kernel, &run->launch, run->values, &run->engine, &error);
    if (!status)
        status = ptxl_synchronize(run->context, NULL, &error);
    *seconds = clock_seconds() - start;
    trial->job->retires |= status && ptxl_context_device(run->context) == PTXL_DEVICE_GPU;
    return job_check(trial->job, status, &error);
}

static bool save(struct argument *argument, const void *bytes)
{
    struct diagnostic diagnostic;
    memcpy(argument->buffer.bytes, bytes, argument->size);
    return !buffer_save(&argument->buffer, argument->output, &diagnostic) ||
           !report_error(EXIT_FAILED, argument->output, "%s", diagnostic.message);
}

/* Each output, and any other buffer that the kernel changed. Their first bytes are the payload. */
static bool give_outputs(struct trial *trial)
{
    json_t *outputs = json_array();
    bool sound = true;
    for (size_t i = 0; sound && i < trial->run.argument_count; i++) {
        struct argument *argument = &trial->run.arguments[i];
        void *bytes = has_buffer(argument) ? download(trial, argument) : NULL;
        sound = bytes || !has_buffer(argument);
        if (bytes && (argument->form >= ARGUMENT_OUT || memcmp(bytes, trial->before[i], argument->size) != 0)) {
            char digest[DIGEST_TEXT_SIZE];
            digest_format(digest_of(bytes, argument->size), digest);
            text_append(&trial->job->payload, bytes, MIN(argument->size, MOST_SHOWN_BYTES));
            json_array_append_new(
                outputs, json_pack("{sI ss sI sI ss}", "index", (json_int_t)i, "type",
                                   argument->type ? argument->type->name : "u8", "size", (json_int_t)argument->size,
                                   "shown", (json_int_t)MIN(argument->size, MOST_SHOWN_BYTES), "digest", digest));
            sound = !argument->output || save(argument, bytes);
        }
        free(bytes);
    }
    job_give(trial->job, "outputs", outputs);
    return sound;
}

static bool restore_buffers(struct trial *trial)
{
    ptxl_error *error;
    for (size_t i = 0; i < trial->run.argument_count; i++) {
        const struct argument *argument = &trial->run.arguments[i];
        if (trial->before[i] && !job_check(trial->job,
                                           ptxl_memory_write(trial->run.context, argument->value, trial->before[i],
                                                             argument->size, NULL, &error),
                                           &error))
            return false;
    }
    return true;
}

/* Each launch starts from the same buffers, and what it prints is dropped. */
static void give_best_time(struct trial *trial, double best)
{
    int launches = 1, nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC), output = dup(STDOUT_FILENO);
    fflush(stdout);
    bool repeats = !trial->run.live && nowhere >= 0 && output >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0;
    for (double end = clock_seconds() + timing_seconds, seconds;
         repeats && launches < MOST_LAUNCHES && clock_seconds() + best < end; launches++) {
        if (!restore_buffers(trial) || !launch(trial, &seconds))
            break;
        best = MIN(best, seconds);
    }
    fflush(stdout);
    if (repeats)
        dup2(output, STDOUT_FILENO);
    file_close(nowhere);
    file_close(output);
    job_give(trial->job, "launches", json_integer(launches));
    job_give(trial->job, "seconds", json_real(best));
}

static void run_trial(struct trial *trial)
{
    struct run *run = &trial->run;
    ptxl_error *error;
    if (run_set_up(run) || !remember_buffers(trial))
        return;
    double start = clock_seconds(), seconds;
    if (!job_check(trial->job, ptxl_prepare(run->kernel, &run->launch, &run->engine, &error), &error))
        return;
    job_give(trial->job, "prepareSeconds", json_real(clock_seconds() - start));
    if (!live_begin(run) && !live_end(run, launch(trial, &seconds) ? EXIT_DONE : EXIT_FAILED) && give_outputs(trial))
        give_best_time(trial, seconds);
}

void studio_run(struct job *job)
{
    struct options options;
    struct trial trial = {.job = job};
    if (studio_prepare_run(job, &options, &trial.run))
        run_trial(&trial);
    for (size_t i = 0; trial.before && i < trial.run.argument_count; i++)
        free(trial.before[i]);
    free((void *)trial.before);
    /* Releasing would wait for a kernel that may never end. */
    if (job->retires)
        return;
    run_release(&trial.run);
    options_release(&options);
}
