/* Hand-written text: what it means, and what is said of each mistake. */
#include "assembler/support.h"
#include "base/text.h"

#include <stdio.h>

#define KERNEL ".kernel k\n"

static void assert_same_code(const char *text, const char *plain)
{
    ptxl_cubin *first = must_assemble(text), *second = must_assemble(plain);
    const struct cubin_data *a = &first->contents.functions.items[0].code,
                            *b = &second->contents.functions.items[0].code;
    assert_int_equal(a->size, b->size);
    assert_memory_equal(a->bytes, b->bytes, a->size);
    ptxl_cubin_free(first);
    ptxl_cubin_free(second);
}

static void names_stand_for_their_places(void **state)
{
    (void)state;
    assert_same_code(".const .u8 flag\n.const .f64 c[2]\n.global .u32 first, second\n" KERNEL
                     ".param .u8 small\n.param .u64 wide\n.shared .u8 pad[3]\n.shared .u32 tile[4]\n.reg x=R4, go=P1\n"
                     "again: LDC x, wide+4; /* a comment\nof two lines */ LDC.64 x, c; // and another\n"
                     "LDC x, c[0x0][0x0]; LDC.64 x, second; LDC.64 x, first; LDC.64 x, second; LDS x, [x+tile];\n"
                     "LDC x, grid_size_y; @!go BRA again; EXIT;",
                     KERNEL
                     ".L: LDC R4, c[0x0][0x21c]; LDC.64 R4, c[0x3][0x8]; LDC R4, c[0x0][0x0];\n"
                     "LDC.64 R4, c[0x4][0x0]; LDC.64 R4, c[0x4][0x8]; LDC.64 R4, c[0x4][0x0]; LDS R4, [R4+0x404];\n"
                     "LDC R4, c[0x0][0x10]; @!P1 BRA `(.L); EXIT;");
}

static void typed_names_get_the_registers_that_are_free(void **state)
{
    (void)state;
    assert_same_code(KERNEL ".reg .u32 i, j\n.reg .f64 x\n.reg .f32 row[4]\n.reg .pred go\n.reg .barrier join\n"
                            ".reg .uniform .u64 memory\n.reg .uniform .pred all\n.reg kept=R3\n"
                            "LDS.64 R0, [R5]; @P0 LDS.128 row, [i]; @go BSYNC join; MOV x.hi, row.w2; MOV j, x.lo;\n"
                            "ULDC UR4, c[0x0][0x0]; STG.E desc[memory][x.64], j; @all UMOV memory.hi, URZ; EXIT;",
                     KERNEL "LDS.64 R0, [R5]; @P0 LDS.128 R8, [R2]; @P1 BSYNC B0; MOV R7, R10; MOV R4, R6;\n"
                            "ULDC UR4, c[0x0][0x0]; STG.E desc[UR6][R6.64], R4; @UP0 UMOV UR7, URZ; EXIT;");
    assert_same_code(KERNEL ".reg x=R4\nLDS x.hi, [x.w2+0x4]; EXIT;", KERNEL "LDS R5, [R6+0x4]; EXIT;");
}

/* ptxas writes an offset in the upper half of a bank as a negative number. */
static void names_reach_the_whole_of_a_bank(void **state)
{
    (void)state;
    assert_same_code(".const .u32 big[15000], z\n" KERNEL "ULDC UR6, z; LDC R5, big+0x8004; MOV R0, z; EXIT;",
                     KERNEL "ULDC UR6, c[0x3][-0x15a0]; LDC R5, c[0x3][-0x7ffc]; MOV R0, c[0x3][-0x15a0]; EXIT;");
}

static void a_register_may_index_a_constant(void **state)
{
    (void)state;
    assert_same_code(".const .u32 pad, TABLE[8]\n.global .u32 G\n" KERNEL ".param .u32 list[4]\n.reg i=R2\n"
                     "LDC R0, TABLE+i; LDC R0, list + 8 + i; ULDC UR4, TABLE+UR6-4; MOV R0, G + 4; EXIT;",
                     KERNEL "LDC R0, c[0x3][R2+0x4]; LDC R0, c[0x0][R2+0x218]; ULDC UR4, c[0x3][UR6];\n"
                            "MOV R0, c[0x4][0x4]; EXIT;");
}

