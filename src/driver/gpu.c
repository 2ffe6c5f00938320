/* One GPU: its context, its facts, and memory that does not wait for the caller's kernels. */
#include "driver/driver.h"

#include "base/numbers.h"

/* The pool keeps up to this share of the card's memory between launches. */
enum { POOL_KEEPS_ONE_PART_IN = 16 };

static ptxl_status choose_context(const int *chosen, struct gpu *gpu, struct diagnostic *diagnostic)
{
    const struct driver *driver = gpu->driver;
    if (!chosen && driver->context_current(&gpu->context) == 0 && gpu->context)
        return driver_check(driver, driver->context_device(&gpu->device), "finding the context's GPU", diagnostic);

    int ordinal = chosen ? *chosen : 0, count = 0;
    if (driver->device_count(&count) || count == 0)
        return fail(diagnostic, PTXL_ERROR_NO_GPU, "the NVIDIA driver sees no GPU");
    if (ordinal < 0 || ordinal >= count)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "there is no GPU %d: they are numbered 0 to %d", ordinal,
                    count - 1);
    cuda_result result = driver->device(&gpu->device, ordinal);
    if (!result)
        result = driver->primary_retain(&gpu->context, gpu->device);
    gpu->retains_primary = result == 0;
    return driver_check(driver, result, "opening the GPU", diagnostic);
}

/* Zero for an attribute that the driver does not know. */
static uint32_t attribute(const struct gpu *gpu, int which)
{
    int value = 0;
    return gpu->driver->device_attribute(&value, which, gpu->device) ? 0 : (uint32_t)value;
}

uint32_t device_sm(const struct driver *driver, int device)
{
    struct gpu gpu = {.driver = driver, .device = device};
    return attribute(&gpu, CUDA_DEVICE_MAJOR) * 10 + attribute(&gpu, CUDA_DEVICE_MINOR);
}

static cuda_result read_facts(struct gpu *gpu)
{
    const struct driver *driver = gpu->driver;
    int version = 0;
    size_t memory = 0;
    cuda_result result = driver->version(&version);
    if (!result)
        result = driver->device_name(gpu->name, sizeof gpu->name, gpu->device);
    if (!result)
        result = driver->device_memory(&memory, gpu->device);
    gpu->driver_version = (uint32_t)version;
    gpu->memory_bytes = memory;
    gpu->sm = device_sm(driver, gpu->device);
    gpu->multiprocessors = attribute(gpu, CUDA_DEVICE_MULTIPROCESSORS);
    gpu->shared_per_multiprocessor = attribute(gpu, CUDA_DEVICE_SHARED_PER_MULTIPROCESSOR);
    gpu->shared_per_block = attribute(gpu, CUDA_DEVICE_SHARED_PER_BLOCK_OPT_IN);
    gpu->shared_reserved_per_block = attribute(gpu, CUDA_DEVICE_SHARED_RESERVED_PER_BLOCK);
    return result;
}

static cuda_result create_pool(struct gpu *gpu)
{
    const struct driver *driver = gpu->driver;
    struct cuda_pool_properties properties = {
        .allocation_type = CUDA_ALLOCATION_PINNED, .location_type = CUDA_LOCATION_DEVICE, .location = gpu->device};
    if (!attribute(gpu, CUDA_DEVICE_HAS_POOLS) || driver->pool_create(&gpu->pool, &properties)) {
        gpu->pool = NULL;
        return 0;
    }
    uint64_t threshold = gpu->memory_bytes / POOL_KEEPS_ONE_PART_IN;
    cuda_result result = driver->pool_set_attribute(gpu->pool, CUDA_POOL_RELEASE_THRESHOLD, &threshold);

    /* A pool's first allocation maps memory, which takes milliseconds. Pay for it now, not in the first launch. */
    uint64_t address = 0;
    if (!result && driver->pool_allocate_async(&address, 1, gpu->pool, gpu->side_stream) == 0)
        result = driver->free_async(address, gpu->side_stream);
    return result ? result : driver->stream_synchronize(gpu->side_stream);
}

