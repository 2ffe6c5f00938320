/* Single instructions: their words, their errors, the caller's names, building from C, and what they read and write. */
#include "base/numbers.h"
#include "base/random.h"
#include "helpers.h"

#include <stdlib.h>
#include <string.h>

static bool resolve(void *user, const char *name, size_t length, struct sass_operand *operand)
{
    (void)user;
    static const struct {
        const char *name;
        struct sass_operand operand;
    } known[] = {
        {"x", {.kind = SASS_REGISTER, .number = 4}},
        {"base", {.kind = SASS_UNIFORM, .number = 6}},
        {"done", {.kind = SASS_PREDICATE, .number = 2}},
        {"tile", {.kind = SASS_INTEGER, .value = 0x400}},
        {"count", {.kind = SASS_CONSTANT, .number = SASS_RZ, .value = 0x210}},
        {".L_top", {.kind = SASS_TARGET, .symbol = 7}},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strlen(known[i].name) == length && memcmp(known[i].name, name, length) == 0) {
            *operand = known[i].operand;
            return true;
        }
    }
    return false;
}

static void print_symbol(void *user, const struct sass_operand *operand, struct text *text)
{
    (void)user;
    text_format(text, "symbol%u", operand->symbol);
}

static const struct sass_names names = {.resolve = resolve, .print = print_symbol};

/* The copy has no terminator, so that a sanitizer sees any read past the end. */
static ptxl_status try_parse(const char *text, size_t length, struct sass_instruction *instruction,
                             struct diagnostic *diagnostic)
{
    char *copy = malloc(length + !length);
    assert_non_null(copy);
    memcpy(copy, text, length);
    ptxl_status status = sass_parse(sm_90(), copy, length, &names, instruction, diagnostic);
    free(copy);
    return status;
}

static struct sass_instruction parse(const char *text)
{
    struct sass_instruction instruction;
    struct diagnostic diagnostic;
    if (try_parse(text, strlen(text), &instruction, &diagnostic))
        fail_msg("%s: %s", text, diagnostic.message);
    return instruction;
}

static void assert_prints(const struct sass_instruction *instruction, const char *expected)
{
    struct text text = {0};
    sass_print(instruction, &names, &text);
    assert_string_equal(text.bytes, expected);
    text_release(&text);
}

/* The expected bits are IEEE 754's. */
static void floats_round_to_their_format(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t bits;
    } cases[] = {
        {"FADD R0, R1, 0.1", 0x3dcccccd},
        {"FADD R0, R1, -2", 0xc0000000},
        {"FADD R0, R1, -0.0", 0x80000000},
        {"FADD R0, R1, 1e-45", 1},
        {"FADD R0, R1, 16777217", 0x4b800000},
        {"FADD R0, R1, 16777219", 0x4b800002},
        {"FADD R0, R1, -INF", 0xff800000},
        {"FADD R0, R1, +QNAN", 0x7fc00000},
        {"FADD R0, R1, -QNAN(0x300000)", 0xfff00000},
        {"DADD R0, R2, 1.5", 0x3ff80000},
        {"HADD2 R0, R1, 65504, 0", 0x7bff},
        {"HADD2 R0, R1, 0.1, 0", 0x2e66},
        {"HADD2.BF16_V2 R0, R1, 0.1, 0", 0x3dcd},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(parse(cases[i].text).operands[2].value, cases[i].bits);
}

static void other_spellings_are_understood(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"  @!P1\tIADD3  R0,R1 , -16,RZ\r\n", "@!P1 IADD3 R0, R1, -0x10, RZ"},
        {"IMAD.U32 R0, RZ, RZ, R5", "IMAD.MOV.U32 R0, RZ, RZ, R5"},
        {"LDS R0, [ 8 + R1 - 0X20 ]", "LDS R0, [R1+-0x18]"},
        {"RET.REL.NODEC R4, 0", "RET.REL.NODEC R4 0x0"},
        {"@!done FADD x, -|x|, x.reuse", "@!P2 FADD R4, -|R4|, R4.reuse"},
        {"LDG.E x, desc[base][x.64 + tile + 4]", "LDG.E R4, desc[UR6][R4.64+0x404]"},
        {"LDC R0, count + 4", "LDC R0, c[0x0][0x214]"},
        {"BRA `(.L_top)", "BRA symbol7"},
        {"MOV R20, .L_top", "MOV R20, symbol7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sass_instruction instruction = parse(cases[i][0]);
        assert_prints(&instruction, cases[i][1]);
    }
}

