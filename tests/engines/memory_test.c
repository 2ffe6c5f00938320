/* Loads, stores and copies in every state space. */
#include "base/numbers.h"
#include "support/snippet.h"

static uint32_t input_byte(uint32_t index)
{
    return snippet_input(index / 4) >> index % 4 * 8 & 0xff;
}

static uint32_t input_half(uint32_t index)
{
    return snippet_input(index / 2) >> index % 2 * 16 & 0xffff;
}

/* clang-format off */

static void narrow_loads_extend_to_their_register(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        mad.wide.u32 %d0, %g, 1, %in;  mad.wide.u32 %d1, %g, 2, %in;  mad.wide.u32 %d2, %g, 4, %in;
        ld.global.u8 %o0, [%d0];  ld.global.s8 %o1, [%d0];  ld.global.u16 %o2, [%d1];  ld.global.s16 %o3, [%d1];
        ld.global.s8 %h0, [%d0];  cvt.u32.u16 %o4, %h0;
        ld.global.s32 %d3, [%d2];  mov.b64 {%r0, %o5}, %d3;
        ld.global.u32 %d3, [%d2];  mov.b64 {%r0, %o6}, %d3;
        ld.global.s8 %d3, [%d0];  mov.b64 {%r0, %o7}, %d3;
    )});
    EXPECT(outcome, 0, input_byte(g));
    EXPECT(outcome, 1, (input_byte(g) ^ 0x80) - 0x80);
    EXPECT(outcome, 2, input_half(g));
    EXPECT(outcome, 3, (int16_t)input_half(g));
    EXPECT(outcome, 4, ((input_byte(g) ^ 0x80) - 0x80) & 0xffff);
    EXPECT(outcome, 5, -(snippet_input(g) >> 31));
    EXPECT(outcome, 6, 0);
    EXPECT(outcome, 7, -(input_byte(g) >> 7));
}

/* Fills 32 bytes at %d0 with stores of every size, and reads them back in other sizes. */
#define MIXED_SIZES(space)                                                                                          \
    "not.b32 %r0, %g; mov.b64 %d1, {%g, %r0}; cvt.u16.u32 %h0, %g; mov.b16 %h1, 0x8182; "                           \
    "st" space ".v2.u64 [%d0], {%d1, %d1}; st" space ".u8 [%d0+1], 0x1ab; st" space ".u16 [%d0+6], %d1; "           \
    "st" space ".v4.u8 [%d0+16], {%h0, %h1, %h1, %h0}; st" space ".v2.u16 [%d0+20], {%h1, %h0}; "                   \
    "st" space ".v2.f32 [%d0+24], {0f3F800000, 0fC0000000}; "                                                       \
    "ld" space ".v4.u32 {%o0, %o1, %o2, %o3}, [%d0]; ld" space ".u64 %d2, [%d0+16]; mov.b64 {%o4, %o5}, %d2; "      \
    "ld" space ".v4.s16 {%r1, %r2, %r3, %o6}, [%d0+24]; ld" space ".v2.s8 {%r1, %o7}, [%d0+20]; "

static void check_mixed_sizes(void **state, const char *code)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {48}, .code = code,
        .declarations = ".shared .align 16 .b8 tile[1536];"});
    EXPECT(outcome, 0, 0xab00 + g);
    EXPECT(outcome, 1, g << 16 | (~g & 0xffff));
    EXPECT(outcome, 2, g);
    EXPECT(outcome, 3, ~g);
    EXPECT(outcome, 4, g << 24 | 0x828200 | g);
    EXPECT(outcome, 5, g << 16 | 0x8182);
    EXPECT(outcome, 6, 0xffffc000);
    EXPECT(outcome, 7, 0xffffff81);
}

#define IN_GLOBAL "mad.wide.u32 %d0, %g, 32, %data; "
#define IN_SHARED "mov.u64 %d0, tile; mad.wide.u32 %d0, %t, 32, %d0; "
#define IN_LOCAL \
    ".local .align 16 .b8 frame[96]; mov.u64 %d0, frame; rem.u32 %r0, %g, 3; mad.wide.u32 %d0, %r0, 32, %d0; "

