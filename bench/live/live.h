/* The benchmark's groups for running kernels: channel, paging and resident. */
#ifndef PTXLAB_BENCH_LIVE_LIVE_H
#define PTXLAB_BENCH_LIVE_LIVE_H

#include "figures.h"
#include "terminal/report.h"

/* The group's bit, or 0 for any other name. */
unsigned live_group(const char *name);

/* Adds the figures of the groups whose bits are `chosen`. EXIT_DECLINED, with no report, if there is no GPU. */
enum exit_status measure_live(unsigned chosen, bool brief, unsigned samples, struct results *results);

#endif
