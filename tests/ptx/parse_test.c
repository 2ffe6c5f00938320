/* The IR is what ir.h promises. */
#include "helpers.h"

#include "ir/layout.h"

static struct ir_operand operand_at(const struct ir_function *function, uint32_t instruction, unsigned position)
{
    return ir_operands(function, &function->instructions.items[instruction])[position];
}

static uint64_t immediate_at(const struct ir_function *function, uint32_t instruction, unsigned position)
{
    struct ir_operand operand = operand_at(function, instruction, position);
    assert_int_equal(operand.kind, IR_OPERAND_IMMEDIATE);
    return function->constants.items[operand.index];
}

static void scopes_and_vectors_become_indices(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(HEADER ".entry k() { .reg .b32 r<4>; .reg .v2.b32 v<2>;\n"
                                                 "{ .reg .b32 r1; { .reg .b32 r<1>; mad.lo.u32 r0, r1, r2, v1.g; } }\n"
                                                 "mad.lo.u32 r0, r1, r03, v0.x; mov.v2.b32 v1, v0; }");
    const struct ir_function *function = &module->functions.items[0];
    static const uint32_t expected[2][4] = {{9, 8, 2, 7}, {0, 1, 3, 4}};
    for (unsigned i = 0; i < 8; i++)
        assert_int_equal(operand_at(function, i / 4, i % 4).index, expected[i / 4][i % 4]);
    assert_int_equal(function->register_types.count, 10);
    assert_int_equal(ir_element(function, operand_at(function, 2, 0), 1).index, 7);
    assert_int_equal(function->instructions.items[1].line, 6);
    ir_module_free(module);
}

