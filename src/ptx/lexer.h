/* Reads tokens straight from the text, on demand. A function that returns false has filled in the diagnostic, unless
 * its name begins with `accept` or `at`. */
#ifndef PTXLAB_PTX_LEXER_H
#define PTXLAB_PTX_LEXER_H

#include "base/diagnostic.h"

#include <stdbool.h>
#include <string.h>

struct span {
    const char *start;
    uint32_t length;
};

/* The arguments of "%.*s", cut so that a message keeps its end. */
#define SPAN(span) (int)((span).length < 200 ? (span).length : 200), (span).start

struct lexer {
    const char *text;
    const char *end;       /* A NUL stands here. */
    const char *cursor;    /* Always at the start of a token, or at the end. */
    const char *token_end; /* Of the token before the cursor. */
    uint32_t line;         /* The cursor's. */
    uint32_t nesting;
    struct diagnostic *diagnostic;
};

enum character_class {
    CHARACTER_DIGIT = 1 << 0,
    CHARACTER_WORD = 1 << 1,  /* May continue a name. */
    CHARACTER_START = 1 << 2, /* May begin one. */
    CHARACTER_BLANK = 1 << 3, /* White space within a line. */
};

extern const uint8_t ptx_character_classes[256];

static inline bool is_class(char character, enum character_class wanted)
{
    return ptx_character_classes[(uint8_t)character] & wanted;
}

static inline bool span_is(struct span span, const char *word)
{
    return span.length == strlen(word) && memcmp(span.start, word, span.length) == 0;
}

static inline struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (uint32_t)(end - start)};
}

/* Past the comment that begins at `at`, or `at` itself if none does or it never ends. Counts its lines. */
const char *lexer_skip_comment(const char *at, const char *end, uint32_t *line);

/* Ends the current token at `token_end` and moves to the next. */
static inline void lexer_advance(struct lexer *lexer, const char *token_end)
{
    const char *at = lexer->token_end = token_end;
    for (const char *next;; at = next) {
        next = at + 1;
        if (*at == '\n')
            lexer->line++;
        else if (is_class(*at, CHARACTER_BLANK))
            continue;
        else if ((*at != '/' && *at != '#') || (next = lexer_skip_comment(at, lexer->end, &lexer->line)) == at)
            break;
    }
    lexer->cursor = at;
}

static inline bool accept(struct lexer *lexer, char punctuation)
{
    if (*lexer->cursor != punctuation)
        return false;
    lexer_advance(lexer, lexer->cursor + 1);
    return true;
}

/* The character at `start` and the word characters after it. */
static inline struct span word_at(const char *start)
{
    const char *end = start + 1;
    while (is_class(*end, CHARACTER_WORD))
        end++;
    return span_between(start, end);
}

static inline bool at_name(const struct lexer *lexer)
{
    return is_class(*lexer->cursor, CHARACTER_START);
}

/* With its dot; empty if no directive stands at the cursor. */
static inline struct span peek_directive(const struct lexer *lexer)
{
    return *lexer->cursor == '.' ? word_at(lexer->cursor) : (struct span){lexer->cursor, 0};
}

static inline struct span lexer_take(struct lexer *lexer, struct span token)
{
    lexer_advance(lexer, token.start + token.length);
    return token;
}

/* `word` is a name or a directive. */
__attribute__((always_inline)) static inline bool accept_word(struct lexer *lexer, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(lexer->end - lexer->cursor) < length || memcmp(lexer->cursor, word, length) != 0 ||
        is_class(lexer->cursor[length], CHARACTER_WORD))
        return false;
    lexer_advance(lexer, lexer->cursor + length);
    return true;
}

/* All that was read since `start`. */
static inline struct span lexer_since(const struct lexer *lexer, const char *start)
{
    return span_between(start, lexer->token_end);
}

bool expect(struct lexer *lexer, char punctuation);
bool expect_name(struct lexer *lexer, const char *what, struct span *name);
bool expect_string(struct lexer *lexer);
/* Counts one more level of nesting. The caller takes it off again. */
bool lexer_nest(struct lexer *lexer);

void lexer_report(struct lexer *lexer, ptxl_status status, const char *at, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));
/* "expected WHAT, found ...", or the deeper cause if the text ends or stops being PTX here. */
void lexer_report_unexpected(struct lexer *lexer, const char *what) __attribute__((cold));
uint32_t lexer_line_of(const struct lexer *lexer, const char *at);

/* These give false, for the caller to return. */
#define reject(lexer, at, ...) (lexer_report(lexer, PTXL_ERROR_INPUT, at, __VA_ARGS__), false)
#define past_limit(lexer, at, ...) (lexer_report(lexer, PTXL_ERROR_LIMIT, at, __VA_ARGS__), false)
#define unexpected(lexer, what) (lexer_report_unexpected(lexer, what), false)

#endif
