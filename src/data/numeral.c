#include "data/numeral.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LENGTH = 400 };

static size_t match(const char *at, const char *end, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(end - at) >= length && memcmp(at, word, length) == 0 ? length : 0;
}

/* The length of a separator that has exactly three digits after it, or 0. */
static size_t group_mark(const char *at, const char *end, enum numeral_style style)
{
    size_t length = match(at, end, style == STYLE_POINT ? "," : ".") + match(at, end, " ") + match(at, end, "'") +
                    match(at, end, "\u00a0") + match(at, end, "\u202f") + match(at, end, "\u2019");
    size_t digits = 0;
    while (length && at + length + digits < end && isdigit((unsigned char)at[length + digits]))
        digits++;
    return digits == 3 ? length : 0;
}

bool numeral_read(const char *text, size_t length, enum numeral_style style, double *value)
{
    char plain[1 + MAX_LENGTH + 1], *out = plain; /* A sign is added where there is none. */
    const char *end = text + length;
    if (length == 0 || length > MAX_LENGTH)
        return false;
    size_t minus = match(text, end, "\u2212") + match(text, end, "-");
    text += minus ? minus : *text == '+';
    *out++ = minus ? '-' : '+';

    const char *first = text;
    while (text < end && isdigit((unsigned char)*text))
        *out++ = *text++;
    bool may_have_groups = text > first && text - first <= 3 && *first != '0';
    for (size_t mark; may_have_groups && (mark = group_mark(text, end, style)); text += mark + 3)
        out = mempcpy(out, text + mark, 3);
    if (text < end && *text == (style == STYLE_POINT ? '.' : ',')) {
        *out++ = '.';
        text++;
    }
    for (; text < end; text++) {
        if (*text == '.' || (*text | 0x20) == 'x' || *text == '(')
            return false;
        *out++ = *text;
    }
    *out = '\0';
    char *stop;
    *value = strtod(plain, &stop);
    return stop == out;
}
