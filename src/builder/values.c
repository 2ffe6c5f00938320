/* Operators, conversions and variables: what takes one instruction or a few. */
#include "builder/maths.h"

#include "formula/operators.h"

static ptxl_value compute_bits(ptxl_builder *b, const char *stem, const ptxl_value *sources, unsigned count)
{
    ptxl_type type = type_of(sources[0]);
    return builder_compute(b, builder_opcode(b, stem, builder_bits_type(type), IR_NONE), type, sources, count);
}

static ptxl_value refuse_operator(ptxl_builder *b, ptxl_op op, ptxl_type type, const char *operands)
{
    if (!operator_name(op))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%d is not a ptxl_op", (int)op);
    return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s does not take %s of type %s", operator_name(op), operands,
                          builder_type_name(type));
}

ptxl_value ptxl_build_unary(ptxl_builder *b, ptxl_op op, ptxl_value x)
{
    if (!builder_accepts(b, x, "an operator"))
        return (ptxl_value){0};
    ptxl_type type = type_of(x);
    if (type_is_float(type) && operator_is_unary(op))
        return maths_unary(b, op, x);
    if (op == PTXL_OP_NOT)
        return compute_bits(b, "not", &x, 1);
    if (op == PTXL_OP_NEG && type != PTXL_BOOL)
        return ptxl_build_binary(b, PTXL_OP_SUB, ptxl_build_bits(b, type, 0), x);
    if (op == PTXL_OP_SQUARE && type != PTXL_BOOL)
        return ptxl_build_binary(b, PTXL_OP_MUL, x, x);
    if (op == PTXL_OP_ABS && type_is_signed(type))
        return builder_typed(b, "abs", &x, 1);
    return refuse_operator(b, op, type, "one operand");
}

static ptxl_value compare(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    static const char *const stems[] = {"setp.lt", "setp.le", "setp.gt", "setp.ge", "setp.eq", "setp.ne"};
    const char *stem = op == PTXL_OP_NE && type_is_float(type_of(x)) ? "setp.neu" : stems[op - PTXL_OP_LT];
    return builder_compute(b, builder_opcode(b, stem, builder_ir_types[type_of(x)], IR_NONE), PTXL_BOOL, VALUES(x, y));
}

static ptxl_value integer_binary(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    /* ptxas leaves this to the compiler before it. */
    uint64_t divisor = kind_of(y) == VALUE_CONSTANT && !type_is_signed(type_of(y)) ? builder_constant_bits(b, y) : 0;
    if (op == PTXL_OP_DIV && __builtin_popcountll(divisor) == 1)
        return SHR(x, __builtin_ctzll(divisor));
    if (op == PTXL_OP_FMOD && __builtin_popcountll(divisor) == 1)
        return AND(x, ptxl_build_bits(b, type_of(x), divisor - 1));
    switch (op) {
    case PTXL_OP_ADD: return builder_typed(b, "add", VALUES(x, y));
    case PTXL_OP_SUB: return builder_typed(b, "sub", VALUES(x, y));
    case PTXL_OP_MUL: return builder_typed(b, "mul.lo", VALUES(x, y));
    case PTXL_OP_MUL_HIGH: return builder_typed(b, "mul.hi", VALUES(x, y));
    case PTXL_OP_DIV: return builder_typed(b, "div", VALUES(x, y));
    case PTXL_OP_FMOD: return builder_typed(b, "rem", VALUES(x, y));
    case PTXL_OP_MIN: return builder_typed(b, "min", VALUES(x, y));
    case PTXL_OP_MAX: return builder_typed(b, "max", VALUES(x, y));
    case PTXL_OP_SHIFT_LEFT: return compute_bits(b, "shl", VALUES(x, y));
    case PTXL_OP_SHIFT_RIGHT: return builder_typed(b, "shr", VALUES(x, y));
    default: return refuse_operator(b, op, type_of(x), "two operands");
    }
}

ptxl_value ptxl_build_binary(ptxl_builder *b, ptxl_op op, ptxl_value x, ptxl_value y)
{
    ptxl_type type = type_of(x), second = type;
    if (op == PTXL_OP_SHIFT_LEFT || op == PTXL_OP_SHIFT_RIGHT)
        second = type_of(y) == PTXL_S32 ? PTXL_S32 : PTXL_U32;
    const char *name = operator_name(op);
    name = name ? name : "an operator";
    if (!builder_accepts(b, x, name) || !builder_accepts_as(b, y, second, name))
        return (ptxl_value){0};
    if (operator_is_comparison(op) && type != PTXL_BOOL)
        return compare(b, op, x, y);
    if (type_is_float(type))
        return operator_is_binary(op) ? maths_binary(b, op, x, y) : refuse_operator(b, op, type, "two operands");
    if (op == PTXL_OP_AND || op == PTXL_OP_OR || op == PTXL_OP_XOR)
        return compute_bits(b, op == PTXL_OP_AND ? "and" : op == PTXL_OP_OR ? "or" : "xor", VALUES(x, y));
    return type == PTXL_BOOL ? refuse_operator(b, op, type, "two operands") : integer_binary(b, op, x, y);
}

