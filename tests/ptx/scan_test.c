/* The readers that take many bytes at once, with and without SSE2, agree with the C library. */
#include "helpers.h"

#include "base/random.h"
#include "ptx/scan.h"

#include <stdlib.h>

enum { TRIALS = 20000 };

/* Mostly from `usual`, and otherwise any byte at all. */
static void fill(char *text, size_t size, const char *usual, struct random *random)
{
    for (size_t i = 0; i < size; i++) {
        uint64_t draw = random_next(random);
        text[i] = draw % 12 ? usual[draw / 12 % strlen(usual)] : (char)(draw / 12);
    }
}

static void decimal(void **state)
{
    (void)state;
    struct random random = {1};
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        char text[9] = {0};
        fill(text, 8, "0123456789", &random);
        size_t count = 1 + trial % 8;
        bool expected = strspn(text + 8 - count, "0123456789") == count;
        uint32_t values[2];
        assert_int_equal(read_decimal(text + 8, count, &values[0]), expected);
        assert_int_equal(read_decimal_portably(text + 8, count, &values[1]), expected);
        for (int i = 0; i < 2 && expected; i++)
            assert_int_equal(values[i], strtoul(text + 8 - count, NULL, 10));
    }
}

static void hexadecimal(void **state)
{
    (void)state;
    static const char digits[] = "0123456789abcdefABCDEF";
    struct random random = {2};
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        char text[SCAN_BYTES + 1] = {0};
        fill(text, SCAN_BYTES, digits, &random);
        uint64_t value;
        size_t count = read_hexadecimal(text, &value);
        assert_int_equal(count, strspn(text, digits));
        assert_int_equal(count_digits(text), strspn(text, "0123456789"));
        text[count] = '\0';
        if (count)
            assert_int_equal(value, strtoull(text, NULL, 16));
    }
}

static void truths(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits < 1U << SCAN_BYTES; bits++) {
        signed_byte_vector vector = {0};
        for (unsigned i = 0; i < SCAN_BYTES; i++)
            vector[i] = bits >> i & 1 ? -1 : 0;
        assert_int_equal(gather_truths(vector), bits);
        assert_int_equal(gather_truths_portably(vector), bits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimal),
        cmocka_unit_test(hexadecimal),
        cmocka_unit_test(truths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
