/* The disk cache: one file for each key, written whole and then renamed, so that any number of processes may share it.
 * It is only ever a speed-up: an entry that cannot be read is a miss, and one that cannot be written is dropped. */
#ifndef PTXLAB_NATIVE_CACHE_H
#define PTXLAB_NATIVE_CACHE_H

#include "base/file.h"
#include "native/digest.h"

struct cache {
    char directory[PATH_MAX]; /* Absolute; empty when there is no cache. */
    uint64_t limit_bytes;
};

/* NULL and 0 choose the defaults. Nothing is created until something is stored. */
void cache_locate(struct cache *cache, const char *directory, uint64_t limit_bytes);

static inline bool cache_is_on(const struct cache *cache)
{
    return cache->directory[0] != '\0';
}

/* `contents` starts empty, and stays so on a miss. A damaged entry is a miss, and the next store replaces it. */
bool cache_fetch(const struct cache *cache, struct digest key, struct text *contents);
/* Then removes the entries used longest ago, until the rest fit the limit. Gives 0 or an errno value. */
int cache_store(const struct cache *cache, struct digest key, const void *contents, size_t size);

uint64_t cache_bytes_used(const struct cache *cache);
/* Whether the directory can be written, or could be made. */
bool cache_is_writable(const struct cache *cache);

/* An empty file whose byte ranges serve as locks among the cache's users, or -1. */
int cache_open_locks(const struct cache *cache);

#endif
