/* What `auto` expects of interp and quick. The rates are those of the benchmark's suite on an H100, and need only be
 * right to within a small factor: a wrong choice is put right once launches have been timed. */
#include "base/numbers.h"
#include "runtime/module.h"

#define LOWER_FIXED_SECONDS 90e-6 /* With the upload. */
#define LOWER_SECONDS_PER_STATEMENT 90e-9
#define QUICK_FIXED_SECONDS 200e-6
#define QUICK_SECONDS_PER_STATEMENT 200e-9
#define LOAD_FIXED_SECONDS 45e-6 /* Of quick's code, by the driver. */
#define LOAD_SECONDS_PER_STATEMENT 25e-9
/* What a statement takes on interp: at least this long, and then so long for each thread that a multiprocessor runs. */
#define INTERP_LATENCY_SECONDS 60e-9
#define INTERP_SECONDS_PER_THREAD 80e-12
#define SHARE_THAT_QUICK_SAVES 0.75
/* Compiles vary too much for their end to be foreseen, so one is expected to need at least this share of its age. */
#define SHARE_STILL_TO_COME 0.25
/* Trip counts are not known, and guessing too few costs more than guessing too many. */
enum { TRIPS_OF_A_LOOP = 64 };

/* The statements that lie between a branch and an earlier label. Going backwards counts each of them once. */
static uint32_t count_looped(const struct ir_module *ir, const struct ir_function *function)
{
    uint32_t looped = 0, loop_start = UINT32_MAX;
    for (uint32_t i = function->labels.count ? function->instructions.count : 0; i-- > 0;) {
        const struct ir_instruction *instruction = &function->instructions.items[i];
        if (ir->opcodes.items[instruction->opcode].op == IR_OP_BRA)
            loop_start = MIN(loop_start, function->labels.items[ir_operands(function, instruction)->index].instruction);
        looped += i >= loop_start;
    }
    return looped;
}

void estimate_work(ptxl_kernel *kernel)
{
    const struct ir_module *ir = kernel->module->ir;
    double looped = 0;
    for (uint32_t i = 0; i < kernel->layout.functions.count; i++) {
        const struct ir_function *function = &ir->functions.items[kernel->layout.functions.items[i]];
        kernel->statements += function->instructions.count;
        looped += count_looped(ir, function);
        kernel->sass_line = kernel->sass_line ? kernel->sass_line : function->sass_line;
    }
    /* A callee may be called from a loop, or by itself. */
    if (kernel->layout.recursive || (looped > 0 && kernel->layout.functions.count > 1))
        looped = kernel->statements;
    kernel->steps = kernel->statements + looped * TRIPS_OF_A_LOOP;
}

static double interp_seconds(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    const struct tiering *tiering = &kernel->tiering;
    double threads = (double)launch_threads(launch);
    if (tiering->launch_seconds > 0 && threads <= (double)tiering->threads)
        return tiering->launch_seconds;
    double share = threads / MAX(kernel->module->context->gpu.multiprocessors, 1);
    return kernel->steps * MAX(INTERP_LATENCY_SECONDS, share * INTERP_SECONDS_PER_THREAD);
}

/* Of the launches since a timed one last ended. */
static double untimed_seconds(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    const struct tiering *tiering = &kernel->tiering;
    return (double)tiering->launches *
           (tiering->launch_seconds > 0 ? tiering->launch_seconds : interp_seconds(kernel, launch));
}

double estimate_queued(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    return kernel->tiering.timing ? untimed_seconds(kernel, launch) : 0;
}

/* The launches so far stand for those to come, so quick is bought when all that interp has cost would have paid for it.
 * That can take twice as long as the best choice. A head start leaves only the loading to pay for, and interp goes on
 * until it is done, or until more is queued than waiting for it would take. */
double estimate_quick_gain(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    double next = interp_seconds(kernel, launch);
    double saved = (kernel->tiering.total_seconds + untimed_seconds(kernel, launch) + next) * SHARE_THAT_QUICK_SAVES;
    double lowering = LOWER_FIXED_SECONDS + kernel->statements * LOWER_SECONDS_PER_STATEMENT;
    double compiling = QUICK_FIXED_SECONDS + kernel->statements * QUICK_SECONDS_PER_STATEMENT;
    double loading = LOAD_FIXED_SECONDS + kernel->statements * LOAD_SECONDS_PER_STATEMENT;
    /* A first launch must choose as ptxl_prepare did, which promises that it loads nothing. */
    if (!kernel->head_start || !kernel->tiering.samples)
        return lowering + saved - compiling - loading;
    double elapsed = quick_head_start_seconds(kernel);
    double left = elapsed > 0 ? MAX(compiling - elapsed, elapsed * SHARE_STILL_TO_COME) : 0;
    return (estimate_queued(kernel, launch) + next) * SHARE_THAT_QUICK_SAVES > left ? saved - loading : 0;
}
