/* The kernels of an evaluation, made with the builder, so that every engine can run them.
 *
 *   prepare    checks each program and translates it to bytecode, and packs the data into chunks
 *   gather     lists the tasks that direct code has left to the interpreter
 *   interpret   runs each program over each chunk, a warp to each such task
 *   finish     adds up each program's partial losses, in order
 *
 * A chunk holds CHUNK_ROWS rows, a column at a time: the variables, the target, then the weights. Row 32k + i is lane
 * i's, and a lane's rows lie in runs that one load can fetch. A lane adds up its losses in the order of k, and lanes
 * are combined in a fixed tree, so a loss depends on nothing but the programs and the data. */
#ifndef PTXLAB_BATCH_KERNELS_KERNELS_H
#define PTXLAB_BATCH_KERNELS_KERNELS_H

#include "builder/builder.h"

enum {
    WARP_LANES = 32,
    CHUNK_ROWS = 1024,
    EXTRA_COLUMNS = 2,
    VECTOR_BYTES = 16,
    PAGE_BYTES = WARP_LANES * VECTOR_BYTES, /* Of bytecode. */
    LANE_BYTES = 64,                        /* A value of the interpreter is a tile, with this much in each lane. */
    TILE_BYTES = WARP_LANES * LANE_BYTES,
    MAX_WARPS = 32, /* In one of its blocks. */
    MAX_WINDOW = 8,
    PREPARE_THREADS = 64,
    GATHER_THREADS = 256,
    FINISH_THREADS = 64,
};

/* Columns: id, type. Each kernel takes them all. */
#define BATCH_PARAMETERS(X)                                                                                     \
    X(TOKENS, U64)                                                                                              \
    X(STARTS, U64) /* Where each program begins, and the last ends; or 0 if each has a row of LENGTH. */        \
    X(LENGTH, U32)                                                                                              \
    X(IS_PREFIX, U32)                                                                                           \
    X(CONSTANTS, U64)                                                                                           \
    X(CONSTANT_COUNT, U32)                                                                                      \
    X(PROGRAMS, U32)                                                                                            \
    X(FAULTS, U64)                                                                                              \
    X(TRANSLATORS, U32) /* How many of prepare's blocks translate. The rest pack. */                            \
    X(PENDING, U64)     /* The translators' stacks: two numbers for each token. */                              \
    X(CODE, U64)                                                                                                \
    X(NEEDS, U64) /* Two words that start as 0: the most slots, and the most spilled values, of any program. */ \
    X(WINDOW, U32)                                                                                              \
    X(SPILL, U64)                                                                                               \
    X(SPILL_TILES, U32)                                                                                         \
    X(VARIABLES, U32)                                                                                           \
    X(DATA, U64)                                                                                                \
    X(ROW_STRIDE, U64) /* In bytes, as are the other strides. */                                                \
    X(VARIABLE_STRIDE, U64)                                                                                     \
    X(TARGET, U64)                                                                                              \
    X(WEIGHTS, U64)                                                                                             \
    X(ROWS, U32)                                                                                                \
    X(CHUNKS, U64)                                                                                              \
    X(LOSS, U32)                                                                                                \
    X(OUTPUT, U64)                                                                                              \
    X(OUTPUT_STRIDE, U64)                                                                                       \
    X(PARTIALS, U64) /* [chunk][PROGRAMS + 1]: sums of losses, and last the sum of the weights. */              \
    X(TOTALS, U64)   /* [PROGRAMS][2] f64: both sums over the rows before these. */                             \
    X(IS_FIRST, U32) /* There were no such rows. */                                                             \
    X(MARKS, U64)    /* [chunk][PROGRAMS / 32, rounded up]: a bit for each task that direct code gave up. */    \
    X(TASKS, U64)    /* Their number, and then each as chunk × PROGRAMS + program; or 0 for every task. */

#define AS_ENUM(id, type) P_##id,
enum parameter { BATCH_PARAMETERS(AS_ENUM) PARAMETER_COUNT };
#undef AS_ENUM

enum kernel_kind { KERNEL_PREPARE, KERNEL_GATHER, KERNEL_INTERPRET, KERNEL_FINISH, KERNEL_KIND_COUNT };

struct variant {
    ptxl_type type;
    bool fast_math;
    uint32_t sm;
};

struct variant variant_for(ptxl_type type, bool fast_math, uint32_t sm);

/* The interpreter's shared memory is a counter, and for each warp a page of code and a window. */
static inline uint32_t interpreter_shared_bytes(uint32_t warps, uint32_t window)
{
    return VECTOR_BYTES + warps * (PAGE_BYTES + window * TILE_BYTES);
}

/* An instruction is two numbers long, and a program of n tokens has room for 2n + 4. The last page may be read whole.
 */
static inline uint64_t variant_code_bytes(const struct variant *variant, uint64_t programs, uint64_t tokens)
{
    return (2 * tokens + 4 * programs) * 2 * type_bytes(variant->type) + PAGE_BYTES;
}

/* "prepare" and so on. */
const char *kernel_name(enum kernel_kind kind);
/* The caller frees the builder, which may hold a mistake if memory ran out. NULL means the same. */
ptxl_builder *kernel_build(enum kernel_kind kind, const struct variant *variant);

#endif
