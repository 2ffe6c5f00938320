#include "base/arena.h"

#include "base/numbers.h"
#include "base/poison.h"
#include "base/region.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 4096, CHUNK_BYTES = 32 * 1024, ALIGNMENT = _Alignof(max_align_t) };

struct arena_chunk {
    struct arena_chunk *previous;
    _Alignas(ALIGNMENT) char bytes[];
};

static char *add_chunk(struct arena *arena, size_t size)
{
    char *shared = region_take(arena->region, size);
    if (shared)
        return shared;
    struct arena_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    size_t taken = align_up(MAX(bytes, 1) + POISONED_GAP, ALIGNMENT);
    if (taken > CHUNK_BYTES / 4) /* A chunk of its own, so the current one is not abandoned half used. */
        return add_chunk(arena, bytes);
    if (taken > arena->left) {
        /* Many arenas hold little, and a chunk must be zeroed. */
        size_t chunk_bytes = arena->next ? CHUNK_BYTES : MAX(taken, FIRST_CHUNK_BYTES);
        char *fresh = add_chunk(arena, chunk_bytes);
        if (!fresh)
            return NULL;
        POISON(fresh, chunk_bytes);
        arena->next = fresh;
        arena->left = chunk_bytes;
    }
    char *memory = arena->next;
    arena->next += taken;
    arena->left -= taken;
    UNPOISON(memory, bytes);
    return memory;
}

void *arena_copy(struct arena *arena, const void *source, size_t size)
{
    void *copy = arena_allocate(arena, size + 1, 1);
    return copy && size ? memcpy(copy, source, size) : copy;
}

void arena_release(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        free(chunk);
    }
    *arena = (struct arena){0};
}
