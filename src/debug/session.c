/* Opening and closing a debugger, and describing where it stands. */
#include "base/clock.h"
#include "debug/card.h"
#include "debug/checks.h"
#include "debug/machine_code.h"
#include "runtime/sized.h"

#include <stdlib.h>

ptxl_status debug_begin(struct debug_call *call, ptxl_debugger *debugger)
{
    fegetenv(&call->environment);
    fesetenv(FE_DFL_ENV);
    return call_begin(&call->call, debugger->kernel->module->context);
}

static void report(const ptxl_debugger *debugger, const struct diagnostic *diagnostic, ptxl_error **error)
{
    const ptxl_module *module = debugger->kernel->module;
    if (debugger->machine_code && diagnostic->line)
        error_report(diagnostic, machine_code_name(debugger->machine_code), debugger->program.source, error);
    else
        module_report(diagnostic->line ? module : NULL, diagnostic, error);
}

ptxl_status debug_end(struct debug_call *call, ptxl_debugger *debugger, ptxl_status status, ptxl_error **error)
{
    fesetenv(&call->environment);
    if (status)
        report(debugger, &call->call.diagnostic, error);
    call_end(&call->call, PTXL_OK, NULL, NULL);
    return status;
}

ptxl_debug_reason debug_must_stop(ptxl_debugger *debugger)
{
    if (debugger->interrupted)
        return PTXL_STOP_INTERRUPTED;
    return debugger->deadline && clock_seconds() > debugger->deadline ? PTXL_STOP_TIMEOUT : 0;
}

void ptxl_debug_interrupt(ptxl_debugger *debugger)
{
    debugger->interrupted = true;
}

static ptxl_status open_ptx(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = debugger->kernel;
    ptxl_context *context = kernel->module->context;
    void *cpu = context->engine_state;
    if (!debug_program_from_ptx(&debugger->program, &kernel->view, &kernel->module->source))
        return fail_memory(diagnostic);
    if (context->on_gpu && card_open(debugger, &cpu, diagnostic))
        return diagnostic->status;
    return cpu_stepper_open(cpu, &kernel->view, &debugger->launch, &debugger->stepper, diagnostic);
}

static ptxl_status open_launch(ptxl_debugger *debugger, const ptxl_launch_options *options, void **arguments,
                               struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = debugger->kernel;
    const struct engine_launch *launch = &debugger->launch;
    if (!(debugger->parameters = malloc(kernel->function->parameter_bytes + 1)))
        return fail_memory(diagnostic);
    if (launch_describe(kernel, options, arguments, debugger->parameters, &debugger->launch, diagnostic))
        return diagnostic->status;
    ptxl_launch_options chosen;
    options_copy(&chosen, sizeof chosen, options, diagnostic);
    ptxl_engine engine = chosen.engine;
    if (engine == PTXL_ENGINE_NATIVE || engine == PTXL_ENGINE_QUICK)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the %s engine cannot be stopped", ptxl_engine_name(engine));
    debugger->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    debugger->block_threads = launch->block[0] * launch->block[1] * launch->block[2];
    debugger->warp_count = (uint32_t)divide_up(debugger->block_threads, WARP_SIZE);
    debugger->memory = kernel->module->context->memory;
    bool is_sass = kernel->module->is_machine_code || engine == PTXL_ENGINE_QUICK_CPU;
    if (is_sass ? machine_code_open(debugger, diagnostic) : open_ptx(debugger, diagnostic))
        return diagnostic->status;
    debugger->stepper->observer = checks_observer(debugger);
    debugger->counts = calloc(debugger->program.line_count + 1, sizeof *debugger->counts);
    if (!debugger->counts || !debug_program_demangle(&debugger->program) || !debug_get_block(debugger, 0))
        return fail_memory(diagnostic);
    return debug_begin_history(debugger, diagnostic);
}

ptxl_status ptxl_debugger_create(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                                 ptxl_debugger **debugger, ptxl_error **error)
{
    if (!kernel || !debugger)
        return error_report_null(__func__, error);
    struct debug_call call;
    ptxl_debugger *opened = *debugger = calloc(1, sizeof *opened);
    if (!opened) {
        fail_memory(&call.call.diagnostic);
        return error_report(&call.call.diagnostic, NULL, NULL, error);
    }
    opened->kernel = kernel;
    ptxl_status status = debug_begin(&call, opened);
    if (!status)
        status = open_launch(opened, options, arguments, &call.call.diagnostic);
    if (debug_end(&call, opened, status, error)) {
        ptxl_debugger_free(opened);
        *debugger = NULL;
    }
    return status;
}

