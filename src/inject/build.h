/* `ptxlab build`. nvcc runs as usual, but finds ptxlab-step under the names of its front ends and of ptxas. That
 * program runs the real tool, and changes what goes in or comes out. */
#ifndef PTXLAB_INJECT_BUILD_H
#define PTXLAB_INJECT_BUILD_H

#include "inject/dry_run.h"
#include "inject/replacement.h"
#include "inject/session.h"

#include <stdio.h>

struct build_request {
    bool extracts; /* Otherwise it replaces. */
    const char *kernel;
    const char *file;
    const char *source; /* The only one that it applies to, or NULL. */
};

struct build_options {
    const struct build_request *requests;
    uint32_t request_count;
    bool quick;
    const char *const *command;
};

/* Gives the exit status. */
int build_run(const struct build_options *options);

/* ---- Between the command and its steps ---- */

#define BUILD_FOLDER "PTXLAB_BUILD_FOLDER"
#define BUILD_DRY_RUN "dry-run"

/* The plan. A request's records come in this order, and its number is its place among the requests. */
#define BUILD_PLAN "plan"
#define PLAN_REPLACE "replace" /* The kernel as the user named it, and the file. */
#define PLAN_EXTRACT "extract"
#define PLAN_SOURCE "source" /* The absolute path of the only source, and "define" if a declaration will do there. */
#define PLAN_QUICK "quick"

/* The declarations that turned out to be of other kernels. It lasts from one run of nvcc to the next. */
#define BUILD_SPARED "spared"

/* What the steps found. */
#define BUILD_JOURNAL "journal"
#define FOUND_KERNEL "kernel"           /* Its symbol. */
#define FOUND_MATCH "match"             /* The request's number, and the symbol. */
#define FOUND_DECLARATION "declaration" /* The request's number, and the source's absolute path. */
#define FOUND_BODY "body"       /* The symbol of a kernel that was given an empty body, and its declaration's key. */
#define FOUND_STUB "stub"       /* The PTX file, and "NUMBER SYMBOL" of a kernel that waits for machine code. */
#define FOUND_UNIT "unit"       /* Its PTX file, and its source. */
#define FOUND_EXTRACT "extract" /* The request's number, and the name of a file of the session. */
#define FOUND_RETRY "retry"     /* Other declarations need bodies, so nvcc must start again. */

struct number {
    char text[12];
};

static inline struct number number_of(uint32_t request)
{
    struct number number;
    snprintf(number.text, sizeof number.text, "%u", request);
    return number;
}

#endif
