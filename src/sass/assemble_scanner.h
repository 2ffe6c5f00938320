/* The words, numbers and punctuation of .sass text. A function that gives false after "expect" or "fail" has filled in
 * the diagnostic. All skip the blanks before what they read. */
#ifndef PTXLAB_SASS_ASSEMBLE_SCANNER_H
#define PTXLAB_SASS_ASSEMBLE_SCANNER_H

#include "base/arena.h"
#include "base/diagnostic.h"
#include "sass/program_words.h"

#include <stdbool.h>
#include <string.h>

struct span {
    const char *bytes;
    size_t length;
};
#define SPAN_ARGUMENTS(span) (int)((span).length < 400 ? (span).length : 400), (span).bytes

struct scanner {
    const char *start; /* Has no comments, and ends with a NUL. */
    const char *at;
    bool across_lines; /* Newlines count as blanks, as they do in a list of data. */
    struct diagnostic *diagnostic;
};

/* Overwrites the comments in the scanner's text with blanks. */
bool scan_blank_comments(struct scanner *scanner, char *text, size_t size);

bool scan_fail(struct scanner *scanner, const char *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool scan_fail_memory(struct scanner *scanner);
/* "expected WHAT, found ...", at the scanner's place. */
bool scan_fail_expecting(struct scanner *scanner, const char *what);
/* Gives the diagnostic the line and column of `place`. */
void scan_locate(const struct scanner *scanner, const char *place, struct diagnostic *diagnostic);

static inline char scan_peek(struct scanner *scanner)
{
    const char *at = scanner->at;
    while (*at == ' ' || *at == '\t' || (*at == '\n' && scanner->across_lines))
        at++;
    return *(scanner->at = at);
}

static inline bool scan_accept(struct scanner *scanner, char c)
{
    bool found = scan_peek(scanner) == c;
    scanner->at += found;
    return found;
}

static inline bool span_is(struct span span, const char *word)
{
    return span.length == strlen(word) && memcmp(span.bytes, word, span.length) == 0;
}

/* Over 15 for what is no digit. */
static inline unsigned scan_digit_value(char c)
{
    static const uint8_t successors[256] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                            12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return successors[(uint8_t)c] - 1u;
}

bool scan_accept_word(struct scanner *scanner, const char *word);
/* Its length is 0 if no name is next. */
static inline struct span scan_name(struct scanner *scanner)
{
    scan_peek(scanner);
    struct span name = {scanner->at, 0};
    while (sass_is_name_character(name.bytes[name.length]))
        name.length++;
    scanner->at += name.length;
    return name;
}

static inline bool scan_expect(struct scanner *scanner, char c)
{
    return scan_accept(scanner, c) || scan_fail_expecting(scanner, (char[]){'\'', c, '\'', 0});
}

bool scan_expect_name(struct scanner *scanner, const char *what, struct span *name);
/* Decimal or 0x hexadecimal. */
bool scan_expect_wide(struct scanner *scanner, const char *what, uint64_t most, uint64_t *value);
bool scan_expect_number(struct scanner *scanner, const char *what, uint32_t most, uint32_t *value);
/* In double quotes, where \HH is a byte. */
bool scan_expect_string(struct scanner *scanner, struct arena *arena, const char **string);

#endif
