/* The words of one line of infix text. */
#ifndef PTXLAB_FORMULA_SCANNER_H
#define PTXLAB_FORMULA_SCANNER_H

#include "formula/programs.h"

enum word_kind {
    WORD_END, /* Of the line, or the start of its comment. */
    WORD_NUMBER,
    WORD_NAME,
    WORD_QUOTED, /* A name in backquotes, with them. */
    WORD_SYMBOL, /* Anything else. */
};

struct scanner {
    const char *line_start, *line_end;
    const char *previous_end; /* Of the word before this one. */
    enum word_kind kind;
    struct word word;
    const char *spelling; /* The word in ASCII: "*" for "×". As long as the word, unless that is not ASCII. */
    size_t spelling_length;
};

/* Stands on the line's first word. */
struct scanner scanner_for(const char *line_start, const char *line_end, uint32_t line);
void scanner_advance(struct scanner *scanner);
bool scanner_is(const struct scanner *scanner, const char *spelling);
/* Advances if scanner_is. */
bool scanner_accept(struct scanner *scanner, const char *spelling);

#endif
