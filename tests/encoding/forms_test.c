/* Gives every form random modifiers and operands, nearly all in combinations that no compiler has written, and holds
 * their text to nvdisasm's. An argument sets the number of words for each form. */
#include "base/random.h"
#include "helpers.h"
#include "sass/table.h"

#include <stdlib.h>

static unsigned words_per_form = 48;

static sass_bits with_field(sass_bits bits, const struct sass_field *field, uint64_t raw)
{
    return (bits & ~sass_scatter(field, UINT64_MAX)) | sass_scatter(field, raw);
}

static sass_bits with_choice(sass_bits bits, const struct sass_choice *choice, struct random *random)
{
    return choice ? with_field(bits, &choice->field, choice->options[random_next(random) % choice->count].value) : bits;
}

/* RZ, PT, zero and powers of two print in special ways, so they come up often. */
static sass_bits with_number(sass_bits bits, const struct sass_field *field, struct random *random)
{
    uint64_t raw = random_next(random), kind = random_next(random) % 8;
    uint64_t power = 1ULL << raw % (field->size ? field->size : 1);
    return with_field(bits, field, kind == 0 ? 0 : kind == 1 ? UINT64_MAX : kind == 2 ? power : raw);
}

static struct sass_word random_word(const struct sass_form *form, struct random *random)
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

static void unseen_combinations_agree(void **state)
{
    (void)state;
    struct random random = {1};
    word_list words = {0};
    unsigned forms = sass_form_count(sm_90());
    for (unsigned i = 0; i < forms; i++) {
        for (unsigned draw = 0; draw < words_per_form; draw++) {
            struct sass_word word = random_word(sass_form_at(sm_90(), i), &random);
            struct sass_instruction instruction;
            if (sass_decode(sm_90(), word, 0, &instruction))
                words_add(&words, word);
        }
    }
    size_t wrong = count_disagreements(words.items, words.count);
    print_message("%u forms, %u words, %zu differ from nvdisasm\n", forms, words.count, wrong);
    free(words.items);
    assert_true(words.count > forms * words_per_form * 0.9);
    assert_int_equal(wrong, 0);
}

int main(int count, char **arguments)
{
    if (count > 1)
        words_per_form = (unsigned)strtoul(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {cmocka_unit_test(unseen_combinations_agree)};
    return has_nvdisasm() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
