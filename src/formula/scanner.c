#include "formula/scanner.h"

#include "base/numbers.h"
#include "base/text.h"

#include <string.h>

/* What a formula copied from a document has in place of ASCII. */
static const struct look_alike {
    const char *utf8, *ascii;
} look_alikes[] = {{"\u00a0", " "}, {"\u2212", "-"}, {"\u2013", "-"},  {"\u00d7", "*"},  {"\u00b7", "*"},
                   {"\u00f7", "/"}, {"\ufeff", " "}, {"\u2264", "<="}, {"\u2265", ">="}, {"\u2260", "!="}};

static const struct look_alike *look_alike_at(const char *at)
{
    for (size_t i = 0; *at & 0x80 && i < COUNT_OF(look_alikes); i++)
        if (begins_with(at, look_alikes[i].utf8))
            return &look_alikes[i];
    return NULL;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool starts_name(const char *at)
{
    return *at == '_' || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') || (*at & 0x80 && !look_alike_at(at));
}

static const char *skip_space(const char *at)
{
    for (;;) {
        const struct look_alike *alike = look_alike_at(at);
        if (*at == ' ' || *at == '\t' || *at == '\f')
            at++;
        else if (alike && alike->ascii[0] == ' ')
            at += strlen(alike->utf8);
        else
            return at;
    }
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at) || (*at == '_' && is_digit(at[-1]) && is_digit(at[1])))
        at++;
    return at;
}

static const char *skip_number(const char *at)
{
    at = skip_digits(at);
    if (*at == '.')
        at = skip_digits(at + 1);
    if ((*at | 0x20) != 'e')
        return at;
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return is_digit(*exponent) ? skip_digits(exponent) : at;
}

/* Dots join its parts, as in np.sin and Sepal.Width. */
static const char *skip_name(const char *at)
{
    while (starts_name(at) || is_digit(*at) || (*at == '.' && (starts_name(at + 1) || is_digit(at[1]))))
        at++;
    return at;
}

static const char *skip_symbol(const char *at)
{
    bool doubled = (*at == '*' || *at == '/') && at[1] == *at;
    return at + 1 + (doubled || (*at && strchr("<>=!", *at) && at[1] == '='));
}

void scanner_advance(struct scanner *scanner)
{
    scanner->previous_end = scanner->word.start + scanner->word.length;
    const char *at = skip_space(scanner->previous_end), *end = at;
    const struct look_alike *alike = look_alike_at(at);
    scanner->kind = WORD_SYMBOL;
    if (at == scanner->line_end || *at == '#') {
        scanner->kind = WORD_END;
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        scanner->kind = WORD_NUMBER;
        end = skip_number(at);
    } else if (starts_name(at)) {
        scanner->kind = WORD_NAME;
        end = skip_name(at);
    } else if (*at == '`' && (end = memchr(at + 1, '`', (size_t)(scanner->line_end - at - 1)))) {
        scanner->kind = WORD_QUOTED;
        end++;
    } else {
        end = alike ? at + strlen(alike->utf8) : skip_symbol(at);
    }
    scanner->word.start = at;
    scanner->word.length = (size_t)(end - at);
    scanner->word.column = (uint32_t)(at - scanner->line_start) + 1;
    scanner->spelling = alike ? alike->ascii : at;
    scanner->spelling_length = alike ? strlen(alike->ascii) : scanner->word.length;
}

struct scanner scanner_for(const char *line_start, const char *line_end, uint32_t line)
{
    struct scanner scanner = {line_start, line_end, .word = {.start = line_start, .line = line}};
    scanner_advance(&scanner);
    return scanner;
}

bool scanner_is(const struct scanner *scanner, const char *spelling)
{
    return scanner->spelling[0] == spelling[0] && scanner->spelling_length == strlen(spelling) &&
           memcmp(scanner->spelling, spelling, scanner->spelling_length) == 0;
}

bool scanner_accept(struct scanner *scanner, const char *spelling)
{
    bool matches = scanner_is(scanner, spelling);
    if (matches)
        scanner_advance(scanner);
    return matches;
}
