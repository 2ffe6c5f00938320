#include "batch/batch.h"

#include "base/numbers.h"

#include <sched.h>
#include <string.h>

ptxl_status scratch_allocate(ptxl_context *context, size_t size, ptxl_stream stream, uint64_t *address,
                             struct diagnostic *diagnostic)
{
    return context->on_gpu ? gpu_scratch_allocate(&context->gpu, size, stream, address, diagnostic)
                           : memory_allocate(context, size, address, diagnostic);
}

ptxl_status scratch_clear(ptxl_context *context, uint64_t address, size_t size, ptxl_stream stream,
                          struct diagnostic *diagnostic)
{
    if (!context->on_gpu) {
        memset(machine_host_pointer(address), 0, size);
        return PTXL_OK;
    }
    const struct driver *driver = context->gpu.driver;
    return driver_check(driver, driver->set_bytes_async(address, 0, size, stream), "clearing GPU memory", diagnostic);
}

void scratch_free(ptxl_context *context, uint64_t address, ptxl_stream stream)
{
    if (context->on_gpu)
        gpu_scratch_free(&context->gpu, address, stream);
    else
        memory_free(context, address);
}

unsigned host_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)MAX(CPU_COUNT(&allowed), 1);
}

uint32_t device_width(const ptxl_context *context)
{
    enum { BLOCKS_PER_CORE = 4 };
    return context->on_gpu ? MAX(context->gpu.multiprocessors, 1) : BLOCKS_PER_CORE * host_cores();
}
