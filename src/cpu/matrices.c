/* mma, ldmatrix and stmatrix. */
#include "cpu/handlers.h"
#include "machine/matrix.h"

static void read_fragment(struct cpu_warp *warp, const struct cpu_detail *detail, unsigned index,
                          struct fragment *fragment)
{
    const struct cpu_operand *operand = &cpu_operands(warp, detail)[index];
    unsigned bits = ir_types[detail->opcode->rules[index].type].bits, each = bits / 32;
    for (unsigned word = 0; word < cpu_element_count(operand) * each; word++) {
        uint64_t values[WARP_SIZE];
        cpu_gather(warp, cpu_element(warp->program, operand, word / each), bits, values);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            fragment->words[word][lane] = (uint32_t)(values[lane] >> word % each * 32);
    }
}

static void write_fragment(struct cpu_warp *warp, const struct cpu_detail *detail, const struct fragment *fragment)
{
    const struct cpu_operand *operand = cpu_operands(warp, detail);
    bool is_wide = detail->opcode->type == IR_F64;
    for (unsigned i = 0; i < cpu_element_count(operand); i++) {
        const uint32_t(*words)[WARP_SIZE] = &fragment->words[i << is_wide];
        uint64_t values[WARP_SIZE];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = (is_wide ? (uint64_t)words[1][lane] << 32 : 0) | words[0][lane];
        cpu_scatter(warp, cpu_element(warp->program, operand, i), is_wide ? IR_B64 : IR_B32, ALL_LANES, values);
    }
}

static void multiply(struct cpu_warp *warp, const struct cpu_detail *detail)
{
    struct fragment left, right, sum;
    read_fragment(warp, detail, 1, &left);
    read_fragment(warp, detail, 2, &right);
    read_fragment(warp, detail, 3, &sum);
    machine_multiply_matrices(detail->opcode, &left, &right, &sum);
    write_fragment(warp, detail, &sum);
}

static void move(struct cpu_warp *warp, const struct cpu_instruction *instruction, const struct cpu_detail *detail)
{
    bool loads = detail->opcode->op == IR_OP_LDMATRIX;
    struct fragment fragment = {0};
    uint64_t addresses[WARP_SIZE];
    uint8_t *rows[WARP_SIZE];
    cpu_gather(warp, &cpu_operands(warp, detail)[loads], 64, addresses);
    if (!cpu_locate_shared(warp, instruction, loads ? MACHINE_READ : MACHINE_WRITE, MATRIX_ROW_BYTES,
                           machine_row_givers(detail->opcode), addresses, rows))
        return;
    if (!loads)
        read_fragment(warp, detail, 1, &fragment);
    machine_move_matrices(detail->opcode, rows, &fragment);
    if (loads)
        write_fragment(warp, detail, &fragment);
}

void cpu_work_on_matrices(struct cpu_warp *warp, const struct cpu_instruction *instruction, uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    if (lanes != ALL_LANES)
        cpu_fault(warp, instruction, first_lane(lanes), "%s needs all 32 threads of a warp, and this one has %d",
                  ir_ops[detail->opcode->op].name, __builtin_popcount(lanes));
    else if (detail->opcode->op == IR_OP_MMA)
        multiply(warp, detail);
    else
        move(warp, instruction, detail);
    cpu_leave_after(warp, instruction, lanes);
}
