/* The instructions that make up nearly all generated code, read a word at a time: a known mnemonic, scalar registers
 * of the right types and plain literals. Anything else, wrong or merely unusual, is left untouched for instruction.c,
 * which gives the same IR for all that this file takes. Each reader gives the end of what it took, or NULL. */
#include "ptx/parser.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte of the text is a word's lowest");

/* No reader looks further than this past the place where it last checked the distance to the end. */
enum { MARGIN = 96, MOST_ITEMS = IR_MAX_OPERANDS * 8 };

#define EACH_BYTE(value) (0x0101010101010101ULL * (value))

static inline uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* These set the top bit of the bytes that they name. Only the lowest bit that is set can be trusted. */
static inline uint64_t bytes_below(uint64_t word, uint8_t bound)
{
    return (word - EACH_BYTE(bound)) & ~word & EACH_BYTE(0x80);
}

static inline uint64_t digit_bytes(uint64_t word)
{
    return bytes_below(word ^ EACH_BYTE('0'), 10);
}

static inline uint64_t other_than_digits(uint64_t word)
{
    uint64_t values = word ^ EACH_BYTE('0');
    return ((values + EACH_BYTE(0x80 - 10)) | values) & EACH_BYTE(0x80);
}

static inline uint64_t blank_bytes(uint64_t word)
{
    return bytes_below(word, ' ' + 1);
}

static inline unsigned first_marked(uint64_t marks)
{
    return (unsigned)__builtin_ctzll(marks) / 8;
}

/* The bytes of `word` before its first marked one; all of them if none is marked. */
static inline uint64_t before_mark(uint64_t word, uint64_t marks)
{
    return word & (((marks & -marks) >> 7) - 1);
}

/* One to seven digits. */
static inline const char *read_digits(const char *at, uint32_t *value)
{
    uint64_t word = load_word(at), ends = other_than_digits(word);
    if (!ends || ends & 0x80)
        return NULL;
    unsigned length = first_marked(ends);
    word = (word & EACH_BYTE(0x0f)) << (64 - 8 * length);
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    *value = (uint32_t)((word * (10000ULL << 32 | 1)) >> 32);
    return at + length;
}

/* The caller checks what follows, which also proves that the name has ended. */
static inline const char *read_numbered(struct parser *parser, const char *at, uint32_t accepted, uint32_t *index)
{
    uint64_t word = load_word(at), digits = digit_bytes(word), key = before_mark(word, digits);
    const struct recent_range *range = symbols_recent(&parser->symbols, key);
    if (range->key != key || !(range->type_bit & accepted) || !digits || range->length != first_marked(digits))
        return NULL;
    uint32_t number;
    at = read_digits(at + first_marked(digits), &number);
    if (!at || number >= range->count)
        return NULL;
    *index = range->first + number;
    return at;
}

/* A register that symbols->recent cannot tell. */
static const char *look_up_register(struct parser *parser, const char *at, uint32_t accepted, uint32_t *index)
{
    if (!is_class(*at, CHARACTER_START))
        return NULL;
    uint32_t number;
    struct span name = word_at(at);
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    if (!symbol || (symbol->kind != SYMBOL_REGISTER && symbol->kind != SYMBOL_RANGE) || symbol->vector != 1 ||
        !(accepted >> symbol->type & 1) || name.length > MARGIN / 2)
        return NULL;
    *index = symbol->index + number;
    return at + name.length;
}

static inline const char *read_register(struct parser *parser, const char *at, uint32_t accepted, uint32_t *index)
{
    const char *end = read_numbered(parser, at, accepted, index);
    return end ? end : look_up_register(parser, at, accepted, index);
}

/* Eight hexadecimal digits. */
static inline bool read_hexadecimal(const char *at, uint64_t *value)
{
    uint64_t word = load_word(at), top = EACH_BYTE(0x80), lower = word | EACH_BYTE(0x20);
    uint64_t digits = (word + EACH_BYTE(0x80 - '0')) & ~(word + EACH_BYTE(0x7f - '9'));
    uint64_t letters = (lower + EACH_BYTE(0x80 - 'a')) & ~(lower + EACH_BYTE(0x7f - 'f')) & top;
    if (word & top || ((digits | letters) & top) != top)
        return false;
    word = __builtin_bswap64((word & EACH_BYTE(0x0f)) + (letters >> 7) * 9);
    word = (word | word >> 4) & 0x00ff00ff00ff00ff;
    word = (word | word >> 8) & 0x0000ffff0000ffff;
    *value = *value << 32 | (uint32_t)(word | word >> 16);
    return true;
}

