/* A debugger's state, and the parts that work on it. */
#ifndef PTXLAB_DEBUG_DEBUGGER_H
#define PTXLAB_DEBUG_DEBUGGER_H

#include "base/numbers.h"
#include "cpu/step.h"
#include "debug/expression.h"
#include "machine/launch.h"
#include "ptxlab/debug.h"
#include "runtime/module.h"

#include <fenv.h>
#include <stdatomic.h>
#include <string.h>

struct live_warp {
    struct stepper_position last; /* What it ran last; no lanes before that. */
    bool shown;                   /* It has stopped where it stands, so a breakpoint there is behind it. */
    uint32_t **written;           /* By function and register: the lanes that have set it. */
};

/* A block that has been started, or only looked at. */
struct live_block {
    uint64_t index;
    struct stepper_block *handle;
    uint32_t alive; /* Warps. */
    bool touched;   /* By a step or an edit. */
    struct races *races;
    struct live_warp warps[MACHINE_MAX_WARPS];
};

struct thread_id {
    uint64_t block;
    unsigned warp, lane;
};

/* A breakpoint at several sites is several of these in a row, with one number. */
struct point {
    uint32_t number;
    char *text;
    debug_expression expression; /* Empty for a breakpoint with no condition. */
    bool is_watch;
    struct stepper_site site;
    /* A watchpoint's. */
    struct thread_id thread;
    bool known;
    uint64_t old_bits, bits;
};

/* Steps in a row by one warp. */
struct stint {
    uint64_t block;
    uint64_t steps;
    unsigned warp;
};

/* A change that the user made: to a register if `size` is 0, else to memory. */
struct edit {
    uint64_t time;
    struct thread_id thread;
    struct debug_symbol target;
    uint32_t size;
    uint64_t bits;
};

/* The blocks that have finished: all below `first`, and some later ones, in order. */
struct finished_blocks {
    uint64_t first;
    ARRAY(uint64_t) later;
};

struct line_counts {
    uint64_t executions, threads, divergences, bank_conflicts, excess_sectors;
};

struct saved_buffer {
    struct machine_buffer buffer;
    uint8_t *bytes;
};

/* All the state that there is while no block is part of the way through. */
struct checkpoint {
    uint64_t time;
    uint32_t stints, edits; /* How many came before. */
    struct finished_blocks finished;
    struct line_counts *counts;
    ARRAY(struct saved_buffer) buffers;
    uint64_t bytes;
};

struct finding {
    uint64_t time;
    ptxl_debug_finding_kind kind;
    uint32_t line, other_line;
    char *message;
};

struct ptxl_debugger {
    ptxl_kernel *kernel;
    struct engine_launch launch;
    unsigned char *parameters;
    uint64_t block_count;
    uint32_t block_threads, warp_count;
    struct debug_program program;
    struct machine_memory *memory;
    struct stepper *stepper;           /* Its clock is the time. */
    struct card *card;                 /* NULL without a GPU. */
    struct machine_code *machine_code; /* NULL for PTX. */

    ARRAY(struct live_block *) blocks;
    struct finished_blocks finished;
    /* The past: any time is reached by doing these again from a checkpoint. */
    ARRAY(struct stint) stints;
    ARRAY(struct edit) edits;
    ARRAY(struct checkpoint) checkpoints;

    ARRAY(struct point) points;
    uint32_t last_number;
    struct thread_id chosen;
    ptxl_debug_stop stop; /* The reason, and what belongs to it. */
    struct diagnostic fault;
    ptxl_error *fault_report;

    /* The step in hand, for the observer. */
    struct live_block *block;
    unsigned warp;
    const struct debug_instruction *instruction;
    struct {
        uint32_t lanes, size;
        uint64_t addresses[WARP_SIZE];
    } write;
    bool out_of_memory;
    struct line_counts *counts; /* By line. */
    ARRAY(struct finding) findings;

    atomic_bool interrupted;
    double deadline; /* Of the move in hand, or 0. */
    struct text answer;
};

/* A public function that may run code, which needs the default floating-point environment. */
struct debug_call {
    struct call call;
    fenv_t environment;
};

/* ---- session.c ---- */

ptxl_status debug_begin(struct debug_call *call, ptxl_debugger *debugger);
/* Needed even if debug_begin failed. */
ptxl_status debug_end(struct debug_call *call, ptxl_debugger *debugger, ptxl_status status, ptxl_error **error);
/* PTXL_STOP_INTERRUPTED or PTXL_STOP_TIMEOUT if the move in hand must end, else 0. */
ptxl_debug_reason debug_must_stop(ptxl_debugger *debugger);

/* ---- blocks.c ---- */

bool debug_is_finished(const ptxl_debugger *debugger, uint64_t index);
/* NULL if it is not live. */
struct live_block *debug_find_block(const ptxl_debugger *debugger, uint64_t index);
/* Starts it if need be. NULL when memory runs out. */
struct live_block *debug_get_block(ptxl_debugger *debugger, uint64_t index);
/* Ends the live blocks that have finished, except one, or with `all` every one. */
void debug_end_blocks(ptxl_debugger *debugger, const struct live_block *kept, bool all);
/* Whether no block is part of the way through. */
bool debug_is_between_blocks(const ptxl_debugger *debugger);
void debug_finish_below(ptxl_debugger *debugger, uint64_t index);
struct stepper_position debug_locate(ptxl_debugger *debugger, const struct live_block *block, unsigned warp);
/* Runs the warp's next instruction, with the checks, but does not record it. */
ptxl_status debug_execute(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                          struct stepper_position position, struct diagnostic *diagnostic);

static inline struct stepper_warp debug_warp(const struct live_block *block, unsigned warp)
{
    return (struct stepper_warp){block->handle, warp};
}

