/* What the parts that write a random program's control flow share. */
#ifndef PTXLAB_BENCH_RANDOM_WRITER_H
#define PTXLAB_BENCH_RANDOM_WRITER_H

#include "random/values.h"

/* Each program has only some, so that the paths which an engine keeps for simple kernels are tried as well. */
enum feature { BRANCHES, LOOPS, DIVERGENT_LOOPS, SWITCHES, TANGLES, CALLS, EXITS, STACK, COLLECTIVES, FEATURE_COUNT };

/* The cost is about how many statements one thread may run. */
enum { MAX_FUNCTIONS = 3, MAX_COST = 3000, USUAL_NESTING = 4 };

/* Every function takes a word, a long and how much deeper it may recurse, and gives a long. */
enum convention { IN_REGISTERS, IN_SCALARS, IN_STRUCTURES, IN_BULK, CONVENTION_COUNT };

struct callee {
    enum convention convention;
    bool is_collective; /* The whole block must call it together. */
    unsigned cost;
    struct text text;
};

struct writer {
    struct source source;
    bool features[FEATURE_COUNT];
    bool may_call_indirectly;
    uint32_t block;
    unsigned deepest; /* Nesting. If it is more than usual, the first nest of the kernel goes that deep. */
    bool has_dived;
    struct callee callees[MAX_FUNCTIONS];
    unsigned callee_count;
    unsigned labels;
    /* The function in hand. */
    struct values values;
    const char *way_out; /* A pattern that sets its result; NULL in a kernel or a collective function. */
    bool may_allocate;
    unsigned cost;
};

/* Where a statement stands. Labels are 0 if there is none. */
struct scope {
    unsigned nesting;
    unsigned repeats;
    bool whole_block;    /* Every thread of the block comes here, the same number of times. */
    struct name members; /* A register with the mask of the lanes that do so; empty if that is not known. */
    unsigned break_label, continue_label;
};

/* ---- control.c ---- */

static inline struct name label(unsigned number)
{
    return name_of("L%u", number);
}

unsigned random_new_labels(struct writer *writer, unsigned count);
void random_place_label(struct writer *writer, unsigned number);
void random_write_statements(struct writer *writer, struct scope scope, unsigned count);

/* ---- functions.c ---- */

void random_begin_function(struct writer *writer, struct text *code, bool is_kernel);
/* The scope of a body that the whole block enters. */
struct scope random_enter_together(struct writer *writer);
/* Appends the declarations and the code, and releases that. */
void random_end_function(struct writer *writer, struct text *ptx);
void random_write_function(struct writer *writer);
/* False if no function suits the place. */
bool random_write_call(struct writer *writer, struct scope scope);

#endif
