#include "cpu/step.h"

#include "base/numbers.h"
#include "cpu/handlers.h"

#include <stdlib.h>

struct cpu_stepper {
    struct stepper base;
    struct cpu_program *program;
    struct cpu_launch launch;
    struct cpu_worker worker;
};

static struct cpu_stepper *own(struct stepper *stepper)
{
    return (struct cpu_stepper *)stepper;
}

static struct cpu_warp *warp_of(struct stepper_warp warp)
{
    return ((struct machine_block *)warp.block)->warps[warp.index];
}

/* ---- Blocks ---- */

static void end_block(struct stepper *stepper, struct stepper_block *ended)
{
    (void)stepper;
    struct machine_block *block = (struct machine_block *)ended;
    for (unsigned index = 0; index < MACHINE_MAX_WARPS; index++)
        if (block->warps[index])
            cpu_warp_free(block->warps[index]);
    free(block);
}

static struct stepper_block *start_block(struct stepper *stepper, uint64_t index)
{
    struct cpu_worker *worker = &own(stepper)->worker;
    struct machine_block *block = machine_block_allocate(worker->base.launch);
    if (!block)
        return NULL;
    machine_block_start(block, worker->base.launch, index);
    for (unsigned warp = 0; warp < block->barriers.warp_count; warp++) {
        if (!cpu_warp_start(worker, block, warp)) {
            worker->base.diagnostic.status = PTXL_OK;
            end_block(stepper, (struct stepper_block *)block);
            return NULL;
        }
    }
    return (struct stepper_block *)block;
}

static void close_stepper(struct stepper *stepper)
{
    free(own(stepper)->worker.call_buffer);
    cpu_launch_release(&own(stepper)->launch);
    cpu_program_free(own(stepper)->program);
    free(stepper);
}

/* ---- Running ---- */

/* The layout adds jumps that are in nobody's source. */
static bool is_added(const struct cpu_program *program, uint32_t pc)
{
    return !program->details.items[pc].opcode;
}

static struct stepper_site site_at(const struct cpu_program *program, uint32_t pc)
{
    while (is_added(program, pc))
        pc = program->code.items[pc].target;
    return (struct stepper_site){program->details.items[pc].function, program->details.items[pc].instruction};
}

static struct stepper_position locate(struct stepper *stepper, struct stepper_warp warp)
{
    const struct cpu_program *program = own(stepper)->program;
    struct machine_warp lanes = warp_of(warp)->lanes;
    struct machine_group group;
    while ((group = machine_warp_select(&lanes)).lanes && is_added(program, group.pc))
        machine_warp_move(&lanes, group.lanes, program->code.items[group.pc].target);
    if (!group.lanes)
        return (struct stepper_position){.alive = lanes.alive};
    return (struct stepper_position){lanes.alive, group.lanes, site_at(program, group.pc),
                                     lanes.depth[first_lane(group.lanes)]};
}

static bool find_frame(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t frame,
                       struct stepper_site *site)
{
    const struct cpu_thread *thread = &warp_of(warp)->threads[lane];
    if (frame > thread->calls.count)
        return false;
    uint32_t pc = frame ? thread->calls.items[thread->calls.count - frame].call : warp_of(warp)->lanes.pc[lane];
    *site = site_at(own(stepper)->program, pc);
    return true;
}

static ptxl_status step(struct stepper *stepper, struct stepper_warp stepped, struct diagnostic *diagnostic)
{
    struct cpu_worker *worker = &own(stepper)->worker;
    struct cpu_warp *warp = worker->warp = warp_of(stepped);
    machine_forget_freed_buffers(&worker->base);
    do {
        worker->group = machine_warp_select(&warp->lanes);
        cpu_simulator.run(&worker->base);
    } while (is_added(warp->program, worker->group.pc));
    if (warp->budget < 0)
        cpu_warp_end_turn(warp);
    return machine_worker_take_failure(&worker->base, diagnostic);
}

static void explain_deadlock(struct stepper *stepper, struct stepper_block *block, struct diagnostic *diagnostic)
{
    cpu_fault_deadlock((struct machine_block *)block);
    machine_worker_take_failure(&own(stepper)->worker.base, diagnostic);
}

void cpu_stepper_place(struct stepper *stepper, struct stepper_warp warp, uint32_t lanes, struct stepper_site site)
{
    const struct cpu_program *program = own(stepper)->program;
    for (uint32_t pc = program->functions[site.function].entry; pc < program->code.count; pc++) {
        const struct cpu_detail *detail = &program->details.items[pc];
        if (detail->function == site.function && detail->instruction == site.instruction)
            machine_warp_start(&warp_of(warp)->lanes, lanes, pc);
    }
}

