/* Evaluates programs on random data, with everything in doubles on the host. Each array has a buffer of exactly its
 * size, so on the cpu engine any access outside one is a fault. */
#ifndef PTXLAB_TESTS_BATCH_TRIAL_H
#define PTXLAB_TESTS_BATCH_TRIAL_H

#include "ptxlab/batch.h"
#include "suite/trees.h"
#include "support/harness.h"

struct trial {
    const struct harness *harness;
    ptxl_batch_options options;
    ptxl_token *tokens;
    uint32_t programs, length, constant_count, variables, rows;
    ptxl_order order;
    double *constants, *data, *target, *weights; /* The data is [variables][rows]. */
    bool is_weighted;
    uint32_t *faults; /* Of the last run. */
};

/* Its tokens are all PTXL_OP_END, and the rest is random. */
struct trial trial_create(const struct harness *harness, uint32_t programs, uint32_t length, uint32_t variables,
                          uint32_t rows);
void trial_release(struct trial *trial);

/* The caller frees the results of both. The second takes a batch that has its programs already. */
double *trial_run(struct trial *trial, ptxl_loss loss);
double *trial_evaluate(struct trial *trial, ptxl_batch *batch, ptxl_loss loss);

static inline ptxl_token *trial_program(const struct trial *trial, uint32_t index)
{
    return trial->tokens + (size_t)index * trial->length;
}

/* The same bits, or both NaN. */
void assert_same_numbers(const double *left, const double *right, size_t count);

#endif
