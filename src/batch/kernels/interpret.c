/* The stack interpreter. A task is one program over one chunk, a tile at a time. Each block takes a stretch of the
 * tasks, in the order of their chunks, so that its warps share one chunk in the L1 cache. */
#include "batch/kernels/parts.h"

struct interpreter {
    const struct variant *variant;
    struct tiles tiles;
    ptxl_value lane;
    ptxl_value page;   /* In shared memory, with the window after it. */
    ptxl_value places; /* This lane's part of the window. */
    ptxl_value global; /* This lane's part of the warp's global memory. */
    /* The rest are variables. */
    ptxl_value task;

    ptxl_value row;               /* The tile's first. */
    ptxl_value data;              /* This lane's part of the tile, in the chunk's first column. */
    ptxl_value code_offset, next; /* Of the page within the program; the address of the next instruction. */
    ptxl_value loss;
    ptxl_value word, operand;
    ptxl_label next_task, first_page, load_page, dispatch, end_tile;
};

static void move_tile(ptxl_builder *b, const struct interpreter *in, bool stores, enum space space, ptxl_value address,
                      ptxl_value condition, const ptxl_value *rows)
{
    unsigned size = type_bytes(in->variant->type);
    for (unsigned row = 0; row < in->tiles.rows; row += VECTOR_BYTES / size)
        kernel_move_vector(b, stores, space,
                           (struct access){NULL, address, (int32_t)(row * WARP_LANES * size), {condition, false}},
                           rows + row);
}

static const ptxl_value always = {0};

static ptxl_value has_flag(ptxl_builder *b, const struct interpreter *in, uint32_t flag)
{
    return NE(AND(in->word, flag), 0);
}

static ptxl_value window_place(ptxl_builder *b, const struct interpreter *in)
{
    return ELEMENT(in->places, AND(SHR(in->word, PLACE_SHIFT), MAX_WINDOW - 1), TILE_BYTES);
}

static ptxl_value plus_operand(ptxl_builder *b, const struct interpreter *in, ptxl_value address)
{
    return ELEMENT(address, CONVERT(PTXL_U32, in->operand), 1);
}

static ptxl_value from_first_lane(ptxl_builder *b, ptxl_value x)
{
    return INSTRUCTION("shfl.sync.idx.b32", x, U32(0), U32(WARP_LANES - 1), U32(UINT32_MAX));
}

static ptxl_value task_chunk(ptxl_builder *b, const struct interpreter *in)
{
    return DIV(in->row, CHUNK_ROWS);
}

static ptxl_value task_program(ptxl_builder *b, const struct interpreter *in)
{
    return SUB(in->task, MUL(task_chunk(b, in), PARAMETER(PROGRAMS)));
}

static void return_if(ptxl_builder *b, ptxl_value condition)
{
    ptxl_build_if(b, condition);
    ptxl_build_return(b);
    ptxl_build_end(b);
}

static void load_if_listed(ptxl_builder *b, ptxl_value index, ptxl_value variable)
{
    ptxl_value list = PARAMETER(TASKS);
    builder_access(b, (struct access){"ld.global", ELEMENT(list, index, sizeof(uint32_t)), 0, {NE(list, 0), false}},
                   &variable);
}

/* Shares out the global memory, which decides how many warps can work, and then the tasks. The block's counter holds
 * its next task and its last. */
