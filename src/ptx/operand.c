/* The syntax of operands, and what their names mean. Whether an operand suits its instruction is for check.c. */
#include "ptx/parser.h"

#include "ptx/specials.h"

#include <stdio.h>

static bool push_term(struct parser *parser, struct ir_operand operand, struct span text)
{
    return PUSH(parser, &parser->terms, (struct term){operand, text});
}

bool make_list(struct parser *parser, uint32_t first, struct ir_operand *list)
{
    uint32_t count = parser->terms.count - first;
    if (count > UINT16_MAX)
        return past_limit(&parser->lexer, parser->terms.items[first].text.start, "a list is limited to %d elements",
                          UINT16_MAX);
    *list = (struct ir_operand){IR_OPERAND_LIST, 0, (uint16_t)count, POOL_COUNT(parser, items)};
    for (uint32_t i = first; i < parser->terms.count; i++)
        if (!PUSH(parser, &parser->pools.items, parser->terms.items[i].operand) ||
            !PUSH(parser, &parser->item_texts, parser->terms.items[i].text))
            return false;
    parser->terms.count = first;
    return true;
}

/* Replaces the term's operand with a list of it and `second`. */
static bool make_pair(struct parser *parser, struct term *term, struct ir_operand second, uint8_t flags)
{
    uint32_t first = parser->terms.count;
    if (!push_term(parser, term->operand, term->text) || !push_term(parser, second, term->text) ||
        !make_list(parser, first, &term->operand))
        return false;
    term->operand.flags = flags;
    return true;
}

static bool make_address(struct parser *parser, struct term *term, struct constant offset, uint8_t flags)
{
    struct ir_operand constant;
    if (!add_constant(parser, offset, &constant) || !make_pair(parser, term, constant, flags))
        return false;
    term->operand.kind = IR_OPERAND_ADDRESS;
    return true;
}

static bool make_native_name(struct parser *parser, struct span name, struct ir_operand *operand)
{
    *operand = make_operand(IR_OPERAND_NAME, 0);
    if (!add_name(parser, name, &operand->index))
        return false;
    mark_native_only(parser, parser->module->names.items[operand->index], parser->line);
    return true;
}

/* Takes a suffix such as `.y` or `.g` if one touches the name. */
static bool accept_component(struct lexer *lexer, unsigned *component)
{
    static const char letters[] = "xyzwrgba";
    struct span word = peek_directive(lexer);
    const char *letter = word.length == 2 ? strchr(letters, word.start[1]) : NULL;
    if (!letter)
        return false;
    lexer_take(lexer, word);
    *component = (unsigned)(letter - letters) % 4;
    return true;
}

static bool make_whole_vector(struct parser *parser, uint32_t first, struct term *term)
{
    if (!make_list(parser, first, &term->operand))
        return false;
    term->operand.flags = IR_OPERAND_WHOLE_VECTOR;
    return true;
}

static bool resolve_register(struct parser *parser, const struct symbol *symbol, uint32_t number, struct term *term)
{
    uint32_t index = symbol->index + number * symbol->vector;
    unsigned component = 0;
    if (symbol->vector == 1 || accept_component(&parser->lexer, &component)) {
        term->operand = make_operand(IR_OPERAND_REGISTER, index + component);
        return component < symbol->vector || reject(&parser->lexer, term->text.start, "'%.*s' has only %u elements",
                                                    SPAN(term->text), symbol->vector);
    }
    uint32_t first = parser->terms.count;
    for (unsigned i = 0; i < symbol->vector; i++)
        if (!push_term(parser, make_operand(IR_OPERAND_REGISTER, index + i), term->text))
            return false;
    return make_whole_vector(parser, first, term);
}

static bool special_component(struct parser *parser, struct span name, struct special special, unsigned component,
                              struct ir_operand *operand)
{
    if (component == 3) /* The ISA makes the fourth element zero. */
        return add_constant(parser, (struct constant){0, IR_S64}, operand);
    if (special.index != IR_SPECIAL_COUNT) {
        *operand = make_operand(IR_OPERAND_SPECIAL, special.index + component);
        return true;
    }
    char spelling[256];
    int length =
        snprintf(spelling, sizeof spelling, special.is_vector ? "%.*s.%c" : "%.*s", SPAN(name), 'x' + component);
    return make_native_name(parser, (struct span){spelling, (uint32_t)length}, operand);
}

