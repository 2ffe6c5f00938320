#include "machine/soft_float.h"

#include "base/numbers.h"

static const struct real not_a_number = {.kind = REAL_NAN};

static struct real special(enum real_kind kind, bool negative)
{
    return (struct real){.kind = (uint8_t)kind, .negative = negative};
}

static struct real finite_or_zero(uint128 significand, int exponent, bool negative)
{
    return (struct real){significand, exponent, significand ? REAL_FINITE : REAL_ZERO, negative};
}

static int top_bit(uint128 value)
{
    uint64_t high = (uint64_t)(value >> 64);
    return high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll((uint64_t)value);
}

/* The same value, with the top bit of its significand moved up to `bit`. */
static struct real widened(struct real a, int bit)
{
    int shift = bit - top_bit(a.significand);
    a.significand <<= shift;
    a.exponent -= shift;
    return a;
}

/* Bits shifted out leave their trace in the lowest one. */
static uint128 shift_right_sticky(uint128 value, int shift)
{
    if (shift >= 128)
        return value != 0;
    return value >> shift | ((value & (((uint128)1 << shift) - 1)) != 0);
}

static int smallest_normal_exponent(struct float_format format)
{
    return 2 - (1 << (format.exponent_bits - 1));
}

struct real real_from_float(struct float_format format, uint64_t bits)
{
    bool negative = bits & float_sign(format);
    uint64_t magnitude = float_magnitude(format, bits);
    if (magnitude > float_largest(format))
        return special(float_is_nan(format, bits) ? REAL_NAN : REAL_INFINITE, negative);
    /* Subnormals share the scale of the first normal binade. */
    uint64_t binade = MAX(magnitude >> format.fraction_bits, 1) - 1;
    return finite_or_zero(magnitude - (binade << format.fraction_bits),
                          (int)binade + smallest_normal_exponent(format) - format.fraction_bits, negative);
}

struct real real_from_integer(uint64_t magnitude, bool negative)
{
    return finite_or_zero(magnitude, 0, negative);
}

static struct real add_finite(struct real a, struct real b, enum rounding rounding)
{
    /* A product has at most 106 bits, so 20 spare ones lie beneath it, and the sticky bit stays clear of rounding. */
    a = widened(a, 126);
    b = widened(b, 126);
    if (a.exponent < b.exponent || (a.exponent == b.exponent && a.significand < b.significand)) {
        struct real larger = b;
        b = a;
        a = larger;
    }
    uint128 smaller = shift_right_sticky(b.significand, a.exponent - b.exponent);
    a.significand = a.negative == b.negative ? a.significand + smaller : a.significand - smaller;
    return a.significand ? a : special(REAL_ZERO, rounding == ROUND_DOWN);
}

struct real real_add(struct real a, struct real b, enum rounding rounding)
{
    if (a.kind == REAL_FINITE && b.kind == REAL_FINITE)
        return add_finite(a, b, rounding);
    if (a.kind == b.kind && a.negative != b.negative)
        return a.kind == REAL_ZERO ? special(REAL_ZERO, rounding == ROUND_DOWN) : not_a_number;
    return a.kind > b.kind ? a : b;
}

struct real real_multiply(struct real a, struct real b)
{
    bool negative = a.negative != b.negative;
    enum real_kind greater = MAX(a.kind, b.kind);
    if (greater <= REAL_FINITE)
        return finite_or_zero(a.significand * b.significand, a.exponent + b.exponent, negative);
    return MIN(a.kind, b.kind) == REAL_ZERO ? not_a_number : special(greater, negative);
}

struct real real_divide(struct real a, struct real b)
{
    bool negative = a.negative != b.negative;
    if (a.kind == REAL_FINITE && b.kind == REAL_FINITE) {
        a = widened(a, 126);
        b = widened(b, 63);
        uint128 quotient = a.significand / b.significand;
        return finite_or_zero(quotient | (quotient * b.significand != a.significand), a.exponent - b.exponent,
                              negative);
    }
    if (a.kind == b.kind || MAX(a.kind, b.kind) == REAL_NAN)
        return not_a_number;
    return special(a.kind > b.kind ? REAL_INFINITE : REAL_ZERO, negative);
}

struct real real_square_root(struct real a)
{
    if (a.negative && a.kind != REAL_ZERO)
        return not_a_number;
    if (a.kind != REAL_FINITE)
        return a;
    a = widened(a, 124);
    if (a.exponent % 2)
        a = widened(a, 125);
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 62; bit; bit >>= 1)
        if ((uint128)(root | bit) * (root | bit) <= a.significand)
            root |= bit;
    return finite_or_zero(root | ((uint128)root * root != a.significand), a.exponent / 2, false);
}

static bool rounds_outward(enum rounding rounding, bool negative)
{
    return rounding == (negative ? ROUND_DOWN : ROUND_UP);
}

/* The magnitude as a whole number of units of 2^exponent. It must fit 126 bits. */
static uint128 in_units(struct real a, int exponent, enum rounding rounding)
{
    int shift = exponent - a.exponent - 2;
    uint128 quarters = shift < 0 ? a.significand << -shift : shift_right_sticky(a.significand, shift);
    if (rounding == ROUND_NEAREST_EVEN)
        return (quarters + 1 + (quarters >> 2 & 1)) >> 2;
    return (quarters + (rounds_outward(rounding, a.negative) ? 3 : 0)) >> 2;
}

struct real real_round_to_integer(struct real a, enum rounding rounding)
{
    return a.kind == REAL_FINITE && a.exponent < 0 ? finite_or_zero(in_units(a, 0, rounding), 0, a.negative) : a;
}

bool real_is_tiny(struct real a, struct float_format format, enum rounding rounding)
{
    if (a.kind != REAL_FINITE)
        return false;
    int unit = a.exponent + top_bit(a.significand) - format.fraction_bits;
    return unit + top_bit(in_units(a, unit, rounding)) < smallest_normal_exponent(format);
}

uint64_t real_to_float(struct real a, struct float_format format, enum rounding rounding)
{
    if (a.kind == REAL_NAN)
        return float_nan(format);
    uint64_t sign = a.negative ? float_sign(format) : 0;
    uint64_t beyond = float_largest(format) + !format.lacks_infinity;
    if (a.kind != REAL_FINITE)
        return sign | (a.kind == REAL_ZERO ? 0 : beyond);

    int lowest = smallest_normal_exponent(format);
    int exponent = MAX(a.exponent + top_bit(a.significand), lowest);
    /* The leading bit, and a carry out of the rounding, both add into the exponent field. */
    uint128 magnitude =
        ((uint128)(exponent - lowest) << format.fraction_bits) + in_units(a, exponent - format.fraction_bits, rounding);
    if (magnitude <= float_largest(format))
        return sign | (uint64_t)magnitude;
    return sign |
           (rounding == ROUND_NEAREST_EVEN || rounds_outward(rounding, a.negative) ? beyond : float_largest(format));
}
