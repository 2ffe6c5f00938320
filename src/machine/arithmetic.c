/* Choosing an instruction's function, and what atomics leave in memory. */
#include "machine/arithmetic_parts.h"

arithmetic_function *arithmetic_select(const struct ir_opcode *opcode)
{
    if (!(opcode->properties & IR_VALUE))
        return NULL;
    arithmetic_function *function = arithmetic_select_compare(opcode);
    if (!function)
        function = arithmetic_select_convert(opcode);
    if (!function)
        function = arithmetic_select_bits(opcode);
    if (!function)
        function = ir_is_float(opcode->type) ? arithmetic_select_float(opcode) : arithmetic_select_integer(opcode);
    return function;
}

static uint64_t float_atomic(const struct ir_opcode *opcode, enum ir_space space, uint64_t old, uint64_t b)
{
    enum ir_modifier operation = opcode->choice[IR_GROUP_OPERATION];
    struct float_format format = format_of(opcode->type);
    if (operation != IR_MOD_ADD)
        return float_extremum(format, operation == IR_MOD_MAX, old, b);
    bool flush = opcode->type == IR_F32 && space != IR_SPACE_SHARED;
    struct real sum = real_add(real_from_float(format, flush ? float_flush(format, old) : old),
                               real_from_float(format, flush ? float_flush(format, b) : b), ROUND_NEAREST_EVEN);
    if (sum.kind == REAL_NAN)
        return float_nan_result(format, (const uint64_t[]){old, b}, 2);
    return float_result(sum, format, ROUND_NEAREST_EVEN, flush);
}

uint64_t arithmetic_atomic(const struct ir_opcode *opcode, enum ir_space space, uint64_t old, uint64_t b, uint64_t c)
{
    enum ir_type type = opcode->type;
    if (ir_is_float(type)) {
        uint64_t result = 0;
        for (unsigned i = 0; i < ir_types[type].elements; i++)
            result |= float_atomic(opcode, space, element(type, old, i), element(type, b, i)) << i * element_bits(type);
        return result;
    }
    switch (opcode->choice[IR_GROUP_OPERATION]) {
    case IR_MOD_ADD: return low_bits(old + b, ir_types[type].bits);
    case IR_MOD_INC: return old >= b ? 0 : old + 1;
    case IR_MOD_DEC: return old == 0 || old > b ? b : old - 1;
    case IR_MOD_MIN: return number(type, old) < number(type, b) ? old : b;
    case IR_MOD_MAX: return number(type, old) > number(type, b) ? old : b;
    case IR_MOD_AND: return old & b;
    case IR_MOD_OR: return old | b;
    case IR_MOD_XOR: return old ^ b;
    case IR_MOD_CAS: return old == b ? c : old;
    default: return b;
    }
}
