#include "trees.h"

#include "ptxlab/formula.h"

#include <math.h>
#include <stdbool.h>

double tree_number(struct random *random)
{
    return ldexp((double)(random_next(random) >> 40), -22) - 2;
}

void tree_generate(const struct tree_recipe *recipe, uint32_t leaves, struct random *random, ptxl_token *tokens)
{
    uint64_t choice = random_next(random), index = random_next(random);
    if (leaves == 1) {
        *tokens = choice % 4 ? PTXL_TOKEN(PTXL_OP_VARIABLE, index % recipe->variables)
                             : PTXL_TOKEN(PTXL_OP_CONSTANT, index % recipe->constants);
        return;
    }
    uint32_t left = 1 + (uint32_t)(choice % (leaves - 1));
    tree_generate(recipe, left, random, tokens);
    tree_generate(recipe, leaves - left, random, tokens + 2 * left - 1);
    tokens[2 * leaves - 2] = recipe->operators[index % recipe->operator_count];
}

/* The error is what the operands' errors can do to the exact result. */
static struct estimate apply(ptxl_op op, struct estimate x, struct estimate y)
{
    double room = fabs(y.value) - y.error;
    switch (op) {
    case PTXL_OP_NEG: return (struct estimate){-y.value, y.error};
    case PTXL_OP_ABS: return (struct estimate){fabs(y.value), y.error};
    case PTXL_OP_SQUARE: return apply(PTXL_OP_MUL, y, y);
    case PTXL_OP_SQRT: return (struct estimate){sqrt(y.value), room > 0 ? y.error / sqrt(room) : INFINITY};
    case PTXL_OP_ADD: return (struct estimate){x.value + y.value, x.error + y.error};
    case PTXL_OP_SUB: return (struct estimate){x.value - y.value, x.error + y.error};
    case PTXL_OP_MIN: return (struct estimate){fmin(x.value, y.value), x.error + y.error};
    case PTXL_OP_MAX: return (struct estimate){fmax(x.value, y.value), x.error + y.error};
    case PTXL_OP_MUL:
        return (struct estimate){x.value * y.value, (fabs(x.value) + x.error) * y.error + fabs(y.value) * x.error};
    case PTXL_OP_DIV:
        return (struct estimate){x.value / y.value,
                                 room > 0 ? (x.error + fabs(x.value / y.value) * y.error) / room : INFINITY};
    default: return (struct estimate){NAN, INFINITY};
    }
}

static struct estimate rounded(struct estimate exact, double roundoff)
{
    double size = fabs(exact.value), error = exact.error + (size + exact.error) * roundoff;
    bool in_range = size + error < 1e30 && (size > 1e-30 || size == 0);
    return (struct estimate){exact.value, in_range ? error : INFINITY};
}

struct estimate tree_evaluate(const ptxl_token *tokens, size_t count, const double *variables, size_t variable_stride,
                              const double *constants, double roundoff)
{
    struct estimate stack[PTXL_MAX_DEPTH + 1], *top = stack;
    *top = (struct estimate){NAN, INFINITY};
    for (const ptxl_token *token = tokens; token < tokens + count && *token != PTXL_OP_END; token++) {
        ptxl_op op = PTXL_TOKEN_OP(*token);
        uint32_t index = PTXL_TOKEN_INDEX(*token);
        if (op <= PTXL_OP_CONSTANT) {
            *++top =
                (struct estimate){op == PTXL_OP_CONSTANT ? constants[index] : variables[index * variable_stride], 0};
        } else if (top > stack) {
            struct estimate second = *top;
            top -= op >= PTXL_OP_ADD;
            *top = rounded(apply(op, *top, second), roundoff);
        }
    }
    return *top;
}
