/* The measurements, as a table with a column for each workload, and their two printed forms. */
#ifndef PTXLAB_BENCH_FIGURES_H
#define PTXLAB_BENCH_FIGURES_H

#include "base/text.h"
#include "suite/suite.h"

/* Columns: id, name, whether it is in seconds. */
#define FIGURES(X)                                             \
    X(STATEMENTS, "suite.statements", false)                   \
    X(JIT_FIRST, "native.jit_first_result_s", true)            \
    X(O3_FIRST, "native.o3_first_result_s", true)              \
    X(O0_FIRST, "native.o0_first_result_s", true)              \
    X(OFC_FIRST, "native.ofc_first_result_s", true)            \
    X(NATIVE_RUN, "native.run_s", true)                        \
    X(INTERP_OPEN, "interp.context_open_s", true)              \
    X(INTERP_FIRST, "interp.first_result_s", true)             \
    X(INTERP_RUN, "interp.run_s", true)                        \
    X(VERSUS_JIT, "interp.first_result_vs_jit", false)         \
    X(VERSUS_FASTEST, "interp.first_result_vs_fastest", false) \
    X(SLOWDOWN, "interp.slowdown", false)                      \
    X(STATEMENTS_PER_SECOND, "interp.statements_per_s", false) \
    X(MEMORY_PER_BYTE, "interp.memory_per_byte", false)        \
    X(GROWTH, "interp.growth", false)

enum figure {
#define AS_ENUM(id, name, seconds) FIGURE_##id,
    FIGURES(AS_ENUM)
#undef AS_ENUM
        FIGURE_COUNT
};

/* A measurement is positive. These two stand for none: one that the workload has no part in, and one that is owed. */
#define FIGURE_NOT_APPLICABLE (-1.0)
#define FIGURE_MISSING 0.0

struct column {
    const char *name;
    double figures[FIGURE_COUNT];
};

/* A count of instructions, then so many a second. They belong to no workload. */
#define SASS_FIGURE_NAMES                                                                                              \
    {                                                                                                                  \
        "sass.instructions", "sass.asm_per_s", "sass.asm_scheduling_per_s", "sass.disasm_per_s", "sass.nvdisasm_per_s" \
    }
enum { SASS_FIGURE_COUNT = 5 };

struct sass_figures {
    double values[SASS_FIGURE_COUNT];
};

/* What is not known is "" or 0. */
struct results {
    char gpu[256];
    uint32_t driver_version, ptxas_version;
    char driver_release[32];
    struct column columns[SUITE_WORKLOADS];
    size_t count;
    struct sass_figures sass;
};

/* Reorders the samples. */
double median(double *samples, size_t count);

/* The geometric mean over the workloads that have a part in the figure. Missing if any of them is. */
double figures_mean(const struct results *results, enum figure figure);

void figures_write_table(const struct results *results, struct text *text);
void figures_write_json(const struct results *results, struct text *text);

#endif
