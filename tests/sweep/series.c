#include "series.h"

#include "machine/arithmetic_parts.h"

static uint64_t below(struct random *random, uint64_t limit)
{
    return random_next(random) % limit;
}

static struct stream stream_of(struct random *random, uint64_t base, uint64_t mask)
{
    return (struct stream){base, mask, random_next(random) | 1};
}

struct series series_of_words(unsigned index, unsigned count)
{
    uint64_t share = (UINT64_C(1) << 32) / count;
    return (struct series){.a = {index * share, share - 1, 0x9e3779b9}};
}

/* ---- Integers ---- */

static uint64_t mask_of_any_length(struct random *random, unsigned bits)
{
    return low_bits(UINT64_MAX, 1 + (unsigned)below(random, bits));
}

/* Magnitudes of every length and either sign, or a dividend that lies within a few units of a multiple. */
static struct series integer_pair(struct random *random, unsigned bits)
{
    uint64_t a_sign = below(random, 2) ? UINT64_MAX : 0, b_sign = below(random, 2) ? UINT64_MAX : 0;
    uint64_t a_mask = mask_of_any_length(random, bits), b_mask = mask_of_any_length(random, bits);
    if (below(random, 2))
        return (struct series){stream_of(random, a_sign, a_mask), stream_of(random, b_sign, b_mask)};
    uint64_t divisor = (random_next(random) & b_mask) | (b_mask - b_mask / 2);
    uint64_t multiple = low_bits(random_next(random), bits) / divisor * divisor;
    return (struct series){stream_of(random, (multiple - below(random, 2)) ^ a_sign, 3),
                           stream_of(random, b_sign && below(random, 2) ? -divisor : divisor, 0)};
}

/* ---- Floats ---- */

static uint64_t fraction_mask(struct float_format format)
{
    return float_smallest_normal(format) - 1;
}

/* Keeps the fraction, and varies the sign and the exponent: over its whole range, or near 1, or at one end. */
static struct stream at_any_scale(struct random *random, struct float_format format, uint64_t bits)
{
    uint64_t fraction = bits & fraction_mask(format), few = 31 * float_smallest_normal(format) | float_sign(format);
    switch (below(random, 6)) {
    case 0: return stream_of(random, fraction, few);
    case 1: return stream_of(random, fraction | float_infinity(format), few);
    case 2: return stream_of(random, fraction | float_one(format), float_infinity(format) | float_sign(format));
    default: return stream_of(random, fraction | float_one(format), few);
    }
}

/* A fraction that is random, or zero or all ones but for a few bits at one end. */
static struct stream any_float(struct random *random, struct float_format format)
{
    struct stream stream = at_any_scale(random, format, below(random, 2) ? UINT64_MAX : 0);
    uint64_t few = (UINT64_C(1) << below(random, 8)) - 1;
    switch (below(random, 5)) {
    case 0: break;
    case 1: stream.mask |= few; break;
    case 2: stream.mask |= few << (format.fraction_bits - 7); break;
    default: stream.mask |= fraction_mask(format);
    }
    return stream;
}

static uint64_t float_of(struct float_format format, uint64_t integer)
{
    return real_to_float(real_from_integer(integer, false), format, ROUND_NEAREST_EVEN);
}

/* The width of a result that is a float, or of one that lies halfway between two. */
static unsigned result_width(struct random *random, struct float_format format)
{
    return format.fraction_bits + 1U + (below(random, 4) != 0);
}

/* A small number, more often tiny than not. */
static uint64_t near_miss(struct random *random)
{
    return random_next(random) & mask_of_any_length(random, 16);
}

/* Solves quotient * divisor = dividend * 2^width + miss in integers, for a small odd miss. */
static struct series hard_division(struct random *random, struct float_format format)
{
    unsigned width = result_width(random, format);
    uint64_t divisor = (random_next(random) & fraction_mask(format)) | float_smallest_normal(format) | 1;
    uint64_t inverse = divisor;
    for (int round = 0; round < 5; round++)
        inverse *= 2 - divisor * inverse;
    uint64_t quotient = low_bits((near_miss(random) | 1) * inverse, width);
    if (!(quotient >> (width - 1)))
        quotient = low_bits(-quotient, width);
    uint64_t dividend = (uint64_t)(((uint128)quotient * divisor + ((uint128)1 << (width - 1))) >> width);
    struct stream a = at_any_scale(random, format, float_of(format, dividend));
    return (struct series){a, at_any_scale(random, format, divisor)};
}

/* Finds, a bit at a time, a root whose square misses a float by a small amount that is 1 modulo 8. */
static struct stream hard_square(struct random *random, struct float_format format)
{
    unsigned width = result_width(random, format);
    uint64_t miss = 1 + 8 * (below(random, 2) ? near_miss(random) : -near_miss(random)), root = 1;
    for (unsigned bit = 3; bit <= width; bit++)
        root += ((root * root - miss) >> bit & 1) << (bit - 1);
    if (!(root >> (width - 1)))
        root = low_bits(-root, width);
    uint64_t square = (uint64_t)(((uint128)root * root + ((uint128)1 << width)) >> (width + 1));
    return at_any_scale(random, format, float_of(format, square));
}

struct series series_for_division(struct random *random, enum ir_type type)
{
    if (!ir_is_float(type))
        return integer_pair(random, ir_types[type].bits);
    if (below(random, 2))
        return hard_division(random, format_of(type));
    struct stream a = any_float(random, format_of(type));
    return (struct series){a, any_float(random, format_of(type))};
}

struct series series_for_reciprocal(struct random *random, enum ir_type type)
{
    return (struct series){.a = any_float(random, format_of(type))};
}

struct series series_for_root(struct random *random, enum ir_type type)
{
    struct series series = {.a = (below(random, 2) ? hard_square : any_float)(random, format_of(type))};
    if (below(random, 8))
        series.a.mask &= ~float_sign(format_of(type));
    return series;
}
