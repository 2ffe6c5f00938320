/* One function on its way to bytecode. The passes, in order: select, analyse_liveness, choose_homes, allocate. */
#ifndef PTXLAB_INTERP_ROUTINE_H
#define PTXLAB_INTERP_ROUTINE_H

#include "base/diagnostic.h"
#include "base/region.h"
#include "interp/steps.h"
#include "interp/tables.h"

enum { STEP_REMOVED = UINT16_MAX };

/* A use of a step. Its operands follow the previous operation's in routine->operands: results, then sources. Each is a
 * word's index or a literal. The masks have a bit for each. */
struct operation {
    uint16_t step;
    uint16_t literals;
    uint16_t crossing; /* A source that an earlier block wrote, or a result that a later block may read. */
    uint8_t size;      /* Its stretch of the operands, which narrowing may leave partly unused. */
    uint8_t counts;    /* COUNTS of its step. */
};

/* A 32-bit variable: a register, or half of one. Each pass has its own use for the first two fields. */
struct word {
    union {
        uint32_t written_at; /* Selection: the last operation to write it, plus one. */
        uint32_t next_use;   /* Liveness: as in routine->next_uses, but a traveller's may be in a later block. */
        uint32_t place;      /* Allocation. */
    };
    union {
        uint32_t copy_of;   /* Selection: a word or a literal; see `flags`. */
        uint32_t traveller; /* From liveness on: an index plus one. */
    };
    uint32_t flags : 4;
    uint32_t crossing_reads : 28;
};

/* A word that carries a value from one block to another. It has one home, a slot or a cell, from the start of its first
 * block to the end of its last, which makes every edge agree with no moves. */
struct traveller {
    uint32_t word;
    uint32_t first_block;
    uint32_t last_block;
    uint32_t next_starting; /* Among those with the same first or last block: an index plus one. */
    uint32_t next_ending;
    uint32_t written_in; /* Liveness: a block plus one. */
    uint32_t mentions;   /* Liveness: the head of a list. */
    float weight;        /* Its accesses, with those in loops counting for more. */
    bool in_memory;
};

struct block {
    uint32_t first_operation;
    uint32_t first_operand;
    uint32_t depth;          /* Of loops. */
    uint32_t first_starting; /* Travellers: an index plus one. */
    uint32_t first_ending;
    uint32_t local_pressure; /* The most words live at once, travellers aside. */
    uint32_t widest;         /* The most slots that one operation needs. */
    uint32_t distant_reads;  /* Of words not touched for a while, which are the ones that get spilled. */
};

struct jump {
    uint32_t from; /* A block. */
    uint32_t label;
};

struct routine {
    struct region *region; /* For its arrays, and for the passes' own. May be NULL. */
    ARRAY(struct operation) operations;
    ARRAY(uint32_t) operands;
    /* For each operand: the operation that next reads its value in this block, plus one; else 0. */
    uint32_t *next_uses;
    struct word *words;
    uint32_t word_count;
    ARRAY(struct block) blocks; /* Then one that marks the end. */
    ARRAY(uint32_t) label_blocks;
    ARRAY(struct jump) jumps; /* Every edge, falling through included. */
    ARRAY(struct traveller) travellers;
    /* The labels of its jump tables, which begin at this offset within the program's tables. */
    ARRAY(uint32_t) table_labels;
    uint32_t table_offset;

    uint32_t frame_bytes;
    uint32_t pressure; /* Slots with which nothing spills. */
    uint32_t slots;    /* Those that allocation used. */
    uint32_t cells;
};

/* An operation, with its operands and their next uses. */
struct cursor {
    uint32_t position;
    struct operation *operation;
    uint32_t *operands;
    uint32_t *next_uses;
};

static inline struct cursor cursor_at(const struct routine *routine, const struct block *block)
{
    return (struct cursor){block->first_operation, routine->operations.items + block->first_operation,
                           routine->operands.items + block->first_operand, routine->next_uses + block->first_operand};
}

static inline void cursor_advance(struct cursor *at)
{
    at->operands += at->operation->size;
    at->next_uses += at->operation->size;
    at->operation++;
    at->position++;
}

enum { PRESSURE_LEVELS = 512 };

/* What the live operations of a whole program need, and what they would cost. Loops weigh more in the estimates. */
struct profile {
    uint32_t flags; /* enum step_flag */
    enum tier tier;
    uint32_t widest;
    double operations;
    double distant_reads[PRESSURE_LEVELS]; /* By their block's pressure. */
};

static inline uint32_t routine_block_count(const struct routine *routine)
{
    return routine->blocks.count - 1;
}

static inline float block_weight(const struct block *block)
{
    return (float)(1U << (block->depth < 6 ? 3 * block->depth : 18));
}

/* Keeps what a caller needs to know: the frame, slots and cells. */
void routine_release(struct routine *routine);

/* Removes dead operations, and finds next uses, travellers and pressure. False when memory runs out. */
bool analyse_liveness(struct routine *routine, struct profile *profile);

/* Sends travellers to memory until the others leave each block enough of `slots`. False when memory runs out. */
bool choose_homes(struct routine *routine, uint32_t slots);

/* Gives words their slots, spilling where need be, and passes each operation to the encoder. */
struct encoder;
bool allocate(struct routine *routine, uint32_t slots, struct encoder *encoder);

#endif
