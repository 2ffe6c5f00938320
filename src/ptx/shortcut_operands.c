/* The shortcut's operands, other than a register where one like it stood before. */
#include "ptx/shortcut.h"

#define HAS_ROOM(array, extra) ((array).capacity - (array).count >= (extra))

static inline const char *read_expected_register(const char *at, const struct place *place, uint32_t *index)
{
    const char *end = at + place->last_range->length;
    end += count_digits(end);
    return is_register_of(place->last_range, at, end, place->accepted, index) ? end : NULL;
}

/* Tries the range whose prefix is all that stands before the first digit. */
static const char *read_recent_register(struct parser *parser, const char *at, struct place *place, uint32_t *index)
{
    unsigned length = count_leading_truths(~bytes_between(load_bytes(at), '0', '9'));
    const struct recent_range *range = symbols_recent(&parser->symbols, load_cut_word(at, length, 0));
    const char *end = at + length + count_digits(at + length);
    if (!is_register_of(range, at, end, place->accepted, index))
        return NULL;
    place->last_range = range;
    return end;
}

static inline const char *read_numbered_register(struct parser *parser, const char *at, struct place *place,
                                                 uint32_t *index)
{
    const char *end = read_expected_register(at, place, index);
    return end ? end : read_recent_register(parser, at, place, index);
}

static const char *look_up_register(struct parser *parser, const char *at, uint32_t accepted, uint32_t *index)
{
    if (!is_class(*at, CHARACTER_START))
        return NULL;
    uint32_t number;
    struct span name = word_at(at);
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    if (!symbol || (symbol->kind != SYMBOL_REGISTER && symbol->kind != SYMBOL_RANGE) || symbol->vector != 1 ||
        !(accepted >> symbol->type & 1))
        return NULL;
    *index = symbol->index + number;
    return at + name.length;
}

const char *read_register(struct parser *parser, const char *at, struct place *place, uint32_t *index)
{
    const char *end = read_numbered_register(parser, at, place, index);
    return end ? end : look_up_register(parser, at, place->accepted, index);
}

/* Decimal or hexadecimal, and too short to overflow. */
static inline const char *read_magnitude(const char *at, uint64_t *value)
{
    if (at[0] == '0' && at[1] == 'x') {
        size_t count = read_hexadecimal(at + 2, value);
        return count > 0 && count < SCAN_BYTES ? at + 2 + count : NULL;
    }
    size_t count = count_digits(at);
    if (count == 0 || (count > 1 && at[0] == '0')) /* That is octal. */
        return NULL;
    at += count;
    uint32_t low, high = 0;
    read_decimal(at, MIN(count, 8), &low);
    if (count > 8)
        read_decimal(at - 8, count - 8, &high);
    *value = high * 100000000ULL + low;
    return at;
}

static inline const char *read_integer(const char *at, uint64_t *value)
{
    bool negative = *at == '-';
    uint64_t magnitude = 0;
    at = read_magnitude(at + negative, &magnitude);
    *value = negative ? -magnitude : magnitude;
    return at;
}

static inline struct ir_operand push_constant(struct parser *parser, struct constant constant)
{
    struct ir_operand operand = {IR_OPERAND_IMMEDIATE, 0, constant.type, POOL_COUNT(parser, constants)};
    parser->pools.constants.items[parser->pools.constants.count++] = constant.bits;
    return operand;
}

static const char *read_literal(struct parser *parser, const char *at, enum ir_type type, struct ir_operand *operand)
{
    struct constant constant = {0, IR_S64};
    if (at[0] == '0' && (at[1] == 'f' || at[1] == 'd')) {
        size_t digits = at[1] == 'f' ? 8 : 16;
        constant.type = at[1] == 'f' ? IR_F32 : IR_F64;
        at = read_hexadecimal(at + 2, &constant.bits) == digits ? at + 2 + digits : NULL;
    } else {
        at = read_integer(at, &constant.bits);
    }
    if (!at || !HAS_ROOM(parser->pools.constants, 1) || !constant_convert(&constant, type))
        return NULL;
    *operand = push_constant(parser, constant);
    return at;
}

static inline struct ir_operand *push_items(struct parser *parser, enum ir_operand_kind kind, uint16_t count,
                                            struct ir_operand *list)
{
    *list = (struct ir_operand){kind, 0, count, POOL_COUNT(parser, items)};
    parser->pools.items.count += count;
    return &POOL_AT(parser, items, list->index);
}

/* One that is plainly of the instruction's own space. Should the instruction go the general way after all, that would
 * record the same reference. */
