/* Barriers, the shapes of blocks and grids, special registers, and blocks that wait for one another. */
#include "base/numbers.h"
#include "support/snippet.h"

#define TILE ".shared .align 16 .b32 tile[1024]; "
#define OWN_WORD_OF_TILE "mov.u32 %r30, tile; mad.lo.u32 %r31, %t, 4, %r30; "

/* clang-format off */

static void a_barrier_in_a_loop_orders_shared_memory(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .grid = {3}, .block = {100}, .declarations = TILE,
                                                                        .code = OWN_WORD_OF_TILE PTX(
        add.u32 %r0, %t, 37;  rem.u32 %r0, %r0, 100;  mad.lo.u32 %r0, %r0, 4, %r30;
        mov.u32 %o0, %g;  mov.u32 %r1, 0;
    ROTATE:
        st.shared.u32 [%r31], %o0;  bar.sync 0;  ld.shared.u32 %o0, [%r0];  bar.sync 0;
        add.u32 %r1, %r1, 1;  setp.lt.u32 %p0, %r1, 5;  @%p0 bra ROTATE;
    )});
    EXPECT(outcome, 0, g / 100 * 100 + (g + 5 * 37) % 100);
}

static void threads_may_exit_before_a_barrier(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {160}, .declarations = TILE,
                                                                        .code = OWN_WORD_OF_TILE PTX(
        setp.ge.u32 %p0, %t, 70;  @%p0 exit;
        st.shared.u32 [%r31], %t;  bar.sync 0;
        sub.u32 %r0, 69, %t;  mad.lo.u32 %r0, %r0, 4, %r30;  ld.shared.u32 %o0, [%r0];
        setp.lt.u32 %p0, %t, 32;  @%p0 bra DONE;
        bar.red.popc.u32 %o1, 0, !%p0;
    )});
    EXPECT(outcome, 0, g < 70 ? 69 - g : 0);
    EXPECT(outcome, 1, g >= 32 && g < 70 ? 38 : 0);
}

static void a_barrier_joins_threads_at_different_instructions(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {96}, .declarations = TILE,
                                                                        .code = OWN_WORD_OF_TILE PTX(
        sub.u32 %r0, 95, %t;  mad.lo.u32 %r0, %r0, 4, %r30;
        and.b32 %r1, %t, 1;  setp.eq.u32 %p0, %r1, 1;  @%p0 bra ODD;
        st.shared.u32 [%r31], %t;  barrier.sync 2;  ld.shared.u32 %o0, [%r0];  bra DONE;
    ODD:
        mul.lo.u32 %r2, %t, 3;  st.shared.u32 [%r31], %r2;  barrier.sync 2;
        ld.shared.u32 %r3, [%r0];  not.b32 %o0, %r3;
    )});
    EXPECT(outcome, 0, g % 2 ? ~(95 - g) : 3 * (95 - g));
}

static void barriers_reduce_a_predicate(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {3}, .block = {75}, .code = PTX(
        setp.lt.u32 %p0, %g, 110;
        bar.red.popc.u32 %o0, 0, %p0;
        barrier.red.popc.aligned.u32 %o1, 1, !%p0;
        bar.red.and.pred %p1, 15, %p0;  selp.u32 %o2, 1, 0, %p1;
        barrier.cta.red.or.pred %p1, 0, %p0;  selp.u32 %o3, 1, 0, %p1;
    )});
    static const uint32_t counts[] = {75, 35, 0};
    EXPECT(outcome, 0, counts[g / 75]);
    EXPECT(outcome, 1, 75 - counts[g / 75]);
    EXPECT(outcome, 2, g < 75);
    EXPECT(outcome, 3, g < 150);
}

/* Each pair of warps has a barrier of its own, and uses it a different number of times. */
static void named_barriers_count_their_threads(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {192}, .declarations = TILE,
                                                                        .code = OWN_WORD_OF_TILE PTX(
        shr.u32 %r0, %t, 6;  add.u32 %r0, %r0, 1;  xor.b32 %r1, %t, 32;  mad.lo.u32 %r1, %r1, 4, %r30;
        mov.u32 %o0, %t;  mov.u32 %r2, 0;  mov.u32 %r3, 64;
    SWAP:
        st.shared.u32 [%r31], %o0;  barrier.sync %r0, 64;  ld.shared.u32 %o0, [%r1];
        setp.lt.u32 %p0, %lane, %r0;  barrier.red.popc.u32 %o1, %r0, %r3, %p0;
        add.u32 %r2, %r2, 1;  setp.lt.u32 %p0, %r2, %r0;  @%p0 bra SWAP;
    )});
    EXPECT(outcome, 0, g / 64 == 1 ? g : g ^ 32);
    EXPECT(outcome, 1, 2 * (g / 64 + 1));
}

