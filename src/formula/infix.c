/* Formulas as Python writes them, to postfix tokens. A function that returns false has filled in the diagnostic. */
#include "formula/scanner.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* From the loosest binding to the tightest. */
enum level { CHOICE, OR, AND, NOT, COMPARISON, BAR, AMPERSAND, SUM, PRODUCT, SIGN };

struct reader {
    ptxl_programs *programs;
    struct diagnostic *diagnostic;
    struct scanner scanner;
    uint32_t nesting, slots;
};

static const struct infix {
    const char *spelling;
    enum level level;
    ptxl_op op;
} infixes[] = {
    {"+", SUM, PTXL_OP_ADD},
    {"-", SUM, PTXL_OP_SUB},
    {"*", PRODUCT, PTXL_OP_MUL},
    {"/", PRODUCT, PTXL_OP_DIV},
    {"//", PRODUCT, PTXL_OP_FLOOR_DIV},
    {"%", PRODUCT, PTXL_OP_MOD},
    {"<", COMPARISON, PTXL_OP_LT},
    {"<=", COMPARISON, PTXL_OP_LE},
    {">", COMPARISON, PTXL_OP_GT},
    {">=", COMPARISON, PTXL_OP_GE},
    {"==", COMPARISON, PTXL_OP_EQ},
    {"!=", COMPARISON, PTXL_OP_NE},
    {"&", AMPERSAND, PTXL_OP_AND},
    {"|", BAR, PTXL_OP_OR},
    {"and", AND, PTXL_OP_AND},
    {"or", OR, PTXL_OP_OR},
    {"if", CHOICE, PTXL_OP_END},
};

/* Keeps a function's variables out of the frames that each level of nesting repeats. */
#define APART __attribute__((noinline))

static bool read_expression(struct reader *reader, enum level level);

/* ---- Errors ---- */

static bool reject_unexpected(struct reader *reader, const char *expected)
{
    const struct scanner *scanner = &reader->scanner;
    struct word word = scanner->word;
    const char *advice = "";
    if (scanner->kind == WORD_END)
        return !reject_word(reader->diagnostic, word, "expected %s, but the line ends", expected);
    if ((unsigned char)*word.start < ' ')
        return !reject_word(reader->diagnostic, word, "expected %s, not the control character 0x%02x", expected,
                            *word.start);
    if (scanner_is(scanner, "^"))
        advice = "; write ** for a power";
    else if (scanner_is(scanner, "="))
        advice = "; write only the right side of an equation, or == to compare";
    else if (scanner_is(scanner, ",") && word.start[1] >= '0' && word.start[1] <= '9')
        advice = "; a number in a formula has a decimal point";
    else if (scanner_is(scanner, "`"))
        advice = ", which nothing closes";
    else if (scanner->kind != WORD_SYMBOL || scanner_is(scanner, "("))
        advice = strstr(expected, "operator") ? "; write * to multiply" : "";
    return !reject_word(reader->diagnostic, word, "expected %s, not '%.*s'%s", expected, WORD(word), advice);
}

static bool expect_closing(struct reader *reader, struct word opening)
{
    if (reader->scanner.kind == WORD_END)
        return !reject_word(reader->diagnostic, opening, "this '(' is never closed");
    return scanner_accept(&reader->scanner, ")") || reject_unexpected(reader, "an operator or ')'");
}

/* ---- Tokens ---- */

static bool emit(struct reader *reader, ptxl_token token)
{
    return !programs_emit(reader->programs, token, reader->scanner.word, reader->diagnostic);
}

static bool emit_constant(struct reader *reader, double value)
{
    ptxl_token token;
    return !programs_constant(reader->programs, value, &token, reader->diagnostic) && emit(reader, token);
}

static uint32_t here(const struct reader *reader)
{
    return reader->programs->tokens.count;
}

