/* The assembler and the disassembler, timed on real code beside nvdisasm. */
#ifndef PTXLAB_BENCH_SASS_H
#define PTXLAB_BENCH_SASS_H

#include "base/file.h"
#include "figures.h"

/* Finds cuRAND in the toolkit that holds `ptxas`, which may be NULL. */
bool find_sass_binary(const char *ptxas, char path[PATH_MAX]);

/* Reports its own errors. nvdisasm is looked for beside `ptxas`, then on PATH. */
bool measure_sass(const char *path, const char *ptxas, unsigned samples, struct sass_figures *figures);

#endif
