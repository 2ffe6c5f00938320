// Cooperative groups, asynchronous copies and a lock.
#include "sizes.h"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

// For each value, the sum of those after it in its group of eight.
KERNEL group_tiles(const unsigned *in, unsigned *out)
{
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    unsigned value = in[thread_index()];
    out[thread_index()] = cg::reduce(tile, value, cg::plus<unsigned>()) - cg::inclusive_scan(tile, value);
}

// A histogram with one atomic for each set of lanes that share a bin.
KERNEL group_by_label(const unsigned char *in, unsigned *out)
{
    for (unsigned i = thread_index(); i < RAGGED_COUNT; i += THREADS) {
        unsigned bin = in[i] % BINS;
        auto peers = cg::labeled_partition(cg::coalesced_threads(), bin);
        if (peers.thread_rank() == 0)
            atomicAdd(&out[bin], peers.size());
    }
}

// This and the next reverse each run of BLOCK values.
KERNEL group_copy(const unsigned *in, unsigned *out)
{
    __shared__ alignas(16) unsigned tile[TILE];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in + blockIdx.x * TILE, sizeof tile);
    cg::wait(block);
    for (unsigned i = threadIdx.x; i < TILE; i += BLOCK)
        out[blockIdx.x * TILE + i] = tile[i ^ (BLOCK - 1)];
}

KERNEL copy_pipeline(const unsigned *in, unsigned *out)
{
    __shared__ unsigned stages[2][BLOCK];
    unsigned first = blockIdx.x * TILE + threadIdx.x;
    __pipeline_memcpy_async(&stages[0][threadIdx.x], &in[first], sizeof *in);
    __pipeline_commit();
    for (unsigned step = 0; step < ITEMS; step++) {
        if (step + 1 < ITEMS)
            __pipeline_memcpy_async(&stages[(step + 1) % 2][threadIdx.x], &in[first + (step + 1) * BLOCK], sizeof *in);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        out[first + step * BLOCK] = stages[step % 2][BLOCK - 1 - threadIdx.x];
        __syncthreads();
    }
}

__device__ int lock_word;

// Lanes of one warp contend, so a waiting lane must not starve the holder.
KERNEL sum_under_lock(const unsigned *in, unsigned *out)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(lock_word);
    if (threadIdx.x % 16)
        return;
    unsigned sum = 0;
    for (int i = 0; i < 16; i++)
        sum += in[thread_index() + i];
    while (lock.exchange(1, cuda::memory_order_acquire))
        ;
    *out += sum;
    lock.store(0, cuda::memory_order_release);
}
