/* Holds the table to the sm_90 code of NVIDIA's libraries and to nvdisasm. It takes a seeded sample of each library's
 * cubins, or with --all every one, which takes minutes. */
#include "base/numbers.h"
#include "cubin/elf.h"
#include "helpers.h"
#include "support/libraries.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 10 };

static size_t budget = 2 << 20;

static void add_code(void *words, char *cubin, size_t size)
{
    struct diagnostic diagnostic;
    struct elf elf;
    assert_int_equal(elf_open(cubin, size, &elf, &diagnostic), PTXL_OK);
    for (uint32_t i = 0; i < elf.section_count; i++) {
        struct elf_section section = elf_section_at(&elf, i);
        for (size_t at = 0; strncmp(section.name, ".text.", 6) == 0 && at < section.size; at += SASS_WORD_SIZE) {
            struct sass_word word;
            memcpy(&word, section.bytes + at, sizeof word);
            words_add(words, word);
        }
    }
}

static size_t count_decoded(const word_list *words)
{
    size_t missed = 0;
    struct text text = {0};
    for (size_t i = 0; i < words->count; i++)
        if (!round_trip(words->items[i], i * SASS_WORD_SIZE, &text) && missed++ < MOST_SHOWN)
            printf("%016" PRIx64 "%016" PRIx64 " does not decode\n", words->items[i].high, words->items[i].low);
    text_release(&text);
    return words->count - missed;
}

/* Stalls and scoreboards are not printed, so words that differ only there are alike. */
static int compare_printed(const void *first, const void *second)
{
    const struct sass_word *a = first, *b = second;
    const uint64_t printed = ~((1ULL << 58) - (1ULL << 41));
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return ((a->high & printed) > (b->high & printed)) - ((a->high & printed) < (b->high & printed));
}

static void library_agrees(void **state)
{
    word_list words = {0};
    library_sample(*state, FATBIN_CUBIN, budget, add_code, &words);
    assert_true(words.count > 0);
    size_t decoded = count_decoded(&words), distinct = 1;
    qsort(words.items, words.count, sizeof *words.items, compare_printed);
    for (size_t i = 1; i < words.count; i++)
        if (compare_printed(&words.items[i], &words.items[distinct - 1]))
            words.items[distinct++] = words.items[i];
    size_t wrong = count_disagreements(words.items, distinct);
    printf("%zu of %u instructions decode; of %zu distinct ones, %zu differ from nvdisasm\n", decoded, words.count,
           distinct, wrong);
    free(words.items);
    assert_true(decoded * 1000 >= words.count * 999ULL);
    assert_int_equal(wrong, 0);
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "--all") == 0)
        budget = SIZE_MAX;
    static const struct CMUnitTest tests[] = {
        {"curand", library_agrees, NULL, NULL, "curand"},
        {"cusparse", library_agrees, NULL, NULL, "cusparse"},
        {"cublas", library_agrees, NULL, NULL, "cublas"},
        {"cublasLt", library_agrees, NULL, NULL, "cublasLt"},
    };
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        library_require(tests[i].name);
    return has_nvdisasm() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
