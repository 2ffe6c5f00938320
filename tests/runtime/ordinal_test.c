/* Which GPU a context takes, whatever CUDA context is current. The simulated driver is asked for two. */
#include "runtime/module.h"

#undef fail /* cmocka has its own. */
#include "runtime/fixture.h"

#include <stdlib.h>

static const struct driver *driver;
static int gpu_count;

static cuda_context current_context(void)
{
    cuda_context current;
    assert_int_equal(driver->context_current(&current), 0);
    return current;
}

/* Makes that GPU's primary context current. */
static void enter(int ordinal)
{
    cuda_context primary;
    assert_true(driver->primary_retain(&primary, ordinal) == 0 && driver->context_push(primary) == 0);
}

static void leave(int ordinal)
{
    cuda_context popped;
    assert_true(driver->context_pop(&popped) == 0 && driver->primary_release(ordinal) == 0);
}

/* The GPU that the driver says a call of such a context works on. */
static int gpu_taken(ptxl_device device, int ordinal)
{
    cuda_context before = current_context();
    ptxl_context_options options = {.size = sizeof options, .device = device, .gpu_ordinal = ordinal, .no_cache = 1};
    ptxl_context *context;
    CHECK(ptxl_context_create(&options, &context, &fixture.error));
    assert_int_equal(ptxl_context_device(context), PTXL_DEVICE_GPU);
    struct call call;
    int taken = -1;
    assert_true(call_begin(&call, context) == PTXL_OK && driver->context_device(&taken) == 0);
    call_end(&call, PTXL_OK, NULL, NULL);
    ptxl_context_free(context);
    assert_ptr_equal(current_context(), before);
    return taken;
}

static void a_named_gpu_wins_over_the_current_one(void **state)
{
    (void)state;
    int last = gpu_count - 1;
    assert_int_equal(gpu_taken(PTXL_DEVICE_GPU, 0), 0);
    assert_int_equal(gpu_taken(PTXL_DEVICE_GPU_ORDINAL, last), last);
    enter(last);
    assert_int_equal(gpu_taken(PTXL_DEVICE_AUTO, 0), last);
    assert_int_equal(gpu_taken(PTXL_DEVICE_GPU, 0), last);
    assert_int_equal(gpu_taken(PTXL_DEVICE_GPU_ORDINAL, 0), 0);
    enter(0);
    assert_int_equal(gpu_taken(PTXL_DEVICE_GPU_ORDINAL, last), last);
    leave(0);
    leave(last);
}

static void refuse(ptxl_device device, int ordinal, const char *words)
{
    ptxl_context_options options = {.size = sizeof options, .device = device, .gpu_ordinal = ordinal};
    ptxl_context *context;
    REFUSED(ptxl_context_create(&options, &context, &fixture.error), PTXL_ERROR_ARGUMENT, words);
}

static void a_wrong_ordinal_is_never_ignored(void **state)
{
    (void)state;
    refuse(PTXL_DEVICE_GPU_ORDINAL, 1000, "there is no GPU 1000");
    enter(0);
    refuse(PTXL_DEVICE_GPU_ORDINAL, gpu_count, "there is no GPU");
    refuse(PTXL_DEVICE_GPU_ORDINAL, -1, "there is no GPU -1");
    for (ptxl_device device = PTXL_DEVICE_AUTO; device <= PTXL_DEVICE_GPU; device++)
        refuse(device, 1, "must be PTXL_DEVICE_GPU_ORDINAL");
    leave(0);
}

int main(void)
{
    setenv("FAKE_DRIVER_GPUS", "2", 1);
    require_gpu();
    struct diagnostic diagnostic;
    if (driver_load(&driver, &diagnostic) || driver->device_count(&gpu_count))
        return 1;
    const struct CMUnitTest tests[] = {
        TEST(a_named_gpu_wins_over_the_current_one),
        TEST(a_wrong_ordinal_is_never_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
