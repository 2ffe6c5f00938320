/* Programs that come as tokens, and the rules that every program keeps. */
#include "formula/programs.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

const char *ptxl_fault_text(ptxl_fault fault)
{
    static const char *const texts[] = {
        [PTXL_FAULT_NONE] = "no fault",
        [PTXL_FAULT_OPERATOR] = "a token holds no operator",
        [PTXL_FAULT_INDEX] = "an index is out of range",
        [PTXL_FAULT_UNDERFLOW] = "an operand is missing",
        [PTXL_FAULT_LEFTOVER] = "more than one value remains",
        [PTXL_FAULT_DEPTH] = "the stack is too deep",
        [PTXL_FAULT_STEPS] = "the step limit was reached",
    };
    return (size_t)fault < COUNT_OF(texts) ? texts[fault] : NULL;
}

const char *ptxl_op_name(ptxl_op op)
{
    return operator_name(op);
}

size_t tokens_length(const ptxl_token *tokens, size_t most)
{
    size_t length = 0;
    while (length < most && PTXL_TOKEN_OP(tokens[length]) != PTXL_OP_END)
        length++;
    return length;
}

/* Read backward, a prefix program is a postfix one whose operands are exchanged. */
ptxl_fault tokens_check(const ptxl_token *tokens, size_t count, ptxl_order order, uint32_t variables,
                        uint32_t constants, size_t *position)
{
    uint32_t depth = 0, slots = 0;
    *position = 0;
    for (size_t i = 0; i < count; i++) {
        *position = order == PTXL_ORDER_PREFIX ? count - 1 - i : i;
        ptxl_op op = PTXL_TOKEN_OP(tokens[*position]);
        uint32_t index = PTXL_TOKEN_INDEX(tokens[*position]), operands = 0, limit = UINT32_MAX;
        if (op == PTXL_OP_VARIABLE || op == PTXL_OP_CONSTANT)
            limit = op == PTXL_OP_VARIABLE ? variables : constants;
        else if (operator_is_binary(op) || operator_is_unary(op))
            operands = 1 + operator_is_binary(op);
        else if (order == PTXL_ORDER_PREFIX || (op != PTXL_OP_KEEP && op != PTXL_OP_RECALL))
            return PTXL_FAULT_OPERATOR;
        else if ((operands = op == PTXL_OP_KEEP))
            limit = MIN(slots + 1, PTXL_MAX_SLOTS);
        else
            limit = slots;
        if (index >= limit)
            return PTXL_FAULT_INDEX;
        if (depth < operands)
            return PTXL_FAULT_UNDERFLOW;
        slots += op == PTXL_OP_KEEP && index == slots;
        depth += 1 - operands;
        if (depth > PTXL_MAX_DEPTH)
            return PTXL_FAULT_DEPTH;
    }
    return depth == 1 ? PTXL_FAULT_NONE : depth ? PTXL_FAULT_LEFTOVER : PTXL_FAULT_UNDERFLOW;
}

/* An operator waits, with the number of operands that it still lacks in its index, until they have been written. */
static void prefix_to_postfix(const ptxl_token *tokens, size_t count, ptxl_token *postfix)
{
    ptxl_token *end = postfix + count, *waiting = end; /* The two never meet, since each token is in one of them. */
    for (const ptxl_token *token = tokens; token < tokens + count; token++) {
        ptxl_op op = PTXL_TOKEN_OP(*token);
        if (op >= (ptxl_op)FIRST_UNARY) {
            *--waiting = PTXL_TOKEN(op, 1 + operator_is_binary(op));
            continue;
        }
        *postfix++ = *token;
        while (waiting < end && PTXL_TOKEN_INDEX(*waiting -= PTXL_TOKEN(0, 1)) == 0)
            *postfix++ = *waiting++;
    }
}

ptxl_status programs_add_tokens(ptxl_programs *programs, const ptxl_token *tokens, size_t count, ptxl_order order,
                                struct diagnostic *diagnostic)
{
    if ((unsigned)order > PTXL_ORDER_PREFIX)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_order", (int)order);
    count = tokens_length(tokens, MIN(count, (size_t)PTXL_MAX_TOKENS + 1));
    if (count > PTXL_MAX_TOKENS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a program is limited to %d tokens", PTXL_MAX_TOKENS);
    size_t position;
    ptxl_fault fault =
        tokens_check(tokens, count, order, programs->variables.count, programs->constants.count, &position);
    if (fault)
        return fail(diagnostic, fault == PTXL_FAULT_DEPTH ? PTXL_ERROR_LIMIT : PTXL_ERROR_INPUT,
                    "at token %zu of program %u, %s", position, programs->texts.count, ptxl_fault_text(fault));
    /* The tokens may be borrowed from this very set, which is about to move. */
    ptxl_token *postfix = malloc(count * sizeof *postfix);
    if (!postfix)
        return fail_memory(diagnostic);
    if (order == PTXL_ORDER_PREFIX)
        prefix_to_postfix(tokens, count, postfix);
    else
        memcpy(postfix, tokens, count * sizeof *postfix);
    ptxl_status status = PTXL_OK;
    for (size_t i = 0; i < count && !status; i++)
        status = programs_emit(programs, postfix[i], (struct word){0}, diagnostic);
    free(postfix);
    return status ? status : programs_close(programs, (struct word){0}, diagnostic);
}
