/* Direct lowering: a population straight to sm_90 machine code, with none of a compiler's passes.
 *
 * Programs go in groups of 32. A warp takes one group and one chunk: it loads a row's variables into registers, runs
 * the 32 programs one after another, and goes on to the next row. Constants lie in a constant bank, so they can change.
 *
 * The code gives the interpreter's bits or gives up. It has no long functions, and only the usual path of a correctly
 * rounded division or root. Where a program needs more, the warp marks that task, and the interpreter does it after. */
#ifndef PTXLAB_BATCH_DIRECT_DIRECT_H
#define PTXLAB_BATCH_DIRECT_DIRECT_H

#include "batch/batch.h"

bool direct_suits(const ptxl_batch *batch, const ptxl_evaluation *evaluation);

/* Of the programs that have only operators that there is code for. */
struct direct_size {
    double tokens, instructions;
};

/* Judges the population by a sample. */
struct direct_size direct_measure(const ptxl_batch *batch);
bool direct_is_loaded(const ptxl_batch *batch, const ptxl_evaluation *evaluation);

/* Lowers and loads the population, unless that has been done for such an evaluation, and writes its constants. */
ptxl_status direct_prepare(ptxl_batch *batch, const ptxl_evaluation *evaluation, struct diagnostic *diagnostic);
ptxl_status direct_launch(ptxl_batch *batch, const struct arguments *arguments, ptxl_stream stream,
                          struct diagnostic *diagnostic);
bool direct_leaves_marks(const struct direct *direct);

/* These accept NULL. The first two say that the programs, or the constants, have changed. */
void direct_forget(struct direct *direct);
void direct_note_constants(struct direct *direct);
void direct_free(struct direct *direct);

#endif
