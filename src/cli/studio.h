/* The studio's jobs that launch kernels. They take a launch as the command line does. */
#ifndef PTXLAB_CLI_STUDIO_H
#define PTXLAB_CLI_STUDIO_H

#include "cli/run.h"
#include "studio/job.h"

/* Reads the request's "words", and gives the run its context and module. The options borrow from the request. Files
 * must lie in the studio's folder. Messages go to standard error. */
bool studio_prepare_run(struct job *job, struct options *options, struct run *run);

void studio_run(struct job *job);
void studio_debug(struct job *job);

#endif
