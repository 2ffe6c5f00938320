/* Threads of one warp that go their own ways, wait for one another and meet again. */
#include "base/numbers.h"
#include "support/snippet.h"

/* clang-format off */

static void threads_meet_after_if_and_else(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        and.b32 %r0, %lane, 1;  setp.eq.u32 %p0, %r0, 0;
        mad.wide.u32 %d0, %g, 4, %data;
        @%p0 bra EVEN;
        st.global.u32 [%d0], 7;  atom.global.add.u32 %o1, [%d0], 1;
        bra JOIN;
    EVEN:
        st.global.u32 [%d0], 9;  atom.global.exch.b32 %o1, [%d0], 1;
    JOIN:
        activemask.b32 %o0;
    )});
    EXPECT(outcome, 0, 0xffffffff);
    EXPECT(outcome, 1, lane % 2 ? 7 : 9);
}

/* nvcc moves unlikely blocks to the end of a function. */
static void threads_meet_at_a_join_that_stands_before_its_branch(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        setp.lt.u32 %p0, %lane, 5;
        mad.wide.u32 %d0, %g, 4, %in;
        @%p0 bra RARE;
    JOIN:
        activemask.b32 %o0;
        bra DONE;
    RARE:
        ld.global.u32 %r0, [%d0];  add.u32 %r1, %lane, 3;  div.u32 %o1, %r0, %r1;
        bra JOIN;
    )});
    EXPECT(outcome, 0, 0xffffffff);
    EXPECT(outcome, 1, lane < 5 ? snippet_input(g) / (lane + 3) : 0);
}

static void threads_meet_after_a_loop_of_uneven_length(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {40}, .code = PTX(
        mul.lo.u32 %r1, %lane, 70;  mov.u32 %r0, 0;
    LOOP:
        add.u32 %o1, %o1, %r0;  add.u32 %r0, %r0, 1;
        setp.le.u32 %p0, %r0, %r1;  @%p0 bra LOOP;
        activemask.b32 %o0;
    )});
    EXPECT(outcome, 0, g < 32 ? 0xffffffff : 0xff);
    EXPECT(outcome, 1, lane * 70 * (lane * 70 + 1) / 2);
}

static void threads_meet_after_calls_of_uneven_depth(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b32 %total) sum_to(.reg .b32 %n)
        {
            .reg .pred %zero;  .reg .b32 %less, %rest;
            mov.u32 %total, 0;  setp.eq.u32 %zero, %n, 0;  @%zero ret;
            sub.u32 %less, %n, 1;  call (%rest), sum_to, (%less);  add.u32 %total, %rest, %n;
            ret;
        }
    ), .code = PTX(
        and.b32 %r0, %lane, 7;  call (%o1), sum_to, (%r0);
        activemask.b32 %o0;
    )});
    EXPECT(outcome, 0, 0xffffffff);
    EXPECT(outcome, 1, lane % 8 * (lane % 8 + 1) / 2);
}

/* Both halves of the warp wait at once, each at a join of its own, in a kernel with more joins than the GPU has barriers. */
#define UNEVEN_LOOP(label, output, step) \
    "and.b32 %r0, %lane, 3; " label ": add.u32 " output ", " output ", " step "; setp.ne.u32 %p1, %r0, 0; sub.u32 %r0, %r0, 1; @%p1 bra " label "; "
#define FOUR_LOOPS(label) UNEVEN_LOOP(label "1", "%o2", "1") UNEVEN_LOOP(label "2", "%o2", "1") UNEVEN_LOOP(label "3", "%o2", "1") UNEVEN_LOOP(label "4", "%o2", "1")
#define HALF(label, amount)                                                                                        \
    "@%p2 bra " label "; add.u32 %o1, %o1, " amount "; bar.warp.sync 0xaaaaaaaa; " label ": add.u32 %o0, %o0, " amount "; " \
    FOUR_LOOPS(label)

