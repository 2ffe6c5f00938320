// Reductions, scans and sorts, written by hand.
#include "sizes.h"

KERNEL reduce_in_shared(const float *in, float *out)
{
    extern __shared__ float partial[];
    float sum = 0;
    for (unsigned i = thread_index(); i < RAGGED_COUNT; i += gridDim.x * blockDim.x)
        sum += in[i];
    partial[threadIdx.x] = sum;
    for (unsigned stride = blockDim.x / 2; stride; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride)
            partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = partial[0];
}

KERNEL reduce_by_shuffles(const uint4 *__restrict__ in, unsigned *out)
{
    uint4 items = in[thread_index()];
    unsigned sum = items.x + items.y + items.z + items.w;
    unsigned largest = __reduce_max_sync(all_lanes, max(max(items.x, items.y), max(items.z, items.w)));
    for (int offset = WARP / 2; offset; offset /= 2)
        sum += __shfl_down_sync(all_lanes, sum, offset);
    if (threadIdx.x % WARP == 0) {
        atomicAdd(&out[0], sum);
        atomicMax(&out[1], largest);
    }
}

__device__ unsigned blocks_done;
__device__ volatile unsigned block_sums[GRID];

// The last block to finish adds up the others' sums.
KERNEL reduce_in_one_pass(const unsigned *in, unsigned *out)
{
    __shared__ unsigned sum;
    if (threadIdx.x == 0)
        sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[thread_index()]);
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        block_sums[blockIdx.x] = sum;
        __threadfence();
        last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    if (__syncthreads_or(last) && threadIdx.x < gridDim.x)
        atomicAdd(out, block_sums[threadIdx.x]);
}

// Blelloch's exclusive scan of each block's tile.
KERNEL scan_by_sweeps(const unsigned *in, unsigned *out)
{
    __shared__ unsigned tree[TILE];
    for (unsigned i = threadIdx.x; i < TILE; i += blockDim.x)
        tree[i] = i == TILE - 1 ? 0 : in[blockIdx.x * TILE + i];
    for (unsigned span = 1; span < TILE / 2; span *= 2) {
        __syncthreads();
        for (unsigned right = (threadIdx.x + 1) * 2 * span - 1; right < TILE - 1; right += blockDim.x * 2 * span)
            tree[right] += tree[right - span];
    }
    for (unsigned span = TILE / 2; span; span /= 2) {
        __syncthreads();
        for (unsigned right = (threadIdx.x + 1) * 2 * span - 1; right < TILE; right += blockDim.x * 2 * span) {
            unsigned left = tree[right - span];
            tree[right - span] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < TILE; i += blockDim.x)
        out[blockIdx.x * TILE + i] = tree[i];
}

KERNEL scan_by_shuffles(const unsigned *in, unsigned *out)
{
    unsigned sum = in[thread_index()];
    for (unsigned offset = 1; offset < WARP; offset *= 2) {
        unsigned below = __shfl_up_sync(all_lanes, sum, offset);
        if (threadIdx.x % WARP >= offset)
            sum += below;
    }
    out[thread_index()] = sum;
}

// Each warp moves its multiples of three to the front of its part of the output.
KERNEL compact(const unsigned *in, unsigned *out)
{
    unsigned value = in[thread_index()], lane = threadIdx.x % WARP;
    unsigned keepers = __ballot_sync(all_lanes, value % 3 == 0);
    if (keepers >> lane & 1)
        out[thread_index() - lane + __popc(keepers & ((1u << lane) - 1))] = value;
}

KERNEL histogram(const unsigned char *in, unsigned *out)
{
    __shared__ unsigned bins[BINS];
    if (threadIdx.x < BINS)
        bins[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned i = thread_index(); i < RAGGED_COUNT; i += THREADS)
        atomicAdd(&bins[in[i] % BINS], 1);
    __syncthreads();
    if (threadIdx.x < BINS)
        atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

KERNEL bitonic_sort(const unsigned *in, unsigned *out)
{
    __shared__ unsigned keys[BLOCK];
    unsigned self = threadIdx.x;
    keys[self] = in[thread_index()];
    __syncthreads();
    for (unsigned run = 2; run <= blockDim.x; run *= 2)
        for (unsigned distance = run / 2; distance; distance /= 2) {
            unsigned other = self ^ distance;
            if (other > self && (keys[self] > keys[other]) == ((self & run) == 0)) {
                unsigned key = keys[self];
                keys[self] = keys[other];
                keys[other] = key;
            }
            __syncthreads();
        }
    out[thread_index()] = keys[self];
}
