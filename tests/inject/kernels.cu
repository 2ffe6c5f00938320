// Kernels for inject_host, which prints the first four words that each writes.
extern "C" {
__device__ unsigned bias = 100;
__constant__ unsigned unused[3] = {7, 8, 9};
__constant__ unsigned steps[4] = {1, 2, 3, 4};

__device__ __noinline__ unsigned triple(unsigned x)
{
    return 3 * x;
}

// 101 105 109 113
__global__ void first(unsigned *out)
{
    out[threadIdx.x] = bias + steps[threadIdx.x % 4] + triple(threadIdx.x);
}

// 107 110 113 116
__global__ void second(unsigned *out)
{
    out[threadIdx.x] = bias + unused[0] + triple(threadIdx.x);
}
}

namespace n
{
// 1000 or 2000 in every word
template <class T> __global__ void fill(T *out)
{
    ((unsigned *)out)[threadIdx.x] = 500 * sizeof(T);
}

template __global__ void fill<short>(short *);
template __global__ void fill<int>(int *);
} // namespace n
