/* What one kernel needs of its module: the functions it can reach and the places of their shared variables. */
#ifndef PTXLAB_IR_LAYOUT_H
#define PTXLAB_IR_LAYOUT_H

#include "ir/ir.h"

struct ir_layout {
    /* The reachable functions, declared ones included: callees before their callers, recursion aside, and the kernel
     * last. An indirect call reaches every .func whose address is taken. */
    ARRAY(uint32_t) functions;
    bool recursive;
    uint32_t *shared_offsets; /* By variable index; meaningful for the shared variables that are reached. */
    uint32_t shared_bytes;    /* Where dynamic shared memory begins. */
};

ptxl_status ir_layout_kernel(const struct ir_module *module, uint32_t kernel, struct ir_layout *layout,
                             struct diagnostic *diagnostic);
void ir_layout_release(struct ir_layout *layout);

/* Where a state space's addresses begin, on every engine but native. As on a GPU they keep clear of 0, so that a
 * pointer which steps below the first array compares as lower. A kernel's parameters lie highest, since the `.param`
 * addresses below them name a function's, which are local. */
enum { IR_SHARED_START = 1024, IR_LOCAL_START = 1 << 23, IR_PARAMETER_START = 1 << 30 };

/* The value of a function pointer, on every engine but native. */
enum { IR_FUNCTION_ADDRESS_STEP = 16 };
static inline uint64_t ir_function_address(uint32_t function)
{
    return ((uint64_t)function + 1) * IR_FUNCTION_ADDRESS_STEP;
}

#endif
