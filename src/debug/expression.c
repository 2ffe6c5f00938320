#include "debug/expression.h"

#include "base/numbers.h"
#include "ptx/specials.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 256, MAX_DEPTH = 63 };

/* After a failure, functions go on giving term 0, which always exists. */
struct compiler {
    struct debug_program *program;
    const struct stepper_site *sites;
    unsigned site_count;
    const char *at;
    unsigned depth;
    debug_expression *terms;
    struct diagnostic *diagnostic;
    bool failed;
};

#define REFUSE(compiler, ...) \
    ((compiler)->failed       \
         ? 0                  \
         : (fail((compiler)->diagnostic, PTXL_ERROR_ARGUMENT, __VA_ARGS__), (compiler)->failed = true, 0))

/* ---- Terms ---- */

static struct debug_term *term_at(const struct compiler *compiler, uint8_t index)
{
    return &compiler->terms->items[index];
}

static bool is_float(enum ir_type type)
{
    return ir_types[type].type_class == IR_CLASS_FLOAT && ir_types[type].elements == 1;
}

static uint8_t add_term(struct compiler *compiler, struct debug_term term)
{
    if (compiler->failed || compiler->terms->count == DEBUG_MAX_TERMS)
        return REFUSE(compiler, "the expression is too long");
    if (ARRAY_PUSH(compiler->terms, term))
        return (uint8_t)(compiler->terms->count - 1);
    compiler->failed = fail_memory(compiler->diagnostic);
    return 0;
}

static uint8_t literal(struct compiler *compiler, enum ir_type type, uint64_t bits)
{
    return add_term(compiler, (struct debug_term){TERM_LITERAL, type, .literal = bits});
}

/* The mnemonic is `stem`, a dot and `suffix`. */
static uint8_t operate(struct compiler *compiler, const char *stem, enum ir_type suffix, enum ir_type result,
                       uint8_t first, uint8_t second)
{
    char mnemonic[32];
    int length = snprintf(mnemonic, sizeof mnemonic, "%s.%s", stem, ir_types[suffix].name);
    struct debug_term term = {TERM_OPERATION, result, .sources = {first, second}};
    if (compiler->failed || (compiler->failed = ir_opcode_decode(mnemonic, length, &term.opcode, compiler->diagnostic)))
        return 0;
    term.arithmetic = arithmetic_select(&term.opcode);
    return add_term(compiler, term);
}

/* The same bits, cut to a type. */
static uint8_t view(struct compiler *compiler, uint8_t value, enum ir_type type)
{
    return operate(compiler, "and", IR_B64, type, value,
                   literal(compiler, IR_U64, UINT64_MAX >> (64 - ir_types[type].bits)));
}

/* To .f64, .u64 or .s64, which is what all arithmetic is done in. */
static uint8_t widen(struct compiler *compiler, uint8_t value)
{
    enum ir_type type = term_at(compiler, value)->type;
    if (ir_types[type].bits == 64)
        return value;
    if (type == IR_BF16) {
        value = operate(compiler, "shl", IR_B64, IR_F32, value, literal(compiler, IR_U32, 16));
        type = IR_F32;
    }
    if (is_float(type))
        return operate(compiler, "cvt.f64", type, IR_F64, value, 0);
    if (ir_types[type].type_class == IR_CLASS_SIGNED && ir_types[type].elements == 1)
        return operate(compiler, "cvt.s64", type, IR_S64, value, 0);
    return view(compiler, value, IR_S64);
}

static uint8_t to_double(struct compiler *compiler, uint8_t value)
{
    value = widen(compiler, value);
    enum ir_type type = term_at(compiler, value)->type;
    return type == IR_F64 ? value : operate(compiler, "cvt.rn.f64", type, IR_F64, value, 0);
}

static uint8_t to_integer(struct compiler *compiler, uint8_t value, const char *use)
{
    if (is_float(term_at(compiler, value)->type))
        return REFUSE(compiler, "%s needs an integer, not a float", use);
    return widen(compiler, value);
}

