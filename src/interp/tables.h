/* The interpreter's steps and handlers, as the generator describes them to the lowering. A step is one operation on
 * slots; a handler runs one step, or several as a macro-operation. */
#ifndef PTXLAB_INTERP_TABLES_H
#define PTXLAB_INTERP_TABLES_H

#include "interp/bytecode.h"

#include <stdbool.h>

enum { STEP_MAX_WORDS = 12, STEP_MAX_SOURCES = 8 };
enum { FIELD_GROUP = 4 }; /* Each step's run of handler_fields is padded with zeros to a multiple of this. */

/* Columns: id, the word that sets it in a step's heading. */
#define STEP_FLAGS(X)                                                                          \
    X(EFFECT, "effect")           /* Runs even if its results are unused. */                   \
    X(CONTROL, "control")         /* May leave the sequence, so it comes last in a handler. */ \
    X(TARGET, "target")           /* Its last source is a label times two, plus a flag. */     \
    X(DEFERRED, "deferred")       /* Stores its own results, given their slots' addresses. */  \
    X(COMMUTATIVE, "commutative") /* In its first two sources. */                              \
    X(BLOCK, "block")             /* The kernel's blocks must be the interpreter's blocks. */  \
    X(FAULTS, "faults")           /* May write a fault record. */                              \
    X(FLAT_FRAMES, "flat_frames") /* Makes a generic pointer to local memory. */               \
    X(PARAMETER_COPY, "parameter_copy")                                                        \
    X(GROWS_STACK, "grows_stack")

#define AS_BIT(id, word) STEP_BIT_##id,
#define AS_FLAG(id, word) STEP_IS_##id = 1 << STEP_BIT_##id,
enum { STEP_FLAGS(AS_BIT) };
enum step_flag { STEP_FLAGS(AS_FLAG) };
#undef AS_BIT
#undef AS_FLAG

/* Operands are counted in 32-bit words, results first. A 64-bit operand is two words, low then high. */
struct step_info {
    uint32_t name; /* Within step_names. */
    uint16_t flags;
    uint16_t first_edge; /* Its handlers as a first step. */
    uint16_t wide;       /* Bit i: source operand i has two words. */
    uint8_t results;
    uint8_t words;
    uint8_t sources; /* Operands. */
    uint8_t tier;
    uint8_t plain_edge; /* Counting from first_edge: the one with no literals, if there is one. */
};

/* Lowering spends its time in short loops over operands. Its passes call an inlined function with constant counts for
 * the commonest steps, so that those loops unroll. Columns: result words, all words. */
#define COMMON_COUNTS(X) X(0, 1) X(0, 2) X(1, 2) X(1, 3) X(1, 4) X(1, 5) X(2, 4) X(2, 6) X(2, 8)
#define COUNTS(results, words) ((results) << 4 | (words))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* These exchange the two runs of `count` words, or of their bits in a mask, that make a commutative step's sources. */
static inline void swap_words(uint32_t *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint32_t word = words[i];
        words[i] = words[i + count];
        words[i + count] = word;
    }
}

static inline uint16_t swap_bits(unsigned mask, unsigned first, unsigned count)
{
    unsigned difference = ((mask >> first) ^ (mask >> (first + count))) & ((1U << count) - 1);
    return (uint16_t)(mask ^ (difference << first) ^ (difference << (first + count)));
}

/* How a handler obtains a source operand. An edge's `needs` holds one of these in a byte for each. */
enum source_kind {
    SOURCE_SLOT = 1 << 0,
    SOURCE_LITERAL = 1 << 1,
    SOURCE_RESULT = 1 << 2, /* The previous step's result, or its low word. */
    SOURCE_PASSED = 1 << 3, /* The same, where nothing else needs that result, so that it is never stored. */
    SOURCE_REPEAT = 1 << 4, /* What the previous step had in this place. */
    SOURCE_TWIN = 1 << 5,   /* The same as the operand before it. */
};

/* Sequences of steps form a tree. The edges that leave one node on one step stand together, the most particular first,
 * and end with `last`. Edge 0 is none. */
struct edge {
    uint64_t needs;
    uint16_t handler;  /* 0 if the sequence so far has none. */
    uint16_t literals; /* Bit i: word i is a literal. */
    uint8_t node;      /* A row of next_edges; 0 if no step can follow. */
    uint8_t last;
    bool compares; /* Whether it, or a later edge on the same step, needs a repeat or a twin. */
};

struct handler_info {
    uint32_t first_field; /* In handler_fields: the byte offset of each word of each step, or 0 if it has none. */
    uint8_t bytes;
    uint8_t preloads; /* As a mask. */
};

extern const char step_names[];
extern const struct step_info step_infos[];
extern const uint16_t steps_by_name[];
extern const struct edge edges[];
extern const uint16_t next_edges[]; /* By node * FUSIBLE_STEPS + step. */
extern const struct handler_info handler_infos[];
extern const uint8_t handler_fields[];

/* An interpreter as the driver loads it. */
struct interpreter_image {
    uint32_t interpreter;
    uint32_t sm;
    bool is_text; /* PTX, compressed with zstd, instead of a cubin. */
    const uint8_t *begin;
    const uint8_t *end;
};

/* Ends with an entry that has no bytes. */
extern const struct interpreter_image interpreter_images[];

#endif
