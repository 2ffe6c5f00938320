/* When `auto` moves a kernel from interp or quick to native: measuring it, compiling in the background, and switching.
 */
#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/module.h"

#include <math.h>

/* ptxas takes 60 to 360 microseconds a statement on large kernels. It runs on another core, so it is started once the
 * kernel has used a tenth of what it is expected to take. */
#define COMPILE_FIXED_SECONDS 0.25
#define COMPILE_SECONDS_PER_STATEMENT 150e-6
#define SHARE_THAT_REPAYS 0.1
#define PROBE_AFTER_SECONDS 0.005
#define LONG_LAUNCH_SECONDS 2.0
#define LEAST_DRAIN_SECONDS 0.01
#define BRIEF_LAUNCH_SECONDS 200e-6
enum { FIRST_SAMPLES = 3, BRIEF_LAUNCHES_PER_SAMPLE = 16 };
enum { MAX_DRAIN_DOUBLINGS = 6, REST_PER_FAILED_DRAIN = 10 };

static double compile_estimate(const ptxl_kernel *kernel)
{
    const ptxl_module *module = kernel->module;
    uint32_t count = module->pinned ? module->ir->functions.count : kernel->layout.functions.count;
    double statements = 0;
    for (uint32_t i = 0; i < count; i++)
        statements +=
            module->ir->functions.items[module->pinned ? i : kernel->layout.functions.items[i]].instructions.count;
    return COMPILE_FIXED_SECONDS + statements * COMPILE_SECONDS_PER_STATEMENT;
}

static void give_up(ptxl_kernel *kernel, const struct diagnostic *reason)
{
    toolchain_notice(&kernel->module->context->toolchain, "%s stays on %s: %s", ptxl_kernel_display_name(kernel),
                     kernel->quick ? "quick" : "interp", reason->message);
}

static void run_probe(void *toolchain)
{
    tool_probe(toolchain, TOOL_PTXAS);
}

/* Asking ptxas what it is takes most of the time that starting the first compile would hold a launch up for. */
static void probe_ahead(ptxl_context *context)
{
    if (context->options.no_background_compile || context->probe_offered || !background_is_free(&context->background) ||
        atomic_exchange(&context->probe_offered, true))
        return;
    tool_find(&context->toolchain, TOOL_PTXAS); /* Here, since it reads the environment. */
    context->probe.run = run_probe;
    context->probe.argument = &context->toolchain;
    background_offer(&context->background, &context->probe);
}

static void start_compile(ptxl_kernel *kernel)
{
    ptxl_module *module = kernel->module;
    ptxl_context *context = module->context;
    struct tiering *tiering = &kernel->tiering;
    tiering->stage = TIER_SETTLED;
    /* A pinned module cannot switch, so its image can serve only a later run. */
    if (context->options.no_background_compile ||
        (module->pinned && (!cache_is_writable(&context->toolchain.cache) || ir_has_inline_sass(module->ir))))
        return;
    struct native_unit unit = module_unit(module, kernel->view.function, context->gpu.sm);
    struct diagnostic diagnostic;
    if (native_job_start(&context->toolchain, &unit, context->options.stop_compiles_on_exit, &tiering->job,
                         &diagnostic)) {
        give_up(kernel, &diagnostic);
        return;
    }
    toolchain_notice(&context->toolchain, "compiling %s in the background%s", ptxl_kernel_display_name(kernel),
                     module->pinned ? " for later runs; its module takes addresses that keep it on one engine" : "");
    if (!module->pinned)
        tiering->stage = TIER_COMPILING;
}

