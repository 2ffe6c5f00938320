/* Matrices that a warp holds in its registers, and what sm_90's tensor cores compute from them. */
#ifndef PTXLAB_MACHINE_MATRIX_H
#define PTXLAB_MACHINE_MATRIX_H

#include "ir/ops.h"
#include "machine/warp.h"

enum { MATRIX_MAX_WORDS = 4, MATRIX_ROW_BYTES = 16 };

/* Each thread's registers, in the order that the instruction lists them. A double is two, the low one first. */
struct fragment {
    uint32_t words[MATRIX_MAX_WORDS][WARP_SIZE];
};

/* mma.row.col: adds the product to `sum`. */
void machine_multiply_matrices(const struct ir_opcode *opcode, const struct fragment *left,
                               const struct fragment *right, struct fragment *sum);

/* For ldmatrix and stmatrix: how many matrices of 8 by 8 it moves, and the threads that give their rows' addresses. */
static inline unsigned machine_matrix_count(const struct ir_opcode *opcode)
{
    return ir_has(opcode, IR_MOD_X4) ? 4 : ir_has(opcode, IR_MOD_X2) ? 2 : 1;
}

static inline uint32_t machine_row_givers(const struct ir_opcode *opcode)
{
    return ALL_LANES >> (WARP_SIZE - 8 * machine_matrix_count(opcode));
}

void machine_move_matrices(const struct ir_opcode *opcode, uint8_t *const rows[WARP_SIZE], struct fragment *fragment);

#endif
