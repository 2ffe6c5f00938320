/* The interpreter for users' own bytecode, as PTX to go after their functions. */
#ifndef PTXLAB_BATCH_VM_KERNEL_H
#define PTXLAB_BATCH_VM_KERNEL_H

#include "base/text.h"
#include "ir/ir.h"

#define VM_KERNEL_NAME "ptxlab$vm"

enum { VM_WARPS = 4, VM_MAX_VALUES = 8 };

/* Columns: name, bits. */
#define VM_PARAMETERS(X) \
    X(tokens, 64)        \
    X(constants, 64)     \
    X(data, 64)          \
    X(output, 64)        \
    X(faults, 64)        \
    X(spill, 64)         \
    X(rows, 64) X(programs, 32) X(length, 32) X(constant_count, 32) X(variables, 32) X(max_steps, 32) X(max_depth, 32)

/* Each function has been checked: its parameters are one value each, and its result is up to VM_MAX_VALUES. */
void vm_write_kernel(const struct ir_module *module, const uint32_t *functions, size_t count, unsigned words,
                     struct text *text);

#endif
