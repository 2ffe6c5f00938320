#include "cpu/state.h"

#include <stdlib.h>

ptxl_status cpu_open(struct machine_memory *memory, cpu_output_function *output, void *user, void **state,
                     struct diagnostic *diagnostic)
{
    struct machine_device *device = malloc(sizeof *device);
    if (!device)
        return fail_memory(diagnostic);
    machine_device_start(device, memory, output, user);
    *state = device;
    return PTXL_OK;
}

static ptxl_status prepare(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                           void **program, struct diagnostic *diagnostic)
{
    (void)launch;
    struct cpu_program *decoded = NULL;
    ptxl_status status = cpu_program_decode(state, kernel, false, &decoded, diagnostic);
    *program = decoded;
    return status;
}

static ptxl_status run(void *program, const struct engine_launch *shape, struct diagnostic *diagnostic)
{
    struct cpu_launch launch;
    ptxl_status status = cpu_launch_start(&launch, program, shape, diagnostic);
    if (status == PTXL_OK)
        status = machine_launch_run(&launch.base, diagnostic);
    cpu_launch_release(&launch);
    return status;
}

static void release(void *program)
{
    cpu_program_free(program);
}

const struct engine cpu_engine = {.prepare = prepare, .launch = run, .release = release, .close = free};
