// Inline SASS of every kind. Each kernel writes 1 in a lane whose block agrees with plain C++, and 2 if it has none.
#ifdef PTXLAB_INLINE_SASS
#define CHECK(right) out[threadIdx.x] = __all_sync(~0u, right)
#define SASS(...) asm volatile(__VA_ARGS__)
#else
#pragma nv_diag_suppress 177
#define CHECK(right) out[threadIdx.x] = 2
#define SASS(...)
#endif

static __device__ unsigned seed(unsigned *out)
{
    return (out[threadIdx.x] + threadIdx.x) * 2654435761u + 12345;
}

static __device__ __noinline__ unsigned larger(unsigned a, unsigned b)
{
    unsigned result = 0;
    SASS("sass { .reg .pred p; ISETP.GT.U32.AND p, PT, %1, %2, PT; SEL %0, %1, %2, p; }"
         : "=r"(result)
         : "r"(a), "r"(b));
    return result;
}

extern "C" {
__global__ void simple(unsigned *out)
{
    unsigned x = seed(out), reversed = 0;
    SASS("sass { BREV %0, %1; }" : "=r"(reversed) : "r"(x));
    CHECK(reversed == __brev(x));
}

__global__ void unrolled(unsigned *out)
{
    unsigned x = seed(out), sum = 1, expected = 1, count = out[40] + 11;
#pragma unroll 4
    for (unsigned i = 0; i < count; i++) {
        SASS("sass { IMAD %0, %0, %1, %2; }" : "+r"(sum) : "r"(x), "r"(i));
        expected = expected * x + i;
    }
    CHECK(sum == expected);
}

__global__ void wide(unsigned *out)
{
    unsigned x = seed(out), zero = 0;
    unsigned short half = 0;
    unsigned long long y = x * 0x100000007ull, product = 0, swapped = y;
    SASS("sass { .reg .b32 t; IMAD.WIDE.U32 %0, %4, %4, %1; MOV t, %1.lo; MOV %1.lo, %1.hi; MOV %1.hi, t;\n"
         "IADD3 %2, %5, 0x5, RZ; IADD3 %3, %6, %6, RZ; }"
         : "=&l"(product), "+l"(swapped), "=&h"(half), "=&r"(zero)
         : "r"(x), "h"((unsigned short)x), "r"(0));
    CHECK(product == 1ull * x * x + y && swapped == (y >> 32 | y << 32) && half == (unsigned short)(x + 5) && !zero);
}

__global__ void predicates(unsigned *out)
{
    unsigned x = seed(out), odd = 0, kept = 7, skipped = 9;
    SASS("{ .reg .pred in, result; setp.lt.u32 in, %3, 0x80000000;\n"
         "sass { @in MOV %1, 0x8; ISETP.NE.AND result, PT, %4, RZ, in; }\n"
         "@!in sass { MOV %2, %3; } selp.u32 %0, 1, 0, result; }"
         : "=&r"(odd), "+r"(kept), "+r"(skipped)
         : "r"(x), "r"(x & 1));
    bool low = x < 0x80000000;
    CHECK(odd == (low && x & 1) && kept == (low ? 8 : 7) && skipped == (low ? 9 : x));
}

__global__ void looping(unsigned *out)
{
    unsigned x = seed(out), sum = 0;
    SASS("sass { .reg .b32 i; .reg .pred more; MOV i, 0x5;\n"
         "again: IADD3 %0, %0, %1, i; IADD3 i, i, -0x1, RZ; ISETP.NE.AND more, PT, i, RZ, PT; @more BRA again; }"
         : "+r"(sum)
         : "r"(x));
    CHECK(sum == 5 * x + 15);
}

__global__ void memory(unsigned *out)
{
    unsigned x = seed(out), loaded = 0, *place = out + 64 + threadIdx.x;
    *place = x;
    SASS("sass { LDG.E %0, desc[UR4][%1.64]; STG.E desc[UR4][%1.64+0x100], %0; }"
         : "=&r"(loaded)
         : "l"(place)
         : "memory");
    CHECK(loaded == x && place[64] == x);
}

// ptxas must neither drop the first stores nor answer the last loads from them.
__global__ void overwritten(unsigned *out)
{
    __shared__ unsigned tile[32];
    unsigned x = seed(out), *place = out + 64 + threadIdx.x;
    *place = tile[threadIdx.x] = x;
    SASS("sass { .reg .b32 a, b; LDG.E a, desc[UR4][%0.64]; LDS b, [%1]; IADD3 a, a, b, RZ;\n"
         "STG.E desc[UR4][%0.64], a; STS [%1], a; }" ::"l"(place),
         "r"((unsigned)__cvta_generic_to_shared(tile + threadIdx.x))
         : "memory");
    bool right = *place == 2 * x && tile[threadIdx.x] == 2 * x;
    *place = tile[threadIdx.x] = 0;
    CHECK(right);
}

// With no inputs, only the markers can tell ptxas that the result differs between threads.
__global__ void divergent(unsigned *out)
{
    unsigned lane = 0, sum = 0;
    SASS("sass { S2R %0, SR_LANEID; }" : "=r"(lane));
#pragma unroll 1
    for (unsigned i = 0; i < lane; i++)
        sum += out[40 + i % 4] + 2;
    CHECK(sum == 2 * threadIdx.x);
}

// The switch, the division and the call all hold offsets that splicing moves.
__global__ void surroundings(unsigned *out)
{
    unsigned x = seed(out), bits = 0, y = larger(x, 0x70000000);
    SASS("sass { POPC %0, %1; }" : "=r"(bits) : "r"(x));
    unsigned long long quotient = 0xfedcba9876543210 / (1ull << 33 | y);
    switch (threadIdx.x % 6) {
    case 0: bits += larger(1, 2); break;
    case 1: bits += out[50] + 2; break;
    case 2: bits += out[51] * x + 2; break;
    case 3: bits += __clz(out[52]) - 30; break;
    case 4: bits += larger(2, out[53]); break;
    default: bits += 2;
    }
    CHECK(bits == __popc(x) + 2 && y == max(x, 0x70000000u) &&
          0xfedcba9876543210 - quotient * (1ull << 33 | y) < (1ull << 33 | y));
}
}
