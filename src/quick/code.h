/* One function between the passes: machine instructions over an unlimited number of values. */
#ifndef PTXLAB_QUICK_CODE_H
#define PTXLAB_QUICK_CODE_H

#include "quick/compiler.h"

/* ---- Operands ---- */

/* A value's index, one of its words, and flags. While instructions are being selected it may be a constant instead. */
typedef uint32_t term;

enum {
    TERM_NEGATED = SASS_FILL_NEGATED >> SASS_FILL_SIGN_SHIFT,
    TERM_ABSOLUTE = SASS_FILL_ABSOLUTE >> SASS_FILL_SIGN_SHIFT,
    TERM_SIGNS = TERM_NEGATED | TERM_ABSOLUTE,
    TERM_FRESH = 1 << 2, /* A write after which nothing older of the value is wanted. */
    TERM_LAST = 1 << 3,  /* The value is not wanted after this instruction. */
    TERM_PART_SHIFT = 4,
    TERM_PART = 1 << TERM_PART_SHIFT,
    TERM_VALUE_SHIFT = 6,
    MAX_VALUES = 1 << (32 - TERM_VALUE_SHIFT),

    TERM_NOTHING = 0, /* RZ, or PT. */
    TERM_STACK = 1 << TERM_VALUE_SHIFT,
    FIRST_VALUE = 2,
};

static inline uint32_t term_value(term operand)
{
    return operand >> TERM_VALUE_SHIFT;
}

static inline unsigned term_part(term operand)
{
    return operand >> TERM_PART_SHIFT & 3;
}

/* ---- Values ---- */

enum value_flag {
    VALUE_PREDICATE = 1 << 0,
    VALUE_VARIABLE = 1 << 1, /* Any block may write it. Other values are written in one block, ahead of all uses. */
    VALUE_HAS_ORIGIN = 1 << 2,
    VALUE_HAS_PARTNER = 1 << 3,
    VALUE_HAS_SLOT = 1 << 4,
};

/* Positions are indices of instructions. */
#define NO_POSITION (1U << 31)

/* One, two or four aligned registers, or a predicate. Passes that never meet share fields. */
struct value {
    uint32_t block; /* It is not live above this one. */
    union {
        uint32_t changed_at; /* Selection: for a variable, the position after its latest write. */
        uint32_t written_at; /* Ordering: the first time that is clear of its next write. */
        uint32_t end;        /* Allocation: the last position at which it is live. */
    };
    union {
        uint32_t wanted_at; /* Ordering: the time of its next read. */
        uint32_t upcoming;  /* Allocation: the position of its next use. */
    };
    union {
        term origin;      /* Selection: it is this float with other signs. */
        uint32_t partner; /* Until it is written: a variable that it is copied to. */
        uint32_t slot;    /* Bytes below the stack pointer. */
    };
    union {
        struct {
            uint8_t idle_words;   /* Ordering: its general registers, while it is not live; */
            uint8_t wanted_parts; /* and a bit for each word that is. */
        };
        uint16_t home; /* Allocation: its register, now or most recently. */
    };
    uint8_t width;
    uint8_t flags; /* enum value_flag */
};

/* ---- Instructions ---- */

struct instruction {
    const struct shape *shape;
    uint32_t value;
    uint32_t first_operand; /* With lines, the one before it is the line. */
};

/* ---- Blocks ---- */

enum block_ending {
    ENDS_BY_ITSELF, /* It jumps to its one successor, or has none. */
    ENDS_IN_BRANCH, /* To the first successor if the predicate holds, else the second. */
    ENDS_IN_SWITCH,
};

/* Blocks keep the order of ir_flow. Block 0 is the prologue and so never a loop's header or a join: as a link it is
 * none. The last block is the epilogue, which every `ret` leads to. */
struct block {
    uint32_t source_first, source_end; /* In the IR. */
    uint32_t condition;                /* The IR instruction whose guard ENDS_IN_BRANCH tests. */
    uint32_t first, end; /* No instruction stands at `end`, so that position belongs to the block's edges. */
    uint32_t first_successor, successor_count;
    uint32_t forward_count; /* Of edges to it from above. */
    uint32_t first_predecessor;
    uint32_t absorbed_until;  /* The last block that has been made part of it, or 0. */
    uint32_t dominates_until; /* Every path to the blocks from here up to that one passes this. */