static void every_size_works_in_global_memory(void **state)
{
    check_mixed_sizes(state, IN_GLOBAL MIXED_SIZES(".global"));
    check_mixed_sizes(state, IN_GLOBAL "cvta.global.u64 %d0, %d0; " MIXED_SIZES(""));
}

static void every_size_works_in_shared_memory(void **state)
{
    check_mixed_sizes(state, IN_SHARED MIXED_SIZES(".shared"));
    check_mixed_sizes(state, IN_SHARED "cvta.shared.u64 %d0, %d0; " MIXED_SIZES(""));
}

static void every_size_works_in_local_memory(void **state)
{
    check_mixed_sizes(state, IN_LOCAL MIXED_SIZES(".local"));
    check_mixed_sizes(state, IN_LOCAL "cvta.local.u64 %d0, %d0; " MIXED_SIZES(""));
}

/* Leaves a generic address in %d0: global, shared, local or constant by the lane. */
#define FOUR_SPACES ".shared .align 4 .b32 tile[32]; .const .align 4 .b32 constants[2] = {1, 400}; "
#define POINT_INTO_A_SPACE PTX(                                                                                \
    .local .align 4 .b32 own;                                                                                  \
    mad.wide.u32 %d1, %t, 4, %data;  st.global.u32 [%d1], 100;  cvta.global.u64 %d0, %d1;                      \
    mov.u64 %d2, tile;  mad.wide.u32 %d2, %t, 4, %d2;  st.shared.u32 [%d2], 200;  st.local.u32 [own], 300;     \
    and.b32 %r0, %t, 3;  setp.eq.u32 %p1, %r0, 1;  setp.eq.u32 %p2, %r0, 2;  setp.eq.u32 %p3, %r0, 3;          \
    @%p1 cvta.shared.u64 %d0, %d2;  @%p2 cvta.local.u64 %d0, own;  @%p3 cvta.const.u64 %d0, constants+4;)

static void one_generic_access_reaches_four_spaces(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = FOUR_SPACES, .code = POINT_INTO_A_SPACE PTX(
        ld.u32 %o0, [%d0];  @!%p3 st.u32 [%d0], %t;
        ld.global.u32 %o1, [%d1];  ld.shared.u32 %o2, [%d2];  ld.local.u32 %o3, [own];
    )});
    EXPECT(outcome, 0, 100 * (g % 4 + 1));
    EXPECT(outcome, 1, g % 4 == 0 ? g : 100);
    EXPECT(outcome, 2, g % 4 == 1 ? g : 200);
    EXPECT(outcome, 3, g % 4 == 2 ? g : 300);
}

static void a_generic_address_tells_its_space_and_converts_back(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = FOUR_SPACES, .code = POINT_INTO_A_SPACE PTX(
        isspacep.global %p0, %d0;  @!%p3 selp.u32 %o0, 1, 0, %p0;
        @%p3 bra CONSTANT;
        @%p0 cvta.to.global.u64 %d3, %d0;  @%p0 ld.global.u32 %o4, [%d3];
        isspacep.shared %p0, %d0;  selp.u32 %o1, 1, 0, %p0;
        @%p0 cvta.to.shared.u64 %d3, %d0;  @%p0 cvt.u32.u64 %r1, %d3;  @%p0 ld.shared.u32 %o4, [%r1];
        isspacep.local %p0, %d0;  selp.u32 %o2, 1, 0, %p0;
        @%p0 cvta.to.local.u64 %d3, %d0;  @%p0 ld.local.u32 %o4, [%d3];
    CONSTANT:
        isspacep.const %p0, %d0;  selp.u32 %o3, 1, 0, %p0;
        @%p0 cvta.to.const.u64 %d3, %d0;  @%p0 ld.const.u32 %o4, [%d3];
    )});
    for (unsigned space = 0; space < 4; space++)
        EXPECT(outcome, space, g % 4 == space);
    EXPECT(outcome, 4, 100 * (g % 4 + 1));
}

