/* A launch on the emulator that runs one instruction at a time, in the calling thread, for a debugger to drive. */
#ifndef PTXLAB_EMULATOR_STEP_H
#define PTXLAB_EMULATOR_STEP_H

#include "emulator/emulator.h"
#include "sass/instruction.h"

struct emulator_stepper;

/* The threads of one warp that are about to run an instruction. Its guard may yet hold some of them back. */
struct emulator_position {
    uint32_t block[3];
    uint32_t warp;
    uint32_t lanes;
    uint32_t alive;      /* The warp's threads that have not exited. */
    uint32_t call_depth; /* Calls less returns. */
    const struct cubin_function *function;
    uint32_t offset; /* In bytes, within the function. */
    uint32_t file;   /* Both are 0 if the cubin has no line for it. */
    uint32_t line;
};

/* The launch stands before its first instruction. */
ptxl_status emulator_stepper_open(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                                  struct emulator_stepper **stepper, struct diagnostic *diagnostic);
/* Abandons whatever has not run. Accepts NULL. */
void emulator_stepper_close(struct emulator_stepper *stepper);

/* False once the launch has finished. After a fault it is the instruction that was last tried. */
bool emulator_stepper_position(const struct emulator_stepper *stepper, struct emulator_position *position);
/* Runs the instruction at the position. Fails as a whole launch would, and from then on gives the same failure. */
ptxl_status emulator_stepper_step(struct emulator_stepper *stepper, struct diagnostic *diagnostic);
/* Where any lane of the position's warp stands, in the same terms. False if it has exited. */
bool emulator_stepper_lane(const struct emulator_stepper *stepper, unsigned lane, struct emulator_position *position);

/* A register of a lane of the position's warp. `kind` is SASS_REGISTER, SASS_UNIFORM, SASS_PREDICATE,
 * SASS_UNIFORM_PREDICATE or SASS_BARRIER, whose value is the mask of its threads. False if the kernel has no such
 * register, or if it is a constant such as RZ that is to be set. */
bool emulator_stepper_register(const struct emulator_stepper *stepper, unsigned lane, enum sass_operand_kind kind,
                               unsigned number, uint32_t *value);
bool emulator_stepper_set_register(struct emulator_stepper *stepper, unsigned lane, enum sass_operand_kind kind,
                                   unsigned number, uint32_t value);

/* Memory as that lane's instructions see it. IR_SPACE_CONST takes bank * CUBIN_BANK_BYTES + offset, and IR_SPACE_PARAM
 * an offset in bank 0. False if the range is out of bounds, which does the launch no harm. */
bool emulator_stepper_read(struct emulator_stepper *stepper, unsigned lane, enum ir_space space, uint64_t address,
                           void *destination, uint32_t size);
bool emulator_stepper_write(struct emulator_stepper *stepper, unsigned lane, enum ir_space space, uint64_t address,
                            const void *source, uint32_t size);

#endif
