/* Where the time of `ptxlab run` went, for people and as JSON. Times are wall-clock seconds. */
#ifndef PTXLAB_CLI_TIMINGS_H
#define PTXLAB_CLI_TIMINGS_H

#include "base/array.h"
#include "cli/options.h"

/* Launches in a row on one engine. */
struct stretch {
    ptxl_engine engine;
    uint32_t launches;
    double seconds;
    double fastest;
};

struct timings {
    double open;    /* Creating the context. */
    double load;    /* Reading and checking the source. */
    double prepare; /* Lowering or compiling the kernel. */
    double first_launch;
    ARRAY(struct stretch) stretches;
};

enum exit_status timings_add_launch(struct timings *timings, ptxl_engine engine, double seconds);

/* Both need at least one launch. */
void timings_report(const struct timings *timings);
enum exit_status timings_save(const struct timings *timings, const struct options *options, const char *kernel);

#endif