void ptxl_debugger_free(ptxl_debugger *debugger)
{
    if (!debugger)
        return;
    debug_end_blocks(debugger, NULL, true);
    if (debugger->stepper)
        debugger->stepper->methods->close(debugger->stepper);
    card_close(debugger->card);
    for (uint32_t i = 0; i < debugger->checkpoints.count; i++)
        checkpoint_release(&debugger->checkpoints.items[i]);
    for (uint32_t i = 0; i < debugger->points.count; i++)
        debug_release_point(&debugger->points.items[i]);
    for (uint32_t i = 0; i < debugger->findings.count; i++)
        free(debugger->findings.items[i].message);
    debug_program_release(&debugger->program);
    machine_code_close(debugger->machine_code);
    ptxl_error_free(debugger->fault_report);
    text_release(&debugger->answer);
    free((void *)debugger->blocks.items);
    free(debugger->finished.later.items);
    free(debugger->stints.items);
    free(debugger->edits.items);
    free(debugger->checkpoints.items);
    free(debugger->points.items);
    free(debugger->findings.items);
    free(debugger->counts);
    free(debugger->parameters);
    free(debugger);
}

/* ---- Descriptions ---- */

static uint32_t line_at(const ptxl_debugger *debugger, struct stepper_site site)
{
    return debug_instruction_at(&debugger->program, site)->line;
}

void ptxl_debug_describe_stop(ptxl_debugger *debugger, ptxl_debug_stop *stop)
{
    ptxl_debug_stop all = debugger->stop;
    struct stepper_site site;
    ptxl_error_free(debugger->fault_report);
    debugger->fault_report = NULL;
    if (debugger->fault.status)
        report(debugger, &debugger->fault, &debugger->fault_report);
    all.fault = debugger->fault_report;
    all.block = debugger->chosen.block;
    all.thread = debugger->chosen.warp * WARP_SIZE + debugger->chosen.lane;
    all.line = debug_present_site(debugger, &site) ? line_at(debugger, site) : 0;
    all.steps = debugger->stepper->clock;
    result_copy(stop, &all, sizeof all);
}

void ptxl_debug_describe_warp(ptxl_debugger *debugger, uint32_t index, ptxl_debug_warp *warp)
{
    ptxl_debug_warp all = {.threads = debug_lanes_of(debugger, index)};
    const struct live_block *block = debug_find_block(debugger, debugger->chosen.block);
    if (block && all.threads) {
        struct stepper_position position = debug_locate(debugger, block, index);
        struct stepper_site site;
        all.alive = position.alive;
        all.active = position.lanes;
        all.enabled = debug_enabled_lanes(debugger, block, index, position);
        FOR_EACH_LANE (lane, position.alive)
            if (debugger->stepper->methods->frame(debugger->stepper, debug_warp(block, index), lane, 0, &site))
                all.lane_lines[lane] = line_at(debugger, site);
        all.line = position.lanes   ? line_at(debugger, position.site)
                   : position.alive ? all.lane_lines[first_lane(position.alive)]
                                    : 0;
    }
    result_copy(warp, &all, sizeof all);
}

void ptxl_debug_describe_frame(ptxl_debugger *debugger, uint32_t index, ptxl_debug_frame *frame)
{
    ptxl_debug_frame all = {0};
    struct stepper_site site;
    if (debug_lane_frame(debugger, debugger->chosen.warp, debugger->chosen.lane, index, &site))
        all = (ptxl_debug_frame){.function = debugger->program.functions.items[site.function].title,
                                 .line = line_at(debugger, site)};
    result_copy(frame, &all, sizeof all);
}

const char *ptxl_debug_source(const ptxl_debugger *debugger, size_t *size)
{
    if (size)
        *size = debugger->program.source->size;
    return debugger->program.source->bytes;
}

void ptxl_debug_describe_line(ptxl_debugger *debugger, uint32_t number, ptxl_debug_line *line)
{
    ptxl_debug_line all = {0};
    if (number <= debugger->program.line_count) {
        const struct debug_origin *origin = &debugger->program.origins[number];
        const struct line_counts *counts = &debugger->counts[number];
        all = (ptxl_debug_line){0,
                                origin->file,
                                origin->line,
                                counts->executions,
                                counts->threads,
                                counts->divergences,
                                counts->bank_conflicts,
                                counts->excess_sectors};
    }
    result_copy(line, &all, sizeof all);
}

void ptxl_debug_describe_finding(ptxl_debugger *debugger, size_t index, ptxl_debug_finding *finding)
{
    ptxl_debug_finding all = {0};
    if (index < debugger->findings.count) {
        const struct finding *found = &debugger->findings.items[index];
        all = (ptxl_debug_finding){
            .kind = found->kind, .line = found->line, .other_line = found->other_line, .message = found->message};
    }
    result_copy(finding, &all, sizeof all);
}
