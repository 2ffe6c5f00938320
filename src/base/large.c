#include "base/large.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <sys/mman.h>

static void *allocate_from(size_t bytes, size_t least_for_huge_pages)
{
    if (bytes < least_for_huge_pages || bytes > SIZE_MAX / 2)
        return malloc(bytes);
    bytes = align_up(bytes, HUGE_PAGE_BYTES);
    void *memory = aligned_alloc(HUGE_PAGE_BYTES, bytes);
    if (memory)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void *allocate_large(size_t bytes)
{
    return allocate_from(bytes, HUGE_PAGE_BYTES / 2);
}

void *allocate_filled(size_t bytes)
{
    return allocate_from(bytes, WORTH_A_HUGE_PAGE);
}
