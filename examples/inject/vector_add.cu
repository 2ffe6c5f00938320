// An ordinary CUDA program, for `ptxlab build` and `ptxlab exec` to work on. It prints 11 22 33 44.
#include <cstdio>

__global__ void vectorAdd(const float *a, const float *b, float *c, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        c[i] = a[i] + b[i];
}

int main()
{
    float host[3][4] = {{10, 20, 30, 40}, {1, 2, 3, 4}}, *device;
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
    vectorAdd<<<1, 32>>>(device, device + 4, device + 8, 4);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    cudaError_t error = cudaGetLastError();
    if (error)
        return fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;
    printf("%g %g %g %g\n", host[2][0], host[2][1], host[2][2], host[2][3]);
}
