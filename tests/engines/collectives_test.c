/* shfl, vote, match, redux, elect and bar.warp.sync. */
#include "base/numbers.h"
#include "support/snippet.h"

/* The first `count` inputs from a thread's warp on, folded together. */
static uint32_t fold_warp(uint32_t g, uint32_t count, uint32_t (*combine)(uint32_t, uint32_t))
{
    uint32_t first = g - g % 32, total = snippet_input(first);
    for (uint32_t i = 1; i < count; i++)
        total = combine(total, snippet_input(first + i));
    return total;
}

#define COMBINER(name, result)                   \
    static uint32_t name(uint32_t a, uint32_t b) \
    {                                            \
        return result;                           \
    }
COMBINER(sum, a + b)
COMBINER(least, MIN(a, b))
COMBINER(greatest, MAX(a, b))
COMBINER(least_signed, (int32_t)a < (int32_t)b ? a : b)
COMBINER(greatest_signed, (int32_t)a > (int32_t)b ? a : b)
COMBINER(parity, a ^ b)

#define LOAD_INPUT "mad.wide.u32 %d0, %g, 4, %in; ld.global.u32 %r0, [%d0]; "

/* clang-format off */

static void shuffles_across_the_warp(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = LOAD_INPUT PTX(
        shfl.sync.up.b32 %o0|%p0, %r0, 3, 0, -1;  selp.u32 %o1, 1, 0, %p0;
        shfl.sync.down.b32 %o2|%p0, %r0, 5, 31, -1;  selp.u32 %o3, 1, 0, %p0;
        shfl.sync.bfly.b32 %o4, %r0, 21, 31, -1;
        mul.lo.u32 %r1, %lane, 7;  shfl.sync.idx.b32 %o5, %r0, %r1, 31, -1;
        shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;  mov.b32 %o6, %r0;
    )});
    EXPECT(outcome, 0, snippet_input(lane >= 3 ? g - 3 : g));
    EXPECT(outcome, 1, lane >= 3);
    EXPECT(outcome, 2, snippet_input(lane < 27 ? g + 5 : g));
    EXPECT(outcome, 3, lane < 27);
    EXPECT(outcome, 4, snippet_input(g ^ 21));
    EXPECT(outcome, 5, snippet_input(g - lane + lane * 7 % 32));
    EXPECT(outcome, 6, snippet_input(g ^ 1));
}

static void shuffles_within_segments_of_eight(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = LOAD_INPUT PTX(
        shfl.sync.up.b32 %o0, %r0, 2, 0x1800, -1;
        shfl.sync.down.b32 %o1, %r0, 2, 0x181f, -1;
        shfl.sync.bfly.b32 %o2|%p0, %r0, 8, 0x181f, -1;  selp.u32 %o3, 1, 0, %p0;
        shfl.sync.idx.b32 %o4, %r0, 11, 0x181f, -1;
        shfl.sync.idx.b32 %o5|%p0, %r0, 20, 15, -1;  selp.u32 %o6, 1, 0, %p0;
    )});
    EXPECT(outcome, 0, snippet_input(lane % 8 >= 2 ? g - 2 : g));
    EXPECT(outcome, 1, snippet_input(lane % 8 < 6 ? g + 2 : g));
    EXPECT(outcome, 2, snippet_input(g & ~8U)); /* An earlier segment may be read, but not a later one. */
    EXPECT(outcome, 3, (lane & 8) != 0);
    EXPECT(outcome, 4, snippet_input(g / 8 * 8 + 3));
    EXPECT(outcome, 5, snippet_input(g));
    EXPECT(outcome, 6, 0);
}

static void votes(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {96}, .code = PTX(
        setp.lt.u32 %p0, %t, 40;
        vote.sync.ballot.b32 %o0, %p0, -1;
        vote.sync.ballot.b32 %o1, !%p0, -1;
        vote.sync.all.pred %p1, %p0, -1;  selp.u32 %o2, 1, 0, %p1;
        vote.sync.any.pred %p1, %p0, -1;  selp.u32 %o3, 1, 0, %p1;
        vote.sync.uni.pred %p1, %p0, -1;  selp.u32 %o4, 1, 0, %p1;
        vote.sync.all.pred %p0, !%p0, -1;  selp.u32 %o5, 1, 0, %p0;
    )});
    static const uint32_t ballots[] = {0xffffffff, 0xff, 0};
    EXPECT(outcome, 0, ballots[g / 32]);
    EXPECT(outcome, 1, ~ballots[g / 32]);
    EXPECT(outcome, 2, g < 32);
    EXPECT(outcome, 3, g < 64);
    EXPECT(outcome, 4, g / 32 != 1);
    EXPECT(outcome, 5, g >= 64);
}

