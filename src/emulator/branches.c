/* Branches, calls, exits and block barriers. */
#include "emulator/values.h"

#include <inttypes.h>

enum { RETURN_ADDRESS = 20 };

const struct op *emulator_code_at(struct warp *warp, const struct op *op, unsigned lane, uint64_t address)
{
    const struct emulator_module *module = warp->module;
    uint64_t index = (address - CODE_START) / SASS_WORD_SIZE;
    if (address % SASS_WORD_SIZE || index >= module->code_count || !module->code[index].run ||
        module->functions[module->code[index].function].rows > warp->launch->kernel->rows)
        return emulator_fault(warp, op, lane, "a jump to 0x%" PRIx64 ", where the kernel has no instruction", address);
    return &module->code[index];
}

/* ---- Branches ---- */

/* The smaller side of a split runs first. */
static const struct op *jump_to(struct warp *warp, const struct op *op, uint32_t taken, uint64_t address)
{
    const struct op *target = emulator_code_at(warp, op, first_lane(taken), address);
    uint32_t staying = warp->active & ~taken;
    warp->budget -= target && target <= op;
    if (!target || !staying)
        return target;
    bool jumpers_first = __builtin_popcount(taken) < __builtin_popcount(staying);
    emulator_set_aside(warp, jumpers_first ? (struct path){.op = op + 1, .lanes = staying}
                                           : (struct path){.op = target, .lanes = taken});
    return jumpers_first ? target : op + 1;
}

static const struct op *jump(struct warp *warp, const struct op *op, uint32_t taken)
{
    return taken ? jump_to(warp, op, taken, op->target) : op + 1;
}

static const struct op *run_branch(struct warp *warp, const struct op *op, uint32_t lanes)
{
    return jump(warp, op, lanes_taking(warp, op, lanes));
}

/* With .U the active lanes stay together, and go if all of them would, or with .ANY if one would. */
static const struct op *run_uniform_branch(struct warp *warp, const struct op *op, uint32_t lanes)
{
    lanes = lanes_taking(warp, op, lanes);
    bool goes = ir_has(&op->variant->opcode, IR_MOD_ANY) ? lanes != 0 : lanes == warp->active;
    return jump(warp, op, goes ? warp->active : 0);
}

/* .DIV goes if some living thread is absent, and .CONV if none is. With a mask, the active lanes stay together. */
static const struct op *run_branch_on_presence(struct warp *warp, const struct op *op, uint32_t lanes)
{
    if (!(lanes = lanes_taking(warp, op, lanes)))
        return op + 1;
    uint32_t wanted = op->source_count ? warp->rows[op->sources[0].row][0] : ALL_LANES;
    bool absent = wanted & warp->alive & ~lanes;
    return jump(warp, op, absent != has_trait(op->variant, TRAIT_DIV) ? 0 : op->source_count ? warp->active : lanes);
}

static uint64_t pair_in(const struct warp *warp, unsigned row, unsigned lane)
{
    return (uint64_t)warp->rows[row + 1][lane] << 32 | warp->rows[row][lane];
}

/* The driver's functions run at once, and return to the address in R20 and R21. */
static bool call_services(struct warp *warp, const struct op *op, uint32_t *callers_left, uint64_t addresses[WARP_SIZE])
{
    for (unsigned service = MACHINE_SERVICE_NONE + 1; service < MACHINE_SERVICE_COUNT; service++) {
        uint32_t callers = 0;
        FOR_EACH_LANE (lane, *callers_left)
            callers |= lane_bit_if(addresses[lane] == SERVICE_START + (uint64_t)service * SASS_WORD_SIZE, lane);
        if (callers && !emulator_serve(warp, op, callers, (enum machine_service)service))
            return false;
        FOR_EACH_LANE (lane, callers)
            addresses[lane] = pair_in(warp, ROW_GENERAL + RETURN_ADDRESS, lane);
        *callers_left &= ~callers;
    }
    return true;
}

