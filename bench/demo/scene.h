/* The demo's kernel: a seed head of glossy beads, with every bead compiled into the code. */
#ifndef PTXLAB_BENCH_DEMO_SCENE_H
#define PTXLAB_BENCH_DEMO_SCENE_H

#include "base/text.h"

enum { SCENE_BEADS = 1200 };

/* Appends the PTX of `draw(.u64 pixels, .u32 side)`. Each thread of a two-dimensional grid, `side` threads across,
 * writes one RGBA pixel. */
void scene_generate(struct text *ptx);

#endif
