/* Adds what the parser has read to the module. */
#include "ptx/parser.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_VARIABLES = 1 << 24 };

#define PRESIZE(array, count) REGION_RESERVE(parser->region, &(array), (count) + 8)

bool begin_module(struct parser *parser)
{
    /* Room that is never written costs no memory, so these allow for denser text than compilers write. */
    size_t size = (size_t)(parser->lexer.end - parser->lexer.text);
    struct ir_pools *pools = &parser->pools;
    struct ir_module *module = parser->module = calloc(1, sizeof *module);
    static const char braces[] = "{\0}";
    if (!module)
        return out_of_memory(parser);
    parser->region = parser->symbols.region = module->arena.region = &module->region;
    region_open_lasting(parser->region, size + size / 4);
    if (!mnemonics_create(&parser->mnemonics) || !PRESIZE(pools->instructions, size / 16) ||
        !PRESIZE(pools->operands, size / 5) || !PRESIZE(pools->constants, size / 64) ||
        !PRESIZE(pools->items, size / 64) || !PRESIZE(pools->notes, size / 256) || !PRESIZE(module->texts, size / 32))
        return out_of_memory(parser);
    memcpy(module->texts.items, braces, sizeof braces);
    module->texts.count = sizeof braces;
    /* No pool is NULL, so a function's stretch of an empty one is still a valid pointer. */
    bool fits = true;
#define RESERVE(element, name) fits = fits && REGION_RESERVE(parser->region, &pools->name, 1);
    IR_POOLS(RESERVE)
#undef RESERVE
    return fits || out_of_memory(parser);
}

bool begin_function(struct parser *parser, uint32_t function)
{
    parser->function = function;
    parser->frame_top = parser->table_edges = 0;
#define BEGIN(element, name) parser->base.name = parser->pools.name.count;
    IR_POOLS(BEGIN)
#undef BEGIN
    return PUSH(parser, &parser->pool_order, function);
}

void finish_function(struct parser *parser)
{
    struct ir_function *function = current_function(parser);
#define FINISH(element, name) function->name.count = POOL_COUNT(parser, name);
    IR_POOLS(FINISH)
#undef FINISH
    parser->function = IR_NO_INDEX;
}

static void resolve_aliases(const struct ir_module *module, struct ir_operand *operands, uint32_t count)
{
    for (struct ir_operand *operand = operands; operand < operands + count; operand++)
        if (operand->kind == IR_OPERAND_FUNCTION && module->functions.items[operand->index].alias_of != IR_NO_INDEX)
            operand->index = module->functions.items[operand->index].alias_of;
}

static void resolve_all_aliases(struct parser *parser)
{
    struct ir_module *module = parser->module;
    resolve_aliases(module, parser->pools.operands.items, parser->pools.operands.count);
    resolve_aliases(module, parser->pools.items.items, parser->pools.items.count);
    resolve_aliases(module, parser->pools.references.items, parser->pools.references.count);
    for (uint32_t i = 0; i < module->variables.count; i++) {
        struct ir_relocation *relocations = (struct ir_relocation *)module->variables.items[i].relocations;
        for (uint32_t j = 0; j < module->variables.items[i].relocation_count; j++)
            resolve_aliases(module, &relocations[j].target, 1);
    }
    for (uint32_t i = 0; i < module->functions.count; i++) {
        struct ir_function *alias = &module->functions.items[i];
        if (alias->alias_of != IR_NO_INDEX) {
            module->functions.items[alias->alias_of].address_taken |= alias->address_taken;
            alias->address_taken = false;
        }
    }
}

bool finish_module(struct parser *parser)
{
    struct ir_module *module = parser->module;
    if (parser->has_aliases)
        resolve_all_aliases(parser);
    /* The pools have stopped moving, so functions can point into them. */
    struct pool_bases next = {0};
    for (uint32_t i = 0; i < parser->pool_order.count; i++) {
        struct ir_function *function = &module->functions.items[parser->pool_order.items[i]];
#define PLACE(element, name)                                     \
    function->name.items = parser->pools.name.items + next.name; \
    next.name += function->name.count;
        IR_POOLS(PLACE)
#undef PLACE
    }
    for (uint32_t i = 0; i < module->variables.count; i++) {
        struct ir_variable *variable = &module->variables.items[i];
        if (variable->storage == IR_STORAGE_CONST) {
            variable->offset = align_up(module->const_bytes, variable->alignment);
            module->const_bytes = variable->offset + variable->size;
            if (module->const_bytes > INT32_MAX)
                return !fail_at(parser->lexer.diagnostic, PTXL_ERROR_LIMIT, variable->line, 0,
                                "the .const variables take 2 GiB or more, and a GPU has room for 64 KiB");
        }
    }
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        if (function->address_taken && !function->is_kernel && !PUSH(parser, &module->indirect_targets, i))
            return false;
    }
    return true;
}

