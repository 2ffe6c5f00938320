/* Literals and constant expressions. */
#ifndef PTXLAB_PTX_CONSTANT_H
#define PTXLAB_PTX_CONSTANT_H

#include "ir/types.h"
#include "ptx/lexer.h"

struct constant {
    uint64_t bits;
    enum ir_type type; /* IR_S64, IR_U64, IR_F64, or IR_F32 for a `0f` literal. */
};

static inline bool constant_is_float(struct constant constant)
{
    return constant.type == IR_F32 || constant.type == IR_F64;
}

/* 16 or more for a character that is no digit. */
static inline unsigned digit_value(char character)
{
    unsigned letter = (unsigned)(character | 0x20) - 'a';
    if (is_class(character, CHARACTER_DIGIT))
        return (unsigned)character - '0';
    return letter < 6 ? letter + 10 : 16;
}

bool at_constant(const struct lexer *lexer);
bool parse_constant(struct lexer *lexer, struct constant *constant);
bool parse_integer(struct lexer *lexer, uint64_t *value);
/* One integer literal, for places where an operator would be misread, such as `%r<10>`. */
bool parse_count(struct lexer *lexer, const char *what, uint64_t limit, uint64_t *value);

/* Gives a constant the width and format of `type`, zero-extended. Its own type becomes the one that writes those bits
 * back. False if ptxas takes no such constant for that type. */
bool constant_convert(struct constant *constant, enum ir_type type);

#endif
