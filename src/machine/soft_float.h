/* Binary floating point of any width, in integer arithmetic, so that no result depends on the host's rounding mode. */
#ifndef PTXLAB_MACHINE_SOFT_FLOAT_H
#define PTXLAB_MACHINE_SOFT_FLOAT_H

#include <stdbool.h>
#include <stdint.h>

typedef unsigned __int128 uint128;

struct float_format {
    uint8_t exponent_bits;
    uint8_t fraction_bits;
    bool lacks_infinity; /* The top exponent holds numbers too, and only all ones is NaN. */
};

enum rounding { ROUND_NEAREST_EVEN, ROUND_TOWARD_ZERO, ROUND_DOWN, ROUND_UP };

enum real_kind { REAL_ZERO, REAL_FINITE, REAL_INFINITE, REAL_NAN };

/* significand * 2^exponent, not yet rounded. If the true value has more bits, the lowest one is set to say so; it
 * then lies well below the last place of every format. */
struct real {
    uint128 significand;
    int exponent;
    uint8_t kind; /* enum real_kind */
    bool negative;
};

static inline uint64_t float_sign(struct float_format format)
{
    return UINT64_C(1) << (format.exponent_bits + format.fraction_bits);
}

static inline uint64_t float_magnitude(struct float_format format, uint64_t bits)
{
    return bits & (float_sign(format) - 1);
}

static inline uint64_t float_smallest_normal(struct float_format format)
{
    return UINT64_C(1) << format.fraction_bits;
}

static inline uint64_t float_one(struct float_format format)
{
    return float_sign(format) / 2 - float_smallest_normal(format);
}

static inline uint64_t float_infinity(struct float_format format)
{
    return float_sign(format) - float_smallest_normal(format);
}

static inline uint64_t float_largest(struct float_format format)
{
    return format.lacks_infinity ? float_sign(format) - 2 : float_infinity(format) - 1;
}

/* PTX's canonical NaN. */
static inline uint64_t float_nan(struct float_format format)
{
    return float_sign(format) - 1;
}

static inline bool float_is_nan(struct float_format format, uint64_t bits)
{
    return float_magnitude(format, bits) > float_largest(format) + !format.lacks_infinity;
}

/* A subnormal becomes a zero of its sign. */
static inline uint64_t float_flush(struct float_format format, uint64_t bits)
{
    return float_magnitude(format, bits) < float_smallest_normal(format) ? bits & float_sign(format) : bits;
}

struct real real_from_float(struct float_format format, uint64_t bits);
struct real real_from_integer(uint64_t magnitude, bool negative);

/* Operands come from the two functions above, though either term of a sum may also be a product. The rounding decides
 * the sign of a sum that cancels. */
struct real real_add(struct real a, struct real b, enum rounding rounding);
struct real real_multiply(struct real a, struct real b);
struct real real_divide(struct real a, struct real b);
struct real real_square_root(struct real a);
struct real real_round_to_integer(struct real a, enum rounding rounding);

/* Whether the value would lie below the format's normal range if rounded with no bound on the exponent. */
bool real_is_tiny(struct real a, struct float_format format, enum rounding rounding);

/* A format that lacks infinity gives its largest number instead. */
uint64_t real_to_float(struct real a, struct float_format format, enum rounding rounding);

#endif
