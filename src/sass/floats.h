/* Floating-point immediates, which a form keeps in one of four formats. */
#ifndef PTXLAB_SASS_FLOATS_H
#define PTXLAB_SASS_FLOATS_H

#include "sass/table.h"

enum { SASS_FLOAT_TEXT_SIZE = 40 };

/* A NaN's payload is the number in the bits below this one, whatever the format. */
#define SASS_DOUBLE_QUIET (1LL << 51)

/* Rounds to nearest. False if the number or payload overflows, or needs the low half of a double, which would be lost.
 */
bool sass_float_narrow(int64_t double_bits, enum sass_float_format format, int64_t *bits);

/* Writes at most SASS_FLOAT_TEXT_SIZE bytes and gives their end. nvdisasm hides a NaN's payload; here it follows, as in
 * +QNAN(0x3fffff). */
char *sass_float_print(char *out, uint32_t bits, enum sass_float_format format);

/* strtod, whatever the locale. */
double sass_float_read(const char *text, char **end);

#endif