/* The constant that is all there is from `start` on, or NULL. */
static double *lone_constant(const struct reader *reader, uint32_t start)
{
    ptxl_token token = reader->programs->tokens.items[start];
    bool is_lone = here(reader) == start + 1 && PTXL_TOKEN_OP(token) == PTXL_OP_CONSTANT;
    return is_lone ? &reader->programs->constants.items[PTXL_TOKEN_INDEX(token)] : NULL;
}

/* As in NumPy, three exponents have operators of their own. */
static bool emit_power(struct reader *reader, uint32_t exponent_start)
{
    const double *exponent = lone_constant(reader, exponent_start);
    if (!exponent || (*exponent != 2 && *exponent != 0.5 && *exponent != -1))
        return emit(reader, PTXL_OP_POW);
    reader->programs->tokens.count--;
    reader->programs->constants.count--;
    return emit(reader, *exponent == 2 ? PTXL_OP_SQUARE : *exponent == 0.5 ? PTXL_OP_SQRT : PTXL_OP_RECIPROCAL);
}

static void reverse(ptxl_token *first, ptxl_token *end)
{
    for (; first + 1 < end; first++) {
        ptxl_token token = *first;
        *first = *--end;
        *end = token;
    }
}

/* Moves the tokens from `middle` on in front of those from `start`. */
static void rotate(struct reader *reader, uint32_t start, uint32_t middle)
{
    ptxl_token *tokens = reader->programs->tokens.items;
    reverse(tokens + start, tokens + middle);
    reverse(tokens + middle, tokens + here(reader));
    reverse(tokens + start, tokens + here(reader));
}

/* A choice is (-bool(c) and a) + (-(not c) and b). The side not chosen gives -0, and adding that changes no number, not
 * even a zero's sign. This takes the tokens of `a`, from `start`, and of `c`, from `middle`. Those of `b` and then
 * end_choice must follow. */
static bool begin_choice(struct reader *reader, uint32_t start, uint32_t middle)
{
    uint32_t slot = reader->slots++;
    if (!emit(reader, PTXL_OP_NOT) || !emit(reader, PTXL_TOKEN(PTXL_OP_KEEP, slot)) || !emit(reader, PTXL_OP_NOT) ||
        !emit(reader, PTXL_OP_NEG))
        return false;
    rotate(reader, start, middle);
    return emit(reader, PTXL_OP_AND) && emit(reader, PTXL_TOKEN(PTXL_OP_RECALL, slot)) && emit(reader, PTXL_OP_NEG);
}

static bool end_choice(struct reader *reader)
{
    return emit(reader, PTXL_OP_AND) && emit(reader, PTXL_OP_ADD);
}

/* ---- Calls, each read from after its '(' to before its ')' ---- */

static bool read_argument(struct reader *reader, struct word function, unsigned count)
{
    if (reader->scanner.kind == WORD_END || scanner_is(&reader->scanner, ")"))
        return !reject_word(reader->diagnostic, function, "%.*s takes %u arguments", WORD(function), count);
    return (scanner_accept(&reader->scanner, ",") || reject_unexpected(reader, "an operator or ','")) &&
           read_expression(reader, CHOICE);
}

static bool read_where(struct reader *reader, struct word function)
{
    uint32_t start = here(reader);
    if (!read_expression(reader, CHOICE))
        return false;
    uint32_t length = here(reader) - start;
    if (!read_argument(reader, function, 3))
        return false;
    rotate(reader, start, start + length);
    return begin_choice(reader, start, here(reader) - length) && read_argument(reader, function, 3) &&
           end_choice(reader);
}

