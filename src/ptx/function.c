/* The headings of kernels and functions, and their aliases and prototypes. */
#include "ptx/parser.h"

/* What a heading says, apart from its signature. */
struct heading {
    struct span name;
    uint32_t max_threads[3];
    uint32_t required_threads[3];
    uint32_t min_blocks[3]; /* Of these two, only the first number is written. */
    uint32_t max_registers[3];
    const char *native_only;
    uint32_t native_only_line;
};

/* formals = ["(" [formal {"," formal}] ")"] */
static bool parse_formals(struct parser *parser, uint32_t *count)
{
    struct lexer *lexer = &parser->lexer;
    *count = 0;
    if (!accept(lexer, '(') || accept(lexer, ')'))
        return true;
    do {
        struct shape shape;
        if (!parse_formal(parser, &shape) || !PUSH(parser, &parser->formals, shape))
            return false;
        ++*count;
    } while (accept(lexer, ','));
    return accept(lexer, ')') || unexpected(lexer, "',' or ')'");
}

static bool parse_sizes(struct lexer *lexer, unsigned most, uint32_t sizes[3])
{
    sizes[0] = sizes[1] = sizes[2] = 1;
    for (unsigned i = 0; i < most && (i == 0 || accept(lexer, ',')); i++) {
        uint64_t size;
        if (!parse_count(lexer, "a number", UINT32_MAX, &size))
            return false;
        sizes[i] = (uint32_t)size;
    }
    return true;
}

/* The directives between a signature and its body. */
static bool parse_tuning(struct parser *parser, struct heading *heading)
{
    static const struct {
        const char *name;
        unsigned numbers;
        bool native_only;
    } directives[] = {
        {".maxntid", 3, false},        {".reqntid", 3, false},
        {".minnctapersm", 1, false},   {".maxnreg", 1, false},
        {".maxnctapersm", 1, false},   {".noreturn", 0, false},
        {".abi_preserve", 1, false},   {".abi_preserve_control", 1, false},
        {".maxclusterrank", 1, false}, {".reqnctapercluster", 3, true},
        {".explicitcluster", 0, true}, {".blocksareclusters", 0, true},
    };
    struct lexer *lexer = &parser->lexer;
    for (;;) {
        uint32_t line = lexer->line, unused[3];
        if (accept_word(lexer, ".pragma")) {
            if (!parse_pragma(parser))
                return false;
            continue;
        }
        size_t i = 0;
        while (i < COUNT_OF(directives) && !accept_word(lexer, directives[i].name))
            i++;
        if (i == COUNT_OF(directives))
            return true;
        uint32_t *kept[] = {heading->max_threads, heading->required_threads, heading->min_blocks,
                            heading->max_registers};
        if (!parse_sizes(lexer, directives[i].numbers, i < COUNT_OF(kept) ? kept[i] : unused))
            return false;
        if (directives[i].native_only && !heading->native_only) {
            heading->native_only = directives[i].name;
            heading->native_only_line = line;
        }
    }
}

/* heading = formals name formals tuning */
static bool parse_heading(struct parser *parser, struct signature *signature, struct heading *heading)
{
    *signature = (struct signature){.first = parser->formals.count};
    return parse_formals(parser, &signature->result_count) &&
           expect_name(&parser->lexer, "the function's name", &heading->name) &&
           parse_formals(parser, &signature->parameter_count) && parse_tuning(parser, heading);
}

bool parse_prototype(struct parser *parser, struct signature *signature)
{
    struct heading heading = {0};
    return parse_heading(parser, signature, &heading);
}

static bool signatures_agree(const struct parser *parser, struct signature a, struct signature b)
{
    if (a.result_count != b.result_count || a.parameter_count != b.parameter_count)
        return false;
    for (uint32_t i = 0; i < a.result_count + a.parameter_count; i++)
        if (parser->formals.items[a.first + i].size != parser->formals.items[b.first + i].size)
            return false;
    return true;
}

