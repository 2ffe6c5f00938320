/* Finding a kernel or a variable by the name that its author knows. */
#ifndef PTXLAB_RUNTIME_NAMES_H
#define PTXLAB_RUNTIME_NAMES_H

#include "base/diagnostic.h"

#include <stdbool.h>

/* The C++ form of a mangled name, without a return type, for the caller to free. NULL for any other name. */
char *name_demangle(const char *symbol);

/* Whether `wanted` is one of the ways that name_find takes to name this symbol. */
bool name_means(const char *wanted, const char *symbol);

struct name_list {
    const char *noun; /* "kernel" */
    uint32_t count;
    const char *(*name)(const void *user, uint32_t index); /* NULL for an index that does not count. */
    const void *user;
};

/* `wanted` is a name as it stands in the PTX, or a C++ name, with or without its namespaces, template arguments and
 * parameters. NULL asks for the only one. */
ptxl_status name_find(const struct name_list *list, const char *wanted, uint32_t *index, struct diagnostic *diagnostic);

#endif
