/* What the threads of a warp compute together, once all of `lanes` have met. */
#ifndef PTXLAB_MACHINE_COLLECTIVE_H
#define PTXLAB_MACHINE_COLLECTIVE_H

#include "ir/ops.h"
#include "machine/warp.h"

/* Each thread's sources before the member mask, and its results, in the order that the instruction has them. */
struct machine_exchange {
    uint64_t sources[3][WARP_SIZE];
    uint64_t results[2][WARP_SIZE];
};

/* shfl, vote, match, redux or elect. Any other opcode has no results. */
void machine_collective(const struct ir_opcode *opcode, uint32_t lanes, struct machine_exchange *exchange);

#endif
