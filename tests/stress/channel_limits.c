/* The limits of a channel and a paged space that tests/channel does not reach. */
#include "ptxlab/paging.h"
#include "stress/capped.h"

#define KERNEL                                                                                                \
    ".entry k(.param .u64 out, .param .u64 handle) { .local .align 8 .b8 bytes[272]; .reg .u64 a, h, b, f;\n" \
    ".reg .u32 outcome, v; ld.param.u64 a, [out]; ld.param.u64 h, [handle]; cvta.local.u64 b, bytes;\n"
/* The result is the outcome, and below it one of the bytes. */
#define END "ld.local.u8 v, [bytes + 255]; mad.lo.u32 v, outcome, 256, v; st.global.u32 [a], v; }"

static ptxl_channel *open_channel(const struct harness *harness, ptxl_channel_options options)
{
    ptxl_channel *channel;
    options.size = sizeof options;
    options.timeout_seconds = 60;
    expect_done(ptxl_channel_create(harness->context, &options, &channel, &error));
    return channel;
}

static uint32_t run(const struct harness *harness, struct text *source, const void *handle)
{
    ptxl_module *module = harness_load(harness, source->bytes);
    text_release(source);
    return run_for_word(harness, module, (uintptr_t)handle);
}

static int double_bytes(void *user, const void *arguments, void *results, unsigned count)
{
    (void)user;
    for (unsigned i = 0; i < count * PTXL_MAX_PAYLOAD_BYTES; i++)
        ((uint8_t *)results)[i] = 2 * ((const uint8_t *)arguments)[i];
    return 0;
}

static uint32_t call(const struct harness *harness, ptxl_channel *channel, unsigned number, unsigned in, unsigned out)
{
    struct text source = {0};
    text_format(&source,
                PTX_HEADER ".extern .func (.param .b32 r) ptxl_call(.param .b64 l, .param .b32 n, .param .b64 a,\n"
                           ".param .b32 s, .param .b64 b, .param .b32 t, .param .b64 w);\n" KERNEL
                           "st.local.u8 [bytes + 255], 21; call (outcome), ptxl_call, (h, %u, b, %u, b, %u, -2);\n" END,
                number, in, out);
    return run(harness, &source, ptxl_channel_link(channel));
}

static void the_largest_call_on_the_largest_channel(void **state)
{
    const struct harness *harness = *state;
    ptxl_channel *channel = open_channel(harness, (ptxl_channel_options){.slots = 4096, .threads = 64}), *other;
    expect_done(ptxl_channel_register(channel, 255, double_bytes, 256, 256, NULL, &error));
    assert_int_equal(call(harness, channel, 255, 256, 256), 42);
    assert_int_equal(call(harness, channel, 255, 257, 256) >> 8, PTXL_TOO_LARGE);
    assert_int_equal(call(harness, channel, 255, 256, 257) >> 8, PTXL_TOO_LARGE);
    expect_refusal(ptxl_channel_check(channel, &error), PTXL_ERROR_LIMIT, "256 bytes");
    assert_int_equal(call(harness, channel, 256, 256, 256) >> 8, PTXL_BAD_REQUEST);

    expect_refusal(ptxl_channel_register(channel, 256, double_bytes, 1, 1, NULL, &error), PTXL_ERROR_LIMIT, "256");
    expect_refusal(ptxl_channel_register(channel, 0, double_bytes, 257, 1, NULL, &error), PTXL_ERROR_LIMIT, "256");
    expect_refusal(ptxl_channel_register(channel, 0, double_bytes, 1, 257, NULL, &error), PTXL_ERROR_LIMIT, "256");
    ptxl_channel_options past[] = {{sizeof *past, .slots = 4097}, {sizeof *past, .threads = 65}};
    for (size_t i = 0; i < COUNT_OF(past); i++)
        expect_refusal(ptxl_channel_create(harness->context, &past[i], &other, &error), PTXL_ERROR_LIMIT,
                       "4096 slots and 64 threads");
    ptxl_channel_free(channel);
}

static void keep_print(void *printed, const char *text, size_t size)
{
    text_append(printed, text, size);
}

