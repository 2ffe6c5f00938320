/* Mutations by the line and by the word. Most changes to single bytes end in the lexer, while these reach the checker
 * and the compilers behind it. */
#include "base/numbers.h"
#include "base/random.h"
#include "fuzz/fuzz.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
PTXL_API size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
PTXL_API size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                          uint8_t *result, size_t capacity, unsigned seed);

struct span {
    size_t start, size;
};

static int in_line(int character)
{
    return character != '\n';
}

static int in_word(int character)
{
    return isalnum(character) || character == '_' || character == '%' || character == '$';
}

static int in_dotted_word(int character)
{
    return in_word(character) || character == '.' || character == ':';
}

/* A run of characters of one class, or an empty span if none turns up. */
static struct span pick(const uint8_t *data, size_t size, int (*belongs)(int), struct random *random)
{
    size_t start = size ? random_next(random) % size : 0;
    while (start < size && !belongs(data[start]))
        start++;
    size_t end = start;
    while (start > 0 && belongs(data[start - 1]))
        start--;
    while (end < size && belongs(data[end]))
        end++;
    return (struct span){start, end - start};
}

static struct span pick_line(const uint8_t *data, size_t size, struct random *random)
{
    struct span line = pick(data, size, in_line, random);
    line.size += line.start + line.size < size;
    return line;
}

/* Gives the new size. `with` may lie in the data. */
static size_t replace(uint8_t *data, size_t size, size_t capacity, struct span old, const void *with, size_t with_size)
{
    uint8_t copy[1024];
    if (with_size > sizeof copy || size - old.size + with_size > capacity)
        return size;
    memcpy(copy, with, with_size);
    memmove(data + old.start + with_size, data + old.start + old.size, size - old.start - old.size);
    memcpy(data + old.start, copy, with_size);
    return size - old.size + with_size;
}

/* Prefers a word that begins the same way, which is likely to be of the same kind. */
static size_t replace_word(uint8_t *data, size_t size, size_t capacity, const uint8_t *source, size_t source_size,
                           struct random *random)
{
    int (*belongs)(int) = random_next(random) % 3 ? in_word : in_dotted_word;
    struct span old = pick(data, size, belongs, random), new = {0};
    size_t alike = MIN(random_next(random) % 3, old.size);
    for (int tries = 0; tries < 20; tries++) {
        new = pick(source, source_size, belongs, random);
        if (new.size >= alike && memcmp(source + new.start, data + old.start, alike) == 0)
            break;
    }
    return replace(data, size, capacity, old, source + new.start, new.size);
}

static size_t replace_number(uint8_t *data, size_t size, size_t capacity, struct random *random)
{
    static const char edges[] =
        "0 1 2 3 4 7 8 15 16 31 32 33 63 64 127 128 254 255 256 1023 1024 4096 32767 65535 65536 "
        "8388608 16777215 2147483647 2147483648 4294967295 4294967296 9223372036854775807 "
        "9223372036854775808 18446744073709551615 -1 -2147483648 ff ffff 7fffffff ffffffff";
    struct span edge = pick((const uint8_t *)edges, sizeof edges - 1, isgraph, random);
    struct span old = pick(data, size, random_next(random) % 2 ? isdigit : in_word, random);
    return replace(data, size, capacity, old, edges + edge.start, edge.size);
}

static size_t insert_line(uint8_t *data, size_t size, size_t capacity, const uint8_t *source, size_t source_size,
                          struct random *random)
{
    struct span line = pick_line(source, source_size, random), place = {pick_line(data, size, random).start, 0};
    return replace(data, size, capacity, place, source + line.start, line.size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    struct random random = {seed};
    switch (random_next(&random) % 8) {
    case 0: return replace(data, size, capacity, pick_line(data, size, &random), "", 0);
    case 1: return insert_line(data, size, capacity, data, size, &random);
    case 2:
    case 3: return replace_word(data, size, capacity, data, size, &random);
    case 4:
    case 5: return replace_number(data, size, capacity, &random);
    default: return LLVMFuzzerMutate(data, size, capacity);
    }
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *result, size_t capacity, unsigned seed)
{
    struct random random = {seed};
    size = MIN(size, capacity);
    memcpy(result, data, size);
    return (random_next(&random) % 2 ? insert_line : replace_word)(result, size, capacity, other, other_size, &random);
}

/* The linker sends libFuzzer's record of 64-bit comparisons here. Nearly all are UBSan's, of pointers: they teach it
 * nothing about text, and cost a third of the time. */
#define IGNORE(name)                                   \
    void __wrap_##name(uint64_t left, uint64_t right); \
    void __wrap_##name(uint64_t left, uint64_t right)  \
    {                                                  \
        (void)left, (void)right;                       \
    }
IGNORE(__sanitizer_cov_trace_cmp8)
IGNORE(__sanitizer_cov_trace_const_cmp8)
