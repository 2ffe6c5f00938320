/* Breakpoints on a GPU are probes: PTX that is added to the kernel, which the interpreter then runs as it runs any. A
 * warp that meets a breakpoint saves its registers and its block's shared memory, and ends. So do all later warps,
 * while earlier ones run on, since one of them may meet a breakpoint too. */
#ifndef PTXLAB_DEBUG_PROBES_H
#define PTXLAB_DEBUG_PROBES_H

#include "debug/debugger.h"
#include "debug/registers.h"

enum { PROBE_RECORDS = 48, PROBE_MOST_REGISTERS = 1024, PROBE_ROW_BYTES = WARP_SIZE * 8 };

/* In the GPU's memory, before the records. A warp's key is its block times 32, plus its place in that. */
struct probe_control {
    uint64_t lowest_key; /* Of the warps that have stopped. */
    uint64_t deadline;   /* By %globaltimer. Every thread then ends. */
    uint32_t records;    /* Asked for; those past the last are lost. */
    uint32_t cut_short;  /* The deadline has ended a thread. */
    uint64_t unused;
};

/* It is followed by the shared memory, and then by a row for each 64 bits of each register. */
struct probe_record {
    uint64_t key;
    uint32_t point; /* Its index. */
    uint32_t active, hits;
    uint32_t unused[3];
};

struct probe_plan {
    const ptxl_debugger *debugger;
    uint64_t control;
    uint64_t record_bytes;
    uint32_t shared_bytes;
    uint64_t end_block;             /* The blocks below it that have not finished are run. */
    const register_list *registers; /* What each point saves. NULL for a run with no breakpoints. */
    double budget_seconds;          /* 0 for none. */
};

/* The kernel's module with probes, whose functions and variables keep their indices. */
ptxl_status probes_add(const struct probe_plan *plan, struct ir_module **module, struct diagnostic *diagnostic);

/* Whether the kernel prints. A search leaves that out, so it cannot stand for the real run. */
bool probes_leave_out_output(const ptxl_debugger *debugger);

#endif
