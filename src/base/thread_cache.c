#include "base/thread_cache.h"

#include <stdatomic.h>
#include <stdlib.h>

void *thread_cache_create(struct thread_cache *cache)
{
    if (!cache->key_plus_one) {
        pthread_key_t key, none = 0;
        if (pthread_key_create(&key, free))
            return NULL;
        if (!atomic_compare_exchange_strong(&cache->key_plus_one, &none, key + 1))
            pthread_key_delete(key);
    }
    void *memory = calloc(1, cache->bytes);
    if (memory && pthread_setspecific(cache->key_plus_one - 1, memory)) {
        free(memory);
        return NULL;
    }
    return memory;
}
