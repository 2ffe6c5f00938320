/* A workload on its way through the benchmark, and the stages that it passes. Each stage reports its own errors and
 * gives false after any, but goes on with the other workloads. */
#ifndef PTXLAB_BENCH_SUBJECT_H
#define PTXLAB_BENCH_SUBJECT_H

#include "figures.h"
#include "suite/suite.h"

enum { FIRST_RESULT_THREADS = 1 << 16, RUN_THREADS = 1 << 20, MAX_SAMPLES = 99 };

/* What ptxas makes. The last forbids fusing, and gives the bits that every engine must match. */
enum build { BUILD_O3, BUILD_O0, BUILD_OFC, BUILD_EXACT, BUILD_COUNT };

struct subject {
    const struct workload *workload;
    struct text ptx; /* Empty if it could not be made, as are the cubins. */
    struct text cubins[BUILD_COUNT];
    double compile_seconds[BUILD_COUNT]; /* 0 if it did not finish in this run. */
    double *figures;                     /* Its column of the table. */
};

struct session {
    struct subject subjects[SUITE_WORKLOADS];
    size_t count;
    unsigned samples;
    bool interp, quick, exec; /* The engines to measure. */
    bool has_baselines;       /* The native figures came from a file, and there are no cubins. */
    struct curve *curve;      /* Is measured, unless NULL, for the workload that it names. */
    const char *directory;    /* Keeps PTX and cubins between runs; may be NULL. */
    ptxl_description tools;
};

bool make_ptx(struct session *session);
/* With `baselines`, also times the compilers, and the driver's JIT in forks. */
bool make_cubins(struct session *session, const char *architecture, bool baselines);
/* With `scaling`, also at larger sizes. */
bool measure_lowering(struct session *session, bool scaling);
/* Uses CUDA in this process, so it must come last. */
bool measure_on_gpu(struct session *session, uint32_t first_result_threads, uint32_t run_threads);

/* A job's function, for a subject. Writes two doubles: 0 once its context is open, then the time to first result. */
bool measure_jit(const void *subject, int output);

#endif
