/* Instructions that compute registers from registers, a row at a time. */
#ifndef PTXLAB_EMULATOR_VALUES_H
#define PTXLAB_EMULATOR_VALUES_H

#include "emulator/state.h"
#include "machine/arithmetic_parts.h"

/* Sources and predicate inputs come in the instruction's order, with their signs and suffixes applied. Those that it
 * lacks are zero. Results need to be right only for `lanes`. */
struct values {
    uint32_t lanes;
    const uint32_t *low[MAX_SOURCES], *high[MAX_SOURCES];
    uint32_t inputs[MAX_INPUTS];
    uint32_t outputs[MAX_OUTPUTS];
    register_row result[2];
    register_row scratch[MAX_SOURCES][2];
};

/* False after a fault. */
bool emulator_gather(struct warp *warp, const struct op *op, uint32_t lanes, struct values *values);
void emulator_scatter(struct warp *warp, const struct op *op, const struct values *values);
/* Gathers, does the variant's arithmetic and scatters. */
op_handler emulator_run_value;
/* The arithmetic of the variant's PTX instruction, on the same sources. */
op_arithmetic emulator_as_ptx;

static inline uint64_t source_of(const struct values *values, unsigned index, unsigned lane)
{
    return (uint64_t)values->high[index][lane] << 32 | values->low[index][lane];
}

static inline void set_result(struct values *values, unsigned lane, uint64_t result)
{
    values->result[0][lane] = (uint32_t)result;
    values->result[1][lane] = (uint32_t)(result >> 32);
}

static inline uint64_t ptx_result(const struct variant *variant, uint64_t a, uint64_t b, uint64_t c)
{
    struct arithmetic_operands operands = {.values = {0, a, b, c}};
    variant->function(&variant->opcode, &operands);
    return operands.values[0];
}

/* Brings a predicate into a comparison, by its .AND, .OR or .XOR. */
static inline uint32_t combined(const struct variant *variant, uint32_t tests, uint32_t input)
{
    enum ir_modifier operation = variant->opcode.choice[IR_GROUP_OPERATION];
    return operation == IR_MOD_AND ? tests & input : operation == IR_MOD_OR ? tests | input : tests ^ input;
}

static inline void set_predicates(const struct variant *variant, struct values *values, uint32_t tests)
{
    values->outputs[0] = combined(variant, tests, values->inputs[0]);
    values->outputs[1] = combined(variant, ~tests, values->inputs[0]);
}

/* Clang 14 drops the arguments of a call that comes before the clones' definition, and ThreadSanitizer is not yet
 * running when one is chosen. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define ALSO_FOR(extension) __attribute__((target_clones(extension, "default")))
#else
#define ALSO_FOR(extension)
#endif

/* Begins the definition of an op_arithmetic whose loops gain from this x86 extension, where the host has it. GCC 12
 * warns falsely when the address of a function with clones is stored, hence the second function. */
#define FAST_ARITHMETIC(name, extension)                                                                \
    ALSO_FOR(extension) static void name##_cloned(const struct op *op, struct values *restrict values); \
    static void name(const struct op *op, struct values *values)                                        \
    {                                                                                                   \
        name##_cloned(op, values);                                                                      \
    }                                                                                                   \
    ALSO_FOR(extension) static void name##_cloned(const struct op *op, struct values *restrict values)

/* Runs the statements for every lane, in a loop that can be vectorised. a, b and c are the low words of the sources. */
#define EVERY_LANE(values, ...)                                                                         \
    do {                                                                                                \
        const uint32_t *row_a = (values)->low[0], *row_b = (values)->low[1], *row_c = (values)->low[2]; \
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {                                             \
            __attribute__((unused)) const uint32_t a = row_a[lane], b = row_b[lane], c = row_c[lane];   \
            __VA_ARGS__;                                                                                \
        }                                                                                               \
    } while (0)

/* Defines an op_arithmetic from an expression of a, b and c that is cheap enough to work out for every lane. */
#define ROW_ARITHMETIC(name, expression)                                      \
    static void name(const struct op *op, struct values *restrict values)     \
    {                                                                         \
        (void)op;                                                             \
        EVERY_LANE(values, values->result[0][lane] = (uint32_t)(expression)); \
    }

/* The same for a costly one, of 64-bit sources and `variant`. */
#define LANE_ARITHMETIC(name, expression)                                                                          \
    static void name(const struct op *op, struct values *values)                                                   \
    {                                                                                                              \
        const struct variant *variant = op->variant;                                                               \
        FOR_EACH_LANE (lane, values->lanes) {                                                                      \
            __attribute__((unused)) const uint64_t a = source_of(values, 0, lane), b = source_of(values, 1, lane), \
                                                   c = source_of(values, 2, lane);                                 \
            set_result(values, lane, expression);                                                                  \
        }                                                                                                          \
    }

#endif
