#include "payloads.h"
#include "ptxlab/channel.cuh"
#include "ptxlab/paging.cuh"

typedef unsigned long long u64;

static __device__ u64 thread()
{
    return (u64)blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ bool echoes(ptxl_link *link, u64 number)
{
    u64 result;
    return ptxl_call(link, 0, PAYLOAD(number), &result) == PTXL_DONE && result == ECHO(PAYLOAD(number));
}

/* out[0] counts errors, and the nanoseconds of each call follow it. */
extern "C" __global__ void time_calls(ptxl_link *link, u64 *out, u64 calls, u64)
{
    u64 errors = 0, before = ptxl_detail::nanoseconds();
    for (u64 i = 0; i < calls && !errors; i++) {
        errors += !__all_sync(~0u, echoes(link, i * 32 + threadIdx.x));
        u64 after = ptxl_detail::nanoseconds();
        out[1 + i] = after - before;
        before = after;
    }
    out[0] = errors;
}

extern "C" __global__ void make_calls(ptxl_link *link, u64 *out, u64 calls, u64)
{
    for (u64 i = 0; i < calls; i++)
        if (!echoes(link, thread() * calls + i) && atomicAdd(out, 1) > 1000)
            return;
}

/* A warp's sum of a page, in all its threads. */
static __device__ u64 sum_page(const unsigned char *data, u64 bytes)
{
    u64 sum = 0;
#pragma unroll 8
    for (unsigned i = threadIdx.x % 32; i < (unsigned)bytes / 16; i += 32) {
        ulonglong2 words = ((const ulonglong2 *)data)[i];
        sum += words.x + words.y;
    }
    for (unsigned distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(~0u, sum, distance);
    return sum;
}

static __device__ u64 sum_paged(ptxl_space *space, u64 number)
{
    ptxl_page page;
    ptxl_pin(space, number * ptxl_page_size(space), PTXL_READ, &page);
    u64 sum = sum_page(page.data, page.bytes);
    ptxl_unpin(space, &page);
    return sum;
}

/* In both scans each warp takes one page. */
extern "C" __global__ void scan_plain(const unsigned char *data, u64 *out, u64 page_bytes, u64)
{
    u64 sum = sum_page(data + thread() / 32 * page_bytes, page_bytes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(out, sum);
}

extern "C" __global__ void scan_paged(ptxl_space *space, u64 *out, u64, u64)
{
    u64 sum = sum_paged(space, thread() / 32);
    if (threadIdx.x % 32 == 0)
        atomicAdd(out, sum);
}

/* Each warp is a walker, and cannot know its next page until it has read this one. */
extern "C" __global__ void walk(ptxl_space *space, u64 *out, u64 steps, u64 pages)
{
    u64 sum = 0, total = 0;
    for (u64 i = 0; i < steps; i++)
        total += sum = sum_paged(space, NEXT_PAGE(sum, thread() / 32, pages));
    if (threadIdx.x % 32 == 0)
        atomicAdd(out, total);
}
