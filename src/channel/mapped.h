/* Words that the GPU reads or writes while we do. Each has one writer, so loads and stores are all that is needed. The
 * memory is cached and coherent, never write-combined, so the compiler's acquire and release order it. */
#ifndef PTXLAB_CHANNEL_MAPPED_H
#define PTXLAB_CHANNEL_MAPPED_H

#include "ptxlab/detail/layout.h"

#define mapped_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define mapped_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)

static inline ptxl_u64 answer_to(ptxl_u64 request, ptxl_outcome outcome)
{
    return (request & PTXL_SEQUENCE_MASK) | (ptxl_u64)outcome << PTXL_ANSWER_OUTCOME_SHIFT;
}

static inline unsigned request_function(ptxl_u64 request)
{
    return (ptxl_u32)request >> PTXL_REQUEST_FUNCTION_SHIFT;
}

#endif
