/* The op table's forms, and the reader of their modifier patterns. For the opcode*.c files and the coverage page. */
#ifndef PTXLAB_IR_OPCODE_FORMS_H
#define PTXLAB_IR_OPCODE_FORMS_H

#include "ir/ops.h"

#include <string.h>

enum { FORM_MAX_TYPES = 4 };

enum form_kind { FORM_MODELLED, FORM_NATIVE, FORM_NATIVE_WORDS };

/* Operand types that depend on the variant. */
enum { FORM_TYPE_FIRST = IR_TYPE_COUNT, FORM_TYPE_SECOND, FORM_TYPE_WIDE };

/* Stands in the list of a form with no operands, since C has no empty initialiser. */
enum { FORM_ROLE_NONE = UINT8_MAX };

/* Beside enum ir_rule_flag: the operand exists only with a boolean operation, or only with .L2::cache_hint. */
enum { FORM_IF_OPERATION = 1 << 6, FORM_IF_CACHE_HINT = 1 << 7 };

struct form {
    const char *pattern;
    uint32_t types[FORM_MAX_TYPES]; /* Sets of enum ir_type; empty past the last type. */
    uint8_t kind;                   /* enum form_kind */
    uint8_t sm;
    uint8_t rule_count;
    struct ir_operand_rule rules[IR_MAX_OPERANDS];
};

const struct form *forms_begin(enum ir_op op);
const struct form *forms_end(enum ir_op op);

/* A word of a pattern or a mnemonic, without its dot. */
struct word {
    const char *text;
    uint8_t length;
    uint8_t sm;     /* In a pattern: the SM that it needs, or 0. */
    uint8_t column; /* In a mnemonic: that of its dot. */
};

static inline bool word_equals(struct word a, struct word b)
{
    return a.length == b.length && a.text[0] == b.text[0] && memcmp(a.text, b.text, a.length) == 0;
}

enum { SLOT_MAX_WORDS = 14 };

/* One place in a pattern, and the words that may fill it. */
struct slot {
    bool optional;
    unsigned count;
    struct word words[SLOT_MAX_WORDS];
};

/* Reads the slot at *cursor and moves past it. False at the pattern's end. */
bool slot_read(const char **cursor, struct slot *slot);

/* The slot's own copy of the word, or NULL. */
const struct word *slot_find(const struct slot *slot, struct word word);

/* Whether the word stands anywhere in the form's pattern. */
bool form_has_word(const struct form *form, struct word word);

enum ir_modifier word_modifier(struct word word);

#endif
