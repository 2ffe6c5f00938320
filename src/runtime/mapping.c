#include "runtime/mapping.h"

#include "channel/server.h"

#include <string.h>

ptxl_status mapping_create(ptxl_context *context, size_t size, struct mapping *mapping, struct diagnostic *diagnostic)
{
    *mapping = (struct mapping){0};
    if (!context->on_gpu) {
        ptxl_status status = machine_memory_allocate(context->memory, size, &mapping->address, diagnostic);
        mapping->host = status ? NULL : machine_host_pointer(mapping->address);
        return status;
    }
    const struct driver *driver = context->gpu.driver;
    void *host;
    cuda_result result = driver->host_allocate(&host, size, CUDA_HOST_MAPPED);
    if (!result) {
        mapping->host = memset(host, 0, size);
        result = driver->host_device_address(&mapping->address, host, 0);
    }
    return driver_check(driver, result, "allocating mapped memory", diagnostic);
}

void mapping_free(ptxl_context *context, struct mapping mapping)
{
    gpu_hold_residents(&context->gpu);
    if (mapping.host && context->on_gpu)
        context->gpu.driver->host_free(mapping.host);
    else if (mapping.host)
        machine_memory_free(context->memory, mapping.address);
    gpu_release_residents(&context->gpu);
}

void mapping_release(ptxl_context *context, struct mapping mapping, uint64_t allocation)
{
    struct call call;
    if (call_begin(&call, context) == PTXL_OK && !streams_are_stuck(context)) {
        if (allocation)
            memory_free(context, allocation);
        mapping_free(context, mapping);
    }
    call_end(&call, PTXL_OK, NULL, NULL);
}

void mapping_pause(ptxl_context *context, double start)
{
    /* CUDA promises that a queued kernel starts only to a host that keeps asking after its work. */
    if (context->on_gpu)
        context->gpu.driver->stream_query(context->gpu.side_stream);
    server_pause(start, !context->on_gpu);
}
