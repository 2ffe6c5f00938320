#include "runtime/shape.h"

#include "base/numbers.h"

#include <inttypes.h>

/* The same on every GPU that CUDA supports. */
enum { MAX_BLOCK_THREADS = 1024 };
static const uint32_t max_block[3] = {1024, 1024, 64};
static const uint32_t max_grid[3] = {INT32_MAX, 65535, 65535};

static uint64_t product(const uint32_t extents[3])
{
    return (uint64_t)MAX(extents[0], 1) * MAX(extents[1], 1) * MAX(extents[2], 1);
}

static ptxl_status check_device(const struct engine_launch *launch, struct diagnostic *diagnostic)
{
    const uint32_t *block = launch->block;
    if (block[0] > MAX_BLOCK_THREADS || block[1] > MAX_BLOCK_THREADS || product(block) > MAX_BLOCK_THREADS)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "a block of %u x %u x %u threads is too large: a block holds at most %d, so use more blocks",
                    block[0], block[1], block[2], MAX_BLOCK_THREADS);
    for (int axis = 0; axis < 3; axis++) {
        if (block[axis] > max_block[axis])
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a block is at most %u threads in %c, not %u", max_block[axis],
                        "xyz"[axis], block[axis]);
        if (launch->grid[axis] > max_grid[axis])
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a grid is at most %u blocks in %c, not %u", max_grid[axis],
                        "xyz"[axis], launch -> grid[axis]);
    }
    return PTXL_OK;
}

static ptxl_status check_directives(const struct ir_function *kernel, const uint32_t block[3],
                                    struct diagnostic *diagnostic)
{
    if (kernel->max_threads[0] && product(block) > product(kernel->max_threads))
        return fail_at(diagnostic, PTXL_ERROR_ARGUMENT, kernel->line, 0,
                       "a block of %" PRIu64 " threads is too large: the kernel's .maxntid allows %" PRIu64,
                       product(block), product(kernel->max_threads));
    const uint32_t *required = kernel->required_threads;
    for (int axis = 0; axis < 3 && required[0]; axis++)
        if (block[axis] != MAX(required[axis], 1))
            return fail_at(diagnostic, PTXL_ERROR_ARGUMENT, kernel->line, 0,
                           "the kernel's .reqntid requires a block of %u x %u x %u threads, not %u x %u x %u",
                           required[0], MAX(required[1], 1), MAX(required[2], 1), block[0], block[1], block[2]);
    return PTXL_OK;
}

ptxl_status shape_check(const struct engine_kernel *kernel, const struct engine_launch *launch, uint32_t shared_limit,
                        struct diagnostic *diagnostic)
{
    ptxl_status status = check_device(launch, diagnostic);
    if (!status)
        status = check_directives(&kernel->module->functions.items[kernel->function], launch->block, diagnostic);
    if (!status && (uint64_t)kernel->layout->shared_bytes + launch->shared_bytes > shared_limit)
        status = fail(diagnostic, PTXL_ERROR_ARGUMENT,
                      "%u bytes of dynamic shared memory and the kernel's own %u are more than the %u that a block "
                      "can have",
                      launch->shared_bytes, kernel->layout->shared_bytes, shared_limit);
    return status;
}
