/* Each allocation fails in turn. */
#include "helpers.h"

#include "ir/layout.h"
#include "support/failing_allocations.h"

static ptxl_status go_through_the_front_end(void *user)
{
    struct text source = *(const struct text *)user, text = {0}, printed = {0};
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
    assert_true(fail_each_allocation(go_through_the_front_end, &source) > 50);
    text_release(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
