/* From a thread's address to host memory, with every check. */
#include "cpu/handlers.h"

#include <inttypes.h>
#include <stdio.h>

/* A run of addresses that may be touched. */
struct region {
    uint64_t start;
    uint64_t size;
    uint8_t *host;
    enum ir_space space;
};

static const char *const space_names[] = {
    [IR_SPACE_GLOBAL] = "global",  [IR_SPACE_SHARED] = "shared",   [IR_SPACE_LOCAL] = "local",
    [IR_SPACE_CONST] = "constant", [IR_SPACE_PARAM] = "parameter",
};

enum ir_space cpu_space_of(const struct cpu_program *program, uint64_t address)
{
    uint64_t space = (address - cpu_window(IR_SPACE_GENERIC)) >> 32;
    if (space == IR_SPACE_SHARED || space == IR_SPACE_LOCAL || space == IR_SPACE_PARAM)
        return (enum ir_space)space;
    bool constant = address - program->kernel.const_address < program->kernel.module->const_bytes;
    return constant ? IR_SPACE_CONST : IR_SPACE_GLOBAL;
}

static struct region find_buffer(struct cpu_worker *worker, uint64_t address)
{
    struct machine_buffer *buffer = worker->known_buffers, *end = buffer + CPU_KNOWN_BUFFERS;
    while (buffer < end && address - buffer->address >= buffer->size)
        buffer++;
    if (buffer == end) {
        buffer = &worker->known_buffers[worker->oldest_buffer++ % CPU_KNOWN_BUFFERS];
        if (!machine_memory_find(worker->launch->program->device->memory, address, 1, buffer))
            *buffer = (struct machine_buffer){0};
    }
    return (struct region){buffer->address, buffer->size, machine_host_pointer(buffer->address), IR_SPACE_GLOBAL};
}

/* The region that the address is meant for, though it may lie outside it. */
static struct region find_region(struct cpu_warp *warp, unsigned lane, enum ir_space space, uint64_t address)
{
    const struct cpu_launch *launch = warp->worker->launch;
    const struct engine_kernel *kernel = &warp->program->kernel;
    uint64_t base = 0;
    if (space == IR_SPACE_GENERIC || space == IR_SPACE_GLOBAL) {
        enum ir_space actual = cpu_space_of(warp->program, address);
        /* Constants and kernel parameters lie within global memory, but shared and local memory do not. */
        if (actual == IR_SPACE_GLOBAL ||
            (space == IR_SPACE_GLOBAL && (actual == IR_SPACE_SHARED || actual == IR_SPACE_LOCAL)))
            return find_buffer(warp->worker, address);
        space = actual;
        base = cpu_generic_base(warp->program, space);
    }
    if (space == IR_SPACE_SHARED)
        return (struct region){base + IR_SHARED_START, launch->shared_bytes, warp->block->shared, space};
    if (space == IR_SPACE_CONST)
        return (struct region){base, kernel->module->const_bytes, machine_host_pointer(kernel->const_address), space};
    if (space == IR_SPACE_PARAM && address - base >= IR_PARAMETER_START / 2)
        return (struct region){base + IR_PARAMETER_START, launch->parameter_bytes, launch->parameters, space};
    return (struct region){base + IR_LOCAL_START, warp->threads[lane].top, warp->threads[lane].stack, IR_SPACE_LOCAL};
}

static bool holds(const struct region *region, uint64_t address, uint32_t size)
{
    return address - region->start < region->size && region->size - (address - region->start) >= size;
}

static bool permits(enum ir_space space, enum cpu_purpose purpose)
{
    return purpose == CPU_READ || space == IR_SPACE_GLOBAL || space == IR_SPACE_SHARED ||
           (space == IR_SPACE_LOCAL && purpose == CPU_WRITE);
}

static void describe(const struct cpu_warp *warp, const struct region *region, uint64_t address, char *text,
                     size_t capacity)
{
    static const char *const owners[] = {
        [IR_SPACE_SHARED] = "the block's",
        [IR_SPACE_LOCAL] = "the thread's",
        [IR_SPACE_CONST] = "the module's",
        [IR_SPACE_PARAM] = "the kernel's",
    };
    if (region->space == IR_SPACE_GLOBAL) {
        machine_memory_describe(warp->program->device->memory, address, text, capacity);
        return;
    }
    if (region->space == IR_SPACE_SHARED && !region->size) {
        snprintf(text, capacity, "but the launch asked for no dynamic shared memory (--shared BYTES)");
        return;
    }
    char name[64];
    snprintf(name, sizeof name, "%s %" PRIu64 " bytes of %s memory", owners[region->space], region->size,
             space_names[region->space]);
    machine_describe_offset((int32_t)(address - region->start), region->size, name, text, capacity);
}

static bool report(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                   struct cpu_access access, const struct region *region, uint64_t address)
{
    static const char *const verbs[] = {[CPU_READ] = "read", [CPU_WRITE] = "write", [CPU_UPDATE] = "atomic update"};
    const char *problem = "forbidden";
    if (!holds(region, address, access.size))
        problem = "out-of-bounds";
    else if (address % access.alignment)
        problem = "misaligned";
    char place[160];
    describe(warp, region, address, place, sizeof place);
    cpu_fault(warp, instruction, lane, "%s %s of %u byte%s at %s address 0x%" PRIx64 ", %s", problem,
              verbs[access.purpose], access.size, access.size == 1 ? "" : "s", space_names[region->space], address,
              place);
    return false;
}

bool cpu_locate(struct cpu_warp *warp, const struct cpu_instruction *instruction, struct cpu_access access,
                uint32_t lanes, const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE])
{
    /* As on the GPU, addresses within the small spaces wrap at 32 bits. */
    uint64_t mask = access.space == IR_SPACE_GENERIC || access.space == IR_SPACE_GLOBAL ? UINT64_MAX : UINT32_MAX;
    struct region region = {0};
    FOR_EACH_LANE (lane, lanes) {
        uint64_t address = addresses[lane] & mask;
        if (region.space == IR_SPACE_LOCAL && holds(&region, address, 1)) {
            region.size = warp->threads[lane].top;
            region.host = warp->threads[lane].stack;
        }
        if (!holds(&region, address, access.size) || address & (access.alignment - 1)) {
            region = find_region(warp, lane, access.space, address);
            if (!holds(&region, address, access.size) || address & (access.alignment - 1) ||
                !permits(region.space, access.purpose))
                return report(warp, instruction, lane, access, &region, address);
        }
        pointers[lane] = region.host + (address - region.start);
    }
    return true;
}
