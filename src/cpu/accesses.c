/* Loads, stores, atomics and fences. Memory orders become the host's fences. */
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <string.h>

enum { MAX_ELEMENTS = 8 };

static bool is_ordered(const struct ir_opcode *opcode)
{
    return opcode->choice[IR_GROUP_ORDER] != IR_MOD_NONE && opcode->choice[IR_GROUP_ORDER] != IR_MOD_WEAK;
}

/* A .b128 moves as two elements of 64 bits. */
static unsigned element_size(const struct ir_opcode *opcode)
{
    return MIN(ir_types[opcode->type].bits / 8U, 8U);
}

static unsigned element_count(const struct ir_opcode *opcode)
{
    return opcode->type == IR_B128 ? 2 : opcode->vector;
}

/* The ISA lets a vector tear, but a GPU moves it whole, and CUB's scans count on that between blocks. */
static bool needs_lock(const struct ir_opcode *opcode)
{
    if (element_count(opcode) == 1 || opcode->space == IR_SPACE_SHARED)
        return false;
    bool passes_by_cache = (ir_has(opcode, IR_MOD_CG) || ir_has(opcode, IR_MOD_CV)) && !ir_has(opcode, IR_MOD_NC);
    return is_ordered(opcode) || passes_by_cache || opcode->op == IR_OP_ATOM;
}

static void begin_access(const struct ir_opcode *opcode)
{
    if (needs_lock(opcode))
        machine_begin_wide_access();
}

static void end_access(const struct ir_opcode *opcode)
{
    if (needs_lock(opcode))
        machine_end_wide_access();
}

static bool locate(struct cpu_warp *warp, const struct cpu_instruction *instruction, const struct cpu_operand *address,
                   struct machine_access access, uint32_t lanes, uint8_t *pointers[WARP_SIZE])
{
    uint64_t addresses[WARP_SIZE];
    cpu_gather(warp, address, 64, addresses);
    return cpu_locate(warp, instruction, access, lanes, addresses, pointers);
}

static struct machine_access access_for(const struct ir_opcode *opcode, enum machine_purpose purpose)
{
    uint32_t size = ir_types[opcode->type].bits / 8 * opcode->vector;
    return (struct machine_access){opcode->space, purpose, size, size};
}

/* Reading the same values from the same places as last time is the mark of a thread that waits for another. */
static void note_ordered_read(struct cpu_warp *warp, const struct cpu_instruction *instruction, uint32_t lanes,
                              uint8_t *const pointers[WARP_SIZE], const uint64_t values[WARP_SIZE])
{
    uint64_t digest = 0, *last = &warp->last_polls[cpu_pc(warp, instruction) % COUNT_OF(warp->last_polls)];
    FOR_EACH_LANE (lane, lanes)
        digest = (digest * 31 + (uintptr_t)pointers[lane]) * 0x9e3779b97f4a7c15 + values[lane];
    cpu_poll(warp, digest == *last ? MACHINE_POLL_FUTILE : MACHINE_POLL_FRESH);
    *last = digest;
}

static const struct cpu_instruction *after_ordered_write(struct cpu_warp *warp,
                                                         const struct cpu_instruction *instruction)
{
    return machine_warp_wake(&warp->lanes) ? cpu_leave_after(warp, instruction, warp->running) : instruction + 1;
}

/* These carry their order themselves, since ThreadSanitizer does not follow fences. */
static inline uint64_t load(const uint8_t *pointer, unsigned size, bool acquires)
{
    return acquires ? machine_load_in_order(pointer, size, __ATOMIC_ACQUIRE) : machine_load(pointer, size);
}

static inline void store(uint8_t *pointer, unsigned size, uint64_t value, bool releases)
{
    if (releases)
        machine_store_in_order(pointer, size, value, __ATOMIC_RELEASE);
    else
        machine_store(pointer, size, value);
}

