/* mma against the hardware's results, and ldmatrix and stmatrix against the ISA. */
#include "base/file.h"
#include "base/numbers.h"
#include "ir/ops.h"
#include "support/snippet.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Each block of the launch makes its operands from random words in another way. */
enum blend { NEAR_ONE, SPREAD, ANY_BITS, TINY_PRODUCTS, SUBNORMAL, HUGE_PRODUCTS, POWERS_OF_TWO, ZEROS, BLEND_COUNT };

/* An element keeps some bits of a random word, and has others set. */
struct masks {
    uint64_t kept, set;
};

static unsigned exponent_bits(enum ir_type type)
{
    return type == IR_F16 ? 5 : type == IR_F64 ? 11 : 8;
}

/* `free` low bits of the biased exponent are random. */
static struct masks float_masks(enum ir_type type, int exponent, unsigned free, bool has_fraction)
{
    unsigned bits = ir_types[type].bits, shift = bits - 1 - exponent_bits(type);
    int largest = (1 << exponent_bits(type)) - 1;
    uint64_t varying = ((1U << free) - 1) & (unsigned)largest;
    uint64_t biased = (uint64_t)MIN(MAX(exponent + largest / 2, 0), largest - 1), twice = bits == 16 ? 0x10001 : 1;
    return (struct masks){(1ULL << (bits - 1) | varying << shift | (has_fraction ? (1ULL << shift) - 1 : 0)) * twice,
                          ((biased & ~varying) << shift) * twice};
}

/* Operand 3 is the sum, and the others are factors. */
static struct masks masks_of(const struct ir_opcode *opcode, unsigned operand, enum blend blend)
{
    enum ir_type type = operand == 3 ? opcode->type : opcode->source_type;
    if (opcode->type == IR_S32) /* Sums near each end of the range saturate. */
        return operand == 3 && blend < 2 ? (struct masks){0xffff, blend ? 0x7fff0000 : 0x80000000}
                                         : (struct masks){UINT32_MAX, 0};
    int range = 1 << (exponent_bits(opcode->type) - 1), share = operand == 3 ? 1 : 2;
    switch (blend) {
    case NEAR_ONE: return float_masks(type, 0, 1, true);
    case SPREAD: return float_masks(type, 0, 4, true);
    case ANY_BITS: return float_masks(type, 0, 11, true);
    case TINY_PRODUCTS: return float_masks(type, -(range + 4) / share, 2, true);
    case SUBNORMAL: return float_masks(type, operand == 2 ? 0 : -range, 1, true);
    case HUGE_PRODUCTS: return float_masks(type, (range - 5) / share, 1, true);
    case POWERS_OF_TWO: return float_masks(type, 0, 5, false);
    default: return float_masks(type, -range, 0, false);
    }
}

static void write_list(struct text *code, const struct ir_opcode *opcode, unsigned operand)
{
    for (unsigned i = 0; i < opcode->rules[operand].listed; i++)
        text_format(code, "%s%%m%u", i ? ", " : "{", 4 * operand + i);
    text_put(code, operand == 3 ? "}; " : "}, ");
}

static void write_operand(struct text *code, const struct ir_opcode *opcode, unsigned operand, unsigned bits)
{
    for (unsigned blend = 0; blend < BLEND_COUNT; blend++) {
        struct masks masks = masks_of(opcode, operand, blend);
        text_format(
            code, "setp.eq.u32 %%p0, %%b, %u; @%%p0 mov.b%u %%kept, %#" PRIx64 "; @%%p0 mov.b%u %%set, %#" PRIx64 "; ",
            blend, bits, masks.kept, bits, masks.set);
    }
    for (unsigned i = 4 * operand; i < 4 * operand + opcode->rules[operand].listed; i++)
        text_format(code, "ld.global.b%u %%m%u, [%%d0+%u]; and.b%u %%m%u, %%m%u, %%kept; or.b%u %%m%u, %%m%u, %%set; ",
                    bits, i, 1048 * i, bits, i, i, bits, i, i);
}

static uint64_t digest_of_products(void **state, const struct ir_opcode *opcode)
{
    unsigned bits = opcode->type == IR_F64 ? 64 : 32;
    struct text code = {0};
    text_format(&code, ".reg .b%u %%m<16>, %%kept, %%set; mad.wide.u32 %%d0, %%g, 8, %%in; ", bits);
    for (unsigned operand = 1; operand < 4; operand++)
        write_operand(&code, opcode, operand, bits);
    text_format(&code, "%s ", opcode->spelling);
    for (unsigned operand = 0; operand < 4; operand++)
        write_list(&code, opcode, operand);
    for (unsigned i = 0; i < opcode->rules[0].listed; i++)
        if (bits == 64)
            text_format(&code, "mov.b64 {%%o%u, %%o%u}, %%m%u; ", 2 * i, 2 * i + 1, i);
        else
            text_format(&code, "mov.b32 %%o%u, %%m%u; ", i, i);
    const struct outcome *outcome =
        snippet_run(state, (struct snippet){.code = code.bytes, .grid = {BLEND_COUNT}, .block = {128}});
    text_release(&code);
    return XXH3_64bits(outcome->outputs, outcome->threads * sizeof *outcome->outputs);
}