static void matches(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        and.b32 %r0, %lane, 3;  match.any.sync.b32 %o0, %r0, -1;
        shr.u32 %r1, %lane, 4;  mov.b64 %d0, {%r0, %r1};  match.any.sync.b64 %o1, %d0, -1;
        min.u32 %r2, %t, 32;  match.all.sync.b32 %o2|%p0, %r2, -1;  selp.u32 %o3, 1, 0, %p0;
        mov.u32 %r3, 5;  mov.b64 %d1, {%r3, %r2};  match.all.sync.b64 %o4, %d1, -1;
    )});
    EXPECT(outcome, 0, 0x11111111U << lane % 4);
    EXPECT(outcome, 1, 0x1111U << (lane % 4 + lane / 16 * 16));
    EXPECT(outcome, 2, g < 32 ? 0 : 0xffffffff);
    EXPECT(outcome, 3, g >= 32);
    EXPECT(outcome, 4, g < 32 ? 0 : 0xffffffff);
}

static void reductions(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = LOAD_INPUT PTX(
        redux.sync.add.u32 %o0, %r0, -1;
        redux.sync.min.u32 %o1, %r0, -1;
        redux.sync.max.u32 %o2, %r0, -1;
        redux.sync.min.s32 %o3, %r0, -1;
        redux.sync.max.s32 %o4, %r0, -1;
        redux.sync.xor.b32 %o5, %r0, -1;
        or.b32 %r1, %t, 0x100;  redux.sync.and.b32 %o6, %r1, -1;  redux.sync.or.b32 %o7, %r1, -1;
    )});
    EXPECT(outcome, 0, fold_warp(g, 32, sum));
    EXPECT(outcome, 1, fold_warp(g, 32, least));
    EXPECT(outcome, 2, fold_warp(g, 32, greatest));
    EXPECT(outcome, 3, fold_warp(g, 32, least_signed));
    EXPECT(outcome, 4, fold_warp(g, 32, greatest_signed));
    EXPECT(outcome, 5, fold_warp(g, 32, parity));
    EXPECT(outcome, 6, 0x100 + g - lane);
    EXPECT(outcome, 7, 0x11f + g - lane);
}

static void an_election_has_one_winner(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        setp.lt.u32 %p0, %lane, 12;  @%p0 bra DONE;
        elect.sync %o0|%p1, 0xfffff000;  selp.u32 %o1, 1, 0, %p1;
        elect.sync _|%p1, 0xfffff000;  selp.u32 %o2, 1, 0, %p1;
    )});
    uint32_t leader = outcome->outputs[31][0];
    assert_in_range(leader, 12, 31);
    EXPECT(outcome, 0, lane < 12 ? 0 : leader);
    EXPECT(outcome, 1, lane == leader);
    EXPECT(outcome, 2, lane == leader);
}

static void tiles_with_their_own_masks_share_an_instruction(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        and.b32 %r0, %lane, 24;  shl.b32 %r1, 0xff, %r0;
        and.b32 %r2, %lane, 1;  setp.eq.u32 %p0, %r2, 1;
        vote.sync.ballot.b32 %r3, %p0, %r1;  and.b32 %o0, %r3, %r1;
        redux.sync.add.u32 %o1, %lane, %r1;
        shfl.sync.bfly.b32 %o2, %lane, 4, 31, %r1;
        match.any.sync.b32 %o3, %r2, %r1;
        setp.lt.u32 %p0, %lane, 12;  vote.sync.all.pred %p1, %p0, %r1;  selp.u32 %o4, 1, 0, %p1;
    )});
    EXPECT(outcome, 0, 0xaaU << (lane & 24));
    EXPECT(outcome, 1, 8 * (lane & 24) + 28);
    EXPECT(outcome, 2, lane ^ 4);
    EXPECT(outcome, 3, 0x55U << (lane & 25));
    EXPECT(outcome, 4, lane < 8);
}

