/* An expression, compiled to a list of PTX operations on 64-bit values. The host evaluates them with the simulator's
 * arithmetic and a GPU's probe prints them, so a condition means the same on both. */
#ifndef PTXLAB_DEBUG_EXPRESSION_H
#define PTXLAB_DEBUG_EXPRESSION_H

#include "debug/program.h"
#include "machine/arithmetic.h"

enum { DEBUG_MAX_TERMS = 255 };

enum debug_term_kind { TERM_LITERAL, TERM_SYMBOL, TERM_LOAD, TERM_OPERATION };

struct debug_term {
    enum debug_term_kind kind;
    enum ir_type type;  /* Its bits are zero-extended. */
    uint8_t sources[2]; /* Earlier terms: a load's address, or an operation's operands. */
    uint64_t literal;
    struct debug_symbol symbol;
    enum ir_space space;       /* That a load reads, or that the value points into. */
    enum ir_type element_type; /* Of what it points to, or IR_NONE. */
    struct ir_opcode opcode;
    arithmetic_function *arithmetic;
};

/* The last term is the result. A zeroed one is empty; free(expression.items) releases it. */
typedef ARRAY(struct debug_term) debug_expression;

/* Names are looked for at each of the sites in turn. `type`, unless IR_NONE, is what the result is converted to.
 * Release the expression even after a failure. */
ptxl_status debug_compile(struct debug_program *program, const struct stepper_site *sites, unsigned site_count,
                          const char *text, enum ir_type type, debug_expression *expression,
                          struct diagnostic *diagnostic);

static inline struct debug_term *debug_result(const debug_expression *expression)
{
    return &expression->items[expression->count - 1];
}

/* Which of an operation's operands its sources are; returns how many it has. */
static inline unsigned debug_source_operands(const struct debug_term *term, unsigned operands[2])
{
    unsigned count = 0;
    for (unsigned i = 0; i < term->opcode.rule_count && count < 2; i++)
        if (term->opcode.rules[i].role == IR_ROLE_SOURCE && !(term->opcode.rules[i].flags & IR_RULE_OPTIONAL))
            operands[count++] = i;
    return count;
}

#endif
