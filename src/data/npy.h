/* NumPy's .npy format, versions 1 to 3. */
#ifndef PTXLAB_DATA_NPY_H
#define PTXLAB_DATA_NPY_H

#include "base/text.h"
#include "data/buffer.h"

/* On entry the buffer holds a whole file. On success it holds the array, made little-endian and put in C order. */
ptxl_status npy_decode(struct buffer *buffer, struct diagnostic *diagnostic);

/* Fills the empty `header` with all that comes before the buffer's bytes in a file. */
void npy_write_header(const struct buffer *buffer, struct text *header);

#endif
