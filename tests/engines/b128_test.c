/* The .b128 type: moves, loads, stores, atomics and calls. */
#include "base/numbers.h"
#include "support/snippet.h"

#define HEADER ".version 8.4\n.target sm_90\n"
#define START \
    ".reg .b128 %q<6>; mad.wide.u32 %d0, %g, 16, %in; mad.wide.u32 %d1, %g, 16, %data; ld.global.b128 %q0, [%d0]; "
#define KEEP_FIRST(whole) "mov.b128 {%o0, %o1, %o2, %o3}, " whole "; "
#define KEEP_SECOND(whole) "mov.b128 {%o4, %o5, %o6, %o7}, " whole "; "

/* Checks four outputs against an expression in `g`, `lane` and `word`. */
#define EXPECT_WORDS(outcome, first, expected) \
    for (uint32_t word = 0; word < 4; word++)  \
    EXPECT(outcome, (first) + word, expected)

static uint32_t input(uint32_t thread, uint32_t word)
{
    return snippet_input(4 * thread + word);
}

/* clang-format off */

static void moves_copy_pack_and_unpack(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {96}, .code = START PTX(
        mov.b128 %q1, %q0;
        mov.b128 {%d2, %d3}, %q1;
        mov.b128 %q1, {%d3, %d2};
        mov.b128 {%r0, _, %r2, %r3}, %q0;
        mov.b128 %q2, {%r3, %r2, 7, %r0};
        setp.lt.u32 %p0, %lane, 9;  @%p0 mov.b128 %q2, %q0;
        setp.eq.u32 %p1, %lane, 20;  @%p1 mov.b128 %q2, 5;
    ) KEEP_FIRST("%q1") KEEP_SECOND("%q2")});
    EXPECT_WORDS(outcome, 0, input(g, word ^ 2));
    EXPECT_WORDS(outcome, 4, lane < 9 ? input(g, word)
                           : lane == 20 ? (word ? 0 : 5) : word == 2 ? 7 : input(g, 3 - word));
}

static void a_value_lasts_around_a_loop(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = START PTX(
        mov.u32 %r4, 0;
    AGAIN:
        mov.b128 %q1, %q0;
        mov.b128 {%r0, %r1, %r2, %r3}, %q1;
        mov.b128 %q0, {%r1, %r2, %r3, %r0};
        add.u32 %r4, %r4, 1;  setp.le.u32 %p0, %r4, %lane;  @%p0 bra AGAIN;
    ) KEEP_FIRST("%q0") KEEP_SECOND("%q1")});
    EXPECT_WORDS(outcome, 0, input(g, (word + lane + 1) % 4));
    EXPECT_WORDS(outcome, 4, input(g, (word + lane) % 4));
}

static void every_space_and_order_holds_one(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.header = HEADER, .declarations = PTX(
        .const .align 16 .u32 table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        .shared .align 16 .b8 tile[512];
    ), .code = START PTX(
        .local .align 16 .b8 own[32];
        mov.u32 %r0, tile;  mad.lo.u32 %r0, %t, 16, %r0;
        st.shared.b128 [%r0], %q0;  ld.volatile.shared.b128 %q1, [%r0];
        st.local.b128 [own+16], %q1;  ld.local.b128 %q2, [own+16];
        st.volatile.b128 [%d1], %q2;  ld.relaxed.gpu.b128 %q3, [%d1];
        st.release.sys.global.b128 [%d1+512], %q3;  ld.acquire.sys.global.b128 %q4, [%d1+512];
        st.relaxed.cta.shared.b128 [%r0], %q4;  ld.shared.b128 %q5, [%r0];
        st.b128 [%d1+1024], %q5;
        ldu.global.b128 %q1, [%in+16];  st.global.b128 [%d1+1536], %q1;
        ld.const.b128 %q1, [table+16];
        ld.global.nc.b128 %q2, [%d0+16];
    ) KEEP_FIRST("%q1") KEEP_SECOND("%q2")});
    EXPECT_WORDS(outcome, 0, 5 + word);
    EXPECT_WORDS(outcome, 4, input(g + 1, word));
    for (uint32_t i = 0; i < 4 * 128; i++)
        assert_int_equal(outcome->data[i], i < 3 * 128 ? snippet_input(i % 128) : input(1, i % 4));
}

/* ptxas 13.0 miscompiles a call that passes .b128 in either way. */
static void skip_on_native(void **state)
{
    if (((const struct harness *)*state)->engine == PTXL_ENGINE_NATIVE)
        skip();
}

