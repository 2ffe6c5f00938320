/* The quick engines: a kernel's code, made for each register limit that its launches need, and loaded on the GPU or
 * into the emulator. */
#include "base/clock.h"
#include "quick/image.h"
#include "runtime/module.h"
#include "sass/table.h"

#include <stdlib.h>

/* After so many in a row, the application is taken to launch each kernel only once or twice. */
enum { MAX_UNUSED_HEAD_STARTS = 4 };

/* The making of one version, up to its loading. It reads nothing that a launch changes, so any thread may do it. */
struct quick_compile {
    const ptxl_kernel *kernel;
    struct quick_options options;
    struct quick_version *version;
    struct text file; /* For a GPU. */
    ptxl_status status;
    struct diagnostic diagnostic;

    struct background_task task;
    double start;
    atomic_bool abandoned;
};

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

static void run_compile(void *argument)
{
    struct quick_compile *compile = argument;
    const ptxl_kernel *kernel = compile->kernel;
    struct quick_version *version = compile->version;
    struct quick_statistics statistics = {0};
    compile->status =
        quick_image_for_launch(&kernel->view, &compile->options, &version->cubin, &statistics, &compile->diagnostic);
    if (compile->status)
        return;
    version->registers = version->cubin.functions.items[0].registers;
    version->spills = statistics.spill_loads > 0;
    if (kernel->module->context->on_gpu) {
        compile->status = cubin_write(&version->cubin, &compile->file, &compile->diagnostic);
        cubin_release(&version->cubin);
    }
}

/* NULL if memory runs out. */
static struct quick_compile *create_compile(const ptxl_kernel *kernel, const struct engine_launch *launch)
{
    struct quick_compile *compile = calloc(1, sizeof *compile);
    if (!compile || !(compile->version = calloc(1, sizeof *compile->version))) {
        free(compile);
        return NULL;
    }
    compile->kernel = kernel;
    compile->options = options_for(kernel, launch);
    compile->options.abandoned = &compile->abandoned;
    compile->version->limit = quick_register_limit(kernel->function, &compile->options);
    compile->task.run = run_compile;
    compile->task.argument = compile;
    return compile;
}

static void free_compile(struct quick_compile *compile)
{
    if (compile->version)
        free_version(compile->version);
    text_release(&compile->file);
    free(compile);
}

void quick_take_head_start(ptxl_kernel *kernel, const struct engine_launch *launch)
{
    ptxl_context *context = kernel->module->context;
    if (kernel->head_start || context->unused_head_starts >= MAX_UNUSED_HEAD_STARTS ||
        !background_is_free(&context->background))
        return;
    struct quick_compile *compile = create_compile(kernel, launch);
    if (!compile)
        return;
    compile->start = clock_seconds();
    if (background_offer(&context->background, &compile->task)) {
        kernel->head_start = compile;
        context->unused_head_starts++;
    } else {
        free_compile(compile);
    }
}

double quick_head_start_seconds(const ptxl_kernel *kernel)
{
    return kernel->head_start->task.done ? 0 : clock_seconds() - kernel->head_start->start;
}

/* Takes it from the kernel. NULL if there is none, or if a fork has left it half made. */
static struct quick_compile *finish_head_start(ptxl_kernel *kernel)
{
    struct quick_compile *compile = kernel->head_start;
    kernel->head_start = NULL;
    return compile && background_finish(&kernel->module->context->background, &compile->task) ? compile : NULL;
}

void quick_drop_head_start(ptxl_kernel *kernel)
{
    if (kernel->head_start)
        kernel->head_start->abandoned = true;
    struct quick_compile *compile = finish_head_start(kernel);
    if (compile)
        free_compile(compile);
}

/* NULL if memory runs out. */
static struct quick_compile *compile_for(ptxl_kernel *kernel, const struct engine_launch *launch)
{
    struct quick_options options = options_for(kernel, launch);
    if (kernel->head_start && kernel->head_start->version->limit != quick_register_limit(kernel->function, &options))
        quick_drop_head_start(kernel);
    struct quick_compile *compile = finish_head_start(kernel);
    /* It may have lacked memory only because interp's lowering was using it. */
    if (compile && compile->status != PTXL_ERROR_MEMORY)
        return compile;
    if (compile)
        free_compile(compile);
    if ((compile = create_compile(kernel, launch)))
        run_compile(compile);
    return compile;
}

ptxl_status quick_prepare(ptxl_kernel *kernel, const struct engine_launch *launch, struct quick_version **found,
                          struct diagnostic *diagnostic)
{
    ptxl_context *context = kernel->module->context;
    if ((*found = quick_find(kernel, launch)))
        return PTXL_OK;
    if (!quick_suits(context))
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, kernel->sass_line, 0, "%s sm_%d, and this GPU is sm_%u",
                       kernel->sass_line ? "inline SASS runs only on" : "the quick engine needs", QUICK_SM,
                       context->gpu.sm);
    struct quick_compile *compile = compile_for(kernel, launch);
    if (!compile)
        return fail_memory(diagnostic);
    struct quick_version *version = compile->version;
    ptxl_status status = compile->status;
    if (status)
        *diagnostic = compile->diagnostic;
    else
        status = context->on_gpu ? image_load_quick(kernel, &compile->file, &version->function, diagnostic)
                                 : load_on_cpu(kernel, version, diagnostic);
    if (!status) {
        if (kernel->program)
            context->unused_head_starts = 0;
        compile->version = NULL;
        version->next = kernel->quick;
        *found = kernel->quick = version;
    }
    free_compile(compile);
    return status;
}

void quick_release(ptxl_kernel *kernel)
{
    while (kernel->quick) {
        struct quick_version *version = kernel->quick;
        kernel->quick = version->next;
        free_version(version);
    }
}
