#include "kernels/cases.h"

#include "base/numbers.h"
#include "base/random.h"
#include "kernels/calculations.h"

#define EXACT(file_, kernel_, calculation_)                         \
    {                                                               \
        .file = file_, .kernel = kernel_, .calculate = calculation_ \
    }
#define REAL(file_, kernel_, calculation_, type, ...)                                                           \
    {                                                                                                           \
        .file = file_, .kernel = kernel_, .calculate = calculation_, .input = type, .output = type, __VA_ARGS__ \
    }

const struct kernel_case kernel_cases[] = {
    REAL("collectives", "reduce_in_shared", strided_block_sums, FLOATS, .tolerance = 1e-5),
    EXACT("collectives", "reduce_by_shuffles", sum_and_largest),
    EXACT("collectives", "reduce_in_one_pass", sum_of_one_each),
    EXACT("collectives", "scan_by_sweeps", tile_prefix_sums),
    EXACT("collectives", "scan_by_shuffles", warp_prefix_sums),
    EXACT("collectives", "compact", multiples_of_three),
    EXACT("collectives", "histogram", byte_histogram),
    EXACT("collectives", "bitonic_sort", sorted_blocks),

    REAL("matrices", "product_in_tiles", matrix_product, FLOATS, .shape = SHAPE_MATRIX, .tolerance = 1e-6,
         .fast_tolerance = 1e-6),
    REAL("matrices", "product_in_registers", transposed_product, FLOATS, .shape = SHAPE_ONE_SQUARE, .tolerance = 1e-6,
         .fast_tolerance = 1e-6),
    REAL("matrices", "transpose", transposed, WORDS, .shape = SHAPE_MATRIX),
    REAL("matrices", "stencil", heat_step, DOUBLES, .shape = SHAPE_MATRIX, .tolerance = 1e-15, .fast_tolerance = 1e-15),
    REAL("matrices", "mandelbrot", escape_counts, WORDS, .shape = SHAPE_MATRIX),
    REAL("matrices", "softmax", warp_softmax, FLOATS, .tolerance = 5e-7, .fast_tolerance = 2e-6, .approximate = true),

    REAL("cub", "cub_block_reduce", tile_sums, DOUBLES, .tolerance = 1e-13),
    EXACT("cub", "cub_block_scan", tile_prefix_sums),
    EXACT("cub", "cub_radix_sort", tiles_sorted_by_low_bits),
    EXACT("cub", "cub_warp_scan", warp_prefix_sums),
    EXACT("cub", "cub_segmented_reduce", segment_sums),

    EXACT("curand", "xorwow", xorwow_draws),
    EXACT("curand", "philox", philox_draws),
    {"curand", "philox_normal", philox_normals, .output = FLOATS, .tolerance = 1e-5, .fast_tolerance = 1e-4,
     .approximate = true},

    REAL("libdevice", "math_f32", functions_f32, FLOATS, .tolerance = 1e-6, .fast_tolerance = 1e-3,
         .approximate = true),
    REAL("libdevice", "math_f64", functions_f64, DOUBLES, .tolerance = 4e-15, .fast_tolerance = 4e-15,
         .approximate = true),
    REAL("libdevice", "wide_sine_f32", wide_sines_f32, FLOATS, .tolerance = 3e-7),
    REAL("libdevice", "wide_sine_f64", wide_sines_f64, DOUBLES, .tolerance = 5e-16),
    EXACT("libdevice", "integer_functions", integer_results),

    REAL("halves", "half_pairs", half_results, FLOATS, .tolerance = 0),
    REAL("halves", "half_scalars", half_results, FLOATS, .tolerance = 0),
    REAL("halves", "bfloat_pairs", bfloat_results, FLOATS, .tolerance = 0),
    REAL("halves", "bfloat_scalars", bfloat_results, FLOATS, .tolerance = 0),

    {"cooperative", "group_tiles", sums_after_in_eight, .optimized_only = true},
    EXACT("cooperative", "group_by_label", byte_histogram),
    {"cooperative", "group_copy", reversed_blocks, .optimized_only = true},
    EXACT("cooperative", "copy_pipeline", reversed_blocks),
    EXACT("cooperative", "sum_under_lock", sum_of_one_each),

    EXACT("language", "binomials", pascal_triangle),
    EXACT("language", "sort_by_recursion", sorted_eights),
    EXACT("language", "function_pointers", chosen_operations),
    EXACT("language", "virtual_calls", chosen_operations),
    EXACT("language", "module_variables", variable_results),
    {"language", "structures_by_value", filtered, .output = DOUBLES},

    EXACT("services", "assertion_that_holds", copied),
    EXACT("services", "linked_list", reversed_items),
};

const size_t kernel_case_count = COUNT_OF(kernel_cases);

const struct settings launch_settings = {.shift = 21, .scale = 0.375, .taps = {-3, 700, 11}, .mask = 0x5aull << 40};

void fill_input(enum number_type type, union input *input)
{
    struct random random = {type};
    *input = (union input){0};
    for (unsigned i = 0; i < INPUT_COUNT; i++) {
        uint64_t bits = random_next(&random);
        double number = (double)(int64_t)bits * 0x1p-63;
        if (type == WORDS)
            input->words[i] = (uint32_t)bits;
        else if (type == FLOATS)
            input->floats[i] = (float)number;
        else
            input->doubles[i] = number;
    }
}

ptxl_launch_options launch_shape(enum shape shape)
{
    switch (shape) {
    case SHAPE_MATRIX: return (ptxl_launch_options){.grid = {SIDE_BLOCKS, SIDE_BLOCKS}, .block = {SQUARE, SQUARE}};
    case SHAPE_ONE_SQUARE: return (ptxl_launch_options){.block = {SQUARE, SQUARE}};
    default: return (ptxl_launch_options){.grid = {GRID}, .block = {BLOCK}, .shared_bytes = BLOCK * sizeof(float)};
    }
}
