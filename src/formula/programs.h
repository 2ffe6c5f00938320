/* A set of programs, each a run of postfix tokens, and the readers that add to it. */
#ifndef PTXLAB_FORMULA_PROGRAMS_H
#define PTXLAB_FORMULA_PROGRAMS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/diagnostic.h"
#include "base/name_table.h"
#include "formula/operators.h"
#include "ptxlab/formula.h"

#include <locale.h>
#include <string.h>

struct ptxl_programs {
    struct arena arena;
    ARRAY(ptxl_token) tokens; /* After the last program's come those of the one being read. */
    ARRAY(uint32_t) starts;   /* One more than there are programs. */
    ARRAY(const char *) texts;
    ARRAY(double) constants;
    ARRAY(const char *) variables;
    struct name_table variable_numbers; /* May hold names that a failed addition took back. */
    bool variables_are_fixed;
    locale_t numbers; /* The C locale, whatever the application's is. */
};

/* A stretch of the text being read, for messages. Lines and columns count from 1, and 0 is none. */
struct word {
    const char *start;
    size_t length;
    uint32_t line, column;
};

static inline bool word_is(struct word word, const char *spelling)
{
    return strlen(spelling) == word.length && memcmp(word.start, spelling, word.length) == 0;
}

#define WORD(word) (int)((word).length < 80 ? (word).length : 80), (word).start
#define reject_word(diagnostic, word, ...) \
    fail_at(diagnostic, PTXL_ERROR_INPUT, (word).line, (word).column, __VA_ARGS__)

/* ---- programs.c ---- */

ptxl_status programs_create(const char *const *variables, ptxl_programs **programs, struct diagnostic *diagnostic);

/* How much there is of everything, so that an addition can be taken back. */
struct programs_mark {
    uint32_t programs, constants, variables;
};
struct programs_mark programs_mark(const ptxl_programs *programs);
void programs_rewind(ptxl_programs *programs, struct programs_mark mark);

bool programs_find_variable(const ptxl_programs *programs, struct word name, uint32_t *index);
/* Gives the token that pushes the variable, which is added if the variables are not fixed. */
ptxl_status programs_variable(ptxl_programs *programs, struct word name, ptxl_token *token,
                              struct diagnostic *diagnostic);
ptxl_status programs_constant(ptxl_programs *programs, double value, ptxl_token *token, struct diagnostic *diagnostic);
ptxl_status programs_add_constants(ptxl_programs *programs, const double *values, size_t count,
                                   struct diagnostic *diagnostic);
/* Appends to the program being read. `place` is where a limit is reported. */
ptxl_status programs_emit(ptxl_programs *programs, ptxl_token token, struct word place, struct diagnostic *diagnostic);
/* Until now, that program's slots may be any numbers below `slot_count`, each kept once. This renumbers them so that
 * few are needed. */
ptxl_status programs_share_slots(ptxl_programs *programs, uint32_t slot_count, struct diagnostic *diagnostic);
/* Checks that program and makes it the last of the set. */
ptxl_status programs_close(ptxl_programs *programs, struct word text, struct diagnostic *diagnostic);

/* ---- tokens.c ---- */

/* The tokens before any PTXL_OP_END. */
size_t tokens_length(const ptxl_token *tokens, size_t most);
/* *position is where the fault shows. The GPU's translator accepts exactly the same programs. */
ptxl_fault tokens_check(const ptxl_token *tokens, size_t count, ptxl_order order, uint32_t variables,
                        uint32_t constants, size_t *position);
ptxl_status programs_add_tokens(ptxl_programs *programs, const ptxl_token *tokens, size_t count, ptxl_order order,
                                struct diagnostic *diagnostic);

/* ---- infix.c and tape.c: `text` has only newlines between its lines, and ends with a NUL ---- */

ptxl_status programs_add_formulas(ptxl_programs *programs, const char *text, size_t size,
                                  struct diagnostic *diagnostic);
ptxl_status programs_add_tape(ptxl_programs *programs, const char *text, size_t size, struct diagnostic *diagnostic);

#endif
