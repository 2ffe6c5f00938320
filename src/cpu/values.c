/* Instructions that compute a value from registers alone, in their general forms. */
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <string.h>

const struct cpu_instruction *cpu_run_arithmetic(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                 uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct ir_opcode *opcode = detail->opcode;
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    uint64_t rows[IR_MAX_OPERANDS][WARP_SIZE];
    uint32_t sources = 0, destinations = 0;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        if (operands[i].kind == CPU_OPERAND_NONE)
            continue;
        if (opcode->rules[i].role == IR_ROLE_DESTINATION) {
            destinations |= 1U << i;
        } else {
            sources |= 1U << i;
            cpu_gather(warp, &operands[i], ir_types[opcode->rules[i].type].bits, rows[i]);
        }
    }
    uint32_t *carry = (uint32_t *)(warp->registers + CPU_CARRY_ROW);
    FOR_EACH_LANE (lane, lanes) {
        struct arithmetic_operands scalar = {.carry = carry[lane]};
        FOR_EACH_LANE (i, sources)
            scalar.values[i] = rows[i][lane];
        detail->arithmetic(opcode, &scalar);
        FOR_EACH_LANE (i, destinations)
            rows[i][lane] = scalar.values[i];
        if (opcode->properties & IR_WRITES_CARRY)
            carry[lane] = scalar.carry;
    }
    FOR_EACH_LANE (i, destinations)
        cpu_scatter(warp, &operands[i], opcode->rules[i].type, lanes, rows[i]);
    return instruction + 1;
}

/* Splitting and joining a double is much of what its library functions do. */
static void move_halves(struct cpu_warp *warp, const struct cpu_operand *to, const struct cpu_operand *from,
                        uint32_t lanes)
{
    uint64_t low[WARP_SIZE], high[WARP_SIZE];
    if (to->kind == CPU_OPERAND_LIST) {
        cpu_gather(warp, from, 64, low);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            high[lane] = low[lane] >> 32;
        cpu_scatter(warp, cpu_element(warp->program, to, 0), IR_B32, lanes, low);
        cpu_scatter(warp, cpu_element(warp->program, to, 1), IR_B32, lanes, high);
    } else {
        cpu_gather(warp, cpu_element(warp->program, from, 0), 32, low);
        cpu_gather(warp, cpu_element(warp->program, from, 1), 32, high);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            low[lane] |= high[lane] << 32;
        cpu_scatter(warp, to, IR_B64, lanes, low);
    }
}

/* Every form of mov cuts the same bits into the source's pieces and then into the destination's. */
const struct cpu_instruction *cpu_run_move(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *to = &cpu_operands(warp, detail)[0], *from = to + 1;
    unsigned total = ir_types[detail->opcode->type].bits * detail->opcode->vector;
    if (total == 64 && cpu_element_count(from) * cpu_element_count(to) == 2) {
        move_halves(warp, to, from, lanes);
        return instruction + 1;
    }
    unsigned from_bits = total / cpu_element_count(from), to_bits = total / cpu_element_count(to);
    uint64_t words[2][WARP_SIZE], piece[WARP_SIZE];
    memset(words, 0, divide_up(total, 64) * sizeof words[0]);
    for (unsigned i = 0, at = 0; i < cpu_element_count(from); i++, at += from_bits) {
        cpu_gather(warp, cpu_element(warp->program, from, i), from_bits, piece);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            words[at / 64][lane] |= piece[lane] << at % 64;
    }
    for (unsigned i = 0, at = 0; i < cpu_element_count(to); i++, at += to_bits) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            piece[lane] = words[at / 64][lane] >> at % 64 & cpu_mask_of(to_bits);
        cpu_scatter(warp, cpu_element(warp->program, to, i), IR_B64, lanes, piece);
    }
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_convert_address(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                      uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    uint64_t addresses[WARP_SIZE], base = cpu_generic_base(warp->program, detail->opcode->space);
    cpu_gather(warp, &operands[1], 64, addresses);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        addresses[lane] += ir_has(detail->opcode, IR_MOD_TO) ? -base : base;
    cpu_scatter(warp, &operands[0], IR_B64, lanes, addresses);
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_test_space(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                 uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    const struct cpu_operand *operands = cpu_operands(warp, detail);
    enum ir_space asked = detail->opcode->space;
    uint64_t values[WARP_SIZE];
    cpu_gather(warp, &operands[1], 64, values);
    FOR_EACH_LANE (lane, lanes) {
        enum ir_space space = cpu_space_of(warp->program, values[lane]);
        values[lane] = space == asked || (asked == IR_SPACE_GLOBAL && space == IR_SPACE_PARAM);
    }
    cpu_scatter(warp, &operands[0], IR_PRED, lanes, values);
    return instruction + 1;
}

/* A cache policy is opaque, and nothing here reads one. */
const struct cpu_instruction *cpu_run_create_policy(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                    uint32_t lanes)
{
    static const uint64_t zeros[WARP_SIZE];
    cpu_scatter(warp, cpu_operands(warp, cpu_detail(warp, instruction)), IR_B64, lanes, zeros);
    return instruction + 1;
}
