/* cuRAND's generators and distributions, through its device API. */
#include "support.cuh"

#include <curand_kernel.h>

constexpr int threads = 64, draws = 6;

template <class State> __global__ void seed(State *states)
{
    curand_init(1234, threadIdx.x, 77, &states[threadIdx.x]);
}

#define DISTRIBUTION(name, type, expression)                              \
    template <class State> __global__ void name(State *states, type *out) \
    {                                                                     \
        State *state = &states[threadIdx.x];                              \
        for (int i = 0; i < draws; i++)                                   \
            out[i * threads + threadIdx.x] = expression;                  \
    }
DISTRIBUTION(bits, unsigned, curand(state))
DISTRIBUTION(uniform, float, curand_uniform(state))
DISTRIBUTION(normal, float, curand_normal(state))
DISTRIBUTION(log_normal, double, curand_log_normal_double(state, 0.5, 0.25))
DISTRIBUTION(poisson, unsigned, curand_poisson(state, 3.0 + 40 * i))

template <class State> void draw_from()
{
    auto *states = reinterpret_cast<State *>(zeros<char>(threads * sizeof(State)));
    seed<<<1, threads>>>(states);
    bits<<<1, threads>>>(states, zeros<unsigned>(threads * draws));
    uniform<<<1, threads>>>(states, zeros<float>(threads * draws));
    normal<<<1, threads>>>(states, zeros<float>(threads * draws));
    log_normal<<<1, threads>>>(states, zeros<double>(threads * draws));
    poisson<<<1, threads>>>(states, zeros<unsigned>(threads * draws));
}

int main()
{
    draw_from<curandStateXORWOW>();
    draw_from<curandStateMRG32k3a>();
    draw_from<curandStatePhilox4_32_10>();
    return finish();
}
