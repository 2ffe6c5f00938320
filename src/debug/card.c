#include "debug/card.h"

#include "base/clock.h"
#include "cpu/cpu.h"
#include "debug/checks.h"
#include "debug/probes.h"
#include "interp/interp.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_SEARCHES = 8, CATCH_UP_STEPS = 50 * 1000 * 1000 };

struct card {
    ptxl_context *context;
    struct machine_memory *mirror;
    void *cpu;
    struct text first_difference;
};

/* ---- The mirror ---- */

static ptxl_status copy_buffers(const struct card *card, ptxl_stream stream, bool to_gpu, struct diagnostic *diagnostic)
{
    ptxl_status status = PTXL_OK;
    for (struct machine_buffer buffer = {0}; !status && machine_memory_next(card->mirror, buffer.address + 1, &buffer);)
        if (buffer.kind != MACHINE_BUFFER_HEAP)
            status = to_gpu ? memory_write(card->context, buffer.address, buffer.host, buffer.size, stream, diagnostic)
                            : memory_read(card->context, buffer.host, buffer.address, buffer.size, stream, diagnostic);
    return status;
}

ptxl_status card_upload(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    return copy_buffers(debugger->card, debugger->launch.stream, true, diagnostic);
}

/* Does nothing for a number that is no address on the GPU. */
static ptxl_status mirror_allocation(struct card *card, uint64_t address, struct diagnostic *diagnostic)
{
    struct machine_buffer known;
    uint64_t start;
    size_t size;
    if (machine_memory_find(card->mirror, address, 1, &known) ||
        card->context->gpu.driver->address_range(&start, &size, address))
        return PTXL_OK;
    return machine_memory_mirror(card->mirror, start, size, diagnostic);
}

ptxl_status card_open(ptxl_debugger *debugger, void **cpu, struct diagnostic *diagnostic)
{
    const ptxl_module *module = debugger->kernel->module;
    ptxl_context *context = module->context;
    struct card *card = debugger->card = calloc(1, sizeof *card);
    if (!card || !(debugger->memory = card->mirror = machine_memory_create()))
        return fail_memory(diagnostic);
    card->context = context;
    ptxl_status status = cpu_open(card->mirror, context->options.output, context->options.user, &card->cpu, diagnostic);
    *cpu = card->cpu;
    for (uint32_t i = 0; !status && i < module->storage.allocations.count; i++)
        status = mirror_allocation(card, module->storage.allocations.items[i], diagnostic);
    for (uint32_t at = 0; !status && at + sizeof(uint64_t) <= debugger->kernel->function->parameter_bytes;
         at += sizeof(uint64_t)) {
        uint64_t address;
        status = mirror_allocation(card, *(uint64_t *)memcpy(&address, debugger->parameters + at, sizeof address),
                                   diagnostic);
    }
    return status ? status : copy_buffers(card, debugger->launch.stream, false, diagnostic);
}

void card_close(struct card *card)
{
    if (!card)
        return;
    if (card->cpu)
        cpu_engine.close(card->cpu);
    machine_memory_destroy(card->mirror);
    text_release(&card->first_difference);
    free(card);
}

/* ---- One launch ---- */

struct pass {
    ptxl_debugger *debugger;
    struct probe_plan plan;
    struct probe_control control; /* Before the launch, and then after it. */
    ptxl_debug_reason stopped;    /* By the user or the timeout. */
    double seconds;
};

static ptxl_status wait_for(struct pass *pass, struct diagnostic *diagnostic)
{
    ptxl_context *context = pass->debugger->card->context;
    const struct driver *driver = context->gpu.driver;
    cuda_result result;
    while ((result = driver->stream_query(pass->debugger->launch.stream)) == CUDA_NOT_READY) {
        if (!pass->stopped && (pass->stopped = debug_must_stop(pass->debugger)) &&
            memory_write(context, pass->plan.control + offsetof(struct probe_control, deadline), &(uint64_t){0},
                         sizeof(uint64_t), context->gpu.side_stream, diagnostic))
            return diagnostic->status;
        usleep(200);
    }
    if (driver_check(driver, result, "waiting for the GPU", diagnostic) == PTXL_ERROR_FAULT)
        interp_explain_fault(context->engine_state, diagnostic);
    return result ? diagnostic->status : PTXL_OK;
}

