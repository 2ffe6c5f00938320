/* Small, whole uses of the public API that check their own results and free all that they make. Any thread may run
 * one. Since cmocka's checks belong to one thread, a failure here aborts. */
#ifndef PTXLAB_TESTS_STRESS_CHORES_H
#define PTXLAB_TESTS_STRESS_CHORES_H

#include "ptxlab/ptxlab.h"

struct site {
    ptxl_context *context;
    ptxl_engine engine;
    ptxl_stream stream;
};

/* Each seed gives other code and other results. */
typedef void chore_function(const struct site *site, uint32_t seed);

struct chore {
    const char *name;
    chore_function *run;
};

/* It ends with a zeroed one. */
extern const struct chore chores[];

/* A module whose kernel `step` counts its launches in the variable `total`. */
ptxl_module *chore_load(const struct site *site, uint32_t seed);
void chore_launch(const struct site *site, ptxl_module *module, uint32_t seed);
uint32_t chore_count_launches(const struct site *site, ptxl_module *module);
/* Those three, and then the module is freed. */
chore_function chore_run_ptx;

/* Makes a call that takes &error last. If it fails for want of memory that was refused, then the same call must
 * succeed the second time. */
#define MUST(call)                          \
    for (ptxl_error *error = NULL; (call);) \
    excuse_or_abort(#call, error)
void excuse_or_abort(const char *call, ptxl_error *error);

#endif
