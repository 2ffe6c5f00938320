/* Many allocations with one lifetime. A zeroed struct is an empty arena. */
#ifndef PTXLAB_BASE_ARENA_H
#define PTXLAB_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    struct region *region; /* If set, chunks come from it while they fit, and it must outlive the arena. */
};

/* Zeroed and aligned for any type. NULL when memory runs out. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);
/* A copy with a NUL after it. */
void *arena_copy(struct arena *arena, const void *source, size_t size);
void arena_release(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

#endif