static void a_producer_arrives_without_waiting(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .block = {96}, .declarations = TILE, .code = PTX(
        mov.u32 %r0, tile;  mad.lo.u32 %r0, %lane, 4, %r0;  mov.u32 %r1, 1;
        setp.lt.u32 %p0, %t, 32;  @%p0 bra CONSUME;
        setp.lt.u32 %p0, %t, 64;  @%p0 bra DONE;
    PRODUCE:
        mul.lo.u32 %r2, %r1, %t;  st.shared.u32 [%r0], %r2;
        barrier.arrive 1, 64;  barrier.sync 2, 64;
        add.u32 %r1, %r1, 1;  setp.le.u32 %p0, %r1, 6;  @%p0 bra PRODUCE;
        bra DONE;
    CONSUME:
        barrier.sync 1, 64;  ld.shared.u32 %r2, [%r0];  add.u32 %o0, %o0, %r2;  barrier.arrive 2, 64;
        add.u32 %r1, %r1, 1;  setp.le.u32 %p0, %r1, 6;  @%p0 bra CONSUME;
    )});
    EXPECT(outcome, 0, g < 32 ? 21 * (g + 64) : 0);
}

static void a_barrier_works_inside_a_function(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {128}, .declarations = PTX(
        .func (.reg .b32 %theirs) mirror(.reg .b32 %mine)
        {
            .shared .align 4 .b32 words[128];
            .reg .b32 %i, %base, %at;
            mov.u32 %i, %tid.x;  mov.u32 %base, words;  mad.lo.u32 %at, %i, 4, %base;
            bar.sync 0;  st.shared.u32 [%at], %mine;  bar.sync 0;
            xor.b32 %i, %i, 127;  mad.lo.u32 %at, %i, 4, %base;  ld.shared.u32 %theirs, [%at];
            ret;
        }
    ), .code = PTX(
        call (%o0), mirror, (%t);  mul.lo.u32 %r0, %o0, 3;  call (%o1), mirror, (%r0);
    )});
    EXPECT(outcome, 0, 127 - g);
    EXPECT(outcome, 1, 3 * g);
}

/* Every word is written, and read back by another thread. */
static void the_largest_block_has_the_most_shared_memory(void **state)
{
    enum { BYTES = 227 * 1024, WORDS = BYTES / 4 };
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .grid = {2}, .block = {1024}, .shared_bytes = BYTES,
        .declarations = PTX(.extern .shared .align 16 .b8 dynamic[];), .code = PTX(
        mov.u32 %r0, dynamic;  mov.u32 %o1, %dynamic_smem_size;  shr.u32 %r1, %o1, 2;  mov.u32 %r2, %t;
    WRITE:
        mad.lo.u32 %r3, %r2, 4, %r0;  mad.lo.u32 %r4, %r2, %r2, %b;  st.shared.u32 [%r3], %r4;
        add.u32 %r2, %r2, 1024;  setp.lt.u32 %p0, %r2, %r1;  @%p0 bra WRITE;
        bar.sync 0;
        xor.b32 %r2, %t, 1023;
    READ:
        mad.lo.u32 %r3, %r2, 4, %r0;  ld.shared.u32 %r4, [%r3];  add.u32 %o0, %o0, %r4;
        add.u32 %r2, %r2, 1024;  setp.lt.u32 %p0, %r2, %r1;  @%p0 bra READ;
    )});
    uint32_t sums[2048] = {0};
    for (uint32_t block = 0; block < 2; block++)
        for (uint32_t word = 0; word < WORDS; word++)
            sums[block * 1024 + 1023 - word % 1024] += word * word + block;
    EXPECT(outcome, 0, sums[g]);
    EXPECT(outcome, 1, BYTES);
}

static void static_and_dynamic_shared_memory_do_not_overlap(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.shared_bytes = 128, .declarations = PTX(
        .shared .b8 odd[3];  .shared .align 64 .b32 fixed[32];
        .extern .shared .align 16 .b32 dynamic[];  .extern .shared .align 16 .b8 alias[];
    ), .code = PTX(
        mov.u32 %r0, fixed;  and.b32 %o2, %r0, 63;  mad.lo.u32 %r0, %t, 4, %r0;
        mov.u32 %r1, dynamic;  mad.lo.u32 %r1, %t, 4, %r1;
        st.shared.u32 [%r0], %t;  add.u32 %r2, %t, 100;  st.shared.u32 [%r1], %r2;
        setp.eq.u32 %p0, %t, 0;  @%p0 st.shared.u8 [odd+2], 200;
        bar.sync 0;
        ld.shared.u32 %o0, [%r0];  ld.shared.u32 %o1, [alias+20];  ld.shared.u8 %o3, [odd+2];
    )});
    EXPECT(outcome, 0, g);
    EXPECT(outcome, 1, 105);
    EXPECT(outcome, 2, 0);
    EXPECT(outcome, 3, 200);
}

