/* A launch on a simulated GPU whose warps run only when they are told to, an instruction at a time, in the calling
 * thread. The debugger chooses their order, and goes backwards by running them again, so the same calls on the same
 * memory must give the same results: clocks count steps, and registers and local memory start as zeros. */
#ifndef PTXLAB_ENGINE_STEPPER_H
#define PTXLAB_ENGINE_STEPPER_H

#include "engine/engine.h"

/* Each simulator has its own structure behind these. */
struct stepper;
struct stepper_block;

struct stepper_warp {
    struct stepper_block *block;
    unsigned index;
};

/* An instruction, by its index in a function, and the function's in the module or the cubin. */
struct stepper_site {
    uint32_t function;
    uint32_t instruction;
};

struct stepper_position {
    uint32_t alive;
    uint32_t lanes; /* Those that run next, though a guard may hold some back. None if all wait or have exited. */
    struct stepper_site site;
    uint32_t depth; /* Of calls. */
};

/* What an instruction does besides changing registers. Any function may be NULL. */
struct stepper_observer {
    void *user;
    /* Before an access that is in bounds. Addresses are within the space, which is never generic. */
    void (*access)(void *user, enum ir_space space, bool writes, uint32_t lanes, const uint64_t *addresses,
                   uint32_t size);
    void (*warp_barrier)(void *user, unsigned warp, uint32_t lanes);
    void (*arrive)(void *user, unsigned warp, unsigned barrier);
    /* The barrier is complete, and these warps go on. */
    void (*release)(void *user, uint32_t warps, unsigned barrier);
};

struct stepper_methods {
    /* With all its warps before their first instruction. NULL when memory runs out. */
    struct stepper_block *(*start_block)(struct stepper *stepper, uint64_t index);
    /* Finished or not. Every block is ended before the stepper is closed. */
    void (*end_block)(struct stepper *stepper, struct stepper_block *block);
    void (*close)(struct stepper *stepper);

    /* Changes nothing that a later step depends on. */
    struct stepper_position (*locate)(struct stepper *stepper, struct stepper_warp warp);
    /* Where a living lane stands, for frame 0, or the call that it will return to. False past the outermost. */
    bool (*frame)(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t frame,
                  struct stepper_site *site);
    /* Runs the instruction at the position, which has lanes. After a failure, other blocks can still be started. */
    ptxl_status (*step)(struct stepper *stepper, struct stepper_warp warp, struct diagnostic *diagnostic);
    /* For a block whose living warps all wait: says for what. */
    void (*explain_deadlock)(struct stepper *stepper, struct stepper_block *block, struct diagnostic *diagnostic);

    /* False if there is no such register. Values outlast the warp's exit, and a predicate's is 0 or 1. In PTX, `index`
     * is the IR's, and `part` is 1 for the high half of a .b128. In SASS, `index` is the number and `part` the enum
     * sass_operand_kind. */
    bool (*read_register)(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                          uint32_t index, unsigned part, uint64_t *value);
    bool (*write_register)(struct stepper *stepper, struct stepper_warp warp, unsigned lane, uint32_t function,
                           uint32_t index, unsigned part, uint64_t value);
    /* Memory as the lane sees it. NULL if the range is out of bounds, which does the launch no harm. */
    uint8_t *(*find_memory)(struct stepper *stepper, struct stepper_warp warp, unsigned lane, enum ir_space space,
                            uint64_t address, uint32_t size);
};

/* The first member of a simulator's own structure. */
struct stepper {
    const struct stepper_methods *methods;
    struct stepper_observer observer;
    bool replaying; /* These steps have been taken before, so what they print is dropped. */
    uint64_t clock; /* Steps so far, which the debugger keeps. */
};

#endif
