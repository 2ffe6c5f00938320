/* A fatbin, or an ELF file that embeds one: its cubins as the library finds them, and its PTX as `exec` does. */
#include "base/numbers.h"
#include "cubin/fatbin.h"
#include "fuzz/exercise.h"

#include <stdlib.h>

enum { MOST_ENTRIES = 8 };

static void read_cubins(const uint8_t *data, size_t size)
{
    ptxl_binary *binary;
    ptxl_error *error;
    if (!succeeded(ptxl_binary_create(data, size, NULL, &binary, &error), &error))
        return;
    for (size_t i = 0; i < MIN(ptxl_binary_cubin_count(binary), MOST_ENTRIES); i++) {
        ptxl_cubin *cubin;
        succeeded(ptxl_binary_read_cubin(binary, i, &cubin, &error), &error);
        ptxl_cubin_free(cubin);
    }
    ptxl_binary_free(binary);
}

static void unpack_entries(const uint8_t *data, size_t size)
{
    fatbin_entries entries = {0};
    struct diagnostic diagnostic;
    fatbin_list(data, size, &entries, &diagnostic);
    for (uint32_t i = 0; i < MIN(entries.count, MOST_ENTRIES); i++) {
        const struct fatbin_entry *entry = &entries.items[i];
        char *contents = NULL;
        size_t plain_size;
        REQUIRE(entry->stored >= data && entry->stored_size <= (size_t)(data + size - entry->stored));
        REQUIRE(fatbin_unpack(entry, &contents, &plain_size, &diagnostic) || !contents[plain_size]);
        free(contents);
    }
    free(entries.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_cubins(data, size);
    unpack_entries(data, size);
    return 0;
}
