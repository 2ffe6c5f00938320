/* What the lowering makes of a kernel, read from its listing. tests/engines checks that the result runs right. */
#include "interp/interp.h"
#include "ptx/ptx.h"

#undef fail
#include "support/failing_allocations.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

/* The body begins on line 10, with f0, r0 and d0 loaded, and ends by storing f1 and r1. */
static struct ir_module *parse_kernel(const char *declarations, const char *body)
{
    struct text source = {0};
    struct ir_module *module = NULL;
    struct diagnostic diagnostic;
    text_format(&source,
                ".version 8.0\n.target sm_90\n.address_size 64\n%s\n.entry k(.param .u64 data) {\n"
                ".reg .f32 f<4000>; .reg .b32 r<4>; .reg .b64 d<4>; .reg .pred p;\n"
                "ld.param.u64 d0, [data];\nld.global.f32 f0, [d0];\nld.global.u32 r0, [d0+4];\n"
                "%s\nst.global.f32 [d0], f1; st.global.u32 [d0+4], r1; }",
                declarations, body);
    if (ptx_parse(source.bytes, source.size, &module, &diagnostic))
        fail_msg("line %u: %s", diagnostic.line, diagnostic.message);
    text_release(&source);
    return module;
}

static ptxl_status lower(const struct ir_module *module, struct text *listing, struct diagnostic *diagnostic)
{
    return interp_lower_offline(module, module->functions.count - 1, 256, listing, diagnostic);
}

static char *list(const char *declarations, const char *body)
{
    struct ir_module *module = parse_kernel(declarations, body);
    struct text listing = {0};
    struct diagnostic diagnostic;
    assert_int_equal(lower(module, &listing, &diagnostic), PTXL_OK);
    ir_module_free(module);
    return listing.bytes;
}

static void expect(const char *body, const char *present, const char *absent)
{
    char *listing = list(".shared .b32 tile[4];", body);
    if (!strstr(listing, present) || (absent && strstr(listing, absent)))
        fail_msg("wanted `%s` and no `%s` in:\n%s", present, absent ? absent : "", listing);
    free(listing);
}

static void copies_and_dead_code_cost_nothing(void **state)
{
    (void)state;
    expect("mov.b32 r2, 7; mov.b32 r3, r0; add.s32 r1, r3, r2; div.u32 r2, r0, r0;", " 0x7", "move");
    expect("div.u32 r2, r0, r0; add.s32 r1, r0, 1;", "add.u32", "div");
}

static void an_unused_half_is_not_computed(void **state)
{
    (void)state;
    expect("mul.wide.u32 d1, r0, 12345; shr.u64 d2, d1, 40; cvt.u32.u64 r1, d2;", "mul.hi.u32", "mul.wide");
}

static void a_chain_stays_in_real_registers(void **state)
{
    (void)state;
    expect("neg.f32 f9, f0; rcp.rn.f32 f9, f9; fma.rn.f32 f2, f9, f0, 1.0; fma.rn.f32 f3, f2, f0, 2.0;"
           "fma.rn.f32 f1, f3, f0, 3.0;",
           "; fma.rn.f32 _ <- ^ ", NULL);
}

static void a_comparison_fuses_with_its_branch(void **state)
{
    (void)state;
    expect("setp.gt.s32 p, r0, 3; @p bra skip; st.global.u32 [d0+8], r0; skip:", "0x3; branch ^", NULL);
}

static void a_short_branch_becomes_a_selection(void **state)
{
    (void)state;
    expect("mov.b32 r1, r0; setp.gt.s32 p, r0, 3; @p bra skip; add.s32 r1, r1, 1; skip:", "selp.b32", "branch");
}

static void only_a_loop_that_may_wait_yields(void **state)
{
    (void)state;
    expect("again: ld.volatile.global.u32 r1, [d0]; setp.eq.u32 p, r1, 0; @p bra again;", "yield", NULL);
    expect("again: shr.u32 r0, r0, 1; setp.ne.u32 p, r0, 0; @p bra again;", "branch", "yield");
}