#define PACK_VECTOR(output, special)                                                                   \
    "mov.u32 %r0, " special ".x; mov.u32 %r1, " special ".y; mov.u32 %r2, " special ".z; "             \
    "mad.lo.u32 %r1, %r2, 100, %r1; mad.lo.u32 " output ", %r1, 100, %r0; "

static void blocks_and_grids_have_three_dimensions(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {2, 3, 4}, .block = {5, 3, 7}, .code =
        PACK_VECTOR("%o0", "%tid") PACK_VECTOR("%o1", "%ntid")
        PACK_VECTOR("%o2", "%ctaid") PACK_VECTOR("%o3", "%nctaid") PTX(
        mov.u32 %o4, %laneid;  shfl.sync.idx.b32 %o5, %t, 0, 31, -1;
    )});
    EXPECT(outcome, 0, g % 5 + g / 5 % 3 * 100 + g / 15 % 7 * 10000);
    EXPECT(outcome, 1, 70305);
    EXPECT(outcome, 2, g / 105 % 2 + g / 210 % 3 * 100 + g / 630 * 10000);
    EXPECT(outcome, 3, 40302);
    EXPECT(outcome, 4, g % 105 % 32);
    EXPECT(outcome, 5, g % 105 / 32 * 32);
}

static void lane_masks(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {50}, .code = PTX(
        mov.u32 %o0, %lanemask_eq;  mov.u32 %o1, %lanemask_lt;  mov.u32 %o2, %lanemask_le;
        mov.u32 %o3, %lanemask_gt;  mov.u32 %o4, %lanemask_ge;  mov.u32 %o5, WARP_SZ;
        mov.u16 %h0, %tid.x;  cvt.u32.u16 %o6, %h0;
    )});
    EXPECT(outcome, 0, 1ULL << lane);
    EXPECT(outcome, 1, (1ULL << lane) - 1);
    EXPECT(outcome, 2, (2ULL << lane) - 1);
    EXPECT(outcome, 3, UINT64_MAX << lane << 1);
    EXPECT(outcome, 4, UINT64_MAX << lane);
    EXPECT(outcome, 5, 32);
    EXPECT(outcome, 6, g);
}

static void hardware_ids_are_in_range_and_clocks_advance(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {4}, .block = {64}, .code = PTX(
        mov.u32 %r0, %warpid;  mov.u32 %r1, %nwarpid;  set.lt.u32.u32 %o0, %r0, %r1;
        mov.u32 %r0, %smid;  mov.u32 %r1, %nsmid;  set.lt.u32.u32 %o1, %r0, %r1;
        mov.u64 %d0, %clock64;  mov.u64 %d1, %globaltimer;  mov.u32 %r2, %clock;
    WAIT:) GIVE_UP_AT_LAST PTX(
        mov.u64 %d2, %globaltimer;  setp.eq.u64 %p0, %d1, %d2;  @%p0 bra WAIT;
        mov.u64 %d3, %clock64;  mov.u32 %r3, %clock;
        set.gt.u32.u64 %o2, %d2, %d1;  set.gt.u32.u64 %o3, %d3, %d0;  set.ne.u32.u32 %o4, %r2, %r3;
    )});
    for (unsigned output = 0; output < 5; output++)
        EXPECT(outcome, output, 0xffffffff);
}

static void blocks_meet_at_a_grid_barrier(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {40}, .block = {64}, .code = PTX(
        setp.ne.u32 %p0, %t, 0;  mov.u32 %o0, %g;  mov.u32 %r0, 40;
        add.u32 %r1, %g, 1000;  rem.u32 %r1, %r1, 2560;
        add.u64 %d2, %data, 4;
    ROUND:
        mad.wide.u32 %d0, %g, 4, %d2;  st.global.u32 [%d0], %o0;
        bar.sync 0;  @%p0 bra PASSED;
        fence.acq_rel.gpu;  red.relaxed.gpu.global.add.u32 [%data], 1;
    WAIT:) GIVE_UP_AT_LAST PTX(
        ld.acquire.gpu.global.u32 %r2, [%data];  setp.lt.u32 %p1, %r2, %r0;  @%p1 bra WAIT;
    PASSED:
        barrier.sync 0;
        mad.wide.u32 %d1, %r1, 4, %d2;  ld.global.u32 %o0, [%d1];
        add.u64 %d2, %d2, 10240;  add.u32 %r0, %r0, 40;  setp.le.u32 %p1, %r0, 120;  @%p1 bra ROUND;
    )});
    EXPECT(outcome, 0, (g + 3000) % 2560);
}

