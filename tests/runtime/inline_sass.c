/* Inline SASS as it runs, on quick or quick-cpu. */
#include "ptxlab/sass.h"
#include "support/snippet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct outcome *run(void **state, const char *code)
{
    return snippet_run(state, (struct snippet){.block = {64}, .code = code});
}

static void it_names_words_pairs_and_predicates(void **state)
{
    const struct outcome *outcome =
        run(state, "mov.u64 %d0, 0xfffffff0; mad.wide.u32 %d1, %g, 4, %in;"
                   "sass { IADD3 %d0.lo, %p0, %d0.lo, %g, RZ; IADD3.X %d0.hi, %d0.hi, 6, RZ, %p0, !PT;"
                   "       IMAD.WIDE.U32 %d2, %g, %g, %d0; LDG.E %o3, desc[UR4][%d1.64+8]; }"
                   "mov.b64 {%o0, %o1}, %d2; selp.u32 %o2, 1, 0, %p0;");
    EXPECT(outcome, 0, 0xfffffff0 + g + g * g);
    EXPECT(outcome, 1, (UINT64_C(0x6fffffff0) + g + (uint64_t)g * g) >> 32);
    EXPECT(outcome, 2, g >= 16);
    EXPECT(outcome, 3, snippet_input(g + 2));
}

static void it_has_temporaries_and_labels_of_its_own(void **state)
{
#define TRIANGLE(result, count)                                                                         \
    "sass { .reg .b32 i; .reg .pred more; MOV i, " count "; MOV " result ", RZ;"                        \
    "again: IADD3 " result ", " result ", i, RZ; IADD3 i, i, -1, RZ; ISETP.GT.AND more, PT, i, RZ, PT;" \
    "@more BRA again; }"
    const struct outcome *outcome =
        run(state, TRIANGLE("%o0", "%g") TRIANGLE("%o1", "10") "shfl.sync.bfly.b32 %o2, %o0, 1, 31, -1;");
    EXPECT(outcome, 0, g * (g + 1) / 2);
    EXPECT(outcome, 1, 55);
    EXPECT(outcome, 2, (g ^ 1) * ((g ^ 1) + 1) / 2);
}

static void a_guard_covers_the_whole_block(void **state)
{
    const struct outcome *outcome =
        run(state, "mov.u32 %o0, 5; mov.u32 %o1, 7; setp.lt.u32 %p0, %lane, 9; setp.lt.u32 %p1, %lane, 4;"
                   "@!%p0 sass { IADD3 %o0, %o0, %g, RZ; MOV %o2, 3; } @%p0 sass { @%p1 MOV %o1, %g; }");
    EXPECT(outcome, 0, lane < 9 ? 5 : 5 + g);
    EXPECT(outcome, 1, lane < 4 ? g : 7);
    EXPECT(outcome, 2, lane < 9 ? 0 : 3);
}

static void a_copy_keeps_its_value_when_the_original_changes(void **state)
{
    const struct outcome *outcome =
        run(state, "add.u32 %r0, %g, 1; mov.u32 %r1, %r0; mov.u32 %r2, 9;"
                   "sass { IADD3 %r0, %r0, %r2, RZ; IADD3 %r2, %r1, %r0, RZ; }"
                   "add.u32 %o0, %g, 1; mov.u32 %o1, %r1; mov.u32 %o2, %r2; mov.u32 %o3, 9;");
    EXPECT(outcome, 0, g + 1);
    EXPECT(outcome, 1, g + 1);
    EXPECT(outcome, 2, 2 * g + 11);
    EXPECT(outcome, 3, 9);
}

static void an_instruction_that_never_runs_keeps_the_old_value(void **state)
{
    const struct outcome *outcome = run(state, "sass { MOV %o0, 9; } mul.lo.u32 %r0, %g, %g; mul.lo.u32 %r1, %r0, %g;"
                                               "sass { @!PT MOV %o0, 5; IADD3 %o1, %r0, %r1, RZ; }");
    EXPECT(outcome, 0, 9);
    EXPECT(outcome, 1, g * g + g * g * g);
}

