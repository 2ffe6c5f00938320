/* Numbers as tables write them, with a decimal point or a decimal comma, and maybe with digits in groups of three. */
#ifndef PTXLAB_DATA_NUMERAL_H
#define PTXLAB_DATA_NUMERAL_H

#include <stdbool.h>
#include <stddef.h>

enum numeral_style { STYLE_POINT = 1, STYLE_COMMA = 2, STYLE_EITHER = STYLE_POINT | STYLE_COMMA };

/* False if the text is no number in that one style. */
bool numeral_read(const char *text, size_t length, enum numeral_style style, double *value);

#endif
