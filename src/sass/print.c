/* The text of an instruction. The put_ functions write into room that was reserved, and give the new end. */
#include "sass/encode.h"
#include "sass/floats.h"
#include "sass/syntax.h"

#include <string.h>

enum { MOST_OPERAND_BYTES = 96 + SASS_MAX_TEXT, MOST_NAME_BYTES = 64 + SASS_MODIFIERS_SIZE };

static char *put(char *out, const char *string)
{
    while (*string)
        *out++ = *string++;
    return out;
}

static char *put_suffix(char *out, const struct sass_operand *operand)
{
    return operand->suffix ? mempcpy(out, operand->suffix, strnlen(operand->suffix, SASS_MAX_TEXT)) : out;
}

static char *put_hexadecimal(char *out, int64_t value)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    out = put(out, value < 0 ? "-0x" : "0x");
    for (int shift = (63 - __builtin_clzll(magnitude | 1)) & ~3; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[magnitude >> shift & 15];
    return out;
}

static char *put_register(char *out, enum sass_operand_kind kind, unsigned number)
{
    static const struct {
        char prefix[3], letter;
        int special;
    } files[] = {
        [SASS_REGISTER] = {"R", 'Z', SASS_RZ},  [SASS_UNIFORM] = {"UR", 'Z', SASS_URZ},
        [SASS_PREDICATE] = {"P", 'T', SASS_PT}, [SASS_UNIFORM_PREDICATE] = {"UP", 'T', SASS_PT},
        [SASS_BARRIER] = {"B", 0, -1},          [SASS_SCOREBOARD] = {"SB", 0, -1},
    };
    out = put(out, files[kind].prefix);
    if ((int)number == files[kind].special) {
        *out++ = files[kind].letter;
        return out;
    }
    if (number >= 100)
        *out++ = (char)('0' + number / 100);
    if (number >= 10)
        *out++ = (char)('0' + number / 10 % 10);
    *out++ = (char)('0' + number % 10);
    return out;
}

static char *put_descriptor(char *out, const char *opening, unsigned number)
{
    return put(put_register(put(out, opening), SASS_UNIFORM, number), "]");
}

/* RZ adds nothing to an address, so it is mostly left out. */
static bool shows_register(const struct sass_slot *slot, const struct sass_operand *operand)
{
    if (operand->number != SASS_RZ)
        return true;
    if (operand->kind == SASS_MEMORY && (operand->suffix || operand->flags & SASS_HAS_DESCRIPTOR))
        return true;
    return slot->number.size && !(operand->flags & SASS_UNIFORM_USES) && !operand->value;
}

/* The part of an address in brackets. */
static char *put_sum(char *out, const struct sass_slot *slot, const struct sass_operand *operand)
{
    *out++ = '[';
    const char *start = out;
    if (shows_register(slot, operand)) {
        out = put_register(out, SASS_REGISTER, operand->number);
        out = operand->kind == SASS_MEMORY ? put_suffix(out, operand) : out;
    }
    if (operand->flags & SASS_ADDS_UNIFORM)
        out = put_register(put(out, out > start ? "+" : ""), SASS_UNIFORM, operand->uniform);
    int64_t offset = operand->value;
    if (offset < 0 && slot->unsigned_alone && operand->number == SASS_RZ)
        offset += 1LL << (slot->value.size + slot->value.shift);
    if (offset || out == start)
        out = put_hexadecimal(put(out, out > start ? "+" : ""), offset);
    return put(out, "]");
}

