/* The straight-line code of random programs. */
#ifndef PTXLAB_BENCH_RANDOM_VALUES_H
#define PTXLAB_BENCH_RANDOM_VALUES_H

#include "base/random.h"
#include "base/text.h"

enum kind { WORD, HALF, LONG, PREDICATE, FLOAT, DOUBLE, KIND_COUNT };

struct name {
    char text[40];
};

enum { MAX_VARIABLES = 320, MAX_TEMPORARIES = 256, LOCAL_BYTES = 64, OWN_SHARED_BYTES = 16, OWN_GLOBAL_BYTES = 32 };

/* What is common to a whole program. Leaving steps out changes no choice that is made. */
struct source {
    struct random random;
    uint64_t seed;
    const bool *omitted;
    uint32_t steps;
    bool uses_op_table; /* Else only the commonest operations. */
    bool has_no_guards;
    bool polls;             /* It does what a loop that waits would, after which a warp may stay split. */
    bool reuses_registers;  /* Temporaries may be assigned again, and each line has the same scratch registers. */
    bool keeps_temporaries; /* Many stay live to the end of their scope. */
};

struct temporary {
    enum kind kind;
    struct name name;
    char pattern[120]; /* Computes it again from the same registers; empty if there is none. */
};

/* One function's registers. Variables are set on entry and assigned anywhere. A temporary may be read wherever it is
 * sure to have been set. The function also has %hash, which sees values before they are lost. */
struct values {
    struct source *source;
    struct random *random;
    struct text *code;
    struct text cold; /* Blocks that stand after the function's end. */
    bool uses_memory, memory_omitted;
    bool in_kernel; /* Only there are %input, %own_global and %own_shared set. */
    unsigned variables[KIND_COUNT];
    unsigned registers[KIND_COUNT];                   /* Variables come first. */
    bool variable_omitted[KIND_COUNT][MAX_VARIABLES]; /* The first of its kind then stands for it. */
    struct name scratch[KIND_COUNT + 1];
    struct temporary temporaries[MAX_TEMPORARIES];
    unsigned temporary_count;
};

static inline unsigned below(struct random *random, unsigned limit)
{
    return (unsigned)(random_next(random) % (limit ? limit : 1));
}

static inline bool one_in(struct random *random, unsigned chances)
{
    return below(random, chances) == 0;
}

#define PICK(random, choices) (choices)[below(random, sizeof(choices) / sizeof *(choices))]

/* A stretch of code that may be left out. Nothing outside it may depend on it, but through its temporaries. */
struct step {
    bool omitted;
    size_t code_size, cold_size;
    unsigned temporary_count;
};

struct step step_begin(struct values *values);
void step_end(struct values *values, struct step step);

/* Writes a line of code from a pattern, in which `$` and a character stand for:
 *   w h l p f d    a source of each kind, which may be computed first; in capitals it may be a literal
 *   t v x u q y z  registers to use within the line: two words, a half, a long, a predicate, a float and a double
 *   0 to 4         the names given
 *   # % & n        a small number, any count for a shift, a byte, and a count that may be in a register
 *   s              the program's seed, which ends its module's names */
void values_emit(struct values *values, const char *pattern, const struct name *names);
#define EMIT(values, pattern, ...) values_emit(values, pattern, (const struct name[]){__VA_ARGS__})

struct name name_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct name values_new_register(struct values *values, enum kind kind);
struct name values_variable(struct values *values, enum kind kind);
struct name values_source(struct values *values, enum kind kind, bool may_be_literal);
void values_add_temporary(struct values *values, enum kind kind, struct name name);
/* Usually nothing, else "@p " or "@!p ". */
struct name values_guard(struct values *values);
enum kind any_kind(struct random *random);
void values_compute(struct values *values, enum kind kind, struct name result, struct name guard);
/* Folds it into %hash. */
void values_observe(struct values *values, enum kind kind, struct name name);

/* Ends the scope of the temporaries from this one on. */
void values_drop_temporaries(struct values *values, unsigned first);

/* Sets every variable from %hash. */
void values_begin(struct values *values);
void values_statement(struct values *values);
/* Folds most variables into %hash. */
void values_end(struct values *values);
void values_declare(const struct values *values, struct text *text);

/* ---- operations.c ---- */

/* A pattern in which $0 is the result and $1 its guard. */
const char *operation_pick(struct source *source, enum kind kind);

/* ---- memory.c ---- */

void values_memory_begin(struct values *values);
void values_memory_statement(struct values *values);
void values_memory_end(struct values *values);
/* The module's variables that `code` names. */
void values_memory_declare_module(uint64_t seed, const char *code, struct text *text);

#endif