static void literals_take_their_operands_type(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(HEADER ".entry k() { .reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .pred p;"
                                                 "mad.wide.s32 d, -1, 0x1ffffffff, -1; selp.f32 r, 0.1, -0.0, 7;"
                                                 "shl.b16 h, -2, -2; }");
    const struct ir_function *function = &module->functions.items[0];
    static const uint64_t expected[] = {0xffffffff, 0xffffffff, UINT64_MAX, 0x3dcccccd,
                                        0x80000000, 1,          0xfffe,     0xfffffffe};
    for (unsigned i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(immediate_at(function, i / 3, 1 + i % 3), expected[i]);
    ir_module_free(module);
}

static void optional_operands_keep_their_places(void **state)
{
    (void)state;
    struct ir_module *module =
        must_parse(HEADER ".entry k() { .reg .b32 r; .reg .pred p; bar.red.popc.u32 r, 1, !p; }");
    const struct ir_function *function = &module->functions.items[0];
    assert_int_equal(function->instructions.items[0].operand_count, 4);
    assert_int_equal(operand_at(function, 0, 2).kind, IR_OPERAND_NONE);
    assert_int_equal(operand_at(function, 0, 3).flags, IR_OPERAND_NEGATED);
    ir_module_free(module);
}

static void labels_bind_to_the_nearest_scope(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(HEADER ".entry k() { L: { bra L; bra end; L: bra L; } bra L; end: }");
    const struct ir_function *function = &module->functions.items[0];
    static const uint32_t targets[] = {2, 4, 2, 0};
    for (unsigned i = 0; i < COUNT_OF(targets); i++)
        assert_int_equal(function->labels.items[operand_at(function, i, 0).index].instruction, targets[i]);
    assert_int_equal(module->opcodes.items[function->instructions.items[4].opcode].op, IR_OP_RET);
    ir_module_free(module);
}

static void variables_are_placed(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(
        HEADER ".const .u8 c0[3]; .const .u64 c1; .entry k(.param .u8 p0, .param .u64 .ptr .align 64 p1, .param .align "
               "4 .b8 p2[5])"
               "{ .local .u8 l0; { .param .b64 a0; } { .param .b32 a1; .local .align 16 .b8 l1[4]; } .local .u8 l2; }");
    static const struct {
        const char *name;
        uint64_t offset;
    } places[] = {{"c1", 8}, {"p1", 8}, {"p2", 16}, {"l0", 0}, {"a0", 8}, {"a1", 4}, {"l1", 16}, {"l2", 20}};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        assert_int_equal(module->variables.items[variable_named(module, places[i].name)].offset, places[i].offset);
    assert_int_equal(module->const_bytes, 16);
    assert_int_equal(module->functions.items[0].parameter_bytes, 21);
    assert_int_equal(module->functions.items[0].frame_bytes, 21);
    assert_int_equal(module->functions.items[0].frame_alignment, 16);
    ir_module_free(module);
}

static void the_sample_is_described(void **state)
{
    (void)state;
    struct text sample = read_text(HANDWRITTEN_SAMPLE);
    struct ir_module *module = must_parse(sample.bytes);
    const struct ir_function *functions = module->functions.items;
    assert_null(functions[function_named(module, "scopes")].native_only);
    assert_int_equal(functions[function_named(module, "scopes")].max_threads[0], 128);
    assert_null(functions[function_named(module, "tables")].native_only);
    assert_string_equal(functions[function_named(module, "oddities")].native_only, ".reqnctapercluster");
    assert_true(functions[function_named(module, "negate")].address_taken);
    assert_false(functions[function_named(module, "twice")].address_taken);
    assert_int_equal(functions[function_named(module, "sum_of")].parameters.count, 2);
    assert_int_equal(functions[function_named(module, "tables")].branch_tables.items[0].count, 3);
    const struct ir_relocation *piece = &module->variables.items[variable_named(module, "pieces")].relocations[1];
    assert_true(piece->offset == 1 && piece->addend == 4 && piece->generic && piece->first_byte == 1 &&
                piece->byte_count == 1);
    assert_int_equal(piece->target.index, variable_named(module, "counts"));
    ir_module_free(module);
    text_release(&sample);
}

static struct ir_layout layout_of(const struct ir_module *module, const char *kernel)
{
    struct ir_layout layout;
    struct diagnostic diagnostic;
    assert_int_equal(ir_layout_kernel(module, function_named(module, kernel), &layout, &diagnostic), PTXL_OK);
    return layout;
}

static void too_many_table_edges_are_left_to_native(void **state)
{
    (void)state;
    enum { TARGETS = 4096 };
    struct text source = {0};
    text_put(&source, HEADER);
    for (unsigned extra = 2; extra-- > 0;) {
        text_format(&source, ".entry %s() { .reg .b32 r; table: .branchtargets top", extra ? "over" : "within");
        for (unsigned i = 1; i < TARGETS; i++)
            text_put(&source, ", top");
        text_put(&source, "; top:");
        for (unsigned i = 0; i < TARGETS + extra; i++)
            text_put(&source, "brx.idx r, table;");
        text_put(&source, "}");
    }
    struct ir_module *module = must_parse(source.bytes);
    assert_non_null(module->functions.items[function_named(module, "over")].native_only);
    assert_null(module->functions.items[function_named(module, "within")].native_only);
    ir_module_free(module);
    text_release(&source);
}

static void odd_uses_of_b128_are_left_to_native(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(HEADER ".entry plain() { .reg .b128 q; mov.b128 q, 5; }"
                                                 ".entry minus() { .reg .b128 q; mov.b128 q, -5; }"
                                                 ".entry narrower() { .reg .b128 q; .reg .b64 d; ld.s32 q, [d]; }");
    assert_null(module->functions.items[function_named(module, "plain")].native_only);
    assert_non_null(module->functions.items[function_named(module, "minus")].native_only);
    assert_non_null(module->functions.items[function_named(module, "narrower")].native_only);
    ir_module_free(module);
}

static void a_layout_holds_what_its_kernel_reaches(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(
        HEADER
        ".shared .u8 unused[100]; .shared .u8 a[3]; .extern .shared .align 16 .b8 dynamic[];"
        ".func leaf() { .shared .u32 b; st.shared.u32 [b], 1; st.shared.u8 [dynamic], 1; }"
        ".func pointed() { .reg .b64 p; shape: .callprototype _ (); call p, shape; } .global .u64 pointer = pointed;"
        ".entry plain() { st.shared.u8 [a], 1; call leaf; call leaf; }"
        ".entry indirect() { .reg .b64 p; shape: .callprototype _ (); call p, shape; }");
    struct ir_layout layout = layout_of(module, "plain");
    assert_int_equal(layout.functions.count, 2);
    assert_int_equal(layout.functions.items[0], function_named(module, "leaf"));
    assert_false(layout.recursive);
    assert_int_equal(layout.shared_offsets[variable_named(module, "b")], 4);
    assert_int_equal(layout.shared_offsets[variable_named(module, "dynamic")], 16);
    assert_int_equal(layout.shared_bytes, 16);
    ir_layout_release(&layout);
    layout = layout_of(module, "indirect");
    assert_int_equal(layout.functions.count, 2);
    assert_int_equal(layout.functions.items[0], function_named(module, "pointed"));
    assert_true(layout.recursive);
    ir_layout_release(&layout);
    ir_module_free(module);
}

/* A walk that recursed would overflow its stack here, and a quadratic one would not finish. */
static void a_long_chain_of_calls(void **state)
{
    (void)state;
    enum { LENGTH = 200000 };
    struct text text = {0};
    text_put(&text, HEADER ".func f0() { }\n");
    for (int i = 1; i <= LENGTH; i++)
        text_format(&text, "%s f%d() { call f%d; }\n", i == LENGTH ? ".entry" : ".func", i, i - 1);
    struct ir_module *module = must_parse(text.bytes);
    struct ir_layout layout = layout_of(module, "f200000");
    assert_int_equal(layout.functions.count, LENGTH + 1);
    assert_int_equal(layout.functions.items[LENGTH / 2], LENGTH / 2);
    ir_layout_release(&layout);
    ir_module_free(module);
    text_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scopes_and_vectors_become_indices),
        cmocka_unit_test(literals_take_their_operands_type),
        cmocka_unit_test(optional_operands_keep_their_places),
        cmocka_unit_test(labels_bind_to_the_nearest_scope),
        cmocka_unit_test(variables_are_placed),
        cmocka_unit_test(the_sample_is_described),
        cmocka_unit_test(too_many_table_edges_are_left_to_native),
        cmocka_unit_test(odd_uses_of_b128_are_left_to_native),
        cmocka_unit_test(a_layout_holds_what_its_kernel_reaches),
        cmocka_unit_test(a_long_chain_of_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
