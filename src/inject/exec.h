/* `ptxlab exec`. The program runs with a library preloaded, which stands between it and the driver's loading functions.
 * That library reads the plan, and adds to a journal from which the closing summary is made. */
#ifndef PTXLAB_INJECT_EXEC_H
#define PTXLAB_INJECT_EXEC_H

#include "inject/session.h"

struct exec_options {
    const char *dump; /* Folders, or NULL. */
    const char *override;
    bool quick;
    bool only_interp;
    bool no_cache;
    bool fmad;
    const char *const *ptxas_options; /* May be NULL. */
    const char *const *command;
};

/* Gives the exit status. */
int exec_run(const struct exec_options *options);

/* ---- Between the command and the library ---- */

#define EXEC_FOLDER "PTXLAB_EXEC_FOLDER"

#define EXEC_PLAN "plan"
#define PLAN_DUMP "dump"         /* The folder's absolute path. */
#define PLAN_OVERRIDE "override" /* A file's absolute path, and its name as the user knows it. */
#define PLAN_UNEDITED "unedited" /* The kernel of a dump that changes nothing, and that file's name. */
#define PLAN_ENGINE "engine"     /* "quick" or "interp": what takes PTX first. */
#define PLAN_NO_CACHE "no-cache"
#define PLAN_FMAD "fmad"
#define PLAN_PTXAS_OPTION "ptxas-option"

#define EXEC_JOURNAL "journal"
#define SAW_LOAD "load"             /* Once in each process that loads a module. */
#define SAW_DUMP "dump"             /* A file's name, and "new" or "kept". */
#define SAW_NO_DUMP "no-dump"       /* What could not be saved, and why. */
#define SAW_OVERRIDE "override"     /* A file's name, and the kernel that it replaced. */
#define SAW_NAMESAKE "namesake"     /* A file's name: a kernel of its name was loaded, but with other code. */
#define SAW_UNEDITED "unedited"     /* The kernel. */
#define SAW_COMPILE "compile"       /* Of a module's PTX: "quick", "cache", "interp" or "driver". */
#define SAW_FALLBACK "fallback"     /* What fell back, and where to and why. */
#define SAW_BACKGROUND "background" /* Why an optimised compile could not start, or "" if it did. */
#define SAW_FAILURE "failure"       /* The library ended a process. */

#endif
