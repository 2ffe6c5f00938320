/* What each IR_VALUE instruction computes, bit for bit as the ISA says. */
#ifndef PTXLAB_MACHINE_ARITHMETIC_H
#define PTXLAB_MACHINE_ARITHMETIC_H

#include "ir/ops.h"

/* values[i] belongs to opcode->rules[i]. Sources come zero-extended from their rule's type, with `!p` applied, and
 * destinations are stored the same way. */
struct arithmetic_operands {
    uint64_t values[IR_MAX_OPERANDS];
    bool carry; /* As the hardware keeps it: after a subtraction, set if there was no borrow. */
};

typedef void arithmetic_function(const struct ir_opcode *opcode, struct arithmetic_operands *operands);

/* Chosen once for each opcode. NULL if it is not IR_VALUE. The function uses the host's FPU, and so must run in the
 * default floating-point environment (FE_DFL_ENV). It changes nothing there but the exception flags. */
arithmetic_function *arithmetic_select(const struct ir_opcode *opcode);

/* The value that an `atom` or `red` leaves in one element of memory. `c` serves only cas. `space` is where the address
 * really points, since that decides whether add.f32 flushes subnormals. */
uint64_t arithmetic_atomic(const struct ir_opcode *opcode, enum ir_space space, uint64_t old, uint64_t b, uint64_t c);

#endif
