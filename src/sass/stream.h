/* Encodes shapes and assigns their control codes in one forward pass, for compilers. It follows the same latency table
 * as schedule.h and is many times faster, because it knows less at jumps: none leaves a fixed latency running, and a
 * backward one waits for every scoreboard. Where a stall would pass 15 cycles, it adds a NOP.
 *
 *     sass_shape_parse(90, "FFMA R0, R0, 0, R0", 2, &shape, &diagnostic);
 *     sass_stream_put(stream, &shape, (uint32_t[]){7, 4, 5 | SASS_FILL_NEGATED}, 0x40000000);  // R7 = R4 * 2 - R5 */
#ifndef PTXLAB_SASS_STREAM_H
#define PTXLAB_SASS_STREAM_H

#include "sass/shape.h"

struct sass_stream;

struct sass_stream_options {
    uint32_t expected_count; /* Of instructions; only a hint. */
    bool counts_copies;      /* There are LDGDEPBAR instructions, which need a scoreboard to themselves. */
};

/* NULL if memory ran out. Running out later is reported by sass_stream_finish, and nothing else needs a check. */
struct sass_stream *sass_stream_open(const struct sass_stream_options *options);
void sass_stream_close(struct sass_stream *stream);

/* `fills` has one entry for each hole. */
void sass_stream_put(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills, uint32_t value);

/* The same, and faster, for a shape with that layout. The fills that pad it are SASS_RZ. */
void sass_stream_put_words(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t value);
void sass_stream_put_pairs(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t value);
void sass_stream_put_two_results(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                                 uint32_t value);

/* Label 0 is the start of the code. */
uint32_t sass_stream_label(struct sass_stream *stream);
void sass_stream_place(struct sass_stream *stream, uint32_t label);
/* The shape's value is a label: a target, or in an immediate its offset in bytes. */
void sass_stream_put_label(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                           uint32_t label);
/* For a forward jump that is seldom taken: all its waiting is done at the label. */
void sass_stream_put_detour(struct sass_stream *stream, const struct sass_shape *shape, const uint32_t *fills,
                            uint32_t label);
/* Gives the instruction at `index`, which was put with the value 0, its real value. */
void sass_stream_set_value(struct sass_stream *stream, uint32_t index, const struct sass_shape *shape, uint32_t value);
/* Adds a NOP before which everything has finished. */
void sass_stream_drain(struct sass_stream *stream);

/* The number of instructions so far, and the offset in bytes of a label that has been placed. */
uint32_t sass_stream_count(const struct sass_stream *stream);
uint32_t sass_stream_offset(const struct sass_stream *stream, uint32_t label);

/* Fills in the labels, and ends the code as ptxas does. The words last until the stream is closed. False if memory ran
 * out. */
bool sass_stream_finish(struct sass_stream *stream, struct sass_word **words, uint32_t *count);
/* Afterwards: gives the block that holds the words, which the caller then frees. */
void *sass_stream_take_words(struct sass_stream *stream);

#endif
