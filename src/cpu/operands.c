/* Reading and writing operands of any kind, a row at a time. */
#include "base/clock.h"
#include "cpu/state.h"

static void gather_thread_ids(const struct cpu_warp *warp, unsigned dimension, uint64_t values[WARP_SIZE])
{
    const uint32_t *size = warp->worker->base.launch->block;
    uint32_t id[3];
    machine_thread_id(warp->worker->base.launch, warp->index * WARP_SIZE, id);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        values[lane] = id[dimension];
        for (unsigned i = 0; i < 3 && ++id[i] == size[i]; i++)
            id[i] = 0;
    }
}

enum { NANOSECONDS_PER_STEP = 10 };

/* The simulated clock ticks once a nanosecond. */
static uint64_t read_time(struct cpu_warp *warp, clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    cpu_poll(warp, MACHINE_POLL_CLOCK);
    if (warp->worker->stepper)
        return warp->worker->stepper->clock * NANOSECONDS_PER_STEP;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t read_uniform_special(struct cpu_warp *warp, enum ir_special special)
{
    const struct cpu_launch *launch = cpu_launch_of(warp->worker);
    switch (special) {
    case IR_SPECIAL_NTID_X ... IR_SPECIAL_NTID_Z: return launch->base.block[special - IR_SPECIAL_NTID_X];
    case IR_SPECIAL_CTAID_X ... IR_SPECIAL_CTAID_Z: return warp->block->id[special - IR_SPECIAL_CTAID_X];
    case IR_SPECIAL_NCTAID_X ... IR_SPECIAL_NCTAID_Z: return launch->base.grid[special - IR_SPECIAL_NCTAID_X];
    case IR_SPECIAL_WARPID: return warp->index;
    case IR_SPECIAL_NWARPID: return 2ULL * MACHINE_MAX_WARPS;
    case IR_SPECIAL_SMID: return warp->worker->base.index;
    case IR_SPECIAL_NSMID: return warp->program->device->host_threads;
    case IR_SPECIAL_GRIDID: return launch->base.id;
    case IR_SPECIAL_CLOCK:
    case IR_SPECIAL_CLOCK64: return read_time(warp, CLOCK_MONOTONIC);
    case IR_SPECIAL_CLOCK_HI: return read_time(warp, CLOCK_MONOTONIC) >> 32;
    case IR_SPECIAL_GLOBALTIMER:
    case IR_SPECIAL_GLOBALTIMER_LO: return read_time(warp, CLOCK_REALTIME);
    case IR_SPECIAL_GLOBALTIMER_HI: return read_time(warp, CLOCK_REALTIME) >> 32;
    default: return launch->dynamic_shared_bytes;
    }
}

static uint32_t read_lane_special(enum ir_special special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    switch (special) {
    case IR_SPECIAL_LANEMASK_EQ: return own;
    case IR_SPECIAL_LANEMASK_LE: return below | own;
    case IR_SPECIAL_LANEMASK_LT: return below;
    case IR_SPECIAL_LANEMASK_GE: return ~below;
    case IR_SPECIAL_LANEMASK_GT: return ~(below | own);
    default: return lane;
    }
}

static void fill(uint64_t values[WARP_SIZE], uint64_t value)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        values[lane] = value;
}

static void gather_special(struct cpu_warp *warp, enum ir_special special, uint64_t values[WARP_SIZE])
{
    switch (special) {
    case IR_SPECIAL_TID_X ... IR_SPECIAL_TID_Z: gather_thread_ids(warp, special - IR_SPECIAL_TID_X, values); break;
    case IR_SPECIAL_LANEID:
    case IR_SPECIAL_LANEMASK_EQ ... IR_SPECIAL_LANEMASK_GT:
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = read_lane_special(special, lane);
        break;
    default: fill(values, read_uniform_special(warp, special)); break;
    }
}

void cpu_gather(struct cpu_warp *warp, const struct cpu_operand *operand, unsigned bits, uint64_t values[WARP_SIZE])
{
    uint64_t mask = cpu_mask_of(bits), addend = operand->value;
    switch (operand->kind) {
    case CPU_OPERAND_NARROW: {
        const uint32_t *row = (const uint32_t *)(warp->registers + operand->index);
        uint32_t flip = operand->negated;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = ((row[lane] ^ flip) + addend) & mask;
        break;
    }
    case CPU_OPERAND_WIDE: {
        const uint64_t *row = (const uint64_t *)(warp->registers + operand->index);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = (row[lane] + addend) & mask;
        break;
    }
    case CPU_OPERAND_FRAME:
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = (IR_LOCAL_START + warp->threads[lane].frame + addend) & mask;
        break;
    case CPU_OPERAND_SPECIAL:
        gather_special(warp, operand->index, values);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] &= mask;
        break;
    default: fill(values, addend & mask); break;
    }
}

void cpu_scatter(struct cpu_warp *warp, const struct cpu_operand *operand, enum ir_type type, uint32_t lanes,
                 const uint64_t values[WARP_SIZE])
{
    /* Flipping the sign bit and then taking it away extends it. */
    uint64_t sign = ir_is_signed(type) ? 1ULL << (ir_types[type].bits - 1) : 0;
    if (operand->kind == CPU_OPERAND_WIDE) {
        uint64_t *row = (uint64_t *)(warp->registers + operand->index);
        for (unsigned lane = 0; lanes == ALL_LANES && lane < WARP_SIZE; lane++)
            row[lane] = (values[lane] ^ sign) - sign;
        FOR_EACH_LANE (lane, lanes == ALL_LANES ? 0 : lanes)
            row[lane] = (values[lane] ^ sign) - sign;
    } else if (operand->kind == CPU_OPERAND_NARROW) {
        uint32_t *row = (uint32_t *)(warp->registers + operand->index), mask = (uint32_t)cpu_mask_of(operand->bits);
        for (unsigned lane = 0; lanes == ALL_LANES && lane < WARP_SIZE; lane++)
            row[lane] = (uint32_t)((values[lane] ^ sign) - sign) & mask;
        FOR_EACH_LANE (lane, lanes == ALL_LANES ? 0 : lanes)
            row[lane] = (uint32_t)((values[lane] ^ sign) - sign) & mask;
    }
}
