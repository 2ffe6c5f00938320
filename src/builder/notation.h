/* Short names for building arithmetic, where a function has its builder in `b`. An operand is a value, or a C number
 * that takes the type of the value beside it. */
#ifndef PTXLAB_BUILDER_NOTATION_H
#define PTXLAB_BUILDER_NOTATION_H

#include "builder/builder.h"

struct term {
    ptxl_value value;
    bool is_number;
    double number;
};

static inline struct term term_of_value(ptxl_value value)
{
    return (struct term){.value = value};
}

static inline struct term term_of_number(double number)
{
    return (struct term){.is_number = true, .number = number};
}

#define TERM(x) _Generic((x), ptxl_value : term_of_value, default : term_of_number)(x)

ptxl_value notation_binary(ptxl_builder *b, ptxl_op op, struct term x, struct term y);
ptxl_value notation_fma(ptxl_builder *b, ptxl_value x, struct term y, struct term z);
ptxl_value notation_select(ptxl_builder *b, ptxl_value condition, struct term x, struct term y);
void notation_assign(ptxl_builder *b, ptxl_value variable, struct term x);

#define UNARY(op, x) ptxl_build_unary(b, PTXL_OP_##op, x)
#define BINARY(op, x, y) notation_binary(b, PTXL_OP_##op, TERM(x), TERM(y))

#define NEG(x) UNARY(NEG, x)
#define ABS(x) UNARY(ABS, x)
#define NOT(x) UNARY(NOT, x)
#define ADD(x, y) BINARY(ADD, x, y)
#define SUB(x, y) BINARY(SUB, x, y)
#define MUL(x, y) BINARY(MUL, x, y)
#define DIV(x, y) BINARY(DIV, x, y)
#define LESSER(x, y) BINARY(MIN, x, y)
#define GREATER(x, y) BINARY(MAX, x, y)
#define AND(x, y) BINARY(AND, x, y)
#define OR(x, y) BINARY(OR, x, y)
#define SHL(x, y) BINARY(SHIFT_LEFT, x, y)
#define SHR(x, y) BINARY(SHIFT_RIGHT, x, y)
#define LT(x, y) BINARY(LT, x, y)
#define LE(x, y) BINARY(LE, x, y)
#define GT(x, y) BINARY(GT, x, y)
#define GE(x, y) BINARY(GE, x, y)
#define EQ(x, y) BINARY(EQ, x, y)
#define NE(x, y) BINARY(NE, x, y)
#define FMA(x, y, z) notation_fma(b, x, TERM(y), TERM(z))
#define SELECT(condition, x, y) notation_select(b, condition, TERM(x), TERM(y))
#define CONVERT(type, x) ptxl_build_convert(b, type, x)
#define BITS_AS(type, x) ptxl_build_reinterpret(b, type, x)

#define NUMBER(type, number) ptxl_build_number(b, type, number)
#define VARIABLE(initial) ptxl_build_variable(b, initial)
#define ASSIGN(variable, x) notation_assign(b, variable, TERM(x))
#define ELEMENT(address, index, stride) ptxl_build_element(b, address, index, stride)
#define LOAD(type, address, offset) ptxl_build_load(b, type, address, offset)
#define STORE(address, offset, value) ptxl_build_store(b, address, offset, value)
#define INSTRUCTION(mnemonic, ...) ptxl_build_instruction(b, mnemonic, VALUES(__VA_ARGS__))

#endif