/* pieces = "(" value "," condition ")" {"," pieces}. Where none holds, the result is NaN. */
static bool read_piecewise(struct reader *reader, struct word function)
{
    (void)function;
    uint32_t pieces = 0;
    do {
        struct word opening = reader->scanner.word;
        uint32_t start = here(reader);
        if (!(scanner_accept(&reader->scanner, "(") || reject_unexpected(reader, "'(value, condition)'")) ||
            !read_expression(reader, CHOICE))
            return false;
        uint32_t middle = here(reader);
        if (!(scanner_accept(&reader->scanner, ",") || reject_unexpected(reader, "',' and a condition")) ||
            !read_expression(reader, CHOICE) || !expect_closing(reader, opening) ||
            !begin_choice(reader, start, middle))
            return false;
        pieces++;
    } while (scanner_accept(&reader->scanner, ","));
    bool sound = emit_constant(reader, NAN);
    while (sound && pieces--)
        sound = end_choice(reader);
    return sound;
}

static bool read_clip(struct reader *reader, struct word function)
{
    return read_expression(reader, CHOICE) && read_argument(reader, function, 3) && emit(reader, PTXL_OP_MAX) &&
           read_argument(reader, function, 3) && emit(reader, PTXL_OP_MIN);
}

/* (x > 0, or NaN) + (-(not x) and h). Unless it is given, h is a half, as in SymPy. */
static bool read_heaviside(struct reader *reader, struct word function)
{
    (void)function;
    uint32_t slot = reader->slots++;
    return read_expression(reader, CHOICE) && emit(reader, PTXL_TOKEN(PTXL_OP_KEEP, slot)) &&
           emit_constant(reader, 0) && emit(reader, PTXL_OP_MAX) && emit(reader, PTXL_OP_SIGN) &&
           emit(reader, PTXL_TOKEN(PTXL_OP_RECALL, slot)) && emit(reader, PTXL_OP_NOT) && emit(reader, PTXL_OP_NEG) &&
           (scanner_accept(&reader->scanner, ",") ? read_expression(reader, CHOICE) : emit_constant(reader, 0.5)) &&
           end_choice(reader);
}

static bool read_isnan(struct reader *reader, struct word function)
{
    (void)function;
    uint32_t slot = reader->slots++;
    return read_expression(reader, CHOICE) && emit(reader, PTXL_TOKEN(PTXL_OP_KEEP, slot)) &&
           emit(reader, PTXL_TOKEN(PTXL_OP_RECALL, slot)) && emit(reader, PTXL_OP_NE);
}

static bool takes_any_number(ptxl_op op)
{
    return op == PTXL_OP_MIN || op == PTXL_OP_MAX || op == PTXL_OP_ADD || op == PTXL_OP_MUL || op == PTXL_OP_AND ||
           op == PTXL_OP_OR;
}

static bool read_operands(struct reader *reader, struct word function, ptxl_op op)
{
    if (!read_expression(reader, CHOICE))
        return false;
    if (operator_is_binary(op) && !read_argument(reader, function, 2))
        return false;
    bool sound = emit(reader, op);
    while (sound && takes_any_number(op) && scanner_accept(&reader->scanner, ","))
        sound = read_expression(reader, CHOICE) && emit(reader, op);
    if (sound && op == PTXL_OP_LOG && scanner_accept(&reader->scanner, ","))
        sound = read_expression(reader, CHOICE) && emit(reader, PTXL_OP_LOG) && emit(reader, PTXL_OP_DIV);
    return sound;
}

