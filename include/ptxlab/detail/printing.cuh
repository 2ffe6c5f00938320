/* ptxlab: a printf's record, which the host formats. It holds the arguments as vprintf lays them out, then the format,
 * then the strings. A string's argument becomes its offset in the record. For channel.cuh. */
#ifndef PTXLAB_DETAIL_PRINTING_CUH
#define PTXLAB_DETAIL_PRINTING_CUH

#include "slots.cuh"

namespace ptxl_detail
{

/* A cancelled kernel may still say how far it got. */
enum { LAST_WORDS_NANOSECONDS = 200000000 };

struct print_record {
    char *bytes;
    u32 size;
    const char *arguments;
    u32 argument_bytes;
    u32 used_argument_bytes;
    bool overflowed;
};

/* In whole words, since each store is a packet on the link. */
PTXL_INLINE void put_string(print_record &record, const char *string, u32 limit)
{
    for (bool ended = false; !ended; record.size += 8) {
        if (record.size == PTXL_PRINT_RECORD_BYTES) {
            record.overflowed = true;
            return;
        }
        u64 word = 0;
#pragma unroll 1
        for (u32 shift = 0; shift < 64 && !(ended = !limit-- || !*string); shift += 8)
            word |= (u64)(unsigned char)*string++ << shift;
        *(u64 *)(record.bytes + record.size) = word;
    }
}

/* With `is_string`, the argument points at up to `limit` characters. */
PTXL_INLINE u64 put_argument(print_record &record, u32 size, bool is_string, u32 limit)
{
    u32 at = (record.used_argument_bytes + size - 1) & -size;
    record.used_argument_bytes = at + size;
    record.overflowed |= at + size > record.argument_bytes;
    if (record.overflowed)
        return 0;
    if (size == 4)
        return *(u32 *)(record.bytes + at) = *(const u32 *)(record.arguments + at);
    u64 value = *(const u64 *)(record.arguments + at);
    *(u64 *)(record.bytes + at) = is_string && value ? record.size : value;
    if (is_string && value)
        put_string(record, (const char *)value, limit);
    return value;
}

PTXL_INLINE bool is_among(char letter, const char (&letters)[7])
{
    return letter && (letter == letters[0] || letter == letters[1] || letter == letters[2] || letter == letters[3] ||
                      letter == letters[4] || letter == letters[5]);
}

PTXL_INLINE u32 put_number(print_record &record, const char *&format)
{
    if (*format == '*') {
        format++;
        return (u32)put_argument(record, 4, false, 0);
    }
    u32 number = 0;
    for (; *format >= '0' && *format <= '9'; format++)
        number = min(number * 10 + (*format - '0'), (u32)PTXL_PRINT_RECORD_BYTES);
    return number;
}

/* `format` stands after a '%', and is moved past the conversion. */
PTXL_INLINE void put_conversion(print_record &record, const char *&format)
{
    while (is_among(*format, "#0 +--"))
        format++;
    put_number(record, format);
    u32 precision = *format == '.' ? put_number(record, ++format) : ~0u;
    bool is_long = false;
    for (; is_among(*format, "hlzjtL"); format++)
        is_long = *format != 'h';
    char letter = *format;
    format += letter != 0;
    bool is_integer = is_among(letter, "diouxX");
    bool is_wide = is_among(letter, "efgasp") || is_among(letter, "EFGAAA") || (is_integer && is_long);
    if (is_wide || is_integer || letter == 'c')
        put_argument(record, is_wide ? 8 : 4, letter == 's', precision);
}

PTXL_OUTLINE ptxl_outcome print(ptxl_link *link, const char *format, const void *arguments, u32 argument_bytes)
{
    line host = line_of(link);
    if (host.is_foreign)
        return refuse_foreign(host.link);
    u32 team = present(), group = alike(team, host.link, 0);
    patience wait = patience_for(PTXL_DEFAULT_TIMEOUT, host.timeout);
    seat place;
    ptxl_outcome outcome = take_seat(host, group, false, wait, &place);
    if (!outcome) {
        char *bytes = (char *)host.slots[place.slot].arguments + place.rank * PTXL_PRINT_RECORD_BYTES;
        print_record record = {bytes, PTXL_MAX_PRINT_ARGUMENT_BYTES, (const char *)arguments, argument_bytes, 0, false};
        put_string(record, format, ~0u);
        while (*format && !record.overflowed)
            if (*format++ == '%')
                put_conversion(record, format);
        if (record.overflowed)
            bytes[PTXL_MAX_PRINT_ARGUMENT_BYTES] = 0;
        ring(host, group, place, request_for(PTXL_FUNCTION_PRINT, 0, 0));
        outcome = await(host, group, true, place, nullptr, 0, wait, LAST_WORDS_NANOSECONDS);
        if (record.overflowed)
            outcome = complain(host.link, PTXL_TOO_LARGE, PTXL_TROUBLE_LONG_PRINT);
    }
    __syncwarp(team);
    return outcome;
}

/* C's promotions for a variable argument list. */
template <class T> PTXL_INLINE auto promote(T value) -> decltype(+value)
{
    return +value;
}

PTXL_INLINE double promote(float value)
{
    return value;
}

PTXL_INLINE void pack(char *, u32 &)
{
}

template <class T, class... Rest> PTXL_INLINE void pack(char *bytes, u32 &size, T first, Rest... rest)
{
    auto value = promote(first);
    static_assert(sizeof value == 4 || sizeof value == 8, "ptxl_printf takes numbers and pointers");
    size = (size + sizeof value - 1) & ~(sizeof value - 1);
    memcpy(bytes + size, &value, sizeof value);
    size += sizeof value;
    pack(bytes, size, rest...);
}

} // namespace ptxl_detail

#endif