struct comparison {
    void **state;
    struct text recorded;
    unsigned variants, wrong;
};

static void compare_variant(void *user, const struct ir_opcode *opcode)
{
    struct comparison *comparison = user;
    struct text line = {0};
    text_format(&line, "\n%016" PRIx64 " %s\n", digest_of_products(comparison->state, opcode), opcode->spelling);
    comparison->variants++;
    if (!strstr(comparison->recorded.bytes, line.bytes)) {
        print_error("not recorded: %s", line.bytes + 1);
        comparison->wrong++;
    }
    text_release(&line);
}

static void every_product_has_the_bits_of_the_hardware(void **state)
{
    struct comparison comparison = {.state = state};
    assert_int_equal(file_read("tests/engines/products.digests", 1 << 20, &comparison.recorded), 0);
    ir_opcode_enumerate(IR_OP_MMA, compare_variant, &comparison);
    text_release(&comparison.recorded);
    assert_true(comparison.variants > 0);
    assert_int_equal(comparison.wrong, 0);
}

/* clang-format off */

/* With ones on the left, an element gains the sum of its column, which is 16 times the 2 or 3 that fills it. */
static void products_accumulate_in_a_loop_that_splits_the_warp(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {96}, .code = PTX(
        mov.u32 %r0, 0x01010101;  mov.u32 %r9, 0;  shr.u32 %r8, %t, 5;
        bfe.u32 %r1, %lane, 2, 1;  mad.lo.u32 %r1, %r1, %r0, 0x02020202;
    AGAIN:
        mov.u32 %r2, 0;
    WAIT:
        ld.volatile.global.u32 %r3, [%data];  add.u32 %r2, %r2, 1;  setp.le.u32 %p0, %r2, %lane;  @%p0 bra WAIT;
        mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 {%o0, %o1, %o2, %o3}, {%r0, %r0}, {%r1}, {%o0, %o1, %o2, %o3};
        setp.eq.u32 %p1, %r9, 1;
        @%p1 mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%o4, %o5}, {%r0}, {%r1}, {%lane, 7};
        add.u32 %r9, %r9, 1;  setp.le.u32 %p0, %r9, %r8;  @%p0 bra AGAIN;
    )});
    for (unsigned i = 0; i < 4; i++)
        EXPECT(outcome, i, (g / 32 + 1) * (i % 2 ? 48 : 32));
    EXPECT(outcome, 4, g < 32 ? 0 : 32 + lane);
    EXPECT(outcome, 5, g < 32 ? 0 : 48 + 7);
}

/* Quick has no registers for these. */
static void fragments_may_be_constant_zeros(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mov.u32 %r0, 0;  mov.b64 %fd0, 0;  mov.u32 %r1, 0x3c003c00;  mov.f64 %fd1, 1.5;  cvt.rn.f64.u32 %fd2, %lane;
        mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%o0, %o1}, {%r1, %r1, %r1, %r1}, {%r0, %r0}, {%lane, %r1};
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%o2, %o3}, {%r1, %r1}, {%r1}, {%r0, %r0};
        mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%o4, %o5}, {%r0}, {%r0}, {%lane, %r0};
        mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%fd2, %fd3}, {%fd0}, {%fd1}, {%fd2, %fd1};
        cvt.rzi.u32.f64 %o6, %fd2;  mov.b64 {_, %o7}, %fd3;
    )});
    for (unsigned i = 0; i < 8; i++)
        EXPECT(outcome, i, ((uint32_t[]){lane, 0x3c003c00, 0x48004800, 0x48004800, lane, 0, lane, 0x3ff80000})[i]);
}

/* Thread t fills row t of the tile. It gives the address of row t ^ 21, in %r1 and as a generic one in %d1. */
#define TILE ".shared .align 16 .b8 tile[512];"
#define FILL_TILE PTX(                                                                              \
    mad.wide.u32 %d0, %t, 16, %in;  ld.global.v4.u32 {%r4, %r5, %r6, %r7}, [%d0];                   \
    mov.u32 %r2, tile;  mad.lo.u32 %r0, %t, 16, %r2;  st.shared.v4.u32 [%r0], {%r4, %r5, %r6, %r7}; \
    xor.b32 %r3, %t, 21;  mad.lo.u32 %r1, %r3, 16, %r2;                                             \
    cvt.u64.u32 %d1, %r1;  cvta.shared.u64 %d1, %d1;  bar.sync 0;)

static uint32_t half_at(uint32_t row, uint32_t column)
{
    return snippet_input(4 * row + column / 2) >> column % 2 * 16 & 0xffff;
}

