/* Declarations of registers, variables and parameters. */
#include "ptx/parser.h"

#include <stdio.h>

#define MAX_VARIABLE_BYTES (1ULL << 40)
enum { MAX_ALIGNMENT = 1 << 30, MAX_NUMBERED_VARIABLES = 1 << 16, MAX_HEAD_BYTES = 4096 };

static bool accept_space(struct lexer *lexer, uint8_t *space)
{
    struct span word = peek_directive(lexer);
    for (int i = 0; i < IR_SPACE_COUNT && word.length > 1; i++) {
        if (span_is((struct span){word.start + 1, word.length - 1},
                    i == IR_SPACE_GENERIC ? "reg" : ir_space_names[i])) {
            lexer_take(lexer, word);
            *space = (uint8_t)i;
            return true;
        }
    }
    return false;
}

static bool parse_alignment(struct lexer *lexer, uint32_t *alignment)
{
    const char *at = lexer->cursor;
    uint64_t value;
    if (!parse_count(lexer, "an alignment", MAX_ALIGNMENT, &value))
        return false;
    *alignment = (uint32_t)value;
    return (value && !(value & (value - 1))) || reject(lexer, at, "an alignment must be a power of two");
}

/* After ".attribute": "(" attribute {"," attribute} ")" */
bool parse_attributes(struct parser *parser, bool *is_managed)
{
    struct lexer *lexer = &parser->lexer;
    uint64_t half;
    if (!expect(lexer, '('))
        return false;
    do {
        if (accept_word(lexer, ".managed"))
            *is_managed = true;
        else if (!accept_word(lexer, ".unified"))
            return unexpected(lexer, ".managed or .unified");
        else if (!expect(lexer, '(') || !parse_integer(lexer, &half) || !expect(lexer, ',') ||
                 !parse_integer(lexer, &half) || !expect(lexer, ')'))
            return false;
    } while (accept(lexer, ','));
    return expect(lexer, ')');
}

static bool is_fundamental(enum ir_type type)
{
    const struct ir_type_info *info = &ir_types[type];
    if (info->type_class == IR_CLASS_FLOAT)
        return type == IR_F16 || type == IR_F16X2 || type == IR_F32 || type == IR_F64;
    return type == IR_PRED || (info->bits >= 8 && info->elements == 1);
}

static bool parse_type(struct parser *parser, struct shape *shape)
{
    struct lexer *lexer = &parser->lexer;
    struct span word = peek_directive(lexer);
    shape->type = word.length ? ir_type_find(word.start + 1, word.length - 1) : IR_NONE;
    if (shape->type == IR_NONE) {
        if (accept_word(lexer, ".texref") || accept_word(lexer, ".samplerref") || accept_word(lexer, ".surfref"))
            return shape->space != IR_SPACE_GENERIC ||
                   reject(lexer, word.start, "a register cannot be a %.*s", SPAN(word));
        report_directive(parser, "a type such as .b32");
        return false;
    }
    if (!is_fundamental(shape->type))
        return reject(lexer, word.start, "only instructions name %.*s; declare it as .b%d", SPAN(word),
                      MAX(ir_types[shape->type].bits, 8));
    if (shape->type == IR_PRED && (shape->space != IR_SPACE_GENERIC || shape->vector > 1))
        return reject(lexer, word.start, "only a scalar register can be a .pred");
    lexer_take(lexer, word);
    return true;
}

/* After the state space: {".align" number | ".attribute" attributes | ".v2" | ".v4"} type */
static bool parse_element(struct parser *parser, struct shape *shape)
{
    struct lexer *lexer = &parser->lexer;
    shape->vector = 1;
    for (bool parsed = true;;) {
        if (accept_word(lexer, ".align"))
            parsed = parse_alignment(lexer, &shape->alignment);
        else if (accept_word(lexer, ".attribute"))
            parsed = parse_attributes(parser, &shape->is_managed);
        else if (accept_word(lexer, ".v2"))
            shape->vector = 2;
        else if (accept_word(lexer, ".v4"))
            shape->vector = 4;
        else if (accept_word(lexer, ".v8"))
            shape->vector = 8;
        else
            break;
        if (!parsed)
            return false;
    }
    if (!parse_type(parser, shape))
        return false;
    shape->size = shape->type == IR_NONE ? sizeof(uint64_t) : divide_up(ir_types[shape->type].bits, 8) * shape->vector;
    shape->alignment = MAX(shape->alignment, (uint32_t)shape->size);
    return true;
}

