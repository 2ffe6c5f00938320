/* The hand-written parts of the interpreter: PTX in sections, from the files in device/.
 *
 * A section is a heading at the margin and the indented lines below it.
 *
 *   snippet NAME
 *   step NAME RESULT... <- SOURCE... [: FLAG...]
 *
 * Operands are w (a word), l (two words), p (a predicate), h (16 bits), b (8 bits) or W (a word that is always a
 * literal). Flags are those of tables.h, and the tier: `cooperative` or `complete`.
 *
 * In a line, `$1` is a step's first operand and `${name}` a value or a snippet. A line with `#`, or with an operand
 * other than W, is written once for each lane, with `#` as its number. One that begins `[name]` or `[!name]` is kept
 * only if that value is, or is not, set. */
#ifndef PTXLAB_INTERP_GENERATOR_TEMPLATE_H
#define PTXLAB_INTERP_GENERATOR_TEMPLATE_H

#include "base/array.h"
#include "base/text.h"
#include "interp/tables.h"

enum { MAX_LANES = 4, NAME_BYTES = 32 };

struct section {
    ARRAY(char *) heading; /* Its words. */
    struct text body;
};

struct binding {
    char *name;
    char *value;
};

struct templates {
    ARRAY(struct section) sections;
    ARRAY(struct binding) bindings;
    unsigned lanes;
};

/* The registers that stand for a step's operands. */
struct operand_names {
    char names[STEP_MAX_WORDS][MAX_LANES][NAME_BYTES];
    bool uniform[STEP_MAX_WORDS];
};

enum { EVERY_LANE = -1 };

/* The generator runs only in the build, so any failure ends it with a message. */
_Noreturn void generator_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define PUSH(array, ...) (ARRAY_PUSH(array, __VA_ARGS__) ? (void)0 : generator_fail("out of memory"))
char *generator_copy(const char *string);

void templates_read(struct templates *templates, const char *path);
void templates_bind(struct templates *templates, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Appends `body` for one lane or for EVERY_LANE. `operands` may be NULL. */
void templates_expand(const struct templates *templates, const char *body, const struct operand_names *operands,
                      int lane, struct text *out);

#endif
