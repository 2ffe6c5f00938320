/* A kernel and its callees, decoded once: laid out in order, with a handler for each instruction and a row for each
 * register. It never changes afterwards, so launches share it. */
#ifndef PTXLAB_CPU_PROGRAM_H
#define PTXLAB_CPU_PROGRAM_H

#include "cpu/rows.h"
#include "engine/engine.h"
#include "machine/access.h"
#include "machine/arithmetic.h"

enum { CPU_MAX_LITERALS = 2 };

/* Every register file begins with a wide row for each literal of the instruction in hand, and then the carry flags. */
enum { CPU_CARRY_ROW = CPU_MAX_LITERALS * CPU_WIDE_ROW, CPU_FIRST_REGISTER_ROW = CPU_CARRY_ROW + CPU_WIDE_ROW };

enum cpu_operand_kind {
    CPU_OPERAND_NONE,
    CPU_OPERAND_NARROW,    /* The row at `index`, plus `value`. */
    CPU_OPERAND_WIDE,      /* Likewise. */
    CPU_OPERAND_IMMEDIATE, /* `value` */
    CPU_OPERAND_SPECIAL,   /* index: enum ir_special */
    CPU_OPERAND_FRAME,     /* The address of the thread's frame, plus `value`. */
    CPU_OPERAND_LIST,      /* `value` operands from operands[index]. */
    /* What a call passes by value: `index` bytes at offset `value`. */
    CPU_OPERAND_FRAME_BYTES,
    CPU_OPERAND_PARAMETER_BYTES,
};

struct cpu_operand {
    uint8_t kind; /* enum cpu_operand_kind */
    uint8_t bits; /* A register's. Its row holds it zero-extended. */
    bool negated;
    uint32_t index;
    uint64_t value;
};

struct cpu_warp;
struct cpu_instruction;

/* Runs the instruction for `lanes`, which are never none. Returns where the whole running group goes next, or
 * cpu_leave() once it has put the group's threads in their places itself. */
typedef const struct cpu_instruction *cpu_handler(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                  uint32_t lanes);

/* All that the commonest instructions need. */
struct cpu_instruction {
    cpu_handler *run;
    union {
        uint32_t target;                     /* A branch's pc, or where a `brx`'s are in `tables`. */
        uint64_t literals[CPU_MAX_LITERALS]; /* A fast instruction's. */
    };
    uint32_t guard;                          /* The predicate's row, plus 1 if negated; 0 for none. */
    uint16_t rows[4];                        /* A fast instruction's operands, in units of CPU_NARROW_ROW. */
    uint8_t literal_bytes[CPU_MAX_LITERALS]; /* 0 past the last. */
};

/* The rest, in an array beside the instructions. */
struct cpu_detail {
    const struct ir_opcode *opcode; /* NULL for a jump that the layout added. */
    arithmetic_function *arithmetic;
    uint32_t function;
    uint32_t instruction; /* Within the IR's function. */
    uint32_t operands;    /* The first of them. */
    uint32_t line;
};

struct cpu_function {
    bool callable;
    enum machine_service builtin;
    uint32_t entry;
    struct cpu_rows rows;
    struct cpu_operand parameters, results; /* Lists. */
    uint32_t *register_rows;                /* By register. Kept only for a program that is to be stepped. */
};

struct cpu_program {
    struct machine_device *device;
    struct engine_kernel kernel;
    ARRAY(struct cpu_instruction) code;
    ARRAY(struct cpu_detail) details;
    ARRAY(struct cpu_operand) operands;
    ARRAY(uint32_t) tables;         /* The targets of every `brx`. */
    struct cpu_function *functions; /* By index in the module. */
    uint64_t register_bytes;        /* For one warp. */
    uint64_t call_bytes;            /* The most that one call passes or returns. */
};

/* With `for_stepping`, every register keeps its value to the end of its function, at some cost in speed. */
ptxl_status cpu_program_decode(struct machine_device *device, const struct engine_kernel *kernel, bool for_stepping,
                               struct cpu_program **program, struct diagnostic *diagnostic);
/* Accepts NULL. */
void cpu_program_free(struct cpu_program *program);

/* Element `index` of a list. Anything else is its own only element. */
static inline const struct cpu_operand *cpu_element(const struct cpu_program *program,
                                                    const struct cpu_operand *operand, unsigned index)
{
    return operand->kind == CPU_OPERAND_LIST ? &program->operands.items[operand->index + index] : operand;
}

/* The low or high 64 bits of a .b128 register. */
static inline struct cpu_operand cpu_half(const struct cpu_operand *operand, unsigned half)
{
    return (struct cpu_operand){.kind = CPU_OPERAND_WIDE, .bits = 64, .index = operand->index + half * CPU_WIDE_ROW};
}

static inline unsigned cpu_element_count(const struct cpu_operand *operand)
{
    return operand->kind == CPU_OPERAND_LIST ? (unsigned)operand->value : 1;
}

/* The generic address of a space's address 0. */
static inline uint64_t cpu_generic_base(const struct cpu_program *program, enum ir_space space)
{
    if (space == IR_SPACE_GENERIC || space == IR_SPACE_GLOBAL)
        return 0;
    return space == IR_SPACE_CONST ? program->kernel.const_address : machine_window(space);
}

#endif