/* Decimal or hexadecimal, and too short to overflow. */
static inline const char *read_integer(const char *at, uint64_t *value)
{
    bool negative = *at == '-';
    const char *start = at += negative;
    uint64_t magnitude = 0;
    if (at[0] == '0' && at[1] == 'x') {
        start = at += 2;
        at += read_hexadecimal(at, &magnitude) ? 8 : 0;
        for (unsigned digit; (digit = digit_value(*at)) < 16 && at - start < 15; at++)
            magnitude = magnitude * 16 + digit;
    } else if (at[0] == '0') {
        at++; /* Any digit after it is octal, and will not pass for a separator. */
    } else {
        uint32_t small;
        const char *end = read_digits(at, &small);
        if (end) {
            *value = negative ? -(uint64_t)small : small;
            return end;
        }
        for (; is_class(*at, CHARACTER_DIGIT) && at - start < 18; at++)
            magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    }
    *value = negative ? -magnitude : magnitude;
    return at == start ? NULL : at;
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
    if (at[0] == '0' && at[1] == 'f') {
        constant.type = IR_F32;
        at = read_hexadecimal(at + 2, &constant.bits) ? at + 10 : NULL;
    } else if (at[0] == '0' && at[1] == 'd') {
        constant.type = IR_F64;
        at = read_hexadecimal(at + 2, &constant.bits) && read_hexadecimal(at + 10, &constant.bits) ? at + 18 : NULL;
    } else {
        at = read_integer(at, &constant.bits);
    }
    if (!at || (constant.type != type && !constant_convert(&constant, type)))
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

static const char *read_address(struct parser *parser, const char *at, uint32_t accepted, struct ir_operand *operand)
{
    uint32_t base;
    if (*at != '[' || !(at = read_register(parser, at + 1, accepted, &base)))
        return NULL;
    struct constant offset = {0, *at == '+' ? IR_S64 : IR_NONE};
    if ((*at == '+' && !(at = read_integer(at + 1, &offset.bits))) || *at != ']')
        return NULL;
    struct ir_operand *parts = push_items(parser, IR_OPERAND_ADDRESS, 2, operand);
    parts[0] = make_operand(IR_OPERAND_REGISTER, base);
    parts[1] = push_constant(parser, offset);
    return at + 1;
}

static inline const char *read_comma(const struct parser *parser, const char *at)
{
    if (*at != ',' || parser->lexer.end - at < MARGIN)
        return NULL;
    /* A branch, so that the next operand's loads need not wait for this comparison. */
    if (__builtin_expect(at[1] == ' ', true))
        return at + 2;
    return at[1] == '\t' ? at + 2 : at + 1;
}

static const char *read_list(struct parser *parser, const char *at, uint32_t accepted, uint16_t count,
                             struct ir_operand *operand)
{
    if (*at++ != '{')
        return NULL;
    struct ir_operand *elements = push_items(parser, IR_OPERAND_LIST, count, operand);
    for (unsigned i = 0; i < count; i++) {
        elements[i] = make_operand(IR_OPERAND_REGISTER, 0);
        if ((i > 0 && !(at = read_comma(parser, at))) ||
            !(at = read_register(parser, at, accepted, &elements[i].index)))
            return NULL;
    }
    return *at == '}' ? at + 1 : NULL;
}

/* A label is its instruction's only operand, so the use is certain once the semicolon is seen. */
static const char *read_label(struct parser *parser, const char *at, struct ir_operand *operand)
{
    if (!is_class(*at, CHARACTER_START))
        return NULL;
    struct label_use use = {word_at(at), parser->pools.operands.count, NULL};
    at += use.name.length;
    *operand = make_operand(IR_OPERAND_LABEL, 0);
    return *at == ';' && ARRAY_PUSH(&parser->label_uses, use) ? at : NULL;
}

static const char *read_other(struct parser *parser, const char *at, const struct form *form, unsigned i,
                              struct ir_operand *operand)
{
    switch (form->steps[i]) {
    case STEP_DESTINATION:
    case STEP_SOURCE:
        /* Only one side of a mov may be a pair, and the second can tell. */
        if (*at == '{' && form->accepted_halves && (i == 0 || operand[-1].kind != IR_OPERAND_LIST))
            return read_list(parser, at, form->accepted_halves, 2, operand);
        if (is_class(*at, CHARACTER_START) || form->steps[i] == STEP_DESTINATION) {
            *operand = make_operand(IR_OPERAND_REGISTER, 0);
            return look_up_register(parser, at, form->accepted[i], &operand->index);
        }
        return read_literal(parser, at, form->types[i], operand);
    case STEP_LITERAL: return read_literal(parser, at, form->types[i], operand);
    case STEP_ADDRESS: return read_address(parser, at, form->accepted[i], operand);
    case STEP_LIST: return read_list(parser, at, form->accepted[i], form->vector, operand);
    case STEP_LABEL: return read_label(parser, at, operand);
    default: return NULL;
    }
}

static inline const char *read_operands(struct parser *parser, const char *at, const struct form *form)
{
    struct ir_operand *operands = parser->pools.operands.items + parser->pools.operands.count;
    for (unsigned i = 0, count = form->rule_count; i < count; i++) {
        enum step step = form->steps[i];
        if (step >= STEP_ABSENT) {
            operands[i] = make_operand(IR_OPERAND_NONE, 0);
            if (step == STEP_PAIRED && *at == '|') {
                operands[i].kind = IR_OPERAND_REGISTER;
                if (!(at = read_numbered(parser, at + 1, form->accepted[i], &operands[i].index)))
                    return NULL;
            }
            continue;
        }
        if (i > 0 && !(at = read_comma(parser, at)))
            return NULL;
        uint32_t index;
        const char *end = step <= STEP_SOURCE ? read_numbered(parser, at, form->accepted[i], &index) : NULL;
        if (end)
            operands[i] = make_operand(IR_OPERAND_REGISTER, index);
        else if (!(end = read_other(parser, at, form, i, &operands[i])))
            return NULL;
        at = end;
    }
    return *at == ';' ? at + 1 : NULL;
}

static inline const char *read_mnemonic(const struct parser *parser, const char *at, const struct form **form)
{
    uint64_t first = load_word(at), second = load_word(at + 8);
    uint64_t first_blanks = blank_bytes(first), second_blanks = blank_bytes(second);
    uint64_t second_counts = first_blanks ? 0 : UINT64_MAX;
    const uint64_t head[2] = {before_mark(first, first_blanks), before_mark(second, second_blanks) & second_counts};
    uint32_t length = MNEMONIC_HEAD_BYTES;
    if (first_blanks | second_blanks)
        length = first_marked(first_blanks | (second_blanks & second_counts)) + (8 & (uint32_t)second_counts);
    else
        while (at[length] > ' ' && length < MARGIN)
            length++;
    *form = *mnemonic_slot(&parser->mnemonics, head, at, length);
    if (!*form || !(*form)->has_shortcut || !is_class(at[length], CHARACTER_BLANK))
        return NULL;
    for (at += length + 1; is_class(*at, CHARACTER_BLANK);)
        at++;
    return parser->lexer.end - at < MARGIN ? NULL : at;
}

static inline const char *read_instruction(struct parser *parser, const char *at)
{
    uint32_t guard = IR_NO_INDEX;
    bool negated = false;
    if (*at == '@') {
        negated = at[1] == '!';
        at = read_register(parser, at + 1 + negated, 1U << IR_PRED, &guard);
        if (!at || !is_class(*at++, CHARACTER_BLANK))
            return NULL;
    }
    const struct form *form;
    if (!(at = read_mnemonic(parser, at, &form)) || !(at = read_operands(parser, at, form)))
        return NULL;
    /* Field by field: a copy of a struct just built on the stack would wait for its stores. */
    struct ir_instruction *instruction = &parser->pools.instructions.items[parser->pools.instructions.count++];
    instruction->opcode = form->opcode;
    instruction->operand_count = form->rule_count;
    instruction->guard_negated = negated;
    instruction->guard = guard;
    instruction->first_operand = POOL_COUNT(parser, operands);
    instruction->line = parser->lexer.line;
    parser->pools.operands.count += form->rule_count;
    return at;
}

bool parse_common_instructions(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct ir_pools *pools = &parser->pools;
    while (lexer->end - lexer->cursor >= 2 * MARGIN) {
        if (!ARRAY_RESERVE(&pools->instructions, 1) || !ARRAY_RESERVE(&pools->operands, IR_MAX_OPERANDS) ||
            !ARRAY_RESERVE(&pools->items, MOST_ITEMS) || !ARRAY_RESERVE(&pools->constants, IR_MAX_OPERANDS))
            return out_of_memory(parser);
        uint32_t item_count = pools->items.count, constant_count = pools->constants.count;
        const char *end = read_instruction(parser, lexer->cursor);
        if (!end) {
            pools->items.count = item_count;
            pools->constants.count = constant_count;
            break;
        }
        lexer_advance(lexer, end);
    }
    return true;
}
