/* Everything in this folder is part of a program, so it reports its own failures. These give false, to be returned. */
#ifndef PTXLAB_INJECT_COMPLAIN_H
#define PTXLAB_INJECT_COMPLAIN_H

#include "base/diagnostic.h"
#include "base/text.h"
#include "terminal/report.h"

#define complain(place, ...) (report_error(EXIT_FAILED, place, __VA_ARGS__), false)
#define complain_of_memory() (report_no_memory(), false)

/* `source` is the text that the diagnostic's line counts in, or NULL. */
bool complain_of(const struct diagnostic *diagnostic, const char *file, const struct text *source);

/* Appends all of a file. */
bool read_or_complain(const char *path, struct text *contents);
/* Replaces the file atomically. Also fails for a text that ran out of memory. */
bool write_or_complain(const char *path, const struct text *contents);

#endif
