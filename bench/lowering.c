/* The figures that need no GPU: the time and memory that text takes to become bytecode or a cubin. */
#include "subject.h"

#include "base/clock.h"
#include "base/file.h"
#include "interp/interp.h"
#include "jobs.h"
#include "ptx/ptx.h"
#include "quick/image.h"
#include "sass/table.h"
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
    struct quick_statistics statistics;
    uint32_t registers;
};

/* An engine's way from the IR to its code, and the figures that it gives. */
struct back_end {
    ptxl_status (*run)(const struct ir_module *module, uint32_t kernel, struct lowering *lowering,
                       struct diagnostic *diagnostic);
    enum figure statements_per_second, memory_per_byte, growth;
};

struct task {
    const struct back_end *back_end;
    const struct text *ptx;
};

static ptxl_status make_bytecode(const struct ir_module *module, uint32_t kernel, struct lowering *lowering,
                                 struct diagnostic *diagnostic)
{
    (void)lowering;
    return interp_lower_offline(module, kernel, SUITE_BLOCK, NULL, diagnostic);
}

static ptxl_status make_cubin(const struct ir_module *module, uint32_t kernel, struct lowering *lowering,
                              struct diagnostic *diagnostic)
{
    struct ir_layout layout;
    ptxl_status status = ir_layout_kernel(module, kernel, &layout, diagnostic);
    if (status)
        return status;
    struct cubin cubin = {0};
    struct text file = {0};
    uint64_t *addresses = calloc(module->variables.count + (size_t)1, sizeof *addresses);
    status = addresses ? quick_image_for_launch(&(struct engine_kernel){module, kernel, &layout, addresses, 0},
                                                &(struct quick_options){.block_threads = SUITE_BLOCK}, &cubin,
                                                &lowering->statistics, diagnostic)
                       : fail_memory(diagnostic);
    if (!status) {
        lowering->registers = cubin.functions.items[0].registers;
        status = cubin_write(&cubin, &file, diagnostic);
    }
    text_release(&file);
    cubin_release(&cubin);
    free(addresses);
    ir_layout_release(&layout);
    return status;
}

static const struct back_end interp = {make_bytecode, FIGURE_STATEMENTS_PER_SECOND, FIGURE_MEMORY_PER_BYTE,
                                       FIGURE_GROWTH};
static const struct back_end quick = {make_cubin, FIGURE_QUICK_STATEMENTS_PER_SECOND, FIGURE_QUICK_MEMORY_PER_BYTE,
                                      FIGURE_QUICK_GROWTH};

/* Like a loaded module, it keeps its copy of the text throughout. */
static ptxl_status lower(struct task task, struct lowering *lowering, struct diagnostic *diagnostic)
{
    const struct text *ptx = task.ptx;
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
            status = task.back_end->run(module, i, lowering, diagnostic);
    }
    lowering->seconds = clock_seconds() - start;
    ir_module_free(module);
    text_release(&copy);
    return status;
}

static bool time_lowering(const struct session *session, const char *name, struct task task, struct lowering *lowering)
{
    double samples[MAX_SAMPLES];
    struct diagnostic diagnostic;
    for (unsigned i = 0; i < session->samples; i++) {
        if (lower(task, lowering, &diagnostic))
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
    const struct task *task = argument;
    struct lowering lowering;
    struct diagnostic diagnostic;
    double before = peak_resident_bytes();
    if (lower(*task, &lowering, &diagnostic)) {
        fputs(diagnostic.message, stderr);
        return false;
    }
    double ratio = (peak_resident_bytes() - before) / (double)task->ptx->size;
    return !file_write_descriptor(output, &ratio, sizeof ratio);
}

static bool measure_scaling(const struct session *session, struct subject *subject, const struct back_end *back_end,
                            const struct lowering *small)
{
    const struct workload *workload = subject->workload;
    struct text ptx = {0};
    struct task task = {back_end, &ptx};
    struct lowering large = {0};
    workload->generate(&ptx, workload->size * GROWTH_FACTOR, SUITE_SEED);
    double size_per_byte = workload->size * GROWTH_FACTOR / (double)ptx.size;
    bool sound = time_lowering(session, workload->name, task, &large);
    text_release(&ptx);
    if (!sound)
        return false;
    subject->figures[back_end->growth] =
        GROWTH_FACTOR * (large.seconds / large.statements) / (small->seconds / small->statements);

    workload->generate(&ptx, (uint32_t)(size_per_byte * MEMORY_TEST_BYTES), SUITE_SEED);
    malloc_trim(0);
    sound = job_call("measuring memory", measure_memory, &task, &subject->figures[back_end->memory_per_byte],
                     sizeof(double));
    text_release(&ptx);
    return sound;
}

static bool measure_subject(const struct session *session, struct subject *subject, const struct back_end *back_end,
                            bool scaling)
{
    /* nvcc would need many minutes to write ten times as much. */
    bool scales = subject->workload->language == PTXL_LANGUAGE_PTX;
    if (!scales)
        subject->figures[back_end->growth] = subject->figures[back_end->memory_per_byte] = FIGURE_NOT_APPLICABLE;
    struct lowering lowering = {0};
    if (!subject->ptx.size ||
        !time_lowering(session, subject->workload->name, (struct task){back_end, &subject->ptx}, &lowering))
        return false;
    subject->figures[FIGURE_STATEMENTS] = lowering.statements;
    subject->figures[back_end->statements_per_second] = lowering.statements / lowering.seconds;
    if (back_end == &quick) {
        subject->figures[FIGURE_QUICK_COMPILE] = lowering.seconds;
        subject->figures[FIGURE_QUICK_INSTRUCTIONS] = lowering.statistics.instructions;
        subject->figures[FIGURE_QUICK_SPILLS] = lowering.statistics.spill_loads + lowering.statistics.spill_stores;
        subject->figures[FIGURE_QUICK_REGISTERS] = lowering.registers;
    }
    return !scales || !scaling || measure_scaling(session, subject, back_end, &lowering);
}

bool measure_lowering(struct session *session, bool scaling)
{
    /* A context reads the table of encodings as it opens. */
    struct diagnostic diagnostic;
    if (session->quick && !sass_architecture_find(QUICK_SM, &diagnostic))
        return !report_error(EXIT_FAILED, NULL, "%s", diagnostic.message);
    bool sound = true;
    for (size_t i = 0; i < session->count; i++) {
        progress_begin("lowering", session->subjects[i].workload->name);
        sound &= !session->interp || measure_subject(session, &session->subjects[i], &interp, scaling);
        sound &= !session->quick || measure_subject(session, &session->subjects[i], &quick, scaling);
    }
    progress_end();
    return sound;
}
