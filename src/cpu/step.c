#include "cpu/step.h"

#include "cpu/handlers.h"

#include <stdlib.h>
#include <string.h>

struct cpu_stepper {
    struct cpu_program *program;
    struct cpu_launch launch;
    struct cpu_worker worker;
    struct cpu_warp *warp; /* NULL at the end. */
    struct machine_group group;
};

/* Passes over the jumps that the layout added, which are in nobody's source. */
static ptxl_status find_next(struct cpu_stepper *stepper, struct diagnostic *diagnostic)
{
    struct cpu_worker *worker = &stepper->worker;
    bool found;
    while ((found = machine_worker_select(&worker->base)) && !stepper->program->details.items[worker->group.pc].opcode)
        machine_worker_step(&worker->base);
    if (stepper->worker.base.diagnostic.status != PTXL_OK) {
        *diagnostic = stepper->worker.base.diagnostic;
        return diagnostic->status;
    }
    stepper->warp = found ? worker->warp : NULL;
    stepper->group = worker->group;
    return PTXL_OK;
}

ptxl_status cpu_stepper_open(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                             struct cpu_stepper **stepper, struct diagnostic *diagnostic)
{
    struct cpu_stepper *opened = calloc(1, sizeof *opened);
    if (!opened)
        return fail_memory(diagnostic);
    opened->launch.base.simulator = &cpu_simulator;
    opened->worker = (struct cpu_worker){.base.launch = &opened->launch.base, .single = true};
    ptxl_status status = cpu_program_decode(state, kernel, true, &opened->program, diagnostic);
    if (status == PTXL_OK)
        status = cpu_launch_start(&opened->launch, opened->program, launch, diagnostic);
    if (status == PTXL_OK)
        status = find_next(opened, diagnostic);
    if (status == PTXL_OK)
        *stepper = opened;
    else
        cpu_stepper_close(opened);
    return status;
}

void cpu_stepper_close(struct cpu_stepper *stepper)
{
    if (!stepper)
        return;
    machine_worker_release(&stepper->worker.base);
    cpu_launch_release(&stepper->launch);
    cpu_program_free(stepper->program);
    free(stepper);
}

bool cpu_stepper_position(const struct cpu_stepper *stepper, struct cpu_position *position)
{
    const struct cpu_warp *warp = stepper->warp;
    if (!warp)
        return false;
    const struct cpu_detail *detail = &stepper->program->details.items[stepper->group.pc];
    *position = (struct cpu_position){
        .warp = warp->index,
        .lanes = stepper->group.lanes,
        .call_depth = warp->lanes.depth[first_lane(stepper->group.lanes)],
        .function = detail->function,
        .instruction = detail->instruction,
        .line = detail->line,
    };
    memcpy(position->block, warp->block->id, sizeof position->block);
    return true;
}

ptxl_status cpu_stepper_step(struct cpu_stepper *stepper, struct diagnostic *diagnostic)
{
    if (stepper->warp && stepper->worker.base.diagnostic.status == PTXL_OK)
        machine_worker_step(&stepper->worker.base);
    return find_next(stepper, diagnostic);
}

bool cpu_stepper_register(const struct cpu_stepper *stepper, unsigned lane, uint32_t index, uint64_t *value)
{
    if (!stepper->warp || lane >= WARP_SIZE)
        return false;
    uint32_t owner = stepper->program->details.items[stepper->group.pc].function;
    const struct ir_function *function = &stepper->program->kernel.module->functions.items[owner];
    const uint32_t *rows = stepper->program->functions[owner].register_rows;
    if (index >= function->register_types.count || rows[index] == IR_NO_INDEX)
        return false;
    const uint8_t *row = stepper->warp->registers + rows[index];
    unsigned bits = ir_types[function->register_types.items[index]].bits;
    *value = bits <= 32 ? ((const uint32_t *)row)[lane] : ((const uint64_t *)row)[lane];
    return true;
}

bool cpu_stepper_read(struct cpu_stepper *stepper, unsigned lane, enum ir_space space, uint64_t address,
                      void *destination, uint32_t size)
{
    if (!stepper->warp || lane >= WARP_SIZE)
        return false;
    uint64_t addresses[WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    addresses[lane] = address;
    ptxl_status status = stepper->worker.base.diagnostic.status;
    bool found = cpu_locate(stepper->warp, &stepper->program->code.items[stepper->group.pc],
                            (struct machine_access){space, MACHINE_READ, size, 1}, 1U << lane, addresses, pointers);
    stepper->worker.base.diagnostic.status = status;
    if (found)
        memcpy(destination, pointers[lane], size);
    return found;
}
