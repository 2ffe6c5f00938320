/* ptxlab: the types and operators that kernels (builder.h) and formulas (batch.h) are made of. Their numbers never
 * change, so they may be stored. Device code may include this file. */
#ifndef PTXLAB_OPERATORS_H
#define PTXLAB_OPERATORS_H

#include <stdint.h>

typedef enum ptxl_type {
    PTXL_F32 = 0,
    PTXL_F64 = 1,
    PTXL_S32 = 2,
    PTXL_U32 = 3,
    PTXL_S64 = 4,
    PTXL_U64 = 5,
    PTXL_BOOL = 6,
} ptxl_type;

/* On floats, each means what NumPy's function of that name does, unless a comment says otherwise. */
typedef enum ptxl_op {
    /* Only in tokens. */
    PTXL_OP_END = 0,      /* Ends a program that is shorter than its row. */
    PTXL_OP_VARIABLE = 1, /* Pushes the variable that the index numbers. */
    PTXL_OP_CONSTANT = 2, /* Pushes the constant that the index numbers. */
    PTXL_OP_KEEP = 3,     /* Copies the top of the stack to a slot. Slots are first used in order, from 0. */
    PTXL_OP_RECALL = 4,   /* Pushes what a slot holds. */

    /* One operand. */
    PTXL_OP_NEG = 16,
    PTXL_OP_ABS = 17,
    PTXL_OP_SQUARE = 18,
    PTXL_OP_SQRT = 19,
    PTXL_OP_RECIPROCAL = 20,
    PTXL_OP_FLOOR = 21,
    PTXL_OP_CEIL = 22,
    PTXL_OP_TRUNC = 23,
    PTXL_OP_RINT = 24,
    PTXL_OP_ROUND_AWAY = 25, /* Halves go away from zero. */
    PTXL_OP_SIGN = 26,
    PTXL_OP_NOT = 27, /* 1 for 0, else 0. Bitwise on integers. */
    PTXL_OP_EXP = 28,
    PTXL_OP_EXP2 = 29,
    PTXL_OP_EXPM1 = 30,
    PTXL_OP_LOG = 31,
    PTXL_OP_LOG2 = 32,
    PTXL_OP_LOG10 = 33,
    PTXL_OP_LOG1P = 34,
    PTXL_OP_CBRT = 35,
    PTXL_OP_SIN = 36,
    PTXL_OP_COS = 37,
    PTXL_OP_TAN = 38,
    PTXL_OP_ASIN = 39,
    PTXL_OP_ACOS = 40,
    PTXL_OP_ATAN = 41,
    PTXL_OP_SINH = 42,
    PTXL_OP_COSH = 43,
    PTXL_OP_TANH = 44,
    PTXL_OP_ASINH = 45,
    PTXL_OP_ACOSH = 46,
    PTXL_OP_ATANH = 47,
    PTXL_OP_HASH = 48, /* From 0 up to 1, and random but for its operand's bits as an f32: Fidget's rand. */

    /* Two operands. */
    PTXL_OP_ADD = 64,
    PTXL_OP_SUB = 65,
    PTXL_OP_MUL = 66,
    PTXL_OP_DIV = 67, /* Integers round toward zero. */
    PTXL_OP_MIN = 68, /* NaN if either is, as is the next. */
    PTXL_OP_MAX = 69,
    PTXL_OP_POW = 70,
    PTXL_OP_ATAN2 = 71,
    PTXL_OP_HYPOT = 72,
    PTXL_OP_COPYSIGN = 73,
    PTXL_OP_MOD = 74,       /* Has the divisor's sign. Floats only. */
    PTXL_OP_FMOD = 75,      /* Has the dividend's sign: C's fmod and %. */
    PTXL_OP_FLOOR_DIV = 76, /* Floats only. */
    PTXL_OP_COMPARE = 77,   /* -1, 0 or 1, and NaN if either is. */
    PTXL_OP_AND = 78,       /* The first if it is 0, else the second. Bitwise on integers. */
    PTXL_OP_OR = 79,        /* The first unless it is 0, else the second. Bitwise on integers. */
    PTXL_OP_LT = 80,        /* These six give a PTXL_BOOL in a kernel, and 1 or 0 in a formula. */
    PTXL_OP_LE = 81,
    PTXL_OP_GT = 82,
    PTXL_OP_GE = 83,
    PTXL_OP_EQ = 84,
    PTXL_OP_NE = 85,
    PTXL_OP_HASH_MIX = 86, /* An f32 whose bits are a hash of both operands' as f32: Fidget's mix. */

    /* Two integers, in a kernel. A shift's count has 32 bits. */
    PTXL_OP_XOR = 128,
    PTXL_OP_SHIFT_LEFT = 129,
    PTXL_OP_SHIFT_RIGHT = 130,
    PTXL_OP_MUL_HIGH = 131,
} ptxl_op;

/* One step of a program: an operator in the low 8 bits, and above them an index, which most operators ignore. */
typedef uint32_t ptxl_token;

#define PTXL_TOKEN(op, index) ((ptxl_token)(op) | (ptxl_token)(index) << 8)
#define PTXL_TOKEN_OP(token) ((ptxl_op)((token) % 256))
#define PTXL_TOKEN_INDEX(token) ((token) >> 8)

#endif
