/* The cpu engine, for a debugger to drive. */
#ifndef PTXLAB_CPU_STEP_H
#define PTXLAB_CPU_STEP_H

#include "engine/stepper.h"

/* `state` comes from cpu_open. Steps must be taken in the default floating-point environment. */
ptxl_status cpu_stepper_open(void *state, const struct engine_kernel *kernel, const struct engine_launch *launch,
                             struct stepper **stepper, struct diagnostic *diagnostic);

/* Stands these lanes at an instruction, and ends the others, to show a state that was saved elsewhere. The warp must
 * not be stepped afterwards. */
void cpu_stepper_place(struct stepper *stepper, struct stepper_warp warp, uint32_t lanes, struct stepper_site site);

/* The local address of a thread's innermost frame of that function. */
uint64_t cpu_stepper_frame(struct stepper_warp warp, unsigned lane, uint32_t function);

/* Whether a generic address points into shared, local or parameter memory, whose places are the engine's own. */
bool cpu_stepper_is_private(uint64_t address);

#endif
