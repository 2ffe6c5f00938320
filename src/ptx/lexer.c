#include "ptx/lexer.h"

#include "ptx/ptx.h"

#include <stdarg.h>
#include <stdio.h>

const uint8_t ptx_character_classes[256] = {
    ['0' ... '9'] = CHARACTER_WORD | CHARACTER_DIGIT,
    ['a' ... 'z'] = CHARACTER_WORD | CHARACTER_START,
    ['A' ... 'Z'] = CHARACTER_WORD | CHARACTER_START,
    ['_'] = CHARACTER_WORD | CHARACTER_START,
    ['$'] = CHARACTER_WORD | CHARACTER_START,
    ['%'] = CHARACTER_START,
    [' '] = CHARACTER_BLANK,
    ['\t'] = CHARACTER_BLANK,
    ['\r'] = CHARACTER_BLANK,
    ['\f'] = CHARACTER_BLANK,
    ['\v'] = CHARACTER_BLANK,
};

/* `# 12 "file"` or `#line 12`, which the C preprocessor leaves behind. */
static bool is_line_marker(const char *at)
{
    at += 1 + strspn(at + 1, " \t");
    return is_class(*at, CHARACTER_DIGIT) || strncmp(at, "line ", 5) == 0;
}

/* A NUL ends it, and is then refused, so that all who read parsed text may take it for a string. */
const char *lexer_skip_comment(const char *at, const char *end, uint32_t *line)
{
    if (*at == '#' ? is_line_marker(at) : at[1] == '/') {
        const char *stop = strchrnul(at, '\n');
        return stop < end ? stop : end;
    }
    if (*at != '/' || at[1] != '*')
        return at;
    uint32_t lines = 0;
    for (const char *inside = at + 2; inside < end; inside++) {
        lines += *inside == '\n';
        if (!*inside || (inside[0] == '*' && inside[1] == '/')) {
            *line += lines;
            return *inside ? inside + 2 : inside;
        }
    }
    return at;
}

uint32_t lexer_line_of(const struct lexer *lexer, const char *at)
{
    uint32_t line = 1;
    for (const char *next = lexer->text; (next = memchr(next, '\n', (size_t)(at - next))); next++)
        line++;
    return line;
}

void lexer_report(struct lexer *lexer, ptxl_status status, const char *at, const char *format, ...)
{
    const char *newline = memrchr(lexer->text, '\n', (size_t)(at - lexer->text));
    struct diagnostic *diagnostic = lexer->diagnostic;
    diagnostic->status = status;
    diagnostic->line = lexer_line_of(lexer, at);
    diagnostic->column = (uint32_t)(newline ? at - newline : at - lexer->text + 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic->message, sizeof diagnostic->message, format, arguments);
    va_end(arguments);
}

/* Why the character at the cursor can stand nowhere in PTX; NULL if it can. */
static const char *stray_cause(const char *at)
{
    uint8_t byte = (uint8_t)*at;
    if (at[0] == '/' && at[1] == '*')
        return "this comment is never closed";
    if (byte == '#')
        return "PTX has no preprocessor: run the file through cpp first";
    if (strncmp(at, "\xc2\xa0", 2) == 0)
        return "this is a no-break space, as web pages have; replace it with a plain space";
    if (byte == 0x1b)
        return "this is a terminal's colour code; save the PTX without colours";
    if (byte >= 0x80)
        return "only comments and strings may hold characters that are not ASCII";
    if (byte < ' ' || byte == 0x7f)
        return "this is binary data, not PTX text";
    return NULL;
}

void lexer_report_unexpected(struct lexer *lexer, const char *what)
{
    const char *at = lexer->cursor;
    if (at == lexer->end) {
        lexer_report(lexer, PTXL_ERROR_INPUT, lexer->token_end, "the file ends where %s should be; is it cut short?",
                     what);
    } else if (stray_cause(at)) {
        lexer_report(lexer, PTXL_ERROR_INPUT, at, "%s", stray_cause(at));
    } else {
        bool is_word = *at == '.' || is_class(*at, CHARACTER_START | CHARACTER_WORD);
        struct span token = is_word ? word_at(at) : (struct span){at, 1};
        lexer_report(lexer, PTXL_ERROR_INPUT, at, "expected %s, found '%.*s'", what, SPAN(token));
    }
}

bool expect(struct lexer *lexer, char punctuation)
{
    if (accept(lexer, punctuation))
        return true;
    bool line_ended = memchr(lexer->token_end, '\n', (size_t)(lexer->cursor - lexer->token_end));
    if (punctuation == ';' && line_ended && !stray_cause(lexer->cursor))
        return reject(lexer, lexer->token_end, "missing ';' at the end of the statement");
    const char quoted[] = {'\'', punctuation, '\'', '\0'};
    return unexpected(lexer, quoted);
}

bool expect_name(struct lexer *lexer, const char *what, struct span *name)
{
    if (!at_name(lexer))
        return unexpected(lexer, what);
    *name = lexer_take(lexer, word_at(lexer->cursor));
    return true;
}

bool expect_string(struct lexer *lexer)
{
    if (*lexer->cursor != '"')
        return unexpected(lexer, "a quoted string");
    const char *close = lexer->cursor + 1 + strcspn(lexer->cursor + 1, "\"\n");
    if (*close != '"')
        return reject(lexer, lexer->cursor, "this string is never closed");
    lexer_advance(lexer, close + 1);
    return true;
}

bool lexer_nest(struct lexer *lexer)
{
    return ++lexer->nesting <= PTX_MAX_NESTING ||
           past_limit(lexer, lexer->cursor, "nesting is limited to %d levels", PTX_MAX_NESTING);
}
