/* Control codes for one function: assigning those that are absent, and checking them all. docs/sass-scheduling.md has
 * the rules. Both passes take time in proportion to the code, and neither moves, adds or removes an instruction. */
#ifndef PTXLAB_SASS_SCHEDULE_H
#define PTXLAB_SASS_SCHEDULE_H

#include "sass/instruction.h"

/* A jump from one instruction to another, by their indices. */
struct sass_edge {
    uint32_t from, to;
};

/* One code section: a function, with any subroutines that lie in it. It is entered at index 0. */
struct sass_code {
    unsigned sm;
    /* A raw word has a NULL `form`, and its `control` from sass_control_of. */
    struct sass_instruction *instructions;
    uint32_t count;
    /* For each instruction, whether its control code was given. NULL if none was. A raw word's always counts as given.
     */
    const bool *given;
    /* In any order: one for each branch and each call to a place in this code, and one for each entry of a jump table.
     * Falling through and returning need none. One from an instruction that does not jump, such as BSSY, is ignored. */
    const struct sass_edge *edges;
    uint32_t edge_count;
    uint32_t
        register_count; /* As declared in the cubin: 3 more than the highest number. 0 if it is not to be checked. */
    bool is_kernel;     /* Otherwise its caller may leave scoreboards pending. */
    bool is_followed;   /* By code that is not here, so the check wants nothing in flight after the last instruction. */
};

enum sass_hazard_kind {
    SASS_HAZARD_STALL,      /* Too few cycles after a fixed-latency instruction. */
    SASS_HAZARD_SCOREBOARD, /* No wait for a variable-latency instruction. */
    SASS_HAZARD_ALIGNMENT,
    SASS_HAZARD_REGISTER_COUNT,
    SASS_HAZARD_ILLEGAL, /* Modifiers or signs that the GPU refuses together. */
    SASS_HAZARD_CONTROL, /* A control code that is illegal, or that the scheduler cannot work out. */
};

enum { SASS_MAX_HAZARDS = 20 };

struct sass_hazard {
    enum sass_hazard_kind kind;
    uint32_t instruction;
    uint32_t producer; /* The earlier instruction that it clashes with, or `instruction` again if there is none. */
    char message[160]; /* With no place: "R4 is read 2 cycles after IMAD writes it, which takes 4". */
};

/* The first hazards found, in order of `instruction`. */
struct sass_hazards {
    uint32_t count;
    bool more; /* Some did not fit. */
    struct sass_hazard items[SASS_MAX_HAZARDS];
};

/* Fills in `control` wherever it was not given. Given codes are kept, except that a reuse flag is dropped if a
 * scheduled instruction overwrites its register. *hazards gets what no choice of codes could make safe, such as a given
 * stall that is too short for the scheduled instruction after it; the code must then not be run. Clashes between two
 * given codes are left to sass_check_hazards.
 *
 * Both fail only for lack of memory or of a latency table: hazards come with PTXL_OK. */
ptxl_status sass_schedule(const struct sass_code *code, struct sass_hazards *hazards, struct diagnostic *diagnostic);

/* Changes nothing, and ignores `given`. A raw word's stall and waits count, but its registers are not known. */
ptxl_status sass_check_hazards(const struct sass_code *code, struct sass_hazards *hazards,
                               struct diagnostic *diagnostic);

#endif
