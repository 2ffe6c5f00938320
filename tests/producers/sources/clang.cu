/* C++ for clang's NVPTX back end, with no headers. Each kernel gets 1,024 random words, and writes one for each thread.
 */
#define DEVICE __attribute__((device))
#define APART __attribute__((device, noinline))
#define SHARED __attribute__((shared))
#define KERNEL(name)                                                                                      \
    DEVICE static unsigned name##_body(const unsigned *in, unsigned thread, unsigned x, unsigned y);      \
    extern "C" __attribute__((global)) void name(unsigned *out, const unsigned *in)                       \
    {                                                                                                     \
        unsigned thread = __nvvm_read_ptx_sreg_tid_x(), i = __nvvm_read_ptx_sreg_ctaid_x() * 64 + thread; \
        out[i] = name##_body(in, thread, in[i], in[i + 128]);                                             \
    }                                                                                                     \
    DEVICE static unsigned name##_body(const unsigned *in, unsigned thread, unsigned x, unsigned y)

using wide = unsigned long long;

KERNEL(narrow_integers)
{
    signed char a = x, b = y | 1;
    short c = x >> 9, d = y >> 7 | 1;
    return (signed char)(a / b) + (short)(c % d) * (unsigned char)(a >> (b & 7)) - (a < b ? c : (unsigned short)d);
}

KERNEL(wide_integers)
{
    long long a = (wide)x << 32 | y, b = (int)(y | 1) >> (x & 15) | 1;
    unsigned __int128 product = (unsigned __int128)a * (wide)b;
    return a / b + (wide)a % 1000003 + (product >> (y & 127)) + (product + ((unsigned __int128)a << 61) > product);
}

KERNEL(bit_tricks)
{
    wide both = (wide)x << 32 | y;
    return __builtin_popcountll(both) + __builtin_clz(x | 1) * __builtin_ctzll(both | 1ULL << 60) +
           __builtin_bswap32(x) + __builtin_bitreverse32(y) + __builtin_rotateleft32(x, y) +
           __builtin_rotateright64(both, x);
}

KERNEL(overflows)
{
    int sum;
    long long product;
    unsigned flags = __builtin_add_overflow((int)x, (int)y, &sum);
    flags += 2 * __builtin_mul_overflow((long long)(int)x << 3, (long long)y, &product);
    return flags ^ sum ^ product >> 20;
}

KERNEL(bit_fields)
{
    struct __attribute__((packed)) record {
        char tag;
        int a : 5, b : 13;
        unsigned c : 22;
        wide d;
    };
    record r = reinterpret_cast<const record *>(in)[thread];
    r.b += r.a * r.tag;
    r.c ^= x;
    return r.b + r.c + (r.d >> 29);
}

KERNEL(reals)
{
    float a = (int)x * 0x1p-20F, b = (y >> 8) + 1;
    double c = __builtin_sqrt((double)x) / b;
    return (int)(__builtin_floorf(a) + __builtin_fminf(a / b, 0.5F) * 100) ^ (wide)(c * 1e9) ^
           (int)__builtin_roundf(__builtin_copysignf(b, a) / 7);
}

KERNEL(vectors)
{
    typedef short shorts __attribute__((ext_vector_type(8)));
    typedef float floats __attribute__((ext_vector_type(8)));
    shorts a = reinterpret_cast<const shorts *>(in)[thread], b = a.s76543210 >> 3;
    floats f = __builtin_convertvector(a > b ? a - b : b, floats) * 0.25F;
    return (int)(f.s0 + f.s5 - f.s6) + (a * b)[x & 7];
}

APART static unsigned ackermann(unsigned m, unsigned n)
{
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

KERNEL(recursion)
{
    return ackermann(x % 3, y % 4);
}

struct mixed {
    char letter;
    double real;
    short list[5];
};

APART static mixed advance(mixed m, bool twice)
{
    m.list[m.letter & 3] += m.real;
    m.real *= twice ? 2 : 1;
    m.letter++;
    return m;
}

KERNEL(structures)
{
    mixed m = advance(advance({(char)x, (y & 255) * 0.5, {1, 2, 3, 4, 5}}, x & 256), y & 256);
    return m.list[y % 5] + m.letter + (int)m.real;
}

APART static unsigned halve(unsigned x)
{
    return x / 2;
}
APART static unsigned triple(unsigned x)
{
    return 3 * x + 1;
}

KERNEL(function_pointers)
{
    unsigned (*steps[])(unsigned) = {halve, triple};
    for (unsigned i = y % 9; i; i--)
        x = steps[x & 1](x);
    return x;
}

KERNEL(state_machine)
{
    for (unsigned i = 0; i < 40; i++) {
        switch (in[(x + i) % 1024] % 7) {
        case 0: x += y; break;
        case 1: y ^= x >> 3; continue;
        case 2: x = -x; [[fallthrough]];
        case 3: y *= 5; break;
        case 5:
            if (x % 8 == 0)
                return y;
        }
        x++;
    }
    return x ^ y;
}

KERNEL(insertion_sort)
{
    short list[12];
    for (int i = 0; i < 12; i++) {
        int at = i;
        for (; at && list[at - 1] > (short)in[thread * 12 + i]; at--)
            list[at] = list[at - 1];
        list[at] = in[thread * 12 + i];
    }
    return list[x % 12] * 65536 + list[y % 12];
}

KERNEL(tables)
{
    static __attribute__((constant)) const unsigned short primes[] = {2, 3, 5, 7, 11, 13, 17, 1009};
    const char *words[] = {"alpha", "beta", "gamma"};
    unsigned hash = 0;
    for (const char *letter = words[x % 3]; *letter; letter++)
        hash = hash * primes[y++ & 7] + *letter;
    return hash;
}

KERNEL(block_scan)
{
    static SHARED unsigned sums[64];
    for (unsigned step = 1; step < 64; step *= 2) {
        sums[thread] = x;
        __syncthreads();
        x += thread >= step ? sums[thread - step] : 0;
        __syncthreads();
    }
    return x + __nvvm_bar0_popc(y & 1);
}

KERNEL(warp_exchange)
{
    for (int distance = 16; distance; distance /= 2)
        x += __nvvm_shfl_sync_bfly_i32(~0U, x, distance, 31);
    return x ^ __nvvm_vote_ballot_sync(~0U, y & 4) ^ __nvvm_match_any_sync_i32(~0U, y & 3);
}

KERNEL(shared_atomics)
{
    static SHARED int bins[64];
    bins[thread] = 0;
    __syncthreads();
    __nvvm_atom_add_gen_i(&bins[x % 16], y);
    __nvvm_atom_max_gen_i(&bins[16 + x % 8], y);
    __nvvm_atom_xor_gen_i(&bins[24 + x % 8], y);
    __syncthreads();
    return bins[thread % 32];
}