static uint8_t test_zero(struct compiler *compiler, uint8_t value, bool is_zero)
{
    value = widen(compiler, value);
    enum ir_type type = term_at(compiler, value)->type;
    const char *stem = is_zero ? "setp.eq" : type == IR_F64 ? "setp.neu" : "setp.ne";
    return operate(compiler, stem, type, IR_PRED, value, literal(compiler, type, 0));
}

static uint8_t convert(struct compiler *compiler, uint8_t value, enum ir_type type)
{
    if (type == term_at(compiler, value)->type)
        return view(compiler, value, type);
    if (type == IR_PRED)
        return test_zero(compiler, value, false);
    if (!is_float(type))
        return view(compiler, to_integer(compiler, value, "this register"), type);
    char stem[16];
    snprintf(stem, sizeof stem, "cvt.rn.%s", ir_types[type].name);
    value = to_double(compiler, value);
    return type == IR_F64 ? view(compiler, value, type) : operate(compiler, stem, IR_F64, type, value, 0);
}

/* ---- Operators ---- */

enum operator_kind { LOGICAL, BITWISE, EQUALITY, ORDERING, SHIFT, ARITHMETIC };

/* As in C. An operator stands before any that it begins with. */
static const struct operator_info {
    const char *spelling;
    unsigned precedence;
    enum operator_kind kind;
    const char *on_integers, *on_floats;
} operators[] = {
    {"||", 1, LOGICAL, "or", NULL},
    {"&&", 2, LOGICAL, "and", NULL},
    {"|", 3, BITWISE, "or", NULL},
    {"^", 4, BITWISE, "xor", NULL},
    {"&", 5, BITWISE, "and", NULL},
    {"==", 6, EQUALITY, "setp.eq", "setp.eq"},
    {"!=", 6, EQUALITY, "setp.ne", "setp.neu"},
    {"<<", 8, SHIFT, "shl", NULL},
    {">>", 8, SHIFT, "shr", NULL},
    {"<=", 7, ORDERING, "setp.le", "setp.le"},
    {">=", 7, ORDERING, "setp.ge", "setp.ge"},
    {"<", 7, ORDERING, "setp.lt", "setp.lt"},
    {">", 7, ORDERING, "setp.gt", "setp.gt"},
    {"+", 9, ARITHMETIC, "add", "add.rn"},
    {"-", 9, ARITHMETIC, "sub", "sub.rn"},
    {"*", 10, ARITHMETIC, "mul.lo", "mul.rn"},
    {"/", 10, ARITHMETIC, "div", "div.rn"},
    {"%", 10, ARITHMETIC, "rem", NULL},
};

/* So that `%f == 0.1` and `%r == 0xffffffff` can be true, a number is first made a value of the other side's type. */
static uint8_t adapt(struct compiler *compiler, uint8_t value, enum ir_type other, enum operator_kind kind)
{
    const struct debug_term *term = term_at(compiler, value);
    unsigned bits = ir_types[other].bits;
    if (term->kind != TERM_LITERAL || bits < 8 || bits == 64)
        return value;
    bool fits =
        term->type == IR_S64 && (int64_t)term->literal >= -(1LL << (bits - 1)) && (int64_t)term->literal < 1LL << bits;
    return (is_float(other) ? term->type == IR_F64 : fits && kind == EQUALITY) ? convert(compiler, value, other)
                                                                               : value;
}

