/* Operands that find mistakes: every pair of edge values, and random ones drawn toward ties, limits and each other. */
#include "base/numbers.h"
#include "base/random.h"
#include "machine/arithmetic_parts.h"
#include "sweep.h"

#include <xxhash.h>

struct generator {
    const struct ir_opcode *opcode;
    uint64_t seed;
    struct random random;
};

static uint64_t random_bits(struct generator *generator)
{
    return random_next(&generator->random);
}

static unsigned below(struct generator *generator, unsigned limit)
{
    return (unsigned)(random_bits(generator) % limit);
}

/* From -reach to reach. */
static int wobble(struct generator *generator, int reach)
{
    return (int)below(generator, 2 * (unsigned)reach + 1) - reach;
}

/* `count` bits, often with a tail that sits on or beside a rounding boundary. */
static uint64_t random_digits(struct generator *generator, unsigned count)
{
    uint64_t bits = random_bits(generator);
    unsigned tail = below(generator, count);
    switch (below(generator, 6)) {
    case 0: bits = (bits | 1) << tail; break;
    case 1: bits = ((bits | 1) << tail) + (uint64_t)wobble(generator, 1); break;
    case 2: bits |= UINT64_MAX << tail; break;
    case 3: bits = UINT64_MAX << tail; break;
    default: break;
    }
    return low_bits(bits, count);
}

/* ---- Edges ---- */

enum { EDGE_COUNT = 44 };

static uint64_t float_edge(struct float_format format, unsigned index)
{
    uint64_t binade = float_smallest_normal(format), one = float_one(format), infinity = float_infinity(format);
    uint64_t half_last_place = one - (format.fraction_bits + 1U) * binade;
    const uint64_t magnitudes[EDGE_COUNT / 2] = {
        0,
        one,
        float_nan(format),
        1,
        infinity,
        binade,
        one - 1,
        infinity - 1,
        binade - 1,
        one + 1,
        one - binade,
        one + binade / 2,
        infinity + 1,
        binade / 2,
        binade + 1,
        one + binade,
        one + binade + binade / 4,
        one + binade + binade / 2,
        one - binade - 1,
        half_last_place,
        infinity - binade,
        infinity + binade / 2 + 1,
    };
    return magnitudes[index / 2] | (index % 2 ? float_sign(format) : 0);
}

static uint64_t integer_edge(unsigned bits, unsigned index)
{
    uint64_t top = UINT64_C(1) << (bits - 1);
    const uint64_t values[EDGE_COUNT / 2] = {
        0,  1,  top, top + 1, 2,   3,   15,     16,      31,       32,         33,
        63, 64, 127, 128,     255, 256, 0x7fff, 0x10000, 0x800000, 0x7fffffff, 0x100000000,
    };
    return index % 2 ? ~values[index / 2] : values[index / 2];
}

static uint64_t edge(enum ir_type type, unsigned index)
{
    return ir_is_float(type) ? float_edge(format_of(type), index) : integer_edge(element_bits(type), index);
}

/* ---- Random values ---- */

static int bias_of(struct float_format format)
{
    return (1 << (format.exponent_bits - 1)) - 1;
}

/* Anywhere, near 1, or at the limits of the result's type. */
static int random_exponent(struct generator *generator, struct float_format format)
{
    enum ir_type result = generator->opcode->type;
    struct float_format target = ir_is_float(result) ? format_of(result) : format;
    switch (below(generator, 8)) {
    case 0: return wobble(generator, bias_of(format));
    case 1: return 1 - bias_of(target) - (int)below(generator, target.fraction_bits + 3U);
    case 2: return 1 - bias_of(target) + wobble(generator, 1);
    case 3: return (ir_is_float(result) ? bias_of(target) : ir_types[result].bits - 1) + wobble(generator, 1);
    case 4: return wobble(generator, format.fraction_bits + 2);
    case 5: return (int)below(generator, 9);
    default: return wobble(generator, 2);
    }
}

static uint64_t random_float(struct generator *generator, struct float_format format)
{
    int field = random_exponent(generator, format) + bias_of(format);
    uint64_t bits = (uint64_t)MIN(MAX(field, 0), 2 * bias_of(format) + format.lacks_infinity) << format.fraction_bits;
    bits |= random_digits(generator, format.fraction_bits);
    return below(generator, 2) ? bits | float_sign(format) : bits;
}

/* A value that, with the earlier ones, cancels, ties or lands at the bottom of the normal range. */
static uint64_t related_float(struct generator *generator, struct float_format format, const uint64_t *earlier,
                              unsigned count)
{
    struct real value = real_from_float(format, earlier[0]);
    struct real smallest = real_from_float(format, float_smallest_normal(format));
    enum ir_op op = generator->opcode->op;
    if (count == 2)
        value = real_multiply(value, real_from_float(format, earlier[1]));
    else if (op == IR_OP_MUL || op == IR_OP_FMA || op == IR_OP_MAD)
        value = real_divide(smallest, value);
    else if (op == IR_OP_DIV && below(generator, 2))
        value = real_divide(value, smallest);
    value.negative ^= below(generator, 2);
    return real_to_float(value, format, ROUND_NEAREST_EVEN) + (uint64_t)wobble(generator, 1);
}

