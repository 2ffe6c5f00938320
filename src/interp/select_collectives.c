/* Barriers and warp operations. All are one step; device/collectives.ptx.in gives the meaning of its operands. */
#include "interp/select_operands.h"

struct request {
    enum collective kind;
    struct ir_operand result;
    struct ir_operand flag;
    value offers[3];
    value members;
};

static value read_word(struct selector *selector, unsigned index)
{
    return read_operand(selector, selector->operands[index]).low;
}

static void describe_barrier(struct selector *selector, struct request *request)
{
    const struct ir_opcode *opcode = selector->opcode;
    enum ir_modifier operation = opcode->choice[IR_GROUP_OPERATION];
    unsigned first = operation != IR_MOD_NONE;
    request->kind = ir_has(opcode, IR_MOD_ARRIVE) ? COLLECTIVE_BARRIER_ARRIVE
                    : operation == IR_MOD_POPC    ? COLLECTIVE_BARRIER_POPC
                    : operation == IR_MOD_AND     ? COLLECTIVE_BARRIER_AND
                    : operation == IR_MOD_OR      ? COLLECTIVE_BARRIER_OR
                                                  : COLLECTIVE_BARRIER_SYNC;
    request->offers[0] = read_word(selector, first);
    request->offers[1] = read_word(selector, first + 1);
    if (first) {
        request->offers[2] = read_predicate(selector, selector->operands[3]);
        *(operation == IR_MOD_POPC ? &request->result : &request->flag) = selector->operands[0];
    }
    if (resolve(selector, request->offers[0]) != literal(0) || selector->operands[first + 1].kind != IR_OPERAND_NONE)
        selector->selection->names_barriers = true;
}

static enum collective kind_of(const struct ir_opcode *opcode)
{
    static const uint8_t by_modifier[IR_MODIFIER_COUNT] = {
        [IR_MOD_UP] = COLLECTIVE_SHUFFLE_UP,     [IR_MOD_DOWN] = COLLECTIVE_SHUFFLE_DOWN,
        [IR_MOD_BFLY] = COLLECTIVE_SHUFFLE_BFLY, [IR_MOD_IDX] = COLLECTIVE_SHUFFLE_IDX,
        [IR_MOD_ALL] = COLLECTIVE_VOTE_ALL,      [IR_MOD_ANY] = COLLECTIVE_VOTE_ANY,
        [IR_MOD_UNI] = COLLECTIVE_VOTE_UNI,      [IR_MOD_BALLOT] = COLLECTIVE_VOTE_BALLOT,
        [IR_MOD_ADD] = COLLECTIVE_REDUCE_ADD,    [IR_MOD_MIN] = COLLECTIVE_REDUCE_MIN,
        [IR_MOD_MAX] = COLLECTIVE_REDUCE_MAX,    [IR_MOD_AND] = COLLECTIVE_REDUCE_AND,
        [IR_MOD_OR] = COLLECTIVE_REDUCE_OR,      [IR_MOD_XOR] = COLLECTIVE_REDUCE_XOR,
    };
    if (opcode->op == IR_OP_MATCH)
        return ir_has(opcode, IR_MOD_ALL) ? COLLECTIVE_MATCH_ALL : COLLECTIVE_MATCH_ANY;
    if (opcode->op == IR_OP_ELECT || opcode->op == IR_OP_BAR)
        return opcode->op == IR_OP_BAR ? COLLECTIVE_WARP_SYNC : COLLECTIVE_ELECT;
    return by_modifier[opcode->choice[opcode->op == IR_OP_REDUX ? IR_GROUP_OPERATION : IR_GROUP_MODE]];
}

static void describe_warp_operation(struct selector *selector, struct request *request)
{
    const struct ir_opcode *opcode = selector->opcode;
    value *offer = request->offers;
    request->kind = kind_of(opcode);
    request->members = opcode->properties & IR_UNSYNCED ? compute(selector, STEP_ACTIVE_MASK, 0, 0)
                                                        : read_word(selector, ir_members_operand(opcode));
    for (unsigned i = 0; i < ir_members_operand(opcode); i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        if (rule.role == IR_ROLE_DESTINATION) {
            *(rule.type == IR_PRED ? &request->flag : &request->result) = selector->operands[i];
        } else if (rule.type == IR_PRED) {
            *offer++ = read_predicate(selector, selector->operands[i]);
        } else {
            struct pair source = read_operand(selector, selector->operands[i]);
            *offer++ = source.low;
            if (ir_types[rule.type].bits == 64)
                *offer++ = source.high;
        }
    }
    if (opcode->op == IR_OP_REDUX && opcode->type == IR_S32)
        request->offers[1] = literal(0x80000000U);
}

void select_collective(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    struct request request = {.offers = {literal(0), literal(0), literal(0)}, .members = literal(UINT32_MAX)};
    if ((opcode->op == IR_OP_BAR || opcode->op == IR_OP_BARRIER) && !ir_has(opcode, IR_MOD_WARP))
        describe_barrier(selector, &request);
    else
        describe_warp_operation(selector, &request);

    uint64_t tag = (uint64_t)selector->instruction->line << COLLECTIVE_LINE_SHIFT;
    value result = result_word(selector, request.result, 0), flag = result_word(selector, request.flag, 0);
    EMIT(selector, STEP_COLLECTIVE, result, flag, request.offers[0], request.offers[1], request.offers[2],
         request.members, literal((tag > UINT32_MAX ? 0 : tag) | request.kind));
}