/* Runs the blocks of the plan, from the memory that the mirror has. */
static ptxl_status run_pass(struct pass *pass, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    ptxl_context *context = debugger->card->context;
    ptxl_stream stream = debugger->launch.stream;
    struct engine_launch shape = debugger->launch;
    struct engine_kernel kernel = debugger->kernel->view;
    struct ir_module *module = NULL;
    struct ir_layout layout = {0};
    void *program = NULL;
    shape.parameters = NULL;
    ptxl_status status = probes_add(&pass->plan, &module, diagnostic);
    kernel.module = module;
    kernel.layout = &layout;
    if (!status)
        status = ir_layout_kernel(module, kernel.function, &layout, diagnostic);
    if (!status)
        status = interp_engine.prepare(context->engine_state, &kernel, &shape, &program, diagnostic);
    if (!status && !(status = card_upload(debugger, diagnostic)))
        status = memory_write(context, pass->plan.control, &pass->control, sizeof pass->control, stream, diagnostic);
    double start = clock_seconds();
    if (!status && !(status = interp_engine.launch(program, &debugger->launch, diagnostic)))
        status = wait_for(pass, diagnostic);
    pass->seconds = clock_seconds() - start;
    if (!status)
        status = memory_read(context, &pass->control, pass->plan.control, sizeof pass->control, stream, diagnostic);
    if (program)
        interp_engine.release(program);
    ir_layout_release(&layout);
    ir_module_free(module);
    return status;
}

static const struct probe_control no_stop = {.lowest_key = UINT64_MAX, .deadline = UINT64_MAX};

/* Makes what the GPU has just done the present. */
static ptxl_status accept(struct pass *pass, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    debug_end_blocks(debugger, NULL, true);
    debug_finish_below(debugger, pass->plan.end_block);
    return copy_buffers(debugger->card, debugger->launch.stream, false, diagnostic);
}

/* Runs the blocks below `end` with no breakpoints. If that is cut short, they stay unfinished. */
static ptxl_status run_below(struct pass *pass, uint64_t end, double budget_seconds, struct diagnostic *diagnostic)
{
    if (pass->debugger->finished.first >= end)
        return PTXL_OK;
    pass->plan.end_block = end;
    pass->plan.registers = NULL;
    pass->plan.budget_seconds = budget_seconds;
    pass->control = no_stop;
    ptxl_status status = run_pass(pass, diagnostic);
    return status || pass->control.cut_short ? status : accept(pass, diagnostic);
}

/* ---- Stops ---- */

/* Reads the record of the earliest warp to stop. Its `hits` stay 0 if there is none, or if it was lost. */
static ptxl_status read_record(const struct pass *pass, struct probe_record *record, struct diagnostic *diagnostic)
{
    ptxl_context *context = pass->debugger->card->context;
    ptxl_stream stream = pass->debugger->launch.stream;
    for (uint32_t i = 0; i < MIN(pass->control.records, PROBE_RECORDS); i++) {
        uint64_t address = pass->plan.control + sizeof pass->control + i * pass->plan.record_bytes;
        if (memory_read(context, record, address, sizeof *record, stream, diagnostic))
            return diagnostic->status;
        if (record->key == pass->control.lowest_key)
            return memory_read(context, record, address, pass->plan.record_bytes, stream, diagnostic);
    }
    record->hits = 0;
    return PTXL_OK;
}

/* Where many warps stop at once, the records can run out before the earliest has one. The search is then made again,
 * with the warps after that one left out. */
static ptxl_status search(struct pass *pass, struct probe_record *record, struct diagnostic *diagnostic)
{
    uint64_t bound = UINT64_MAX;
    for (int attempt = 0; attempt < MOST_SEARCHES; attempt++) {
        pass->control = no_stop;
        pass->control.lowest_key = bound;
        if (run_pass(pass, diagnostic) || read_record(pass, record, diagnostic))
            return diagnostic->status;
        if (record->hits || pass->stopped || pass->control.lowest_key == UINT64_MAX)
            return PTXL_OK;
        bound = pass->control.lowest_key == bound ? UINT64_MAX : pass->control.lowest_key + 1;
    }
    return fail(diagnostic, PTXL_ERROR_LIMIT, "the GPU stops in other warps each time, and none could be saved");
}

/* Runs the block on the host until the warp stands where it stopped on the GPU, and meets the condition there. */
static ptxl_status catch_up(ptxl_debugger *debugger, const struct probe_record *record, bool *arrived,
                            struct diagnostic *diagnostic)
{
    const struct point *point = &debugger->points.items[record->point];
    struct goal goal = {debug_get_block(debugger, record->key / MACHINE_MAX_WARPS), record->key % MACHINE_MAX_WARPS,
                        UNTIL_BREAKPOINT, .step_limit = CATCH_UP_STEPS};
    if (!goal.block)
        return fail_memory(diagnostic);
    for (*arrived = false; !*arrived; goal.block->warps[goal.warp].shown = true) {
        if (debug_drive(debugger, &goal, diagnostic))
            return diagnostic->status;
        if (debugger->stop.reason != PTXL_STOP_BREAKPOINT)
            break;
        struct stepper_position position = debug_locate(debugger, goal.block, goal.warp);
        *arrived = debug_same_site(position.site, point->site) && position.lanes & record->hits;
    }
    return PTXL_OK;
}

