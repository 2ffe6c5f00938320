/* A string that grows. A zeroed struct is empty. Running out of memory sets `failed` and makes later calls do nothing,
 * so a writer checks once, at the end. */
#ifndef PTXLAB_BASE_TEXT_H
#define PTXLAB_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct text {
    char *bytes; /* Ends with a NUL; NULL until something is appended. */
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and a NUL. */
bool text_reserve(struct text *text, size_t extra);
void text_append(struct text *text, const void *bytes, size_t size);
void text_put(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_format_list(struct text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
/* For a text that is to be kept: moves it off a huge page that it leaves mostly empty, if memory allows. */
void text_fit(struct text *text);
void text_release(struct text *text);

static inline bool begins_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

#endif