static uint64_t random_element(struct generator *generator, enum ir_type type, const uint64_t *earlier, unsigned count)
{
    unsigned kind = below(generator, 8);
    if (kind == 0)
        return edge(type, below(generator, EDGE_COUNT));
    if (kind <= 2 && count)
        return ir_is_float(type) ? related_float(generator, format_of(type), earlier, count)
                                 : earlier[0] + (uint64_t)wobble(generator, 1);
    if (ir_is_float(type))
        return random_float(generator, format_of(type));
    if (kind <= 4)
        return random_digits(generator, element_bits(type));
    uint64_t digits = random_digits(generator, 1 + below(generator, element_bits(type)));
    return below(generator, 2) ? digits : -digits;
}

/* ---- Cases ---- */

/* Whether the source is a position or a length in bits. */
static bool is_bit_count(const struct ir_opcode *opcode, unsigned column)
{
    switch (opcode->op) {
    case IR_OP_BMSK: return true;
    case IR_OP_SHL:
    case IR_OP_SHR:
    case IR_OP_SZEXT:
    case IR_OP_BFE: return column >= 1;
    case IR_OP_SHF:
    case IR_OP_BFI: return column >= 2;
    default: return false;
    }
}

static uint64_t confined(struct generator *generator, unsigned column, uint64_t word)
{
    const struct ir_opcode *opcode = generator->opcode;
    if (input_type(opcode, column) == IR_PRED)
        return below(generator, 2);
    if (opcode->op == IR_OP_FNS && column > 0) /* A base past 31 is undefined. */
        return column == 1 ? below(generator, 32) : (uint64_t)wobble(generator, below(generator, 4) ? 5 : 40);
    if (is_bit_count(opcode, column) && below(generator, 4))
        return below(generator, ir_types[opcode->type].bits + 3U);
    return word;
}

/* Fills every element of the word, so that a narrow operand has stray bits above it. Even cases pair up the edges. */
static uint64_t generate_word(struct generator *generator, const struct input *input, unsigned column, unsigned index)
{
    const struct ir_opcode *opcode = generator->opcode;
    enum ir_type type = input_type(opcode, column);
    unsigned stride = is_atomic(opcode) ? 2 : 1, position = column / stride, pair = index / 2;
    if (type == IR_NONE)
        return random_bits(generator);
    uint64_t word = 0;
    for (unsigned i = 0; i < 64U / MAX(element_bits(type), 8); i++) {
        uint64_t earlier[2] = {element(type, input->words[column % stride], i), element(type, input->words[1], i)};
        uint64_t value = index % 2 == 0 && position < 2 && i == 0
                             ? edge(type, (pair + position * (pair / EDGE_COUNT * 7)) % EDGE_COUNT)
                             : random_element(generator, type, earlier, MIN(position, 2));
        word |= low_bits(value, element_bits(type)) << i * element_bits(type);
    }
    return confined(generator, column, word);
}

static struct input generate_case(struct generator *generator, unsigned index)
{
    struct input input = {{0}};
    generator->random.state = XXH64(&index, sizeof index, generator->seed);
    for (unsigned column = 0; column < INPUT_WORDS; column++)
        input.words[column] = generate_word(generator, &input, column, index);
    return input;
}

static uint64_t generate_literal(struct generator *generator, const struct probe *probe, unsigned column)
{
    enum ir_op op = probe->opcode->op;
    if (op == IR_OP_LOP3 && column == 3)
        return probe->shape == SHAPE_IMMEDIATE && probe->column == column ? probe->draw : 0x2d;
    if (probe->draw == ZERO_DRAW)
        return 0;
    generator->random.state = generator->seed + 3 * probe->draw + column;
    uint64_t word = generate_case(generator, below(generator, 1 << 16)).words[column];
    bool is_field = (op == IR_OP_BFE || op == IR_OP_BFI) && is_bit_count(probe->opcode, column);
    if (probe->shape == SHAPE_FIELD && !is_far_field(probe))
        return word % ir_types[probe->opcode->type].bits;
    return is_field ? word & 0xff : word; /* ptxas refuses a larger one. */
}

void operands_generate(const struct probe *probe, struct input *inputs)
{
    const char *spelling = probe->opcode->spelling;
    struct generator generator = {probe->opcode, XXH64(spelling, strlen(spelling), 0), {0}};
    for (unsigned i = 0; i < probe->cases; i++)
        inputs[i] = generate_case(&generator, i);
    for (unsigned column = 0; column < INPUT_WORDS; column++) {
        if (!is_literal(probe, column))
            continue;
        uint64_t literal = generate_literal(&generator, probe, column);
        for (unsigned i = 0; i < probe->cases; i++)
            inputs[i].words[column] = literal;
    }
}
