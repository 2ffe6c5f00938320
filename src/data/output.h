/* Files that the user asked for. A regular file is replaced atomically, through any symbolic links and keeping its
 * permissions; a pipe, a device or an open descriptor such as /dev/stdout is written in place. Messages give only the
 * cause, not the name. */
#ifndef PTXLAB_DATA_OUTPUT_H
#define PTXLAB_DATA_OUTPUT_H

#include "base/diagnostic.h"

#include <stdbool.h>

struct output_part {
    const void *bytes;
    size_t size;
};

/* Finds out whether `path` can be written, before the work that would be lost. Changes nothing. */
ptxl_status output_check(const char *path, struct diagnostic *diagnostic);

/* Whether writing `path` would replace the file that `other` names, which need not exist yet. */
bool output_replaces(const char *path, const char *other);

ptxl_status output_write(const char *path, const struct output_part *parts, size_t count,
                         struct diagnostic *diagnostic);

#endif