static bool check_kernel_signature(struct parser *parser, struct signature signature)
{
    for (uint32_t i = 0; i < signature.result_count + signature.parameter_count; i++) {
        const struct shape *formal = &parser->formals.items[signature.first + i];
        if (i < signature.result_count)
            return reject(&parser->lexer, formal->name.start,
                          "a kernel returns nothing; give it a pointer to write to");
        if (formal->space != IR_SPACE_PARAM || formal->is_unsized)
            return reject(&parser->lexer, formal->name.start, "a kernel's parameter must be a .param of known size");
    }
    return true;
}

static bool declare_function(struct parser *parser, struct span name, struct signature signature,
                             struct ir_function function, uint32_t *index)
{
    struct ir_module *module = parser->module;
    const struct symbol *old = symbols_find(&parser->symbols, name, SYMBOL_FUNCTION);
    if (!old || old->kind != SYMBOL_FUNCTION) {
        *index = module->functions.count;
        return copy_name(parser, name, &function.name) && PUSH(parser, &module->functions, function) &&
               PUSH(parser, &parser->function_states, (struct function_state){signature, IR_NO_INDEX}) &&
               add_symbol(parser, name, (struct symbol){.kind = SYMBOL_FUNCTION, .index = *index});
    }
    *index = old->index;
    struct ir_function *earlier = &module->functions.items[*index];
    struct function_state *state = &parser->function_states.items[*index];
    if (function.is_defined && (earlier->is_defined || earlier->alias_of != IR_NO_INDEX))
        return reject(&parser->lexer, name.start, "'%.*s' is already defined, on line %u", SPAN(name), earlier->line);
    if (earlier->is_kernel != function.is_kernel || !signatures_agree(parser, state->signature, signature))
        return reject(&parser->lexer, name.start, "'%.*s' does not match its declaration on line %u", SPAN(name),
                      earlier->line);
    if (function.is_defined) {
        earlier->is_defined = true;
        earlier->line = function.line;
        state->signature = signature;
    }
    return true;
}

static bool add_formal(struct parser *parser, const struct shape *formal, bool is_result)
{
    const struct ir_function *function = current_function(parser);
    bool is_register = formal->space == IR_SPACE_GENERIC;
    struct symbol symbol = {
        .kind = is_register ? SYMBOL_REGISTER : SYMBOL_VARIABLE, .type = formal->type, .vector = formal->vector};
    enum ir_storage storage = function->is_kernel ? IR_STORAGE_PARAMETER : IR_STORAGE_FRAME;
    if (!(is_register ? add_registers(parser, formal, 1, false, &symbol.index)
                      : add_variable(parser, formal, storage, &symbol.index)))
        return false;
    if (!is_register)
        parser->variable_states.items[symbol.index].is_input = !is_result;
    if (formal->is_unsized || formal->type == IR_NONE)
        mark_native_only(parser, formal->is_unsized ? "a parameter of unknown size" : "an opaque parameter",
                         formal->line);
    for (uint32_t i = 0; i < (is_register ? formal->vector : 1U); i++) {
        struct ir_operand operand =
            make_operand(is_register ? IR_OPERAND_REGISTER : IR_OPERAND_VARIABLE, symbol.index + i);
        if (!(is_result ? PUSH(parser, &parser->pools.results, operand)
                        : PUSH(parser, &parser->pools.parameters, operand)))
            return false;
    }
    return !function->is_defined || span_is(formal->name, "_") || add_symbol(parser, formal->name, symbol);
}

static bool add_formals(struct parser *parser)
{
    struct signature signature = parser->function_states.items[parser->function].signature;
    for (uint32_t i = 0; i < signature.result_count + signature.parameter_count; i++)
        if (!add_formal(parser, &parser->formals.items[signature.first + i], i < signature.result_count))
            return false;
    return true;
}