static void threads_go_on_from_their_own_join(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code =
        FOUR_LOOPS("A") FOUR_LOOPS("B")
        "and.b32 %r1, %lane, 1; setp.eq.u32 %p2, %r1, 0; setp.lt.u32 %p0, %lane, 16; @%p0 bra LOW; "
        HALF("HIGH_JOIN", "100") "bra DONE; LOW: " HALF("LOW_JOIN", "7")
    });
    EXPECT(outcome, 0, lane < 16 ? 7 : 100);
    EXPECT(outcome, 1, lane % 2 == 0 ? 0 : lane < 16 ? 7 : 100);
    EXPECT(outcome, 2, 12 * (lane % 4 + 1));
}

static void activemask_leaves_out_exited_threads(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        setp.ge.u32 %p0, %lane, 20;  @%p0 exit;
        activemask.b32 %o0;
    )});
    EXPECT(outcome, 0, lane < 20 ? 0xfffff : 0);
}

/* Each thread takes a ticket under the lock with plain loads and stores, so they are distinct only if it held. */
static void check_tickets(const struct outcome *outcome, uint32_t threads_per_lock)
{
    static bool taken[SNIPPET_MAX_THREADS];
    for (uint32_t g = 0; g < outcome->threads; g++)
        taken[g] = false;
    for (uint32_t g = 0; g < outcome->threads; g++) {
        assert_in_range(outcome->outputs[g][0], 0, threads_per_lock - 1);
        bool *ticket = &taken[g - g % threads_per_lock + outcome->outputs[g][0]];
        assert_false(*ticket);
        *ticket = true;
    }
}

static void a_lock_works_inside_one_warp(void **state)
{
    check_tickets(snippet_run(state, (struct snippet){.code = PTX(
    ACQUIRE:) GIVE_UP_AT_LAST PTX(
        atom.acquire.gpu.global.cas.b32 %r0, [%data], 0, 1;
        setp.ne.u32 %p0, %r0, 0;  @%p0 bra ACQUIRE;
        ld.global.u32 %o0, [%data+4];  add.u32 %r1, %o0, 1;  st.global.u32 [%data+4], %r1;
        st.release.gpu.global.u32 [%data], 0;
    )}), 32);
}

static void a_lock_works_across_warps_and_blocks(void **state)
{
    check_tickets(snippet_run(state, (struct snippet){.grid = {3}, .block = {48}, .code = PTX(
    ACQUIRE:) GIVE_UP_AT_LAST PTX(
        atom.global.exch.b32 %r0, [%data], 1;
        setp.ne.u32 %p0, %r0, 0;  @%p0 bra ACQUIRE;
        membar.gl;
        ld.volatile.global.u32 %o0, [%data+4];  add.u32 %r1, %o0, 1;  st.volatile.global.u32 [%data+4], %r1;
        membar.gl;
        atom.global.exch.b32 %r0, [%data], 0;
    )}), 144);
}

static void a_shared_lock_works_from_a_function(void **state)
{
    check_tickets(snippet_run(state, (struct snippet){.grid = {2}, .block = {64}, .declarations = PTX(
        .shared .align 4 .b32 lock[2];
        .func acquire()
        {
            .reg .b32 %old, %spins;  .reg .pred %busy, %tired;
            mov.u32 %spins, 0;
        AGAIN:) GIVE_UP_AT_LAST PTX(
            atom.acquire.cta.shared.cas.b32 %old, [lock], 0, 1;
            setp.ne.u32 %busy, %old, 0;  @%busy bra AGAIN;
            ret;
        }
    ), .code = PTX(
        setp.eq.u32 %p0, %t, 0;  @%p0 st.shared.u32 [lock], 0;  @%p0 st.shared.u32 [lock+4], 0;
        bar.sync 0;
        call acquire;
        ld.shared.u32 %o0, [lock+4];  add.u32 %r1, %o0, 1;  st.shared.u32 [lock+4], %r1;
        st.release.cta.shared.u32 [lock], 0;
    )}), 64);
}