static bool resolve_special(struct parser *parser, struct special special, struct term *term)
{
    unsigned component = 0;
    if (!special.is_vector || accept_component(&parser->lexer, &component))
        return special_component(parser, term->text, special, component, &term->operand);
    uint32_t first = parser->terms.count;
    for (; component < 4; component++)
        if (!special_component(parser, term->text, special, component, &term->operand) ||
            !push_term(parser, term->operand, term->text))
            return false;
    return make_whole_vector(parser, first, term);
}

/* Branches that share a table make a flow graph that grows with the square of the text. */
static void count_table_edges(struct parser *parser, uint32_t table)
{
    enum { MAX_TABLE_EDGES = 1 << 24 };
    parser->table_edges += POOL_AT(parser, branch_tables, table).count;
    if (parser->table_edges > MAX_TABLE_EDGES)
        mark_native_only(parser, "a function whose brx instructions have over 2^24 targets in all", parser->line);
}

static bool resolve_symbol(struct parser *parser, const struct symbol *symbol, struct term *term)
{
    struct ir_module *module = parser->module;
    if (symbol->kind == SYMBOL_TABLE) {
        term->operand = make_operand(IR_OPERAND_TABLE, symbol->index);
        count_table_edges(parser, symbol->index);
        return true;
    }
    if (symbol->kind == SYMBOL_PROTOTYPE)
        return reject(&parser->lexer, term->text.start, "only a call can name '%.*s'", SPAN(term->text));
    if (symbol->kind == SYMBOL_FUNCTION) {
        term->operand = make_operand(IR_OPERAND_FUNCTION, symbol->index);
        module->functions.items[symbol->index].address_taken = true;
        if (module->functions.items[symbol->index].is_kernel)
            mark_native_only(parser, "the address of a kernel", parser->line);
    } else {
        term->operand = make_operand(IR_OPERAND_VARIABLE, symbol->index);
        if (module->variables.items[symbol->index].storage == IR_STORAGE_OPAQUE)
            mark_native_only(parser, "a texture, sampler or surface reference", parser->line);
    }
    return add_reference(parser, term->operand);
}

bool resolve_name(struct parser *parser, struct term *term)
{
    uint32_t number;
    struct special special;
    const struct symbol *symbol = symbols_resolve(&parser->symbols, term->text, &number);
    if (symbol && (symbol->kind == SYMBOL_REGISTER || symbol->kind == SYMBOL_RANGE))
        return resolve_register(parser, symbol, number, term);
    if (symbol)
        return resolve_symbol(parser, symbol, term);
    if (special_find(term->text, &special))
        return resolve_special(parser, special, term);
    term->operand = make_operand(IR_OPERAND_NONE, 0);
    if (span_is(term->text, "_"))
        return true;
    report_undeclared(parser, term->text);
    return false;
}

/* index = integer | register ["+" integer], counted in elements */
static bool parse_index(struct parser *parser, struct term *term)
{
    struct lexer *lexer = &parser->lexer;
    uint64_t index;
    if (at_constant(lexer)) {
        uint32_t element_bytes = parser->module->variables.items[term->operand.index].element_bytes;
        return parse_integer(lexer, &index) &&
               make_address(parser, term, (struct constant){index * element_bytes, IR_S64}, 0);
    }
    struct term inner;
    if (!lexer_nest(lexer) || !parse_term(parser, &inner))
        return false;
    lexer->nesting--;
    struct ir_operand counter =
        inner.operand.flags == IR_OPERAND_BARE ? POOL_AT(parser, items, inner.operand.index) : inner.operand;
    if (!check_register(parser, (struct term){counter, inner.text}, registers_for(IR_U8, true) & ~(1U << IR_B128),
                        IR_U32, "an index"))
        return false;
    mark_native_only(parser, "an array indexed by a register", parser->line);
    return make_pair(parser, term, inner.operand, IR_OPERAND_INDEXED);
}

static bool parse_offset(struct parser *parser, struct term *base, uint8_t flags)
{
    struct lexer *lexer = &parser->lexer;
    struct constant offset = {0, *lexer->cursor == '+' ? IR_S64 : IR_NONE};
    if (*lexer->cursor == '-')
        return reject(lexer, lexer->cursor, "PTX writes a negative offset as '%.*s+-N'", SPAN(base->text));
    if (accept(lexer, '+')) {
        if (at_name(lexer) && !at_constant(lexer))
            return reject(lexer, lexer->cursor, "an offset must be a constant; sum two registers with add first");
        if (!parse_integer(lexer, &offset.bits))
            return false;
    }
    if (base->operand.kind != IR_OPERAND_REGISTER && base->operand.kind != IR_OPERAND_VARIABLE)
        return reject(lexer, base->text.start,
                      "an address begins with a scalar register or a variable, and '%.*s' is neither",
                      SPAN(base->text));
    return make_address(parser, base, offset, flags);
}

