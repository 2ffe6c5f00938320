/* Delimited text, a record at a time. */
#ifndef PTXLAB_DATA_RECORDS_H
#define PTXLAB_DATA_RECORDS_H

#include "base/array.h"
#include "base/diagnostic.h"

/* Without its quotes or the spaces around it. A quote inside it is still doubled. */
struct cell {
    const char *text;
    uint32_t length;
    uint32_t line, column;
};

struct records {
    const char *next, *end, *line_start;
    uint32_t line;
    char delimiter; /* A space stands for any run of spaces and tabs, and NUL for none. */
    /* The record in hand, without empty cells at its end. */
    ARRAY(struct cell) cells;
    bool follows_gap; /* A blank line came before it. */
    bool is_comment;  /* It began with "# ", which is not in its first cell. */
};

/* Lines end with a newline alone. Free cells.items afterwards. */
struct records records_open(const char *text, size_t size, char delimiter);
/* Moves to the next record that is not blank. At the end, there are no cells. */
ptxl_status records_advance(struct records *records, struct diagnostic *diagnostic);

#endif
