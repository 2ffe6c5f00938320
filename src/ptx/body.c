/* A function's body: scopes, labels, and the tables that labels name. */
#include "ptx/parser.h"

#include <stdio.h>

enum { MAX_NUMBERED_LABELS = 1 << 20 };

bool open_scope(struct parser *parser, const char *brace)
{
    struct lexer *lexer = &parser->lexer;
    struct scope scope = {brace, parser->label_uses.count, parser->frame_top, parser->local_count, false};
    struct ir_note note = {.kind = IR_NOTE_TEXT, .text = TEXT_OPEN_BRACE, .line = lexer->line};
    if (!lexer_nest(lexer))
        return false;
    parser->symbols.depth++;
    lexer_advance(lexer, brace + 1);
    return PUSH(parser, &parser->scopes, scope) && place_note(parser, note);
}

/* Uses that this scope does not answer stay, for the scopes around it. */
static void resolve_labels(struct parser *parser, uint32_t first_use)
{
    uint32_t kept = first_use;
    for (uint32_t i = first_use; i < parser->label_uses.count; i++) {
        struct label_use use = parser->label_uses.items[i];
        const struct symbol *label = symbols_find(&parser->symbols, use.name, SYMBOL_LABEL);
        if (label && label->depth == parser->symbols.depth)
            *(use.entry ? use.entry : &parser->pools.operands.items[use.operand].index) = label->index;
        else
            parser->label_uses.items[kept++] = use;
    }
    parser->label_uses.count = kept;
}

static bool reject_missing_label(struct parser *parser, struct label_use use)
{
    struct lexer *lexer = &parser->lexer;
    const char *at = use.name.start >= lexer->text && use.name.start < lexer->end ? use.name.start : lexer->cursor;
    for (uint32_t i = 0; i < POOL_COUNT(parser, labels); i++)
        if (span_is(use.name, POOL_AT(parser, labels, i).name))
            return reject(lexer, at, "label '%.*s' is inside other braces, and out of reach from here", SPAN(use.name));
    struct suggestion suggestion = suggestion_for(use.name.start, use.name.length);
    symbols_suggest(&parser->symbols, true, &suggestion);
    return reject(lexer, at, "'%s' has no label '%.*s'%s", current_function(parser)->name, SPAN(use.name),
                  suggestion_phrase(&suggestion));
}

bool close_scope(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct scope scope = parser->scopes.items[--parser->scopes.count];
    if (scope.has_labels)
        resolve_labels(parser, scope.first_use);
    if (parser->scopes.count == 0 && parser->label_uses.count)
        return reject_missing_label(parser, parser->label_uses.items[0]);
    /* A call's .param variables die with its braces, but a pointer to a .local may outlive them. */
    if (scope.local_count == parser->local_count)
        parser->frame_top = scope.frame_top;
    symbols_close_scope(&parser->symbols);
    struct ir_note note = {.kind = IR_NOTE_TEXT, .text = TEXT_CLOSE_BRACE, .line = lexer->line};
    current_function(parser)->last_line = lexer->line;
    lexer->nesting--;
    lexer_advance(lexer, lexer->cursor + 1);
    return place_note(parser, note);
}

/* target = name ["<" number ">"] */
static bool parse_branch_target(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct span name;
    uint64_t count;
    if (!expect_name(lexer, "a label", &name))
        return false;
    if (!accept(lexer, '<'))
        return PUSH(parser, &parser->label_uses, (struct label_use){.name = name});
    if (!parse_count(lexer, "the number of labels", MAX_NUMBERED_LABELS, &count) || !expect(lexer, '>'))
        return false;
    if (parser->label_uses.count + count > (uint64_t)(lexer->end - lexer->text))
        return reject(lexer, name.start, "the file is too short to define so many labels");
    for (uint32_t i = 0; i < count; i++) {
        char spelling[256];
        struct span numbered = {spelling, (uint32_t)snprintf(spelling, sizeof spelling, "%.*s%u", SPAN(name), i)};
        if (!copy_name(parser, numbered, &numbered.start) ||
            !PUSH(parser, &parser->label_uses, (struct label_use){.name = numbered}))
            return false;
    }
    return true;
}

/* After ".branchtargets": target {"," target} */
static bool parse_branch_table(struct parser *parser, struct symbol *symbol)
{
    uint32_t first = parser->label_uses.count;
    do
        if (!parse_branch_target(parser))
            return false;
    while (accept(&parser->lexer, ','));
    uint32_t count = parser->label_uses.count - first;
    uint32_t *labels = ARENA_NEW(&parser->module->arena, uint32_t, count);
    if (!labels)
        return out_of_memory(parser);
    for (uint32_t i = 0; i < count; i++)
        parser->label_uses.items[first + i].entry = &labels[i];
    *symbol = (struct symbol){.kind = SYMBOL_TABLE, .index = POOL_COUNT(parser, branch_tables)};
    return PUSH(parser, &parser->pools.branch_tables, (struct ir_branch_table){.labels = labels, .count = count});
}

