/* What the emulator says of code that goes wrong: the cause, the instruction, its line, the block and the thread. */
#include "base/text.h"
#include "ptxlab/sass.h"
#include "support/harness.h"

#include <fnmatch.h>
#include <string.h>

/* R0 is the thread's number in its block, R2 and R3 address a buffer of 256 bytes, and P0 holds in thread 37. */
static const char prologue[] = "S2R R0, SR_TID.X;\nULDC.64 UR4, global_descriptor;\nLDC.64 R2, buffer;\n"
                               "LDC R1, stack_top;\nISETP.EQ.AND P0, PT, R0, 0x25, PT;\n";

struct attempt {
    const char *directives;
    const char *code;
    ptxl_launch_options shape;
    uint32_t *result; /* May be NULL. Gets the buffer's first word. */
};

/* NULL if it runs to its end. */
static ptxl_error *attempt(void **state, struct attempt what, struct text *sass)
{
    const struct harness *harness = *state;
    text_format(sass, ".file 1 \"source.cu\"\n.kernel k\n.param .u64 buffer\n%s\n%s%s\nEXIT;\n",
                what.directives ? what.directives : "", prologue, what.code);
    ptxl_module_options options = {.size = sizeof options, .language = PTXL_LANGUAGE_SASS};
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    uint32_t words[64] = {0};
    uint64_t buffer = harness_upload(harness, words, sizeof words);
    what.shape.block[0] = what.shape.block[0] ? what.shape.block[0] : 64;
    harness_check(ptxl_module_load(harness->context, sass->bytes, sass->size, &options, &module, &error), &error);
    harness_try(harness, module, NULL, what.shape, (void *[]){&buffer}, &error);
    harness_download(harness, words, buffer, sizeof words);
    if (what.result)
        *what.result = words[0];
    ptxl_module_free(module);
    return error;
}

/* The error must stand on the last line that has `statement`, and match the shell pattern. */
static void expect(void **state, struct attempt what, ptxl_status status, const char *statement, const char *pattern)
{
    struct text sass = {0};
    ptxl_error *error = attempt(state, what, &sass);
    uint32_t line = 0, current = 1;
    for (const char *at = sass.bytes; statement && *at; current += *at++ == '\n')
        line = begins_with(at, statement) ? current : line;
    if (!error || ptxl_error_status(error) != status || fnmatch(pattern, ptxl_error_message(error), 0) != 0 ||
        ptxl_error_line(error) != line)
        fail_msg("expected \"%s\" on line %u, but got:\n%s", pattern, line, error ? ptxl_error_text(error) : "success");
    ptxl_error_free(error);
    text_release(&sass);
}

static uint32_t first_word_after(void **state, const char *directives, const char *code)
{
    struct text sass = {0};
    uint32_t word = 0;
    ptxl_error *error = attempt(state, (struct attempt){directives, code, .result = &word}, &sass);
    if (error)
        fail_msg("%s", ptxl_error_text(error));
    text_release(&sass);
    return word;
}

#define EXPECT_FAULT(directives, set_up, statement, pattern)                                                    \
    expect(state, (struct attempt){directives, .code = set_up "\n@P0 " statement}, PTXL_ERROR_FAULT, statement, \
           pattern ", in block (0,0,0), thread (37,0,0)")

static void every_space_is_checked(void **state)
{
    EXPECT_FAULT("", "", "LDG.E R4, desc[UR4][R2.64+0x104];",
                 "out-of-bounds read of 4 bytes at global address 0x*, 4 bytes past the end of the 256-byte buffer at "
                 "0x*, at the LDG at k+0x50");
    EXPECT_FAULT("", "", "STG.E.64 desc[UR4][R2.64+0x4], R2;", "misaligned write of 8 bytes at global address *");
    EXPECT_FAULT(".shared .u32 tile[4]", "MOV R4, tile;", "ATOMS.ADD R5, [R4+0x10], R0;",
                 "out-of-bounds atomic update of 4 bytes at shared address 0x410, just past the end of the block's 16 "
                 "bytes *");
    EXPECT_FAULT(".shared .u32 tile[4]", "", "STS [RZ], R0;", "out-of-bounds write * shared address 0x0, *");
    EXPECT_FAULT("", "", "LDC R4, c[0x0][R0+0x1f3];", "out-of-bounds read * constant address 0x218, * in bank 0*");
    EXPECT_FAULT("", "", "IADD3 R4, R0, c[0x3][0x0], RZ;", "out-of-bounds read * in bank 3*");
    EXPECT_FAULT("", "LDC.64 R4, c[0x0][0x198];", "ST.E desc[UR4][R4.64], R0;",
                 "forbidden write * parameter address *");
    EXPECT_FAULT("", "", "LDG.E R4, desc[UR8][R2.64];", "UR8 does not hold the global descriptor*");
}

