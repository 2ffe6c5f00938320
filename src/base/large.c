#include "base/large.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

void *allocate_large(size_t bytes)
{
    if (bytes < HUGE_PAGE_BYTES / 2 || bytes > SIZE_MAX / 2)
        return malloc(bytes);
    bytes = align_up(bytes, HUGE_PAGE_BYTES);
    void *memory = aligned_alloc(HUGE_PAGE_BYTES, bytes);
    if (memory)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}
