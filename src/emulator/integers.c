/* Integer arithmetic, logic and moves. */
#include "base/numbers.h"
#include "emulator/values.h"

/* ---- Sums and products ---- */

static uint32_t increments(const struct op *op)
{
    return op->sources[0].increment + op->sources[1].increment + op->sources[2].increment;
}

static inline uint32_t truth(uint32_t lanes, unsigned lane)
{
    return lane_mask(lanes, lane) & 1;
}

static bool carries(const struct op *op)
{
    return op->input_count || op->outputs[0] != PREDICATE_SINK || op->outputs[1] != PREDICATE_SINK;
}

FAST_ARITHMETIC(add_three, "avx2")
{
    uint32_t extra = increments(op), first = 0, second = 0;
    if (!carries(op)) {
        EVERY_LANE(values, values->result[0][lane] = a + b + c + extra);
        return;
    }
    EVERY_LANE(values, {
        uint64_t sum = (uint64_t)a + b + c + (extra + truth(values->inputs[0], lane) + truth(values->inputs[1], lane));
        uint32_t carry = (uint32_t)(sum >> 32);
        values->result[0][lane] = (uint32_t)sum;
        first |= lane_bit_if(carry >= 1, lane);
        second |= lane_bit_if(carry >= 2, lane);
    });
    values->outputs[0] = first;
    values->outputs[1] = second;
}

FAST_ARITHMETIC(multiply_add, "avx2")
{
    uint32_t extra = op->sources[2].increment;
    EVERY_LANE(values, values->result[0][lane] = a * b + c + extra + truth(values->inputs[0], lane));
}

/* .WIDE and .HI, which both add 64 bits. */
FAST_ARITHMETIC(multiply_add_wide, "avx2")
{
    bool high = ir_has(&op->variant->opcode, IR_MOD_HI), signs = ir_is_signed(op->variant->opcode.type);
    uint32_t extra = op->sources[2].increment, carry = 0;
    EVERY_LANE(values, {
        uint64_t product = signs ? (uint64_t)((int64_t)(int32_t)a * (int32_t)b) : (uint64_t)a * b;
        uint64_t partial = product + source_of(values, 2, lane),
                 sum = partial + (extra + truth(values->inputs[0], lane));
        set_result(values, lane, sum >> 32 * high);
        carry |= lane_bit_if((partial < product) | (sum < partial), lane);
    });
    values->outputs[0] = carry;
}

/* A sign on the first source applies after the shift. */
FAST_ARITHMETIC(shift_add, "avx2")
{
    unsigned count = op->sources[op->source_count - 1].value & 31;
    unsigned down = ir_has(&op->variant->opcode, IR_MOD_HI) ? 32 : 0;
    uint32_t flip = op->sources[0].flip, extra = increments(op), carry = 0;
    bool extends = has_trait(op->variant, TRAIT_SX32);
    EVERY_LANE(values, {
        uint32_t above = extends ? (uint32_t)((int32_t)(a ^ flip) >> 31) : c;
        uint32_t shifted = (uint32_t)(((uint64_t)above << 32 | (a ^ flip)) << count >> down) ^ flip;
        uint64_t sum = (uint64_t)shifted + b + (extra + truth(values->inputs[0], lane));
        values->result[0][lane] = (uint32_t)sum;
        carry |= lane_bit_if(sum >> 32, lane);
    });
    values->outputs[0] = carry;
}

static uint32_t element_sum(const struct op *op, uint32_t a, uint32_t b)
{
    uint32_t extra = op->sources[0].increment + op->sources[1].increment;
    if (ir_types[op->variant->opcode.type].elements == 1)
        return a + b + extra;
    return ((a + b + extra) & 0xffff) | ((a >> 16) + (b >> 16) + extra) << 16;
}

static void add_elements(const struct op *op, struct values *restrict values)
{
    EVERY_LANE(values, values->result[0][lane] = element_sum(op, a, b));
}

ROW_ARITHMETIC(absolute, (int32_t)a < 0 ? -a : a)

/* ---- Comparisons ---- */

/* With .EX these are the high words, and where they are equal the second input has the answer. */
FAST_ARITHMETIC(compare, "avx2")
{
    const struct variant *variant = op->variant;
    uint32_t bias = ir_is_signed(variant->opcode.type) ? 0 : 0x80000000, less = 0, equal = 0;
    EVERY_LANE(values, {
        less |= lane_bit_if((int32_t)(a ^ bias) < (int32_t)(b ^ bias), lane);
        equal |= lane_bit_if(a == b, lane);
    });
    bool chained = has_trait(variant, TRAIT_EX) && variant->holds_for &&
                   variant->holds_for != (LESS | EQUAL | GREATER | UNORDERED);
    uint32_t if_equal = chained ? values->inputs[1] : variant->holds_for & EQUAL ? ALL_LANES : 0;
    set_predicates(variant, values,
                   (variant->holds_for & LESS ? less : 0) | (variant->holds_for & GREATER ? ~(less | equal) : 0) |
                       (equal & if_equal));
}