/* Each engine has its own windows for generic addresses, and lays out frames in its own way. */
static bool is_engines_own(uint64_t on_host, uint64_t on_gpu)
{
    enum { STACK_BYTES = 512 * 1024 };
    return cpu_stepper_is_private(on_host) ||
           (on_host - IR_LOCAL_START < STACK_BYTES && on_gpu - IR_LOCAL_START < STACK_BYTES);
}

static ptxl_status adopt_register(ptxl_debugger *debugger, struct edit edit, const uint64_t *row, uint32_t lanes,
                                  struct diagnostic *diagnostic)
{
    struct stepper *stepper = debugger->stepper;
    struct live_block *block = debug_find_block(debugger, edit.thread.block);
    bool placed = debugger->stop.cannot_step, saved = false, differs = false;
    FOR_EACH_LANE (lane, lanes) {
        uint64_t own;
        if (!stepper->methods->read_register(stepper, debug_warp(block, edit.thread.warp), lane, edit.target.function,
                                             edit.target.index, edit.target.part, &own) ||
            (!placed &&
             (!checks_is_set(debugger, block, edit.thread.warp, lane, &edit.target) || is_engines_own(own, row[lane]))))
            continue;
        saved = true;
        differs |= !placed && own != row[lane];
        edit.thread.lane = lane;
        edit.bits = row[lane];
        if ((placed || own != row[lane]) && debug_edit(debugger, edit, diagnostic))
            return diagnostic->status;
    }
    debugger->stop.saved_registers += saved;
    if (differs && !debugger->stop.differing_registers++) {
        struct text *name = &debugger->card->first_difference;
        text_release(name);
        append_register_name(&debugger->kernel->module->ir->functions.items[edit.target.function], edit.target.index,
                             name);
        debugger->stop.first_difference = name->bytes;
        return name->failed ? fail_memory(diagnostic) : PTXL_OK;
    }
    return PTXL_OK;
}

/* The block's other warps ran on while the GPU saved its shared memory, and on the host they have yet to. So that is
 * taken only where the host will not go on. */
static ptxl_status adopt(const struct pass *pass, const struct probe_record *record, const register_list *registers,
                         struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    struct stepper *stepper = debugger->stepper;
    struct stepper_site site = debugger->points.items[record->point].site;
    struct live_block *block = debug_find_block(debugger, debugger->chosen.block);
    uint32_t lanes = record->active & debug_locate(debugger, block, debugger->chosen.warp).lanes;
    uint32_t shared_bytes = pass->plan.shared_bytes;
    if (debugger->stop.cannot_step && shared_bytes)
        memcpy(stepper->methods->find_memory(stepper, debug_warp(block, 0), 0, IR_SPACE_SHARED, IR_SHARED_START,
                                             shared_bytes),
               record + 1, shared_bytes);
    const uint64_t *row = (const uint64_t *)(record + 1) + divide_up(shared_bytes, sizeof *row);
    const struct ir_function *function = &debugger->kernel->module->ir->functions.items[site.function];
    struct edit edit = {.thread = debugger->chosen, .target.function = site.function};
    for (uint32_t i = 0; i < registers->count; i++) {
        edit.target.index = registers->items[i];
        unsigned parts = function->register_types.items[edit.target.index] == IR_B128 ? 2 : 1;
        for (edit.target.part = 0; edit.target.part < parts; edit.target.part++, row += WARP_SIZE)
            if (adopt_register(debugger, edit, row, lanes, diagnostic))
                return diagnostic->status;
    }
    return PTXL_OK;
}

static ptxl_status show_stop(const struct pass *pass, const struct probe_record *record, const register_list *registers,
                             struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    const struct point *point = &debugger->points.items[record->point];
    uint64_t index = record->key / MACHINE_MAX_WARPS;
    unsigned warp = record->key % MACHINE_MAX_WARPS;
    bool arrived = false;
    debug_end_blocks(debugger, NULL, true);
    if (debug_begin_history(debugger, diagnostic) || catch_up(debugger, record, &arrived, diagnostic))
        return diagnostic->status;
    if (!arrived) {
        if (debug_revert(debugger, debug_earliest_checkpoint(debugger), diagnostic))
            return diagnostic->status;
        struct live_block *block = debug_get_block(debugger, index);
        if (!block)
            return fail_memory(diagnostic);
        cpu_stepper_place(debugger->stepper, debug_warp(block, warp), record->active, point->site);
    }
    uint32_t present = record->hits & debug_locate(debugger, debug_find_block(debugger, index), warp).lanes;
    debugger->chosen = (struct thread_id){index, warp, first_lane(present)};
    debugger->stop =
        (ptxl_debug_stop){.reason = PTXL_STOP_BREAKPOINT, .point = point->number, .on_gpu = 1, .cannot_step = !arrived};
    return adopt(pass, record, &registers[record->point], diagnostic);
}

