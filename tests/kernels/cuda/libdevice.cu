// The maths library and the integer intrinsics.
#include "sizes.h"

template <typename T> static __device__ void apply_functions(const T *in, T *out)
{
    T x = in[2 * thread_index()], y = in[2 * thread_index() + 1], positive = 4 * fabs(y) + T(0.125);
    const T results[MATH_FUNCTIONS] = {sin(3 * x),    cos(3 * x),           tan(x),           exp(5 * x),
                                       log(positive), pow(positive, 3 * x), lgamma(positive), tgamma(positive),
                                       erf(2 * x),    atan2(x, y),          asin(x),          tanh(3 * x),
                                       cbrt(100 * x), sqrt(positive),       hypot(x, y),      fmod(64 * x, T(0.375))};
    for (int i = 0; i < MATH_FUNCTIONS; i++)
        out[thread_index() * MATH_FUNCTIONS + i] = results[i];
}

KERNEL math_f32(const float *in, float *out)
{
    apply_functions(in, out);
}

KERNEL math_f64(const double *in, double *out)
{
    apply_functions(in, out);
}

// Large arguments take the slow reduction, with its table and local array. Small ones beside them do not.
KERNEL wide_sine_f32(const float *in, float *out)
{
    out[thread_index()] = sinf(ldexpf(in[thread_index()], threadIdx.x));
}

KERNEL wide_sine_f64(const double *in, double *out)
{
    out[thread_index()] = sin(ldexp(in[thread_index()], 4 * threadIdx.x));
}

KERNEL integer_functions(const unsigned *in, unsigned *out)
{
    unsigned a = in[2 * thread_index()], b = in[2 * thread_index() + 1], small = (b >> a % 32) | 1;
    unsigned long long wide = (unsigned long long)a << 32 | b;
    const unsigned results[INTEGER_FUNCTIONS] = {
        unsigned(__popcll(wide)), unsigned(__clz(small)),
        unsigned(__ffs(a << 5)),  __brev(a),
        __umulhi(a, b),           __byte_perm(a, b, 0x5140),
        __funnelshift_r(b, a, b), __dp4a(a, b, 7u),
        __usad(a, b, 9),          a / small,
        unsigned(wide % small),   unsigned((long long)wide / (long long)small >> 8)};
    for (int i = 0; i < INTEGER_FUNCTIONS; i++)
        out[thread_index() * INTEGER_FUNCTIONS + i] = results[i];
}