static uint8_t apply(struct compiler *compiler, const struct operator_info *info, uint8_t left, uint8_t right)
{
    struct debug_term first = *term_at(compiler, left), second = *term_at(compiler, right);
    bool compares = info->kind == EQUALITY || info->kind == ORDERING;
    if (info->kind == LOGICAL) {
        left = test_zero(compiler, left, false);
        return operate(compiler, info->on_integers, IR_B64, IR_PRED, left, test_zero(compiler, right, false));
    }
    if (compares) {
        left = adapt(compiler, left, second.type, info->kind);
        right = adapt(compiler, right, first.type, info->kind);
    }
    if (info->on_floats && (is_float(first.type) || is_float(second.type))) {
        left = to_double(compiler, left);
        return operate(compiler, info->on_floats, IR_F64, compares ? IR_PRED : IR_F64, left,
                       to_double(compiler, right));
    }
    left = to_integer(compiler, left, info->spelling);
    right = to_integer(compiler, right, info->spelling);
    enum ir_type type = first.type == IR_U64 || (second.type == IR_U64 && info->kind != SHIFT) ? IR_U64 : IR_S64;
    bool untyped = info->kind == BITWISE || strcmp(info->spelling, "<<") == 0;
    uint8_t result =
        operate(compiler, info->on_integers, untyped ? IR_B64 : type, compares ? IR_PRED : type, left, right);
    const struct debug_term *pointer = first.element_type ? &first : &second;
    if (info->kind == ARITHMETIC && pointer->element_type) {
        term_at(compiler, result)->space = pointer->space;
        term_at(compiler, result)->element_type = pointer->element_type;
    }
    return result;
}

static uint8_t apply_spelled(struct compiler *compiler, const char *spelling, uint8_t left, uint8_t right)
{
    const struct operator_info *info = operators;
    while (strcmp(info->spelling, spelling) != 0)
        info++;
    return apply(compiler, info, left, right);
}

/* `space` and `type`, if they are not given, come from the variable that the address is based on. */
static uint8_t load(struct compiler *compiler, uint8_t address, enum ir_space space, enum ir_type type)
{
    const struct debug_term *pointer = term_at(compiler, address);
    struct debug_term term = {.kind = TERM_LOAD,
                              .type = type                    ? type
                                      : pointer->element_type ? pointer->element_type
                                                              : IR_U32};
    term.space = space || !pointer->element_type ? space : pointer->space;
    term.sources[0] = to_integer(compiler, address, "an address");
    return add_term(compiler, term);
}

/* ---- Grammar ---- */

static uint8_t parse_binary(struct compiler *compiler, unsigned precedence);

static bool take(struct compiler *compiler, char character)
{
    compiler->at += strspn(compiler->at, " \t");
    return *compiler->at == character && compiler->at++;
}

static uint8_t parse_until(struct compiler *compiler, char closing)
{
    uint8_t value = parse_binary(compiler, 1);
    return take(compiler, closing) ? value : REFUSE(compiler, "a '%c' is missing", closing);
}

/* number = decimal | "0x" hexadecimal | C's float | "0f" bits | "0d" bits */
static uint8_t parse_number(struct compiler *compiler)
{
    const char *start = compiler->at;
    int prefix = start[0] == '0' ? tolower((unsigned char)start[1]) : 0;
    bool is_bits = prefix == 'f' || prefix == 'd';
    char *end;
    errno = 0;
    uint64_t bits = strtoull(start + (is_bits ? 2 : 0), &end, is_bits || prefix == 'x' ? 16 : 10);
    enum ir_type type = prefix == 'f' ? IR_F32 : prefix == 'd' ? IR_F64 : bits > INT64_MAX ? IR_U64 : IR_S64;
    bool fits = !errno && (!is_bits || end - start == 2 + ir_types[type].bits / 4);
    if (!is_bits && (*end == '.' || tolower((unsigned char)*end) == 'e')) {
        double real = strtod(start, &end);
        memcpy(&bits, &real, sizeof bits);
        type = IR_F64;
        fits = true;
    }
    compiler->at = end;
    if (!fits || end == start || isalnum((unsigned char)*end))
        return REFUSE(compiler, "'%.*s' is not a number of up to 64 bits", (int)strcspn(start, " )]"), start);
    return literal(compiler, type, bits);
}