static void a_generic_access_may_name_a_variable(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {1}, .declarations = PTX(
        .global .align 4 .b32 far[2] = {3, 4};  .shared .align 4 .b32 near[2];
    ), .code = PTX(
        .local .align 4 .b32 own[2];
        st.u32 [near+4], 5;  st.u32 [own+4], 6;
        ld.u32 %o0, [far+4];  ld.shared.u32 %o1, [near+4];  ld.local.u32 %o2, [own+4];
    )});
    for (unsigned output = 0; output < 3; output++)
        EXPECT(outcome, output, 4 + output);
}

static void variables_start_with_their_initialisers(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .global .align 4 .s16 numbers[4] = {-1, 2, -3};
        .const .align 16 .f32 weights[8] = {0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5};
        .global .align 8 .u64 pointers[2] = {generic(numbers)+2, generic(weights)+4};
        .const .align 8 .u64 back = generic(numbers);
    ), .code = PTX(
        and.b32 %r0, %lane, 3;  mov.u64 %d0, numbers;  mad.wide.u32 %d0, %r0, 2, %d0;  ld.global.s16 %o0, [%d0];
        and.b32 %r0, %lane, 7;  mov.u64 %d0, weights;  mad.wide.u32 %d0, %r0, 4, %d0;  ld.const.f32 %f0, [%d0];
        cvt.rzi.u32.f32 %o1, %f0;
        ld.const.v4.b32 {%r1, %r2, %r3, %o2}, [weights+16];
        ld.global.u64 %d0, [pointers];  ld.s16 %o3, [%d0];
        ld.global.u64 %d0, [pointers+8];  ld.b32 %o4, [%d0];
        ld.const.u64 %d0, [back];  ld.s16 %o5, [%d0+4];
    )});
    EXPECT(outcome, 0, ((int[]){-1, 2, -3, 0}[lane % 4]));
    EXPECT(outcome, 1, lane % 8);
    EXPECT(outcome, 2, 0x40f00000);
    EXPECT(outcome, 3, 2);
    EXPECT(outcome, 4, 0x3fc00000);
    EXPECT(outcome, 5, -3);
}

static void a_constant_load_that_is_skipped_may_have_a_wild_address(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = ".const .align 8 .b32 table[2] = {7, 8};", .code = PTX(
        mov.u64 %d0, table;  mad.wide.u32 %d0, %lane, 100001, %d0;  setp.eq.u32 %p0, %lane, 0;
        @%p0 ld.const.v2.u32 {%o0, %o1}, [%d0];
        @!%p0 bra SKIP;  ld.const.u32 %r0, [%d0+4];  add.u32 %o2, %r0, 1;
    SKIP:
    )});
    for (unsigned output = 0; output < 3; output++)
        EXPECT(outcome, output, lane ? 0 : 7 + output);
}

static void shared_addresses_wrap_at_32_bits(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = ".shared .align 4 .b32 tile[32];", .code = PTX(
        mov.u32 %r0, tile;  mad.lo.u32 %r0, %t, 4, %r0;  st.shared.u32 [%r0], %t;
        sub.u32 %r1, %r0, 65536;  ld.shared.u32 %o0, [%r1+65536];
        add.u32 %r1, %r0, 64;  ld.shared.u32 %o1, [%r1+-64];
    )});
    EXPECT(outcome, 0, g);
    EXPECT(outcome, 1, g);
}

