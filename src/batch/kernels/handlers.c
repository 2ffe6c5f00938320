/* The interpreter's operators. A short one has code for every row and for each mode. A long one has one loop, which
 * works on the first rows of its tiles and then rotates them, so that it takes few registers and little cache. */
#include "batch/kernels/parts.h"

#include "base/numbers.h"

static bool is_short(const ptxl_builder *b, ptxl_op op)
{
    switch (op) {
    case PTXL_OP_NEG:
    case PTXL_OP_ABS:
    case PTXL_OP_SQUARE:
    case PTXL_OP_ADD:
    case PTXL_OP_SUB:
    case PTXL_OP_MUL:
    case PTXL_OP_MIN:
    case PTXL_OP_MAX: return true;
    case PTXL_OP_DIV:
    case PTXL_OP_SQRT:
    case PTXL_OP_RECIPROCAL:
    case PTXL_OP_EXP:
    case PTXL_OP_LOG:
    case PTXL_OP_SIN:
    case PTXL_OP_COS:
    case PTXL_OP_TANH: return b->fast_math;
    default: return false;
    }
}

static bool commutes(ptxl_op op)
{
    return op == PTXL_OP_ADD || op == PTXL_OP_MUL || op == PTXL_OP_MIN || op == PTXL_OP_MAX;
}

/* The commonest long operators get more rows in flight. */
static unsigned rows_in_a_turn(const struct tiles *tiles, ptxl_op op)
{
    if (op == PTXL_OP_DIV || op == PTXL_OP_SQRT)
        return tiles->rows;
    bool is_common = op == PTXL_OP_EXP || op == PTXL_OP_LOG || op == PTXL_OP_SIN || op == PTXL_OP_COS;
    return MAX(tiles->rows / (is_common ? 8 : 16), 1);
}

static ptxl_value apply(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    if (operator_is_unary(op))
        return ptxl_build_unary(b, op, x);
    return CONVERT(type_of(x), ptxl_build_binary(b, op, x, y));
}

static void build_short(ptxl_builder *b, const struct tiles *tiles, ptxl_op op, unsigned mode, const ptxl_value *firsts,
                        const ptxl_value *results)
{
    for (unsigned row = 0; row < tiles->rows; row++) {
        ptxl_value first = firsts[row], other = mode & MODE_CONSTANT ? tiles->constant : tiles->second[row];
        ASSIGN(results[row], mode & MODE_REVERSED ? apply(b, op, other, first) : apply(b, op, first, other));
    }
}

static void build_aside(ptxl_builder *b, const struct tiles *tiles, ptxl_op op, unsigned mode)
{
    ptxl_type type = type_of(tiles->constant);
    unsigned size = type_bytes(type), run = VECTOR_BYTES / size;
    ptxl_value loaded[MAX_TILE_ROWS], variable = tiles_variable(b, tiles);
    for (unsigned row = 0; row < tiles->rows; row++)
        loaded[row] = builder_register(b, type, VALUE_RESULT);
    for (unsigned row = 0; row < tiles->rows; row += run)
        kernel_move_vector(b, false, GLOBAL,
                           (struct access){.address = variable, .offset = (int32_t)(row * WARP_LANES * size)},
                           loaded + row);
    build_short(b, tiles, op, mode, loaded, tiles->second);
}

static void build_long(ptxl_builder *b, const struct tiles *tiles, ptxl_op op)
{
    unsigned turn = rows_in_a_turn(tiles, op), kept = tiles->rows - turn, turns = tiles->rows / turn;
    ptxl_value results[MAX_TILE_ROWS], turns_left = VARIABLE(U32(turns));
    ptxl_label again = ptxl_build_label(b);
    ptxl_build_put_label(b, again);
    for (unsigned row = 0; row < turn; row++)
        results[row] = apply(b, op, tiles->top[row], tiles->second[row]);
    for (unsigned row = 0; row < tiles->rows; row++) {
        ASSIGN(tiles->top[row], row < kept ? tiles->top[row + turn] : results[row - kept]);
        if (row < kept && operator_is_binary(op))
            ASSIGN(tiles->second[row], tiles->second[row + turn]);
    }
    ASSIGN(turns_left, SUB(turns_left, 1));
    if (kept)
        ptxl_build_jump_if(b, NE(turns_left, 0), again);
    /* Since a fetch is conditional, the second tile would otherwise seem to be alive throughout. */
    for (unsigned row = 0; row < tiles->rows; row++)
        ASSIGN(tiles->second[row], 0);
}

/* Brings the operands to where mode 0 has them. */
static void arrange(ptxl_builder *b, const struct tiles *tiles, unsigned mode)
{
    for (unsigned row = 0; row < tiles->rows; row++) {
        ptxl_value other = VARIABLE(mode & MODE_CONSTANT ? tiles->constant : tiles->second[row]);
        ASSIGN(tiles->second[row], mode & MODE_REVERSED ? tiles->top[row] : other);
        if (mode & MODE_REVERSED)
            ASSIGN(tiles->top[row], other);
    }
}

static void build_operator(ptxl_builder *b, const struct tiles *tiles, ptxl_op op, bool is_aside,
                           const ptxl_label *modes, ptxl_label next)
{
    for (unsigned mode = 0; mode < (operator_is_binary(op) ? MODE_COUNT : 1); mode++) {
        if (commutes(op) && mode & MODE_REVERSED)
            continue;
        ptxl_build_put_label(b, modes[mode]);
        if (commutes(op))
            ptxl_build_put_label(b, modes[mode | MODE_REVERSED]);
        if (is_aside && op > last_operator_aside(b))
            continue;
        if (is_aside)
            build_aside(b, tiles, op, mode);
        else if (is_short(b, op))
            build_short(b, tiles, op, mode, tiles->top, tiles->top);
        else if (mode)
            arrange(b, tiles, mode);
        else
            build_long(b, tiles, op);
        ptxl_build_jump(b, mode && !is_short(b, op) ? modes[0] : next);
    }
}

void build_operators(ptxl_builder *b, const struct tiles *tiles, const ptxl_label *handlers, ptxl_label next)
{
    for (unsigned mode = 0; mode <= MODE_CONSTANT; mode++) {
        ptxl_build_put_label(b, handlers[HANDLER_TAKE + mode]);
        for (unsigned row = 0; row < tiles->rows; row++)
            ASSIGN(tiles->top[row], mode ? tiles->constant : tiles->second[row]);
        ptxl_build_jump(b, next);
    }
    for (ptxl_op op = PTXL_OP_ADD; op <= PTXL_OP_DIV; op++)
        build_operator(b, tiles, op, true, &handlers[HANDLER_ASIDE + MODE_COUNT * (op - PTXL_OP_ADD)], next);
    for (unsigned i = 0; i < BINARY_COUNT; i++)
        build_operator(b, tiles, FIRST_BINARY + i, false, &handlers[HANDLER_BINARY + MODE_COUNT * i], next);
    for (unsigned i = 0; i < UNARY_COUNT; i++)
        build_operator(b, tiles, FIRST_UNARY + i, false, &handlers[HANDLER_UNARY + i], next);
}
