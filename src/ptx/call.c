/* The operands of `call`, and their agreement with the callee's signature. */
#include "ptx/parser.h"

#include <inttypes.h>

struct call {
    struct term callee;
    const char *name; /* For messages. */
    struct ir_operand prototype;
    struct signature signature;
    uint32_t result_count; /* parser->terms holds the results, then the arguments. */
};

/* actuals = ["(" [term {"," term}] ")"] */
static bool parse_actuals(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (!accept(lexer, '(') || accept(lexer, ')'))
        return true;
    do {
        struct term term;
        if (!parse_term(parser, &term) || !PUSH(parser, &parser->terms, term))
            return false;
    } while (accept(lexer, ','));
    return expect(lexer, ')');
}

static bool parse_callee(struct parser *parser, struct call *call)
{
    struct lexer *lexer = &parser->lexer;
    if (!expect_name(lexer, "the function to call", &call->callee.text))
        return false;
    const struct symbol *symbol = symbols_find(&parser->symbols, call->callee.text, SYMBOL_FUNCTION);
    if (!symbol || symbol->kind != SYMBOL_FUNCTION) {
        current_function(parser)->calls_indirectly = true;
        return resolve_name(parser, &call->callee) &&
               check_register(parser, call->callee, registers_for(IR_U32, true), IR_U64, "an indirect call");
    }
    const struct ir_function *function = &parser->module->functions.items[symbol->index];
    if (function->is_kernel)
        return reject(lexer, call->callee.text.start, "'%s' is a kernel, and only a .func can be called",
                      function->name);
    call->name = function->name;
    call->signature = parser->function_states.items[symbol->index].signature;
    call->callee.operand = make_operand(IR_OPERAND_FUNCTION, symbol->index);
    return add_reference(parser, call->callee.operand);
}

/* A .callprototype, a .calltargets list, or a variable that is initialised with functions. */
static bool parse_call_prototype(struct parser *parser, struct call *call)
{
    struct span name;
    if (!expect_name(&parser->lexer, "a .callprototype", &name))
        return false;
    const struct symbol *symbol = symbols_find(&parser->symbols, name, SYMBOL_PROTOTYPE);
    if (!symbol) {
        report_undeclared(parser, name);
        return false;
    }
    if (symbol->kind == SYMBOL_PROTOTYPE) {
        struct prototype prototype = parser->prototypes.items[symbol->index];
        call->name = parser->module->names.items[prototype.name];
        call->signature = prototype.signature;
        call->prototype = make_operand(IR_OPERAND_NAME, prototype.name);
        return true;
    }
    struct ir_variable *table =
        symbol->kind == SYMBOL_VARIABLE ? &parser->module->variables.items[symbol->index] : NULL;
    if (!table || !table->relocation_count || table->relocations[0].target.kind != IR_OPERAND_FUNCTION)
        return reject(&parser->lexer, name.start, "'%.*s' is no .callprototype, .calltargets or table of functions",
                      SPAN(name));
    table->is_call_table = true;
    call->name = table->name;
    call->signature = parser->function_states.items[table->relocations[0].target.index].signature;
    call->prototype = make_operand(IR_OPERAND_VARIABLE, symbol->index);
    return add_reference(parser, call->prototype);
}

static bool check_variable(struct parser *parser, const struct call *call, struct term term, const struct shape *formal)
{
    const struct ir_variable *variable = &parser->module->variables.items[term.operand.index];
    if (variable->space != IR_SPACE_PARAM || parser->variable_states.items[term.operand.index].is_input)
        return reject(&parser->lexer, term.text.start, "a call cannot pass '%s' itself; load it into a register first",
                      variable->name);
    if (formal->is_unsized || variable->size == formal->size)
        return true;
    return reject(&parser->lexer, term.text.start, "'%s' has %" PRIu64 " bytes, and '%s' takes %" PRIu64 " here",
                  variable->name, variable->size, call->name, formal->size);
}