static bool find_symbol(const struct compiler *compiler, const char *name, struct debug_symbol *symbol)
{
    for (uint32_t i = 0; i < IR_SPECIAL_COUNT; i++) {
        bool is_steady = i <= IR_SPECIAL_WARPID;
        if (is_steady && strcmp(name, ptx_specials[i].name) == 0) {
            *symbol = (struct debug_symbol){DEBUG_SPECIAL, IR_U32, .index = i};
            return true;
        }
    }
    for (unsigned i = 0; i < compiler->site_count; i++)
        if (compiler->program->language->find(compiler->program, compiler->sites[i], name, symbol))
            return true;
    return false;
}

static uint8_t symbol_term(struct compiler *compiler, struct debug_symbol symbol)
{
    struct debug_term term = {TERM_SYMBOL, symbol.type, .symbol = symbol};
    if (symbol.kind == DEBUG_VARIABLE || symbol.kind == DEBUG_AUTOMATIC) {
        term.type = IR_U64;
        term.space = symbol.space;
        term.element_type = symbol.type;
    }
    return add_term(compiler, term);
}

static uint8_t resolve(struct compiler *compiler, char *name)
{
    struct debug_symbol symbol;
    if (find_symbol(compiler, name, &symbol))
        return symbol_term(compiler, symbol);
    /* In SASS, R2.64 is R2 with R3 above it. */
    char *dot = strrchr(name, '.');
    if (dot && strcmp(dot, ".64") == 0) {
        *dot = '\0';
        if (find_symbol(compiler, name, &symbol) && symbol.kind == DEBUG_REGISTER && ir_types[symbol.type].bits == 32) {
            symbol.type = IR_U64;
            uint8_t low = symbol_term(compiler, symbol);
            symbol.index++;
            uint8_t high = symbol_term(compiler, symbol);
            return apply_spelled(compiler, "|", low,
                                 apply_spelled(compiler, "<<", high, literal(compiler, IR_S64, 32)));
        }
        *dot = '.';
    }
    char prefixed[MAX_NAME + 1];
    snprintf(prefixed, sizeof prefixed, "%%%s", name);
    if (find_symbol(compiler, prefixed, &symbol))
        return symbol_term(compiler, symbol);
    return REFUSE(compiler, "%s has no register or variable '%s'",
                  compiler->program->functions.items[compiler->sites[0].function].title, name);
}

/* Reads "SPACE", "TYPE" or "SPACE.TYPE". */
static bool read_qualifiers(const char *name, enum ir_space *space, enum ir_type *type)
{
    size_t length = strcspn(name, ".");
    for (enum ir_space i = IR_SPACE_GLOBAL; i < (enum ir_space)IR_SPACE_COUNT; i++)
        if (strlen(ir_space_names[i]) == length && memcmp(name, ir_space_names[i], length) == 0)
            *space = i;
    if (*space && !name[length])
        return true;
    name += *space ? length + 1 : 0;
    *type = ir_type_find(name, strlen(name));
    enum ir_class kind = ir_types[*type].type_class;
    return kind > IR_CLASS_BITS && ir_types[*type].bits >= 8 && *type != IR_TF32 && *type != IR_E4M3X2 &&
           *type != IR_E5M2X2;
}

/* name | variable "[" index "]" | qualifiers "[" address "]" | type "(" expression ")" */
static uint8_t parse_named(struct compiler *compiler)
{
    char name[MAX_NAME];
    size_t length = 0;
    do
        name[length++] = *compiler->at++;
    while (length < sizeof name - 1 &&
           (isalnum((unsigned char)*compiler->at) || (*compiler->at && strchr("_$.", *compiler->at))));
    name[length] = '\0';
    enum ir_space space = IR_SPACE_GENERIC;
    enum ir_type type = IR_NONE;
    bool qualifies = read_qualifiers(name, &space, &type);
    if (qualifies && take(compiler, '['))
        return load(compiler, parse_until(compiler, ']'), space, type);
    if (qualifies && !space && take(compiler, '('))
        return view(compiler, parse_until(compiler, ')'), type);
    uint8_t value = resolve(compiler, name);
    if (!take(compiler, '['))
        return value;
    enum ir_type element = term_at(compiler, value)->element_type;
    if (!element)
        return REFUSE(compiler, "%s has no type of element; give one, and an address in bytes: f32[%s + 4 * 3]", name,
                      name);
    uint8_t index = parse_until(compiler, ']');
    uint8_t offset = apply_spelled(compiler, "*", index, literal(compiler, IR_S64, ir_types[element].bits / 8));
    return load(compiler, apply_spelled(compiler, "+", value, offset), IR_SPACE_GENERIC, IR_NONE);
}

