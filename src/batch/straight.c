/* On the CPU, interpreting the interpreter would be slow. So the builder makes kernels of the programs themselves, for
 * the cpu engine: a warp takes a group of them over one chunk, and adds up losses as the interpreter does. */
#include "batch/batch.h"

#include "base/numbers.h"
#include "batch/kernels/parts.h"
#include "formula/programs.h"

#include <math.h>
#include <stdlib.h>

enum { LANE_ROWS = CHUNK_ROWS / WARP_LANES, GROUP_PROGRAMS = 32, GROUP_TOKENS = 2000, KERNEL_INSTRUCTIONS = 100000 };

struct writer {
    const ptxl_batch *batch;
    const uint64_t *arguments;
    ptxl_value stack[PTXL_MAX_DEPTH], slots[PTXL_MAX_SLOTS];
    ptxl_value columns[PTXL_MAX_VARIABLES + EXTRA_COLUMNS]; /* Those that the group has loaded. */
    ptxl_value row, address;
};

static ptxl_value column(ptxl_builder *b, struct writer *w, uint64_t index)
{
    ptxl_type type = w->batch->variant.type;
    if (!w->columns[index].id)
        w->columns[index] = LOAD(type, w->address, (int32_t)(index * CHUNK_ROWS * type_bytes(type)));
    return w->columns[index];
}

static ptxl_value build_program(ptxl_builder *b, struct writer *w, uint32_t program)
{
    const struct population *population = &w->batch->population;
    const uint32_t *start = &population->starts.items[program];
    const ptxl_token *tokens = population->tokens.items + *start;
    size_t length = tokens_length(tokens, start[1] - *start), depth = 0, position;
    ptxl_type type = w->batch->variant.type;
    bool backward = population->order == PTXL_ORDER_PREFIX;
    if (tokens_check(tokens, length, population->order, (uint32_t)w->arguments[P_VARIABLES],
                     population->constants.count, &position))
        return NUMBER(type, NAN);
    for (size_t i = 0; i < length; i++) {
        ptxl_token token = tokens[backward ? length - 1 - i : i];
        ptxl_op op = PTXL_TOKEN_OP(token);
        uint32_t index = PTXL_TOKEN_INDEX(token);
        depth -= operator_is_binary(op) + (op >= (int)FIRST_UNARY || op == PTXL_OP_KEEP);
        ptxl_value *top = &w->stack[depth++];
        if (operator_is_binary(op))
            *top = CONVERT(type, ptxl_build_binary(b, op, top[backward], top[!backward]));
        else if (operator_is_unary(op))
            *top = ptxl_build_unary(b, op, *top);
        else if (op == PTXL_OP_KEEP)
            *top = w->slots[index] = builder_in_register(b, *top);
        else if (op == PTXL_OP_CONSTANT)
            *top = NUMBER(type, population->constants.items[index]);
        else
            *top = op == PTXL_OP_RECALL ? w->slots[index] : column(b, w, index);
    }
    return w->stack[0];
}

static void use_value(ptxl_builder *b, struct writer *w, uint32_t program, ptxl_value value, ptxl_value loss)
{
    const uint64_t *arguments = w->arguments;
    if (arguments[P_LOSS]) {
        ptxl_value error = SUB(value, column(b, w, arguments[P_VARIABLES]));
        kernel_add_loss(b, arguments[P_LOSS], loss, error, column(b, w, arguments[P_VARIABLES] + 1));
        return;
    }
    ptxl_value values = ptxl_build_bits(b, PTXL_U64, arguments[P_OUTPUT] + program * arguments[P_OUTPUT_STRIDE]);
    builder_access(b,
                   (struct access){"st.global",
                                   ELEMENT(values, w->row, type_bytes(type_of(value))),
                                   0,
                                   {LT(w->row, arguments[P_ROWS]), false}},
                   &value);
}

