/* Random expression trees, and their values in double precision with a bound on what a narrower type may give. */
#ifndef PTXLAB_BENCH_SUITE_TREES_H
#define PTXLAB_BENCH_SUITE_TREES_H

#include "base/random.h"
#include "ptxlab/operators.h"

#include <stddef.h>

struct tree_recipe {
    const ptxl_op *operators; /* Of two operands. */
    uint32_t operator_count;
    uint32_t variables, constants;
};

/* From -2 to 2, and exact in f32. */
double tree_number(struct random *random);

/* Writes 2 × leaves - 1 tokens in postfix order. Each operator divides its leaves between its sides at random, and a
 * quarter of the leaves are constants. */
void tree_generate(const struct tree_recipe *recipe, uint32_t leaves, struct random *random, ptxl_token *tokens);

struct estimate {
    double value;
    double error; /* Infinite where rounding may have changed everything. */
};

/* For arithmetic in which each operation is off by `roundoff` at most, relative to its result. The program has at most
 * PTXL_MAX_DEPTH values on its stack, and only + - × ÷, min, max, neg, abs, square and sqrt. */
struct estimate tree_evaluate(const ptxl_token *tokens, size_t count, const double *variables, size_t variable_stride,
                              const double *constants, double roundoff);

#endif
