/* MUFU, the approximate functions. */
#include "base/numbers.h"
#include "emulator/values.h"

#include <math.h>

/* The high word of an f64. */
static const struct float_format upper_word = {11, 20, false};

static double exact(enum ir_op op, double x)
{
    switch (op) {
    case IR_OP_RCP: return 1 / x;
    case IR_OP_RSQRT: return 1 / sqrt(x);
    case IR_OP_SQRT: return sqrt(x);
    case IR_OP_SIN: return x == 0 ? x : sin(2 * M_PI * remainder(x, 1)); /* These two take turns, not radians. */
    case IR_OP_COS: return cos(2 * M_PI * remainder(x, 1));
    case IR_OP_LG2: return log2(x);
    case IR_OP_EX2: return exp2(x);
    default: return tanh(x);
    }
}

static uint64_t approximation(const struct variant *variant, uint64_t a)
{
    const struct ir_opcode *opcode = &variant->opcode;
    struct float_format format = opcode->type == IR_F64 ? upper_word : format_of(opcode->type),
                        wide = format_of(IR_F64);
    bool flush = opcode->type != IR_F16 && opcode->op != IR_OP_TANH;
    a = low_bits(a, MIN(ir_types[opcode->type].bits, 32));
    struct real x = real_from_float(format, flush ? float_flush(format, a) : a);
    double y = exact(opcode->op, as_f64(real_to_float(x, wide, ROUND_NEAREST_EVEN)));
    return float_result(real_from_float(wide, f64_bits(y)), format,
                        opcode->type == IR_F64 ? ROUND_TOWARD_ZERO : ROUND_NEAREST_EVEN, flush);
}

LANE_ARITHMETIC(approximate, approximation(variant, a))

static REFINER(as_function)
{
    static const struct {
        const char *name;
        enum ir_op op;
        bool upper_word;
    } functions[] = {
        {"RCP", IR_OP_RCP, false},     {"RSQ", IR_OP_RSQRT, false}, {"SQRT", IR_OP_SQRT, false},
        {"SIN", IR_OP_SIN, false},     {"COS", IR_OP_COS, false},   {"LG2", IR_OP_LG2, false},
        {"EX2", IR_OP_EX2, false},     {"TANH", IR_OP_TANH, false}, {"RCP64H", IR_OP_RCP, true},
        {"RSQ64H", IR_OP_RSQRT, true},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (sass_has_modifier(instruction, functions[i].name)) {
            variant->opcode.op = functions[i].op;
            variant->opcode.type = functions[i].upper_word ? IR_F64 : variant->opcode.type;
        }
    }
    return true;
}

const struct mnemonic emulator_functions[] = {
    {"MUFU", emulator_run_value, approximate, IR_OP_RCP, IR_F32, NULL, as_function},
    {0},
};
