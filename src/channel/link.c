#include "channel/link.h"

#include "base/numbers.h"
#include "ptx/ptx.h"

#include <stdio.h>
#include <string.h>

/* device/library.cu as PTX, with a NUL. */
__asm__(".pushsection .rodata\nchannel_library: .incbin \"" LIBRARY_PATH "\"\n.byte 0\n.popsection");
extern const char channel_library[] __attribute__((visibility("hidden")));

/* What the library's instructions need. */
enum { LEAST_VERSION = 63, LEAST_TARGET = 70 };

struct definition {
    const char *begin;
    const char *end;
};

static struct definition find_definition(const struct ir_function *function)
{
    char heading[64];
    if (function->is_defined || strncmp(function->name, "ptxl_", 5) != 0 ||
        snprintf(heading, sizeof heading, " %s(\n", function->name) >= (int)sizeof heading)
        return (struct definition){0};
    const char *name = strstr(channel_library, heading);
    if (!name)
        return (struct definition){0};
    const char *line = memrchr(channel_library, '\n', (size_t)(name - channel_library));
    return (struct definition){strstr(line, ".func"), strstr(name, "\n}\n") + 3};
}

/* The first place from `at` where `word` stands outside a comment, or NULL. */
static char *find_code(char *at, const char *word)
{
    for (size_t length = strlen(word); at && *at; at++) {
        if (strncmp(at, word, length) == 0)
            return at;
        if (at[0] == '/' && (at[1] == '/' || at[1] == '*') && !(at = strstr(at + 2, at[1] == '/' ? "\n" : "*/")))
            break;
    }
    return NULL;
}

/* ptxas would not let a function be both external and defined. */
static void blank_externs(char *text)
{
    for (char *at = text; (at = find_code(at, ".extern")); at++) {
        char *end = at + strcspn(at, ";"), saved = *end;
        *end = '\0';
        char *name = find_code(at, ".func") ? find_code(at, "ptxl_") : NULL, found[64];
        bool is_ours = name && sscanf(name, "%63[a-z_0-9]", found) == 1 &&
                       find_definition(&(struct ir_function){.name = found}).begin;
        *end = saved;
        if (is_ours)
            memset(at, ' ', strlen(".extern"));
    }
}

/* Both numbers have two digits in any module that falls short. */
static void raise_requirements(char *text, const struct ir_module *module)
{
    char *version = find_code(text, ".version"), *target = find_code(version, ".target");
    if (module->version < LEAST_VERSION && (version = strpbrk(version, "0123456789"))) {
        version[0] = '0' + LEAST_VERSION / 10;
        version[2] = '0' + LEAST_VERSION % 10;
    }
    if (module->target < LEAST_TARGET && (target = strpbrk(target, "0123456789"))) {
        target[0] = '0' + LEAST_TARGET / 10;
        target[1] = '0' + LEAST_TARGET % 10;
    }
}

/* Says what a declaration must be like. */
static ptxl_status explain_mismatch(const struct ir_function *function, struct definition definition,
                                    struct diagnostic *diagnostic)
{
    struct text shape = {0};
    const char *name = strstr(definition.begin, function->name), *end = strchr(name, ')');
    for (const char *at = name; (at = strstr(at + 1, ".param ")) && at < end;)
        text_format(&shape, "%s%.11s", shape.size ? ", " : "", at);
    const char *result = memmem(definition.begin, (size_t)(name - definition.begin), ".param ", 7);
    fail_at(diagnostic, PTXL_ERROR_INPUT, function->line, 0, "%s takes (%s) and returns %.11s", function->name,
            shape.bytes ? shape.bytes : "", result ? result : "nothing");
    text_release(&shape);
    return PTXL_ERROR_INPUT;
}

static ptxl_status parse_linked(const struct text *source, struct ir_module **module, struct diagnostic *diagnostic)
{
    struct ir_module *linked;
    if (ptx_parse(source->bytes, source->size, &linked, diagnostic) == PTXL_OK) {
        ir_module_free(*module);
        *module = linked;
        return PTXL_OK;
    }
    for (uint32_t i = 0; i < (*module)->functions.count; i++) {
        const struct ir_function *function = &(*module)->functions.items[i];
        size_t length = strlen(function->name);
        struct definition definition = find_definition(function);
        if (definition.begin && strncmp(diagnostic->message + 1, function->name, length) == 0 &&
            diagnostic->message[length + 1] == '\'')
            return explain_mismatch(function, definition, diagnostic);
    }
    return diagnostic->status;
}

ptxl_status channel_link(struct text *source, struct ir_module **module, struct diagnostic *diagnostic)
{
    size_t own_size = source->size;
    for (uint32_t i = 0; i < (*module)->functions.count; i++) {
        struct definition definition = find_definition(&(*module)->functions.items[i]);
        if (definition.begin)
            text_format(source, "\n%.*s", (int)(definition.end - definition.begin), definition.begin);
    }
    if (source->failed)
        return fail_memory(diagnostic);
    if (source->size == own_size)
        return PTXL_OK;
    blank_externs(source->bytes);
    raise_requirements(source->bytes, *module);
    return parse_linked(source, module, diagnostic);
}

void channel_describe_line(const struct ir_module *module, uint32_t line, struct text *text)
{
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        if (function->is_defined && function->line <= line && line <= function->last_line &&
            find_definition(&(struct ir_function){.name = function->name}).begin)
            text_format(text, "\nnote: this line is in %s, which ptxlab appended; check the arguments of its calls",
                        function->name);
    }
}

bool channel_is_used(const struct ir_module *module, const struct ir_layout *layout)
{
    for (uint32_t i = 0; i < layout->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[layout->functions.items[i]];
        for (uint32_t j = 0; j < function->register_groups.count; j++)
            if (strcmp(function->register_groups.items[j].name, "ptxl_waits") == 0)
                return true;
    }
    return false;
}
