/* ptxlab: a stack machine with opcodes of your own, written as PTX functions. They are compiled into the interpreter
 * once, and cached; after that, programs cost nothing to change. The conventions are those of batch.h. */
#ifndef PTXLAB_VM_H
#define PTXLAB_VM_H

#include "ptxlab/batch.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_vm ptxl_vm;

/* What the low 8 bits of a token hold. `n` is its index. */
typedef enum ptxl_vm_op {
    PTXL_VM_END = 0,             /* The top is the result, as it is after the last token. */
    PTXL_VM_VARIABLE = 1,        /* Pushes variable n. */
    PTXL_VM_CONSTANT = 2,        /* Pushes constant n. */
    PTXL_VM_COPY = 3,            /* Pushes the value n below the top; 0 is the top. */
    PTXL_VM_SWAP = 4,            /* Exchanges the top with the value n below it. */
    PTXL_VM_DROP = 5,            /* Pops. */
    PTXL_VM_JUMP = 6,            /* Goes on at token n. */
    PTXL_VM_JUMP_IF = 7,         /* Pops, and jumps if any bit of that was set. */
    PTXL_VM_JUMP_UNLESS = 8,     /* Pops, and jumps if none was. */
    PTXL_VM_FIRST_FUNCTION = 16, /* Plus i, calls functions[i]. */
} ptxl_vm_op;

typedef struct ptxl_vm_options {
    size_t size;
    const char *name;    /* The source's file name, for messages. */
    unsigned value_bits; /* A multiple of 32, up to 256. Default: 32. */
    /* At most 240 names of `.func`s in the source, ending with NULL. Each pops a value for each parameter, the last
     * from the top, and pushes the values that its result holds, the last on top. Parameters and the result are
     * `.param`s, as nvcc writes them, and there are at most 8 values either way. */
    const char *const *functions;
} ptxl_vm_options;

/* `source` is a PTX module, which is not kept. */
PTXL_API ptxl_status ptxl_vm_create(ptxl_context *context, const void *source, size_t size,
                                    const ptxl_vm_options *options, ptxl_vm **vm, ptxl_error **error);
/* Its runs must have finished. Accepts NULL. */
PTXL_API void ptxl_vm_free(ptxl_vm *vm);

/* A value in memory is its 32-bit words, lowest first, and is aligned to 4 bytes. */
typedef struct ptxl_vm_run_options {
    size_t size;
    uint64_t rows;
    uint32_t variables;
    uint32_t max_steps; /* Tokens that a program may run for one row. Default: 65,536. */
    uint32_t max_depth; /* At most PTXL_MAX_DEPTH. Default: 64. */
    uint64_t data;      /* Values, [variables][rows]. */
    uint64_t output;    /* Values, [programs][rows]; 0 where there was a fault. */
    uint64_t faults;    /* uint32_t[programs][rows], each a ptxl_fault; or 0. */
    ptxl_stream stream;
} ptxl_vm_run_options;

/* Queues every program, in postfix order, over every row. Its constants are values. */
PTXL_API ptxl_status ptxl_vm_run(ptxl_vm *vm, const ptxl_token_arrays *programs, const ptxl_vm_run_options *options,
                                 ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
