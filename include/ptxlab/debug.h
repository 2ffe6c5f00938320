/* ptxlab: stopping, stepping and examining one launch. docs/debugging.md describes the behaviour and the expressions.
 * The conventions are those of ptxlab.h, except that a debugger serves one thread at a time. Strings in results are
 * borrowed until the next call that is given the debugger. Blocks, and threads within a block, are numbered with x
 * running fastest. */
#ifndef PTXLAB_DEBUG_H
#define PTXLAB_DEBUG_H

#include "ptxlab/protocol.h"
#include "ptxlab/ptxlab.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_debugger ptxl_debugger;

/* Takes what ptxl_launch takes, and stands before the first instruction. PTX is stepped on the cpu engine and machine
 * code on the emulator; in a GPU context, the interpreter runs PTX between breakpoints. The timeout applies to each
 * move. Going backwards restores the context's buffers, so leave them alone until the debugger is freed. */
PTXL_API ptxl_status ptxl_debugger_create(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                                          ptxl_debugger **debugger, ptxl_error **error);
/* Abandons whatever has not run. Accepts NULL. */
PTXL_API void ptxl_debugger_free(ptxl_debugger *debugger);

/* ---- Moving ---- */

typedef enum ptxl_debug_motion {
    PTXL_DEBUG_CONTINUE = 0,
    PTXL_DEBUG_STEP = 1, /* To the next line. */
    PTXL_DEBUG_STEP_INSTRUCTION = 2,
    PTXL_DEBUG_NEXT = 3,   /* To the next line, over calls. */
    PTXL_DEBUG_FINISH = 4, /* Out of the function. */
    /* These undo all that any thread did since, so they ignore the scope. */
    PTXL_DEBUG_BACK = 5,
    PTXL_DEBUG_BACK_INSTRUCTION = 6,
    PTXL_DEBUG_REVERSE = 7, /* To the previous breakpoint or watchpoint. */
    PTXL_DEBUG_RESTART = 8,
} ptxl_debug_motion;

typedef enum ptxl_debug_scope {
    PTXL_SCOPE_LAUNCH = 0, /* Continuing stops at any warp's breakpoint. Steps are the chosen warp's. */
    PTXL_SCOPE_WARP = 1,   /* Others run only while the chosen warp needs them, and their breakpoints do not count. */
    PTXL_SCOPE_BLOCK = 2,  /* Each warp of the chosen block moves. */
} ptxl_debug_scope;

/* A kernel's fault is a reason to stop, and no failure. */
PTXL_API ptxl_status ptxl_debug_move(ptxl_debugger *debugger, ptxl_debug_motion motion, ptxl_debug_scope scope,
                                     ptxl_error **error);
/* Ends the move in progress. It may be called from any thread, or a signal handler. */
PTXL_API void ptxl_debug_interrupt(ptxl_debugger *debugger);
/* Chooses the thread that the other functions are about. If its warp lags, it is run up to the present instruction. */
PTXL_API ptxl_status ptxl_debug_choose(ptxl_debugger *debugger, uint64_t block, uint32_t thread, ptxl_error **error);

typedef enum ptxl_debug_reason {
    PTXL_STOP_START = 0, /* Nothing earlier is recorded. */
    PTXL_STOP_STEP = 1,
    PTXL_STOP_BREAKPOINT = 2,
    PTXL_STOP_WATCHPOINT = 3,
    PTXL_STOP_EXITED = 4, /* The warp or block that was to move has ended. */
    PTXL_STOP_FINISHED = 5,
    PTXL_STOP_FAULT = 6,
    PTXL_STOP_INTERRUPTED = 7,
    PTXL_STOP_TIMEOUT = 8,
} ptxl_debug_reason;

typedef struct ptxl_debug_stop {
    size_t size;
    ptxl_debug_reason reason;
    uint32_t point;          /* The breakpoint's or watchpoint's number. */
    const ptxl_error *fault; /* Or NULL. */
    uint64_t block;          /* The chosen thread. */
    uint32_t thread;
    uint32_t line;  /* Where its warp stands; 0 once that has exited. */
    uint64_t steps; /* Instructions that warps have run on the host. */
    /* If the GPU made this stop: how many registers it saved, and how many of those the cpu engine, which has run the
     * block to the same place, computed differently. The GPU's values are the ones shown. */
    int on_gpu;
    uint32_t saved_registers;
    uint32_t differing_registers;
    int cannot_step;              /* The cpu engine did not reach that place. */
    const char *first_difference; /* The name of a register that differs, or NULL. */
} ptxl_debug_stop;

PTXL_API void ptxl_debug_describe_stop(ptxl_debugger *debugger, ptxl_debug_stop *stop);

/* ---- Breakpoints and watchpoints ---- */

/* `place` is "LINE", "LABEL", "FUNCTION" or "FILE:LINE" of a file that `.loc` names; the last stands for each copy of
 * that line's code. `condition` and `number` may be NULL. */
PTXL_API ptxl_status ptxl_debug_break(ptxl_debugger *debugger, const char *place, const char *condition,
                                      uint32_t *number, ptxl_error **error);
/* Stops when the value changes for the chosen thread. An element of memory keeps the address that it has now. */
PTXL_API ptxl_status ptxl_debug_watch(ptxl_debugger *debugger, const char *expression, uint32_t *number,
                                      ptxl_error **error);
PTXL_API ptxl_status ptxl_debug_delete(ptxl_debugger *debugger, uint32_t number, ptxl_error **error);