static void begin(ptxl_builder *b, struct interpreter *in, ptxl_value counter)
{
    ptxl_value slots = LOAD(PTXL_U32, PARAMETER(NEEDS), 0), thread = PLACE(THREAD), block = PLACE(BLOCK);
    ptxl_value need = ADD(slots, LOAD(PTXL_U32, PARAMETER(NEEDS), sizeof(uint32_t)));
    ptxl_value workers = SELECT(EQ(need, 0), UINT32_MAX, DIV(PARAMETER(SPILL_TILES), GREATER(need, 1)));
    ptxl_value blocks = LESSER(PLACE(GRID_SIZE), workers),
               tasks = VARIABLE(MUL(kernel_chunk_count(b), PARAMETER(PROGRAMS)));
    load_if_listed(b, U32(0), tasks);
    ptxl_build_if(b, LT(thread, 2));
    STORE(ELEMENT(counter, thread, sizeof(uint32_t)), 0,
          CONVERT(PTXL_U32, DIV(MUL(WIDE(tasks), WIDE(ADD(block, thread))), WIDE(blocks))));
    ptxl_build_end(b);
    ptxl_build_barrier(b);

    b->uniform = true;
    ptxl_value warp = from_first_lane(b, DIV(thread, WARP_LANES)), worker = FMA(warp, PLACE(GRID_SIZE), block);
    return_if(b, GE(worker, workers));
    in->lane = AND(thread, WARP_LANES - 1);
    in->page = FMA(warp, FMA(PARAMETER(WINDOW), TILE_BYTES, PAGE_BYTES), ADD(counter, VECTOR_BYTES));
    in->places = ADD(ELEMENT(in->page, in->lane, VECTOR_BYTES), PAGE_BYTES);

    in->global = ELEMENT(ELEMENT(SUB(PARAMETER(SPILL), SPILL_OFFSET), FMA(worker, need, slots), TILE_BYTES), in->lane,
                         VECTOR_BYTES);
}

static void take_task(ptxl_builder *b, const struct interpreter *in, ptxl_value counter)
{
    ptxl_build_put_label(b, in->next_task);
    b->uniform = false;
    ptxl_value taken = VARIABLE(U32(0));
    ptxl_build_if(b, EQ(in->lane, 0));
    ASSIGN(taken, ptxl_build_atomic_add(b, counter, 0, U32(1)));
    ptxl_build_end(b);
    b->uniform = true;
    ASSIGN(in->task, from_first_lane(b, taken));
    return_if(b, GE(in->task, LOAD(PTXL_U32, counter, sizeof(uint32_t))));
    load_if_listed(b, ADD(in->task, 1), in->task);
    ptxl_value chunk = DIV(in->task, PARAMETER(PROGRAMS));
    ASSIGN(in->row, MUL(chunk, CHUNK_ROWS));
    ASSIGN(in->data, ELEMENT(kernel_chunk(b, in->variant, chunk), in->lane, VECTOR_BYTES));
    ASSIGN(in->loss, 0);
}

static void load_page(ptxl_builder *b, const struct interpreter *in)
{
    ptxl_build_put_label(b, in->first_page);
    ASSIGN(in->code_offset, 0);
    ptxl_build_put_label(b, in->load_page);
    ptxl_value program = task_program(b, in), offset = MUL(in->lane, VECTOR_BYTES), words[4];
    ptxl_value code = kernel_program_code(b, in->variant, program, kernel_program_start(b, program));
    for (int i = 0; i < 4; i++)
        words[i] = builder_register(b, PTXL_U32, VALUE_RESULT);
    kernel_move_vector(b, false, GLOBAL, (struct access){.address = ELEMENT(code, ADD(in->code_offset, offset), 1)},
                       words);
    INSTRUCTION("bar.warp.sync", U32(UINT32_MAX));
    kernel_move_vector(b, true, SHARED, (struct access){.address = ADD(in->page, offset)}, words);
    INSTRUCTION("bar.warp.sync", U32(UINT32_MAX));
    ASSIGN(in->next, in->page);
}