/* nvcc makes these loops of `for (p = last; p >= array; p--)`. */
static void a_pointer_may_step_below_the_first_array(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = ".shared .align 4 .b32 tile[32];", .code = PTX(
        .local .align 16 .b32 own[4];
        mov.u32 %r0, tile;  mad.lo.u32 %r1, %t, 4, %r0;  st.shared.u32 [%r1], %t;  bar.sync 0;
    SHARED:
        ld.shared.u32 %r2, [%r1];  add.u32 %o0, %o0, %r2;
        sub.u32 %r1, %r1, 4;  setp.ge.u32 %p0, %r1, %r0;  @%p0 bra SHARED;
        cvt.u64.u32 %d0, %r1;  cvta.shared.u64 %d0, %d0;  ld.u32 %o1, [%d0+24];

        st.local.v4.u32 [own], {%t, 10, 200, 3000};
        mov.u64 %d0, own;  add.u64 %d1, %d0, 12;
    LOCAL:
        ld.local.u32 %r2, [%d1];  add.u32 %o2, %o2, %r2;
        sub.u64 %d1, %d1, 4;  setp.ge.u64 %p0, %d1, %d0;  @%p0 bra LOCAL;
        cvta.local.u64 %d1, %d1;  cvta.to.local.u64 %d1, %d1;  cvta.local.u64 %d1, %d1;  ld.u32 %o3, [%d1+12];
    )});
    EXPECT(outcome, 0, g * (g + 1) / 2);
    EXPECT(outcome, 1, 5);
    EXPECT(outcome, 2, g + 3210);
    EXPECT(outcome, 3, 200);
}

static void a_structure_parameter_keeps_its_alignment(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.param .b32 result) read_aligned(.param .b32 first, .param .align 32 .b8 block[64])
        {
            .reg .b64 %at;  .reg .b32 %word;
            mov.u64 %at, block;  or.b64 %at, %at, 20;  ld.local.u32 %word, [%at];
            st.param.b32 [result], %word;  ret;
        }), .code = PTX(
        {
            .param .b32 result;  .param .b32 first;  .param .align 32 .b8 block[64];
            st.param.b32 [first], 0;  st.param.b32 [block+4], 77;  st.param.b32 [block+20], %t;
            call (result), read_aligned, (first, block);  ld.param.b32 %o0, [result];
        }
    )});
    EXPECT(outcome, 0, g);
}

static void hints_and_orders_change_no_value(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mad.wide.u32 %d0, %g, 4, %in;  mad.wide.u32 %d1, %g, 32, %data;
        createpolicy.fractional.L2::evict_last.b64 %d2, 0.5;
        prefetch.global.L2 [%d0];  prefetchu.L1 [%d0];  pmevent 1;
        griddepcontrol.wait;  griddepcontrol.launch_dependents;
        ld.global.nc.L1::no_allocate.u32 %r0, [%d0];  st.global.wt.u32 [%d1], %r0;
        ld.global.L2::cache_hint.L2::128B.u32 %r0, [%d0], %d2;  st.global.L2::cache_hint.u32 [%d1+4], %r0, %d2;
        ld.global.cv.u32 %r0, [%d0];  st.volatile.global.u32 [%d1+8], %r0;
        ld.relaxed.sys.global.u32 %r0, [%d0];  st.release.cta.global.u32 [%d1+12], %r0;
        fence.sc.sys;  membar.cta;  fence.acq_rel.gpu;
        ld.weak.global.u32 %o0, [%d1];  ld.global.cg.u32 %o1, [%d1+4];
        ld.acquire.gpu.u32 %o2, [%d1+8];  ld.volatile.u32 %o3, [%d1+12];
        ldu.global.v2.u32 {%r0, %o4}, [%in+8];
    )});
    for (unsigned output = 0; output < 4; output++)
        EXPECT(outcome, output, snippet_input(g));
    EXPECT(outcome, 4, snippet_input(3));
}