static bool parse_definition(struct parser *parser, uint32_t index, const struct heading *heading)
{
    struct ir_function *function = &parser->module->functions.items[index];
    memcpy(function->max_threads, heading->max_threads, sizeof function->max_threads);
    memcpy(function->required_threads, heading->required_threads, sizeof function->required_threads);
    function->min_blocks = heading->min_blocks[0];
    function->max_registers = heading->max_registers[0];
    function->native_only = heading->native_only;
    function->native_only_line = heading->native_only_line;
    if (!begin_function(parser, index) || !open_scope(parser, parser->lexer.cursor) || !add_formals(parser) ||
        !parse_body(parser))
        return false;
    finish_function(parser);
    return true;
}

/* After ".entry" or ".func": [".attribute" attributes] heading (body | ";") */
bool parse_function(struct parser *parser, struct statement statement, bool is_kernel)
{
    struct lexer *lexer = &parser->lexer;
    struct signature signature;
    struct heading heading = {0};
    bool is_managed;
    if ((accept_word(lexer, ".attribute") && !parse_attributes(parser, &is_managed)) ||
        !parse_heading(parser, &signature, &heading) || (is_kernel && !check_kernel_signature(parser, signature)))
        return false;
    bool is_defined = *lexer->cursor == '{';
    if (parser->function != IR_NO_INDEX && (is_defined || is_kernel))
        return reject(lexer, statement.start, "'%.*s' begins inside '%s', which lacks a '}'", SPAN(heading.name),
                      current_function(parser)->name);
    if (is_defined && statement.is_extern)
        return reject(lexer, statement.start, "an .extern function has no body; did you mean '.visible'?");
    if (!is_defined && *lexer->cursor != ';' && !statement.is_extern) {
        report_directive(parser, "'{' or ';'");
        return false;
    }
    struct ir_function function = {.is_kernel = is_kernel,
                                   .is_defined = is_defined,
                                   .line = statement.line,
                                   .frame_alignment = 1,
                                   .alias_of = IR_NO_INDEX};
    uint32_t index;
    if (!declare_function(parser, heading.name, signature, function, &index) ||
        !add_text_note(parser, is_defined ? IR_NOTE_DEFINITION : IR_NOTE_DECLARATION, index, statement.start,
                       statement.line))
        return false;
    if (is_defined)
        return parse_definition(parser, index, &heading);
    accept(lexer, ';'); /* ptxas lets an .extern declaration do without. */
    return true;
}

bool complete_declarations(struct parser *parser)
{
    for (uint32_t i = 0; i < parser->module->functions.count; i++) {
        if (parser->module->functions.items[i].is_defined)
            continue;
        if (!begin_function(parser, i) || !add_formals(parser))
            return false;
        finish_function(parser);
    }
    return true;
}

bool expect_function(struct parser *parser, uint32_t *function)
{
    struct span name;
    if (!expect_name(&parser->lexer, "a function", &name))
        return false;
    const struct symbol *symbol = symbols_find(&parser->symbols, name, SYMBOL_FUNCTION);
    if (!symbol) {
        report_undeclared(parser, name);
        return false;
    }
    *function = symbol->index;
    return (symbol->kind == SYMBOL_FUNCTION && !parser->module->functions.items[*function].is_kernel) ||
           reject(&parser->lexer, name.start, "'%.*s' is not a .func", SPAN(name));
}

/* alias = ".alias" name "," name ";" */
bool parse_alias(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->cursor;
    uint32_t line = lexer->line, alias, original;
    lexer_take(lexer, word_at(start));
    if (!expect_function(parser, &alias) || !expect(lexer, ',') || !expect_function(parser, &original) ||
        !expect(lexer, ';'))
        return false;
    struct ir_function *functions = parser->module->functions.items;
    const struct function_state *states = parser->function_states.items;
    if (functions[alias].is_defined || functions[alias].alias_of != IR_NO_INDEX || alias == original)
        return reject(lexer, start, "'%s' is already defined, so it cannot be an alias", functions[alias].name);
    if (!signatures_agree(parser, states[alias].signature, states[original].signature))
        return reject(lexer, start, "'%s' and '%s' have different parameters", functions[alias].name,
                      functions[original].name);
    functions[alias].alias_of = original;
    parser->has_aliases = true;
    return add_text_note(parser, IR_NOTE_ALIAS, alias, start, line);
}
