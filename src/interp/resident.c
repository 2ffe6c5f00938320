#include "interp/resident.h"

#include "base/numbers.h"
#include "interp/device_state.h"

#include <stdlib.h>
#include <string.h>

enum {
    OWN_SHARED_BYTES = 2048,
    /* Slots take no more than this if they can help it, which leaves the multiprocessor's rest to other kernels. */
    MODEST_WINDOWS_BYTES = 64 * 1024,
    FEWEST_SLOTS = 20,
    USUAL_SLOTS = 32,
    MOST_SLOTS = 64,
    ALIGNMENT_SLACK = 512,
};

static uint32_t slots_within(const struct residence *residence, uint32_t bytes)
{
    uint32_t each = bytes / residence->warps;
    return each < CODE_PAGE_BYTES ? 0 : (each - CODE_PAGE_BYTES) / SLOT_BYTES;
}

static uint64_t area_bytes(const struct residence *residence)
{
    return (uint64_t)residence->warps * WARP_THREADS * residence->local_bytes;
}

uint64_t residence_scratch_bytes(const struct residence *residence)
{
    return residence->workers * area_bytes(residence);
}

ptxl_status residence_open(struct residence *residence, void *opened, struct diagnostic *diagnostic)
{
    struct device_state *state = residence->state = opened;
    const struct gpu *gpu = state->gpu;
    if (!state->sm)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "this build has no interpreter for sm_%u", gpu->sm);
    uint32_t room = gpu->shared_per_block - MIN(gpu->shared_per_block, OWN_SHARED_BYTES + residence->shared_bytes);
    uint32_t modest = MIN(MAX(slots_within(residence, MODEST_WINDOWS_BYTES), USUAL_SLOTS), MOST_SLOTS);
    residence->slots = MIN(modest, slots_within(residence, room));
    if (residence->slots < FEWEST_SLOTS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a worker of %u threads has no room for %u bytes of shared memory",
                    residence->warps * WARP_THREADS, residence->shared_bytes);
    if (interp_load_interpreter(state, INTERPRETER_resident, &residence->function, diagnostic) ||
        interp_fault_address(state, &residence->fault_address, diagnostic))
        return diagnostic->status;
    /* A multiprocessor cannot divide its memory anew while a worker lives there, so ask for all that others may need.
     */
    gpu->driver->function_set_attribute(residence->function, CUDA_FUNCTION_SHARED_CARVEOUT, 100);
    return PTXL_OK;
}

ptxl_status residence_start(const struct residence *residence, uint64_t workers, uint64_t jobs, ptxl_stream stream,
                            struct diagnostic *diagnostic)
{
    const struct driver *driver = residence->state->gpu->driver;
    uint32_t shared = residence->shared_bytes + residence->warps * (CODE_PAGE_BYTES + residence->slots * SLOT_BYTES);
    cuda_result result = driver->launch(residence->function, residence->workers, 1, 1, residence->warps * WARP_THREADS,
                                        1, 1, shared, stream, (void *[]){&workers, &jobs}, NULL);
    return driver_check(driver, result, "starting the resident interpreter", diagnostic);
}

ptxl_status residence_lower(const struct residence *residence, const struct engine_kernel *kernel,
                            struct loaded_code *code, struct diagnostic *diagnostic)
{
    const struct ir_function *function = &kernel->module->functions.items[kernel->function];
    *code =
        (struct loaded_code){.fault_address = residence->fault_address, .parameter_bytes = function->parameter_bytes};
    if (function->parameter_bytes > INLINE_PARAMETER_BYTES)
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, function->line, 0,
                       "the resident interpreter takes %d bytes of parameters, not %u", INLINE_PARAMETER_BYTES,
                       function->parameter_bytes);
    struct shape shape = {.blocks = 1, .threads = WARP_THREADS, .resident_slots = residence->slots};
    if (lower_kernel(kernel, residence->state->gpu, residence->state->sm, shape, NULL, &code->bytecode, diagnostic))
        return diagnostic->status;
    struct launch_block unused;
    uint64_t needed = divide_up(launch_size_stacks(&code->bytecode, 0, &unused), WARP_THREADS);
    if (needed <= residence->local_bytes)
        return PTXL_OK;
    free(code->bytecode.bytes);
    return fail_at(diagnostic, PTXL_ERROR_DECLINED, function->line, 0,
                   "each thread needs %llu bytes of local memory, and the resident interpreter was given %u",
                   (unsigned long long)needed, residence->local_bytes);
}

ptxl_status residence_plan(const struct residence *residence, const struct engine_kernel *kernel,
                           const struct loaded_code *code, const struct engine_launch *launch, struct shape *shape,
                           struct geometry *geometry, struct diagnostic *diagnostic)
{
    if (launch_measure_shape(kernel, launch, shape, diagnostic))
        return diagnostic->status;
    uint32_t warps = (uint32_t)divide_up(shape->threads, WARP_THREADS);
    bool keeps_blocks = code->bytecode.plan.keeps_blocks;
    if (keeps_blocks && (warps > residence->warps || shape->shared_bytes > residence->shared_bytes))
        return fail(
            diagnostic, PTXL_ERROR_DECLINED,
            "a block of %u threads with %u bytes of shared memory does not fit a worker, which was given %u and %u",
            shape->threads, shape->shared_bytes, residence->warps * WARP_THREADS, residence->shared_bytes);
    uint32_t unit_warps = keeps_blocks ? warps : (uint32_t)MIN(shape->blocks * warps, residence->warps);
    *geometry = (struct geometry){.blocks = divide_up(shape->blocks * warps, unit_warps),
                                  .warps = unit_warps,
                                  .windows_offset = residence->shared_bytes};
    return PTXL_OK;
}

void residence_describe(const struct residence *residence, const struct loaded_code *code, const uint8_t *bytes,
                        const struct engine_launch *launch, struct shape shape, struct geometry geometry,
                        uint64_t address, struct resident_job *job)
{
    const struct bytecode *bytecode = &code->bytecode;
    struct launch_block *block = &job->launch;
    uint64_t spare = residence->local_bytes - divide_up(launch_size_stacks(bytecode, 0, block), WARP_THREADS);
    if ((bytecode->flags & STEP_IS_GROWS_STACK) && spare > ALIGNMENT_SLACK)
        launch_size_stacks(bytecode, (spare - ALIGNMENT_SLACK) / 2 / FRAME_GRANULE * FRAME_GRANULE, block);
    launch_fill_block(code, shape, launch, geometry, block);
    block->scratch = residence->scratch;
    block->area_bytes = area_bytes(residence);
    block->parameter_copy = address + offsetof(struct resident_job, parameter_copy);
    if (bytecode->flags & STEP_IS_PARAMETER_COPY)
        memcpy(job->parameter_copy, launch->parameters, code->parameter_bytes);
    job->units = (uint32_t)geometry.blocks;
    job->warps = geometry.warps;
    memcpy(job->first_page, bytes + (size_t)bytecode->entry / CODE_PAGE_BYTES * CODE_PAGE_BYTES, CODE_PAGE_BYTES);
}
