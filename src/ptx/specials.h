/* The names of the special registers. */
#ifndef PTXLAB_PTX_SPECIALS_H
#define PTXLAB_PTX_SPECIALS_H

#include "base/suggest.h"
#include "ir/specials.h"
#include "ir/types.h"
#include "ptx/lexer.h"

struct special {
    enum ir_special index; /* Of a vector, its `.x`. IR_SPECIAL_COUNT for one that only native knows. */
    bool is_vector;
};

struct special_info {
    const char *name;
    uint32_t length;
    enum ir_type type;
};

extern const struct special_info ptx_specials[IR_SPECIAL_COUNT];

/* `name` has no component. */
bool special_find(struct span name, struct special *special);
void special_suggest(struct suggestion *suggestion);

#endif
