/* What each ptxl_op is called, and how many operands it takes. */
#ifndef PTXLAB_FORMULA_OPERATORS_H
#define PTXLAB_FORMULA_OPERATORS_H

#include "base/suggest.h"
#include "ptxlab/operators.h"

#include <stdbool.h>

/* The operators of formulas are two unbroken runs of numbers. */
enum {
    FIRST_UNARY = PTXL_OP_NEG,
    UNARY_COUNT = PTXL_OP_HASH + 1 - FIRST_UNARY,
    FIRST_BINARY = PTXL_OP_ADD,
    BINARY_COUNT = PTXL_OP_HASH_MIX + 1 - FIRST_BINARY,
};

static inline bool operator_is_unary(ptxl_op op)
{
    return (unsigned)op - FIRST_UNARY < UNARY_COUNT;
}

static inline bool operator_is_binary(ptxl_op op)
{
    return (unsigned)op - FIRST_BINARY < BINARY_COUNT;
}

static inline bool operator_is_comparison(ptxl_op op)
{
    return op >= PTXL_OP_LT && op <= PTXL_OP_NE;
}

/* NULL for a number that is no operator. */
const char *operator_name(ptxl_op op);

/* The operator that a formula calls by this name, or PTXL_OP_END. */
ptxl_op operator_find(const char *name, size_t length);
void operator_suggest(struct suggestion *suggestion);

#endif
