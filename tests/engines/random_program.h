/* Random kernels that every engine must run alike: they end, have no races, and use only what the ISA defines exactly.
 */
#ifndef PTXLAB_TESTS_ENGINES_RANDOM_PROGRAM_H
#define PTXLAB_TESTS_ENGINES_RANDOM_PROGRAM_H

#include "base/text.h"

#include <stdint.h>

enum { RANDOM_INPUT_WORDS = 1024, RANDOM_OUTPUT_WORDS = 16, RANDOM_MAX_THREADS = 4096 };

/* The kernel takes the addresses of its input and of RANDOM_OUTPUT_WORDS zeroed words for each thread. */
struct random_program {
    struct text ptx;
    uint32_t grid;
    uint32_t block;
};

struct random_program random_program_write(uint64_t seed);

#endif
