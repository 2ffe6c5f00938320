/* Random kernels that every engine must run alike: they end, have no races, and use only what the ISA defines exactly.
 */
#ifndef PTXLAB_BENCH_RANDOM_PROGRAM_H
#define PTXLAB_BENCH_RANDOM_PROGRAM_H

#include "base/text.h"

#include <stdint.h>

#define RANDOM_HEADER ".version 8.3\n.target sm_90\n.address_size 64\n\n"
/* The kernel's third parameter, of 16 bytes. */
#define RANDOM_EXTRA UINT64_C(0xc0490fdb00000025), UINT64_C(0x3ff8000080000007)

enum { RANDOM_INPUT_WORDS = 1024, RANDOM_OUTPUT_WORDS = 16, RANDOM_MAX_THREADS = 4096 };

/* The kernel takes the addresses of its input and of RANDOM_OUTPUT_WORDS zeroed words for each thread, and then
 * RANDOM_EXTRA. It may also run with blocks of 32 threads, if that is fewer, and with any grid: each block gives the
 * output of the one that is `grid` before it. Programs share no names, so they can be joined after one header. */
struct random_program {
    struct text ptx;
    char kernel[32];
    uint32_t grid;
    uint32_t block;
    uint32_t steps; /* The parts that may be left out. */
    bool calls_indirectly;
};

/* `omitted` is NULL, or has a flag for each step. Whichever are left out, the rest is a program as above. */
struct random_program random_program_write(uint64_t seed, const bool *omitted);

uint32_t random_input(uint32_t index);

#endif