/* Functions that are more than one operator: either `read`, or `op` followed by `then`. */
static const struct compound {
    const char *name;
    bool (*read)(struct reader *reader, struct word function);
    ptxl_op op, then[2];
} compounds[] = {
    {"where", .read = read_where},
    {"Piecewise", .read = read_piecewise},
    {"clip", .read = read_clip},
    {"Heaviside", .read = read_heaviside},
    {"heaviside", .read = read_heaviside},
    {"isnan", .read = read_isnan},
    {"sec", NULL, PTXL_OP_COS, {PTXL_OP_RECIPROCAL}},
    {"csc", NULL, PTXL_OP_SIN, {PTXL_OP_RECIPROCAL}},
    {"cot", NULL, PTXL_OP_TAN, {PTXL_OP_RECIPROCAL}},
    {"sech", NULL, PTXL_OP_COSH, {PTXL_OP_RECIPROCAL}},
    {"csch", NULL, PTXL_OP_SINH, {PTXL_OP_RECIPROCAL}},
    {"coth", NULL, PTXL_OP_TANH, {PTXL_OP_RECIPROCAL}},
    {"asec", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ACOS}},
    {"acsc", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ASIN}},
    {"acot", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ATAN}},
    {"asech", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ACOSH}},
    {"acsch", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ASINH}},
    {"acoth", NULL, PTXL_OP_RECIPROCAL, {PTXL_OP_ATANH}},
    {"logical_and", NULL, PTXL_OP_AND, {PTXL_OP_NOT, PTXL_OP_NOT}},
    {"logical_or", NULL, PTXL_OP_OR, {PTXL_OP_NOT, PTXL_OP_NOT}},
    {"And", NULL, PTXL_OP_AND, {PTXL_OP_NOT, PTXL_OP_NOT}},
    {"Or", NULL, PTXL_OP_OR, {PTXL_OP_NOT, PTXL_OP_NOT}},
};

static struct word without_module(struct word name)
{
    static const char *const modules[] = {"np.", "numpy.", "math.", "sp.", "sympy."};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        size_t length = strlen(modules[i]);
        if (name.length > length && memcmp(name.start, modules[i], length) == 0)
            return (struct word){name.start + length, name.length - length, name.line, name.column};
    }
    return name;
}

APART static bool find_function(struct word name, struct compound *function)
{
    *function = (struct compound){.op = operator_find(name.start, name.length)};
    for (size_t i = 0; !function->op && i < COUNT_OF(compounds); i++)
        if (word_is(name, compounds[i].name))
            *function = compounds[i];
    return function->op || function->read;
}

APART static bool reject_function(struct reader *reader, struct word name)
{
    uint32_t index;
    if (programs_find_variable(reader->programs, name, &index))
        return !reject_word(reader->diagnostic, name, "'%.*s' is a variable, not a function; write * to multiply",
                            WORD(name));
    struct suggestion suggestion = suggestion_for(name.start, name.length);
    operator_suggest(&suggestion);
    for (size_t i = 0; i < COUNT_OF(compounds); i++)
        suggestion_offer(&suggestion, compounds[i].name, strlen(compounds[i].name));
    return !reject_word(reader->diagnostic, name, "unknown function '%.*s'%s", WORD(name),
                        suggestion_phrase(&suggestion));
}

static bool read_call(struct reader *reader, struct word name)
{
    struct word opening = reader->scanner.word;
    struct compound function;
    if (!find_function(name, &function))
        return reject_function(reader, name);
    scanner_advance(&reader->scanner);
    bool sound = function.read ? function.read(reader, name) : read_operands(reader, name, function.op);
    for (size_t i = 0; sound && i < COUNT_OF(function.then) && function.then[i]; i++)
        sound = emit(reader, function.then[i]);
    if (sound && scanner_is(&reader->scanner, ","))
        return !reject_word(reader->diagnostic, reader->scanner.word, "too many arguments for %.*s", WORD(name));
    return sound && expect_closing(reader, opening);
}

/* ---- Expressions ---- */

APART static bool read_number(struct reader *reader)
{
    struct word word = reader->scanner.word;
    char digits[1024];
    size_t length = 0;
    if (word.length >= sizeof digits)
        return !reject_word(reader->diagnostic, word, "a number is limited to %zu characters", sizeof digits - 1);
    for (size_t i = 0; i < word.length; i++)
        if (word.start[i] != '_')
            digits[length++] = word.start[i];
    digits[length] = '\0';
    scanner_advance(&reader->scanner);
    return emit_constant(reader, strtod_l(digits, NULL, reader->programs->numbers));
}

static bool emit_variable(struct reader *reader, struct word name)
{
    ptxl_token token;
    return !programs_variable(reader->programs, name, &token, reader->diagnostic) && emit(reader, token);
}

