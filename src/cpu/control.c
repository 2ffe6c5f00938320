/* Branches, and the ways that a thread ends. */
#include "cpu/handlers.h"

#include <inttypes.h>

/* Sends `lanes` to `target`. Going backwards spends the warp's turn, so no loop can keep it for ever. */
static void send(struct cpu_warp *warp, const struct cpu_instruction *instruction, uint32_t lanes, uint32_t target)
{
    if (target <= cpu_pc(warp, instruction))
        cpu_spend(warp, lanes);
    machine_warp_move(&warp->lanes, lanes, target);
}

static const struct cpu_instruction *branch(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                            uint32_t lanes, uint32_t target)
{
    const struct cpu_instruction *next = warp->program->code.items + target;
    if (lanes == warp->running && (next > instruction || warp->budget-- > 0))
        return next;
    send(warp, instruction, lanes, target);
    return cpu_leave_after(warp, instruction, warp->running & ~lanes);
}

const struct cpu_instruction *cpu_run_branch(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                             uint32_t lanes)
{
    return branch(warp, instruction, lanes, instruction->target);
}

const struct cpu_instruction *cpu_run_indexed_branch(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                     uint32_t lanes)
{
    const struct cpu_operand *operands = cpu_operands(warp, cpu_detail(warp, instruction));
    const uint32_t *targets = warp->program->tables.items + instruction->target;
    uint64_t values[WARP_SIZE];
    uint32_t indices[WARP_SIZE];
    cpu_gather(warp, &operands[0], 32, values);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        indices[lane] = (uint32_t)values[lane];
    for (uint32_t left = lanes; left;) {
        uint32_t index = indices[first_lane(left)], alike = machine_lanes_with(indices, index, left);
        if (index >= operands[1].value)
            return cpu_fault(warp, instruction, first_lane(left),
                             "index %u is past the branch table's %" PRIu64 " targets", index, operands[1].value);
        if (alike == lanes)
            return branch(warp, instruction, lanes, targets[index]);
        send(warp, instruction, alike, targets[index]);
        left &= ~alike;
    }
    return cpu_leave_after(warp, instruction, warp->running & ~lanes);
}

const struct cpu_instruction *cpu_run_exit(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    const struct cpu_instruction *leave = cpu_leave_after(warp, instruction, warp->running & ~lanes);
    warp->lanes.alive &= ~lanes;
    warp->lanes.yielded &= ~lanes;
    if (!warp->lanes.alive)
        warp->block->barriers.alive &= ~(1U << warp->index);
    cpu_settle(warp);
    return leave;
}

const struct cpu_instruction *cpu_run_trap(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    return cpu_fault(warp, instruction, first_lane(lanes), "the kernel executed %s",
                     ir_ops[cpu_detail(warp, instruction)->opcode->op].name);
}

/* The ISA allows a sleep of no time at all. */
const struct cpu_instruction *cpu_run_sleep(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                            uint32_t lanes)
{
    cpu_poll(warp, MACHINE_POLL_FUTILE);
    return cpu_run_nothing(warp, instruction, lanes);
}

const struct cpu_instruction *cpu_run_nothing(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                              uint32_t lanes)
{
    (void)warp;
    (void)lanes;
    return instruction + 1;
}
