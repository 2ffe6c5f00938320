/* What each kernel should give, worked out in plain serial C. */
#ifndef PTXLAB_TESTS_KERNELS_CALCULATIONS_H
#define PTXLAB_TESTS_KERNELS_CALCULATIONS_H

#include "kernels/cases.h"

typedef void calculation(const union input *input, double *expected);

/* integers.c */
calculation sum_and_largest, sum_of_one_each, tile_prefix_sums, warp_prefix_sums, segment_sums, sums_after_in_eight,
    multiples_of_three, byte_histogram, sorted_blocks, sorted_eights, tiles_sorted_by_low_bits, copied, reversed_blocks,
    reversed_items, transposed, escape_counts, integer_results, pascal_triangle, chosen_operations, variable_results,
    filtered;

/* reals.c */
calculation strided_block_sums, tile_sums, matrix_product, transposed_product, heat_step, warp_softmax, functions_f32,
    functions_f64, wide_sines_f32, wide_sines_f64, half_results, bfloat_results;

/* generators.c */
calculation xorwow_draws, philox_draws, philox_normals;

#endif