/* It names every other word of a full set of registers, which leaves no aligned group for its result. */
static void it_fits_wherever_its_registers_were(void **state)
{
    enum { WORDS = 56 };
    char code[8192] = ".reg .b32 w<56>; .reg .b128 wide;", *end = strchr(code, 0);
    uint32_t sum = snippet_input(3);
    for (int i = 0; i < WORDS; sum += snippet_input(i++))
        end += sprintf(end, "sass { LDG.E w%d, desc[UR4][%%in.64+%d]; }", i, 4 * i);
    end += sprintf(end, "sass { LDG.E.128 wide, desc[UR4][%%in.64]; MOV %%o0, wide.w3;");
    for (int i = 0; i < WORDS; i += 2)
        end += sprintf(end, "IADD3 %%o0, %%o0, w%d, RZ;", i);
    end += sprintf(end, "}");
    for (int i = 1; i < WORDS; i += 2)
        end += sprintf(end, "add.u32 %%o0, %%o0, w%d;", i);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {1024}, .code = code});
    EXPECT(outcome, 0, sum);
}

static void it_comes_out_as_written(void **state)
{
    char *ptx = snippet_text((struct snippet){
        .code = "sass { BREV %r0, %g; NOP {stall=9}; POPC %r1, %g; MOV %r2, %r1; FLO.U32 %r3, %r0; }"});
    ptxl_module *module = harness_load(*state, ptx);
    ptxl_error *error = NULL;
    ptxl_cubin *cubin;
    void *bytes;
    char *listing;
    size_t size;
    harness_check(ptxl_compile(module, PTXL_ENGINE_AUTO, &bytes, &size, &error), &error);
    harness_check(ptxl_cubin_read(bytes, size, NULL, &cubin, &error), &error);
    harness_check(ptxl_cubin_disassemble(cubin, NULL, &listing, &size, &error), &error);
    /* Even though nothing uses the results. */
    static const char *const lines[] = {"BREV", "stall=9", "POPC", "MOV", "FLO.U32"};
    char *rest = strstr(listing, "BREV");
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        assert_true(rest && strstr(strsep(&rest, "\n"), lines[i]));
    ptxl_free(listing);
    ptxl_cubin_free(cubin);
    ptxl_free(bytes);
    ptxl_module_free(module);
    free(ptx);
}

static void mistakes_are_refused_at_their_line(void **state)
{
    static const char *const blocks[] = {
        "BRAV r, r;",
        "BREV r;",
        "BREV R5, r;",
        "BREV p, r;",
        "IMAD.WIDE r, r, r, r;",
        "MOV r.hi, r;",
        "BRA nowhere;",
        "a: NOP; a: NOP;",
        "a: BRA a+16;",
        "a: LDS r, [r+a];",
        "BRXU UR6 0x10;",
        "IADD3 r, -r, -r, RZ;",
        "ULDC.64 UR7, c[0x0][0x0];",
        "LDC r, c[0x0][0x2];",
        "P2R r, PR, RZ, 0x7f;",
        ".raw 0x7918, 0xfc00000000000;",
        "MOV r, r {stall=99};",
        "IADD3 r, r, 1, RZ {stall=1}; IADD3 r, r, 1, RZ {stall=1};",
        "POPC r, r {stall=1};",
        "STS [RZ], r {stall=1};",
    };
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        char ptx[512];
        snprintf(ptx, sizeof ptx,
                 ".version 8.3\n.target sm_90\n.address_size 64\n.entry k() { .reg .b32 r; .reg .pred p;\n"
                 "sass { NOP;\n%s\nNOP; } }",
                 blocks[i]);
        ptxl_module *module = harness_load(*state, ptx);
        ptxl_error *error = NULL;
        if (harness_try(*state, module, NULL, (ptxl_launch_options){0}, NULL, &error) != PTXL_ERROR_INPUT ||
            ptxl_error_line(error) != 6)
            fail_msg("%s gave %s", blocks[i], error ? ptxl_error_text(error) : "no error");
        ptxl_error_free(error);
        ptxl_module_free(module);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_words_pairs_and_predicates),
        cmocka_unit_test(it_has_temporaries_and_labels_of_its_own),
        cmocka_unit_test(a_guard_covers_the_whole_block),
        cmocka_unit_test(a_copy_keeps_its_value_when_the_original_changes),
        cmocka_unit_test(an_instruction_that_never_runs_keeps_the_old_value),
        cmocka_unit_test(it_fits_wherever_its_registers_were),
        cmocka_unit_test(it_comes_out_as_written),
        cmocka_unit_test(mistakes_are_refused_at_their_line),
    };
    return harness_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
