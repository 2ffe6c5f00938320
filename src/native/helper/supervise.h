/* Seeing one background compile through, after the program that asked for it may have gone. */
#ifndef PTXLAB_NATIVE_HELPER_SUPERVISE_H
#define PTXLAB_NATIVE_HELPER_SUPERVISE_H

#include "base/process.h"
#include "native/cache.h"

struct supervision {
    struct cache cache;
    struct digest key;
    bool tied;
    struct command compiler;
};

/* Returns the exit status, in the helper's first process alone. */
int supervise(const struct supervision *supervision);

#endif
