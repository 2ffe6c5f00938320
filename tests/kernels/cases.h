/* The kernels under cuda/, each with a calculation of its result on the host. */
#ifndef PTXLAB_TESTS_KERNELS_CASES_H
#define PTXLAB_TESTS_KERNELS_CASES_H

#include "kernels/cuda/sizes.h"
#include "ptxlab/ptxlab.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum number_type { WORDS, FLOATS, DOUBLES };

/* Random words, or random numbers from -1 to 1. */
union input {
    uint8_t bytes[INPUT_COUNT];
    uint32_t words[INPUT_COUNT];
    float floats[INPUT_COUNT];
    double doubles[INPUT_COUNT];
};

enum { MAX_OUTPUTS = THREADS * MATH_FUNCTIONS };

/* The default is GRID blocks of BLOCK threads. */
enum shape { SHAPE_LINE, SHAPE_MATRIX, SHAPE_ONE_SQUARE };

struct kernel_case {
    const char *file;
    const char *kernel;
    /* `expected` has MAX_OUTPUTS zeros, as the kernel's output does. A double holds each output type exactly. */
    void (*calculate)(const union input *input, double *expected);
    enum number_type input, output;
    enum shape shape;
    double tolerance;      /* Times the expected magnitude, or 1 if that is more. */
    double fast_tolerance; /* The same under --use_fast_math; 0 leaves that build out. */
    bool approximate;      /* It uses .approx instructions, whose bits the cpu engine need not match. */
    bool optimized_only;   /* Under -G it reads %reserved_smem_offset_1, which only native takes. */
};

extern const struct kernel_case kernel_cases[];
extern const size_t kernel_case_count;
extern const struct settings launch_settings;

void fill_input(enum number_type type, union input *input);
ptxl_launch_options launch_shape(enum shape shape);

#endif