typedef struct ptxl_debug_point {
    size_t size;
    uint32_t number;        /* From 1; 0 past the last point. */
    uint32_t line;          /* The first of a breakpoint's; 0 for a watchpoint. */
    uint32_t sites;         /* The instructions that a breakpoint is on. */
    const char *expression; /* The condition or what is watched; "" for none. */
    const char *type;       /* Of a watchpoint, with its bits before and after the last change. */
    uint64_t old_bits;
    uint64_t new_bits;
} ptxl_debug_point;

PTXL_API void ptxl_debug_describe_point(ptxl_debugger *debugger, size_t index, ptxl_debug_point *point);

/* ---- Threads ---- */

/* Sets of lanes are masks. */
typedef struct ptxl_debug_warp {
    size_t size;
    uint32_t threads; /* The lanes that exist: none past the block's last warp. */
    uint32_t alive;
    uint32_t active;  /* About to run `line`. None if the warp waits. */
    uint32_t enabled; /* Those of them whose guard is true. */
    uint32_t line;
    uint32_t reserved;
    uint32_t lane_lines[PTXL_LANES]; /* Where each stands; 0 once it has exited. */
} ptxl_debug_warp;

/* A warp of the chosen block. */
PTXL_API void ptxl_debug_describe_warp(ptxl_debugger *debugger, uint32_t index, ptxl_debug_warp *warp);

typedef struct ptxl_debug_frame {
    size_t size;
    uint32_t line;
    const char *function; /* Demangled. NULL past the outermost frame. */
} ptxl_debug_frame;

/* The chosen thread's calls, the innermost first. */
PTXL_API void ptxl_debug_describe_frame(ptxl_debugger *debugger, uint32_t index, ptxl_debug_frame *frame);

/* ---- Values ---- */

typedef enum ptxl_debug_space {
    PTXL_SPACE_GENERIC = 0,
    PTXL_SPACE_GLOBAL = 1,
    PTXL_SPACE_SHARED = 2,
    PTXL_SPACE_LOCAL = 3,
    PTXL_SPACE_CONST = 4,
    PTXL_SPACE_PARAM = 5,
} ptxl_debug_space;

typedef struct ptxl_debug_value {
    size_t size;
    const char *type; /* As in PTX: "u32", "s64", "f32", "f16x2", "pred". A .b32 gets the type that its code uses. */
    uint64_t bits[PTXL_LANES];
    uint32_t valid; /* The lanes that exist and whose memory could be read. */
    uint32_t unset; /* Those that have not yet written a register that the expression names. */
    /* Where the value points, if it is a variable's address, and the type of the elements there, or NULL. */
    ptxl_debug_space space;
    const char *element_type;
} ptxl_debug_value;

/* For each lane of the chosen thread's warp. */
PTXL_API ptxl_status ptxl_debug_evaluate(ptxl_debugger *debugger, const char *expression, ptxl_debug_value *value,
                                         ptxl_error **error);
/* Sets the chosen thread's register or element of memory, such as "%r1" or "shared.f32[tile + 4]". */
PTXL_API ptxl_status ptxl_debug_assign(ptxl_debugger *debugger, const char *target, const char *expression,
                                       ptxl_error **error);
/* Memory as the chosen thread sees it. */
PTXL_API ptxl_status ptxl_debug_read(ptxl_debugger *debugger, ptxl_debug_space space, uint64_t address,
                                     void *destination, size_t size, ptxl_error **error);
/* The names of the present function's registers, each ending with a newline: the `limit` that its code uses nearest to
 * the present instruction, in the order of their declarations. NULL when memory runs out. */
PTXL_API const char *ptxl_debug_registers(ptxl_debugger *debugger, uint32_t limit);

/* ---- Lines and findings ---- */

/* The text that lines count in: for CUDA its PTX, and for a cubin its disassembly. Borrowed from the debugger. `size`
 * may be NULL. */
PTXL_API const char *ptxl_debug_source(const ptxl_debugger *debugger, size_t *size);

typedef struct ptxl_debug_line {
    size_t size;
    const char *origin_file; /* What `.loc` says of an instruction there, or NULL. */
    uint32_t origin_line;
    /* Counted over the steps that the host has run. */
    uint64_t executions;     /* By warps. */
    uint64_t threads;        /* The active lanes of those. */
    uint64_t divergences;    /* Branches that split their lanes. */
    uint64_t bank_conflicts; /* Extra passes over shared memory. */
    uint64_t excess_sectors; /* 32-byte sectors of global memory, over the fewest that would hold the same bytes. */
} ptxl_debug_line;

PTXL_API void ptxl_debug_describe_line(ptxl_debugger *debugger, uint32_t number, ptxl_debug_line *line);

typedef enum ptxl_debug_finding_kind {
    PTXL_FINDING_UNSET_REGISTER = 0,
    PTXL_FINDING_UNSET_SHARED = 1,
    PTXL_FINDING_RACE = 2,
} ptxl_debug_finding_kind;

typedef struct ptxl_debug_finding {
    size_t size;
    ptxl_debug_finding_kind kind;
    uint32_t line;
    uint32_t other_line; /* A race's earlier access. */
    const char *message; /* NULL past the last finding. */
} ptxl_debug_finding;

/* What the checks have found so far, in order, once for each line or pair of lines. */
PTXL_API void ptxl_debug_describe_finding(ptxl_debugger *debugger, size_t index, ptxl_debug_finding *finding);

#ifdef __cplusplus
}
#endif
#endif
