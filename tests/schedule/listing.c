#include "schedule/listing.h"

#include "base/file.h"
#include "sass/program.h"
#include "sass/syntax.h"

#include <stdlib.h>
#include <string.h>

enum { SM = 90 };

static const struct sass_architecture *architecture(void)
{
    struct diagnostic diagnostic;
    const struct sass_architecture *found = sass_architecture_find(SM, &diagnostic);
    if (!found)
        fail_msg("%s", diagnostic.message);
    return found;
}

static void push(struct listing *listing, const struct sass_instruction *instruction, bool given)
{
    uint32_t index = listing->instructions.count;
    assert_true(ARRAY_PUSH(&listing->instructions, *instruction) && ARRAY_PUSH(&listing->given, given));
    for (unsigned i = 0; instruction->form && i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == SASS_TARGET)
            assert_true(
                ARRAY_PUSH(&listing->edges,
                           (struct sass_edge){index, (uint32_t)(instruction->operands[i].value / SASS_WORD_SIZE)}));
}

static unsigned long control_part(const char *control, const char *name, unsigned long absent)
{
    const char *at = strstr(control, name);
    return at ? strtoul(at + strlen(name), NULL, 10) : absent;
}

static struct sass_control parse_control(const char *text)
{
    struct sass_control control = {
        .stall = (uint8_t)control_part(text, "stall", 1),
        .write_scoreboard = (uint8_t)control_part(text, "write", SASS_NO_SCOREBOARD),
        .read_scoreboard = (uint8_t)control_part(text, "read", SASS_NO_SCOREBOARD),
    };
    control.stay = control.stall > 0 && control.stall < 12;
    const char *wait = strstr(text, "wait ");
    for (wait = wait ? wait + strlen("wait ") : ""; *wait >= '0' && *wait <= '5'; wait++)
        control.wait |= (uint8_t)(1 << (*wait - '0'));
    return control;
}

static void add_statement(struct listing *listing, char *statement)
{
    statement += strspn(statement, " ");
    if (!*statement)
        return;
    char *control = *statement == '{' ? strsep(&statement, "}") : NULL;
    struct text text = {0};
    text_put(&text, strsep(&statement, "#"));
    if (statement)
        text_format(&text, "0x%lx",
                    (strtoul(statement, NULL, 10) + (*statement == '+' ? listing->instructions.count : 0)) *
                        SASS_WORD_SIZE);

    struct sass_instruction instruction = {0};
    struct diagnostic diagnostic;
    if (!strstr(text.bytes, "raw") &&
        sass_parse(architecture(), text.bytes, text.size, NULL, &instruction, &diagnostic) != PTXL_OK)
        fail_msg("%s: %s", text.bytes, diagnostic.message);
    uint8_t reuse = instruction.control.reuse;
    instruction.control = parse_control(control ? control : "");
    instruction.control.reuse = reuse;
    push(listing, &instruction, control != NULL);
    text_release(&text);
}

void listing_add(struct listing *listing, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    for (char *rest = text.bytes; rest;)
        add_statement(listing, strsep(&rest, ";"));
    text_release(&text);
}

static struct listing decode(const struct cubin_function *function)
{
    struct sass_listing decoded = {0};
    assert_true(sass_listing_decode(&decoded, architecture(), function));
    struct listing listing = {.register_count = function->registers, .is_kernel = function->is_kernel};
    for (uint32_t i = 0; i < decoded.code.count; i++)
        assert_true(ARRAY_PUSH(&listing.instructions, decoded.code.instructions[i]) &&
                    ARRAY_PUSH(&listing.given, true));
    for (uint32_t i = 0; i < decoded.code.edge_count; i++)
        assert_true(ARRAY_PUSH(&listing.edges, decoded.code.edges[i]));
    sass_listing_release(&decoded);
    return listing;
}

void listing_release(struct listing *listing)
{
    free(listing->instructions.items);
    free(listing->given.items);
    free(listing->edges.items);
    *listing = (struct listing){0};
}

void listing_strip(struct listing *listing)
{
    for (uint32_t i = 0; i < listing->instructions.count; i++) {
        listing->given.items[i] = false;
        struct sass_control *control = &listing->instructions.items[i].control;
        if (listing->instructions.items[i].form)
            *control = (struct sass_control){0};
        else
            *control = (struct sass_control){.stall = 15,
                                             .write_scoreboard = control->write_scoreboard,
                                             .read_scoreboard = control->read_scoreboard,
                                             .wait = 0x3f};
    }
}

static void patch(const struct listing *listing, uint8_t *code)
{
    for (uint32_t i = 0; i < listing->instructions.count; i++, code += SASS_WORD_SIZE) {
        struct sass_word word;
        memcpy(&word, code, sizeof word);
        word = sass_with_control(word, listing->instructions.items[i].control);
        memcpy(code, &word, sizeof word);
    }
}

void listing_visit_cubin(char *bytes, size_t size, void (*visit)(void *user, const char *name, struct listing *listing),
                         void *user)
{
    struct cubin cubin;
    struct diagnostic diagnostic;
    if (cubin_read(bytes, size, &cubin, &diagnostic) != PTXL_OK)
        fail_msg("%s", diagnostic.message);
    for (uint32_t i = 0; i < cubin.functions.count; i++) {
        const struct cubin_function *function = &cubin.functions.items[i];
        struct listing listing = decode(function);
        visit(user, function->name, &listing);
        patch(&listing, (uint8_t *)function->code.bytes);
        listing_release(&listing);
    }
    cubin_release(&cubin);
}

struct sass_code listing_code(const struct listing *listing)
{
    return (struct sass_code){
        .sm = SM,
        .instructions = listing->instructions.items,
        .count = listing->instructions.count,
        .given = listing->given.items,
        .edges = listing->edges.items,
        .edge_count = listing->edges.count,
        .register_count = listing->register_count,
        .is_kernel = listing->is_kernel,
    };
}

static struct sass_hazards run_pass(const struct listing *listing,
                                    ptxl_status (*pass)(const struct sass_code *, struct sass_hazards *,
                                                        struct diagnostic *))
{
    struct sass_code code = listing_code(listing);
    struct sass_hazards hazards;
    struct diagnostic diagnostic;
    if (pass(&code, &hazards, &diagnostic) != PTXL_OK)
        fail_msg("%s", diagnostic.message);
    return hazards;
}

struct sass_hazards listing_schedule(const struct listing *listing)
{
    return run_pass(listing, sass_schedule);
}

struct sass_hazards listing_check(const struct listing *listing)
{
    return run_pass(listing, sass_check_hazards);
}

static void describe(const struct listing *listing, uint32_t index, struct text *text)
{
    text_format(text, "\n  %04x ", index * SASS_WORD_SIZE);
    if (listing->instructions.items[index].form)
        sass_print(&listing->instructions.items[index], NULL, text);
}

void listing_expect_none(const struct listing *listing, const char *name, struct sass_hazards hazards)
{
    if (!hazards.count)
        return;
    struct text text = {0};
    describe(listing, hazards.items[0].producer, &text);
    describe(listing, hazards.items[0].instruction, &text);
    fail_msg("%s: %s%s", name, hazards.items[0].message, text.bytes);
}

void listing_read_kernels(const char *name, const char *build, struct text *file)
{
    const char *folder = getenv("PTXLAB_TEST_CUBINS");
    char path[PATH_MAX];
    assert_true(path_format(path, "%s/%s.%s.cubin", folder ? folder : KERNEL_CUBINS, name, build));
    if (file_read(path, SIZE_MAX, file) != 0)
        fail_msg("cannot read %s", path);
}
