#include "cpu/state.h"

#include <stdlib.h>
#include <string.h>

ptxl_status cpu_launch_start(struct cpu_launch *launch, const struct cpu_program *program,
                             const struct engine_launch *shape, struct diagnostic *diagnostic)
{
    const struct engine_kernel *kernel = &program->kernel;
    *launch = (struct cpu_launch){
        .base = {.simulator = &cpu_simulator,
                 .device = program->device,
                 .shared_bytes = kernel->layout->shared_bytes + shape->shared_bytes,
                 .timeout_seconds = shape->timeout_seconds},
        .program = program,
        .parameter_bytes = kernel->module->functions.items[kernel->function].parameter_bytes,
        .dynamic_shared_bytes = shape->shared_bytes,
    };
    memcpy(launch->base.grid, shape->grid, sizeof shape->grid);
    memcpy(launch->base.block, shape->block, sizeof shape->block);
    machine_launch_start(&launch->base);
    /* A copy is aligned for any access, and stays put while a launch is stepped. */
    launch->parameters = malloc(launch->parameter_bytes + 1);
    if (!launch->parameters)
        return fail_memory(diagnostic);
    if (launch->parameter_bytes)
        memcpy(launch->parameters, shape->parameters, launch->parameter_bytes);
    return PTXL_OK;
}

void cpu_launch_release(struct cpu_launch *launch)
{
    free(launch->parameters);
}
