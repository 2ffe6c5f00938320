/* The order of blocks. Each block of a test's kernel begins with `mov.u32 r, 'LETTER'`, which names it. */
#include "ir/flow.h"
#include "ptx/ptx.h"

#undef fail
#include "support/harness.h"

#include <string.h>

#define BLOCK(name, code) #name ": mov.u32 r, " #code ";\n"
#define A BLOCK(A, 65)
#define B BLOCK(B, 66)
#define C BLOCK(C, 67)
#define D BLOCK(D, 68)
#define E BLOCK(E, 69)

/* `expected` gives each block's letter and then its loop depth. */
static void expect_order(const char *body, const char *expected)
{
    struct text source = {0}, order = {0};
    struct ir_module *module;
    struct ir_flow flow;
    struct diagnostic diagnostic;
    text_format(&source,
                ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() {\n.reg .b32 r;\n.reg .pred p;\n%s}", body);
    assert_int_equal(ptx_parse(source.bytes, source.size, &module, &diagnostic), PTXL_OK);
    const struct ir_function *function = &module->functions.items[0];
    assert_int_equal(ir_flow_build(module, function, NULL, &flow, &diagnostic), PTXL_OK);
    for (uint32_t i = 0; i < flow.count; i++) {
        struct ir_operand letter = ir_operands(function, &function->instructions.items[flow.blocks[i].first])[1];
        text_format(&order, "%c%u", (char)function->constants.items[letter.index], flow.blocks[i].depth);
    }
    assert_string_equal(order.bytes, expected);
    ir_flow_release(&flow);
    ir_module_free(module);
    text_release(&source);
    text_release(&order);
}

static void a_diamond_keeps_its_order(void **state)
{
    (void)state;
    expect_order(A "@p bra C;" B "bra D;" C D "ret;", "A0B0C0D0");
}

static void a_cold_block_moves_before_its_join(void **state)
{
    (void)state;
    expect_order(A "@p bra C;" B "ret;" C "bra B;", "A0C0B0");
}

static void unreachable_blocks_and_bare_jumps_go(void **state)
{
    (void)state;
    expect_order(A "bra X;" B "ret; X: bra C;" C "ret;", "A0C0");
}

static void an_exit_written_inside_a_loop_follows_it(void **state)
{
    (void)state;
    expect_order(A B "@p bra D;" C "ret;" D "bra B;", "A0B1D1C0");
}

static void loops_nest(void **state)
{
    (void)state;
    expect_order(A B C "@p bra C;" D "@p bra B;" E "ret;", "A0B1C2D1E0");
}

static void a_loop_with_two_entries_is_still_a_loop(void **state)
{
    (void)state;
    expect_order(A "@p bra C;" B C "@p bra B;" D "ret;", "A0C1B1D0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_diamond_keeps_its_order),
        cmocka_unit_test(a_cold_block_moves_before_its_join),
        cmocka_unit_test(unreachable_blocks_and_bare_jumps_go),
        cmocka_unit_test(an_exit_written_inside_a_loop_follows_it),
        cmocka_unit_test(loops_nest),
        cmocka_unit_test(a_loop_with_two_entries_is_still_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