/* A column hides a constant of the same name. */
APART static bool emit_name(struct reader *reader, struct word name)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI},      {"\u03c0", M_PI}, {"e", M_E},   {"E", M_E},  {"tau", 2 * M_PI},
                     {"inf", INFINITY}, {"oo", INFINITY}, {"nan", NAN}, {"True", 1}, {"False", 0}};
    struct word bare = without_module(name);
    struct compound function;
    uint32_t index;
    if (programs_find_variable(reader->programs, name, &index))
        return emit(reader, PTXL_TOKEN(PTXL_OP_VARIABLE, index));
    /* With no columns to go by, these three are too likely to be meant as variables. */
    bool is_open =
        !reader->programs->variables_are_fixed && (word_is(name, "e") || word_is(name, "E") || word_is(name, "tau"));
    for (size_t i = 0; !is_open && i < COUNT_OF(constants); i++)
        if (word_is(bare, constants[i].name))
            return emit_constant(reader, constants[i].value);
    if (reader->programs->variables_are_fixed && find_function(bare, &function))
        return !reject_word(reader->diagnostic, name, "%.*s is a function, so '(' must follow it", WORD(name));
    return emit_variable(reader, name);
}

static bool read_name(struct reader *reader)
{
    struct word name = reader->scanner.word;
    scanner_advance(&reader->scanner);
    if (!scanner_is(&reader->scanner, "("))
        return emit_name(reader, name);
    if (word_is(name, "math.remainder"))
        return !reject_word(reader->diagnostic, name,
                            "math.remainder differs from NumPy's remainder; write x - y * rint(x / y), or x %% y");
    return read_call(reader, without_module(name));
}

static bool read_negative(struct reader *reader)
{
    uint32_t start = here(reader);
    if (!read_expression(reader, SIGN))
        return false;
    double *constant = lone_constant(reader, start);
    if (constant)
        *constant = -*constant;
    return constant || emit(reader, PTXL_OP_NEG);
}

/* operand = number | name | call | "(" expression ")" | ("-" | "+" | "~" | "not") operand */
static bool read_operand(struct reader *reader, enum level level)
{
    struct scanner *scanner = &reader->scanner;
    struct word word = scanner->word;
    if (scanner->kind == WORD_NUMBER)
        return read_number(reader);
    if (level <= NOT && scanner_accept(scanner, "not"))
        return read_expression(reader, NOT) && emit(reader, PTXL_OP_NOT);
    if (scanner->kind == WORD_NAME && !scanner_is(scanner, "not"))
        return read_name(reader);
    if (scanner->kind == WORD_QUOTED) {
        scanner_advance(scanner);
        return emit_variable(reader, (struct word){word.start + 1, word.length - 2, word.line, word.column});
    }
    if (scanner_accept(scanner, "("))
        return read_expression(reader, CHOICE) && expect_closing(reader, word);
    if (scanner_accept(scanner, "-"))
        return read_negative(reader);
    if (scanner_accept(scanner, "+"))
        return read_expression(reader, SIGN);
    if (scanner_accept(scanner, "~"))
        return read_expression(reader, SIGN) && emit(reader, PTXL_OP_NOT);
    return reject_unexpected(reader, "a number, a name or '('");
}

