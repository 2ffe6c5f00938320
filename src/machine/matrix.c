/* The ISA leaves the rounding of a matrix product open, so this follows what sm_90 was measured to do.
 *
 * Every layout has the same plan: four consecutive threads hold a row of the left factor or of the sum, or a column of
 * the right factor, and further registers hold further tiles. */
#include "machine/matrix.h"

#include "base/numbers.h"
#include "machine/access.h"
#include "machine/arithmetic_parts.h"

enum { TILE = 8, QUAD = 4, MAX_DEPTH = 32 };

/* The adder keeps this many bits below the largest term's exponent, which it takes to be at least LEAST_EXPONENT. */
enum { KEPT_BITS = 25, LEAST_EXPONENT = -133 };

struct shape {
    unsigned rows, depth;
};

static struct shape shape_of(const struct ir_opcode *opcode)
{
    switch (opcode->choice[IR_GROUP_MODE]) {
    case IR_MOD_M8N8K4: return (struct shape){8, 4};
    case IR_MOD_M8N8K16: return (struct shape){8, 16};
    case IR_MOD_M16N8K4: return (struct shape){16, 4};
    case IR_MOD_M16N8K8: return (struct shape){16, 8};
    case IR_MOD_M16N8K16: return (struct shape){16, 16};
    default: return (struct shape){16, 32};
    }
}

/* Element `index` of one thread's registers, taken as a packed array. */
static uint64_t read_element(const struct fragment *fragment, unsigned lane, unsigned index, unsigned bits)
{
    unsigned word = index * bits / 32;
    if (bits == 64)
        return (uint64_t)fragment->words[word + 1][lane] << 32 | fragment->words[word][lane];
    return low_bits(fragment->words[word][lane] >> index * bits % 32, bits);
}

static void write_element(struct fragment *fragment, unsigned lane, unsigned index, unsigned bits, uint64_t value)
{
    unsigned word = index * bits / 32, shift = index * bits % 32;
    uint32_t *to = &fragment->words[word][lane];
    *to ^= (*to ^ (uint32_t)(value << shift)) & (uint32_t)(low_bits(UINT64_MAX, bits) << shift);
    if (bits == 64)
        fragment->words[word + 1][lane] = (uint32_t)(value >> 32);
}

/* Row `line` of the left factor, or that column of the right one. */
static void read_line(const struct fragment *fragment, enum ir_type type, struct shape shape, unsigned line,
                      uint64_t elements[MAX_DEPTH])
{
    unsigned bits = ir_types[type].bits, run = MAX(32 / bits, 1);
    for (unsigned k = 0; k < shape.depth; k++) {
        unsigned tile = k / (QUAD * run) * (shape.rows / TILE) + line / TILE;
        elements[k] = read_element(fragment, line % TILE * QUAD + k / run % QUAD, tile * run + k % run, bits);
    }
}

/* ---- One element of the result ---- */

/* A product is not normalised, and a subnormal keeps the least exponent of its format. */
struct term {
    struct real value;
    int exponent;
};

static struct term term_of(enum ir_type type, uint64_t bits)
{
    struct float_format format = format_of(type);
    bits >>= type == IR_TF32 ? 13 : 0;
    int biased = (int)(float_magnitude(format, bits) >> format.fraction_bits);
    return (struct term){real_from_float(format, bits), MAX(biased, 1) + 1 - (1 << (format.exponent_bits - 1))};
}

/* A zero is always positive. Though an f32 is cut, one past the format's range is infinite. */
static uint64_t round_sum(enum ir_type type, int64_t total, int exponent)
{
    struct float_format format = format_of(type);
    uint64_t size = (uint64_t)(total < 0 ? -total : total);
    struct real sum = real_from_integer(size, total < 0);
    sum.exponent += exponent;
    if (size && exponent + 63 - __builtin_clzll(size) > INT8_MAX)
        sum.kind = REAL_INFINITE;
    uint64_t bits = real_to_float(sum, format, type == IR_F16 ? ROUND_NEAREST_EVEN : ROUND_TOWARD_ZERO);
    return float_magnitude(format, bits) ? bits : 0;
}

