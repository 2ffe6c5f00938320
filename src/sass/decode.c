/* From a word to an instruction. */
#include "sass/encode.h"

#include <string.h>

static bool decode_operand(const struct sass_slot *slot, sass_bits bits, uint64_t address, struct sass_operand *operand)
{
    *operand = (struct sass_operand){
        .kind = slot->kind,
        .flags = slot->fixed_flags,
        .number = (uint8_t)sass_field_value(&slot->number, bits),
    };
    if (slot->kind >= SASS_INTEGER) {
        operand->uniform = (uint8_t)sass_field_value(&slot->uniform, bits);
        operand->bank = (uint8_t)sass_field_value(&slot->bank, bits);
        operand->value = sass_field_value(&slot->value, bits);
    }
    if (slot->kind == SASS_TARGET)
        operand->value = (int64_t)((uint64_t)operand->value + address + SASS_WORD_SIZE);
    for (unsigned i = 0; i < SASS_SIGN_COUNT; i++)
        if (slot->sign_bits[i])
            operand->flags ^= (uint8_t)((bits >> slot->sign_bits[i] & 1) << i);
    if (slot->suffix) {
        const struct sass_option *option = sass_chosen(slot->suffix, bits);
        if (!option)
            return false;
        operand->suffix = option->length ? option->text : NULL;
    }
    return !sass_is_reserved(operand) && sass_describe(slot, bits, operand);
}

static bool decode_as(const struct sass_form *form, sass_bits bits, uint64_t address,
                      struct sass_instruction *instruction)
{
    sass_bits opcode = form->fixed;
    for (unsigned i = 0; i < form->modifier_count; i++) {
        const struct sass_option *option = sass_chosen(form->modifiers[i], bits);
        if (!option)
            return false;
        opcode |= sass_scatter(&form->modifiers[i]->field, option->value);
    }
    instruction->form = form;
    instruction->opcode = sass_word_of(opcode);
    instruction->guard_uniform = form->uniform_guard;
    instruction->operand_count = form->slot_count;
    for (unsigned i = 0; i < form->slot_count; i++)
        if (!decode_operand(form->slots[i], bits, address, &instruction->operands[i]))
            return false;
    return true;
}

char *sass_write_modifiers(char *out, const struct sass_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->form->modifier_count; i++) {
        const struct sass_option *option =
            sass_chosen(instruction->form->modifiers[i], sass_bits_of(instruction->opcode));
        for (const char *text = option->text; *text;)
            *out++ = *text++;
    }
    return out;
}

static bool text_comes_back(const struct sass_architecture *architecture, const struct sass_instruction *instruction)
{
    char modifiers[SASS_MODIFIERS_SIZE];
    struct sass_request request = {
        .modifiers = modifiers,
        .modifiers_length = (size_t)(sass_write_modifiers(modifiers, instruction) - modifiers),
        .operands = instruction->operands,
        .count = instruction->operand_count,
    };
    const char *mnemonic = instruction->form->mnemonic;
    struct sass_instruction again;
    return sass_select(sass_forms_of(architecture, mnemonic, strlen(mnemonic)), &request, &again) &&
           again.form == instruction->form && sass_bits_of(again.opcode) == sass_bits_of(instruction->opcode);
}

bool sass_decode(const struct sass_architecture *architecture, struct sass_word word, uint64_t address,
                 struct sass_instruction *instruction)
{
    sass_bits bits = sass_bits_of(word);
    instruction->guard = word.low >> SASS_GUARD_BIT & 7;
    instruction->guard_negated = word.low >> SASS_GUARD_BIT & 8;
    instruction->control = sass_control_of(word);
    for (const struct sass_form *form = architecture->by_opcode[word.low % SASS_OPCODES]; form;
         form = form->next_of_opcode)
        if ((bits & form->fixed_mask) == form->fixed && decode_as(form, bits, address, instruction) &&
            (!form->ambiguous || text_comes_back(architecture, instruction)))
            return true;
    return false;
}
