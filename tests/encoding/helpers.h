/* What the tests of instruction encodings share. Any failure fails the cmocka test in hand. */
#ifndef PTXLAB_TESTS_ENCODING_HELPERS_H
#define PTXLAB_TESTS_ENCODING_HELPERS_H

#include "base/array.h"
#include "sass/syntax.h"

#include <setjmp.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

typedef ARRAY(struct sass_word) word_list;

const struct sass_architecture *sm_90(void);
void words_add(word_list *words, struct sass_word word);

/* False if the word does not decode. Otherwise replaces `text` with its text, which must assemble to the same word. */
bool round_trip(struct sass_word word, uint64_t address, struct text *text);

/* Prints why the test is skipped if there is none. */
bool has_nvdisasm(void);
/* Counts the words that decode but that nvdisasm rejects or prints differently, and shows the first few. */
size_t count_disagreements(const struct sass_word *words, size_t count);

#endif
