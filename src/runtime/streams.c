/* What we have queued on the GPU: waiting for it, and laying a fault at the right module's door. */
#include "base/clock.h"
#include "base/numbers.h"
#include "interp/interp.h"
#include "runtime/module.h"

#include <stdlib.h>

#define SPIN_SECONDS 0.05
#define LOOK_EVERY_SECONDS 0.002

/* Spins at first, as the driver would, and then sleeps so briefly that a wait is at most 0.4% too long. */
static void pause_after(double waited)
{
    if (waited > SPIN_SECONDS)
        nanosleep(&(struct timespec){.tv_nsec = (long)(MIN(waited / 256, 0.01) * 1e9)}, NULL);
}

static struct stream_mark *find_mark(ptxl_context *context, ptxl_stream stream)
{
    for (uint32_t i = 0; i < context->marks.count; i++)
        if (context->marks.items[i].stream == stream)
            return &context->marks.items[i];
    return NULL;
}

static void acquit(struct stream_mark *mark)
{
    mark->suspect = NULL;
    mark->several_suspects = false;
}

/* Takes over the mark of a stream that has finished, so that short-lived streams do not pile up. */
static struct stream_mark *claim_mark(ptxl_context *context, ptxl_stream stream)
{
    const struct driver *driver = context->gpu.driver;
    for (uint32_t i = 0; i < context->marks.count; i++) {
        struct stream_mark *mark = &context->marks.items[i];
        if (driver->event_query(mark->done) == 0) {
            *mark = (struct stream_mark){.stream = stream, .done = mark->done};
            return mark;
        }
    }
    struct stream_mark mark = {.stream = stream};
    if (!ARRAY_RESERVE(&context->marks, 1) || driver->event_create(&mark.done, CUDA_EVENT_NO_TIMING))
        return NULL;
    context->marks.items[context->marks.count] = mark;
    return &context->marks.items[context->marks.count++];
}

void streams_note_launch(ptxl_context *context, ptxl_stream stream, const ptxl_module *module)
{
    const struct driver *driver = context->gpu.driver;
    pthread_mutex_lock(&context->lock);
    struct stream_mark *mark = find_mark(context, stream);
    if (!mark)
        mark = claim_mark(context, stream);
    if (mark) {
        if (mark->suspect && mark->suspect != module)
            mark->several_suspects = driver->event_query(mark->done) != 0;
        mark->suspect = module;
        driver->event_record(mark->done, stream);
    } else if (!context->unmarked_suspect) {
        context->unmarked_suspect = module;
    }
    pthread_mutex_unlock(&context->lock);
}

/* False if the time ran out. */
static bool poll_stream(ptxl_context *context, ptxl_stream stream, double timeout_seconds)
{
    double start = clock_seconds();
    double next_look = LOOK_EVERY_SECONDS;
    while (context->gpu.driver->stream_query(stream) == CUDA_NOT_READY) {
        double waited = clock_seconds() - start;
        if (timeout_seconds > 0 && waited > timeout_seconds)
            return false;
        if (waited > next_look) {
            next_look = waited + LOOK_EVERY_SECONDS;
            if (!tiering_look(context) && timeout_seconds == 0)
                break;
        }
        pause_after(waited);
    }
    return true;
}

ptxl_status streams_wait(ptxl_context *context, ptxl_stream stream, double timeout_seconds,
                         struct diagnostic *diagnostic)
{
    if (!context->on_gpu)
        return PTXL_OK;
    const struct driver *driver = context->gpu.driver;
    bool in_time = (timeout_seconds == 0 && !tiering_look(context)) || poll_stream(context, stream, timeout_seconds);
    /* Even after polling, since this is what flushes a kernel's printf. */
    cuda_result result = in_time ? driver->stream_synchronize(stream) : 0;

    pthread_mutex_lock(&context->lock);
    context->timed_out |= !in_time;
    struct stream_mark *mark = find_mark(context, stream);
    if (mark && mark->suspect && driver->event_query(mark->done) == 0)
        acquit(mark);
    pthread_mutex_unlock(&context->lock);
    if (!in_time)
        return fail(diagnostic, PTXL_ERROR_TIMEOUT, "the kernel did not finish within %g seconds", timeout_seconds);
    if (!result)
        tiering_look(context);
    return driver_check(driver, result, "waiting for the GPU", diagnostic);
}

static bool are_idle(ptxl_context *context)
{
    bool idle = true;
    pthread_mutex_lock(&context->lock);
    for (uint32_t i = 0; i < context->marks.count && idle; i++)
        idle = context->gpu.driver->event_query(context->marks.items[i].done) != CUDA_NOT_READY;
    context->timed_out &= !idle;
    pthread_mutex_unlock(&context->lock);
    return idle;
}

bool streams_drain(ptxl_context *context, double seconds)
{
    for (double start = clock_seconds(); !are_idle(context);) {
        double waited = clock_seconds() - start;
        if (waited >= seconds)
            return false;
        pause_after(waited);
    }
    return true;
}

bool streams_are_stuck(ptxl_context *context)
{
    pthread_mutex_lock(&context->lock);
    bool timed_out = context->timed_out;
    pthread_mutex_unlock(&context->lock);
    return timed_out && !are_idle(context);
}

static const ptxl_module *only_suspect(const ptxl_context *context)
{
    const ptxl_module *suspect = context->unmarked_suspect;
    for (uint32_t i = 0; i < context->marks.count; i++) {
        const struct stream_mark *mark = &context->marks.items[i];
        if (mark->several_suspects || (suspect && mark->suspect && mark->suspect != suspect))
            return NULL;
        suspect = mark->suspect ? mark->suspect : suspect;
    }
    return suspect;
}

ptxl_status streams_report_fault(ptxl_context *context, struct diagnostic *diagnostic, ptxl_error **error)
{
    struct diagnostic cause = *diagnostic;
    bool explained = interp_explain_fault(context->engine_state, &cause);
    pthread_mutex_lock(&context->lock);
    const ptxl_module *suspect = only_suspect(context);
    if (!explained)
        fail(diagnostic, PTXL_ERROR_FAULT, "%s; the cpu engine can tell the line and the thread", cause.message);
    else if (suspect || !cause.line)
        fail_at(diagnostic, PTXL_ERROR_FAULT, cause.line, cause.column, "%s", cause.message);
    else
        fail(diagnostic, PTXL_ERROR_FAULT, "%s, on line %u of its module", cause.message, cause.line);
    module_report(suspect, diagnostic, error);
    pthread_mutex_unlock(&context->lock);
    return PTXL_ERROR_FAULT;
}

void streams_forget_module(ptxl_context *context, const ptxl_module *module)
{
    pthread_mutex_lock(&context->lock);
    for (uint32_t i = 0; i < context->marks.count; i++)
        if (context->marks.items[i].suspect == module)
            context->marks.items[i].suspect = NULL;
    if (context->unmarked_suspect == module)
        context->unmarked_suspect = NULL;
    pthread_mutex_unlock(&context->lock);
}

void streams_release(ptxl_context *context)
{
    for (uint32_t i = 0; i < context->marks.count; i++)
        context->gpu.driver->event_destroy(context->marks.items[i].done);
    free(context->marks.items);
}

ptxl_status ptxl_synchronize(ptxl_context *context, ptxl_stream stream, ptxl_error **error)
{
    if (!context)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, context);
    if (!status)
        status = streams_wait(context, stream, 0, &call.diagnostic);
    return call_end(&call, status, NULL, error);
}
