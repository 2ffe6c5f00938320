/* From a name and operands to a form, and from an instruction to its word. */
#include "sass/encode.h"

#include "base/thread_cache.h"
#include "sass/floats.h"

#include <math.h>
#include <string.h>

/* ---- Operands ---- */

static inline bool place_number(const struct sass_field *field, int64_t value, sass_bits *bits)
{
    if (!field->size)
        return value == field->base;
    if (field->run_count == 1 && !field->is_signed && !field->shift) { /* As nearly every register is. */
        uint64_t raw = (uint64_t)(value ^ field->base), kept = raw & UINT64_MAX >> (64 - field->size);
        *bits |= (sass_bits)kept << field->runs[0].start;
        return kept == raw;
    }
    sass_bits placed = sass_scatter(field, (uint64_t)((value ^ field->base) >> field->shift));
    *bits |= placed;
    return sass_field_value(field, placed) == value;
}

static bool place_value(const struct sass_slot *slot, struct sass_operand *operand, const uint64_t *address,
                        sass_bits *bits)
{
    if (operand->flags & SASS_FROM_DOUBLE) {
        double real;
        memcpy(&real, &operand->value, sizeof real);
        if (slot->kind != SASS_FLOAT && fabs(real) <= 0x1p53)
            operand->value = (int64_t)real;
        else if (slot->kind != SASS_FLOAT || !sass_float_narrow(operand->value, slot->float_format, &operand->value))
            return false;
        operand->flags &= ~(SASS_FROM_DOUBLE | SASS_WHOLE);
    }
    int64_t value = operand->value;
    if (slot->kind == SASS_TARGET)
        return !address || place_number(&slot->value, (int64_t)((uint64_t)value - *address - SASS_WORD_SIZE), bits);
    /* A full word means the same signed or not, and so does an address that is only a number. */
    if (slot->value.size &&
        (sass_is_absolute(slot, operand) || (slot->kind == SASS_INTEGER && slot->value.size == 32))) {
        int64_t half = 1LL << (slot->value.size + slot->value.shift - 1);
        if (slot->value.is_signed ? value >= half && value < 2 * half : value < 0 && value >= -half)
            value += slot->value.is_signed ? -2 * half : 2 * half;
    }
    return place_number(&slot->value, value, bits);
}

static bool place_signs(const struct sass_slot *slot, unsigned flags, sass_bits *bits)
{
    for (unsigned toggled = flags ^ slot->fixed_flags; toggled; toggled &= toggled - 1) {
        int sign = __builtin_ctz(toggled);
        if (sign >= SASS_SIGN_COUNT || !slot->sign_bits[sign])
            return false;
        *bits |= (sass_bits)1 << slot->sign_bits[sign];
    }
    return true;
}

/* Leaves the operand with the table's own copy of the text. */
static bool place_suffix(const struct sass_choice *choice, struct sass_operand *operand, sass_bits *bits)
{
    if (!choice && !operand->suffix)
        return true;
    const char *text = operand->suffix ? operand->suffix : "";
    size_t length = *text ? strlen(text) : 0;
    operand->suffix = NULL;
    for (unsigned i = 0; choice && i < choice->count; i++) {
        const struct sass_option *option = &choice->options[i];
        if (option->length == length && memcmp(option->text, text, length) == 0) {
            operand->suffix = length ? option->text : NULL;
            *bits |= sass_scatter(&choice->field, option->value);
            return true;
        }
    }
    return !choice && !length;
}

enum sass_misfit sass_place(const struct sass_slot *slot, struct sass_operand *operand, const uint64_t *address,
                            sass_bits *bits)
{
    operand->kind = slot->kind;
    if (!place_number(&slot->number, operand->number, bits))
        return SASS_BAD_NUMBER;
    if (slot->fixed_flags & SASS_UNIFORM_USES && !place_number(&slot->uniform, operand->uniform, bits))
        return SASS_BAD_UNIFORM;
    if (slot->kind == SASS_CONSTANT && !place_number(&slot->bank, operand->bank, bits))
        return SASS_BAD_BANK;
    if (!place_value(slot, operand, address, bits))
        return SASS_BAD_VALUE;
    if (!place_signs(slot, operand->flags, bits))
        return SASS_BAD_SIGN;
    if (!place_suffix(slot->suffix, operand, bits))
        return SASS_BAD_SUFFIX;
    return sass_is_reserved(operand) ? SASS_RESERVED : SASS_FITS;
}