static void moves_pack_unpack_and_swap(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        .reg .v2 .b32 %pair;  .reg .b8 %c<4>;
        mad.wide.u32 %d0, %g, 8, %in;  ld.global.u64 %d1, [%d0];
        mov.b64 {%h0, %h1, %h2, %h3}, %d1;  mov.b32 %o0, {%h3, %h0};
        mov.b64 %d2, {%h1, %h0, %h3, %h2};  mov.b64 {_, %o1}, %d2;
        mov.b32 {%c0, %c1, %c2, %c3}, %o0;  mov.b32 %o2, {%c3, %c2, %c1, %c0};
        ld.global.v2.b32 %pair, [%d0];  mov.v2.b32 %pair, {%pair.y, %pair.x};  mov.v2.b32 {%o3, %o4}, %pair;
    )});
    EXPECT(outcome, 0, input_half(4 * g) << 16 | input_half(4 * g + 3));
    EXPECT(outcome, 1, input_half(4 * g + 2) << 16 | input_half(4 * g + 3));
    EXPECT(outcome, 2, __builtin_bswap32(input_half(4 * g) << 16 | input_half(4 * g + 3)));
    EXPECT(outcome, 3, snippet_input(2 * g + 1));
    EXPECT(outcome, 4, snippet_input(2 * g));
}

static void a_load_may_overwrite_its_own_address(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mad.wide.u32 %d0, %g, 16, %in;  ld.global.v2.u64 {%d0, %d1}, [%d0];
        mov.b64 {%o0, %o1}, %d0;  mov.b64 {%o2, %o3}, %d1;
    )});
    for (unsigned output = 0; output < 4; output++)
        EXPECT(outcome, output, snippet_input(4 * g + output));
}

#define COPY_SETUP PTX(                                                                       \
    mov.u32 %r0, tile;  mad.lo.u32 %r0, %t, 32, %r0;  mad.wide.u32 %d0, %g, 32, %in;          \
    st.shared.v4.u32 [%r0], {7, 7, 7, 7};  st.shared.v4.u32 [%r0+16], {7, 7, 7, 7};)
#define COPY_RESULTS \
    PTX(ld.shared.v4.u32 {%o0, %o1, %o2, %o3}, [%r0];  ld.shared.v4.u32 {%o4, %o5, %o6, %o7}, [%r0+16];)

static void asynchronous_copies_land_by_group(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64},
        .declarations = ".shared .align 16 .b8 tile[2048];", .code = COPY_SETUP PTX(
        cp.async.cg.shared.global [%r0], [%d0], 16;  cp.async.commit_group;
        cp.async.ca.shared.global [%r0+16], [%d0+16], 8;  cp.async.ca.shared.global.L2::64B [%r0+24], [%d0+24], 4;
        cp.async.commit_group;  cp.async.wait_group 1;  cp.async.wait_group 0;
    ) COPY_RESULTS});
    for (unsigned output = 0; output < 8; output++)
        EXPECT(outcome, output, output < 7 ? snippet_input(8 * g + output) : 7);
}

static void asynchronous_copies_fill_with_zeros(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){
        .declarations = ".shared .align 16 .b8 tile[1024];",
                                                                        .code = COPY_SETUP PTX(
        rem.u32 %r1, %lane, 17;  cp.async.cg.shared.global [%r0], [%d0], 16, %r1;
        setp.lt.u32 %p0, %lane, 10;  cp.async.ca.shared.global [%r0+16], [%d0+16], 8, %p0;
        cp.async.ca.shared.global [%r0+24], [%d0+24], 8, 4;
        cp.async.wait_all;
    ) COPY_RESULTS});
    for (uint32_t output = 0; output < 4; output++)
        EXPECT(outcome, output,
               snippet_input(8 * g + output) & ((1ULL << 8 * MIN(MAX(lane % 17, 4 * output) - 4 * output, 4)) - 1));
    EXPECT(outcome, 4, lane < 10 ? 0 : snippet_input(8 * g + 4));
    EXPECT(outcome, 5, lane < 10 ? 0 : snippet_input(8 * g + 5));
    EXPECT(outcome, 6, snippet_input(8 * g + 6));
    EXPECT(outcome, 7, 0);
}