static const char *read_variable(struct parser *parser, const char *at, const struct form *form, uint32_t *index)
{
    if (!is_class(*at, CHARACTER_START))
        return NULL;
    uint32_t number;
    struct span name = word_at(at);
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    if (!symbol || symbol->kind != SYMBOL_VARIABLE || span_is(name, "WARP_SZ"))
        return NULL;
    *index = symbol->index;
    const struct ir_opcode *opcode = &parser->module->opcodes.items[form->opcode];
    const struct ir_variable *variable = &parser->module->variables.items[*index];
    bool suits = variable->space == opcode->space && variable->storage != IR_STORAGE_OPAQUE &&
                 (opcode->op == IR_OP_LD || !parser->variable_states.items[*index].is_input);
    return suits && add_reference(parser, make_operand(IR_OPERAND_VARIABLE, *index)) ? at + name.length : NULL;
}

static const char *read_base(struct parser *parser, const char *at, const struct form *form, struct place *place,
                             struct ir_operand *base)
{
    const char *end = read_numbered_register(parser, at, place, &base->index);
    base->kind = IR_OPERAND_REGISTER;
    if (end)
        return end;
    if (!(end = read_variable(parser, at, form, &base->index)))
        return look_up_register(parser, at, place->accepted, &base->index);
    base->kind = IR_OPERAND_VARIABLE;
    return end;
}

static const char *read_address(struct parser *parser, const char *at, const struct form *form, struct place *place,
                                struct ir_operand *operand)
{
    if (*at != '[' || !HAS_ROOM(parser->pools.items, 2) || !HAS_ROOM(parser->pools.constants, 1))
        return NULL;
    struct ir_operand *parts = push_items(parser, IR_OPERAND_ADDRESS, 2, operand);
    parts[0] = (struct ir_operand){0};
    if (!(at = read_base(parser, at + 1, form, place, &parts[0])))
        return NULL;
    struct constant offset = {0, *at == '+' ? IR_S64 : IR_NONE};
    if ((*at == '+' && !(at = read_integer(at + 1, &offset.bits))) || *at != ']')
        return NULL;
    parts[1] = push_constant(parser, offset);
    return at + 1;
}

static const char *read_list(struct parser *parser, const char *at, struct place *element, uint16_t count,
                             struct ir_operand *operand)
{
    if (*at++ != '{' || !HAS_ROOM(parser->pools.items, count))
        return NULL;
    struct ir_operand *elements = push_items(parser, IR_OPERAND_LIST, count, operand);
    for (unsigned i = 0; i < count; i++) {
        elements[i] = make_operand(IR_OPERAND_REGISTER, 0);
        if ((i > 0 && !(at = read_comma(at))) || !(at = read_register(parser, at, element, &elements[i].index)))
            return NULL;
    }
    return *at == '}' ? at + 1 : NULL;
}

/* A label is its instruction's only operand, so the use is certain once the semicolon is seen. */
static const char *read_label(struct parser *parser, const char *at, struct ir_operand *operand)
{
    if (!is_class(*at, CHARACTER_START))
        return NULL;
    struct label_use use = {word_at(at), (uint32_t)(operand - parser->pools.operands.items), NULL};
    at += use.name.length;
    *operand = make_operand(IR_OPERAND_LABEL, 0);
    return *at == ';' && REGION_PUSH(parser->region, &parser->label_uses, use) ? at : NULL;
}

static const char *read_value(struct parser *parser, const char *at, struct form *form, struct place *place,
                              struct ir_operand *operand)
{
    if (is_class(*at, CHARACTER_START)) {
        *operand = make_operand(IR_OPERAND_REGISTER, 0);
        return read_register(parser, at, place, &operand->index);
    }
    if (*at != '{')
        return place->step == STEP_SOURCE ? read_literal(parser, at, place->type, operand) : NULL;
    /* Only one side of a mov may be a pair, and the second can tell. */
    bool may_be_pair = form->half.accepted && (place->position == 0 || operand[-1].kind != IR_OPERAND_LIST);
    return may_be_pair ? read_list(parser, at, &form->half, 2, operand) : NULL;
}

const char *read_operand(struct parser *parser, const char *at, struct form *form, struct place *place,
                         struct ir_operand *operand)
{
    if (place->step <= STEP_SOURCE)
        return read_value(parser, at, form, place, operand);
    struct place *inner = &form->inner[place->position];
    switch (place->step) {
    case STEP_LITERAL: return read_literal(parser, at, place->type, operand);
    case STEP_ADDRESS: return read_address(parser, at, form, inner, operand);
    case STEP_LIST: return read_list(parser, at, inner, form->vector, operand);
    case STEP_LABEL: return read_label(parser, at, operand);
    default: return NULL;
    }
}
