/* From a thread's address to host memory, with every check. */
#include "cpu/handlers.h"

enum ir_space cpu_space_of(const struct cpu_program *program, uint64_t address)
{
    uint64_t space = (address - machine_window(IR_SPACE_GENERIC)) >> 32;
    if (space == IR_SPACE_SHARED || space == IR_SPACE_LOCAL || space == IR_SPACE_PARAM)
        return (enum ir_space)space;
    bool constant = address - program->kernel.const_address < program->kernel.module->const_bytes;
    return constant ? IR_SPACE_CONST : IR_SPACE_GLOBAL;
}

/* The region that the address is meant for, though it may lie outside it. */
static struct machine_region find_region(struct cpu_warp *warp, unsigned lane, enum ir_space space, uint64_t address)
{
    const struct cpu_launch *launch = cpu_launch_of(warp->worker);
    const struct engine_kernel *kernel = &warp->program->kernel;
    uint64_t base = 0;
    if (space == IR_SPACE_GENERIC || space == IR_SPACE_GLOBAL) {
        enum ir_space actual = cpu_space_of(warp->program, address);
        /* Constants and kernel parameters lie within global memory, but shared and local memory do not. */
        if (actual == IR_SPACE_GLOBAL ||
            (space == IR_SPACE_GLOBAL && (actual == IR_SPACE_SHARED || actual == IR_SPACE_LOCAL)))
            return machine_find_buffer(&warp->worker->base, address);
        space = actual;
        base = cpu_generic_base(warp->program, space);
    }
    if (space == IR_SPACE_SHARED)
        return (struct machine_region){base + IR_SHARED_START, launch->base.shared_bytes, warp->block->shared, space};
    if (space == IR_SPACE_CONST) {
        struct machine_region bank = machine_find_buffer(&warp->worker->base, kernel->const_address);
        return (struct machine_region){base, kernel->module->const_bytes,
                                       bank.host ? bank.host + (kernel->const_address - bank.start) : NULL, space};
    }
    if (space == IR_SPACE_PARAM && address - base >= IR_PARAMETER_START / 2)
        return (struct machine_region){base + IR_PARAMETER_START, launch->parameter_bytes, launch->parameters, space};
    return (struct machine_region){base + IR_LOCAL_START, warp->threads[lane].top, warp->threads[lane].stack,
                                   IR_SPACE_LOCAL};
}

static bool report(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                   struct machine_access access, const struct machine_region *region, uint64_t address)
{
    char cause[320];
    machine_explain_access(warp->program->device->memory, region, access, address, cause, sizeof cause);
    cpu_fault(warp, instruction, lane, "%s", cause);
    return false;
}

bool cpu_locate(struct cpu_warp *warp, const struct cpu_instruction *instruction, struct machine_access access,
                uint32_t lanes, const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE])
{
    /* As on the GPU, addresses within the small spaces wrap at 32 bits. */
    uint64_t mask = access.space == IR_SPACE_GENERIC || access.space == IR_SPACE_GLOBAL ? UINT64_MAX : UINT32_MAX;
    struct machine_region region = {0};
    FOR_EACH_LANE (lane, lanes) {
        uint64_t address = addresses[lane] & mask;
        if (region.space == IR_SPACE_LOCAL && machine_region_holds(&region, address, 1)) {
            region.size = warp->threads[lane].top;
            region.host = warp->threads[lane].stack;
        }
        if (!machine_region_holds(&region, address, access.size) || address & (access.alignment - 1)) {
            region = find_region(warp, lane, access.space, address);
            if (!machine_region_permits(&region, access, address))
                return report(warp, instruction, lane, access, &region, address);
        }
        pointers[lane] = region.host + (address - region.start);
    }
    if (warp->worker->stepper)
        cpu_observe_access(warp, access, lanes, addresses);
    return true;
}

uint8_t *cpu_peek(struct cpu_warp *warp, unsigned lane, enum ir_space space, uint64_t address, uint32_t size)
{
    machine_forget_freed_buffers(&warp->worker->base);
    struct machine_region region = find_region(warp, lane, space, address);
    return machine_region_holds(&region, address, size) ? region.host + (address - region.start) : NULL;
}

bool cpu_locate_shared(struct cpu_warp *warp, const struct cpu_instruction *instruction, enum machine_purpose purpose,
                       uint32_t size, uint32_t lanes, const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE])
{
    const struct ir_opcode *opcode = cpu_detail(warp, instruction)->opcode;
    FOR_EACH_LANE (lane, opcode->space == IR_SPACE_GENERIC ? lanes : 0) {
        if (cpu_space_of(warp->program, addresses[lane]) != IR_SPACE_SHARED) {
            cpu_fault(warp, instruction, lane, "%s needs an address in shared memory", ir_ops[opcode->op].name);
            return false;
        }
    }
    return cpu_locate(warp, instruction, (struct machine_access){opcode->space, purpose, size, size}, lanes, addresses,
                      pointers);
}
