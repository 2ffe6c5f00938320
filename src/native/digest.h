/* 128-bit hashes, which name cache entries and check their contents. */
#ifndef PTXLAB_NATIVE_DIGEST_H
#define PTXLAB_NATIVE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t low;
    uint64_t high;
};

enum { DIGEST_TEXT_SIZE = 33 };

struct digest digest_of(const void *bytes, size_t size);

/* The start of a key for one kind of entry, made by this version of ptxlab. */
struct digest digest_begin(const char *kind);
/* Each call is one field, so ("ab", "c") and ("a", "bc") differ. */
void digest_add(struct digest *digest, const void *bytes, size_t size);
/* Both accept NULL. */
void digest_add_string(struct digest *digest, const char *string);
void digest_add_list(struct digest *digest, const char *const *strings);

static inline bool digest_equal(struct digest a, struct digest b)
{
    return a.low == b.low && a.high == b.high;
}

void digest_format(struct digest digest, char text[DIGEST_TEXT_SIZE]);
/* Reads the 32 hexadecimal digits that `text` must begin with. */
bool digest_parse(const char *text, struct digest *digest);

#endif
