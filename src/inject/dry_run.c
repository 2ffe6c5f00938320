#include "inject/dry_run.h"

#include "base/text.h"
#include "inject/assembler.h"

#include <stdlib.h>
#include <string.h>

char **value_after(char **arguments, const char *flag)
{
    for (; arguments[0] && arguments[1]; arguments++)
        if (strcmp(arguments[0], flag) == 0)
            return arguments + 1;
    return NULL;
}

/* Splits the line in place as a shell would, but expands nothing. */
static char **split(char *line, struct arena *arena)
{
    char **words = ARENA_NEW(arena, char *, strlen(line) / 2 + 2), **next = words;
    for (char *from = line, *to = line; words && *(from += strspn(from, " "));) {
        *next++ = to;
        for (char quote = 0; *from && (quote || *from != ' '); from++) {
            if (*from == '\\' && quote != '\'' && from[1] && (!quote || strchr("\"\\$`", from[1])))
                *to++ = *++from;
            else if (quote ? *from == quote : *from == '"' || *from == '\'')
                quote = quote ? '\0' : *from;
            else
                *to++ = *from;
        }
        from += *from != '\0';
        *to++ = '\0';
    }
    return words;
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

typedef ARRAY(char **) commands;

static bool add_unit(struct dry_run *run, char **words, const commands *preprocessors)
{
    char **source = value_after(words, "--orig_src_file_name"), **path = value_after(words, "--orig_src_path_name");
    char **architecture = value_after(words, "-arch"), **output = value_after(words, "-o");
    struct diagnostic ignored;
    struct unit unit = {.makes_other_ir =
                            has_word(words, "-olto") || has_word(words, "-lto") || has_word(words, "--emit-optix-ir")};
    if (!source || !path || !architecture || !output || architecture_parse(*architecture, &unit.virtual, &ignored))
        return true;
    unit.source = *source;
    unit.path = *path;
    unit.ptx = *output;
    for (uint32_t i = 0; i < preprocessors->count; i++) {
        char **made = value_after(preprocessors->items[i], "-o");
        if (made && strcmp(*made, output[-2]) == 0) {
            made[0] = NULL;
            unit.preprocess = preprocessors->items[i];
        }
    }
    return ARRAY_PUSH(&run->units, unit);
}

static void add_machine(struct dry_run *run, char **words)
{
    /* With several threads, nvcc ends each command with redirections. */
    char **redirected = value_after(words, ">");
    if (redirected)
        redirected[-1] = NULL;
    struct assembly assembly;
    assembly_read(words + 1, &assembly);
    for (uint32_t i = 0; i < run->units.count && !assembly.only_checks; i++) {
        struct unit *unit = &run->units.items[i];
        if (has_word(words, unit->ptx) && unit->machine_count < UNIT_MOST_MACHINES)
            unit->machines[unit->machine_count++] = assembly.architecture;
    }
}

static bool add_outputs(struct dry_run *run, const char *program, char **words)
{
    static const char create[] = "--create=";
    bool fits = true;
    for (char **at = words + 1; *at && fits; at++) {
        if (begins_with(*at, create))
            fits = ARRAY_PUSH(&run->outputs, *at + strlen(create));
        else if (strcmp(at[-1], "-o") == 0 || (strcmp(program, "ar") == 0 && at == words + 2))
            fits = ARRAY_PUSH(&run->outputs, *at);
    }
    return fits;
}

static bool read_line(struct dry_run *run, char *line, commands *preprocessors)
{
    size_t name_length = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (name_length && line[name_length] == '=')
        return ARRAY_PUSH(&run->settings, line);
    char **words = split(line, &run->arena);
    if (!words || !words[0])
        return words;
    const char *slash = strrchr(words[0], '/'), *program = slash ? slash + 1 : words[0];
    if (!add_outputs(run, program, words))
        return false;
    run->makes_fatbin |= strcmp(program, "fatbinary") == 0;
    run->links |= strcmp(program, "nvlink") == 0;
    if (strcmp(program, "cicc") == 0)
        return add_unit(run, words, preprocessors);
    if (strcmp(program, "ptxas") == 0)
        add_machine(run, words);
    return !has_word(words, "-E") || ARRAY_PUSH(preprocessors, words);
}

bool dry_run_read(const char *text, struct dry_run *run)
{
    *run = (struct dry_run){0};
    commands preprocessors = {0};
    char *rest = arena_copy(&run->arena, text, strlen(text));
    bool fits = rest;
    for (char *line; fits && (line = strsep(&rest, "\n"));)
        fits = strncmp(line, "#$ ", 3) != 0 || read_line(run, line + 3, &preprocessors);
    free(preprocessors.items);
    return fits;
}

void dry_run_release(struct dry_run *run)
{
    free(run->settings.items);
    free(run->units.items);
    free(run->outputs.items);
    arena_release(&run->arena);
    *run = (struct dry_run){0};
}

const char *dry_run_setting(const struct dry_run *run, const char *name)
{
    for (uint32_t i = run->settings.count; i--;)
        if (begins_with(run->settings.items[i], name) && run->settings.items[i][strlen(name)] == '=')
            return run->settings.items[i] + strlen(name) + 1;
    return NULL;
}
