/* The `exec` figures, which come from a program that knows nothing of ptxlab. Both report their failures. */
#ifndef PTXLAB_BENCH_EXEC_H
#define PTXLAB_BENCH_EXEC_H

#include "subject.h"

/* `reference` has native's output for at least that many threads. */
bool measure_exec(const struct subject *subject, unsigned samples, uint32_t threads, const char *reference);
bool measure_launch_overhead(struct results *results);

#endif
