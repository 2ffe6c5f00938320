// cuRAND's device generators.
#include "sizes.h"

#include <curand_kernel.h>

// An offset makes curand_init multiply the state by its tables of matrices.
KERNEL xorwow(const unsigned *in, unsigned *out)
{
    curandStateXORWOW_t state;
    curand_init(in[thread_index()], 0, thread_index() == 1 ? 5 : 0, &state);
    for (int i = 0; i < DRAWS; i++)
        out[thread_index() * DRAWS + i] = curand(&state);
}

KERNEL philox(const unsigned long long *in, unsigned *out)
{
    curandStatePhilox4_32_10_t state;
    curand_init(in[0], thread_index(), 0, &state);
    for (int i = 0; i < DRAWS; i++)
        out[thread_index() * DRAWS + i] = curand(&state);
}

KERNEL philox_normal(const unsigned long long *in, float2 *out)
{
    curandStatePhilox4_32_10_t state;
    curand_init(in[0], thread_index(), 0, &state);
    out[thread_index()] = curand_normal2(&state);
}
