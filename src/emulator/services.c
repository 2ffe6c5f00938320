/* Calls of the driver's functions, by the standard calling convention. */
#include "emulator/state.h"

#include <string.h>

enum { FIRST_ARGUMENT = 4, LAST_CLOBBERED = 15, FIRST_CLOBBERED_UNIFORM = 4, FIRST_KEPT_UNIFORM = 36 };

struct caller {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
};

static bool read_generic(void *user, uint64_t address, void *destination, uint32_t size)
{
    const struct caller *caller = user;
    struct machine_access access = {IR_SPACE_GENERIC, MACHINE_READ, size, size};
    const uint8_t *pointer = emulator_locate_one(caller->warp, caller->op, access, caller->lane, address);
    if (pointer)
        memcpy(destination, pointer, size);
    return pointer;
}

static bool serve_lane(struct caller caller, enum machine_service service)
{
    struct warp *warp = caller.warp;
    register_row *registers = &warp->rows[ROW_GENERAL];
    unsigned lane = caller.lane;
    uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS], result = 0;
    for (unsigned i = 0, number = FIRST_ARGUMENT; i < MACHINE_MAX_SERVICE_ARGUMENTS; i++, number += 2)
        arguments[i] = (uint64_t)registers[number + 1][lane] << 32 | registers[number][lane];
    struct machine_device *device = warp->launch->base.device, silent = {.memory = device->memory};
    const struct stepper *stepper = warp->worker->stepper;
    struct diagnostic cause;
    ptxl_status status = machine_serve(stepper && stepper->replaying ? &silent : device, service,
                                       (struct machine_reader){read_generic, &caller}, arguments, &result, &cause);
    if (status == PTXL_ERROR_MEMORY)
        emulator_fault_memory(warp);
    else if (status != PTXL_OK)
        emulator_fault(warp, caller.op, lane, "%s", cause.message);
    registers[0][lane] = POISON_WORD;
    for (unsigned number = FIRST_ARGUMENT - 1; number <= LAST_CLOBBERED; number++)
        registers[number][lane] = POISON_WORD;
    registers[FIRST_ARGUMENT][lane] = (uint32_t)result;
    registers[FIRST_ARGUMENT + 1][lane] = (uint32_t)(result >> 32);
    return warp->worker->base.diagnostic.status == PTXL_OK;
}

bool emulator_serve(struct warp *warp, const struct op *op, uint32_t lanes, enum machine_service service)
{
    FOR_EACH_LANE (lane, lanes)
        if (!serve_lane((struct caller){warp, op, lane}, service))
            return false;
    for (unsigned predicate = 0; predicate < SASS_PT; predicate++)
        write_predicate(warp, predicate, lanes, POISON_WORD >> predicate);
    for (unsigned number = FIRST_CLOBBERED_UNIFORM; number < FIRST_KEPT_UNIFORM; number++)
        fill_row(warp->rows[ROW_UNIFORM + number], POISON_WORD);
    return true;
}
