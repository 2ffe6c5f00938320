/* Directives that mean nothing to the engines. They are checked, and kept for NVIDIA's compiler. */
#include "ptx/parser.h"

/* After ".pragma": string {"," string} ";" */
bool parse_pragma(struct parser *parser)
{
    do
        if (!expect_string(&parser->lexer))
            return false;
    while (accept(&parser->lexer, ','));
    return expect(&parser->lexer, ';');
}

static bool skip_count(struct lexer *lexer, const char *what)
{
    uint64_t value;
    return parse_count(lexer, what, UINT64_MAX, &value);
}

static bool parse_place(struct lexer *lexer)
{
    return skip_count(lexer, "a file number") && skip_count(lexer, "a line number") && skip_count(lexer, "a column");
}

/* A label, or the name of a section. */
static bool parse_debug_name(struct lexer *lexer)
{
    if (!at_name(lexer) && peek_directive(lexer).length < 2)
        return unexpected(lexer, "a label or a section's name");
    lexer_take(lexer, word_at(lexer->cursor));
    return true;
}

/* After ".loc": place ["," "function_name" name ["+" number] "," "inlined_at" place] */
static bool parse_location(struct lexer *lexer)
{
    if (!parse_place(lexer))
        return false;
    if (!accept(lexer, ','))
        return true;
    return (accept_word(lexer, "function_name") || unexpected(lexer, "function_name")) && parse_debug_name(lexer) &&
           (!accept(lexer, '+') || skip_count(lexer, "an offset")) && expect(lexer, ',') &&
           (accept_word(lexer, "inlined_at") || unexpected(lexer, "inlined_at")) && parse_place(lexer);
}

/* After ".file": number string ["," timestamp ["," size]] */
static bool parse_file(struct lexer *lexer)
{
    if (!skip_count(lexer, "a file number") || !expect_string(lexer))
        return false;
    if (*lexer->cursor == '"' && !expect_string(lexer))
        return false;
    for (int i = 0; i < 2 && accept(lexer, ','); i++)
        if (!skip_count(lexer, "a number"))
            return false;
    return true;
}

/* datum = integer | name ["+" integer | "-" name] */
static bool parse_datum(struct lexer *lexer)
{
    uint64_t value;
    if (at_constant(lexer))
        return parse_integer(lexer, &value);
    if (!parse_debug_name(lexer))
        return false;
    if (accept(lexer, '+'))
        return parse_integer(lexer, &value);
    return !accept(lexer, '-') || parse_debug_name(lexer);
}

/* After ".section": name "{" {label ":" | (".b8" | ".b16" | ".b32" | ".b64") datum {"," datum}} "}" */
static bool parse_section(struct lexer *lexer)
{
    if (!parse_debug_name(lexer) || !expect(lexer, '{'))
        return false;
    while (!accept(lexer, '}')) {
        if (accept_word(lexer, ".b8") || accept_word(lexer, ".b16") || accept_word(lexer, ".b32") ||
            accept_word(lexer, ".b64")) {
            do
                if (!parse_datum(lexer))
                    return false;
            while (accept(lexer, ','));
            continue;
        }
        struct span label;
        if (!expect_name(lexer, "data, a label or '}'", &label) || !expect(lexer, ':'))
            return false;
    }
    return true;
}

bool parse_passive_directive(struct parser *parser, bool *found)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->cursor;
    uint32_t line = lexer->line;
    enum ir_note_kind kind = IR_NOTE_TEXT;
    bool parsed;
    *found = true;
    if (accept_word(lexer, ".loc")) {
        parsed = parse_location(lexer);
    } else if (accept_word(lexer, ".pragma")) {
        parsed = parse_pragma(parser);
    } else if (accept_word(lexer, ".file")) {
        parsed = parse_file(lexer);
    } else if (accept_word(lexer, ".section")) {
        /* `.loc` names the strings of .debug_str, which itself names nothing. */
        kind = span_is(peek_directive(lexer), ".debug_str") ? IR_NOTE_TEXT : IR_NOTE_DWARF;
        parsed = parse_section(lexer);
    } else {
        *found = false;
        return true;
    }
    return parsed && add_text_note(parser, kind, 0, start, line);
}