static void partners_may_stand_at_different_instructions(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = LOAD_INPUT PTX(
        and.b32 %r1, %lane, 1;  setp.eq.u32 %p0, %r1, 1;  setp.lt.u32 %p1, %lane, 8;
        @%p0 bra ODD;
        shfl.sync.bfly.b32 %o0, %r0, 1, 31, -1;
        vote.sync.ballot.b32 %o1, %p1, -1;
        redux.sync.add.u32 %o2, %lane, -1;
        match.any.sync.b32 %o3, %r1, -1;
        bra DONE;
    ODD:
        not.b32 %r2, %r0;  shfl.sync.bfly.b32 %r3, %r2, 3, 31, -1;  add.u32 %o0, %r3, 1;
        vote.sync.ballot.b32 %r4, !%p1, -1;  not.b32 %o1, %r4;
        redux.sync.add.u32 %r5, %r1, -1;  add.u32 %o2, %r5, 1000;
        and.b32 %r6, %lane, 2;  match.any.sync.b32 %o3, %r6, -1;
    )});
    EXPECT(outcome, 0, lane % 2 ? snippet_input(g ^ 3) + 1 : ~snippet_input(g ^ 1));
    EXPECT(outcome, 1, lane % 2 ? ~0xaaaaaa55 : 0xaaaaaa55);
    EXPECT(outcome, 2, 240 + 16 + lane % 2 * 1000);
    EXPECT(outcome, 3, lane % 4 == 3 ? 0x88888888 : 0x77777777);
}

static void partners_may_stand_in_different_functions(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b32 %theirs) swap(.reg .b32 %mine)
        {
            shfl.sync.bfly.b32 %theirs, %mine, 16, 31, -1;
            ret;
        }
    ), .code = LOAD_INPUT PTX(
        setp.lt.u32 %p0, %lane, 16;  @%p0 bra LOW;
        call (%o0), swap, (%r0);  bra DONE;
    LOW:
        shfl.sync.bfly.b32 %o0, %lane, 16, 31, -1;
    )});
    EXPECT(outcome, 0, lane < 16 ? snippet_input(g + 16) : lane - 16);
}

static void a_warp_barrier_orders_memory_between_branches(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mad.wide.u32 %d0, %lane, 4, %data;  xor.b32 %r0, %lane, 16;  mad.wide.u32 %d1, %r0, 4, %data;
        setp.lt.u32 %p0, %lane, 16;  @%p0 bra LOW;
        st.global.u32 [%d0], %lane;  bar.warp.sync -1;  ld.global.u32 %o0, [%d1];  bra DONE;
    LOW:
        add.u32 %r1, %lane, 100;  st.global.u32 [%d0], %r1;  bar.warp.sync -1;
        ld.global.u32 %r2, [%d1];  neg.s32 %o0, %r2;
    )});
    EXPECT(outcome, 0, lane < 16 ? -(lane + 16) : lane + 84);
}

/* Some have gone before the others ask, and some go while the others wait. */
static void exited_threads_are_not_waited_for(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = LOAD_INPUT PTX(
        setp.ge.u32 %p0, %lane, 24;  @%p0 exit;
        setp.ge.u32 %p0, %lane, 10;  @%p0 bra LINGER;
        vote.sync.ballot.b32 %o0, !%p0, -1;
        vote.sync.all.pred %p1, !%p0, -1;  selp.u32 %o1, 1, 0, %p1;
        redux.sync.add.u32 %o2, %r0, -1;
        match.all.sync.b32 %o3, %o1, -1;
        bra DONE;
    LINGER:
        add.u32 %o4, %o4, 3;  setp.lt.u32 %p0, %o4, %lane;  @%p0 bra LINGER;
    )});
    EXPECT(outcome, 0, lane < 10 ? 0x3ff : 0);
    EXPECT(outcome, 1, lane < 10);
    EXPECT(outcome, 2, lane < 10 ? fold_warp(g, 10, sum) : 0);
    EXPECT(outcome, 3, lane < 10 ? 0x3ff : 0);
}

