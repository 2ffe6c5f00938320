/* What the parts of register allocation share. It is one walk over the blocks, which writes the machine code as it
 * goes. A value gets a register when it is written or wanted, and keeps it until it dies or has the furthest next use.
 * The first edge to reach a block fixes where values are at its top, and later edges move them there. */
#ifndef PTXLAB_QUICK_ALLOCATOR_H
#define PTXLAB_QUICK_ALLOCATOR_H

#include "quick/code.h"

enum { NO_REGISTER = -1, PREDICATE_WORD = PREDICATE_BASE / 64, ALWAYS = SASS_RZ };

enum { OWNER_COUNT = REGISTER_COUNT + 1 };

/* What is in which register. */
struct contents {
    uint32_t owners[OWNER_COUNT]; /* At a value's first register; otherwise 0. */
    struct register_mask free;    /* Only among those that are open. */
    struct register_mask open;
    struct register_mask saved; /* At a value's first register: its slot holds the same. */
    struct contents *next_spare;
};

/* What is in registers at the top of a block. */
struct entry {
    struct contents *contents;
    uint32_t join_label, met_label; /* Before and after its reconvergence. */
    uint32_t body_label;            /* For backward edges. */
};

struct slot {
    uint32_t free_after; /* A position. */
    uint32_t bytes_below;
    uint32_t width;
};

struct slot_queue {
    ARRAY(struct slot) slots;
    uint32_t first;
};

/* A call of a routine, whose code goes after the function's. */
struct detour {
    const struct shape *shape;
    uint32_t label, return_label, line;
    uint32_t routine;
    uint32_t fills[SASS_SHAPE_REGISTERS];
};

/* An instruction whose immediate is the size of the frame, or minus that. */
struct frame_use {
    uint32_t index;
    bool is_negative;
};

struct allocator {
    struct code *code;
    struct compiler *compiler;
    struct sass_stream *stream;
    struct value *values;
    uint32_t block;
    uint32_t position;
    const struct shape *shape; /* Of the instruction at hand, */
    const term *operands;
    bool has_sources; /* whose sources are in place, even if they have been released. */

    struct contents now;
    struct contents *spare_contents;
    struct register_mask cooling; /* Free, but a slow instruction may not have read it yet. */
    struct register_mask used;
    uint32_t cooling_until;
    unsigned ceiling, limit;
    bool is_crowded; /* It has run out of general registers. */
    bool *may_load;  /* By position: a value that has lost its register is next used there. */
    uint32_t calls_left;
    uint32_t next_call; /* Its position, or NO_POSITION. */
    struct register_mask next_call_changes;

    ARRAY(struct slot) busy_slots; /* A heap, the soonest free first. */
    struct slot_queue free_slots[3];

    struct entry *entries;
    uint32_t guard; /* For moves on an edge. */
    bool moves_by_multiplier;
    ARRAY(struct detour) detours;
    ARRAY(struct frame_use) frame_uses;
    uint32_t callee_stack_bytes;
};

static inline bool is_resident(const struct allocator *allocator, uint32_t index)
{
    return allocator->now.owners[allocator->values[index].home] == index;
}

static inline bool is_saved(const struct allocator *allocator, unsigned home)
{
    return mask_has(&allocator->now.saved, home, 1);
}

static inline void occupy_in_word(struct allocator *allocator, struct value *value, uint32_t index, unsigned word,
                                  unsigned bit)
{
    uint64_t bits = ((1ULL << value->width) - 1) << bit;
    value->home = (uint16_t)(64 * word + bit);
    allocator->now.owners[64 * word + bit] = index;
    allocator->now.free.words[word] &= ~bits;
    allocator->now.saved.words[word] &= ~bits;
    allocator->used.words[word] |= bits;
}

/* The value counts as changed. */
static inline void occupy(struct allocator *allocator, uint32_t index, unsigned home)
{
    occupy_in_word(allocator, &allocator->values[index], index, home / 64, home % 64);
}

static inline void release(struct allocator *allocator, const struct value *value)
{
    allocator->now.owners[value->home] = 0;
    mask_add(&allocator->now.free, value->home, value->width);
}

/* A single word goes beside one that is taken if it can, which keeps pairs whole. */
static inline uint64_t best_starts(uint64_t wanted, uint64_t free, unsigned width)
{
    const uint64_t even_bits = 0x5555555555555555, fourth_bits = 0x1111111111111111;
    uint64_t pairs = wanted & wanted >> 1 & even_bits;
    if (width > 1)
        return width == 2 ? pairs : pairs & pairs >> 2 & fourth_bits;
    uint64_t lonely = wanted & ~((free & free >> 1 & even_bits) * 3);
    return lonely ? lonely : wanted;
}

