#include "ptx/mnemonics.h"

#include "base/numbers.h"

#include <stdlib.h>

_Static_assert(IR_TYPE_COUNT <= 32, "a set of types is one word");

static bool is_integer(enum ir_type type)
{
    return ir_types[type].type_class == IR_CLASS_UNSIGNED || ir_types[type].type_class == IR_CLASS_SIGNED;
}

static bool can_hold(enum ir_type held, enum ir_type type, bool may_be_wider)
{
    if (held == type || held == IR_PRED || type == IR_PRED)
        return held == type;
    if (ir_types[held].bits < ir_types[type].bits || (ir_types[held].bits > ir_types[type].bits && !may_be_wider))
        return false;
    if (ir_types[held].type_class == IR_CLASS_BITS || ir_types[type].type_class == IR_CLASS_BITS)
        return true;
    /* The ISA has no .f16x2 register stand for an integer, but ptxas allows it. */
    return is_integer(type) && ((is_integer(held) && ir_types[type].elements == 1) || held == IR_F16X2);
}

uint32_t registers_for(enum ir_type type, bool may_be_wider)
{
    uint32_t accepted = 0;
    for (int held = IR_PRED; held < IR_TYPE_COUNT; held++)
        accepted |= (uint32_t)can_hold((enum ir_type)held, type, may_be_wider) << held;
    return accepted;
}

static uint32_t address_registers(const struct ir_opcode *opcode)
{
    bool is_access = opcode->op == IR_OP_LD || opcode->op == IR_OP_LDU || opcode->op == IR_OP_ST ||
                     opcode->op == IR_OP_ATOM || opcode->op == IR_OP_RED;
    bool needs_64_bits = is_access && (opcode->space == IR_SPACE_GENERIC || opcode->space == IR_SPACE_GLOBAL);
    return registers_for(IR_U64, false) | (needs_64_bits ? 0 : registers_for(IR_U32, false));
}

static enum step step_for(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    if (rule.flags & IR_RULE_OPTIONAL)
        return rule.flags & IR_RULE_PAIRED ? STEP_PAIRED : STEP_ABSENT;
    if (rule.flags & IR_RULE_VECTOR && opcode->vector > 1)
        return STEP_LIST;
    static const uint8_t steps[] = {
        [IR_ROLE_DESTINATION] = STEP_DESTINATION, [IR_ROLE_SOURCE] = STEP_SOURCE, [IR_ROLE_CONSTANT] = STEP_LITERAL,
        [IR_ROLE_ADDRESS] = STEP_ADDRESS,         [IR_ROLE_TARGET] = STEP_LABEL,
    };
    return steps[rule.role];
}

static void describe_operands(struct form *form, const struct ir_opcode *opcode)
{
    form->rule_count = opcode->rule_count;
    form->vector = opcode->vector;
    if (opcode->op == IR_OP_MOV && opcode->vector == 1 && (opcode->type == IR_B64 || opcode->type == IR_B32))
        form->accepted_halves = registers_for(opcode->type == IR_B64 ? IR_B32 : IR_B16, false);
    form->has_shortcut = opcode->rule_count > 0 && opcode->op != IR_OP_BRX && opcode->type != IR_B128;
    for (uint8_t i = 0; i < opcode->rule_count; i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        form->steps[i] = step_for(opcode, rule);
        form->types[i] = rule.type;
        if (rule.role == IR_ROLE_ADDRESS)
            form->accepted[i] = address_registers(opcode);
        else if (rule.role != IR_ROLE_CONSTANT)
            form->accepted[i] = registers_for(rule.type, rule.flags & IR_RULE_WIDER);
        if (rule.type != IR_B128) /* The checker leaves a .b128 register that holds something narrower to native. */
            form->accepted[i] &= ~(1U << IR_B128);
        if (rule.flags & IR_RULE_OR_PREDICATE)
            form->accepted[i] |= 1U << IR_PRED;
        if (rule.listed || (rule.flags & IR_RULE_PAIRED && form->steps[i] != STEP_PAIRED))
            form->has_shortcut = false;
    }
}

