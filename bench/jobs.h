/* Runs compilers and other work in child processes, as many at once as the cores and the memory allow. */
#ifndef PTXLAB_BENCH_JOBS_H
#define PTXLAB_BENCH_JOBS_H

#include "base/process.h"

#include <stdint.h>

/* Where a command finds its input and leaves its output. Both are files in memory. */
#define JOB_INPUT "/dev/fd/3"
#define JOB_OUTPUT "/dev/fd/4"

enum job_state { JOB_WAITING, JOB_RUNNING, JOB_FINISHED, JOB_FAILED, JOB_OVERTAKEN };

struct job {
    char name[64];
    const char *command[10]; /* Ends with NULL. */
    /* Instead of a command: called in a fork, which can use CUDA only if this process has not. It says why it fails on
     * standard error. No other fork starts until it has written something to `output`. */
    bool (*function)(const void *argument, int output);
    const void *argument;

    const struct text *input; /* May be NULL. */
    struct text *output;
    uint64_t memory_bytes; /* An estimate. */
    const void *race;      /* Unless NULL, jobs with the same value compete. */
    bool only_if_first;    /* It is stopped once it has clearly lost its race, */
    double grace_seconds;  /* and has run for this long. */

    enum job_state state;
    double seconds;
};

/* Starts them in order. False if any failed, which has been reported. */
bool jobs_run(const char *activity, struct job *jobs, size_t count);

/* Runs one function in a fork, and receives the `size` bytes that it writes. */
bool job_call(const char *name, bool (*function)(const void *, int), const void *argument, void *result, size_t size);

#endif
