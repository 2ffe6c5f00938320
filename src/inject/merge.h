/* Putting a kernel into a program's PTX, in the place of one of its own. The rest of the text stays as it is. */
#ifndef PTXLAB_INJECT_MERGE_H
#define PTXLAB_INJECT_MERGE_H

#include "inject/replacement.h"

struct merge_request {
    const struct outline *program;
    const struct item *kernel;
    const struct replacement *replacement; /* PTX, whose item `entry` is the new kernel. */
    uint32_t entry;
    bool relocatable;       /* A later link may supply what the program lacks. */
    bool raises_target;     /* To the replacement's, if that is higher. */
    uint32_t *lines_before; /* Unless NULL, receives how many lines come before the replacement's first. */
    bool marks_lines;       /* Tell ptxas which lines are the replacement's, for its messages. */
};

/* Fills an empty text and checks it, reporting a failure.
 *
 * A .global or .const variable of the same name is the program's. A function or a compiler's variable is shared only if
 * it is the same in both, so that editing one changes no other kernel. */
bool merge_kernel(const struct merge_request *request, struct text *merged);

/* Fills an empty text with the program, in which the kernel does nothing but trap. */
void merge_stub(const struct outline *program, const struct item *kernel, struct text *merged);

/* Whether the name is one that nvcc makes up, as for a string or a table. */
bool is_compilers_variable(const char *name);

/* The symbol of a variable with internal linkage depends on the source's path, and on -rdc. */
bool is_same_variable(const char *symbol, const char *other);
/* What has that name, or else is the same variable. NULL if there is none. */
const struct item *find_program_variable(const struct outline *program, const char *name);

#endif
