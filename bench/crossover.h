#ifndef PTXLAB_BENCH_CROSSOVER_H
#define PTXLAB_BENCH_CROSSOVER_H

#include "figures.h"

/* Holds `auto` to the best single engine over 1 to 100,000 launches, or to 100 if `brief`. It needs an sm_90 GPU. */
bool measure_crossovers(bool brief, unsigned samples, struct results *results);

#endif
