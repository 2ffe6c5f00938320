/* The instructions, by the file that carries them out. */
#ifndef PTXLAB_CPU_HANDLERS_H
#define PTXLAB_CPU_HANDLERS_H

#include "cpu/state.h"

/* ---- values.c ---- */

cpu_handler cpu_run_arithmetic, cpu_run_move, cpu_run_convert_address, cpu_run_test_space, cpu_run_create_policy;

/* ---- fast.c ---- */

/* The host's instruction sets that fast handlers are built for. */
enum cpu_vector_level { CPU_VECTORS_PLAIN, CPU_VECTORS_AVX2, CPU_VECTORS_AVX512, CPU_VECTOR_LEVEL_COUNT };
enum cpu_vector_level cpu_host_vector_level(void);

/* A handler that works on whole rows, for a common opcode. */
struct cpu_fast_form {
    cpu_handler *run[CPU_VECTOR_LEVEL_COUNT];
    const char *spellings; /* Separated by spaces. */
    uint8_t bytes[4];      /* In a row, for the result and each source; 0 past the last. */
};

/* NULL if the opcode has none. */
const struct cpu_fast_form *cpu_fast_find(const struct ir_opcode *opcode);
/* Gives the instruction the form's handler, if its operands suit that. */
void cpu_fast_apply(const struct cpu_fast_form *form, enum cpu_vector_level level, const struct ir_opcode *opcode,
                    const struct cpu_operand *operands, struct cpu_instruction *instruction);

/* ---- addresses.c ---- */

/* The space that a generic address points into. */
enum ir_space cpu_space_of(const struct cpu_program *program, uint64_t address);
/* Checks each lane's address and gives its host pointer. False after a fault. */
bool cpu_locate(struct cpu_warp *warp, const struct cpu_instruction *instruction, struct machine_access access,
                uint32_t lanes, const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE]);
/* The same for an instruction that reaches only shared memory, even by a generic address. */
bool cpu_locate_shared(struct cpu_warp *warp, const struct cpu_instruction *instruction, enum machine_purpose purpose,
                       uint32_t size, uint32_t lanes, const uint64_t addresses[WARP_SIZE],
                       uint8_t *pointers[WARP_SIZE]);
/* The same for a debugger, which gets NULL instead of a fault. */
uint8_t *cpu_peek(struct cpu_warp *warp, unsigned lane, enum ir_space space, uint64_t address, uint32_t size);

/* ---- step.c ---- */

void cpu_observe_access(const struct cpu_warp *warp, struct machine_access access, uint32_t lanes,
                        const uint64_t addresses[WARP_SIZE]);

/* ---- accesses.c ---- */

cpu_handler cpu_run_load, cpu_run_store, cpu_run_atomic, cpu_run_copy, cpu_run_fence;

/* ---- control.c ---- */

cpu_handler cpu_run_branch, cpu_run_indexed_branch, cpu_run_exit, cpu_run_trap, cpu_run_sleep, cpu_run_nothing;

/* ---- calls.c ---- */

cpu_handler cpu_run_call, cpu_run_return, cpu_run_alloca, cpu_run_stack_save, cpu_run_stack_restore;
/* Moves the top of a thread's stack. False after a fault. */
bool cpu_set_stack_top(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane, uint64_t top);
/* What a call passes for this operand of one of its lists. */
uint32_t cpu_passed_bytes(const struct cpu_operand *operand);

/* ---- builtins.c ---- */

/* False after a fault. */
bool cpu_call_builtin(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                      enum machine_service builtin, const uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS],
                      uint64_t *result);

/* ---- mbarriers.c ---- */

cpu_handler cpu_run_mbarrier_init, cpu_run_mbarrier_arrive, cpu_run_mbarrier_test, cpu_run_mbarrier_count;

/* ---- matrices.c ---- */

static inline bool cpu_is_matrix_op(enum ir_op op)
{
    return op == IR_OP_MMA || op == IR_OP_LDMATRIX || op == IR_OP_STMATRIX;
}

/* Once all the warp's living threads have met at the instruction. */
void cpu_work_on_matrices(struct cpu_warp *warp, const struct cpu_instruction *instruction, uint32_t lanes);

/* ---- meetings.c ---- */

cpu_handler cpu_run_meeting, cpu_run_active_mask;
/* Completes whatever the warp's threads wait for that now can be. Call it when some arrive or exit. */
void cpu_settle(struct cpu_warp *warp);

#endif
