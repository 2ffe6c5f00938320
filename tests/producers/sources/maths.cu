/* CUDA's maths library and SIMD intrinsics, a kernel for each function. */
#include "support.cuh"

constexpr int threads = 256;

template <class T, class Function> __global__ void apply(T *values, Function function)
{
    values[threadIdx.x] = function(values[threadIdx.x], values[threads + threadIdx.x]);
}

#define APPLY(type, expression)                                \
    apply<<<1, threads>>>(numbers<type>(1 << 24, 2 * threads), \
                          [] __device__(type x, type y) -> type { return expression; })
/* Arguments from 0 to 8. */
#define REAL(expression)                                      \
    APPLY(float, (x *= 0x1p-21F, y *= 0x1p-21F, expression)); \
    APPLY(double, (x *= 0x1p-21, y *= 0x1p-21, expression))
#define WORD(expression) APPLY(unsigned, (x *= 0x9e3779b9, y *= 0x85ebca6b, expression))

int main()
{
    REAL(tan(x * 100000) + 0 * y);
    REAL(pow(x, y));
    REAL(lgamma(x + y));
    REAL(erfinv(x / 8) + erfc(y));
    REAL(atan2(x, y));
    REAL(fmod(x * 1000, y));
    REAL(hypot(x, cbrt(y)));
    REAL(j0(x) + cyl_bessel_i1(y));
    WORD(__vabsdiffu4(x, y) ^ __vsads4(x, y));
    WORD(__vaddss2(x, y) ^ __vcmpgts4(x, y));
    WORD(__vavgu4(x, y) ^ __vmaxs4(x, y) ^ __vsubus4(x, y));
    WORD(__viaddmax_s16x2(x, y, x >> 3) ^ __dp4a(x, y, 5U));
    return finish();
}
