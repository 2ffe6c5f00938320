#include "data/npy.h"

#include "base/numbers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#define DICTIONARY(type, fortran, shape) "{'descr': " type ", 'fortran_order': " fortran ", 'shape': " shape ", }\n"

/* A file whose data is the bytes 0, 1, 2 and so on. */
static struct buffer make_file(unsigned char version, const char *dictionary, size_t data_size)
{
    struct text file = {0};
    uint32_t length = (uint32_t)strlen(dictionary);
    text_put(&file, "\x93NUMPY");
    text_append(&file, (unsigned char[]){version, 0}, 2);
    text_append(&file, &length, version == 1 ? 2 : 4);
    text_put(&file, dictionary);
    for (size_t i = 0; i < data_size; i++)
        text_append(&file, &(unsigned char){(unsigned char)i}, 1);
    assert_false(file.failed);
    /* With no slack, a sanitizer sees any read past the end. */
    return (struct buffer){.bytes = realloc(file.bytes, file.size), .size = file.size};
}

static void arrays_decode(void **state)
{
    (void)state;
    static const struct {
        const char *dictionary;
        size_t size;
        unsigned char expected[12];
    } examples[] = {
        {DICTIONARY("'<u2'", "False", "(2,)"), 4, {0, 1, 2, 3}},
        {DICTIONARY("'<f4'", "False", "()"), 4, {0, 1, 2, 3}},
        {DICTIONARY("'<f4'", "True", "(3, 0)"), 0, {0}},
        {DICTIONARY("'>i4'", "False", "(2L,)"), 8, {3, 2, 1, 0, 7, 6, 5, 4}},
        {DICTIONARY("'>c8'", "False", "(1,)"), 8, {3, 2, 1, 0, 7, 6, 5, 4}},
        {DICTIONARY("'>u2'", "True", "(2, 3)"), 12, {1, 0, 5, 4, 9, 8, 3, 2, 7, 6, 11, 10}},
        {DICTIONARY("'|u1'", "True", "(2, 3, 2)"), 12, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}},
        {"{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"<V2\"}", 4, {0, 1, 2, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        for (unsigned char version = 1; version <= 3; version++) {
            struct diagnostic diagnostic;
            struct buffer buffer = make_file(version, examples[i].dictionary, examples[i].size);
            assert_int_equal(npy_decode(&buffer, &diagnostic), PTXL_OK);
            assert_int_equal(buffer.size, examples[i].size);
            assert_memory_equal(buffer.bytes, examples[i].expected, buffer.size);
            assert_int_not_equal(buffer.npy_type[0], '>');
            buffer_release(&buffer);
        }
}

static void assert_refused(struct buffer buffer, const char *cause)
{
    struct diagnostic diagnostic;
    assert_int_equal(npy_decode(&buffer, &diagnostic), PTXL_ERROR_INPUT);
    if (!strstr(diagnostic.message, cause))
        fail_msg("'%s' lacks '%s'", diagnostic.message, cause);
    buffer_release(&buffer);
}

static void bad_headers_are_refused(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {DICTIONARY("'|O'", "False", "(1,)"), "not a number"},
        {DICTIONARY("'<U3'", "False", "(1,)"), "not a number"},
        {DICTIONARY("'<f0'", "False", "(1,)"), "not a number"},
        {DICTIONARY("[('x', '<f4')]", "False", "(1,)"), "structured"},
        {DICTIONARY("'<f4'", "0", "(1,)"), "damaged"},
        {DICTIONARY("'<f4'", "False", "(-1,)"), "damaged"},
        {DICTIONARY("'<f4'", "False", "(99999999999999999999,)"), "damaged"},
        {DICTIONARY("'<f4'", "False", "(4294967296, 4294967296)"), "large"},
        {DICTIONARY("'<f4'", "False", "(5,)"), "promises 20 bytes of data, but 16 follow"},
        {"{'descr': '<f4', 'fortran_order': False}", "damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_refused(make_file(1, examples[i][0], 16), examples[i][1]);
    assert_refused(make_file(4, "", 0), "version is 4");
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    static const char dictionary[] = DICTIONARY("'<u2'", "False", "(2, 2)");
    for (size_t size = 0; size < 12 + strlen(dictionary) + 8; size++) {
        struct buffer file = make_file(2, dictionary, 8);
        file.size = size;
        assert_refused(file, size < 8 ? "not in .npy format" : "cut short");
    }
    for (size_t length = 0; dictionary[length] != '\n'; length++) {
        char start[sizeof dictionary] = "";
        assert_refused(make_file(1, memcpy(start, dictionary, length), 0), "damaged");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_decode),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(every_truncation_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
