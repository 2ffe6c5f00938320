/* What passes ask about an instruction. */
#include "sass/encode.h"

#include <string.h>

bool sass_has_modifier(const struct sass_instruction *instruction, const char *modifier)
{
    size_t length = strlen(modifier);
    for (unsigned i = 0; i < instruction->form->modifier_count; i++) {
        const char *text = sass_chosen(instruction->form->modifiers[i], sass_bits_of(instruction->opcode))->text;
        for (const char *end; *text; text = end) {
            end = strchrnul(++text, '.');
            if ((size_t)(end - text) == length && memcmp(text, modifier, length) == 0)
                return true;
        }
    }
    return false;
}

/* `zero` is the register that stands for nothing, and the end of the file. */
static inline void add_range(uint64_t *set, unsigned first, unsigned width, unsigned zero)
{
    for (unsigned number = first; number < first + width && number < zero; number++)
        set[number / 64] |= 1ULL << number % 64;
}

static uint8_t predicate_bit(unsigned number)
{
    return number < SASS_PT ? (uint8_t)(1 << number) : 0;
}

/* The instructions that name all predicates at once end with a mask, which may be in a register. */
static uint8_t predicate_mask(const struct sass_instruction *instruction)
{
    const struct sass_operand *last = &instruction->operands[instruction->operand_count - 1];
    return (last->kind == SASS_INTEGER ? last->value : -1) & ((1 << SASS_PT) - 1);
}

static inline void add_operand(struct sass_registers *set, const struct sass_instruction *instruction,
                               const struct sass_operand *operand)
{
    switch (operand->kind) {
    case SASS_REGISTER:
    case SASS_CONSTANT:
    case SASS_MEMORY: add_range(set->general, operand->number, operand->width, SASS_RZ); break;
    case SASS_UNIFORM:
    case SASS_DESCRIPTOR:
    case SASS_MATRIX_DESCRIPTOR: add_range(&set->uniform, operand->number, operand->width, SASS_URZ); break;
    case SASS_PREDICATE: set->predicates |= predicate_bit(operand->number); break;
    case SASS_UNIFORM_PREDICATE: set->uniform_predicates |= predicate_bit(operand->number); break;
    case SASS_BARRIER: set->barriers |= (uint16_t)(1 << operand->number % 16); break;
    case SASS_NAME:
        if (strcmp(operand->suffix, "PR") == 0)
            set->predicates |= predicate_mask(instruction);
        else if (strcmp(operand->suffix, "UPR") == 0)
            set->uniform_predicates |= predicate_mask(instruction);
        break;
    default: break;
    }
}

void sass_accesses(const struct sass_instruction *instruction, struct sass_registers *read,
                   struct sass_registers *written)
{
    *read = *written = (struct sass_registers){0};
    *(instruction->guard_uniform ? &read->uniform_predicates : &read->predicates) = predicate_bit(instruction->guard);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_REGISTER && operand->width == 1) { /* The common case, with no more branches. */
            uint64_t bit = (uint64_t)(operand->number != SASS_RZ) << operand->number % 64;
            read->general[operand->number / 64] |= operand->access & SASS_READ ? bit : 0;
            written->general[operand->number / 64] |= operand->access & SASS_WRITE ? bit : 0;
            continue;
        }
        if (operand->access & SASS_READ)
            add_operand(read, instruction, operand);
        if (operand->access & SASS_WRITE)
            add_operand(written, instruction, operand);
        add_range(&read->uniform, operand->uniform, operand->uniform_width, SASS_URZ);
    }
}
