/* Writes a straight-line PTX kernel as generators usually do, with a new register for each result. */
#ifndef PTXLAB_BENCH_SUITE_WRITER_H
#define PTXLAB_BENCH_SUITE_WRITER_H

#include "base/text.h"

#include <stdint.h>

struct writer {
    struct text body;
    uint32_t statements;
    uint32_t floats, words, predicates;
};

/* An operand as it is spelled. */
struct value {
    char text[16];
};

struct value float_constant(float number);
struct value word_constant(uint32_t number);

/* Each appends one instruction and returns its destination: an f32, a b32 or a predicate. `sources` ends with NULL or
 * after three. */
struct value write_result(struct writer *writer, char kind, const char *opcode, const char *const sources[3]);
#define WRITE_FLOAT(writer, opcode, ...) write_result(writer, 'f', opcode, (const char *const[3]){__VA_ARGS__})
#define WRITE_WORD(writer, opcode, ...) write_result(writer, 'r', opcode, (const char *const[3]){__VA_ARGS__})
#define WRITE_PREDICATE(writer, opcode, ...) write_result(writer, 'p', opcode, (const char *const[3]){__VA_ARGS__})

/* The thread's index in the grid. */
#define THREAD_INDEX "%thread"

/* A hash of the thread's index, different for each `salt`; and the same as a float from -1 to 1. */
struct value write_random_word(struct writer *writer, uint32_t salt);
struct value write_random_float(struct writer *writer, uint32_t salt);

/* Stores the thread's element of `count` (1 or 2) 32-bit values, appends the module to `source`, and releases the
 * writer. */
void writer_finish(struct writer *writer, const struct value *element, unsigned count, struct text *source);

#endif
