// Kernels over two-dimensional blocks and grids.
#include "sizes.h"

static __device__ int row_index()
{
    return blockIdx.y * blockDim.y + threadIdx.y;
}

template <typename T> static __device__ T element_or_zero(const T *matrix, int row, int column)
{
    return row >= 0 && row < SIDE && column >= 0 && column < SIDE ? matrix[row * SIDE + column] : T(0);
}

// The input holds one matrix after the other.
KERNEL product_in_tiles(const float *in, float *out)
{
    __shared__ float a[SQUARE][SQUARE], b[SQUARE][SQUARE];
    int row = row_index(), column = thread_index();
    float sum = 0;
    for (int start = 0; start < SIDE; start += SQUARE) {
        a[threadIdx.y][threadIdx.x] = element_or_zero(in, row, start + threadIdx.x);
        b[threadIdx.y][threadIdx.x] = element_or_zero(in + SIDE * SIDE, start + threadIdx.y, column);
        __syncthreads();
        for (int k = 0; k < SQUARE; k++)
            sum += a[threadIdx.y][k] * b[k][threadIdx.x];
        __syncthreads();
    }
    if (row < SIDE && column < SIDE)
        out[row * SIDE + column] = sum;
}

// The first matrix, transposed, times the second. Each thread keeps a 4 by 4 tile in registers.
KERNEL product_in_registers(const float4 *__restrict__ in, float4 *__restrict__ out)
{
    __shared__ float4 tiles[2][DEPTH][SQUARE];
    for (int which = 0; which < 2; which++)
        tiles[which][threadIdx.y][threadIdx.x] = in[(which * DEPTH + threadIdx.y) * SQUARE + threadIdx.x];
    __syncthreads();
    float4 sums[ITEMS] = {};
    for (int k = 0; k < DEPTH; k++) {
        float4 a = tiles[0][k][threadIdx.y], b = tiles[1][k][threadIdx.x];
        const float rows[ITEMS] = {a.x, a.y, a.z, a.w};
        for (int i = 0; i < ITEMS; i++)
            sums[i] = {sums[i].x + rows[i] * b.x, sums[i].y + rows[i] * b.y, sums[i].z + rows[i] * b.z,
                       sums[i].w + rows[i] * b.w};
    }
    for (int i = 0; i < ITEMS; i++)
        out[(threadIdx.y * ITEMS + i) * SQUARE + threadIdx.x] = sums[i];
}

KERNEL transpose(const unsigned *in, unsigned *out)
{
    __shared__ unsigned tile[SQUARE][SQUARE + 1];
    tile[threadIdx.y][threadIdx.x] = element_or_zero(in, row_index(), thread_index());
    __syncthreads();
    int row = blockIdx.x * SQUARE + threadIdx.y, column = blockIdx.y * SQUARE + threadIdx.x;
    if (row < SIDE && column < SIDE)
        out[row * SIDE + column] = tile[threadIdx.x][threadIdx.y];
}

// One step of the heat equation, with zeros beyond the edge.
KERNEL stencil(const double *in, double *out)
{
    __shared__ double tile[SQUARE + 2][SQUARE + 2];
    for (int y = threadIdx.y; y < SQUARE + 2; y += SQUARE)
        for (int x = threadIdx.x; x < SQUARE + 2; x += SQUARE)
            tile[y][x] = element_or_zero(in, blockIdx.y * SQUARE + y - 1, blockIdx.x * SQUARE + x - 1);
    __syncthreads();
    if (row_index() >= SIDE || thread_index() >= SIDE)
        return;
    int y = threadIdx.y + 1, x = threadIdx.x + 1;
    double around = tile[y - 1][x] + tile[y + 1][x] + tile[y][x - 1] + tile[y][x + 1];
    out[row_index() * SIDE + thread_index()] = tile[y][x] + (around - 4 * tile[y][x]) / 5;
}

// In fixed point, with 24 bits of fraction, so that the counts are exact.
KERNEL mandelbrot(const unsigned *, unsigned *out)
{
    int row = row_index(), column = thread_index();
    if (row >= SIDE || column >= SIDE)
        return;
    long long real = (3ll * column << 24) / SIDE - (2 << 24), imaginary = (2ll * row << 24) / SIDE - (1 << 24);
    long long x = 0, y = 0;
    unsigned steps = 0;
    for (; steps < ESCAPE_LIMIT && x * x + y * y < 4ll << 48; steps++) {
        long long next = ((x * x - y * y) >> 24) + real;
        y = (x * y >> 23) + imaginary;
        x = next;
    }
    out[row * SIDE + column] = steps;
}

// A warp for each row.
KERNEL softmax(const float *in, float *out)
{
    float value = 8 * in[thread_index()], largest = value;
    for (int mask = WARP / 2; mask; mask /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(all_lanes, largest, mask));
    float weight = expf(value - largest), total = weight;
    for (int mask = WARP / 2; mask; mask /= 2)
        total += __shfl_xor_sync(all_lanes, total, mask);
    out[thread_index()] = weight / total;
}
