/* AddressSanitizer knows the bounds only of what malloc gives out. With these, an allocator that divides a block shows
 * it those of the parts. In any other build they do nothing. */
#ifndef PTXLAB_BASE_POISON_H
#define PTXLAB_BASE_POISON_H

#if defined __SANITIZE_ADDRESS__
#define HAS_POISON 1
#elif defined __has_feature
#define HAS_POISON __has_feature(address_sanitizer)
#else
#define HAS_POISON 0
#endif

#if HAS_POISON
#include <sanitizer/asan_interface.h>
#define POISON(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define UNPOISON(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
#define POISON(memory, bytes) ((void)0)
#define UNPOISON(memory, bytes) ((void)0)
#endif

/* To be left after each part. */
enum { POISONED_GAP = HAS_POISON ? 32 : 0 };

#endif
