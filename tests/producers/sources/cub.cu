/* CUB's device algorithms, in parts that compile side by side. */
#include "support.cuh"

/* Each is called once to learn how much scratch memory it needs. */
#define RUN(algorithm, ...)                              \
    do {                                                 \
        size_t size = 0;                                 \
        algorithm(nullptr, size, __VA_ARGS__);           \
        algorithm(zeros<char>(size), size, __VA_ARGS__); \
    } while (0)

#if PART == 0
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

static void run()
{
    RUN(cub::DeviceReduce::Sum, numbers<float>(100), zeros<float>(1), count);
    RUN(cub::DeviceReduce::Max, numbers<short>(30000), zeros<short>(1), count);
    RUN(cub::DeviceScan::ExclusiveSum, numbers<int>(100), zeros<int>(), count);
    RUN(cub::DeviceScan::InclusiveSum, numbers<double>(100), zeros<double>(), count);
}
#elif PART == 1
#include <cub/device/device_radix_sort.cuh>

static void run()
{
    RUN(cub::DeviceRadixSort::SortKeys, numbers<float>(100000), zeros<float>(), count);
    RUN(cub::DeviceRadixSort::SortKeys, numbers<float>(100000), zeros<float>(), 500);
}
#else
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_run_length_encode.cuh>

static void run()
{
    RUN(cub::DeviceHistogram::HistogramEven, numbers<float>(1000), zeros<int>(50), 51, 0.0F, 1000.0F, count);
    RUN(cub::DeviceRunLengthEncode::Encode, numbers<int>(2), zeros<int>(), zeros<int>(), zeros<int>(1), count);
}
#endif

int main()
{
    run();
    return finish();
}