static void symbols_do_not_hide_the_syntax(void **state)
{
    (void)state;
    assert_same_code(".global .u32 SRZ, INF, desc\n" KERNEL
                     "CS2R R2, SRZ; FADD R0, R0, +INF; STG.E desc[UR4][R2.64], R0; EXIT;",
                     KERNEL "CS2R R2, SRZ; FADD R0, R0, +INF; STG.E desc[UR4][R2.64], R0; EXIT;");
}

/* A long file's lines are remembered, but a line with a name means something else in another function. */
static void repeated_lines_follow_their_names(void **state)
{
    (void)state;
    struct text text = {0};
    for (int i = 0; i < 200; i++)
        text_format(&text, ".kernel k%d\n.reg x=R%d\nMOV x, 0x1; MOV R0, 0x2 {stall=%d}; EXIT;\n", i, i, 1 + i % 11);
    ptxl_cubin *cubin = must_assemble(text.bytes);
    for (int i = 0; i < 200; i++) {
        uint64_t halves[4];
        memcpy(halves, cubin->contents.functions.items[i].code.bytes, sizeof halves);
        assert_int_equal(halves[0] >> 16 & 255, i);
        assert_int_equal(halves[2] >> 32, 2);
        assert_int_equal(halves[3] >> (105 - 64) & 15, 1 + i % 11);
    }
    ptxl_cubin_free(cubin);
    text_release(&text);
}

static void given_control_codes_are_kept(void **state)
{
    (void)state;
    ptxl_cubin *cubin = must_assemble(KERNEL "LDS R0, [R2] {wait=5,0 stall=13 read=2 yield write=4};\nEXIT;");
    uint64_t high;
    memcpy(&high, cubin->contents.functions.items[0].code.bytes + sizeof high, sizeof high);
    assert_int_equal(high >> (105 - 64), 13 | 0 << 4 | 4 << 5 | 2 << 8 | 0x21 << 11);
    ptxl_cubin_free(cubin);
}

static void resources_are_counted(void **state)
{
    (void)state;
    ptxl_cubin *cubin =
        must_assemble(KERNEL ".param .u32 n\n.param .f64 x\n.shared .f32 tile[64]\n"
                             "LDS.128 R8, [RZ]; BAR.SYNC.DEFER_BLOCKING 0x2; EXIT;\n.kernel empty\nEXIT;");
    ptxl_function_description function = {.size = sizeof function};
    ptxl_cubin_describe_function(cubin, 0, &function);
    assert_int_equal(function.registers, 11 + 3);
    assert_int_equal(function.shared_bytes, 256);
    assert_int_equal(function.parameter_bytes, 16);
    assert_int_equal(function.code_bytes % 128, 0);
    assert_int_equal(cubin->contents.functions.items[0].barriers, 3);
    ptxl_cubin_describe_function(cubin, 1, &function);
    assert_int_equal(function.registers, 4);
    ptxl_cubin_describe_function(cubin, 2, &function);
    assert_null(function.name);
    ptxl_cubin_free(cubin);
}

static void data_has_its_bytes(void **state)
{
    (void)state;
    ptxl_cubin *cubin =
        must_assemble(".const .s16 a[3] = {-2,\n 0x102,\n}\n.const .f32 b = 1.5;\n.global .managed .u8 c");
    const struct cubin_variable *variables = cubin->contents.variables.items;
    assert_memory_equal(variables[0].data.bytes, "\xfe\xff\x02\x01\0\0", 6);
    assert_memory_equal(variables[1].data.bytes, "\0\0\xc0\x3f", 4);
    assert_int_equal(variables[1].offset, 8);
    assert_true(variables[2].managed && !variables[1].managed);
    ptxl_cubin_free(cubin);
}

#define WITH_EXTRA(extra)                                                                                     \
    KERNEL ".table .b32 {a, b}\n" extra "BRX R2 `(k) {targets=a,b};\n" extra "a: MOV R2, `(.return);\n" extra \
           "CALL.REL.NOINC f;\n" extra "b: EXIT;\n.subroutine f\n" extra "RET.REL.NODEC R2 `(k);\n"