static uint32_t extremum(const struct variant *variant, bool minimum, uint32_t a, uint32_t b)
{
    enum ir_type type = variant->opcode.type;
    uint32_t result = 0;
    for (unsigned i = 0; i < ir_types[type].elements; i++) {
        int64_t x = (int64_t)number(type, element(type, a, i)), y = (int64_t)number(type, element(type, b, i));
        int64_t chosen = (x < y) == minimum ? x : y;
        if (chosen > 0 || !ir_has(&variant->opcode, IR_MOD_RELU))
            result |= (uint32_t)low_bits((uint64_t)chosen, element_bits(type)) << i * element_bits(type);
    }
    return result;
}

/* The predicate chooses the minimum. */
static void choose_extremum(const struct op *op, struct values *restrict values)
{
    EVERY_LANE(values, {
        bool minimum = truth(values->inputs[0], lane);
        uint32_t first = extremum(op->variant, minimum, a, b);
        values->result[0][lane] = op->source_count == 2 ? first : extremum(op->variant, minimum, first, c);
    });
}

static void add_and_choose(const struct op *op, struct values *restrict values)
{
    EVERY_LANE(values, values->result[0][lane] =
                           extremum(op->variant, truth(values->inputs[0], lane), element_sum(op, a, b), c));
}

ROW_ARITHMETIC(select_source, b ^ ((a ^ b) & lane_mask(values->inputs[0], lane)))

/* ---- Logic and bits ---- */

static inline uint32_t looked_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result = 0;
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; row++)
        result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

FAST_ARITHMETIC(look_up, "avx2")
{
    uint32_t table = (uint32_t)op->sources[3].value;
    EVERY_LANE(values, values->result[0][lane] = looked_up(table, a, b, c));
    if (op->outputs[0] == PREDICATE_SINK)
        return;
    uint32_t tests = ~machine_lanes_with(values->result[0], 0, ALL_LANES);
    values->outputs[0] = has_trait(op->variant, TRAIT_PAND) ? tests & values->inputs[0] : tests | values->inputs[0];
}

/* Of three predicates, or of the signs of three sources. The last source has a table for each result. */
static void look_up_predicates(const struct op *op, struct values *restrict values)
{
    uint32_t tables = (uint32_t)op->sources[op->source_count - 1].value, *inputs = values->inputs;
    for (unsigned i = 0; i < MAX_INPUTS && !op->input_count; i++)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            inputs[i] |= lane_bit_if(values->low[i][lane] >> 31, lane);
    values->outputs[0] = looked_up(tables >> 16, inputs[0], inputs[1], inputs[2]);
    values->outputs[1] = looked_up(tables, inputs[0], inputs[1], inputs[2]);
}

/* Shifts the 64 bits of c and a by b. */
FAST_ARITHMETIC(funnel_shift, "avx2")
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    uint32_t bits = ir_types[opcode->type].bits, mask = ir_has(opcode, IR_MOD_WRAP) ? bits - 1 : UINT32_MAX;
    unsigned down = ir_has(opcode, IR_MOD_HI) ? 32 : 0;
    bool left = ir_has(opcode, IR_MOD_L), signs = ir_is_signed(opcode->type);
    EVERY_LANE(values, {
        uint32_t count = MIN(b & mask, bits), half = count / 2;
        uint64_t pair = (uint64_t)c << 32 | a, sign = signs ? -(pair >> 63) : 0;
        uint64_t shifted = left ? pair << half << (count - half) : ((pair ^ sign) >> half >> (count - half)) ^ sign;
        values->result[0][lane] = (uint32_t)(shifted >> down);
    });
}

LANE_ARITHMETIC(dot_product, ptx_result(variant, a, b, c + op->sources[2].increment))
LANE_ARITHMETIC(permute, ptx_result(variant, a, c, b))

static void find_leading_one(const struct op *op, struct values *restrict values)
{
    emulator_as_ptx(op, values);
    FOR_EACH_LANE (lane, values->lanes)
        values->outputs[0] |= lane_bit_if(values->result[0][lane] != UINT32_MAX, lane);
}

ROW_ARITHMETIC(move, a)

/* The first active lane gives the value, and the predicate says where it differs. */
static void move_to_uniform(const struct op *op, struct values *restrict values)
{
    move(op, values);
    values->outputs[0] = ~machine_lanes_with(values->low[0], values->low[0][first_lane(values->lanes)], ALL_LANES);
}

/* ---- Predicates as bits ---- */

static const struct op *run_pack_predicates(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    const uint32_t *predicates = &warp->predicates[op->uniform ? PREDICATE_UNIFORM : 0];
    unsigned shift = 8U * (unsigned)op->variant->amount;
    EVERY_LANE(&values, {
        uint32_t byte = 0, mask = (b & 0xff) << shift;
        for (unsigned i = 0; i < SASS_PT; i++)
            byte |= truth(predicates[i], lane) << i;
        values.result[0][lane] = (a & ~mask) | (byte << shift & mask);
    });
    emulator_scatter(warp, op, &values);
    return op + 1;
}

