#include "kernels/calculations.h"

#include "base/numbers.h"

void sum_and_largest(const union input *input, double *expected)
{
    uint32_t sum = 0, largest = 0;
    for (unsigned i = 0; i < COUNT; i++) {
        sum += input->words[i];
        largest = MAX(largest, input->words[i]);
    }
    expected[0] = sum;
    expected[1] = largest;
}

static uint32_t sum_between(const union input *input, unsigned first, unsigned end)
{
    uint32_t sum = 0;
    for (unsigned i = first; i < end; i++)
        sum += input->words[i];
    return sum;
}

void sum_of_one_each(const union input *input, double *expected)
{
    expected[0] = sum_between(input, 0, THREADS);
}

void tile_prefix_sums(const union input *input, double *expected)
{
    for (unsigned i = 0; i < COUNT; i++)
        expected[i] = sum_between(input, i - i % TILE, i);
}

void warp_prefix_sums(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++)
        expected[i] = sum_between(input, i - i % WARP, i + 1);
}

void segment_sums(const union input *input, double *expected)
{
    for (unsigned i = THREADS, end = THREADS; i--;)
        if (i % WARP == 0 || input->words[i] % 5 == 0) {
            expected[i] = sum_between(input, i, end);
            end = i;
        }
}

void sums_after_in_eight(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++)
        expected[i] = sum_between(input, i + 1, (i | 7) + 1);
}

void multiples_of_three(const union input *input, double *expected)
{
    for (unsigned i = 0, next = 0; i < THREADS; i++) {
        if (i % WARP == 0)
            next = i;
        if (input->words[i] % 3 == 0)
            expected[next++] = input->words[i];
    }
}

void byte_histogram(const union input *input, double *expected)
{
    for (unsigned i = 0; i < RAGGED_COUNT; i++)
        expected[input->bytes[i] % BINS]++;
}

/* A stable sort of each run, by the bits of `mask`: a key's place is the number of keys that come before it. */
static void sort_runs(const union input *input, double *expected, unsigned count, unsigned run, uint32_t mask)
{
    for (unsigned i = 0; i < count; i++) {
        unsigned first = i - i % run, place = first;
        for (unsigned j = first; j < first + run; j++) {
            uint32_t key = input->words[i] & mask, other = input->words[j] & mask;
            place += other < key || (other == key && j < i);
        }
        expected[place] = input->words[i];
    }
}

void sorted_blocks(const union input *input, double *expected)
{
    sort_runs(input, expected, THREADS, BLOCK, UINT32_MAX);
}

void sorted_eights(const union input *input, double *expected)
{
    sort_runs(input, expected, 8 * THREADS, 8, UINT32_MAX);
}

void tiles_sorted_by_low_bits(const union input *input, double *expected)
{
    sort_runs(input, expected, COUNT, TILE, 0xfff);
}

static void reverse_runs(const union input *input, double *expected, unsigned count, unsigned run)
{
    for (unsigned i = 0; i < count; i++)
        expected[i] = input->words[i - i % run + (run - 1 - i % run)];
}

void copied(const union input *input, double *expected)
{
    reverse_runs(input, expected, THREADS, 1);
}

void reversed_blocks(const union input *input, double *expected)
{
    reverse_runs(input, expected, COUNT, BLOCK);
}

void reversed_items(const union input *input, double *expected)
{
    reverse_runs(input, expected, COUNT, ITEMS);
}

void transposed(const union input *input, double *expected)
{
    for (unsigned row = 0; row < SIDE; row++)
        for (unsigned column = 0; column < SIDE; column++)
            expected[row * SIDE + column] = input->words[column * SIDE + row];
}

void escape_counts(const union input *input, double *expected)
{
    (void)input;
    const int64_t one = 1 << 24;
    for (int i = 0; i < SIDE * SIDE; i++) {
        int64_t real = i % SIDE * 3 * one / SIDE - 2 * one, imaginary = (int64_t)(i / SIDE) * 2 * one / SIDE - one;
        for (int64_t x = 0, y = 0; expected[i] < ESCAPE_LIMIT && x * x + y * y < 4 * one * one; expected[i]++) {
            int64_t difference = x * x - y * y, product = 2 * x * y;
            x = (difference >> 24) + real;
            y = (product >> 24) + imaginary;
        }
    }
}

void integer_results(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        uint32_t a = input->words[2 * i], b = input->words[2 * i + 1], small = b >> a % 32 | 1;
        uint64_t wide = (uint64_t)a << 32 | b;
        uint32_t reversed = 0, dot = 7;
        for (unsigned bit = 0; bit < 32; bit++)
            reversed |= (a >> bit & 1) << (31 - bit);
        for (unsigned shift = 0; shift < 32; shift += 8)
            dot += (a >> shift & 0xff) * (b >> shift & 0xff);
        const uint32_t results[INTEGER_FUNCTIONS] = {
            __builtin_popcountll(wide),
            __builtin_clz(small),
            __builtin_ffs((int)(a << 5)),
            reversed,
            (uint64_t)a * b >> 32,
            (a & 0xff) | (b & 0xff) << 8 | (a & 0xff00) << 8 | (b & 0xff00) << 16,
            wide >> b % 32,
            dot,
            MAX(a, b) - MIN(a, b) + 9,
            a / small,
            wide % small,
            (int64_t)wide / (int64_t)small >> 8,
        };
        for (unsigned j = 0; j < INTEGER_FUNCTIONS; j++)
            *expected++ = results[j];
    }
}

void pascal_triangle(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        unsigned n = input->words[i] % 7, k = i % BLOCK % (n + 1);
        expected[i] = 1;
        for (unsigned j = 1; j <= k; j++)
            expected[i] = expected[i] * (n + 1 - j) / j;
    }
}

void chosen_operations(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        uint32_t a = input->words[2 * i], b = input->words[2 * i + 1];
        expected[i] = a % 3 == 0 ? a + b : a % 3 == 1 ? a * b : MAX(a, b);
    }
}

void variable_results(const union input *input, double *expected)
{
    static const uint32_t primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
    for (unsigned i = 0; i < THREADS; i++)
        expected[i] = primes[input->words[i] % 8] * input->words[0] + ('c' + input->words[i] % 5) * input->words[1];
}

void filtered(const union input *input, double *expected)
{
    const struct settings *given = &launch_settings;
    for (unsigned i = 0; i < THREADS; i++) {
        for (unsigned tap = 0; tap < 3; tap++)
            expected[i] += (given->scale + 1) * given->taps[tap] * (input->words[i + tap] >> given->shift);
        expected[i] += (int)(input->words[i] & given->mask >> 40) + given->taps[i % 3];
    }
}
