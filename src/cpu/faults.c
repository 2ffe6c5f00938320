/* Why a launch stopped, with the line, block and thread. */
#include "cpu/handlers.h"

#include <stdarg.h>
#include <stdio.h>

static void report(struct cpu_warp *warp, ptxl_status status, uint32_t pc, unsigned lane, const char *cause)
{
    machine_worker_fail(&warp->worker->base, warp->block, warp->index * WARP_SIZE + lane, status,
                        warp->program->details.items[pc].line, cause);
}

const struct cpu_instruction *cpu_fault(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                                        const char *format, ...)
{
    char cause[sizeof warp->worker->base.diagnostic.message - 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    report(warp, PTXL_ERROR_FAULT, cpu_pc(warp, instruction), lane, cause);
    return cpu_leave(warp);
}

const struct cpu_instruction *cpu_fault_memory(struct cpu_warp *warp)
{
    fail_memory(&warp->worker->base.diagnostic);
    return cpu_leave(warp);
}

void cpu_fault_chosen(struct machine_worker *worker, ptxl_status status, const char *cause)
{
    const struct cpu_worker *own = (struct cpu_worker *)worker;
    report(own->warp, status, own->group.pc, first_lane(own->group.lanes), cause);
}

static const struct cpu_instruction *instruction_of(const struct cpu_warp *warp, unsigned lane)
{
    return &warp->program->code.items[warp->lanes.pc[lane]];
}

static void report_meeting(struct cpu_warp *warp)
{
    const struct machine_warp *lanes = &warp->lanes;
    unsigned lane = first_lane(lanes->meeting), other = lane;
    uint32_t members = lanes->meeting_members[lane] & lanes->alive;
    FOR_EACH_LANE (member, members)
        if (other == lane &&
            (!(lanes->meeting >> member & 1) || lanes->meeting_kind[member] != lanes->meeting_kind[lane] ||
             (lanes->meeting_members[member] & lanes->alive) != members))
            other = member;
    const struct cpu_detail *own = cpu_detail(warp, instruction_of(warp, lane));
    const struct cpu_detail *theirs = cpu_detail(warp, instruction_of(warp, other));
    bool same_kind = lanes->meeting_kind[other] == lanes->meeting_kind[lane];
    cpu_fault(warp, instruction_of(warp, lane), lane,
              "deadlock: %s can never complete, because lane %u waits at the %s on line %u%s", own->opcode->spelling,
              other, theirs->opcode->spelling, theirs->line, same_kind ? " with another member mask" : "");
}

static void report_barrier(struct machine_block *block)
{
    const struct machine_barriers *barriers = &block->barriers;
    struct cpu_warp *warp = block->warps[first_lane(barriers->alive)];
    unsigned lane = first_lane(warp->lanes.held), number = warp->lanes.meeting_kind[lane];
    const struct machine_barrier *barrier = &barriers->barriers[number];
    uint32_t absent = barriers->alive & ~barrier->arrived, expected = barrier->expected_threads;
    char others[96] = "the block has no more";
    if (absent) {
        const struct cpu_warp *other = block->warps[first_lane(absent)];
        unsigned other_lane = first_lane(other->lanes.held);
        snprintf(others, sizeof others, "warp %u waits at barrier %u on line %u", other->index,
                 other->lanes.meeting_kind[other_lane], cpu_detail(other, instruction_of(other, other_lane))->line);
    }
    cpu_fault(warp, instruction_of(warp, lane), lane,
              "deadlock: barrier %u can never complete, because %u of its %u warps have arrived and %s", number,
              barrier->arrivals, expected ? expected / WARP_SIZE : (uint32_t)__builtin_popcount(barriers->alive),
              others);
}

/* A warp that is at odds with itself holds up any barrier too, so it is the better one to name. */
void cpu_fault_deadlock(struct machine_block *block)
{
    FOR_EACH_LANE (index, block->barriers.alive) {
        struct cpu_warp *warp = block->warps[index];
        if (warp->lanes.meeting) {
            report_meeting(warp);
            return;
        }
    }
    report_barrier(block);
}
