#include "data/output.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Helpers here return 0 or an errno value. */

enum { MAX_LINKS = 40 };

struct target {
    enum { TARGET_NEW, TARGET_REGULAR, TARGET_STREAM, TARGET_DESCRIPTOR } kind;
    char folder[PATH_MAX]; /* Absolute, with no links. */
    char path[PATH_MAX];
    struct stat status;
    int descriptor;
};

static int join(char path[PATH_MAX], const char *folder, const char *name)
{
    return path_format(path, "%s/%s", folder, name) ? 0 : ENAMETOOLONG;
}

/* Resolves all of `path` but its last part, which may be missing or a link. */
static int resolve_folder(char *path, struct target *target)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    if (!realpath(!slash ? "." : slash == path ? "/" : path, target->folder))
        return errno;
    return join(target->path, target->folder, slash ? slash + 1 : path);
}

/* /dev/stdout and /dev/fd/N lead here. Opening such a link anew would lose the place and mode of a redirection. */
static bool is_own_descriptor(struct target *target)
{
    char folder[32];
    int length = snprintf(folder, sizeof folder, "/proc/%d/fd", (int)getpid());
    if (strcmp(target->folder, folder) != 0)
        return false;
    target->descriptor = (int)strtol(target->path + length + 1, NULL, 10);
    return true;
}

static int find_target(const char *path, struct target *target)
{
    char next[PATH_MAX], link[PATH_MAX];
    if (!path_format(next, "%s", path))
        return ENAMETOOLONG;
    for (int links = 0; links < MAX_LINKS; links++) {
        int error = resolve_folder(next, target);
        if (error)
            return error;
        if (lstat(target->path, &target->status) != 0) {
            target->kind = TARGET_NEW;
            return errno == ENOENT ? 0 : errno;
        }
        if (!S_ISLNK(target->status.st_mode)) {
            target->kind = S_ISREG(target->status.st_mode) ? TARGET_REGULAR : TARGET_STREAM;
            return S_ISDIR(target->status.st_mode) ? EISDIR : 0;
        }
        if (is_own_descriptor(target)) {
            target->kind = TARGET_DESCRIPTOR;
            return 0;
        }
        ssize_t length = readlink(target->path, link, sizeof link - 1);
        if (length < 0)
            return errno;
        link[length] = '\0';
        if ((error = join(next, link[0] == '/' ? "" : target->folder, link)))
            return error;
    }
    return ELOOP;
}

static bool is_replaced(const struct target *target)
{
    return target->kind == TARGET_NEW || target->kind == TARGET_REGULAR;
}

static int find_writable_target(const char *path, struct target *target)
{
    int error = find_target(path, target);
    if (error || target->kind == TARGET_NEW)
        return error;
    if (target->kind == TARGET_DESCRIPTOR)
        return (fcntl(target->descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    return access(target->path, W_OK) == 0 ? 0 : errno;
}

/* Unlike mkstemp's, the file gets the permissions that the umask allows. */
static int create_temporary(const struct target *target, char path[PATH_MAX], int *descriptor)
{
    for (unsigned attempt = 0;; attempt++) {
        if (!path_format(path, "%s/.ptxlab-%d-%u.tmp", target->folder, (int)getpid(), attempt))
            return ENAMETOOLONG;
        *descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (*descriptor >= 0 || errno != EEXIST)
            return *descriptor >= 0 ? 0 : errno;
    }
}

static int write_parts(int descriptor, const struct output_part *parts, size_t count)
{
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = file_write_descriptor(descriptor, parts[i].bytes, parts[i].size);
    return error;
}

static int write_and_close(int descriptor, const struct output_part *parts, size_t count)
{
    int error = write_parts(descriptor, parts, count);
    return close(descriptor) != 0 && !error ? errno : error;
}

static int replace(const struct target *target, const struct output_part *parts, size_t count)
{
    char temporary[PATH_MAX];
    int descriptor = -1, error = create_temporary(target, temporary, &descriptor);
    if (error)
        return error;
    /* Some file systems have no permissions, so this may fail. */
    if (target->kind == TARGET_REGULAR)
        fchmod(descriptor, target->status.st_mode & ACCESSPERMS);
    error = write_and_close(descriptor, parts, count);
    if (!error && rename(temporary, target->path) != 0)
        error = errno;
    if (error)
        unlink(temporary);
    return error;
}

static ptxl_status conclude(int error, struct diagnostic *diagnostic)
{
    if (!error)
        return PTXL_OK;
    return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot write it: %s",
                error == ENOENT ? "its folder does not exist" : strerror(error));
}

ptxl_status output_check(const char *path, struct diagnostic *diagnostic)
{
    struct target target = {0};
    char temporary[PATH_MAX];
    int descriptor = -1, error = find_writable_target(path, &target);
    if (!error && is_replaced(&target))
        error = create_temporary(&target, temporary, &descriptor);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(temporary);
    }
    return conclude(error, diagnostic);
}

bool output_replaces(const char *path, const char *other)
{
    struct target first = {0}, second = {0};
    return !find_target(path, &first) && is_replaced(&first) && !find_target(other, &second) &&
           strcmp(first.path, second.path) == 0;
}

ptxl_status output_write(const char *path, const struct output_part *parts, size_t count, struct diagnostic *diagnostic)
{
    struct target target = {0};
    int error = find_writable_target(path, &target);
    if (error)
        return conclude(error, diagnostic);
    if (is_replaced(&target))
        return conclude(replace(&target, parts, count), diagnostic);
    if (target.kind == TARGET_DESCRIPTOR)
        return conclude(write_parts(target.descriptor, parts, count), diagnostic);
    int descriptor = open(target.path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return conclude(descriptor < 0 ? errno : write_and_close(descriptor, parts, count), diagnostic);
}