/* A video instruction's `a.b0`, or `[a].unified`. */
static bool parse_suffix(struct parser *parser, struct term *term)
{
    struct lexer *lexer = &parser->lexer;
    struct ir_operand suffix;
    return *lexer->cursor != '.' || lexer->cursor != lexer->token_end ||
           (make_native_name(parser, lexer_take(lexer, word_at(lexer->cursor)), &suffix) &&
            make_pair(parser, term, suffix, IR_OPERAND_SUFFIXED));
}

/* named = name ["." component] ["+" integer | "[" index "]" | suffix] */
static bool parse_named(struct parser *parser, struct term *term)
{
    struct lexer *lexer = &parser->lexer;
    if (!expect_name(lexer, "an operand", &term->text) || !resolve_name(parser, term))
        return false;
    if (*lexer->cursor == '+')
        return parse_offset(parser, term, IR_OPERAND_BARE);
    if (term->operand.kind == IR_OPERAND_VARIABLE && accept(lexer, '['))
        return parse_index(parser, term) && expect(lexer, ']');
    return parse_suffix(parser, term);
}

/* The elements up to `closer`, which join parser->terms from `first` on. */
static bool parse_elements(struct parser *parser, uint32_t first, char closer, struct term *list)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_nest(lexer))
        return false;
    do {
        struct term element;
        if (!parse_term(parser, &element) || !PUSH(parser, &parser->terms, element))
            return false;
    } while (accept(lexer, ','));
    lexer->nesting--;
    return expect(lexer, closer) && make_list(parser, first, &list->operand);
}

/* After "[": (integer | name ["+" integer] | name "," term {"," term}) "]" */
static bool parse_bracketed(struct parser *parser, struct term *term)
{
    struct lexer *lexer = &parser->lexer;
    if (at_constant(lexer)) {
        uint64_t address;
        *term = (struct term){.text = {lexer->cursor, 1}};
        return parse_integer(lexer, &address) && make_address(parser, term, (struct constant){address, IR_S64}, 0) &&
               expect(lexer, ']');
    }
    if (!expect_name(lexer, "an address", &term->text) || !resolve_name(parser, term))
        return false;
    bool has_offset = *lexer->cursor != ',';
    if (has_offset && !parse_offset(parser, term, 0))
        return false;
    if (!accept(lexer, ','))
        return expect(lexer, ']') && parse_suffix(parser, term);
    term->operand.flags |= has_offset ? IR_OPERAND_BARE : 0;
    uint32_t first = parser->terms.count;
    if (!PUSH(parser, &parser->terms, *term) || !parse_elements(parser, first, ']', term))
        return false;
    term->operand.flags = IR_OPERAND_BRACKETS;
    return true;
}

/* Takes a `!` or `-` that stands before a name, and gives its flag. */
static uint8_t accept_sign(struct lexer *lexer)
{
    struct lexer after = *lexer;
    uint8_t flag = accept(&after, '!') ? IR_OPERAND_NEGATED : accept(&after, '-') ? IR_OPERAND_MINUS : 0;
    if (!flag || at_constant(&after))
        return 0;
    *lexer = after;
    return flag;
}

/* term = constant | ["!" | "-"] named | "[" bracketed | "{" term {"," term} "}" */
bool parse_term(struct parser *parser, struct term *term)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->cursor;
    uint8_t sign = *start == '!' || *start == '-' ? accept_sign(lexer) : 0;
    struct constant constant;
    bool parsed;
    if (!sign && accept(lexer, '['))
        parsed = parse_bracketed(parser, term);
    else if (!sign && accept(lexer, '{'))
        parsed = parse_elements(parser, parser->terms.count, '}', term);
    else if (at_constant(lexer))
        parsed = parse_constant(lexer, &constant) && add_constant(parser, constant, &term->operand);
    else
        parsed = parse_named(parser, term);
    if (!parsed)
        return false;
    term->operand.flags |= sign;
    term->text = lexer_since(lexer, start);
    return true;
}
