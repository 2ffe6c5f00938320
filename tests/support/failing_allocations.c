#include "support/failing_allocations.h"

#include "support/harness.h"

static long allocations_left = -1; /* Negative for no limit. */

#define WRAP(name, parameters, arguments)                                \
    void *__real_##name parameters;                                      \
    void *__wrap_##name parameters;                                      \
    void *__wrap_##name parameters                                       \
    {                                                                    \
        return allocations_left-- == 0 ? NULL : __real_##name arguments; \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))

long fail_each_allocation(ptxl_status (*work)(void *user), void *user)
{
    for (long failures = 0;; failures++) {
        allocations_left = failures;
        ptxl_status status = work(user);
        bool refused = allocations_left < 0;
        allocations_left = -1;
        assert_int_equal(status, refused ? PTXL_ERROR_MEMORY : PTXL_OK);
        if (!refused)
            return failures;
    }
}