static void calls_pass_one_in_a_register(void **state)
{
    skip_on_native(state);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b128 %turned) turn(.reg .b32 %times, .reg .b128 %whole)
        {
            .reg .b32 %w<4>;  .reg .b128 %next;  .reg .pred %done;
            mov.b128 %turned, %whole;  setp.eq.u32 %done, %times, 0;  @%done ret;
            sub.u32 %w0, %times, 1;  call (%next), turn, (%w0, %whole);
            mov.b128 {%w0, %w1, %w2, %w3}, %next;  mov.b128 %turned, {%w1, %w2, %w3, %w0};
            ret;
        }
    ), .code = START PTX(
        and.b32 %r0, %lane, 3;  call (%q1), turn, (%r0, %q0);
    ) KEEP_FIRST("%q1")});
    EXPECT_WORDS(outcome, 0, input(g, (word + lane) % 4));
}

static void calls_pass_one_in_a_parameter(void **state)
{
    skip_on_native(state);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.param .align 16 .b8 result[16]) swap(.param .align 16 .b8 given[16])
        {
            .reg .b128 %whole;  .reg .b64 %low, %high;
            ld.param.b128 %whole, [given];  mov.b128 {%low, %high}, %whole;
            mov.b128 %whole, {%high, %low};  st.param.b128 [result], %whole;
            ret;
        }
    ), .code = START PTX(
        {
            .param .align 16 .b8 argument[16], answer[16];
            st.param.b128 [argument], %q0;  call (answer), swap, (argument);  ld.param.b128 %q2, [answer];
        }
    ) KEEP_FIRST("%q2")});
    EXPECT_WORDS(outcome, 0, input(g, word ^ 2));
}

static void a_swap_compares_every_word(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .shared .align 16 .b8 tile[512];
    ), .code = START PTX(
        ld.global.b128 %q1, [%d0+16];
        atom.global.exch.b128 _, [%d1], %q0;
        and.b32 %r4, %lane, 7;  mov.b128 {%r0, %r1, %r2, %r3}, %q0;
        setp.eq.u32 %p0, %r4, 0;  @%p0 not.b32 %r0, %r0;
        setp.eq.u32 %p0, %r4, 1;  @%p0 not.b32 %r1, %r1;
        setp.eq.u32 %p0, %r4, 2;  @%p0 not.b32 %r2, %r2;
        setp.eq.u32 %p0, %r4, 3;  @%p0 not.b32 %r3, %r3;
        mov.b128 %q2, {%r0, %r1, %r2, %r3};  mov.b128 %q3, %q2;
        atom.acq_rel.gpu.cas.b128 %q3, [%d1], %q3, %q1;
        mov.u32 %r5, tile;  mad.lo.u32 %r5, %t, 16, %r5;  st.shared.b128 [%r5], %q0;
        atom.shared.cas.b128 %q4, [%r5], %q2, %q1;
        atom.shared.exch.b128 %q4, [%r5], %q4;
    ) KEEP_FIRST("%q3") KEEP_SECOND("%q4")});
    EXPECT_WORDS(outcome, 0, input(g, word));
    EXPECT_WORDS(outcome, 4, input(g + (lane % 8 >= 4), word));
    for (uint32_t i = 0; i < 128; i++)
        assert_int_equal(outcome->data[i], input(i / 4 + (i / 4 % 8 >= 4), i % 4));
}

static void a_swap_leaves_waiting_threads_alone(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = START PTX(
        setp.ge.u32 %p0, %lane, 16;  @%p0 bra LATE;
        shfl.sync.bfly.b32 %o0, %lane, 16, 31, -1;  bra DONE;
    LATE:
        atom.cas.b128 %q1, [%d1], %q0, %q0;
        shfl.sync.bfly.b32 %o0, %lane, 16, 31, -1;
    )});
    EXPECT(outcome, 0, lane ^ 16);
}

/* The high half is always three times the low, so a torn read shows. */
static void contended_swaps_are_indivisible(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {8}, .block = {40}, .code = START PTX(
    RETRY:
        ld.relaxed.gpu.global.b128 %q1, [%data];  mov.b128 {%d2, %d3}, %q1;
        mul.lo.u64 %d4, %d2, 3;  setp.ne.u64 %p0, %d4, %d3;  @%p0 mov.u32 %o0, 1;
        add.u64 %d4, %d2, 1;  add.u64 %d5, %d3, 3;  mov.b128 %q2, {%d4, %d5};
        atom.global.cas.b128 %q3, [%data], %q1, %q2;  mov.b128 {%d4, %d5}, %q3;
    ) GIVE_UP_AT_LAST PTX(
        setp.ne.u64 %p0, %d4, %d2;  @%p0 bra RETRY;
    )});
    EXPECT(outcome, 0, 0);
    assert_memory_equal(outcome->data, ((uint32_t[]){320, 0, 960, 0}), 16);
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_copy_pack_and_unpack),          cmocka_unit_test(a_value_lasts_around_a_loop),
        cmocka_unit_test(every_space_and_order_holds_one),     cmocka_unit_test(calls_pass_one_in_a_register),
        cmocka_unit_test(calls_pass_one_in_a_parameter),       cmocka_unit_test(a_swap_compares_every_word),
        cmocka_unit_test(a_swap_leaves_waiting_threads_alone), cmocka_unit_test(contended_swaps_are_indivisible),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