/* The loads are in flight during the jump to the handler. */
static void dispatch(ptxl_builder *b, struct interpreter *in, const ptxl_label *handlers)
{
    ptxl_type type = in->variant->type, bits = type == PTXL_F32 ? PTXL_U32 : PTXL_U64;
    ptxl_build_put_label(b, in->dispatch);
    ptxl_value halves[] = {builder_register(b, bits, VALUE_RESULT), builder_register(b, bits, VALUE_RESULT)};
    builder_access(b, (struct access){.stem = "ld.shared.v2", .address = in->next}, halves);
    ASSIGN(in->next, ADD(in->next, 2 * type_bytes(type)));
    in->word = CONVERT(PTXL_U32, halves[0]);
    in->operand = halves[1];
    in->tiles.constant = BITS_AS(type, in->operand);

    ptxl_build_if(b, has_flag(b, in, FLAG_FETCH));
    ptxl_value base = SELECT(has_flag(b, in, FLAG_FROM_GLOBAL), in->global, in->data);
    move_tile(b, in, false, GLOBAL, plus_operand(b, in, base), always, in->tiles.second);
    ptxl_build_end(b);
    in->tiles.word = in->word;
    in->tiles.data = in->data;
    /* A load or store whose guard is false still takes a turn at the L1 cache, which is what limits the speed. */
    ptxl_build_if(b, has_flag(b, in, FLAG_PUSH | FLAG_START | FLAG_POP));
    ptxl_build_if(b, has_flag(b, in, FLAG_POP));
    move_tile(b, in, false, SHARED, window_place(b, in), always, in->tiles.second);
    ptxl_build_else(b);
    ptxl_build_if(b, has_flag(b, in, FLAG_PUSH));
    move_tile(b, in, true, SHARED, window_place(b, in), always, in->tiles.top);
    ptxl_build_end(b);
    move_tile(b, in, false, GLOBAL, tiles_variable(b, &in->tiles), has_flag(b, in, FLAG_START), in->tiles.top);
    ptxl_build_end(b);
    ptxl_build_end(b);
    ptxl_build_switch(b, AND(in->word, HANDLER_MASK), handlers, HANDLER_COUNT);
}

static void build_moves(ptxl_builder *b, const struct interpreter *in, const ptxl_label *handlers)
{
    ptxl_build_put_label(b, handlers[HANDLER_NEXT_PAGE]);
    ASSIGN(in->code_offset, ADD(in->code_offset, PAGE_BYTES));
    ptxl_build_jump(b, in->load_page);

    ptxl_build_put_label(b, handlers[HANDLER_KEEP]);
    move_tile(b, in, true, GLOBAL, plus_operand(b, in, in->global), always, in->tiles.top);
    ptxl_build_jump(b, in->dispatch);

    ptxl_build_put_label(b, handlers[HANDLER_SPILL]);
    move_tile(b, in, false, SHARED, window_place(b, in), always, in->tiles.second);
    move_tile(b, in, true, GLOBAL, plus_operand(b, in, in->global), always, in->tiles.second);
    ptxl_build_jump(b, in->dispatch);
}

static void store_values(ptxl_builder *b, const struct interpreter *in)
{
    unsigned size = type_bytes(in->variant->type);
    ptxl_value first = ADD(in->row, in->lane), left = SUB(CONVERT(PTXL_S32, PARAMETER(ROWS)), CONVERT(PTXL_S32, first));
    ptxl_value to = ELEMENT(FMA(WIDE(task_program(b, in)), PARAMETER(OUTPUT_STRIDE), PARAMETER(OUTPUT)), first, size);
    for (unsigned row = 0; row < in->tiles.rows; row++)
        builder_access(
            b,
            (struct access){"st.global", to, (int32_t)(row * WARP_LANES * size), {GT(left, row * WARP_LANES), false}},
            &in->tiles.top[row]);
}