/* Prints the numbers from 0, each as a long long. */
static uint32_t print(const struct harness *harness, ptxl_channel *channel, unsigned count)
{
    struct text source = {0};
    text_format(&source, PTX_HEADER ".extern .func (.param .b32 r) ptxl_printf(.param .b64 l, .param .b64 f,\n"
                                    ".param .b64 a); .global .b8 format[] = {");
    for (unsigned i = 0; i < count; i++)
        text_format(&source, "%d, %d, %d, %d, ", '%', 'l', 'l', 'x');
    text_format(&source, "0};\n" KERNEL);
    for (unsigned i = 0; i < count; i++)
        text_format(&source, "st.local.u64 [bytes + %u], %u;\n", 8 * i, i % 16);
    text_format(&source, "cvta.global.u64 f, format; call (outcome), ptxl_printf, (h, f, b);\n" END);
    return run(harness, &source, ptxl_channel_link(channel)) >> 8;
}

static void arguments_of_a_print(void **state)
{
    struct text printed = {0};
    ptxl_channel *channel = open_channel(*state, (ptxl_channel_options){.print = keep_print, .user = &printed});
    assert_int_equal(print(*state, channel, 32), PTXL_DONE);
    assert_int_equal(print(*state, channel, 33), PTXL_TOO_LARGE);
    expect_refusal(ptxl_channel_check(channel, &error), PTXL_ERROR_LIMIT, "32 arguments");
    assert_string_equal(printed.bytes, "0123456789abcdef0123456789abcdef");
    ptxl_channel_free(channel);
    text_release(&printed);
}

/* Only the space's last byte is not 0. */
static int read_page(void *user, uint64_t offset, void *bytes, size_t size)
{
    (void)user;
    memset(bytes, 0, size);
    ((uint8_t *)bytes)[size - 1] = offset + size == UINT64_MAX ? 42 : 0;
    return 0;
}

static ptxl_status try_space(const struct harness *harness, ptxl_paged_options options)
{
    ptxl_channel *channel = open_channel(harness, (ptxl_channel_options){0});
    ptxl_paged *paged = NULL;
    options.size = sizeof options;
    options.read = read_page;
    options.bytes = UINT64_MAX;
    options.cache_bytes = options.cache_bytes ? options.cache_bytes : options.page_bytes;
    ptxl_status status = ptxl_paged_create(channel, &options, &paged, &error);
    if (!status) {
        struct text source = {0};
        text_format(&source, PTX_HEADER ".extern .func (.param .b32 r) ptxl_read(.param .b64 s, .param .b64 o,\n"
                                        ".param .b64 b, .param .b64 n, .param .b64 w);\n" KERNEL
                                        "call (outcome), ptxl_read, (h, -257, b, 256, -2);\n" END);
        assert_int_equal(run(harness, &source, ptxl_paged_space(paged)), 42);
    }
    ptxl_paged_free(paged);
    ptxl_channel_free(channel);
    return status;
}

static void paged_spaces(void **state)
{
    expect_done(try_space(*state, (ptxl_paged_options){.page_bytes = 512, .transfers = 4096, .threads = 64}));
    if (is_full()) /* A simulator copies a page 16 bytes at a time. */
        expect_done(try_space(*state, (ptxl_paged_options){.page_bytes = 64 << 20}));
    static const struct {
        ptxl_paged_options options;
        ptxl_status status;
        const char *phrase;
    } past[] = {
        {{.page_bytes = 256}, PTXL_ERROR_ARGUMENT, "512 bytes to 64 MiB"},
        {{.page_bytes = 128 << 20}, PTXL_ERROR_ARGUMENT, "512 bytes to 64 MiB"},
        {{.page_bytes = 512, .transfers = 4097}, PTXL_ERROR_LIMIT, "4096 transfers"},
        {{.page_bytes = 512, .threads = 65}, PTXL_ERROR_LIMIT, "64 threads"},
        {{.page_bytes = 512, .cache_bytes = 512 * ((1ULL << 28) + 1)}, PTXL_ERROR_LIMIT, "268435456 pages"},
    };
    for (size_t i = 0; i < COUNT_OF(past); i++)
        expect_refusal(try_space(*state, past[i].options), past[i].status, past[i].phrase);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_largest_call_on_the_largest_channel),
                                       cmocka_unit_test(arguments_of_a_print), cmocka_unit_test(paged_spaces)};
    return capped_main(argc, argv, tests, COUNT_OF(tests));
}
