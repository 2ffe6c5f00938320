// CUB's block and warp primitives.
#include "sizes.h"

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

KERNEL cub_block_reduce(const double *in, double *out)
{
    using Reduce = cub::BlockReduce<double, BLOCK>;
    __shared__ Reduce::TempStorage storage;
    double items[ITEMS];
    cub::LoadDirectStriped<BLOCK>(threadIdx.x, in + blockIdx.x * TILE, items);
    double sum = Reduce(storage).Sum(items);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}

KERNEL cub_block_scan(const unsigned *in, unsigned *out)
{
    using Load = cub::BlockLoad<unsigned, BLOCK, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<unsigned, BLOCK>;
    using Store = cub::BlockStore<unsigned, BLOCK, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Store::TempStorage store;
    } storage;
    unsigned items[ITEMS];
    Load(storage.load).Load(in + blockIdx.x * TILE, items);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(items, items);
    __syncthreads();
    Store(storage.store).Store(out + blockIdx.x * TILE, items);
}

// By the lowest 12 bits, which also shows whether the sort is stable.
KERNEL cub_radix_sort(const unsigned *in, unsigned *out)
{
    using Sort = cub::BlockRadixSort<unsigned, BLOCK, ITEMS>;
    __shared__ Sort::TempStorage storage;
    unsigned keys[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, in + blockIdx.x * TILE, keys);
    Sort(storage).SortBlockedToStriped(keys, 0, 12);
    cub::StoreDirectStriped<BLOCK>(threadIdx.x, out + blockIdx.x * TILE, keys);
}

KERNEL cub_warp_scan(const unsigned *in, unsigned *out)
{
    using Scan = cub::WarpScan<unsigned>;
    __shared__ Scan::TempStorage storage[BLOCK / WARP];
    Scan(storage[threadIdx.x / WARP]).InclusiveSum(in[thread_index()], out[thread_index()]);
}

// A segment begins at each warp, and at each multiple of five.
KERNEL cub_segmented_reduce(const unsigned *in, unsigned *out)
{
    using Reduce = cub::WarpReduce<unsigned>;
    __shared__ Reduce::TempStorage storage[BLOCK / WARP];
    unsigned value = in[thread_index()];
    bool head = threadIdx.x % WARP == 0 || value % 5 == 0;
    unsigned sum = Reduce(storage[threadIdx.x / WARP]).HeadSegmentedSum(value, head);
    if (head)
        out[thread_index()] = sum;
}
