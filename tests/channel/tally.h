/* What the test kernels and their host agree on. */
#ifndef PTXLAB_TESTS_CHANNEL_TALLY_H
#define PTXLAB_TESTS_CHANNEL_TALLY_H

#include "ptxlab/protocol.h"

#ifdef __CUDACC__
#define BOTH_SIDES __host__ __device__ inline
#else
#define BOTH_SIDES static inline
#endif

/* Every kernel adds to one of these. */
struct tally {
    ptxl_u64 outcomes[PTXL_CACHE_FULL + 1];
    ptxl_u64 wrong; /* Values that were not what they had to be. */
    ptxl_u64 sum;
};

enum { FUNCTION_MIX, FUNCTION_WIDE, FUNCTION_NARROW, FUNCTION_HOOK };

/* Neither size is a multiple of a word. */
struct wide_argument {
    ptxl_u32 values[5];
};

struct wide_result {
    unsigned char bytes[27];
};

BOTH_SIDES ptxl_u64 mix(ptxl_u64 value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
    return value ^ value >> 29;
}

BOTH_SIDES unsigned char wide_byte(const struct wide_argument *argument, unsigned index)
{
    return (unsigned char)(argument->values[index % 5] >> index);
}

#endif
