/* Fitting a mnemonic to a form. Private to the opcode*.c files. */
#ifndef PTXLAB_IR_OPCODE_MATCH_H
#define PTXLAB_IR_OPCODE_MATCH_H

#include "ir/opcode_forms.h"

enum { MNEMONIC_MAX_WORDS = 16 };

/* What follows an instruction's name, with the types set apart. */
struct mnemonic {
    enum ir_op op;
    unsigned word_count;
    unsigned type_count;
    struct word words[MNEMONIC_MAX_WORDS];
    uint8_t types[MNEMONIC_MAX_WORDS];
    uint8_t type_columns[MNEMONIC_MAX_WORDS];
};

struct match {
    unsigned count;
    struct word words[MNEMONIC_MAX_WORDS]; /* The pattern's words that were taken, in its order. */
    unsigned left_over;                    /* Bit i: the mnemonic's word i found no place. */
    unsigned missing_count;                /* Required slots that stayed empty. */
    const char *missing;                   /* The first of them, within the pattern. */
};

bool form_takes_types(const struct form *form, const struct mnemonic *mnemonic);

/* Whether the modifiers fit. If not, `match` says how near they came. */
bool form_match(const struct form *form, const struct mnemonic *mnemonic, struct match *match);

/* Both fill in the diagnostic with the cause and the near miss. */
ptxl_status opcode_explain_name(const char *text, size_t length, struct diagnostic *diagnostic);
ptxl_status opcode_explain_mismatch(const struct mnemonic *mnemonic, struct diagnostic *diagnostic);

#endif
