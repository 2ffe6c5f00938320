/* The quick engines: a kernel's code, made for each register limit that its launches need, and loaded on the GPU or
 * into the emulator. */
#include "quick/image.h"
#include "runtime/module.h"
#include "sass/table.h"

#include <stdlib.h>

bool quick_suits(const ptxl_context *context)
{
    return !context->on_gpu || context->gpu.sm == QUICK_SM;
}

void quick_warm_up(const ptxl_context *context)
{
    struct diagnostic ignored;
    if (context->on_gpu && quick_suits(context))
        sass_architecture_find(QUICK_SM, &ignored);
}

static struct quick_options options_for(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    const ptxl_module *module = kernel->module;
    return (struct quick_options){.block_threads = launch->block[0] * launch->block[1] * launch->block[2],
                                  .max_registers = module->unit.max_registers,
                                  .file = module->context->on_gpu && !module->line_info ? NULL : module->name};
}

/* Code that spilled under a lower limit would run, but slower than it need. */
struct quick_version *quick_find(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    struct quick_options options = options_for(kernel, launch);
    unsigned limit = quick_register_limit(kernel->function, &options);
    struct quick_version *version = kernel->quick;
    while (version && (version->registers > limit || (version->spills && version->limit < limit)))
        version = version->next;
    return version;
}

static ptxl_status load_on_gpu(ptxl_kernel *kernel, struct quick_version *version, struct diagnostic *diagnostic)
{
    struct text file = {0};
    ptxl_status status = cubin_write(&version->cubin, &file, diagnostic);
    cubin_release(&version->cubin);
    if (!status)
        status = image_load_quick(kernel, &file, &version->function, diagnostic);
    text_release(&file);
    return status;
}

static ptxl_status load_on_cpu(ptxl_kernel *kernel, struct quick_version *version, struct diagnostic *diagnostic)
{
    const ptxl_context *context = kernel->module->context;
    struct emulator_options options = {.memory = context->memory,
                                       .output = context->options.output,
                                       .user = context->options.user,
                                       .const_address = kernel->view.const_address};
    ptxl_status status = emulator_load(&version->cubin, &options, &version->emulator, diagnostic);
    return status ? status
                  : emulator_find_kernel(version->emulator, kernel->function->name, &version->emulated, diagnostic);
}

static void free_version(struct quick_version *version)
{
    emulator_unload(version->emulator);
    cubin_release(&version->cubin);
    free(version);
}

ptxl_status quick_prepare(ptxl_kernel *kernel, const struct engine_launch *launch, struct quick_version **found,
                          struct diagnostic *diagnostic)
{
    const ptxl_context *context = kernel->module->context;
    if ((*found = quick_find(kernel, launch)))
        return PTXL_OK;
    if (!quick_suits(context))
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, kernel->sass_line, 0, "%s sm_%d, and this GPU is sm_%u",
                       kernel->sass_line ? "inline SASS runs only on" : "the quick engine needs", QUICK_SM,
                       context->gpu.sm);
    struct quick_version *version = calloc(1, sizeof *version);
    if (!version)
        return fail_memory(diagnostic);
    struct quick_options options = options_for(kernel, launch);
    struct quick_statistics statistics = {0};
    ptxl_status status = quick_image_for_launch(&kernel->view, &options, &version->cubin, &statistics, diagnostic);
    if (!status) {
        version->limit = quick_register_limit(kernel->function, &options);
        version->registers = version->cubin.functions.items[0].registers;
        version->spills = statistics.spill_loads > 0;
        status = (context->on_gpu ? load_on_gpu : load_on_cpu)(kernel, version, diagnostic);
    }
    if (status) {
        free_version(version);
        return status;
    }
    version->next = kernel->quick;
    *found = kernel->quick = version;
    return PTXL_OK;
}

void quick_release(ptxl_kernel *kernel)
{
    while (kernel->quick) {
        struct quick_version *version = kernel->quick;
        kernel->quick = version->next;
        free_version(version);
    }
}