static uint8_t negate(struct compiler *compiler, uint8_t value)
{
    struct debug_term *term = term_at(compiler, value);
    if (term->kind == TERM_LITERAL) {
        term->literal = is_float(term->type) ? term->literal ^ 1ULL << (ir_types[term->type].bits - 1) : -term->literal;
        return value;
    }
    enum ir_type type = is_float(term->type) ? IR_F64 : IR_S64;
    return operate(compiler, "neg", type, type, widen(compiler, value), 0);
}

/* unary = ("-" | "!" | "~" | "*") unary | "(" expression ")" | "[" address "]" | number | named */
static uint8_t parse_unary(struct compiler *compiler)
{
    if (compiler->failed || compiler->depth++ > MAX_DEPTH)
        return REFUSE(compiler, "the expression nests too deeply: the limit is %d", MAX_DEPTH);
    uint8_t value;
    if (take(compiler, '-'))
        value = negate(compiler, parse_unary(compiler));
    else if (take(compiler, '!'))
        value = test_zero(compiler, parse_unary(compiler), true);
    else if (take(compiler, '~'))
        value = operate(compiler, "not", IR_B64, IR_S64, to_integer(compiler, parse_unary(compiler), "~"), 0);
    else if (take(compiler, '*'))
        value = load(compiler, parse_unary(compiler), IR_SPACE_GENERIC, IR_NONE);
    else if (take(compiler, '('))
        value = parse_until(compiler, ')');
    else if (take(compiler, '['))
        value = load(compiler, parse_until(compiler, ']'), IR_SPACE_GENERIC, IR_NONE);
    else if (isdigit((unsigned char)*compiler->at) || *compiler->at == '.')
        value = parse_number(compiler);
    else if (isalpha((unsigned char)*compiler->at) || (*compiler->at && strchr("%_$", *compiler->at)))
        value = parse_named(compiler);
    else
        value = *compiler->at ? REFUSE(compiler, "expected a value at '%s'", compiler->at)
                              : REFUSE(compiler, "a value is missing at the end");
    compiler->depth--;
    return value;
}

static uint8_t parse_binary(struct compiler *compiler, unsigned precedence)
{
    uint8_t left = parse_unary(compiler);
    while (!compiler->failed) {
        const struct operator_info *info = operators;
        compiler->at += strspn(compiler->at, " \t");
        while (info < operators + COUNT_OF(operators) &&
               strncmp(compiler->at, info->spelling, strlen(info->spelling)) != 0)
            info++;
        if (info == operators + COUNT_OF(operators) || info->precedence < precedence)
            break;
        compiler->at += strlen(info->spelling);
        left = apply(compiler, info, left, parse_binary(compiler, info->precedence + 1));
    }
    return left;
}

ptxl_status debug_compile(struct debug_program *program, const struct stepper_site *sites, unsigned site_count,
                          const char *text, enum ir_type type, debug_expression *expression,
                          struct diagnostic *diagnostic)
{
    if (!ARRAY_PUSH(expression, (struct debug_term){.kind = TERM_LITERAL, .type = IR_S64}))
        return fail_memory(diagnostic);
    struct compiler compiler = {program, sites, site_count, text, .terms = expression, .diagnostic = diagnostic};
    uint8_t value = parse_binary(&compiler, 1);
    if (*compiler.at)
        value = REFUSE(&compiler, "unexpected '%s'%s", compiler.at, *compiler.at == '=' ? "; compare with ==" : "");
    if (type)
        convert(&compiler, value, type);
    return compiler.failed ? diagnostic->status : PTXL_OK;
}
