#include "runtime/sized.h"

#include "base/numbers.h"

#include <string.h>

enum { LARGEST_PLAUSIBLE = 4096 };

ptxl_status options_copy(void *ours, size_t our_size, const void *theirs, struct diagnostic *diagnostic)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return PTXL_OK;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the options' size field is %zu; set it to the structure's sizeof",
                    size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "an option is set that is newer than this library, version %s",
                        ptxl_version());
    memcpy(ours, theirs, MIN(size, our_size));
    return PTXL_OK;
}

void result_copy(void *theirs, const void *ours, size_t our_size)
{
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE)
        return;
    memset(theirs, 0, size);
    memcpy(theirs, ours, MIN(size, our_size));
    *(size_t *)theirs = size;
}
