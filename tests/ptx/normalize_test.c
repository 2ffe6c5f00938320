/* However a file was saved, it gives the plain file's text. iconv makes the variants. */
#include "helpers.h"

#include <iconv.h>

#define SOURCE(newline) \
    "// na\xc3\xafve \xe2\x82\xac \xf0\x9f\x9a\x80" newline ".version 8.3" newline newline ".target sm_90" newline

static void check_normalized(char *bytes, size_t size, const char *expected)
{
    struct text text = {0};
    struct diagnostic diagnostic;
    assert_int_equal(ptx_normalize(bytes, size, &text, &diagnostic), PTXL_OK);
    assert_int_equal(text.size, strlen(expected));
    assert_string_equal(text.bytes, expected);
    if (size)
        assert_int_equal(ptx_is_normal(bytes, size), size == text.size && memcmp(bytes, expected, size) == 0);
    text_release(&text);
}

static void every_way_of_saving(void **state)
{
    (void)state;
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
    static const char *const sources[] = {SOURCE("\n"), SOURCE("\r\n"), SOURCE("\r")};
    for (size_t i = 0; i < COUNT_OF(encodings) * COUNT_OF(sources) * 2; i++) {
        struct text source = {0};
        text_format(&source, "%s%s", i % 2 ? "\xef\xbb\xbf" : "", sources[i / 2 % COUNT_OF(sources)]);
        char saved[512] = {0}, *in = source.bytes, *out = saved;
        size_t in_left = source.size, out_left = sizeof saved;
        iconv_t converter = iconv_open(encodings[i / 2 / COUNT_OF(sources)], "UTF-8");
        assert_int_equal(iconv(converter, &in, &in_left, &out, &out_left), 0);
        iconv_close(converter);
        for (size_t trailing_nuls = 0; trailing_nuls <= 5; trailing_nuls++)
            check_normalized(saved, (size_t)(out - saved) + trailing_nuls, sources[0]);
        text_release(&source);
    }
    ir_module_free(must_parse(sources[0]));
}

/* Long text is copied in pieces. Lines of every length put a piece's end at each place within a line's ending. */
static void long_lines(void **state)
{
    (void)state;
    for (int length = (16 << 10) - 4; length <= (16 << 10) + 2; length++) {
        struct text source = {0}, expected = {0};
        text_format(&source, "%*s\r\n%*s\rc\r", length, "a", length, "b");
        text_format(&expected, "%*s\n%*s\nc\n", length, "a", length, "b");
        check_normalized(source.bytes, source.size, expected.bytes);
        text_release(&source);
        text_release(&expected);
    }
}

static void edges(void **state)
{
    (void)state;
    check_normalized(NULL, 0, "");
    check_normalized("\xff\xfe", 2, "");
    check_normalized("a\r", 2, "a\n");
    check_normalized("a\n\x1a", 3, "a\n");
    check_normalized("// caf\xe9\n", 8, "// caf\xe9\n");
    check_normalized("a\0\x00\xd8", 4, "a\xef\xbf\xbd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_way_of_saving), cmocka_unit_test(long_lines),
                                       cmocka_unit_test(edges)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
