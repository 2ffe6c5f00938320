/* What becomes of code once a parser has taken it. */
#ifndef PTXLAB_TESTS_FUZZ_EXERCISE_H
#define PTXLAB_TESTS_FUZZ_EXERCISE_H

#include "fuzz/fuzz.h"
#include "ptxlab/sass.h"

/* Each of a fuzzed kernel's launches ends after this long. */
#define EXERCISE_SECONDS 0.005

/* As in: succeeded(ptxl_call(..., &error), &error). A failure must come with a message, and frees the error. */
bool succeeded(ptxl_status status, ptxl_error **error);
/* For a call that may fail only for want of memory. */
bool must_succeed(const char *what, ptxl_status status, ptxl_error **error);

/* In a CPU context that lasts. NULL if it is refused. */
ptxl_module *exercise_load(const void *source, size_t size, ptxl_language language);
/* Launches the first few kernels, with the address of a buffer in each parameter that can hold one. */
void exercise_kernels(ptxl_module *module, ptxl_engine engine);
/* Lists, checks and disassembles it. If the text assembles, it must give the same code; if the cubin `is_ours`, then
 * it must assemble. */
void exercise_cubin(const ptxl_cubin *cubin, bool is_ours);

#endif
