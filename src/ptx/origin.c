/* From a line of PTX back to the source that a compiler made it from, by `.loc` and `.file`. Only errors and the
 * debugger need this, so it searches the directives' kept text, and parsing builds no table. */
#include "ptx/ptx.h"

#include "base/name_table.h"

#include <stdlib.h>
#include <string.h>

struct place {
    unsigned long file;
    unsigned long line;
    unsigned long column;
};

const char *ptx_unescape(const char *string, struct text *text)
{
    text_append(text, "", 0);
    while (*string && *string != '"' && *string != '\n') {
        char byte = *string++;
        if (byte == '\\' && strspn(string, "01234567") >= 3) {
            byte = (char)((string[0] - '0') << 6 | (string[1] - '0') << 3 | (string[2] - '0'));
            string += 3;
        } else if (byte == '\\' && (*string == '\\' || *string == '"')) {
            byte = *string++;
        }
        text_append(text, (unsigned char)byte < ' ' ? "?" : &byte, 1);
    }
    return string;
}

/* What follows the directive's name, or NULL if the note is something else. */
static const char *operands_of(const struct ir_module *module, const struct ir_note *note, const char *directive)
{
    if (note->kind != IR_NOTE_TEXT)
        return NULL;
    const char *text = module->texts.items + note->text;
    return strncmp(text, directive, strlen(directive)) == 0 ? text + strlen(directive) : NULL;
}

static struct place read_place(const char *text)
{
    char *end;
    struct place place = {.file = strtoul(text, &end, 0)};
    place.line = strtoul(end, &end, 0);
    place.column = strtoul(end, &end, 0);
    return place;
}

/* False, with nothing appended, if no `.file` has that number. */
static bool append_file(const struct ir_module *module, unsigned long number, const char *before, struct text *text)
{
    for (uint32_t i = 0; i < module->notes.count; i++) {
        const char *file = operands_of(module, &module->notes.items[i], ".file");
        if (!file || strtoul(file, NULL, 0) != number)
            continue;
        text_put(text, before);
        const char *folder_end = ptx_unescape(strchr(file, '"') + 1, text);
        /* clang gives the folder and the name apart. */
        const char *name = *folder_end ? strchr(folder_end + 1, '"') : NULL;
        if (name) {
            text_put(text, "/");
            ptx_unescape(name + 1, text);
        }
        return true;
    }
    return false;
}

static void describe(const struct ir_module *module, struct place place, const char *remark, struct text *text)
{
    if (place.line && append_file(module, place.file, "\n", text))
        text_format(text, ":%lu: note: %s", place.line, remark);
}

static void describe_in(const struct ir_module *module, const struct ir_function *function, uint32_t line,
                        struct text *text)
{
    bool inlined = false;
    struct place wanted = {0};
    for (uint32_t i = function->notes.count; i--;) {
        const char *location = operands_of(module, &function->notes.items[i], ".loc");
        if (!location || function->notes.items[i].line > line)
            continue;
        struct place place = read_place(location);
        if (!inlined)
            describe(module, place, "compiled from here", text);
        else if (place.file != wanted.file || place.line != wanted.line || place.column != wanted.column)
            continue;
        /* An earlier `.loc` of the caller's place says whether that was inlined in turn. */
        const char *caller = strstr(location, "inlined_at");
        if (!caller)
            return;
        inlined = true;
        wanted = read_place(caller + strlen("inlined_at"));
        describe(module, wanted, "inlined here", text);
    }
}

void ptx_describe_origin(const struct ir_module *module, uint32_t line, struct text *text)
{
    for (uint32_t i = 0; i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        if (function->is_defined && function->line <= line && line <= function->last_line)
            describe_in(module, function, line, text);
    }
}

struct origin_walk {
    const struct ir_module *module;
    struct arena *arena;
    struct name_table inlined; /* From the bytes of a place in inlined code to an index in `callers`. */
    ARRAY(struct place) callers;
    unsigned long file; /* The last one named. */
    const char *name;
    bool failed;
};

/* The place that a `.loc` gives, or for inlined code that of the outermost call. */
static struct place outermost_place(struct origin_walk *walk, const char *location)
{
    struct place own = read_place(location);
    const char *call = strstr(location, "inlined_at");
    if (!call)
        return own;
    struct place caller = read_place(call + strlen("inlined_at"));
    uint32_t known;
    if (walk->callers.count && name_table_find(&walk->inlined, (const char *)&caller, sizeof caller, &known))
        caller = walk->callers.items[known];
    const char *key = arena_copy(walk->arena, &own, sizeof own);
    walk->failed |= !key || !ARRAY_PUSH(&walk->callers, caller) ||
                    !name_table_set(&walk->inlined, key, sizeof own, walk->callers.count - 1);
    return caller;
}

static const char *file_name(struct origin_walk *walk, unsigned long file)
{
    if (walk->name && walk->file == file)
        return walk->name;
    struct text name = {0};
    bool found = append_file(walk->module, file, "", &name);
    walk->file = file;
    walk->name = found && !name.failed ? arena_copy(walk->arena, name.bytes, name.size) : NULL;
    walk->failed |= found && !walk->name;
    text_release(&name);
    return walk->name;
}

bool ptx_visit_origins(const struct ir_module *module, struct arena *arena,
                       void (*visit)(void *user, uint32_t line, const char *file, uint32_t origin_line), void *user)
{
    struct origin_walk walk = {.module = module, .arena = arena};
    for (uint32_t index = 0; index < module->functions.count; index++) {
        const struct ir_function *function = &module->functions.items[index];
        struct place place = {0};
        for (uint32_t i = 0, note = 0; i < function->instructions.count && !walk.failed; i++) {
            for (; note < function->notes.count && function->notes.items[note].instruction <= i; note++) {
                const char *location = operands_of(module, &function->notes.items[note], ".loc");
                place = location ? outermost_place(&walk, location) : place;
            }
            if (place.line && file_name(&walk, place.file))
                visit(user, function->instructions.items[i].line, walk.name, (uint32_t)place.line);
        }
    }
    name_table_release(&walk.inlined);
    free(walk.callers.items);
    return !walk.failed;
}
