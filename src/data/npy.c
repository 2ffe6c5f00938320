#include "data/npy.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, LENGTH_OFFSET = MAGIC_SIZE + 2, DATA_ALIGNMENT = 64 };

struct layout {
    size_t item_size;
    size_t swap_size; /* Bytes to reverse at a time; 0 for little-endian data. */
    bool fortran_order;
};

/* ---- The header, a Python dictionary ---- */

struct cursor {
    const char *at;
    const char *end;
};

static char peek(struct cursor *cursor)
{
    while (cursor->at < cursor->end && isspace((unsigned char)*cursor->at))
        cursor->at++;
    return cursor->at < cursor->end ? *cursor->at : '\0';
}

static bool take(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    if (!peek(cursor) || (size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool take_string(struct cursor *cursor, char *string, size_t capacity)
{
    char quote = peek(cursor);
    if (quote != '\'' && quote != '"')
        return false;
    const char *start = cursor->at + 1, *close = memchr(start, quote, (size_t)(cursor->end - start));
    if (!close || (size_t)(close - start) >= capacity)
        return false;
    *(char *)mempcpy(string, start, (size_t)(close - start)) = '\0';
    cursor->at = close + 1;
    return true;
}

static bool take_number(struct cursor *cursor, size_t *number)
{
    if (!isdigit((unsigned char)peek(cursor)))
        return false;
    for (*number = 0; cursor->at < cursor->end && isdigit((unsigned char)*cursor->at); cursor->at++)
        if (__builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, *cursor->at - '0', number))
            return false;
    take(cursor, "L"); /* Python 2 wrote long integers so. */
    return true;
}

/* shape = "(" [number {"," number} [","]] ")" */
static bool take_shape(struct cursor *cursor, struct buffer *buffer)
{
    if (!take(cursor, "("))
        return false;
    for (buffer->dimensions = 0; !take(cursor, ")");) {
        if (buffer->dimensions == BUFFER_MAX_DIMENSIONS || !take_number(cursor, &buffer->shape[buffer->dimensions++]))
            return false;
        if (!take(cursor, ",") && peek(cursor) != ')')
            return false;
    }
    return true;
}

static ptxl_status parse_dictionary(struct cursor cursor, struct buffer *buffer, struct layout *layout,
                                    struct diagnostic *diagnostic)
{
    bool has_type = false, has_order = false, has_shape = false;
    for (bool good = take(&cursor, "{"); good && peek(&cursor) != '}'; good = good && take(&cursor, ",")) {
        char key[16];
        if (!take_string(&cursor, key, sizeof key) || !take(&cursor, ":"))
            break;
        if (strcmp(key, "descr") == 0) {
            if (peek(&cursor) == '[')
                return fail(diagnostic, PTXL_ERROR_INPUT,
                            "it holds a structured array; save a plain one, or for a kernel use array.tofile()");
            good = has_type = take_string(&cursor, buffer->npy_type, sizeof buffer->npy_type);
        } else if (strcmp(key, "fortran_order") == 0) {
            layout->fortran_order = take(&cursor, "True");
            good = has_order = layout->fortran_order || take(&cursor, "False");
        } else {
            good = has_shape = strcmp(key, "shape") == 0 && take_shape(&cursor, buffer);
        }
    }
    if (!has_shape && buffer->dimensions == BUFFER_MAX_DIMENSIONS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "an array is limited to %d dimensions", BUFFER_MAX_DIMENSIONS);
    if (!has_type || !has_order || !has_shape || !take(&cursor, "}"))
        return fail(diagnostic, PTXL_ERROR_INPUT, "its .npy header is damaged");
    return PTXL_OK;
}

/* A type is a byte order, a kind and a size: "<f4". The kind V is opaque bytes, as which bf16 and fp8 are saved. */
static ptxl_status parse_type(char *type, struct layout *layout, struct diagnostic *diagnostic)
{
    char *end = type;
    if (strlen(type) > 2 && strchr("<>|=", type[0]) && strchr("biufcV", type[1]) && isdigit((unsigned char)type[2]))
        layout->item_size = strtoul(type + 2, &end, 10);
    if (*end || !layout->item_size || (type[1] == 'c' && layout->item_size % 2))
        return fail(diagnostic, PTXL_ERROR_INPUT, "its element type '%s' is not a number; convert it with astype()",
                    type);
    if (type[0] == '>') {
        layout->swap_size = type[1] == 'c' ? layout->item_size / 2 : layout->item_size;
        type[0] = '<';
    }
    return PTXL_OK;
}

/* Gives the header's text, and so the start of the data. */
static ptxl_status find_header(const struct buffer *file, struct cursor *header, struct diagnostic *diagnostic)
{
    if (file->size >= 2 && memcmp(file->bytes, "PK", 2) == 0)
        return fail(diagnostic, PTXL_ERROR_INPUT, "it is a zip archive (.npz); save one array with numpy.save()");
    if (file->size < LENGTH_OFFSET || memcmp(file->bytes, MAGIC, MAGIC_SIZE) != 0)
        return fail(diagnostic, PTXL_ERROR_INPUT, "it is not in .npy format; for raw bytes, give it another extension");
    unsigned version = file->bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(diagnostic, PTXL_ERROR_INPUT, "its .npy version is %u; only 1 to 3 are known", version);
    size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (file->size >= start)
        memcpy(&length, file->bytes + LENGTH_OFFSET, start - LENGTH_OFFSET);
    if (file->size < start + length)
        return fail(diagnostic, PTXL_ERROR_INPUT, "it is cut short inside its .npy header");
    header->at = (const char *)file->bytes + start;
    header->end = header->at + length;
    return PTXL_OK;
}

/* ---- The data ---- */

static void swap_bytes(struct buffer *buffer, size_t unit)
{
    for (size_t start = 0; start < buffer->size; start += unit)
        for (size_t low = start, high = start + unit - 1; low < high; low++, high--) {
            unsigned char byte = buffer->bytes[low];
            buffer->bytes[low] = buffer->bytes[high];
            buffer->bytes[high] = byte;
        }
}

static ptxl_status put_in_c_order(struct buffer *buffer, size_t item_size, struct diagnostic *diagnostic)
{
    unsigned char *ordered = malloc(buffer->size);
    if (!ordered)
        return fail_memory(diagnostic);
    size_t strides[BUFFER_MAX_DIMENSIONS], index[BUFFER_MAX_DIMENSIONS] = {0};
    for (unsigned axis = 0; axis < buffer->dimensions; axis++)
        strides[axis] = axis ? strides[axis - 1] * buffer->shape[axis - 1] : item_size;
    for (size_t to = 0, from = 0; to < buffer->size; to += item_size) {
        memcpy(ordered + to, buffer->bytes + from, item_size);
        for (unsigned axis = buffer->dimensions; axis--; index[axis] = 0) {
            from += strides[axis];
            if (++index[axis] < buffer->shape[axis])
                break;
            from -= strides[axis] * buffer->shape[axis];
        }
    }
    free(buffer->bytes);
    buffer->bytes = ordered;
    return PTXL_OK;
}

ptxl_status npy_decode(struct buffer *buffer, struct diagnostic *diagnostic)
{
    struct cursor header = {0};
    struct layout layout = {0};
    if (find_header(buffer, &header, diagnostic) || parse_dictionary(header, buffer, &layout, diagnostic) ||
        parse_type(buffer->npy_type, &layout, diagnostic))
        return diagnostic->status;

    size_t size = layout.item_size, start = (size_t)(header.end - (const char *)buffer->bytes);
    for (unsigned axis = 0; axis < buffer->dimensions; axis++)
        if (__builtin_mul_overflow(size, buffer->shape[axis], &size))
            return fail(diagnostic, PTXL_ERROR_INPUT, "its .npy header gives an impossibly large shape");
    if (size > buffer->size - start)
        return fail(diagnostic, PTXL_ERROR_INPUT,
                    "it is cut short: its header promises %zu bytes of data, but %zu follow", size,
                    buffer->size - start);
    memmove(buffer->bytes, buffer->bytes + start, size);
    buffer->size = size;
    if (layout.swap_size)
        swap_bytes(buffer, layout.swap_size);
    if (layout.fortran_order && buffer->dimensions > 1 && size)
        return put_in_c_order(buffer, layout.item_size, diagnostic);
    return PTXL_OK;
}

void npy_write_header(const struct buffer *buffer, struct text *header)
{
    text_append(header, MAGIC "\1\0..", LENGTH_OFFSET + 2);
    text_format(header, "{'descr': '%s', 'fortran_order': False, 'shape': (", buffer->npy_type);
    for (unsigned axis = 0; axis < buffer->dimensions; axis++)
        text_format(header, "%s%zu", axis ? ", " : "", buffer->shape[axis]);
    text_put(header, buffer->dimensions == 1 ? ",), }" : "), }");
    text_format(header, "%*s", (int)(align_up(header->size + 1, DATA_ALIGNMENT) - header->size), "\n");
    uint16_t length = (uint16_t)(header->size - (LENGTH_OFFSET + sizeof length));
    if (!header->failed)
        memcpy(header->bytes + LENGTH_OFFSET, &length, sizeof length);
}
