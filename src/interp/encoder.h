/* Turns steps on slots into bytecode, fusing each run that has a handler of its own. */
#ifndef PTXLAB_INTERP_ENCODER_H
#define PTXLAB_INTERP_ENCODER_H

#include "base/array.h"
#include "base/text.h"
#include "interp/tables.h"

/* An operation with slots in place of words. The masks have a bit for each operand. */
struct placed {
    uint16_t step;
    uint16_t literals;
    uint16_t dying;  /* Sources that nothing reads afterwards. */
    uint8_t results; /* Words, as in its step_info. */
    uint8_t words;
    uint32_t operands[STEP_MAX_WORDS];
    const struct edge *edge; /* The one that it takes, once it is matched. */
};

enum { ENCODER_QUEUE = 64, CHOICE_BITS = 9 };

/* Which of the edges from `first` on serves a step whose sources are of these kinds; 0 if none does. */
struct choice {
    uint64_t kinds;
    uint16_t first;
    uint16_t edge;
    bool swaps; /* Its first two sources. */
};

struct encoder {
    ARRAY(uint8_t) code;
    ARRAY(uint32_t) block_positions; /* Of the current function. */
    ARRAY(uint32_t) label_fields;    /* Likewise: where in the code a label stands for a position. */
    uint32_t slot_bytes;
    struct text *listing; /* May be NULL. */
    bool failed;          /* Memory ran out. */

    struct placed queue[ENCODER_QUEUE];
    uint32_t queued;
    uint64_t time;               /* Advances by STEP_MAX_WORDS for each step that another might be fused to. */
    uint64_t written[MAX_SLOTS]; /* The time at which each slot was last a result, plus which result it was. */
    struct choice choices[1 << CHOICE_BITS];
};

/* The count of operations is a guess at the code's size. */
void encoder_begin_program(struct encoder *encoder, uint32_t lanes, size_t operations);

/* Encodes queued steps until at most `keep` are left. */
void encoder_drain(struct encoder *encoder, uint32_t keep);

/* The caller fills in the operands before its next call. */
static inline struct placed *encoder_add(struct encoder *encoder, unsigned step, unsigned counts, unsigned literals)
{
    if (encoder->queued == ENCODER_QUEUE)
        encoder_drain(encoder, CODE_MAX_STEPS - 1);
    struct placed *placed = &encoder->queue[encoder->queued++];
    placed->step = (uint16_t)step;
    placed->literals = (uint16_t)literals;
    placed->dying = 0;
    placed->results = (uint8_t)(counts >> 4);
    placed->words = counts & 15;
    return placed;
}

void encoder_begin_block(struct encoder *encoder);
/* Resolves the function's labels. block_positions stays valid until its count is reset for the next function. */
void encoder_end_function(struct encoder *encoder, const uint32_t *label_blocks);
/* Pads the code to whole pages, and one more for the interpreter to read ahead into. */
void encoder_end_program(struct encoder *encoder);
void encoder_release(struct encoder *encoder);

/* Appends one instruction as a line of text. */
void list_instruction(struct text *listing, uint32_t position, const struct placed *first, const struct placed *last);

#endif
