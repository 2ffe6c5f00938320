#include "debug/registers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char components[] = "xyzw";

struct visitor {
    const struct ir_function *function;
    void (*visit)(void *user, struct register_use use);
    void *user;
};

static void visit_operand(const struct visitor *visitor, struct ir_operand operand, bool written, enum ir_type type)
{
    if (operand.kind == IR_OPERAND_REGISTER)
        visitor->visit(visitor->user, (struct register_use){operand.index, written, type});
    else if (operand.kind == IR_OPERAND_ADDRESS)
        visit_operand(visitor, ir_address_of(visitor->function, operand).base, false, IR_NONE);
    for (unsigned i = 0; operand.kind == IR_OPERAND_LIST && i < operand.count; i++)
        visit_operand(visitor, ir_element(visitor->function, operand, i), written, type);
}

void visit_registers(const struct ir_module *module, const struct ir_function *function, uint32_t index,
                     void (*visit)(void *user, struct register_use use), void *user)
{
    const struct ir_instruction *instruction = &function->instructions.items[index];
    const struct ir_opcode *opcode = &module->opcodes.items[instruction->opcode];
    for (unsigned i = instruction->operand_count; i-- > 0;) {
        bool has_rule = i < opcode->rule_count;
        bool written =
            has_rule ? opcode->rules[i].role == IR_ROLE_DESTINATION : opcode->op == IR_OP_CALL && i == IR_CALL_RESULTS;
        visit_operand(&(struct visitor){function, visit, user}, ir_operands(function, instruction)[i], written,
                      has_rule ? opcode->rules[i].type : IR_NONE);
    }
}

void append_register_name(const struct ir_function *function, uint32_t index, struct text *text)
{
    const struct ir_register_group *group = ir_register_group_of(function, index);
    text_put(text, group->name);
    if (group->numbered)
        text_format(text, "%u", (index - group->first) / group->vector);
    if (group->vector > 1)
        text_format(text, ".%c", components[(index - group->first) % group->vector % 4]);
}

uint32_t register_in_group(const struct ir_register_group *group, const char *name)
{
    size_t length = strlen(group->name);
    if (strncmp(name, group->name, length) != 0 || (group->numbered && !isdigit((unsigned char)name[length])))
        return IR_NO_INDEX;
    char *rest = (char *)name + length;
    uint64_t number = group->numbered ? strtoull(rest, &rest, 10) : 0, component = 0;
    if (group->vector > 1) {
        const char *letter = rest[0] == '.' && rest[1] ? strchr(components, rest[1]) : NULL;
        if (!letter || (component = (uint64_t)(letter - components)) >= group->vector)
            return IR_NO_INDEX;
        rest += 2;
    }
    if (*rest || number >= group->count / group->vector)
        return IR_NO_INDEX;
    return (uint32_t)(group->first + number * group->vector + component);
}

struct marks {
    bool *marked;
    uint32_t count;
};

static void mark(void *user, struct register_use use)
{
    struct marks *marks = user;
    marks->count += !marks->marked[use.index];
    marks->marked[use.index] = true;
}

bool find_nearby_registers(const struct ir_module *module, const struct ir_function *function, uint32_t instruction,
                           uint32_t limit, register_list *registers)
{
    /* What came before matters more than what is to come. */
    enum { BACKWARD_PER_FORWARD = 8 };
    struct marks marks = {calloc(function->register_types.count + 1, sizeof(bool)), 0};
    if (!marks.marked)
        return false;
    uint32_t low = instruction, high = instruction;
    for (uint32_t turn = 0; marks.count < limit && (low || high < function->instructions.count); turn++) {
        bool forward = high < function->instructions.count && (!low || turn % BACKWARD_PER_FORWARD == 0);
        visit_registers(module, function, forward ? high++ : --low, mark, &marks);
    }
    bool fits = ARRAY_RESERVE(registers, marks.count);
    for (uint32_t i = 0; fits && i < function->register_types.count; i++)
        if (marks.marked[i])
            registers->items[registers->count++] = i;
    free(marks.marked);
    return fits;
}
