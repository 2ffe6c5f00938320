/* The builder's limits. */
#include "ptxlab/builder.h"
#include "stress/capped.h"

enum { MOST_VALUES = 1 << 24 };

static ptxl_builder *begin(ptxl_value *out)
{
    ptxl_builder *b;
    expect_done(ptxl_builder_create(NULL, &b, &error));
    *out = ptxl_build_parameter(b, PTXL_U64, NULL);
    return b;
}

static ptxl_module *load(const struct harness *harness, ptxl_builder *b, ptxl_value out, ptxl_value result)
{
    ptxl_module *module;
    ptxl_build_store(b, out, 0, result);
    expect_done(ptxl_builder_load(b, harness->context, NULL, &module, &error));
    return module;
}

static void expect_limit(ptxl_builder *b, const char *phrase)
{
    expect_refusal(ptxl_builder_check(b, &error), PTXL_ERROR_LIMIT, phrase);
    ptxl_builder_free(b);
}

static void values(void **state)
{
    if (!is_full())
        skip();
    ptxl_value out;
    ptxl_builder *b = begin(&out);
    ptxl_value one = ptxl_build_bits(b, PTXL_U32, 1), sum = ptxl_build_place(b, PTXL_PLACE_BLOCK_SIZE, 0);
    for (uint32_t made = 2; made < MOST_VALUES; made++)
        sum = ptxl_build_binary(b, PTXL_OP_ADD, sum, one);
    ptxl_module *module = load(*state, b, out, sum);
    ptxl_build_binary(b, PTXL_OP_ADD, sum, one);
    expect_limit(b, "16777216");
    assert_int_equal(run_for_word(*state, module, 0), MOST_VALUES - 1);
}

/* Two are the offsets of the parameter's load and of the store. */
static void constants(void **state)
{
    ptxl_value out, last;
    ptxl_builder *b = begin(&out);
    for (uint32_t i = 1; i <= MOST_VALUES - 2; i++)
        last = ptxl_build_bits(b, PTXL_U32, i);
    ptxl_module *module = load(*state, b, out, last);
    ptxl_build_bits(b, PTXL_U32, MOST_VALUES);
    expect_limit(b, "16777216");
    assert_int_equal(run_for_word(*state, module, 0), MOST_VALUES - 2);
}

static void parameters(void **state)
{
    enum { COUNT = 1 + (4096 - sizeof(uint64_t)) / sizeof(uint32_t) };
    uint32_t numbers[COUNT], result;
    uint64_t address = harness_upload(*state, NULL, sizeof result);
    void *arguments[COUNT] = {&address};
    ptxl_value out, last;
    ptxl_builder *b = begin(&out);
    for (uint32_t i = 1; i < COUNT; i++) {
        last = ptxl_build_parameter(b, PTXL_U32, NULL);
        numbers[i] = i;
        arguments[i] = &numbers[i];
    }
    ptxl_module *module = load(*state, b, out, last);
    ptxl_build_parameter(b, PTXL_U32, NULL);
    expect_limit(b, "4096");
    harness_run(*state, module, NULL, (ptxl_launch_options){0}, arguments);
    harness_download(*state, &result, address, sizeof result);
    assert_int_equal(result, COUNT - 1);
    ptxl_module_free(module);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(values), cmocka_unit_test(constants),
                                       cmocka_unit_test(parameters)};
    return capped_main(argc, argv, tests, COUNT_OF(tests));
}
