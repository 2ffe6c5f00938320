/* Memory that each thread has to itself, from its first use until the thread ends. A _Thread_local array would come out
 * of the stack of every thread of a program that the library is linked or preloaded into, and small ones fail to start.
 */
#ifndef PTXLAB_BASE_THREAD_CACHE_H
#define PTXLAB_BASE_THREAD_CACHE_H

#include <pthread.h>
#include <stddef.h>

/* Static, and zero but for its size. */
struct thread_cache {
    size_t bytes;
    _Atomic pthread_key_t key_plus_one;
};

void *thread_cache_create(struct thread_cache *cache);

/* The calling thread's, zeroed at first. NULL if there is no memory for it. */
static inline void *thread_cache_get(struct thread_cache *cache)
{
    pthread_key_t key_plus_one = cache->key_plus_one;
    void *memory = key_plus_one ? pthread_getspecific(key_plus_one - 1) : NULL;
    return memory ? memory : thread_cache_create(cache);
}

#endif
