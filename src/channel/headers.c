#include "channel/headers.h"

#include <unistd.h>

static bool has_headers(const char *folder)
{
    char path[PATH_MAX];
    return path_format(path, "%s/ptxlab/channel.cuh", folder) && access(path, R_OK) == 0;
}

bool channel_find_headers(const char *helper, char folder[PATH_MAX])
{
    char near[PATH_MAX];
    if (helper && path_format(near, "%s", helper)) {
        path_to_parent(near);
        if (path_format(folder, "%s/%s", near, HEADERS_FROM_HELPER) && has_headers(folder))
            return true;
    }
    return SOURCE_HEADERS[0] && path_format(folder, "%s", SOURCE_HEADERS) && has_headers(folder);
}