/* Whichever half of the warp runs first has to wait for the other, ten times over. */
static void a_producer_and_a_consumer_share_a_warp(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        and.b32 %r0, %lane, 15;  mad.wide.u32 %d0, %r0, 8, %data;  mov.u32 %r1, 1;
        setp.ge.u32 %p0, %lane, 16;  @%p0 bra PRODUCE;
    CONSUME:) GIVE_UP_AT_LAST PTX(
        ld.acquire.gpu.global.u32 %r2, [%d0];  setp.eq.u32 %p1, %r2, 0;  @%p1 bra CONSUME;
        ld.global.u32 %r3, [%d0+4];  add.u32 %o0, %o0, %r3;
        st.release.gpu.global.u32 [%d0], 0;
        add.u32 %r1, %r1, 1;  setp.le.u32 %p1, %r1, 10;  @%p1 bra CONSUME;
        bra DONE;
    PRODUCE:) GIVE_UP_AT_LAST PTX(
        ld.acquire.gpu.global.u32 %r2, [%d0];  setp.ne.u32 %p1, %r2, 0;  @%p1 bra PRODUCE;
        mul.lo.u32 %r3, %r1, %lane;  st.global.u32 [%d0+4], %r3;
        st.release.gpu.global.u32 [%d0], 1;
        add.u32 %r1, %r1, 1;  setp.le.u32 %p1, %r1, 10;  @%p1 bra PRODUCE;
    )});
    EXPECT(outcome, 0, lane < 16 ? 55 * (lane + 16) : 0);
}

/* Each thread waits for the one above it, which has left the same loop. */
static void a_chain_of_waits_runs_down_a_warp(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        mad.wide.u32 %d0, %t, 4, %data;  mov.u32 %r0, 0;
        setp.eq.u32 %p0, %t, 63;  @%p0 bra PASS;
    WAIT:) GIVE_UP_AT_LAST PTX(
        ld.volatile.global.u32 %r0, [%d0+4];  setp.eq.u32 %p0, %r0, 0;  @%p0 bra WAIT;
    PASS:
        add.u32 %o0, %r0, 1;  st.volatile.global.u32 [%d0], %o0;
    )});
    EXPECT(outcome, 0, 64 - g);
}

/* Two loops keep writing while they wait, and the thread that can end them stands last. */
static void busy_spinners_do_not_starve_a_third_thread(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {3}, .code = PTX(
        setp.eq.u32 %p0, %lane, 2;  @%p0 bra FINISH;
        setp.eq.u32 %p0, %lane, 1;  @%p0 bra SECOND;
    FIRST:) GIVE_UP_AT_LAST PTX(
        atom.global.add.u32 %r0, [%data], 1;  setp.lt.u32 %p0, %r0, 0x80000000;  @%p0 bra FIRST;
        mov.u32 %o0, 1;  bra DONE;
    SECOND:) GIVE_UP_AT_LAST PTX(
        atom.global.xor.b32 %r0, [%data], 0x40000000;  setp.ge.s32 %p0, %r0, 0;  @%p0 bra SECOND;
        mov.u32 %o0, 2;  bra DONE;
    FINISH:
        red.global.or.b32 [%data], 0x80000000;  mov.u32 %o0, 3;
    )});
    EXPECT(outcome, 0, lane + 1);
}

static void a_spinning_warp_does_not_starve_its_block(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {128}, .code = PTX(
        setp.eq.u32 %p0, %t, 127;  @%p0 st.release.gpu.global.u32 [%data], 42;
    WAIT:) GIVE_UP_AT_LAST PTX(
        nanosleep.u32 20;
        ld.acquire.gpu.global.u32 %o0, [%data];  setp.eq.u32 %p0, %o0, 0;  @%p0 bra WAIT;
    )});
    EXPECT(outcome, 0, 42);
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_meet_after_if_and_else),
        cmocka_unit_test(threads_meet_at_a_join_that_stands_before_its_branch),
        cmocka_unit_test(threads_meet_after_a_loop_of_uneven_length),
        cmocka_unit_test(threads_meet_after_calls_of_uneven_depth),
        cmocka_unit_test(threads_go_on_from_their_own_join),
        cmocka_unit_test(activemask_leaves_out_exited_threads),
        cmocka_unit_test(a_lock_works_inside_one_warp),
        cmocka_unit_test(a_lock_works_across_warps_and_blocks),
        cmocka_unit_test(a_shared_lock_works_from_a_function),
        cmocka_unit_test(a_producer_and_a_consumer_share_a_warp),
        cmocka_unit_test(a_chain_of_waits_runs_down_a_warp),
        cmocka_unit_test(busy_spinners_do_not_starve_a_third_thread),
        cmocka_unit_test(a_spinning_warp_does_not_starve_its_block),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
