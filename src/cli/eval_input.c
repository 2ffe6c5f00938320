#include "cli/eval.h"

#include "base/file.h"
#include "data/npy.h"
#include "ptx/ptx.h"
#include "runtime/error.h"
#include "terminal/progress.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

static bool convert(const char *encoding, const struct text *from, struct text *to)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) // NOLINT(performance-no-int-to-ptr): this is how it says so.
        return false;
    char *in = from->bytes, buffer[4096];
    size_t left = from->size, result = 0;
    while (left && (result != SIZE_MAX || errno == E2BIG)) {
        char *out = buffer;
        size_t room = sizeof buffer;
        result = iconv(converter, &in, &left, &out, &room);
        int cause = errno;
        if (to)
            text_append(to, buffer, sizeof buffer - room);
        errno = cause;
    }
    iconv_close(converter);
    return left == 0;
}

/* Text that is not Unicode is taken to be what Excel writes in western countries. */
static enum exit_status decode(const struct text *bytes, struct text *text)
{
    struct diagnostic diagnostic;
    struct text converted = {0};
    if (ptx_normalize(bytes->bytes, bytes->size, text, &diagnostic))
        return report_no_memory();
    if (!convert("UTF-8", text, NULL) && convert("WINDOWS-1252", text, &converted)) {
        text_release(text);
        *text = converted;
    } else {
        text_release(&converted);
    }
    text_append(text, "", 0);
    return text->failed ? report_no_memory() : EXIT_DONE;
}

static enum exit_status read_file(const char *path, struct text *bytes)
{
    progress_begin("reading", path);
    int error = file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, PTX_MAX_BYTES, bytes);
    if (error == EFBIG)
        return report_error(EXIT_FAILED, path, "the file is larger than the limit of 1 GiB");
    return error ? report_error(EXIT_FAILED, path, "cannot read the file: %s", strerror(error)) : EXIT_DONE;
}

static enum exit_status report_in_table(const struct eval *eval, const struct diagnostic *diagnostic)
{
    ptxl_error *error;
    error_report(diagnostic, eval->options->data, &eval->table_text, &error);
    return report_library_error(error);
}

enum exit_status eval_read_table(struct eval *eval)
{
    const char *path = eval->options->data;
    struct text bytes = {0};
    struct diagnostic diagnostic;
    enum exit_status status = read_file(path, &bytes);
    if (!status && (path_has_extension(path, ".npy") || (bytes.size > 6 && memcmp(bytes.bytes, "\x93NUMPY", 6) == 0))) {
        struct buffer array = {.bytes = (unsigned char *)bytes.bytes, .size = bytes.size};
        bool failed = npy_decode(&array, &diagnostic) || table_from_array(&eval->table, &array, &diagnostic);
        buffer_release(&array);
        return failed ? report_in_table(eval, &diagnostic) : EXIT_DONE;
    }
    if (!status)
        status = decode(&bytes, &eval->table_text);
    text_release(&bytes);
    if (!status && table_from_text(&eval->table, eval->table_text.bytes, eval->table_text.size, &diagnostic))
        return report_in_table(eval, &diagnostic);
    return status;
}

/* No formula begins with two names, other than with one of Python's keywords; a tape must begin with a leaf. */
static bool is_tape(const char *path, const char *text)
{
    while (*(text += strspn(text, " \t\n")) == '#')
        text += strcspn(text, "\n");
    size_t length = strcspn(text, " \t\n()+-*/%<>=!&|~,`");
    bool is_name = length && !(length == 3 && strncmp(text, "not", 3) == 0);
    const char *op = text + length + strspn(text + length, " \t");
    bool is_leaf = strncmp(op, "var-", 4) == 0 || (strncmp(op, "const", 5) == 0 && (op[5] == ' ' || op[5] == '\t'));
    return path_has_extension(path, ".vm") || (is_name && is_leaf);
}

enum exit_status eval_read_programs(struct eval *eval, const char *const *variables)
{
    const char *path = eval->options->operands.items[0];
    struct text bytes = {0}, text = {0};
    ptxl_error *error;
    enum exit_status status = read_file(path, &bytes);
    if (!status)
        status = decode(&bytes, &text);
    if (!status && (ptxl_programs_create(variables, &eval->programs, &error) ||
                    (is_tape(path, text.bytes) ? ptxl_programs_add_tape : ptxl_programs_add_formulas)(
                        eval->programs, text.bytes, text.size, path, &error)))
        status = report_library_error(error);
    if (!status && !ptxl_programs_count(eval->programs))
        status = report_error(EXIT_FAILED, path, "there is no formula in the file");
    text_release(&bytes);
    text_release(&text);
    return status;
}

enum exit_status eval_find_column(const struct eval *eval, const char *name, size_t *column)
{
    const struct table *table = &eval->table;
    for (*column = 0; *column < table->columns; ++*column) {
        const struct table_flaw *flaw = &table->flaws[*column];
        struct diagnostic diagnostic;
        if (strcmp(table->names[*column], name) != 0)
            continue;
        if (!flaw->message)
            return EXIT_DONE;
        fail_at(&diagnostic, PTXL_ERROR_INPUT, flaw->line, flaw->column, "%s", flaw->message);
        return report_in_table(eval, &diagnostic);
    }
    struct text names = {0};
    for (size_t i = 0; i < table->columns && names.size < 1000; i++)
        text_format(&names, "%s%.60s", i ? ", " : "", table->names[i]);
    report_error(EXIT_FAILED, eval->options->data, "there is no column '%s'; the columns are %s%s", name,
                 names.size ? names.bytes : "none", names.size < 1000 ? "" : " and more");
    text_release(&names);
    return EXIT_FAILED;
}
