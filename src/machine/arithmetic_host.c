/* f32 and f64 rounded to nearest, on the host's FPU. Whatever the host might do differently from a GPU (a NaN,
 * flushing, a tie between zeros) goes to arithmetic_float instead. */
#include "machine/arithmetic_parts.h"

#include <tgmath.h>

/* Whether .ftz could matter. A result of the smallest normal size may have been rounded up from below it. */
static inline bool may_flush(const struct ir_opcode *opcode, const uint64_t *sources, float result)
{
    struct float_format format = format_of(IR_F32);
    for (unsigned i = 0; i + 1 < opcode->rule_count; i++)
        if (float_flush(format, sources[i]) != sources[i])
            return true;
    return result != 0 && float_magnitude(format, f32_bits(result)) <= float_smallest_normal(format);
}

#define HOST_FUNCTION(name, real, kind, flushes, expression)                                     \
    static void name(const struct ir_opcode *opcode, struct arithmetic_operands *operands)       \
    {                                                                                            \
        const uint64_t *sources = operands->values + 1;                                          \
        __attribute__((unused)) const real a = as_##kind(sources[0]), b = as_##kind(sources[1]), \
                                           c = as_##kind(sources[2]);                            \
        real result = (expression);                                                              \
        if (isnan(result) || (flushes))                                                          \
            arithmetic_float(opcode, operands);                                                  \
        else                                                                                     \
            operands->values[0] = kind##_bits(result);                                           \
    }

/* Columns: op, result. */
#define HOST_OPS(X)                         \
    X(ADD, a + b)                           \
    X(SUB, a - b)                           \
    X(MUL, (a * b))                         \
    X(MAD, fma(a, b, c))                    \
    X(FMA, fma(a, b, c))                    \
    X(DIV, a / b)                           \
    X(RCP, 1 / a)                           \
    X(SQRT, sqrt(a))                        \
    X(ABS, fabs(a))                         \
    X(NEG, -a)                              \
    X(MIN, (a < b) ? a : (b < a) ? b : NAN) \
    X(MAX, (a > b) ? a : (b > a) ? b : NAN)

#define AS_FUNCTIONS(op, expression)                                                                                  \
    HOST_FUNCTION(f32_##op, float, f32, ir_has(opcode, IR_MOD_FTZ) && may_flush(opcode, sources, result), expression) \
    HOST_FUNCTION(f64_##op, double, f64, false, expression)
HOST_OPS(AS_FUNCTIONS)

arithmetic_function *arithmetic_select_host_float(const struct ir_opcode *opcode)
{
    if ((opcode->type != IR_F32 && opcode->type != IR_F64) || rounding_of(opcode) != ROUND_NEAREST_EVEN ||
        ir_has(opcode, IR_MOD_SAT) || ir_has(opcode, IR_MOD_XORSIGN) ||
        (opcode->op == IR_OP_DIV && ir_has(opcode, IR_MOD_APPROX)))
        return NULL;
    switch (opcode->op) {
#define AS_CASE(op, expression) \
    case IR_OP_##op: return opcode->type == IR_F32 ? f32_##op : f64_##op;
        HOST_OPS(AS_CASE)
    default: return NULL;
    }
}
