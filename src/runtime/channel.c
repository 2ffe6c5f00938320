/* The public API of channels. src/channel speaks the protocol; this gives it memory on the context's device. */
#include "runtime/channel.h"

#include "base/clock.h"
#include "runtime/sized.h"

#include <stdlib.h>

static ptxl_status restart(ptxl_channel *channel, struct diagnostic *diagnostic)
{
    size_t size = channel_link_bytes(&channel->host);
    struct ptxl_link *link = malloc(size);
    if (!link)
        return fail_memory(diagnostic);
    channel_restart(&channel->host, channel->mapping.address, channel->layout, link);
    ptxl_status status =
        memory_write(channel->context, channel->link, link, size, channel->context->gpu.side_stream, diagnostic);
    free(link);
    return status;
}

static ptxl_status start(ptxl_channel *channel, const ptxl_channel_options *options, struct diagnostic *diagnostic)
{
    ptxl_context *context = channel->context;
    ptxl_channel_options *chosen = &channel->host.options;
    if (options_copy(chosen, sizeof *chosen, options, diagnostic) ||
        channel_plan(chosen, &channel->layout, diagnostic) ||
        mapping_create(context, channel->layout.bytes, &channel->mapping, diagnostic))
        return diagnostic->status;
    uint64_t link;
    if (memory_allocate(context, channel_link_bytes(&channel->host), &link, diagnostic))
        return diagnostic->status;
    channel->link = link;
    ptxl_status status =
        channel_start(&channel->host, channel->mapping.host, channel->layout, context->on_gpu, diagnostic);
    return status ? status : restart(channel, diagnostic);
}

ptxl_status ptxl_channel_create(ptxl_context *context, const ptxl_channel_options *options, ptxl_channel **channel,
                                ptxl_error **error)
{
    if (!context || !channel)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, context);
    *channel = status ? NULL : calloc(1, sizeof **channel);
    if (*channel) {
        (*channel)->context = context;
        channel_open(&(*channel)->host);
        status = start(*channel, options, &call.diagnostic);
    } else if (!status) {
        status = fail_memory(&call.diagnostic);
    }
    if (status) {
        ptxl_channel_free(*channel);
        *channel = NULL;
    }
    return call_end(&call, status, NULL, error);
}

void ptxl_channel_free(ptxl_channel *channel)
{
    if (!channel)
        return;
    if (channel->host.board)
        ptxl_channel_cancel(channel);
    channel_close(&channel->host);
    mapping_release(channel->context, channel->mapping, channel->link);
    free(channel);
}

ptxl_link *ptxl_channel_link(const ptxl_channel *channel)
{
    return (ptxl_link *)machine_host_pointer(channel->link);
}

ptxl_status ptxl_channel_register(ptxl_channel *channel, unsigned number, ptxl_host_function *function,
                                  size_t argument_bytes, size_t result_bytes, void *user, ptxl_error **error)
{
    if (!channel || !function)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    if (channel_register(&channel->host, number, function, argument_bytes, result_bytes, user, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    return PTXL_OK;
}

static ptxl_status send_when_there_is_room(ptxl_channel *channel, const void *message, size_t size,
                                           double timeout_seconds, struct diagnostic *diagnostic)
{
    ptxl_status status;
    for (double start = clock_seconds();
         (status = channel_try_send(&channel->host, message, size, diagnostic)) == PTXL_ERROR_TIMEOUT;) {
        if (!(timeout_seconds < 0 || clock_seconds() - start < timeout_seconds))
            return fail(diagnostic, status, "the message was not sent: the kernel has yet to read %d earlier ones",
                        PTXL_LETTERS);
        mapping_pause(channel->context, start);
    }
    return status;
}

ptxl_status ptxl_channel_send(ptxl_channel *channel, const void *message, size_t size, double timeout_seconds,
                              ptxl_error **error)
{
    if (!channel || (size && !message))
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    if (send_when_there_is_room(channel, message, size, timeout_seconds, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    return PTXL_OK;
}

void ptxl_channel_close(ptxl_channel *channel)
{
    channel_end_messages(&channel->host);
}

void ptxl_channel_cancel(ptxl_channel *channel)
{
    mapped_release(&channel->host.board->cancelled, 1);
}

ptxl_status ptxl_channel_check(ptxl_channel *channel, ptxl_error **error)
{
    if (!channel)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    return channel_check(&channel->host, &diagnostic) ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

ptxl_status ptxl_channel_reset(ptxl_channel *channel, ptxl_error **error)
{
    if (!channel)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, channel->context);
    if (!status)
        status = restart(channel, &call.diagnostic);
    return call_end(&call, status, NULL, error);
}
