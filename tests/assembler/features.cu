// One of each thing that a cubin holds beside plain code.
#include <cstdio>

__device__ int zeroed;
__device__ int numbers[3] = {1, 2, 3};
__device__ int *pointer = numbers + 1;
__constant__ char letters[5] = "abcd";
__constant__ double weights[2] = {0.5, 0.25};

__device__ __noinline__ int triple(int x)
{
    return x * 3 + zeroed;
}

__device__ __noinline__ int scramble(int x)
{
    return x ^ letters[x & 3];
}

__device__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ int (*functions[2])(int) = {triple, scramble};

extern "C" __global__ void __launch_bounds__(64) indirect(int *out, int n)
{
    __shared__ int staged[64];
    staged[threadIdx.x] = n;
    __syncthreads();
    out[0] = functions[n & 1](staged[n]) + fibonacci(*pointer);
    printf("%d\n", n);
}

extern "C" __global__ void choose(float *out, char small, int n)
{
    float x = out[1];
    switch (n) {
    case 0: x *= out[4]; break;
    case 1: x = 1 / x; break;
    case 2: out[9] = x = sqrtf(x); break;
    case 3: x += out[7]; break;
    case 4: x -= out[11]; break;
    case 5: out[3] = x; break;
    case 6: x = __shfl_sync(n, x, 1); break;
    case 7: x *= weights[small]; break;
    case 8: x = triple(n);
    }
    out[0] = x;
}

struct large {
    int values[2000];
};

__global__ void __cluster_dims__(2, 1, 1) pick(int *out, large from)
{
    extern __shared__ int dynamic[];
    out[0] = dynamic[from.values[out[1]]];
}

// Under -G, ptxas gives the product no stall count.
extern "C" __global__ void product(float4 *out, unsigned a, unsigned b)
{
    float4 sum = {};
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%5, %5}, {%0, %1, %2, "
        "%3};"
        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
        : "r"(a), "r"(b));
    out[threadIdx.x] = sum;
}
