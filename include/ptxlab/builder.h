/* ptxlab: build a kernel with no C++ and no text, then run it on any engine or print it as PTX.
 *
 * The conventions are those of ptxlab.h, with two exceptions. A builder serves one thread at a time. And the
 * ptxl_build_ functions return no status: the first mistake is remembered, later calls do nothing, and
 * ptxl_builder_check, ptxl_builder_print and ptxl_builder_load report it. */
#ifndef PTXLAB_BUILDER_H
#define PTXLAB_BUILDER_H

#include "ptxlab/operators.h"
#include "ptxlab/ptxlab.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_builder ptxl_builder;

/* Both belong to one builder and need no freeing. An id of 0 is what a failed call gives. */
typedef struct ptxl_value {
    uint32_t id;
} ptxl_value;
typedef struct ptxl_label {
    uint32_t id;
} ptxl_label;

typedef struct ptxl_builder_options {
    size_t size;
    int fast_math;    /* f32 division, roots and functions use the GPU's approximations. */
    const char *name; /* The kernel's. Default: "kernel". */
} ptxl_builder_options;

PTXL_API ptxl_status ptxl_builder_create(const ptxl_builder_options *options, ptxl_builder **builder,
                                         ptxl_error **error);
/* Modules loaded from it live on. Accepts NULL. */
PTXL_API void ptxl_builder_free(ptxl_builder *builder);
/* The first mistake so far, if any. */
PTXL_API ptxl_status ptxl_builder_check(const ptxl_builder *builder, ptxl_error **error);
PTXL_API size_t ptxl_builder_instruction_count(const ptxl_builder *builder);

/* Both take the kernel as it stands, and building may go on. Lines in messages count in the printed text, which ends
 * with a NUL and is released with ptxl_free. `size` may be NULL. */
PTXL_API ptxl_status ptxl_builder_print(const ptxl_builder *builder, char **text, size_t *size, ptxl_error **error);
PTXL_API ptxl_status ptxl_builder_load(const ptxl_builder *builder, ptxl_context *context,
                                       const ptxl_module_options *options, ptxl_module **module, ptxl_error **error);

/* ---- Values. One may be used wherever the call that made it is sure to have run. ---- */

PTXL_API ptxl_type ptxl_value_type(ptxl_value value);

/* Adds the kernel's next parameter. A pointer is a PTXL_U64. `name` may be NULL. */
PTXL_API ptxl_value ptxl_build_parameter(ptxl_builder *builder, ptxl_type type, const char *name);
/* A float is rounded to the type. Any other type must hold the number exactly. */
PTXL_API ptxl_value ptxl_build_number(ptxl_builder *builder, ptxl_type type, double number);
/* A constant given by its bits, for integers that a double cannot hold. */
PTXL_API ptxl_value ptxl_build_bits(ptxl_builder *builder, ptxl_type type, uint64_t bits);

typedef enum ptxl_place {
    PTXL_PLACE_GLOBAL_THREAD = 0, /* Within the grid: block × block size + thread. */
    PTXL_PLACE_THREAD = 1,
    PTXL_PLACE_BLOCK = 2,
    PTXL_PLACE_BLOCK_SIZE = 3,
    PTXL_PLACE_GRID_SIZE = 4,
} ptxl_place;

/* A PTXL_U32, along axis 0, 1 or 2. */
PTXL_API ptxl_value ptxl_build_place(ptxl_builder *builder, ptxl_place place, unsigned axis);

/* Operands have one type; nothing converts by itself. A multiply and an add are never fused. */
PTXL_API ptxl_value ptxl_build_unary(ptxl_builder *builder, ptxl_op op, ptxl_value operand);
PTXL_API ptxl_value ptxl_build_binary(ptxl_builder *builder, ptxl_op op, ptxl_value left, ptxl_value right);
/* left × right + addend, rounded once. */
PTXL_API ptxl_value ptxl_build_fma(ptxl_builder *builder, ptxl_value left, ptxl_value right, ptxl_value addend);
PTXL_API ptxl_value ptxl_build_select(ptxl_builder *builder, ptxl_value condition, ptxl_value if_true,
                                      ptxl_value if_false);
/* As a cast in C, except that a float too large for an integer gives the nearest one. */
PTXL_API ptxl_value ptxl_build_convert(ptxl_builder *builder, ptxl_type type, ptxl_value value);
/* The same bits, as another type of that size. */
PTXL_API ptxl_value ptxl_build_reinterpret(ptxl_builder *builder, ptxl_type type, ptxl_value value);

/* Any PTX instruction whose operands are single 32-bit, 64-bit or predicate values, such as "shfl.sync.bfly.b32" or
 * "popc.b64". Gives its first result, where .b32 and .b64 are unsigned, or an id of 0 if it has none. */
PTXL_API ptxl_value ptxl_build_instruction(ptxl_builder *builder, const char *mnemonic, const ptxl_value *sources,
                                           size_t count);

/* A value that can be assigned to. Using it reads what it holds at that point. */
PTXL_API ptxl_value ptxl_build_variable(ptxl_builder *builder, ptxl_value initial);
PTXL_API void ptxl_build_assign(ptxl_builder *builder, ptxl_value variable, ptxl_value value);

/* ---- Memory. A PTXL_U64 address is in global memory, and a PTXL_U32 one in shared memory. ---- */

/* The address of new shared memory, aligned to 16. A size of 0 gives the launch's dynamic shared memory. */
PTXL_API ptxl_value ptxl_build_shared(ptxl_builder *builder, size_t bytes);
/* address + index × stride, for an index of any integer type. */
PTXL_API ptxl_value ptxl_build_element(ptxl_builder *builder, ptxl_value address, ptxl_value index, uint32_t stride);
PTXL_API ptxl_value ptxl_build_load(ptxl_builder *builder, ptxl_type type, ptxl_value address, int32_t offset);
PTXL_API void ptxl_build_store(ptxl_builder *builder, ptxl_value address, int32_t offset, ptxl_value value);
/* Gives the old value. */
PTXL_API ptxl_value ptxl_build_atomic_add(ptxl_builder *builder, ptxl_value address, int32_t offset, ptxl_value value);
/* Waits for every thread of the block. */
PTXL_API void ptxl_build_barrier(ptxl_builder *builder);

/* ---- Control flow. ptxl_build_end closes the innermost if or loop. ---- */

PTXL_API void ptxl_build_if(ptxl_builder *builder, ptxl_value condition);
PTXL_API void ptxl_build_else(ptxl_builder *builder);
PTXL_API void ptxl_build_loop(ptxl_builder *builder);
/* Leaves the innermost loop. */
PTXL_API void ptxl_build_break_if(ptxl_builder *builder, ptxl_value condition);
PTXL_API void ptxl_build_end(ptxl_builder *builder);
PTXL_API void ptxl_build_return(ptxl_builder *builder);

/* For control flow of any other shape. Each label is put in its place once, before or after the jumps to it. */
PTXL_API ptxl_label ptxl_build_label(ptxl_builder *builder);
PTXL_API void ptxl_build_put_label(ptxl_builder *builder, ptxl_label label);
PTXL_API void ptxl_build_jump(ptxl_builder *builder, ptxl_label label);
PTXL_API void ptxl_build_jump_if(ptxl_builder *builder, ptxl_value condition, ptxl_label label);
/* Jumps to labels[index]. The index is a PTXL_U32 below `count`. */
PTXL_API void ptxl_build_switch(ptxl_builder *builder, ptxl_value index, const ptxl_label *labels, size_t count);

#ifdef __cplusplus
}
#endif
#endif