/* The seconds that the timed launch has run so far, as far as can be told without waiting. */
static double time_launch(const struct driver *driver, struct tiering *tiering)
{
    cuda_result result = driver->event_query(tiering->end);
    if (result == CUDA_NOT_READY) {
        if (tiering->seen_running == 0 && driver->event_query(tiering->start) == 0)
            tiering->seen_running = clock_seconds();
        return tiering->seen_running == 0 ? 0 : clock_seconds() - tiering->seen_running;
    }
    float milliseconds = 0;
    if (result || driver->event_milliseconds(&milliseconds, tiering->start, tiering->end))
        milliseconds = 0;
    tiering->timing = false;
    tiering->launch_seconds = milliseconds / 1e3;
    tiering->batch_seconds = tiering->launch_seconds * (double)tiering->launches;
    tiering->total_seconds += tiering->batch_seconds;
    tiering->launches = 0;
    race_record(&tiering->race, tiering->engine == PTXL_ENGINE_QUICK, tiering->threads, tiering->launch_seconds);
    return tiering->launch_seconds;
}

static void take_in_progress(ptxl_kernel *kernel)
{
    ptxl_context *context = kernel->module->context;
    struct tiering *tiering = &kernel->tiering;
    if (!tiering->timing)
        return;
    double seconds = time_launch(context->gpu.driver, tiering);
    double spent = tiering->total_seconds + (tiering->timing ? seconds : 0);
    if (tiering->stage == TIER_MEASURING && spent > COMPILE_FIXED_SECONDS * SHARE_THAT_REPAYS &&
        spent > compile_estimate(kernel) * SHARE_THAT_REPAYS)
        start_compile(kernel);
    else if (tiering->stage == TIER_MEASURING && spent > PROBE_AFTER_SECONDS)
        probe_ahead(context);
    if (!tiering->called_long && tiering->engine == PTXL_ENGINE_INTERP && seconds > LONG_LAUNCH_SECONDS &&
        seconds > compile_estimate(kernel)) {
        tiering->called_long = true;
        toolchain_notice(&context->toolchain,
                         "one launch of %s has run for %.0f seconds on interp; engines change only between launches, "
                         "so name the native engine for launches this long",
                         ptxl_kernel_display_name(kernel), seconds);
    }
}

bool tiering_look(ptxl_context *context)
{
    pthread_mutex_lock(&context->watch_lock);
    for (ptxl_kernel **link = &context->watched, *kernel; (kernel = *link);) {
        if (pthread_mutex_trylock(kernel->lock) == 0) {
            take_in_progress(kernel);
            kernel->tiering.watched = kernel->tiering.timing;
            pthread_mutex_unlock(kernel->lock);
        }
        if (kernel->tiering.watched)
            link = &kernel->tiering.next_watched;
        else
            *link = kernel->tiering.next_watched;
    }
    bool any = context->watched != NULL;
    pthread_mutex_unlock(&context->watch_lock);
    return any;
}

static void watch(ptxl_context *context, ptxl_kernel *kernel)
{
    pthread_mutex_lock(&context->watch_lock);
    if (!kernel->tiering.watched) {
        kernel->tiering.watched = true;
        kernel->tiering.next_watched = context->watched;
        context->watched = kernel;
    }
    pthread_mutex_unlock(&context->watch_lock);
}

static bool have_event(const struct driver *driver, cuda_event *event)
{
    if (!*event && driver->event_create(event, 0))
        *event = NULL;
    return *event != NULL;
}

/* Timing adds about 5 microseconds, so once a kernel has proved brief, most launches of that size go untimed. */
static bool is_worth_timing(const struct tiering *tiering, uint64_t threads, ptxl_engine engine)
{
    if (race_is_running(&tiering->race))
        return !tiering->timing;
    if (tiering->timing || (tiering->stage == TIER_SETTLED && (tiering->called_long || engine != PTXL_ENGINE_INTERP)))
        return false;
    return tiering->samples < FIRST_SAMPLES || threads > tiering->threads ||
           tiering->launch_seconds > BRIEF_LAUNCH_SECONDS || tiering->launches >= BRIEF_LAUNCHES_PER_SAMPLE - 1;
}

