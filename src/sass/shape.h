/* An instruction prepared for a compiler: a word with holes for its registers, and for one number. Filling the holes
 * takes a few shifts. stream.h does that, and assigns the control codes. */
#ifndef PTXLAB_SASS_SHAPE_H
#define PTXLAB_SASS_SHAPE_H

#include "sass/latency.h"
#include "sass/table.h"

/* What fills a hole: a register's number, and these. SASS_RZ also stands for PT. */
enum {
    SASS_FILL_NEGATED = 1 << 8, /* -x, ~x or !p, whichever the operand has. */
    SASS_FILL_ABSOLUTE = 1 << 9,
    SASS_FILL_SIGN_SHIFT = 8,
};

enum {
    SASS_SHAPE_GUARD = SASS_MAX_OPERANDS, /* Stands for the guard among operand numbers. */
    SASS_SHAPE_NO_VALUE = SASS_SHAPE_GUARD + 1,
    SASS_SHAPE_REGISTERS = 14,
};

/* Most instructions are plain arithmetic with a few registers. Padded to a fixed number of holes, they can be handled
 * with no loops and no branches. */
enum sass_layout {
    SASS_LAYOUT_ANY,
    SASS_LAYOUT_WORDS,       /* One result and three sources, each a single register. */
    SASS_LAYOUT_PAIRS,       /* The same, with pairs and predicates too. */
    SASS_LAYOUT_TWO_RESULTS, /* The same, with a second result. */
};
enum { SASS_LAYOUT_SOURCES = 3, SASS_LAYOUT_HOLES = 2 + SASS_LAYOUT_SOURCES };

/* In those layouts, registers and their signs lie within two windows of 32 bits, which are filled as one number. */
enum { SASS_FIRST_WINDOW = 12, SASS_SECOND_WINDOW = 62 };

/* A hole as those layouts want it. */
struct sass_hole {
    uint64_t lowest_bit; /* Of its number, among the windows. */
    uint64_t signs[4];   /* What the flags of a fill flip there. */
    uint8_t after[UNIT_COUNT];
    uint8_t second; /* 1 for a pair. */
};

/* A register or an aligned group that the instruction touches. */
struct sass_use {
    const uint8_t *after; /* Cycles to leave after the last write of it, by that writer's unit. */
    uint16_t first_slot;  /* Of its file, or of the register itself if it is no hole. */
    uint8_t mask;         /* Of a hole's number. All ones is the register that stands for nothing. */
    uint8_t position;
    uint8_t width;
    uint8_t hold;     /* Cycles until a register that is read may be written. */
    uint8_t signs[2]; /* The bits that the two SASS_FILL flags flip; 0 where there is none. */
    uint8_t operand;  /* In the instruction's text, or SASS_SHAPE_GUARD. */
    bool written;
};

struct sass_shape {
    struct sass_word word;
    uint8_t hole_count;  /* The holes come first: those written, then those read in order, and the guard last. */
    uint8_t write_count; /* Among the holes. */
    uint8_t use_count;
    uint8_t unit;  /* enum sass_unit */
    uint8_t stall; /* The least. */
    uint8_t slack; /* It writes this many cycles later than the earliest units do. */
    uint8_t reach; /* Cycles until it can clash with no ordinary instruction. */
    uint8_t value_shift;
    uint32_t value_mask;
    uint16_t traits; /* enum sass_trait */
    uint8_t layout;  /* enum sass_layout */
    bool is_rare;    /* It may have to stay further behind another instruction than that one's reach. */
    bool jumps;
    bool ends; /* The next instruction never follows it. */
    const struct sass_field *value_field;
    struct sass_use uses[SASS_SHAPE_REGISTERS];
    struct sass_hole holes[SASS_LAYOUT_HOLES];
};

/* `holes` has a bit for each operand whose register is left open, and SASS_SHAPE_GUARD for a guard. Their signs in
 * `instruction` are dropped. `value_operand` leaves open an immediate's bits, an address's offset, a target, or a
 * constant's place as bank << 16 | offset; in a constant with a register, only the offset. */
ptxl_status sass_shape_make(unsigned sm, const struct sass_instruction *instruction, unsigned holes,
                            unsigned value_operand, struct sass_shape *shape, struct diagnostic *diagnostic);

/* The holes for every general register and predicate but RZ and PT. */
unsigned sass_shape_holes(const struct sass_instruction *instruction);

/* A shape from text, with all those holes, whatever their numbers. */
ptxl_status sass_shape_parse(unsigned sm, const char *text, unsigned value_operand, struct sass_shape *shape,
                             struct diagnostic *diagnostic);

#endif
