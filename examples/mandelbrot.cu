// The Mandelbrot set, a thread for each pixel.
//
//   ptxlab run examples/mandelbrot.cu --grid 24,16 --block 16,16 64 out:f32:98304

extern "C" __global__ void mandelbrot(int limit, float *image)
{
    int width = gridDim.x * blockDim.x, height = gridDim.y * blockDim.y;
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    float real = 3.3f * column / width - 2.3f;
    float imaginary = 2.2f * row / height - 1.1f;

    float x = 0, y = 0;
    int turns = 0;
    for (; turns < limit && x * x + y * y < 4; turns++) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    image[row * width + column] = turns < limit ? sqrtf(turns) : 0;
}
