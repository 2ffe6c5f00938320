#include "base/near_miss.h"

#include "base/numbers.h"

enum { LONGEST_WORD = 128 };

static int folded(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Insertions, deletions, replacements and swaps of neighbours each count one. Case counts nothing. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned rows[3][LONGEST_WORD + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = (unsigned)j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = (unsigned)i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) && folded(a[i - 2]) == folded(b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void near_miss_offer(struct near_miss *miss, const char *candidate, size_t length)
{
    size_t longer = MAX(length, miss->length);
    size_t allowed = MIN((longer + 1) / 3, 3);
    if (longer > LONGEST_WORD || longer - MIN(length, miss->length) > allowed)
        return;
    unsigned distance = edit_distance(miss->word, miss->length, candidate, length);
    if (distance <= allowed && (!miss->best || distance < miss->distance)) {
        miss->best = candidate;
        miss->best_length = length;
        miss->distance = distance;
    }
}
