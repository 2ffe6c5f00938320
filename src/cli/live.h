/* What `channel` and `paged:` arguments bring to a run: messages both ways, paged files, and an orderly Ctrl-C. Each
 * function does nothing for a run that has no such argument. */
#ifndef PTXLAB_CLI_LIVE_H
#define PTXLAB_CLI_LIVE_H

#include "cli/run.h"

/* Gives those arguments their values. */
enum exit_status live_open(struct run *run);
/* Forwards standard input, and turns Ctrl-C into a cancellation, until live_end. */
enum exit_status live_begin(struct run *run);
/* Whether another launch would be pointless. */
bool live_has_failed(const struct run *run);
/* Flushes the files, and reports what went wrong in the channel. After Ctrl-C it ends the process. */
enum exit_status live_end(struct run *run, enum exit_status launched);
void live_release(struct run *run);

#endif
