/* A launch: checking it, choosing its engine and handing it over. */
#include "base/numbers.h"
#include "channel/link.h"
#include "cpu/cpu.h"
#include "interp/interp.h"
#include "runtime/module.h"
#include "runtime/shape.h"
#include "runtime/sized.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_PARAMETER_BYTES = 4096 };

struct request {
    ptxl_kernel *kernel;
    struct engine_launch launch;
    ptxl_engine asked;
    ptxl_engine taken;
    struct quick_version *quick; /* The code for a quick engine. */
    bool capturing;              /* The stream is recording a graph, where timing and loading are not allowed. */
};

const char *ptxl_engine_name(ptxl_engine engine)
{
    static const char *const names[] = {"auto", "cpu", "interp", "native", "quick", "quick-cpu"};
    return (size_t)engine < COUNT_OF(names) ? names[engine] : NULL;
}

ptxl_status kernel_make_ready(ptxl_kernel *kernel, struct diagnostic *diagnostic)
{
    ptxl_module *module = kernel->module;
    if (kernel->view.layout)
        return PTXL_OK;
    pthread_mutex_lock(&module->lock);
    ptxl_status status = storage_create(module, diagnostic);
    pthread_mutex_unlock(&module->lock);
    struct ir_layout layout = {0};
    if (!status)
        status = ir_layout_kernel(module->ir, kernel->view.function, &layout, diagnostic);
    if (status)
        return status;
    kernel->layout = layout;
    estimate_work(kernel);
    /* One launch of it may last for hours, and engines change only between launches. */
    kernel->needs_native = channel_is_used(module->ir, &layout);
    kernel->view.layout = &kernel->layout;
    kernel->view.global_addresses = module->storage.addresses;
    kernel->view.const_address = module->storage.const_address;
    return PTXL_OK;
}

static ptxl_status make_program(const struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    ptxl_context *context = kernel->module->context;
    if (kernel->program)
        return PTXL_OK;
    struct engine_launch shape = request->launch;
    shape.parameters = NULL;
    void *program;
    ptxl_status status = context->engine->prepare(context->engine_state, &kernel->view, &shape, &program, diagnostic);
    if (!status)
        kernel->program = program;
    return status;
}

static ptxl_status run_on_interp(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    request->taken = PTXL_ENGINE_INTERP;
    ptxl_status status = make_program(request, diagnostic);
    if (status || !request->launch.parameters)
        return status;
    if (request->asked == PTXL_ENGINE_AUTO && !request->capturing)
        return tiering_launch(kernel, NULL, &request->launch, diagnostic);
    return kernel->module->context->engine->launch(kernel->program, &request->launch, diagnostic);
}

static ptxl_status launch_code(struct request *request, struct native_function *code, struct diagnostic *diagnostic)
{
    if (request->asked == PTXL_ENGINE_AUTO && !request->capturing && request->launch.parameters)
        return tiering_launch(request->kernel, code, &request->launch, diagnostic);
    return image_launch(request->kernel, code, &request->launch, diagnostic);
}

static ptxl_status run_on_quick(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    request->taken = PTXL_ENGINE_QUICK;
    ptxl_status status = quick_prepare(kernel, &request->launch, &request->quick, diagnostic);
    if (status)
        return status;
    return launch_code(request, &request->quick->function, diagnostic);
}

static ptxl_status run_on_native(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    request->taken = PTXL_ENGINE_NATIVE;
    tiering_finish(kernel);
    ptxl_status status = kernel->native.handle || image_find(kernel) ? 0 : image_compile_and_load(kernel, diagnostic);
    if (status)
        return status;
    kernel->tiering.stage = TIER_SETTLED;
    if (kernel->module->pinned)
        kernel->module->pinned_engine = PTXL_ENGINE_NATIVE;
    return launch_code(request, &kernel->native, diagnostic);
}

static bool has_dynamic_shared(const struct ir_module *ir)
{
    for (uint32_t i = 0; i < ir->variables.count; i++)
        if (ir->variables.items[i].storage == IR_STORAGE_SHARED && ir->variables.items[i].is_extern)
            return true;
    return false;
}

/* Before a module is pinned to interp: whether any of its kernels would be stranded there. Only lowering can tell, so
 * each is lowered for the block that leaves interp the least room. */
