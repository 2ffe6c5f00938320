#include "kernels/calculations.h"

#include <math.h>

void strided_block_sums(const union input *input, double *expected)
{
    for (unsigned i = 0; i < RAGGED_COUNT; i++)
        expected[i % THREADS / BLOCK] += input->floats[i];
}

void tile_sums(const union input *input, double *expected)
{
    for (unsigned i = 0; i < COUNT; i++)
        expected[i / TILE] += input->doubles[i];
}

void matrix_product(const union input *input, double *expected)
{
    const float *a = input->floats, *b = a + SIDE * SIDE;
    for (unsigned i = 0; i < SIDE * SIDE; i++)
        for (unsigned k = 0; k < SIDE; k++)
            expected[i] += (double)a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE];
}

void transposed_product(const union input *input, double *expected)
{
    const float *a = input->floats, *b = a + DEPTH * FULL_SIDE;
    for (unsigned i = 0; i < FULL_SIDE * FULL_SIDE; i++)
        for (unsigned k = 0; k < DEPTH; k++)
            expected[i] += (double)a[k * FULL_SIDE + i / FULL_SIDE] * b[k * FULL_SIDE + i % FULL_SIDE];
}

/* The step comes to the mean of a cell and its four neighbours. */
void heat_step(const union input *input, double *expected)
{
    const double *cells = input->doubles;
    for (unsigned i = 0; i < SIDE * SIDE; i++) {
        unsigned row = i / SIDE, column = i % SIDE;
        double vertical = (row ? cells[i - SIDE] : 0) + (row < SIDE - 1 ? cells[i + SIDE] : 0);
        double horizontal = (column ? cells[i - 1] : 0) + (column < SIDE - 1 ? cells[i + 1] : 0);
        expected[i] = (cells[i] + vertical + horizontal) / 5;
    }
}

void warp_softmax(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++) {
        double total = 0;
        for (unsigned lane = 0; lane < WARP; lane++)
            total += exp(8.0 * input->floats[i - i % WARP + lane]);
        expected[i] = exp(8.0 * input->floats[i]) / total;
    }
}

static double to_float(double value)
{
    return (float)value;
}

static double to_double(double value)
{
    return value;
}

/* `narrow` rounds each argument as the kernel's type does. */
static void apply_functions(double x, double y, double (*narrow)(double), double *expected)
{
    double positive = narrow(4 * fabs(y) + 0.125), triple = narrow(3 * x);
    const double results[MATH_FUNCTIONS] = {
        sin(triple),           cos(triple),      tan(x),      exp(narrow(5 * x)),  log(positive), pow(positive, triple),
        lgamma(positive),      tgamma(positive), erf(2 * x),  atan2(x, y),         asin(x),       tanh(triple),
        cbrt(narrow(100 * x)), sqrt(positive),   hypot(x, y), fmod(64 * x, 0.375),
    };
    for (unsigned i = 0; i < MATH_FUNCTIONS; i++)
        expected[i] = results[i];
}

void functions_f32(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++)
        apply_functions(input->floats[2 * i], input->floats[2 * i + 1], to_float, expected + i * MATH_FUNCTIONS);
}

void functions_f64(const union input *input, double *expected)
{
    for (unsigned i = 0; i < THREADS; i++)
        apply_functions(input->doubles[2 * i], input->doubles[2 * i + 1], to_double, expected + i * MATH_FUNCTIONS);
}

void wide_sines_f32(const union input *input, double *expected)
{
    for (int i = 0; i < THREADS; i++)
        expected[i] = sin(ldexp((double)input->floats[i], i % BLOCK));
}

void wide_sines_f64(const union input *input, double *expected)
{
    for (int i = 0; i < THREADS; i++)
        expected[i] = sin(ldexp(input->doubles[i], 4 * (i % BLOCK)));
}

struct format {
    int precision;
    int least_exponent; /* Of the smallest subnormal. */
};

static double round_to(struct format format, double value)
{
    int exponent;
    frexp(value, &exponent);
    int unit =
        exponent - format.precision > format.least_exponent ? exponent - format.precision : format.least_exponent;
    return ldexp(rint(ldexp(value, -unit)), unit);
}

/* A double holds these products and sums exactly, so each is rounded once. */
static void narrow_results(const union input *input, double *expected, struct format format)
{
    for (unsigned i = 0; i < 2 * THREADS; i++) {
        double a = round_to(format, input->floats[i]), b = round_to(format, input->floats[i + 2 * THREADS]);
        double c = round_to(format, input->floats[i + 4 * THREADS]);
        expected[i] = fmax(round_to(format, a * b + c), round_to(format, a + b));
    }
}

void half_results(const union input *input, double *expected)
{
    narrow_results(input, expected, (struct format){11, -24});
}

void bfloat_results(const union input *input, double *expected)
{
    narrow_results(input, expected, (struct format){8, -133});
}
