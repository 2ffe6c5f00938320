/* The studio's server: the page, the folder's files, and the way to the workers. It parses and runs nothing itself. */
#ifndef PTXLAB_STUDIO_SERVER_H
#define PTXLAB_STUDIO_SERVER_H

#include "terminal/report.h"

#include <stdbool.h>

/* Prints the URL, and serves until SIGINT or SIGTERM, which end the process. `file` may be NULL. Without `has_port` it
 * takes the first free one of a few, so that a browser finds its unsaved text again after a restart. */
enum exit_status studio_serve(const char *file, bool has_port, unsigned port);

#endif
