/* Compiling a module to a cubin for other programs, and to the cache for our own later runs. */
#include "base/numbers.h"
#include "quick/image.h"
#include "runtime/module.h"

/* For a module whose stand-alone image is all that the runtime needs. */
static void share_with_runtime(struct toolchain *toolchain, const struct native_unit *unit, const struct text *cubin)
{
    enum native_compiler compiler;
    struct digest key;
    struct diagnostic ignored;
    if (native_choose_compiler(toolchain, unit->architecture.sm, &compiler, &ignored) == PTXL_OK &&
        native_key(toolchain, unit, compiler, &key))
        toolchain_store(toolchain, key, cubin);
}

/* `job`, unless NULL, is already making it. */
static void compile_for_runtime(struct toolchain *toolchain, const struct native_unit *unit, struct native_job *job)
{
    struct text cubin = {0};
    struct diagnostic diagnostic;
    if (job ? native_job_finish(job, &cubin, &diagnostic) : native_compile(toolchain, unit, &cubin, &diagnostic))
        toolchain_notice(toolchain, "the cache was not filled for later runs: %s", diagnostic.message);
    text_release(&cubin);
}

static ptxl_status compile_native(ptxl_module *module, struct text *cubin, struct diagnostic *diagnostic)
{
    struct toolchain *toolchain = &module->context->toolchain;
    struct architecture architecture = module->unit.architecture;
    if (!architecture.sm)
        architecture.sm = MAX(DEFAULT_SM, module->ir->target);
    struct native_unit for_runtime = module_unit(module, IR_NO_INDEX, architecture.sm);
    struct native_unit alone = for_runtime;
    alone.kernel = IR_NO_INDEX;
    alone.stand_alone = true;
    alone.architecture = architecture;

    /* The runtime's image reaches .global variables through a table, so it is a second compile, run beside this one. */
    bool fill_cache = module->kernel_count && cache_is_writable(&toolchain->cache);
    bool differs = native_needs_tables(module->ir);
    struct native_job *job = NULL;
    if (fill_cache && differs)
        native_job_start(toolchain, &for_runtime, true, &job, diagnostic);
    struct text compiled = {0};
    ptxl_status status = native_compile(toolchain, &alone, &compiled, diagnostic);
    if (!status)
        status = native_finish(module->ir, &compiled, cubin, diagnostic);
    if (!status && fill_cache && differs)
        compile_for_runtime(toolchain, &for_runtime, job);
    else if (!status && fill_cache)
        share_with_runtime(toolchain, &for_runtime, &compiled);
    native_job_free(job);
    text_release(&compiled);
    return status;
}

/* With no `file` it only dumps. */
static ptxl_status compile_quick(ptxl_module *module, struct quick_options options, struct text *file,
                                 struct diagnostic *diagnostic)
{
    struct architecture architecture = module->unit.architecture;
    if (architecture.sm && architecture.sm != QUICK_SM)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the quick engine compiles only for sm_%d, not sm_%u", QUICK_SM,
                    architecture.sm);
    struct cubin cubin = {.accelerated = architecture.suffix == 'a'};
    options.max_registers = module->unit.max_registers;
    options.file = module->line_info ? module->name : NULL;
    ptxl_status status = quick_image_for_module(module->ir, &options, &cubin, diagnostic);
    if (!status && file)
        status = cubin_write(&cubin, file, diagnostic);
    cubin_release(&cubin);
    return status;
}

static ptxl_status compile(ptxl_module *module, ptxl_engine engine, struct text *cubin, struct diagnostic *diagnostic)
{
    if (engine != PTXL_ENGINE_AUTO && engine != PTXL_ENGINE_NATIVE && engine != PTXL_ENGINE_QUICK)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "only the quick and native engines make cubins");
    if (module->is_machine_code)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the module is machine code already");
    if (engine == PTXL_ENGINE_QUICK || (engine == PTXL_ENGINE_AUTO && ir_has_inline_sass(module->ir)))
        return compile_quick(module, (struct quick_options){0}, cubin, diagnostic);
    return compile_native(module, cubin, diagnostic);
}

ptxl_status ptxl_dump_passes(ptxl_module *module, const char *passes, char **text, size_t *size, ptxl_error **error)
{
    if (!module || !passes || !text)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct text dump = {0};
    struct quick_options options = {.dump = &dump};
    text_put(&dump, "");
    ptxl_status status = module->is_machine_code
                             ? fail(&diagnostic, PTXL_ERROR_ARGUMENT, "the module is machine code already")
                             : quick_parse_dumps(passes, &options.dumps, &diagnostic);
    if (!status)
        status = compile_quick(module, options, NULL, &diagnostic);
    if (!status && dump.failed)
        status = fail_memory(&diagnostic);
    *text = dump.bytes;
    if (size)
        *size = dump.size;
    return status ? module_report(module, &diagnostic, error) : PTXL_OK;
}

ptxl_status ptxl_compile(ptxl_module *module, ptxl_engine engine, void **cubin, size_t *size, ptxl_error **error)
{
    if (!module || !cubin || !size)
        return error_report_null(__func__, error);
    struct call call;
    struct text image = {0};
    ptxl_status status = call_begin(&call, module->context);
    if (!status)
        status = compile(module, engine, &image, &call.diagnostic);
    if (status)
        text_release(&image);
    *cubin = image.bytes;
    *size = image.size;
    return call_end(&call, status, module, error);
}
