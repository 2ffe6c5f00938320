/* The folder that the studio was started in, which is the working directory. Nothing outside it is touched. Messages
 * give only the cause. */
#ifndef PTXLAB_STUDIO_FOLDER_H
#define PTXLAB_STUDIO_FOLDER_H

#include "base/diagnostic.h"
#include "base/file.h"

#include <jansson.h>

enum { STUDIO_MAX_FILE_BYTES = 64 << 20, STAMP_SIZE = 80 };

/* Gives the path from the folder, with every link followed. Its last part need not exist. PTXL_ERROR_ARGUMENT if it
 * leads outside, or to something that is neither a regular file nor a folder. */
ptxl_status folder_resolve(const char *path, char resolved[PATH_MAX], struct diagnostic *diagnostic);

/* Changes whenever the file does. It is "none" for one that does not exist. */
void folder_stamp(const char *resolved, char stamp[STAMP_SIZE]);

/* The folders and source files in one, as {"folders": [...], "files": [...]}. */
ptxl_status folder_list(const char *resolved, json_t **listing, struct diagnostic *diagnostic);

/* A JSON string of any bytes: what is not UTF-8 becomes question marks. */
json_t *json_text(const char *text);

#endif
