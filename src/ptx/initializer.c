/* The initial values of .global and .const variables. */
#include "ptx/parser.h"

#include <inttypes.h>

struct initializer {
    struct dimensions *dimensions;
    enum ir_type type;
    uint32_t element_bytes;
};

static bool append(struct parser *parser, uint64_t bits, uint32_t bytes)
{
    if (!REGION_RESERVE(parser->region, &parser->initial, 2 * sizeof bits))
        return out_of_memory(parser);
    const uint64_t wide[2] = {bits, 0};
    memcpy(parser->initial.items + parser->initial.count, wide, sizeof wide);
    parser->initial.count += bytes;
    return true;
}

/* address = (name | "generic" "(" name ")") ["+" integer] */
static bool parse_address(struct parser *parser, struct ir_relocation *relocation)
{
    struct lexer *lexer = &parser->lexer;
    struct span name;
    if (!expect_name(lexer, "a value", &name))
        return false;
    relocation->generic = span_is(name, "generic") && accept(lexer, '(');
    if (relocation->generic && !(expect_name(lexer, "a variable", &name) && expect(lexer, ')')))
        return false;
    uint32_t number;
    const struct symbol *symbol = symbols_resolve(&parser->symbols, name, &number);
    if (!symbol) {
        report_undeclared(parser, name);
        return false;
    }
    uint8_t space = symbol->kind == SYMBOL_VARIABLE ? parser->module->variables.items[symbol->index].space : 0;
    if (symbol->kind == SYMBOL_FUNCTION)
        parser->module->functions.items[symbol->index].address_taken = true;
    else if (space != IR_SPACE_GLOBAL && space != IR_SPACE_CONST)
        return reject(
            lexer, name.start,
            "an initial value can name only a function or a .global or .const variable, and '%.*s' is neither",
            SPAN(name));
    relocation->target = make_operand(space ? IR_OPERAND_VARIABLE : IR_OPERAND_FUNCTION, symbol->index);
    uint64_t addend = 0;
    if (accept(lexer, '+') && !parse_integer(lexer, &addend))
        return false;
    relocation->addend = (int64_t)addend;
    relocation->offset = parser->initial.count;
    return PUSH(parser, &parser->relocations, *relocation);
}

/* After a mask such as 0xff00: "(" (integer | address) ")" */
static bool parse_masked(struct parser *parser, const char *at, struct constant *constant)
{
    struct lexer *lexer = &parser->lexer;
    uint8_t byte = constant->bits ? (uint8_t)(__builtin_ctzll(constant->bits) / 8) : 0;
    if (constant_is_float(*constant) || constant->bits != 0xffULL << 8 * byte)
        return reject(lexer, at, "a mask must pick one whole byte, as 0xff00 does");
    struct ir_relocation relocation = {.first_byte = byte, .byte_count = 1};
    uint64_t value = 0;
    if (!(at_constant(lexer) ? parse_integer(lexer, &value) : parse_address(parser, &relocation)))
        return false;
    *constant = (struct constant){value >> 8 * byte & 0xff, IR_U64};
    return expect(lexer, ')');
}

static bool parse_value(struct parser *parser, const struct initializer *initializer)
{
    struct lexer *lexer = &parser->lexer;
    const char *at = lexer->cursor;
    enum ir_type type = initializer->type;
    if (!at_constant(lexer)) {
        struct ir_relocation relocation = {.byte_count = (uint8_t)initializer->element_bytes};
        if (!parse_address(parser, &relocation))
            return false;
        if (ir_types[type].type_class == IR_CLASS_FLOAT || (ir_types[type].bits != 32 && ir_types[type].bits != 64))
            return reject(lexer, at, "a .%s cannot hold an address; use .u64", ir_types[type].name);
        return append(parser, 0, initializer->element_bytes);
    }
    struct constant constant;
    if (!parse_constant(lexer, &constant) || (accept(lexer, '(') && !parse_masked(parser, at, &constant)))
        return false;
    if (constant_is_float(constant) && ir_types[type].type_class == IR_CLASS_BITS)
        type = type == IR_B64 ? IR_F64 : IR_F32;
    if (!constant_convert(&constant, type))
        return reject(lexer, at, "'%.*s' is no value for a .%s variable", SPAN(lexer_since(lexer, at)),
                      ir_types[type].name);
    return append(parser, constant.bits, initializer->element_bytes);
}

/* initializer = value | "{" [initializer {"," initializer}] "}" */
static bool parse_level(struct parser *parser, const struct initializer *initializer, unsigned level)
{
    struct lexer *lexer = &parser->lexer;
    struct dimensions *dimensions = initializer->dimensions;
    if (level == dimensions->count)
        return parse_value(parser, initializer);
    if (!expect(lexer, '{'))
        return false;
    uint64_t count = 0, extent = dimensions->extents[level];
    for (bool more = *lexer->cursor != '}'; more; more = accept(lexer, ','), count++) {
        if (count == extent && extent)
            return reject(lexer, lexer->cursor, "too many values: there is room for %" PRIu64, extent);
        if (!parse_level(parser, initializer, level + 1))
            return false;
    }
    if (extent == 0)
        dimensions->extents[level] = count;
    return expect(lexer, '}');
}

/* "{" name "=" (name | integer) {"," ...} "}": the fields of a texture, sampler or surface. */
static bool parse_fields(struct lexer *lexer)
{
    struct span name;
    uint64_t value;
    if (!expect(lexer, '{'))
        return false;
    do
        if (!expect_name(lexer, "a field", &name) || !expect(lexer, '=') ||
            !(at_constant(lexer) ? parse_integer(lexer, &value) : expect_name(lexer, "a value", &name)))
            return false;
    while (accept(lexer, ','));
    return expect(lexer, '}');
}

bool parse_initializer(struct parser *parser, struct dimensions *dimensions, uint32_t index)
{
    struct ir_variable *variable = &parser->module->variables.items[index];
    if (variable->type == IR_NONE)
        return parse_fields(&parser->lexer);
    const char *at = parser->lexer.cursor;
    struct initializer initializer = {dimensions, variable->type, ir_types[variable->type].bits / 8U};
    parser->initial.count = parser->relocations.count = 0;
    if (!parse_level(parser, &initializer, 0))
        return false;
    variable->size = initializer.element_bytes;
    for (unsigned i = 0; i < dimensions->count; i++)
        if (__builtin_mul_overflow(variable->size, dimensions->extents[i], &variable->size) || variable->size >> 40 > 1)
            return past_limit(&parser->lexer, at, "a variable is limited to 1 TiB");
    struct arena *arena = &parser->module->arena;
    variable->initial_size = parser->initial.count;
    variable->initial = arena_copy(arena, parser->initial.items, parser->initial.count);
    variable->relocation_count = parser->relocations.count;
    variable->relocations =
        arena_copy(arena, parser->relocations.items, parser->relocations.count * sizeof *variable->relocations);
    return (variable->initial && variable->relocations) || out_of_memory(parser);
}
