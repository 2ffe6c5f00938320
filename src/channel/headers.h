/* Where the device headers are, so that a CUDA source finds them with no option. */
#ifndef PTXLAB_CHANNEL_HEADERS_H
#define PTXLAB_CHANNEL_HEADERS_H

#include "base/file.h"

/* `helper` is the path of ptxlab-compile, which is installed with them, or NULL. False if they are nowhere. */
bool channel_find_headers(const char *helper, char folder[PATH_MAX]);

#endif
