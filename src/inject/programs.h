/* Finding and running other programs. */
#ifndef PTXLAB_INJECT_PROGRAMS_H
#define PTXLAB_INJECT_PROGRAMS_H

#include "base/file.h"
#include "base/process.h"

/* Finds a file that was built or installed with this program. `installed` is its folder's path from our own.
 * A failure is reported. */
bool find_companion(const char *name, const char *installed, char path[PATH_MAX]);
/* Searches PATH for a program other than this one. False, with no report, if there is none. */
bool find_other_program(const char *name, char path[PATH_MAX]);
bool same_file(const char *path, const char *other);
#define is_this_program(path) same_file("/proc/self/exe", path)

/* Runs a program from PATH, without a shell, and gives its exit status as a shell would. It has our files, but for
 * `output` as its standard output and error unless that is -1. Signals that are sent to us go on to it. */
int run_program(const struct command *command, int output);
/* The same, appending all that it prints. */
int run_program_quietly(const struct command *command, struct text *output);

#endif
