#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read_descriptor(int descriptor, size_t limit, struct text *text)
{
    struct stat facts;
    if (fstat(descriptor, &facts))
        return errno;
    bool regular = S_ISREG(facts.st_mode);
    if (regular && (size_t)facts.st_size > limit)
        return EFBIG;

    /* One byte more than the file holds lets the read that finds its end go without growing the text. */
    size_t start = text->size;
    for (size_t room = regular ? (size_t)facts.st_size + 1 : 1 << 16; text_reserve(text, room); room = 1) {
        char *end = text->bytes + text->size;
        size_t space = text->capacity - text->size - 1;
        ssize_t count =
            regular ? pread(descriptor, end, space, (off_t)(text->size - start)) : read(descriptor, end, space);
        text->size += count > 0 ? (size_t)count : 0;
        text->bytes[text->size] = '\0';
        if (count == 0)
            return 0;
        if (count < 0 && errno != EINTR)
            return errno;
        if (text->size - start > limit)
            return EFBIG;
    }
    return ENOMEM;
}

int file_read(const char *path, size_t limit, struct text *text)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int result = file_read_descriptor(descriptor, limit, text);
    close(descriptor);
    return result;
}

int file_write_descriptor(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int file_write(const char *path, const void *bytes, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    int result = file_write_descriptor(descriptor, bytes, size);
    return close(descriptor) && !result ? errno : result;
}

int file_create_in_memory(void)
{
    return memfd_create("ptxlab", MFD_CLOEXEC);
}

void file_close(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

int folder_create_temporary(char path[PATH_MAX])
{
    const char *variable = secure_getenv("TMPDIR");
    char parent[PATH_MAX];
    if (!realpath(variable && *variable ? variable : "/tmp", parent))
        return errno;
    if (!path_format(path, "%s/ptxlab-XXXXXX", parent))
        return ENAMETOOLONG;
    return mkdtemp(path) ? 0 : errno;
}

static int remove_one(const char *path, const struct stat *facts, int type, struct FTW *position)
{
    (void)facts, (void)type, (void)position;
    return remove(path);
}

void folder_remove(const char *path)
{
    nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

bool path_format(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

void path_to_parent(char path[PATH_MAX])
{
    char *slash = strrchr(path, '/');
    if (slash)
        slash[slash == path] = '\0';
    else
        path_format(path, ".");
}

bool path_list_next(const char **list, char path[PATH_MAX])
{
    while (*list && **list) {
        const char *entry = *list;
        size_t length = strcspn(entry, ":");
        *list += length + (entry[length] == ':');
        if (length && path_format(path, "%.*s", (int)length, entry))
            return true;
    }
    return false;
}
