#include "ptx/constant.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

enum { WARP_SIZE = 32 };

static double as_double(struct constant constant)
{
    double value;
    memcpy(&value, &constant.bits, sizeof value);
    return value;
}

static struct constant from_double(double value)
{
    struct constant constant = {.type = IR_F64};
    memcpy(&constant.bits, &value, sizeof value);
    return constant;
}

static struct constant from_truth(bool truth)
{
    return (struct constant){truth, IR_S64};
}

/* ---- Literals ---- */

/* Like ptxas, keeps the low 64 bits of a longer number. */
static const char *scan_digits(const char *at, unsigned base, uint64_t *value)
{
    *value = 0;
    for (unsigned digit; (digit = digit_value(*at)) < base; at++)
        *value = *value * base + digit;
    return at;
}

/* Each scanner gives the end of its literal, or NULL if that is malformed. */
static const char *scan_integer(const char *start, struct constant *constant)
{
    unsigned base = 10;
    if (start[0] == '0') {
        char letter = (char)(start[1] | 0x20);
        base = letter == 'x' ? 16 : letter == 'b' ? 2 : 8;
        start += base == 8 ? 0 : 2;
    }
    const char *end = scan_digits(start, base, &constant->bits);
    constant->type = *end == 'U' || constant->bits > INT64_MAX ? IR_U64 : IR_S64;
    return end == start ? NULL : end + (*end == 'U');
}

static const char *scan_exact_float(const char *start, enum ir_type type, struct constant *constant)
{
    const char *end = scan_digits(start + 2, 16, &constant->bits);
    constant->type = type;
    return end - start == 2 + ir_types[type].bits / 4 ? end : NULL;
}

