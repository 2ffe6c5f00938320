/* Faulting in megabytes 4 KiB at a time costs a third as much as parsing or lowering what goes into them, and more in a
 * virtual machine. So large blocks ask for huge pages. A refusal costs only speed. */
#ifndef PTXLAB_BASE_LARGE_H
#define PTXLAB_BASE_LARGE_H

#include <stddef.h>

/* As malloc, for any size. */
void *allocate_large(size_t bytes);

#endif
