/* The measurements, as a table with a column for each workload, and their two printed forms. */
#ifndef PTXLAB_BENCH_FIGURES_H
#define PTXLAB_BENCH_FIGURES_H

#include "base/text.h"
#include "random/compare.h"
#include "suite/suite.h"

/* Only ratios have a mean. A digest is for the JSON file alone. */
enum figure_kind { KIND_NUMBER, KIND_SECONDS, KIND_RATIO, KIND_DIGEST };

/* Columns: id, name, kind. */
#define FIGURES(X)                                                  \
    X(STATEMENTS, "suite.statements", NUMBER)                       \
    X(JIT_FIRST, "native.jit_first_result_s", SECONDS)              \
    X(O3_FIRST, "native.o3_first_result_s", SECONDS)                \
    X(O0_FIRST, "native.o0_first_result_s", SECONDS)                \
    X(OFC_FIRST, "native.ofc_first_result_s", SECONDS)              \
    X(O3_COMPILE, "native.o3_compile_s", SECONDS)                   \
    X(NATIVE_RUN, "native.run_s", SECONDS)                          \
    X(O0_RUN, "native.o0_run_s", SECONDS)                           \
    X(OFC_RUN, "native.ofc_run_s", SECONDS)                         \
    X(EXACT_RUN, "native.unfused_run_s", SECONDS)                   \
    X(OUTPUT_DIGEST, "native.output_digest", DIGEST)                \
    X(INTERP_OPEN, "interp.context_open_s", SECONDS)                \
    X(INTERP_FIRST, "interp.first_result_s", SECONDS)               \
    X(INTERP_RUN, "interp.run_s", SECONDS)                          \
    X(VERSUS_JIT, "interp.first_result_vs_jit", RATIO)              \
    X(VERSUS_FASTEST, "interp.first_result_vs_fastest", RATIO)      \
    X(SLOWDOWN, "interp.slowdown", RATIO)                           \
    X(STATEMENTS_PER_SECOND, "interp.statements_per_s", RATIO)      \
    X(MEMORY_PER_BYTE, "interp.memory_per_byte", RATIO)             \
    X(GROWTH, "interp.growth", RATIO)                               \
    X(QUICK_INSTRUCTIONS, "quick.instructions", NUMBER)             \
    X(QUICK_REGISTERS, "quick.registers", NUMBER)                   \
    X(QUICK_SPILLS, "quick.spill_accesses", NUMBER)                 \
    X(QUICK_COMPILE, "quick.compile_s", SECONDS)                    \
    X(QUICK_OPEN, "quick.context_open_s", SECONDS)                  \
    X(QUICK_FIRST, "quick.first_result_s", SECONDS)                 \
    X(QUICK_RUN, "quick.run_s", SECONDS)                            \
    X(QUICK_VERSUS_JIT, "quick.first_result_vs_jit", RATIO)         \
    X(QUICK_VERSUS_FASTEST, "quick.first_result_vs_fastest", RATIO) \
    X(QUICK_VERSUS_PTXAS, "quick.compile_vs_ptxas", RATIO)          \
    X(QUICK_SLOWDOWN, "quick.slowdown", RATIO)                      \
    X(QUICK_OVER_OFC, "quick.run_over_ofc", RATIO)                  \
    X(QUICK_STATEMENTS_PER_SECOND, "quick.statements_per_s", RATIO) \
    X(QUICK_MEMORY_PER_BYTE, "quick.memory_per_byte", RATIO)        \
    X(QUICK_GROWTH, "quick.growth", RATIO)                          \
    X(EXEC_FIRST, "exec.first_result_s", SECONDS)                   \
    X(EXEC_VERSUS_JIT, "exec.first_result_vs_jit", RATIO)

enum figure {
#define AS_ENUM(id, name, kind) FIGURE_##id,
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

/* The time from text to the end of 1, 2, 4 and more launches on `auto`, for one workload. */
enum { MAX_CURVE_POINTS = 20 };
struct curve {
    const char *workload;
    double seconds[MAX_CURVE_POINTS];
    size_t count;
};

/* A figure that stands alone. */
struct single_figure {
    char name[64];
    double value;
};
enum { MAX_SINGLE_FIGURES = 160 };

/* What is not known is "" or 0. */
struct results {
    char gpu[256];
    uint32_t driver_version, ptxas_version;
    char driver_release[32];
    struct column columns[SUITE_WORKLOADS];
    size_t count;
    bool omits_interp, omits_quick, has_exec;
    struct curve curve;
    struct comparison_totals random;
    struct sass_figures sass;
    struct single_figure singles[MAX_SINGLE_FIGURES];
    size_t single_count;
};

void figures_add(struct results *results, const char *name, double value);
__attribute__((format(printf, 3, 4))) void figures_add_named(struct results *results, double value, const char *format,
                                                             ...);

/* Reorders the samples. */
double median(double *samples, size_t count);

/* Takes the native figures of each workload from the JSON of an earlier run. False, after a report, if it cannot. */
bool figures_read_baselines(struct results *results, const char *path);

void figures_write_table(const struct results *results, struct text *text);
void figures_write_json(const struct results *results, struct text *text);

#endif
