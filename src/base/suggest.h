/* "Did you mean": picks the candidate that a mistyped word is nearest to. */
#ifndef PTXLAB_BASE_SUGGEST_H
#define PTXLAB_BASE_SUGGEST_H

#include <stddef.h>

enum { SUGGESTION_MAX_LENGTH = 64 };

struct suggestion {
    const char *word;
    size_t length;
    size_t distance;                      /* A candidate must come nearer than this. */
    char best[SUGGESTION_MAX_LENGTH + 1]; /* "" until one does. */
    char phrase[SUGGESTION_MAX_LENGTH + 32];
};

/* `word` is borrowed, and needs no terminator. */
struct suggestion suggestion_for(const char *word, size_t length);
/* Of equally near candidates the first wins. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate, size_t length);
/* "; did you mean 'BEST'?", to end a message with, or "" if nothing was near. */
const char *suggestion_phrase(struct suggestion *suggestion);

#endif
