#include "runtime/error.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* Of a longer line, such as generators write, only the part around the caret is shown. */
enum { SHOWN_BYTES = 160 };

struct ptxl_error {
    ptxl_status status;
    uint32_t line;
    uint32_t column;
    const char *message;
    const char *file;
    const char *text;
};

/* Given out when there is no memory for the real error. */
static const ptxl_error out_of_memory = {PTXL_ERROR_MEMORY, 0, 0, "out of memory", "", "error: out of memory"};

static const char *find_line(const struct text *source, uint32_t line)
{
    if (!source || !source->bytes || !line)
        return NULL;
    const char *at = source->bytes;
    while (--line) {
        at = memchr(at, '\n', source->size - (size_t)(at - source->bytes));
        if (!at++)
            return NULL;
    }
    return at;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void show_line(struct text *text, const char *line, size_t caret)
{
    size_t length = strcspn(line, "\r\n");
    caret = MIN(caret, length);
    size_t first = length > SHOWN_BYTES && caret > SHOWN_BYTES / 2 ? caret - SHOWN_BYTES / 2 : 0;
    size_t last = MIN(length, first + SHOWN_BYTES);
    while (first < caret && continues_character(line[first]))
        first++;
    while (last > caret && continues_character(line[last]))
        last--;

    text_put(text, first ? "\n..." : "\n");
    for (size_t i = first; i < last; i++) {
        bool is_control = ((unsigned char)line[i] < ' ' && line[i] != '\t') || line[i] == '\x7f';
        text_append(text, is_control ? "?" : line + i, 1);
    }
    text_put(text, last < length ? "...\n" : "\n");
    text_put(text, first ? "   " : "");
    for (size_t i = first; i < caret; i++)
        if (!continues_character(line[i]))
            text_put(text, line[i] == '\t' ? "\t" : " ");
    text_put(text, "^");
}

static ptxl_error *create(const struct diagnostic *diagnostic, const char *file, const struct text *source,
                          const char *notes)
{
    const char *line = find_line(source, diagnostic->line);
    ptxl_error head = {.status = diagnostic->status, .line = diagnostic->line, .column = diagnostic->column};
    if (line && !head.column)
        head.column = (uint32_t)strspn(line, " \t") + 1;

    /* One allocation holds the structure and then its three strings. */
    struct text all = {0};
    text_append(&all, &head, sizeof head);
    text_append(&all, diagnostic->message, strlen(diagnostic->message) + 1);
    size_t file_offset = all.size;
    text_append(&all, file, strlen(file) + 1);
    size_t text_offset = all.size;
    if (*file && head.line && head.column)
        text_format(&all, "%s:%u:%u: ", file, head.line, head.column);
    else if (*file && head.line)
        text_format(&all, "%s:%u: ", file, head.line);
    else if (*file)
        text_format(&all, "%s: ", file);
    text_format(&all, "error: %s", diagnostic->message);
    if (line)
        show_line(&all, line, head.column - 1);
    if (notes)
        text_put(&all, notes);
    if (all.failed) {
        text_release(&all);
        return (ptxl_error *)&out_of_memory;
    }
    ptxl_error *error = (ptxl_error *)(void *)all.bytes;
    error->message = all.bytes + sizeof head;
    error->file = all.bytes + file_offset;
    error->text = all.bytes + text_offset;
    return error;
}

ptxl_status error_report_with_notes(const struct diagnostic *diagnostic, const char *file, const struct text *source,
                                    const char *notes, ptxl_error **error)
{
    if (error)
        *error = create(diagnostic, file ? file : "", source, notes);
    return diagnostic->status;
}

ptxl_status error_report(const struct diagnostic *diagnostic, const char *file, const struct text *source,
                         ptxl_error **error)
{
    return error_report_with_notes(diagnostic, file, source, NULL, error);
}

ptxl_status error_report_null(const char *function, ptxl_error **error)
{
    struct diagnostic diagnostic;
    fail(&diagnostic, PTXL_ERROR_ARGUMENT, "%s was given NULL for an argument that it needs", function);
    return error_report(&diagnostic, NULL, NULL, error);
}

ptxl_status ptxl_error_status(const ptxl_error *error)
{
    return error->status;
}

const char *ptxl_error_message(const ptxl_error *error)
{
    return error->message;
}

const char *ptxl_error_file(const ptxl_error *error)
{
    return error->file;
}

uint32_t ptxl_error_line(const ptxl_error *error)
{
    return error->line;
}

uint32_t ptxl_error_column(const ptxl_error *error)
{
    return error->column;
}

const char *ptxl_error_text(const ptxl_error *error)
{
    return error->text;
}

void ptxl_error_free(ptxl_error *error)
{
    if (error != &out_of_memory)
        free(error);
}
