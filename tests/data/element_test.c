#include "data/element.h"

#include "base/numbers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

struct example {
    const char *type;
    const char *text;
    uint64_t value;
};

static const struct element_type *type_named(const char *name)
{
    const struct element_type *type = element_type_find(name);
    assert_non_null(type);
    return type;
}

static void assert_parses(const struct element_type *type, const char *text, uint64_t expected)
{
    struct diagnostic diagnostic;
    uint64_t value;
    if (element_parse(type, text, &value, &diagnostic))
        fail_msg("%s", diagnostic.message);
    assert_int_equal(value, expected);
}

static void values_print_and_parse(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"u8", "255", 0xff},
        {"i8", "-128", 0x80},
        {"s16", "-1", 0xffff},
        {"s32", "2147483647", 0x7fffffff},
        {"u64", "18446744073709551615", UINT64_MAX},
        {"s64", "-9223372036854775808", 0x8000000000000000},
        {"f16", "0.1", 0x2e66},
        {"f16", "65504", 0x7bff},
        {"f16", "6e-08", 0x0001},
        {"f16", "-inf", 0xfc00},
        {"bf16", "3.14", 0x4049},
        {"bf16", "nan", 0x7fc0},
        {"f32", "-0", 0x80000000},
        {"f32", "0.1", 0x3dcccccd},
        {"f32", "1000000", 0x49742400},
        {"f32", "1e-45", 0x00000001},
        {"f32", "3.4028235e+38", 0x7f7fffff},
        {"f64", "0.30000000000000004", 0x3fd3333333333334},
        {"f64", "5e-324", 1},
        {"f64", "1.7976931348623157e+308", 0x7fefffffffffffff},
        /* 2^-44, for which the nearest 16 digits do not serve but the next ones up do. */
        {"f64", "5.684341886080802e-14", 0x3d30000000000000},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct element_type *type = type_named(examples[i].type);
        char text[ELEMENT_TEXT_SIZE];
        assert_int_equal(element_format(type, examples[i].value, text), strlen(examples[i].text));
        assert_string_equal(text, examples[i].text);
        assert_parses(type, text, examples[i].value);
    }
}

static void other_spellings_parse(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"u32", "0xFf", 255},
        {"u32", "010", 10},
        {"s8", "-0x80", 0x80},
        {"u8", "+7", 7},
        {"u8", "-0", 0},
        {"f32", "0x1.8p1", 0x40400000},
        {"f32", "0f7fc00123", 0x7fc00123},
        {"f64", "0D3FF0000000000000", 0x3ff0000000000000},
        {"f32", "1e-60", 0},
        /* Ties go to even, but the least excess, which a double would lose, decides. */
        {"f16", "2049", 0x6800},
        {"f16", "2051", 0x6802},
        {"f16", "2049.000000000000000000001", 0x6801},
        {"f16", "-2050.999999999999999999999", 0xe801},
        {"f16", "65519.99", 0x7bff},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_parses(type_named(examples[i].type), examples[i].text, examples[i].value);
}

static void wrong_values_are_refused(void **state)
{
    (void)state;
    static const char *const examples[][3] = {
        {"u8", "256", "0 to 255"},
        {"u32", "-1", "out of range"},
        {"s8", "128", "-128 to 127"},
        {"s8", "-129", "-128 to 127"},
        {"u64", "18446744073709551616", "out of range"},
        {"u32", "1.5", "not an integer"},
        {"u32", "", "not an integer"},
        {"u32", "0x", "not an integer"},
        {"s32", "--1", "not an integer"},
        {"f32", "", "not a number"},
        {"f32", "1,5", "with a point"},
        {"f16", "65520", "65504"},
        {"f32", "-1e39", "out of range"},
        {"f64", "1e309", "out of range"},
        {"bf16", "1e999", "out of range"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct diagnostic diagnostic;
        uint64_t value;
        assert_int_equal(element_parse(type_named(examples[i][0]), examples[i][1], &value, &diagnostic),
                         PTXL_ERROR_ARGUMENT);
        assert_non_null(strstr(diagnostic.message, examples[i][2]));
    }
}

/* Every 16-bit value, and as many spread over each wider type. */
static void floats_round_trip(void **state)
{
    (void)state;
    for (const struct element_type *type = type_named("f16"); type < element_types + ELEMENT_TYPE_COUNT; type++) {
        size_t nans = 0;
        for (uint64_t i = 0; i < 0x10000; i++) {
            uint64_t value = (i << 48 | i * 0x9e3779b97f4a7c15 >> 16) >> (64 - 8 * type->size);
            char text[ELEMENT_TEXT_SIZE];
            element_format(type, value, text);
            if (strcmp(text, "nan") == 0)
                nans++;
            else
                assert_parses(type, text, value);
        }
        if (type->size == 2)
            assert_int_equal(nans, (2u << type->fraction_bits) - 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_print_and_parse),
        cmocka_unit_test(other_spellings_parse),
        cmocka_unit_test(wrong_values_are_refused),
        cmocka_unit_test(floats_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
