/* The text of one instruction, as nvdisasm writes it: guard, name and operands, with no control code and no `;`. */
#ifndef PTXLAB_SASS_SYNTAX_H
#define PTXLAB_SASS_SYNTAX_H

#include "base/text.h"
#include "sass/instruction.h"

/* For each byte: part of a word, which is [A-Za-z0-9_$], or a dot, or else 0. */
enum { SASS_WORD_CHARACTER = 1, SASS_DOT_CHARACTER = 2 };
extern const uint8_t sass_character_classes[256];

/* How the caller's names for labels, registers and parameters get in and out. Either function may be NULL. */
struct sass_names {
    void *user;
    /* Asked about each word, [A-Za-z_.$][A-Za-z0-9_$]*, that is not a register, and about all that stands inside `( ).
     * Gives false if it does not know the name. Otherwise it fills in the zeroed operand: a register or predicate of
     * any kind, an integer, a target or a constant. Signs and suffixes around the name, and a "+ 4" after an integer,
     * target or constant, are then applied. In a sum it must be a register or an integer. `symbol` is kept,
     * so a label that is not placed yet can get its value before sass_encode. A target may stand for an integer.
     * If a register's name goes on past the word, as in `x.hi`, `suffix` is set to where it ends in the text. */
    bool (*resolve)(void *user, const char *name, size_t length, struct sass_operand *operand);
    /* Appends the whole text of an operand whose `symbol` is not 0. */
    void (*print)(void *user, const struct sass_operand *operand, struct text *text);
};

/* Appends the instruction. `names` may be NULL. */
void sass_print(const struct sass_instruction *instruction, const struct sass_names *names, struct text *text);

/* Reads all `length` bytes, which hold no comments and need no terminator. The control code is as sass_build leaves
 * it, but for `reuse`. An error has line 0 and a column counted from 1 at `text`. `names` may be NULL. */
ptxl_status sass_parse(const struct sass_architecture *architecture, const char *text, size_t length,
                       const struct sass_names *names, struct sass_instruction *instruction,
                       struct diagnostic *diagnostic);
/* Also gives the word with no control code. If an operand is a target, only sass_encode gives the whole word. */
ptxl_status sass_parse_word(const struct sass_architecture *architecture, const char *text, size_t length,
                            const struct sass_names *names, struct sass_instruction *instruction,
                            struct sass_word *word, struct diagnostic *diagnostic);

#endif
