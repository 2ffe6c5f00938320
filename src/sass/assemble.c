/* The first reading of .sass text: its statements, labels and directives. */
#include "base/numbers.h"
#include "base/suggest.h"
#include "cubin/layout.h"
#include "sass/assembler.h"
#include "sass/callees.h"
#include "sass/program_words.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INSTRUCTIONS = 1 << 22, MAX_BARRIERS = 16 };
enum quantity { REGISTERS, BARRIERS, FRAME, STACK };

static bool parse_version(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    const char *place = (scan_peek(scanner), scanner->at);
    uint32_t version;
    if (assembler->begun)
        return scan_fail(scanner, place,
                         ".version must come first, and once; of several cubins in a binary, disassemble one with "
                         "--cubin or --kernel");
    if (place[strspn(place, "0123456789")] == '.')
        return scan_fail(scanner, place, "this is PTX, and not .sass text; compile it, and disassemble the cubin");
    return scan_expect_number(scanner, "the format's version", UINT32_MAX, &version) &&
           (version == SASS_FORMAT_VERSION ||
            scan_fail(scanner, place, "this is version %u of the .sass format, and only %d is known", version,
                      SASS_FORMAT_VERSION));
}

static bool parse_target(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    assembler->cubin->accelerated = scan_accept_word(&assembler->scanner, "sm_90a");
    return assembler->cubin->accelerated || scan_accept_word(&assembler->scanner, "sm_90") ||
           scan_fail_expecting(&assembler->scanner, "sm_90 or sm_90a");
}

static bool parse_file(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    struct cubin *cubin = assembler->cubin;
    const char *place = (scan_peek(scanner), scanner->at), *path;
    uint32_t number;
    if (!scan_expect_number(scanner, "a file's number", UINT32_MAX, &number) ||
        !scan_expect_string(scanner, &cubin->arena, &path))
        return false;
    if (number != cubin->files.count + 1 || !*path)
        return scan_fail(scanner, place, "expected file number %u and its name", cubin->files.count + 1);
    return ARRAY_PUSH(&cubin->files, path) || scan_fail_memory(scanner);
}

static bool parse_location(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    const char *place = (scan_peek(scanner), scanner->at);
    struct cubin_line row = {.offset = assembler->statements.count * SASS_WORD_SIZE};
    if (!scan_expect_number(scanner, "a file's number", UINT32_MAX, &row.file) ||
        !scan_expect_number(scanner, "a line", UINT32_MAX, &row.line))
        return false;
    if (row.file - 1 >= assembler->cubin->files.count)
        return scan_fail(scanner, place, "no .file %u comes before this", row.file);
    return ARRAY_PUSH(&assembler->function->lines, row) || scan_fail_memory(scanner);
}

static bool parse_function(struct assembler *assembler, unsigned is_kernel)
{
    struct scanner *scanner = &assembler->scanner;
    struct cubin *cubin = assembler->cubin;
    if (!asm_finish_function(assembler))
        return false;
    struct cubin_function function = {.binding = asm_parse_binding(scanner), .is_kernel = is_kernel};
    struct span name;
    if (!scan_expect_name(scanner, "a name", &name) ||
        !asm_define_symbol(assembler, name, NOT_A_VARIABLE, &function.name))
        return false;
    if (!ARRAY_PUSH(&cubin->functions, function) || !ARRAY_PUSH(&assembler->function_places, name.bytes))
        return scan_fail_memory(scanner);
    assembler->function = &cubin->functions.items[cubin->functions.count - 1];
    assembler->table_place = NULL;
    assembler->statements.count = assembler->meanings.count = assembler->typed_names.count = 0;
    name_table_release(&assembler->names);
    return asm_define_label(assembler, name);
}

static bool parse_subroutine(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    struct cubin_subroutine subroutine = {.binding = asm_parse_binding(scanner),
                                          .offset = assembler->statements.count * SASS_WORD_SIZE};
    struct span name;
    return scan_expect_name(scanner, "a name", &name) &&
           (subroutine.offset || scan_fail(scanner, name.bytes, "a subroutine must follow its function's own code")) &&
           asm_define_symbol(assembler, name, NOT_A_VARIABLE, &subroutine.name) && asm_define_label(assembler, name) &&
           (ARRAY_PUSH(&assembler->function->subroutines, subroutine) || scan_fail_memory(scanner));
}