static bool track_calls(struct warp *warp, const struct op *op, uint32_t entering, uint32_t returning)
{
    FOR_EACH_LANE (lane, returning)
        warp->calls[lane].count -= warp->calls[lane].count > 0;
    FOR_EACH_LANE (lane, entering)
        if (!ARRAY_PUSH(&warp->calls[lane], op))
            return false;
    return true;
}

/* CALL, RET and BRX go to a base plus a register, if they name one. */
static const struct op *run_computed_jump(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    if (!(lanes = lanes_taking(warp, op, lanes)))
        return op + 1;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    enum ir_op kind = op->variant->opcode.op;
    uint64_t addresses[WARP_SIZE];
    FOR_EACH_LANE (lane, lanes)
        addresses[lane] = op->target + source_of(&values, 0, lane);
    uint32_t entering = kind == IR_OP_CALL ? lanes : 0;
    if (ir_has(&op->variant->opcode, IR_MOD_ABS) && !call_services(warp, op, &entering, addresses))
        return NULL;
    if (warp->worker->stepper && !track_calls(warp, op, entering, kind == IR_OP_RET ? lanes : 0))
        return emulator_fault_memory(warp);
    uint32_t others = 0;
    FOR_EACH_LANE (lane, lanes)
        others |= lane_bit_if(addresses[lane] != addresses[first_lane(lanes)], lane);
    if (!others)
        return jump_to(warp, op, lanes, addresses[first_lane(lanes)]);
    const struct op *next[WARP_SIZE];
    FOR_EACH_LANE (lane, warp->active)
        if (!(next[lane] = lanes >> lane & 1 ? emulator_code_at(warp, op, lane, addresses[lane]) : op + 1))
            return NULL;
    warp->budget--;
    return emulator_part(warp, next, warp->active);
}

static const struct op *run_own_address(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values = {.lanes = lanes};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        set_result(&values, lane, op->variant->amount ? op->target : code_address(warp->module, op));
    emulator_scatter(warp, op, &values);
    return op + 1;
}

static const struct op *run_trap(struct warp *warp, const struct op *op, uint32_t lanes)
{
    return emulator_fault(warp, op, first_lane(lanes), "the kernel executed a trap");
}

/* ---- Block barriers and exits ---- */

static void release_warps(const struct warp *last)
{
    struct machine_block *block = last->block;
    struct machine_barrier barrier;
    for (uint32_t in_use = block->barriers.in_use; machine_barriers_take(&block->barriers, &barrier);
         in_use = block->barriers.in_use) {
        OBSERVE(last, release, barrier.waiting, first_lane(in_use ^ block->barriers.in_use));
        FOR_EACH_LANE (index, barrier.waiting) {
            struct warp *warp = block->warps[index];
            warp->held = false;
            warp->bar_voters = barrier.voters;
            warp->bar_votes = barrier.votes;
        }
    }
}

/* Any part of a warp arrives for all of it, so a second part would count as another warp. */
static const struct op *run_barrier(struct warp *warp, const struct op *op, uint32_t lanes)
{
    unsigned lane = first_lane(lanes);
    bool rejoined = lanes == warp->alive && lanes & ~warp->bar_absent;
    if (lanes & warp->bar_absent && !rejoined)
        return emulator_fault(warp, op, lane, "lanes 0x%08x reach a barrier apart from the rest of their warp", lanes);
    struct values values;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    /* One register holds both the number and the count. */
    bool packed = op->source_count == 2 && op->sources[0].kind == SOURCE_ROW && op->sources[1].kind == SOURCE_ROW;
    uint32_t threads = values.low[1][lane] >> 16 * packed & 0xfff;
    if (threads % WARP_SIZE)
        return emulator_fault(warp, op, lane, "a barrier's count of %u threads is not a multiple of 32", threads);
    warp->bar = op;
    warp->bar_number = values.low[0][lane] % MACHINE_BARRIER_COUNT;
    warp->bar_absent = warp->alive & ~lanes;
    uint32_t declared = warp->launch->kernel->function->source->barriers;
    if (warp->bar_number >= declared)
        return emulator_fault(warp, op, lane, "barrier %u is used, but the kernel declares only %u", warp->bar_number,
                              declared);
    OBSERVE(warp, arrive, warp->index, warp->bar_number);
    warp->held = !has_trait(op->variant, TRAIT_ARV);
    machine_barriers_arrive(&warp->block->barriers,
                            (struct machine_arrival){warp->bar_number, warp->index, threads, warp->held,
                                                     (uint32_t)__builtin_popcount(lanes),
                                                     (uint32_t)__builtin_popcount(lanes & values.inputs[0])});
    release_warps(warp);
    warp->next = op + 1;
    return warp->held ? NULL : op + 1;
}