static void errors_give_cause_and_column(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint32_t column;
        const char *message;
    } cases[] = {
        {"", 1, "expected an instruction"},
        {"@P0 FFMAA R0, R1, R2, R3", 5, "unknown instruction 'FFMAA'; did you mean 'FFMA'?"},
        {"IADD R0, R1, R2", 1, "did you mean 'IADD3'?"},
        {"ffma R0, R1, R2, R3", 1, "did you mean 'FFMA'?"},
        {"IMAD.WIDE.U23 R0, R1, R2, R4", 10, "IMAD has no modifier '.U23'; did you mean '.U32'?"},
        {"FADD.SAT.FTZ R0, R1, R2", 1, "in this order:\n  FADD[.FTZ][.RM|.RP|.RZ][.SAT]"},
        {"FADD R0, 1, R2", 6, "FADD has no form with these operands; it takes:\n  R, R, R\n"},
        {"FADD R0, R1, 0x3f800000", 6, "R, R, float"},
        {"MOV R0, 1.0", 5, "R, integer"},
        {"MOV R0, 0x100000000", 9, "must fit 32 bits"},
        {"MOV R0, -2147483649", 9, "must fit 32 bits"},
        {"MOV R0, 0x10000000000000000", 9, "out of range"},
        {"LEA R0, R1, R2, 32", 17, "from 0x0 to 0x1f"},
        {"LDS R0, [R1+0x800000]", 9, "the offset must be from -0x800000 to 0x7fffff"},
        {"LDC R0, c[32][0]", 9, "the bank must be from 0x0 to 0x1f"},
        {"FADD R0, R1, 1e39", 14, "must fit a 32-bit float"},
        {"HADD2 R0, R1, 65520, 0", 15, "must fit a 16-bit float"},
        {"DADD R0, R2, 0.1", 14, "the high 32 bits of a double"},
        {"FADD R0, R1, QNAN(0x400000)", 14, "must fit a 32-bit float"},
        {"MOV R0, R255", 9, "there is no R255; the last is R254"},
        {"MOV R0, -R1", 9, "cannot have '-'"},
        {"MOV R0.reuse, R1", 5, "cannot have .reuse"},
        {"MOV R0 R1", 8, "expected ','"},
        {"MOV R0,", 8, "expected an operand"},
        {"MOV R0, y", 9, "unknown name 'y'"},
        {"S2R R0, SR_TID.Q", 9, "did you mean 'SR_TID.X'?"},
        {"LDG.E R0, desc[UR4][R2]", 11, "needs a suffix; it takes .64"},
        {"LDS R0, [R1+R2]", 13, "at most one register"},
        {"LDS R0, [R1", 12, "expected ']'"},
        {"@P0 UMOV UR4, 0", 1, "must be a uniform predicate"},
        {"IMAD.SHL.U32 R0, R1, 3, RZ", 5, ".SHL does not describe these operands"},
        {"BAR.SYNC R1, R2", 1, "must be the same"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sass_instruction instruction;
        struct diagnostic diagnostic = {0};
        ptxl_status status = try_parse(cases[i].text, strlen(cases[i].text), &instruction, &diagnostic);
        if (status != PTXL_ERROR_INPUT || diagnostic.column != cases[i].column ||
            !strstr(diagnostic.message, cases[i].message))
            fail_msg("%s: column %u: %s", cases[i].text, diagnostic.column, diagnostic.message);
    }
}

/* Damaged text is refused at a place within it, or else means an instruction that survives a round trip. */
static void damaged_text_is_safe(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "@!P0 LDG.E.64 R6, desc[UR6][R2.64+-0x10]",
        "HFMA2 R1, -|R2|.reuse.H0_H0, 1.5e-3, +QNAN(0x1ff), R4",
        "IADD3.X R0, P1, ~R1, c[0x3][0x10], RZ, P0, !PT",
        "DEPBAR.LE SB0, 0x1, {2,1}",
        "IMAD.MOV.U32 x, RZ, RZ, `(tile) + 4",
        "S2R R0, SR_CTAID.X",
    };
    static const char alphabet[] = "RUPZT0189x.,+-|!~@[](){}` e\0\xff";
    struct random random = {3};
    struct text printed = {0};
    size_t accepted = 0;
    for (int i = 0; i < 20000; i++) {
        const char *line = lines[random_next(&random) % COUNT_OF(lines)];
        char text[80];
        size_t length = (size_t)(stpcpy(text, line) - text);
        text[random_next(&random) % length] = alphabet[random_next(&random) % (sizeof alphabet - 1)];
        length -= i % 4 ? 0 : random_next(&random) % length;
        struct sass_instruction instruction;
        struct diagnostic diagnostic;
        struct sass_word word;
        if (try_parse(text, length, &instruction, &diagnostic)) {
            assert_in_range(diagnostic.column, 1, length + 1);
        } else {
            assert_int_equal(sass_encode(&instruction, 0, &word, &diagnostic), PTXL_OK);
            assert_true(round_trip(word, 0, &printed));
            accepted++;
        }
    }
    text_release(&printed);
    assert_in_range(accepted, 100, 10000);
}

