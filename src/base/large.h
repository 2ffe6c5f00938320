/* Faulting in megabytes 4 KiB at a time costs a third as much as parsing or lowering what goes into them, and more in a
 * virtual machine. So large blocks ask for huge pages. A refusal costs only speed. */
#ifndef PTXLAB_BASE_LARGE_H
#define PTXLAB_BASE_LARGE_H

#include <stddef.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    /* Clearing a huge page takes less time than the faults for this much. */
    WORTH_A_HUGE_PAGE = 256 << 10,
};

/* As malloc, for any size, of which much may be room to spare. */
void *allocate_large(size_t bytes);
/* The same, for a block that will be filled. */
void *allocate_filled(size_t bytes);

#endif
