#include "channel/backing.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *name_of(const struct backing *backing)
{
    return backing->options.path ? backing->options.path : "the paged space";
}

static ptxl_status fail_on_file(const struct backing *backing, const char *action, struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot %s %s: %s", action, name_of(backing), strerror(errno));
}

/* A flush makes a new file's bytes durable, but not its name. Some file systems cannot sync a folder. */
static void sync_folder_of(const char *path)
{
    char folder[PATH_MAX];
    if (!realpath(path, folder))
        return;
    path_to_parent(folder);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0)
        fsync(descriptor);
    file_close(descriptor);
}

static ptxl_status open_file(struct backing *backing, struct diagnostic *diagnostic)
{
    ptxl_paged_options *options = &backing->options;
    int mode = !options->writable ? O_RDONLY : options->bytes ? O_RDWR | O_CREAT : O_RDWR;
    /* Without O_NONBLOCK, opening a pipe by mistake would wait for a writer. */
    backing->descriptor = open(options->path, mode | O_CLOEXEC | O_NONBLOCK, 0666);
    struct stat facts;
    if (backing->descriptor < 0 || fstat(backing->descriptor, &facts))
        return fail_on_file(backing, "open", diagnostic);
    if (!S_ISREG(facts.st_mode) && !S_ISBLK(facts.st_mode))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s cannot be paged, since it is not a regular file",
                    options->path);
    off_t size = lseek(backing->descriptor, 0, SEEK_END);
    if (size < 0)
        return fail_on_file(backing, "measure", diagnostic);
    if (options->bytes > (uint64_t)size && !options->writable)
        return fail(diagnostic, PTXL_ERROR_INPUT, "%s has only %" PRIu64 " bytes, not %" PRIu64, options->path,
                    (uint64_t)size, options->bytes);
    if (options->bytes > (uint64_t)size && ftruncate(backing->descriptor, (off_t)options->bytes))
        return fail_on_file(backing, "lengthen", diagnostic);
    if (options->bytes && !size)
        sync_folder_of(options->path);
    options->bytes = options->bytes ? options->bytes : (uint64_t)size;
    return PTXL_OK;
}

ptxl_status backing_open(struct backing *backing, const ptxl_paged_options *options, struct diagnostic *diagnostic)
{
    *backing = (struct backing){.options = *options, .descriptor = -1};
    backing->options.path = NULL;
    if (!options->path == !options->read)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a paged space needs either a path or a read callback");
    if (options->read && options->writable && !options->write)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a writable paged space needs a write callback");
    if (options->read)
        return PTXL_OK;
    backing->options.path = strdup(options->path);
    return backing->options.path ? open_file(backing, diagnostic) : fail_memory(diagnostic);
}

void backing_close(struct backing *backing)
{
    if (backing->options.path)
        file_close(backing->descriptor);
    free((char *)backing->options.path);
}

static ptxl_status report(const struct backing *backing, const char *action, uint64_t offset, size_t size, int reason,
                          struct diagnostic *diagnostic)
{
    if (!reason)
        return PTXL_OK;
    return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot %s %zu bytes at offset %" PRIu64 " of %s: %s", action, size,
                offset, name_of(backing),
                reason == ENODATA && backing->options.path ? "the file has become shorter" : strerror(reason));
}

static int transfer(int descriptor, uint64_t offset, char *bytes, size_t size, bool writes)
{
    for (size_t done = 0; done < size;) {
        off_t at = (off_t)(offset + done);
        ssize_t part = writes ? pwrite(descriptor, bytes + done, size - done, at)
                              : pread(descriptor, bytes + done, size - done, at);
        if (part == 0 || (part < 0 && errno != EINTR))
            return part ? errno : ENODATA;
        done += part > 0 ? (size_t)part : 0;
    }
    return 0;
}

ptxl_status backing_read(const struct backing *backing, uint64_t offset, void *bytes, size_t size,
                         struct diagnostic *diagnostic)
{
    const ptxl_paged_options *options = &backing->options;
    int reason = options->path ? transfer(backing->descriptor, offset, bytes, size, false)
                               : options->read(options->user, offset, bytes, size);
    return report(backing, "read", offset, size, reason, diagnostic);
}

ptxl_status backing_write(const struct backing *backing, uint64_t offset, const void *bytes, size_t size,
                          struct diagnostic *diagnostic)
{
    const ptxl_paged_options *options = &backing->options;
    int reason = options->path ? transfer(backing->descriptor, offset, (char *)bytes, size, true)
                               : options->write(options->user, offset, bytes, size);
    return report(backing, "write", offset, size, reason, diagnostic);
}

ptxl_status backing_sync(struct backing *backing, struct diagnostic *diagnostic)
{
    const ptxl_paged_options *options = &backing->options;
    if (options->path && fdatasync(backing->descriptor))
        backing->sync_failure = errno;
    errno = !options->path && options->sync ? options->sync(options->user) : backing->sync_failure;
    return errno ? fail_on_file(backing, "sync", diagnostic) : PTXL_OK;
}
