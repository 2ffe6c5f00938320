#include "interp/launch.h"

#include "base/numbers.h"

#include <string.h>

enum {
    SCRATCH_ALIGNMENT = 1024,
    /* Where recursion or alloca leaves the need open, each of a thread's two stacks grows by a multiple of the
     * context's stack size, since our frames are larger than native's, or by more if the launch is small. */
    STACK_SIZE_MULTIPLE = 4,
    AMPLE_STACK_BYTES = 256 * 1024,
    AMPLE_SCRATCH_BYTES = 256 * 1024 * 1024,
    MAX_WARP_SCRATCH_BYTES = 1 << 30,
    SHARE_OF_MEMORY = 8, /* Past this part of the GPU's memory, blocks wait their turn for an area. */
};

ptxl_status launch_measure_shape(const struct engine_kernel *kernel, const struct engine_launch *launch,
                                 struct shape *shape, struct diagnostic *diagnostic)
{
    *shape = (struct shape){0};
    shape->blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    shape->threads = launch->block[0] * launch->block[1] * launch->block[2];
    shape->shared_bytes = kernel->layout->shared_bytes + launch->shared_bytes;
    if (shape->blocks > INT32_MAX / divide_up(shape->threads, WARP_THREADS))
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the interp engine cannot run more than %d warps", INT32_MAX);
    return PTXL_OK;
}

static uint64_t stack_growth(const struct gpu *gpu, uint64_t resident_threads)
{
    size_t limit = 0;
    gpu->driver->context_limit(&limit, CUDA_LIMIT_STACK_SIZE);
    uint64_t ample = MIN((uint64_t)AMPLE_STACK_BYTES, AMPLE_SCRATCH_BYTES / 2 / resident_threads);
    return MAX(STACK_SIZE_MULTIPLE * (uint64_t)limit, ample) / FRAME_GRANULE * FRAME_GRANULE;
}

uint64_t launch_size_stacks(const struct bytecode *bytecode, uint64_t growth, struct launch_block *block)
{
    uint32_t warp_threads = WARP_THREADS * interpreters[bytecode->plan.interpreter].lanes;
    uint64_t cell_bytes = align_up(bytecode->cell_bytes + growth * warp_threads, 2 * SLOT_BYTES);
    uint64_t stack_bytes =
        align_up(bytecode->frame_bytes + growth + bytecode->argument_bytes, bytecode->frame_alignment);
    block->cell_bytes = (uint32_t)cell_bytes;
    block->stack_bytes = (uint32_t)stack_bytes;
    block->stack_limit = (uint32_t)stack_bytes - bytecode->argument_bytes;
    return cell_bytes + stack_bytes * warp_threads;
}

/* Sizes a block's area of scratch memory, and says how many there will be. False if it is too large. */
static bool size_areas(const struct gpu *gpu, const struct bytecode *bytecode, struct shape shape,
                       struct geometry geometry, struct launch_block *block)
{
    uint32_t warp_threads = WARP_THREADS * interpreters[bytecode->plan.interpreter].lanes;
    uint64_t areas = MIN(geometry.blocks, (uint64_t)geometry.blocks_per_multiprocessor * gpu->multiprocessors);
    uint64_t growth =
        bytecode->flags & STEP_IS_GROWS_STACK ? stack_growth(gpu, areas * geometry.warps * warp_threads) : 0;
    uint64_t warp_bytes = launch_size_stacks(bytecode, growth, block);
    if (warp_bytes > MAX_WARP_SCRATCH_BYTES)
        return false;
    block->moved_shared_bytes =
        bytecode->plan.moves_shared ? (uint32_t)align_up(shape.shared_bytes, SCRATCH_ALIGNMENT) : 0;
    block->area_bytes = align_up(block->moved_shared_bytes + warp_bytes * geometry.warps, SCRATCH_ALIGNMENT);
    if (block->area_bytes)
        block->area_count = (uint32_t)MIN(areas, gpu->memory_bytes / SHARE_OF_MEMORY / block->area_bytes);
    block->areas_per_multiprocessor = geometry.blocks_per_multiprocessor;
    return block->area_count || !block->area_bytes;
}

