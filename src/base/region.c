#include "base/region.h"

#include "base/large.h"
#include "base/numbers.h"
#include "base/poison.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ROOM_FACTOR = 3, /* For room that arrays keep to spare, and for what they leave behind as they grow. */
    MOST_BYTES = 16 * HUGE_PAGE_BYTES,
    ALIGNMENT = 64,
};

static atomic_uint sparse_regions; /* Open, and lasting. */

void region_open(struct region *region, size_t expected_bytes)
{
    *region = (struct region){0};
    if (expected_bytes < WORTH_A_HUGE_PAGE)
        return;
    size_t size = align_up(MIN(expected_bytes, MOST_BYTES / ROOM_FACTOR) * ROOM_FACTOR, HUGE_PAGE_BYTES);
    char *mapped = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return;
    size_t before = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    *region = (struct region){.start = mapped + before, .size = size};
    if (before)
        munmap(mapped, before);
    munmap(region->start + size, HUGE_PAGE_BYTES - before);
    madvise(region->start, size, MADV_HUGEPAGE);
    POISON(region->start, size);
}

void region_open_lasting(struct region *region, size_t expected_bytes)
{
    bool is_sparse = expected_bytes < HUGE_PAGE_BYTES / 2;
    region_open(region, is_sparse && sparse_regions >= MOST_SPARSE_REGIONS ? 0 : expected_bytes);
    region->is_counted = is_sparse && region->start;
    if (region->is_counted)
        sparse_regions++;
}

void region_release(struct region *region)
{
    if (region->start) {
        UNPOISON(region->start, region->size);
        munmap(region->start, region->size);
    }
    if (region->is_counted)
        sparse_regions--;
    *region = (struct region){0};
}

void *region_take(struct region *region, size_t bytes)
{
    if (!region || bytes >= region->size - region->used)
        return NULL;
    void *memory = region->start + region->used;
    region->used = MIN(region->used + align_up(bytes + POISONED_GAP, ALIGNMENT), region->size);
    UNPOISON(memory, bytes);
    return memory;
}

static bool holds(const struct region *region, const void *memory)
{
    return region && (uintptr_t)memory - (uintptr_t)region->start < region->size;
}

void *region_allocate(struct region *region, size_t bytes)
{
    void *memory = region_take(region, bytes);
    return memory ? memory : allocate_large(bytes);
}

void *region_allocate_zeroed(struct region *region, size_t bytes)
{
    void *memory = region_take(region, bytes);
    if (!memory && (memory = allocate_large(bytes)))
        memset(memory, 0, bytes);
    return memory;
}

void region_free(const struct region *region, void *memory)
{
    if (!holds(region, memory))
        free(memory);
}

bool region_grow(struct region *region, void *items, uint32_t *capacity, size_t needed, size_t item_size)
{
    void *old;
    memcpy(&old, items, sizeof old);
    if (needed > UINT32_MAX || (old && !holds(region, old)))
        return array_grow(items, capacity, needed, item_size);
    size_t grown = array_next_capacity(*capacity, needed);
    void *memory = region_allocate(region, grown * item_size);
    if (!memory)
        return false;
    if (old) {
        memcpy(memory, old, *capacity * item_size);
        POISON(old, *capacity * item_size);
    }
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)grown;
    return true;
}
