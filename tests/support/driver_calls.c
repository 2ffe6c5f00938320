#include "driver/driver.h"
#undef fail

#include "support/harness.h"

/* Makes the harness's context current, which is the first GPU's primary one. NULL on the CPU. */
static const struct driver *enter(const struct harness *harness)
{
    if (ptxl_context_device(harness->context) == PTXL_DEVICE_CPU)
        return NULL;
    const struct driver *driver = NULL;
    struct diagnostic diagnostic;
    cuda_context context = NULL;
    assert_int_equal(driver_load(&driver, &diagnostic), PTXL_OK);
    assert_int_equal(driver->primary_retain(&context, 0), 0);
    assert_int_equal(driver->context_push(context), 0);
    return driver;
}

static void leave(const struct driver *driver, cuda_result result)
{
    cuda_context context = NULL;
    driver->context_pop(&context);
    driver->primary_release(0);
    assert_int_equal(result, 0);
}

ptxl_stream harness_create_stream(const struct harness *harness)
{
    ptxl_stream stream = NULL;
    const struct driver *driver = enter(harness);
    if (driver)
        leave(driver, driver->stream_create(&stream, CUDA_STREAM_NON_BLOCKING));
    return stream;
}

void harness_destroy_stream(const struct harness *harness, ptxl_stream stream)
{
    const struct driver *driver = enter(harness);
    if (driver)
        leave(driver, driver->stream_destroy(stream));
}

void harness_wait_for_every_kernel(const struct harness *harness)
{
    const struct driver *driver = enter(harness);
    if (driver)
        leave(driver, driver->context_synchronize());
}

void harness_set_stack(const struct harness *harness, size_t bytes_per_thread)
{
    const struct driver *driver = enter(harness);
    if (driver)
        leave(driver, driver->context_set_limit(CUDA_LIMIT_STACK_SIZE, bytes_per_thread));
}
