#include "sass/floats.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct layout {
    int exponent_bits, fraction_bits;
} layouts[] = {[SASS_F32] = {8, 23}, [SASS_F64_HIGH] = {11, 20}, [SASS_F16] = {5, 10}, [SASS_BF16] = {8, 7}};

/* nvdisasm changes its notation here. */
static const double LEAST_SCIENTIFIC = 1e9;

static int least_exponent(struct layout layout)
{
    return 2 - (1 << (layout.exponent_bits - 1));
}

static uint32_t infinity_bits(struct layout layout)
{
    return ((1U << layout.exponent_bits) - 1) << layout.fraction_bits;
}

struct sass_operand sass_float(double value)
{
    struct sass_operand operand = {.kind = SASS_FLOAT, .flags = SASS_FROM_DOUBLE};
    memcpy(&operand.value, &value, sizeof value);
    return operand;
}

bool sass_float_narrow(int64_t double_bits, enum sass_float_format format, int64_t *bits)
{
    struct layout layout = layouts[format];
    double value;
    memcpy(&value, &double_bits, sizeof value);
    *bits = (int64_t)(double_bits < 0) << (layout.exponent_bits + layout.fraction_bits);
    if (!isfinite(value)) {
        int64_t payload = double_bits & (SASS_DOUBLE_QUIET - 1), quiet = 1 << (layout.fraction_bits - 1);
        *bits |= infinity_bits(layout) | (double_bits & SASS_DOUBLE_QUIET ? quiet : 0) | payload;
        return payload < quiet;
    }
    int least = least_exponent(layout), exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
    double units = ldexp(fabs(value), layout.fraction_bits - exponent), rounded = units - remainder(units, 1);
    int64_t magnitude = ((int64_t)(exponent - least) << layout.fraction_bits) + (int64_t)rounded;
    *bits |= magnitude;
    return magnitude < infinity_bits(layout) && (format != SASS_F64_HIGH || rounded == units);
}

/* glibc's C locale is a constant, so this cannot fail. Gives the locale to go back to. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous)
{
    freelocale(uselocale(previous));
}

char *sass_float_print(char *out, uint32_t bits, enum sass_float_format format)
{
    struct layout layout = layouts[format];
    uint32_t sign = 1U << (layout.exponent_bits + layout.fraction_bits), magnitude = bits & (sign - 1);
    uint32_t one = 1U << layout.fraction_bits, fraction = bits & (one - 1), quiet = one / 2;
    if (magnitude == 0)
        return stpcpy(out, bits & sign ? "-0.0" : "0");
    if (magnitude >= infinity_bits(layout)) {
        *out++ = bits & sign ? '-' : '+';
        out = stpcpy(out, !fraction ? "INF" : fraction & quiet ? "QNAN" : "SNAN");
        return fraction & ~quiet ? out + sprintf(out, "(0x%x)", fraction & ~quiet) : out;
    }
    int biased = (int)(magnitude >> layout.fraction_bits);
    double value = ldexp(biased ? one + fraction : fraction,
                         least_exponent(layout) + (biased ? biased - 1 : 0) - layout.fraction_bits);
    locale_t previous = enter_c_locale();
    out +=
        snprintf(out, SASS_FLOAT_TEXT_SIZE, value < LEAST_SCIENTIFIC ? "%.20g" : "%.20e", bits & sign ? -value : value);
    leave_c_locale(previous);
    return out;
}

double sass_float_read(const char *text, char **end)
{
    locale_t previous = enter_c_locale();
    double value = strtod(text, end);
    leave_c_locale(previous);
    return value;
}
