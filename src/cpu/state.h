/* A launch in progress: what the cpu engine adds to the simulated GPU's launch, workers and warps. */
#ifndef PTXLAB_CPU_STATE_H
#define PTXLAB_CPU_STATE_H

#include "cpu/cpu.h"
#include "cpu/program.h"
#include "engine/stepper.h"
#include "machine/access.h"

enum { CPU_STACK_BYTES = 512 * 1024 };

struct cpu_launch {
    struct machine_launch base;
    const struct cpu_program *program;
    uint8_t *parameters;
    uint32_t parameter_bytes;
    uint32_t dynamic_shared_bytes;
};

/* What a `ret` needs. */
struct cpu_return {
    uint32_t call; /* Its pc. */
    uint32_t callee;
    uint32_t frame;
    uint32_t top;
    bool saved_registers;
};

struct cpu_thread {
    uint8_t *stack; /* Local memory, which grows upwards. Only the bytes below `top` may be touched. */
    uint32_t capacity;
    uint32_t frame;
    uint32_t top;
    ARRAY(struct cpu_return) calls;
    ARRAY(uint64_t) saved; /* The registers of outer calls of a function that has been entered again. */
};

struct cpu_warp {
    uint8_t *registers;
    const struct cpu_program *program;
    struct cpu_worker *worker;
    struct machine_block *block;
    unsigned index;
    uint32_t running;    /* The group in hand. */
    int budget;          /* Backward branches and returns left in this turn, which ends below 0. */
    uint32_t spenders;   /* The threads that made the last of them. */
    uint32_t impatience; /* Towards MACHINE_PATIENCE, at which the block counts as stalled. */
    uint64_t last_polls[8];
    struct machine_warp lanes;
    struct cpu_thread threads[WARP_SIZE];
    struct cpu_warp *next_spare;
};

struct cpu_worker {
    struct machine_worker base;
    struct cpu_warp *warp; /* With `group`, the threads that were chosen last. */
    struct machine_group group;
    const struct stepper *stepper; /* If set, they run one instruction at a time. */
    struct cpu_warp *spare_warps;
    uint8_t *call_buffer;
};

static inline const struct cpu_launch *cpu_launch_of(const struct cpu_worker *worker)
{
    return (const struct cpu_launch *)worker->base.launch;
}

static inline uint32_t cpu_pc(const struct cpu_warp *warp, const struct cpu_instruction *instruction)
{
    return (uint32_t)(instruction - warp->program->code.items);
}

static inline const struct cpu_detail *cpu_detail(const struct cpu_warp *warp,
                                                  const struct cpu_instruction *instruction)
{
    return &warp->program->details.items[cpu_pc(warp, instruction)];
}

static inline const struct cpu_operand *cpu_operands(const struct cpu_warp *warp, const struct cpu_detail *detail)
{
    return &warp->program->operands.items[detail->operands];
}

/* What a handler returns to have the next group selected. */
static inline const struct cpu_instruction *cpu_leave(const struct cpu_warp *warp)
{
    return warp->program->code.items + warp->program->code.count;
}

/* Leaves, with `lanes` standing at the next instruction. */
static inline const struct cpu_instruction *cpu_leave_after(struct cpu_warp *warp,
                                                            const struct cpu_instruction *instruction, uint32_t lanes)
{
    machine_warp_move(&warp->lanes, lanes, cpu_pc(warp, instruction) + 1);
    return cpu_leave(warp);
}

static inline void cpu_spend(struct cpu_warp *warp, uint32_t lanes)
{
    warp->budget--;
    warp->spenders = lanes;
}

/* ---- launch.c ---- */

ptxl_status cpu_launch_start(struct cpu_launch *launch, const struct cpu_program *program,
                             const struct engine_launch *shape, struct diagnostic *diagnostic);
void cpu_launch_release(struct cpu_launch *launch);

/* ---- worker.c ---- */

extern const struct machine_simulator cpu_simulator;
/* NULL after a failure. */
struct cpu_warp *cpu_warp_start(struct cpu_worker *worker, struct machine_block *block, unsigned index);
void cpu_warp_end_turn(struct cpu_warp *warp);
void cpu_warp_free(struct cpu_warp *warp);
/* Notes a sign that the running threads are waiting for others. */
void cpu_poll(struct cpu_warp *warp, enum machine_poll poll);

/* ---- faults.c ---- */

/* These stop the launch, naming the line, block and thread. Those with a result give cpu_leave(). */
const struct cpu_instruction *cpu_fault(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                                        const char *format, ...) __attribute__((format(printf, 4, 5), cold));
const struct cpu_instruction *cpu_fault_memory(struct cpu_warp *warp);
void cpu_fault_chosen(struct machine_worker *worker, ptxl_status status, const char *cause);
void cpu_fault_deadlock(struct machine_block *block);

/* ---- operands.c ---- */

static inline uint64_t cpu_mask_of(unsigned bits)
{
    return bits >= 64 ? UINT64_MAX : (1ULL << bits) - 1;
}

/* The lanes whose value in a narrow row is not zero. */
static inline uint32_t cpu_true_lanes(const struct cpu_warp *warp, uint32_t row)
{
    return ~machine_lanes_with((const uint32_t *)(warp->registers + row), 0, ALL_LANES);
}

/* Every lane's value, cut to `bits`. */
void cpu_gather(struct cpu_warp *warp, const struct cpu_operand *operand, unsigned bits, uint64_t values[WARP_SIZE]);
/* Stores values of `type`, zero-extended, in a register that may be wider. Does nothing for a sink. */
void cpu_scatter(struct cpu_warp *warp, const struct cpu_operand *operand, enum ir_type type, uint32_t lanes,
                 const uint64_t values[WARP_SIZE]);

#endif