static ptxl_status check_interp_takes_all(const struct request *request, struct diagnostic *diagnostic)
{
    ptxl_module *module = request->kernel->module;
    void *state = module->context->engine_state;
    bool dynamic = has_dynamic_shared(module->ir);
    uint32_t most_shared = module->context->gpu.shared_per_block;
    for (ptxl_kernel *kernel = module->kernels; kernel < module->kernels + module->kernel_count; kernel++) {
        struct diagnostic cause;
        if (kernel == request->kernel && !dynamic) /* The request itself is about to tell. */
            continue;
        ptxl_status status = kernel_make_ready(kernel, &cause);
        if (status != PTXL_ERROR_MEMORY && (status || kernel->layout.shared_bytes > most_shared))
            continue; /* No engine can run it. */
        struct engine_launch trial = {.grid = {1, 1, 1}, .block = {1024, 1, 1}};
        trial.shared_bytes = dynamic ? most_shared - (uint32_t)kernel->layout.shared_bytes : 0;
        if (status || interp_check(state, &kernel->view, &trial, &cause))
            return fail_at(diagnostic, cause.status, cause.line, 0,
                           "%s, and the module takes addresses that keep all its kernels on one engine", cause.message);
    }
    return PTXL_OK;
}

static void announce_native(ptxl_kernel *kernel, const struct diagnostic *refusal)
{
    struct toolchain *toolchain = &kernel->module->context->toolchain;
    const char *name = ptxl_kernel_display_name(kernel);
    if (refusal->line)
        toolchain_notice(toolchain, "%s:%u: %s, so %s waits for the native compiler", kernel->module->name,
                         refusal->line, refusal->message, name);
    else
        toolchain_notice(toolchain, "%s waits for the native compiler: %s", name, refusal->message);
}

/* After any of these nothing has run, and another engine may need less of everything. */
static bool is_refusal(ptxl_status status)
{
    return status == PTXL_ERROR_DECLINED || status == PTXL_ERROR_LIMIT || status == PTXL_ERROR_MEMORY;
}

/* Loading code waits for every running kernel, perhaps for ever. So we wait ourselves: for our own queue, which keeps
 * the GPU busy, and then for no longer than quick saves. */
static bool quick_pays(const struct request *request)
{
    ptxl_kernel *kernel = request->kernel;
    if (quick_find(kernel, &request->launch))
        return true;
    double gain = request->capturing ? 0 : estimate_quick_gain(kernel, &request->launch);
    return gain > 0 && tiering_may_load_within(kernel, gain + 2 * estimate_queued(kernel, &request->launch));
}

/* Whether quick has code for the launch. If not, `auto` does not ask it again. */
static bool try_quick(struct request *request, struct diagnostic *refusal)
{
    ptxl_kernel *kernel = request->kernel;
    kernel->quick_declined = quick_prepare(kernel, &request->launch, &request->quick, refusal) != PTXL_OK;
    return !kernel->quick_declined;
}

static ptxl_status run_on_own_engine(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    ptxl_context *context = kernel->module->context;
    struct diagnostic refusal;
    bool has_quick = quick_suits(context) && !context->options.no_quick && !kernel->quick_declined;
    if (has_quick && quick_pays(request) && try_quick(request, &refusal))
        return run_on_quick(request, diagnostic);
    if (has_quick && !kernel->quick_declined && !request->capturing)
        quick_take_head_start(kernel, &request->launch);
    ptxl_status status = run_on_interp(request, diagnostic);
    if (is_refusal(status) && has_quick && !kernel->quick_declined && try_quick(request, &refusal))
        return run_on_quick(request, diagnostic);
    if (!status && has_quick && kernel->quick_declined)
        toolchain_notice(&context->toolchain, "%s runs on interp: %s", ptxl_kernel_display_name(kernel),
                         refusal.message);
    return status;
}

static ptxl_status run_on_best(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    ptxl_module *module = kernel->module;
    if (kernel->sass_line) {
        kernel->tiering.stage = TIER_SETTLED;
        return run_on_quick(request, diagnostic);
    }
    if ((!kernel->native.handle || race_is_running(&kernel->tiering.race)) && !request->capturing)
        tiering_advance(kernel);
    if (race_picks_quick(&kernel->tiering.race, launch_threads(&request->launch)) &&
        quick_find(kernel, &request->launch))
        return run_on_quick(request, diagnostic);
    if (module->pinned_engine == PTXL_ENGINE_INTERP || (module->pinned && ir_has_inline_sass(module->ir)))
        return run_on_own_engine(request, diagnostic);
    if (kernel->native.handle || kernel->needs_native || module->pinned_engine == PTXL_ENGINE_NATIVE) {
        ptxl_status status = run_on_native(request, diagnostic);
        /* Native code may use too many registers for a block that our own engines can run. */
        if (status != PTXL_ERROR_DECLINED || kernel->needs_native || module->pinned)
            return status;
        struct diagnostic second;
        return run_on_own_engine(request, &second) ? status : PTXL_OK;
    }

    ptxl_status status = module->pinned ? check_interp_takes_all(request, diagnostic) : PTXL_OK;
    if (!status)
        status = run_on_own_engine(request, diagnostic);
    if (!is_refusal(status))
        return status;
    kernel->needs_native = !kernel->program && !kernel->quick;
    announce_native(kernel, diagnostic);
    return run_on_native(request, diagnostic);
}

