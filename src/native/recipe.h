/* How one unit is compiled: the PTX that the compiler is given, its command line, and the meaning of its complaints. */
#ifndef PTXLAB_NATIVE_RECIPE_H
#define PTXLAB_NATIVE_RECIPE_H

#include "base/process.h"
#include "native/native.h"

/* The command points into the recipe, which therefore must not move. */
struct recipe {
    enum native_compiler compiler;
    struct digest key;
    struct text ptx;
    /* Follows helper/protocol.h. Empty when the compiler is the driver and there is no helper to run it in. */
    struct command command;
    char architecture[32];
    char max_registers[16];
    char device[16];
};

/* Fills in a zeroed recipe's compiler and key, which is enough to look in the cache. */
ptxl_status recipe_begin(struct toolchain *toolchain, const struct native_unit *unit, struct recipe *recipe,
                         struct diagnostic *diagnostic);
/* Fills in the rest. */
ptxl_status recipe_complete(struct toolchain *toolchain, const struct native_unit *unit, struct recipe *recipe,
                            struct diagnostic *diagnostic);
void recipe_release(struct recipe *recipe);

/* Turns the log of a failed compile into an error. The printer keeps lines, so the log's are the source's. */
ptxl_status recipe_explain(const char *log, struct diagnostic *diagnostic);

#endif
