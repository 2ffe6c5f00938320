/* Integer arithmetic and carry chains. */
#include "base/numbers.h"
#include "machine/arithmetic_parts.h"

static uint64_t high_product(enum ir_type type, uint64_t a, uint64_t b)
{
    return (uint64_t)((uint128)number(type, a) * (uint128)number(type, b) >> ir_types[type].bits);
}

static uint64_t wide_product(enum ir_type type, uint64_t a, uint64_t b)
{
    return (uint64_t)number(type, a) * (uint64_t)number(type, b);
}

static uint64_t product_24(const struct ir_opcode *opcode, uint64_t a, uint64_t b)
{
    int128 product = number_in(opcode->type, a, 24) * number_in(opcode->type, b, 24);
    return (uint64_t)(ir_has(opcode, IR_MOD_HI) ? product >> 16 : product);
}

static uint64_t add_saturating(enum ir_type type, uint64_t a, uint64_t b)
{
    return saturate_integer(type, number(type, a) + number(type, b));
}

static int128 magnitude(int128 value)
{
    return value < 0 ? -value : value;
}

/* `a` has `count` equal parts, and each meets a byte of `b`. */
static uint64_t dot_product(const struct ir_opcode *opcode, unsigned count, uint64_t a, uint64_t b)
{
    unsigned width = 32 / count;
    int128 sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += number_in(opcode->type, a >> i * width, width) * number_in(opcode->source_type, b >> i * 8, 8);
    return (uint64_t)sum;
}

static uint64_t extremum_by_element(const struct ir_opcode *opcode, uint64_t a, uint64_t b)
{
    enum ir_type type = opcode->type;
    uint64_t result = 0;
    for (unsigned i = 0; i < ir_types[type].elements; i++) {
        int128 x = number(type, element(type, a, i)), y = number(type, element(type, b, i));
        int128 chosen = opcode->op == IR_OP_MIN ? MIN(x, y) : MAX(x, y);
        if (chosen > 0 || !ir_has(opcode, IR_MOD_RELU))
            result |= low_bits((uint64_t)chosen, element_bits(type)) << i * element_bits(type);
    }
    return result;
}

VALUE_FUNCTION(add, a + b)
VALUE_FUNCTION(add_halves, low_bits(a + b, 16) | ((a >> 16) + (b >> 16)) << 16)
VALUE_FUNCTION(add_sat, add_saturating(type, a, b))
VALUE_FUNCTION(subtract, a - b)
VALUE_FUNCTION(subtract_sat, saturate_integer(type, number(type, a) - number(type, b)))
VALUE_FUNCTION(multiply_low, (a * b))
VALUE_FUNCTION(multiply_high, high_product(type, a, b))
VALUE_FUNCTION(multiply_wide, wide_product(type, a, b))
VALUE_FUNCTION(multiply_24, product_24(opcode, a, b))
VALUE_FUNCTION(multiply_add_low, (a * b) + c)
VALUE_FUNCTION(multiply_add_high, high_product(type, a, b) + c)
VALUE_FUNCTION(multiply_add_high_sat, add_saturating(type, high_product(type, a, b), c))
VALUE_FUNCTION(multiply_add_wide, wide_product(type, a, b) + c)
VALUE_FUNCTION(multiply_add_24, product_24(opcode, a, b) + c)
VALUE_FUNCTION(multiply_add_24_sat, add_saturating(type, product_24(opcode, a, b), c))
VALUE_FUNCTION(add_distance, magnitude(number(type, a) - number(type, b)) + c)
/* The ISA leaves division by zero open; the hardware gives all ones. */
VALUE_FUNCTION(divide, b ? number(type, a) / number(type, b) : -1)
VALUE_FUNCTION(remainder_of, b ? number(type, a) % number(type, b) : -1)
VALUE_FUNCTION(absolute, magnitude(number(type, a)))
VALUE_FUNCTION(negate, -a)
VALUE_FUNCTION(minimum, number(type, a) < number(type, b) ? a : b)
VALUE_FUNCTION(maximum, number(type, a) > number(type, b) ? a : b)
VALUE_FUNCTION(extremum, extremum_by_element(opcode, a, b))
VALUE_FUNCTION(dot_4, dot_product(opcode, 4, a, b) + c)
VALUE_FUNCTION(dot_2, dot_product(opcode, 2, a, ir_has(opcode, IR_MOD_HI) ? b >> 16 : b) + c)

/* ---- Carry chains ---- */

static void add_chained(const struct ir_opcode *opcode, struct arithmetic_operands *operands, uint64_t a, uint64_t b,
                        bool first_carry)
{
    unsigned bits = ir_types[opcode->type].bits;
    bool carry = opcode->properties & IR_READS_CARRY ? operands->carry : first_carry;
    uint128 sum = (uint128)low_bits(a, bits) + low_bits(b, bits) + carry;
    operands->values[0] = low_bits((uint64_t)sum, bits);
    if (opcode->properties & IR_WRITES_CARRY)
        operands->carry = sum >> bits;
}

static void add_carry(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    add_chained(opcode, operands, operands->values[1], operands->values[2], false);
}

/* The hardware adds the complement, so its flag is set when there is no borrow, though the ISA words it the other way
 * round. Only a chain that mixes additions with subtractions can tell, and it must give native's bits. */
static void subtract_carry(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    add_chained(opcode, operands, operands->values[1], ~operands->values[2], true);
}

static void multiply_add_carry(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    uint64_t a = operands->values[1], b = operands->values[2];
    uint64_t half = ir_has(opcode, IR_MOD_HI) ? high_product(opcode->type, a, b) : a * b;
    add_chained(opcode, operands, half, operands->values[3], false);
}

arithmetic_function *arithmetic_select_integer(const struct ir_opcode *opcode)
{
    bool sat = ir_has(opcode, IR_MOD_SAT), carry = ir_has(opcode, IR_MOD_CC);
    bool high = ir_has(opcode, IR_MOD_HI), wide = ir_has(opcode, IR_MOD_WIDE);
    bool packed = ir_types[opcode->type].elements > 1, relu = ir_has(opcode, IR_MOD_RELU);
    switch (opcode->op) {
    case IR_OP_ADD: return carry ? add_carry : sat ? add_sat : packed ? add_halves : add;
    case IR_OP_SUB: return carry ? subtract_carry : sat ? subtract_sat : subtract;
    case IR_OP_MUL: return wide ? multiply_wide : high ? multiply_high : multiply_low;
    case IR_OP_MAD:
        if (carry || sat)
            return carry ? multiply_add_carry : multiply_add_high_sat;
        return wide ? multiply_add_wide : high ? multiply_add_high : multiply_add_low;
    case IR_OP_ADDC: return add_carry;
    case IR_OP_SUBC: return subtract_carry;
    case IR_OP_MADC: return multiply_add_carry;
    case IR_OP_MUL24: return multiply_24;
    case IR_OP_MAD24: return sat ? multiply_add_24_sat : multiply_add_24;
    case IR_OP_SAD: return add_distance;
    case IR_OP_DIV: return divide;
    case IR_OP_REM: return remainder_of;
    case IR_OP_ABS: return absolute;
    case IR_OP_NEG: return negate;
    case IR_OP_MIN: return packed || relu ? extremum : minimum;
    case IR_OP_MAX: return packed || relu ? extremum : maximum;
    case IR_OP_DP4A: return dot_4;
    case IR_OP_DP2A: return dot_2;
    default: return NULL;
    }
}
