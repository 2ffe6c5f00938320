#include "builder/notation.h"

static ptxl_value settle(ptxl_builder *b, struct term term, ptxl_type type)
{
    return term.is_number ? ptxl_build_number(b, type, term.number) : term.value;
}

static ptxl_type common_type(struct term x, struct term y)
{
    return type_of(x.is_number ? y.value : x.value);
}

ptxl_value notation_binary(ptxl_builder *b, ptxl_op op, struct term x, struct term y)
{
    ptxl_type type = common_type(x, y);
    bool shifts = op == PTXL_OP_SHIFT_LEFT || op == PTXL_OP_SHIFT_RIGHT;
    return ptxl_build_binary(b, op, settle(b, x, type), settle(b, y, shifts ? PTXL_U32 : type));
}

ptxl_value notation_fma(ptxl_builder *b, ptxl_value x, struct term y, struct term z)
{
    return ptxl_build_fma(b, x, settle(b, y, type_of(x)), settle(b, z, type_of(x)));
}

ptxl_value notation_select(ptxl_builder *b, ptxl_value condition, struct term x, struct term y)
{
    ptxl_type type = common_type(x, y);
    return ptxl_build_select(b, condition, settle(b, x, type), settle(b, y, type));
}

void notation_assign(ptxl_builder *b, ptxl_value variable, struct term x)
{
    ptxl_build_assign(b, variable, settle(b, x, type_of(variable)));
}
