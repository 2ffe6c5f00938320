/* Loading and freeing modules. */
#include "runtime/module.h"

#include "base/file.h"
#include "base/numbers.h"
#include "channel/headers.h"
#include "channel/link.h"
#include "native/cuda.h"
#include "ptx/ptx.h"
#include "runtime/sized.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SOURCE_BYTES ((size_t)1 << 30)

ptxl_status module_report(const ptxl_module *module, const struct diagnostic *diagnostic, ptxl_error **error)
{
    if (!module)
        return error_report(diagnostic, NULL, NULL, error);
    struct text origin = {0};
    if (module->ir && diagnostic->line) {
        ptx_describe_origin(module->ir, diagnostic->line, &origin);
        channel_describe_line(module->ir, diagnostic->line, &origin);
    }
    error_report_with_notes(diagnostic, module->name, &module->source, origin.failed ? NULL : origin.bytes, error);
    text_release(&origin);
    return diagnostic->status;
}

struct native_unit module_unit(ptxl_module *module, uint32_t kernel, uint32_t sm)
{
    pthread_mutex_lock(&module->lock);
    if (!module->hashed && cache_is_on(&module->context->toolchain.cache))
        module->unit.source = digest_of(module->source.bytes, module->source.size);
    module->hashed = true;
    struct native_unit unit = module->unit;
    pthread_mutex_unlock(&module->lock);
    unit.architecture = (struct architecture){.sm = sm};
    unit.kernel = module->pinned ? IR_NO_INDEX : kernel;
    if (unit.kernel == IR_NO_INDEX && !module->pinned && module->kernel_count == 1)
        unit.kernel = module->kernels[0].view.function;
    return unit;
}

static const char *const *copy_list(struct arena *arena, const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    const char **copy = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; copy && i < count; i++)
        if (!(copy[i] = arena_copy(arena, list[i], strlen(list[i]))))
            return NULL;
    return copy;
}

static ptxl_status take_options(ptxl_module *module, const ptxl_module_options *options, struct diagnostic *diagnostic)
{
    if ((unsigned)options->language > PTXL_LANGUAGE_CUBIN)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_language", (int)options->language);
    const char *name = options->name ? options->name : "<memory>";
    module->name = arena_copy(&module->arena, name, strlen(name));
    module->line_info = options->line_info != 0;
    module->unit = (struct native_unit){.fmad = options->fmad != 0,
                                        .max_registers = options->max_registers,
                                        .ptxas_options = copy_list(&module->arena, options->ptxas_options)};
    if (!module->name || !module->unit.ptxas_options)
        return fail_memory(diagnostic);
    if (options->architecture)
        return architecture_parse(options->architecture, &module->unit.architecture, diagnostic);
    module->unit.architecture.sm = module->context->on_gpu ? module->context->gpu.sm : 0;
    return PTXL_OK;
}

/* Makes the module's name and source those of a header, for an error that lies there. */
static void point_at_header(ptxl_module *module, const char *header)
{
    text_release(&module->source);
    module->name = arena_copy(&module->arena, header, strlen(header));
    if (file_read(header, MAX_SOURCE_BYTES, &module->source))
        text_release(&module->source);
}

/* The user's folders, then that of our device headers. NULL if memory runs out. */
static const char *const *include_directories(ptxl_module *module, const char *const *given)
{
    char folder[PATH_MAX];
    size_t count = 0;
    while (given && given[count])
        count++;
    const char **list = ARENA_NEW(&module->arena, const char *, count + 2);
    for (size_t i = 0; list && i < count; i++)
        list[i] = given[i];
    const struct tool *helper = tool_find(&module->context->toolchain, TOOL_HELPER);
    if (list && channel_find_headers(helper ? helper->path : NULL, folder) &&
        !(list[count] = arena_copy(&module->arena, folder, strlen(folder))))
        return NULL;
    return list;
}

/* Replaces the module's CUDA source by its PTX. */
static ptxl_status compile_cuda(ptxl_module *module, const ptxl_module_options *options, struct diagnostic *diagnostic)
{
    struct cuda_source source = {&module->source, module->name, module->unit.architecture,
                                 include_directories(module, options->include_directories), options->defines};
    if (!source.include_directories)
        return fail_memory(diagnostic);
    if (!source.architecture.sm)
        source.architecture.sm = DEFAULT_SM;
    struct text ptx = {0};
    char path[PATH_MAX];
    ptxl_status status = cuda_compile(&module->context->toolchain, &source, &ptx, path, diagnostic);
    if (status && path[0])
        point_at_header(module, path);
    if (status)
        return status;
    text_release(&module->source);
    module->source = ptx;
    module->from_cuda = true;
    /* From here on, lines count in the PTX. */
    path_format(path, "%s (as PTX)", module->name);
    module->name = arena_copy(&module->arena, path, strlen(path));
    return module->name ? PTXL_OK : fail_memory(diagnostic);
}