/* dimensions = {"[" [integer] "]"} */
static bool parse_dimensions(struct parser *parser, struct shape *shape, struct dimensions *dimensions)
{
    struct lexer *lexer = &parser->lexer;
    dimensions->count = 0;
    for (const char *at; at = lexer->cursor, accept(lexer, '[');) {
        uint64_t extent = 0;
        if (shape->space == IR_SPACE_GENERIC)
            return reject(lexer, at, "registers cannot form an array; '%.*s<N>' declares N of them", SPAN(shape->name));
        if (dimensions->count == MAX_DIMENSIONS)
            return past_limit(lexer, at, "an array is limited to %d dimensions", MAX_DIMENSIONS);
        if ((*lexer->cursor != ']' && !parse_integer(lexer, &extent)) || !expect(lexer, ']'))
            return false;
        if ((int64_t)extent < 0 || (extent == 0 && dimensions->count > 0))
            return reject(lexer, at, "this dimension needs a positive size");
        if (extent > MAX_VARIABLE_BYTES / shape->size)
            return past_limit(lexer, at, "a variable is limited to 1 TiB");
        shape->size *= MAX(extent, 1);
        shape->is_array = true;
        shape->is_unsized |= extent == 0;
        dimensions->extents[dimensions->count++] = extent;
    }
    if (shape->vector > 1)
        dimensions->extents[dimensions->count++] = shape->vector;
    if (shape->is_unsized)
        shape->size = 0;
    return true;
}

/* formal = (".param" | ".reg") element [".ptr" [space] [".align" number]] name dimensions */
bool parse_formal(struct parser *parser, struct shape *shape)
{
    struct lexer *lexer = &parser->lexer;
    *shape = (struct shape){.space = IR_SPACE_PARAM, .line = lexer->line};
    if (accept_word(lexer, ".reg")) {
        shape->space = IR_SPACE_GENERIC;
    } else if (!accept_word(lexer, ".param")) {
        report_directive(parser, "a parameter such as '.param .u64 name'");
        return false;
    }
    if (!parse_element(parser, shape))
        return false;
    /* These describe what it points to. */
    uint8_t space;
    uint32_t alignment;
    if (accept_word(lexer, ".ptr"))
        accept_space(lexer, &space);
    if (accept_word(lexer, ".align") && !parse_alignment(lexer, &alignment))
        return false;
    struct dimensions dimensions;
    return expect_name(lexer, "the parameter's name", &shape->name) && parse_dimensions(parser, shape, &dimensions);
}

static bool declare_registers(struct parser *parser, const struct shape *shape, bool numbered, uint32_t count)
{
    struct symbol symbol = {.kind = numbered ? SYMBOL_RANGE : SYMBOL_REGISTER,
                            .count = count,
                            .type = shape->type,
                            .vector = shape->vector};
    return add_registers(parser, shape, count, numbered, &symbol.index) && add_symbol(parser, shape->name, symbol);
}

/* A module may declare a variable .extern any number of times, and define it once. */
static uint32_t find_earlier_declaration(struct parser *parser, const struct shape *shape, bool is_extern)
{
    const struct symbol *old = symbols_clash(&parser->symbols, shape->name, SYMBOL_VARIABLE, 0);
    if (!old || old->kind != SYMBOL_VARIABLE)
        return IR_NO_INDEX;
    const struct ir_variable *variable = &parser->module->variables.items[old->index];
    bool agrees = variable->space == shape->space && variable->type == shape->type;
    return agrees && (is_extern || variable->is_extern) ? old->index : IR_NO_INDEX;
}

static bool declare_variable(struct parser *parser, const struct shape *shape, bool is_extern, uint32_t *index)
{
    static const uint8_t storages[IR_SPACE_COUNT] = {
        [IR_SPACE_GLOBAL] = IR_STORAGE_GLOBAL, [IR_SPACE_SHARED] = IR_STORAGE_SHARED,
        [IR_SPACE_LOCAL] = IR_STORAGE_FRAME,   [IR_SPACE_CONST] = IR_STORAGE_CONST,
        [IR_SPACE_PARAM] = IR_STORAGE_FRAME,
    };
    *index = find_earlier_declaration(parser, shape, is_extern);
    if (*index == IR_NO_INDEX) {
        if (!add_variable(parser, shape, storages[shape->space], index))
            return false;
        parser->module->variables.items[*index].is_extern = is_extern;
        return add_symbol(parser, shape->name, (struct symbol){.kind = SYMBOL_VARIABLE, .index = *index});
    }
    struct ir_variable *variable = &parser->module->variables.items[*index];
    variable->alignment = MAX(variable->alignment, shape->alignment);
    if (!is_extern) {
        variable->is_extern = false;
        variable->size = shape->size;
        variable->line = shape->line;
    }
    return true;
}