static const char *scan_decimal_float(const char *start, struct constant *constant)
{
    /* The host program's locale may write its decimal point as a comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    char *end;
    *constant = from_double(strtod_l(start, &end, plain));
    freelocale(plain);
    return end;
}

static const char *scan_number(const char *start, struct constant *constant)
{
    if (start[0] == '0' && (start[1] | 0x20) == 'f')
        return scan_exact_float(start, IR_F32, constant);
    if (start[0] == '0' && (start[1] | 0x20) == 'd')
        return scan_exact_float(start, IR_F64, constant);
    const char *after = start;
    while (is_class(*after, CHARACTER_DIGIT))
        after++;
    return *after == '.' || (*after | 0x20) == 'e' ? scan_decimal_float(start, constant)
                                                   : scan_integer(start, constant);
}

static bool at_number(const struct lexer *lexer)
{
    return is_class(lexer->cursor[*lexer->cursor == '.'], CHARACTER_DIGIT);
}

static bool parse_literal(struct lexer *lexer, struct constant *constant)
{
    const char *start = lexer->cursor, *end = scan_number(start, constant);
    if (end && !is_class(*end, CHARACTER_WORD)) {
        lexer_advance(lexer, end);
        return true;
    }
    if (!end && constant_is_float(*constant))
        return reject(lexer, start, "'%.*s' is no number: 0f takes exactly 8 hexadecimal digits, and 0d takes 16",
                      SPAN(word_at(start)));
    if (end && !is_class(*end, CHARACTER_DIGIT))
        return reject(lexer, end, "PTX numbers take no suffix '%.*s'; write '%.*s'", SPAN(word_at(end)),
                      SPAN(span_between(start, end)));
    return reject(lexer, start, "'%.*s' is no number", SPAN(word_at(start)));
}

/* ---- Expressions ---- */

/* Columns: id, spelling, precedence. An operator stands before any that its spelling begins with. */
#define OPERATORS(X)     \
    X(OR_ELSE, "||", 1)  \
    X(AND_THEN, "&&", 2) \
    X(EQUAL, "==", 6)    \
    X(UNEQUAL, "!=", 6)  \
    X(AT_MOST, "<=", 7)  \
    X(AT_LEAST, ">=", 7) \
    X(LEFT, "<<", 8)     \
    X(RIGHT, ">>", 8)    \
    X(OR, "|", 3)        \
    X(XOR, "^", 4)       \
    X(AND, "&", 5)       \
    X(LESS, "<", 7)      \
    X(GREATER, ">", 7) X(PLUS, "+", 9) X(MINUS, "-", 9) X(TIMES, "*", 10) X(DIVIDE, "/", 10) X(REMAINDER, "%", 10)

#define AS_ENUM(id, ...) OPERATOR_##id,
enum binary_operator { OPERATORS(AS_ENUM) OPERATOR_NONE };

#define AS_INFO(id, spelling, precedence) {spelling, precedence},
static const struct {
    char spelling[3];
    uint8_t precedence;
} operators[] = {OPERATORS(AS_INFO){"", 0}};

static enum binary_operator peek_operator(const char *at)
{
    if (*at == ',' || *at == ';' || *at == ']' || (at[0] == '/' && at[1] == '*') ||
        (at[0] == '%' && is_class(at[1], CHARACTER_START)))
        return OPERATOR_NONE;
    for (int i = 0; i < OPERATOR_NONE; i++)
        if (at[0] == operators[i].spelling[0] && (!operators[i].spelling[1] || at[1] == operators[i].spelling[1]))
            return (enum binary_operator)i;
    return OPERATOR_NONE;
}

static bool apply_to_floats(enum binary_operator operation, double a, double b, struct constant *result)
{
    switch (operation) {
    case OPERATOR_EQUAL: *result = from_truth(a == b); break;
    case OPERATOR_UNEQUAL: *result = from_truth(a != b); break;
    case OPERATOR_AT_MOST: *result = from_truth(a <= b); break;
    case OPERATOR_AT_LEAST: *result = from_truth(a >= b); break;
    case OPERATOR_LESS: *result = from_truth(a < b); break;
    case OPERATOR_GREATER: *result = from_truth(a > b); break;
    case OPERATOR_PLUS: *result = from_double(a + b); break;
    case OPERATOR_MINUS: *result = from_double(a - b); break;
    case OPERATOR_TIMES: *result = from_double(a * b); break;
    case OPERATOR_DIVIDE: *result = from_double(a / b); break;
    default: return false;
    }
    return true;
}

static uint64_t divide(uint64_t a, uint64_t b, enum ir_type type)
{
    if (type == IR_U64)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static struct constant apply_to_integers(enum binary_operator operation, struct constant left, struct constant right)
{
    uint64_t a = left.bits, b = right.bits;
    enum ir_type type = left.type == IR_S64 && right.type == IR_S64 ? IR_S64 : IR_U64;
    uint64_t bias = type == IR_S64 ? 1ULL << 63 : 0; /* Makes an unsigned comparison a signed one. */
    switch (operation) {
    case OPERATOR_OR_ELSE: return from_truth(a || b);
    case OPERATOR_AND_THEN: return from_truth(a && b);
    case OPERATOR_EQUAL: return from_truth(a == b);
    case OPERATOR_UNEQUAL: return from_truth(a != b);
    case OPERATOR_AT_MOST: return from_truth(a + bias <= b + bias);
    case OPERATOR_AT_LEAST: return from_truth(a + bias >= b + bias);
    case OPERATOR_LESS: return from_truth(a + bias < b + bias);
    case OPERATOR_GREATER: return from_truth(a + bias > b + bias);
    case OPERATOR_LEFT: return (struct constant){a << b % 64, left.type};
    case OPERATOR_RIGHT:
        return (struct constant){left.type == IR_S64 ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64, left.type};
    case OPERATOR_OR: return (struct constant){a | b, type};
    case OPERATOR_XOR: return (struct constant){a ^ b, type};
    case OPERATOR_AND: return (struct constant){a & b, type};
    case OPERATOR_PLUS: return (struct constant){a + b, type};
    case OPERATOR_MINUS: return (struct constant){a - b, type};
    case OPERATOR_TIMES: return (struct constant){a * b, type};
    case OPERATOR_DIVIDE: return (struct constant){divide(a, b, type), type};
    default: return (struct constant){a % b, IR_U64};
    }
}

static bool check_computable(struct lexer *lexer, const char *at, struct constant constant)
{
    return constant.type != IR_F32 || reject(lexer, at, "a 0f literal is exact bits, and takes no operator");
}

static bool apply(struct lexer *lexer, const char *at, enum binary_operator operation, struct constant *left,
                  struct constant right)
{
    if (!check_computable(lexer, at, *left) || !check_computable(lexer, at, right))
        return false;
    if (constant_is_float(*left) != constant_is_float(right))
        return reject(lexer, at, "a constant expression cannot mix integers and floating-point numbers");
    if (constant_is_float(right))
        return apply_to_floats(operation, as_double(*left), as_double(right), left) ||
               reject(lexer, at, "'%s' takes integers", operators[operation].spelling);
    if ((operation == OPERATOR_DIVIDE || operation == OPERATOR_REMAINDER) && right.bits == 0)
        return reject(lexer, at, "division by zero in a constant expression");
    *left = apply_to_integers(operation, *left, right);
    return true;
}

static bool parse_unary(struct lexer *lexer, struct constant *constant);

static bool parse_parenthesised(struct lexer *lexer, struct constant *constant)
{
    const char *at = lexer->cursor;
    enum ir_type cast = accept_word(lexer, ".s64") ? IR_S64 : accept_word(lexer, ".u64") ? IR_U64 : IR_NONE;
    if (cast == IR_NONE)
        return parse_constant(lexer, constant) && expect(lexer, ')');
    if (!expect(lexer, ')') || !parse_unary(lexer, constant))
        return false;
    if (constant_is_float(*constant))
        return reject(lexer, at, "only integers can be cast");
    constant->type = cast;
    return true;
}

static bool parse_prefixed(struct lexer *lexer, const char *sign, struct constant *constant)
{
    if (!parse_unary(lexer, constant) || !check_computable(lexer, sign, *constant))
        return false;
    if (*sign == '-')
        constant->bits = constant->type == IR_F64 ? constant->bits ^ 1ULL << 63 : -constant->bits;
    else if (*sign != '+' && constant_is_float(*constant))
        return reject(lexer, sign, "'%c' takes an integer", *sign);
    else if (*sign != '+')
        *constant = *sign == '!' ? from_truth(!constant->bits) : (struct constant){~constant->bits, IR_U64};
    return true;
}

/* unary = literal | "WARP_SZ" | "(" expression ")" | ("+" | "-" | "!" | "~" | "(.s64)" | "(.u64)") unary */
static bool parse_unary(struct lexer *lexer, struct constant *constant)
{
    const char *at = lexer->cursor;
    if (at_number(lexer))
        return parse_literal(lexer, constant);
    if (accept_word(lexer, "WARP_SZ")) {
        *constant = (struct constant){WARP_SIZE, IR_S64};
        return true;
    }
    if (!at_constant(lexer))
        return unexpected(lexer, "a number");
    lexer_advance(lexer, at + 1);
    bool parsed =
        lexer_nest(lexer) && (*at == '(' ? parse_parenthesised(lexer, constant) : parse_prefixed(lexer, at, constant));
    lexer->nesting--;
    return parsed;
}

static bool parse_binary(struct lexer *lexer, unsigned above_precedence, struct constant *left)
{
    if (!parse_unary(lexer, left))
        return false;
    for (;;) {
        const char *at = lexer->cursor;
        enum binary_operator operation = peek_operator(at);
        if (operators[operation].precedence <= above_precedence)
            return true;
        lexer_advance(lexer, at + strlen(operators[operation].spelling));
        struct constant right;
        if (!lexer_nest(lexer) || !parse_binary(lexer, operators[operation].precedence, &right) ||
            !apply(lexer, at, operation, left, right))
            return false;
        lexer->nesting--;
    }
}

bool at_constant(const struct lexer *lexer)
{
    char first = *lexer->cursor;
    return at_number(lexer) || first == '-' || first == '+' || first == '!' || first == '~' || first == '(' ||
           (first == 'W' && span_is(word_at(lexer->cursor), "WARP_SZ"));
}

/* expression = binary ["?" expression ":" expression] */
bool parse_constant(struct lexer *lexer, struct constant *constant)
{
    if (!parse_binary(lexer, 0, constant))
        return false;
    const char *at = lexer->cursor;
    if (!accept(lexer, '?'))
        return true;
    struct constant yes, no;
    if (!lexer_nest(lexer) || !parse_constant(lexer, &yes) || !expect(lexer, ':') || !parse_constant(lexer, &no))
        return false;
    lexer->nesting--;
    if (constant_is_float(*constant) || constant_is_float(yes) != constant_is_float(no))
        return reject(lexer, at, "'?' takes an integer condition, and two integers or two floating-point numbers");
    *constant = constant->bits ? yes : no;
    if (yes.type == IR_U64 || no.type == IR_U64)
        constant->type = IR_U64;
    return true;
}

bool parse_integer(struct lexer *lexer, uint64_t *value)
{
    const char *at = lexer->cursor;
    struct constant constant;
    if (!parse_constant(lexer, &constant))
        return false;
    *value = constant.bits;
    return !constant_is_float(constant) || reject(lexer, at, "expected an integer, found a floating-point number");
}

bool parse_count(struct lexer *lexer, const char *what, uint64_t limit, uint64_t *value)
{
    const char *at = lexer->cursor;
    struct constant constant = {WARP_SIZE, IR_S64};
    if (!at_number(lexer) && !accept_word(lexer, "WARP_SZ"))
        return unexpected(lexer, what);
    if (lexer->cursor == at && !parse_literal(lexer, &constant))
        return false;
    if (constant_is_float(constant))
        return reject(lexer, at, "%s must be an integer", what);
    *value = constant.bits;
    return *value <= limit || past_limit(lexer, at, "%s is limited to %" PRIu64, what, limit);
}

/* ---- Conversion ---- */

bool constant_convert_float(struct constant *constant, enum ir_type type)
{
    if (type == IR_F32 && constant->type == IR_F64) {
        float narrow = (float)as_double(*constant);
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        *constant = (struct constant){bits, IR_F32};
    } else if (type == IR_F64) {
        constant->type = IR_F64; /* ptxas does not widen a 0f literal: it takes the bits as they are. */
    }
    return type == constant->type || type == (constant->type == IR_F32 ? IR_B32 : IR_B64);
}
