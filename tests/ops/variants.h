/* Every variant in the op table, as a line of PTX. */
#ifndef PTXLAB_TESTS_OPS_VARIANTS_H
#define PTXLAB_TESTS_OPS_VARIANTS_H

#include "base/text.h"
#include "ir/ops.h"

/* The lines also name the parameters `in` and `out`, the function `callee`, the label `end` and the targets `table`. */
#define VARIANT_REGISTERS                                                                                      \
    ".reg .pred r1_<8>; .reg .b8 r8_<8>; .reg .b16 r16_<8>; .reg .b32 r32_<8>; .reg .b64 r64_<8>; .reg .b128 " \
    "r128_<8>; "

/* Those that the table enumerates, and some with hints. False if one of the latter is refused. */
bool variants_visit(void (*visit)(void *user, const struct ir_opcode *opcode), void *user);

/* With `sparsely`, 32-bit integer sources are literals and optional operands are left out. */
void variant_write(struct text *text, const struct ir_opcode *opcode, bool sparsely);

#endif
