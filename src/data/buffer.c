#include "data/buffer.h"

#include "base/file.h"
#include "base/random.h"
#include "data/npy.h"
#include "data/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are the low bytes of a uint64_t");

static void describe_vector(struct buffer *buffer, const struct element_type *type)
{
    snprintf(buffer->npy_type, sizeof buffer->npy_type, "%s", type->npy_type);
    buffer->dimensions = 1;
    buffer->shape[0] = buffer->size / type->size;
}

ptxl_status buffer_create(struct buffer *buffer, const struct element_type *type, uint64_t count,
                          struct diagnostic *diagnostic)
{
    if (!(buffer->bytes = calloc(count ? count : 1, type->size)))
        return fail(diagnostic, PTXL_ERROR_MEMORY, "there is not enough memory for %" PRIu64 " values of %s", count,
                    type->name);
    buffer->size = count * type->size;
    describe_vector(buffer, type);
    return PTXL_OK;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_set(struct buffer *buffer, const struct element_type *type, size_t index, uint64_t value)
{
    memcpy(buffer->bytes + index * type->size, &value, type->size);
}

void buffer_fill_iota(struct buffer *buffer, const struct element_type *type)
{
    for (size_t i = 0; i < buffer->shape[0]; i++)
        buffer_set(buffer, type, i, type->kind == ELEMENT_FLOAT ? element_from_double(type, (double)i) : i);
}

void buffer_fill_random(struct buffer *buffer, const struct element_type *type, uint64_t seed)
{
    struct random random = {seed};
    /* With no more bits than the type holds, no value rounds up to 1. */
    int precision = (int)type->fraction_bits + 1;
    double step = ldexp(1, -precision);
    for (size_t i = 0; i < buffer->shape[0]; i++) {
        uint64_t bits = random_next(&random);
        if (type->kind == ELEMENT_FLOAT)
            bits = element_from_double(type, (double)(bits >> (64 - precision)) * step);
        buffer_set(buffer, type, i, bits);
    }
}

void buffer_print(const struct buffer *buffer, const struct element_type *type, FILE *stream)
{
    for (size_t offset = 0; offset < buffer->size && !ferror(stream); offset += type->size) {
        uint64_t value = 0;
        char text[ELEMENT_TEXT_SIZE];
        memcpy(&value, buffer->bytes + offset, type->size);
        size_t length = element_format(type, value, text);
        text[length] = '\n';
        fwrite(text, 1, length + 1, stream);
    }
}

ptxl_status buffer_load(struct buffer *buffer, const char *path, struct diagnostic *diagnostic)
{
    struct text file = {0};
    int error = file_read(path, SIZE_MAX / 2, &file);
    *buffer = (struct buffer){.bytes = (unsigned char *)file.bytes, .size = file.size};
    if (error)
        return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot read it: %s", strerror(error));
    describe_vector(buffer, element_type_find("u8"));
    return path_has_extension(path, ".npy") ? npy_decode(buffer, diagnostic) : PTXL_OK;
}

ptxl_status buffer_save(const struct buffer *buffer, const char *path, struct diagnostic *diagnostic)
{
    struct text header = {0};
    if (path_has_extension(path, ".npy"))
        npy_write_header(buffer, &header);
    struct output_part parts[] = {{header.bytes, header.size}, {buffer->bytes, buffer->size}};
    ptxl_status status = header.failed ? fail_memory(diagnostic) : output_write(path, parts, 2, diagnostic);
    text_release(&header);
    return status;
}