static void a_partial_warp_takes_a_full_mask(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {37}, .code = LOAD_INPUT PTX(
        setp.eq.u32 %p0, %t, %t;  vote.sync.ballot.b32 %o0, %p0, -1;
        redux.sync.min.u32 %o1, %r0, -1;
        shfl.sync.idx.b32 %o2, %r0, 4, 31, -1;
    )});
    EXPECT(outcome, 0, g < 32 ? 0xffffffff : 0x1f);
    EXPECT(outcome, 1, fold_warp(g, g < 32 ? 32 : 5, least));
    EXPECT(outcome, 2, snippet_input(g - lane + 4));
}

static void guards_hold_threads_back_from_collectives(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        setp.lt.u32 %p0, %lane, 4;  mov.u32 %o0, 77;
        @%p0 redux.sync.add.u32 %o0, %lane, 0xf;
        @!%p0 shfl.sync.idx.b32 %o1, %lane, 9, 31, 0xfffffff0;
    )});
    EXPECT(outcome, 0, lane < 4 ? 6 : 77);
    EXPECT(outcome, 1, lane < 4 ? 0 : 9);
}

static void a_scan_loops_over_shuffles(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .grid = {2}, .block = {128}, .code = LOAD_INPUT PTX(
        mov.u32 %r1, 1;
    STEP:
        shfl.sync.up.b32 %r2|%p0, %r0, %r1, 0, -1;  @%p0 add.u32 %r0, %r0, %r2;
        shl.b32 %r1, %r1, 1;  setp.lt.u32 %p1, %r1, 32;  @%p1 bra.uni STEP;
        mov.u32 %o0, %r0;
    )});
    EXPECT(outcome, 0, fold_warp(g, lane + 1, sum));
}

#define OLD_HEADER ".version 6.0\n.target sm_60\n"

static void old_shuffles_need_no_mask(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.header = OLD_HEADER, .block = {64},
                                                                        .code = LOAD_INPUT PTX(
        shfl.up.b32 %o0|%p0, %r0, 3, 0;  selp.u32 %o1, 1, 0, %p0;
        shfl.down.b32 %o2, %r0, 5, 31;
        shfl.idx.b32 %o3, %r0, 11, 0x181f;
        setp.ge.u32 %p0, %lane, 8;  @%p0 bra DONE;
        shfl.bfly.b32 %o4, %r0, 5, 31;
    )});
    EXPECT(outcome, 0, snippet_input(lane >= 3 ? g - 3 : g));
    EXPECT(outcome, 1, lane >= 3);
    EXPECT(outcome, 2, snippet_input(lane < 27 ? g + 5 : g));
    EXPECT(outcome, 3, snippet_input(g / 8 * 8 + 3));
    EXPECT(outcome, 4, lane < 8 ? snippet_input(g ^ 5) : 0);
}

static void old_votes_count_the_active_threads(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.header = OLD_HEADER, .code = PTX(
        setp.lt.u32 %p0, %lane, 12;  setp.lt.u32 %p1, %lane, 20;
        vote.ballot.b32 %o0, !%p0;
        vote.uni.pred %p2, %p0;  selp.u32 %o1, 1, 0, %p2;
        @%p1 vote.ballot.b32 %o2, !%p0;
        @!%p0 bra DONE;
        vote.ballot.b32 %o3, %p1;
        vote.all.pred %p2, %p0;  selp.u32 %o4, 1, 0, %p2;
        vote.any.pred %p2, !%p0;  selp.u32 %o5, 1, 2, %p2;
    )});
    EXPECT(outcome, 0, 0xfffff000);
    EXPECT(outcome, 1, 0);
    EXPECT(outcome, 2, lane < 20 ? 0xff000 : 0);
    EXPECT(outcome, 3, lane < 12 ? 0xfff : 0);
    EXPECT(outcome, 4, lane < 12);
    EXPECT(outcome, 5, lane < 12 ? 2 : 0);
}

/* The same code stands in two branches, and each tile of eight has lanes in both. */
#define IN_BOTH_BRANCHES(code) \
    "and.b32 %r31, %lane, 1; setp.eq.u32 %p7, %r31, 1; @%p7 bra ODD; " code "bra DONE; ODD: xor.b32 %o7, %o7, 64; " code