static void a_thread_has_the_stack_that_its_kernel_declares(void **state)
{
    const char *round_trip = "STL [R1-0x10], R0;\nLDL R4, [R1-0x10];\n@P0 STG.E desc[UR4][R2.64], R4;";
    assert_int_equal(first_word_after(state, ".frame 16", round_trip), 37);
    EXPECT_FAULT(".frame 16", "", "STL [R1-0x14], R0;", "stack overflow: * 4 bytes before the thread's 16 bytes *");
    EXPECT_FAULT(".frame 16", "", "LDL R4, [R1];", "out-of-bounds read * local address *");
}

static void the_uniform_datapath_reverses_bits_and_reads_signs(void **state)
{
    const char *code =
        "UMOV UR6, 0x3;\nUBREV UR7, UR6;\nUPLOP3.LUT UP0, UPT, UR7.SIGN, UR6.SIGN, URZ.SIGN, 0x10, 0x0;\n"
        "USEL UR7, UR7, URZ, UP0;\nMOV R4, UR7;\nSTG.E desc[UR4][R2.64], R4;";
    assert_int_equal(first_word_after(state, "", code), 0xc0000000);
}

static void unset_values_are_not_zero(void **state)
{
    assert_int_equal(first_word_after(state, "", "STG.E desc[UR4][R2.64], R9;"), 0xfbfbfbfb);
    assert_int_equal(first_word_after(state, "", "MOV R4, UR9;\nSTG.E desc[UR4][R2.64], R4;"), 0xfbfbfbfb);
    assert_int_equal(first_word_after(state, ".frame 8", "LDL R4, [R1-0x8];\nSTG.E desc[UR4][R2.64], R4;"), 0xfbfbfbfb);
    assert_int_equal(first_word_after(state, ".shared .u32 cell", "LDS R4, [0x400];\nSTG.E desc[UR4][R2.64], R4;"),
                     0xfbfbfbfb);
}

static void jumps_and_barriers_are_checked(void **state)
{
    assert_int_equal(first_word_after(state, "",
                                      "UMOV UR6, `(b);\nUMOV UR7, URZ;\nBRXU UR6 `(k) "
                                      "{targets=a,b};\na:\nEXIT;\nb:\n@P0 STG.E desc[UR4][R2.64], R0;"),
                     37);
    EXPECT_FAULT("", "MOV R4, 0x8;\nMOV R5, RZ;", "RET.REL.NODEC R4 `(k);",
                 "a jump to 0x*, where the kernel has no instruction*");
    EXPECT_FAULT("", ".loc 1 12", "BPT.TRAP 0x1;", "the kernel executed a trap, at the BPT at k+0x50 (source.cu:12)");
    EXPECT_FAULT("", "MOV R4, 0x1;", "WARPSYNC R4;", "the member mask 0x00000001 leaves out the thread *");
    EXPECT_FAULT(".barriers 2", "MOV R4, 0x2;", "BAR.SYNC.DEFER_BLOCKING R4;", "barrier 2 is used, but * only 2*");
    expect(state, (struct attempt){.code = "@P0 BRA a;\nNOP;\na:\nBAR.SYNC.DEFER_BLOCKING 0x0;"}, PTXL_ERROR_FAULT,
           "BAR", "lanes 0xffffffdf reach a barrier apart from the rest of their warp*");
}

static void deadlocks_name_who_waits_where(void **state)
{
    expect(state, (struct attempt){.code = "@P0 BRA a;\nWARPSYNC.ALL;\nEXIT;\na:\nWARPSYNC.ALL;"}, PTXL_ERROR_FAULT,
           "WARPSYNC",
           "deadlock: lanes 0x00000020 wait for ever, because lanes 0xffffffdf wait at the WARPSYNC at k+0x60*");
    expect(state,
           (struct attempt){.code =
                                "ISETP.LT.AND P1, PT, R0, 0x20, PT;\n@P1 BRA a;\nBAR.SYNC.DEFER_BLOCKING 0x1;\nEXIT;\n"
                                "a:\nBAR.SYNC.DEFER_BLOCKING 0x0;"},
           PTXL_ERROR_FAULT, "BAR",
           "deadlock: barrier 0 can never complete, because 1 of its 2 warps have arrived and warp 1 waits for barrier "
           "1 *");
}

