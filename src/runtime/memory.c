/* Buffers, on the GPU or in the simulated one. */
#include "base/numbers.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdio.h>

ptxl_status memory_allocate(ptxl_context *context, size_t size, uint64_t *address, struct diagnostic *diagnostic)
{
    if (!context->on_gpu)
        return machine_memory_allocate(context->memory, size, address, diagnostic);
    const struct driver *driver = context->gpu.driver;
    cuda_result result = driver->allocate(address, MAX(size, 1));
    if (result == CUDA_OUT_OF_MEMORY)
        return fail(diagnostic, PTXL_ERROR_MEMORY, "the GPU has no room for %zu more bytes; it has %" PRIu64 " in all",
                    size, context->gpu.memory_bytes);
    if (result)
        return driver_check(driver, result, "allocating GPU memory", diagnostic);
    result = driver->set_bytes_async(*address, 0, size, context->gpu.side_stream);
    if (!result)
        result = driver->stream_synchronize(context->gpu.side_stream);
    if (result)
        driver->free(*address);
    return driver_check(driver, result, "clearing GPU memory", diagnostic);
}

/* NULL if the address was not registered. */
static void *take_registration(ptxl_context *context, uint64_t address)
{
    void *host = NULL;
    pthread_mutex_lock(&context->lock);
    for (uint32_t i = 0; i < context->registrations.count && !host; i++) {
        if (context->registrations.items[i].address == address) {
            host = context->registrations.items[i].host;
            context->registrations.items[i] = context->registrations.items[--context->registrations.count];
        }
    }
    pthread_mutex_unlock(&context->lock);
    return host;
}

void memory_free(ptxl_context *context, uint64_t address)
{
    if (!context->on_gpu) {
        machine_memory_free(context->memory, address);
        return;
    }
    void *host = take_registration(context, address);
    gpu_hold_residents(&context->gpu);
    if (host)
        context->gpu.driver->host_unregister(host);
    else
        context->gpu.driver->free(address);
    gpu_release_residents(&context->gpu);
}

static ptxl_status finish_copy(const struct driver *driver, cuda_result result, const char *direction, uint64_t address,
                               size_t size, ptxl_stream stream, struct diagnostic *diagnostic)
{
    if (!result && !(result = driver->stream_synchronize(stream)))
        return PTXL_OK;
    char action[96];
    snprintf(action, sizeof action, "copying %zu bytes %s GPU address 0x%" PRIx64, size, direction, address);
    return driver_check(driver, result, action, diagnostic);
}

ptxl_status memory_write(ptxl_context *context, uint64_t address, const void *source, size_t size, ptxl_stream stream,
                         struct diagnostic *diagnostic)
{
    if (size == 0)
        return PTXL_OK;
    if (!context->on_gpu)
        return machine_memory_write(context->memory, address, source, size, diagnostic);
    const struct driver *driver = context->gpu.driver;
    return finish_copy(driver, driver->copy_to_device_async(address, source, size, stream), "to", address, size, stream,
                       diagnostic);
}

ptxl_status memory_read(ptxl_context *context, void *destination, uint64_t address, size_t size, ptxl_stream stream,
                        struct diagnostic *diagnostic)
{
    if (size == 0)
        return PTXL_OK;
    if (!context->on_gpu)
        return machine_memory_read(context->memory, destination, address, size, diagnostic);
    const struct driver *driver = context->gpu.driver;
    return finish_copy(driver, driver->copy_to_host_async(destination, address, size, stream), "from", address, size,
                       stream, diagnostic);
}

static ptxl_status memory_register(ptxl_context *context, void *host, size_t size, uint64_t *address,
                                   struct diagnostic *diagnostic)
{
    if (!context->on_gpu)
        return machine_memory_register(context->memory, host, size, address, diagnostic);
    const struct driver *driver = context->gpu.driver;
    ptxl_status status =
        driver_check(driver, driver->host_register(host, size, CUDA_HOST_MAPPED), "pinning host memory", diagnostic);
    if (status)
        return status;
    status = driver_check(driver, driver->host_device_address(address, host, 0), "mapping host memory", diagnostic);
    pthread_mutex_lock(&context->lock);
    if (!status && !ARRAY_PUSH(&context->registrations, (struct registration){*address, host}))
        status = fail_memory(diagnostic);
    pthread_mutex_unlock(&context->lock);
    if (status)
        driver->host_unregister(host);
    return status;
}

ptxl_status ptxl_memory_allocate(ptxl_context *context, size_t size, uint64_t *address, ptxl_error **error)
{
    if (!context || !address)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, context);
    if (!status)
        status = memory_allocate(context, size, address, &call.diagnostic);
    return call_end(&call, status, NULL, error);
}

void ptxl_memory_free(ptxl_context *context, uint64_t address)
{
    if (!context || !address)
        return;
    struct call call;
    if (call_begin(&call, context) == PTXL_OK && !streams_are_stuck(context))
        memory_free(context, address);
    call_end(&call, PTXL_OK, NULL, NULL);
}

ptxl_status ptxl_memory_register(ptxl_context *context, void *host, size_t size, uint64_t *address, ptxl_error **error)
{
    if (!context || !host || !address)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, context);
    if (!status)
        status = memory_register(context, host, size, address, &call.diagnostic);
    return call_end(&call, status, NULL, error);
}

/* Writes `source` to the address, or else reads from it into `destination`. */
static ptxl_status transfer(ptxl_context *context, uint64_t address, const void *source, void *destination, size_t size,
                            ptxl_stream stream, ptxl_error **error)
{
    struct call call;
    ptxl_status status = call_begin(&call, context);
    if (!status)
        status = streams_wait(context, stream, 0, &call.diagnostic);
    if (!status)
        status = source ? memory_write(context, address, source, size, stream, &call.diagnostic)
                        : memory_read(context, destination, address, size, stream, &call.diagnostic);
    return call_end(&call, status, NULL, error);
}

ptxl_status ptxl_memory_write(ptxl_context *context, uint64_t address, const void *source, size_t size,
                              ptxl_stream stream, ptxl_error **error)
{
    if (!context || (size && !source))
        return error_report_null(__func__, error);
    return transfer(context, address, source, NULL, size, stream, error);
}

ptxl_status ptxl_memory_read(ptxl_context *context, void *destination, uint64_t address, size_t size,
                             ptxl_stream stream, ptxl_error **error)
{
    if (!context || (size && !destination))
        return error_report_null(__func__, error);
    return transfer(context, address, NULL, destination, size, stream, error);
}
