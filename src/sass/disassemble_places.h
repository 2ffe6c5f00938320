/* Finds all in a function that stands for a place in its code, so that the text can name it by a label. */
#ifndef PTXLAB_SASS_DISASSEMBLE_PLACES_H
#define PTXLAB_SASS_DISASSEMBLE_PLACES_H

#include "sass/program.h"

/* An operand's `symbol` is one of these, or PLACE_FIRST plus an instruction's index. */
enum { PLACE_NONE, PLACE_RETURN, PLACE_CALLER, PLACE_FIRST };

struct place {
    const char *name; /* The function's or a subroutine's, if one begins here. */
    uint32_t label;   /* Otherwise its number, from 1; 0 if nothing refers to it. */
    uint32_t returns; /* The index of the instruction after the next call; 0 if there is none. */
};

struct places {
    const struct cubin_function *function;
    struct sass_listing listing;
    ARRAY(struct place) of;   /* For each instruction, and for the end. */
    ARRAY(bool) table_labels; /* For each word of the function's table: whether it is an offset in the code. */
    const char *pinned;       /* Why the instructions must stay where they are; NULL if they may move. */
};

/* False when memory runs out. `places` begins zeroed, and may be filled again and again. */
bool places_find(struct places *places, const struct sass_architecture *architecture, const struct cubin *cubin,
                 const struct cubin_function *function);
void places_release(struct places *places);

/* The symbol for an offset, as the instruction `from` would name it; PLACE_NONE if no instruction lies there. */
uint32_t places_symbol(const struct places *places, int64_t offset, uint32_t from);

#endif
