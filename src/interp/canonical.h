/* Many PTX variants compute the same bits. The interpreter has a step for one of each such family. */
#ifndef PTXLAB_INTERP_CANONICAL_H
#define PTXLAB_INTERP_CANONICAL_H

#include "ir/ops.h"

/* The variant whose step does the work of an IR_VALUE, atom or red opcode, leaving aside what the lowering adds around
 * it: the boolean operation of a comparison, the selection of `set`, an atomic's fences. False if the lowering builds
 * the instruction from other steps alone. */
bool canonical_opcode(const struct ir_opcode *opcode, struct ir_opcode *canonical);

#endif
