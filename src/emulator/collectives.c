/* What the active threads of a warp compute together. None of these waits for other threads. */
#include "emulator/values.h"
#include "machine/collective.h"

static void exchange(const struct op *op, struct values *values)
{
    struct machine_exchange shared;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        for (unsigned i = 0; i < 3; i++)
            shared.sources[i][lane] = source_of(values, i, lane);
        shared.results[1][lane] = false;
    }
    machine_collective(&op->variant->opcode, values->lanes, &shared);
    FOR_EACH_LANE (lane, values->lanes) {
        values->result[0][lane] = (uint32_t)shared.results[0][lane];
        values->outputs[0] |= lane_bit_if(shared.results[1][lane], lane);
    }
}

static void vote(const struct op *op, struct values *values)
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    uint32_t ballot = values->inputs[0] & values->lanes;
    bool all = ballot == values->lanes;
    bool carried = ir_has(opcode, IR_MOD_ALL) ? all : ir_has(opcode, IR_MOD_ANY) ? ballot != 0 : all || !ballot;
    fill_row(values->result[0], ballot);
    values->outputs[0] = carried ? ALL_LANES : 0;
}

/* The candidates are those where a predicate holds, or those of a mask. */
static void elect(const struct op *op, struct values *values)
{
    uint32_t candidates = values->lanes & (op->input_count ? values->inputs[0] : values->low[0][0]);
    fill_row(values->result[0], candidates ? first_lane(candidates) : 0);
    values->outputs[0] = candidates & -candidates;
}

static const struct op *run_barrier_result(struct warp *warp, const struct op *op, uint32_t lanes)
{
    if (!warp->bar)
        return emulator_fault(warp, op, first_lane(lanes), "no BAR.RED has given a result yet");
    const struct ir_opcode *opcode = &warp->bar->variant->opcode;
    bool carried = ir_has(opcode, IR_MOD_AND) ? warp->bar_votes == warp->bar_voters : warp->bar_votes != 0;
    struct values values;
    values.lanes = lanes;
    values.outputs[0] = values.outputs[1] = carried ? ALL_LANES : 0;
    fill_row(values.result[0], ir_has(opcode, IR_MOD_POPC) ? warp->bar_votes : values.outputs[0]);
    emulator_scatter(warp, op, &values);
    return op + 1;
}

static REFINER(as_match)
{
    variant->wide_sources = written[0] == IR_U64;
    return true;
}

static REFINER(as_reduction)
{
    if (!variant->opcode.choice[IR_GROUP_OPERATION])
        emulator_add_modifier(variant, IR_MOD_AND);
    return true;
}

static REFINER(as_barrier_result)
{
    return sass_has_modifier(instruction, "RESULT");
}

#define VALUE emulator_run_value

const struct mnemonic emulator_collectives[] = {
    {"SHFL", VALUE, exchange, IR_OP_SHFL, IR_B32, NULL, NULL},
    {"MATCH", VALUE, exchange, IR_OP_MATCH, IR_B32, NULL, as_match},
    {"REDUX", VALUE, exchange, IR_OP_REDUX, IR_U32, NULL, as_reduction},
    {"VOTE VOTEU", VALUE, vote, IR_OP_VOTE, IR_B32, NULL, NULL},
    {"ELECT", VALUE, elect, IR_OP_ELECT, IR_B32, NULL, NULL},
    {"B2R", run_barrier_result, NULL, IR_OP_MOV, IR_B32, NULL, as_barrier_result},
    {0},
};