ptxl_value ptxl_build_fma(ptxl_builder *b, ptxl_value x, ptxl_value y, ptxl_value z)
{
    ptxl_type type = type_of(x);
    if (!builder_accepts(b, x, "fma") || !builder_accepts_as(b, y, type, "fma") ||
        !builder_accepts_as(b, z, type, "fma"))
        return (ptxl_value){0};
    if (type == PTXL_BOOL)
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "fma does not take operands of type bool");
    return builder_typed(b, type_is_float(type) ? "fma.rn" : "mad.lo", VALUES(x, y, z));
}

ptxl_value ptxl_build_select(ptxl_builder *b, ptxl_value condition, ptxl_value x, ptxl_value y)
{
    if (!builder_accepts_as(b, condition, PTXL_BOOL, "select") || !builder_accepts(b, x, "select") ||
        !builder_accepts_as(b, y, type_of(x), "select"))
        return (ptxl_value){0};
    if (type_of(x) == PTXL_BOOL)
        return OR(AND(condition, x), AND(NOT(condition), y));
    return builder_typed(b, "selp", VALUES(x, y, condition));
}

ptxl_value ptxl_build_convert(ptxl_builder *b, ptxl_type type, ptxl_value x)
{
    if (!builder_accepts(b, x, "convert") || !builder_accepts_type(b, type, "convert"))
        return (ptxl_value){0};
    ptxl_type from = type_of(x);
    if (from == type)
        return kind_of(x) == VALUE_VARIABLE ? builder_typed(b, "mov", &x, 1) : x;
    if (type == PTXL_BOOL)
        return NE(x, 0);
    if (from == PTXL_BOOL)
        return SELECT(x, ptxl_build_number(b, type, 1), 0);
    const char *stem = "cvt";
    if (type_is_float(type) && !(type == PTXL_F64 && from == PTXL_F32))
        stem = "cvt.rn";
    else if (type_is_float(from) && !type_is_float(type))
        stem = "cvt.rzi";
    return builder_compute(b, builder_opcode(b, stem, builder_ir_types[type], builder_ir_types[from]), type, &x, 1);
}

ptxl_value ptxl_build_reinterpret(ptxl_builder *b, ptxl_type type, ptxl_value x)
{
    if (!builder_accepts(b, x, "reinterpret") || !builder_accepts_type(b, type, "reinterpret"))
        return (ptxl_value){0};
    if (builder_bits_type(type) != builder_bits_type(type_of(x)))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s cannot be reinterpreted as %s, which has another size",
                              builder_type_name(type_of(x)), builder_type_name(type));
    if (kind_of(x) == VALUE_CONSTANT)
        return ptxl_build_bits(b, type, builder_constant_bits(b, x));
    return builder_compute(b, builder_opcode(b, "mov", builder_bits_type(type), IR_NONE), type, &x, 1);
}

void builder_assign_if(ptxl_builder *b, struct guard guard, ptxl_value variable, ptxl_value value)
{
    if (!builder_accepts(b, variable, "assign") || !builder_accepts_as(b, value, type_of(variable), "assign"))
        return;
    if (kind_of(variable) != VALUE_VARIABLE)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "only a variable can be assigned to");
    builder_emit(b, builder_opcode(b, "mov", builder_ir_types[type_of(value)], IR_NONE), guard,
                 (struct ir_operand[]){builder_operand(variable), builder_operand(value)}, 2);
}

void ptxl_build_assign(ptxl_builder *b, ptxl_value variable, ptxl_value value)
{
    builder_assign_if(b, (struct guard){0}, variable, value);
}

ptxl_value ptxl_build_variable(ptxl_builder *b, ptxl_value initial)
{
    if (!builder_accepts(b, initial, "a variable"))
        return (ptxl_value){0};
    ptxl_value variable = builder_register(b, type_of(initial), VALUE_VARIABLE);
    ptxl_build_assign(b, variable, initial);
    return variable;
}