/* Each term is cut toward zero at one place, and their exact sum is rounded once. */
static uint64_t add_terms(enum ir_type type, const struct term *terms, unsigned count)
{
    struct real special = {0};
    int top = LEAST_EXPONENT;
    for (const struct term *term = terms; term < terms + count; term++) {
        if (term->value.kind == REAL_FINITE)
            top = MAX(top, term->exponent);
        else if (term->value.kind != REAL_ZERO)
            special = real_add(special, term->value, ROUND_NEAREST_EVEN);
    }
    int64_t total = 0;
    for (const struct term *term = terms; term < terms + count; term++) {
        int shift = term->value.exponent - (top - KEPT_BITS);
        if (term->value.kind != REAL_FINITE || shift <= -128)
            continue;
        int64_t size = (int64_t)(shift < 0 ? term->value.significand >> -shift : term->value.significand << shift);
        total += term->value.negative ? -size : size;
    }
    return special.kind == REAL_ZERO ? round_sum(type, total, top - KEPT_BITS)
                                     : real_to_float(special, format_of(type), ROUND_NEAREST_EVEN);
}

static uint64_t add_floats(const struct ir_opcode *opcode, const uint64_t *row, const uint64_t *column, unsigned depth,
                           uint64_t sum)
{
    struct term terms[MAX_DEPTH + 1];
    for (unsigned k = 0; k < depth; k++) {
        struct term a = term_of(opcode->source_type, row[k]), b = term_of(opcode->source_type, column[k]);
        terms[k] = (struct term){real_multiply(a.value, b.value), a.exponent + b.exponent};
    }
    terms[depth] = term_of(opcode->type, sum);
    return add_terms(opcode->type, terms, depth + 1);
}

static uint64_t add_doubles(const struct ir_opcode *opcode, const uint64_t *row, const uint64_t *column, unsigned depth,
                            uint64_t sum)
{
    struct ir_opcode fma = *opcode;
    fma.op = IR_OP_FMA;
    fma.rule_count = 4;
    for (unsigned k = 0; k < depth; k++) {
        struct arithmetic_operands operands = {.values = {0, row[k], column[k], sum}};
        arithmetic_float(&fma, &operands);
        sum = operands.values[0];
    }
    return sum;
}

static uint64_t add_integers(const struct ir_opcode *opcode, const uint64_t *row, const uint64_t *column,
                             unsigned depth, uint64_t sum)
{
    int128 total = number(IR_S32, sum);
    for (unsigned k = 0; k < depth; k++)
        total += number(opcode->source_type, row[k]) * number(opcode->third_type, column[k]);
    return ir_has(opcode, IR_MOD_SATFINITE) ? saturate_integer(IR_S32, total) : (uint32_t)total;
}

void machine_multiply_matrices(const struct ir_opcode *opcode, const struct fragment *left,
                               const struct fragment *right, struct fragment *sum)
{
    struct shape shape = shape_of(opcode);
    __auto_type add = opcode->type == IR_S32 ? add_integers : opcode->type == IR_F64 ? add_doubles : add_floats;
    unsigned bits = ir_types[opcode->type].bits;
    uint64_t row[MAX_DEPTH], columns[TILE][MAX_DEPTH];
    for (unsigned n = 0; n < TILE; n++)
        read_line(right, opcode->source_type, (struct shape){TILE, shape.depth}, n, columns[n]);
    for (unsigned m = 0; m < shape.rows; m++) {
        read_line(left, opcode->source_type, shape, m, row);
        for (unsigned n = 0; n < TILE; n++) {
            unsigned lane = m % TILE * QUAD + n / 2, index = m / TILE * 2 + n % 2;
            write_element(sum, lane, index, bits,
                          add(opcode, row, columns[n], shape.depth, read_element(sum, lane, index, bits)));
        }
    }
}

void machine_move_matrices(const struct ir_opcode *opcode, uint8_t *const rows[WARP_SIZE], struct fragment *fragment)
{
    bool transposes = ir_has(opcode, IR_MOD_TRANS);
    for (unsigned index = 0; index < 2 * machine_matrix_count(opcode); index++) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            unsigned across = lane % QUAD * 2 + index % 2, down = lane / QUAD;
            uint8_t *place =
                rows[index / 2 * TILE + (transposes ? across : down)] + (size_t)2 * (transposes ? down : across);
            if (opcode->op == IR_OP_LDMATRIX)
                write_element(fragment, lane, index, 16, machine_load(place, 2));
            else
                machine_store(place, 2, read_element(fragment, lane, index, 16));
        }
    }
}
