/* One `ptxlab build`, as its files share it. */
#ifndef PTXLAB_INJECT_BUILD_STATE_H
#define PTXLAB_INJECT_BUILD_STATE_H

#include "inject/build.h"

struct build {
    const struct build_options *options;
    struct replacement *replacements; /* By request. */
    const char **sources;             /* By request: the absolute path of the only source, or NULL. */
    struct command command;
    struct text listing; /* What the dry run printed. */
    struct dry_run run;
    struct session session;
    struct arena arena;
};

/* A copy that lasts as long as the build. Running out of memory fails the command. */
const char *build_keep(struct build *build, const char *string);
/* Reads the command's dry run, and gives nvcc's exit status. Its complaints are shown only if it fails, since the real
 * run repeats them. */
int build_ask_nvcc(struct build *build, bool shows_failure);
bool build_applies(const struct build *build, uint32_t request, const struct unit *unit);

/* ---- build_targets.c ---- */

/* For a command that names no architecture. Gives an exit status. */
int build_choose_architectures(struct build *build);
/* Complains unless the request suits what nvcc is asked for. */
bool build_check_fit(const struct build *build, uint32_t index);

#endif
