#include "cubin/fatbin.h"

#include <limits.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define CONTAINER_MAGIC 0xba55ed50U

enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, MAX_PLAIN_BYTES = INT_MAX - 1 };

struct container_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
};

/* More may follow, up to header_size. */
struct entry_header {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t compressed_size;
    uint32_t unread_20[2];
    uint32_t sm;
    uint32_t unread_32[2];
    uint64_t flags;
    uint64_t unread_48;
    uint64_t plain_size;
};

_Static_assert(sizeof(struct entry_header) == 64, "the header has no padding");

static ptxl_status fail_damaged(struct diagnostic *diagnostic, size_t offset)
{
    return fail(diagnostic, PTXL_ERROR_INPUT, "the fatbin is damaged or cut short at byte %zu", offset);
}

static ptxl_status list_container(const uint8_t *bytes, size_t offset, size_t end, fatbin_entries *entries,
                                  struct diagnostic *diagnostic)
{
    while (offset < end) {
        struct entry_header header;
        if (end - offset < sizeof header)
            return fail_damaged(diagnostic, offset);
        memcpy(&header, bytes + offset, sizeof header);
        if (header.header_size < sizeof header || header.header_size > end - offset ||
            header.padded_size > end - offset - header.header_size || header.compressed_size > header.padded_size)
            return fail_damaged(diagnostic, offset);
        bool compressed = header.flags & (FLAG_LZ4 | FLAG_ZSTD);
        struct fatbin_entry entry = {
            .kind = header.kind,
            .sm = header.sm,
            .compression = header.flags & FLAG_ZSTD ? FATBIN_ZSTD
                           : compressed             ? FATBIN_LZ4
                                                    : FATBIN_PLAIN,
            .stored = bytes + offset + header.header_size,
            .stored_size = compressed ? header.compressed_size : header.padded_size,
            .plain_size = compressed ? header.plain_size : header.padded_size,
        };
        if (!ARRAY_PUSH(entries, entry))
            return fail_memory(diagnostic);
        offset += header.header_size + header.padded_size;
    }
    return PTXL_OK;
}

ptxl_status fatbin_list(const void *bytes, size_t size, fatbin_entries *entries, struct diagnostic *diagnostic)
{
    const uint8_t *start = bytes;
    for (size_t offset = 0; offset < size;) {
        if (offset > 0 && start[offset] == 0) { /* The linker's padding between containers. */
            offset++;
            continue;
        }
        struct container_header header;
        if (size - offset < sizeof header)
            return fail_damaged(diagnostic, offset);
        memcpy(&header, start + offset, sizeof header);
        if (header.magic != CONTAINER_MAGIC && offset == 0)
            return fail(diagnostic, PTXL_ERROR_INPUT, "this is not a fatbin");
        if (header.magic != CONTAINER_MAGIC || header.header_size < sizeof header ||
            header.header_size > size - offset || header.size > size - offset - header.header_size)
            return fail_damaged(diagnostic, offset);
        offset += header.header_size;
        ptxl_status status = list_container(start, offset, offset + header.size, entries, diagnostic);
        if (status)
            return status;
        offset += header.size;
    }
    return PTXL_OK;
}

static bool decompress(const struct fatbin_entry *entry, char *plain)
{
    if (entry->compression == FATBIN_ZSTD)
        return ZSTD_decompress(plain, entry->plain_size, entry->stored, entry->stored_size) == entry->plain_size;
    if (entry->compression == FATBIN_LZ4)
        return LZ4_decompress_safe((const char *)entry->stored, plain, (int)entry->stored_size,
                                   (int)entry->plain_size) == (int)entry->plain_size;
    memcpy(plain, entry->stored, entry->plain_size);
    return true;
}

ptxl_status fatbin_unpack(const struct fatbin_entry *entry, char **contents, size_t *size,
                          struct diagnostic *diagnostic)
{
    if (entry->plain_size > MAX_PLAIN_BYTES || entry->stored_size > MAX_PLAIN_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "an entry of a fatbin is limited to 2 GiB");
    char *plain = malloc(entry->plain_size + 1);
    if (!plain)
        return fail_memory(diagnostic);
    if (!decompress(entry, plain)) {
        free(plain);
        return fail(diagnostic, PTXL_ERROR_INPUT, "an entry of the fatbin is damaged, and does not decompress");
    }
    plain[entry->plain_size] = '\0';
    *contents = plain;
    *size = entry->kind == FATBIN_PTX ? strlen(plain) : entry->plain_size;
    return PTXL_OK;
}