static ptxl_status list_kernels(ptxl_module *module, struct diagnostic *diagnostic)
{
    const struct ir_module *ir = module->unit.module = module->ir;
    uint32_t count = 0;
    for (uint32_t i = 0; i < ir->functions.count; i++)
        count += ir->functions.items[i].is_kernel && ir->functions.items[i].is_defined;
    module->kernels = ARENA_NEW(&module->arena, ptxl_kernel, MAX(count, 1));
    if (!module->kernels)
        return fail_memory(diagnostic);
    module->pinned = native_takes_engine_addresses(ir);
    for (uint32_t i = 0; i < ir->functions.count; i++) {
        const struct ir_function *function = &ir->functions.items[i];
        if (!function->is_kernel || !function->is_defined)
            continue;
        ptxl_kernel *kernel = &module->kernels[module->kernel_count++];
        kernel->module = module;
        kernel->function = function;
        kernel->view = (struct engine_kernel){.module = ir, .function = i};
        pthread_mutex_init(&kernel->own_lock, NULL);
        kernel->lock = module->pinned ? &module->pin_lock : &kernel->own_lock;
    }
    return PTXL_OK;
}

static ptxl_status load_ptx(ptxl_module *module, struct diagnostic *diagnostic)
{
    ptxl_status status = ptx_parse(module->source.bytes, module->source.size, &module->ir, diagnostic);
    if (!status)
        status = channel_link(&module->source, &module->ir, diagnostic);
    /* A module that is denied huge pages for its IR must not waste one on its text. */
    if (!status && !module->ir->region.start)
        text_fit(&module->source);
    return status;
}

/* `owner`, unless NULL, holds the source, and is taken over or released. */
static ptxl_status build(ptxl_module *module, const void *source, size_t size, struct text *owner,
                         const ptxl_module_options *options, struct diagnostic *diagnostic)
{
    ptxl_status status = take_options(module, options, diagnostic);
    if (!status && options->language == PTXL_LANGUAGE_CUBIN) {
        text_append(&module->source, size ? source : "", size);
    } else if (!status && owner && ptx_is_normal(source, size)) {
        module->source = *owner;
        *owner = (struct text){0};
    } else if (!status) {
        status = ptx_normalize(source, size, &module->source, diagnostic);
    }
    if (owner)
        text_release(owner);
    text_append(&module->source, "", 0);
    if (!status && module->source.failed)
        status = fail_memory(diagnostic);
    if (!status && options->language == PTXL_LANGUAGE_CUDA)
        status = compile_cuda(module, options, diagnostic);
    if (!status && options->language >= PTXL_LANGUAGE_SASS) {
        text_fit(&module->source);
        status = machine_code_load(module, options->language, diagnostic);
    } else if (!status) {
        status = load_ptx(module, diagnostic);
    }
    return status ? status : list_kernels(module, diagnostic);
}

static ptxl_module *create(ptxl_context *context)
{
    ptxl_module *module = calloc(1, sizeof *module);
    if (module) {
        module->context = context;
        pthread_mutex_init(&module->lock, NULL);
        pthread_mutex_init(&module->pin_lock, NULL);
    }
    return module;
}

/* Gives the caller the module, or else the diagnostic. */
static ptxl_status hand_over(ptxl_module *loaded, ptxl_status status, const struct diagnostic *diagnostic,
                             ptxl_module **module, ptxl_error **error)
{
    if (status) {
        module_report(loaded, diagnostic, error);
        ptxl_module_free(loaded);
    } else {
        *module = loaded;
    }
    return status;
}

static ptxl_status load(ptxl_context *context, const void *source, size_t size, struct text *owner,
                        const ptxl_module_options *options, ptxl_module **module, ptxl_error **error)
{
    struct diagnostic diagnostic;
    ptxl_module *loaded = create(context);
    ptxl_status status = loaded ? build(loaded, source, size, owner, options, &diagnostic) : fail_memory(&diagnostic);
    return hand_over(loaded, status, &diagnostic, module, error);
}

