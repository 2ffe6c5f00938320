/* Barrier objects in shared memory. */
#include "base/numbers.h"
#include "support/snippet.h"

/* clang-format off */

#define OBJECTS ".shared .align 8 .b64 full; .shared .align 8 .b64 empty; .shared .align 16 .b32 words[1024];"
#define SET_UP(count) PTX(                                                                                 \
    setp.eq.u32 %p7, %t, 0;  @%p7 mbarrier.init.shared.b64 [full], count;                                  \
    @%p7 mbarrier.init.shared.b64 [empty], count;  bar.sync 0;                                             \
    mov.u32 %r30, words;  mad.lo.u32 %r31, %t, 4, %r30;)
#define UNTIL(label, test) #label ": " GIVE_UP_AT_LAST test "; @!%p0 bra " #label "; "

static void a_phase_ends_with_its_last_arrival(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = OBJECTS, .block = {1}, .code = SET_UP(7) PTX(
        mbarrier.arrive.noComplete.shared.b64 %d0, [full], 2;  mbarrier.pending_count.b64 %o0, %d0;
        mbarrier.arrive.shared.b64 _, [full];
        mbarrier.arrive_drop.noComplete.shared.b64 %d1, [full], 3;  mbarrier.pending_count.b64 %o1, %d1;
        mbarrier.test_wait.shared.b64 %p0, [full], %d0;  selp.u32 %o2, 1, 0, %p0;
        mbarrier.test_wait.parity.shared.b64 %p0, [full], 1;  selp.u32 %o3, 1, 0, %p0;
        mbarrier.arrive.release.cta.shared::cta.b64 %d2, [full];
        mbarrier.test_wait.acquire.cta.shared.b64 %p0, [full], %d2;  selp.u32 %o4, 1, 0, %p0;
        mbarrier.test_wait.parity.shared.b64 %p0, [full], 1;  selp.u32 %o5, 1, 0, %p0;
        mbarrier.arrive.noComplete.shared.b64 %d3, [full], 1;  mbarrier.pending_count.b64 %o6, %d3;
        mbarrier.inval.shared.b64 [full];  mbarrier.init.shared.b64 [full], 1048575;
        mbarrier.arrive.noComplete.shared.b64 %d3, [full], 1;  mbarrier.pending_count.b64 %o7, %d3;
    )});
    assert_memory_equal(outcome->outputs[0], ((uint32_t[]){7, 4, 0, 1, 1, 0, 4, 1048575}), 32);
}

/* In each round a thread takes over the word of a thread in another warp. */
static void a_block_meets_through_a_generic_address(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = OBJECTS, .grid = {3}, .block = {160}, .code = SET_UP(160) PTX(
        cvta.shared.u64 %d0, full;  mov.u32 %o0, %g;  mov.u32 %r0, 0;
        add.u32 %r1, %t, 37;  rem.u32 %r1, %r1, 160;  mad.lo.u32 %r1, %r1, 4, %r30;
    ROUND:
        st.shared.u32 [%r31], %o0;  mbarrier.arrive.b64 %d1, [%d0];
    ) UNTIL(WRITTEN, "mbarrier.test_wait.b64 %p0, [%d0], %d1") PTX(
        ld.shared.u32 %o0, [%r1];  mbarrier.arrive.shared.b64 %d1, [empty];
    ) UNTIL(READ, "mbarrier.try_wait.shared.b64 %p0, [empty], %d1, 1000") PTX(
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 5;  @%p1 bra ROUND;
    )});
    EXPECT(outcome, 0, g / 160 * 160 + (g % 160 + 5 * 37) % 160);
}