static void deleting_instructions_moves_all_that_follows(void **state)
{
    (void)state;
    ptxl_cubin *longer = must_assemble(WITH_EXTRA("VOTE.ANY R8, PT, PT {warp_wide};\n"));
    char *text = must_disassemble(longer, true);
    for (char *line; (line = strstr(text, "VOTE"));)
        memset(line, ' ', strcspn(line, "\n"));
    ptxl_cubin *shorter = must_assemble(text);
    const struct cubin_function *function = &shorter->contents.functions.items[0];
    assert_memory_equal(function->table.bytes, ((uint32_t[]){0x10, 0x30}), 8);
    assert_memory_equal(function->code.bytes + 0x14, &(uint32_t){0x30}, 4); /* The return address. */
    assert_int_equal(function->subroutines.items[0].offset, 0x40);
    assert_int_equal(function->marks.count, 2);
    assert_memory_equal(function->marks.items[0].values, function->table.bytes, 8);
    assert_int_equal(function->marks.items[1].offset, 0x30);
    ptxl_cubin_free(shorter);
    ptxl_free(text);
    ptxl_cubin_free(longer);
}

/* Each holds something that may be an offset, and that disasm cannot turn into a label. */
static void unknown_offsets_pin_their_function(void **state)
{
    (void)state;
    static const char *const texts[] = {
        KERNEL ".attribute 0x7f, 4, 0x10\nNOP;\nEXIT;",
        KERNEL ".table .b32 {0x10}\nNOP;\nEXIT;",
        KERNEL ".table .b8 {0x10, 0, 0, 0, 1}\nBRX R2 `(k) {targets=a};\na: EXIT;",
        KERNEL ".registers 8\nNOP {stall=15 yield};\n.raw 0x7947, 0xc00fc00000000000;\nEXIT {stall=5};",
        KERNEL
        "MOV R2, 0x10;\nIADD3 R2, R2, 0x20, RZ;\nCALL.REL.NOINC f;\nEXIT;\n.subroutine f\nRET.REL.NODEC R2 `(k);",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        ptxl_cubin *cubin = must_assemble(texts[i]), *refused;
        char *text = must_disassemble(cubin, false), *edited = insert_nops(text, 100);
        ptxl_error *error;
        assert_same_code(text, texts[i]);
        assert_int_equal(ptxl_cubin_assemble(edited, strlen(edited), NULL, &refused, &error), PTXL_ERROR_INPUT);
        assert_non_null(strstr(ptxl_error_message(error), "has moved to 0x20"));
        ptxl_error_free(error);
        free(edited);
        ptxl_free(text);
        ptxl_cubin_free(cubin);
    }
}

static void a_closing_loop_is_padded(void **state)
{
    (void)state;
    ptxl_cubin *cubin = must_assemble(KERNEL "again: @P0 EXIT;\nBRA again;");
    assert_int_equal(cubin->contents.functions.items[0].code.size, 256);
    ptxl_cubin_free(cubin);
}

static void known_raw_words_count_as_instructions(void **state)
{
    (void)state;
    ptxl_cubin *cubin = must_assemble(KERNEL ".raw 0x7b1d, 0x000fec0000010000; // BAR.SYNC 0\n"
                                             ".raw 0x094d, 0x000fea0003800000 {exit}; // @P0 EXIT\n"
                                             ".raw 0x794d, 0x000fea0003800000; // EXIT");
    const struct cubin_function *function = &cubin->contents.functions.items[0];
    assert_memory_equal(function->code.bytes, ((uint64_t[]){0x7b1d, 0x000fec0000010000}), 16);
    assert_int_equal(function->barriers, 1);
    assert_int_equal(function->marks.count, 2);
    assert_int_equal(function->marks.items[1].offset, 0x20);
    ptxl_cubin_free(cubin);
}