ptxl_value ptxl_build_place(ptxl_builder *b, ptxl_place place, unsigned axis)
{
    static const uint32_t specials[] = {[PTXL_PLACE_THREAD] = IR_SPECIAL_TID_X,
                                        [PTXL_PLACE_BLOCK] = IR_SPECIAL_CTAID_X,
                                        [PTXL_PLACE_BLOCK_SIZE] = IR_SPECIAL_NTID_X,
                                        [PTXL_PLACE_GRID_SIZE] = IR_SPECIAL_NCTAID_X};
    if (!b)
        return (ptxl_value){0};
    if ((unsigned)place > PTXL_PLACE_GRID_SIZE || axis > 2)
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "there is no place %d along axis %u", (int)place, axis);
    if (place == PTXL_PLACE_GLOBAL_THREAD)
        return FMA(ptxl_build_place(b, PTXL_PLACE_BLOCK, axis), ptxl_build_place(b, PTXL_PLACE_BLOCK_SIZE, axis),
                   ptxl_build_place(b, PTXL_PLACE_THREAD, axis));
    return builder_move(b, PTXL_U32, (struct ir_operand){.kind = IR_OPERAND_SPECIAL, .index = specials[place] + axis});
}

ptxl_value builder_move(ptxl_builder *b, ptxl_type type, struct ir_operand source)
{
    ptxl_value value = builder_register(b, type, VALUE_RESULT);
    builder_emit(b, builder_opcode(b, "mov", builder_ir_types[type], IR_NONE), (struct guard){0},
                 (struct ir_operand[]){builder_operand(value), source}, 2);
    return b->mistake.status ? (ptxl_value){0} : value;
}

/* ---- Any instruction ---- */

/* The type of a register that suits the rule, or TYPE_COUNT. */
static ptxl_type type_for(struct ir_operand_rule rule)
{
    for (ptxl_type type = 0; type <= PTXL_BOOL; type++)
        if (builder_ir_types[type] == rule.type)
            return type;
    return ir_types[rule.type].bits == 32   ? PTXL_U32
           : ir_types[rule.type].bits == 64 ? PTXL_U64
                                            : (ptxl_type)TYPE_COUNT;
}

/* As in PTX, signs are free, and a float may stand for bits. */
static ptxl_value fit_source(ptxl_builder *b, const char *mnemonic, struct ir_operand_rule rule, ptxl_value source)
{
    ptxl_type wanted = type_for(rule), given = type_of(source);
    bool is_loose =
        ir_types[rule.type].type_class == IR_CLASS_BITS || (!type_is_float(wanted) && !type_is_float(given));
    if (!builder_accepts(b, source, mnemonic))
        return source;
    if (is_loose && given != wanted && builder_bits_type(given) == builder_bits_type(wanted))
        source = ptxl_build_reinterpret(b, wanted, source);
    if (builder_accepts_as(b, source, wanted, mnemonic) && rule.role == IR_ROLE_CONSTANT &&
        kind_of(source) != VALUE_CONSTANT)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s needs a constant where it was given a computed value", mnemonic);
    return source;
}

static bool is_plain(const struct ir_opcode *opcode)
{
    bool plain = !(opcode->properties & (IR_NATIVE_ONLY | IR_UNSYNCED | IR_NOT_INTERPRETED)) &&
                 opcode->op != IR_OP_CALL && opcode->vector == 1;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        struct ir_operand_rule rule = opcode->rules[i];
        bool is_packed = ir_is_float(rule.type) && !type_is_float(type_for(rule));
        plain &= rule.flags & IR_RULE_OPTIONAL ||
                 (rule.role <= IR_ROLE_CONSTANT && type_for(rule) <= PTXL_BOOL && !is_packed);
    }
    return plain;
}

ptxl_value ptxl_build_instruction(ptxl_builder *b, const char *mnemonic, const ptxl_value *sources, size_t count)
{
    if (!b)
        return (ptxl_value){0};
    if (!mnemonic || (count && !sources))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s was given NULL", __func__);
    uint16_t number = builder_opcode_named(b, mnemonic);
    if (b->mistake.status)
        return (ptxl_value){0};
    struct ir_opcode opcode = b->opcodes.items[number];
    if (!is_plain(&opcode))
        return builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s has operands that are not a builder's values", mnemonic);
    struct ir_operand operands[IR_MAX_OPERANDS];
    ptxl_value result = {0};
    unsigned filled = 0, taken = 0;
    for (const struct ir_operand_rule *rule = opcode.rules; rule < opcode.rules + opcode.rule_count; rule++) {
        if (rule->flags & IR_RULE_OPTIONAL)
            continue;
        ptxl_value value = {0};
        if (rule->role == IR_ROLE_DESTINATION)
            value = builder_register(b, type_for(*rule), VALUE_RESULT);
        else if (taken++ < count)
            value = fit_source(b, mnemonic, *rule, sources[taken - 1]);
        if (rule->role == IR_ROLE_DESTINATION && !result.id)
            result = value;
        operands[filled++] = builder_operand(value);
    }
    if (taken != count)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "%s takes %u sources, not %zu", mnemonic, taken, count);
    builder_emit(b, number, (struct guard){0}, operands, filled);
    return b->mistake.status ? (ptxl_value){0} : result;
}
