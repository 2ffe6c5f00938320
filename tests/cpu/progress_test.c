/* What the cpu engine promises beyond the ISA, on a host with a single core. */
#include "base/numbers.h"
#include "base/text.h"
#include "support/snippet.h"

#include <fenv.h>
#include <sched.h>

/* clang-format off */

static void the_first_block_may_wait_for_the_last(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {1000}, .block = {2}, .code = PTX(
        setp.eq.u32 %p0, %g, 1999;  @%p0 st.volatile.global.u32 [%data], 7;
    WAIT:
        ld.volatile.global.u32 %o0, [%data];  setp.eq.u32 %p0, %o0, 0;  @%p0 bra WAIT;
    )});
    EXPECT(outcome, 0, 7);
}

/* Each look at the flag is a round of the block's warps, so the blocks do not all seem stalled in the same round. */
static void blocks_may_wait_in_a_loop_that_has_a_barrier(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .grid = {30}, .block = {64}, .timeout_seconds = 20, .code = PTX(
        red.global.add.u32 [%data], 1;
        mov.u32 %r0, %b;
    DELAY:
        bar.sync 0;  sub.s32 %r0, %r0, 1;  setp.gt.s32 %p0, %r0, 0;  @%p0 bra DELAY;
    WAIT:
        ld.volatile.global.u32 %o0, [%data];  setp.lt.u32 %p0, %o0, 1920;  bar.red.or.pred %p0, 0, %p0;  @%p0 bra WAIT;
    )});
    EXPECT(outcome, 0, 1920);
}

/* Nothing marks this loop as waiting: its load is plain. */
static void even_a_plain_loop_lets_others_run(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {2}, .block = {2}, .code = PTX(
        setp.eq.u32 %p0, %g, 0;  @!%p0 bra WRITE;
    WAIT:
        ld.global.v2.u32 {%r0, %r1}, [%data];  and.b32 %o0, %r0, %r1;  setp.eq.u32 %p0, %o0, 0;  @%p0 bra WAIT;
    WRITE:
        mad.wide.u32 %d0, %b, 4, %data;  st.global.u32 [%d0], 1;
    )});
    EXPECT(outcome, 0, g == 0);
}

static void a_warp_comes_out_of_a_lock_together(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
    ACQUIRE:
        atom.acquire.gpu.global.cas.b32 %r0, [%data], 0, 1;  setp.ne.u32 %p0, %r0, 0;  @%p0 bra ACQUIRE;
        st.release.gpu.global.u32 [%data], 0;
        activemask.b32 %o0;
    )});
    EXPECT(outcome, 0, 0xffffffff);
}

static void threads_that_continue_wait_for_the_next_iteration(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mov.u32 %o0, -1;  mov.u32 %r0, 0;
    TOP:
        activemask.b32 %r1;  and.b32 %o0, %o0, %r1;
        add.u32 %r0, %r0, 1;  setp.gt.u32 %p0, %r0, 40;  @%p0 bra DONE;
        setp.lt.u32 %p0, %lane, %r0;  @%p0 bra TOP;
        add.u32 %o1, %o1, 1;  bra TOP;
    )});
    EXPECT(outcome, 0, 0xffffffff);
    EXPECT(outcome, 1, lane);
}

static void a_counted_barrier_does_not_wait_for_exited_warps(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {128}, .code = PTX(
        setp.ge.u32 %p0, %t, 64;  @%p0 exit;
        bar.red.popc.u32 %o0, 1, 128, !%p0;
    )});
    EXPECT(outcome, 0, g < 64 ? 64 : 0);
}

static void the_caller_keeps_its_rounding_mode_to_itself(void **state)
{
    fesetround(FE_UPWARD);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mov.f32 %f0, 0f3F800000;  add.rn.f32 %f0, %f0, 0f30000000;  mov.b32 %o0, %f0;
    )});
    assert_int_equal(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    EXPECT(outcome, 0, 0x3f800000);
}

/* clang-format on */

/* Deeper than the layout follows loops, and each runs twice only on the way out. */
static void loops_may_nest_very_deeply(void **state)
{
    enum { DEPTH = 60 };
    struct text code = {0};
    for (int i = 0; i < DEPTH; i++)
        text_format(&code, "L%d: add.u32 %%o0, %%o0, 1;", i);
    for (int i = DEPTH - 1; i >= 0; i--)
        text_format(&code, "setp.eq.u32 %%p0, %%o1, %d; @%%p0 add.u32 %%o1, %%o1, 1; @%%p0 bra L%d;", DEPTH - 1 - i, i);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = code.bytes});
    text_release(&code);
    EXPECT(outcome, 0, DEPTH + DEPTH * (DEPTH + 1) / 2);
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_block_may_wait_for_the_last),
        cmocka_unit_test(blocks_may_wait_in_a_loop_that_has_a_barrier),
        cmocka_unit_test(even_a_plain_loop_lets_others_run),
        cmocka_unit_test(a_warp_comes_out_of_a_lock_together),
        cmocka_unit_test(threads_that_continue_wait_for_the_next_iteration),
        cmocka_unit_test(a_counted_barrier_does_not_wait_for_exited_warps),
        cmocka_unit_test(the_caller_keeps_its_rounding_mode_to_itself),
        cmocka_unit_test(loops_may_nest_very_deeply),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
