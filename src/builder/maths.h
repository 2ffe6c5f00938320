/* The float functions, each written once for both formats. Unless fast math is on they use only instructions whose
 * results the ISA fixes, so every engine gives the same bits. */
#ifndef PTXLAB_BUILDER_MATHS_H
#define PTXLAB_BUILDER_MATHS_H

#include "builder/notation.h"

struct polynomial {
    unsigned count;
    double coefficients[24]; /* Highest power first. */
};

/* A constant that has several entries is their sum. */
struct float_format {
    ptxl_type type;
    ptxl_type integer; /* Signed, and of the same size. */
    unsigned fraction_bits;
    int bias;
    double exp_least, exp_most; /* Beyond these, even half of e^x is 0 or infinite. */
    double reducible;           /* Up to here, three pieces of pi/2 reduce an angle well enough. */
    struct polynomial exp, log, sin, cos, atan, asin;
    double ln2[2]; /* The first has enough zeros at its end that a product with an exponent is exact. */
    double log2_e[2], log10_e[2], two_thirds[2], half_pi[3];
};

/* ---- maths.c ---- */

/* The operands have been checked, and the operator is one of a formula's. A comparison gives 1 or 0. */
ptxl_value maths_unary(ptxl_builder *b, ptxl_op op, ptxl_value x);
ptxl_value maths_binary(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y);

const struct float_format *format_of(ptxl_value x);
bool maths_is_fast(const ptxl_builder *b, ptxl_value x);
ptxl_value maths_polynomial(ptxl_builder *b, const struct polynomial *polynomial, ptxl_value x);
/* The whole number nearest to x × factor, which must be well below 2^fraction_bits: as a float and as an s32. */
ptxl_value maths_round_product(ptxl_builder *b, ptxl_value x, double factor, ptxl_value *integer);
ptxl_value maths_sign_bit(ptxl_builder *b, ptxl_value x);

/* ---- exponential.c and trigonometry.c ---- */

ptxl_value maths_exponential(ptxl_builder *b, ptxl_op op, ptxl_value x);
ptxl_value maths_pow(ptxl_builder *b, ptxl_value x, ptxl_value y);
ptxl_value maths_trigonometric(ptxl_builder *b, ptxl_op op, ptxl_value x);
ptxl_value maths_atan2(ptxl_builder *b, ptxl_value y, ptxl_value x);

#endif
