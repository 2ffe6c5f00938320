/* atom and red, in each space that has them. */
#include "base/numbers.h"
#include "base/text.h"
#include "support/snippet.h"

struct update {
    const char *operation;
    unsigned bits;
    const char *operands;
    uint64_t before, after;
};

static const struct update updates[] = {
    {"add.u32", 32, "5", 0xfffffffe, 3},
    {"add.s32", 32, "-5", 2, 0xfffffffd},
    {"add.u64", 64, "1", 0x1ffffffff, 0x200000000},
    {"add.f32", 32, "0f3FC00000", 0x40000000, 0x40600000},                         /* 2 + 1.5 */
    {"add.f64", 64, "0dBFF8000000000000", 0x4000000000000000, 0x3fe0000000000000}, /* 2 - 1.5 */
    {"min.u32", 32, "0x80000000", 7, 7},
    {"min.s32", 32, "0x80000000", 7, 0x80000000},
    {"max.u64", 64, "-1", 7, UINT64_MAX},
    {"max.s64", 64, "-1", 7, 7},
    {"inc.u32", 32, "9", 8, 9},
    {"inc.u32", 32, "9", 9, 0},
    {"dec.u32", 32, "9", 0, 9},
    {"dec.u32", 32, "9", 10, 9},
    {"dec.u32", 32, "9", 4, 3},
    {"and.b32", 32, "0x0ff0", 0x3c3c, 0x0c30},
    {"or.b64", 64, "0x100000000", 1, 0x100000001},
    {"xor.b32", 32, "0x0ff0", 0x3c3c, 0x33cc},
    /* `red` has none of these. */
    {"exch.b32", 32, "5", 6, 5},
    {"exch.b64", 64, "0x500000000", 6, 0x500000000},
    {"cas.b32", 32, "6, 7", 6, 7},
    {"cas.b32", 32, "5, 7", 6, 6},
    {"cas.b64", 64, "0x100000006, 7", 6, 6},
    {"cas.b64", 64, "6, 0x700000000", 6, 0x700000000},
    {"cas.b16", 16, "6, 7", 0x90006, 0x90007},
};
enum { REDUCTIONS = 17, PASSES = 3 };

static const char *register_of(unsigned bits)
{
    if (bits == 16)
        return "%h0";
    return bits == 32 ? "%r0" : "%d1";
}

/* Thread i tries update i: with atom, with atom and a sink, and with red. Each pass records what was there before, as
 * atom gave it, and what is there after. */
static void check_updates(void **state, const char *pointer, const char *space)
{
    struct text code = {0};
    text_format(&code, "%s mad.wide.u32 %%d2, %%g, %d, %%data;", pointer, PASSES * 16);
    for (unsigned i = 0; i < COUNT_OF(updates); i++) {
        const struct update *update = &updates[i];
        text_format(&code, "setp.ne.u32 %%p0, %%t, %u; @%%p0 bra AFTER_%u;", i, i);
        for (unsigned pass = 0; pass < (i < REDUCTIONS ? PASSES : PASSES - 1); pass++) {
            text_format(&code, "st%s.u64 [%%d0], %llu;", space, (unsigned long long)update->before);
            if (pass == 0)
                text_format(&code, "atom%s.%s %s, [%%d0], %s; st.global.b%u [%%d2], %s;", space, update->operation,
                            register_of(update->bits), update->operands, update->bits, register_of(update->bits));
            else if (pass == 1)
                text_format(&code, "atom.acq_rel.gpu%s.%s _, [%%d0], %s;", space, update->operation, update->operands);
            else
                text_format(&code, "red.relaxed.cta%s.%s [%%d0], %s;", space, update->operation, update->operands);
            text_format(&code, "ld%s.u64 %%d1, [%%d0]; st.global.u64 [%%d2+%u], %%d1;", space, 16 * pass + 8);
        }
        text_format(&code, "AFTER_%u: ", i);
    }
    const struct outcome *outcome =
        snippet_run(state, (struct snippet){.declarations = ".shared .align 8 .b64 cells[32];", .code = code.bytes});
    text_release(&code);
    for (size_t i = 0; i < COUNT_OF(updates); i++) {
        const uint32_t *words = &outcome->data[i * PASSES * 4];
        assert_int_equal((uint64_t)words[1] << 32 | words[0], updates[i].before & UINT64_MAX >> (64 - updates[i].bits));
        for (size_t pass = 0; pass < (i < REDUCTIONS ? PASSES : PASSES - 1); pass++)
            assert_int_equal((uint64_t)words[4 * pass + 3] << 32 | words[4 * pass + 2], updates[i].after);
    }
}

