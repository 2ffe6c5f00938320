/* Instructions at which threads wait for one another. A thread stays at its own instruction while it waits, and its
 * partners may stand at others. A barrier is first a meeting of the whole warp, which then arrives as one. */
#include "cpu/handlers.h"
#include "machine/collective.h"

/* Marks a kind of meeting that the whole warp must hold at one instruction. The other bits are its pc. */
#define ALIGNED_KIND (1U << 31)

const struct cpu_instruction *cpu_run_active_mask(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                  uint32_t lanes)
{
    uint64_t masks[WARP_SIZE];
    cpu_gather(warp, &(struct cpu_operand){.kind = CPU_OPERAND_IMMEDIATE, .value = lanes}, 32, masks);
    cpu_scatter(warp, cpu_operands(warp, cpu_detail(warp, instruction)), IR_B32, lanes, masks);
    return instruction + 1;
}

/* Whether it waits for other warps. */
static bool is_block_barrier(const struct ir_opcode *opcode)
{
    return (opcode->op == IR_OP_BAR || opcode->op == IR_OP_BARRIER) && !ir_has(opcode, IR_MOD_WARP);
}

static const struct stepper_observer *observer_of(const struct cpu_warp *warp)
{
    static const struct stepper_observer nobody;
    return warp->worker->stepper ? &warp->worker->stepper->observer : &nobody;
}

static unsigned destination_count(const struct ir_opcode *opcode)
{
    unsigned count = 0;
    while (count < opcode->rule_count && opcode->rules[count].role == IR_ROLE_DESTINATION)
        count++;
    return count;
}

/* Some of the waiting threads, which stand at one instruction. */
struct party {
    uint32_t lanes;
    const struct cpu_instruction *instruction;
    const struct ir_opcode *opcode;
    const struct cpu_operand *operands;
    unsigned first_source;
};

static bool take_party(const struct cpu_warp *warp, uint32_t *left, struct party *party)
{
    if (!*left)
        return false;
    uint32_t pc = warp->lanes.pc[first_lane(*left)];
    const struct cpu_detail *detail = &warp->program->details.items[pc];
    *party = (struct party){machine_lanes_with(warp->lanes.pc, pc, *left), &warp->program->code.items[pc],
                            detail->opcode, cpu_operands(warp, detail), destination_count(detail->opcode)};
    *left &= ~party->lanes;
    return true;
}

static void gather_source(struct cpu_warp *warp, const struct party *party, unsigned source, uint64_t values[WARP_SIZE])
{
    unsigned index = party->first_source + source;
    cpu_gather(warp, &party->operands[index], ir_types[party->opcode->rules[index].type].bits, values);
}

static void dismiss(struct cpu_warp *warp, const struct party *party, const struct machine_exchange *exchange)
{
    for (unsigned i = 0; i < party->first_source; i++)
        cpu_scatter(warp, &party->operands[i], IR_B32, party->lanes, exchange->results[i]);
    cpu_leave_after(warp, party->instruction, party->lanes);
}

static void exchange_values(struct cpu_warp *warp, uint32_t lanes)
{
    struct machine_exchange exchange;
    struct party party = {0};
    for (uint32_t left = lanes; take_party(warp, &left, &party);) {
        for (unsigned i = 0; party.first_source + i < ir_members_operand(party.opcode); i++) {
            uint64_t values[WARP_SIZE];
            gather_source(warp, &party, i, party.lanes == lanes ? exchange.sources[i] : values);
            FOR_EACH_LANE (lane, party.lanes == lanes ? 0 : party.lanes)
                exchange.sources[i][lane] = values[lane];
        }
    }
    machine_collective(party.opcode, lanes, &exchange);
    const struct stepper_observer *observer = observer_of(warp);
    if (observer->warp_barrier && party.opcode->op == IR_OP_BAR)
        observer->warp_barrier(observer->user, warp->index, lanes);
    for (uint32_t left = lanes; take_party(warp, &left, &party);)
        dismiss(warp, &party, &exchange);
}

/* The sources are the barrier, the thread count and, for a reduction, the predicate. */
static void arrive(struct cpu_warp *warp, uint32_t lanes)
{
    struct machine_arrival arrival = {.barrier = warp->lanes.meeting_kind[first_lane(lanes)], .warp = warp->index};
    struct party party;
    for (uint32_t left = lanes; take_party(warp, &left, &party);) {
        uint64_t values[WARP_SIZE];
        gather_source(warp, &party, 1, values);
        arrival.expected_threads = (uint32_t)values[first_lane(party.lanes)];
        if (arrival.expected_threads % WARP_SIZE) {
            cpu_fault(warp, party.instruction, first_lane(party.lanes),
                      "a barrier's thread count must be a multiple of 32, not %u", arrival.expected_threads);
            return;
        }
        if (ir_has(party.opcode, IR_MOD_RED)) {
            gather_source(warp, &party, 2, values);
            FOR_EACH_LANE (lane, party.lanes) {
                arrival.voters++;
                arrival.votes += (uint32_t)values[lane];
            }
        }
        if (ir_has(party.opcode, IR_MOD_ARRIVE))
            cpu_leave_after(warp, party.instruction, party.lanes);
        else
            warp->lanes.held |= party.lanes;
    }
    arrival.waits = warp->lanes.held != 0;
    machine_barriers_arrive(&warp->block->barriers, arrival);
    const struct stepper_observer *observer = observer_of(warp);
    if (observer->arrive)
        observer->arrive(observer->user, warp->index, arrival.barrier);
}