/* The engine that a pinned module is said to be on. Quick gives functions and constants the addresses of interp. */
static ptxl_engine address_family(ptxl_engine engine)
{
    return engine == PTXL_ENGINE_QUICK ? PTXL_ENGINE_INTERP : engine;
}

static ptxl_status run_on_gpu(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_module *module = request->kernel->module;
    ptxl_context *context = module->context;
    if (request->asked && module->pinned_engine && address_family(request->asked) != module->pinned_engine)
        return fail(diagnostic, PTXL_ERROR_DECLINED,
                    "the module takes the address of a function or a .const variable, so it stays on %s; load it "
                    "again to use %s",
                    module->pinned_engine == PTXL_ENGINE_NATIVE ? "native" : "interp and quick",
                    ptxl_engine_name(request->asked));
    if (module->is_machine_code && address_family(request->asked) == PTXL_ENGINE_INTERP)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "%s takes PTX, and this module is machine code",
                    ptxl_engine_name(request->asked));
    if (module->is_machine_code)
        request->asked = PTXL_ENGINE_NATIVE;
    int capture = 0;
    request->capturing = context->gpu.driver->stream_is_capturing(request->launch.stream, &capture) || capture;
    ptxl_status status = request->asked == PTXL_ENGINE_INTERP   ? run_on_interp(request, diagnostic)
                         : request->asked == PTXL_ENGINE_QUICK  ? run_on_quick(request, diagnostic)
                         : request->asked == PTXL_ENGINE_NATIVE ? run_on_native(request, diagnostic)
                                                                : run_on_best(request, diagnostic);
    if (!status && module->pinned)
        module->pinned_engine = address_family(request->taken);
    /* A launch that reports a fault may be its cause. */
    if ((!status || status == PTXL_ERROR_FAULT) && request->launch.parameters && !request->capturing)
        streams_note_launch(context, request->launch.stream, module);
    return status;
}

static ptxl_status prepare_on_cpu(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    if (kernel->module->is_machine_code) {
        request->taken = PTXL_ENGINE_QUICK_CPU;
        return request->asked == PTXL_ENGINE_CPU
                   ? fail(diagnostic, PTXL_ERROR_DECLINED,
                          "cpu takes PTX, and this module is machine code; quick-cpu runs it")
                   : PTXL_OK;
    }
    if (request->asked == PTXL_ENGINE_CPU || (request->asked == PTXL_ENGINE_AUTO && !kernel->sass_line))
        return make_program(request, diagnostic);
    request->taken = PTXL_ENGINE_QUICK_CPU;
    return quick_prepare(kernel, &request->launch, &request->quick, diagnostic);
}

static ptxl_status check_engine(const ptxl_context *context, ptxl_engine engine, struct diagnostic *diagnostic)
{
    const char *name = ptxl_engine_name(engine);
    if (!name)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_engine", (int)engine);
    bool on_cpu = engine == PTXL_ENGINE_CPU || engine == PTXL_ENGINE_QUICK_CPU;
    if (on_cpu && context->on_gpu)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the %s engine needs a context made with PTXL_DEVICE_CPU", name);
    if (engine != PTXL_ENGINE_AUTO && !on_cpu && !context->on_gpu)
        return fail(diagnostic, PTXL_ERROR_NO_GPU, "the %s engine needs a GPU, and %s", name,
                    context->shortfall.status ? context->shortfall.message : "this context is on the CPU");
    return PTXL_OK;
}

static ptxl_status submit(struct request *request, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = request->kernel;
    ptxl_context *context = kernel->module->context;
    const struct engine_launch *launch = &request->launch;
    ptxl_status status = check_engine(context, request->asked, diagnostic);
    if (status)
        return status;

    pthread_mutex_lock(kernel->lock);
    status = kernel_make_ready(kernel, diagnostic);
    if (!status)
        status = shape_check(&kernel->view, launch,
                             context->on_gpu ? context->gpu.shared_per_block : CPU_MAX_SHARED_BYTES, diagnostic);
    if (!status)
        status = context->on_gpu ? run_on_gpu(request, diagnostic) : prepare_on_cpu(request, diagnostic);
    pthread_mutex_unlock(kernel->lock);

    /* What takes as long as the kernel does is done outside its lock. */
    if (!status && kernel->module->emulator)
        return machine_code_emulate(kernel, launch, diagnostic);
    if (status || !launch->parameters)
        return status;
    if (!context->on_gpu)
        return request->quick ? emulator_launch(request->quick->emulated, launch, diagnostic)
                              : context->engine->launch(kernel->program, launch, diagnostic);
    return launch->timeout_seconds > 0 ? streams_wait(context, launch->stream, launch->timeout_seconds, diagnostic) : 0;
}