void launch_fill_block(const struct loaded_code *code, struct shape shape, const struct engine_launch *launch,
                       struct geometry geometry, struct launch_block *block)
{
    const struct bytecode *bytecode = &code->bytecode;
    block->code = code->address;
    block->tables = code->address + bytecode->tables_offset;
    block->fault = code->fault_address;
    block->granule_gap = bytecode->flags & STEP_IS_FLAT_FRAMES ? 0 : (WARP_THREADS - 1) * FRAME_GRANULE;
    block->kernel_cell_bytes = bytecode->kernel_cell_bytes;
    block->kernel_frame_bytes = bytecode->kernel_frame_bytes;
    block->function_bytes = bytecode->function_bytes;
    block->entry = bytecode->entry;
    block->windows_offset = geometry.windows_offset;
    block->window_bytes = bytecode->plan.slots * SLOT_BYTES * interpreters[bytecode->plan.interpreter].lanes;
    block->shared_bytes = shape.shared_bytes;
    block->dynamic_shared_bytes = launch->shared_bytes;
    block->warp_count = (uint32_t)(shape.blocks * divide_up(shape.threads, WARP_THREADS));
    block->block_x = launch->block[0];
    block->block_y = launch->block[1];
    block->block_z = launch->block[2];
    block->grid_x = launch->grid[0];
    block->grid_y = launch->grid[1];
    block->grid_z = launch->grid[2];
    if (code->parameter_bytes)
        memcpy(block->parameters, launch->parameters, MIN(code->parameter_bytes, sizeof block->parameters));
}

/* One allocation holds the areas, then their owners, then the copy of the parameters. */
static ptxl_status provide_scratch(struct gpu *gpu, const struct loaded_code *code, const struct engine_launch *launch,
                                   struct geometry geometry, struct launch_block *block, struct diagnostic *diagnostic)
{
    bool takes_turns = block->area_count && block->area_count < geometry.blocks;
    uint64_t owners = block->area_count * block->area_bytes;
    uint64_t copy = owners + (takes_turns ? align_up(block->area_count * sizeof(uint32_t), SCRATCH_ALIGNMENT) : 0);
    uint32_t copy_bytes = code->bytecode.flags & STEP_IS_PARAMETER_COPY ? code->parameter_bytes : 0;
    if (copy + copy_bytes == 0)
        return PTXL_OK;
    ptxl_status status = gpu_scratch_allocate(gpu, copy + copy_bytes, launch->stream, &block->scratch, diagnostic);
    if (status)
        return status;
    block->area_owners = takes_turns ? block->scratch + owners : 0;
    block->parameter_copy = block->scratch + copy;
    cuda_result result =
        takes_turns ? gpu->driver->set_words_async(block->area_owners, 0, block->area_count, launch->stream) : 0;
    if (!result && copy_bytes)
        result =
            gpu->driver->copy_to_device_async(block->parameter_copy, launch->parameters, copy_bytes, launch->stream);
    return driver_check(gpu->driver, result, "preparing the interpreter's scratch memory", diagnostic);
}

/* Blocks that are kept also keep their coordinates where they can, for the driver's own reports. */
static cuda_result start_interpreter(const struct gpu *gpu, const struct loaded_code *code, struct shape shape,
                                     const struct engine_launch *launch, struct geometry geometry,
                                     struct launch_block *block)
{
    const uint32_t flat_grid[3] = {(uint32_t)geometry.blocks, 1, 1},
                   flat_block[3] = {geometry.warps * WARP_THREADS, 1, 1};
    bool keeps_blocks = code->bytecode.plan.keeps_blocks;
    const uint32_t *grid = keeps_blocks ? launch->grid : flat_grid;
    const uint32_t *size = keeps_blocks && shape.threads % WARP_THREADS == 0 ? launch->block : flat_block;
    void *arguments[] = {block};
    return gpu->driver->launch(code->function, grid[0], grid[1], grid[2], size[0], size[1], size[2],
                               geometry.shared_bytes, launch->stream, arguments, NULL);
}

/* A graph would copy from the host when it runs, long after the parameters have gone. */
static bool is_capturing(const struct gpu *gpu, ptxl_stream stream)
{
    int capturing = 0;
    return gpu->driver->stream_is_capturing(stream, &capturing) == 0 && capturing;
}

ptxl_status launch_code(struct gpu *gpu, const struct loaded_code *code, struct shape shape,
                        const struct engine_launch *launch, struct diagnostic *diagnostic)
{
    struct geometry geometry = plan_geometry(gpu, shape, code->bytecode.plan);
    struct launch_block block = {0};
    if (!size_areas(gpu, &code->bytecode, shape, geometry, &block))
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the interp engine has no room for this kernel's local memory");
    if ((code->bytecode.flags & STEP_IS_PARAMETER_COPY) && is_capturing(gpu, launch->stream))
        return fail(diagnostic, PTXL_ERROR_DECLINED,
                    "the interp engine cannot record this kernel's parameters in a graph");
    launch_fill_block(code, shape, launch, geometry, &block);
    ptxl_status status = provide_scratch(gpu, code, launch, geometry, &block, diagnostic);
    if (!status)
        status = driver_check(gpu->driver, start_interpreter(gpu, code, shape, launch, geometry, &block),
                              "launching the interpreter", diagnostic);
    if (block.scratch)
        gpu_scratch_free(gpu, block.scratch, launch->stream);
    return status;
}
