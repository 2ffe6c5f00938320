#ifndef PTXLAB_BASE_NUMBERS_H
#define PTXLAB_BASE_NUMBERS_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return divide_up(value, alignment) * alignment;
}

#endif
