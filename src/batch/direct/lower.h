/* Some groups of a population, to one cubin. */
#ifndef PTXLAB_BATCH_DIRECT_LOWER_H
#define PTXLAB_BATCH_DIRECT_LOWER_H

#include "batch/batch.h"
#include "batch/direct/snippets.h"

#define DIRECT_CONSTANTS "constants"

/* In a piece's list of constants: the bank holds the reciprocal of this one. */
#define CONSTANT_INVERTED (1U << 31)

/* All that the code depends on besides the programs. */
struct code_kind {
    uint32_t variables;
    ptxl_loss loss;
    bool is_weighted;
};

struct lowering {
    const struct variant *variant;
    const struct snippets *snippets;
    const struct population *population;
    struct code_kind kind;
};

struct piece {
    uint32_t first_group, groups;
    uint32_t registers;
    bool marks;
    ARRAY(uint32_t) constants; /* Which of the population's lie in its bank, in order. */
    struct text cubin;         /* Until it is loaded. */
    ptxl_module *module;
};

/* Takes groups from piece->first_group on, up to `end_group` or until the constant bank is full. */
ptxl_status lower_piece(const struct lowering *lowering, uint32_t end_group, struct piece *piece,
                        struct diagnostic *diagnostic);

/* What the piece's bank should hold, in memory that the caller frees; or NULL if there is none to be had. */
void *piece_bank(const struct piece *piece, const struct population *population, ptxl_type type, size_t *bytes);

#endif
