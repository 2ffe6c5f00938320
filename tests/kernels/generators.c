/* Marsaglia's xorwow and the Philox4x32-10 of Salmon and others, seeded as cuRAND seeds them. */
#include "kernels/calculations.h"

#include <math.h>
#include <string.h>

struct xorwow {
    uint32_t words[5];
    uint32_t counter;
};

static uint32_t xorwow_next(struct xorwow *state)
{
    uint32_t oldest = state->words[0] ^ state->words[0] >> 2, newest = state->words[4];
    memmove(state->words, state->words + 1, 4 * sizeof *state->words);
    state->words[4] = newest ^ newest << 4 ^ oldest ^ oldest << 1;
    state->counter += 362437;
    return state->words[4] + state->counter;
}

void xorwow_draws(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        uint32_t low = 1099087573u * (input->words[i] ^ 0xaad26b49), high = 2591861531u * 0xf7dcefdd;
        struct xorwow state = {{123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low},
                               6615241 + low + high};
        for (unsigned skipped = 0; i == 1 && skipped < 5; skipped++)
            xorwow_next(&state);
        for (unsigned j = 0; j < DRAWS; j++)
            *expected++ = xorwow_next(&state);
    }
}

static uint32_t philox(const union input *key, uint32_t subsequence, uint32_t position)
{
    uint32_t words[4] = {position / 4, 0, subsequence, 0};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t left = 0xd2511f53ull * words[0], right = 0xcd9e8d57ull * words[2];
        words[0] = right >> 32 ^ words[1] ^ (key->words[0] + round * 0x9e3779b9);
        words[1] = right;
        words[2] = left >> 32 ^ words[3] ^ (key->words[1] + round * 0xbb67ae85);
        words[3] = left;
    }
    return words[position % 4];
}

void philox_draws(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS * DRAWS; i++)
        expected[i] = philox(input, i / DRAWS, i % DRAWS);
}

/* The Box-Muller transform. */
void philox_normals(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        double radius = sqrt(-2 * log((philox(input, i, 0) + 0.5) * 0x1p-32));
        double angle = 2 * M_PI * (philox(input, i, 1) + 0.5) * 0x1p-32;
        expected[2 * i] = radius * sin(angle);
        expected[2 * i + 1] = radius * cos(angle);
    }
}
