/* The order in which a function's code is laid out, which is what makes divergent threads meet again: every join stands
 * after its branches, each loop stands in one piece before its exits, and a loop's only way back is at its very end. */
#ifndef PTXLAB_CPU_ORDER_H
#define PTXLAB_CPU_ORDER_H

#include "ir/ir.h"

struct cpu_place {
    uint32_t instruction; /* IR_NO_INDEX for a jump that the layout added. */
    uint32_t target;      /* The place that a jump or `bra` goes to. For `brx`, where its places begin in `tables`. */
    uint32_t block;
    /* The first and last places of the outermost loop around it. Outside loops both are its own. */
    uint32_t loop_first;
    uint32_t loop_last;
};

struct cpu_order {
    ARRAY(struct cpu_place) places; /* Code that cannot be reached has none. */
    ARRAY(uint32_t) tables;
};

/* False when memory runs out. Release the order either way. */
bool cpu_order_function(const struct ir_module *module, const struct ir_function *function, struct cpu_order *order);
void cpu_order_release(struct cpu_order *order);

#endif
