/* The handlers that work on whole rows give the reference arithmetic's bits, on each instruction set that the host has.
 */
#include "cpu/bare_kernel.h"

#include "base/numbers.h"
#include "base/random.h"

static const char *const spellings[] = {
#define FAST(name, words, ...) words,
#define FAST_DOUBLE(name, words, ...) words,
#define FAST_CARRY(name, words, ...) words,
#include "cpu/fast.def"
};

static uint64_t any_value(struct random *random, unsigned bits)
{
    static const uint64_t narrow[] = {0,          1,          31,         32,         33,
                                      63,         64,         256,        0x7fffff,   0x800000,
                                      0x3f800000, 0x4effffff, 0x4f000000, 0x4f800000, 0x7f7fffff,
                                      0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff};
    static const uint64_t wide[] = {0,
                                    1,
                                    0xffffffff,
                                    0x3ff0000000000000,
                                    0x7fefffffffffffff,
                                    0x7ff0000000000000,
                                    0x7ff0000000000001,
                                    0x7ff8000000000000};
    uint64_t choice = random_next(random), value = random_next(random);
    if (choice & 1)
        value = (bits == 64 ? wide[value % COUNT_OF(wide)] : narrow[value % COUNT_OF(narrow)]) | (choice >> 1 & 1)
                                                                                                     << (bits - 1);
    return value & cpu_mask_of(bits);
}

/* One instruction, with a row for each operand. */
struct rig {
    _Alignas(CPU_WIDE_ROW) uint8_t registers[CPU_FIRST_REGISTER_ROW + IR_MAX_OPERANDS * CPU_WIDE_ROW];
    struct cpu_operand operands[IR_MAX_OPERANDS];
    struct cpu_instruction instruction;
    struct cpu_detail detail;
    struct cpu_program program;
    struct cpu_warp warp;
};

static void set_up(struct rig *rig, const struct ir_opcode *opcode, struct random *random)
{
    rig->detail = (struct cpu_detail){.opcode = opcode, .arithmetic = arithmetic_select(opcode)};
    rig->program = (struct cpu_program){.code = {&rig->instruction, 1, 1},
                                        .details = {&rig->detail, 1, 1},
                                        .operands = {rig->operands, IR_MAX_OPERANDS, IR_MAX_OPERANDS}};
    rig->warp = (struct cpu_warp){.registers = rig->registers, .program = &rig->program};
    rig->instruction = (struct cpu_instruction){.run = opcode->op == IR_OP_MOV ? cpu_run_move : cpu_run_arithmetic};
    if (opcode->op == IR_OP_CVTA)
        rig->instruction.run = cpu_run_convert_address;
    /* Rows of ordinary numbers matter too, since one NaN sends a whole row of doubles the general way. */
    bool ordinary = random_next(random) & 1;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        uint8_t bits = ir_types[opcode->rules[i].type].bits;
        struct cpu_operand *operand = &rig->operands[i];
        *operand = (struct cpu_operand){bits == 64 ? CPU_OPERAND_WIDE : CPU_OPERAND_NARROW, bits, false,
                                        CPU_FIRST_REGISTER_ROW + i * CPU_WIDE_ROW, 0};
        uint64_t values[WARP_SIZE];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = ordinary ? random_next(random) & cpu_mask_of(bits) >> (bits > 1) : any_value(random, bits);
        cpu_scatter(&rig->warp, operand, IR_B64, ALL_LANES, values);
        if (opcode->rules[i].flags & IR_RULE_PAIRED)
            *operand = (struct cpu_operand){0};
        else if (i > 0 && random_next(random) % 4 == 0)
            *operand = (struct cpu_operand){.kind = CPU_OPERAND_IMMEDIATE, .value = values[0]};
    }
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        ((uint32_t *)(rig->registers + CPU_CARRY_ROW))[lane] = random_next(random) & 1;
}

static void check_spelling(const char *spelling, size_t length)
{
    static struct rig general, fast;
    struct ir_opcode opcode;
    struct diagnostic diagnostic;
    if (ir_opcode_decode(spelling, length, &opcode, &diagnostic) != PTXL_OK || !cpu_fast_find(&opcode))
        fail_msg("%.*s is not how the op table spells an instruction", (int)length, spelling);
    for (enum cpu_vector_level level = 0; level <= cpu_host_vector_level(); level++) {
        unsigned taken = 0;
        for (uint64_t seed = 0; seed < 200; seed++) {
            uint32_t lanes = seed % 2 ? ALL_LANES : (uint32_t)random_next(&(struct random){~seed});
            set_up(&general, &opcode, &(struct random){seed << 32});
            set_up(&fast, &opcode, &(struct random){seed << 32});
            cpu_fast_apply(cpu_fast_find(&opcode), level, &opcode, fast.operands, &fast.instruction);
            taken += fast.instruction.run != general.instruction.run;
            general.instruction.run(&general.warp, &general.instruction, lanes);
            fast.instruction.run(&fast.warp, &fast.instruction, lanes);
            if (memcmp(general.registers + CPU_CARRY_ROW, fast.registers + CPU_CARRY_ROW,
                       sizeof fast.registers - CPU_CARRY_ROW) != 0)
                fail_msg("%s differs at level %d with seed %u", opcode.spelling, level, (unsigned)seed);
        }
        assert_in_range(taken, 100, 200);
    }
}

static void every_fast_form_matches_the_general_one(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        for (const char *word = spellings[i]; *word; word += strspn(word, " ")) {
            check_spelling(word, strcspn(word, " "));
            word += strcspn(word, " ");
        }
    }
}

static void short_lived_registers_share_rows(void **state)
{
    (void)state;
    enum { REGISTERS = 120000, LIVE = 40 };
    struct text ptx = {0};
    text_format(&ptx, ".version 8.3\n.target sm_90\n.address_size 64\n.entry long() { .reg .b32 %%r<%d>;\n", REGISTERS);
    for (int i = 0; i < REGISTERS; i++)
        text_format(&ptx, "add.u32 %%r%d, %%r%d, %%r%d;\n", i, MAX(i - 1, 0), MAX(i - LIVE, 0));
    text_put(&ptx, "}\n");
    struct bare_kernel bare;
    struct cpu_program *program = NULL;
    bare_open(&bare, ptx.bytes);
    bare_check(&bare, cpu_program_decode(bare.device, &bare.kernel, false, &program, &bare.diagnostic));
    assert_int_equal(program->register_bytes, CPU_FIRST_REGISTER_ROW + (LIVE + 1) * CPU_NARROW_ROW);
    cpu_program_free(program);
    bare_close(&bare);
    text_release(&ptx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_fast_form_matches_the_general_one),
        cmocka_unit_test(short_lived_registers_share_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
