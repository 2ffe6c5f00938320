/* What each pass achieves, read from the code. Whether the code is right is for the engine tests. */
/* clang-format off */
#include "quick/compiled.h"

#include <stdlib.h>

#define KERNEL(...)                                                                                              \
    HEADER ".entry k(.param .u64 in, .param .u32 n) { .reg .b32 %r<16>; .reg .b64 %d<8>; .reg .f32 %f<8>; "     \
           ".reg .pred %p<4>; ld.param.u64 %d0, [in]; ld.global.u32 %r0, [%d0]; ld.global.u32 %r1, [%d0+4]; " \
           "mov.b32 %f0, %r0; mov.b32 %f1, %r1; " #__VA_ARGS__ " ret; }"

static unsigned count_of(const char *text, const char *part)
{
    unsigned count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    return count;
}

static unsigned count_in_code(const char *ptx, const char *part)
{
    struct compiled compiled = compile_text(ptx, (struct quick_options){.dumps = QUICK_DUMP_ALLOCATE}, true);
    unsigned count = count_of(compiled.dump.bytes, part);
    release_compiled(&compiled);
    return count;
}

static void signs_constants_and_offsets_are_folded(void **state)
{
    (void)state;
    const char *ptx = KERNEL(abs.f32 %f2, %f0; neg.f32 %f3, %f2; mov.f32 %f4, 0f40200000; fma.rn.f32 %f5, %f3, %f4, %f1;
                             st.global.f32 [%d0+64], %f5;);
    assert_int_equal(count_in_code(ptx, "FADD"), 0);
    assert_int_equal(count_in_code(ptx, "|, 2.5, R"), 1);
    assert_int_equal(count_in_code(ptx, ", -|R"), 1);
    assert_int_equal(count_in_code(ptx, ".64+0x40]"), 1);
}

static void repeated_and_unused_work_is_dropped(void **state)
{
    (void)state;
    const char *ptx = KERNEL(mul.f32 %f2, %f0, %f1; mul.f32 %f3, %f0, %f1; div.rn.f32 %f4, %f0, %f1; popc.b32 %r2, %r0;
                             st.global.f32 [%d0], %f2; st.global.f32 [%d0+4], %f3;);
    assert_int_equal(count_in_code(ptx, "FMUL"), 1);
    assert_int_equal(count_in_code(ptx, "MUFU") + count_in_code(ptx, "POPC") + count_in_code(ptx, "CALL"), 0);
}

static void integer_instructions_are_fused(void **state)
{
    (void)state;
    const char *ptx = KERNEL(shr.u32 %r2, %r0, 9; add.u32 %r3, %r2, %r1; and.b32 %r4, %r3, %r0; xor.b32 %r5, %r4, 77;
                             mul.wide.u32 %d1, %r5, 4; add.u64 %d2, %d0, %d1; st.global.u32 [%d2], %r0;);
    assert_int_equal(count_in_code(ptx, "LEA.HI"), 1);
    assert_int_equal(count_in_code(ptx, ", 0x4d, "), 1);
    assert_int_equal(count_in_code(ptx, "IMAD.WIDE"), 1);
    assert_int_equal(count_in_code(ptx, "SHF") + count_in_code(ptx, "IADD3"), 0);
}

static void a_short_branch_becomes_guards(void **state)
{
    (void)state;
    const char *ptx = KERNEL(setp.lt.u32 %p0, %r0, %r1; @%p0 bra SKIP; st.global.u32 [%d0+8], %r0;
                             SKIP: st.global.u32 [%d0], %r1;);
    assert_int_equal(count_in_code(ptx, "BSSY"), 0);
    assert_int_equal(count_in_code(ptx, "@!P"), 1);
}

static void only_a_loop_that_polls_yields(void **state)
{
    (void)state;
    assert_int_equal(count_in_code(KERNEL(AGAIN: ld.volatile.global.u32 %r2, [%d0]; setp.eq.u32 %p0, %r2, 0; @%p0 bra AGAIN;), "YIELD"), 1);
    assert_int_equal(count_in_code(KERNEL(AGAIN: ld.global.u64 %d0, [%d0]; setp.ne.u64 %p0, %d0, 0; @%p0 bra AGAIN;), "YIELD"), 0);
}

static void loads_start_before_the_first_is_used(void **state)
{
    (void)state;
    struct compiled compiled = compile_text(KERNEL(mul.f32 %f2, %f0, %f1; ld.global.f32 %f3, [%d0+8]; add.f32 %f4, %f2, %f3;
                                                   st.global.f32 [%d0], %f4;),
                                            (struct quick_options){.dumps = QUICK_DUMP_ALLOCATE}, true);
    assert_true(strstr(compiled.dump.bytes, ".64+0x8]") < strstr(compiled.dump.bytes, "FMUL"));
    release_compiled(&compiled);
}

static void every_pass_has_a_dump(void **state)
{
    (void)state;
    struct compiled compiled = compile_text(KERNEL(st.global.u32 [%d0], %r1;), (struct quick_options){.dumps = ~0U}, true);
    static const char *const headings[] = {"after select", "after flow", "after order", "after live", "after allocate"};
    for (size_t i = 0; i < sizeof headings / sizeof *headings; i++)
        assert_int_equal(count_of(compiled.dump.bytes, headings[i]), 1);
    /* The first load is unused, so only the selection has it. */
    assert_int_equal(count_of(compiled.dump.bytes, "LDG"), 2 + 3);
    release_compiled(&compiled);
}