static bool add_opcode(struct ir_module *module, const struct ir_opcode *opcode, uint16_t *index,
                       struct diagnostic *diagnostic)
{
    *index = (uint16_t)module->opcodes.count;
    if (module->opcodes.count == UINT16_MAX)
        return !fail(diagnostic, PTXL_ERROR_LIMIT, "a module is limited to %d different mnemonics", UINT16_MAX);
    return ARRAY_PUSH(&module->opcodes, *opcode) || !fail_memory(diagnostic);
}

bool mnemonics_add_native_twin(struct ir_module *module, struct form *form, struct diagnostic *diagnostic)
{
    struct ir_opcode twin = module->opcodes.items[form->opcode];
    twin.properties = IR_NATIVE_ONLY;
    twin.rule_count = 0;
    return form->native_opcode || add_opcode(module, &twin, &form->native_opcode, diagnostic);
}

static bool resize(struct mnemonics *mnemonics, uint32_t size)
{
    struct mnemonics old = *mnemonics;
    struct form **slots = calloc(size, sizeof *slots);
    if (!slots)
        return false;
    mnemonics->slots = slots;
    mnemonics->mask = size - 1;
    for (uint32_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i])
            *mnemonic_slot(mnemonics, old.slots[i]->head, old.slots[i]->spelling, old.slots[i]->length) = old.slots[i];
    free(old.slots);
    return true;
}

bool mnemonics_create(struct mnemonics *mnemonics)
{
    return resize(mnemonics, 512);
}

void mnemonics_release(struct mnemonics *mnemonics)
{
    free(mnemonics->slots);
    arena_release(&mnemonics->arena);
}

static bool decode(struct ir_module *module, struct span mnemonic, struct form *form, struct diagnostic *diagnostic)
{
    struct ir_opcode opcode;
    if (ir_opcode_decode(mnemonic.start, mnemonic.length, &opcode, diagnostic) != PTXL_OK)
        return false;
    if (opcode.minimum_sm > IR_BASELINE_SM && opcode.minimum_sm > module->target)
        return !fail(diagnostic, PTXL_ERROR_INPUT, "%s needs .target sm_%u or later, and this module's is sm_%u",
                     opcode.spelling, opcode.minimum_sm, module->target);
    if (opcode.properties & IR_UNSYNCED && module->target >= 70 && module->version >= 64)
        return !fail(diagnostic, PTXL_ERROR_INPUT, "%s needs .sync and a member mask from .target sm_70 on",
                     opcode.spelling);
    describe_operands(form, &opcode);
    return add_opcode(module, &opcode, &form->opcode, diagnostic);
}

struct form *mnemonics_intern(struct mnemonics *mnemonics, struct ir_module *module, struct span mnemonic,
                              struct diagnostic *diagnostic)
{
    struct form fresh = {.length = mnemonic.length};
    memcpy(fresh.head, mnemonic.start, MIN(mnemonic.length, sizeof fresh.head));
    struct form *form = *mnemonic_slot(mnemonics, fresh.head, mnemonic.start, mnemonic.length);
    if (form || !decode(module, mnemonic, &fresh, diagnostic))
        return form;
    form = ARENA_NEW(&mnemonics->arena, struct form, 1);
    fresh.spelling = arena_copy(&mnemonics->arena, mnemonic.start, mnemonic.length);
    /* A sparse table: a second probe is a branch that the processor cannot predict. */
    bool crowded = ++mnemonics->count > mnemonics->mask / 16;
    if (!form || !fresh.spelling || (crowded && !resize(mnemonics, (mnemonics->mask + 1) * 2))) {
        fail_memory(diagnostic);
        return NULL;
    }
    *form = fresh;
    return *mnemonic_slot(mnemonics, fresh.head, mnemonic.start, mnemonic.length) = form;
}