#define GLOBAL_CELL "mad.wide.u32 %d0, %t, 8, %data; add.u64 %d0, %d0, 4096;"
#define SHARED_CELL "mov.u64 %d0, cells; mad.wide.u32 %d0, %t, 8, %d0;"

static void every_operation_works_in_global_memory(void **state)
{
    check_updates(state, GLOBAL_CELL, ".global");
    check_updates(state, GLOBAL_CELL "cvta.global.u64 %d0, %d0;", "");
}

static void every_operation_works_in_shared_memory(void **state)
{
    check_updates(state, SHARED_CELL, ".shared");
    check_updates(state, SHARED_CELL "cvta.shared.u64 %d0, %d0;", "");
}

/* clang-format off */

static void no_update_is_lost_across_blocks(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {24}, .block = {96},
        .declarations = ".shared .align 4 .b32 count;", .code = PTX(
        setp.eq.u32 %p0, %t, 0;  @%p0 st.shared.u32 [count], 0;  bar.sync 0;
        mov.u32 %r0, 0;  cvt.u64.u32 %d0, %g;  shl.b64 %d0, %d0, 24;
    LOOP:
        atom.global.add.u32 %r1, [%data], 1;  add.u32 %o1, %o1, %r1;
        red.global.add.u64 [%data+8], %d0;  red.global.add.f32 [%data+16], 0f3F800000;  red.shared.add.u32 [count], 2;
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 16;  @%p0 bra LOOP;
        bar.sync 0;  ld.shared.u32 %o0, [count];
    )});
    const uint64_t threads = outcome->threads, total = 16 * threads;
    uint64_t tickets = 0;
    for (uint32_t g = 0; g < threads; g++)
        tickets += outcome->outputs[g][1];
    assert_int_equal(tickets, total * (total - 1) / 2);
    assert_int_equal(outcome->data[0], total);
    assert_int_equal((uint64_t)outcome->data[3] << 32 | outcome->data[2], 16 * (threads * (threads - 1) / 2) << 24);
    assert_int_equal(outcome->data[4], 0x47100000); /* 36,864 */
    EXPECT(outcome, 0, 96 * 32);
}

static void a_compare_and_swap_loop_converges(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {4}, .block = {64}, .code = PTX(
        mov.u32 %r0, 0;
    RETRY:) GIVE_UP_AT_LAST PTX(
        mad.lo.u32 %r1, %r0, 3, 1;  atom.global.cas.b32 %r2, [%data], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0;  mov.u32 %r0, %r2;  @%p0 bra RETRY;
    )});
    uint32_t expected = 0;
    for (uint32_t g = 0; g < outcome->threads; g++)
        expected = expected * 3 + 1;
    assert_int_equal(outcome->data[0], expected);
}

static void one_generic_atom_reaches_two_spaces(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = ".shared .align 4 .b32 count;", .code = PTX(
        setp.eq.u32 %p0, %t, 0;  @%p0 st.shared.u32 [count], 0;  bar.sync 0;
        cvta.global.u64 %d0, %data;  setp.lt.u32 %p0, %t, 10;  @%p0 cvta.shared.u64 %d0, count;
        atom.add.u32 %r0, [%d0], %t;
        bar.sync 0;  ld.shared.u32 %o0, [count];
    )});
    EXPECT(outcome, 0, 45);
    assert_int_equal(outcome->data[0], 496 - 45);
}

/* 32 threads each add 1 or 2, which is exact in every format. */
static void halves_and_vectors_add_by_element(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mov.b16 %h0, 0x3c00;  mov.b16 %h1, 0x4000;  mov.b32 %r0, {%h0, %h1};  mov.b32 %r1, 0x40003f80;
        atom.global.add.noftz.f16 %h2, [%data+2], %h0;
        red.global.add.noftz.f16x2 [%data+4], %r0;
        red.global.add.noftz.bf16x2 [%data+8], %r1;
        mov.f32 %f0, 1.0;  mov.f32 %f1, 2.0;
        atom.global.add.v4.f32 {%f2, %f3, %f4, %f5}, [%data+16], {%f0, %f1, %f1, %f0};
        red.global.max.noftz.v2.f16 [%data+32], {%h1, %h0};
        cvt.rzi.u32.f32 %r2, %f3;  redux.sync.add.u32 %o0, %r2, -1;
    )});
    static const uint32_t expected[] = {0x50000000, 0x54005000, 0x42804200, 0, 0x42000000, 0x42800000, 0x42800000,
                                        0x42000000, 0x3c004000};
    assert_memory_equal(outcome->data, expected, sizeof expected);
    EXPECT(outcome, 0, 2 * 496);
}