const struct cpu_instruction *cpu_run_load(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    unsigned size = element_size(opcode);
    /* One thread can read a fixed address for all, unless a debugger is looking for races. */
    bool uniform = operands[1].kind == CPU_OPERAND_IMMEDIATE && opcode->space != IR_SPACE_LOCAL &&
                   opcode->space != IR_SPACE_GENERIC && !warp->worker->stepper;
    uint32_t readers = uniform ? lanes & -lanes : lanes;
    uint8_t *pointers[WARP_SIZE];
    if (!locate(warp, instruction, &operands[1], access_for(opcode, MACHINE_READ), readers, pointers))
        return cpu_leave(warp);
    uint64_t values[WARP_SIZE];
    bool acquires = opcode->choice[IR_GROUP_ORDER] == IR_MOD_ACQUIRE;
    begin_access(opcode);
    for (unsigned i = 0, at = 0; i < element_count(opcode); i++, at += size) {
        uint64_t first = load(pointers[first_lane(lanes)] + at, size, acquires);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = first;
        FOR_EACH_LANE (lane, readers & (readers - 1))
            values[lane] = load(pointers[lane] + at, size, acquires);
        cpu_scatter(warp, cpu_element(warp->program, &operands[0], i), opcode->type, lanes, values);
        if (i == 0 && is_ordered(opcode))
            note_ordered_read(warp, instruction, readers, pointers, values);
    }
    end_access(opcode);
    if (is_ordered(opcode))
        atomic_thread_fence(memory_order_acquire);
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_store(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                            uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    unsigned size = element_size(opcode);
    uint8_t *pointers[WARP_SIZE];
    if (!locate(warp, instruction, &operands[0], access_for(opcode, MACHINE_WRITE), lanes, pointers))
        return cpu_leave(warp);
    if (is_ordered(opcode))
        atomic_thread_fence(memory_order_release);
    bool releases = opcode->choice[IR_GROUP_ORDER] == IR_MOD_RELEASE;
    begin_access(opcode);
    for (unsigned i = 0, at = 0; i < element_count(opcode); i++, at += size) {
        const struct cpu_operand *source = cpu_element(warp->program, &operands[1], i);
        uint64_t values[WARP_SIZE];
        cpu_gather(warp, source, 64, values);
        FOR_EACH_LANE (lane, source->kind == CPU_OPERAND_NONE ? 0 : lanes)
            store(pointers[lane] + at, size, values[lane], releases);
    }
    end_access(opcode);
    return is_ordered(opcode) ? after_ordered_write(warp, instruction) : instruction + 1;
}

/* Updates one element of each lane's vector, giving the old values. Says whether memory changed. */
static bool update(struct cpu_warp *warp, const struct cpu_detail *detail, unsigned element, uint32_t lanes,
                   const uint64_t addresses[WARP_SIZE], uint8_t *const pointers[WARP_SIZE], uint64_t old[WARP_SIZE])
{
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *source = cpu_operands(warp, detail) + (opcode->op == IR_OP_ATOM ? 2 : 1);
    unsigned bits = ir_types[opcode->type].bits, size = bits / 8;
    uint64_t b[WARP_SIZE], c[WARP_SIZE];
    cpu_gather(warp, cpu_element(warp->program, source, element), bits, b);
    cpu_gather(warp, ir_has(opcode, IR_MOD_CAS) ? source + 1 : &(struct cpu_operand){0}, bits, c);
    bool changed = false;
    FOR_EACH_LANE (lane, lanes) {
        enum ir_space space = opcode->space ? opcode->space : cpu_space_of(warp->program, addresses[lane]);
        uint8_t *pointer = pointers[lane] + (size_t)element * size;
        uint64_t value;
        do {
            old[lane] = machine_load(pointer, size);
            value = arithmetic_atomic(opcode, space, old[lane], b[lane], c[lane]);
        } while (!machine_replace(pointer, size, old[lane], value));
        changed |= value != old[lane];
    }
    return changed;
}

/* The same for both halves of a .b128, which is only ever exchanged. */
static bool exchange_wide(struct cpu_warp *warp, const struct cpu_detail *detail, uint32_t lanes,
                          uint8_t *const pointers[WARP_SIZE], uint64_t old[][WARP_SIZE])
{
    const struct cpu_operand *source = cpu_operands(warp, detail) + 2;
    bool compares = ir_has(detail->opcode, IR_MOD_CAS), changed = false;
    uint64_t expected[2][WARP_SIZE], fresh[2][WARP_SIZE];
    for (unsigned half = 0; half < 2; half++) {
        cpu_gather(warp, cpu_element(warp->program, source, half), 64, expected[half]);
        cpu_gather(warp, cpu_element(warp->program, source + compares, half), 64, fresh[half]);
    }
    atomic_thread_fence(memory_order_seq_cst);
    begin_access(detail->opcode);
    FOR_EACH_LANE (lane, lanes) {
        old[0][lane] = machine_load(pointers[lane], 8);
        old[1][lane] = machine_load(pointers[lane] + 8, 8);
        if (compares && (old[0][lane] != expected[0][lane] || old[1][lane] != expected[1][lane]))
            continue;
        machine_store(pointers[lane], 8, fresh[0][lane]);
        machine_store(pointers[lane] + 8, 8, fresh[1][lane]);
        changed |= old[0][lane] != fresh[0][lane] || old[1][lane] != fresh[1][lane];
    }
    end_access(detail->opcode);
    atomic_thread_fence(memory_order_seq_cst);
    return changed;
}

const struct cpu_instruction *cpu_run_atomic(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                             uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    bool has_result = opcode->op == IR_OP_ATOM, changed = false;
    uint64_t addresses[WARP_SIZE], old[MAX_ELEMENTS][WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    cpu_gather(warp, &operands[has_result], 64, addresses);
    if (!cpu_locate(warp, instruction, access_for(opcode, MACHINE_UPDATE), lanes, addresses, pointers))
        return cpu_leave(warp);
    for (unsigned i = 0; i < opcode->vector; i++)
        changed |= opcode->type == IR_B128 ? exchange_wide(warp, detail, lanes, pointers, old)
                                           : update(warp, detail, i, lanes, addresses, pointers, old[i]);
    for (unsigned i = 0; has_result && i < element_count(opcode); i++) {
        cpu_scatter(warp, cpu_element(warp->program, &operands[0], i), opcode->type, lanes, old[i]);
        if (i == 0)
            note_ordered_read(warp, instruction, lanes, pointers, old[i]);
    }
    return changed ? after_ordered_write(warp, instruction) : instruction + 1;
}

/* How many bytes each thread's cp.async reads: a size may follow, or a predicate that says none. */
static void gather_source_sizes(struct cpu_warp *warp, const struct cpu_detail *detail, uint32_t size,
                                uint64_t sizes[WARP_SIZE])
{
    const struct cpu_operand *extra = &cpu_operands(warp, detail)[3];
    cpu_gather(warp, extra, 32, sizes);
    if (extra->kind != CPU_OPERAND_NONE && extra->bits != 1)
        return;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        sizes[lane] = extra->bits == 1 && sizes[lane] ? 0 : size;
}

const struct cpu_instruction *cpu_run_copy(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    uint32_t size = (uint32_t)operands[2].value;
    if (size != 4 && size != 8 && size != 16)
        return cpu_fault(warp, instruction, first_lane(lanes), "cp.async copies 4, 8 or 16 bytes, not %u", size);
    uint8_t *to[WARP_SIZE], *from[WARP_SIZE];
    if (!locate(warp, instruction, &operands[0], (struct machine_access){IR_SPACE_SHARED, MACHINE_WRITE, size, size},
                lanes, to))
        return cpu_leave(warp);
    uint64_t sources[WARP_SIZE], sizes[WARP_SIZE];
    cpu_gather(warp, &operands[1], 64, sources);
    gather_source_sizes(warp, detail, size, sizes);
    FOR_EACH_LANE (lane, lanes) {
        struct machine_access read = {IR_SPACE_GLOBAL, MACHINE_READ, (uint32_t)sizes[lane], size};
        if (read.size > size)
            return cpu_fault(warp, instruction, lane, "cp.async cannot read %u bytes for a copy of %u", read.size,
                             size);
        if (read.size && !cpu_locate(warp, instruction, read, 1U << lane, sources, from))
            return cpu_leave(warp);
        memset(to[lane], 0, size);
        if (read.size)
            memcpy(to[lane], from[lane], read.size);
    }
    return instruction + 1;
}

/* Code from before memory orders spins on plain loads with a fence between them, so a fence counts as a poll. */
const struct cpu_instruction *cpu_run_fence(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                            uint32_t lanes)
{
    (void)lanes;
    atomic_thread_fence(memory_order_seq_cst);
    cpu_poll(warp, MACHINE_POLL_FRESH);
    return instruction + 1;
}
