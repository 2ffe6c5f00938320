#include "data/element.h"

#include "base/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct element_type element_types[] = {
    {"u8", NULL, "|u1", ELEMENT_UNSIGNED, 1, 0},  {"s8", "i8", "|i1", ELEMENT_SIGNED, 1, 0},
    {"u16", NULL, "<u2", ELEMENT_UNSIGNED, 2, 0}, {"s16", "i16", "<i2", ELEMENT_SIGNED, 2, 0},
    {"u32", NULL, "<u4", ELEMENT_UNSIGNED, 4, 0}, {"s32", "i32", "<i4", ELEMENT_SIGNED, 4, 0},
    {"u64", NULL, "<u8", ELEMENT_UNSIGNED, 8, 0}, {"s64", "i64", "<i8", ELEMENT_SIGNED, 8, 0},
    {"f16", NULL, "<f2", ELEMENT_FLOAT, 2, 10},   {"bf16", NULL, "<u2", ELEMENT_FLOAT, 2, 7},
    {"f32", NULL, "<f4", ELEMENT_FLOAT, 4, 23},   {"f64", NULL, "<f8", ELEMENT_FLOAT, 8, 52},
};

const struct element_type *element_type_find(const char *name)
{
    for (const struct element_type *type = element_types; type < element_types + ELEMENT_TYPE_COUNT; type++)
        if (strcmp(type->name, name) == 0 || (type->alias && strcmp(type->alias, name) == 0))
            return type;
    return NULL;
}

/* ---- Floats of any width ---- */

static uint64_t sign_bit(const struct element_type *type)
{
    return UINT64_C(1) << (type->size * 8 - 1);
}

static uint64_t float_one_place(const struct element_type *type)
{
    return UINT64_C(1) << type->fraction_bits;
}

static uint64_t float_infinity(const struct element_type *type)
{
    return sign_bit(type) - float_one_place(type);
}

/* The power of two of the least normal value. */
static int least_exponent(const struct element_type *type)
{
    return 1 - (int)(float_infinity(type) >> (type->fraction_bits + 1));
}

uint64_t element_from_double(const struct element_type *type, double number)
{
    uint64_t sign = signbit(number) ? sign_bit(type) : 0;
    if (isnan(number))
        return sign | float_infinity(type) | float_one_place(type) / 2;
    if (isinf(number))
        return sign | float_infinity(type);
    int least = least_exponent(type);
    int exponent = number == 0 ? least : MAX(ilogb(number), least);
    uint64_t significand = (uint64_t)nearbyint(ldexp(fabs(number), (int)type->fraction_bits - exponent));
    /* The significand's leading one adds itself to the exponent field, as does a carry from rounding. */
    uint64_t magnitude = ((uint64_t)(exponent - least) << type->fraction_bits) + significand;
    return sign | MIN(magnitude, float_infinity(type));
}

static double float_to_double(const struct element_type *type, uint64_t value)
{
    uint64_t magnitude = value & ~sign_bit(type);
    if (magnitude > float_infinity(type))
        return NAN;
    uint64_t above_least = MAX(magnitude >> type->fraction_bits, 1) - 1;
    double number = magnitude == float_infinity(type)
                        ? INFINITY
                        : ldexp((double)(magnitude - (above_least << type->fraction_bits)),
                                (int)above_least + least_exponent(type) - (int)type->fraction_bits);
    return value & sign_bit(type) ? -number : number;
}

static double strtod_rounding(const char *text, char **end, int mode)
{
    int old_mode = fegetround();
    fesetround(mode);
    double number = strtod(text, end);
    fesetround(old_mode);
    return number;
}

static uint64_t float_from_text(const struct element_type *type, const char *text, char **end)
{
    if (type->size == sizeof(double))
        return element_from_double(type, strtod(text, end));
    if (type->size == sizeof(float))
        return element_from_double(type, strtof(text, end));
    /* Of the doubles on either side, the odd one cannot be mistaken for a tie by the second rounding. */
    double below = strtod_rounding(text, end, FE_DOWNWARD);
    uint64_t bits;
    memcpy(&bits, &below, sizeof bits);
    return element_from_double(type, bits & 1 ? below : strtod_rounding(text, end, FE_UPWARD));
}

/* ---- Parsing ---- */

static const char hexadecimal_digits[] = "0123456789abcdefABCDEF";

static bool is_ptx_float(const struct element_type *type, const char *text)
{
    size_t digits = type->size * 2;
    return type->size >= 4 && text[0] == '0' && tolower((unsigned char)text[1]) == (type->size == 4 ? 'f' : 'd') &&
           strspn(text + 2, hexadecimal_digits) == digits && !text[2 + digits];
}

