#include "native/cuda_parts.h"

#include "base/text.h"
#include "ptx/ptx.h"

#include <stdlib.h>
#include <string.h>

static void write_name(const char *path, const char *folder, struct text *ptx)
{
    char real[PATH_MAX];
    size_t length = strlen(folder);
    if (length && strncmp(path, folder, length) == 0 && path[length] == '/') {
        const char *relative = path + length + 1;
        bool is_link = begins_with(relative, CUDA_INCLUDE_LINK);
        path = is_link && realpath(path, real) ? real : relative;
    }
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_format(ptx, *at > '~' || *at == '"' || *at == '\\' ? "\\%03o" : "%c", *at);
}

ptxl_status cuda_rename_files(const char *folder, struct cuda_attempt *attempt)
{
    char real[PATH_MAX];
    if (!realpath(folder, real))
        real[0] = '\0';
    struct text renamed = {0};
    const char *rest = attempt->ptx.bytes;
    for (const char *at; (at = strstr(rest, "\n\t.file\t")) && (at = strchr(at, '"'));) {
        struct text path = {0};
        text_append(&renamed, rest, (size_t)(at + 1 - rest));
        rest = ptx_unescape(at + 1, &path);
        renamed.failed |= path.failed;
        if (!path.failed)
            write_name(path.bytes, real, &renamed);
        text_release(&path);
    }
    text_put(&renamed, rest);
    text_release(&attempt->ptx);
    attempt->ptx = renamed;
    return renamed.failed ? fail_memory(&attempt->diagnostic) : PTXL_OK;
}