/* The word is ptxas's. */
static void builds_without_text(void **state)
{
    (void)state;
    struct sass_operand operands[] = {sass_numbered(SASS_REGISTER, 0), sass_constant(0, 0)};
    struct sass_instruction instruction;
    struct diagnostic diagnostic;
    struct sass_word word;
    assert_int_equal(sass_build(sm_90(), "LDC", operands, 2, &instruction, &diagnostic), PTXL_OK);
    instruction.operands[0].number = 1;
    instruction.operands[1].value = 0x28;
    instruction.control.stall = instruction.control.stay = 1;
    assert_int_equal(sass_encode(&instruction, 0, &word, &diagnostic), PTXL_OK);
    assert_int_equal(word.low, 0x00000a00ff017b82);
    assert_int_equal(word.high, 0x000fe20000000800);

    instruction.operands[1].value = 0x10000;
    assert_int_equal(sass_encode(&instruction, 0, &word, &diagnostic), PTXL_ERROR_INPUT);
    instruction.operands[1] = sass_integer(0);
    assert_int_equal(sass_encode(&instruction, 0, &word, &diagnostic), PTXL_ERROR_INPUT);

    operands[1] = sass_float(0.25);
    assert_int_equal(sass_build(sm_90(), "MUFU.RSQ", operands, 2, &instruction, &diagnostic), PTXL_OK);
    assert_prints(&instruction, "MUFU.RSQ R0, 0.25");
    assert_true(sass_has_modifier(&instruction, "RSQ"));
    assert_false(sass_has_modifier(&instruction, "RS"));

    assert_null(sass_architecture_find(80, &diagnostic));
    assert_non_null(strstr(diagnostic.message, "sm_80"));
}

/* ptxas ends every kernel with this branch to itself. */
static void targets_are_relative(void **state)
{
    (void)state;
    struct sass_instruction instruction = parse("BRA 0x1230");
    struct diagnostic diagnostic;
    struct sass_word word;
    assert_int_equal(sass_encode(&instruction, 0x1230, &word, &diagnostic), PTXL_OK);
    assert_int_equal(word.low, 0xfffffffc00fc7947);
    assert_int_equal(word.high, 0x000fc0000383ffff);
    instruction.operands[0].value = 0x1232;
    assert_int_equal(sass_encode(&instruction, 0, &word, &diagnostic), PTXL_ERROR_INPUT);
}

/* The widths follow from the operand types in the PTX ISA. */
static void accesses_have_their_widths(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        struct sass_registers read, written;
    } cases[] = {
        {"@P3 IMAD.WIDE R2, R1, UR5, R8", {{0x302}, 0x20, 8, 0, 0}, {{0xc}, 0, 0, 0, 0}},
        {"IADD3 R0, P1, R1, RZ, RZ", {{2}, 0, 0, 0, 0}, {{1}, 0, 2, 0, 0}},
        {"LDG.E.128 R4, desc[UR4][R0.64]", {{3}, 0x30, 0, 0, 0}, {{0xf0}, 0, 0, 0, 0}},
        {"STS.64 [R1+UR2], R4", {{0x32}, 4, 0, 0, 0}, {{0}, 0, 0, 0, 0}},
        {"F2F.F32.F64 R0, R2", {{0xc}, 0, 0, 0, 0}, {{1}, 0, 0, 0, 0}},
        {"F2F.F64.F32 R0, R2", {{4}, 0, 0, 0, 0}, {{3}, 0, 0, 0, 0}},
        {"HMMA.16816.F32 R0, R4, R8, R12", {{0xf3f0}, 0, 0, 0, 0}, {{0xf}, 0, 0, 0, 0}},
        {"HGMMA.64x256x16.F32 R64, gdesc[UR4], RZ, !UPT", {{0}, 0xf0, 0, 0, 0}, {{0, ~0ULL, ~0ULL}, 0, 0, 0, 0}},
        {"@UP1 UISETP.LT.AND UP0, UPT, UR4, URZ, UPT", {{0}, 0x10, 0, 2, 0}, {{0}, 0, 0, 1, 0}},
        {"LDGSTS.E.64 [R0], desc[UR4][R2.64], P1", {{0xd}, 0x30, 2, 0, 0}, {{0}, 0, 0, 0, 0}},
        {"DMMA.16x8x16 R0, R16, R32, R8", {{0xffffffff00}, 0, 0, 0, 0}, {{0xff}, 0, 0, 0, 0}},
        {"R2P PR, R1, 0x6", {{2}, 0, 0, 0, 0}, {{0}, 0, 6, 0, 0}},
        {"P2R R0, PR, RZ, 0x41", {{0}, 0, 0x41, 0, 0}, {{1}, 0, 0, 0, 0}},
        {"BSSY B3, 0x100", {{0}, 0, 0, 0, 0}, {{0}, 0, 0, 0, 8}},
        {"RET.REL.NODEC R20 0x0", {{3 << 20}, 0, 0, 0, 0}, {{0}, 0, 0, 0, 0}},
    };
    const size_t size = offsetof(struct sass_registers, barriers) + sizeof(uint16_t);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sass_instruction instruction = parse(cases[i].text);
        struct sass_registers read, written;
        sass_accesses(&instruction, &read, &written);
        if (memcmp(&read, &cases[i].read, size) != 0 || memcmp(&written, &cases[i].written, size) != 0)
            fail_msg("%s", cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_round_to_their_format), cmocka_unit_test(other_spellings_are_understood),
        cmocka_unit_test(errors_give_cause_and_column), cmocka_unit_test(damaged_text_is_safe),
        cmocka_unit_test(builds_without_text),          cmocka_unit_test(targets_are_relative),
        cmocka_unit_test(accesses_have_their_widths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
