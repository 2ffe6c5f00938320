/* Functions and their launches. */
#include "fake.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

cuda_result cuFuncGetAttribute(int *value, int attribute, cuda_function function)
{
    switch (attribute) {
    case CUDA_FUNCTION_MAX_THREADS: *value = (int)function->max_threads; break;
    case CUDA_FUNCTION_STATIC_SHARED: *value = (int)function->shared_bytes; break;
    case CUDA_FUNCTION_LOCAL_BYTES: *value = (int)function->description.stack_bytes; break;
    case CUDA_FUNCTION_REGISTERS: *value = (int)function->description.registers; break;
    case CUDA_FUNCTION_MAX_DYNAMIC_SHARED: *value = function->max_dynamic_shared; break;
    default: return FAKE_INVALID_VALUE;
    }
    return fake_state();
}

cuda_result cuFuncSetAttribute(cuda_function function, int attribute, int value)
{
    if (attribute == CUDA_FUNCTION_SHARED_CARVEOUT && value >= -1 && value <= 100)
        return fake_state();
    if (attribute != CUDA_FUNCTION_MAX_DYNAMIC_SHARED || value < 0 ||
        value > CPU_MAX_SHARED_BYTES - (int)function->shared_bytes)
        return FAKE_INVALID_VALUE;
    function->max_dynamic_shared = value;
    return fake_state();
}

struct launch {
    cuda_function function;
    struct engine_launch shape;
    uint8_t parameters[];
};

static cuda_result result_for(const char *fault)
{
    if (strstr(fault, "assertion"))
        return FAKE_ASSERTION;
    if (strstr(fault, "misaligned"))
        return FAKE_MISALIGNED;
    return strstr(fault, " address ") ? FAKE_ILLEGAL_ADDRESS : FAKE_LAUNCH_FAILED;
}

static void run_launch(void *data)
{
    const struct launch *launch = data;
    struct diagnostic diagnostic;
    cuda_function function = launch->function;
    if (fake_gpu.fault)
        return;
    if (function->emulated ? emulator_launch(function->emulated, &launch->shape, &diagnostic)
                           : cpu_engine.launch(function->program, &launch->shape, &diagnostic))
        fake_gpu.fault = fake_complain(&diagnostic, result_for(diagnostic.message));
}

/* They come one by one, or packed in `extra` as keys and values: 1 for the block and 2 for its size. */
static bool pack_parameters(cuda_function function, void **arguments, void **extra, uint8_t *packed)
{
    const struct cubin_function *kernel = &function->description;
    for (uint32_t i = 0; arguments && i < kernel->parameters.count; i++)
        memcpy(packed + kernel->parameters.items[i].offset, arguments[i], kernel->parameters.items[i].size);
    if (!extra)
        return arguments || !kernel->parameters.count;
    const void *given[3] = {NULL};
    for (; (uintptr_t)extra[0] == 1 || (uintptr_t)extra[0] == 2; extra += 2)
        given[(uintptr_t)extra[0]] = extra[1];
    if (arguments || !given[1] || !given[2] || *(const size_t *)given[2] > cubin_parameter_bytes(kernel))
        return false;
    memcpy(packed, given[1], *(const size_t *)given[2]);
    return true;
}

static bool is_valid(cuda_function function, const struct engine_launch *shape)
{
    const uint32_t *grid = shape->grid, *block = shape->block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    return grid[0] - 1 < INT32_MAX && grid[1] - 1 < UINT16_MAX && grid[2] - 1 < UINT16_MAX && threads &&
           threads <= function->max_threads && block[2] <= 64 &&
           (int64_t)shape->shared_bytes <= function->max_dynamic_shared;
}

cuda_result cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared, ptxl_stream stream, void **arguments,
                           void **extra)
{
    struct launch *launch = calloc(1, sizeof *launch + cubin_parameter_bytes(&function->description));
    if (!launch)
        return CUDA_OUT_OF_MEMORY;
    launch->function = function;
    launch->shape = (struct engine_launch){.grid = {grid_x, grid_y, grid_z},
                                           .block = {block_x, block_y, block_z},
                                           .shared_bytes = shared,
                                           .parameters = launch->parameters};
    if (is_valid(function, &launch->shape) && pack_parameters(function, arguments, extra, launch->parameters))
        return fake_enqueue(stream, run_launch, launch);
    free(launch);
    return FAKE_INVALID_VALUE;
}
