/* What `nvcc -dryrun` says that it would do. */
#ifndef PTXLAB_INJECT_DRY_RUN_H
#define PTXLAB_INJECT_DRY_RUN_H

#include "base/arena.h"
#include "native/native.h"

enum { UNIT_MOST_MACHINES = 32 };

/* One source, compiled for one virtual architecture. */
struct unit {
    const char *source; /* As the command line has it. */
    const char *path;   /* Absolute. */
    const char *ptx;
    struct architecture virtual;
    struct architecture machines[UNIT_MOST_MACHINES]; /* For which ptxas compiles its PTX. */
    uint32_t machine_count;
    char **preprocess;   /* The command that makes the front end's input, up to its -o. NULL if there is none. */
    bool makes_other_ir; /* For link-time optimisation or for OptiX. */
};

struct dry_run {
    ARRAY(char *) settings; /* "NAME=value", from nvcc's profile. */
    ARRAY(struct unit) units;
    ARRAY(const char *) outputs; /* Temporary ones too. */
    bool makes_fatbin;
    bool links;
    struct arena arena;
};

/* False when memory runs out; release it even then. */
bool dry_run_read(const char *text, struct dry_run *run);
void dry_run_release(struct dry_run *run);

/* The value of a setting, or NULL. */
const char *dry_run_setting(const struct dry_run *run, const char *name);

/* Where the argument after `flag` lies in a list that ends with NULL. NULL if there is none. */
char **value_after(char **arguments, const char *flag);

#endif
