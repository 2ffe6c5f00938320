/* Holds quick's code for every probe to the cpu engine. It runs on the emulator, which also checks it for hazards.
 * sample_test takes many more cases, but only in the plain shape. */
#include "sweep.h"

#include <stdlib.h>

static size_t compare_with_cpu(void *context, const struct batch *batch)
{
    struct output *cpu = batch_run(batch, context, PTXL_ENGINE_CPU);
    size_t wrong = compare_engine(batch, context, PTXL_ENGINE_QUICK_CPU, "cpu", cpu);
    free(cpu);
    return wrong;
}

int main(void)
{
    ptxl_context *context = checked(context_open(PTXL_DEVICE_CPU));
    size_t wrong = first_cases_check(SAMPLE_SM, compare_with_cpu, context);
    ptxl_context_free(context);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
