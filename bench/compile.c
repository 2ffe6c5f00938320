/* Runs NVIDIA's compilers on the suite, and keeps in the work directory what need not be made again. */
#include "subject.h"

#include "base/file.h"
#include "data/output.h"
#include "jobs.h"
#include "terminal/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static const struct {
    const char *name;
    const char *option;
    unsigned memory_per_byte; /* Of PTX, on the hungriest workload. */
} builds[BUILD_COUNT] = {
    [BUILD_O3] = {"O3", "-O3", 300},
    [BUILD_O0] = {"O0", "-O0", 1600},
    [BUILD_OFC] = {"Ofc", "-Ofc=max", 1600},
    [BUILD_EXACT] = {"exact", "--fmad=false", 300},
};

/* The suite's CUDA sources are compiled for the oldest GPU that we support, so their PTX is the same everywhere. */
static const char virtual_architecture[] = "-arch=compute_75";

/* Quick is compared with the run times of ptxas's fast modes, so they get this long even when they lose. */
enum { PATIENCE_SECONDS = 30 };

enum { MAX_JOBS = SUITE_WORKLOADS * (BUILD_COUNT + 1) };

struct batch {
    struct job jobs[MAX_JOBS];
    char paths[MAX_JOBS][PATH_MAX]; /* Where each output is to be kept; "" for nowhere. */
    size_t count;
};

/* The name holds a hash of the input and of the compiler's version, so a stale file is never used. */
static void name_kept_file(const struct session *session, const struct job *job, uint32_t version,
                           const char *extension, char path[PATH_MAX])
{
    uint64_t hash = XXH3_64bits_withSeed(job->input->bytes, job->input->size, version);
    if (!session->directory ||
        !path_format(path, "%s/%s-%016" PRIx64 ".%s", session->directory, job->name, hash, extension))
        path[0] = '\0';
}

static bool recall(const char *path, struct text *text)
{
    if (path[0] && !file_read(path, SIZE_MAX, text) && text->size)
        return true;
    text_release(text);
    return false;
}

static bool run_batch(const char *activity, struct batch *batch)
{
    bool sound = jobs_run(activity, batch->jobs, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        const struct job *job = &batch->jobs[i];
        if (job->state == JOB_OVERTAKEN)
            recall(batch->paths[i], job->output);
        struct output_part part = {job->output->bytes, job->output->size};
        struct diagnostic diagnostic;
        if (job->state == JOB_FINISHED && batch->paths[i][0] && output_write(batch->paths[i], &part, 1, &diagnostic)) {
            report_error(EXIT_FAILED, batch->paths[i], "%s", diagnostic.message);
            sound = false;
        }
    }
    return sound;
}

static bool plan_ptx(const struct session *session, struct subject *subject, struct text *source, struct batch *batch)
{
    const struct workload *workload = subject->workload;
    struct text *generated = workload->language == PTXL_LANGUAGE_PTX ? &subject->ptx : source;
    workload->generate(generated, workload->size, SUITE_SEED);
    if (generated->failed) {
        text_release(generated);
        return !report_no_memory();
    }
    if (generated == &subject->ptx)
        return true;
    if (!session->tools.nvcc_path)
        return !report_error(EXIT_FAILED, workload->name, "nvcc was not found; see `ptxlab doctor`");

    struct job *job = &batch->jobs[batch->count];
    *job = (struct job){
        .command = {session->tools.nvcc_path, "-x", "cu", "-ptx", virtual_architecture, JOB_INPUT, "-o", JOB_OUTPUT},
        .input = source,
        .output = &subject->ptx};
    snprintf(job->name, sizeof job->name, "%s", workload->name);
    name_kept_file(session, job, session->tools.nvcc_version, "ptx", batch->paths[batch->count]);
    batch->count += !recall(batch->paths[batch->count], job->output);
    return true;
}

bool make_ptx(struct session *session)
{
    struct batch batch = {0};
    struct text sources[SUITE_WORKLOADS] = {0};
    bool sound = true;
    for (size_t i = 0; i < session->count; i++)
        sound &= plan_ptx(session, &session->subjects[i], &sources[i], &batch);
    sound &= run_batch("running nvcc", &batch);
    for (size_t i = 0; i < session->count; i++)
        text_release(&sources[i]);
    return sound;
}