static uint32_t reduction(const struct ir_opcode *opcode, const struct machine_barrier *barrier)
{
    switch (opcode->choice[IR_GROUP_OPERATION]) {
    case IR_MOD_AND: return barrier->votes == barrier->voters;
    case IR_MOD_OR: return barrier->votes != 0;
    default: return barrier->votes;
    }
}

static void release(struct cpu_warp *warp, const struct machine_barrier *barrier)
{
    struct machine_exchange exchange;
    struct party party;
    while (take_party(warp, &warp->lanes.held, &party)) {
        FOR_EACH_LANE (lane, party.first_source ? party.lanes : 0)
            exchange.results[0][lane] = reduction(party.opcode, barrier);
        dismiss(warp, &party, &exchange);
    }
}

void cpu_settle(struct cpu_warp *warp)
{
    for (uint32_t lanes; (lanes = machine_warp_take_meeting(&warp->lanes));) {
        uint32_t kind = warp->lanes.meeting_kind[first_lane(lanes)];
        if (kind < MACHINE_BARRIER_COUNT)
            arrive(warp, lanes);
        else if (kind & ALIGNED_KIND)
            cpu_work_on_matrices(warp, &warp->program->code.items[kind & ~ALIGNED_KIND], lanes);
        else
            exchange_values(warp, lanes);
    }
    struct machine_barrier barrier;
    struct machine_barriers *barriers = &warp->block->barriers;
    for (uint32_t before = barriers->in_use; machine_barriers_take(barriers, &barrier); before = barriers->in_use) {
        FOR_EACH_LANE (index, barrier.waiting)
            release(warp->block->warps[index], &barrier);
        const struct stepper_observer *observer = observer_of(warp);
        if (observer->release)
            observer->release(observer->user, barrier.waiting, first_lane(before & ~barriers->in_use));
    }
}

/* A barrier's kind of meeting is its number. Any other's comes from the qualifiers that partners must share. */
static uint32_t kind_of(const struct ir_opcode *opcode)
{
    _Static_assert(IR_OP_ELECT + 1 < ALIGNED_KIND >> 24, "the op must stay clear of the mark");
    return (uint32_t)(opcode->op + 1) << 24 | (uint32_t)opcode->choice[IR_GROUP_MODE] << 16 |
           (uint32_t)opcode->choice[IR_GROUP_OPERATION] << 8 | opcode->type;
}

const struct cpu_instruction *cpu_run_meeting(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                              uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    uint64_t values[WARP_SIZE];
    if (is_block_barrier(opcode)) {
        cpu_gather(warp, &operands[destination_count(opcode)], 32, values);
        FOR_EACH_LANE (lane, lanes) {
            if (values[lane] >= MACHINE_BARRIER_COUNT)
                return cpu_fault(warp, instruction, lane, "there is no barrier %u; they are numbered 0 to 15",
                                 (uint32_t)values[lane]);
            machine_warp_join(&warp->lanes, lane, (uint32_t)values[lane], ALL_LANES);
        }
    } else if (cpu_is_matrix_op(opcode->op)) {
        FOR_EACH_LANE (lane, lanes)
            machine_warp_join(&warp->lanes, lane, ALIGNED_KIND | cpu_pc(warp, instruction), ALL_LANES);
    } else {
        struct cpu_operand active = {.kind = CPU_OPERAND_IMMEDIATE, .value = lanes};
        cpu_gather(warp, opcode->properties & IR_UNSYNCED ? &active : &operands[ir_members_operand(opcode)], 32,
                   values);
        FOR_EACH_LANE (lane, lanes) {
            if (!(values[lane] >> lane & 1))
                return cpu_fault(warp, instruction, lane,
                                 "the member mask 0x%08x of %s leaves out the thread that runs it",
                                 (uint32_t)values[lane], opcode->spelling);
            machine_warp_join(&warp->lanes, lane, kind_of(opcode), (uint32_t)values[lane]);
        }
    }
    machine_warp_move(&warp->lanes, lanes, cpu_pc(warp, instruction));
    const struct cpu_instruction *leave = cpu_leave_after(warp, instruction, warp->running & ~lanes);
    cpu_settle(warp);
    return leave;
}
