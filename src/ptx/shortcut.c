/* The instructions that make up nearly all generated code, read a word at a time: a known mnemonic, scalar registers
 * of the right types and plain literals. Anything else, wrong or merely unusual, is left untouched for instruction.c,
 * which gives the same IR for all that this takes. */
#include "ptx/shortcut.h"

static inline bool at_pair(const char *at, const char *pair)
{
    return memcmp(at, pair, 2) == 0;
}

/* The `|p` of `d|p`, if it is there, and then the comma. */
static const char *read_rare_separator(struct parser *parser, const char *at, struct form *form,
                                       const struct place *place, struct ir_operand *operands)
{
    if (*at == '|' && place->has_partner) {
        struct ir_operand *partner = &operands[place->position + 1];
        partner->kind = IR_OPERAND_REGISTER;
        at = read_register(parser, at + 1, &form->inner[place->position + 1], &partner->index);
    }
    return at ? read_comma(at) : NULL;
}

/* Where the commas and semicolons stand in the next stretch of text. With them an operand can be read before the one
 * ahead of it is done, and the next statement too. */
struct stops {
    const char *origin;
    uint64_t places;
};

static inline struct stops find_stops(const char *at)
{
    return (struct stops){at, find_either(at, 3, ',', ';')};
}

/* Only a guess, once the stretch has no more. */
static inline const char *next_stop(struct stops *stops)
{
    const char *stop = stops->origin + (unsigned)__builtin_ctzll(stops->places | 1ULL << 63);
    stops->places &= stops->places - 1;
    return stop;
}

static inline const char *read_operands(struct parser *parser, const char *at, struct form *form,
                                        struct ir_operand *operands)
{
    if (form->has_gaps)
        memset(operands, 0, IR_MAX_OPERANDS * sizeof *operands);
    struct stops stops = find_stops(at);
    for (struct place *place = form->written;; place++) {
        uint32_t index;
        const char *end = next_stop(&stops), *stop = end;
        if (__builtin_expect(is_register_of(place->last_range, at, end, place->accepted, &index), true))
            operands[place->position] = make_operand(IR_OPERAND_REGISTER, index);
        else if (!(end = read_operand(parser, at, form, place, &operands[place->position])))
            return NULL;
        if (end == stop && at_pair(stop, ", "))
            at = stop + 2;
        else if (*end == ';')
            return place[1].step == STEP_END ? end + 1 : NULL;
        else if ((at = read_rare_separator(parser, end, form, place, operands)))
            stops = find_stops(at);
        else
            return NULL;
    }
}

static inline const char *read_mnemonic(const struct parser *parser, const char *at, struct form **form)
{
    uint64_t blanks = find_either(at, 2, ' ', '\t');
    if (!blanks)
        return NULL;
    unsigned length = (unsigned)__builtin_ctzll(blanks);
    const uint64_t head[2] = {load_cut_word(at, length, 0), load_cut_word(at, length, 1)};
    *form = *mnemonic_slot(&parser->mnemonics, head, at, length);
    /* The carry runs through the first blanks, and stops after them. */
    return *form && (*form)->has_shortcut ? at + __builtin_ctzll(blanks + (blanks & -blanks)) : NULL;
}

static inline const char *read_guard(struct parser *parser, const char *at, struct ir_instruction *instruction)
{
    instruction->guard_negated = false;
    instruction->guard = IR_NO_INDEX;
    if (*at != '@')
        return *at >= 'a' && *at <= 'z' ? at : NULL;
    instruction->guard_negated = at[1] == '!';
    at += 1 + instruction->guard_negated;
    const char *end = read_register(parser, at, &parser->guard, &instruction->guard);
    return end && is_class(*end, CHARACTER_BLANK) ? end + 1 : NULL;
}

static inline bool has_room(const struct ir_pools *pools)
{
    return pools->instructions.count < pools->instructions.capacity &&
           pools->operands.capacity - pools->operands.count >= IR_MAX_OPERANDS;
}

static inline const char *read_instruction(struct parser *parser, const char *at)
{
    struct ir_pools *pools = &parser->pools;
    struct ir_instruction *instruction = &pools->instructions.items[pools->instructions.count];
    struct form *form;
    if (!(at = read_guard(parser, at, instruction)) || !(at = read_mnemonic(parser, at, &form)))
        return NULL;
    instruction->opcode = form->opcode;
    instruction->operand_count = form->rule_count;
    instruction->first_operand = POOL_COUNT(parser, operands);
    instruction->line = parser->lexer.line;
    uint32_t item_count = pools->items.count, constant_count = pools->constants.count;
    if (!(at = read_operands(parser, at, form, pools->operands.items + pools->operands.count))) {
        pools->items.count = item_count;
        pools->constants.count = constant_count;
        return NULL;
    }
    pools->instructions.count++;
    pools->operands.count += form->rule_count;
    return at;
}

void prepare_shortcut(struct parser *parser)
{
    const struct lexer *lexer = &parser->lexer;
    size_t size = (size_t)(lexer->end - lexer->text);
    const char *last = size > SCAN_REACH ? memrchr(lexer->text, ';', size - SCAN_REACH) : NULL;
    parser->shortcut_end = last ? last : lexer->text;
    parser->guard = place_accepting(1U << IR_PRED);
}

void parse_common_instructions(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *at = lexer->cursor, *end;
    while (at < parser->shortcut_end && has_room(&parser->pools) && (end = read_instruction(parser, at))) {
        if (at_pair(end, "\n\t") && end[2] > '/') {
            lexer->token_end = end;
            lexer->line++;
            at = end + 2;
        } else {
            lexer_advance(lexer, end);
            at = lexer->cursor;
        }
    }
    lexer->cursor = at;
}
