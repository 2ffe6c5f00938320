#include "interp/generator/template.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void generator_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("interpreter generator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

char *generator_copy(const char *string)
{
    char *copy = strdup(string);
    if (!copy)
        generator_fail("out of memory");
    return copy;
}

static void strip_comment(char *line)
{
    char *end = strstr(line, "//");
    if (!end)
        end = line + strlen(line);
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
}

void templates_read(struct templates *templates, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        generator_fail("cannot read %s", path);
    char line[512];
    while (fgets(line, sizeof line, file)) {
        strip_comment(line);
        if (isalpha((unsigned char)line[0])) {
            struct section section = {0};
            for (char *word = strtok(line, " "); word; word = strtok(NULL, " "))
                PUSH(&section.heading, generator_copy(word));
            if (section.heading.count < 2)
                generator_fail("%s: the heading `%s` has no name", path, line);
            PUSH(&templates->sections, section);
        } else if (line[0]) {
            if (!templates->sections.count)
                generator_fail("%s: `%s` stands before any heading", path, line);
            text_format(&templates->sections.items[templates->sections.count - 1].body, "%s\n",
                        line + strspn(line, " "));
        }
    }
    fclose(file);
}

static bool is_named(const char *candidate, const char *name, size_t length)
{
    return strncmp(candidate, name, length) == 0 && candidate[length] == '\0';
}

static struct binding *find_binding(const struct templates *templates, const char *name, size_t length)
{
    for (uint32_t i = 0; i < templates->bindings.count; i++)
        if (is_named(templates->bindings.items[i].name, name, length))
            return &templates->bindings.items[i];
    return NULL;
}

static const char *value_of(const struct templates *templates, const char *name, size_t length)
{
    const struct binding *binding = find_binding(templates, name, length);
    if (!binding)
        generator_fail("nothing is named `%.*s`", (int)length, name);
    return binding->value;
}

void templates_bind(struct templates *templates, const char *name, const char *format, ...)
{
    struct text value = {0};
    va_list arguments;
    va_start(arguments, format);
    text_put(&value, "");
    text_format_list(&value, format, arguments);
    va_end(arguments);
    if (value.failed)
        generator_fail("out of memory");
    struct binding *binding = find_binding(templates, name, strlen(name));
    if (binding) {
        free(binding->value);
        binding->value = value.bytes;
    } else {
        PUSH(&templates->bindings, (struct binding){generator_copy(name), value.bytes});
    }
}

/* The snippet that the line consists of, if any. */
static const struct section *included_snippet(const struct templates *templates, const char *line, const char *end)
{
    if (end - line < 3 || line[0] != '$' || line[1] != '{' || end[-1] != '}')
        return NULL;
    for (uint32_t i = 0; i < templates->sections.count; i++) {
        const struct section *section = &templates->sections.items[i];
        if (strcmp(section->heading.items[0], "snippet") == 0 &&
            is_named(section->heading.items[1], line + 2, (size_t)(end - line) - 3))
            return section;
    }
    return NULL;
}

/* The line after its condition, or NULL if that fails. */
static const char *after_condition(const struct templates *templates, const char *line)
{
    if (line[0] != '[')
        return line;
    bool negated = line[1] == '!';
    const char *name = line + 1 + negated;
    size_t length = strcspn(name, "]");
    bool set = strcmp(value_of(templates, name, length), "0") != 0;
    return set != negated ? name + length + 2 : NULL;
}

static unsigned operand_number(const char **cursor)
{
    char *end;
    unsigned long number = strtoul(*cursor + 1, &end, 10);
    if (number < 1 || number > STEP_MAX_WORDS)
        generator_fail("there is no operand $%lu", number);
    *cursor = end - 1;
    return (unsigned)number - 1;
}

static bool differs_by_lane(const char *line, const char *end, const struct operand_names *operands)
{
    for (const char *at = line; at < end; at++)
        if (*at == '#' || (*at == '$' && at[1] != '{' && operands && !operands->uniform[operand_number(&at)]))
            return true;
    return false;
}

static void write_line(const struct templates *templates, const char *line, const char *end,
                       const struct operand_names *operands, int lane, struct text *out)
{
    for (const char *at = line; at < end; at++) {
        if (*at == '#') {
            text_format(out, "%d", lane);
        } else if (*at == '$' && at[1] == '{') {
            size_t length = strcspn(at + 2, "}");
            text_put(out, value_of(templates, at + 2, length));
            at += length + 2;
        } else if (*at == '$' && operands) {
            text_put(out, operands->names[operand_number(&at)][lane]);
        } else {
            text_append(out, at, 1);
        }
    }
    text_put(out, "\n");
}

/* In a declaration only the names that have `#` repeat. */
static void write_declaration(const struct templates *templates, const char *line, const char *end, struct text *out)
{
    const char *names = strchr(line + strlen(".reg "), ' ');
    for (const char *name = names; name < end; name += strcspn(name, ",;") + 1) {
        const char *name_end = name + strcspn(name, ",;");
        unsigned copies = differs_by_lane(name, name_end, NULL) ? templates->lanes : 1;
        for (unsigned lane = 0; lane < copies; lane++) {
            struct text one = {0};
            text_format(&one, "%.*s%.*s;", (int)(names - line), line, (int)(name_end - name), name);
            write_line(templates, one.bytes, one.bytes + one.size, NULL, (int)lane, out);
            text_release(&one);
        }
    }
}

void templates_expand(const struct templates *templates, const char *body, const struct operand_names *operands,
                      int lane, struct text *out)
{
    for (const char *end; *body; body = end + (*end != '\0')) {
        end = strchrnul(body, '\n');
        const char *line = after_condition(templates, body);
        if (!line)
            continue;
        const struct section *snippet = included_snippet(templates, line, end);
        if (snippet)
            templates_expand(templates, snippet->body.bytes, operands, lane, out);
        else if (begins_with(line, ".reg "))
            write_declaration(templates, line, end, out);
        else if (lane != EVERY_LANE || !differs_by_lane(line, end, operands))
            write_line(templates, line, end, operands, lane == EVERY_LANE ? 0 : lane, out);
        else
            for (unsigned each = 0; each < templates->lanes; each++)
                write_line(templates, line, end, operands, (int)each, out);
    }
}
