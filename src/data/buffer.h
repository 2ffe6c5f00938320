/* An array in host memory, laid out as a kernel sees it: little-endian, in C order. */
#ifndef PTXLAB_DATA_BUFFER_H
#define PTXLAB_DATA_BUFFER_H

#include "data/element.h"

#include <stdio.h>

enum { BUFFER_MAX_DIMENSIONS = 64 };

/* A zeroed struct is empty. Release it even after a failure. */
struct buffer {
    unsigned char *bytes;
    size_t size;
    /* How a .npy file describes it. */
    char npy_type[16];
    unsigned dimensions;
    size_t shape[BUFFER_MAX_DIMENSIONS];
};

/* `count` zeros. */
ptxl_status buffer_create(struct buffer *buffer, const struct element_type *type, uint64_t count,
                          struct diagnostic *diagnostic);
void buffer_release(struct buffer *buffer);

void buffer_set(struct buffer *buffer, const struct element_type *type, size_t index, uint64_t value);
/* 0, 1, 2 and so on: integers wrap, and floats round. */
void buffer_fill_iota(struct buffer *buffer, const struct element_type *type);
/* Uniform over all values for integers, and over [0, 1) for floats. The same on every machine. */
void buffer_fill_random(struct buffer *buffer, const struct element_type *type, uint64_t seed);

/* One value a line. */
void buffer_print(const struct buffer *buffer, const struct element_type *type, FILE *stream);

/* A name that ends in ".npy" means NumPy's format, and any other raw bytes. Messages do not repeat the name. */
ptxl_status buffer_load(struct buffer *buffer, const char *path, struct diagnostic *diagnostic);
ptxl_status buffer_save(const struct buffer *buffer, const char *path, struct diagnostic *diagnostic);

#endif
