/* Huge pages for arrays to share, when each is too small for one of its own. What does not fit comes from malloc, and
 * so does everything if the region is NULL or was never opened. Its own memory is freed only with it. */
#ifndef PTXLAB_BASE_REGION_H
#define PTXLAB_BASE_REGION_H

#include "base/array.h"

struct region {
    char *start;
    size_t size;
    size_t used;
    bool is_counted; /* Towards MOST_SPARSE_REGIONS. */
};

enum { MOST_SPARSE_REGIONS = 16 };

/* Does nothing unless the bytes that are expected to be written repay it. A failure costs only speed. */
void region_open(struct region *region, size_t expected_bytes);
/* For one that may last as long as the process. Of those that would leave most of a huge page empty, only about
 * MOST_SPARSE_REGIONS are open at a time. */
void region_open_lasting(struct region *region, size_t expected_bytes);
void region_release(struct region *region);

/* As malloc, calloc and free. */
void *region_allocate(struct region *region, size_t bytes);
void *region_allocate_zeroed(struct region *region, size_t bytes);
void region_free(const struct region *region, void *memory);
/* Zeroed memory of its own, or NULL. */
void *region_take(struct region *region, size_t bytes);

/* As in array.h. An array that has grown by these may grow in no other way, and is released with region_free. */
bool region_grow(struct region *region, void *items, uint32_t *capacity, size_t needed, size_t item_size);
#define REGION_RESERVE(region, array, extra)                                                    \
    ((size_t)(array)->count + (extra) <= (array)->capacity ||                                   \
     region_grow(region, &(array)->items, &(array)->capacity, (size_t)(array)->count + (extra), \
                 sizeof *(array)->items))
#define REGION_PUSH(region, array, ...) \
    (REGION_RESERVE(region, array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#endif
