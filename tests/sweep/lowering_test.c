/* Holds the bytecode lowering and the interpreter's handlers to the cpu engine, which sample_test holds to the hardware
 * on the same operands. Where there is no GPU it runs on the simulated one, so it takes one warp of cases a probe. */
#include "sweep.h"

#include <stdlib.h>

enum { WARP_CASES = 32 };

struct machines {
    ptxl_context *gpu, *cpu;
};

static size_t compare_with_cpu(void *user, const struct batch *batch)
{
    const struct machines *machines = user;
    struct output *cpu = batch_run(batch, machines->cpu, PTXL_ENGINE_CPU);
    struct output *interp = batch_run(batch, machines->gpu, PTXL_ENGINE_INTERP);
    size_t wrong = batch_compare(batch, "interp", interp, "cpu", cpu);
    free(cpu);
    free(interp);
    return wrong;
}

/* Every variant is kept in its plain shape. Of the families with thousands of members, which share their handlers, the
 * other shapes and the memory orders are thinned out. */
static bool is_kept(const struct probe *probe, uint32_t index)
{
    enum ir_op op = probe->opcode->op;
    if (is_ordered(probe->opcode))
        return index % 7 == 0;
    if (probe->shape == SHAPE_PLAIN)
        return true;
    return op == IR_OP_SET ? index % 23 == 0 : op == IR_OP_SETP ? index % 7 == 0 : probe->draw == 0;
}

int main(void)
{
    struct machines machines = {context_open(PTXL_DEVICE_GPU), NULL};
    if (!machines.gpu)
        return EXIT_SKIPPED;
    machines.cpu = checked(context_open(PTXL_DEVICE_CPU));
    ptxl_description gpu = {.size = sizeof gpu};
    ptxl_context_describe(machines.gpu, &gpu);

    struct probes probes;
    probes_list(&probes, gpu.gpu_sm);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < probes.list.count; i++) {
        probes.list.items[i].cases = WARP_CASES;
        if (is_kept(&probes.list.items[i], i))
            probes.list.items[kept++] = probes.list.items[i];
    }
    size_t wrong = batches_check(probes.list.items, kept, compare_with_cpu, &machines);
    printf("%u probes, %zu wrong\n", kept, wrong);
    probes_release(&probes);
    ptxl_context_free(machines.cpu);
    ptxl_context_free(machines.gpu);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
