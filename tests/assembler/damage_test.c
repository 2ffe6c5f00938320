/* Damaged cubins, damaged text and failing allocations: each gives a result or an error, which the sanitizers judge. */
#include "assembler/support.h"
#include "base/random.h"

enum { TRIALS = 1500 };

static long allocations_left = -1;

#define FAILING(name, parameters, arguments)                        \
    void *__real_##name parameters;                                 \
    void *__wrap_##name parameters;                                 \
    void *__wrap_##name parameters                                  \
    {                                                               \
        return allocations_left-- ? __real_##name arguments : NULL; \
    }
FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(realloc, (void *old, size_t size), (old, size))

static ptxl_status try_text(const char *text, size_t size)
{
    ptxl_cubin *cubin;
    ptxl_status status = ptxl_cubin_assemble(text, size, NULL, &cubin, NULL);
    if (cubin) {
        long left = allocations_left;
        allocations_left = -1;
        ptxl_cubin_free(must_read(cubin->file.bytes, cubin->file.size));
        allocations_left = left;
    }
    ptxl_cubin_free(cubin);
    return status;
}

static ptxl_status try_cubin(const void *bytes, size_t size)
{
    ptxl_cubin *cubin;
    char *text = NULL;
    ptxl_status status = ptxl_cubin_read(bytes, size, NULL, &cubin, NULL);
    if (!status && !(status = ptxl_cubin_disassemble(cubin, NULL, &text, &size, NULL)))
        status = try_text(text, size);
    ptxl_free(text);
    ptxl_cubin_free(cubin);
    return status;
}

/* As our writer makes it, without the debugging sections that nothing reads. */
static int load_sample(void **state)
{
    ptxl_cubin *original = must_read_file(FEATURES ".optimized.cubin");
    char *text = must_disassemble(original, false);
    *state = must_assemble(text);
    ptxl_free(text);
    ptxl_cubin_free(original);
    return 0;
}

static int free_sample(void **state)
{
    ptxl_cubin_free(*state);
    return 0;
}

static void every_truncation_is_refused(void **state)
{
    const struct text *file = &((ptxl_cubin *)*state)->file;
    for (size_t size = 0; size < file->size; size++)
        assert_int_equal(try_cubin(file->bytes, size), PTXL_ERROR_INPUT);
}

/* Tries the bytes with a few of them replaced, from `alphabet` unless that is NULL. */
static void damage(char *bytes, size_t size, const char *alphabet)
{
    struct random random = {1};
    unsigned refused = 0;
    char *copy = malloc(size);
    assert_non_null(copy);
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        memcpy(copy, bytes, size);
        for (unsigned i = 0; i <= trial % 3; i++) {
            uint64_t bits = random_next(&random);
            copy[(bits >> 16) % size] = alphabet ? alphabet[(uint16_t)bits % strlen(alphabet)] : (char)bits;
        }
        ptxl_status status = alphabet ? try_text(copy, size) : try_cubin(copy, size);
        assert_true(status == PTXL_OK || status == PTXL_ERROR_INPUT);
        refused += status != PTXL_OK;
    }
    assert_in_range(refused, TRIALS / 20, TRIALS - 1);
    free(copy);
}

static void damaged_cubins_are_handled(void **state)
{
    const struct text *file = &((ptxl_cubin *)*state)->file;
    damage(file->bytes, file->size, NULL);
}

static void damaged_text_is_handled(void **state)
{
    char *text = must_disassemble(*state, false);
    damage(text, strlen(text), " \n;:,.{}[]()`\"\\/*=+-019RxL\xff");
    ptxl_free(text);
}

static void any_allocation_may_fail(void **state)
{
    const struct text *file = &((ptxl_cubin *)*state)->file;
    for (long index = 0;; index++) {
        allocations_left = index;
        ptxl_status status = try_cubin(file->bytes, file->size);
        bool failed = allocations_left < 0;
        allocations_left = -1;
        assert_int_equal(status, failed ? PTXL_ERROR_MEMORY : PTXL_OK);
        if (!failed)
            break;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(damaged_cubins_are_handled),
        cmocka_unit_test(damaged_text_is_handled),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, load_sample, free_sample);
}
