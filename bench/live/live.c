#include "live/live.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "live/stand.h"

#include <stdio.h>
#include <string.h>

__asm__(".pushsection .rodata\nlive_kernels: .incbin \"" KERNELS_PATH "\"\n.byte 0\n.popsection");
extern const char live_kernels[];

static const struct {
    const char *name;
    bool (*measure)(struct stand *stand);
} groups[] = {{"channel", measure_channel}, {"paging", measure_paging}, {"resident", measure_resident}};

unsigned live_group(const char *name)
{
    for (unsigned i = 0; i < COUNT_OF(groups); i++)
        if (strcmp(name, groups[i].name) == 0)
            return 1U << i;
    return 0;
}

bool stand_accept(struct stand *stand, ptxl_status status)
{
    return !status || !report_library_error(stand->error);
}

bool stand_run(struct stand *stand, struct trial trial, double *seconds, uint64_t *out, size_t words)
{
    ptxl_launch_options options = {
        .size = sizeof options, .grid = {trial.blocks}, .block = {trial.threads}, .engine = PTXL_ENGINE_NATIVE};
    ptxl_kernel *kernel;
    memset(out, 0, words * sizeof *out);
    if (!stand_accept(stand, ptxl_module_find_kernel(stand->module, trial.kernel, &kernel, &stand->error)) ||
        !stand_accept(stand, ptxl_prepare(kernel, &options, NULL, &stand->error)) ||
        !stand_accept(stand,
                      ptxl_memory_write(stand->context, stand->out, out, words * sizeof *out, NULL, &stand->error)))
        return false;
    void *arguments[] = {&trial.source, &stand->out, &trial.a, &trial.b};
    double start = clock_seconds();
    bool ran = stand_accept(stand, ptxl_launch(kernel, &options, arguments, NULL, &stand->error)) &&
               stand_accept(stand, ptxl_synchronize(stand->context, NULL, &stand->error));
    *seconds = clock_seconds() - start;
    return ran && stand_accept(stand, ptxl_memory_read(stand->context, out, stand->out, words * sizeof *out, NULL,
                                                       &stand->error));
}

static bool set_up(struct stand *stand, bool brief)
{
    ptxl_description gpu = {.size = sizeof gpu};
    ptxl_context_describe(stand->context, &gpu);
    snprintf(stand->results->gpu, sizeof stand->results->gpu, "%s", gpu.gpu_name);
    stand->results->driver_version = gpu.driver_version;
    stand->multiprocessors = gpu.gpu_multiprocessors;
    stand->shrink = strcmp(gpu.gpu_name, "Simulated GPU") == 0 ? SIMULATED_SHRINK : brief ? BRIEF_SHRINK : 1;
    return stand_accept(stand, ptxl_module_load(stand->context, live_kernels, strlen(live_kernels), NULL,
                                                &stand->module, &stand->error)) &&
           stand_accept(stand, ptxl_memory_allocate(stand->context, STAND_OUT_WORDS * sizeof(uint64_t), &stand->out,
                                                    &stand->error));
}

enum exit_status measure_live(unsigned chosen, bool brief, unsigned samples, struct results *results)
{
    struct stand stand = {.samples = samples, .results = results};
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_GPU, .no_cache = 1};
    ptxl_status status = ptxl_context_create(&options, &stand.context, &stand.error);
    if (status == PTXL_ERROR_NO_GPU) {
        ptxl_error_free(stand.error);
        return EXIT_DECLINED;
    }
    bool ready = stand_accept(&stand, status) && set_up(&stand, brief), sound = ready;
    for (unsigned i = 0; ready && i < COUNT_OF(groups); i++)
        if (chosen >> i & 1)
            sound &= groups[i].measure(&stand);
    ptxl_memory_free(stand.context, stand.out);
    ptxl_module_free(stand.module);
    ptxl_context_free(stand.context);
    return sound ? EXIT_DONE : EXIT_FAILED;
}
