/* Starting a launch, with what the driver would put in constant bank 0. */
#include "base/numbers.h"
#include "emulator/state.h"
#include "machine/arithmetic_parts.h"

#include <stdlib.h>

enum bank_offset {
    BLOCK_SIZE = 0x0,
    GRID_SIZE = 0xc,
    SHARED_WINDOW_START = 0x18,
    LOCAL_WINDOW_START = 0x20,
    FIRST_STACK_POINTER = 0x28,
    DYNAMIC_SHARED_BYTES = 0x2c,
    GRID_ID = 0x30,
    CONSTANTS_START = 0xd0,
    MULTIPROCESSORS = 0x10c,
    RESERVED_SHARED_BYTES = 0x114,
    CLUSTER_SIZE = 0x144,
    CLUSTER_SIZE_RECIPROCALS = 0x150,
    CLUSTER_COUNT = 0x15c,
    CLUSTER_BLOCKS = 0x188,
    PARAMETERS_START = 0x198,
    PARAMETERS_LAST = 0x1a0,
};

static void fill_bank(const struct launch *launch, const struct engine_launch *shape, uint32_t parameter_bytes)
{
    uint8_t *bank = launch->bank.host;
    for (unsigned i = 0; i < 3; i++) {
        machine_store(bank + BLOCK_SIZE + 4 * i, 4, shape->block[i]);
        machine_store(bank + GRID_SIZE + 4 * i, 4, shape->grid[i]);
        machine_store(bank + CLUSTER_SIZE + 4 * i, 4, 1);
        machine_store(bank + CLUSTER_SIZE_RECIPROCALS + 4 * i, 4, f32_bits(1));
        machine_store(bank + CLUSTER_COUNT + 4 * i, 4, shape->grid[i]);
    }
    uint64_t parameters = machine_window(IR_SPACE_PARAM) + CUBIN_PARAMETER_BASE;
    machine_store(bank + SHARED_WINDOW_START, 8, machine_window(IR_SPACE_SHARED));
    machine_store(bank + LOCAL_WINDOW_START, 8, emulator_window(IR_SPACE_LOCAL));
    machine_store(bank + FIRST_STACK_POINTER, 4, STACK_TOP);
    machine_store(bank + DYNAMIC_SHARED_BYTES, 4, shape->shared_bytes);
    machine_store(bank + GRID_ID, 8, launch->base.id);
    machine_store(bank + CONSTANTS_START, 8, launch->kernel->module->const_address);
    machine_store(bank + MULTIPROCESSORS, 4, launch->base.device->host_threads);
    machine_store(bank + RESERVED_SHARED_BYTES, 4, CUBIN_RESERVED_SHARED_BYTES);
    machine_store(bank + CLUSTER_BLOCKS, 4, 1);
    machine_store(bank + PARAMETERS_START, 8, parameters);
    machine_store(bank + PARAMETERS_LAST, 8, parameters + parameter_bytes);
    if (parameter_bytes)
        memcpy(bank + CUBIN_PARAMETER_BASE, shape->parameters, parameter_bytes);
}

/* An SM has this many registers, and gives them out to warps in multiples of the other. */
static ptxl_status check_resources(const struct launch *launch, struct diagnostic *diagnostic)
{
    enum { REGISTER_FILE = 65536, REGISTER_UNIT = 256, SCHEDULERS = 4, MAX_SHARED_BYTES = 227 * 1024 };
    if (launch->base.shared_bytes > MAX_SHARED_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a block needs %u bytes of shared memory, but can have only %d",
                    launch->base.shared_bytes, MAX_SHARED_BYTES);
    uint32_t registers = launch->kernel->function->source->registers;
    uint64_t warps = align_up(divide_up(launch->base.block_threads, WARP_SIZE), SCHEDULERS);
    if (warps * align_up((uint64_t)registers * WARP_SIZE, REGISTER_UNIT) <= REGISTER_FILE)
        return PTXL_OK;
    return fail(diagnostic, PTXL_ERROR_LIMIT, "a block of %u threads with %u registers each does not fit on the GPU",
                launch->base.block_threads, registers);
}

ptxl_status emulator_launch_start(struct launch *launch, const struct emulator_kernel *kernel,
                                  const struct engine_launch *shape, struct diagnostic *diagnostic)
{
    const struct cubin_function *function = kernel->function->source;
    uint32_t static_shared = MAX(function->shared_bytes, CUBIN_RESERVED_SHARED_BYTES) - CUBIN_RESERVED_SHARED_BYTES;
    uint32_t parameter_bytes = cubin_parameter_bytes(function);
    size_t bank_bytes = align_up((size_t)CUBIN_PARAMETER_BASE + parameter_bytes, sizeof(uint32_t));
    *launch = (struct launch){
        .base = {.simulator = &emulator_simulator,
                 .device = &kernel->module->device,
                 .grid = {shape->grid[0], shape->grid[1], shape->grid[2]},
                 .block = {shape->block[0], shape->block[1], shape->block[2]},
                 .shared_bytes = (uint32_t)MIN((uint64_t)static_shared + shape->shared_bytes, UINT32_MAX),
                 .timeout_seconds = shape->timeout_seconds},
        .kernel = kernel,
        .bank = {0, bank_bytes, calloc(1, bank_bytes), IR_SPACE_CONST},
    };
    if (!launch->bank.host)
        return fail_memory(diagnostic);
    machine_launch_start(&launch->base);
    fill_bank(launch, shape, parameter_bytes);
    return check_resources(launch, diagnostic);
}

void emulator_launch_release(struct launch *launch)
{
    free(launch->bank.host);
}

ptxl_status emulator_launch(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                            struct diagnostic *diagnostic)
{
    struct launch started;
    ptxl_status status = emulator_launch_start(&started, kernel, launch, diagnostic);
    if (status == PTXL_OK)
        status = machine_launch_run(&started.base, diagnostic);
    emulator_launch_release(&started);
    return status;
}
