/* Source bytes, however they were saved, to the plain text that the parser and ptxas read. */
#include "ptx/ptx.h"

#include "base/numbers.h"

#include <string.h>

struct encoding {
    size_t mark_bytes;
    size_t unit_bytes;
    bool big_endian;
};

enum { DOS_END_OF_FILE = 0x1a, BYTE_ORDER_MARK = 0xfeff };

static uint32_t unit_at(const uint8_t *bytes, struct encoding encoding)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.unit_bytes; i++)
        unit = unit << 8 | bytes[encoding.big_endian ? i : encoding.unit_bytes - 1 - i];
    return unit;
}

/* PTX begins with an ASCII character, so the zeros around it tell a wide encoding that has no mark. */
static struct encoding detect_encoding(const uint8_t *bytes, size_t size)
{
    static const struct encoding wide[] = {{0, 4, false}, {0, 4, true}, {0, 2, false}, {0, 2, true}};
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        struct encoding encoding = wide[i];
        uint32_t first = size >= encoding.unit_bytes ? unit_at(bytes, encoding) : 0;
        encoding.mark_bytes = first == BYTE_ORDER_MARK ? encoding.unit_bytes : 0;
        if (encoding.mark_bytes || (first >= '\t' && first <= '~'))
            return encoding;
    }
    return (struct encoding){size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, 1, false};
}

static bool is_padding(uint32_t unit)
{
    return unit == 0 || unit == DOS_END_OF_FILE;
}

bool ptx_is_normal(const void *source, size_t size)
{
    const uint8_t *bytes = source;
    if (size == 0 || size > PTX_MAX_BYTES)
        return false;
    struct encoding encoding = detect_encoding(bytes, size);
    return encoding.unit_bytes == 1 && encoding.mark_bytes == 0 && !is_padding(bytes[size - 1]) &&
           !memchr(bytes, '\r', size);
}

/* In pieces, so that the copy finds in the cache what the search has just read. */
static void append_narrow(struct text *text, const uint8_t *bytes, const uint8_t *end)
{
    enum { PIECE_BYTES = 16 << 10 };
    text_reserve(text, (size_t)(end - bytes));
    do {
        size_t size = MIN((size_t)(end - bytes), PIECE_BYTES);
        const uint8_t *stop = memchr(bytes, '\r', size);
        text_append(text, bytes, stop ? (size_t)(stop - bytes) : size);
        bytes = stop ? stop + 1 : bytes + size;
        if (stop && (bytes == end || *bytes != '\n'))
            text_put(text, "\n");
    } while (bytes < end);
}

static size_t encode_utf8(uint32_t code, uint8_t *out)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        code = 0xfffd;
    size_t trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = trailing; i > 0; i--, code >>= 6)
        out[i] = 0x80 | (code & 0x3f);
    out[0] = (uint8_t)(leads[trailing] | code);
    return trailing + 1;
}

static void append_wide(struct text *text, const uint8_t *bytes, const uint8_t *end, struct encoding encoding)
{
    uint8_t buffer[4096];
    size_t used = 0;
    while (bytes < end) {
        uint32_t code = unit_at(bytes, encoding);
        bytes += encoding.unit_bytes;
        uint32_t next = bytes < end ? unit_at(bytes, encoding) : 0;
        if (code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            bytes += encoding.unit_bytes;
        }
        if (code != '\r' || next != '\n')
            used += encode_utf8(code == '\r' ? '\n' : code, buffer + used);
        if (used > sizeof buffer - 4) {
            text_append(text, buffer, used);
            used = 0;
        }
    }
    text_append(text, buffer, used);
}

ptxl_status ptx_normalize(const void *source, size_t size, struct text *text, struct diagnostic *diagnostic)
{
    if (size > PTX_MAX_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the source is %zu bytes long, and the limit is 1 GiB", size);
    const uint8_t *bytes = size ? source : "";
    struct encoding encoding = detect_encoding(bytes, size);
    const uint8_t *end = bytes + size - size % encoding.unit_bytes;
    bytes += encoding.mark_bytes;
    while (end > bytes && is_padding(unit_at(end - encoding.unit_bytes, encoding)))
        end -= encoding.unit_bytes;
    if (encoding.unit_bytes == 1)
        append_narrow(text, bytes, end);
    else
        append_wide(text, bytes, end, encoding);
    return text->failed ? fail_memory(diagnostic) : PTXL_OK;
}