static ptxl_status read_options(ptxl_kernel *kernel, const ptxl_launch_options *options, struct request *request,
                                struct diagnostic *diagnostic)
{
    ptxl_launch_options chosen;
    ptxl_status status = options_copy(&chosen, sizeof chosen, options, diagnostic);
    *request = (struct request){
        .kernel = kernel,
        .launch = {.shared_bytes = chosen.shared_bytes,
                   .stream = chosen.stream,
                   .timeout_seconds = MAX(chosen.timeout_seconds, 0)},
        .asked = chosen.engine,
        .taken = PTXL_ENGINE_CPU,
    };
    for (int axis = 0; axis < 3; axis++) {
        request->launch.grid[axis] = MAX(chosen.grid[axis], 1);
        request->launch.block[axis] = MAX(chosen.block[axis], 1);
    }
    if (!status && isnan(chosen.timeout_seconds))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the timeout is not a number");
    return status;
}

static ptxl_status pack_arguments(const ptxl_kernel *kernel, void **arguments, unsigned char *block,
                                  struct diagnostic *diagnostic)
{
    const struct ir_function *function = kernel->function;
    memset(block, 0, function->parameter_bytes);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const struct ir_variable *parameter = &kernel->module->ir->variables.items[function->parameters.items[i].index];
        if (!arguments || !arguments[i])
            return fail_at(diagnostic, PTXL_ERROR_ARGUMENT, parameter->line, 0,
                           "there is no argument for parameter %u of %u, %s", i + 1, function->parameters.count,
                           parameter->name);
        memcpy(block + parameter->offset, arguments[i], parameter->size);
    }
    return PTXL_OK;
}

ptxl_status launch_describe(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                            unsigned char *block, struct engine_launch *launch, struct diagnostic *diagnostic)
{
    struct request request;
    if (read_options(kernel, options, &request, diagnostic) ||
        check_engine(kernel->module->context, request.asked, diagnostic) ||
        pack_arguments(kernel, arguments, block, diagnostic))
        return diagnostic->status;
    *launch = request.launch;
    launch->parameters = block;
    pthread_mutex_lock(kernel->lock);
    ptxl_status status = kernel_make_ready(kernel, diagnostic);
    pthread_mutex_unlock(kernel->lock);
    return status ? status : shape_check(&kernel->view, launch, CPU_MAX_SHARED_BYTES, diagnostic);
}

/* With no `block` for the arguments, it only prepares. */
static ptxl_status launch_or_prepare(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                                     unsigned char *block, ptxl_engine *engine, ptxl_error **error)
{
    struct call call;
    struct request request;
    ptxl_status status = call_begin(&call, kernel->module->context);
    if (!status)
        status = read_options(kernel, options, &request, &call.diagnostic);
    if (!status && block)
        status = pack_arguments(kernel, arguments, block, &call.diagnostic);
    if (!status) {
        request.launch.parameters = block;
        status = submit(&request, &call.diagnostic);
    }
    if (!status && engine)
        *engine = request.taken;
    return call_end(&call, status, kernel->module, error);
}

ptxl_status ptxl_launch(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments, ptxl_engine *engine,
                        ptxl_error **error)
{
    if (!kernel)
        return error_report_null(__func__, error);
    alignas(max_align_t) unsigned char small[SMALL_PARAMETER_BYTES];
    size_t size = kernel->function->parameter_bytes;
    unsigned char *block = size <= sizeof small ? small : malloc(size);
    if (!block) {
        struct diagnostic diagnostic;
        fail_memory(&diagnostic);
        return error_report(&diagnostic, NULL, NULL, error);
    }
    ptxl_status status = launch_or_prepare(kernel, options, arguments, block, engine, error);
    if (block != small)
        free(block);
    return status;
}

ptxl_status ptxl_prepare(ptxl_kernel *kernel, const ptxl_launch_options *options, ptxl_engine *engine,
                         ptxl_error **error)
{
    return kernel ? launch_or_prepare(kernel, options, NULL, NULL, engine, error) : error_report_null(__func__, error);
}

ptxl_status module_settle_engine(ptxl_module *module, struct diagnostic *diagnostic)
{
    if (!module->context->on_gpu || !module->kernel_count)
        return PTXL_OK;
    struct request request;
    ptxl_status status = read_options(&module->kernels[0], NULL, &request, diagnostic);
    pthread_mutex_lock(&module->pin_lock);
    if (!status && !module->pinned_engine)
        status = kernel_make_ready(request.kernel, diagnostic);
    if (!status && !module->pinned_engine)
        status = run_on_gpu(&request, diagnostic);
    pthread_mutex_unlock(&module->pin_lock);
    return status;
}
