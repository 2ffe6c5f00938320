/* MUFU's functions are pieces of parabolas. */
#ifndef PTXLAB_EMULATOR_CURVES_H
#define PTXLAB_EMULATOR_CURVES_H

#include <stdint.h>

enum { CURVE_PIECE_BITS = 17, CURVE_RESULT_BITS = 40 };

/* (constant / 8 + linear * x + square / 2 * x * x) / 2^23, for x from 0 to 1. */
struct piece {
    int32_t constant, linear, square;
};

struct curve {
    const struct piece *pieces;
    int32_t bias; /* Added to every result. */
};

extern const struct curve emulator_reciprocal, emulator_reciprocal_root, emulator_root, emulator_power,
    emulator_logarithm, emulator_sine;

/* `position` is the piece's number, above CURVE_PIECE_BITS bits of place within it. The result has CURVE_RESULT_BITS
 * bits after its point. */
int64_t emulator_interpolate(const struct curve *curve, uint32_t position);

#endif
