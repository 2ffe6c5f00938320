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

bool constant_convert_float(struct constant *constant, enum ir_type type);

/* Gives a constant the width and format of `type`, zero-extended. Its own type becomes the one that writes those bits
 * back. False if ptxas takes no such constant for that type. */
static inline bool constant_convert(struct constant *constant, enum ir_type type)
{
    if (constant_is_float(*constant))
        return constant->type == type || constant_convert_float(constant, type);
    const struct ir_type_info *info = &ir_types[type];
    if (info->type_class == IR_CLASS_FLOAT)
        return false;
    if (type == IR_PRED) {
        *constant = (struct constant){constant->bits != 0, IR_U64};
    } else if (info->bits < 64) {
        if (constant->type == IR_S64 && (int64_t)constant->bits < 0)
            constant->type = info->bits == 32 ? IR_S32 : info->bits == 16 ? IR_S16 : IR_S8;
        constant->bits &= (1ULL << info->bits) - 1;
    }
    return true;
}

#endif
