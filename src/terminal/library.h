/* Libraries that one command needs are loaded by that command, so that the others start without them. */
#ifndef PTXLAB_TERMINAL_LIBRARY_H
#define PTXLAB_TERMINAL_LIBRARY_H

#include <stdbool.h>

/* For a list of functions: a structure's fields, and their names in the same order. */
#define LIBRARY_FIELD(name) __typeof__(name) *name;
#define LIBRARY_NAME(name) #name,

/* Fills the structure from the first of the files that loads. Both lists end with NULL. Reports its own failure. */
bool library_load(const char *const *files, const char *const *names, void *functions);

#endif