/* Decoupled look-back: a block takes a ticket, and waits for the total of the tickets before it. */
static void blocks_look_back_at_earlier_ones(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {200}, .block = {1}, .code = PTX(
        atom.global.add.u32 %r0, [%data], 1;  mad.wide.u32 %d0, %r0, 4, %data;  mov.u32 %r1, 1;
        setp.eq.u32 %p0, %r0, 0;  @%p0 bra PUBLISH;
    WAIT:) GIVE_UP_AT_LAST PTX(
        ld.relaxed.gpu.global.u32 %r1, [%d0];  setp.eq.u32 %p0, %r1, 0;  @%p0 bra WAIT;
    PUBLISH:
        add.u32 %r1, %r1, %r0;  st.relaxed.gpu.global.u32 [%d0+4], %r1;
    )});
    for (uint32_t ticket = 0; ticket < 200; ticket++)
        assert_int_equal(outcome->data[ticket + 1], 1 + ticket * (ticket + 1) / 2);
}

/* The ISA does not promise this, but a GPU does it, and CUB's scans publish a value and its flag so. */
static void a_vector_reaches_other_blocks_whole(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {4}, .code = PTX(
        mad.wide.u32 %d0, %lane, 32, %data;  mov.u32 %r0, 0;
    AGAIN:
        mad.lo.u32 %r1, %r0, 4, %b;  cvt.u64.u32 %d1, %r1;
        st.relaxed.gpu.v2.u64 [%d0], {%d1, %d1};  ld.relaxed.gpu.v2.u64 {%d2, %d3}, [%d0];
        st.global.cg.v2.u32 [%d0+16], {%r1, %r1};  ld.volatile.global.v2.u32 {%r2, %r3}, [%d0+16];
        setp.ne.u64 %p0, %d2, %d3;  @%p0 add.u32 %o0, %o0, 1;
        setp.ne.u32 %p0, %r2, %r3;  @%p0 add.u32 %o1, %o1, 1;
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 4000;  @%p0 bra AGAIN;
    )});
    EXPECT(outcome, 0, 0);
    EXPECT(outcome, 1, 0);
}

static void barriers_reduce_across_branches(void **state)
{
    /* ptxas 13.0 gives each branch its own result register, though the GPU runs one branch's code for both. */
    if (((const struct harness *)*state)->engine == PTXL_ENGINE_NATIVE)
        skip();
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {80}, .code = PTX(
        setp.lt.u32 %p0, %t, 50;  setp.lt.u32 %p1, %t, 80;  mov.u32 %r1, 3;
        and.b32 %r0, %t, 1;  setp.eq.u32 %p2, %r0, 1;  @%p2 bra ODD;
        barrier.red.popc.u32 %o0, 3, %p0;
        barrier.red.and.pred %p3, 0, %p0;  selp.u32 %o1, 1, 0, %p3;
        barrier.red.and.pred %p3, 0, %p1;  selp.u32 %o2, 1, 0, %p3;
        barrier.red.or.pred %p3, 0, %p2;  selp.u32 %o3, 1, 0, %p3;
        bra DONE;
    ODD:
        barrier.red.popc.u32 %o0, %r1, !%p0;
        barrier.red.and.pred %p3, 0, %p1;  selp.u32 %o1, 3, 2, %p3;
        barrier.red.and.pred %p3, 0, %p2;  selp.u32 %o2, 3, 2, %p3;
        barrier.red.or.pred %p3, 0, !%p0;  selp.u32 %o3, 3, 2, %p3;
    )});
    EXPECT(outcome, 0, 25 + 15);
    EXPECT(outcome, 1, g % 2 * 2);
    EXPECT(outcome, 2, g % 2 * 2 + 1);
    EXPECT(outcome, 3, g % 2 * 2 + 1);
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_barrier_in_a_loop_orders_shared_memory),
        cmocka_unit_test(threads_may_exit_before_a_barrier),
        cmocka_unit_test(a_barrier_joins_threads_at_different_instructions),
        cmocka_unit_test(a_vector_reaches_other_blocks_whole),
        cmocka_unit_test(barriers_reduce_a_predicate),
        cmocka_unit_test(named_barriers_count_their_threads),
        cmocka_unit_test(a_producer_arrives_without_waiting),
        cmocka_unit_test(a_barrier_works_inside_a_function),
        cmocka_unit_test(the_largest_block_has_the_most_shared_memory),
        cmocka_unit_test(static_and_dynamic_shared_memory_do_not_overlap),
        cmocka_unit_test(blocks_and_grids_have_three_dimensions),
        cmocka_unit_test(lane_masks),
        cmocka_unit_test(hardware_ids_are_in_range_and_clocks_advance),
        cmocka_unit_test(blocks_meet_at_a_grid_barrier),
        cmocka_unit_test(blocks_look_back_at_earlier_ones),
        cmocka_unit_test(barriers_reduce_across_branches),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