ptxl_status tiering_launch(ptxl_kernel *kernel, struct native_function *code, const struct engine_launch *launch,
                           struct diagnostic *diagnostic)
{
    ptxl_context *context = kernel->module->context;
    const struct driver *driver = context->gpu.driver;
    struct tiering *tiering = &kernel->tiering;
    uint64_t threads = launch_threads(launch);
    ptxl_engine engine = !code ? PTXL_ENGINE_INTERP : code == &kernel->native ? PTXL_ENGINE_NATIVE : PTXL_ENGINE_QUICK;
    bool timed = is_worth_timing(tiering, threads, engine) && have_event(driver, &tiering->start) &&
                 have_event(driver, &tiering->end) && driver->event_record(tiering->start, launch->stream) == 0;
    ptxl_status status = code ? image_launch(kernel, code, launch, diagnostic)
                              : context->engine->launch(kernel->program, launch, diagnostic);
    tiering->launches += status == PTXL_OK;
    if (!status && timed && driver->event_record(tiering->end, launch->stream) == 0) {
        tiering->timing = true;
        tiering->samples++;
        tiering->threads = threads;
        tiering->engine = engine;
        tiering->seen_running = 0;
        watch(context, kernel);
    }
    return status;
}

/* Loading code waits for every running kernel, which would be for ever if one of them is waiting for the host or for
 * the launch in hand. So we wait ourselves, for about as long as the queue should take, and otherwise try again later.
 */
bool tiering_may_load_within(ptxl_kernel *kernel, double seconds)
{
    struct tiering *tiering = &kernel->tiering;
    double queued = tiering->batch_seconds + tiering->launch_seconds * (double)tiering->launches;
    double patience = (LEAST_DRAIN_SECONDS + 2 * queued) * (1 << MIN(tiering->failed_drains, MAX_DRAIN_DOUBLINGS));
    patience = MIN(patience, seconds);
    bool resting = clock_seconds() < tiering->next_drain;
    if (streams_drain(kernel->module->context, resting ? 0 : patience))
        return true;
    if (!resting) {
        tiering->failed_drains++;
        tiering->next_drain = clock_seconds() + REST_PER_FAILED_DRAIN * patience;
    }
    return false;
}

void tiering_finish(ptxl_kernel *kernel)
{
    struct tiering *tiering = &kernel->tiering;
    if (tiering->stage != TIER_COMPILING)
        return;
    struct text cubin = {0};
    struct diagnostic diagnostic;
    if (native_job_finish(tiering->job, &cubin, &diagnostic) || image_load(kernel, &cubin, false, &diagnostic))
        give_up(kernel, &diagnostic);
    text_release(&cubin);
    native_job_free(tiering->job);
    tiering->job = NULL;
    tiering->stage = TIER_SETTLED;
}

void tiering_advance(ptxl_kernel *kernel)
{
    struct tiering *tiering = &kernel->tiering;
    if (tiering->stage == TIER_NEW) {
        bool found = kernel->module->pinned_engine != PTXL_ENGINE_INTERP && image_find(kernel);
        tiering->stage = found ? TIER_SETTLED : TIER_MEASURING;
    }
    take_in_progress(kernel);
    if (tiering->stage == TIER_COMPILING && native_job_is_done(tiering->job) &&
        tiering_may_load_within(kernel, INFINITY)) {
        take_in_progress(kernel);
        tiering_finish(kernel);
        if (kernel->native.handle && tiering->engine == PTXL_ENGINE_QUICK && !tiering->timing)
            tiering->race = race_begin(tiering->threads, tiering->launch_seconds);
    }
}

void tiering_release(ptxl_kernel *kernel)
{
    ptxl_context *context = kernel->module->context;
    struct tiering *tiering = &kernel->tiering;
    pthread_mutex_lock(&context->watch_lock);
    if (tiering->watched) {
        ptxl_kernel **link = &context->watched;
        while (*link != kernel)
            link = &(*link)->tiering.next_watched;
        *link = tiering->next_watched;
    }
    pthread_mutex_unlock(&context->watch_lock);
    /* An application that waits through CUDA itself gives us no earlier chance to see what its last launch took. */
    if (!context->options.stop_compiles_on_exit && cache_is_on(&context->toolchain.cache))
        take_in_progress(kernel);
    native_job_free(tiering->job);
    if (tiering->start)
        context->gpu.driver->event_destroy(tiering->start);
    if (tiering->end)
        context->gpu.driver->event_destroy(tiering->end);
}
