/* What the arithmetic*.c files share. */
#ifndef PTXLAB_MACHINE_ARITHMETIC_PARTS_H
#define PTXLAB_MACHINE_ARITHMETIC_PARTS_H

#include "machine/arithmetic.h"
#include "machine/soft_float.h"

#include <string.h>

/* Each gives NULL for an op outside its family. */
arithmetic_function *arithmetic_select_integer(const struct ir_opcode *opcode);
arithmetic_function *arithmetic_select_bits(const struct ir_opcode *opcode);
arithmetic_function *arithmetic_select_float(const struct ir_opcode *opcode);
arithmetic_function *arithmetic_select_compare(const struct ir_opcode *opcode);
arithmetic_function *arithmetic_select_convert(const struct ir_opcode *opcode);

/* Any float arithmetic, in every format and mode. The host's FPU serves the common cases faster. */
arithmetic_function arithmetic_float;
/* NULL where the host's FPU cannot stand in for arithmetic_float. */
arithmetic_function *arithmetic_select_host_float(const struct ir_opcode *opcode);

/* Defines an arithmetic_function whose one result is `expression`. That may use the sources a, b and c, and `type`. */
#define VALUE_FUNCTION(name, expression)                                                              \
    static void name(const struct ir_opcode *opcode, struct arithmetic_operands *operands)            \
    {                                                                                                 \
        __attribute__((unused)) const uint64_t a = operands->values[1], b = operands->values[2],      \
                                               c = operands->values[3];                               \
        __attribute__((unused)) const enum ir_type type = opcode->type;                               \
        operands->values[0] = low_bits((uint64_t)(expression), ir_types[opcode->rules[0].type].bits); \
    }

/* ---- Integers. Counts of bits run from 1 to 64. ---- */

typedef __int128 int128;

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & UINT64_MAX >> (64 - count);
}

static inline int64_t sign_extend(uint64_t value, unsigned count)
{
    return (int64_t)(value << (64 - count)) >> (64 - count);
}

static inline unsigned element_bits(enum ir_type type)
{
    return ir_types[type].bits >> (ir_types[type].elements - 1);
}

/* One half of a packed value, or all of any other. */
static inline uint64_t element(enum ir_type type, uint64_t value, unsigned index)
{
    return low_bits(value >> index * element_bits(type), element_bits(type));
}

/* The number that the low bits stand for, with the type's signedness. */
static inline int128 number_in(enum ir_type type, uint64_t value, unsigned count)
{
    return ir_is_signed(type) ? (int128)sign_extend(value, count) : (int128)low_bits(value, count);
}

static inline int128 number(enum ir_type type, uint64_t value)
{
    return number_in(type, value, element_bits(type));
}

static inline uint64_t saturate_integer(enum ir_type type, int128 value)
{
    int128 largest = ((int128)1 << (ir_types[type].bits - ir_is_signed(type))) - 1;
    int128 smallest = ir_is_signed(type) ? -largest - 1 : 0;
    return low_bits((uint64_t)(value > largest ? largest : value < smallest ? smallest : value), ir_types[type].bits);
}

/* ---- Floats ---- */

/* Of one element. A tf32 leaves 13 more bits beneath these. */
static inline struct float_format format_of(enum ir_type type)
{
    switch (type) {
    case IR_F32: return (struct float_format){8, 23, false};
    case IR_F64: return (struct float_format){11, 52, false};
    case IR_BF16:
    case IR_BF16X2: return (struct float_format){8, 7, false};
    case IR_TF32: return (struct float_format){8, 10, false};
    case IR_E4M3X2: return (struct float_format){4, 3, true};
    case IR_E5M2X2: return (struct float_format){5, 2, false};
    default: return (struct float_format){5, 10, false};
    }
}

static inline enum rounding rounding_of(const struct ir_opcode *opcode)
{
    switch (opcode->choice[IR_GROUP_ROUNDING]) {
    case IR_MOD_RZ:
    case IR_MOD_RZI: return ROUND_TOWARD_ZERO;
    case IR_MOD_RM:
    case IR_MOD_RMI: return ROUND_DOWN;
    case IR_MOD_RP:
    case IR_MOD_RPI: return ROUND_UP;
    default: return ROUND_NEAREST_EVEN;
    }
}

/* Integers that order as the floats do, with -0 below +0. Not for NaNs. */
static inline int64_t float_rank(struct float_format format, uint64_t bits)
{
    int64_t magnitude = (int64_t)float_magnitude(format, bits);
    return bits & float_sign(format) ? ~magnitude : magnitude;
}

/* Rounds, flushing to zero if asked. */
uint64_t float_result(struct real value, struct float_format format, enum rounding rounding, bool flush);
/* Narrower formats always give the canonical NaN. An f64 passes on that of a source, made quiet, and the first
 * source's only if no other has one. */
uint64_t float_nan_result(struct float_format format, const uint64_t *sources, unsigned count);
/* Applies .sat, .relu and .satfinite. */
uint64_t float_clamp(const struct ir_opcode *opcode, struct float_format format, uint64_t bits);
/* min or max. */
uint64_t float_extremum(struct float_format format, bool maximum, uint64_t a, uint64_t b);

static inline float as_f32(uint64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float value;
    memcpy(&value, &narrow, sizeof value);
    return value;
}

static inline double as_f64(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t f64_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