static inline void cool(struct allocator *allocator, const struct value *value)
{
    enum { COOLING_TIME = 16 };
    mask_add(&allocator->cooling, value->home, value->width);
    allocator->cooling_until = allocator->position + COOLING_TIME;
}

static inline void expect_load(struct allocator *allocator, const struct value *value)
{
    allocator->may_load[MIN(value->upcoming, allocator->code->instructions.count)] = true;
}

/* The first register of each value that has one. */
struct residents {
    unsigned count;
    uint16_t homes[OWNER_COUNT];
};

void quick_list_residents(const struct allocator *allocator, struct residents *residents);

#define FOR_EACH_RESIDENT(home, allocator)       \
    struct residents residents;                  \
    quick_list_residents(allocator, &residents); \
    for (unsigned at = 0, home; at < residents.count && ((home) = residents.homes[at], true); at++)

#define PUT(allocator, builtin, value, ...)                                                       \
    sass_stream_put((allocator)->stream, &quick_builtin((allocator)->compiler, builtin)->machine, \
                    (uint32_t[]){__VA_ARGS__}, value)
#define PUT_LABEL(allocator, builtin, label, ...)                                                       \
    sass_stream_put_label((allocator)->stream, &quick_builtin((allocator)->compiler, builtin)->machine, \
                          (uint32_t[]){__VA_ARGS__}, label)

/* ---- allocate_registers.c ---- */

/* Opens the first few registers. */
void quick_open_registers(struct allocator *allocator);
/* Gives the value a register, at the cost of others if need be. */
void quick_assign(struct allocator *allocator, uint32_t index);
/* The same, and loads the value if it can be in memory. */
void quick_reload(struct allocator *allocator, uint32_t index);
/* Moves the value out of the way, to a register that is not avoided or else to memory. */
void quick_displace(struct allocator *allocator, uint32_t index, const struct register_mask *avoided);
void quick_spill(struct allocator *allocator, uint32_t index);
/* Gives a sequence's pairs and quads their registers, before its single words can break up the room for them. */
void quick_place_groups(struct allocator *allocator);
/* While registers are short, this keeps a few free, and loads early what the instructions up to `end` will read. */
void quick_look_ahead(struct allocator *allocator, uint32_t end);

/* ---- allocate_slots.c ---- */

/* Gives the offset from the stack pointer. */
uint32_t quick_slot_of(struct allocator *allocator, uint32_t index);
bool quick_may_be_in_memory(const struct allocator *allocator, uint32_t index);
/* These take a register's number or a predicate's, and run under allocator->guard. */
void quick_store(struct allocator *allocator, uint32_t offset, unsigned home, unsigned width);
void quick_load(struct allocator *allocator, uint32_t offset, unsigned home, unsigned width);
void quick_move(struct allocator *allocator, unsigned to, uint32_t from);

/* Registers that all take their new contents at once. */
struct shuffle {
    unsigned move_count, load_count;
    struct {
        uint16_t to, from;
    } moves[REGISTER_COUNT];
    struct {
        uint16_t to, width;
        uint32_t offset;
    } loads[REGISTER_COUNT];
};

/* Has the register `to`, and those after it, take `width` words from where the value is now. */
void quick_shuffle_in(struct allocator *allocator, struct shuffle *shuffle, unsigned to, term from, unsigned width);
void quick_shuffle(struct allocator *allocator, struct shuffle *shuffle);

/* ---- allocate_edges.c ---- */

/* False if nothing leads to the block. */
bool quick_enter_block(struct allocator *allocator, bool falls_in);
/* `fill` is what a branch or a switch reads. Gives true if the registers carry on into the next block as they are. */
bool quick_leave_block(struct allocator *allocator, uint32_t fill, uint32_t table);

/* ---- allocate_calls.c ---- */

void quick_watch_next_call(struct allocator *allocator);
void quick_put_call(struct allocator *allocator, const struct instruction *instruction);
void quick_put_entry(struct allocator *allocator);
void quick_put_return(struct allocator *allocator);
void quick_put_frame_end(struct allocator *allocator, uint32_t to);
void quick_put_detour(struct allocator *allocator, const struct shape *shape, uint32_t routine, const uint32_t *fills);
/* Appends the detours, and settles the size of the frame. */
void quick_end_function(struct allocator *allocator);

/* ---- sequences.c ---- */

void quick_put_machine(struct allocator *allocator, const struct shape *shape, const uint32_t *fills, uint32_t value);
void quick_put_sequence(struct allocator *allocator, const struct recipe *recipe, const uint32_t *fills);
void quick_note_line(struct compiler *compiler, uint32_t line);

#endif