/* ---- State ---- */

/* NULL if no code names the register. */
static void *find_row(struct stepper_warp warp, uint32_t function, uint32_t index, unsigned part, bool *wide)
{
    const struct cpu_program *program = warp_of(warp)->program;
    const struct ir_function *owner = &program->kernel.module->functions.items[function];
    const uint32_t *rows = program->functions[function].register_rows;
    if (!rows || index >= owner->register_types.count || rows[index] == IR_NO_INDEX)
        return NULL;
    *wide = ir_types[owner->register_types.items[index]].bits > 32;
    return warp_of(warp)->registers + rows[index] + part * CPU_WIDE_ROW;
}

static bool read_register(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                          uint32_t index, unsigned part, uint64_t *value)
{
    (void)stepper;
    bool wide;
    void *row = find_row(warp, function, index, part, &wide);
    if (row)
        *value = wide ? ((uint64_t *)row)[lane] : ((uint32_t *)row)[lane];
    return row;
}

static bool write_register(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                           uint32_t index, unsigned part, uint64_t value)
{
    (void)stepper;
    bool wide;
    void *row = find_row(warp, function, index, part, &wide);
    if (row && wide)
        ((uint64_t *)row)[lane] = value;
    else if (row)
        ((uint32_t *)row)[lane] = (uint32_t)value;
    return row;
}

static uint8_t *find_memory(struct stepper *stepper, struct stepper_warp warp, unsigned lane, enum ir_space space,
                            uint64_t address, uint32_t size)
{
    (void)stepper;
    return cpu_peek(warp_of(warp), lane, space, address, size);
}

uint64_t cpu_stepper_frame(struct stepper_warp warp, unsigned lane, uint32_t function)
{
    const struct cpu_thread *thread = &warp_of(warp)->threads[lane];
    uint32_t frame = thread->frame;
    for (uint32_t i = thread->calls.count; i-- > 0 && thread->calls.items[i].callee != function;)
        frame = thread->calls.items[i].frame;
    return IR_LOCAL_START + frame;
}

bool cpu_stepper_is_private(uint64_t address)
{
    return address - machine_window(IR_SPACE_GENERIC) <
           machine_window(IR_SPACE_PARAM + 1) - machine_window(IR_SPACE_GENERIC);
}

void cpu_observe_access(const struct cpu_warp *warp, struct machine_access access, uint32_t lanes,
                        const uint64_t addresses[WARP_SIZE])
{
    const struct stepper_observer *observer = &warp->worker->stepper->observer;
    uint32_t lanes_in[IR_SPACE_COUNT] = {0};
    uint64_t within[WARP_SIZE];
    FOR_EACH_LANE (lane, observer->access ? lanes : 0) {
        enum ir_space space = access.space ? access.space : cpu_space_of(warp->program, addresses[lane]);
        within[lane] = addresses[lane] - (access.space ? 0 : cpu_generic_base(warp->program, space));
        within[lane] &= space == IR_SPACE_GLOBAL ? UINT64_MAX : UINT32_MAX;
        lanes_in[space] |= 1U << lane;
    }
    for (unsigned space = 0; space < IR_SPACE_COUNT; space++)
        if (lanes_in[space])
            observer->access(observer->user, space, access.purpose != MACHINE_READ, lanes_in[space], within,
                             access.size);
}

static const struct stepper_methods methods = {
    .start_block = start_block,
    .end_block = end_block,
    .close = close_stepper,
    .locate = locate,
    .frame = find_frame,
    .step = step,
    .explain_deadlock = explain_deadlock,
    .read_register = read_register,
    .write_register = write_register,
    .find_memory = find_memory,
};

ptxl_status cpu_stepper_open(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                             struct stepper **stepper, struct diagnostic *diagnostic)
{
    const struct ir_function *function = &kernel->module->functions.items[kernel->function];
    if (function->frame_bytes > CPU_STACK_BYTES)
        return fail_at(diagnostic, PTXL_ERROR_LIMIT, function->line, 0, "the kernel has more than %d KiB of stack",
                       CPU_STACK_BYTES / 1024);
    struct cpu_stepper *opened = calloc(1, sizeof *opened);
    if (!opened)
        return fail_memory(diagnostic);
    opened->base.methods = &methods;
    opened->worker = (struct cpu_worker){.base.launch = &opened->launch.base, .stepper = &opened->base};
    ptxl_status status = cpu_program_decode(state, kernel, true, &opened->program, diagnostic);
    if (!status)
        status = cpu_launch_start(&opened->launch, opened->program, launch, diagnostic);
    if (status)
        close_stepper(&opened->base);
    else
        *stepper = &opened->base;
    return status;
}
