/* From an instruction's address to host memory, with every check. */
#include "base/numbers.h"
#include "emulator/state.h"

#include <stdlib.h>
#include <string.h>

enum { LOCAL_WINDOW_BYTES = 1 << 24 };

enum ir_space emulator_space_of(uint64_t address)
{
    if (address >> 32 == machine_window(IR_SPACE_SHARED) >> 32)
        return IR_SPACE_SHARED;
    return address - emulator_window(IR_SPACE_LOCAL) < LOCAL_WINDOW_BYTES ? IR_SPACE_LOCAL : IR_SPACE_GLOBAL;
}

/* With addresses from 0. Empty if there is no such bank. */
static struct machine_region find_bank(const struct warp *warp, const struct op *op, unsigned bank)
{
    switch (bank) {
    case 0: return warp->launch->bank;
    case 2: return warp->module->functions[op->function].table;
    case 3: return warp->module->constants;
    case 4: return warp->module->address_table;
    default: return (struct machine_region){.space = IR_SPACE_CONST};
    }
}

bool emulator_addresses(struct warp *warp, const struct op *op, const struct address *address, uint32_t lanes,
                        uint64_t addresses[WARP_SIZE])
{
    register_row *rows = warp->rows;
    if (rows[address->descriptor_row][0] == POISON_WORD)
        return emulator_fault(warp, op, first_lane(lanes), "UR%u does not hold the global descriptor",
                              address->descriptor_row - ROW_UNIFORM);
    const uint32_t *low = rows[address->row], *high = rows[address->wide ? address->row + 1 : ROW_ZERO];
    uint64_t base = (uint64_t)rows[address->uniform_wide ? address->uniform_row + 1 : ROW_ZERO][0] << 32;
    base += rows[address->uniform_row][0] + (uint64_t)(int64_t)address->offset;
    uint64_t mask = address->wide || address->uniform_wide ? UINT64_MAX : UINT32_MAX;
    unsigned scale = address->scale;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        addresses[lane] = ((((uint64_t)high[lane] << 32 | low[lane]) << scale) + base) & mask;
    return true;
}

/* Most kernels use little of the stack that they may, so it is set up as it is reached. */
static bool reach_stack(struct warp *warp, uint32_t depth)
{
    enum { STEP = 16 };
    uint32_t old = warp->stack_bytes, capacity = warp->stack_capacity;
    uint32_t bytes = (uint32_t)align_up(MIN(MAX(depth, 2 * old), warp->launch->kernel->stack_bytes), STEP);
    if (bytes > capacity) {
        uint8_t *stacks = malloc((size_t)bytes * WARP_SIZE);
        if (!stacks)
            return emulator_fault_memory(warp);
        for (size_t lane = 1; old && lane <= WARP_SIZE; lane++)
            memcpy(stacks + lane * bytes - old, warp->stacks + lane * capacity - old, old);
        free(warp->stacks);
        warp->stacks = stacks;
        warp->stack_capacity = capacity = bytes;
    }
    for (size_t lane = 1; lane <= WARP_SIZE; lane++)
        memset(warp->stacks + lane * capacity - bytes, POISON_BYTE, bytes - old);
    warp->stack_bytes = bytes;
    return true;
}

/* The region that the address is meant for, though it may lie outside it. A stack has no `host`. */
static struct machine_region find_region(struct warp *warp, const struct op *op, enum ir_space space, uint64_t address)
{
    const struct launch *launch = warp->launch;
    uint64_t base = 0;
    if (space == IR_SPACE_CONST) {
        struct machine_region bank = find_bank(warp, op, (unsigned)(address / CUBIN_BANK_BYTES));
        bank.start = address - address % CUBIN_BANK_BYTES;
        return bank;
    }
    if (space == IR_SPACE_GENERIC) {
        space = emulator_space_of(address);
        base = emulator_window(space);
    }
    if (space == IR_SPACE_SHARED)
        return (struct machine_region){base + CUBIN_RESERVED_SHARED_BYTES, launch->base.shared_bytes,
                                       warp->block->shared, space};
    if (space == IR_SPACE_LOCAL)
        return (struct machine_region){base + STACK_TOP - launch->kernel->stack_bytes, launch->kernel->stack_bytes,
                                       NULL, space};
    if (address >> 32 == machine_window(IR_SPACE_PARAM) >> 32)
        return (struct machine_region){machine_window(IR_SPACE_PARAM) + CUBIN_PARAMETER_BASE,
                                       launch->bank.size - CUBIN_PARAMETER_BASE,
                                       launch->bank.host + CUBIN_PARAMETER_BASE, IR_SPACE_PARAM};
    struct machine_region constants = warp->module->constants;
    constants.start = warp->module->const_address;
    return machine_region_holds(&constants, address, 1) ? constants : machine_find_buffer(&warp->worker->base, address);
}

static bool report(struct warp *warp, const struct op *op, unsigned lane, struct machine_access access,
                   struct machine_region region, uint64_t address)
{
    char cause[320];
    unsigned bank = (unsigned)(address / CUBIN_BANK_BYTES);
    if (access.space == IR_SPACE_CONST) {
        address -= region.start;
        region.start = 0;
    }
    machine_explain_access(warp->module->device.memory, &region, access, address, cause, sizeof cause);
    if (access.space == IR_SPACE_CONST)
        return emulator_fault(warp, op, lane, "%s in bank %u", cause, bank);
    bool overflows = region.space == IR_SPACE_LOCAL && address < region.start;
    return emulator_fault(warp, op, lane, "%s%s", overflows ? "stack overflow: " : "", cause);
}

bool emulator_locate(struct warp *warp, const struct op *op, struct machine_access access, uint32_t lanes,
                     const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE])
{
    struct machine_region region = {0};
    uint32_t on_stack = 0, deepest = 0, depths[WARP_SIZE];
    FOR_EACH_LANE (lane, lanes) {
        uint64_t address = addresses[lane];
        if (!machine_region_holds(&region, address, access.size) || address & (access.alignment - 1)) {
            region = find_region(warp, op, access.space, address);
            if (!machine_region_permits(&region, access, address))
                return report(warp, op, lane, access, region, address);
        }
        if (region.host) {
            pointers[lane] = region.host + (address - region.start);
        } else {
            depths[lane] = (uint32_t)(region.start + region.size - address);
            deepest = MAX(deepest, depths[lane]);
            on_stack |= 1U << lane;
        }
    }
    if (deepest > warp->stack_bytes && !reach_stack(warp, deepest))
        return false;
    FOR_EACH_LANE (lane, on_stack)
        pointers[lane] = warp->stacks + (size_t)(lane + 1) * warp->stack_capacity - depths[lane];
    if (warp->worker->stepper)
        emulator_observe_access(warp, access, lanes, addresses);
    return true;
}

uint8_t *emulator_locate_one(struct warp *warp, const struct op *op, struct machine_access access, unsigned lane,
                             uint64_t address)
{
    uint64_t addresses[WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    addresses[lane] = address;
    return emulator_locate(warp, op, access, 1U << lane, addresses, pointers) ? pointers[lane] : NULL;
}
