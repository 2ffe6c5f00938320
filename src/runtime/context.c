#include "cpu/cpu.h"
#include "interp/interp.h"
#include "native/cuda.h"
#include "runtime/module.h"
#include "runtime/sized.h"

#include <stdlib.h>

const char *ptxl_version(void)
{
    return PTXLAB_VERSION;
}

void ptxl_free(void *memory)
{
    free(memory);
}

ptxl_status call_begin(struct call *call, ptxl_context *context)
{
    call->context = context;
    call->pushed = false;
    return context->on_gpu ? gpu_enter(&context->gpu, &call->pushed, &call->diagnostic) : PTXL_OK;
}

ptxl_status call_end(struct call *call, ptxl_status status, const ptxl_module *module, ptxl_error **error)
{
    if (status == PTXL_ERROR_FAULT && call->context->on_gpu)
        streams_report_fault(call->context, &call->diagnostic, error);
    else if (status)
        module_report(module, &call->diagnostic, error);
    gpu_leave(&call->context->gpu, call->pushed);
    return status;
}

static ptxl_status open_cpu(ptxl_context *context, struct diagnostic *diagnostic)
{
    context->engine = &cpu_engine;
    context->memory = machine_memory_create();
    if (!context->memory)
        return fail_memory(diagnostic);
    return cpu_open(context->memory, context->options.output, context->options.user, &context->engine_state,
                    diagnostic);
}

static ptxl_status open_gpu(ptxl_context *context, struct diagnostic *diagnostic)
{
    bool numbered = context->options.device == PTXL_DEVICE_GPU_ORDINAL;
    ptxl_status status = gpu_open(numbered ? &context->options.gpu_ordinal : NULL, &context->gpu, diagnostic);
    if (status)
        return status;
    context->on_gpu = true;
    context->toolchain.gpu = &context->gpu;
    context->engine = &interp_engine;
    bool pushed;
    status = gpu_enter(&context->gpu, &pushed, diagnostic);
    if (!status)
        status = interp_open(&context->gpu, &context->engine_state, diagnostic);
    gpu_leave(&context->gpu, pushed);
    quick_warm_up(context);
    background_start(&context->background);
    /* The first launch needs to know the compiler, to look in the cache. */
    if (cache_is_on(&context->toolchain.cache))
        tool_find(&context->toolchain, TOOL_PTXAS);
    return status;
}

static ptxl_status open_device(ptxl_context *context, struct diagnostic *diagnostic)
{
    if (context->options.gpu_ordinal && context->options.device != PTXL_DEVICE_GPU_ORDINAL)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "gpu_ordinal is %d, so the device must be PTXL_DEVICE_GPU_ORDINAL",
                    context->options.gpu_ordinal);
    switch (context->options.device) {
    case PTXL_DEVICE_CPU: return open_cpu(context, diagnostic);
    case PTXL_DEVICE_GPU:
    case PTXL_DEVICE_GPU_ORDINAL: return open_gpu(context, diagnostic);
    case PTXL_DEVICE_AUTO: {
        /* A GPU that is there but fails is reported, not quietly replaced by something a thousand times slower. */
        ptxl_status status = open_gpu(context, diagnostic);
        if (status != PTXL_ERROR_NO_GPU)
            return status;
        context->shortfall = *diagnostic;
        return open_cpu(context, diagnostic);
    }
    }
    return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_device", (int)context->options.device);
}

ptxl_status ptxl_context_create(const ptxl_context_options *options, ptxl_context **context, ptxl_error **error)
{
    if (!context)
        return error_report_null(__func__, error);
    *context = NULL;
    struct diagnostic diagnostic;
    ptxl_context *created = calloc(1, sizeof *created);
    if (!created) {
        fail_memory(&diagnostic);
        return error_report(&diagnostic, NULL, NULL, error);
    }
    pthread_mutex_init(&created->lock, NULL);
    pthread_mutex_init(&created->watch_lock, NULL);
    toolchain_open(&created->toolchain);

    ptxl_status status = options_copy(&created->options, sizeof created->options, options, &diagnostic);
    created->toolchain.notice = created->options.notice;
    created->toolchain.user = created->options.user;
    if (!created->options.no_cache)
        cache_locate(&created->toolchain.cache, created->options.cache_directory, created->options.cache_limit_bytes);
    if (status || open_device(created, &diagnostic)) {
        ptxl_context_free(created);
        return error_report(&diagnostic, NULL, NULL, error);
    }
    *context = created;
    return PTXL_OK;
}

void ptxl_context_free(ptxl_context *context)
{
    if (!context)
        return;
    background_stop(&context->background);
    struct call call;
    call_begin(&call, context);
    /* The driver would wait for a kernel that never ends, so then what is on the GPU is left to the process's exit. */
    if (streams_are_stuck(context)) {
        call_end(&call, PTXL_OK, NULL, NULL);
        return;
    }
    if (context->engine_state)
        context->engine->close(context->engine_state);
    while (context->registrations.count)
        memory_free(context, context->registrations.items[0].address);
    streams_release(context);
    call_end(&call, PTXL_OK, NULL, NULL);

    if (context->on_gpu)
        gpu_close(&context->gpu);
    machine_memory_destroy(context->memory);
    toolchain_close(&context->toolchain);
    pthread_mutex_destroy(&context->lock);
    pthread_mutex_destroy(&context->watch_lock);
    free(context->registrations.items);
    free(context);
}

ptxl_device ptxl_context_device(const ptxl_context *context)
{
    return context->on_gpu ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU;
}

static const char *path_of(struct toolchain *toolchain, enum tool_kind kind)
{
    const struct tool *tool = tool_find(toolchain, kind);
    return tool ? tool->path : NULL;
}

void ptxl_context_describe(ptxl_context *context, ptxl_description *description)
{
    struct toolchain *toolchain = &context->toolchain;
    const struct gpu *gpu = &context->gpu;
    ptxl_description facts = {
        .gpu_name = context->on_gpu ? gpu->name : NULL,
        .no_gpu_reason = !context->on_gpu && context->shortfall.status ? context->shortfall.message : NULL,
        .gpu_memory_bytes = gpu->memory_bytes,
        .gpu_sm = gpu->sm,
        .gpu_multiprocessors = gpu->multiprocessors,
        .driver_version = gpu->driver_version,
        .ptxas_version = tool_version(toolchain, TOOL_PTXAS),
        .nvcc_version = tool_version(toolchain, TOOL_NVCC),
        .nvrtc_version = nvrtc_version(toolchain),
        .ptxas_path = path_of(toolchain, TOOL_PTXAS),
        .nvcc_path = path_of(toolchain, TOOL_NVCC),
        .nvrtc_path = path_of(toolchain, TOOL_NVRTC),
        .helper_path = path_of(toolchain, TOOL_HELPER),
        .cache_directory = cache_is_on(&toolchain->cache) ? toolchain->cache.directory : NULL,
        .cache_bytes = cache_bytes_used(&toolchain->cache),
        .cache_limit_bytes = toolchain->cache.limit_bytes,
        .cache_writable = cache_is_writable(&toolchain->cache),
    };
    enum native_compiler compiler;
    struct diagnostic ignored;
    if (native_choose_compiler(toolchain, context->on_gpu ? gpu->sm : DEFAULT_SM, &compiler, &ignored) == PTXL_OK)
        facts.native_compiler = compiler == NATIVE_PTXAS ? "ptxas" : "driver";
    result_copy(description, &facts, sizeof facts);
}