static bool parse_quantity(struct assembler *assembler, unsigned quantity)
{
    struct scanner *scanner = &assembler->scanner;
    struct cubin_function *function = assembler->function;
    uint32_t subroutines = function->subroutines.count;
    switch (quantity) {
    case REGISTERS: return scan_expect_number(scanner, "a number of registers", SASS_RZ, &function->registers);
    case BARRIERS: return scan_expect_number(scanner, "a number of barriers", MAX_BARRIERS, &function->barriers);
    case FRAME:
        return scan_expect_number(scanner, "a number of bytes", UINT32_MAX,
                                  subroutines ? &function->subroutines.items[subroutines - 1].frame_bytes
                                              : &function->frame_bytes);
    default: return scan_expect_number(scanner, "a number of bytes", UINT32_MAX, &function->stack_bytes);
    }
}

/* Reads `count` values, or as many as there are if that is UINT32_MAX. */
static bool parse_values(struct assembler *assembler, struct cubin_attribute attribute, bool after_comma,
                         cubin_attributes *list)
{
    struct scanner *scanner = &assembler->scanner;
    uint32_t most = attribute.format == CUBIN_BYTE   ? UINT8_MAX
                    : attribute.format == CUBIN_HALF ? UINT16_MAX
                                                     : UINT32_MAX;
    size_t room = MIN(strcspn(scanner->at, "\n") + 3, UINT16_MAX / sizeof(uint32_t));
    uint32_t *values = ARENA_NEW(&assembler->cubin->arena, uint32_t, room), count = 0;
    if (!values)
        return scan_fail_memory(scanner);
    for (; count < attribute.count && count < room; count++) {
        if (attribute.count == UINT32_MAX && scan_peek(scanner) != ',')
            break;
        if (((count || after_comma) && !scan_expect(scanner, ',')) ||
            !scan_expect_number(scanner, "a number", most, &values[count]))
            return false;
    }
    attribute.values = values;
    attribute.count = count;
    return ARRAY_PUSH(list, attribute) || scan_fail_memory(scanner);
}

/* id "," format {"," value} */
static bool parse_attribute(struct assembler *assembler, unsigned of_function)
{
    struct scanner *scanner = &assembler->scanner;
    const char *place = (scan_peek(scanner), scanner->at);
    uint32_t id, format;
    if (!scan_expect_number(scanner, "an id", UINT8_MAX, &id) || !scan_expect(scanner, ',') ||
        !scan_expect_number(scanner, "a format", CUBIN_WORDS, &format))
        return false;
    if (!format)
        return scan_fail(scanner, place, "formats count from 1");
    uint32_t count = format == CUBIN_WORDS ? UINT32_MAX : format != CUBIN_FLAG;
    return parse_values(assembler, (struct cubin_attribute){(uint8_t)id, (uint8_t)format, count, NULL}, true,
                        of_function ? &assembler->function->attributes : &assembler->cubin->compatibility);
}

static bool parse_setting(struct assembler *assembler, unsigned index)
{
    const struct cubin_setting *setting = &cubin_settings[index];
    return parse_values(assembler, (struct cubin_attribute){setting->id, setting->format, setting->count, NULL}, false,
                        &assembler->function->attributes);
}

static bool parse_link(struct assembler *assembler, unsigned kind)
{
    struct cubin_link link = {.kind = kind};
    bool sound = cubin_link_names_prototype(kind)
                     ? scan_expect_string(&assembler->scanner, &assembler->cubin->arena, &link.target)
                     : asm_expect_symbol(assembler, &link.target);
    return sound && (ARRAY_PUSH(&assembler->function->links, link) || scan_fail_memory(&assembler->scanner));
}

/* It names labels, so it is read at the function's end. */
static bool skip_table(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    struct scanner *scanner = &assembler->scanner;
    if (assembler->table_place)
        return scan_fail(scanner, scanner->at, "a function has only one .table");
    assembler->table_place = scanner->at;
    scanner->at += strcspn(scanner->at, "{\n");
    if (!scan_expect(scanner, '{'))
        return false;
    scanner->at += strcspn(scanner->at, "};");
    return scan_expect(scanner, '}');
}

