#include "base/suggest.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

/* A change of case is the likeliest slip, so it costs half of any other edit. */
enum { CASE_COST = 1, EDIT_COST = 2 };

static size_t replacement_cost(char a, char b)
{
    char lower = (char)(a | 0x20);
    if (a == b)
        return 0;
    return lower == (b | 0x20) && lower >= 'a' && lower <= 'z' ? CASE_COST : EDIT_COST;
}

/* Edits are insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGESTION_MAX_LENGTH + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j * EDIT_COST;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i * EDIT_COST;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + replacement_cost(a[i - 1], b[j - 1]);
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + EDIT_COST);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + EDIT_COST);
        }
    }
    return rows[a_length % 3][b_length];
}

struct suggestion suggestion_for(const char *word, size_t length)
{
    size_t edits = MAX(length / 3, 1);
    return (struct suggestion){.word = word, .length = length, .distance = edits * EDIT_COST + CASE_COST + 1};
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate, size_t length)
{
    size_t longer = MAX(length, suggestion->length), shorter = MIN(length, suggestion->length);
    if (longer > SUGGESTION_MAX_LENGTH || (longer - shorter) * EDIT_COST >= suggestion->distance)
        return;
    size_t distance = edit_distance(suggestion->word, suggestion->length, candidate, length);
    if (distance == 0 || distance >= suggestion->distance || distance >= longer * EDIT_COST)
        return;
    suggestion->distance = distance;
    memcpy(suggestion->best, candidate, length);
    suggestion->best[length] = '\0';
}

const char *suggestion_phrase(struct suggestion *suggestion)
{
    if (!suggestion->best[0])
        return "";
    snprintf(suggestion->phrase, sizeof suggestion->phrase, "; did you mean '%s'?", suggestion->best);
    return suggestion->phrase;
}
