/* A context with the buffers that random programs need. One thread at a time may use it. */
#ifndef PTXLAB_BENCH_RANDOM_RIG_H
#define PTXLAB_BENCH_RANDOM_RIG_H

#include "base/diagnostic.h"
#include "random/program.h"

struct rig {
    ptxl_context *context;
    uint32_t multiprocessors; /* 0 on the CPU. */
    uint64_t input, output;
    ptxl_module *checker;
};

/* On the CPU, the second is only the program's own grid. */
enum rig_shape { ONE_WARP, FULL_OCCUPANCY, SHAPE_COUNT };

/* What the threads of the program's own grid stored. */
struct rig_output {
    uint32_t count;
    uint32_t words[RANDOM_MAX_THREADS * RANDOM_OUTPUT_WORDS];
};

/* Close it even after a failure. */
ptxl_status rig_open(struct rig *rig, ptxl_device device, struct diagnostic *diagnostic);
void rig_close(struct rig *rig);

/* Any thread may call these two at any time. `ptxas_option` may be NULL. */
ptxl_status rig_load(const struct rig *rig, const struct text *source, ptxl_language language, const char *ptxas_option,
                     ptxl_module **module, struct diagnostic *diagnostic);
ptxl_status rig_prepare(const struct rig *rig, const struct random_program *program, ptxl_module *module,
                        ptxl_engine engine, enum rig_shape shape, struct diagnostic *diagnostic);

/* PTXL_ERROR_INPUT means that blocks which should give the same output did not. On a GPU, a fault or a timeout leaves
 * the process unable to go on. */
ptxl_status rig_run(struct rig *rig, const struct random_program *program, ptxl_module *module, ptxl_engine engine,
                    enum rig_shape shape, struct rig_output *output, struct diagnostic *diagnostic);

/* PTXL_ERROR_INPUT, with the first place where they differ, if they do. */
ptxl_status rig_compare(const struct rig_output *actual, const struct rig_output *expected,
                        struct diagnostic *diagnostic);

#endif
