/* One `sass { ... }` statement, assembled with provisional registers, and the markers that stand for it. */
#ifndef PTXLAB_SPLICE_BLOCK_H
#define PTXLAB_SPLICE_BLOCK_H

#include "ir/ir.h"
#include "sass/program.h"

enum {
    /* The masks of the two events. The low bits number the block. */
    EVENT_BEGIN = 0xc000,
    EVENT_END = 0xa000,
    MAX_BLOCKS = 0x2000,
    /* Marker N has the offset MARKER_OFFSET + N * MARKER_STEP, far past any real shared memory. */
    MARKER_OFFSET = 0x7a0000,
    MARKER_STEP = 32,
    BASE_OFFSET = MARKER_OFFSET - MARKER_STEP,
    /* What a block may name outright, as under quick. The first two uniform registers hold the global descriptor. */
    BLOCK_UNIFORM = 4,
    BLOCK_UNIFORMS = 4,
    BLOCK_BARRIER = 13,
};

/* A PTX register that the block names. A predicate crosses the markers as a word that is 0 or 1. */
struct binding {
    enum ir_type type;
    uint8_t words;
    uint8_t provisional; /* Its first register, or its predicate. */
    bool is_input;
    bool is_output;
    /* If not 0, this many instructions see its old value, and the last of them replaces all of that. */
    uint32_t replaced_after;
};

/* In the order in which they are printed. The last is a store of the markers' own base register, which the block's
 * surroundings may then use. */
enum marker_kind {
    MARKER_GIVE, /* Stores an input, so that it is worked out by now. */
    MARKER_TAKE, /* Loads an output. For one that is an input too, it follows that store. */
    MARKER_HOLD, /* Stores the operand again, so that all of them have registers of their own just before. */
};

struct marker {
    enum marker_kind kind;
    uint32_t binding; /* IR_NO_INDEX for the base. */
};

struct block {
    const struct ir_function *function;
    const struct ir_instruction *statement;
    struct binding *bindings;
    uint32_t binding_count;
    struct sass_instruction *instructions; /* NULL until block_assemble. Targets count from the first. */
    bool *given;                           /* Whether each has the author's control code. */
    uint32_t count;
    struct sass_registers named; /* All that it reads or writes. */
    bool orders_memory;          /* Its markers then hold a fence. */
    struct marker *markers;
    uint32_t marker_count;
};

/* Fills in all but the first two fields. `mentions` counts, for each of the function's registers, the operands that
 * name it. */
ptxl_status block_assemble(const struct ir_module *module, const uint32_t *mentions, struct block *block,
                           struct arena *arena, struct diagnostic *diagnostic);

/* Appends the PTX that stands for the block, in which %K is its Kth register and %% is a percent sign. */
void block_put_markers(const struct block *block, uint32_t number, struct text *ptx);

void registers_add(struct sass_registers *set, const struct sass_registers *more);

static inline bool registers_hold(const struct sass_registers *set, unsigned general)
{
    return set->general[general / 64] >> general % 64 & 1;
}

#define decline_block(block, diagnostic, ...) \
    fail_at(diagnostic, PTXL_ERROR_DECLINED, (block)->statement->line, 0, __VA_ARGS__)

#endif
