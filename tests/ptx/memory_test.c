/* Each allocation fails in turn. The linker sends the library's requests through the wrappers here. */
#include "helpers.h"

#include "ir/layout.h"

static long allocations_left = -1; /* Negative for no limit. */

#define WRAP(name, parameters, arguments)                                \
    void *__real_##name parameters;                                      \
    void *__wrap_##name parameters;                                      \
    void *__wrap_##name parameters                                       \
    {                                                                    \
        return allocations_left-- == 0 ? NULL : __real_##name arguments; \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))

static ptxl_status go_through_the_front_end(struct text source)
{
    struct text text = {0}, printed = {0};
    struct ir_module *module = NULL;
    struct ir_layout layout = {0};
    struct diagnostic diagnostic;
    ptxl_status status = ptx_normalize(source.bytes, source.size, &text, &diagnostic);
    if (!status)
        status = ptx_parse(text.bytes, text.size, &module, &diagnostic);
    if (!status)
        status = ir_layout_kernel(module, function_named(module, "scopes"), &layout, &diagnostic);
    if (!status)
        status = ptx_print(module, &(struct ptx_print_options){.kernel = IR_NO_INDEX, .global_table = "t"}, &printed,
                           &diagnostic);
    ir_layout_release(&layout);
    ir_module_free(module);
    text_release(&text);
    text_release(&printed);
    return status;
}

static void every_failure_is_reported(void **state)
{
    (void)state;
    struct text source = read_text(HANDWRITTEN_SAMPLE);
    long failures = 0;
    for (;; failures++) {
        allocations_left = failures;
        ptxl_status status = go_through_the_front_end(source);
        bool refused = allocations_left < 0;
        allocations_left = -1;
        assert_int_equal(status, refused ? PTXL_ERROR_MEMORY : PTXL_OK);
        if (!refused)
            break;
    }
    assert_true(failures > 50);
    text_release(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
