/* Finds the PTX registers that have to be variables, and the .param variables that have to be in memory. */
#include "quick/selector.h"

#include <string.h>

/* Beside the flags of a class, while the code is being read. */
enum { IS_WRITTEN = 4, IS_REWRITTEN = 8, CROSSES_BLOCKS = 16, BLOCK_SHIFT = 5 };

struct classifier {
    const struct selector *selector;
    const struct block *blocks;
    uint32_t *states; /* By register: flags, and the block of its last write. */
    uint32_t block;
};

static inline void note_read(const struct classifier *classifier, uint32_t index)
{
    uint32_t state = classifier->states[index], written_in = state >> BLOCK_SHIFT;
    bool is_dominated =
        (state & IS_WRITTEN) / IS_WRITTEN & (classifier->block < classifier->blocks[written_in].dominates_until);
    classifier->states[index] = state | REGISTER_IS_READ | (written_in != classifier->block) * CROSSES_BLOCKS |
                                !is_dominated * REGISTER_IS_VARIABLE;
}

static inline void note_write(const struct classifier *classifier, uint32_t index, bool is_guarded)
{
    uint32_t state = classifier->states[index] & ((1 << BLOCK_SHIFT) - 1);
    classifier->states[index] = state | IS_WRITTEN | (state & IS_WRITTEN ? IS_REWRITTEN : 0) |
                                (is_guarded ? REGISTER_IS_VARIABLE : 0) | classifier->block << BLOCK_SHIFT;
}

static bool is_whole_word_access(const struct ir_opcode *opcode, const struct ir_variable *variable, int64_t offset)
{
    int64_t bytes = ir_types[opcode->type].bits / 8 * opcode->vector;
    return (opcode->op == IR_OP_LD || opcode->op == IR_OP_ST) && opcode->space == IR_SPACE_PARAM &&
           ir_types[opcode->type].bits >= 32 && offset >= 0 && offset % 4 == 0 &&
           offset <= (int64_t)variable->size - bytes;
}

static void note_source(const struct classifier *classifier, const struct ir_opcode *opcode, struct ir_operand operand)
{
    const struct selector *selector = classifier->selector;
    struct home *homes = selector->code->unit->homes;
    if (operand.kind == IR_OPERAND_REGISTER) {
        note_read(classifier, operand.index);
    } else if (operand.kind == IR_OPERAND_VARIABLE) {
        homes[operand.index].escapes |= opcode->op != IR_OP_CALL;
    } else if (operand.kind == IR_OPERAND_LIST) {
        for (unsigned i = 0; i < operand.count; i++)
            note_source(classifier, opcode, ir_element(selector->function, operand, i));
    } else if (operand.kind == IR_OPERAND_ADDRESS) {
        struct ir_address address = ir_address_of(selector->function, operand);
        if (address.base.kind != IR_OPERAND_VARIABLE ||
            !is_whole_word_access(opcode, &selector->module->variables.items[address.base.index], address.offset))
            note_source(classifier, opcode, address.base);
    }
}

static inline void note_destination(const struct classifier *classifier, struct ir_operand operand, bool is_guarded)
{
    if (operand.kind == IR_OPERAND_REGISTER)
        note_write(classifier, operand.index, is_guarded);
    for (unsigned i = 0; operand.kind == IR_OPERAND_LIST && i < operand.count; i++) {
        struct ir_operand element = ir_element(classifier->selector->function, operand, i);
        if (element.kind == IR_OPERAND_REGISTER)
            note_write(classifier, element.index, is_guarded);
    }
}

static __attribute__((noinline)) void note_instruction(const struct classifier *classifier,
                                                       const struct ir_instruction *instruction, bool is_guarded)
{
    const struct selector *selector = classifier->selector;
    const struct ir_opcode *opcode = &selector->module->opcodes.items[instruction->opcode];
    const struct ir_operand *operands = ir_operands(selector->function, instruction);
    unsigned count = instruction->operand_count, destinations = opcode->op == IR_OP_CALL;
    for (unsigned i = 0; i < 2; i++)
        destinations += i < opcode->rule_count && opcode->rules[i].role == IR_ROLE_DESTINATION;
    if (is_guarded)
        note_read(classifier, instruction->guard);
    for (unsigned i = destinations; i < count; i++) {
        if (operands[i].kind == IR_OPERAND_REGISTER)
            note_read(classifier, operands[i].index);
        else if (operands[i].kind != IR_OPERAND_IMMEDIATE)
            note_source(classifier, opcode, operands[i]);
    }
    if (opcode->properties & IR_READS_CARRY)
        note_read(classifier, carry_register(selector));
    if (opcode->properties & IR_WRITES_CARRY)
        note_write(classifier, carry_register(selector), is_guarded);
    for (unsigned i = 0; i < destinations; i++)
        note_destination(classifier, operands[i], is_guarded);
    /* Inline SASS may write any of its registers, or a part of one. */
    if (opcode->op == IR_OP_SASS)
        note_destination(classifier, operands[IR_SASS_REGISTERS], true);
}

