/* The benchmark suite: seeded generators of large kernels.
 *
 * Every workload is one kernel, `work(output)`, launched in one dimension with blocks of SUITE_BLOCK threads. A thread
 * derives its inputs from its index, and stores one element at that index. */
#ifndef PTXLAB_BENCH_SUITE_SUITE_H
#define PTXLAB_BENCH_SUITE_SUITE_H

#include "base/text.h"
#include "ptxlab/ptxlab.h"

#define SUITE_KERNEL "work"
enum { SUITE_BLOCK = 256, SUITE_WORKLOADS = 6 };

enum element { ELEMENT_U32, ELEMENT_U64, ELEMENT_F32, ELEMENT_F64 };

/* Appends the source. The same size and seed give the same text on every machine. */
typedef void generator(struct text *source, uint32_t size, uint64_t seed);

generator generate_tape;     /* Size: operations. */
generator generate_shapes;   /* Size: operations, at least. */
generator generate_kinetics; /* Size: reactions. */
generator generate_bigint;   /* Size: statements, at least. */
generator generate_branchy;  /* Size: stages. */

struct workload {
    const char *name;
    generator *generate;
    uint32_t size;
    ptxl_language language;
    enum element element;
};

extern const struct workload suite[SUITE_WORKLOADS];
enum { SUITE_SEED = 1 };

size_t workload_element_size(const struct workload *workload);

/* NULL if the output can tell engines apart: finite, and different in most threads. Otherwise what is wrong with it. */
const char *workload_output_flaw(const struct workload *workload, const void *output, size_t threads);

#endif