ptxl_status module_adopt(ptxl_context *context, struct ir_module *ir, struct digest digest,
                         const ptxl_module_options *options, ptxl_module **module, ptxl_error **error)
{
    struct diagnostic diagnostic;
    ptxl_module *loaded = create(context);
    if (!loaded) {
        ir_module_free(ir);
        return hand_over(NULL, fail_memory(&diagnostic), &diagnostic, module, error);
    }
    loaded->ir = ir;
    ptxl_status status = take_options(loaded, options, &diagnostic);
    loaded->unit.source = digest;
    loaded->hashed = true;
    return hand_over(loaded, status ? status : list_kernels(loaded, &diagnostic), &diagnostic, module, error);
}

ptxl_status ptxl_module_load(ptxl_context *context, const void *source, size_t size, const ptxl_module_options *options,
                             ptxl_module **module, ptxl_error **error)
{
    if (!context || !module || (size && !source))
        return error_report_null(__func__, error);
    *module = NULL;
    struct diagnostic diagnostic;
    ptxl_module_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    return load(context, size ? source : "", size, NULL, &chosen, module, error);
}

ptxl_status ptxl_module_load_file(ptxl_context *context, const char *path, const ptxl_module_options *options,
                                  ptxl_module **module, ptxl_error **error)
{
    if (!context || !path || !module)
        return error_report_null(__func__, error);
    *module = NULL;
    struct diagnostic diagnostic;
    ptxl_module_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    static const char *const extensions[] = {[PTXL_LANGUAGE_CUDA] = ".cu", ".sass", ".cubin"};
    for (ptxl_language language = PTXL_LANGUAGE_CUDA; language < COUNT_OF(extensions); language++)
        if (path_has_extension(path, extensions[language]))
            chosen.language = language;
    if (!chosen.name)
        chosen.name = path;

    struct text contents = {0};
    int result = file_read(path, MAX_SOURCE_BYTES, &contents);
    if (result == EFBIG)
        fail(&diagnostic, PTXL_ERROR_LIMIT, "the file is larger than the limit of 1 GiB");
    else if (result)
        fail(&diagnostic, result == ENOMEM ? PTXL_ERROR_MEMORY : PTXL_ERROR_SYSTEM, "cannot read the file: %s",
             strerror(result));
    ptxl_status status = result ? error_report(&diagnostic, path, NULL, error)
                                : load(context, contents.bytes, contents.size, &contents, &chosen, module, error);
    text_release(&contents);
    return status;
}

/* Gives back what the module holds on its device. */
static void release_device_side(ptxl_module *module)
{
    ptxl_context *context = module->context;
    struct call call;
    call_begin(&call, context);
    streams_forget_module(context, module);
    for (uint32_t i = 0; i < module->kernel_count; i++)
        tiering_release(&module->kernels[i]);
    if (!streams_are_stuck(context)) {
        gpu_hold_residents(&context->gpu);
        for (uint32_t i = 0; i < module->kernel_count; i++)
            if (module->kernels[i].program)
                context->engine->release(module->kernels[i].program);
        for (uint32_t i = 0; i < module->images.count; i++)
            context->gpu.driver->module_unload(module->images.items[i]);
        /* Last first, so that the CPU's sorted list of buffers has little to move. */
        for (uint32_t i = module->storage.allocations.count; i--;)
            memory_free(context, module->storage.allocations.items[i]);
        gpu_release_residents(&context->gpu);
    }
    call_end(&call, PTXL_OK, NULL, NULL);
}

void ptxl_module_free(ptxl_module *module)
{
    if (!module)
        return;
    for (uint32_t i = 0; i < module->kernel_count; i++)
        quick_drop_head_start(&module->kernels[i]);
    release_device_side(module);
    for (uint32_t i = 0; i < module->kernel_count; i++) {
        quick_release(&module->kernels[i]);
        ir_layout_release(&module->kernels[i].layout);
        pthread_mutex_destroy(&module->kernels[i].own_lock);
    }
    machine_code_release(module);
    free(module->images.items);
    free(module->storage.allocations.items);
    ir_module_free(module->ir);
    text_release(&module->source);
    arena_release(&module->arena);
    pthread_mutex_destroy(&module->lock);
    pthread_mutex_destroy(&module->pin_lock);
    free(module);
}
