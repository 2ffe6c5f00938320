#include "studio/folder.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_ENTRIES = 5000 };

/* A link that leads nowhere is refused, since writing it would create a file wherever it points. */
static int resolve_anywhere(const char *path, char whole[PATH_MAX])
{
    char parent[PATH_MAX], real[PATH_MAX];
    struct stat status;
    if (realpath(path, whole))
        return 0;
    if (errno != ENOENT || !lstat(path, &status))
        return errno;
    if (!path_format(parent, "%s", path))
        return ENAMETOOLONG;
    path_to_parent(parent);
    if (!realpath(*parent ? parent : "/", real))
        return errno;
    return path_format(whole, "%s/%s", strcmp(real, "/") ? real : "", path_name(path)) ? 0 : ENAMETOOLONG;
}

ptxl_status folder_resolve(const char *path, char resolved[PATH_MAX], struct diagnostic *diagnostic)
{
    char root[PATH_MAX], whole[PATH_MAX];
    struct stat status;
    if (!realpath(".", root))
        return fail(diagnostic, PTXL_ERROR_SYSTEM, "the studio's folder is gone: %s", strerror(errno));
    size_t length = strcmp(root, "/") ? strlen(root) : 0;
    /* One message for all, so that it tells nothing of what exists elsewhere. */
    if (resolve_anywhere(*path ? path : ".", whole) || strncmp(whole, root, length) != 0 ||
        (whole[length] && whole[length] != '/'))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                    "it is not in an existing folder under %s, where the studio was started", root);
    if (!stat(whole, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "it is not a regular file");
    path_format(resolved, "%s", whole[length] && whole[length + 1] ? whole + length + 1 : ".");
    return PTXL_OK;
}

void folder_stamp(const char *resolved, char stamp[STAMP_SIZE])
{
    struct stat status;
    if (stat(resolved, &status))
        snprintf(stamp, STAMP_SIZE, "none");
    else
        snprintf(stamp, STAMP_SIZE, "%llx-%llx-%llx-%lx", (unsigned long long)status.st_ino,
                 (unsigned long long)status.st_size, (unsigned long long)status.st_mtim.tv_sec,
                 (unsigned long)status.st_mtim.tv_nsec);
}

static bool is_source(const char *name)
{
    static const char *const extensions[] = {".ptx", ".cu", ".cuh", ".sass", NULL};
    for (size_t i = 0; extensions[i]; i++)
        if (path_has_extension(name, extensions[i]))
            return true;
    return false;
}

ptxl_status folder_list(const char *resolved, json_t **listing, struct diagnostic *diagnostic)
{
    DIR *folder = opendir(resolved);
    if (!folder)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "cannot list it: %s", strerror(errno));
    json_t *folders = json_array(), *files = json_array();
    for (const struct dirent *entry;
         json_array_size(folders) + json_array_size(files) < MOST_ENTRIES && (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' || fstatat(dirfd(folder), entry->d_name, &status, 0))
            continue;
        if (S_ISDIR(status.st_mode) || is_source(entry->d_name))
            json_array_append_new(S_ISDIR(status.st_mode) ? folders : files, json_string(entry->d_name));
    }
    closedir(folder);
    *listing = json_pack("{so so}", "folders", folders, "files", files);
    return *listing ? PTXL_OK : fail_memory(diagnostic);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text ? text : "");
    char *copy = string || !text ? NULL : strdup(text);
    if (!copy)
        return string;
    for (char *at = copy; *at; at++)
        *at = *at & 0x80 ? '?' : *at;
    string = json_string(copy);
    free(copy);
    return string;
}
