/* What the two halves of the shortcut share. Each reader gives the end of what it took, or NULL. Its caller checks what
 * follows, which also proves that a name or a number has ended. No reader takes a semicolon, so none needs to watch
 * for the end of the text: see parser->shortcut_end. */
#ifndef PTXLAB_PTX_SHORTCUT_H
#define PTXLAB_PTX_SHORTCUT_H

#include "ptx/parser.h"
#include "ptx/scan.h"

/* Whether the text up to `end` is a register of this range, and of an accepted type. */
static inline bool is_register_of(const struct recent_range *range, const char *at, const char *end, uint32_t accepted,
                                  uint32_t *index)
{
    size_t count = (size_t)(end - at) - range->length;
    if ((load_word(at) & range->mask) != range->key || !(range->type_bit & accepted) || count - 1 >= 8)
        return false;
    uint32_t number;
    if (!read_decimal(end, count, &number))
        return false;
    *index = range->first + number;
    return number < range->count;
}

/* Any scalar register that the place accepts. */
const char *read_register(struct parser *parser, const char *at, struct place *place, uint32_t *index);
/* Any operand that the shortcut takes. It may add items and constants even if it fails. */
const char *read_operand(struct parser *parser, const char *at, struct form *form, struct place *place,
                         struct ir_operand *operand);

static inline const char *read_comma(const char *at)
{
    if (*at != ',')
        return NULL;
    return at[1] == ' ' || at[1] == '\t' ? at + 2 : at + 1;
}

#endif
