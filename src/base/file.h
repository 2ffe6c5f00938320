/* Whole files. A function that returns an int gives 0, or the errno value that says why it failed. */
#ifndef PTXLAB_BASE_FILE_H
#define PTXLAB_BASE_FILE_H

#include "base/text.h"

#include <limits.h>

/* Appends all of a file from its start, or what is left of a pipe. EFBIG if that is over `limit` bytes. */
int file_read_descriptor(int descriptor, size_t limit, struct text *text);
int file_read(const char *path, size_t limit, struct text *text);

int file_write_descriptor(int descriptor, const void *bytes, size_t size);
int file_write(const char *path, const void *bytes, size_t size);

/* A nameless file that vanishes with its last descriptor, or -1 with errno set. */
int file_create_in_memory(void);
/* Accepts -1. */
void file_close(int descriptor);

/* Makes a folder of our own in $TMPDIR, and gives its absolute path. */
int folder_create_temporary(char path[PATH_MAX]);
/* With all that is in it. Links are not followed. */
void folder_remove(const char *path);

/* False if the result is too long to be a path. */
bool path_format(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The last component. */
const char *path_name(const char *path);
/* In either case. `extension` has its dot. */
bool path_has_extension(const char *path, const char *extension);
/* Cuts off the last component, leaving "." if there was no other. */
void path_to_parent(char path[PATH_MAX]);
/* Takes the next entry from a list such as $PATH and moves *list past it. False at the end, or if *list is NULL. */
bool path_list_next(const char **list, char path[PATH_MAX]);

#endif
