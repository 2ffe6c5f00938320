/* One launch as the command line gives it: its kernel, and its arguments on the device. */
#ifndef PTXLAB_CLI_RUN_H
#define PTXLAB_CLI_RUN_H

#include "cli/argument.h"
#include "cli/timings.h"

struct run {
    const struct options *options;
    const char *source;
    struct argument *arguments;
    void **values; /* Where each argument's value lies, as ptxl_launch takes them. */
    size_t argument_count;
    ptxl_context *context;
    bool borrows_context; /* It is not freed with the run. */
    ptxl_module *module;
    ptxl_kernel *kernel;
    ptxl_launch_options launch;
    ptxl_engine engine;
    struct timings timings;
    struct live *live; /* NULL unless an argument is a handle. */
};

/* All that comes before compiling. The caller sets `options` and `source`, and may supply the context and the module.
 * Release the run even after a failure. */
enum exit_status run_set_up(struct run *run);
/* Prints or saves each output. */
enum exit_status run_deliver(struct run *run);
void run_release(struct run *run);

#endif
