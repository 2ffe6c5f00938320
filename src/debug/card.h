/* Debugging in a GPU context. The GPU runs whole blocks, with probes for breakpoints. When a warp stops there, the cpu
 * engine runs that block alone to the same place, on a mirror of the GPU's buffers, and takes over the state that the
 * warp saved. So a stop shows the GPU's values, and stepping from it works as it does anywhere. */
#ifndef PTXLAB_DEBUG_CARD_H
#define PTXLAB_DEBUG_CARD_H

#include "debug/debugger.h"

/* Sets debugger->card, and debugger->memory to the mirror. `cpu` becomes a state of the cpu engine for that. */
ptxl_status card_open(ptxl_debugger *debugger, void **cpu, struct diagnostic *diagnostic);
/* Accepts NULL. */
void card_close(struct card *card);

/* Whether there is a GPU, and every point is one that a probe can test. */
bool card_can_search(const ptxl_debugger *debugger);
/* From between blocks, runs to the next breakpoint or the end. */
ptxl_status card_continue(ptxl_debugger *debugger, struct diagnostic *diagnostic);
/* After a stop that cannot be stepped from, runs the block that it was in on the GPU. */
ptxl_status card_pass_block(ptxl_debugger *debugger, struct diagnostic *diagnostic);
/* Copies the mirror to the GPU. */
ptxl_status card_upload(ptxl_debugger *debugger, struct diagnostic *diagnostic);

#endif