static struct compiled compile_with_live_values(unsigned count, struct quick_options options)
{
    struct text ptx = {0};
    text_format(&ptx, HEADER ".entry k(.param .u64 in) { .reg .b32 %%r<%u>; .reg .b64 %%d; ld.param.u64 %%d, [in];\n", count);
    for (unsigned i = 0; i < 2 * count; i++)
        text_format(&ptx, i < count ? "ld.volatile.global.u32 %%r%u, [%%d];\n" : "st.volatile.global.u32 [%%d], %%r%u;\n", i % count);
    text_put(&ptx, "ret; }");
    struct compiled compiled = compile_text(ptx.bytes, options, true);
    text_release(&ptx);
    return compiled;
}

static void registers_keep_to_the_limit_and_to_the_need(void **state)
{
    (void)state;
    static const struct {
        unsigned live, block_threads, limit, least, most;
    } cases[] = {
        {20, 256, 0, 22, 32},   {300, 256, 0, 250, 255}, {300, 1024, 0, 60, 64}, {300, 0, 0, 60, 64},
        {300, 256, 40, 36, 40}, {140, 256, 0, 120, 128}, /* A little spilling lets a second block in. */
        {200, 256, 0, 202, 216},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct compiled compiled = compile_with_live_values(
            cases[i].live, (struct quick_options){.block_threads = cases[i].block_threads, .max_registers = cases[i].limit});
        assert_in_range(compiled.cubin.functions.items[0].registers, cases[i].least, cases[i].most);
        release_compiled(&compiled);
    }
}

static void the_stack_has_room_for_each_constant_alloca(void **state)
{
    (void)state;
    struct compiled compiled = compile_text(KERNEL(alloca.u64 %d1, 8000, 64; alloca.u64 %d2, 20000;
                                                   st.local.u32 [%d1], %r0; st.local.u32 [%d2], %r1;),
                                            (struct quick_options){0}, true);
    assert_in_range(compiled.cubin.functions.items[0].stack_bytes, 28064, 32000);
    release_compiled(&compiled);
}

static void calls_share_the_room_for_their_arguments(void **state)
{
    (void)state;
    struct text ptx = {0};
    text_put(&ptx, HEADER ".func f(.param .align 4 .b8 a[200], .param .b8 b) { ret; } .entry k() {");
    for (unsigned i = 0; i < 100; i++)
        text_format(&ptx, "{ .param .align 4 .b8 a[200]; .param .b8 b; st.param.b32 [a], %u; st.param.b8 [b], 1; call f, (a, b); }", i);
    text_put(&ptx, "}");
    struct compiled compiled = compile_text(ptx.bytes, (struct quick_options){0}, true);
    assert_in_range(compiled.cubin.functions.items[0].stack_bytes, 200, 1024);
    release_compiled(&compiled);
    text_release(&ptx);
}

/* The emulator has no lane masks, so this reads whether the value written before the block is dead. */
static void a_move_with_a_lane_mask_needs_the_old_value(void **state)
{
    (void)state;
    const char *kernels[] = {KERNEL(mov.u32 %r2, 9; sass { MOV %r2, 5; } st.global.u32 [%d0], %r2;),
                             KERNEL(mov.u32 %r2, 9; sass { MOV %r2, 5, 0x1; } st.global.u32 [%d0], %r2;)};
    for (unsigned has_mask = 0; has_mask < 2; has_mask++) {
        struct compiled compiled = compile_text(kernels[has_mask], (struct quick_options){.dumps = QUICK_DUMP_LIVE}, true);
        assert_int_equal(count_of(compiled.dump.bytes, "*(last)  #0x9"), !has_mask);
        release_compiled(&compiled);
    }
}

/* Repeated products that are near enough to be reused, unless another has taken their place in the table. */
static void the_code_does_not_depend_on_the_heap(void **state)
{
    (void)state;
    struct text ptx = {0};
    text_put(&ptx, HEADER ".entry k(.param .u64 p) { .reg .b64 %d; .reg .f32 %x<40>, %t;\nld.param.u64 %d, [p];\n");
    for (int i = 0; i < 40; i++)
        text_format(&ptx, "ld.global.f32 %%x%d, [%%d+%d];\n", i, 4 * i);
    for (int i = 0; i < 800; i++)
        text_format(&ptx, "%s.f32 %%t, %%x%d, %%x%d; st.global.f32 [%%d+%d], %%t;\n", i % 2 ? "mul" : "add", i % 40,
                    i / 80, 4 * i);
    text_put(&ptx, "}\n");
    struct compiled results[4];
    void *spacers[4];
    for (int i = 0; i < 4; i++) {
        spacers[i] = malloc(40000); /* It takes the place of the last compile's shapes. */
        results[i] = compile_text(ptx.bytes, (struct quick_options){.block_threads = 128}, false);
        const struct cubin_data *first = &results[0].cubin.functions.items[0].code;
        const struct cubin_data *code = &results[i].cubin.functions.items[0].code;
        assert_int_equal(code->size, first->size);
        assert_memory_equal(code->bytes, first->bytes, first->size);
    }
    for (int i = 0; i < 4; i++) {
        release_compiled(&results[i]);
        free(spacers[i]);
    }
    text_release(&ptx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signs_constants_and_offsets_are_folded),
        cmocka_unit_test(repeated_and_unused_work_is_dropped),
        cmocka_unit_test(integer_instructions_are_fused),
        cmocka_unit_test(a_short_branch_becomes_guards),
        cmocka_unit_test(only_a_loop_that_polls_yields),
        cmocka_unit_test(loads_start_before_the_first_is_used),
        cmocka_unit_test(every_pass_has_a_dump),
        cmocka_unit_test(registers_keep_to_the_limit_and_to_the_need),
        cmocka_unit_test(the_stack_has_room_for_each_constant_alloca),
        cmocka_unit_test(calls_share_the_room_for_their_arguments),
        cmocka_unit_test(a_move_with_a_lane_mask_needs_the_old_value),
        cmocka_unit_test(the_code_does_not_depend_on_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