static char *put_bare(char *out, const struct sass_slot *slot, const struct sass_operand *operand)
{
    bool has_descriptor = operand->flags & SASS_HAS_DESCRIPTOR;
    switch (operand->kind) {
    case SASS_INTEGER:
    case SASS_TARGET: return put_hexadecimal(out, operand->value);
    case SASS_FLOAT: return sass_float_print(out, (uint32_t)operand->value, slot->float_format);
    case SASS_CONSTANT:
        out = has_descriptor ? put_descriptor(out, "cx[", operand->uniform)
                             : put(put_hexadecimal(put(out, "c["), operand->bank), "]");
        return put_sum(out, slot, operand);
    case SASS_MEMORY:
        return put_sum(has_descriptor ? put_descriptor(out, "desc[", operand->uniform) : out, slot, operand);
    case SASS_DESCRIPTOR: return put_descriptor(out, "desc[", operand->number);
    case SASS_MATRIX_DESCRIPTOR: return put_descriptor(out, "gdesc[", operand->number);
    case SASS_NAME: return out;
    default: return put_register(out, operand->kind, operand->number);
    }
}

static char *put_operand(char *out, const struct sass_slot *slot, const struct sass_operand *operand, bool reuse)
{
    const char *bar = operand->flags & SASS_ABSOLUTE ? "|" : "";
    if (operand->flags & SASS_NOT)
        *out++ = '!';
    if (operand->flags & SASS_NEGATE)
        *out++ = '-';
    if (operand->flags & SASS_INVERT)
        *out++ = '~';
    out = put_bare(put(out, bar), slot, operand);
    if (slot->reuse)
        return put_suffix(put(put(out, bar), reuse ? ".reuse" : ""), operand);
    return put(operand->kind == SASS_MEMORY ? out : put_suffix(out, operand), bar);
}

static bool is_zero(const struct sass_operand *operand)
{
    return operand->kind == SASS_REGISTER ? operand->number == SASS_RZ
                                          : operand->kind == SASS_INTEGER && operand->value == 0;
}

const char *sass_spelling(const struct sass_instruction *instruction)
{
    if (instruction->operand_count != 4 || strcmp(instruction->form->mnemonic, "IMAD") != 0 ||
        sass_has_modifier(instruction, "WIDE") || sass_has_modifier(instruction, "HI"))
        return "";
    const struct sass_operand *a = &instruction->operands[1], *b = a + 1, *c = a + 2;
    if (b->kind == SASS_UNIFORM || c->kind == SASS_UNIFORM || (b->flags | c->flags) & SASS_HAS_DESCRIPTOR)
        return "";
    uint32_t factor = b->kind == SASS_INTEGER ? (uint32_t)b->value : 0;
    if (is_zero(a) || is_zero(b) || (factor == 1 && is_zero(c)))
        return ".MOV";
    if (factor == 1)
        return ".IADD";
    return __builtin_popcount(factor) == 1 && factor != 0x10000 && factor != 0x80000000 && is_zero(c) ? ".SHL" : "";
}

static char *put_name(char *out, const struct sass_instruction *instruction)
{
    if (instruction->guard != SASS_PT || instruction->guard_negated) {
        out = put(out, instruction->guard_negated ? "@!" : "@");
        out =
            put_register(out, instruction->guard_uniform ? SASS_UNIFORM_PREDICATE : SASS_PREDICATE, instruction->guard);
        *out++ = ' ';
    }
    return sass_write_modifiers(put(put(out, instruction->form->mnemonic), sass_spelling(instruction)), instruction);
}

static void end_at(struct text *text, char *end)
{
    *end = '\0';
    text->size = (size_t)(end - text->bytes);
}

void sass_print(const struct sass_instruction *instruction, const struct sass_names *names, struct text *text)
{
    enum { ROOM = MOST_NAME_BYTES + SASS_MAX_OPERANDS * MOST_OPERAND_BYTES };
    if (!text_reserve(text, ROOM))
        return;
    char *out = put_name(text->bytes + text->size, instruction);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_slot *slot = instruction->form->slots[i];
        const struct sass_operand *operand = &instruction->operands[i];
        out = put(out, i == 0 || slot->spaced ? " " : ", ");
        if (operand->symbol && names && names->print) {
            end_at(text, out);
            names->print(names->user, operand, text);
            if (!text_reserve(text, ROOM))
                return;
            out = text->bytes + text->size;
        } else {
            out = put_operand(out, slot, operand, slot->reuse & instruction->control.reuse);
        }
    }
    end_at(text, out);
}