static const struct directive {
    const char *name;
    bool (*parse)(struct assembler *assembler, unsigned argument);
    unsigned argument;
    bool in_function;
} directives[] = {
    {"loc", parse_location, 0, true},
    {"param", asm_parse_parameters, 0, true},
    {"shared", asm_parse_shared, 0, true},
    {"reg", asm_parse_registers, 0, true},
    {"registers", parse_quantity, REGISTERS, true},
    {"barriers", parse_quantity, BARRIERS, true},
    {"frame", parse_quantity, FRAME, true},
    {"stack", parse_quantity, STACK, true},
    {"subroutine", parse_subroutine, 0, true},
    {"table", skip_table, 0, true},
    {"attribute", parse_attribute, true, true},
    {"kernel", parse_function, true, false},
    {"function", parse_function, false, false},
    {"version", parse_version, 0, false},
    {"target", parse_target, 0, false},
    {"compatibility", parse_attribute, false, false},
    {"file", parse_file, 0, false},
    {"global", asm_parse_variables, CUBIN_SPACE_GLOBAL, false},
    {"const", asm_parse_variables, CUBIN_SPACE_CONST, false},
    {"extern", asm_parse_variables, CUBIN_EXTERN_DATA, false},
    {"extern_function", asm_parse_variables, CUBIN_EXTERN_FUNCTION, false},
    {"addresses", asm_parse_addresses, 0, false},
};

/* The table above, then the links, then the settings. Past the last, the name is NULL. */
static struct directive directive_at(unsigned index)
{
    static const char *const links[] = SASS_LINK_WORDS;
    if (index < COUNT_OF(directives))
        return directives[index];
    if ((index -= COUNT_OF(directives)) < COUNT_OF(links))
        return (struct directive){links[index], parse_link, index, true};
    index -= COUNT_OF(links);
    return (struct directive){cubin_settings[index].name, parse_setting, index, true};
}

static bool require_function(struct assembler *assembler, const char *place)
{
    return assembler->function ||
           scan_fail(&assembler->scanner, place, "this belongs in a function; begin one with .kernel NAME");
}

static bool parse_directive(struct assembler *assembler, struct span word)
{
    struct scanner *scanner = &assembler->scanner;
    struct span name = {word.bytes + 1, word.length - 1};
    struct directive directive;
    for (unsigned i = 0; (directive = directive_at(i)).name; i++) {
        if (!span_is(name, directive.name))
            continue;
        if ((directive.in_function && !require_function(assembler, word.bytes)) ||
            !directive.parse(assembler, directive.argument))
            return false;
        if (assembler->at_place)
            return scan_fail(scanner, assembler->at_place, ".at goes before an instruction, .const, .param or .shared");
        return scan_accept(scanner, ';') || scan_accept(scanner, '\n') || !*scanner->at ||
               scan_fail_expecting(scanner, "the end of the line");
    }
    struct suggestion suggestion = suggestion_for(name.bytes, name.length);
    for (unsigned i = 0; (directive = directive_at(i)).name; i++)
        suggestion_offer(&suggestion, directive.name, strlen(directive.name));
    return scan_fail(scanner, word.bytes, "unknown directive %.*s%s", SPAN_ARGUMENTS(word),
                     suggestion_phrase(&suggestion));
}

/* Braces that hold numbers are an operand. */
static const char *end_of_instruction(const char *start, const char *semicolon)
{
    const char *brace = memrchr(start, '{', (size_t)(semicolon - start));
    const char *first = brace ? brace + 1 : "0";
    while (*first == ' ' || *first == '\t')
        first++;
    return *first >= '0' && *first <= '9' ? semicolon : brace;
}

/* Control codes are lined up in a column, far from the instruction. */
static struct span without_padding(const char *start, const char *end)
{
    static const char blanks[] = "        ";
    size_t length = (size_t)(end - start), run = strlen(blanks);
    while (length > run && memcmp(start + length - run, blanks, run) == 0)
        length -= run;
    return (struct span){start, length};
}

static bool is_call(const char *start)
{
    if (*start == '@') {
        start += strcspn(start, " \t;");
        start += strspn(start, " \t");
    }
    return *start == 'C' && strncmp(start, "CALL", strlen("CALL")) == 0;
}

