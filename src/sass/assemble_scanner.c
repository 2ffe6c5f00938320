#include "sass/assemble_scanner.h"

#include "sass/program_words.h"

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
    for (char *at = text; (at = strpbrk(at, "/\""));) {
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

char scan_peek(struct scanner *scanner)
{
    while (*scanner->at == ' ' || *scanner->at == '\t' || (*scanner->at == '\n' && scanner->across_lines))
        scanner->at++;
    return *scanner->at;
}

bool scan_accept(struct scanner *scanner, char c)
{
    bool found = scan_peek(scanner) == c;
    scanner->at += found;
    return found;
}

struct span scan_name(struct scanner *scanner)
{
    scan_peek(scanner);
    struct span name = {scanner->at, 0};
    while (sass_is_name_character(name.bytes[name.length]))
        name.length++;
    scanner->at += name.length;
    return name;
}

bool span_is(struct span span, const char *word)
{
    return *span.bytes == *word && strncmp(span.bytes, word, span.length) == 0 && !word[span.length];
}

bool scan_accept_word(struct scanner *scanner, const char *word)
{
    struct span name = scan_name(scanner);
    if (!span_is(name, word))
        scanner->at = name.bytes;
    return scanner->at != name.bytes;
}

bool scan_expect(struct scanner *scanner, char c)
{
    return scan_accept(scanner, c) || scan_fail_expecting(scanner, (char[]){'\'', c, '\'', 0});
}

bool scan_expect_name(struct scanner *scanner, const char *what, struct span *name)
{
    *name = scan_name(scanner);
    return name->length || scan_fail_expecting(scanner, what);
}

static unsigned digit_value(char c)
{
    return c >= '0' && c <= '9' ? c - '0' : (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

bool scan_expect_wide(struct scanner *scanner, const char *what, uint64_t most, uint64_t *value)
{
    struct span word = scan_name(scanner);
    bool hexadecimal = word.length > 2 && word.bytes[0] == '0' && (word.bytes[1] | 0x20) == 'x', overflow = false;
    unsigned base = hexadecimal ? 16 : 10;
    size_t at = hexadecimal ? 2 : 0;
    for (*value = 0; at < word.length && digit_value(word.bytes[at]) < base; at++)
        overflow |= __builtin_mul_overflow(*value, base, value) ||
                    __builtin_add_overflow(*value, digit_value(word.bytes[at]), value);
    if (!word.length || at < word.length) {
        scanner->at = word.bytes;
        return scan_fail_expecting(scanner, what);
    }
    return (!overflow && *value <= most) ||
           scan_fail(scanner, word.bytes, "%.*s is out of range: %s is at most %" PRIu64, SPAN_ARGUMENTS(word), what,
                     most);
}

bool scan_expect_number(struct scanner *scanner, const char *what, uint32_t most, uint32_t *value)
{
    uint64_t wide;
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
        if (*at == '\\' && (digit_value(at[1]) > 15 || digit_value(at[2]) > 15))
            return scan_fail(scanner, at,
                             "a backslash takes two hexadecimal digits; write \\5c for the backslash itself");
        *copy++ = *at == '\\' ? (char)(digit_value(at[1]) << 4 | digit_value(at[2])) : *at;
    }
    return scan_expect(scanner, '"');
}
