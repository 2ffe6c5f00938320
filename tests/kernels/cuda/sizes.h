/* What the kernels and their host calculations share. The sizes are small because one engine under test is an
 * interpreter that is itself simulated. */
#ifndef PTXLAB_TESTS_KERNELS_CUDA_SIZES_H
#define PTXLAB_TESTS_KERNELS_CUDA_SIZES_H

enum {
    WARP = 32,
    BLOCK = 64,
    GRID = 2,
    THREADS = BLOCK * GRID,
    ITEMS = 4,                 /* For each thread. */
    TILE = BLOCK * ITEMS,      /* For each block. */
    COUNT = THREADS * ITEMS,   /* In all. */
    RAGGED_COUNT = COUNT - 37, /* Leaves some threads idle. */
    INPUT_COUNT = 2048,
    BINS = 24,
    SQUARE = 8, /* The side of a two-dimensional block. */
    SIDE = 19,  /* The side of a matrix that does not fill its blocks. */
    SIDE_BLOCKS = (SIDE + SQUARE - 1) / SQUARE,
    FULL_SIDE = SQUARE * ITEMS,
    DEPTH = 8, /* The inner dimension of the register-tiled product. */
    ESCAPE_LIMIT = 40,
    DRAWS = 6,
    MATH_FUNCTIONS = 16,
    INTEGER_FUNCTIONS = 12,
};

/* Every launch passes one after its input and output. */
struct settings {
    char shift;
    double scale;
    short taps[3];
    unsigned long long mask;
};

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void

constexpr unsigned all_lanes = 0xffffffff;

static __device__ inline unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}
#endif

#endif
