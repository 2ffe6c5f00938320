/* Logic, shifts and bit fields. */
#include "base/numbers.h"
#include "machine/arithmetic_parts.h"

/* Both take any count, as PTX's shifts do. */
static uint64_t shifted_left(uint64_t value, uint64_t count)
{
    return count < 64 ? value << count : 0;
}

static uint64_t shifted_right(enum ir_type type, uint64_t value, uint64_t count)
{
    return (uint64_t)(number(type, value) >> MIN(count, 64));
}

static uint64_t ones(uint64_t count)
{
    return shifted_left(1, count) - 1;
}

/* A count for a 32-bit word, under .clamp or .wrap. */
static unsigned word_count(const struct ir_opcode *opcode, uint64_t count)
{
    return (unsigned)(ir_has(opcode, IR_MOD_CLAMP) ? MIN(count, 32) : count % 32);
}

/* The ISA confines a field's position and length to a byte. Past that, only 32-bit hardware drops the upper bits. */
static uint64_t field_count(enum ir_type type, uint64_t count)
{
    return ir_types[type].bits == 32 ? count & 0xff : count;
}

static uint64_t extend_low(enum ir_type type, uint64_t value, uint64_t count)
{
    return count ? (uint64_t)number_in(type, value, (unsigned)MIN(count, 64)) : 0;
}

static uint64_t field_inserted(uint64_t field, uint64_t into, uint64_t position, uint64_t length)
{
    uint64_t mask = shifted_left(ones(length), position);
    return (into & ~mask) | (shifted_left(field, position) & mask);
}

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t highest_non_sign_bit(const struct ir_opcode *opcode, uint64_t a)
{
    int128 value = number(opcode->type, a);
    unsigned count = significant_bits((uint64_t)(value < 0 ? ~value : value));
    return count && ir_has(opcode, IR_MOD_SHIFTAMT) ? ir_types[opcode->type].bits - count : count - 1;
}

static uint64_t nth_set_bit(uint64_t mask, uint64_t base, int64_t offset)
{
    if (offset == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int64_t step = offset > 0 ? 1 : -1;
    for (int64_t position = (int64_t)base; position >= 0 && position < 32; position += step) {
        if (mask >> position & 1)
            offset -= step;
        if (offset == 0)
            return (uint64_t)position;
    }
    return UINT32_MAX;
}

static uint64_t mirrored(uint64_t value)
{
    value = __builtin_bswap64(value);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    return (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
}

/* Each of prmt's modes stands for four plain selectors. */
static uint64_t permute_selector(const struct ir_opcode *opcode, uint64_t c)
{
    static const uint16_t selectors[][4] = {
        [IR_MOD_F4E] = {0x3210, 0x4321, 0x5432, 0x6543}, [IR_MOD_B4E] = {0x5670, 0x6701, 0x7012, 0x0123},
        [IR_MOD_RC8] = {0x0000, 0x1111, 0x2222, 0x3333}, [IR_MOD_ECL] = {0x3210, 0x3211, 0x3222, 0x3333},
        [IR_MOD_ECR] = {0x0000, 0x1110, 0x2210, 0x3210}, [IR_MOD_RC16] = {0x1010, 0x3232, 0x1010, 0x3232},
    };
    enum ir_modifier mode = opcode->choice[IR_GROUP_MODE];
    return mode == IR_MOD_NONE ? c : selectors[mode][c % 4];
}

static uint64_t permuted(uint64_t bytes, uint64_t selector)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = bytes >> selector % 8 * 8 & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
    }
    return result;
}

/* `sources` holds a, b, c and the table. */
static uint64_t looked_up(const uint64_t *sources)
{
    uint64_t a = sources[0], b = sources[1], c = sources[2], result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (sources[3] >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return low_bits(result, 32);
}

VALUE_FUNCTION(bitwise_and, (a & b))
VALUE_FUNCTION(bitwise_or, a | b)
VALUE_FUNCTION(bitwise_xor, a ^ b)
VALUE_FUNCTION(bitwise_not, ~a)
VALUE_FUNCTION(logical_not, !a)
VALUE_FUNCTION(look_up, looked_up(operands->values + 1))
VALUE_FUNCTION(shift_left, shifted_left(a, b))
VALUE_FUNCTION(shift_right, shifted_right(type, a, b))
VALUE_FUNCTION(funnel_left, (b << 32 | a) << word_count(opcode, c) >> 32)
VALUE_FUNCTION(funnel_right, (b << 32 | a) >> word_count(opcode, c))
VALUE_FUNCTION(permute, permuted(b << 32 | a, permute_selector(opcode, c)))
VALUE_FUNCTION(count_ones, __builtin_popcountll(a))
VALUE_FUNCTION(count_leading_zeros, ir_types[type].bits - significant_bits(a))
VALUE_FUNCTION(find_highest, highest_non_sign_bit(opcode, a))
VALUE_FUNCTION(find_nth, nth_set_bit(a, b, sign_extend(c, 32)))
VALUE_FUNCTION(mirror, mirrored(a) >> (64 - ir_types[type].bits))
VALUE_FUNCTION(extract_field, extend_low(type, shifted_right(type, a, field_count(type, b)), field_count(type, c)))
VALUE_FUNCTION(insert_field, field_inserted(a, b, field_count(type, c), field_count(type, operands->values[4])))
VALUE_FUNCTION(extend, extend_low(type, a, word_count(opcode, b)))
VALUE_FUNCTION(make_mask, ones(word_count(opcode, b)) << word_count(opcode, a))

static void look_up_and_test(const struct ir_opcode *opcode, struct arithmetic_operands *operands)
{
    uint64_t *values = operands->values;
    values[0] = looked_up(values + 2);
    values[1] = ir_has(opcode, IR_MOD_AND) ? values[0] && values[6] : values[0] || values[6];
}

arithmetic_function *arithmetic_select_bits(const struct ir_opcode *opcode)
{
    switch (opcode->op) {
    case IR_OP_AND: return bitwise_and;
    case IR_OP_OR: return bitwise_or;
    case IR_OP_XOR: return bitwise_xor;
    case IR_OP_NOT: return bitwise_not;
    case IR_OP_CNOT: return logical_not;
    case IR_OP_LOP3: return opcode->choice[IR_GROUP_OPERATION] ? look_up_and_test : look_up;
    case IR_OP_SHL: return shift_left;
    case IR_OP_SHR: return shift_right;
    case IR_OP_SHF: return ir_has(opcode, IR_MOD_L) ? funnel_left : funnel_right;
    case IR_OP_PRMT: return permute;
    case IR_OP_POPC: return count_ones;
    case IR_OP_CLZ: return count_leading_zeros;
    case IR_OP_BFIND: return find_highest;
    case IR_OP_FNS: return find_nth;
    case IR_OP_BREV: return mirror;
    case IR_OP_BFE: return extract_field;
    case IR_OP_BFI: return insert_field;
    case IR_OP_SZEXT: return extend;
    case IR_OP_BMSK: return make_mask;
    default: return NULL;
    }
}
