/* Turns a branch around a few instructions into guards on them. A branch and its reconvergence cost more than those
 * instructions do, and the larger block that is left gives the ordering pass more to work with. */
#include "quick/code.h"

enum { MAX_ARM = 10 }; /* Positions. */

struct fork {
    struct block *head, *arms[2], *join; /* The second arm is NULL if there is only one. */
    term guards[2];
    uint32_t join_index;
};

static term *operands_at(const struct code *code, uint32_t position)
{
    return code->operands.items + code->instructions.items[position].first_operand;
}

static bool is_arm(const struct code *code, const struct block *arm, term condition)
{
    if (arm->forward_count != 1 || arm->loop_last || arm->ending != ENDS_BY_ITSELF || arm->successor_count != 1 ||
        arm->end - arm->first > MAX_ARM)
        return false;
    for (uint32_t i = arm->first; i < arm->end; i++) {
        const struct shape *shape = code->instructions.items[i].shape;
        if (shape->kind > SHAPE_COPY || shape->has_guard || shape->order == ORDER_FIXED)
            return false;
        for (unsigned operand = 0; operand < shape->write_count; operand++)
            if (term_value(operands_at(code, i)[operand]) == term_value(condition))
                return false;
    }
    return true;
}

static bool find_fork(const struct code *code, uint32_t index, struct fork *fork)
{
    struct block *blocks = code->blocks.items, *head = &blocks[index];
    if (head->ending != ENDS_IN_BRANCH || !is_reachable(code, index))
        return false;
    const uint32_t *successors = block_successors(code, head);
    uint32_t first = next_reachable(code, index), other = successors[successors[0] == first];
    term condition = operands_at(code, head->end - 1)[0] & ~TERM_LAST;
    if (successors[successors[0] != first] != first || other <= first || !is_arm(code, &blocks[first], condition))
        return false;
    term guard = condition ^ (successors[0] == first ? 0 : TERM_NEGATED);
    uint32_t join = block_successors(code, &blocks[first])[0];
    *fork = (struct fork){head,
                          {&blocks[first], join == other ? NULL : &blocks[other]},
                          &blocks[join],
                          {guard, guard ^ TERM_NEGATED},
                          join};
    return join == other ||
           (other == next_reachable(code, first) && join > other && is_arm(code, &blocks[other], condition) &&
            block_successors(code, &blocks[other])[0] == join);
}

/* Whether the arm's first mention of the variable replaces it. */
static bool replaces(const struct code *code, const struct block *arm, term variable)
{
    for (uint32_t i = arm->first; i < arm->end; i++)
        for (unsigned operand = code->instructions.items[i].shape->operand_count; operand-- > 0;)
            if (term_value(operands_at(code, i)[operand]) == term_value(variable))
                return operands_at(code, i)[operand] & TERM_FRESH;
    return false;
}

/* Arithmetic into new values needs no guard. A variable keeps its old contents for the other threads, unless the arm
 * that follows replaces them. */
static void guard_instruction(struct code *code, uint32_t position, term guard, const struct block *following)
{
    struct instruction *instruction = &code->instructions.items[position];
    unsigned count = instruction->shape->operand_count;
    bool needs_guard = instruction->shape->order != ORDER_FREE;
    for (term *written = operands_at(code, position);
         written < operands_at(code, position) + instruction->shape->write_count; written++)
        if (value_of(code, *written)->flags & VALUE_VARIABLE && !(following && replaces(code, following, *written))) {
            *written &= ~TERM_FRESH;
            needs_guard = true;
        }
    if (!needs_guard || !QUICK_RESERVE(code->compiler, &code->operands, count + 2 + SASS_LAYOUT_HOLES))
        return;
    for (int i = -code->compiler->request->with_lines; i < (int)count; i++)
        code->operands.items[code->operands.count++] = operands_at(code, position)[i];
    instruction->first_operand = code->operands.count - count;
    instruction->shape = quick_guarded(code->compiler, instruction->shape);
    code->operands.items[code->operands.count++] = guard;
    for (unsigned i = 0; i < instruction->shape->padding; i++)
        code->operands.items[code->operands.count++] = TERM_NOTHING;
}

static void absorb(const struct code *code, struct block *head, struct block *next)
{
    head->absorbed_until = (uint32_t)(next - code->blocks.items);
    head->end = next->end;
    head->ending = next->ending;
    head->first_successor = next->first_successor;
    head->successor_count = next->successor_count;
    head->polls |= next->polls;
    next->first = next->end;
    next->forward_count = next->successor_count = 0;
    next->ending = ENDS_BY_ITSELF;
}

static void flatten(struct code *code, uint32_t index, const struct fork *fork)
{
    code->instructions.items[fork->head->end - 1].shape = quick_builtin(code->compiler, BUILTIN_NOTHING);
    for (unsigned arm = 0; arm < 2 && fork->arms[arm]; arm++) {
        for (uint32_t i = fork->arms[arm]->first; i < fork->arms[arm]->end; i++)
            guard_instruction(code, i, fork->guards[arm], arm ? NULL : fork->arms[1]);
        absorb(code, fork->head, fork->arms[arm]);
    }
    if (--fork->join->forward_count == 1 && !fork->join->loop_last && !fork->join->only_exits &&
        fork->join->loop == fork->head->loop && next_reachable(code, index) == fork->join_index)
        absorb(code, fork->head, fork->join);
}

void quick_flatten(struct code *code)
{
    struct fork fork;
    for (uint32_t i = 1; i < code->blocks.count && !code->compiler->status; i++)
        while (find_fork(code, i, &fork) && !code->compiler->status)
            flatten(code, i, &fork);
    quick_count_edges(code);
}
