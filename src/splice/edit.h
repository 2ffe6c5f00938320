/* The changes to one function's code: found site by site, and then made all at once. */
#ifndef PTXLAB_SPLICE_EDIT_H
#define PTXLAB_SPLICE_EDIT_H

#include "sass/disassemble_places.h"
#include "splice/block.h"

/* What becomes of one instruction. Unless it is `replaced`, it stays. */
struct edit {
    bool replaced;
    uint32_t first; /* In `added`. Their targets count from this one. */
    uint32_t count;
};

struct added_instruction {
    struct sass_instruction instruction;
    bool given;
};

struct editor {
    const struct sass_architecture *architecture;
    struct cubin *cubin;
    struct cubin_function *function;
    bool may_move; /* Otherwise every instruction keeps its offset, and nothing but the code may change. */
    struct places places;
    struct sass_registers used; /* By ptxas, anywhere in the function. */
    struct edit *edits;         /* For each instruction. */
    ARRAY(struct added_instruction) added;
    struct diagnostic *diagnostic;
};

/* The mask of a performance event, or 0 for any other instruction. */
unsigned event_mask(const struct sass_instruction *instruction);

/* Replaces the markers that begin at that instruction by the block. */
ptxl_status edit_site(struct editor *editor, const struct block *block, uint32_t begin);

/* Gives the function its new code, with control codes worked out afresh and checked. */
ptxl_status edit_finish(struct editor *editor);

#endif