#define SPIN(yield)                                                                                             \
    "@!P0 BRA set;\nspin:\n" yield "LDG.E.STRONG.GPU R4, desc[UR4][R2.64];\nISETP.EQ.AND P1, PT, R4, RZ, PT;\n" \
    "@P1 BRA spin;\nEXIT;\nset:\nISETP.EQ.AND P1, PT, R0, 0x26, PT;\n@P1 STG.E.STRONG.GPU desc[UR4][R2.64], R0;"

static void a_spin_on_its_own_warp_needs_a_yield(void **state)
{
    assert_int_equal(first_word_after(state, "", SPIN("YIELD;\n")), 38);
    assert_int_equal(first_word_after(state, "", SPIN("NANOSLEEP 0x20;\n")), 38);
    expect(state, (struct attempt){.code = SPIN("")}, PTXL_ERROR_FAULT, "LDG",
           "deadlock: lanes 0x00000020 spin with no YIELD in their loop, so lanes 0xffffffdf cannot go on *");
}

static void an_endless_loop_times_out(void **state)
{
    expect(state, (struct attempt){.code = "a:\n@P0 BRA a;", .shape.timeout_seconds = 0.05}, PTXL_ERROR_TIMEOUT, "BRA",
           "timeout: * at the BRA at k+0x50*");
}

static void what_is_not_modelled_is_declined_before_anything_runs(void **state)
{
    uint32_t word = 1;
    expect(state, (struct attempt){.code = "STG.E desc[UR4][R2.64], R0;\nMOVM.16.MT88 R4, R8;", .result = &word},
           PTXL_ERROR_DECLINED, "MOVM", "the emulator does not model MOVM.16.MT88 R4, R8, at k+0x60");
    assert_int_equal(word, 0);
    expect(state, (struct attempt){.code = "S2R R4, SR_PM0;"}, PTXL_ERROR_DECLINED, "S2R",
           "* does not model S2R R4, SR_PM0*");
    expect(state, (struct attempt){".registers 255", "NOP;", .shape.block = {512}}, PTXL_ERROR_LIMIT, NULL,
           "a block of 512 threads with 255 registers each does not fit*");
}

/* Only a cubin can hold one, since assembling text looks for them. */
static void a_hazard_is_declined(void **state)
{
    static const char sass[] =
        ".kernel k\nS2R R0, SR_TID.X {stall=1 write=0};\nMOV R2, R0 {stall=1};\nEXIT {stall=5};\n";
    const struct harness *harness = *state;
    ptxl_cubin *cubin;
    ptxl_module *module;
    ptxl_error *error = NULL;
    ptxl_cubin_options lenient = {.size = sizeof lenient, .allow_hazards = 1};
    harness_check(ptxl_cubin_assemble(sass, strlen(sass), &lenient, &cubin, &error), &error);
    size_t size;
    const void *bytes = ptxl_cubin_bytes(cubin, &size);
    ptxl_module_options options = {.size = sizeof options, .language = PTXL_LANGUAGE_CUBIN};
    harness_check(ptxl_module_load(harness->context, bytes, size, &options, &module, &error), &error);
    ptxl_status status = harness_try(harness, module, NULL, (ptxl_launch_options){0}, NULL, &error);
    assert_int_not_equal(status, PTXL_OK);
    /* Through the simulated driver, the reason goes to standard error. */
    if (harness->engine == PTXL_ENGINE_QUICK_CPU) {
        assert_int_equal(status, PTXL_ERROR_DECLINED);
        assert_int_equal(fnmatch("the code has a hazard: R0 *, at k+0x10", ptxl_error_message(error), 0), 0);
    }
    ptxl_error_free(error);
    ptxl_module_free(module);
    ptxl_cubin_free(cubin);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_space_is_checked),
        cmocka_unit_test(a_thread_has_the_stack_that_its_kernel_declares),
        cmocka_unit_test(the_uniform_datapath_reverses_bits_and_reads_signs),
        cmocka_unit_test(unset_values_are_not_zero),
        cmocka_unit_test(jumps_and_barriers_are_checked),
        cmocka_unit_test(deadlocks_name_who_waits_where),
        cmocka_unit_test(a_spin_on_its_own_warp_needs_a_yield),
        cmocka_unit_test(an_endless_loop_times_out),
        cmocka_unit_test(what_is_not_modelled_is_declined_before_anything_runs),
        cmocka_unit_test(a_hazard_is_declined),
    };
    char *defaults[] = {argv[0], "quick-cpu"};
    return harness_main(argc > 1 ? argc : 2, argc > 1 ? argv : defaults, tests, sizeof tests / sizeof *tests);
}