static ptxl_status set_up(struct gpu *gpu, struct diagnostic *diagnostic)
{
    bool pushed;
    ptxl_status status = gpu_enter(gpu, &pushed, diagnostic);
    if (status)
        return status;
    cuda_result result = read_facts(gpu);
    if (!result)
        result = gpu->driver->stream_create(&gpu->side_stream, CUDA_STREAM_NON_BLOCKING);
    if (!result)
        result = create_pool(gpu);
    gpu_leave(gpu, pushed);
    return driver_check(gpu->driver, result, "opening the GPU", diagnostic);
}

ptxl_status gpu_open(const int *ordinal, struct gpu *gpu, struct diagnostic *diagnostic)
{
    *gpu = (struct gpu){0};
    ptxl_status status = driver_load(&gpu->driver, diagnostic);
    if (!status)
        status = choose_context(ordinal, gpu, diagnostic);
    if (status)
        return status;
    status = set_up(gpu, diagnostic);
    if (status)
        gpu_close(gpu);
    return status;
}

void gpu_close(struct gpu *gpu)
{
    struct diagnostic ignored;
    bool pushed;
    if (gpu_enter(gpu, &pushed, &ignored) == PTXL_OK) {
        if (gpu->pool)
            gpu->driver->pool_destroy(gpu->pool);
        if (gpu->side_stream)
            gpu->driver->stream_destroy(gpu->side_stream);
        gpu_leave(gpu, pushed);
    }
    if (gpu->retains_primary)
        gpu->driver->primary_release(gpu->device);
    *gpu = (struct gpu){0};
}

ptxl_status gpu_enter(const struct gpu *gpu, bool *pushed, struct diagnostic *diagnostic)
{
    cuda_context current = NULL;
    *pushed = false;
    if (gpu->driver->context_current(&current) == 0 && current == gpu->context)
        return PTXL_OK;
    cuda_result result = gpu->driver->context_push(gpu->context);
    *pushed = result == 0;
    return driver_check(gpu->driver, result, "entering the CUDA context", diagnostic);
}

void gpu_leave(const struct gpu *gpu, bool pushed)
{
    cuda_context popped;
    if (pushed)
        gpu->driver->context_pop(&popped);
}

cuda_result gpu_load_module(struct gpu *gpu, cuda_module *module, const void *image)
{
    gpu_hold_residents(gpu);
    cuda_result result = gpu->driver->module_load(module, image);
    gpu_release_residents(gpu);
    return result;
}

ptxl_status gpu_scratch_allocate(struct gpu *gpu, size_t size, ptxl_stream stream, uint64_t *address,
                                 struct diagnostic *diagnostic)
{
    const struct driver *driver = gpu->driver;
    size = MAX(size, 1);
    cuda_result result =
        gpu->pool ? driver->pool_allocate_async(address, size, gpu->pool, stream) : driver->allocate(address, size);
    return driver_check(driver, result, "allocating the launch's working memory", diagnostic);
}

void gpu_scratch_free(struct gpu *gpu, uint64_t address, ptxl_stream stream)
{
    if (gpu->pool) {
        gpu->driver->free_async(address, stream);
        return;
    }
    gpu->driver->stream_synchronize(stream);
    gpu->driver->free(address);
}

ptxl_status gpu_upload(struct gpu *gpu, const void *source, size_t size, uint64_t *address,
                       struct diagnostic *diagnostic)
{
    const struct driver *driver = gpu->driver;
    cuda_result result = driver->allocate(address, MAX(size, 1));
    if (result)
        return driver_check(driver, result, "allocating GPU memory", diagnostic);
    result = driver->copy_to_device_async(*address, source, size, gpu->side_stream);
    if (!result)
        result = driver->stream_synchronize(gpu->side_stream);
    if (result)
        driver->free(*address);
    return driver_check(driver, result, "copying to the GPU", diagnostic);
}