#define TILE_MASK "and.b32 %r0, %lane, 24; shl.b32 %r1, 0xff, %r0; "

static void tiles_vote_from_two_branches(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = TILE_MASK IN_BOTH_BRANCHES(PTX(
        setp.lt.u32 %p0, %lane, 9;
        vote.sync.all.pred %p1, %p0, %r1;  selp.u32 %o0, 1, 0, %p1;
        vote.sync.any.pred %p1, %p0, %r1;  selp.u32 %o1, 1, 0, %p1;
        vote.sync.uni.pred %p1, !%p0, %r1;  selp.u32 %o2, 1, 0, %p1;
        setp.eq.u32 %p0, %r31, 0;  vote.sync.uni.pred %p1, %p0, -1;  selp.u32 %o3, 1, 0, %p1;
        min.u32 %r2, %lane, 15;  mov.b64 %d0, {%r0, %r2};
        match.all.sync.b64 %o4|%p1, %d0, %r1;  selp.u32 %o5, 1, 0, %p1;
        elect.sync %o6|%p1, %r1;  @%p1 or.b32 %o7, %o7, 1;
    ))});
    EXPECT(outcome, 0, lane < 8);
    EXPECT(outcome, 1, lane < 16);
    EXPECT(outcome, 2, lane / 8 != 1);
    EXPECT(outcome, 3, 0);
    EXPECT(outcome, 4, lane < 16 ? 0 : 0xffU << (lane & 24));
    EXPECT(outcome, 5, lane >= 16);
    EXPECT(outcome, 6, outcome->outputs[lane & 24][6] % 8 + (lane & 24));
    EXPECT(outcome, 7, lane % 2 * 64 + (lane == outcome->outputs[g][6]));
}

static void tiles_reduce_and_shuffle_from_two_branches(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = TILE_MASK IN_BOTH_BRANCHES(PTX(
        sub.s32 %r2, %lane, 12;
        redux.sync.min.s32 %o0, %r2, %r1;
        redux.sync.max.s32 %o1, %r2, %r1;
        redux.sync.min.u32 %o2, %lane, %r1;
        redux.sync.and.b32 %o3, %lane, %r1;
        shfl.sync.up.b32 %o4|%p0, %lane, 3, 0x1800, %r1;  selp.u32 %o5, 1, 0, %p0;
        add.u32 %r3, %lane, 1;  shfl.sync.idx.b32 %r2, %r2, %r3, 0x181f, %r1;  mov.u32 %o6, %r2;
    ))});
    EXPECT(outcome, 0, (lane & 24) - 12);
    EXPECT(outcome, 1, (lane | 7) - 12);
    EXPECT(outcome, 2, lane & 24);
    EXPECT(outcome, 3, lane & 24);
    EXPECT(outcome, 4, lane % 8 >= 3 ? lane - 3 : lane);
    EXPECT(outcome, 5, lane % 8 >= 3);
    EXPECT(outcome, 6, (lane & 24) + (lane + 1) % 8 - 12);
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffles_across_the_warp),
        cmocka_unit_test(shuffles_within_segments_of_eight),
        cmocka_unit_test(votes),
        cmocka_unit_test(matches),
        cmocka_unit_test(reductions),
        cmocka_unit_test(an_election_has_one_winner),
        cmocka_unit_test(tiles_with_their_own_masks_share_an_instruction),
        cmocka_unit_test(partners_may_stand_at_different_instructions),
        cmocka_unit_test(partners_may_stand_in_different_functions),
        cmocka_unit_test(a_warp_barrier_orders_memory_between_branches),
        cmocka_unit_test(exited_threads_are_not_waited_for),
        cmocka_unit_test(a_partial_warp_takes_a_full_mask),
        cmocka_unit_test(guards_hold_threads_back_from_collectives),
        cmocka_unit_test(a_scan_loops_over_shuffles),
        cmocka_unit_test(old_shuffles_need_no_mask),
        cmocka_unit_test(old_votes_count_the_active_threads),
        cmocka_unit_test(tiles_vote_from_two_branches),
        cmocka_unit_test(tiles_reduce_and_shuffle_from_two_branches),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