/* In the first warp the lanes share a counter, in the second each pair has its own, and every third lane stays out. */
static void counters_give_each_ticket_once(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        rem.u32 %r0, %t, 3;  setp.eq.u32 %p0, %r0, 0;  @%p0 bra DONE;
        shr.u32 %r1, %t, 1;  setp.lt.u32 %p1, %t, 32;  selp.u32 %r1, 0, %r1, %p1;  mad.wide.u32 %d0, %r1, 4, %data;
        atom.global.add.u32 %o0, [%d0], 1;
        red.add.u32 [%d0+1024], 1;
        red.global.add.u32 [%d0+2048], %t;  neg.s32 %r2, %t;  red.min.s32 [%d0+3072], %r2;
        mad.wide.u32 %d1, %r1, 8, %data;  atom.global.add.u64 %d2, [%d1+4096], 0xc0000000;
        div.u64 %d2, %d2, 0xc0000000;  cvt.u32.u64 %o1, %d2;
    )});
    uint32_t tickets[32] = {0}, long_tickets[32] = {0}, counts[32] = {0}, sums[32] = {0}, highest[32] = {0};
    for (uint32_t t = 0; t < 64; t++) {
        uint32_t counter = t < 32 ? 0 : t / 2;
        if (t % 3 == 0)
            continue;
        tickets[counter] |= 1U << outcome->outputs[t][0] % 32;
        long_tickets[counter] |= 1U << outcome->outputs[t][1] % 32;
        counts[counter]++;
        sums[counter] += t;
        highest[counter] = t;
    }
    for (uint32_t i = 0; i < 32; i++) {
        assert_int_equal(tickets[i], (1U << counts[i]) - 1);
        assert_int_equal(outcome->data[i], counts[i]);
        assert_int_equal(outcome->data[256 + i], counts[i]);
        assert_int_equal(outcome->data[512 + i], sums[i]);
        assert_int_equal(outcome->data[768 + i], -highest[i]);
        assert_int_equal(long_tickets[i], tickets[i]);
    }
}

/* Operations that shared memory lacks, with a generic address, where two branches contend for each word. */
static void emulated_operations_lose_no_update(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {256}, .declarations = PTX(
        .shared .align 16 .b8 sums[32];
    ), .code = PTX(
        cvta.shared.u64 %d0, sums;  st.shared.v2.u64 [sums], {0, 0};  st.shared.v2.u64 [sums+16], {0, 0};  bar.sync 0;
        and.b32 %r0, %t, 2;  setp.eq.u32 %p0, %r0, 0;  selp.u64 %d1, %d0, %data, %p0;
        and.b32 %r1, %t, 1;  setp.eq.u32 %p1, %r1, 1;  cvt.s64.s32 %d2, %t;  neg.s64 %d2, %d2;  mov.b16 %h0, 0x3c00;
        @%p1 bra ODD;
        red.add.f32 [%d1], 1.0;  red.add.u64 [%d1+8], 0xffffffff;  red.min.s64 [%d1+16], %d2;
        red.add.noftz.f16 [%d1+24], %h0;
        bra JOIN;
    ODD:
        red.add.noftz.f16 [%d1+26], %h0;
        atom.min.s64 %d3, [%d1+16], %d2;  atom.add.u64 %d3, [%d1+8], 0xffffffff;  atom.add.f32 %f0, [%d1], 2.0;
    JOIN:
        bar.sync 0;
        ld.u32 %o0, [%d1];  ld.v2.u32 {%o1, %o2}, [%d1+8];  ld.u32 %o3, [%d1+16];  ld.u32 %o4, [%d1+24];
    )});
    EXPECT(outcome, 0, 0x43400000); /* 192 */
    EXPECT(outcome, 1, -128);
    EXPECT(outcome, 2, 127);
    EXPECT(outcome, 3, g & 2 ? -255 : -253);
    EXPECT(outcome, 4, 0x54005400); /* 64 in each half. */
}

/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_works_in_global_memory),
        cmocka_unit_test(every_operation_works_in_shared_memory),
        cmocka_unit_test(no_update_is_lost_across_blocks),
        cmocka_unit_test(a_compare_and_swap_loop_converges),
        cmocka_unit_test(one_generic_atom_reaches_two_spaces),
        cmocka_unit_test(halves_and_vectors_add_by_element),
        cmocka_unit_test(counters_give_each_ticket_once),
        cmocka_unit_test(emulated_operations_lose_no_update),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
