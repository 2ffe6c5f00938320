#include "native/cache.h"

#include "base/array.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LIMIT_BYTES (UINT64_C(2) << 30)
/* An entry is KEY.entry, and KEY.entry.XXXXXX while it is being written. No other file is ever removed. */
#define ENTRY_SUFFIX ".entry"
enum { ABANDONED_AFTER_SECONDS = 600 };

/* Ends each entry, so that the contents are read straight into place. */
struct trailer {
    struct digest key;
    struct digest checksum;
    char magic[12];
    uint32_t format;
};

static struct trailer trailer_for(struct digest key, const void *contents, size_t size)
{
    return (struct trailer){key, digest_of(contents, size), "ptxlab", 1};
}

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static bool choose_directory(const char *chosen, char directory[PATH_MAX])
{
    char here[PATH_MAX];
    if (!chosen || !*chosen)
        chosen = variable("PTXLAB_CACHE_DIR");
    if (chosen && *chosen == '/')
        return path_format(directory, "%s", chosen);
    if (chosen)
        return getcwd(here, sizeof here) && path_format(directory, "%s/%s", here, chosen);
    const char *base = variable("XDG_CACHE_HOME");
    if (base && *base == '/')
        return path_format(directory, "%s/ptxlab", base);
    base = variable("HOME");
    return base && *base == '/' && path_format(directory, "%s/.cache/ptxlab", base);
}

void cache_locate(struct cache *cache, const char *directory, uint64_t limit_bytes)
{
    cache->limit_bytes = limit_bytes ? limit_bytes : DEFAULT_LIMIT_BYTES;
    if (!choose_directory(directory, cache->directory))
        cache->directory[0] = '\0';
}

static bool entry_path(const struct cache *cache, struct digest key, char path[PATH_MAX])
{
    char name[DIGEST_TEXT_SIZE];
    digest_format(key, name);
    return cache_is_on(cache) && path_format(path, "%s/%s" ENTRY_SUFFIX, cache->directory, name);
}

bool cache_fetch(const struct cache *cache, struct digest key, struct text *contents)
{
    char path[PATH_MAX];
    if (!entry_path(cache, key, path))
        return false;
    if (file_read(path, cache->limit_bytes, contents) == 0 && contents->size >= sizeof(struct trailer)) {
        contents->size -= sizeof(struct trailer);
        struct trailer expected = trailer_for(key, contents->bytes, contents->size);
        if (memcmp(contents->bytes + contents->size, &expected, sizeof expected) == 0) {
            contents->bytes[contents->size] = '\0';
            utimensat(AT_FDCWD, path, NULL, 0);
            return true;
        }
    }
    text_release(contents);
    return false;
}

struct entry {
    char name[DIGEST_TEXT_SIZE + sizeof ENTRY_SUFFIX + sizeof ".XXXXXX"];
    bool finished;
    uint64_t size;
    struct timespec used;
};

struct listing {
    DIR *directory;
    ARRAY(struct entry) entries;
    uint64_t bytes;
};

static bool describe_entry(DIR *directory, const char *name, struct entry *entry)
{
    struct digest key;
    struct stat facts;
    if (strlen(name) >= sizeof entry->name || !digest_parse(name, &key))
        return false;
    const char *suffix = name + DIGEST_TEXT_SIZE - 1;
    if (!begins_with(suffix, ENTRY_SUFFIX) || fstatat(dirfd(directory), name, &facts, AT_SYMLINK_NOFOLLOW))
        return false;
    *entry = (struct entry){
        .finished = strcmp(suffix, ENTRY_SUFFIX) == 0, .size = (uint64_t)facts.st_size, .used = facts.st_mtim};
    memcpy(entry->name, name, strlen(name));
    return true;
}

static struct listing list_entries(const struct cache *cache)
{
    struct listing listing = {.directory = cache_is_on(cache) ? opendir(cache->directory) : NULL};
    for (struct dirent *file; listing.directory && (file = readdir(listing.directory));) {
        struct entry entry;
        if (describe_entry(listing.directory, file->d_name, &entry) && ARRAY_PUSH(&listing.entries, entry))
            listing.bytes += entry.size;
    }
    return listing;
}

static void release_listing(struct listing *listing)
{
    if (listing->directory)
        closedir(listing->directory);
    free(listing->entries.items);
}

static int oldest_first(const void *left, const void *right)
{
    struct timespec a = ((const struct entry *)left)->used;
    struct timespec b = ((const struct entry *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

/* `newest` is spared by name, since a coarse clock may give its neighbours the same time. */
static void trim(const struct cache *cache, const char *newest)
{
    struct listing listing = list_entries(cache);
    if (listing.entries.count)
        qsort(listing.entries.items, listing.entries.count, sizeof(struct entry), oldest_first);
    time_t now = time(NULL);
    for (uint32_t i = 0; i < listing.entries.count; i++) {
        const struct entry *entry = &listing.entries.items[i];
        bool unwanted = entry->finished ? listing.bytes > cache->limit_bytes && strcmp(entry->name, newest) != 0
                                        : now - entry->used.tv_sec > ABANDONED_AFTER_SECONDS;
        if (unwanted && (unlinkat(dirfd(listing.directory), entry->name, 0) == 0 || errno == ENOENT))
            listing.bytes -= entry->size;
    }
    release_listing(&listing);
}

/* Entries are code that will run, so the directory is its owner's alone. */
static void make_directories(const struct cache *cache)
{
    char path[PATH_MAX];
    path_format(path, "%s", cache->directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
}

int cache_store(const struct cache *cache, struct digest key, const void *contents, size_t size)
{
    char path[PATH_MAX];
    char partial[PATH_MAX];
    if (!cache_is_on(cache))
        return 0;
    if (!entry_path(cache, key, path) || !path_format(partial, "%s.XXXXXX", path))
        return ENAMETOOLONG;
    if (size + sizeof(struct trailer) > cache->limit_bytes)
        return EFBIG;
    make_directories(cache);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return errno;

    /* There is no fsync: after a crash the checksum tells a torn entry from a whole one. */
    struct trailer trailer = trailer_for(key, contents, size);
    int result = file_write_descriptor(file, contents, size);
    if (!result)
        result = file_write_descriptor(file, &trailer, sizeof trailer);
    if (close(file) && !result)
        result = errno;
    if (!result && rename(partial, path))
        result = errno;
    if (result)
        unlink(partial);
    trim(cache, strrchr(path, '/') + 1);
    return result;
}

uint64_t cache_bytes_used(const struct cache *cache)
{
    struct listing listing = list_entries(cache);
    release_listing(&listing);
    return listing.bytes;
}

bool cache_is_writable(const struct cache *cache)
{
    char path[PATH_MAX];
    struct stat facts;
    if (!cache_is_on(cache))
        return false;
    for (path_format(path, "%s", cache->directory); stat(path, &facts); path_to_parent(path))
        if (errno != ENOENT || strcmp(path, "/") == 0)
            return false;
    return S_ISDIR(facts.st_mode) && access(path, W_OK | X_OK) == 0;
}

int cache_open_locks(const struct cache *cache)
{
    char path[PATH_MAX];
    if (!cache_is_on(cache) || !path_format(path, "%s/locks", cache->directory))
        return -1;
    make_directories(cache);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}