static uint32_t loaded(uint32_t matrix, uint32_t lane, bool is_transposed)
{
    uint32_t group = lane / 4, pair = lane % 4 * 2, first = 8 * matrix;
    if (is_transposed)
        return half_at((first + pair) ^ 21, group) | half_at((first + pair + 1) ^ 21, group) << 16;
    return half_at((first + group) ^ 21, pair) | half_at((first + group) ^ 21, pair + 1) << 16;
}

static void loads_deal_rows_out_to_threads(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = TILE, .code = FILL_TILE PTX(
        ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%o0, %o1, %o2, %o3}, [%r1];
        ldmatrix.sync.aligned.m8n8.x4.trans.b16 {%o4, %o5, %o6, %o7}, [%d1];
    )});
    for (uint32_t i = 0; i < 8; i++)
        EXPECT(outcome, i, loaded(i % 4, lane, i >= 4));
    outcome = snippet_run(state, (struct snippet){.declarations = TILE, .code = FILL_TILE PTX(
        sub.u32 %r1, %r1, 48;
        ldmatrix.sync.aligned.m8n8.x2.b16 {%o0, %o1}, [%d1];
        ldmatrix.sync.aligned.x2.trans.m8n8.shared::cta.b16 {%o2, %o3}, [%r1+48];
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%o4}, [%r1+48];
        ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%o5}, [%r1+48];
    )});
    for (uint32_t i = 0; i < 6; i++)
        EXPECT(outcome, i, loaded(i < 4 ? i % 2 : 0, lane, i == 2 || i == 3 || i == 5));
}

/* Each thread stores its own four words, or the first of them, and then reads back the row that it gave. */
static void check_store(void **state, const char *statement, uint32_t matrices, bool is_transposed)
{
    struct text code = {0};
    text_format(&code, "%s %s; bar.sync 0; ld.shared.v4.u32 {%%o0, %%o1, %%o2, %%o3}, [%%r1];", FILL_TILE, statement);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = TILE, .code = code.bytes});
    text_release(&code);
    for (uint32_t i = 0; i < 4; i++)
        EXPECT(outcome, i, lane / 8 >= matrices ? snippet_input(4 * (lane ^ 21) + i)
                           : !is_transposed ? snippet_input(4 * (lane % 8 * 4 + i) + lane / 8)
                           : half_at(8 * i + lane % 8 / 2, lane / 8 * 2 + lane % 2) |
                             half_at(8 * i + 4 + lane % 8 / 2, lane / 8 * 2 + lane % 2) << 16);
}

static void stores_gather_rows_from_threads(void **state)
{
    check_store(state, "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r1], {%r4}", 1, false);
    check_store(state, "stmatrix.sync.aligned.m8n8.x1.trans.b16 [%d1], {%r4}", 1, true);
    check_store(state, "stmatrix.sync.aligned.m8n8.x2.b16 [%d1], {%r4, %r5}", 2, false);
    check_store(state, "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r1], {%r4, %r5}", 2, true);
    check_store(state, "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r1], {%r4, %r5, %r6, %r7}", 4, false);
    check_store(state, "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%r1], {%r4, %r5, %r6, %r7}", 4, true);
}

/* clang-format on */

static void misuse_is_a_fault_on_the_cpu(void **state)
{
    const struct harness *harness = *state;
    if (harness->engine != PTXL_ENGINE_CPU)
        skip();
    snippet_expect_error(
        harness,
        (struct snippet){.block = {20},
                         .code = "mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%o0, %o1}, {%t}, {%t}, {%t, %t};"},
        PTXL_ERROR_FAULT, "needs all 32 threads");
    snippet_expect_error(harness, (struct snippet){.code = "ldmatrix.sync.aligned.m8n8.x1.b16 {%o0}, [%in];"},
                         PTXL_ERROR_FAULT, "needs an address in shared memory");
    snippet_expect_error(
        harness,
        (struct snippet){.declarations = TILE, .code = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%o0}, [tile+8];"},
        PTXL_ERROR_FAULT, "misaligned");
}

static void other_shapes_are_left_to_native(void **state)
{
    const struct harness *harness = *state;
    if (harness->engine == PTXL_ENGINE_NATIVE)
        skip();
    snippet_expect_error(
        harness,
        (struct snippet){.code = "mma.sync.aligned.m8n8k32.row.col.s32.u4.u4.s32 {%o0, %o1}, {%t}, {%t}, {%t, %t};"},
        PTXL_ERROR_DECLINED, "m8n8k32");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_product_has_the_bits_of_the_hardware),
        cmocka_unit_test(products_accumulate_in_a_loop_that_splits_the_warp),
        cmocka_unit_test(fragments_may_be_constant_zeros),
        cmocka_unit_test(loads_deal_rows_out_to_threads),
        cmocka_unit_test(stores_gather_rows_from_threads),
        cmocka_unit_test(misuse_is_a_fault_on_the_cpu),
        cmocka_unit_test(other_shapes_are_left_to_native),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
