/* libcu++'s barriers, pipelines and atomics, and cooperative groups. */
#include "support.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace groups = cooperative_groups;
constexpr int threads = 128, rounds = 4;

__global__ void through_barrier(const int *in, int *out)
{
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int words[threads];
    if (threadIdx.x == 0)
        init(&barrier, threads);
    __syncthreads();
    for (int round = 0; round < rounds; round++) {
        cuda::memcpy_async(&words[threadIdx.x], &in[round * threads + threadIdx.x], cuda::aligned_size_t<4>(4),
                           barrier);
        barrier.arrive_and_wait();
        int word = words[threadIdx.x ^ 45];
        auto token = barrier.arrive();
        out[threadIdx.x] += word * round;
        barrier.wait(std::move(token));
    }
}

__global__ void through_pipeline(const int *in, int *out)
{
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ int words[2][threads];
    auto pipeline = cuda::make_pipeline(groups::this_thread_block(), &state);
    for (int used = 0, fetched = 0; used < rounds; used++) {
        for (; fetched < rounds && fetched < used + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&words[fetched % 2][threadIdx.x], &in[fetched * threads + threadIdx.x],
                               cuda::aligned_size_t<4>(4), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        out[threadIdx.x] += words[used % 2][threads - 1 - threadIdx.x];
        pipeline.consumer_release();
    }
}

template <int size> __global__ void in_tiles(const int *in, int *out)
{
    auto tile = groups::tiled_partition<size>(groups::this_thread_block());
    int word = in[threadIdx.x];
    out[threadIdx.x] = groups::inclusive_scan(tile, word) + groups::reduce(tile, word, groups::greater<int>());
}

__global__ void by_label(const int *in, int *out)
{
    int word = in[threadIdx.x];
    auto alike = groups::labeled_partition(groups::tiled_partition<32>(groups::this_thread_block()), word % 5);
    out[threadIdx.x] = groups::exclusive_scan(alike, word) + alike.shfl(word, 0) * alike.size();
}

__global__ void under_lock(const int *in, int *out)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(out[0]);
    while (lock.exchange(1, cuda::memory_order_acquire))
        continue;
    out[1 + threadIdx.x % 3] += in[threadIdx.x];
    lock.store(0, cuda::memory_order_release);
    cuda::atomic_ref<short, cuda::thread_scope_device>(reinterpret_cast<short *>(out)[9]).fetch_max(in[threadIdx.x]);
}

int main()
{
    for (auto kernel : {through_barrier, through_pipeline, in_tiles<8>, in_tiles<64>, by_label, under_lock})
        kernel<<<1, threads>>>(numbers<int>(1000), zeros<int>(threads));
    return finish();
}