    uint32_t loop; /* The header of the innermost loop around it; a header names itself. */
    /* For a header: */
    uint32_t loop_last;
    uint32_t outer_loop;
    uint32_t far_loop; /* One further out, by a skew-binary rule that makes a search logarithmic. */
    uint32_t depth;

    uint32_t region; /* The join of the innermost region of divergence that its end lies in. */
    /* For a join: */
    uint32_t region_start;
    uint32_t outer_region;
    bool converges;
    bool shares_barrier;
    uint8_t barrier;

    uint8_t ending;      /* enum block_ending */
    bool is_under_guard; /* Its one instruction's guard has become the branch to it. */
    bool only_exits;
    bool polls;        /* See RECIPE_POLLS. */
    bool yields;       /* A header whose loop polls. */
    uint32_t pressure; /* The most words that are live in it, or in a header's loop, roughly. */
};

struct code {
    struct compiler *compiler;
    struct unit *unit;
    const struct ir_function *function;
    struct callee *self;

    ARRAY(struct block) blocks;
    ARRAY(uint32_t) successors;
    bool has_loops;
    bool has_guards;

    ARRAY(struct instruction) instructions;
    ARRAY(term) operands;
    ARRAY(struct value) values;
    ARRAY(uint32_t) calls; /* The positions of the calls, the last first, once liveness is known. */
    uint32_t *next_uses;   /* For each operand, its value's next position, unless it is TERM_LAST. */

    uint32_t frame_bytes;
    uint32_t callee_barriers; /* The most convergence barriers that any callee uses. */
    bool checks_joins;        /* Some of its barriers are shared. */
    bool has_variables;
    bool allocates;    /* It has an alloca. */
    uint64_t routines; /* A bit for each that it calls. */
};

static inline const uint32_t *block_successors(const struct code *code, const struct block *block)
{
    return code->successors.items + block->first_successor;
}

static inline bool is_reachable(const struct code *code, uint32_t block)
{
    return !block || code->blocks.items[block].forward_count;
}

/* The epilogue if there is none before it. */
static inline uint32_t next_reachable(const struct code *code, uint32_t block)
{
    uint32_t next = MAX(block, code->blocks.items[block].absorbed_until) + 1;
    while (next + 1 < code->blocks.count && !is_reachable(code, next))
        next++;
    return next;
}

static inline struct value *value_of(const struct code *code, term operand)
{
    return &code->values.items[term_value(operand)];
}

/* The header of the outermost loop around `block` that begins after the block `after`; 0 if there is none. */
static inline uint32_t outermost_loop_after(const struct code *code, uint32_t block, uint32_t after)
{
    const struct block *blocks = code->blocks.items;
    uint32_t loop = blocks[block].loop;
    while (blocks[loop].outer_loop > after)
        loop = blocks[loop].far_loop > after ? blocks[loop].far_loop : blocks[loop].outer_loop;
    return loop > after ? loop : 0;
}

/* Gives the number of bytes below the stack pointer at which the new part begins. */
uint32_t quick_extend_frame(struct code *code, uint64_t bytes, unsigned alignment);

/* ---- The passes, in order. A failure is left in compiler->status. ---- */

void quick_find_blocks(struct code *code);
void quick_select(struct code *code);
void quick_flatten(struct code *code);
void quick_find_regions(struct code *code);
/* Also removes what is not needed. */
void quick_order(struct code *code);
void quick_find_lives(struct code *code);
/* Appends the function to the compiler's stream. */
void quick_allocate(struct code *code);

/* Appends the blocks, and their instructions if there are any yet, if the request asks for this dump. */
void quick_dump(const struct code *code, enum quick_dump pass);

void quick_count_edges(struct code *code);
/* For each block, the last one before it such that no edge enters those in between, or itself, from further up. With
 * `above_loops`, that one also lies outside every loop that the block lies outside of. NULL if memory ran out. */
uint32_t *quick_find_entries(const struct code *code, bool above_loops);

#endif
