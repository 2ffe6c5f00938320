#include "native/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

struct digest digest_of(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct digest){hash.low64, hash.high64};
}

struct digest digest_begin(const char *kind)
{
    struct digest digest = digest_of(PTXLAB_VERSION, strlen(PTXLAB_VERSION));
    digest_add_string(&digest, kind);
    return digest;
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    struct digest pair[2] = {*digest, digest_of(bytes, size)};
    *digest = digest_of(pair, sizeof pair);
}

void digest_add_string(struct digest *digest, const char *string)
{
    digest_add(digest, string, string ? strlen(string) + 1 : 0);
}

void digest_add_list(struct digest *digest, const char *const *strings)
{
    for (; strings && *strings; strings++)
        digest_add_string(digest, *strings);
    digest_add_string(digest, NULL);
}

void digest_format(struct digest digest, char text[DIGEST_TEXT_SIZE])
{
    snprintf(text, DIGEST_TEXT_SIZE, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

bool digest_parse(const char *text, struct digest *digest)
{
    static const char digits[] = "0123456789abcdef";
    if (strspn(text, digits) != DIGEST_TEXT_SIZE - 1)
        return false;
    *digest = (struct digest){0};
    for (int i = 0; i < DIGEST_TEXT_SIZE - 1; i++) {
        digest->high = digest->high << 4 | digest->low >> 60;
        digest->low = digest->low << 4 | (uint64_t)(strchr(digits, text[i]) - digits);
    }
    return true;
}
