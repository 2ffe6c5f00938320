// Finds a word in a file of any size, through 64 MiB of GPU memory. The first places are printed as they are found.
//
//   nvcc search.cu -lptxlab -o search && ./search FILE WORD
//   ptxlab run search.cu --grid 64 --block 256 --page-cache 64M channel paged:FILE list:u8:71,80,85 3 out:u64:1
#include <ptxlab/channel.cuh>
#include <ptxlab/paging.cuh>

typedef unsigned long long u64;
constexpr unsigned longest_word = 64;

__device__ bool matches(const unsigned char *text, const unsigned char *word, unsigned length)
{
    unsigned i = 0;
    while (i < length && text[i] == word[i])
        i++;
    return i == length;
}

__device__ void count(ptxl_link *link, u64 offset, u64 *found)
{
    if (atomicAdd(found, 1) < 10)
        ptxl_printf(link, "found at byte %llu\n", offset);
}

// Each warp pins one page at a time, and reads it as plain memory.
extern "C" __global__ void search(ptxl_link *link, ptxl_space *file, const unsigned char *word, unsigned length,
                                  u64 *found)
{
    unsigned lane = threadIdx.x % 32;
    u64 warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, warps = gridDim.x * blockDim.x / 32;
    for (u64 start = warp * ptxl_page_size(file); start < ptxl_size(file); start += warps * ptxl_page_size(file)) {
        ptxl_page page;
        if (ptxl_pin(file, start, PTXL_READ, &page) != PTXL_DONE)
            return; // The host learns why from ptxl_channel_check.
        unsigned at = lane;
        for (; at + length <= page.bytes; at += 32)
            if (matches(page.data + at, word, length))
                count(link, start + at, found);
        ptxl_unpin(file, &page);

        // A word may run on into the next page. ptxl_read takes any range.
        unsigned char text[longest_word];
        for (; at < page.bytes && start + at + length <= ptxl_size(file) && length <= sizeof text; at += 32)
            if (ptxl_read(file, start + at, text, length) == PTXL_DONE && matches(text, word, length))
                count(link, start + at, found);
        __syncwarp();
    }
}

#ifndef __CUDACC_RTC__
#include <cstdio>
#include <cstring>
#include <ptxlab/paging.h>

static int complain(ptxl_error *error)
{
    fprintf(stderr, "%s\n", ptxl_error_text(error));
    return ptxl_error_status(error) == PTXL_ERROR_NO_GPU ? 77 : 1;
}

int main(int argc, char **argv)
{
    size_t length = argc == 3 ? strlen(argv[2]) : 0;
    if (length < 1 || length > longest_word) {
        fprintf(stderr, "usage: search FILE WORD, where WORD has 1 to %u bytes\n", longest_word);
        return 2;
    }
    ptxl_context_options on_gpu = {sizeof on_gpu, PTXL_DEVICE_GPU};
    ptxl_channel_options talk = {sizeof talk};
    talk.print = [](void *, const char *text, size_t size) { fwrite(text, 1, size, stdout); };
    ptxl_paged_options paging = {sizeof paging, argv[1]};
    paging.cache_bytes = 64 << 20;

    ptxl_context *context;
    ptxl_channel *channel;
    ptxl_paged *file;
    ptxl_error *error;
    uint64_t word, found;
    if (ptxl_context_create(&on_gpu, &context, &error) || ptxl_channel_create(context, &talk, &channel, &error) ||
        ptxl_paged_create(channel, &paging, &file, &error) || ptxl_memory_allocate(context, length, &word, &error) ||
        ptxl_memory_write(context, word, argv[2], length, nullptr, &error) ||
        ptxl_memory_allocate(context, sizeof(u64), &found, &error))
        return complain(error);

    search<<<64, 256>>>(ptxl_channel_link(channel), ptxl_paged_space(file), (const unsigned char *)word, length,
                        (u64 *)found);
    if (cudaError_t result = cudaGetLastError()) {
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
        return 1;
    }

    u64 total;
    if (ptxl_memory_read(context, &total, found, sizeof total, nullptr, &error) || ptxl_channel_check(channel, &error))
        return complain(error);
    printf("%llu in all\n", total);
    ptxl_memory_free(context, word);
    ptxl_memory_free(context, found);
    ptxl_paged_free(file);
    ptxl_channel_free(channel);
    ptxl_context_free(context);
}
#endif
