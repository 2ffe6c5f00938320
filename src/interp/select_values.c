/* Arithmetic, logic, comparisons, conversions and moves. */
#include "interp/select_operands.h"

/* Appends the words of the instruction's sources, from operand `first` on, until the step has them all. */
static void read_sources(struct selector *selector, unsigned first, value *operands)
{
    const struct step_info *info = &step_infos[selector->step];
    value *next = operands + info->results;
    for (unsigned source = 0; source < info->sources; source++) {
        struct ir_operand operand = selector->operands[first + source];
        if (selector->opcode->rules[first + source].type == IR_PRED) {
            *next++ = read_predicate(selector, operand);
            continue;
        }
        struct pair words = read_operand(selector, operand);
        *next++ = words.low;
        if (info->wide >> source & 1)
            *next++ = words.high;
    }
}

void select_plain(struct selector *selector)
{
    const struct step_info *info = &step_infos[selector->step];
    value operands[STEP_MAX_WORDS] = {0};
    read_sources(selector, 1, operands);
    for (unsigned half = 0; half < info->results; half++)
        operands[half] = result_word(selector, selector->operands[0], half);
    struct draft draft = {.step = selector->step};
    resolve_sources(selector, &draft, operands, info->results, info->words);
    if (selector->opcode->op == IR_OP_SUB)
        subtract_as_add(&draft, info->results);
    append_draft(selector, &draft, info->results, info->words);
    if (info->results == 1 && selector->opcode->op == IR_OP_CVT)
        extend_result(selector, selector->operands[0], operands[0], selector->opcode->type);
}

static void emit_logic(struct selector *selector, unsigned step, value to, value a, value b)
{
    if (resolve(selector, a) & LITERAL) {
        value first = a;
        a = b;
        b = first;
    }
    value known = resolve(selector, b), identity = literal(step == STEP_AND_B32 ? UINT32_MAX : 0);
    if (known == identity)
        emit_copy(selector, to, a);
    else if (step == STEP_AND_B32 && (known == literal(0) || resolve(selector, a) == literal(0)))
        emit_copy(selector, to, literal(0));
    else
        EMIT(selector, step, to, a, b);
}

static struct pair read_logic_source(struct selector *selector, unsigned index)
{
    if (selector->opcode->type == IR_PRED)
        return (struct pair){read_predicate(selector, selector->operands[index]), literal(0)};
    return read_operand(selector, selector->operands[index]);
}

/* A word at a time, so that halves which are constant or unused cost nothing. */
void select_logic(struct selector *selector)
{
    enum ir_type type = selector->opcode->type;
    bool is_not = selector->opcode->op == IR_OP_NOT;
    value ones = literal(type == IR_PRED ? 1 : UINT32_MAX);
    struct pair a = read_logic_source(selector, 1);
    struct pair b = is_not ? (struct pair){ones, ones} : read_logic_source(selector, 2);
    unsigned step = is_not ? STEP_XOR_B32 : selector->step;
    emit_logic(selector, step, result_word(selector, selector->operands[0], 0), a.low, b.low);
    if (ir_types[type].bits == 64)
        emit_logic(selector, step, result_word(selector, selector->operands[0], 1), a.high, b.high);
}

static void select_shift_right(struct selector *selector)
{
    struct ir_operand count = selector->operands[2];
    uint64_t bits = count.kind == IR_OPERAND_IMMEDIATE ? selector->function->constants.items[count.index] : 0;
    if (bits < 32) {
        select_plain(selector);
        return;
    }
    value high = read_operand(selector, selector->operands[1]).high;
    EMIT(selector, STEP_SHR_U32, result_word(selector, selector->operands[0], 0), high, literal(bits - 32));
    emit_copy(selector, result_word(selector, selector->operands[0], 1), literal(0));
}

/* Applies the instruction's boolean operation, if it has one, with its last operand. */
static value combine(struct selector *selector, value truth)
{
    enum ir_modifier operation = selector->opcode->choice[IR_GROUP_OPERATION];
    if (operation == IR_MOD_NONE)
        return truth;
    unsigned step = operation == IR_MOD_AND ? STEP_AND_B32 : operation == IR_MOD_OR ? STEP_OR_B32 : STEP_XOR_B32;
    return compute(selector, step, truth,
                   read_predicate(selector, selector->operands[selector->opcode->rule_count - 1]));
}

/* The comparison of each element into temporaries. A scalar's second truth is the negation of its first. */
static struct pair compare(struct selector *selector, unsigned first_source)
{
    value operands[STEP_MAX_WORDS];
    bool is_packed = step_infos[selector->step].results == 2;
    operands[0] = temporary(selector);
    operands[1] = temporary(selector);
    read_sources(selector, first_source, operands);
    emit(selector, selector->step, operands);
    value second = is_packed ? operands[1] : compute(selector, STEP_XOR_B32, operands[0], literal(1));
    value first = combine(selector, operands[0]);
    return (struct pair){first, combine(selector, second)};
}

void select_setp(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    bool has_pair = opcode->rules[1].flags & IR_RULE_PAIRED;
    bool wants_second = has_pair && selector->operands[1].kind != IR_OPERAND_NONE;
    if (!wants_second && !opcode->choice[IR_GROUP_OPERATION] && step_infos[selector->step].results == 1) {
        value operands[STEP_MAX_WORDS];
        read_sources(selector, 1 + has_pair, operands);
        operands[0] = result_word(selector, selector->operands[0], 0);
        emit(selector, selector->step, operands);
        return;
    }
    struct pair truths = compare(selector, 1 + has_pair);
    emit_copy(selector, result_word(selector, selector->operands[0], 0), truths.low);
    if (wants_second)
        emit_copy(selector, result_word(selector, selector->operands[1], 0), truths.high);
}

