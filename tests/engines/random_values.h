/* The straight-line code of random programs. */
#ifndef PTXLAB_TESTS_ENGINES_RANDOM_VALUES_H
#define PTXLAB_TESTS_ENGINES_RANDOM_VALUES_H

#include "base/random.h"
#include "base/text.h"

enum kind { WORD, HALF, LONG, PREDICATE, FLOAT, DOUBLE, KIND_COUNT };

struct name {
    char text[24];
};

enum { MAX_TEMPORARIES = 256, LOCAL_BYTES = 64, OWN_SHARED_BYTES = 16 };

/* One function's registers. Variables are set on entry and assigned anywhere. A temporary is set once, and may be read
 * wherever that is sure to have happened. The function also has %hash, which sees values before they are lost. */
struct values {
    struct random *random;
    struct text *code;
    bool uses_memory;
    bool in_kernel; /* Only there are %input, %own_global and %own_shared set. */
    unsigned variables[KIND_COUNT];
    unsigned registers[KIND_COUNT]; /* Variables come first. */
    struct {
        enum kind kind;
        struct name name;
    } temporaries[MAX_TEMPORARIES];
    unsigned temporary_count;
};

static inline unsigned below(struct random *random, unsigned limit)
{
    return (unsigned)(random_next(random) % limit);
}

static inline bool one_in(struct random *random, unsigned chances)
{
    return below(random, chances) == 0;
}

/* Writes a line of code from a pattern. `$w`, `$h`, `$l`, `$p`, `$f` and `$d` are sources of each kind, which may be
 * computed first, and in capitals may be literals. `$t` and `$u` are a word and a long to use within the line. `$0` to
 * `$3` are the names given, `$#` is a small number, and `$%` is any count for a shift. */
void values_emit(struct values *values, const char *pattern, const struct name *names);
#define EMIT(values, pattern, ...) values_emit(values, pattern, (const struct name[]){__VA_ARGS__})

struct name name_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct name values_new_register(struct values *values, enum kind kind);
struct name values_variable(struct values *values, enum kind kind);
/* Usually nothing, else "@p " or "@!p ". */
struct name values_guard(struct values *values);

/* Sets every variable, and the local array, from %hash. */
void values_begin(struct values *values);
void values_statement(struct values *values);
/* Folds most variables into %hash. */
void values_end(struct values *values);
void values_declare(const struct values *values, struct text *text);

#endif
