/* Barrier objects. A block runs on one host thread at a time, so plain accesses to them are indivisible. */
#include "cpu/handlers.h"
#include "ir/mbarrier.h"

#include <inttypes.h>

static bool find_objects(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned operand,
                         enum machine_purpose purpose, uint32_t lanes, uint8_t *objects[WARP_SIZE])
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    uint64_t addresses[WARP_SIZE];
    cpu_gather(warp, &cpu_operands(warp, detail)[operand], 64, addresses);
    return cpu_locate_shared(warp, instruction, purpose, sizeof(uint64_t), lanes, addresses, objects);
}

static uint64_t join_words(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static unsigned phase_of(uint64_t state)
{
    return (unsigned)(state >> 32 >> MBARRIER_PHASE_SHIFT);
}

static uint32_t pending_in(uint64_t state)
{
    return MBARRIER_LIMIT - (uint32_t)(state >> 32 >> MBARRIER_PENDING_SHIFT) % MBARRIER_LIMIT;
}

const struct cpu_instruction *cpu_run_mbarrier_init(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                    uint32_t lanes)
{
    uint8_t *objects[WARP_SIZE];
    uint64_t counts[WARP_SIZE];
    if (!find_objects(warp, instruction, 0, MACHINE_WRITE, lanes, objects))
        return cpu_leave(warp);
    cpu_gather(warp, &cpu_operands(warp, cpu_detail(warp, instruction))[1], 32, counts);
    FOR_EACH_LANE (lane, lanes) {
        if (!counts[lane] || counts[lane] >= MBARRIER_LIMIT)
            return cpu_fault(warp, instruction, lane, "an mbarrier expects 1 to %d arrivals, not %" PRIu64,
                             MBARRIER_LIMIT - 1, counts[lane]);
        uint32_t start = MBARRIER_LIMIT - (uint32_t)counts[lane];
        machine_store(objects[lane], 8, join_words(start << MBARRIER_EXPECTED_SHIFT, start << MBARRIER_PENDING_SHIFT));
    }
    return instruction + 1;
}

static uint64_t after_arrivals(uint64_t state, uint32_t count, bool drops)
{
    uint32_t low = (uint32_t)state + (drops ? count << MBARRIER_EXPECTED_SHIFT : 0);
    uint32_t high = (uint32_t)(state >> 32) + (count << MBARRIER_PENDING_SHIFT);
    if (count == pending_in(state))
        high += (low >> MBARRIER_EXPECTED_SHIFT) % MBARRIER_LIMIT << MBARRIER_PENDING_SHIFT;
    return join_words(low, high);
}

/* A copy is done by the time it returns, so one that first raises the pending count has no effect. */
const struct cpu_instruction *cpu_run_mbarrier_arrive(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                      uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    bool is_copy = detail->opcode->op == IR_OP_CP_ASYNC_MBARRIER;
    struct cpu_operand usual = {.kind = CPU_OPERAND_IMMEDIATE,
                                .value = !is_copy || ir_has(detail->opcode, IR_MOD_NOINC)};
    uint8_t *objects[WARP_SIZE];
    uint64_t counts[WARP_SIZE], states[WARP_SIZE];
    if (!find_objects(warp, instruction, !is_copy, MACHINE_UPDATE, lanes, objects))
        return cpu_leave(warp);
    cpu_gather(warp, is_copy || operands[2].kind == CPU_OPERAND_NONE ? &usual : &operands[2], 32, counts);
    FOR_EACH_LANE (lane, lanes) {
        states[lane] = machine_load(objects[lane], 8);
        if (counts[lane] > pending_in(states[lane]))
            return cpu_fault(warp, instruction, lane, "%" PRIu64 " arrivals at an mbarrier that waits for only %u",
                             counts[lane], pending_in(states[lane]));
        machine_store(
            objects[lane], 8,
            after_arrivals(states[lane], (uint32_t)counts[lane], detail->opcode->op == IR_OP_MBARRIER_ARRIVE_DROP));
    }
    if (!is_copy)
        cpu_scatter(warp, &operands[0], IR_B64, lanes, states);
    return machine_warp_wake(&warp->lanes) ? cpu_leave_after(warp, instruction, warp->running) : instruction + 1;
}

const struct cpu_instruction *cpu_run_mbarrier_test(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                    uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    uint8_t *objects[WARP_SIZE];
    uint64_t values[WARP_SIZE];
    if (!find_objects(warp, instruction, 1, MACHINE_READ, lanes, objects))
        return cpu_leave(warp);
    cpu_gather(warp, &operands[2], 64, values);
    bool waits = false;
    FOR_EACH_LANE (lane, lanes) {
        unsigned phase = ir_has(detail->opcode, IR_MOD_PARITY) ? values[lane] & 1 : phase_of(values[lane]);
        values[lane] = phase != phase_of(machine_load(objects[lane], 8));
        waits |= !values[lane];
    }
    cpu_scatter(warp, &operands[0], IR_PRED, lanes, values);
    if (waits)
        cpu_poll(warp, MACHINE_POLL_FUTILE);
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_mbarrier_count(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                     uint32_t lanes)
{
    const struct cpu_operand *operands = cpu_operands(warp, cpu_detail(warp, instruction));
    uint64_t values[WARP_SIZE];
    cpu_gather(warp, &operands[1], 64, values);
    FOR_EACH_LANE (lane, lanes)
        values[lane] = pending_in(values[lane]);
    cpu_scatter(warp, &operands[0], IR_U32, lanes, values);
    return instruction + 1;
}
