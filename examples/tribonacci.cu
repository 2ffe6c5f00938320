// Each term is the sum of the three before it, in 256 bits. docs/inline-sass.md compares the two versions:
//   ptxlab run examples/tribonacci.cu 100 out:u32:8
//   ptxlab run examples/tribonacci.cu 100 out:u32:8 -D INLINE_SASS

#define IN(x) "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5]), "r"(x[6]), "r"(x[7])
#define IN_OUT(x) "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]), "+r"(x[4]), "+r"(x[5]), "+r"(x[6]), "+r"(x[7])

#ifdef INLINE_SASS

// The hardware adds three words at once, with two carries.
__device__ void add_both(unsigned (&sum)[8], const unsigned (&a)[8], const unsigned (&b)[8])
{
    asm volatile("sass { .reg .pred p, q;\n"
                 "IADD3   %0, p, q, %0, %8,  %16;\n"
                 "IADD3.X %1, p, q, %1, %9,  %17, p, q;\n"
                 "IADD3.X %2, p, q, %2, %10, %18, p, q;\n"
                 "IADD3.X %3, p, q, %3, %11, %19, p, q;\n"
                 "IADD3.X %4, p, q, %4, %12, %20, p, q;\n"
                 "IADD3.X %5, p, q, %5, %13, %21, p, q;\n"
                 "IADD3.X %6, p, q, %6, %14, %22, p, q;\n"
                 "IADD3.X %7, %7, %15, %23, p, q; }"
                 : IN_OUT(sum)
                 : IN(a), IN(b));
}

#else

// PTX has one carry flag, so it takes two passes.
__device__ void add(unsigned (&sum)[8], const unsigned (&a)[8])
{
    asm("add.cc.u32  %0, %0, %8;  addc.cc.u32 %1, %1, %9;  addc.cc.u32 %2, %2, %10; addc.cc.u32 %3, %3, %11;\n"
        "addc.cc.u32 %4, %4, %12; addc.cc.u32 %5, %5, %13; addc.cc.u32 %6, %6, %14; addc.u32    %7, %7, %15;"
        : IN_OUT(sum)
        : IN(a));
}

__device__ void add_both(unsigned (&sum)[8], const unsigned (&a)[8], const unsigned (&b)[8])
{
    add(sum, a);
    add(sum, b);
}

#endif

// Thread i starts from 0, 0 and i + 1, and makes three terms in each round. It stores the last, lowest word first.
extern "C" __global__ void tribonacci(unsigned rounds, unsigned *terms)
{
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned a[8] = {}, b[8] = {}, c[8] = {thread + 1};
#pragma unroll 4
    for (unsigned round = 0; round < rounds; round++) {
        add_both(a, b, c);
        add_both(b, c, a);
        add_both(c, a, b);
    }
    for (int word = 0; word < 8; word++)
        terms[8 * thread + word] = c[word];
}