static void build_group(ptxl_builder *b, struct writer *w, uint32_t first, uint32_t count)
{
    const struct variant *variant = &w->batch->variant;
    unsigned size = type_bytes(variant->type), run = VECTOR_BYTES / size;
    ptxl_value chunk = PLACE(BLOCK), lane = PLACE(THREAD), k = VARIABLE(U32(0)), losses[GROUP_PROGRAMS];
    ptxl_value own = ELEMENT(kernel_chunk(b, variant, chunk), lane, VECTOR_BYTES);
    for (uint32_t i = 0; i < count; i++)
        losses[i] = VARIABLE(NUMBER(variant->type, 0));
    memset(w->columns, 0, (w->arguments[P_VARIABLES] + EXTRA_COLUMNS) * sizeof *w->columns);

    ptxl_build_loop(b);
    ptxl_value first_row = FMA(chunk, CHUNK_ROWS, MUL(k, WARP_LANES));
    ptxl_build_break_if(b, OR(EQ(k, LANE_ROWS), GE(first_row, w->arguments[P_ROWS])));
    w->row = ADD(first_row, lane);
    w->address = ELEMENT(ELEMENT(own, DIV(k, run), WARP_LANES * VECTOR_BYTES), BINARY(FMOD, k, run), size);
    for (uint32_t i = 0; i < count; i++)
        use_value(b, w, first + i, build_program(b, w, first + i), losses[i]);
    ASSIGN(k, ADD(k, 1));
    ptxl_build_end(b);

    for (uint32_t i = 0; w->arguments[P_LOSS] && i < count; i++) {
        ptxl_value sum = kernel_warp_sum(b, losses[i]);
        builder_access(
            b, (struct access){"st.global", kernel_partial(b, variant, chunk, U32(first + i)), 0, {EQ(lane, 0), false}},
            &sum);
    }
}

/* Takes programs from *next on, and gives the number of groups. */
static uint32_t build_kernel(ptxl_builder *b, struct writer *w, uint32_t *next)
{
    const uint32_t *starts = w->batch->population.starts.items, programs = w->batch->arrays.programs;
    ptxl_value chosen = ptxl_build_place(b, PTXL_PLACE_BLOCK, 1);
    uint32_t groups = 0;
    while (*next < programs && !b->mistake.status && ptxl_builder_instruction_count(b) < KERNEL_INSTRUCTIONS) {
        uint32_t count = 1;
        while (count < MIN(GROUP_PROGRAMS, programs - *next) &&
               starts[*next + count + 1] - starts[*next] < GROUP_TOKENS)
            count++;
        ptxl_build_if(b, EQ(chosen, groups++));
        build_group(b, w, *next, count);
        ptxl_build_return(b);
        ptxl_build_end(b);
        *next += count;
    }
    return groups;
}

static ptxl_status run_kernel(struct writer *w, struct arguments *arguments, uint32_t *next,
                              struct diagnostic *diagnostic)
{
    ptxl_builder *b = kernel_begin("programs", &w->batch->variant);
    if (!b)
        return fail_memory(diagnostic);
    ptxl_launch_options options = {
        .grid = {(uint32_t)divide_up(w->arguments[P_ROWS], CHUNK_ROWS), build_kernel(b, w, next)},
        .block = {WARP_LANES}};
    ptxl_module *module;
    ptxl_error *error;
    ptxl_status status =
        batch_absorb(ptxl_builder_load(b, w->batch->context, NULL, &module, &error), &error, diagnostic);
    ptxl_builder_free(b);
    if (!status)
        status = batch_launch(w->batch, module, options, arguments, diagnostic);
    ptxl_module_free(module);
    return status;
}

ptxl_status straight_run(const ptxl_batch *batch, struct arguments *arguments, struct diagnostic *diagnostic)
{
    struct writer *w = calloc(1, sizeof *w);
    if (!w)
        return fail_memory(diagnostic);
    w->batch = batch;
    w->arguments = arguments->values;
    ptxl_status status = PTXL_OK;
    for (uint32_t next = 0; next < batch->arrays.programs && !status;)
        status = run_kernel(w, arguments, &next, diagnostic);
    free(w);
    return status;
}