static ptxl_status parse_float(const struct element_type *type, const char *text, uint64_t *value,
                               struct diagnostic *diagnostic)
{
    if (is_ptx_float(type, text)) {
        *value = strtoull(text + 2, NULL, 16);
        return PTXL_OK;
    }
    char *end;
    *value = float_from_text(type, text, &end);
    if (end == text || *end)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "'%s' is not a number%s", text,
                    *end == ',' ? "; write decimals with a point" : "");
    if ((*value & ~sign_bit(type)) == float_infinity(type) && !strcasestr(text, "inf")) {
        char largest[ELEMENT_TEXT_SIZE];
        element_format(type, float_infinity(type) - 1, largest);
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s is out of range for %s, whose largest value is %s", text,
                    type->name, largest);
    }
    return PTXL_OK;
}

/* integer = ["+" | "-"] (decimal digits | "0x" hexadecimal digits). Gives 0 for other text. */
static int integer_base(const char *text, const char **digits)
{
    text += text[0] == '-' || text[0] == '+';
    bool hexadecimal = strncasecmp(text, "0x", 2) == 0;
    *digits = text += hexadecimal ? 2 : 0;
    if (!*text || text[strspn(text, hexadecimal ? hexadecimal_digits : "0123456789")])
        return 0;
    return hexadecimal ? 16 : 10;
}

bool element_is_integer(const char *text)
{
    const char *digits;
    return integer_base(text, &digits) != 0;
}

static ptxl_status parse_integer(const struct element_type *type, const char *text, uint64_t *value,
                                 struct diagnostic *diagnostic)
{
    const char *digits;
    int base = integer_base(text, &digits);
    if (!base)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "'%s' is not an integer", text);

    bool negative = text[0] == '-';
    uint64_t mask = sign_bit(type) | (sign_bit(type) - 1);
    uint64_t most = type->kind == ELEMENT_SIGNED ? mask / 2 : mask;
    uint64_t most_negative = mask - most;
    errno = 0;
    uint64_t magnitude = strtoull(digits, NULL, base);
    if (errno == ERANGE || magnitude > (negative ? most_negative : most))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s is out of range for %s, which holds %s%" PRIu64 " to %" PRIu64,
                    text, type->name, most_negative ? "-" : "", most_negative, most);
    *value = (negative ? -magnitude : magnitude) & mask;
    return PTXL_OK;
}

ptxl_status element_parse(const struct element_type *type, const char *text, uint64_t *value,
                          struct diagnostic *diagnostic)
{
    return (type->kind == ELEMENT_FLOAT ? parse_float : parse_integer)(type, text, value, diagnostic);
}

/* ---- Printing ---- */

static bool round_trips(const struct element_type *type, uint64_t value, double number, int digits, char *text)
{
    snprintf(text, ELEMENT_TEXT_SIZE, "%.*g", digits, number);
    return float_from_text(type, text, NULL) == value;
}

/* Values lie twice as far apart beyond a power of two, so the farther decimal may serve where the nearer does not. */
static bool round_trips_outward(const struct element_type *type, uint64_t value, double number, int digits, char *text)
{
    if (value % float_one_place(type))
        return false;
    int old_mode = fegetround();
    fesetround(number < 0 ? FE_DOWNWARD : FE_UPWARD);
    snprintf(text, ELEMENT_TEXT_SIZE, "%.*g", digits, number);
    fesetround(old_mode);
    return float_from_text(type, text, NULL) == value;
}

static size_t format_float(const struct element_type *type, uint64_t value, char *text)
{
    double number = float_to_double(type, value);
    if (!isfinite(number) || (fabs(number) < 1e16 && number == trunc(number)))
        return (size_t)snprintf(text, ELEMENT_TEXT_SIZE, "%.0f", number);
    /* Any decimal of this many digits survives a normal value, so a shorter one shows as dropped trailing zeros. */
    int digits = value & float_infinity(type) ? (int)(type->fraction_bits * 0.30103) : 1;
    while (!round_trips(type, value, number, digits, text) && !round_trips_outward(type, value, number, digits, text))
        digits++;
    return strlen(text);
}

size_t element_format(const struct element_type *type, uint64_t value, char text[ELEMENT_TEXT_SIZE])
{
    if (type->kind == ELEMENT_FLOAT)
        return format_float(type, value, text);
    bool negative = type->kind == ELEMENT_SIGNED && (value & sign_bit(type));
    return (size_t)snprintf(text, ELEMENT_TEXT_SIZE, "%s%" PRIu64, negative ? "-" : "",
                            negative ? sign_bit(type) * 2 - value : value);
}
