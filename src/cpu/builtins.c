/* The functions that the driver supplies to every kernel. */
#include "cpu/handlers.h"

#include <string.h>

struct caller {
    struct cpu_warp *warp;
    const struct cpu_instruction *instruction;
    unsigned lane;
};

static bool read_generic(void *user, uint64_t address, void *destination, uint32_t size)
{
    const struct caller *caller = user;
    uint64_t addresses[WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    addresses[caller->lane] = address;
    struct machine_access access = {IR_SPACE_GENERIC, MACHINE_READ, size, size};
    if (!cpu_locate(caller->warp, caller->instruction, access, 1U << caller->lane, addresses, pointers))
        return false;
    memcpy(destination, pointers[caller->lane], size);
    return true;
}

bool cpu_call_builtin(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                      enum machine_service builtin, const uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS],
                      uint64_t *result)
{
    struct caller caller = {warp, instruction, lane};
    struct diagnostic cause;
    struct machine_device silent = {.memory = warp->program->device->memory};
    bool replaying = warp->worker->stepper && warp->worker->stepper->replaying && builtin == MACHINE_SERVICE_VPRINTF;
    ptxl_status status = machine_serve(replaying ? &silent : warp->program->device, builtin,
                                       (struct machine_reader){read_generic, &caller}, arguments, result, &cause);
    if (status == PTXL_ERROR_MEMORY)
        cpu_fault_memory(warp);
    else if (status != PTXL_OK)
        cpu_fault(warp, instruction, lane, "%s", cause.message);
    return warp->worker->base.diagnostic.status == PTXL_OK;
}
