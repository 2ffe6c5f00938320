/* `sass { ... }`. Only the PTX in it is read here: its temporaries and the registers that it names. The rest is text
 * for the quick compiler. */
#include "ptx/parser.h"

struct block {
    struct text text;
    uint32_t line;   /* Where the text has got to. */
    unsigned braces; /* Open ones, which hold a control code. */
};

/* Comments and declarations leave only their line breaks. */
static void put_gap(struct block *block, const struct lexer *lexer)
{
    if (lexer->line == block->line && lexer->cursor != lexer->token_end)
        text_put(&block->text, " ");
    for (; block->line < lexer->line; block->line++)
        text_put(&block->text, "\n");
}

/* The printer writes it before the block, on the block's first line. */
static bool parse_temporaries(struct parser *parser)
{
    if (!parse_declaration(parser))
        return false;
    struct ir_note *note = &parser->pools.notes.items[parser->pools.notes.count - 1];
    note->line = parser->line;
    for (char *at = parser->module->texts.items + note->text; (at = strchr(at, '\n'));)
        *at = ' ';
    return true;
}

/* A name that is no PTX register is a mnemonic, a label or one of the machine's own. */
static bool is_ptx_name(struct parser *parser, struct span name)
{
    uint32_t number;
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    bool is_register = symbol && (symbol->kind == SYMBOL_REGISTER || symbol->kind == SYMBOL_RANGE);
    char next = name.start[name.length];
    return *name.start == '%' || (is_register && next != '[' && next != ':');
}

static bool parse_register(struct parser *parser, struct block *block)
{
    enum { MAX_REGISTERS = 4096 };
    struct lexer *lexer = &parser->lexer;
    struct term term = {.text = lexer_take(lexer, word_at(lexer->cursor))};
    uint32_t count = parser->terms.count, place = 0;
    if (!resolve_name(parser, &term))
        return false;
    if (term.operand.kind != IR_OPERAND_REGISTER)
        return reject(lexer, term.text.start, "inline SASS names only scalar registers; mov '%.*s' into one first",
                      SPAN(term.text));
    while (place < count && parser->terms.items[place].operand.index != term.operand.index)
        place++;
    if (place == MAX_REGISTERS)
        return past_limit(lexer, term.text.start, "a sass block is limited to %d registers", MAX_REGISTERS);
    text_format(&block->text, "%%%u", place);
    return place < count || PUSH(parser, &parser->terms, term);
}

static bool parse_token(struct parser *parser, struct block *block)
{
    struct lexer *lexer = &parser->lexer;
    const char *at = lexer->cursor;
    if (*at <= ' ' || *at > '~' || (at[0] == '/' && at[1] == '*'))
        return unexpected(lexer, "the '}' that ends the sass block");
    bool is_word = *at == '.' || is_class(*at, CHARACTER_START | CHARACTER_WORD);
    struct span token = is_word ? word_at(at) : (struct span){at, 1};
    if (span_is(token, ".reg") && !block->braces)
        return parse_temporaries(parser);
    if (at_name(lexer) && (!block->braces || *at == '%') && is_ptx_name(parser, token))
        return parse_register(parser, block);
    block->braces += (*at == '{') - (*at == '}');
    text_append(&block->text, token.start, token.length);
    lexer_take(lexer, token);
    return true;
}

/* Temporaries belong to the whole block, so none may take a name that has meant something else there. */
static bool check_not_hidden(struct parser *parser, struct span name, uint32_t index)
{
    uint32_t number;
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    return !symbol || symbol->depth < parser->symbols.depth || index >= symbol->index ||
           reject(&parser->lexer, name.start, "a temporary of this sass block hides '%.*s'; give it another name",
                  SPAN(name));
}

static bool parse_contents(struct parser *parser, struct block *block)
{
    struct lexer *lexer = &parser->lexer;
    for (put_gap(block, lexer); *lexer->cursor != '}' || block->braces; put_gap(block, lexer))
        if (!parse_token(parser, block))
            return false;
    for (uint32_t i = 0; i < parser->terms.count; i++)
        if (!check_not_hidden(parser, parser->terms.items[i].text, parser->terms.items[i].operand.index))
            return false;
    return !block->text.failed || out_of_memory(parser);
}

static bool add_operands(struct parser *parser, const struct block *block)
{
    struct ir_operand text = make_operand(IR_OPERAND_NAME, 0), registers;
    return add_name(parser, (struct span){block->text.size ? block->text.bytes : "", (uint32_t)block->text.size},
                    &text.index) &&
           make_list(parser, 0, &registers) && PUSH(parser, &parser->pools.operands, text) &&
           PUSH(parser, &parser->pools.operands, registers);
}

/* After "sass": "{" {temporaries | token} "}" [";"] */
bool parse_inline_sass(struct parser *parser, struct ir_instruction instruction, struct span guard)
{
    struct lexer *lexer = &parser->lexer;
    if (*lexer->cursor != '{')
        return unexpected(lexer, "'{' after sass");
    if (!open_scope(parser, lexer->cursor))
        return false;
    parser->pools.notes.items[parser->pools.notes.count - 1].line = instruction.line;
    struct block block = {.line = instruction.line};
    bool parsed = parse_contents(parser, &block) && add_operands(parser, &block) &&
                  (!guard.length || check_not_hidden(parser, guard, instruction.guard));
    text_release(&block.text);
    struct ir_function *function = current_function(parser);
    function->sass_line = function->sass_line ? function->sass_line : instruction.line;
    instruction.operand_count = IR_SASS_OPERAND_COUNT;
    if (!parsed || !PUSH(parser, &parser->pools.instructions, instruction) || !close_scope(parser))
        return false;
    accept(lexer, ';');
    return true;
}
