/* PTX as a list of its top-level statements, so that they can be moved between modules exactly as they were written.
 * Nothing is checked here: what is not understood is left for the parser to complain of. */
#ifndef PTXLAB_INJECT_OUTLINE_H
#define PTXLAB_INJECT_OUTLINE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/name_table.h"
#include "base/text.h"
#include "native/native.h"
#include "ptx/lexer.h"

/* Names, directives, numbers, strings and single punctuation marks. */
struct tokens {
    const char *cursor;
    const char *end;
    struct span token; /* Empty at the end. */
    char before;       /* The first character of the token before it. */
    uint32_t line;
};

static inline struct tokens tokens_of(struct span text)
{
    return (struct tokens){.cursor = text.start, .end = text.start + text.length, .token = {text.start, 0}, .line = 1};
}

bool tokens_next(struct tokens *tokens);
/* Whether the token names something, as an instruction's mnemonic does not. */
bool tokens_at_symbol(const struct tokens *tokens);
/* From `.loc` to the last token of that directive. */
void tokens_skip_location(struct tokens *tokens);

enum item_kind { ITEM_OTHER, ITEM_VERSION, ITEM_TARGET, ITEM_VARIABLE, ITEM_FUNCTION, ITEM_KERNEL, ITEM_DEBUG };

struct item {
    enum item_kind kind;
    struct span text;
    const char *bare; /* Past .visible and its kin. */
    const char *body; /* A function's brace or a variable's `=`; NULL if there is none. */
    const char *name; /* NULL if it declares nothing. */
    const char *name_at;
    uint32_t line;
    uint32_t next; /* Another item of that name, or IR_NO_INDEX. */
    bool is_extern;
    bool is_shared;
};

struct outline {
    struct span text;
    uint32_t version; /* 87 for 8.7. */
    struct architecture target;
    ARRAY(struct item) items;
    struct name_table names; /* Each name's definition, or else a declaration of it. */
    struct arena arena;
};

/* The text is borrowed. False when memory runs out; release the outline even then. */
bool outline_read(const struct text *ptx, struct outline *outline);
void outline_release(struct outline *outline);

/* NULL if the module has no such name. */
const struct item *outline_find(const struct outline *outline, struct span name);

static inline struct span span_of(const char *string)
{
    return (struct span){string, (uint32_t)strlen(string)};
}

static inline bool spans_equal(struct span a, struct span b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static inline const char *item_end(const struct item *item)
{
    return item->text.start + item->text.length;
}

/* From past its linkage to its body. */
static inline struct span item_heading(const struct item *item)
{
    return span_between(item->bare, item->body ? item->body : item_end(item) - 1);
}

static inline bool item_is_defined_kernel(const struct item *item)
{
    return item->kind == ITEM_KERNEL && item->body;
}

/* For a struct name_list whose `user` is an outline. */
const char *outline_kernel_name(const void *outline, uint32_t index);

/* For each item, whether the kernel needs it. The caller frees the list; NULL when memory runs out. */
bool *outline_reach(const struct outline *outline, const struct item *kernel);

/* Appends the directives that begin a module like this one. */
void outline_put_header(const struct outline *outline, struct text *text);
/* Appends a module of the kernel and what it needs, without debugging information. */
void outline_extract(const struct outline *outline, const struct item *kernel, struct text *text);

/* Whether the text seems to hold a `sass { ... }` statement. */
bool ptx_mentions_sass(const struct text *source);

/* Appends a line that has ptxas call what follows by that file's name, from line 1. */
void put_line_mark(const char *path, struct text *text);

#endif
