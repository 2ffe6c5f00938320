/* "Did you mean": finds the candidate nearest to a misspelt word. */
#ifndef PTXLAB_BASE_NEAR_MISS_H
#define PTXLAB_BASE_NEAR_MISS_H

#include <stddef.h>

/* Begin with `struct near_miss miss = {.word = word, .length = length};`, then offer each candidate. */
struct near_miss {
    const char *word;
    size_t length;
    const char *best; /* Borrowed from the candidate; NULL while none is near enough. The earliest wins a tie. */
    size_t best_length;
    unsigned distance;
};

void near_miss_offer(struct near_miss *miss, const char *candidate, size_t length);

#endif
