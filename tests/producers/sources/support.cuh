/* Inputs for the programs here. They only launch kernels: the results are judged when the launches are replayed. */
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

/* Several tiles of most algorithms, the last one partial. */
constexpr int count = 9001;

/* Whole numbers below `range`, so that sums of floats are exact in any order. */
template <class T> T *numbers(int range, int size = count)
{
    std::vector<T> host(size);
    for (int i = 0; i < size; i++)
        host[i] = T((i % 1021 * 2654435761U >> 7) % range);
    T *device;
    cudaMalloc(&device, size * sizeof(T));
    cudaMemcpy(device, host.data(), size * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

template <class T> T *zeros(int size = count)
{
    return numbers<T>(1, size);
}

inline int finish()
{
    cudaError_t error = cudaDeviceSynchronize();
    if (error)
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