static void an_address_at_a_subroutine_follows_it(void **state)
{
    (void)state;
    ptxl_cubin *cubin = must_assemble(KERNEL "MOV R2, 0x0 {low(a)};\nEXIT;\na:\n.subroutine f\nRET.REL.NODEC R2 `(k);");
    char *text = must_disassemble(cubin, false);
    assert_non_null(strstr(text, "low(f)"));
    ptxl_free(text);
    ptxl_cubin_free(cubin);
}

static void a_kernel_covers_its_callees(void **state)
{
    (void)state;
    ptxl_cubin *cubin =
        must_assemble(KERNEL ".registers 24\n.frame 8\nCALL.ABS.NOINC 0x0 {callee(f)};\nEXIT;\n"
                             ".subroutine s\n.frame 16\nRET.REL.NODEC R2 `(k);\n"
                             ".kernel alone\n.frame 64\n.stack 8\nEXIT;\n"
                             ".function f\n.calls f\n.calls g\n.frame 32\nRET.ABS.NODEC R20 0x0;\n"
                             ".function g\nMOV R100, RZ;\nBAR.SYNC.DEFER_BLOCKING 0x1;\nRET.ABS.NODEC R20 0x0;");
    const struct cubin_function *functions = cubin->contents.functions.items;
    assert_int_equal(functions[0].registers, 100 + 3);
    assert_int_equal(functions[0].barriers, 2);
    assert_int_equal(functions[0].stack_bytes, 8 + 16 + 32);
    assert_int_equal(functions[1].registers, 4);
    assert_int_equal(functions[1].stack_bytes, 64);
    ptxl_cubin_free(cubin);
}

static void an_indirect_call_covers_every_function_with_an_address(void **state)
{
    (void)state;
    ptxl_cubin *cubin =
        must_assemble(".global .u64 pointer = address(f)\n" KERNEL ".registers 24\nCALL.ABS.NOINC R4;\nEXIT;\n"
                      ".kernel prints\n.registers 24\nCALL.ABS.NOINC R4 {system_call};\nEXIT;\n"
                      ".function f\nMOV R50, RZ;\nRET.ABS.NODEC R20 0x0;\n"
                      ".function unreached\nMOV R100, RZ;\nRET.ABS.NODEC R20 0x0;");
    assert_int_equal(cubin->contents.functions.items[0].registers, 50 + 3);
    assert_int_equal(cubin->contents.functions.items[1].registers, 24);
    ptxl_cubin_free(cubin);
}

static void a_cubin_must_cover_its_callees(void **state)
{
    (void)state;
    ptxl_cubin *cubin = must_assemble(KERNEL ".registers 24\nCALL.ABS.NOINC 0x0 {callee(f)};\nEXIT;\n"
                                             ".function f\nMOV R50, RZ;\nRET.ABS.NODEC R20 0x0;");
    ptxl_error *error;
    assert_int_equal(ptxl_cubin_check(cubin, NULL, NULL), PTXL_OK);
    cubin->contents.functions.items[0].registers = 24;
    assert_int_equal(ptxl_cubin_check(cubin, NULL, &error), PTXL_ERROR_INPUT);
    assert_string_equal(ptxl_error_message(error), "k: it declares 24 registers, but calls f, which needs 53");
    ptxl_error_free(error);
    ptxl_cubin_free(cubin);
}

static void a_subroutine_may_name_its_only_caller(void **state)
{
    (void)state;
#define CALLED_ONCE(padding, address)                                                        \
    KERNEL "CALL.REL.NOINC f;\n" padding "EXIT;\n" padding ".subroutine f\nMOV R2, " address \
           ";\nRET.REL.NODEC R2 `(k);\n"
    assert_same_code(CALLED_ONCE("NOP;\n", "`(.caller)"), CALLED_ONCE("NOP;\n", "0x10"));
    ptxl_cubin *cubin = must_assemble(CALLED_ONCE("", "0x10"));
    char *text = must_disassemble(cubin, false);
    assert_non_null(strstr(text, "MOV R2, `(.caller)"));
    ptxl_free(text);
    ptxl_cubin_free(cubin);
}

