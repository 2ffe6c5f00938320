/* kinetics: CUDA C for the production rates of a random gas-phase mechanism, as a chemistry code generator emits. Each
 * reaction has an Arrhenius rate, and a reverse rate from its equilibrium constant. The output is the heat release,
 * to which every reaction contributes. */
#include "suite/random.h"
#include "suite/suite.h"

enum { SPECIES = 53 };

static const char prologue[] = "static __device__ double uniform(unsigned thread, unsigned salt)\n"
                               "{\n"
                               "    unsigned bits = thread * 0x9e3779b1u + salt * 0x7f4a7c15u;\n"
                               "    return (bits ^ bits >> 15) * 0x85ebca6bu * 0x1p-32;\n"
                               "}\n\n"
                               "extern \"C\" __global__ void " SUITE_KERNEL "(double *output)\n"
                               "{\n"
                               "    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;\n"
                               "    const double T = 1000.0 + 1500.0 * uniform(thread, 0);\n"
                               "    const double log_T = log(T), inverse_T = 1.0 / T;\n"
                               "    double total = 0.0, heat = 0.0, k, rate;\n";

/* Its concentration c, its Gibbs factor g and its production rate w. */
static void write_species(struct text *source, struct random *random, unsigned index)
{
    double constant = random_between(random, 0.5, 2), slope = random_between(random, 0, 1e-3);
    text_format(source, "    const double c%u = uniform(thread, %u), g%u = %.6e + %.6e * T;\n", index, index + 1, index,
                constant, slope);
    text_format(source, "    double w%u = 0.0;\n    total += c%u;\n", index, index);
}

/* a + b <=> c + d, or one time in eight a + b + M <=> c + M. */
static void write_reaction(struct text *source, struct random *random)
{
    uint32_t picks[4];
    random_distinct(random, SPECIES, picks, 4);
    uint32_t a = picks[0], b = picks[1], c = picks[2], d = picks[3];
    double log_factor = random_between(random, 0, 4);
    double exponent = random_between(random, -0.5, 0.5);
    double activation = random_between(random, 0, 8000);
    text_format(source, "    k = exp(%.9e + %.6e * log_T - %.6e * inverse_T);\n", log_factor, exponent, activation);
    if (random_below(random, 8)) {
        text_format(source, "    rate = k * (c%u * c%u - c%u * c%u * (g%u * g%u) / (g%u * g%u));\n", a, b, c, d, c, d,
                    a, b);
        text_format(source, "    w%u += rate;\n", d);
    } else {
        double efficiency = random_between(random, 0, 5);
        text_format(source, "    rate = k * (total + %.3f * c%u) * (c%u * c%u - c%u * g%u / (g%u * g%u));\n",
                    efficiency, d, a, b, c, c, a, b);
    }
    text_format(source, "    w%u += rate;\n    w%u -= rate;\n    w%u -= rate;\n", c, a, b);
}

void generate_kinetics(struct text *source, uint32_t size, uint64_t seed)
{
    struct random random = {seed};
    text_put(source, prologue);
    for (unsigned i = 0; i < SPECIES; i++)
        write_species(source, &random, i);
    for (uint32_t i = 0; i < size; i++)
        write_reaction(source, &random);
    for (unsigned i = 0; i < SPECIES; i++)
        text_format(source, "    heat += %.6e * w%u;\n", random_between(&random, -1, 1), i);
    text_put(source, "    output[thread] = heat;\n}\n");
}