/* The same, faster, for an unguarded instruction that computes one register. False if it has to be noted again. */
static inline bool note_plain(const struct classifier *classifier, const struct ir_operand *operands, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        if (operands[i].kind == IR_OPERAND_REGISTER)
            note_read(classifier, operands[i].index);
        else if (operands[i].kind != IR_OPERAND_IMMEDIATE)
            return false;
    }
    if (operands[0].kind != IR_OPERAND_REGISTER)
        return false;
    note_write(classifier, operands[0].index, false);
    return true;
}

static void note_block(const struct classifier *shared)
{
    const struct classifier classifier = *shared; /* A copy stays in registers. */
    const struct ir_function *function = classifier.selector->function;
    const struct selection *selections = classifier.selector->code->unit->selections;
    const struct block *block = &classifier.blocks[classifier.block];
    for (uint32_t i = block->source_first, end = block->source_end; i < end; i++) {
        const struct ir_instruction *instruction = &function->instructions.items[i];
        if (!selections[instruction->opcode].is_plain || instruction->guard != IR_NO_INDEX ||
            !note_plain(&classifier, ir_operands(function, instruction), instruction->operand_count))
            note_instruction(shared, instruction, instruction->guard != IR_NO_INDEX && !block->is_under_guard);
    }
    if (block->ending == ENDS_IN_BRANCH && function->instructions.items[block->condition].guard != IR_NO_INDEX)
        note_read(&classifier, function->instructions.items[block->condition].guard);
}

static void note_blocks(struct classifier *classifier)
{
    const struct selector *selector = classifier->selector;
    const struct ir_function *function = selector->function;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        note_destination(classifier, function->parameters.items[i], false);
    for (; classifier->block < selector->code->blocks.count; classifier->block++)
        note_block(classifier);
    classifier->block--;
    for (uint32_t i = 0; i < function->results.count; i++)
        if (function->results.items[i].kind == IR_OPERAND_REGISTER)
            note_read(classifier, function->results.items[i].index);
}

/* In a kernel of one block with no guards or calls, every register is just a name. */
static bool is_straight(const struct code *code)
{
    const struct ir_function *function = code->function;
    for (uint32_t i = 0; i < function->references.count; i++) {
        struct ir_operand reference = function->references.items[i];
        if (reference.kind == IR_OPERAND_FUNCTION ||
            code->unit->module->variables.items[reference.index].storage == IR_STORAGE_FRAME)
            return false;
    }
    return function->is_kernel && code->blocks.count == 3 && !code->has_loops && !code->has_guards &&
           !function->sass_line && function->instructions.count > 1000;
}

/* Registers of one type come in long runs. */
static void note_types(const struct selector *selector, uint8_t flags)
{
    const uint8_t *types = selector->function->register_types.items;
    uint32_t count = carry_register(selector);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end + 8 < count && memcmp(types + end, types + end + 1, 8) == 0)
            end += 8;
        while (end < count && types[end] == types[first])
            end++;
        memset(selector->classes + first, (int)(flags | words_of_type(types[first]) << REGISTER_WORDS_SHIFT),
               end - first);
    }
    selector->classes[count] = flags;
}

void quick_classify_registers(struct selector *selector)
{
    uint32_t count = carry_register(selector) + 1;
    bool all_are_names = is_straight(selector->code);
    note_types(selector, all_are_names ? REGISTER_IS_READ : 0);
    if (all_are_names)
        return;
    struct classifier classifier = {selector, selector->code->blocks.items,
                                    QUICK_NEW(selector->compiler, uint32_t, count), 0};
    if (selector->code->blocks.count >= UINT32_MAX >> BLOCK_SHIFT)
        quick_decline(selector->compiler, "a function with so many branches");
    if (!selector->compiler->status) {
        note_blocks(&classifier);
        uint8_t *classes = selector->classes;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t state = classifier.states[i];
            classes[i] |= (state & (REGISTER_IS_READ | REGISTER_IS_VARIABLE)) |
                          (state & IS_REWRITTEN && state & CROSSES_BLOCKS ? REGISTER_IS_VARIABLE : 0);
        }
    }
}