bool copy_name(struct parser *parser, struct span name, const char **copy)
{
    *copy = arena_copy(&parser->module->arena, name.start, name.length);
    return *copy || out_of_memory(parser);
}

bool add_name(struct parser *parser, struct span name, uint32_t *index)
{
    const char *copy;
    *index = parser->module->names.count;
    return copy_name(parser, name, &copy) && PUSH(parser, &parser->module->names, copy);
}

/* ptxas takes only ASCII, and a string holds nothing that matters more than a file's name. */
static const char *copy_string(const char *at, const char *end, char **out)
{
    const char *start = at;
    do
        *(*out)++ = (char)(*at >= ' ' && *at <= '~' ? *at : '?');
    while ((at++ == start || at[-1] != '"') && at < end);
    return at;
}

static inline bool is_plain(char character)
{
    return character > '#' && character != '/';
}

/* Each run of space and comments becomes its line breaks, or one space. The copy is never the longer. */
static char *copy_tokens(struct span text, bool keep_lines, char *out)
{
    const char *end = text.start + text.length;
    struct lexer gap = {.end = end};
    for (const char *at = text.start; at < end;) {
        if (is_plain(*at) || (*at == ' ' && is_plain(at[1]))) {
            *out++ = *at++;
            continue;
        }
        if (*at == '"') {
            at = copy_string(at, end, &out);
            continue;
        }
        gap.line = 0;
        lexer_advance(&gap, at);
        if (gap.cursor == at) {
            *out++ = *at++;
            continue;
        }
        if (gap.line == 0 || !keep_lines)
            *out++ = ' ';
        for (; gap.line > 0 && keep_lines; gap.line--)
            *out++ = '\n';
        at = gap.cursor;
    }
    return out;
}

bool place_note(struct parser *parser, struct ir_note note)
{
    if (parser->function == IR_NO_INDEX)
        return PUSH(parser, &parser->module->notes, note);
    note.instruction = POOL_COUNT(parser, instructions);
    return PUSH(parser, &parser->pools.notes, note);
}

bool add_note(struct parser *parser, struct ir_note note, struct span head, struct span body)
{
    struct ir_module *module = parser->module;
    if (!REGION_RESERVE(parser->region, &module->texts, (size_t)head.length + body.length + 2))
        return out_of_memory(parser);
    note.text = module->texts.count;
    char *out = module->texts.items + note.text;
    if (head.length) {
        out = copy_tokens(head, false, out);
        *out++ = ' ';
    }
    out = copy_tokens(body, true, out);
    *out++ = '\0';
    module->texts.count = (uint32_t)(out - module->texts.items);
    return place_note(parser, note);
}

bool add_symbol(struct parser *parser, struct span name, struct symbol symbol)
{
    struct lexer *lexer = &parser->lexer;
    const struct symbol *old = symbols_clash(&parser->symbols, name, symbol.kind, symbol.count);
    if (!old)
        return symbols_add(&parser->symbols, name, symbol) || out_of_memory(parser);
    /* The names of `.local .b32 a<4>` are not in the text. */
    const char *at = name.start >= lexer->text && name.start < lexer->end ? name.start : lexer->token_end;
    if (old->name < lexer->text || old->name >= lexer->end)
        return reject(lexer, at, "'%.*s' is already declared in this scope", SPAN(name));
    return reject(lexer, at, "'%.*s%s' is already declared in this scope, on line %u", SPAN(name),
                  symbol.kind == SYMBOL_RANGE ? "<>" : "", lexer_line_of(lexer, old->name));
}

