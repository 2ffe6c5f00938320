/* The tensor cores' dense products, and the accesses that feed them. */
#include "base/numbers.h"
#include "emulator/state.h"
#include "machine/matrix.h"

#include <string.h>

/* A source's width is not kept, so this may take rows that the product never looks at. */
static void read_fragment(const struct warp *warp, const struct op *op, unsigned source, struct fragment *fragment)
{
    unsigned first = op->sources[source].row, rows = warp->launch->kernel->rows;
    for (unsigned i = 0; i < MATRIX_MAX_WORDS; i++)
        memcpy(fragment->words[i], warp->rows[first + i < rows ? first + i : ROW_ZERO], sizeof(register_row));
}

static const struct op *write_fragment(struct warp *warp, const struct op *op, const struct fragment *fragment)
{
    for (unsigned i = 0; i < op->width; i++)
        write_row(warp, op->destination + i, ALL_LANES, fragment->words[i]);
    return op + 1;
}

static const struct op *refuse_part(struct warp *warp, const struct op *op, uint32_t lanes)
{
    return emulator_fault(warp, op, first_lane(lanes), "it needs all 32 threads of a warp together, and has %d",
                          __builtin_popcount(lanes));
}

static const struct op *run_product(struct warp *warp, const struct op *op, uint32_t lanes)
{
    if (lanes != ALL_LANES)
        return refuse_part(warp, op, lanes);
    struct fragment operands[3];
    for (unsigned i = 0; i < COUNT_OF(operands); i++)
        read_fragment(warp, op, i, &operands[i]);
    machine_multiply_matrices(&op->variant->opcode, &operands[0], &operands[1], &operands[2]);
    return write_fragment(warp, op, &operands[2]);
}

static const struct op *run_move(struct warp *warp, const struct op *op, uint32_t lanes)
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    struct machine_access access = {IR_SPACE_SHARED, opcode->op == IR_OP_LDMATRIX ? MACHINE_READ : MACHINE_WRITE,
                                    MATRIX_ROW_BYTES, MATRIX_ROW_BYTES};
    uint64_t addresses[WARP_SIZE];
    uint8_t *rows[WARP_SIZE];
    if (lanes != ALL_LANES)
        return refuse_part(warp, op, lanes);
    if (!emulator_addresses(warp, op, &op->address, lanes, addresses) ||
        !emulator_locate(warp, op, access, machine_row_givers(opcode), addresses, rows))
        return NULL;
    struct fragment fragment;
    read_fragment(warp, op, 0, &fragment);
    machine_move_matrices(opcode, rows, &fragment);
    return write_fragment(warp, op, &fragment);
}

struct spelling {
    const char *sass;
    enum ir_modifier ptx;
};

static void translate(struct variant *variant, const struct sass_instruction *instruction,
                      const struct spelling *spellings)
{
    for (; spellings->sass; spellings++)
        if (sass_has_modifier(instruction, spellings->sass))
            emulator_add_modifier(variant, spellings->ptx);
}

/* Only the variants that PTX has are modelled. */
static REFINER(as_product)
{
    static const struct spelling spellings[] = {
        {"8x8x4", IR_MOD_M8N8K4},   {"8816", IR_MOD_M8N8K16},   {"1684", IR_MOD_M16N8K4},  {"1688", IR_MOD_M16N8K8},
        {"16816", IR_MOD_M16N8K16}, {"16832", IR_MOD_M16N8K32}, {"SAT", IR_MOD_SATFINITE}, {0},
    };
    struct ir_opcode *opcode = &variant->opcode;
    translate(variant, instruction, spellings);
    switch (*sass_mnemonic(instruction)) {
    case 'H': opcode->source_type = written[1] ? written[1] : IR_F16; break;
    case 'I':
        opcode->type = IR_S32;
        opcode->source_type = written[0];
        opcode->third_type = written[1];
        break;
    default: break;
    }
    bool is_deep = opcode->choice[IR_GROUP_MODE] == IR_MOD_M16N8K16;
    bool is_shallow = opcode->choice[IR_GROUP_MODE] == IR_MOD_M16N8K4;
    return instruction->operand_count == 4 && opcode->choice[IR_GROUP_MODE] &&
           !(opcode->source_type == IR_TF32 ? is_deep : is_shallow) &&
           (opcode->type != IR_F16 || opcode->source_type == IR_F16);
}

static REFINER(as_move)
{
    static const struct spelling spellings[] = {{"MT88", IR_MOD_TRANS}, {"2", IR_MOD_X2}, {"4", IR_MOD_X4}, {0}};
    translate(variant, instruction, spellings);
    return true;
}

const struct mnemonic emulator_matrices[] = {
    {"HMMA IMMA DMMA", run_product, NULL, IR_OP_MMA, IR_F64, "SP", as_product},
    {"LDSM", run_move, NULL, IR_OP_LDMATRIX, IR_B16, "M816 M832", as_move},
    {"STSM", run_move, NULL, IR_OP_STMATRIX, IR_B16, NULL, as_move},
    {0},
};
