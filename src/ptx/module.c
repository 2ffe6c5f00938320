/* The outermost level of a PTX file. */
#include "ptx/parser.h"

#include <stdlib.h>

/* Names the kinds of file that people hand over by mistake. */
static bool reject_other_file(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->cursor == lexer->end)
        return reject(lexer, lexer->text, "there is no PTX here: a module begins with .version");
    if (strncmp(lexer->text, "\177ELF", 4) == 0)
        return reject(lexer, lexer->text,
                      "this is an ELF file, such as a cubin or a program, not PTX text; `ptxlab disasm` reads it");
    if (strncmp(lexer->text, "\x50\xed\x55\xba", 4) == 0)
        return reject(lexer, lexer->text, "this is a fatbin, not PTX text; `cuobjdump -ptx` prints the PTX in it");
    if (memchr(lexer->text, '\0', MIN((size_t)(lexer->end - lexer->text), 4096)))
        return reject(lexer, lexer->text, "this is binary data, not PTX text");
    if (strncmp(lexer->cursor, "#include", 8) == 0 || strstr(lexer->cursor, "__global__"))
        return reject(
            lexer, lexer->cursor,
            "this looks like CUDA C++, not PTX; end its file name in .cu, or load it with CUDA as its language");
    report_directive(parser, ".version, which begins every PTX module");
    return false;
}

static bool parse_version(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    parser->module->version_line = lexer->line;
    if (!accept_word(lexer, ".version"))
        return reject_other_file(parser);
    const char *at = lexer->cursor;
    size_t digits = strspn(at, "0123456789");
    if (digits && at[digits] != '.' && strstr(at, ".kernel "))
        return reject(
            lexer, at,
            "this looks like SASS, not PTX; end its file name in .sass, or load it with SASS as its language");
    if (digits < 1 || digits > 3 || at[digits] != '.' || word_at(at + digits).length != 2 ||
        !is_class(at[digits + 1], CHARACTER_DIGIT))
        return unexpected(lexer, "a version such as 8.7");
    parser->module->version = (uint32_t)strtoul(at, NULL, 10) * 10 + digit_value(at[digits + 1]);
    lexer_advance(lexer, at + digits + 2);
    return true;
}

/* 90 for sm_90, sm_90a and compute_90; 0 for any other word. */
static uint32_t architecture_of(struct span word)
{
    char last = word.start[word.length - 1];
    word.length -= last == 'a' || last == 'f';
    uint32_t number;
    struct span prefix = name_prefix(word, &number);
    return (span_is(prefix, "sm_") || span_is(prefix, "compute_")) && number >= 10 && number < 10000 ? number : 0;
}

static bool parse_target_word(struct parser *parser, struct text *words)
{
    struct lexer *lexer = &parser->lexer;
    struct span word;
    if (!expect_name(lexer, "a target such as sm_90", &word))
        return false;
    if (span_is(word, "debug")) {
        parser->module->is_debug = true;
        return true;
    }
    if (architecture_of(word))
        parser->module->target = architecture_of(word);
    else if (!span_is(word, "texmode_unified") && !span_is(word, "texmode_independent"))
        return reject(lexer, word.start, "'%.*s' is no target; write one such as sm_90", SPAN(word));
    text_format(words, "%s%.*s", words->size ? ", " : "", SPAN(word));
    return true;
}

static bool parse_target(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *at = lexer->cursor;
    if (!accept_word(lexer, ".target")) {
        report_directive(parser, ".target, as in '.target sm_90'");
        return false;
    }
    struct text words = {0};
    bool parsed;
    do
        parsed = parse_target_word(parser, &words);
    while (parsed && (accept(lexer, ',') || accept_word(lexer, ".target")));
    parsed = parsed && (parser->module->target || reject(lexer, at, ".target needs an architecture, such as sm_90")) &&
             (!words.failed || out_of_memory(parser)) &&
             copy_name(parser, (struct span){words.bytes, (uint32_t)words.size}, &parser->module->target_words);
    text_release(&words);
    return parsed;
}

static bool parse_address_size(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (!accept_word(lexer, ".address_size"))
        return true;
    const char *at = lexer->cursor;
    uint64_t bits;
    if (!parse_count(lexer, "the address size", UINT64_MAX, &bits))
        return false;
    if (bits == 32)
        return reject(
            lexer, at,
            "CUDA no longer runs 32-bit code: write '.address_size 64', and keep pointers in 64-bit registers");
    return bits == 64 || reject(lexer, at, "the address size must be 64");
}

/* module = version target [address_size] {declaration | alias | directive} */
static bool parse_module(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    prepare_shortcut(parser);
    lexer_advance(lexer, lexer->text);
    if (!parse_version(parser) || !parse_target(parser) || !parse_address_size(parser))
        return false;
    while (lexer->cursor != lexer->end) {
        bool passive;
        if (!parse_passive_directive(parser, &passive))
            return false;
        if (!passive && !(span_is(peek_directive(lexer), ".alias") ? parse_alias(parser) : parse_declaration(parser)))
            return false;
    }
    return complete_declarations(parser);
}

static void release_parser(struct parser *parser)
{
    symbols_release(&parser->symbols);
    mnemonics_release(&parser->mnemonics);
    region_free(parser->region, parser->scopes.items);
    region_free(parser->region, parser->label_uses.items);
    region_free(parser->region, parser->terms.items);
    region_free(parser->region, parser->item_texts.items);
    region_free(parser->region, parser->formals.items);
    region_free(parser->region, parser->prototypes.items);
    region_free(parser->region, parser->function_states.items);
    region_free(parser->region, parser->variable_states.items);
    region_free(parser->region, parser->pool_order.items);
    region_free(parser->region, parser->initial.items);
    region_free(parser->region, parser->relocations.items);
}

ptxl_status ptx_parse(const char *text, size_t size, struct ir_module **module, struct diagnostic *diagnostic)
{
    *module = NULL;
    if (size > PTX_MAX_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the PTX is %zu bytes long, and the limit is 1 GiB", size);
    struct parser parser = {
        .lexer = {.text = text, .end = text + size, .line = 1, .diagnostic = diagnostic},
        .function = IR_NO_INDEX,
    };
    bool parsed = begin_module(&parser) && parse_module(&parser) && finish_module(&parser);
    if (parser.module)
        parser.module->pools = parser.pools;
    release_parser(&parser);
    if (!parsed) {
        ir_module_free(parser.module);
        return diagnostic->status;
    }
    *module = parser.module;
    return PTXL_OK;
}
