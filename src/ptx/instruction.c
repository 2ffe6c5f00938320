/* One instruction, however it is written. */
#include "ptx/parser.h"

static const char *skip_modifiers(const char *at)
{
    while (is_class(*at, CHARACTER_WORD) || *at == '.' || (at[0] == ':' && at[1] == ':'))
        at += *at == ':' ? 2 : 1;
    return at;
}

/* mnemonic = name {"." word}, where space may stand before a dot */
static bool parse_mnemonic(struct parser *parser, struct form **form)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->cursor;
    if (!at_name(lexer))
        return unexpected(lexer, "a statement");
    char joined[IR_MAX_SPELLING];
    uint32_t length = 0, pieces = 0;
    do {
        struct span piece = lexer_take(lexer, span_between(lexer->cursor, skip_modifiers(lexer->cursor + 1)));
        if (piece.length >= sizeof joined - length)
            return reject(lexer, start, "no instruction has so long a name");
        memcpy(joined + length, piece.start, piece.length);
        length += piece.length;
        pieces++;
    } while (*lexer->cursor == '.' && !at_constant(lexer) && !memchr(start, '\n', (size_t)(lexer->cursor - start)));
    struct diagnostic cause;
    *form = mnemonics_intern(&parser->mnemonics, parser->module, (struct span){joined, length}, &cause);
    if (*form)
        return true;
    uint32_t offset = pieces == 1 && cause.column > 0 ? MIN(cause.column - 1, length) : 0;
    if (cause.status != PTXL_ERROR_INPUT || !report_c_statement(parser, start))
        lexer_report(lexer, cause.status, start + offset, "%s", cause.message);
    return false;
}

/* guard = ["@" ["!"] register] */
static bool parse_guard(struct parser *parser, struct ir_instruction *instruction, struct span *name)
{
    struct lexer *lexer = &parser->lexer;
    if (!accept(lexer, '@'))
        return true;
    instruction->guard_negated = accept(lexer, '!');
    struct term term;
    if (!expect_name(lexer, "a predicate register", &term.text) || !resolve_name(parser, &term))
        return false;
    *name = term.text;
    /* The one special predicate is for native alone, so a register of its name serves to print it. */
    if (term.operand.kind == IR_OPERAND_NAME && span_is(term.text, "%is_explicit_cluster"))
        return add_registers(parser, &(struct shape){.name = term.text, .type = IR_PRED, .vector = 1}, 1, false,
                             &instruction->guard);
    if (!check_register(parser, term, 1U << IR_PRED, IR_PRED, "a guard"))
        return false;
    instruction->guard = term.operand.index;
    return true;
}

static bool parse_label_use(struct parser *parser, struct term *term)
{
    term->operand = make_operand(IR_OPERAND_LABEL, 0);
    return expect_name(&parser->lexer, "a label", &term->text);
}

/* operands = [term {("," | "|") term}] */
static bool parse_terms(struct parser *parser, enum ir_op op)
{
    struct lexer *lexer = &parser->lexer;
    if (*lexer->cursor == ';' || *lexer->cursor == '}')
        return true;
    for (bool paired = false;;) {
        struct term term;
        if (!(op == IR_OP_BRA ? parse_label_use(parser, &term) : parse_term(parser, &term)))
            return false;
        term.operand.flags |= paired ? IR_OPERAND_PAIRED : 0;
        if (parser->terms.count == UINT8_MAX)
            return reject(lexer, term.text.start, "no instruction has so many operands");
        if (!PUSH(parser, &parser->terms, term))
            return false;
        paired = accept(lexer, '|');
        if (!paired && !accept(lexer, ','))
            return true;
    }
}

static bool expect_end(struct lexer *lexer)
{
    bool same_line = !memchr(lexer->token_end, '\n', (size_t)(lexer->cursor - lexer->token_end));
    return *lexer->cursor != ';' && same_line ? unexpected(lexer, "',' or ';'") : expect(lexer, ';');
}

static bool keep_terms(struct parser *parser)
{
    for (uint32_t i = 0; i < parser->terms.count; i++)
        if (!PUSH(parser, &parser->pools.operands, parser->terms.items[i].operand))
            return false;
    return true;
}

static bool parse_operands(struct parser *parser, struct form *form, const char *at, uint16_t *chosen)
{
    struct lexer *lexer = &parser->lexer;
    const struct ir_opcode *opcode = &parser->module->opcodes.items[form->opcode];
    *chosen = form->opcode;
    if (opcode->op == IR_OP_CALL)
        return parse_call(parser) && expect_end(lexer);
    bool is_native = opcode->properties & IR_NATIVE_ONLY;
    bool line_ends = memchr(lexer->token_end, '\n', (size_t)(lexer->cursor - lexer->token_end));
    if ((opcode->rule_count || is_native || !line_ends) && !parse_terms(parser, opcode->op))
        return false;
    if (!expect_end(lexer))
        return false;
    if (opcode->properties & IR_NATIVE_WITH_EXTRA_SOURCE && parser->terms.count == opcode->rule_count + 1U) {
        if (!mnemonics_add_native_twin(parser->module, form, lexer->diagnostic))
            return false;
        *chosen = form->native_opcode;
        is_native = true;
    }
    return is_native ? keep_terms(parser) : bind_operands(parser, form, at);
}

/* instruction = guard mnemonic operands ";" */
bool parse_instruction(struct parser *parser)
{
    struct ir_instruction instruction = {
        .guard = IR_NO_INDEX, .first_operand = POOL_COUNT(parser, operands), .line = parser->lexer.line};
    parser->terms.count = parser->item_texts.count = 0;
    parser->first_item = POOL_COUNT(parser, items);
    parser->line = instruction.line;
    struct span guard = {0};
    if (!parse_guard(parser, &instruction, &guard))
        return false;
    const char *at = parser->lexer.cursor;
    struct form *form;
    if (!parse_mnemonic(parser, &form))
        return false;
    instruction.opcode = form->opcode;
    if (parser->module->opcodes.items[form->opcode].op == IR_OP_SASS)
        return parse_inline_sass(parser, instruction, guard);
    if (!parse_operands(parser, form, at, &instruction.opcode))
        return false;
    instruction.operand_count = (uint8_t)(POOL_COUNT(parser, operands) - instruction.first_operand);
    return PUSH(parser, &parser->pools.instructions, instruction);
}
