// Ordinary CUDA, for the tests to turn into PTX with each compiler and option. It needs no header.
#ifdef __clang__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define NOT_INLINED __attribute__((noinline))
#else
#define THREAD threadIdx.x
#define NOT_INLINED __noinline__
#endif

struct Particle {
    double mass;
    float position[3];
    short kind;
};

__constant__ float weights[4] = {0.25f, -1.5f, 3.0f, 1e-40f};
__device__ int hits = 7;
__device__ int *hits_pointer = &hits;
__device__ const char greeting[] = "hello";

__device__ NOT_INLINED int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ NOT_INLINED Particle heavier(Particle particle, double factor)
{
    particle.mass *= factor;
    return particle;
}

__device__ int square(int x)
{
    return x * x;
}

__device__ int (*operations[2])(int) = {square, fibonacci};

extern "C" __global__ void smooth(float *output, const float *input, int count)
{
    __shared__ float tile[128];
    tile[THREAD] = input[THREAD];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < count; i++)
        sum += tile[(THREAD + i) % 128] * weights[i % 4];
    output[THREAD] = sum / 3.0f;
}

extern "C" __global__ void calls(Particle *particles, Particle seed, int which)
{
    int history[16];
    for (int i = 0; i < 16; i++)
        history[i] = operations[(which + i) & 1](i) + greeting[i % 6];
    unsigned carried;
    asm("{ .reg .u32 low; add.cc.u32 low, %1, %1; /* carry */ addc.u32 %0, low, 0; }" : "=r"(carried) : "r"(which));
    switch (which) {
    case 0: seed.kind = -3; break;
    case 1: seed.position[1] = 0.1f; break;
    case 2: seed.mass = 1.0 / seed.mass; break;
    case 3: *hits_pointer += 1; break;
    default: seed.kind = (short)carried;
    }
    particles[THREAD] = heavier(seed, history[which & 15]);
}
