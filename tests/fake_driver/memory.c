/* Allocations and copies. */
#include "fake.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* Only the start of new memory is spoilt, so that a large allocation that is barely used stays cheap. */
enum { SPOILT_BYTES = 1 << 20, SPOILT = 0xa5 };

cuda_result cuMemAlloc_v2(uint64_t *address, size_t size)
{
    struct diagnostic diagnostic;
    size_t total;
    cuDeviceTotalMem_v2(&total, 0);
    if (fake_state() || !size)
        return size ? fake_state() : FAKE_INVALID_VALUE;
    if (size > total || machine_memory_allocate(fake_gpu.memory, size, address, &diagnostic) != PTXL_OK)
        return CUDA_OUT_OF_MEMORY;
    memset(machine_host_pointer(*address), SPOILT, MIN(size, SPOILT_BYTES));
    return 0;
}

cuda_result cuMemFree_v2(uint64_t address)
{
    cuda_result result = cuCtxSynchronize();
    if (result == FAKE_INVALID_CONTEXT || !address)
        return result;
    return machine_memory_free(fake_gpu.memory, address) ? result : FAKE_INVALID_VALUE;
}

cuda_result cuMemGetAddressRange_v2(uint64_t *start, size_t *size, uint64_t address)
{
    struct machine_buffer buffer;
    if (fake_state() || !machine_memory_find(fake_gpu.memory, address, 1, &buffer))
        return fake_state() ? fake_state() : CUDA_NOT_FOUND;
    *start = buffer.address;
    *size = buffer.size;
    return 0;
}

cuda_result cuMemHostAlloc(void **host, size_t size, unsigned flags)
{
    (void)flags;
    uint64_t address = 0;
    cuda_result result = cuMemAlloc_v2(&address, size);
    *host = machine_host_pointer(address);
    return result;
}

cuda_result cuMemFreeHost(void *host)
{
    return cuMemFree_v2((uintptr_t)host);
}

cuda_result cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
    (void)flags;
    struct diagnostic diagnostic;
    uint64_t address;
    if (fake_state() || !host || !size)
        return host && size ? fake_state() : FAKE_INVALID_VALUE;
    return machine_memory_register(fake_gpu.memory, host, size, &address, &diagnostic) ? FAKE_ALREADY_REGISTERED : 0;
}

cuda_result cuMemHostUnregister(void *host)
{
    return cuMemFree_v2((uintptr_t)host);
}

static bool is_reachable(uint64_t address, size_t size)
{
    struct machine_buffer buffer;
    return !size || machine_memory_find(fake_gpu.memory, address, size, &buffer);
}

cuda_result cuMemHostGetDevicePointer_v2(uint64_t *address, void *host, unsigned flags)
{
    *address = (uintptr_t)host;
    return !flags && is_reachable(*address, 1) ? fake_state() : FAKE_INVALID_VALUE;
}

/* ---- Pools, which keep nothing ---- */

struct CUmemPoolHandle_st {
    uint64_t release_threshold;
};

cuda_result cuMemPoolCreate(cuda_pool *pool, const struct cuda_pool_properties *properties)
{
    if (properties->allocation_type != CUDA_ALLOCATION_PINNED || properties->location_type != CUDA_LOCATION_DEVICE)
        return FAKE_INVALID_VALUE;
    *pool = calloc(1, sizeof **pool);
    return *pool ? 0 : CUDA_OUT_OF_MEMORY;
}

cuda_result cuMemPoolDestroy(cuda_pool pool)
{
    free(pool);
    return 0;
}

cuda_result cuMemPoolSetAttribute(cuda_pool pool, int attribute, void *value)
{
    if (attribute != CUDA_POOL_RELEASE_THRESHOLD)
        return FAKE_INVALID_VALUE;
    memcpy(&pool->release_threshold, value, sizeof pool->release_threshold);
    return 0;
}

cuda_result cuMemAllocFromPoolAsync(uint64_t *address, size_t size, cuda_pool pool, ptxl_stream stream)
{
    (void)stream;
    return pool ? cuMemAlloc_v2(address, size) : FAKE_INVALID_VALUE;
}

/* ---- Work in streams ---- */

struct transfer {
    uint64_t to;
    uint64_t from; /* 0 to repeat `pattern` instead. */
    size_t size;
    size_t pattern_size;
    uint8_t pattern[];
};

static void run_transfer(void *data)
{
    const struct transfer *transfer = data;
    if (transfer->from)
        memmove(machine_host_pointer(transfer->to), machine_host_pointer(transfer->from), transfer->size);
    for (size_t at = 0; !transfer->from && at < transfer->size; at += transfer->pattern_size)
        memcpy(machine_host_pointer(transfer->to + at), transfer->pattern, transfer->pattern_size);
}

static void run_free(void *data)
{
    machine_memory_free(fake_gpu.memory, ((const struct transfer *)data)->to);
}

static cuda_result enqueue(ptxl_stream stream, void (*work)(void *), struct transfer description, const void *pattern)
{
    struct transfer *transfer = malloc(sizeof *transfer + description.pattern_size);
    if (!transfer)
        return CUDA_OUT_OF_MEMORY;
    *transfer = description;
    if (pattern)
        memcpy(transfer->pattern, pattern, description.pattern_size);
    return fake_enqueue(stream, work, transfer);
}

static cuda_result fill(uint64_t address, size_t size, const void *pattern, size_t pattern_size, ptxl_stream stream)
{
    if (!is_reachable(address, size))
        return FAKE_INVALID_VALUE;
    return enqueue(stream, run_transfer, (struct transfer){address, 0, size, pattern_size}, pattern);
}

cuda_result cuMemFreeAsync(uint64_t address, ptxl_stream stream)
{
    return is_reachable(address, 1) ? enqueue(stream, run_free, (struct transfer){.to = address}, NULL)
                                    : FAKE_INVALID_VALUE;
}

cuda_result cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, ptxl_stream stream)
{
    if (!is_reachable(to, size) || !is_reachable(from, size))
        return FAKE_INVALID_VALUE;
    return enqueue(stream, run_transfer, (struct transfer){to, from, size, 0}, NULL);
}

/* Pinned memory is read when the copy's turn comes, and any other at once. */
cuda_result cuMemcpyHtoDAsync_v2(uint64_t address, const void *source, size_t size, ptxl_stream stream)
{
    if (is_reachable((uintptr_t)source, size))
        return cuMemcpyDtoDAsync_v2(address, (uintptr_t)source, size, stream);
    return fill(address, size, source, size, stream);
}

cuda_result cuMemcpyDtoHAsync_v2(void *destination, uint64_t address, size_t size, ptxl_stream stream)
{
    if (is_reachable((uintptr_t)destination, size))
        return cuMemcpyDtoDAsync_v2((uintptr_t)destination, address, size, stream);
    struct diagnostic diagnostic;
    cuda_result result = cuStreamSynchronize(stream);
    if (!result && machine_memory_read(fake_gpu.memory, destination, address, size, &diagnostic) != PTXL_OK)
        return FAKE_INVALID_VALUE;
    return result;
}

cuda_result cuMemsetD8Async(uint64_t address, unsigned char value, size_t count, ptxl_stream stream)
{
    return fill(address, count, &value, sizeof value, stream);
}

cuda_result cuMemsetD32Async(uint64_t address, unsigned value, size_t count, ptxl_stream stream)
{
    return address % sizeof value ? FAKE_INVALID_VALUE
                                  : fill(address, count * sizeof value, &value, sizeof value, stream);
}