static const char parameters_ptx[] = ".version 8.3\n.target sm_90\n.address_size 64\n" PTX(
    .entry read(.param .u8 small, .param .u64 out, .param .s16 half, .param .align 16 .b8 table[4000], .param .f64 last)
    {
        .reg .b32 %t, %v<4>;  .reg .b64 %out, %at, %wide;
        mov.u32 %t, %tid.x;  ld.param.u64 %out, [out];  mad.wide.u32 %out, %t, 32, %out;
        ld.param.u8 %v0, [small];  ld.param.s16 %v1, [half];
        mov.u64 %at, table;  mad.wide.u32 %at, %t, 124, %at;  ld.param.u32 %v2, [%at];
        cvta.param.u64 %at, %at;  ld.u32 %v3, [%at+4];
        st.v4.u32 [%out], {%v0, %v1, %v2, %v3};
        ld.param.v2.u32 {%v0, %v1}, [table+3992];  st.v2.u32 [%out+16], {%v0, %v1};
        ld.param.b64 %wide, [last];  st.u64 [%out+24], %wide;
        ret;
    }
);

static void local_accesses_may_be_volatile(void **state)
{
    if (((const struct harness *)*state)->engine == PTXL_ENGINE_NATIVE)
        skip(); /* ptxas 13.0 ends at PTX 9.0. */
    const struct outcome *outcome = snippet_run(state, (struct snippet){.header = ".version 9.1\n.target sm_90\n",
                                                                        .block = {64}, .code = PTX(
        .local .align 16 .b8 own[32];
        not.b32 %r0, %t;
        st.volatile.local.v4.u32 [own+16], {%t, %r0, 3, 4};  st.volatile.local.u8 [own+24], %r0;
        ld.volatile.local.v2.u32 {%o0, %o1}, [own+16];  ld.volatile.local.s8 %o2, [own+24];
        ld.local.u32 %o3, [own+28];
    )});
    EXPECT(outcome, 0, g);
    EXPECT(outcome, 1, ~g);
    EXPECT(outcome, 2, ~g);
    EXPECT(outcome, 3, 4);
}

/* clang-format on */

static void kernel_parameters_are_read_in_any_way(void **state)
{
    uint32_t table[1000], results[32][8];
    for (uint32_t i = 0; i < COUNT_OF(table); i++)
        table[i] = snippet_input(i);
    ptxl_module *module = harness_load(*state, parameters_ptx);
    uint64_t out = harness_upload(*state, NULL, sizeof results);
    harness_run(*state, module, NULL, (ptxl_launch_options){.block = {32}},
                (void *[]){&(uint8_t){200}, &out, &(int16_t){-5}, table, &(double){-2}});
    harness_download(*state, results, out, sizeof results);
    ptxl_module_free(module);
    for (size_t t = 0; t < 32; t++) {
        uint32_t expected[8] = {200, (uint32_t)-5, table[31 * t], table[31 * t + 1], table[998], table[999],
                                0,   0xc0000000};
        assert_memory_equal(results[t], expected, sizeof expected);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_loads_extend_to_their_register),
        cmocka_unit_test(every_size_works_in_global_memory),
        cmocka_unit_test(every_size_works_in_shared_memory),
        cmocka_unit_test(every_size_works_in_local_memory),
        cmocka_unit_test(one_generic_access_reaches_four_spaces),
        cmocka_unit_test(a_generic_address_tells_its_space_and_converts_back),
        cmocka_unit_test(a_generic_access_may_name_a_variable),
        cmocka_unit_test(variables_start_with_their_initialisers),
        cmocka_unit_test(a_constant_load_that_is_skipped_may_have_a_wild_address),
        cmocka_unit_test(shared_addresses_wrap_at_32_bits),
        cmocka_unit_test(a_pointer_may_step_below_the_first_array),
        cmocka_unit_test(a_structure_parameter_keeps_its_alignment),
        cmocka_unit_test(hints_and_orders_change_no_value),
        cmocka_unit_test(moves_pack_unpack_and_swap),
        cmocka_unit_test(a_load_may_overwrite_its_own_address),
        cmocka_unit_test(asynchronous_copies_land_by_group),
        cmocka_unit_test(asynchronous_copies_fill_with_zeros),
        cmocka_unit_test(kernel_parameters_are_read_in_any_way),
        cmocka_unit_test(local_accesses_may_be_volatile),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
