/* The pieces of machine code that direct lowering is made of, parsed once into shapes.
 *
 * R0:R1 hold the address of this lane's row in the chunk's first column, R2 the row, and R3 the marks. With a loss, R4
 * is the target and R6 the weight; without, R4:R5 are where the group's first value goes and R6 is the stride. P0 says
 * that the row counts. The losses lie from R8 on, and the rest of the registers are handed out as needed. */
#ifndef PTXLAB_BATCH_DIRECT_SNIPPETS_H
#define PTXLAB_BATCH_DIRECT_SNIPPETS_H

#include "batch/kernels/kernels.h"
#include "formula/operators.h"
#include "sass/stream.h"

enum { GROUP_PROGRAMS = 32, TARGET_REGISTER = 4, WEIGHT_REGISTER = 6, FIRST_LOSS_REGISTER = 8 };

/* The kernel's parameter. */
struct direct_arguments {
    uint64_t chunks;
    uint64_t results; /* The module's first program's partial loss in chunk 0, or its first value. */
    uint64_t marks;
    uint32_t chunk_bytes;
    uint32_t rows;
    uint32_t result_stride; /* From chunk to chunk with a loss; otherwise from program to program. */
    uint32_t mark_stride;
    uint32_t programs;
    uint32_t padding;
};

enum role { ROLE_RESULT, ROLE_FIRST, ROLE_SECOND, ROLE_TEMPORARY, ROLE_COUNT = ROLE_TEMPORARY + 4 };

struct line {
    struct sass_shape shape;
    uint32_t fills[SASS_MAX_OPERANDS]; /* To which the role's register is added. */
    uint8_t roles[SASS_MAX_OPERANDS];  /* ROLE_COUNT for a register that is named outright. */
    bool jumps;
};

/* One with no lines does not exist in this variant. */
struct snippet {
    const struct line *lines;
    uint8_t count;
    uint8_t temporaries;
    bool marks; /* It may give up. Its number is the program's bit. */
};

enum snippet_id {
    SNIPPET_BEGIN,
    SNIPPET_BEGIN_VALUES,
    SNIPPET_ZERO,
    SNIPPET_COMPARE_GROUP,
    SNIPPET_JUMP_IF,
    SNIPPET_JUMP,
    SNIPPET_MARK,
    SNIPPET_LOAD,
    SNIPPET_CONSTANT,
    SNIPPET_TEST_WEIGHT,
    SNIPPET_TEST_ROW,
    SNIPPET_STORE_VALUE,
    SNIPPET_ADD_SQUARE,
    SNIPPET_ADD_WEIGHTED_SQUARE,
    SNIPPET_ADD_SIZE,
    SNIPPET_ADD_WEIGHTED_SIZE,
    SNIPPET_NEXT_VALUES,
    SNIPPET_NEXT_ROW,
    SNIPPET_TEST_LANE,
    SNIPPET_EXCHANGE,
    SNIPPET_STORE_LOSS,
    SNIPPET_END,
    /* By operator. An operator of two may also have forms whose first or second operand is in the constant bank. */
    SNIPPET_UNARY,
    SNIPPET_BINARY = SNIPPET_UNARY + UNARY_COUNT,
    SNIPPET_COUNT = SNIPPET_BINARY + 3 * BINARY_COUNT,
};

enum operand_form { FORM_REGISTERS, FORM_CONSTANT_FIRST, FORM_CONSTANT_SECOND };

#define SNIPPET_FOR(op, form) \
    ((op) >= (int)FIRST_BINARY ? SNIPPET_BINARY + 3 * ((op)-FIRST_BINARY) + (form) : SNIPPET_UNARY + (op)-FIRST_UNARY)

struct snippets {
    struct arena arena;
    struct snippet all[SNIPPET_COUNT];
};

/* Release the arena even after a failure. */
ptxl_status snippets_parse(const struct variant *variant, struct snippets *snippets, struct diagnostic *diagnostic);
/* The instructions that an operator takes; 0 if there is no code for it. */
unsigned snippets_length(const struct variant *variant, ptxl_op op);

/* `number` fills each open number, or is the label to jump to. */
void snippet_put(struct sass_stream *stream, const struct snippet *snippet, const uint32_t registers[ROLE_COUNT + 1],
                 uint32_t number);

#endif
