/* A word of some form, with random modifiers and operands. Not every such word is valid. */
#ifndef PTXLAB_TESTS_ENCODING_RANDOM_WORD_H
#define PTXLAB_TESTS_ENCODING_RANDOM_WORD_H

#include "base/random.h"
#include "sass/table.h"

static inline sass_bits with_field(sass_bits bits, const struct sass_field *field, uint64_t raw)
{
    return (bits & ~sass_scatter(field, UINT64_MAX)) | sass_scatter(field, raw);
}

static inline sass_bits with_choice(sass_bits bits, const struct sass_choice *choice, struct random *random)
{
    return choice ? with_field(bits, &choice->field, choice->options[random_next(random) % choice->count].value) : bits;
}

/* RZ, PT, zero and powers of two print in special ways, so they come up often. */
static inline sass_bits with_number(sass_bits bits, const struct sass_field *field, struct random *random)
{
    uint64_t raw = random_next(random), kind = random_next(random) % 8;
    uint64_t power = 1ULL << raw % (field->size ? field->size : 1);
    return with_field(bits, field, kind == 0 ? 0 : kind == 1 ? UINT64_MAX : kind == 2 ? power : raw);
}

static inline struct sass_word random_word(const struct sass_form *form, struct random *random)
{
    sass_bits noise = (sass_bits)random_next(random) << 64;
    noise |= random_next(random);
    sass_bits bits = form->fixed | (noise & (form->operand_mask | 15 << SASS_GUARD_BIT));
    for (unsigned i = 0; i < form->modifier_count; i++)
        bits = with_choice(bits, form->modifiers[i], random);
    for (unsigned i = 0; i < form->slot_count; i++) {
        const struct sass_slot *slot = form->slots[i];
        bits = with_number(with_number(bits, &slot->number, random), &slot->uniform, random);
        bits = with_number(with_number(bits, &slot->bank, random), &slot->value, random);
        bits = with_choice(bits, slot->suffix, random);
    }
    struct sass_control control = {
        .stall = 1,
        .stay = 1,
        .write_scoreboard = SASS_NO_SCOREBOARD,
        .read_scoreboard = SASS_NO_SCOREBOARD,
        .reuse = form->reuse & random_next(random),
    };
    return sass_with_control(sass_word_of(bits), control);
}

#endif