static bool kind_matches(const struct sass_slot *slot, const struct sass_operand *operand)
{
    if (slot->kind == operand->kind)
        return !((slot->fixed_flags ^ operand->flags) & SASS_UNIFORM_USES);
    return (slot->kind == SASS_INTEGER || slot->kind == SASS_TARGET) &&
           (operand->kind == SASS_INTEGER || operand->kind == SASS_TARGET || operand->flags & SASS_WHOLE);
}

/* Operands that share a field agree if each still reads back as itself. */
static bool shared_fields_agree(const struct sass_instruction *instruction, sass_bits bits)
{
    for (unsigned i = 0; instruction->form->shares_bits && i < instruction->operand_count; i++) {
        const struct sass_slot *slot = instruction->form->slots[i];
        struct sass_operand operand = instruction->operands[i];
        sass_bits own = 0, mask = sass_scatter(&slot->number, UINT64_MAX) | sass_scatter(&slot->uniform, UINT64_MAX);
        if (slot->kind != SASS_TARGET)
            mask |= sass_scatter(&slot->value, UINT64_MAX);
        if (sass_place(slot, &operand, NULL, &own) || (own ^ bits) & mask)
            return false;
    }
    return true;
}

/* ---- Choosing a form ---- */

struct sass_request sass_request_for(const char *name, size_t length)
{
    size_t end = 0;
    while (end < length && name[end] != '.')
        end++;
    return (struct sass_request){
        .mnemonic = name, .mnemonic_length = end, .modifiers = name + end, .modifiers_length = length - end};
}

static bool starts_with(const char *text, size_t length, const struct sass_option *option)
{
    if (option->length > length || (option->length < length && text[option->length] != '.'))
        return false;
    for (size_t i = 1; i < option->length; i++)
        if (text[i] != option->text[i])
            return false;
    return true;
}

static bool spell_from(const struct sass_form *form, unsigned first, const char *text, size_t length, sass_bits *bits)
{
    if (first == form->modifier_count)
        return length == 0;
    const struct sass_choice *choice = form->modifiers[first];
    for (const struct sass_option *option = choice->options; option < choice->options + choice->count; option++) {
        if (starts_with(text, length, option) &&
            spell_from(form, first + 1, text + option->length, length - option->length, bits)) {
            *bits |= sass_scatter(&choice->field, option->value);
            return true;
        }
    }
    return false;
}

bool sass_spell(const struct sass_form *form, const struct sass_request *request, sass_bits *opcode)
{
    *opcode = form->fixed;
    return spell_from(form, 0, request->modifiers, request->modifiers_length, opcode);
}

bool sass_kinds_match(const struct sass_form *form, const struct sass_request *request)
{
    if (form->slot_count != request->count)
        return false;
    for (unsigned i = 0; i < request->count; i++)
        if (!kind_matches(form->slots[i], &request->operands[i]))
            return false;
    return true;
}

/* Whether it is a register or a predicate with nothing to place but its number. */
static bool is_plain(const struct sass_slot *slot, const struct sass_operand *operand)
{
    return slot->kind <= SASS_UNIFORM_PREDICATE && !(operand->flags | slot->fixed_flags | slot->value.size) &&
           operand->value == slot->value.base && !operand->suffix && !slot->suffix;
}

static bool fill(const struct sass_form *form, sass_bits bits, const struct sass_request *request,
                 struct sass_instruction *instruction)
{
    instruction->form = form;
    instruction->opcode = sass_word_of(bits);
    instruction->guard = SASS_PT;
    instruction->guard_negated = false;
    instruction->guard_uniform = form->uniform_guard;
    instruction->operand_count = form->slot_count;
    instruction->control =
        (struct sass_control){.write_scoreboard = SASS_NO_SCOREBOARD, .read_scoreboard = SASS_NO_SCOREBOARD};
    for (unsigned i = 0; i < form->slot_count; i++) {
        const struct sass_slot *slot = form->slots[i];
        const struct sass_operand *operand = &request->operands[i];
        instruction->operands[i] = *operand;
        if (is_plain(slot, operand) ? !place_number(&slot->number, operand->number, &bits)
                                    : sass_place(slot, &instruction->operands[i], NULL, &bits) != SASS_FITS)
            return false;
    }
    for (unsigned i = 0; i < form->slot_count; i++)
        if (!sass_describe(form->slots[i], bits, &instruction->operands[i]))
            return false;
    if (request->placed)
        *request->placed = bits;
    return shared_fields_agree(instruction, bits);
}

