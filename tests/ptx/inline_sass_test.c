#include "helpers.h"

#define BEGIN HEADER ".entry k() {\n.reg .b32 %r<4>, c; .reg .b64 %rd1; .reg .pred p; .reg .v2 .b32 %v;\n"
enum { FIRST_LINE = 6, R0 = 0, C = 4, RD1 = 5, P = 6, V = 7, TEMPORARY = 9 };

static const char sample[] = BEGIN "@!p sass { // first\n"
                                   "  .reg .b32 t,\n u;\n"
                                   "again: IADD3 t, -%r2, %v.y, RZ {stall=2 yield}; /* } */\n"
                                   "  @p LDG.E c, desc[UR4][%rd1.64+0x10];\n"
                                   "  MOV %rd1.hi, c[0x0][0x210]; BREV %r2, t;\n"
                                   "}\n"
                                   "mov.b32 %r0, 1;\n}\n";

static void registers_become_numbers(void **state)
{
    (void)state;
    struct ir_module *module = must_parse(sample);
    const struct ir_function *function = &module->functions.items[0];
    const struct ir_instruction *instruction = function->instructions.items;
    const struct ir_operand *operands = ir_operands(function, instruction);
    assert_int_equal(module->opcodes.items[instruction->opcode].op, IR_OP_SASS);
    assert_true(instruction->guard == P && instruction->guard_negated);
    assert_true(instruction->line == FIRST_LINE && function->sass_line == FIRST_LINE);
    assert_string_equal(module->names.items[operands[IR_SASS_TEXT].index],
                        "\n\n\nagain: IADD3 %0, -%1, %2, RZ {stall=2 yield};\n"
                        "@%3 LDG.E %4, desc[UR4][%5.64+0x10];\n"
                        "MOV %5.hi, c[0x0][0x210]; BREV %1, %0;\n");
    static const uint32_t expected[] = {TEMPORARY, R0 + 2, V + 1, P, C, RD1};
    assert_int_equal(operands[IR_SASS_REGISTERS].count, COUNT_OF(expected));
    for (unsigned i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(ir_element(function, operands[IR_SASS_REGISTERS], i).index, expected[i]);
    ir_module_free(module);
}

static void printing_keeps_the_text_and_the_lines(void **state)
{
    (void)state;
    struct text printed = reprint(sample);
    struct ir_module *before = must_parse(sample), *after = must_parse(printed.bytes);
    assert_string_equal(before->names.items[0], after->names.items[0]);
    for (unsigned i = 0; i < 2; i++)
        assert_int_equal(before->functions.items[0].instructions.items[i].line,
                         after->functions.items[0].instructions.items[i].line);

    struct diagnostic diagnostic;
    struct ptx_print_options for_ptxas = {.kernel = IR_NO_INDEX, .decline_sass = true};
    assert_int_equal(ptx_print(before, &for_ptxas, &printed, &diagnostic), PTXL_ERROR_DECLINED);
    assert_int_equal(diagnostic.line, FIRST_LINE);
    ir_module_free(before);
    ir_module_free(after);
    text_release(&printed);
}

static void mistakes_are_placed(void **state)
{
    (void)state;
    static const struct {
        const char *text, *message;
        uint32_t column;
    } cases[] = {
        {BEGIN "sass BREV %r0, %r1; }", "expected '{' after sass", 6},
        {BEGIN "sass.uni { NOP; } }", "no modifiers", 1},
        {BEGIN "sass { BREV %r0, %r9; } }", "%r9", 18},
        {BEGIN "sass { MOV %r0, %tid.x; } }", "only scalar registers", 17},
        {BEGIN "sass { MOV %r0, %v; } }", "only scalar registers", 17},
        {BEGIN "sass { MOV c, RZ; .reg .b32 c; } }", "hides 'c'", 12},
        {BEGIN "@p sass { .reg .pred p; } }", "hides 'p'", 2},
        {BEGIN "sass { .reg .b32 t; } mov.b32 t, 0; }", "'t'", 31},
        {BEGIN "sass { NOP {stall=1};", "cut short", 22},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ir_module *module;
        struct diagnostic diagnostic;
        assert_int_equal(try_parse(cases[i].text, strlen(cases[i].text), &module, &diagnostic), PTXL_ERROR_INPUT);
        if (!strstr(diagnostic.message, cases[i].message))
            fail_msg("case %zu: %s", i, diagnostic.message);
        assert_int_equal(diagnostic.line, FIRST_LINE);
        assert_int_equal(diagnostic.column, cases[i].column);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(registers_become_numbers),
                                       cmocka_unit_test(printing_keeps_the_text_and_the_lines),
                                       cmocka_unit_test(mistakes_are_placed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
