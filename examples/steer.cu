// Heat spreads along a rod, and you set the temperature of its end while the kernel runs.
//
//   nvcc steer.cu -lptxlab -o steer && ./steer          type a temperature and press Enter; Ctrl-C stops it
//   ptxlab run steer.cu --block 256 channel 20000000    the same kernel, with no host code
#include <ptxlab/channel.cuh>

constexpr int cells = 256;

// Takes the latest of any whole numbers that have arrived. It never waits.
__device__ void listen(ptxl_link *link, float *heater, const float *rod, unsigned step)
{
    char line[32];
    unsigned size;
    while (ptxl_receive(link, line, sizeof line, &size, 0) == PTXL_DONE) {
        unsigned degrees = 0, digits = 0;
        for (; digits < size && line[digits] >= '0' && line[digits] <= '9'; digits++)
            degrees = degrees * 10 + (line[digits] - '0');
        if (digits && digits == size)
            *heater = degrees;
        else
            ptxl_printf(link, "'%.*s' is not a whole number\n", size, line);
        ptxl_printf(link, "step %u: the heater is at %.0f, the middle at %.2f\n", step, *heater, rod[cells / 2]);
    }
}

extern "C" __global__ void conduct(ptxl_link *link, unsigned steps)
{
    __shared__ float rod[cells], heater;
    unsigned i = threadIdx.x, step = 0;
    rod[i] = 0;
    if (i == 0)
        heater = 100;
    for (bool stops = false; step < steps && !__syncthreads_or(stops); step++) {
        float left = i ? rod[i - 1] : heater, right = i + 1 < cells ? rod[i + 1] : 0;
        float next = rod[i] + 0.25f * (left - 2 * rod[i] + right);
        __syncthreads();
        if (i == 0 && step % 4096 == 0) {
            listen(link, &heater, rod, step);
            ptxl_progress(link, step, steps);
            stops = ptxl_cancelled(link);
        }
        __syncthreads();
        rod[i] = next;
    }
    if (i == cells / 2) {
        ptxl_progress(link, step, steps);
        ptxl_printf(link, "after %u steps the middle is at %.2f\n", step, rod[i]);
    }
}

#ifndef __CUDACC_RTC__
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <poll.h>
#include <ptxlab/channel.h>

static ptxl_channel *channel;

static void print(void *, const char *text, size_t size)
{
    printf("\r\033[K%.*s", (int)size, text);
    fflush(stdout);
}

static void draw_bar(void *, uint64_t done, uint64_t total)
{
    static int drawn = -1;
    int percent = total ? (int)(100 * done / total) : 100;
    if (percent != drawn)
        fprintf(stderr, "\r[%-25.*s] %3d%% ", percent / 4, "#########################", percent);
    drawn = percent;
}

int main(int argc, char **argv)
{
    ptxl_context_options on_gpu = {sizeof on_gpu, PTXL_DEVICE_GPU};
    ptxl_channel_options options = {sizeof options};
    options.print = print;
    options.progress = draw_bar;
    ptxl_context *context;
    ptxl_error *error;
    if (ptxl_context_create(&on_gpu, &context, &error) || ptxl_channel_create(context, &options, &channel, &error)) {
        fprintf(stderr, "%s\n", ptxl_error_text(error));
        return ptxl_error_status(error) == PTXL_ERROR_NO_GPU ? 77 : 1;
    }
    signal(SIGINT, [](int) { ptxl_channel_cancel(channel); });

    conduct<<<1, cells>>>(ptxl_channel_link(channel), argc > 1 ? atoi(argv[1]) : 200000000);
    setbuf(stdin, nullptr); // So that poll sees every line.
    pollfd input = {0, POLLIN};
    for (char line[32]; cudaStreamQuery(0) == cudaErrorNotReady;) {
        if (poll(&input, 1, 20) < 1)
            continue;
        if (fgets(line, sizeof line, stdin))
            ptxl_channel_send(channel, line, strcspn(line, "\r\n"), PTXL_NO_TIMEOUT, nullptr);
        else
            input.fd = -1;
    }

    cudaError_t result = cudaGetLastError();
    bool failed = ptxl_channel_check(channel, &error);
    if (result || failed)
        fprintf(stderr, "%s\n", result ? cudaGetErrorString(result) : ptxl_error_text(error));
    ptxl_channel_free(channel);
    ptxl_context_free(context);
    return result || failed;
}
#endif