static const struct infix *infix_at(const struct scanner *scanner)
{
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (scanner_is(scanner, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

/* Operators that wait for their right sides to end. Each binds more tightly than the one before. */
struct waiting {
    uint8_t count, infixes[PRODUCT];
    bool is_chained; /* The comparison among them follows another. */
};

static const struct infix *last_waiting(const struct waiting *waiting)
{
    return &infixes[waiting->infixes[waiting->count - 1]];
}

/* a < b < c is a < b and b < c. */
static bool emit_comparison(struct reader *reader, ptxl_op op, bool is_chained, bool goes_on)
{
    return (!goes_on || emit(reader, PTXL_TOKEN(PTXL_OP_KEEP, reader->slots))) && emit(reader, op) &&
           (!is_chained || emit(reader, PTXL_OP_AND)) &&
           (!goes_on || emit(reader, PTXL_TOKEN(PTXL_OP_RECALL, reader->slots++)));
}

/* Emits those that bind at least as tightly as `next`, or all if that is NULL. */
static bool emit_waiting(struct reader *reader, struct waiting *waiting, const struct infix *next)
{
    for (; waiting->count && (!next || last_waiting(waiting)->level >= next->level); waiting->count--) {
        const struct infix *infix = last_waiting(waiting);
        bool compares = infix->level == COMPARISON, goes_on = next && next->level == COMPARISON;
        if (compares ? !emit_comparison(reader, infix->op, waiting->is_chained, goes_on) : !emit(reader, infix->op))
            return false;
        if (compares)
            waiting->is_chained = goes_on;
    }
    return true;
}

/* power = operand ["**" expression] */
static bool read_power(struct reader *reader, enum level level)
{
    if (!read_operand(reader, level))
        return false;
    uint32_t exponent_start = here(reader);
    return !scanner_accept(&reader->scanner, "**") ||
           (read_expression(reader, SIGN) && emit_power(reader, exponent_start));
}

/* From after the `if`, whose left side began at `start`. */
static bool read_choice(struct reader *reader, uint32_t start)
{
    uint32_t middle = here(reader);
    return read_expression(reader, OR) && begin_choice(reader, start, middle) &&
           (scanner_accept(&reader->scanner, "else") || reject_unexpected(reader, "'else'")) &&
           read_expression(reader, CHOICE) && end_choice(reader);
}

/* Reads for as long as operators bind at least as tightly as `level`. */
static bool read_chain(struct reader *reader, enum level level)
{
    uint32_t start = here(reader);
    for (struct waiting waiting = {0};;) {
        if (!read_power(reader, waiting.count ? last_waiting(&waiting)->level + 1 : level))
            return false;
        const struct infix *next = infix_at(&reader->scanner);
        if (!emit_waiting(reader, &waiting, next))
            return false;
        if (!next || next->level < level)
            return true;
        scanner_advance(&reader->scanner);
        if (next->level == CHOICE)
            return read_choice(reader, start);
        waiting.infixes[waiting.count++] = (uint8_t)(next - infixes);
    }
}

/* The same, where it counts as nesting. All recursion passes through here. */
static bool read_expression(struct reader *reader, enum level level)
{
    const struct word *word = &reader->scanner.word;
    if (reader->nesting++ > PTXL_MAX_NESTING)
        return !fail_at(reader->diagnostic, PTXL_ERROR_LIMIT, word->line, word->column,
                        "a formula is limited to nesting %d deep", PTXL_MAX_NESTING);
    bool sound = read_chain(reader, level);
    reader->nesting--;
    return sound;
}

static bool read_line(struct reader *reader)
{
    struct word text = reader->scanner.word;
    if (!read_expression(reader, CHOICE))
        return false;
    if (scanner_is(&reader->scanner, ")"))
        return !reject_word(reader->diagnostic, reader->scanner.word, "this ')' closes nothing");
    if (reader->scanner.kind != WORD_END)
        return reject_unexpected(reader, "an operator");
    text.length = (size_t)(reader->scanner.previous_end - text.start);
    return !programs_share_slots(reader->programs, reader->slots, reader->diagnostic) &&
           !programs_close(reader->programs, text, reader->diagnostic);
}

ptxl_status programs_add_formulas(ptxl_programs *programs, const char *text, size_t size, struct diagnostic *diagnostic)
{
    const char *end = text + size;
    for (uint32_t line = 1; text < end; line++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text)), *line_end = newline ? newline : end;
        struct reader reader = {programs, diagnostic, scanner_for(text, line_end, line), 0, 0};
        if (reader.scanner.kind != WORD_END && !read_line(&reader))
            return diagnostic->status;
        text = line_end + 1;
    }
    return PTXL_OK;
}
