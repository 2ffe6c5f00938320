/* Compares engines on many random programs, and shrinks a program that fails. The work is done in forks, which are
 * started again after a crash or a GPU fault, so the calling process must not have used CUDA. */
#ifndef PTXLAB_BENCH_RANDOM_COMPARE_H
#define PTXLAB_BENCH_RANDOM_COMPARE_H

#include "random/program.h"
#include "terminal/report.h"

struct comparison {
    /* On the GPU, quick and interp are held to native. Otherwise quick-cpu is held to cpu. */
    bool on_gpu;
    uint64_t first_seed;
    uint32_t count;
    double seconds;   /* It stops early after this long, unless that is 0. */
    unsigned threads; /* 0 for one on each core. */
};

struct comparison_totals {
    uint32_t compared;
    uint32_t mismatches;
    /* Optimised ptxas stood alone against our engines, `ptxas -O0` and the cpu engine. These are no mismatches. */
    uint32_t ptxas_errors;
    uint32_t
        without_reference; /* ptxas refused them, or its code faulted, at both levels. Other seeds take their place. */
};

/* Reports each failure with its seed. EXIT_DONE says only that the totals are whole; EXIT_DECLINED, that there is no
 * GPU for quick. */
enum exit_status random_compare(const struct comparison *comparison, struct comparison_totals *totals);

/* Gives the smallest program found that still fails on the engine, against the cpu engine. */
enum exit_status random_reduce(uint64_t seed, ptxl_engine engine, struct random_program *program);

/* ---- fork.c ---- */

/* Zeroed memory that forks share. NULL if there is none. */
void *shared_allocate(size_t size);
void shared_free(void *memory, size_t size);
/* Gives the function's result, or -1 if the fork could not start or was killed. */
int run_in_fork(int (*function)(void *), void *argument);

#endif
