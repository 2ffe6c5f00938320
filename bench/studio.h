/* How soon the studio's server answers an edit with its diagnostics and quick's SASS. */
#ifndef PTXLAB_BENCH_STUDIO_H
#define PTXLAB_BENCH_STUDIO_H

#include "figures.h"

/* Reports its own errors. */
bool measure_studio(unsigned samples, struct results *results);

#endif