/* After ".calltargets": name {"," name} */
static bool parse_call_targets(struct parser *parser, struct signature *signature)
{
    do {
        uint32_t function;
        if (!expect_function(parser, &function) || !add_reference(parser, make_operand(IR_OPERAND_FUNCTION, function)))
            return false;
        parser->module->functions.items[function].address_taken = true;
        *signature = parser->function_states.items[function].signature;
    } while (accept(&parser->lexer, ','));
    return true;
}

static bool add_prototype(struct parser *parser, struct span name, struct signature signature, struct symbol *symbol)
{
    struct prototype prototype = {.signature = signature};
    *symbol = (struct symbol){.kind = SYMBOL_PROTOTYPE, .index = parser->prototypes.count};
    return add_name(parser, name, &prototype.name) && PUSH(parser, &parser->prototypes, prototype);
}

static bool add_label(struct parser *parser, struct span name, uint32_t line)
{
    struct ir_label label = {.instruction = POOL_COUNT(parser, instructions)};
    uint32_t index = POOL_COUNT(parser, labels);
    parser->scopes.items[parser->scopes.count - 1].has_labels = true;
    return add_symbol(parser, name, (struct symbol){.kind = SYMBOL_LABEL, .index = index}) &&
           copy_name(parser, name, &label.name) && PUSH(parser, &parser->pools.labels, label) &&
           place_note(parser, (struct ir_note){.kind = IR_NOTE_LABEL, .subject = index, .line = line});
}

/* After the colon, which may introduce a table in place of code. */
static bool parse_labelled(struct parser *parser, struct span name, uint32_t line)
{
    struct lexer *lexer = &parser->lexer;
    struct symbol symbol;
    struct signature signature;
    bool parsed;
    if (accept_word(lexer, ".branchtargets"))
        parsed = parse_branch_table(parser, &symbol) &&
                 copy_name(parser, name, &POOL_AT(parser, branch_tables, symbol.index).name);
    else if (accept_word(lexer, ".calltargets"))
        parsed = parse_call_targets(parser, &signature) && add_prototype(parser, name, signature, &symbol);
    else if (accept_word(lexer, ".callprototype"))
        parsed = parse_prototype(parser, &signature) && add_prototype(parser, name, signature, &symbol);
    else
        return add_label(parser, name, line);
    return parsed && expect(lexer, ';') && add_symbol(parser, name, symbol) &&
           add_text_note(parser, IR_NOTE_TEXT, 0, name.start, line);
}

static bool parse_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (*lexer->cursor == '{')
        return open_scope(parser, lexer->cursor);
    if (*lexer->cursor == '}')
        return close_scope(parser);
    if (*lexer->cursor == '.') {
        bool passive;
        return parse_passive_directive(parser, &passive) && (passive || parse_declaration(parser));
    }
    if (lexer->cursor == lexer->end)
        return reject(
            lexer, lexer->token_end, "the file ends inside '%s', and the '{' on line %u has no '}'; is it cut short?",
            current_function(parser)->name, lexer_line_of(lexer, parser->scopes.items[parser->scopes.count - 1].brace));
    if (at_name(lexer)) {
        struct lexer before = *lexer;
        struct span name = lexer_take(lexer, word_at(lexer->cursor));
        if (accept(lexer, ':'))
            return parse_labelled(parser, name, before.line);
        *lexer = before;
    }
    return parse_instruction(parser);
}

static bool runs_off_end(const struct parser *parser)
{
    uint32_t count = POOL_COUNT(parser, instructions), labels = POOL_COUNT(parser, labels);
    if (count == 0 || (labels && POOL_AT(parser, labels, labels - 1).instruction == count))
        return true;
    struct ir_instruction last = POOL_AT(parser, instructions, count - 1);
    enum ir_op op = parser->module->opcodes.items[last.opcode].op;
    return last.guard != IR_NO_INDEX ||
           (op != IR_OP_RET && op != IR_OP_EXIT && op != IR_OP_TRAP && op != IR_OP_BRA && op != IR_OP_BRX);
}

bool parse_body(struct parser *parser)
{
    while (parser->scopes.count) {
        parse_common_instructions(parser);
        if (!parse_statement(parser))
            return false;
    }
    if (!runs_off_end(parser))
        return true;
    const struct form *form =
        mnemonics_intern(&parser->mnemonics, parser->module, (struct span){"ret", 3}, parser->lexer.diagnostic);
    struct ir_function *function = current_function(parser);
    function->ret_added = true;
    return form && PUSH(parser, &parser->pools.instructions,
                        (struct ir_instruction){.opcode = form->opcode,
                                                .guard = IR_NO_INDEX,
                                                .first_operand = POOL_COUNT(parser, operands),
                                                .line = function->last_line});
}
