/* Holds the bytecode lowering and the interpreter's handlers to the cpu engine, which sample_test holds to the hardware
 * on the same operands. Where there is no GPU it runs on the simulated one, so it takes only the first cases of each
 * probe. */
#include "sweep.h"

#include <stdlib.h>

struct machines {
    ptxl_context *gpu, *cpu;
};

static size_t compare_with_cpu(void *user, const struct batch *batch)
{
    const struct machines *machines = user;
    struct output *cpu = batch_run(batch, machines->cpu, PTXL_ENGINE_CPU);
    size_t wrong = compare_interp(batch, machines->gpu, 0, "cpu", cpu);
    free(cpu);
    return wrong;
}

int main(void)
{
    struct machines machines = {context_open(PTXL_DEVICE_GPU), NULL};
    if (!machines.gpu)
        return EXIT_SKIPPED;
    machines.cpu = checked(context_open(PTXL_DEVICE_CPU));
    ptxl_description gpu = {.size = sizeof gpu};
    ptxl_context_describe(machines.gpu, &gpu);

    size_t wrong = first_cases_check(gpu.gpu_sm, compare_with_cpu, &machines);
    ptxl_context_free(machines.cpu);
    ptxl_context_free(machines.gpu);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