bool add_registers(struct parser *parser, const struct shape *shape, uint32_t count, bool numbered, uint32_t *first)
{
    struct ir_register_group group = {
        .first = POOL_COUNT(parser, register_types), .count = count * shape->vector, shape->vector, numbered};
    *first = group.first;
    if (group.count > PTX_MAX_REGISTERS - group.first)
        return past_limit(&parser->lexer, shape->name.start, "a function is limited to %d registers",
                          PTX_MAX_REGISTERS);
    if (group.count > PTX_MAX_MODULE_REGISTERS - parser->pools.register_types.count)
        return past_limit(&parser->lexer, shape->name.start, "a module is limited to %d registers",
                          PTX_MAX_MODULE_REGISTERS);
    if (!REGION_RESERVE(parser->region, &parser->pools.register_types, group.count))
        return out_of_memory(parser);
    memset(&POOL_AT(parser, register_types, group.first), shape->type, group.count);
    parser->pools.register_types.count += group.count;
    return copy_name(parser, shape->name, &group.name) && PUSH(parser, &parser->pools.register_groups, group);
}

static bool place_variable(struct parser *parser, struct ir_variable *variable)
{
    if (variable->storage != IR_STORAGE_FRAME && variable->storage != IR_STORAGE_PARAMETER)
        return true;
    struct ir_function *function = current_function(parser);
    bool in_frame = variable->storage == IR_STORAGE_FRAME;
    variable->offset = align_up(in_frame ? parser->frame_top : function->parameter_bytes, variable->alignment);
    uint64_t end = variable->offset + variable->size;
    if (end > INT32_MAX)
        return past_limit(&parser->lexer, parser->lexer.token_end,
                          "a function's .local and .param variables are limited to 2 GiB");
    if (in_frame) {
        parser->frame_top = end;
        parser->local_count += variable->space == IR_SPACE_LOCAL;
        function->frame_bytes = MAX(function->frame_bytes, (uint32_t)end);
        function->frame_alignment = MAX(function->frame_alignment, variable->alignment);
    } else {
        function->parameter_bytes = (uint32_t)end;
    }
    return true;
}

static bool name_variable(struct parser *parser, struct span name, struct ir_variable *variable)
{
    if (!copy_name(parser, name, &variable->source_name))
        return false;
    variable->name = variable->source_name;
    if (variable->storage != IR_STORAGE_CONST || parser->function == IR_NO_INDEX)
        return true;
    char unique[256];
    int length = snprintf(unique, sizeof unique, "%.*s$ptxlab$%u", SPAN(name), parser->module->variables.count);
    return copy_name(parser, (struct span){unique, (uint32_t)length}, &variable->name);
}

bool add_variable(struct parser *parser, const struct shape *shape, enum ir_storage storage, uint32_t *index)
{
    struct ir_variable variable = {
        .space = shape->space,
        .storage = shape->type == IR_NONE && storage != IR_STORAGE_PARAMETER ? IR_STORAGE_OPAQUE : storage,
        .type = shape->type,
        .is_managed = shape->is_managed,
        .element_bytes = (uint8_t)(ir_types[shape->type].bits / 8 * shape->vector),
        .alignment = shape->alignment,
        .size = shape->size,
        .function = parser->function,
        .line = shape->line,
    };
    struct variable_state state = {.last_user = IR_NO_INDEX};
    *index = parser->module->variables.count;
    if (*index == MAX_VARIABLES)
        return past_limit(&parser->lexer, parser->lexer.token_end, "a module is limited to %d variables",
                          MAX_VARIABLES);
    return name_variable(parser, shape->name, &variable) && place_variable(parser, &variable) &&
           PUSH(parser, &parser->module->variables, variable) && PUSH(parser, &parser->variable_states, state);
}

bool add_constant(struct parser *parser, struct constant constant, struct ir_operand *operand)
{
    *operand = (struct ir_operand){IR_OPERAND_IMMEDIATE, 0, constant.type, POOL_COUNT(parser, constants)};
    return PUSH(parser, &parser->pools.constants, constant.bits);
}

bool add_reference(struct parser *parser, struct ir_operand operand)
{
    uint32_t *last_user = operand.kind == IR_OPERAND_VARIABLE ? &parser->variable_states.items[operand.index].last_user
                                                              : &parser->function_states.items[operand.index].last_user;
    if (*last_user == parser->function)
        return true;
    if (!PUSH(parser, &parser->pools.references, operand))
        return false;
    *last_user = parser->function;
    return true;
}

void mark_native_only(struct parser *parser, const char *what, uint32_t line)
{
    struct ir_function *function = current_function(parser);
    if (!function->native_only) {
        function->native_only = what;
        function->native_only_line = line;
    }
}
