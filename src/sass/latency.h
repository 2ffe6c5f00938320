/* What the scheduler and the hazard check know about a chip's timing. It is all data: see latency_sm90.c. */
#ifndef PTXLAB_SASS_LATENCY_H
#define PTXLAB_SASS_LATENCY_H

#include "sass/instruction.h"

/* Instructions with the same timing. */
#define SASS_UNITS(X)                                             \
    /* Fixed latency, which stall counts cover. */                \
    X(ALU)                                                        \
    X(TO_PREDICATES)                                              \
    X(FMA)                                                        \
    X(WIDE) /* Multiplications with a 64-bit product. */          \
    X(DOUBLE)                                                     \
    X(HALF)                                                       \
    X(HALF_MMA) /* Half arithmetic on the tensor cores. */        \
    X(TINY_MMA) /* Matrix products, by their size. */             \
    X(SHORT_MMA)                                                  \
    X(MMA)                                                        \
    X(VOTE)                                                       \
    X(CLOCK)                                                      \
    X(UNIFORM)                                                    \
    X(SLOW_UNIFORM)                                               \
    X(UNIFORM_MOVE)                                               \
    X(UNIFORM_LOAD)                                               \
    X(TO_UNIFORM)                                                 \
    X(CONTROL)                                                    \
    X(WARPGROUP) /* Its own instructions order it. */             \
    X(UNKNOWN)                                                    \
    /* Variable latency, which scoreboards cover. */              \
    X(SHARED)                                                     \
    X(GLOBAL)                                                     \
    X(CONSTANT)                                                   \
    X(SPECIAL) /* Transcendentals, conversions and bit counts. */ \
    X(DOUBLE_MMA)                                                 \
    X(SYSTEM)

enum sass_unit {
#define AS_UNIT(unit) UNIT_##unit,
    SASS_UNITS(AS_UNIT)
#undef AS_UNIT
        UNIT_COUNT,
    UNIT_FIRST_VARIABLE = UNIT_SHARED,
    /* Stands for the later instruction when it reads a predicate as its guard. */
    UNIT_GUARD = UNIT_COUNT,
};

enum sass_trait {
    TRAIT_JUMPS = 1 << 0,
    TRAIT_ENDS = 1 << 1, /* Unless it has a predicate, the next instruction does not follow it. */
    TRAIT_CALLS = 1 << 2,
    TRAIT_RETURNS = 1 << 3,
    TRAIT_DRAINS = 1 << 4,           /* Code that cannot be seen may use any register next. */
    TRAIT_FENCES = 1 << 5,           /* It orders memory, so the scheduler lets all before it finish. */
    TRAIT_AWAITED = 1 << 6,          /* Its effect is not in a register, so the next instruction waits for it. */
    TRAIT_NO_RESULT = 1 << 7,        /* It takes a read scoreboard only. */
    TRAIT_COMMITS = 1 << 8,          /* It closes a group of copies, which DEPBAR then counts on scoreboard 0. */
    TRAIT_COUNTS = 1 << 9,           /* It waits until a scoreboard has fallen to a count. */
    TRAIT_FLUSHES = 1 << 10,         /* It takes the stall count 0, which with a yield is a long wait. */
    TRAIT_RESIZES = 1 << 11,         /* It changes the number of registers. */
    TRAIT_EARLY_PREDICATE = 1 << 12, /* Its predicate result is ready once its sources have been read. */
    /* It is scheduled with its unit, but measures like another, and the check goes by that. */
    TRAIT_LIKE_ALU = 1 << 13,
    TRAIT_LIKE_FMA = 1 << 14,
    TRAIT_IN_BATCH = 1 << 15, /* A warpgroup's product, which holds its registers until its batch has been awaited. */
};

struct sass_timing {
    const char *mnemonics; /* Separated by spaces. */
    const char *modifier;  /* One that the instruction must have, or NULL. */
    uint8_t unit;
    uint8_t stall; /* The least that the scheduler gives it. */
    uint16_t traits;
};

enum sass_file { FILE_GENERAL, FILE_UNIFORM, FILE_PREDICATE, FILE_UNIFORM_PREDICATE, FILE_COUNT };
enum sass_dependence { READ_AFTER_WRITE, WRITE_AFTER_WRITE, WRITE_AFTER_READ, DEPENDENCE_COUNT };

/* Cycles between the issue of two instructions. */
struct sass_latency {
    uint32_t later_units; /* A bit for each. */
    uint8_t least;        /* The check reports less than this. */
    uint8_t safe;         /* The scheduler leaves this. */
};

enum { SASS_MAX_LATENCY_RULES = 10 };

struct sass_latencies {
    const struct sass_timing *timings; /* The first match counts. */
    size_t timing_count;
    /* By the earlier instruction's unit. The first rule that names the later one's counts; with none, a cycle is
     * enough. */
    struct sass_latency rules[DEPENDENCE_COUNT][UNIT_FIRST_VARIABLE][FILE_COUNT][SASS_MAX_LATENCY_RULES];
    /* For each variable-latency unit, the units whose later instructions overtake neither its reads nor its writes. */
    uint32_t reads_before[UNIT_COUNT];
    uint32_t writes_before[UNIT_COUNT];
    /* ptxas takes these units' results after a barrier without waiting, so the check allows it. */
    uint32_t done_by_barrier;
    /* UNIT_WIDE writes the low word of a pair this much sooner than its `least` says, and reads the high word of its
     * addend this much later. */
    uint8_t wide_word_gap;
    uint8_t scoreboard_delay; /* From setting a scoreboard until a wait sees it. */
    uint8_t jump_cycles;      /* A taken jump lasts at least this long, whatever its stall. */
};

extern const struct sass_latencies sass_latencies_sm90;

/* NULL if the chip has no table. */
const struct sass_latencies *sass_latencies_find(unsigned sm);
/* Its unit is UNIT_UNKNOWN for a raw word, or a mnemonic that the table lacks. */
const struct sass_timing *sass_timing_of(const struct sass_latencies *table,
                                         const struct sass_instruction *instruction);
struct sass_latency sass_latency_of(const struct sass_latencies *table, enum sass_dependence dependence,
                                    unsigned earlier_unit, enum sass_file file, unsigned later_unit);
/* The most that any later instruction has to stay behind one of this unit. */
unsigned sass_latency_reach(const struct sass_latencies *table, unsigned unit);
/* The most that the check asks of one of `later_units` after an instruction that writes only general registers. */
unsigned sass_latency_general_reach(const struct sass_latencies *table, unsigned unit, uint32_t later_units);

#endif