static void mistakes_have_a_place_and_a_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text, *place, *cause;
    } mistakes[] = {
        {" \n", "1:1", "empty"},
        {".version 8.3", "1:10", "this is PTX"},
        {".version 2", "1:10", "version 2"},
        {".version 1\n.version 1", "2:10", "--cubin"},
        {".target sm_80", "1:9", "sm_90 or sm_90a"},
        {"EXIT;", "1:1", ".kernel"},
        {KERNEL, "1:9", "no instructions"},
        {KERNEL "EXIT;\n" KERNEL, "3:9", "already defined"},
        {KERNEL ".regsters 8", "2:1", "did you mean 'registers'"},
        {KERNEL ".registers 256", "2:12", "at most 255"},
        {KERNEL ".registers 8 9", "2:14", "end of the line"},
        {KERNEL "  EXIT  \n", "2:7", "';'"},
        {KERNEL "/* EXIT;", "2:1", "never ends"},
        {KERNEL "  FMAD R0, R1, R2;", "2:3", "FMAD"},
        {KERNEL "  FADD.FAST R0, R1, R2;", "2:", "FAST"},
        {KERNEL "  FADD R0, R1;", "2:", "FADD"},
        {KERNEL "  MOV R0, 0x100000000;\nEXIT;", "2:11", "out of range"},
        {KERNEL "  BRA `(.nowhere);", "2:9", "undefined label .nowhere"},
        {KERNEL "  BRA nowhere;", "2:7", "nowhere"},
        {KERNEL "  MOV R0, `(.return);", "2:13", "no CALL follows"},
        {KERNEL "a: NOP;\na: EXIT;", "3:1", "already defined"},
        {KERNEL "@P0 BRA end;\nEXIT;\nend:", "2:1", "past the last"},
        {KERNEL "BRX R2 `(k) {targets=end};\nend:", "2:1", "past the last"},
        {KERNEL "BRA 0x14;\nNOP;\nEXIT;", "2:1", "middle of an instruction"},
        {KERNEL "NOP;\n@P0 EXIT;", "3:1", "run past"},
        {KERNEL "a: NOP;\nBRA.DIV UR4, a;", "3:1", "run past"},
        {KERNEL "a: NOP;\nBRA.U UP0, a;", "3:1", "run past"},
        {KERNEL "BRX R2 `(k);", "2:1", "targets="},
        {KERNEL "EXIT {stall=16};", "2:13", "at most 15"},
        {KERNEL "EXIT {wait=0};", "2:6", "stall=N"},
        {KERNEL "MOV R0, RZ {stall=5 write=0};\nEXIT {stall=5 wait=0};", "2:1", "no scoreboard"},
        {KERNEL "EXIT {stal=5};", "2:7", "found 'stal'"},
        {KERNEL ".raw 0x1, 0x2;", "2:1", ".registers"},
        {KERNEL "MOV R253, RZ;\nEXIT;", "2:1", "R252"},
        {KERNEL ".reg R1=R2", "2:6", "register already"},
        {KERNEL ".raw 0x794d, 0x000fea0003800000 {stall=1};", "2:33", "its own control code"},
        {KERNEL ".reg RZ=R2", "2:6", "register already"},
        {KERNEL ".param .u32 R5", "2:13", "register already"},
        {KERNEL ".shared .u32 UR4", "2:14", "register already"},
        {".function f\n.shared .u32 s", "2:14", "only a .kernel"},
        {KERNEL "LDC R0, c[0x3][0x10000];", "2:9", "from 0x0 to 0xffff"},
        {KERNEL "LDC R0, c[0x3][R2+0x8000];", "2:9", "from -0x8000 to 0x7fff"},
        {".function f\n.reg .u32 x\nRET.ABS.NODEC R20 0x0;", "2:11", "code that calls it"},
        {KERNEL ".reg .u32 x\nCALL.ABS.NOINC R4;\nEXIT;", "2:11", "code that it calls"},
        {KERNEL ".reg x", "2:6", ".reg .u32 x"},
        {KERNEL ".reg .u24 x", "2:6", "a type"},
        {KERNEL ".reg .u32 x[0]", "2:11", "at least one"},
        {KERNEL ".reg .u32 x\nLDS.64 x, [RZ];\nEXIT;", "3:1", "takes 2 registers, but its name has only 1"},
        {KERNEL ".reg .u64 x\nLDS.64 x.hi, [RZ];\nEXIT;", "3:1", "has only 1"},
        {KERNEL ".reg .u64 x\nMOV x.w2, RZ;\nEXIT;", "3:5", "x.w2 lies past"},
        {KERNEL ".reg .pred a, b, c, d, e, f, g\n@P3 EXIT;\nEXIT;", "2:30", "no predicates are left for g"},
        {KERNEL ".max_registers 16\nMOV R20, RZ;\nEXIT;", "1:9", "23 registers, but .max_registers is 16"},
        {KERNEL "MOV R2, `(.caller);\nEXIT;", "2:11", "exactly one CALL"},
        {KERNEL ".reg x=Q2", "2:8", "found 'Q2'"},
        {KERNEL ".param .b8 x[40000]", "2:12", "past the limit"},
        {KERNEL ".loc 1 5", "2:6", "no .file 1"},
        {".global .u32 g[4]\n" KERNEL "LDC.64 R2, g+8;", "3:12", "holds its address"},
        {".global .u32 g[4]\n" KERNEL "LDC R2, `(g) + 4 + R0;", "3:11", "holds its address"},
        {".const .u32 x[4]\n" KERNEL "LDC R2, x[R0];", "3:9", "NAME+REGISTER"},
        {".const .u8 x = 256", "1:16", "at most 255"},
        {".const .u8 x[1] = {1, 2}", "1:19", "room for 1"},
        {".const .u32 x[2]\n.at 4 .const .u32 y", "2:1", "cannot lie at 0x4"},
        {".global .u64 x = address(y)", "1:26", "named y"},
        {KERNEL "MOV R0, RZ {stall=1};\nIADD3 R1, R0, R0, RZ {stall=5};\nEXIT {stall=5};", "3:1", "see line 2"},
        {KERNEL "LDS R0, [RZ] {stall=5 write=0};\nMOV R1, R0 {stall=5};\nEXIT {stall=5};", "3:1", "R0"},
        {KERNEL "LDS.64 R1, [RZ];\nEXIT;", "2:1", "R1"},
        {KERNEL ".registers 8\nMOV R9, RZ;\nEXIT;", "3:1", "R9"},
    };
    unsigned wrong = 0;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ptxl_cubin *cubin;
        ptxl_error *error = NULL;
        char place[32] = "";
        if (ptxl_cubin_assemble(mistakes[i].text, strlen(mistakes[i].text), NULL, &cubin, &error))
            snprintf(place, sizeof place, "%u:%u", ptxl_error_line(error), ptxl_error_column(error));
        if (cubin || !begins_with(place, mistakes[i].place) || !strstr(ptxl_error_message(error), mistakes[i].cause)) {
            print_error("%s\ngave %s: %s\n", mistakes[i].text, place, error ? ptxl_error_message(error) : "no error");
            wrong++;
        }
        ptxl_error_free(error);
    }
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_stand_for_their_places),
        cmocka_unit_test(names_reach_the_whole_of_a_bank),
        cmocka_unit_test(a_register_may_index_a_constant),
        cmocka_unit_test(symbols_do_not_hide_the_syntax),
        cmocka_unit_test(repeated_lines_follow_their_names),
        cmocka_unit_test(given_control_codes_are_kept),
        cmocka_unit_test(resources_are_counted),
        cmocka_unit_test(data_has_its_bytes),
        cmocka_unit_test(deleting_instructions_moves_all_that_follows),
        cmocka_unit_test(unknown_offsets_pin_their_function),
        cmocka_unit_test(a_closing_loop_is_padded),
        cmocka_unit_test(known_raw_words_count_as_instructions),
        cmocka_unit_test(an_address_at_a_subroutine_follows_it),
        cmocka_unit_test(a_kernel_covers_its_callees),
        cmocka_unit_test(typed_names_get_the_registers_that_are_free),
        cmocka_unit_test(an_indirect_call_covers_every_function_with_an_address),
        cmocka_unit_test(a_cubin_must_cover_its_callees),
        cmocka_unit_test(a_subroutine_may_name_its_only_caller),
        cmocka_unit_test(mistakes_have_a_place_and_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