/* ---- Motions ---- */

bool card_can_search(const ptxl_debugger *debugger)
{
    for (uint32_t i = 0; i < debugger->points.count; i++) {
        const struct point *point = &debugger->points.items[i];
        if (point->is_watch)
            return false;
        /* A bad address in a probe would ruin the GPU's context. */
        FOR_EACH_ITEM (term, &point->expression)
            if (term->kind == TERM_LOAD || (term->kind == TERM_SYMBOL && term->symbol.kind == DEBUG_AUTOMATIC))
                return false;
    }
    return debugger->card;
}

static ptxl_status plan_records(struct pass *pass, register_list *registers, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    const struct ir_module *module = debugger->kernel->module->ir;
    uint64_t rows = 0;
    for (uint32_t i = 0; registers && i < debugger->points.count; i++) {
        struct stepper_site site = debugger->points.items[i].site;
        if (!find_nearby_registers(module, &module->functions.items[site.function], site.instruction,
                                   PROBE_MOST_REGISTERS, &registers[i]))
            return fail_memory(diagnostic);
        rows = MAX(rows, 2ULL * registers[i].count);
    }
    uint32_t shared_bytes = debugger->kernel->layout.shared_bytes + debugger->launch.shared_bytes;
    pass->plan = (struct probe_plan){debugger,
                                     0,
                                     sizeof(struct probe_record) + align_up(shared_bytes, 8) + rows * PROBE_ROW_BYTES,
                                     shared_bytes,
                                     debugger->block_count,
                                     registers,
                                     0};
    return memory_allocate(debugger->card->context, sizeof pass->control + PROBE_RECORDS * pass->plan.record_bytes,
                           &pass->plan.control, diagnostic);
}

static ptxl_status run_to_stop(struct pass *pass, struct probe_record *record, struct diagnostic *diagnostic)
{
    ptxl_debugger *debugger = pass->debugger;
    const register_list *registers = pass->plan.registers;
    bool searched = debugger->points.count && debugger->finished.first < debugger->block_count;
    if (searched && search(pass, record, diagnostic))
        return diagnostic->status;
    if (record->hits) {
        /* Earlier blocks that the search saw to their end have no stop in them. They run again, alone, so that memory
         * is as they leave it. */
        if (!pass->control.cut_short &&
            run_below(pass, record->key / MACHINE_MAX_WARPS, 1 + 4 * pass->seconds, diagnostic))
            return diagnostic->status;
        return show_stop(pass, record, registers, diagnostic);
    }
    bool complete = searched && !probes_leave_out_output(debugger);
    if (!pass->stopped && (complete ? accept(pass, diagnostic) : run_below(pass, debugger->block_count, 0, diagnostic)))
        return diagnostic->status;
    bool finished = debugger->finished.first == debugger->block_count;
    debugger->stop = (ptxl_debug_stop){.reason = finished ? PTXL_STOP_FINISHED : pass->stopped};
    return finished ? debug_begin_history(debugger, diagnostic) : PTXL_OK;
}

ptxl_status card_continue(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    struct pass pass = {.debugger = debugger};
    register_list *registers = calloc(debugger->points.count + 1, sizeof *registers);
    ptxl_status status = registers ? plan_records(&pass, registers, diagnostic) : fail_memory(diagnostic);
    struct probe_record *record = status ? NULL : calloc(1, pass.plan.record_bytes);
    if (!status)
        status = record ? run_to_stop(&pass, record, diagnostic) : fail_memory(diagnostic);
    if (pass.plan.control)
        memory_free(debugger->card->context, pass.plan.control);
    for (uint32_t i = 0; registers && i < debugger->points.count; i++)
        free(registers[i].items);
    free(registers);
    free(record);
    return status;
}

ptxl_status card_pass_block(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    struct pass pass = {.debugger = debugger};
    debugger->stop.cannot_step = false;
    ptxl_status status = debug_revert(debugger, debug_earliest_checkpoint(debugger), diagnostic);
    if (!status && !(status = plan_records(&pass, NULL, diagnostic))) {
        status = run_below(&pass, debugger->chosen.block + 1, 0, diagnostic);
        memory_free(debugger->card->context, pass.plan.control);
    }
    return status ? status : debug_begin_history(debugger, diagnostic);
}