static bool note_instruction(struct assembler *assembler, const char *start)
{
    struct scanner *scanner = &assembler->scanner;
    uint32_t index = assembler->statements.count;
    const char *semicolon = strchrnul(start, ';'), *newline = memchr(start, '\n', (size_t)(semicolon - start));
    semicolon = newline ? newline : semicolon;
    if (!require_function(assembler, start))
        return false;
    if (*semicolon != ';') {
        while (semicolon[-1] == ' ' || semicolon[-1] == '\t')
            semicolon--;
        return scan_fail(scanner, semicolon, "expected ';' after the instruction");
    }
    if (index == MAX_INSTRUCTIONS) {
        scan_fail(scanner, start, "a function is limited to %d instructions", MAX_INSTRUCTIONS);
        scanner->diagnostic->status = PTXL_ERROR_LIMIT;
        return false;
    }
    if (assembler->at_place && assembler->at_offset != index * SASS_WORD_SIZE)
        return scan_fail(scanner, assembler->at_place,
                         "this instruction has moved to 0x%x, and something that cannot be updated may refer to it; "
                         "replace instructions here one for one",
                         index * SASS_WORD_SIZE);
    assembler->at_place = NULL;
    scanner->at = semicolon + 1;
    struct statement statement = {
        .start = start, .end = end_of_instruction(start, semicolon), .returns = is_call(start) ? index + 1 : 0};
    struct span text = without_padding(start, statement.end);
    statement.length = (uint32_t)text.length;
    statement.notes_length = (uint32_t)(semicolon - statement.end);
    statement.hash = memo_hash(text);
    return ARRAY_PUSH(&assembler->statements, statement) || scan_fail_memory(scanner);
}

static bool parse_statement(struct assembler *assembler)
{
    struct scanner *scanner = &assembler->scanner;
    struct span word = scan_name(scanner);
    if (word.length && scan_accept(scanner, ':'))
        return require_function(assembler, word.bytes) && asm_define_label(assembler, word);
    if (*word.bytes != '.' || span_is(word, ".raw"))
        return note_instruction(assembler, word.bytes);
    if (!span_is(word, ".at"))
        return parse_directive(assembler, word);
    assembler->at_place = word.bytes;
    return scan_expect_number(scanner, "an offset", UINT32_MAX, &assembler->at_offset);
}

static void report_resources(void *user, uint32_t function, struct diagnostic *fault)
{
    const struct assembler *assembler = user;
    scan_locate(&assembler->scanner, assembler->function_places.items[function], fault);
    assembler->listener->hazard(assembler->listener->user, fault);
}

static bool settle_resources(struct assembler *assembler)
{
    return (sass_cover_callees(assembler->cubin, assembler->architecture) &&
            (!assembler->listener ||
             sass_check_resources(assembler->cubin, assembler->architecture, report_resources, assembler))) ||
           scan_fail_memory(&assembler->scanner);
}

static bool parse_program(struct assembler *assembler)
{
    struct scanner *scanner = &assembler->scanner;
    struct cubin *cubin = assembler->cubin;
    while (scan_peek(scanner)) {
        if (scan_accept(scanner, '\n'))
            continue;
        if (!parse_statement(assembler))
            return false;
        assembler->begun = true;
    }
    if (!assembler->begun)
        return scan_fail(scanner, scanner->start, "the file is empty; begin a kernel with .kernel NAME");
    if (!asm_finish_function(assembler) || !asm_check_references(assembler) || !settle_resources(assembler))
        return false;
    cubin->addresses.size = assembler->addresses.size;
    if (cubin->addresses.size > CUBIN_BANK_BYTES)
        return scan_fail(scanner, scanner->start, "the addresses of variables overflow their constant bank");
    cubin->addresses.bytes =
        arena_copy(&cubin->arena, cubin->addresses.size ? assembler->addresses.bytes : "", cubin->addresses.size);
    return (cubin->addresses.bytes && !assembler->addresses.failed) || scan_fail_memory(scanner);
}

ptxl_status sass_assemble(struct text *text, const struct sass_listener *listener, struct cubin *cubin,
                          struct diagnostic *diagnostic)
{
    *cubin = (struct cubin){.sm = SASS_PROGRAM_SM};
    text_put(text, "");
    struct assembler assembler = {.scanner = {.start = text->bytes, .at = text->bytes, .diagnostic = diagnostic},
                                  .cubin = cubin,
                                  .architecture = sass_architecture_of(cubin, diagnostic),
                                  .listener = listener};
    bool sound = assembler.architecture &&
                 ((!text->failed && memo_open(&assembler.memo, text->size)) || scan_fail_memory(&assembler.scanner)) &&
                 scan_blank_comments(&assembler.scanner, text->bytes, text->size) && parse_program(&assembler);
    memo_release(&assembler.memo);
    name_table_release(&assembler.symbols);
    name_table_release(&assembler.names);
    free(assembler.references.items);
    free(assembler.function_places.items);
    free(assembler.meanings.items);
    free(assembler.typed_names.items);
    free(assembler.statements.items);
    free(assembler.given.items);
    sass_listing_release(&assembler.listing);
    text_release(&assembler.addresses);
    return sound ? PTXL_OK : diagnostic->status;
}