/* ptxas 13.0 gives branchy wrong bits at -O1 and -O3. At -O0 it agrees with the same source built for the host. */
static bool is_miscompiled(const struct workload *workload)
{
    return workload->generate == generate_branchy;
}

/* Returns the job, or NULL if a kept cubin will do. */
static struct job *plan_cubin(const struct session *session, struct subject *subject, enum build build,
                              const char *architecture, bool timed, struct batch *batch)
{
    bool needed = build == BUILD_O3 || build == BUILD_EXACT || (build == BUILD_OFC && session->quick);
    if (!needed && !timed)
        return NULL;
    bool unoptimized = build == BUILD_EXACT && is_miscompiled(subject->workload);
    struct job *job = &batch->jobs[batch->count];
    *job = (struct job){.command = {session->tools.ptxas_path, "-arch", architecture, builds[build].option, JOB_INPUT,
                                    "-o", JOB_OUTPUT, unoptimized ? "-O0" : NULL},
                        .input = &subject->ptx,
                        .output = &subject->cubins[build],
                        .memory_bytes = subject->ptx.size * builds[build].memory_per_byte,
                        .race = timed ? subject : NULL,
                        .only_if_first = !needed,
                        .grace_seconds = session->quick ? PATIENCE_SECONDS : 0};
    snprintf(job->name, sizeof job->name, "%s-%s-%s%s", subject->workload->name, architecture, builds[build].name,
             unoptimized ? "-O0" : "");
    char *path = batch->paths[batch->count];
    if (needed)
        name_kept_file(session, job, session->tools.ptxas_version, "cubin", path);
    if (!timed && recall(path, job->output)) {
        path[0] = '\0';
        return NULL;
    }
    /* A kept -Ofc max cubin gives the run time if this compile, which may take minutes, loses its race. */
    job->only_if_first |= build == BUILD_OFC && path[0] && access(path, R_OK) == 0;
    batch->count++;
    return job;
}

static void plan_jit(const struct subject *subject, struct text *answer, struct batch *batch)
{
    struct job *job = &batch->jobs[batch->count++];
    *job = (struct job){.function = measure_jit,
                        .argument = subject,
                        .output = answer,
                        .memory_bytes = subject->ptx.size * builds[BUILD_O3].memory_per_byte};
    snprintf(job->name, sizeof job->name, "%s-jit", subject->workload->name);
}

/* The largest first, since it sets the length of the run. Returns how many have PTX. */
static size_t order_by_size(struct session *session, struct subject **order)
{
    size_t count = 0;
    for (struct subject *subject = session->subjects; subject < session->subjects + session->count; subject++) {
        if (!subject->ptx.size)
            continue;
        size_t place = count++;
        for (; place && order[place - 1]->ptx.size < subject->ptx.size; place--)
            order[place] = order[place - 1];
        order[place] = subject;
    }
    return count;
}

bool make_cubins(struct session *session, const char *architecture, bool baselines)
{
    if (!session->tools.ptxas_path)
        return !report_error(EXIT_FAILED, NULL, "ptxas was not found; see `ptxlab doctor`");
    struct subject *order[SUITE_WORKLOADS];
    struct text answers[SUITE_WORKLOADS] = {0};
    const struct job *compiles[SUITE_WORKLOADS][BUILD_COUNT];
    struct batch batch = {0};
    size_t count = order_by_size(session, order);
    for (size_t i = 0; i < count; i++) {
        if (baselines)
            plan_jit(order[i], &answers[i], &batch);
        for (enum build build = 0; build < BUILD_COUNT; build++)
            compiles[i][build] =
                plan_cubin(session, order[i], build, architecture, baselines && build != BUILD_EXACT, &batch);
    }

    bool sound = run_batch("running NVIDIA's compilers", &batch);

    for (size_t i = 0; i < count; i++) {
        for (enum build build = 0; build < BUILD_COUNT; build++) {
            const struct job *job = compiles[i][build];
            if (job && job->race && job->state == JOB_FINISHED)
                order[i]->compile_seconds[build] = job->seconds;
        }
        order[i]->figures[FIGURE_O3_COMPILE] = order[i]->compile_seconds[BUILD_O3];
        if (answers[i].size == 2 * sizeof(double))
            memcpy(&order[i]->figures[FIGURE_JIT_FIRST], answers[i].bytes + sizeof(double), sizeof(double));
        text_release(&answers[i]);
    }
    return sound;
}
