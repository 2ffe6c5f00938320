/* Reads text many bytes at a time. These may look SCAN_REACH bytes past `at`, and 8 before it. */
#ifndef PTXLAB_PTX_SCAN_H
#define PTXLAB_PTX_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte of the text is a word's lowest");

enum { SCAN_BYTES = 16, SCAN_REACH = 5 * SCAN_BYTES };

#define EACH_BYTE(value) (0x0101010101010101ULL * (value))

typedef uint8_t byte_vector __attribute__((vector_size(SCAN_BYTES)));
typedef int8_t signed_byte_vector __attribute__((vector_size(SCAN_BYTES)));

static inline uint64_t load_word(const void *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline byte_vector load_bytes(const char *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline unsigned gather_truths_portably(signed_byte_vector truths)
{
    uint64_t words[2];
    memcpy(words, &truths, sizeof words);
    for (int i = 0; i < 2; i++)
        words[i] = (words[i] & EACH_BYTE(1)) * 0x0102040810204080 >> 56;
    return (unsigned)(words[0] | words[1] << 8);
}

/* A bit for each byte of a comparison's result. */
static inline unsigned gather_truths(signed_byte_vector truths)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)truths);
#else
    return gather_truths_portably(truths);
#endif
}

static inline unsigned count_leading_truths(signed_byte_vector truths)
{
    return (unsigned)__builtin_ctz(~gather_truths(truths));
}

/* The range is moved to the bottom of the signed numbers, where one comparison tells. */
static inline signed_byte_vector bytes_between(byte_vector bytes, char first, char last)
{
    return (signed_byte_vector)(bytes + (uint8_t)(0x80 - first)) < (int8_t)(INT8_MIN + last - first + 1);
}

/* Bit i is set if at[i] is `one` or `other`, for as many bytes as so many vectors hold. */
static inline uint64_t find_either(const char *at, unsigned vectors, uint8_t one, uint8_t other)
{
    uint64_t found = 0;
    for (unsigned i = 0; i < vectors; i++) {
        byte_vector bytes = load_bytes(at + i * SCAN_BYTES);
        found |= (uint64_t)gather_truths((bytes == one) | (bytes == other)) << i * SCAN_BYTES;
    }
    return found;
}

/* Word `index` of the first `length` bytes, with zeros after them. The length is at most 32. */
static inline uint64_t load_cut_word(const char *at, size_t length, size_t index)
{
    static const uint8_t window[64] = {[0 ... 31] = 0xff};
    return load_word(at + 8 * index) & load_word(window + 32 - length + 8 * index);
}

/* At most SCAN_BYTES. */
static inline size_t count_digits(const char *at)
{
    return count_leading_truths(bytes_between(load_bytes(at), '0', '9'));
}

static inline bool read_decimal_portably(const char *end, size_t count, uint32_t *value)
{
    uint64_t digits = (load_word(end - 8) ^ EACH_BYTE('0')) & UINT64_MAX << (64 - 8 * count);
    uint64_t pairs = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    *value = (uint32_t)((fours * (10000ULL << 32 | 1)) >> 32);
    return !(((digits + EACH_BYTE(0x80 - 10)) | digits) & EACH_BYTE(0x80));
}

/* Reads the last 1 to 8 bytes before `end`. False unless all are digits. */
static inline bool read_decimal(const char *end, size_t count, uint32_t *value)
{
#ifdef __SSE2__
    static const uint8_t window[16] = {[8 ... 15] = 0xff};
    __m128i bytes = _mm_loadl_epi64((const __m128i *)(end - 8));
    __m128i digits = (bytes ^ _mm_set1_epi8('0')) & _mm_loadl_epi64((const __m128i *)(window + count));
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    *value =
        (uint32_t)_mm_cvtsi128_si32(_mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    return !_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x80 - 10)));
#else
    return read_decimal_portably(end, count, value);
#endif
}

/* Reads at most SCAN_BYTES hexadecimal digits, and says how many. */
static inline size_t read_hexadecimal(const char *at, uint64_t *value)
{
    typedef uint16_t pair_vector __attribute__((vector_size(SCAN_BYTES)));
    typedef uint8_t half_vector __attribute__((vector_size(SCAN_BYTES / 2)));
    byte_vector bytes = load_bytes(at);
    signed_byte_vector letters = bytes_between(bytes | 0x20, 'a', 'f');
    size_t count = count_leading_truths(letters | bytes_between(bytes, '0', '9'));
    pair_vector pairs = (pair_vector)((bytes + ((byte_vector)letters & 9)) & 0x0f);
    half_vector packed = __builtin_convertvector(pairs << 4 | pairs >> 8, half_vector);
    *value = __builtin_bswap64(load_word(&packed)) >> ((64 - 4 * count) % 64);
    return count;
}

#endif
