/* Operands in bulk, for the instructions that quick builds from long sequences. A kernel makes them from a few words.
 */
#ifndef PTXLAB_TESTS_SERIES_H
#define PTXLAB_TESTS_SERIES_H

#include "base/random.h"
#include "ir/types.h"

/* Its value number n is base ^ (n * step & mask). */
struct stream {
    uint64_t base, mask, step;
};

/* What one thread works through. An instruction with one source takes `a`. */
struct series {
    struct stream a, b;
};

static inline uint64_t stream_value(struct stream stream, uint64_t number)
{
    return stream.base ^ (number * stream.step & stream.mask);
}

/* Share `index` of all 32-bit words, where `count` is a power of two. Its first 2^32 / count values cover it. */
struct series series_of_words(unsigned index, unsigned count);

/* These mix random values with the ones that are hardest to round and those at the ends of the range. */
struct series series_for_division(struct random *random, enum ir_type type);
struct series series_for_reciprocal(struct random *random, enum ir_type type);
struct series series_for_root(struct random *random, enum ir_type type);

#endif
