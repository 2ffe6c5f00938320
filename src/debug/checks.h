/* What is noticed while the host steps: reads of unset registers and shared memory, races, and the cost of accesses.
 * Running out of memory sets debugger->out_of_memory. */
#ifndef PTXLAB_DEBUG_CHECKS_H
#define PTXLAB_DEBUG_CHECKS_H

#include "debug/debugger.h"

/* ---- checks.c ---- */

struct stepper_observer checks_observer(ptxl_debugger *debugger);
void checks_before_step(ptxl_debugger *debugger, struct stepper_position position);
void checks_release_block(ptxl_debugger *debugger, struct live_block *block);

bool checks_is_set(const ptxl_debugger *debugger, const struct live_block *block, unsigned warp, unsigned lane,
                   const struct debug_symbol *symbol);
/* The user has set it. */
void checks_note_register(ptxl_debugger *debugger, struct live_block *block, struct thread_id thread,
                          const struct debug_symbol *symbol);

/* Whether the line in hand has no such finding yet, and there is room for one. */
bool checks_is_new(const ptxl_debugger *debugger, ptxl_debug_finding_kind kind, uint32_t other_line);
/* Adds a finding for a lane of the step in hand, whose place ends the message. */
void checks_report(ptxl_debugger *debugger, ptxl_debug_finding_kind kind, uint32_t other_line, unsigned lane,
                   const char *format, ...) __attribute__((format(printf, 5, 6)));

/* ---- races.c: each is about the step in hand ---- */

void races_access(ptxl_debugger *debugger, bool writes, uint32_t lanes, const uint64_t *addresses, uint32_t size);
/* A fence, an acquire or a release. */
void races_order(ptxl_debugger *debugger);
void races_warp_barrier(void *debugger, unsigned warp, uint32_t lanes);
void races_arrive(void *debugger, unsigned warp, unsigned barrier);
void races_release(void *user, uint32_t warps, unsigned barrier);

/* ---- costs.c ---- */

uint32_t count_bank_conflicts(uint32_t lanes, const uint64_t *addresses, uint32_t size);
uint32_t count_excess_sectors(uint32_t lanes, const uint64_t *addresses, uint32_t size);

#endif
