/* What the words of an nvcc command ask for. Lists of them end with NULL. */
#ifndef PTXLAB_INJECT_NVCC_WORDS_H
#define PTXLAB_INJECT_NVCC_WORDS_H

#include <stdbool.h>

/* nvcc puts its arguments between double quotes, or none, and hands the result to a shell. This complains of a word
 * that the shell would run. */
bool nvcc_check_words(const char *const *words);
bool nvcc_has_flag(const char *const *words, const char *flag, const char *long_flag);
/* Options files and the environment count too. */
bool nvcc_has_architecture(const char *const *words);

#endif
