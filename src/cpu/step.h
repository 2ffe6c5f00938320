/* A launch on the cpu engine that runs one instruction at a time, in the calling thread, for a debugger to drive. */
#ifndef PTXLAB_CPU_STEP_H
#define PTXLAB_CPU_STEP_H

#include "engine/engine.h"

struct cpu_stepper;

/* The threads of one warp that are about to run an instruction. Its guard may yet hold some of them back. */
struct cpu_position {
    uint32_t block[3];
    uint32_t warp;
    uint32_t lanes;
    uint32_t call_depth;
    uint32_t function;
    uint32_t instruction; /* Within the function. */
    uint32_t line;
};

/* `state` comes from cpu_open. The launch stands before its first instruction. */
ptxl_status cpu_stepper_open(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                             struct cpu_stepper **stepper, struct diagnostic *diagnostic);
/* Abandons whatever has not run. Accepts NULL. */
void cpu_stepper_close(struct cpu_stepper *stepper);

/* False once the launch has finished. After a fault it is the instruction that was last tried. */
bool cpu_stepper_position(const struct cpu_stepper *stepper, struct cpu_position *position);
/* Runs the instruction at the position. Fails as a whole launch would, and from then on gives the same failure. */
ptxl_status cpu_stepper_step(struct cpu_stepper *stepper, struct diagnostic *diagnostic);

/* A register of the position's function in a lane of its warp. Of a .b128, the low half. False if no
 * code names it. */
bool cpu_stepper_register(const struct cpu_stepper *stepper, unsigned lane, uint32_t index, uint64_t *value);
/* Memory as that lane sees it. False if the range is out of bounds, which does the launch no harm. */
bool cpu_stepper_read(struct cpu_stepper *stepper, unsigned lane, enum ir_space space, uint64_t address,
                      void *destination, uint32_t size);

#endif
