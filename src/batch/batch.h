/* A batch: its programs, its kernels, and the parts that serve them. Each is called with the batch's lock held. */
#ifndef PTXLAB_BATCH_BATCH_H
#define PTXLAB_BATCH_BATCH_H

#include "batch/kernels/kernels.h"
#include "ptxlab/batch.h"
#include "runtime/context.h"

/* Programs in host memory. */
struct population {
    ARRAY(ptxl_token) tokens;
    ARRAY(uint32_t) starts; /* One more than there are programs. A stretch may end early, with PTXL_OP_END. */
    ARRAY(double) constants;
    ptxl_order order;
};

struct ptxl_batch {
    ptxl_context *context;
    ptxl_batch_options options;
    struct variant variant;
    pthread_mutex_t lock;
    ptxl_module *modules[KERNEL_KIND_COUNT];

    /* The programs as the kernels see them. */
    ptxl_token_arrays arrays;
    uint64_t starts; /* 0 for the caller's own arrays. */
    uint64_t token_count;
    uint32_t longest;   /* In tokens. */
    uint32_t variables; /* That the data must have, if known. */

    /* A copy of programs that came from the host, and in `population` the same. Of the caller's own arrays, that holds
     * what was last read back. */
    uint64_t storage;
    size_t storage_bytes;
    struct population population;
    double rows_interpreted; /* Since those programs were set. */
    struct direct *direct;   /* NULL until it is first used. */
};

/* One evaluation's arguments, for all of the kernels. */
struct arguments {
    uint64_t values[PARAMETER_COUNT];
};

static inline ptxl_engine batch_engine(const ptxl_context *context)
{
    return context->on_gpu ? PTXL_ENGINE_NATIVE : PTXL_ENGINE_CPU;
}

/* ---- batch.c ---- */

/* Moves the error of a public call that failed into the diagnostic. */
ptxl_status batch_absorb(ptxl_status status, ptxl_error **error, struct diagnostic *diagnostic);
/* Brackets a public call: holds the lock, and makes the GPU's context current. */
ptxl_status batch_enter(ptxl_batch *batch, struct call *call);
ptxl_status batch_leave(ptxl_batch *batch, struct call *call, ptxl_status status, ptxl_error **error);
/* `options` needs only the launch's shape and stream. */
ptxl_status batch_launch(const ptxl_batch *batch, ptxl_module *module, ptxl_launch_options options,
                         struct arguments *arguments, struct diagnostic *diagnostic);
ptxl_status batch_check_rows(uint64_t rows, struct diagnostic *diagnostic);
ptxl_status batch_check_address(const char *name, uint64_t address, unsigned alignment, struct diagnostic *diagnostic);
/* Copies and checks what the caller says of its arrays. */
ptxl_status batch_take_arrays(const ptxl_token_arrays *given, unsigned constant_alignment, ptxl_token_arrays *arrays,
                              struct diagnostic *diagnostic);
/* Reads the caller's own arrays into the population, and drops machine code that was made from other programs. */
ptxl_status batch_read_back(ptxl_batch *batch, ptxl_stream stream, struct diagnostic *diagnostic);

/* ---- straight.c ---- */

/* A program can become a hundred times as many instructions. */
enum { STRAIGHT_MAX_TOKENS = 100000 };

/* Does the interpreter's part of one slab, on the cpu engine. */
ptxl_status straight_run(const ptxl_batch *batch, struct arguments *arguments, struct diagnostic *diagnostic);

/* ---- images.c ---- */

ptxl_status batch_load_kernels(ptxl_batch *batch, struct diagnostic *diagnostic);

/* ---- scratch.c: memory for one launch, in stream order, on either device ---- */

ptxl_status scratch_allocate(ptxl_context *context, size_t size, ptxl_stream stream, uint64_t *address,
                             struct diagnostic *diagnostic);
ptxl_status scratch_clear(ptxl_context *context, uint64_t address, size_t size, ptxl_stream stream,
                          struct diagnostic *diagnostic);
void scratch_free(ptxl_context *context, uint64_t address, ptxl_stream stream);
/* How many blocks keep the device busy, if each has a multiprocessor to itself. */
uint32_t device_width(const ptxl_context *context);
unsigned host_cores(void);

#endif
