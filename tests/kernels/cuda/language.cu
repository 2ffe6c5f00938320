// Calls, variables and structures.
#include "sizes.h"

__device__ __noinline__ unsigned choose(unsigned n, unsigned k)
{
    return k == 0 || k >= n ? 1 : choose(n - 1, k - 1) + choose(n - 1, k);
}

KERNEL binomials(const unsigned *in, unsigned *out)
{
    unsigned n = in[thread_index()] % 7;
    out[thread_index()] = choose(n, threadIdx.x % (n + 1));
}

// Recursion that reaches into its callers' frames.
__device__ void merge_sort(unsigned *keys, unsigned count)
{
    if (count < 2)
        return;
    unsigned merged[8], half = count / 2;
    merge_sort(keys, half);
    merge_sort(keys + half, count - half);
    for (unsigned i = 0, left = 0, right = half; i < count; i++)
        merged[i] = right == count || (left < half && keys[left] <= keys[right]) ? keys[left++] : keys[right++];
    memcpy(keys, merged, count * sizeof *keys);
}

KERNEL sort_by_recursion(const unsigned *in, unsigned *out)
{
    unsigned keys[8];
    memcpy(keys, in + 8 * thread_index(), sizeof keys);
    merge_sort(keys, 8);
    memcpy(out + 8 * thread_index(), keys, sizeof keys);
}

__device__ unsigned plus(unsigned a, unsigned b)
{
    return a + b;
}

__device__ unsigned times(unsigned a, unsigned b)
{
    return a * b;
}

__device__ unsigned larger(unsigned a, unsigned b)
{
    return max(a, b);
}

__device__ unsigned (*operations[3])(unsigned, unsigned) = {plus, times, larger};

// This and the next let the first of two values choose how they are combined.
KERNEL function_pointers(const uint2 *in, unsigned *out)
{
    uint2 pair = in[thread_index()];
    out[thread_index()] = operations[pair.x % 3](pair.x, pair.y);
}

struct Operation {
    unsigned left;
    __device__ virtual unsigned apply(unsigned right) const = 0;
};

template <unsigned (*function)(unsigned, unsigned)> struct Bound : Operation {
    __device__ unsigned apply(unsigned right) const override
    {
        return function(left, right);
    }
};

KERNEL virtual_calls(const uint2 *in, unsigned *out)
{
    Bound<plus> sum;
    Bound<times> product;
    Bound<larger> maximum;
    Operation *const choices[] = {&sum, &product, &maximum};
    uint2 pair = in[thread_index()];
    Operation *chosen = choices[pair.x % 3];
    chosen->left = pair.x;
    out[thread_index()] = chosen->apply(pair.y);
}

__constant__ unsigned short primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__constant__ unsigned host_constant;
__device__ unsigned host_global;
__device__ char alphabet[] = "abcdefgh";
__device__ const char *from_c = alphabet + 2;

// The host sets the two `host_` variables to the first two inputs.
KERNEL module_variables(const unsigned *in, unsigned *out)
{
    unsigned value = in[thread_index()];
    out[thread_index()] = primes[value % 8] * host_constant + from_c[value % 5] * host_global;
}

struct Filtered {
    unsigned char low;
    double value;
    int sum;
};

__device__ __noinline__ Filtered filter(settings given, uint3 window)
{
    const unsigned values[] = {window.x, window.y, window.z};
    int sum = 0;
    for (int i = 0; i < 3; i++)
        sum += given.taps[i] * int(values[i] >> given.shift);
    return {(unsigned char)(window.x & given.mask >> 40), sum * given.scale, sum};
}

KERNEL structures_by_value(const unsigned *in, double *out, settings given)
{
    unsigned i = thread_index();
    Filtered result = filter(given, {in[i], in[i + 1], in[i + 2]});
    out[i] = result.value + result.sum + result.low + given.taps[i % 3];
}
