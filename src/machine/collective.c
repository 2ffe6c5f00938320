#include "machine/collective.h"

static void give_all(uint64_t results[WARP_SIZE], uint64_t value)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        results[lane] = value;
}

static uint32_t lanes_holding(const uint64_t values[WARP_SIZE], uint64_t value, uint32_t lanes)
{
    uint32_t holding = 0;
    FOR_EACH_LANE (lane, lanes)
        holding |= (uint32_t)(values[lane] == value) << lane;
    return holding;
}

/* Negative when out of range. */
static int shuffle_source(enum ir_modifier mode, int lane, uint64_t b, uint64_t c)
{
    int step = (int)(b & 31), segment = (int)(c >> 8 & 31);
    int bound = (lane & segment) | ((int)(c & 31) & ~segment), source;
    switch (mode) {
    case IR_MOD_UP: return lane - step >= bound ? lane - step : -1;
    case IR_MOD_DOWN: source = lane + step; break;
    case IR_MOD_BFLY: source = lane ^ step; break;
    default: source = (lane & segment) | (step & ~segment); break;
    }
    return source <= bound ? source : -1;
}

static void shuffle(enum ir_modifier mode, uint32_t lanes, struct machine_exchange *exchange)
{
    FOR_EACH_LANE (lane, lanes) {
        int source = shuffle_source(mode, (int)lane, exchange->sources[1][lane], exchange->sources[2][lane]);
        /* Reading a thread that takes no part is undefined, and gives zero here. */
        unsigned from = source < 0 ? lane : (unsigned)source;
        exchange->results[0][lane] = lanes >> from & 1 ? exchange->sources[0][from] : 0;
        exchange->results[1][lane] = source >= 0;
    }
}

static uint32_t vote(enum ir_modifier mode, uint32_t lanes, uint32_t ballot)
{
    switch (mode) {
    case IR_MOD_ALL: return ballot == lanes;
    case IR_MOD_ANY: return ballot != 0;
    case IR_MOD_UNI: return ballot == lanes || ballot == 0;
    default: return ballot;
    }
}

static void match(enum ir_modifier mode, uint32_t lanes, struct machine_exchange *exchange)
{
    for (uint32_t left = lanes; left;) {
        uint32_t alike = lanes_holding(exchange->sources[0], exchange->sources[0][first_lane(left)], left);
        FOR_EACH_LANE (lane, alike) {
            exchange->results[0][lane] = mode == IR_MOD_ANY || alike == lanes ? alike : 0;
            exchange->results[1][lane] = alike == lanes;
        }
        left &= ~alike;
    }
}

static uint32_t combine(const struct ir_opcode *opcode, uint32_t a, uint32_t b)
{
    bool less = opcode->type == IR_S32 ? (int32_t)a < (int32_t)b : a < b;
    switch (opcode->choice[IR_GROUP_OPERATION]) {
    case IR_MOD_AND: return a & b;
    case IR_MOD_OR: return a | b;
    case IR_MOD_XOR: return a ^ b;
    case IR_MOD_MIN: return less ? a : b;
    case IR_MOD_MAX: return less ? b : a;
    default: return a + b;
    }
}

static uint32_t reduce(const struct ir_opcode *opcode, uint32_t lanes, const uint64_t values[WARP_SIZE])
{
    uint32_t total = (uint32_t)values[first_lane(lanes)];
    FOR_EACH_LANE (lane, lanes & (lanes - 1))
        total = combine(opcode, total, (uint32_t)values[lane]);
    return total;
}

void machine_collective(const struct ir_opcode *opcode, uint32_t lanes, struct machine_exchange *exchange)
{
    enum ir_modifier mode = opcode->choice[IR_GROUP_MODE];
    switch (opcode->op) {
    case IR_OP_SHFL: shuffle(mode, lanes, exchange); break;
    case IR_OP_VOTE:
        give_all(exchange->results[0], vote(mode, lanes, lanes_holding(exchange->sources[0], 1, lanes)));
        break;
    case IR_OP_MATCH: match(mode, lanes, exchange); break;
    case IR_OP_REDUX: give_all(exchange->results[0], reduce(opcode, lanes, exchange->sources[0])); break;
    case IR_OP_ELECT:
        give_all(exchange->results[0], first_lane(lanes));
        give_all(exchange->results[1], false);
        exchange->results[1][first_lane(lanes)] = true;
        break;
    default: break;
    }
}
