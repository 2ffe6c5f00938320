/* The interpreter's bytecode, and what the kernels share.
 *
 * The top of the stack is a tile in registers. An instruction is a word and an operand, and does up to four things in
 * this order: it pushes the top into the window, starts a new top from a variable, fetches a second tile, and runs its
 * handler. So a leaf never costs an instruction of its own, and the translator has settled every place in the stack. */
#ifndef PTXLAB_BATCH_KERNELS_PARTS_H
#define PTXLAB_BATCH_KERNELS_PARTS_H

#include "batch/kernels/kernels.h"
#include "builder/notation.h"
#include "formula/operators.h"
#include "ptxlab/batch.h"

/* The word: a handler, these flags, the place in the window, and the variable to start from. */
enum {
    HANDLER_MASK = 0xff,
    FLAG_PUSH = 1 << 8,
    FLAG_START = 1 << 9,
    /* The operand is the second tile's offset in the chunk, or in the warp's global memory. */
    FLAG_FETCH = 1 << 10,
    FLAG_FROM_GLOBAL = 1 << 11,
    FLAG_POP = 1 << 12, /* The second tile comes from the window. */
    PLACE_SHIFT = 13,
    START_SHIFT = 16,
};

/* In a warp's global memory, spilled values lie from this offset up, and slots below it. */
enum { SPILL_OFFSET = 1 << 30 };

/* An operator of two has four handlers side by side, as has HANDLER_TAKE. */
enum { MODE_CONSTANT = 1, MODE_REVERSED = 2, MODE_COUNT = 4 };

enum handler {
    HANDLER_TAKE = 0, /* The second tile, or the constant, becomes the top. */
    HANDLER_NEXT_PAGE = 2,
    HANDLER_KEEP,  /* Stores the top at the operand's offset in global memory. */
    HANDLER_SPILL, /* Copies the window's place that the word names to there. */
    HANDLER_END,   /* Plus a ptxl_loss. With a loss, the second tile is the target. */
    HANDLER_BINARY = 2 * MODE_COUNT,
    /* For + - × ÷ of two leaves, where the next instruction takes the result and the top. The word's variable stands
     * in for the top, and the result becomes the second tile, which spares a push and a pop. */
    HANDLER_ASIDE = HANDLER_BINARY + MODE_COUNT * BINARY_COUNT,
    HANDLER_UNARY = HANDLER_ASIDE + MODE_COUNT * 4,
    HANDLER_COUNT = HANDLER_UNARY + UNARY_COUNT,
};
_Static_assert(HANDLER_COUNT <= HANDLER_MASK + 1, "a handler must fit in its field");

#define PARAMETER(id) kernel_parameter(b, P_##id)
#define PLACE(place) ptxl_build_place(b, PTXL_PLACE_##place, 0)
#define U32(number) NUMBER(PTXL_U32, number)
#define WIDE(x) CONVERT(PTXL_U64, x)

/* A builder with the parameters declared; NULL if memory ran out. */
ptxl_builder *kernel_begin(const char *purpose, const struct variant *variant);
ptxl_value kernel_parameter(ptxl_builder *b, enum parameter parameter);
ptxl_value kernel_chunk_count(ptxl_builder *b);
/* The address of a chunk's first column. */
ptxl_value kernel_chunk(ptxl_builder *b, const struct variant *variant, ptxl_value chunk);
ptxl_value kernel_partial(ptxl_builder *b, const struct variant *variant, ptxl_value chunk, ptxl_value program);
/* The number of tokens before a program's, as a u64. */
ptxl_value kernel_program_start(ptxl_builder *b, ptxl_value program);
ptxl_value kernel_program_code(ptxl_builder *b, const struct variant *variant, ptxl_value program, ptxl_value start);
/* Loads or stores 16 bytes of `rows`. The access needs no stem. */
enum space { GLOBAL, SHARED };
void kernel_move_vector(ptxl_builder *b, bool stores, enum space space, struct access access, const ptxl_value *rows);
/* Adds one row's part to the variable `sum`, unless its weight is 0. */
void kernel_add_loss(ptxl_builder *b, ptxl_loss loss, ptxl_value sum, ptxl_value error, ptxl_value weight);
/* The sum over the warp, in every lane. */
ptxl_value kernel_warp_sum(ptxl_builder *b, ptxl_value x);

void build_translator(ptxl_builder *b, const struct variant *variant, ptxl_value program);
void build_packer(ptxl_builder *b, const struct variant *variant, ptxl_value warp);
void build_gatherer(ptxl_builder *b, const struct variant *variant);
void build_interpreter(ptxl_builder *b, const struct variant *variant);
void build_finisher(ptxl_builder *b, const struct variant *variant);

/* ---- handlers.c: the operators ---- */

enum { MAX_TILE_ROWS = LANE_BYTES / sizeof(float) };

struct tiles {
    unsigned rows; /* In each lane. */
    ptxl_value top[MAX_TILE_ROWS], second[MAX_TILE_ROWS];
    ptxl_value constant;
    ptxl_value word, data; /* The instruction's, and this lane's part of the first variable. */
};

/* The address of the variable that the word names. */
static inline ptxl_value tiles_variable(ptxl_builder *b, const struct tiles *tiles)
{
    return ELEMENT(tiles->data, SHR(tiles->word, START_SHIFT), CHUNK_ROWS * type_bytes(type_of(tiles->constant)));
}

/* Division goes aside only where it is short. */
static inline ptxl_op last_operator_aside(const ptxl_builder *b)
{
    return b->fast_math ? PTXL_OP_DIV : PTXL_OP_MUL;
}

/* Puts the labels of HANDLER_TAKE and of every operator. Each ends by jumping to `next`. */
void build_operators(ptxl_builder *b, const struct tiles *tiles, const ptxl_label *handlers, ptxl_label next);

#endif