static const struct op *run_unpack_predicates(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    bool uniform = op->guard.predicate >= PREDICATE_UNIFORM;
    for (unsigned i = 0; i < SASS_PT; i++) {
        uint32_t truths = 0, chosen = op->source_count == 1 ? ALL_LANES : 0;
        EVERY_LANE(&values, {
            truths |= lane_bit_if(a >> i & 1, lane);
            chosen |= lane_bit_if(b >> i & 1, lane);
        });
        write_predicate(warp, uniform ? PREDICATE_UNIFORM + i : i, uniform ? chosen : chosen & lanes, truths);
    }
    return op + 1;
}

/* ---- Decoding ---- */

static REFINER(as_product)
{
    if (ir_has(&variant->opcode, IR_MOD_WIDE) || ir_has(&variant->opcode, IR_MOD_HI)) {
        variant->arithmetic = multiply_add_wide;
        variant->wide_sources = 1 << 2;
    }
    return true;
}

static REFINER(as_dot_product)
{
    variant->opcode.op = sass_has_modifier(instruction, "2A") ? IR_OP_DP2A : IR_OP_DP4A;
    variant->opcode.type = ir_is_signed(written[0]) ? IR_S32 : IR_U32;
    return true;
}

static REFINER(clamping)
{
    if (!ir_has(&variant->opcode, IR_MOD_WRAP))
        emulator_add_modifier(variant, IR_MOD_CLAMP);
    return true;
}

static REFINER(with_byte)
{
    static const char *const bytes[] = {"B1", "B2", "B3"};
    for (unsigned i = 0; i < COUNT_OF(bytes); i++)
        if (sass_has_modifier(instruction, bytes[i]))
            variant->amount = (int8_t)(i + 1);
    return true;
}

/* MOV's mask of quad lanes, UR2UP's mask, and VABSDIFF's predicate are not modelled. */
static REFINER(in_shortest_form)
{
    return instruction->operand_count == (variant->opcode.op == IR_OP_MOV ? 2 : 4);
}

#define VALUE emulator_run_value

const struct mnemonic emulator_integers[] = {
    {"MOV UMOV", VALUE, move, IR_OP_MOV, IR_B32, NULL, in_shortest_form},
    {"R2UR", VALUE, move_to_uniform, IR_OP_MOV, IR_B32, "OR", NULL},
    {"IADD3 UIADD3", VALUE, add_three, IR_OP_ADD, IR_U32, "64", NULL},
    {"IMAD UIMAD", VALUE, multiply_add, IR_OP_MAD, IR_S32, NULL, as_product},
    {"LEA ULEA", VALUE, shift_add, IR_OP_ADD, IR_U32, NULL, NULL},
    {"VIADD", VALUE, add_elements, IR_OP_ADD, IR_U32, NULL, NULL},
    {"IABS", VALUE, absolute, IR_OP_ABS, IR_S32, NULL, NULL},
    {"VABSDIFF", VALUE, emulator_as_ptx, IR_OP_SAD, IR_S32, NULL, in_shortest_form},
    {"IDP", VALUE, dot_product, IR_OP_DP4A, IR_NONE, NULL, as_dot_product},
    {"ISETP UISETP", VALUE, compare, IR_OP_MOV, IR_S32, NULL, NULL},
    {"VIMNMX VIMNMX3", VALUE, choose_extremum, IR_OP_MIN, IR_S32, NULL, NULL},
    {"VIADDMNMX", VALUE, add_and_choose, IR_OP_MIN, IR_S32, NULL, NULL},
    {"SEL USEL", VALUE, select_source, IR_OP_SELP, IR_B32, NULL, NULL},
    {"FSEL", VALUE, select_source, IR_OP_SELP, IR_F32, "FTZ", NULL},
    {"LOP3 ULOP3", VALUE, look_up, IR_OP_LOP3, IR_B32, NULL, NULL},
    {"PLOP3 UPLOP3", VALUE, look_up_predicates, IR_OP_LOP3, IR_PRED, NULL, NULL},
    {"SHF USHF", VALUE, funnel_shift, IR_OP_SHF, IR_NONE, NULL, NULL},
    {"PRMT UPRMT", VALUE, permute, IR_OP_PRMT, IR_B32, NULL, NULL},
    {"POPC UPOPC", VALUE, emulator_as_ptx, IR_OP_POPC, IR_B32, NULL, NULL},
    {"FLO UFLO", VALUE, find_leading_one, IR_OP_BFIND, IR_S32, NULL, NULL},
    {"BREV UBREV", VALUE, emulator_as_ptx, IR_OP_BREV, IR_B32, NULL, NULL},
    {"BMSK UBMSK", VALUE, emulator_as_ptx, IR_OP_BMSK, IR_B32, NULL, clamping},
    {"SGXT USGXT", VALUE, emulator_as_ptx, IR_OP_SZEXT, IR_S32, NULL, clamping},
    {"P2R UP2UR", run_pack_predicates, NULL, IR_OP_MOV, IR_B32, NULL, with_byte},
    {"R2P", run_unpack_predicates, NULL, IR_OP_MOV, IR_B32, NULL, NULL},
    {"UR2UP", run_unpack_predicates, NULL, IR_OP_MOV, IR_B32, NULL, in_shortest_form},
    {0},
};
