/* Reads the text of one instruction. Functions that give false have filled in the diagnostic. */
#include "sass/encode.h"
#include "sass/floats.h"
#include "sass/syntax.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_NUMBER_BYTES = 127 };

struct parser {
    const struct sass_architecture *architecture;
    const struct sass_names *names;
    struct diagnostic *diagnostic;
    const char *start, *at, *end;
    unsigned count;
    unsigned reused; /* A bit for each operand that has .reuse. */
    struct sass_operand operands[SASS_MAX_OPERANDS];
    uint32_t columns[SASS_MAX_OPERANDS];
    char suffixes[SASS_MAX_OPERANDS][SASS_MAX_TEXT + 1];
};

/* ---- Characters and words ---- */

static uint32_t column_of(const struct parser *parser, const char *at)
{
    return (uint32_t)(at - parser->start) + 1;
}

static bool reject(const struct parser *parser, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

static bool reject(const struct parser *parser, const char *at, const char *format, ...)
{
    char message[sizeof parser->diagnostic->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fail_at(parser->diagnostic, PTXL_ERROR_INPUT, 0, column_of(parser, at), "%s", message);
    return false;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

__extension__ const uint8_t sass_character_classes[256] = {
    ['A' ... 'Z'] = SASS_WORD_CHARACTER, ['a' ... 'z'] = SASS_WORD_CHARACTER, ['0' ... '9'] = SASS_WORD_CHARACTER,
    ['_'] = SASS_WORD_CHARACTER,         ['$'] = SASS_WORD_CHARACTER,         ['.'] = SASS_DOT_CHARACTER,
};

static bool is_word_character(char c)
{
    return sass_character_classes[(uint8_t)c] & SASS_WORD_CHARACTER;
}

static char peek(const struct parser *parser)
{
    return parser->at < parser->end ? *parser->at : '\0';
}

static void skip_spaces(struct parser *parser)
{
    const char *at = parser->at;
    while (at < parser->end && *at <= ' ' && (*at == ' ' || (*at >= '\t' && *at <= '\r')))
        at++;
    parser->at = at;
}

static bool accept(struct parser *parser, char c)
{
    skip_spaces(parser);
    if (peek(parser) != c)
        return false;
    parser->at++;
    return true;
}

static bool expect(struct parser *parser, char c)
{
    return accept(parser, c) || reject(parser, parser->at, "expected '%c'", c);
}

static const char *word_end(const struct parser *parser, const char *at, bool with_dots)
{
    unsigned classes = SASS_WORD_CHARACTER | (with_dots ? SASS_DOT_CHARACTER : 0);
    while (at < parser->end && sass_character_classes[(uint8_t)*at] & classes)
        at++;
    return at;
}

static inline bool is_word(const char *start, const char *end, const char *word)
{
    return (size_t)(end - start) == strlen(word) && memcmp(start, word, strlen(word)) == 0;
}

/* ---- Numbers ---- */

static bool read_unsigned(struct parser *parser, int64_t *value)
{
    skip_spaces(parser);
    const char *start = parser->at, *end = word_end(parser, start, false);
    bool is_hexadecimal = end - start > 2 && start[0] == '0' && (start[1] | 32) == 'x';
    int base = is_hexadecimal ? 16 : 10;
    if (start == end)
        return reject(parser, start, "expected a number");
    *value = 0;
    for (const char *at = is_hexadecimal ? start + 2 : start; at < end; at++) {
        int digit = is_digit(*at) ? *at - '0' : (*at | 32) >= 'a' ? (*at | 32) - 'a' + 10 : base;
        if (digit >= base)
            return reject(parser, start, "'%.*s' is not a number", sass_quoted((size_t)(end - start)), start);
        if (__builtin_mul_overflow(*value, base, value) || __builtin_add_overflow(*value, digit, value))
            return reject(parser, start, "the number is out of range");
    }
    parser->at = end;
    return true;
}

static bool read_decimal(struct parser *parser, struct sass_operand *operand)
{
    const char *start = parser->at, *end = word_end(parser, start, true);
    if (end < parser->end && (end[-1] | 32) == 'e' && (*end == '+' || *end == '-'))
        end = word_end(parser, end + 1, true);
    size_t length = (size_t)(end - start);
    if (length > MOST_NUMBER_BYTES)
        return reject(parser, start, "a number may have at most %d characters", MOST_NUMBER_BYTES);
    char copy[MOST_NUMBER_BYTES + 1], *rest;
    *(char *)mempcpy(copy, start, length) = '\0';
    double value = sass_float_read(copy, &rest);
    if (*rest || isinf(value))
        return reject(parser, start, *rest ? "'%s' is not a number" : "%s is out of range", copy);
    *operand = sass_float(value);
    if (strspn(copy, "0123456789") == length)
        operand->flags |= SASS_WHOLE;
    parser->at = end;
    return true;
}

/* nan = ("QNAN" | "SNAN") ["(" payload ")"] */
static bool read_nan(struct parser *parser, bool is_quiet, struct sass_operand *operand)
{
    const char *start = parser->at;
    int64_t payload = 0;
    if (accept(parser, '(') && !(read_unsigned(parser, &payload) && expect(parser, ')')))
        return false;
    if (payload >= SASS_DOUBLE_QUIET)
        return reject(parser, start, "the payload is out of range");
    *operand = sass_float(INFINITY);
    operand->value |= payload | (is_quiet ? SASS_DOUBLE_QUIET : 0);
    return is_quiet || payload || reject(parser, start, "a signalling NaN needs a payload, as in SNAN(0x1)");
}

/* ---- Registers and names ---- */

/* Leaves `kind` at SASS_NAME if the word is no register. */
static inline bool read_register(const struct parser *parser, const char *start, const char *end,
                                 struct sass_operand *operand)
{
    const char *at = start + (end - start > 1 && (*start == 'U' || *start == 'S'));
    bool is_uniform = at > start && *start == 'U';
    uint8_t kind;
    unsigned last;
    operand->kind = SASS_NAME;
    if (end - at < 2 || (at > start && is_uniform == (*at == 'B')))
        return true;
    if (*at == 'R') {
        kind = is_uniform ? SASS_UNIFORM : SASS_REGISTER;
        last = is_uniform ? SASS_URZ : SASS_RZ;
    } else if (*at == 'P') {
        kind = is_uniform ? SASS_UNIFORM_PREDICATE : SASS_PREDICATE;
        last = SASS_PT;
    } else if (*at == 'B') {
        kind = at > start ? SASS_SCOREBOARD : SASS_BARRIER;
        last = at > start ? SASS_SCOREBOARDS : 16;
    } else {
        return true;
    }
    unsigned number = last;
    if (end - at != 2 || *at == 'B' || at[1] != (*at == 'R' ? 'Z' : 'T')) {
        number = 0;
        for (const char *digit = at + 1; digit < end; digit++) {
            if (!is_digit(*digit))
                return true;
            number = number < last ? number * 10 + (unsigned)(*digit - '0') : number;
        }
        if (number >= last)
            return reject(parser, start, "there is no %.*s; the last is %.*s%u", sass_quoted((size_t)(end - start)),
                          start, (int)(at + 1 - start), start, last - 1);
    }
    *operand = sass_numbered(kind, number);
    return true;
}

static bool resolve(const struct parser *parser, const char *start, const char *end, struct sass_operand *operand)
{
    size_t length = (size_t)(end - start);
    *operand = (struct sass_operand){0};
    if (parser->names && parser->names->resolve && parser->names->resolve(parser->names->user, start, length, operand))
        return true;
    return reject(parser, start, "unknown name '%.*s'", sass_quoted(length), start);
}

static bool add_suffix(struct parser *parser, struct sass_operand *operand, const char *start, const char *end)
{
    char *suffix = parser->suffixes[parser->count];
    size_t used = operand->suffix == suffix ? strlen(suffix) : 0;
    if (used + (size_t)(end - start) > SASS_MAX_TEXT)
        return reject(parser, start, "the operand is too long");
    *(char *)mempcpy(suffix + used, start, (size_t)(end - start)) = '\0';
    operand->suffix = suffix;
    parser->at = end;
    return true;
}

static inline bool read_suffixes(struct parser *parser, struct sass_operand *operand)
{
    while (peek(parser) == '.') {
        const char *end = word_end(parser, parser->at + 1, false);
        if (is_word(parser->at, end, ".reuse")) {
            parser->reused |= 1U << parser->count;
            parser->at = end;
        } else if (!add_suffix(parser, operand, parser->at, end)) {
            return false;
        }
    }
    return true;
}

/* term = number | register | name | "`(" anything ")" */
static bool read_term(struct parser *parser, struct sass_operand *term)
{
    skip_spaces(parser);
    const char *start = parser->at;
    *term = sass_integer(0);
    if (is_digit(peek(parser)))
        return read_unsigned(parser, &term->value);
    if (accept(parser, '`')) {
        if (!expect(parser, '('))
            return false;
        const char *name = parser->at;
        for (int depth = 1; parser->at < parser->end; parser->at++) {
            depth += (*parser->at == '(') - (*parser->at == ')');
            if (depth == 0)
                return resolve(parser, name, parser->at++, term);
        }
        return reject(parser, start, "`( has no closing parenthesis");
    }
    parser->at = word_end(parser, start + (peek(parser) == '.'), false);
    if (parser->at == start)
        return reject(parser, start, "expected an operand");
    if (!read_register(parser, start, parser->at, term) ||
        (term->kind == SASS_NAME && !resolve(parser, start, parser->at, term)))
        return false;
    if (term->kind <= SASS_UNIFORM && term->suffix) {
        parser->at = term->suffix;
        term->suffix = NULL;
    }
    return true;
}

static bool add_value(const struct parser *parser, const char *at, int64_t *sum, int64_t value, bool subtract)
{
    return !(subtract ? __builtin_sub_overflow(*sum, value, sum) : __builtin_add_overflow(*sum, value, sum)) ||
           reject(parser, at, "the number is out of range");
}

/* ---- Addresses ---- */

/* terms = ["-"] term {("+" | "-" | "+-") term} */
static bool read_terms(struct parser *parser, struct sass_operand *operand)
{
    bool has_register = false;
    operand->number = SASS_RZ;
    do {
        bool subtract = accept(parser, '-');
        skip_spaces(parser);
        const char *start = parser->at;
        struct sass_operand term;
        if (!read_term(parser, &term))
            return false;
        if (term.kind == SASS_INTEGER || term.kind == SASS_TARGET) {
            if (!add_value(parser, start, &operand->value, term.value, subtract))
                return false;
            operand->symbol = term.symbol ? term.symbol : operand->symbol;
        } else if (term.kind == SASS_REGISTER && !has_register && !subtract) {
            has_register = true;
            operand->number = term.number;
            if (!read_suffixes(parser, operand))
                return false;
        } else if (term.kind == SASS_UNIFORM && !(operand->flags & SASS_UNIFORM_USES) && !subtract) {
            operand->flags |= SASS_ADDS_UNIFORM;
            operand->uniform = term.number;
        } else {
            return reject(parser, start, "an address adds at most one register, one uniform register and numbers");
        }
    } while (accept(parser, '+') || peek(parser) == '-');
    return true;
}

/* sum = terms "]" */
static bool read_sum(struct parser *parser, struct sass_operand *operand)
{
    return read_terms(parser, operand) && expect(parser, ']');
}

/* "c[" bank "][" sum | "cx[" uniform "][" sum | "desc[" uniform "]" ["[" sum] | "gdesc[" uniform "]" */
static bool read_prefixed(struct parser *parser, const char *start, const char *end, struct sass_operand *operand)
{
    bool is_bank = is_word(start, end, "c"), is_constant = is_bank || is_word(start, end, "cx");
    bool is_matrix = is_word(start, end, "gdesc");
    if (!is_constant && !is_matrix && !is_word(start, end, "desc"))
        return reject(parser, start,
                      "only c, cx, desc or gdesc can stand before '['; to index a name, write NAME+REGISTER");
    parser->at = end + 1;
    struct sass_operand inner;
    if (!read_term(parser, &inner))
        return false;
    if (is_bank && (inner.kind != SASS_INTEGER || inner.value < 0 || inner.value > UINT8_MAX))
        return reject(parser, end + 1, "expected the number of a constant bank");
    if (!is_bank && inner.kind != SASS_UNIFORM)
        return reject(parser, end + 1, "expected a uniform register");
    if (!expect(parser, ']'))
        return false;
    if (is_matrix || (!is_constant && peek(parser) != '[')) {
        *operand = sass_numbered(is_matrix ? SASS_MATRIX_DESCRIPTOR : SASS_DESCRIPTOR, inner.number);
        return true;
    }
    operand->kind = is_constant ? SASS_CONSTANT : SASS_MEMORY;
    operand->flags = is_bank ? 0 : SASS_HAS_DESCRIPTOR;
    operand->bank = is_bank ? (uint8_t)inner.value : 0;
    operand->uniform = inner.number;
    return expect(parser, '[') && read_sum(parser, operand);
}

/* ---- Operands ---- */

/* A name that stands for a number or a place may have numbers added, and one for a constant a register too. */
static bool read_displacement(struct parser *parser, struct sass_operand *operand)
{
    if (operand->kind == SASS_CONSTANT)
        return !(accept(parser, '+') || peek(parser) == '-') || read_terms(parser, operand);
    if (operand->kind != SASS_INTEGER && operand->kind != SASS_TARGET)
        return true;
    while (accept(parser, '+') || peek(parser) == '-') {
        const char *start = parser->at;
        bool subtract = accept(parser, '-');
        int64_t value = 0;
        if (!read_unsigned(parser, &value) || !add_value(parser, start, &operand->value, value, subtract))
            return false;
    }
    return true;
}

static bool read_bare(struct parser *parser, struct sass_operand *operand)
{
    if (accept(parser, '[')) {
        operand->kind = SASS_MEMORY;
        return read_sum(parser, operand);
    }
    const char *start = parser->at, *end = word_end(parser, start, false);
    if (!read_register(parser, start, end, operand))
        return false;
    if (operand->kind != SASS_NAME) {
        parser->at = end;
        return true;
    }
    if (end > start && end < parser->end && *end == '[')
        return read_prefixed(parser, start, end, operand);
    if (end - start > 1 && start[0] == '0' && (start[1] | 32) == 'x')
        return read_term(parser, operand);
    const char *closing = peek(parser) == '{' ? memchr(start, '}', (size_t)(parser->end - start)) : NULL;
    const char *name_end = closing ? closing + 1 : word_end(parser, end, true);
    if (closing || (end - start > 2 && memcmp(start, "SR_", 3) == 0) ||
        name_table_find(&parser->architecture->names, start, (size_t)(name_end - start), NULL))
        return add_suffix(parser, operand, start, name_end);
    if (is_digit(peek(parser)))
        return read_decimal(parser, operand);
    if (is_word(start, end, "INF")) {
        *operand = sass_float(INFINITY);
        parser->at = end;
        return true;
    }
    if (is_word(start, end, "QNAN") || is_word(start, end, "SNAN")) {
        parser->at = end;
        return read_nan(parser, *start == 'Q', operand);
    }
    return read_term(parser, operand) && read_displacement(parser, operand);
}

/* A minus sign is part of a number, and a flag on anything else. */
static void apply_signs(struct sass_operand *operand, unsigned flags)
{
    if (flags == SASS_NEGATE && operand->kind == SASS_INTEGER && !operand->symbol)
        operand->value = (int64_t) - (uint64_t)operand->value;
    else if (flags == SASS_NEGATE && operand->flags & SASS_FROM_DOUBLE)
        operand->value ^= INT64_MIN;
    else
        operand->flags |= flags;
}

/* Most operands are a general register that a comma or the end follows. False, with nothing read, for any other. */
static bool read_plain_register(struct parser *parser, struct sass_operand *operand)
{
    if (peek(parser) != 'R')
        return false;
    const char *digits = parser->at + 1, *at = digits;
    unsigned number = 0;
    for (; at < parser->end && is_digit(*at) && number < SASS_RZ; at++)
        number = number * 10 + (unsigned)(*at - '0');
    if (at == digits || number >= SASS_RZ || (at < parser->end && *at != ',' && *at != ' '))
        return false;
    *operand = sass_numbered(SASS_REGISTER, number);
    parser->at = at;
    return true;
}

/* operand = ["!"] ["-" | "+"] ["~"] (bare | "|" bare "|") {suffix} */
static bool read_operand(struct parser *parser)
{
    skip_spaces(parser);
    if (parser->count == SASS_MAX_OPERANDS)
        return reject(parser, parser->at, "too many operands");
    struct sass_operand *operand = &parser->operands[parser->count];
    *operand = (struct sass_operand){0};
    parser->columns[parser->count] = column_of(parser, parser->at);
    if (read_plain_register(parser, operand)) {
        parser->count++;
        return true;
    }
    unsigned flags = 0;
    if (!is_word_character(peek(parser))) {
        flags |= accept(parser, '!') ? SASS_NOT : 0;
        flags |= !accept(parser, '+') && accept(parser, '-') ? SASS_NEGATE : 0;
        flags |= accept(parser, '~') ? SASS_INVERT : 0;
        flags |= accept(parser, '|') ? SASS_ABSOLUTE : 0;
    }
    if (!read_bare(parser, operand) || !read_suffixes(parser, operand))
        return false;
    if (flags & SASS_ABSOLUTE && (!expect(parser, '|') || !read_suffixes(parser, operand)))
        return false;
    apply_signs(operand, flags);
    parser->count++;
    return true;
}

/* A few forms, such as RET R4 0x0, have no comma before their last operand. */
static bool read_operands(struct parser *parser, unsigned *spaced)
{
    for (skip_spaces(parser); parser->at < parser->end; skip_spaces(parser)) {
        if (parser->count && !accept(parser, ','))
            *spaced |= 1U << parser->count;
        if (!read_operand(parser))
            return false;
    }
    return true;
}

/* ---- The instruction ---- */

static bool read_guard(struct parser *parser, struct sass_operand *guard)
{
    *guard = sass_numbered(SASS_NAME, SASS_PT);
    if (!accept(parser, '@'))
        return true;
    bool negated = accept(parser, '!');
    const char *start = parser->at;
    if (!read_term(parser, guard))
        return false;
    guard->flags = negated ? SASS_NOT : 0;
    skip_spaces(parser);
    return guard->kind == SASS_PREDICATE || guard->kind == SASS_UNIFORM_PREDICATE ||
           reject(parser, start, "a guard must be a predicate");
}

static bool apply_guard(const struct parser *parser, const struct sass_operand *guard, const char *at,
                        struct sass_instruction *instruction)
{
    instruction->guard = guard->number;
    instruction->guard_negated = guard->flags & SASS_NOT;
    return guard->kind == SASS_NAME || instruction->guard_uniform == (guard->kind == SASS_UNIFORM_PREDICATE) ||
           reject(parser, at, "the guard of %s must be %s", instruction->form->mnemonic,
                  instruction->guard_uniform ? "a uniform predicate, such as UP0"
                                             : "an ordinary predicate, such as P0");
}

static bool apply_punctuation(const struct parser *parser, unsigned spaced, struct sass_instruction *instruction)
{
    for (unsigned i = 0; (spaced | parser->reused) >> i; i++) {
        const struct sass_slot *slot = instruction->form->slots[i];
        const char *at = parser->start + parser->columns[i] - 1;
        if (spaced >> i & 1 && !slot->spaced)
            return reject(parser, at, "expected ','");
        if (parser->reused >> i & 1) {
            if (!slot->reuse)
                return reject(parser, at, "operand %u of %s cannot have .reuse", i + 1, instruction->form->mnemonic);
            instruction->control.reuse |= slot->reuse;
        }
    }
    return true;
}

/* Takes IMAD's .MOV, .SHL or .IADD out of the modifiers, and gives its length. */
static size_t take_spelling(const struct parser *parser, struct sass_request *request)
{
    if (!request->modifiers_length || !is_word(request->mnemonic, request->modifiers, "IMAD"))
        return 0;
    const char *start = request->modifiers, *end = word_end(parser, start + 1, false);
    if (!is_word(start, end, ".MOV") && !is_word(start, end, ".SHL") && !is_word(start, end, ".IADD"))
        return 0;
    request->modifiers = end;
    request->modifiers_length -= (size_t)(end - start);
    return (size_t)(end - start);
}

static bool read_instruction(struct parser *parser, struct sass_instruction *instruction, sass_bits *placed)
{
    skip_spaces(parser);
    const char *start = parser->at;
    struct sass_operand guard;
    if (!read_guard(parser, &guard))
        return false;
    const char *name = parser->at;
    parser->at = word_end(parser, name, true);
    if (parser->at == name)
        return reject(parser, name, "expected an instruction");
    struct sass_request request = sass_request_for(name, (size_t)(parser->at - name));
    const char *spelling = request.modifiers;
    size_t spelling_length = take_spelling(parser, &request);
    request.mnemonic_column = column_of(parser, name);
    request.modifiers_column = column_of(parser, request.modifiers);
    const struct sass_form *forms = sass_forms_of(parser->architecture, name, request.mnemonic_length);
    unsigned spaced = 0;
    if (forms && !read_operands(parser, &spaced))
        return false;
    request.operands = parser->operands;
    request.operand_columns = parser->columns;
    request.count = parser->count;
    request.placed = placed;
    if (!sass_select(forms, &request, instruction)) {
        sass_explain(parser->architecture, &request, parser->diagnostic);
        return false;
    }
    if (spelling_length && !is_word(spelling, spelling + spelling_length, sass_spelling(instruction)))
        return reject(parser, spelling, "%.*s does not describe these operands; leave it out", (int)spelling_length,
                      spelling);
    return apply_guard(parser, &guard, start, instruction) && apply_punctuation(parser, spaced, instruction);
}

ptxl_status sass_parse_word(const struct sass_architecture *architecture, const char *text, size_t length,
                            const struct sass_names *names, struct sass_instruction *instruction,
                            struct sass_word *word, struct diagnostic *diagnostic)
{
    struct parser parser; /* Its arrays are large, and filled as they are used. */
    parser.architecture = architecture;
    parser.names = names;
    parser.diagnostic = diagnostic;
    parser.start = parser.at = text;
    parser.end = text + length;
    parser.count = parser.reused = 0;
    sass_bits placed = 0;
    if (!read_instruction(&parser, instruction, &placed))
        return diagnostic->status;
    *word = sass_word_of(placed | sass_guard_bits(instruction));
    return PTXL_OK;
}

ptxl_status sass_parse(const struct sass_architecture *architecture, const char *text, size_t length,
                       const struct sass_names *names, struct sass_instruction *instruction,
                       struct diagnostic *diagnostic)
{
    struct sass_word word;
    return sass_parse_word(architecture, text, length, names, instruction, &word, diagnostic);
}