/* The odd threads write for the even ones, so each warp waits for a part of itself. */
static void producers_and_consumers_share_a_warp(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = OBJECTS, .block = {64}, .code = SET_UP(32) PTX(
        mov.u32 %r0, 0;  and.b32 %r1, %t, 1;  setp.eq.u32 %p1, %r1, 0;  @%p1 bra CONSUME;
    PRODUCE:
        mul.lo.u32 %r2, %t, %r0;  st.shared.u32 [%r31], %r2;  mbarrier.arrive.shared.b64 _, [full];
        and.b32 %r3, %r0, 1;
    ) UNTIL(TAKEN, "mbarrier.try_wait.parity.shared.b64 %p0, [empty], %r3") PTX(
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 6;  @%p1 bra PRODUCE;
        bra DONE;
    CONSUME:
        and.b32 %r3, %r0, 1;
    ) UNTIL(GIVEN, "mbarrier.test_wait.parity.acquire.cta.shared.b64 %p0, [full], %r3") PTX(
        xor.b32 %r4, %t, 33;  mad.lo.u32 %r4, %r4, 4, %r30;  ld.shared.u32 %r2, [%r4];  add.u32 %o0, %o0, %r2;
        mbarrier.arrive.shared.b64 _, [empty];
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 6;  @%p1 bra CONSUME;
    )});
    EXPECT(outcome, 0, g % 2 ? 0 : 15 * (g ^ 33));
}

/* Thread t stays for t % 4 rounds. A round's word counts those that came to it. */
static void threads_drop_out(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = OBJECTS, .block = {96}, .code = SET_UP(97) PTX(
        st.shared.u32 [%r31], 0;  bar.sync 0;  mov.u32 %r0, 0;  and.b32 %r1, %t, 3;
        @%p7 mbarrier.arrive_drop.shared.b64 _, [full];
    ROUND:
        mad.lo.u32 %r2, %r0, 4, %r30;  red.shared.add.u32 [%r2], 1;
        setp.eq.u32 %p1, %r0, %r1;  @%p1 mbarrier.arrive_drop.shared.b64 _, [full];  @%p1 bra DONE;
        mbarrier.arrive.shared.b64 %d0, [full];
    ) UNTIL(MET, "mbarrier.test_wait.shared.b64 %p0, [full], %d0") PTX(
        ld.shared.u32 %r3, [%r2];  mad.lo.u32 %o0, %o0, 100, %r3;  add.u32 %r0, %r0, 1;  bra ROUND;
    )});
    EXPECT(outcome, 0, ((uint32_t[]){0, 96, 9672, 967248})[g % 4]);
}

static void an_object_waits_for_copies(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = OBJECTS, .block = {128}, .code = SET_UP(128) PTX(
        mad.wide.u32 %d0, %t, 4, %in;  xor.b32 %r0, %t, 127;  mad.lo.u32 %r0, %r0, 4, %r30;
        cp.async.ca.shared.global [%r31], [%d0], 4;  cp.async.mbarrier.arrive.noinc.shared.b64 [full];
        cp.async.ca.shared.global [%r31+512], [%d0+4096], 4;  cp.async.mbarrier.arrive.shared.b64 [empty];
        mbarrier.arrive.shared.b64 %d1, [empty];
    ) UNTIL(FIRST, "mbarrier.test_wait.parity.shared.b64 %p0, [full], 0") "ld.shared.u32 %o0, [%r0];"
      UNTIL(SECOND, "mbarrier.test_wait.shared.b64 %p0, [empty], %d1") "ld.shared.u32 %o1, [%r0+512];"});
    EXPECT(outcome, 0, snippet_input(g ^ 127));
    EXPECT(outcome, 1, snippet_input(1024 + (g ^ 127)));
}

static void misuse_is_a_fault_on_the_cpu(void **state)
{
    const struct harness *harness = *state;
    if (harness->engine != PTXL_ENGINE_CPU)
        skip();
    snippet_expect_error(harness, (struct snippet){.declarations = OBJECTS, .code = SET_UP(0)},
                         PTXL_ERROR_FAULT, "1 to 1048575 arrivals, not 0");
    snippet_expect_error(harness, (struct snippet){.declarations = OBJECTS, .code = SET_UP(2) "mbarrier.arrive.shared.b64 _, [full], 3;"},
                         PTXL_ERROR_FAULT, "waits for only 2");
    snippet_expect_error(harness, (struct snippet){.code = "mbarrier.init.b64 [%data], 1;"},
                         PTXL_ERROR_FAULT, "needs an address in shared memory");
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_phase_ends_with_its_last_arrival),
        cmocka_unit_test(a_block_meets_through_a_generic_address),
        cmocka_unit_test(producers_and_consumers_share_a_warp),
        cmocka_unit_test(threads_drop_out),
        cmocka_unit_test(an_object_waits_for_copies),
        cmocka_unit_test(misuse_is_a_fault_on_the_cpu),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
