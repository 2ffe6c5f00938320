// Arithmetic in half precision and in bfloat16. Each gives max(a * b + c, a + b), rounding at every step.
#include "sizes.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

KERNEL half_pairs(const float2 *in, float2 *out)
{
    unsigned i = thread_index();
    half2 a = __float22half2_rn(in[i]), b = __float22half2_rn(in[i + THREADS]);
    half2 c = __float22half2_rn(in[i + 2 * THREADS]);
    out[i] = __half22float2(__hmax2(__hfma2(a, b, c), a + b));
}

KERNEL bfloat_pairs(const float2 *in, float2 *out)
{
    unsigned i = thread_index();
    nv_bfloat162 a = __float22bfloat162_rn(in[i]), b = __float22bfloat162_rn(in[i + THREADS]);
    nv_bfloat162 c = __float22bfloat162_rn(in[i + 2 * THREADS]);
    out[i] = __bfloat1622float2(__hmax2(__hfma2(a, b, c), a + b));
}

template <typename T> static __device__ void one_at_a_time(const float *in, float *out)
{
    for (unsigned i = thread_index(); i < 2 * THREADS; i += THREADS) {
        T a = in[i], b = in[i + 2 * THREADS], c = in[i + 4 * THREADS];
        T fused = __hfma(a, b, c), sum = a + b;
        out[i] = fused > sum ? fused : sum;
    }
}

KERNEL half_scalars(const float *in, float *out)
{
    one_at_a_time<half>(in, out);
}

KERNEL bfloat_scalars(const float *in, float *out)
{
    one_at_a_time<nv_bfloat16>(in, out);
}