static const struct op *run_exit(struct warp *warp, const struct op *op, uint32_t lanes)
{
    lanes = lanes_taking(warp, op, lanes);
    warp->alive &= ~lanes;
    warp->active &= ~lanes;
    if (!warp->alive) {
        warp->block->barriers.alive &= ~(1U << warp->index);
        release_warps(warp);
    }
    return emulator_after_exit(warp, op, lanes);
}

/* ---- Decoding ---- */

static REFINER(as_branch)
{
    if (has_trait(variant, TRAIT_DIV) || has_trait(variant, TRAIT_CONV))
        variant->run = run_branch_on_presence;
    else if (has_trait(variant, TRAIT_U))
        variant->run = run_uniform_branch;
    return true;
}

static REFINER(as_computed_jump)
{
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        enum sass_operand_kind kind = instruction->operands[i].kind;
        variant->wide_sources |= kind == SASS_REGISTER || kind == SASS_UNIFORM || kind == SASS_CONSTANT;
    }
    return true;
}

/* `amount` says whether it names a place. */
static REFINER(as_own_address)
{
    variant->amount = (int8_t)(instruction->operand_count == 2);
    return true;
}

static REFINER(with_one_barrier)
{
    return (instruction->operands[0].kind == SASS_BARRIER) != (instruction->operands[1].kind == SASS_BARRIER);
}

/* No PTX instruction is like these, but their predicates are all inputs, as any control instruction's are. */
#define CONTROL IR_OP_BRKPT

const struct mnemonic emulator_branches[] = {
    {"BRA", run_branch, NULL, IR_OP_BRA, IR_NONE, NULL, as_branch},
    {"BRX BRXU", run_computed_jump, NULL, IR_OP_BRX, IR_NONE, NULL, as_computed_jump},
    {"CALL", run_computed_jump, NULL, IR_OP_CALL, IR_NONE, NULL, as_computed_jump},
    {"RET", run_computed_jump, NULL, IR_OP_RET, IR_NONE, NULL, as_computed_jump},
    {"LEPC", run_own_address, NULL, IR_OP_MOV, IR_B64, NULL, as_own_address},
    {"EXIT", run_exit, NULL, IR_OP_EXIT, IR_NONE, "KEEPREFCOUNT PREEMPTED", NULL},
    {"BPT", run_trap, NULL, IR_OP_TRAP, IR_NONE, NULL, NULL},
    {"BAR", run_barrier, NULL, IR_OP_BAR, IR_NONE, "SCAN", NULL},
    {"BSSY", emulator_run_bssy, NULL, CONTROL, IR_NONE, NULL, NULL},
    {"BSYNC", emulator_run_bsync, NULL, CONTROL, IR_NONE, NULL, NULL},
    {"BREAK", emulator_run_break, NULL, CONTROL, IR_NONE, NULL, NULL},
    {"BMOV", emulator_run_bmov, NULL, IR_OP_MOV, IR_B32, "PQUAD", with_one_barrier},
    {"YIELD", emulator_run_yield, NULL, CONTROL, IR_NONE, NULL, NULL},
    {"NANOSLEEP", emulator_run_yield, NULL, IR_OP_NANOSLEEP, IR_NONE, "CLEAR", NULL},
    {"WARPSYNC", emulator_run_warpsync, NULL, CONTROL, IR_NONE, NULL, NULL},
    {"ENDCOLLECTIVE", emulator_run_end_collective, NULL, CONTROL, IR_NONE, NULL, NULL},
    {0},
};