static void the_smallest_interpreter_that_serves_is_chosen(void **state)
{
    (void)state;
    expect("add.f32 f1, f0, f0;", "interpreter wide", NULL);
    expect("st.shared.u32 [tile], r0; bar.sync 0; ld.shared.u32 r1, [tile+4];", "interpreter narrow", NULL);
    expect("bar.sync 3, 64;", "interpreter complete", NULL);
    expect("fns.b32 r1, r0, 0, 1;", "interpreter complete", NULL);
}

static unsigned long slots_in(const char *listing)
{
    return strtoul(strchr(strstr(listing, "interpreter "), ',') + 1, NULL, 10);
}

/* Makes `count` values, then adds them up, either at once or only when all exist. */
static char *list_sum(unsigned count, bool all_live)
{
    struct text body = {0};
    text_put(&body, "mov.f32 f1, f0;");
    for (unsigned i = 2; i < count + 2; i++) {
        text_format(&body, "mul.rn.f32 f%u, f0, %u.5;", i, i);
        if (!all_live)
            text_format(&body, "add.rn.f32 f1, f1, f%u;", i);
    }
    for (unsigned i = 2; all_live && i < count + 2; i++)
        text_format(&body, "add.rn.f32 f1, f1, f%u;", i);
    char *listing = list("", body.bytes);
    text_release(&body);
    return listing;
}

static void slots_are_reused_and_the_rest_spills(void **state)
{
    (void)state;
    char *few = list_sum(3000, false), *many = list_sum(3000, true);
    assert_in_range(slots_in(few), 4, 10);
    assert_null(strstr(few, "spill"));
    assert_in_range(slots_in(many), 4, 256);
    assert_non_null(strstr(many, "spill"));
    free(few);
    free(many);
}

static void expect_declined(const char *declarations, const char *body, const char *name)
{
    struct ir_module *module = parse_kernel(declarations, body);
    struct diagnostic diagnostic;
    assert_int_equal(lower(module, NULL, &diagnostic), PTXL_ERROR_DECLINED);
    assert_int_equal(diagnostic.line, 10);
    assert_non_null(strstr(diagnostic.message, name));
    ir_module_free(module);
}

static void what_it_cannot_run_is_declined_by_name_and_line(void **state)
{
    (void)state;
    expect_declined("", "barrier.cluster.arrive;", "barrier.cluster.arrive");
    expect_declined("", "mov.u32 r1, %clusterid.x;", "%clusterid");
    expect_declined(".extern .func elsewhere();", "call elsewhere;", "elsewhere");
}

static ptxl_status lower_quietly(void *module)
{
    struct diagnostic diagnostic;
    return lower(module, NULL, &diagnostic);
}

static void every_failed_allocation_is_reported(void **state)
{
    (void)state;
    struct text body = {0};
    for (unsigned i = 2; i < 400; i++)
        text_format(&body, "mul.rn.f32 f%u, f0, %u.5;", i, i);
    text_put(&body, "table: .branchtargets one, two; again: brx.idx r0, table; one: @p call (r1), twice, (r0); two:");
    for (unsigned i = 2; i < 400; i++)
        text_format(&body, "add.rn.f32 f1, f1, f%u;", i);
    text_put(&body, "setp.ne.u32 p, r1, 0; @p bra again;");
    struct ir_module *module =
        parse_kernel(".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }", body.bytes);
    assert_true(fail_each_allocation(lower_quietly, module) > 30);
    ir_module_free(module);
    text_release(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_dead_code_cost_nothing),
        cmocka_unit_test(an_unused_half_is_not_computed),
        cmocka_unit_test(a_chain_stays_in_real_registers),
        cmocka_unit_test(a_comparison_fuses_with_its_branch),
        cmocka_unit_test(a_short_branch_becomes_a_selection),
        cmocka_unit_test(only_a_loop_that_may_wait_yields),
        cmocka_unit_test(the_smallest_interpreter_that_serves_is_chosen),
        cmocka_unit_test(slots_are_reused_and_the_rest_spills),
        cmocka_unit_test(what_it_cannot_run_is_declined_by_name_and_line),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