static void select_set(struct selector *selector)
{
    static const uint32_t ones[IR_TYPE_COUNT] = {
        [IR_F32] = 0x3f800000, [IR_F16] = 0x3c00, [IR_F16X2] = 0x3c00, [IR_BF16] = 0x3f80, [IR_BF16X2] = 0x3f80};
    uint32_t truth = ones[selector->opcode->type] ? ones[selector->opcode->type] : UINT32_MAX;
    struct pair truths = compare(selector, 1);
    value to = result_word(selector, selector->operands[0], 0);
    if (step_infos[selector->step].results == 1) {
        EMIT(selector, STEP_SELP_B32, to, literal(truth), literal(0), truths.low);
        return;
    }
    value low = temporary(selector), high = temporary(selector);
    EMIT(selector, STEP_SELP_B32, low, literal(truth & 0xffff), literal(0), truths.low);
    EMIT(selector, STEP_SELP_B32, high, literal(truth << 16), literal(0), truths.high);
    EMIT(selector, STEP_OR_B32, to, low, high);
}

static void select_lop3(struct selector *selector)
{
    bool has_predicate = selector->opcode->choice[IR_GROUP_OPERATION];
    value operands[5];
    for (unsigned i = 1; i < 5; i++)
        operands[i] = read_operand(selector, selector->operands[i + has_predicate]).low;
    operands[0] = result_word(selector, selector->operands[0], 0);
    emit(selector, STEP_LOP3, operands);
    if (has_predicate) {
        value truth = combine(selector, compute(selector, STEP_SETP_NE_U32, operands[0], literal(0)));
        emit_copy(selector, result_word(selector, selector->operands[1], 0), truth);
    }
}

/* Between integers, with no saturation: extend by the source's type, cut to the result's, extend to the register. */
static void select_resize(struct selector *selector)
{
    enum ir_type to = selector->opcode->type, from = selector->opcode->source_type;
    struct ir_operand destination = selector->operands[0];
    struct pair source = read_operand(selector, selector->operands[1]);
    unsigned to_bits = ir_types[to].bits, from_bits = ir_types[from].bits;
    if (to_bits == 64 && from_bits == 64) {
        write_operand(selector, destination, source);
        return;
    }
    bool widens = to_bits > from_bits, fills = to_bits < 32 && register_bits(selector, destination) > to_bits;
    value low = result_word(selector, destination, 0);
    if (widens && fills) {
        value widened = temporary(selector);
        emit_field(selector, widened, source.low, 0, from);
        source.low = widened;
    }
    emit_field(selector, low, source.low, 0, fills ? to : widens ? from : IR_B32);
    extend_result(selector, destination, low, to_bits == 64 ? from : to);
}

select_family *choose_value_family(const struct ir_opcode *opcode, unsigned step)
{
    switch (opcode->op) {
    case IR_OP_AND:
    case IR_OP_OR:
    case IR_OP_XOR:
    case IR_OP_NOT: return select_logic;
    case IR_OP_SHR: return step == STEP_SHR_U64 ? select_shift_right : select_plain;
    case IR_OP_SETP: return select_setp;
    case IR_OP_SET: return select_set;
    case IR_OP_LOP3: return select_lop3;
    default: return step == STEP_COUNT ? select_resize : select_plain;
    }
}

static void select_unpack(struct selector *selector, struct ir_operand list, const value *words)
{
    unsigned bits = ir_types[selector->opcode->type].bits / list.count;
    for (unsigned i = 0; i < list.count; i++) {
        struct ir_operand element = ir_element(selector->function, list, i);
        unsigned word = i * bits / 32 % 4;
        if (i * bits % 32 == 0)
            write_operand(selector, element, (struct pair){words[word], words[word | 1]});
        else
            EMIT(selector, STEP_SHR_U32, result_word(selector, element, 0), words[word], literal(i * bits % 32));
    }
}

void select_move(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    struct ir_operand to = selector->operands[0], from = selector->operands[1];
    if (opcode->vector > 1) {
        selector->staging = true;
        for (unsigned i = 0; i < opcode->vector; i++)
            write_operand(selector, ir_element(selector->function, to, i),
                          read_operand(selector, ir_element(selector->function, from, i)));
        return;
    }
    value words[4] = {literal(0), literal(0), literal(0), literal(0)};
    if (from.kind == IR_OPERAND_LIST) {
        pack_elements(selector, from, from.count, ir_types[opcode->type].bits / from.count, words);
    } else if (opcode->type == IR_B128) {
        read_quad(selector, from, words);
    } else {
        struct pair source = read_logic_source(selector, 1);
        words[0] = source.low;
        words[1] = source.high;
    }
    if (to.kind == IR_OPERAND_LIST) {
        selector->staging |= from.kind == IR_OPERAND_LIST;
        select_unpack(selector, to, words);
    } else if (opcode->type == IR_B128) {
        write_quad(selector, to, words);
    } else {
        write_operand(selector, to, (struct pair){words[0], words[1]});
    }
}
