/* A .npy file, as an argument and as a table. What is read can be written, and then reads the same. */
#include "data/npy.h"
#include "data/table.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

static ptxl_status decode(const void *data, size_t size, struct buffer *array)
{
    struct diagnostic diagnostic;
    *array = (struct buffer){.bytes = malloc(size ? size : 1), .size = size};
    REQUIRE(array->bytes);
    memcpy(array->bytes, data, size);
    return npy_decode(array, &diagnostic);
}

static void write_and_read(const struct buffer *array)
{
    struct text file = {0};
    struct buffer again;
    npy_write_header(array, &file);
    text_append(&file, array->bytes, array->size);
    REQUIRE(!decode(file.bytes, file.size, &again));
    REQUIRE(again.size == array->size && memcmp(again.bytes, array->bytes, array->size) == 0);
    REQUIRE(again.dimensions == array->dimensions &&
            memcmp(again.shape, array->shape, array->dimensions * sizeof *array->shape) == 0);
    buffer_release(&again);
    text_release(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer array;
    struct table table = {0};
    struct diagnostic diagnostic;
    if (!decode(data, size, &array)) {
        write_and_read(&array);
        if (!table_from_array(&table, &array, &diagnostic))
            REQUIRE(table.rows * table.columns <= array.size && !table.names[table.columns]);
    }
    table_release(&table);
    buffer_release(&array);
    return 0;
}
