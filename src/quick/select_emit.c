/* Appends values, instructions and copies to the code. */
#include "quick/select_emit.h"

/* ---- Values and instructions ---- */

bool quick_grow_values(struct code *code, size_t count)
{
    if (code->values.count == MAX_VALUES) {
        quick_decline(code->compiler, "a function that computes more than %d values", MAX_VALUES);
        return false;
    }
    bool grown = QUICK_RESERVE(code->compiler, &code->values, MIN(count, MAX_VALUES - code->values.count));
    code->values.capacity = MIN(code->values.capacity, MAX_VALUES);
    return grown;
}

term quick_new_variable(struct selector *selector, unsigned width)
{
    term variable = new_value(selector, width);
    value_of(selector->code, variable)->flags |= VALUE_VARIABLE;
    selector->code->has_variables = true;
    return variable;
}

void quick_emit(struct selector *selector, const struct shape *shape, uint32_t value, const term *operands)
{
    emit(selector, shape, value, operands, false);
}

static const struct shape *setter_of(struct compiler *compiler, term constant, uint32_t *value)
{
    *value = constant & TERM_BANK ? constant >> TERM_CONSTANT_SHIFT : number_of(compiler, constant);
    return quick_builtin(compiler, constant & TERM_BANK ? BUILTIN_SET_FROM_BANK : BUILTIN_SET);
}

static term load_constant(struct selector *selector, term constant)
{
    uint32_t value;
    const struct shape *shape = setter_of(selector->compiler, constant, &value);
    return emit_numbered(selector, shape, value, (term[SASS_LAYOUT_HOLES]){0}) | (constant & TERM_SIGNS);
}

term quick_in_register(struct selector *selector, term word)
{
    return word & TERM_CONSTANT ? load_constant(selector, word) : word;
}

term quick_compute(struct selector *selector, enum builtin which, uint32_t value, term first, term second)
{
    term operands[SASS_LAYOUT_HOLES] = {0, quick_in_register(selector, first), quick_in_register(selector, second)};
    const struct shape *shape = quick_builtin(selector->compiler, which);
    if (!selector->touches_variable)
        return emit_numbered(selector, shape, value, operands);
    operands[0] = new_value(selector, 1) | TERM_FRESH;
    quick_emit(selector, shape, value, operands);
    return operands[0] & ~TERM_FRESH;
}

/* ---- Copies ---- */

static void copy_part(struct selector *selector, term to, term from, unsigned width, term guard)
{
    uint32_t value = 0;
    const struct shape *shape = from & TERM_CONSTANT ? setter_of(selector->compiler, from, &value)
                                                     : quick_builtin(selector->compiler, BUILTIN_COPY + width);
    term operands[SASS_LAYOUT_HOLES] = {to, from & TERM_CONSTANT ? guard : from, guard};
    quick_emit(selector, guard == TERM_NOTHING ? shape : quick_guarded(selector->compiler, shape), value, operands);
}

void quick_copy(struct selector *selector, term value, const term *words, unsigned width, term guard)
{
    term fresh = guard == TERM_NOTHING ? TERM_FRESH : 0;
    if (value_of(selector->code, value)->flags & VALUE_VARIABLE)
        value_of(selector->code, value)->changed_at = selector->code->instructions.count + 1;
    if (!is_group(words, width)) {
        for (unsigned i = 0; i < MAX(width, 1); i++)
            copy_part(selector, (value + i * TERM_PART) | (i ? 0 : fresh), words[i], MIN(width, 1), guard);
    } else if (words[0] != value) {
        struct value *source = value_of(selector->code, words[0]);
        if (source->width == width && !(source->flags & VALUE_VARIABLE) && term_value(words[0]) >= FIRST_VALUE) {
            source->flags = (source->flags & ~VALUE_HAS_ORIGIN) | VALUE_HAS_PARTNER;
            source->partner = term_value(value);
        }
        copy_part(selector, value | (term_value(words[0]) == term_value(value) ? 0 : fresh), words[0], width, guard);
    }
}

term quick_copy_of(struct selector *selector, const term *words, unsigned width)
{
    term value = new_value(selector, width);
    quick_copy(selector, value, words, width, TERM_NOTHING);
    return value;
}

term quick_gather(struct selector *selector, const term *words, unsigned width)
{
    if (is_group(words, width))
        return words[0];
    if (width != 2 || selector->touches_variable)
        return quick_copy_of(selector, words, width);
    struct numbered *entry =
        look_up(selector, quick_builtin(selector->compiler, BUILTIN_COPY + width), 0, words[0], words[1], 0);
    return entry->result ? entry->result : (entry->result = quick_copy_of(selector, words, width));
}
