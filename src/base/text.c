#include "base/text.h"

#include "base/large.h"
#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_reserve(struct text *text, size_t extra)
{
    if (text->failed)
        return false;
    if (extra < text->capacity - text->size)
        return true;
    size_t capacity = MAX(text->capacity * 2, text->size + extra + 64);
    char *bytes = text->bytes ? realloc(text->bytes, capacity) : allocate_filled(capacity);
    if (!bytes) {
        text->failed = true;
        return false;
    }
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_append(struct text *text, const void *bytes, size_t size)
{
    if (!text_reserve(text, size))
        return;
    if (size)
        memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    text->bytes[text->size] = '\0';
}

void text_put(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_format_list(struct text *text, const char *format, va_list arguments)
{
    /* The first try usually fits; if not, it tells how much room the second needs. */
    for (size_t needed = 128; text_reserve(text, needed);) {
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(text->bytes + text->size, text->capacity - text->size, format, copy);
        va_end(copy);
        text->failed = length < 0;
        needed = (size_t)length;
        if (needed < text->capacity - text->size) {
            text->size += needed;
            return;
        }
    }
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

void text_fit(struct text *text)
{
    if (text->capacity < WORTH_A_HUGE_PAGE || text->size >= HUGE_PAGE_BYTES / 2)
        return;
    char *bytes = malloc(text->size + 1);
    if (!bytes)
        return;
    memcpy(bytes, text->bytes, text->size);
    bytes[text->size] = '\0';
    free(text->bytes);
    text->bytes = bytes;
    text->capacity = text->size + 1;
}

void text_release(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}
