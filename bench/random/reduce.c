/* Shrinks a failing program by leaving out ever shorter runs of its steps. */
#include "random/compare.h"

#include "base/numbers.h"
#include "random/rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPILE_SECONDS = 120, TRIAL_DIED = 100 };

/* It outlives the forks. */
struct reduction {
    uint64_t seed;
    ptxl_engine engine;
    uint32_t steps, start, length;
    bool in_trial; /* A fork that dies now has found a failure. */
    bool confirmed, progressed;
    struct diagnostic failure;
    bool omitted[]; /* Then the same again, with the run on trial. */
};

struct bench {
    struct rig tested, reference;
    struct rig_output actual, expected;
};

static ptxl_status run(struct rig *rig, const struct random_program *program, ptxl_engine engine, enum rig_shape shape,
                       struct rig_output *output, struct diagnostic *diagnostic)
{
    ptxl_module *module;
    ptxl_status status = rig_load(rig, &program->ptx, PTXL_LANGUAGE_PTX, NULL, &module, diagnostic);
    if (!status)
        status = rig_run(rig, program, module, engine, shape, output, diagnostic);
    if (status != PTXL_ERROR_TIMEOUT)
        ptxl_module_free(module);
    return status;
}

static bool fails(struct reduction *reduction, struct bench *bench, const struct random_program *program)
{
    struct diagnostic diagnostic;
    for (enum rig_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        if (run(&bench->reference, program, PTXL_ENGINE_CPU, shape, &bench->expected, &diagnostic))
            return false;
        reduction->in_trial = true;
        alarm(COMPILE_SECONDS);
        ptxl_status status = run(&bench->tested, program, reduction->engine, shape, &bench->actual, &diagnostic);
        if (status || rig_compare(&bench->actual, &bench->expected, &diagnostic)) {
            reduction->failure = diagnostic;
            if (bench->tested.multiprocessors && (status == PTXL_ERROR_FAULT || status == PTXL_ERROR_TIMEOUT))
                _exit(TRIAL_DIED);
            return true;
        }
        reduction->in_trial = false;
    }
    return false;
}

/* Moves on to the next run. The first trial has none, and confirms that the whole program fails. */
static void conclude(struct reduction *reduction, bool failed)
{
    reduction->in_trial = false;
    if (!reduction->confirmed) {
        reduction->confirmed = failed;
        reduction->length = failed ? MAX(reduction->steps / 2, 1) : 0;
        return;
    }
    if (failed)
        memcpy(reduction->omitted, reduction->omitted + reduction->steps, reduction->steps);
    reduction->start += reduction->length;
    if (reduction->start < reduction->steps)
        return;
    reduction->start = 0;
    if (reduction->length > 1 || !reduction->progressed)
        reduction->length /= 2;
    reduction->progressed = false;
}

static bool is_finished(const struct reduction *reduction)
{
    return reduction->length == 0;
}

static void try_next(struct reduction *reduction, struct bench *bench, size_t *size)
{
    bool *trial = memcpy(reduction->omitted + reduction->steps, reduction->omitted, reduction->steps);
    uint32_t length = reduction->confirmed ? MIN(reduction->length, reduction->steps - reduction->start) : 0;
    if (length && !memchr(trial + reduction->start, false, length)) {
        conclude(reduction, false);
        return;
    }
    memset(trial + reduction->start, true, length);
    struct random_program program = random_program_write(reduction->seed, trial);
    /* Steps within one that is left out change nothing, and need no run. */
    bool shrinks = program.ptx.size != *size, failed = !shrinks || fails(reduction, bench, &program);
    if (failed && shrinks) {
        *size = program.ptx.size;
        reduction->progressed = true;
    }
    text_release(&program.ptx);
    conclude(reduction, failed);
}

static int reduce_in_fork(void *argument)
{
    struct reduction *reduction = argument;
    struct bench *bench = calloc(1, sizeof *bench);
    struct diagnostic diagnostic;
    if (!bench)
        return report_no_memory();
    bool on_cpu = reduction->engine == PTXL_ENGINE_QUICK_CPU;
    if (rig_open(&bench->reference, PTXL_DEVICE_CPU, &diagnostic) ||
        rig_open(&bench->tested, on_cpu ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU, &diagnostic)) {
        free(bench);
        return report_error(EXIT_FAILED, NULL, "%s", diagnostic.message);
    }
    for (size_t size = 0; !is_finished(reduction);)
        try_next(reduction, bench, &size);
    free(bench);
    return EXIT_DONE;
}

enum exit_status random_reduce(uint64_t seed, ptxl_engine engine, struct random_program *program)
{
    *program = random_program_write(seed, NULL);
    size_t size = sizeof(struct reduction) + 2 * (size_t)program->steps;
    struct reduction *reduction = program->ptx.failed ? NULL : shared_allocate(size);
    text_release(&program->ptx);
    if (!reduction)
        return report_no_memory();
    *reduction = (struct reduction){.seed = seed, .engine = engine, .steps = program->steps, .length = 1};
    int result;
    while ((result = run_in_fork(reduce_in_fork, reduction)) != EXIT_DONE && reduction->in_trial) {
        if (result != TRIAL_DIED)
            fail(&reduction->failure, PTXL_ERROR_FAULT, "the process crashed or hung");
        conclude(reduction, true);
    }
    enum exit_status status = result == EXIT_DONE && reduction->confirmed ? EXIT_DONE : EXIT_FAILED;
    if (result == EXIT_DONE && !reduction->confirmed)
        report("the program does not fail on %s", ptxl_engine_name(engine));
    if (!status) {
        *program = random_program_write(seed, reduction->omitted);
        report("on %s: %s", ptxl_engine_name(engine), reduction->failure.message);
    }
    shared_free(reduction, size);
    return status;
}
