/* ptxlab: evaluate many programs over many rows. The conventions are those of ptxlab.h. Calls on one batch take turns.
 *
 * An address is one that the context's kernels can reach, and is aligned to its elements. Every number at an address
 * has the batch's type. */
#ifndef PTXLAB_BATCH_H
#define PTXLAB_BATCH_H

#include "ptxlab/formula.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PTXL_MAX_PROGRAMS = 1 << 26 };
#define PTXL_MAX_ROWS (UINT64_C(1) << 37)

typedef struct ptxl_batch ptxl_batch;

/* On one GPU all give the same bits, NaN payloads aside. */
typedef enum ptxl_method {
    PTXL_METHOD_AUTO = 0,
    PTXL_METHOD_INTERPRETER = 1, /* Nothing is compiled, and the host never waits. */
    PTXL_METHOD_DIRECT = 2,      /* Machine code. It waits for the stream, and loading waits for running kernels. */
    PTXL_METHOD_CPU = 3,         /* Kernels made of the programs, on the cpu engine. Only for a CPU context. */
} ptxl_method;

typedef struct ptxl_batch_options {
    size_t size;
    ptxl_type type; /* PTXL_F32 or PTXL_F64. */
    int fast_math;  /* As for a builder. */
    ptxl_method method;
    unsigned window; /* How many of the stack's values the interpreter holds in shared memory. */
} ptxl_batch_options;

PTXL_API ptxl_status ptxl_batch_create(ptxl_context *context, const ptxl_batch_options *options, ptxl_batch **batch,
                                       ptxl_error **error);
/* Its evaluations must have finished. Accepts NULL. */
PTXL_API void ptxl_batch_free(ptxl_batch *batch);

/* ---- Giving it programs. Each of the first two replaces those before. ---- */

/* Copies the programs and their constants, after earlier work in the stream. */
PTXL_API ptxl_status ptxl_batch_set_programs(ptxl_batch *batch, const ptxl_programs *programs, ptxl_stream stream,
                                             ptxl_error **error);

/* Programs that stay in the caller's memory. Each evaluation reads them afresh, so a kernel may change them between
 * two. Whatever they hold, nothing outside these arrays and the data is read. */
typedef struct ptxl_token_arrays {
    size_t size;
    uint64_t tokens; /* ptxl_token[programs][length]. A shorter program ends with PTXL_OP_END. */
    uint32_t programs;
    uint32_t length;
    uint64_t constants;
    uint32_t constant_count;
    ptxl_order order;
} ptxl_token_arrays;

PTXL_API ptxl_status ptxl_batch_set_tokens(ptxl_batch *batch, const ptxl_token_arrays *arrays, ptxl_error **error);

/* Overwrites `count` of the constants, from number `first` on, after earlier work in the stream. */
PTXL_API ptxl_status ptxl_batch_set_constants(ptxl_batch *batch, size_t first, const double *constants, size_t count,
                                              ptxl_stream stream, ptxl_error **error);

/* ---- Evaluating ---- */

typedef enum ptxl_loss {
    PTXL_LOSS_NONE = 0, /* Every value. */
    PTXL_LOSS_MSE = 1,  /* Mean squared error. */
    PTXL_LOSS_MAE = 2,  /* Mean absolute error. */
} ptxl_loss;

typedef struct ptxl_evaluation {
    size_t size;
    uint64_t rows;
    uint32_t variables;
    ptxl_loss loss;
    /* Variable v of row r is element r × row_stride + v × variable_stride. If both are 0, they are 1 and `rows`. */
    uint64_t data;
    int64_t row_stride;
    int64_t variable_stride;
    uint64_t target;  /* One for each row, if there is a loss. */
    uint64_t weights; /* One for each row, or 0 for equal ones. 0 leaves a row out; less makes every loss NaN. */
    uint64_t output;  /* [programs] losses, or else [programs][rows] values. A malformed program gives NaN. */
    uint64_t faults;  /* uint32_t[programs], each a ptxl_fault; or 0. */
    ptxl_stream stream;
} ptxl_evaluation;

/* Queues the evaluation in its stream. *method, unless NULL, is the one that was used. */
PTXL_API ptxl_status ptxl_batch_evaluate(ptxl_batch *batch, const ptxl_evaluation *evaluation, ptxl_method *method,
                                         ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
