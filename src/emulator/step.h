/* A launch on the emulator, for a debugger to drive. */
#ifndef PTXLAB_EMULATOR_STEP_H
#define PTXLAB_EMULATOR_STEP_H

#include "emulator/emulator.h"
#include "engine/stepper.h"

/* A site's instruction is its offset over 16. Registers and memory start with the emulator's poison, and not as zeros.
 * A SASS_BARRIER reads as its mask of lanes. IR_SPACE_CONST takes bank * CUBIN_BANK_BYTES + offset, and IR_SPACE_PARAM
 * an offset in bank 0. */
ptxl_status emulator_stepper_open(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                                  struct stepper **stepper, struct diagnostic *diagnostic);

#endif
