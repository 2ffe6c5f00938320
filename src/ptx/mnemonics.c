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
    if (rule.flags & IR_RULE_VECTOR && opcode->vector > 1)
        return STEP_LIST;
    static const uint8_t steps[] = {
        [IR_ROLE_DESTINATION] = STEP_DESTINATION, [IR_ROLE_SOURCE] = STEP_SOURCE, [IR_ROLE_CONSTANT] = STEP_LITERAL,
        [IR_ROLE_ADDRESS] = STEP_ADDRESS,         [IR_ROLE_TARGET] = STEP_LABEL,
    };
    return steps[rule.role];
}

static uint32_t accepted_registers(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    uint32_t accepted = 0;
    if (rule.role == IR_ROLE_ADDRESS)
        accepted = address_registers(opcode);
    else if (rule.role != IR_ROLE_CONSTANT)
        accepted = registers_for(rule.type, rule.flags & IR_RULE_WIDER);
    if (rule.type != IR_B128) /* The checker leaves a .b128 register that holds something narrower to native. */
        accepted &= ~(1U << IR_B128);
    return accepted | (rule.flags & IR_RULE_OR_PREDICATE ? 1U << IR_PRED : 0);
}

static bool suits_shortcut(const struct ir_opcode *opcode)
{
    for (uint8_t i = 0; i < opcode->rule_count; i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        if (rule.listed || (rule.flags & (IR_RULE_PAIRED | IR_RULE_OPTIONAL)) == IR_RULE_PAIRED)
            return false;
    }
    return opcode->rule_count > 0 && !(opcode->rules[0].flags & IR_RULE_OPTIONAL) && opcode->op != IR_OP_BRX &&
           opcode->type != IR_B128;
}

static void list_written_operands(struct form *form, const struct ir_opcode *opcode)
{
    struct place *next = form->written;
    for (uint8_t i = 0; i < opcode->rule_count; i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        if (rule.flags & IR_RULE_OPTIONAL) {
            form->has_gaps = true;
            next[-1].has_partner |= rule.flags & IR_RULE_PAIRED && next[-1].position + 1 == i;
            continue;
        }
        enum step step = step_for(opcode, rule);
        *next = place_accepting(step <= STEP_SOURCE ? form->inner[i].accepted : 0);
        next->step = step;
        next->type = rule.type;
        next++->position = i;
    }
    *next = place_accepting(0);
    next->step = STEP_END;
}

static void describe_operands(struct form *form, const struct ir_opcode *opcode)
{
    bool packs = opcode->op == IR_OP_MOV && opcode->vector == 1 && (opcode->type == IR_B64 || opcode->type == IR_B32);
    form->half = place_accepting(packs ? registers_for(opcode->type == IR_B64 ? IR_B32 : IR_B16, false) : 0);
    form->rule_count = opcode->rule_count;
    form->vector = opcode->vector;
    for (uint8_t i = 0; i < opcode->rule_count; i++)
        form->inner[i] = place_accepting(accepted_registers(opcode, opcode->rules[i]));
    form->has_shortcut = suits_shortcut(opcode);
    if (form->has_shortcut)
        list_written_operands(form, opcode);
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
    uint64_t head[2] = {0};
    memcpy(head, mnemonic.start, MIN(mnemonic.length, sizeof head));
    struct form *form = *mnemonic_slot(mnemonics, head, mnemonic.start, mnemonic.length);
    if (form)
        return form;
    struct form fresh = {.head = {head[0], head[1]}, .length = mnemonic.length};
    if (!decode(module, mnemonic, &fresh, diagnostic))
        return NULL;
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
