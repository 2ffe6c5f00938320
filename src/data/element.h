/* The types of array elements and scalars, and their values as text. A value is its bits, zero-extended. */
#ifndef PTXLAB_DATA_ELEMENT_H
#define PTXLAB_DATA_ELEMENT_H

#include "base/diagnostic.h"

#include <stdbool.h>

enum element_kind { ELEMENT_UNSIGNED, ELEMENT_SIGNED, ELEMENT_FLOAT };

struct element_type {
    const char *name;
    const char *alias;    /* Or NULL. */
    const char *npy_type; /* NumPy has no bf16, so that is stored as its bits. */
    enum element_kind kind;
    unsigned size;
    unsigned fraction_bits;
};

enum { ELEMENT_TYPE_COUNT = 12 };
extern const struct element_type element_types[ELEMENT_TYPE_COUNT];

/* NULL if `name` is neither a name nor an alias. */
const struct element_type *element_type_find(const char *name);

/* Integers are decimal, or hexadecimal after 0x. Floats are as in C, or their bits as in PTX: 0f3F800000. A float is
 * rounded once, to nearest; a value outside the type's range is refused. */
ptxl_status element_parse(const struct element_type *type, const char *text, uint64_t *value,
                          struct diagnostic *diagnostic);

/* Whether `text` is spelled as an integer, of whatever size. */
bool element_is_integer(const char *text);

enum { ELEMENT_TEXT_SIZE = 40 };

/* Writes the shortest text that parses back to `value`, except that whole numbers below 10^16 are exact and every NaN
 * is "nan". Returns its length. */
size_t element_format(const struct element_type *type, uint64_t value, char text[ELEMENT_TEXT_SIZE]);

/* The value of a float type nearest to `number`, with ties to even. */
uint64_t element_from_double(const struct element_type *type, double number);

#endif