static inline uint32_t debug_lanes_of(const ptxl_debugger *debugger, unsigned warp)
{
    uint32_t count = warp < debugger->warp_count ? debugger->block_threads - warp * WARP_SIZE : 0;
    return count >= WARP_SIZE ? ALL_LANES : (1U << count) - 1;
}

/* ---- history.c ---- */

/* debug_execute, recorded. */
ptxl_status debug_advance(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                          struct stepper_position position, struct diagnostic *diagnostic);
/* Makes and records an edit, whose time it fills in. */
ptxl_status debug_edit(ptxl_debugger *debugger, struct edit edit, struct diagnostic *diagnostic);
/* Makes the present, which is between blocks, the earliest time but for the launch's start. */
ptxl_status debug_begin_history(ptxl_debugger *debugger, struct diagnostic *diagnostic);
/* The earliest checkpoint that going backwards may reach. */
uint32_t debug_earliest_checkpoint(const ptxl_debugger *debugger);

/* Is shown each step of a replay, before and after it. */
typedef void debug_witness(void *user, struct live_block *block, unsigned warp, struct stepper_position position,
                           bool after);
/* Restores a checkpoint and does again what followed it, up to a time. `witness` may be NULL. */
ptxl_status debug_replay(ptxl_debugger *debugger, uint32_t index, uint64_t time, debug_witness *witness, void *user,
                         struct diagnostic *diagnostic);
/* Goes back to a time, and forgets what came after it. */
ptxl_status debug_travel(ptxl_debugger *debugger, uint64_t time, struct diagnostic *diagnostic);
/* Goes back to a checkpoint itself, before any edit that was made there. */
ptxl_status debug_revert(ptxl_debugger *debugger, uint32_t index, struct diagnostic *diagnostic);

/* ---- checkpoint.c ---- */

/* False when memory runs out. Release it either way. */
bool checkpoint_take(ptxl_debugger *debugger, struct checkpoint *checkpoint);
ptxl_status checkpoint_restore(ptxl_debugger *debugger, const struct checkpoint *checkpoint,
                               struct diagnostic *diagnostic);
void checkpoint_release(struct checkpoint *checkpoint);

/* ---- values.c ---- */

/* A frame of a lane of the chosen block. False if it has exited, or has no such frame. */
bool debug_lane_frame(ptxl_debugger *debugger, unsigned warp, unsigned lane, uint32_t frame, struct stepper_site *site);
/* A value in each of `lanes`. `block` may be NULL, and then only global memory can be read. */
void debug_evaluate(ptxl_debugger *debugger, const debug_expression *expression, struct live_block *block,
                    unsigned warp, uint32_t lanes, ptxl_debug_value *value);
/* Where the chosen warp stands, or else the chosen lane. False if that has exited; the site is then the kernel's last.
 */
bool debug_present_site(ptxl_debugger *debugger, struct stepper_site *site);
/* Compiles with the names that the chosen thread can see. */
ptxl_status debug_compile_here(ptxl_debugger *debugger, const char *text, enum ir_type type,
                               debug_expression *expression, struct diagnostic *diagnostic);
/* The address that an expression's final load has for the chosen thread. False if it has none. */
bool debug_load_address(ptxl_debugger *debugger, const debug_expression *expression, uint64_t *address);
/* Those of the position's lanes whose guard is true. */
uint32_t debug_enabled_lanes(ptxl_debugger *debugger, const struct live_block *block, unsigned warp,
                             struct stepper_position position);

/* ---- points.c ---- */

/* The breakpoint that a warp has come to, and the lanes that meet its condition; or NULL. */
const struct point *debug_breakpoint_at(ptxl_debugger *debugger, struct live_block *block, unsigned warp,
                                        struct stepper_position position, uint32_t *lanes);
/* Looks at every watchpoint, and gives one whose value has changed, or NULL. */
const struct point *debug_update_watches(ptxl_debugger *debugger);
/* Those of the last step's lanes that changed a watchpoint; all of them if that is not known. */
uint32_t debug_culprits(const ptxl_debugger *debugger, const struct point *watch, uint32_t lanes);
void debug_release_point(struct point *point);

/* ---- drive.c ---- */

/* What a run forwards is for. The subject is the warp that it is about. */
struct goal {
    struct live_block *block; /* The subject's. */
    unsigned warp;
    enum {
        UNTIL_BREAKPOINT,
        UNTIL_INSTRUCTION,
        UNTIL_LINE, /* At `depth` or less. */
        UNTIL_SITE, /* With one of `lanes`. */
    } until;
    uint32_t depth, lanes;
    struct stepper_site site;
    bool whole_launch;         /* There is no subject: any warp's breakpoint counts. */
    bool until_between_blocks; /* With that: ends as a step does, so that the GPU can go on. */
    bool alone;                /* It ends as soon as the subject must wait. */
    bool ignores_points;
    const struct live_warp *held; /* A warp that may not move, or NULL. */
    uint64_t step_limit;          /* 0 for none. */
};

/* Sets debugger->stop, and chooses the thread that a point or a fault is about. */
ptxl_status debug_drive(ptxl_debugger *debugger, const struct goal *goal, struct diagnostic *diagnostic);
bool debug_begins_line(const ptxl_debugger *debugger, const struct live_warp *warp, struct stepper_position position);
/* Chooses a warp, and keeps the chosen lane if that is one of `lanes`. */
void debug_choose_warp(ptxl_debugger *debugger, uint64_t block, unsigned warp, uint32_t lanes);

/* ---- rewind.c ---- */

ptxl_status debug_rewind(ptxl_debugger *debugger, ptxl_debug_motion motion, struct diagnostic *diagnostic);

#endif