/* Checks one argument or result, and appends its scalars to parser->terms. */
static bool bind_actual(struct parser *parser, const struct call *call, struct term term, const struct shape *formal,
                        bool is_result)
{
    if (term.operand.kind == IR_OPERAND_VARIABLE && !term.operand.flags)
        return check_variable(parser, call, term, formal) && PUSH(parser, &parser->terms, term);
    if (formal->is_array && formal->size > sizeof(uint64_t))
        return reject(&parser->lexer, term.text.start, "'%s' takes an array here, so pass a .param variable",
                      call->name);
    uint32_t accepted = registers_for(formal->type, false);
    if (term.operand.flags == IR_OPERAND_WHOLE_VECTOR && term.operand.count == formal->vector) {
        if (formal->space == IR_SPACE_PARAM)
            mark_native_only(parser, "a vector register passed as a .param", parser->line);
        for (uint32_t i = 0; i < formal->vector; i++) {
            struct term element = {POOL_AT(parser, items, term.operand.index + i), term.text};
            element.operand.flags = i == 0 ? IR_OPERAND_WHOLE_VECTOR : 0;
            if (!check_register(parser, element, accepted, formal->type, call->name) ||
                !PUSH(parser, &parser->terms, element))
                return false;
        }
        return true;
    }
    if (term.operand.kind == IR_OPERAND_NONE && is_result) {
        /* A result that is thrown away goes to a register that nothing else can name. */
        struct shape sink = {.name = term.text, .type = formal->type, .vector = 1};
        term.operand.kind = IR_OPERAND_REGISTER;
        return add_registers(parser, &sink, 1, false, &term.operand.index) && PUSH(parser, &parser->terms, term);
    }
    if (formal->vector > 1 || formal->is_array || term.operand.flags)
        return reject(&parser->lexer, term.text.start, "'%.*s' does not suit parameter '%.*s' of '%s'", SPAN(term.text),
                      SPAN(formal->name), call->name);
    if (term.operand.kind == IR_OPERAND_IMMEDIATE && term.operand.count == IR_F64 && formal->type == IR_B32 &&
        !is_result) {
        mark_native_only(parser, "a decimal floating-point literal passed as a .b32", parser->line);
        return PUSH(parser, &parser->terms, term);
    }
    bool suits = term.operand.kind == IR_OPERAND_IMMEDIATE && !is_result
                     ? check_constant(parser, &term, formal->type, call->name)
                     : check_register(parser, term, accepted, formal->type, call->name);
    /* An indirect call has nothing else to tell how wide a literal is. */
    if (term.operand.kind == IR_OPERAND_IMMEDIATE && ir_types[term.operand.count].bits == 64 &&
        ir_types[formal->type].bits < 64)
        term.operand.count = IR_U32;
    return suits && PUSH(parser, &parser->terms, term);
}

static bool bind_list(struct parser *parser, const struct call *call, bool is_result, struct ir_operand *list)
{
    uint32_t end = parser->terms.count, skipped = is_result ? 0 : call->result_count;
    uint32_t written = is_result ? call->result_count : end - skipped;
    uint32_t wanted = is_result ? call->signature.result_count : call->signature.parameter_count;
    uint32_t first_formal = call->signature.first + (is_result ? 0 : call->signature.result_count);
    bool omits_rest = written + 1 == wanted && parser->formals.items[first_formal + written].is_unsized;
    if (written != wanted && !omits_rest)
        return reject(&parser->lexer, call->callee.text.start, "'%s' %s %u %s%s, and this call has %u", call->name,
                      is_result ? "gives" : "takes", wanted, is_result ? "result" : "argument", wanted == 1 ? "" : "s",
                      written);
    for (uint32_t i = 0; i < written; i++)
        if (!bind_actual(parser, call, parser->terms.items[skipped + i], &parser->formals.items[first_formal + i],
                         is_result))
            return false;
    return make_list(parser, end, list);
}

/* call = [actuals ","] callee ["," actuals] ["," prototype] */
bool parse_call(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct call call = {0};
    if (*lexer->cursor == '(' && !(parse_actuals(parser) && expect(lexer, ',')))
        return false;
    call.result_count = parser->terms.count;
    if (!parse_callee(parser, &call))
        return false;
    bool more = accept(lexer, ',');
    if (more && *lexer->cursor == '(') {
        if (!parse_actuals(parser))
            return false;
        more = accept(lexer, ',');
    }
    bool is_direct = call.callee.operand.kind == IR_OPERAND_FUNCTION;
    if (more && is_direct)
        return unexpected(lexer, "arguments in parentheses");
    if (!more && *lexer->cursor == '(')
        return reject(lexer, lexer->cursor, "a ',' must stand between the function and its arguments");
    if (!more && !is_direct)
        return reject(lexer, lexer->token_end, "a call through a register must end with the name of a .callprototype");
    struct ir_operand results, arguments;
    if ((more && !parse_call_prototype(parser, &call)) || !bind_list(parser, &call, true, &results) ||
        !bind_list(parser, &call, false, &arguments))
        return false;
    return PUSH(parser, &parser->pools.operands, results) &&
           PUSH(parser, &parser->pools.operands, call.callee.operand) &&
           PUSH(parser, &parser->pools.operands, arguments) && PUSH(parser, &parser->pools.operands, call.prototype);
}