/* With every weight 1, the two ways give the same bits. */
static void add_losses(ptxl_builder *b, const struct interpreter *in, ptxl_loss loss)
{
    const struct tiles *tiles = &in->tiles;
    for (unsigned row = 0; row < tiles->rows; row++)
        ASSIGN(tiles->top[row], SUB(tiles->top[row], tiles->second[row]));
    ptxl_build_if(b, AND(EQ(PARAMETER(WEIGHTS), 0), LE(ADD(in->row, tiles->rows * WARP_LANES), PARAMETER(ROWS))));
    for (const ptxl_value *error = tiles->top; error < tiles->top + tiles->rows; error++)
        ASSIGN(in->loss, loss == PTXL_LOSS_MSE ? FMA(*error, *error, in->loss) : ADD(in->loss, ABS(*error)));
    ptxl_build_else(b);
    ptxl_value weights = ELEMENT(in->data, ADD(PARAMETER(VARIABLES), 1), CHUNK_ROWS * type_bytes(in->variant->type));
    move_tile(b, in, false, GLOBAL, weights, always, tiles->second);
    for (unsigned row = 0; row < tiles->rows; row++)
        kernel_add_loss(b, loss, in->loss, tiles->top[row], tiles->second[row]);
    ptxl_build_end(b);
}

static void end_tile(ptxl_builder *b, const struct interpreter *in)
{
    ptxl_build_put_label(b, in->end_tile);
    ptxl_value row = ADD(in->row, in->tiles.rows * WARP_LANES);
    ptxl_build_if(b, AND(NE(AND(row, CHUNK_ROWS - 1), 0), LT(row, PARAMETER(ROWS))));
    ASSIGN(in->row, row);
    ASSIGN(in->data, ADD(in->data, TILE_BYTES));
    ASSIGN(in->next, in->page);
    ptxl_build_jump_if(b, EQ(in->code_offset, 0), in->dispatch);
    ptxl_build_jump(b, in->first_page);
    ptxl_build_end(b);

    ptxl_build_jump_if(b, EQ(PARAMETER(LOSS), PTXL_LOSS_NONE), in->next_task);
    ptxl_value sum = kernel_warp_sum(b, in->loss);
    ptxl_value partial = kernel_partial(b, in->variant, task_chunk(b, in), task_program(b, in));
    builder_access(b, (struct access){"st.global", partial, 0, {EQ(in->lane, 0), false}}, &sum);
    ptxl_build_jump(b, in->next_task);
}

static void declare(ptxl_builder *b, struct interpreter *in)
{
    ptxl_type type = in->variant->type;
    in->tiles.rows = LANE_BYTES / type_bytes(type);
    for (unsigned row = 0; row < in->tiles.rows; row++) {
        in->tiles.top[row] = VARIABLE(NUMBER(type, 0));
        in->tiles.second[row] = VARIABLE(NUMBER(type, 0));
    }
    in->task = VARIABLE(U32(0));

    in->row = VARIABLE(U32(0));
    in->code_offset = VARIABLE(U32(0));
    in->next = VARIABLE(U32(0));
    in->data = VARIABLE(NUMBER(PTXL_U64, 0));
    in->loss = VARIABLE(NUMBER(type, 0));
    in->next_task = ptxl_build_label(b);
    in->first_page = ptxl_build_label(b);
    in->load_page = ptxl_build_label(b);
    in->dispatch = ptxl_build_label(b);
    in->end_tile = ptxl_build_label(b);
}

void build_interpreter(ptxl_builder *b, const struct variant *variant)
{
    struct interpreter in = {.variant = variant};
    ptxl_label handlers[HANDLER_COUNT];
    for (unsigned i = 0; i < HANDLER_COUNT; i++)
        handlers[i] = ptxl_build_label(b);
    b->max_threads = MAX_WARPS * WARP_LANES;
    ptxl_value counter = ptxl_build_shared(b, 0);
    begin(b, &in, counter);
    declare(b, &in);
    take_task(b, &in, counter);
    load_page(b, &in);
    dispatch(b, &in, handlers);
    for (ptxl_loss loss = PTXL_LOSS_NONE; loss <= PTXL_LOSS_MAE; loss++) {
        ptxl_build_put_label(b, handlers[HANDLER_END + loss]);
        if (loss == PTXL_LOSS_NONE)
            store_values(b, &in);
        else
            add_losses(b, &in, loss);
        ptxl_build_jump(b, in.end_tile);
    }
    end_tile(b, &in);
    build_moves(b, &in, handlers);
    build_operators(b, &in.tiles, handlers, in.dispatch);
}