static bool declare_numbered_variables(struct parser *parser, struct statement statement, struct span head,
                                       struct shape shape, uint32_t count)
{
    struct span prefix = shape.name;
    /* Each costs real memory, unlike a register, so their number must stay in proportion to the text. */
    size_t allowed = MAX_NUMBERED_VARIABLES + (size_t)(parser->lexer.end - parser->lexer.text) / 16;
    if ((size_t)parser->module->variables.count + count > allowed || prefix.length > 200)
        return past_limit(&parser->lexer, prefix.start, "only registers can be numbered in such quantity");
    /* The printer must be able to leave out or move each .global and .const variable on its own. */
    bool note_each = shape.space == IR_SPACE_GLOBAL || shape.space == IR_SPACE_CONST;
    struct ir_note note = {.kind = IR_NOTE_VARIABLE, .line = shape.line};
    for (uint32_t i = 0; i < count; i++) {
        char name[256];
        shape.name.length = (uint32_t)snprintf(name, sizeof name, "%.*s%u", SPAN(prefix), i);
        if (!copy_name(parser, (struct span){name, shape.name.length}, &shape.name.start) ||
            !declare_variable(parser, &shape, statement.is_extern, &note.subject) ||
            (note_each && !add_note(parser, note, head, shape.name)))
            return false;
    }
    return note_each || count == 0 || add_note(parser, note, head, lexer_since(&parser->lexer, prefix.start));
}

/* declarator = name ("<" number ">" | dimensions ["=" initializer]) */
static bool parse_declarator(struct parser *parser, struct statement statement, struct span head, struct shape shape)
{
    struct lexer *lexer = &parser->lexer;
    struct dimensions dimensions;
    uint64_t count = 1;
    shape.line = lexer->line;
    if (!expect_name(lexer, "a name", &shape.name))
        return false;
    bool numbered = accept(lexer, '<');
    if (numbered ? !parse_count(lexer, "the number of registers", PTX_MAX_REGISTERS, &count) || !expect(lexer, '>')
                 : !parse_dimensions(parser, &shape, &dimensions))
        return false;
    bool initialized = *lexer->cursor == '=';
    if (initialized &&
        (numbered || statement.is_extern || (shape.space != IR_SPACE_GLOBAL && shape.space != IR_SPACE_CONST)))
        return reject(lexer, lexer->cursor,
                      "only a .global or .const variable that is defined here takes an initial value");
    if (shape.space == IR_SPACE_GENERIC)
        return declare_registers(parser, &shape, numbered, (uint32_t)count);
    if (numbered)
        return declare_numbered_variables(parser, statement, head, shape, (uint32_t)count);
    if (shape.is_unsized && !initialized && !statement.is_extern)
        return reject(lexer, shape.name.start, "array '%.*s' needs a size, an initial value or .extern",
                      SPAN(shape.name));
    struct ir_note note = {.kind = IR_NOTE_VARIABLE, .line = shape.line};
    return declare_variable(parser, &shape, statement.is_extern, &note.subject) &&
           (!accept(lexer, '=') || parse_initializer(parser, &dimensions, note.subject)) &&
           add_note(parser, note, head, lexer_since(lexer, shape.name.start));
}

/* variables = space element declarator {"," declarator} ";" */
static bool parse_variables(struct parser *parser, struct statement statement, struct shape shape)
{
    struct lexer *lexer = &parser->lexer;
    bool is_per_thread =
        shape.space == IR_SPACE_GENERIC || shape.space == IR_SPACE_LOCAL || shape.space == IR_SPACE_PARAM;
    if (is_per_thread && parser->function == IR_NO_INDEX)
        return reject(lexer, statement.start, "%.*s can be declared only inside a function",
                      SPAN(lexer_since(lexer, statement.start)));
    if (!parse_element(parser, &shape))
        return false;
    struct span head = lexer_since(lexer, statement.start);
    do {
        if (!parse_declarator(parser, statement, head, shape))
            return false;
        /* Each name's note repeats the head. */
        if (head.length > MAX_HEAD_BYTES && *lexer->cursor == ',')
            return past_limit(lexer, head.start, "a type that names share is limited to %d bytes", MAX_HEAD_BYTES);
    } while (accept(lexer, ','));
    return expect(lexer, ';') &&
           (shape.space != IR_SPACE_GENERIC || add_text_note(parser, IR_NOTE_TEXT, 0, statement.start, statement.line));
}

/* declaration = [".extern" | ".visible" | ".weak" | ".common"] (function | variables) */
bool parse_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct statement statement = {lexer->cursor, lexer->line, false};
    struct shape shape = {0};
    statement.is_extern = accept_word(lexer, ".extern");
    bool has_linkage = statement.is_extern || accept_word(lexer, ".visible") || accept_word(lexer, ".weak") ||
                       accept_word(lexer, ".common");
    if (accept_word(lexer, ".align") && !parse_alignment(lexer, &shape.alignment))
        return false;
    if (accept_space(lexer, &shape.space))
        return parse_variables(parser, statement, shape);
    if (accept_word(lexer, ".entry"))
        return parse_function(parser, statement, true);
    if (accept_word(lexer, ".func"))
        return parse_function(parser, statement, false);
    if (has_linkage || !report_c_statement(parser, statement.start))
        report_directive(parser,
                         parser->function == IR_NO_INDEX ? "a kernel, a function or a variable" : "a statement");
    return false;
}
