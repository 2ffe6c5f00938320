/* The tables behind the approximate functions. */
#ifndef PTXLAB_EMULATOR_QUADRATICS_H
#define PTXLAB_EMULATOR_QUADRATICS_H

#include <stdint.h>

enum { QUADRATIC_PIECES = 128 };

/* constant / 4 + linear * x + square / 2 * x * x, in last places of the result, for x from 0 to 1. */
struct quadratic {
    int32_t constant, linear, square;
};

extern const struct quadratic emulator_reciprocals[QUADRATIC_PIECES], emulator_reciprocal_roots[QUADRATIC_PIECES],
    emulator_roots[QUADRATIC_PIECES];

#endif
