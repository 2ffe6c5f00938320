/* What native hands to ptxas for the instructions whose guard ptxas miscompiles. The sweep checks the results. */
#include "ptx/ptx.h"

#include <setjmp.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static void only_miscompiled_guards_become_branches(void **state)
{
    (void)state;
    static const char source[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                                 ".entry k() { .reg .pred p, q; .reg .b32 a;\n"
                                 "@p testp.finite.f32 q, a;\n"
                                 "@!p set.lt.f32.s32 a, a, a;\n"
                                 "@p setp.lt.s32 q, a, a;\n"
                                 "testp.normal.f32 q, a;\n}\n";
    struct ir_module *module;
    struct diagnostic diagnostic;
    struct text text = {0};
    struct ptx_print_options options = {.kernel = IR_NO_INDEX, .mend_guards = true};
    assert_int_equal(ptx_parse(source, sizeof source - 1, &module, &diagnostic), PTXL_OK);
    assert_int_equal(ptx_print(module, &options, &text, &diagnostic), PTXL_OK);
    assert_non_null(strstr(text.bytes, "{ @!p bra $__ptxlab_skip; testp.finite.f32 q, a; $__ptxlab_skip: }"));
    assert_non_null(strstr(text.bytes, "{ @p bra $__ptxlab_skip; set.lt.f32.s32 a, a, a; $__ptxlab_skip: }"));
    assert_non_null(strstr(text.bytes, "@p setp.lt.s32 q, a, a;"));
    assert_null(strstr(text.bytes, "skip; testp.normal"));
    text_release(&text);
    ir_module_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_miscompiled_guards_become_branches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
