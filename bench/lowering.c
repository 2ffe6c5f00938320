/* The figures that need no GPU: the time and memory that text takes to become bytecode. */
#include "subject.h"

#include "base/clock.h"
#include "base/file.h"
#include "interp/interp.h"
#include "jobs.h"
#include "ptx/ptx.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { GROWTH_FACTOR = 10, MEMORY_TEST_BYTES = 50 * 1000 * 1000 };

struct lowering {
    double seconds;
    double statements;
};

/* Like a loaded module, it keeps its copy of the text throughout. */
static ptxl_status lower(const struct text *ptx, struct lowering *lowering, struct diagnostic *diagnostic)
{
    struct text copy = {0};
    struct ir_module *module = NULL;
    *lowering = (struct lowering){0};
    /* Pages left from an earlier sample would spare this one its faults. */
    malloc_trim(0);
    double start = clock_seconds();
    ptxl_status status =
        ptx->failed ? fail_memory(diagnostic) : ptx_normalize(ptx->bytes, ptx->size, &copy, diagnostic);
    if (!status)
        status = ptx_parse(copy.bytes, copy.size, &module, diagnostic);
    for (uint32_t i = 0; !status && i < module->functions.count; i++) {
        lowering->statements += module->functions.items[i].instructions.count;
        if (module->functions.items[i].is_kernel)
            status = interp_lower_offline(module, i, SUITE_BLOCK, NULL, diagnostic);
    }
    lowering->seconds = clock_seconds() - start;
    ir_module_free(module);
    text_release(&copy);
    return status;
}

static bool time_lowering(const struct session *session, const char *name, const struct text *ptx,
                          struct lowering *lowering)
{
    double samples[MAX_SAMPLES];
    struct diagnostic diagnostic;
    for (unsigned i = 0; i < session->samples; i++) {
        if (lower(ptx, lowering, &diagnostic))
            return !report_error(EXIT_FAILED, name, "line %u: %s", diagnostic.line, diagnostic.message);
        samples[i] = lowering->seconds;
    }
    lowering->seconds = median(samples, session->samples);
    return true;
}

static double peak_resident_bytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return 1024.0 * (double)usage.ru_maxrss;
}

/* A job's function, because a fork's peak starts again from what is resident. */
static bool measure_memory(const void *argument, int output)
{
    const struct text *ptx = argument;
    struct lowering lowering;
    struct diagnostic diagnostic;
    double before = peak_resident_bytes();
    if (lower(ptx, &lowering, &diagnostic)) {
        fputs(diagnostic.message, stderr);
        return false;
    }
    double ratio = (peak_resident_bytes() - before) / (double)ptx->size;
    return !file_write_descriptor(output, &ratio, sizeof ratio);
}

static bool measure_scaling(const struct session *session, struct subject *subject, const struct lowering *small)
{
    const struct workload *workload = subject->workload;
    struct text ptx = {0};
    struct lowering large = {0};
    workload->generate(&ptx, workload->size * GROWTH_FACTOR, SUITE_SEED);
    double size_per_byte = workload->size * GROWTH_FACTOR / (double)ptx.size;
    bool sound = time_lowering(session, workload->name, &ptx, &large);
    text_release(&ptx);
    if (!sound)
        return false;
    subject->figures[FIGURE_GROWTH] =
        GROWTH_FACTOR * (large.seconds / large.statements) / (small->seconds / small->statements);

    workload->generate(&ptx, (uint32_t)(size_per_byte * MEMORY_TEST_BYTES), SUITE_SEED);
    malloc_trim(0);
    sound =
        job_call("measuring memory", measure_memory, &ptx, &subject->figures[FIGURE_MEMORY_PER_BYTE], sizeof(double));
    text_release(&ptx);
    return sound;
}

static bool measure_subject(const struct session *session, struct subject *subject)
{
    /* nvcc would need many minutes to write ten times as much. */
    bool scales = subject->workload->language == PTXL_LANGUAGE_PTX;
    if (!scales)
        subject->figures[FIGURE_GROWTH] = subject->figures[FIGURE_MEMORY_PER_BYTE] = FIGURE_NOT_APPLICABLE;
    struct lowering lowering = {0};
    if (!subject->ptx.size || !time_lowering(session, subject->workload->name, &subject->ptx, &lowering))
        return false;
    subject->figures[FIGURE_STATEMENTS] = lowering.statements;
    subject->figures[FIGURE_STATEMENTS_PER_SECOND] = lowering.statements / lowering.seconds;
    return !scales || measure_scaling(session, subject, &lowering);
}

bool measure_lowering(struct session *session)
{
    bool sound = true;
    for (size_t i = 0; i < session->count; i++) {
        progress_begin("lowering", session->subjects[i].workload->name);
        sound &= measure_subject(session, &session->subjects[i]);
    }
    progress_end();
    return sound;
}
