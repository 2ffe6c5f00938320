/* Errors that guess what the writer meant. */
#include "ptx/parser.h"

#include "ptx/specials.h"

#include <stdio.h>

struct advice {
    const char *word;
    const char *text;
};

static const char *find_advice(const struct advice *table, size_t count, struct span word)
{
    for (size_t i = 0; i < count; i++)
        if (span_is(word, table[i].word))
            return table[i].text;
    return NULL;
}

void report_undeclared(struct parser *parser, struct span name)
{
    static const struct advice cuda_names[] = {
        {"threadIdx", "%tid"},  {"blockIdx", "%ctaid"},  {"blockDim", "%ntid"},
        {"gridDim", "%nctaid"}, {"warpSize", "WARP_SZ"},
    };
    struct lexer *lexer = &parser->lexer;
    uint32_t number;
    struct span prefix = name_prefix(name, &number);
    const struct symbol *range = symbols_find(&parser->symbols, prefix, SYMBOL_RANGE);
    const char *ptx_name = find_advice(cuda_names, COUNT_OF(cuda_names), name);
    if (range && range->count && prefix.length < name.length) {
        lexer_report(lexer, PTXL_ERROR_INPUT, name.start,
                     "'%.*s' is not declared: '%.*s<%u>' on line %u ends at %.*s%u", SPAN(name), SPAN(prefix),
                     range->count, lexer_line_of(lexer, range->name), SPAN(prefix), range->count - 1);
    } else if (ptx_name) {
        lexer_report(lexer, PTXL_ERROR_INPUT, name.start, "'%.*s' is CUDA C++; did you mean '%s'?", SPAN(name),
                     ptx_name);
    } else if (symbols_find(&parser->symbols, name, SYMBOL_LABEL)) {
        lexer_report(lexer, PTXL_ERROR_INPUT, name.start, "'%.*s' is a label, which only a branch can name",
                     SPAN(name));
    } else if (lexer->cursor == lexer->end) {
        lexer_report_unexpected(lexer, "the rest of the statement");
    } else {
        struct suggestion suggestion = suggestion_for(name.start, name.length);
        symbols_suggest(&parser->symbols, false, &suggestion);
        special_suggest(&suggestion);
        const char *otherwise =
            *name.start == '%' ? "; declare it with .reg" : "; a declaration must come before its use";
        lexer_report(lexer, PTXL_ERROR_INPUT, name.start, "'%.*s' is not declared%s", SPAN(name),
                     suggestion.best[0] ? suggestion_phrase(&suggestion) : otherwise);
    }
}

void report_directive(struct parser *parser, const char *expected)
{
    static const char *const directives[] = {
        ".version",
        ".target",
        ".address_size",
        ".entry",
        ".func",
        ".alias",
        ".visible",
        ".extern",
        ".weak",
        ".common",
        ".reg",
        ".param",
        ".local",
        ".shared",
        ".global",
        ".const",
        ".align",
        ".attribute",
        ".ptr",
        ".pragma",
        ".loc",
        ".file",
        ".section",
        ".maxntid",
        ".reqntid",
        ".minnctapersm",
        ".maxnreg",
        ".noreturn",
        ".reqnctapercluster",
        ".explicitcluster",
        ".maxclusterrank",
        ".branchtargets",
        ".calltargets",
        ".callprototype",
    };
    struct lexer *lexer = &parser->lexer;
    lexer_report_unexpected(lexer, expected);
    if (*lexer->cursor != '.' && !at_name(lexer))
        return;
    struct span word = word_at(lexer->cursor);
    struct suggestion suggestion = suggestion_for(word.start, word.length);
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (span_is(word, directives[i]))
            return;
        suggestion_offer(&suggestion, directives[i], strlen(directives[i]));
    }
    for (int type = IR_PRED; type < IR_TYPE_COUNT; type++) {
        char spelling[16];
        int length = snprintf(spelling, sizeof spelling, ".%s", ir_types[type].name);
        if (span_is(word, spelling))
            return;
        suggestion_offer(&suggestion, spelling, (size_t)length);
    }
    char *message = lexer->diagnostic->message;
    size_t used = strlen(message);
    snprintf(message + used, sizeof lexer->diagnostic->message - used, "%s", suggestion_phrase(&suggestion));
}

bool report_c_statement(struct parser *parser, const char *start)
{
    static const char loop[] = "make a loop from a label, setp and '@p bra LABEL;'";
    static const char choice[] = "compare with setp, then guard an instruction: '@p bra LABEL;'";
    static const char integer[] = "declare a register with '.reg .s32 name;'";
    static const char function[] = "begin a kernel with '.visible .entry name(...)', and a function with .func";
    static const struct advice keywords[] = {
        {"for", loop},
        {"while", loop},
        {"do", loop},
        {"if", choice},
        {"else", choice},
        {"switch", choice},
        {"int", integer},
        {"unsigned", integer},
        {"long", integer},
        {"short", integer},
        {"char", integer},
        {"float", "declare a register with '.reg .f32 name;'"},
        {"double", "declare a register with '.reg .f64 name;'"},
        {"bool", "declare a predicate with '.reg .pred name;'"},
        {"return", "write 'ret;'"},
        {"goto", "write 'bra LABEL;'"},
        {"break", "write 'bra LABEL;'"},
        {"continue", "write 'bra LABEL;'"},
        {"printf", "call vprintf"},
        {"__syncthreads", "write 'bar.sync 0;'"},
        {"__shared__", "declare it with .shared"},
        {"void", function},
        {"__global__", function},
        {"__device__", function},
    };
    if (!is_class(*start, CHARACTER_START))
        return false;
    struct span word = word_at(start);
    const char *text = find_advice(keywords, COUNT_OF(keywords), word);
    const char *after = start + word.length + strspn(start + word.length, " \t");
    bool assigns = *after && (strchr("=[", after[0]) ||
                              (strchr("+-*/&|^", after[0]) && (after[1] == '=' || after[1] == after[0])));
    if (!text && assigns && strncmp(after, "//", 2) != 0 && after[strcspn(after, "=+-;\n")] != ';')
        text = "each statement is one instruction, result first, such as 'add.s32 d, a, b;'";
    if (text)
        lexer_report(&parser->lexer, PTXL_ERROR_INPUT, start, "this is C, not PTX: %s", text);
    return text;
}
