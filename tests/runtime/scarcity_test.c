/* Each allocation of a whole session fails in turn. The session then fails for want of memory or gives the right
 * result, and the sanitizers see no leak. */
#include "ptxlab/paging.h"
#include "ptxlab/resident.h"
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

/* It has a call, a jump table, a loop, a routine, inline SASS, and more predicates than a thread has. */
static const char for_quick[] = HEADER
    ".global .u64 total = 5;\n.global .u64 place = generic(total);\n.const .u64 divisor = 2;\n"
    ".func (.reg .u64 q) f(.reg .u64 n) { .reg .u64 d; ld.const.u64 d, [divisor]; div.u64 q, n, d; }\n"
    ".entry k() { .reg .u64 a, x; .reg .u32 i; .reg .pred p<9>; ld.global.u64 a, [place]; ld.u64 x, [a];\n"
    "setp.lt.u64 p0, x, 0; setp.lt.u64 p1, x, 1; setp.lt.u64 p2, x, 2; setp.lt.u64 p3, x, 3; setp.lt.u64 p4, x, 4;\n"
    "setp.lt.u64 p5, x, 5; setp.lt.u64 p6, x, 6; setp.lt.u64 p7, x, 7; table: .branchtargets DONE, AGAIN;\n"
    "AGAIN: @p0 exit; @p1 exit; @p2 exit; @p3 exit; @p4 exit; @p5 exit; @p6 add.u64 x, x, x; @p7 add.u64 x, x, 1;\n"
    "setp.lt.u64 p8, x, 40; sass { SEL i, RZ, 1, !p8; } brx.idx i, table;\n"
    "DONE: call (x), f, (x); st.u64 [a], x; }";

static ptxl_status use_quick(ptxl_module *module, ptxl_error **error)
{
    uint64_t total = 0;
    void *cubin = NULL;
    size_t size;
    if (ptxl_launch(ptxl_module_kernel(module, 0), NULL, NULL, NULL, error) ||
        ptxl_module_read_variable(module, "total", 0, &total, sizeof total, NULL, error) ||
        ptxl_compile(module, PTXL_ENGINE_QUICK, &cubin, &size, error))
        return ptxl_error_status(*error);
    assert_int_equal(total, 47 / 2);
    ptxl_free(cubin);
    return PTXL_OK;
}

static const char for_channel[] = HEADER
    ".extern .func (.param .b32 r) ptxl_cancelled(.param .b64 link);\n"
    ".entry k(.param .u64 link) { .reg .u64 a; .reg .u32 r; ld.param.u64 a, [link]; call (r), ptxl_cancelled, (a); }";
static ptxl_context *context;

static ptxl_status use_channel(ptxl_module *module, ptxl_error **error)
{
    (void)module;
    ptxl_channel_options few = {.size = sizeof few, .slots = 1};
    ptxl_paged_options file = {.size = sizeof file, .path = "/proc/self/exe", .cache_bytes = 1 << 16};
    ptxl_channel *channel = NULL;
    ptxl_paged *paged = NULL;
    ptxl_resident *resident = NULL;
    ptxl_resident_program *program = NULL;
    bool failed =
        ptxl_channel_create(context, &few, &channel, error) || ptxl_paged_create(channel, &file, &paged, error) ||
        ptxl_paged_flush(paged, NULL, error) || ptxl_resident_create(context, NULL, &resident, error) ||
        ptxl_resident_add(resident, for_channel, strlen(for_channel), NULL, NULL, &program, error) ||
        ptxl_resident_patch(program, 1, 0, "// A comment.", error) ||
        ptxl_resident_submit(program, NULL, (void *[]){&(ptxl_link *){ptxl_channel_link(channel)}}, NULL, error);
    ptxl_resident_program_free(program);
    ptxl_resident_free(resident);
    ptxl_paged_free(paged);
    ptxl_channel_free(channel);
    return failed ? ptxl_error_status(*error) : PTXL_OK;
}

static void fail_each_allocation(const char *source, ptxl_status (*use)(ptxl_module *, ptxl_error **))
{
    use_mock_ptxas();
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_CPU, .no_cache = 1};
    int failures = 0;
    for (long victim = 1; victim == 1 || allocations_left <= 0; victim++) {
        context = NULL;
        ptxl_module *module = NULL;
        forget_error();
        allocations_left = victim;
        if (ptxl_context_create(&options, &context, &fixture.error) ||
            ptxl_module_load(context, source, strlen(source), NULL, &module, &fixture.error) ||
            use(module, &fixture.error)) {
            assert_contains(ptxl_error_message(fixture.error), "memory");
            failures++;
        }
        ptxl_module_free(module);
        ptxl_context_free(context);
    }
    allocations_left = 0;
    assert_true(failures > 20);
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    fail_each_allocation(ptx, use_module);
}

static void every_allocation_of_quick_and_the_emulator_may_fail(void **state)
{
    (void)state;
    fail_each_allocation(for_quick, use_quick);
}

static void every_allocation_of_a_channel_and_its_users_may_fail(void **state)
{
    (void)state;
    fail_each_allocation(for_channel, use_channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(every_allocation_may_fail),
                                       TEST(every_allocation_of_quick_and_the_emulator_may_fail),
                                       TEST(every_allocation_of_a_channel_and_its_users_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
