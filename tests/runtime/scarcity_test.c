/* Each allocation of a whole session fails in turn. The session then fails for want of memory or gives the right
 * result, and the sanitizers see no leak. */
#include "runtime/fixture.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static atomic_long allocations_left;

static bool may_allocate(void)
{
    if (--allocations_left != 0)
        return true;
    errno = ENOMEM;
    return false;
}

/* The linker sends our own code's calls here. */
#define WRAP(name, parameters, arguments)                       \
    void *__real_##name parameters;                             \
    void *__wrap_##name parameters;                             \
    void *__wrap_##name parameters                              \
    {                                                           \
        return may_allocate() ? __real_##name arguments : NULL; \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))

static const char ptx[] = HEADER ".global .u32 total = 40;\n.const .u64 place = generic(total);\n"
                                 ".entry _Z3addv() { .reg .u64 a; ld.const.u64 a, [place]; red.add.u32 [a], 2; }";

static ptxl_status use_module(ptxl_module *module, ptxl_error **error)
{
    ptxl_kernel *kernel;
    uint32_t total = 0;
    void *cubin = NULL;
    size_t size;
    if (ptxl_module_find_kernel(module, "add", &kernel, error) || ptxl_launch(kernel, NULL, NULL, NULL, error) ||
        ptxl_module_read_variable(module, "total", 0, &total, sizeof total, NULL, error) ||
        ptxl_compile(module, PTXL_ENGINE_NATIVE, &cubin, &size, error))
        return ptxl_error_status(*error);
    assert_int_equal(total, 42);
    assert_contains(cubin, "red.add.u32");
    ptxl_free(cubin);
    return PTXL_OK;
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    use_mock_ptxas();
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_CPU, .no_cache = 1};
    int failures = 0;
    for (long victim = 1; victim == 1 || allocations_left <= 0; victim++) {
        ptxl_context *context = NULL;
        ptxl_module *module = NULL;
        forget_error();
        allocations_left = victim;
        if (ptxl_context_create(&options, &context, &fixture.error) ||
            ptxl_module_load(context, ptx, strlen(ptx), NULL, &module, &fixture.error) ||
            use_module(module, &fixture.error)) {
            assert_contains(ptxl_error_message(fixture.error), "memory");
            failures++;
        }
        ptxl_module_free(module);
        ptxl_context_free(context);
    }
    allocations_left = 0;
    assert_true(failures > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
