/* Makes allocations fail. The linker sends the requests of a test that uses this through its wrappers. */
#ifndef PTXLAB_TESTS_SUPPORT_FAILING_ALLOCATIONS_H
#define PTXLAB_TESTS_SUPPORT_FAILING_ALLOCATIONS_H

#include "ptxlab/ptxlab.h"

/* Runs `work` again and again, with its first allocation failing, then its second, and so on until it needs no more.
 * Each run must report the failure, and the last must succeed. Returns how many failed. */
long fail_each_allocation(ptxl_status (*work)(void *user), void *user);

#endif
