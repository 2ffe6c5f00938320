/* What the live groups share. A function that gives false has reported why. */
#ifndef PTXLAB_BENCH_LIVE_STAND_H
#define PTXLAB_BENCH_LIVE_STAND_H

#include "figures.h"
#include "ptxlab/paging.h"

struct stand {
    ptxl_context *context;
    ptxl_module *module; /* kernels.cu */
    uint32_t multiprocessors;
    unsigned samples;
    /* A brief run is this many times smaller, and one on a simulated GPU smaller still. */
    unsigned shrink;
    uint64_t out; /* A buffer for the kernels' results. */
    struct results *results;
    ptxl_error *error;
};

enum { STAND_OUT_WORDS = 1 << 14, BRIEF_SHRINK = 16, SIMULATED_SHRINK = 1024 };

/* For a library call that was given &stand->error. */
bool stand_accept(struct stand *stand, ptxl_status status);

/* Every kernel takes (source, out, a, b). `out` starts as zeros. */
struct trial {
    const char *kernel;
    uint32_t blocks, threads;
    uint64_t source, a, b;
};

/* Compiles first, then times the launch until it has ended, and reads `words` of its results. */
bool stand_run(struct stand *stand, struct trial trial, double *seconds, uint64_t *out, size_t words);

bool measure_channel(struct stand *stand);
bool measure_paging(struct stand *stand);
bool measure_resident(struct stand *stand);

#endif
