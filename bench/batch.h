#ifndef PTXLAB_BENCH_BATCH_H
#define PTXLAB_BENCH_BATCH_H

#include "figures.h"
#include "terminal/report.h"

/* Measures the builder and, if there is a GPU, batch evaluation. `brief` leaves out all but the four main figures. */
enum exit_status measure_batch(bool brief, unsigned samples, struct results *results);

#endif
