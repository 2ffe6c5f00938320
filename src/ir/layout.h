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

/* The value of a function pointer, on every engine but native. */
enum { IR_FUNCTION_ADDRESS_STEP = 16 };
static inline uint64_t ir_function_address(uint32_t function)
{
    return ((uint64_t)function + 1) * IR_FUNCTION_ADDRESS_STEP;
}

#endif
