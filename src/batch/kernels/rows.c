/* What happens to the rows before the programs run, and to their losses afterwards. */
#include "batch/kernels/parts.h"

#include <math.h>

enum { LOADS_IN_FLIGHT = 16 };

/* One column of the caller's. With no address, every row in it is 1. */
struct column {
    ptxl_value address, stride;
};

static struct column choose_column(ptxl_builder *b, const struct variant *variant, ptxl_value column)
{
    ptxl_value variables = PARAMETER(VARIABLES), is_variable = LT(column, variables);
    ptxl_value other = SELECT(EQ(column, variables), PARAMETER(TARGET), PARAMETER(WEIGHTS));
    return (struct column){SELECT(is_variable, FMA(WIDE(column), PARAMETER(VARIABLE_STRIDE), PARAMETER(DATA)), other),
                           SELECT(is_variable, PARAMETER(ROW_STRIDE), type_bytes(variant->type))};
}

/* A warp packs one column of one chunk. Rows past the end are 0, so they have no weight. */
void build_packer(ptxl_builder *b, const struct variant *variant, ptxl_value warp)
{
    ptxl_type type = variant->type;
    unsigned size = type_bytes(type), run = VECTOR_BYTES / size;
    ptxl_value columns = ADD(PARAMETER(VARIABLES), EXTRA_COLUMNS), lane = AND(PLACE(THREAD), WARP_LANES - 1);
    ptxl_value chunk = DIV(warp, columns), index = BINARY(FMOD, warp, columns);
    ptxl_build_if(b, LT(chunk, kernel_chunk_count(b)));

    struct column column = choose_column(b, variant, index);
    ptxl_value to = ELEMENT(ELEMENT(kernel_chunk(b, variant, chunk), index, CHUNK_ROWS * size), lane, VECTOR_BYTES);
    ptxl_value sum = NUMBER(type, 0), values[LOADS_IN_FLIGHT];
    for (unsigned first = 0; first < CHUNK_ROWS / WARP_LANES; first += LOADS_IN_FLIGHT) {
        for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++) {
            ptxl_value row = FMA(chunk, CHUNK_ROWS, ADD(lane, (first + k) * WARP_LANES));
            ptxl_value exists = LT(row, PARAMETER(ROWS));
            values[k] = VARIABLE(CONVERT(type, exists));
            builder_access(b,
                           (struct access){"ld.global",
                                           FMA(WIDE(row), column.stride, column.address),
                                           0,
                                           {.condition = AND(exists, NE(column.address, 0))}},
                           &values[k]);
        }
        /* Only the weights' sum is kept. One that is negative spoils it, as NaN and infinity do. */
        for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++)
            sum = SELECT(LT(values[k], 0), NUMBER(type, NAN), ADD(sum, values[k]));
        for (unsigned k = 0; k < LOADS_IN_FLIGHT; k += run)
            builder_access(b,
                           (struct access){.stem = run == 4 ? "st.global.v4" : "st.global.v2",
                                           .address = to,
                                           .offset = (int32_t)((first + k) * WARP_LANES * size)},
                           &values[k]);
    }
    sum = kernel_warp_sum(b, sum);
    ptxl_build_if(b, AND(AND(EQ(lane, 0), EQ(ADD(index, 1), columns)), NE(PARAMETER(LOSS), PTXL_LOSS_NONE)));
    STORE(kernel_partial(b, variant, chunk, PARAMETER(PROGRAMS)), 0, sum);
    ptxl_build_end(b);
    ptxl_build_end(b);
}

/* A thread to a word of marks. The order of the list changes no result. */
void build_gatherer(ptxl_builder *b, const struct variant *variant)
{
    (void)variant;
    ptxl_value index = PLACE(GLOBAL_THREAD), programs = PARAMETER(PROGRAMS), words = DIV(ADD(programs, 31), 32);
    ptxl_value chunk = DIV(index, words), first = FMA(chunk, programs, MUL(SUB(index, MUL(chunk, words)), 32));
    ptxl_build_if(b, LT(chunk, kernel_chunk_count(b)));
    ptxl_value marks = VARIABLE(LOAD(PTXL_U32, ELEMENT(PARAMETER(MARKS), index, sizeof(uint32_t)), 0));
    ptxl_build_if(b, NE(marks, 0));
    ptxl_value place = VARIABLE(ptxl_build_atomic_add(b, PARAMETER(TASKS), 0, INSTRUCTION("popc.b32", marks)));
    ptxl_build_loop(b);
    ptxl_value bit = INSTRUCTION("bfind.u32", marks);
    ASSIGN(place, ADD(place, 1));
    STORE(ELEMENT(PARAMETER(TASKS), place, sizeof(uint32_t)), 0, ADD(first, bit));
    ASSIGN(marks, BINARY(XOR, marks, SHL(U32(1), bit)));
    ptxl_build_break_if(b, EQ(marks, 0));
    ptxl_build_end(b);
    ptxl_build_end(b);
    ptxl_build_end(b);
}

/* A thread to a program. */
void build_finisher(ptxl_builder *b, const struct variant *variant)
{
    ptxl_value program = PLACE(GLOBAL_THREAD), chunks = kernel_chunk_count(b);
    ptxl_build_if(b, LT(program, PARAMETER(PROGRAMS)));
    ptxl_value totals = ELEMENT(PARAMETER(TOTALS), program, 2 * sizeof(double));
    ptxl_value sums[] = {VARIABLE(NUMBER(PTXL_F64, 0)), VARIABLE(NUMBER(PTXL_F64, 0))}, chunk = VARIABLE(U32(0));
    builder_access(b, (struct access){"ld.global.v2", totals, 0, {.condition = EQ(PARAMETER(IS_FIRST), 0)}}, sums);

    ptxl_build_loop(b);
    ptxl_value partials[LOADS_IN_FLIGHT][2];
    for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++) {
        for (unsigned i = 0; i < 2; i++) {
            partials[k][i] = VARIABLE(NUMBER(variant->type, 0));
            ptxl_value address = kernel_partial(b, variant, ADD(chunk, k), i ? PARAMETER(PROGRAMS) : program);
            builder_access(b, (struct access){"ld.global", address, 0, {.condition = LT(ADD(chunk, k), chunks)}},
                           &partials[k][i]);
        }
    }
    for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++)
        for (unsigned i = 0; i < 2; i++)
            ASSIGN(sums[i], ADD(sums[i], CONVERT(PTXL_F64, partials[k][i])));
    ASSIGN(chunk, ADD(chunk, LOADS_IN_FLIGHT));
    ptxl_build_break_if(b, GE(chunk, chunks));
    ptxl_build_end(b);

    builder_access(b, (struct access){.stem = "st.global.v2", .address = totals}, sums);
    STORE(ELEMENT(PARAMETER(OUTPUT), program, type_bytes(variant->type)), 0,
          CONVERT(variant->type, DIV(sums[0], sums[1])));
    ptxl_build_end(b);
}