/* All that the kinds and the modifiers of a request are matched by. */
struct shape {
    const struct sass_form *forms;
    uint64_t kinds;
    uint64_t modifiers[3];
};

struct shape_match {
    sass_bits opcode;
    const struct sass_form *form; /* The first with that shape. */
    struct shape shape;
};

/* Each thread remembers its recent matches. Gives NULL if the request is too long for that, or memory is short. */
static struct shape_match *match_for(const struct sass_form *forms, const struct sass_request *request)
{
    enum { MATCH_BITS = 8, FLAGS = SASS_UNIFORM_USES | SASS_WHOLE };
    static struct thread_cache recent = {.bytes = sizeof(struct shape_match) << MATCH_BITS};
    struct shape_match *matches = thread_cache_get(&recent);
    struct shape shape = {.forms = forms};
    if (!matches || request->count > sizeof shape.kinds || request->modifiers_length > sizeof shape.modifiers)
        return NULL;
    for (unsigned i = 0; i < request->count; i++) {
        if (request->operands[i].kind > SASS_NAME)
            return NULL;
        shape.kinds = shape.kinds << 8 | (request->operands[i].kind + 1U) | (request->operands[i].flags & FLAGS);
    }
    memcpy(shape.modifiers, request->modifiers, request->modifiers_length);
    const uint64_t mix = 0x9e3779b97f4a7c15;
    uint64_t hash = ((uintptr_t)forms + shape.kinds * mix + shape.modifiers[0] + 3 * shape.modifiers[1]) * mix;
    struct shape_match *match = &matches[hash >> (64 - MATCH_BITS)];
    if (memcmp(&match->shape, &shape, sizeof shape) != 0)
        *match = (struct shape_match){.shape = shape};
    return match;
}

bool sass_select(const struct sass_form *forms, const struct sass_request *request,
                 struct sass_instruction *instruction)
{
    struct shape_match *match = match_for(forms, request);
    if (match && match->form && fill(match->form, match->opcode, request, instruction))
        return true;
    sass_bits opcode;
    for (const struct sass_form *form = forms; form; form = form->next_of_mnemonic) {
        if (!sass_kinds_match(form, request) || !sass_spell(form, request, &opcode))
            continue;
        if (match && !match->form) {
            match->form = form;
            match->opcode = opcode;
        }
        if (fill(form, opcode, request, instruction))
            return true;
    }
    return false;
}

ptxl_status sass_build(const struct sass_architecture *architecture, const char *name,
                       const struct sass_operand *operands, unsigned count, struct sass_instruction *instruction,
                       struct diagnostic *diagnostic)
{
    struct sass_request request = sass_request_for(name, strlen(name));
    request.operands = operands;
    request.count = count;
    const struct sass_form *forms = sass_forms_of(architecture, name, request.mnemonic_length);
    return sass_select(forms, &request, instruction) ? PTXL_OK : sass_explain(architecture, &request, diagnostic);
}

/* ---- The word ---- */

ptxl_status sass_encode(const struct sass_instruction *instruction, uint64_t address, struct sass_word *word,
                        struct diagnostic *diagnostic)
{
    const struct sass_form *form = instruction->form;
    if (instruction->guard > SASS_PT)
        return fail(diagnostic, PTXL_ERROR_INPUT, "there is no predicate %u to guard with", instruction->guard);
    sass_bits bits = sass_bits_of(instruction->opcode) | sass_guard_bits(instruction);
    for (unsigned i = 0; i < form->slot_count; i++) {
        struct sass_operand operand = instruction->operands[i];
        if (!kind_matches(form->slots[i], &operand))
            return fail(diagnostic, PTXL_ERROR_INPUT, "operand %u of %s has changed its kind", i + 1, form->mnemonic);
        enum sass_misfit misfit = sass_place(form->slots[i], &operand, &address, &bits);
        if (misfit)
            return sass_explain_misfit(form, i, &instruction->operands[i], misfit, 0, diagnostic);
    }
    if (!shared_fields_agree(instruction, bits))
        return sass_explain_conflict(form, 0, diagnostic);
    *word = sass_with_control(sass_word_of(bits), instruction->control);
    return PTXL_OK;
}
