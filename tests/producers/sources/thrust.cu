/* Thrust's algorithms, in parts that compile side by side. */
#include "support.cuh"

#include <thrust/execution_policy.h>

using thrust::device;

struct is_odd {
    __device__ bool operator()(int x) const
    {
        return x & 1;
    }
};

#if PART == 0
#include <thrust/adjacent_difference.h>
#include <thrust/binary_search.h>
#include <thrust/fill.h>
#include <thrust/gather.h>
#include <thrust/replace.h>
#include <thrust/reverse.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

static void run(int *a, int *b, int *out)
{
    thrust::fill(device, out, out + count, 7);
    thrust::sequence(device, out, out + count, 3, 5);
    thrust::lower_bound(device, out, out + count, a, a + count, zeros<int>());
    thrust::reverse(device, a, a + count);
    thrust::gather(device, b, b + count, a, out);
    thrust::replace_if(device, a, a + count, is_odd(), 2);
    thrust::adjacent_difference(device, a, a + count, out);
    thrust::transform(device, a, a + count, b, out, cuda::std::multiplies<int>());
}
#elif PART == 1
#include <thrust/count.h>
#include <thrust/extrema.h>
#include <thrust/inner_product.h>
#include <thrust/scan.h>

static void run(int *a, int *b, int *out)
{
    double *reals = numbers<double>(1000);
    (void)thrust::count_if(device, a, a + count, is_odd());
    (void)thrust::max_element(device, reals, reals + count);
    (void)thrust::inner_product(device, a, a + count, b, 0LL);
    thrust::inclusive_scan_by_key(device, b, b + count, a, out);
}
#elif PART == 2
#include <thrust/copy.h>
#include <thrust/reduce.h>
#include <thrust/unique.h>

static void run(int *a, int *b, int *out)
{
    thrust::copy_if(device, a, a + count, out, is_odd());
    thrust::unique_copy(device, b, b + count, out);
    thrust::reduce_by_key(device, b, b + count, a, out, zeros<int>());
}
#else
#include <thrust/merge.h>
#include <thrust/sort.h>

struct by_tens {
    __device__ bool operator()(int x, int y) const
    {
        return x / 10 < y / 10;
    }
};

static void run(int *a, int *b, int *)
{
    thrust::stable_sort(device, a, a + count, by_tens());
    thrust::stable_sort(device, b, b + count, by_tens());
    thrust::merge(device, a, a + count, b, b + count, zeros<int>(2 * count), by_tens());
}
#endif

int main()
{
    run(numbers<int>(5000), numbers<int>(3), zeros<int>());
    return finish();
}
