#include "formula/operators.h"

#include "base/numbers.h"

#include <string.h>

enum { MAX_NAMES = 5 };

/* Our own name first, then NumPy's, SymPy's and Python's where they differ. */
static const char *const names[][MAX_NAMES] = {
    [PTXL_OP_END] = {"end"},
    [PTXL_OP_VARIABLE] = {"variable"},
    [PTXL_OP_CONSTANT] = {"constant"},
    [PTXL_OP_KEEP] = {"keep"},
    [PTXL_OP_RECALL] = {"recall"},
    [PTXL_OP_NEG] = {"neg", "negative"},
    [PTXL_OP_ABS] = {"abs", "Abs", "absolute", "fabs"},
    [PTXL_OP_SQUARE] = {"square"},
    [PTXL_OP_SQRT] = {"sqrt"},
    [PTXL_OP_RECIPROCAL] = {"reciprocal"},
    [PTXL_OP_FLOOR] = {"floor"},
    [PTXL_OP_CEIL] = {"ceil", "ceiling"},
    [PTXL_OP_TRUNC] = {"trunc", "fix"},
    [PTXL_OP_RINT] = {"rint", "round", "around"},
    [PTXL_OP_ROUND_AWAY] = {"round_away"},
    [PTXL_OP_SIGN] = {"sign"},
    [PTXL_OP_NOT] = {"logical_not", "Not"},
    [PTXL_OP_EXP] = {"exp"},
    [PTXL_OP_EXP2] = {"exp2"},
    [PTXL_OP_EXPM1] = {"expm1"},
    [PTXL_OP_LOG] = {"log", "ln"},
    [PTXL_OP_LOG2] = {"log2"},
    [PTXL_OP_LOG10] = {"log10"},
    [PTXL_OP_LOG1P] = {"log1p"},
    [PTXL_OP_CBRT] = {"cbrt"},
    [PTXL_OP_SIN] = {"sin"},
    [PTXL_OP_COS] = {"cos"},
    [PTXL_OP_TAN] = {"tan"},
    [PTXL_OP_ASIN] = {"asin", "arcsin"},
    [PTXL_OP_ACOS] = {"acos", "arccos"},
    [PTXL_OP_ATAN] = {"atan", "arctan"},
    [PTXL_OP_SINH] = {"sinh"},
    [PTXL_OP_COSH] = {"cosh"},
    [PTXL_OP_TANH] = {"tanh"},
    [PTXL_OP_ASINH] = {"asinh", "arcsinh"},
    [PTXL_OP_ACOSH] = {"acosh", "arccosh"},
    [PTXL_OP_ATANH] = {"atanh", "arctanh"},
    [PTXL_OP_HASH] = {"hash"},
    [PTXL_OP_ADD] = {"add", "Add"},
    [PTXL_OP_SUB] = {"sub", "subtract"},
    [PTXL_OP_MUL] = {"mul", "multiply", "Mul"},
    [PTXL_OP_DIV] = {"div", "divide", "true_divide", "Rational"},
    [PTXL_OP_MIN] = {"min", "minimum", "Min"},
    [PTXL_OP_MAX] = {"max", "maximum", "Max"},
    [PTXL_OP_POW] = {"pow", "power", "Pow", "float_power"},
    [PTXL_OP_ATAN2] = {"atan2", "arctan2"},
    [PTXL_OP_HYPOT] = {"hypot"},
    [PTXL_OP_COPYSIGN] = {"copysign"},
    [PTXL_OP_MOD] = {"mod", "Mod", "remainder"},
    [PTXL_OP_FMOD] = {"fmod"},
    [PTXL_OP_FLOOR_DIV] = {"floor_divide"},
    [PTXL_OP_COMPARE] = {"compare"},
    [PTXL_OP_AND] = {"and"},
    [PTXL_OP_OR] = {"or"},
    [PTXL_OP_LT] = {"less", "Lt"},
    [PTXL_OP_LE] = {"less_equal", "Le"},
    [PTXL_OP_GT] = {"greater", "Gt"},
    [PTXL_OP_GE] = {"greater_equal", "Ge"},
    [PTXL_OP_EQ] = {"equal", "Eq"},
    [PTXL_OP_NE] = {"not_equal", "Ne"},
    [PTXL_OP_HASH_MIX] = {"hash_mix"},
    [PTXL_OP_XOR] = {"xor"},
    [PTXL_OP_SHIFT_LEFT] = {"shift_left"},
    [PTXL_OP_SHIFT_RIGHT] = {"shift_right"},
    [PTXL_OP_MUL_HIGH] = {"mul_high"},
};

const char *operator_name(ptxl_op op)
{
    return (unsigned)op < COUNT_OF(names) ? names[op][0] : NULL;
}

ptxl_op operator_find(const char *name, size_t length)
{
    for (unsigned op = FIRST_UNARY; op < FIRST_BINARY + BINARY_COUNT; op++)
        for (unsigned i = 0; i < MAX_NAMES && names[op][i]; i++)
            if (names[op][i][0] == name[0] && strlen(names[op][i]) == length && !memcmp(names[op][i], name, length))
                return op;
    return PTXL_OP_END;
}

void operator_suggest(struct suggestion *suggestion)
{
    for (unsigned op = FIRST_UNARY; op < FIRST_BINARY + BINARY_COUNT; op++)
        for (unsigned i = 0; i < MAX_NAMES && names[op][i]; i++)
            suggestion_offer(suggestion, names[op][i], strlen(names[op][i]));
}
