/* A function's basic blocks, in an order that suits threads running in step: reverse postorder, each loop contiguous.
 * Paths that part therefore meet again at a later block, and only loops go backward. */
#ifndef PTXLAB_IR_FLOW_H
#define PTXLAB_IR_FLOW_H

#include "ir/ir.h"

/* A block ends at a `bra`, a `brx` or an unguarded `ret`, `exit` or `trap`, or before a label. */
struct ir_block {
    uint32_t first; /* Instructions. */
    uint32_t end;
    /* Within flow->successors: a branch's targets, then the block that it falls into, if it can. */
    uint32_t first_successor;
    uint32_t successor_count;
    uint32_t predecessor_count;
    uint32_t depth; /* How many loops' backward edges pass over it. At 0 it runs at most once. */
};

/* Unreachable blocks are left out, and edges skip blocks that only jump. The entry comes first. */
struct ir_flow {
    struct ir_block *blocks;
    uint32_t count;
    uint32_t *successors;
    struct region *region;
};

/* `region` may be NULL. */
ptxl_status ir_flow_build(const struct ir_module *module, const struct ir_function *function, struct region *region,
                          struct ir_flow *flow, struct diagnostic *diagnostic);
void ir_flow_release(struct ir_flow *flow);

#endif
