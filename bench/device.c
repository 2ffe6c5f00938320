#include "device.h"

#include "base/clock.h"

#include <malloc.h>

#define CALL(device, function, ...) \
    (!driver_check((device)->gpu.driver, (device)->gpu.driver->function(__VA_ARGS__), #function, &(device)->diagnostic))

bool device_open(struct device *device, uint32_t max_threads)
{
    *device = (struct device){0};
    if (gpu_open(NULL, &device->gpu, &device->diagnostic))
        return false;
    if (!gpu_enter(&device->gpu, &device->pushed, &device->diagnostic) &&
        CALL(device, allocate, &device->output, max_threads * sizeof(uint64_t)) &&
        CALL(device, event_create, &device->start, 0) && CALL(device, event_create, &device->stop, 0))
        return true;
    device_close(device);
    return false;
}

void device_close(struct device *device)
{
    const struct driver *driver = device->gpu.driver;
    if (device->stop)
        driver->event_destroy(device->stop);
    if (device->start)
        driver->event_destroy(device->start);
    if (device->output)
        driver->free(device->output);
    gpu_leave(&device->gpu, device->pushed);
    gpu_close(&device->gpu);
}

/* Moves a failed library call's error into the diagnostic. */
static bool device_accept(struct device *device, ptxl_status status, ptxl_error **error)
{
    if (status) {
        fail(&device->diagnostic, status, "%s", ptxl_error_text(*error));
        ptxl_error_free(*error);
        *error = NULL;
    }
    return !status;
}

bool device_load(struct device *device, const void *image, struct contender *contender)
{
    *contender = (struct contender){0};
    return CALL(device, module_load, &contender->module, image) &&
           CALL(device, module_function, &contender->function, contender->module, SUITE_KERNEL);
}

void device_unload(struct device *device, struct contender *contender)
{
    if (contender->module)
        device->gpu.driver->module_unload(contender->module);
    *contender = (struct contender){0};
}

void guest_release(struct guest *guest)
{
    ptxl_module_free(guest->module);
    ptxl_context_free(guest->context);
    *guest = (struct guest){.contender.engine = guest->contender.engine};
}

bool guest_open(struct device *device, struct guest *guest, double *seconds)
{
    ptxl_context_options options = {
        .size = sizeof options, .device = PTXL_DEVICE_GPU, .no_cache = 1, .stop_compiles_on_exit = 1};
    ptxl_error *error = NULL;
    guest_release(guest);
    malloc_trim(0);
    double start = clock_seconds();
    ptxl_status status = ptxl_context_create(&options, &guest->context, &error);
    *seconds = clock_seconds() - start;
    return device_accept(device, status, &error);
}

bool guest_load(struct device *device, struct guest *guest, const struct text *ptx)
{
    ptxl_error *error = NULL;
    ptxl_status status = ptxl_module_load(guest->context, ptx->bytes, ptx->size, NULL, &guest->module, &error);
    if (!status)
        status = ptxl_module_find_kernel(guest->module, SUITE_KERNEL, &guest->contender.kernel, &error);
    return device_accept(device, status, &error);
}

static bool finish(struct device *device)
{
    return CALL(device, stream_synchronize, NULL);
}

bool device_clear(struct device *device, size_t bytes)
{
    return CALL(device, set_bytes_async, device->output, 0xff, bytes, NULL) && finish(device);
}

bool device_read(struct device *device, void *destination, size_t bytes)
{
    return CALL(device, copy_to_host_async, destination, device->output, bytes, NULL) && finish(device);
}

static bool launch(struct device *device, const struct contender *contender, uint32_t threads)
{
    void *arguments[] = {&device->output};
    uint32_t blocks = threads / SUITE_BLOCK;
    if (contender->function)
        return CALL(device, launch, contender->function, blocks, 1, 1, SUITE_BLOCK, 1, 1, 0, NULL, arguments, NULL);
    ptxl_launch_options options = {
        .size = sizeof options, .grid = {blocks}, .block = {SUITE_BLOCK}, .engine = contender->engine};
    ptxl_error *error = NULL;
    return device_accept(device, ptxl_launch(contender->kernel, &options, arguments, &device->taken, &error), &error);
}

bool device_run(struct device *device, const struct contender *contender, uint32_t threads)
{
    return launch(device, contender, threads) && finish(device);
}

bool device_time(struct device *device, const struct contender *contender, uint32_t threads, double *seconds)
{
    float milliseconds = 0;
    bool done = CALL(device, event_record, device->start, NULL) && launch(device, contender, threads) &&
                CALL(device, event_record, device->stop, NULL) && finish(device) &&
                CALL(device, event_milliseconds, &milliseconds, device->start, device->stop);
    *seconds = milliseconds / 1000.0;
    return done;
}
