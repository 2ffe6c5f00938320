#include "sass/assemble_scanner.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void scan_locate(const struct scanner *scanner, const char *place, struct diagnostic *diagnostic)
{
    const char *line = scanner->start;
    diagnostic->line = 1;
    for (const char *end; (end = memchr(line, '\n', (size_t)(place - line))); line = end + 1)
        diagnostic->line++;
    diagnostic->column = (uint32_t)(place - line) + 1;
}

bool scan_fail(struct scanner *scanner, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(scanner->diagnostic->message, sizeof scanner->diagnostic->message, format, arguments);
    va_end(arguments);
    scanner->diagnostic->status = PTXL_ERROR_INPUT;
    scan_locate(scanner, place, scanner->diagnostic);
    return false;
}

bool scan_fail_memory(struct scanner *scanner)
{
    fail_memory(scanner->diagnostic);
    return false;
}

bool scan_fail_expecting(struct scanner *scanner, const char *what)
{
    struct span found = scan_name(scanner);
    unsigned char c = (unsigned char)*found.bytes;
    if (!c || c == '\n')
        return scan_fail(scanner, found.bytes, "expected %s, found the end of the line", what);
    if (c < ' ' || c > '~')
        return scan_fail(scanner, found.bytes, "expected %s, found the byte 0x%02x", what, c);
    found.length += !found.length;
    return scan_fail(scanner, found.bytes, "expected %s, found '%.*s'", what, SPAN_ARGUMENTS(found));
}

bool scan_blank_comments(struct scanner *scanner, char *text, size_t size)
{
    if (strlen(text) != size)
        return scan_fail(scanner, text + strlen(text), "this is not text: it holds a zero byte");
    char *slash = strchr(text, '/');
    for (char *at = text; slash && (slash >= at || (slash = strchr(at, '/')));) {
        char *quote = memchr(at, '"', (size_t)(slash - at));
        at = quote ? quote : slash;
        if (*at == '"') {
            at += 1 + strcspn(at + 1, "\"\n");
            at += *at == '"';
            continue;
        }
        char *end = at[1] == '/' ? strchrnul(at, '\n') : at[1] == '*' ? strstr(at + 2, "*/") : at;
        if (!end)
            return scan_fail(scanner, at, "this comment never ends");
        if (end == at)
            at++;
        for (end += *end == '*' ? 2 : 0; at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
    return true;
}

bool scan_accept_word(struct scanner *scanner, const char *word)
{
    struct span name = scan_name(scanner);
    if (!span_is(name, word))
        scanner->at = name.bytes;
    return scanner->at != name.bytes;
}

bool scan_expect_name(struct scanner *scanner, const char *what, struct span *name)
{
    *name = scan_name(scanner);
    return name->length || scan_fail_expecting(scanner, what);
}

bool scan_expect_wide(struct scanner *scanner, const char *what, uint64_t most, uint64_t *value)
{
    bool hexadecimal = scan_peek(scanner) == '0' && (scanner->at[1] | 0x20) == 'x', overflow = false;
    const char *start = scanner->at, *digits = hexadecimal ? start + 2 : start, *at = digits;
    uint64_t number = 0;
    for (unsigned base = hexadecimal ? 16 : 10, digit; (digit = scan_digit_value(*at)) < base; at++) {
        overflow |= __builtin_mul_overflow(number, base, &number);
        overflow |= __builtin_add_overflow(number, digit, &number);
    }
    *value = number;
    if (at == digits || sass_is_name_character(*at))
        return scan_fail_expecting(scanner, what);
    scanner->at = at;
    return (!overflow && number <= most) || scan_fail(scanner, start, "%.*s is out of range: %s is at most %" PRIu64,
                                                      (int)MIN(at - start, 80), start, what, most);
}

bool scan_expect_number(struct scanner *scanner, const char *what, uint32_t most, uint32_t *value)
{
    uint64_t wide = scan_digit_value(*scanner->at);
    if (wide <= MIN(most, 9) && !sass_is_name_character(scanner->at[1])) { /* As most in a control code are. */
        scanner->at++;
        *value = (uint32_t)wide;
        return true;
    }
    bool sound = scan_expect_wide(scanner, what, most, &wide);
    *value = (uint32_t)wide;
    return sound;
}

bool scan_expect_string(struct scanner *scanner, struct arena *arena, const char **string)
{
    if (!scan_expect(scanner, '"'))
        return false;
    const char *end = scanner->at + strcspn(scanner->at, "\"\n");
    char *copy = ARENA_NEW(arena, char, (size_t)(end - scanner->at) + 1);
    if (!(*string = copy))
        return scan_fail_memory(scanner);
    for (const char *at; (at = scanner->at) < end; scanner->at += *at == '\\' ? 3 : 1) {
        if (*at == '\\' && (scan_digit_value(at[1]) > 15 || scan_digit_value(at[2]) > 15))
            return scan_fail(scanner, at,
                             "a backslash takes two hexadecimal digits; write \\5c for the backslash itself");
        *copy++ = *at == '\\' ? (char)(scan_digit_value(at[1]) << 4 | scan_digit_value(at[2])) : *at;
    }
    return scan_expect(scanner, '"');
}
