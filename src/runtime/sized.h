/* Public structures that begin with their size, exchanged with a caller built against an older or a newer header. */
#ifndef PTXLAB_RUNTIME_SIZED_H
#define PTXLAB_RUNTIME_SIZED_H

#include "base/diagnostic.h"

/* Fields that the caller lacks become 0. It fails if the caller has set one that we lack. */
ptxl_status options_copy(void *ours, size_t our_size, const void *theirs, struct diagnostic *diagnostic);

/* Fills in as much as the caller's size holds, with 0 in the fields that we lack. */
void result_copy(void *theirs, const void *ours, size_t our_size);

#endif
