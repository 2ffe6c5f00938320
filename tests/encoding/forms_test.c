/* Gives every form random modifiers and operands, nearly all in combinations that no compiler has written, and holds
 * their text to nvdisasm's. An argument sets the number of words for each form. */
#include "helpers.h"
#include "random_word.h"

#include <stdlib.h>

static unsigned words_per_form = 48;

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
