/* The debugger's commands that show and change registers and memory. */
#include "base/numbers.h"
#include "base/text.h"
#include "cli/console.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REGISTERS = 256, MOST_ELEMENTS = 1 << 20 };

static bool evaluate(struct console *console, const char *expression, ptxl_debug_value *value)
{
    ptxl_error *error;
    value->size = sizeof *value;
    return console_check(ptxl_debug_evaluate(console->debugger, expression, value, &error), &error);
}

static bool check_format(const char *format)
{
    return (strlen(format) <= 1 && strchr("xduft", *format)) ||
           CONSOLE_REFUSE("the formats are /x, /d, /u, /f and /t, not /%s", format);
}

static bool has_block(const struct console *console)
{
    return console->stop.reason != PTXL_STOP_FINISHED;
}

static bool print_value(struct console *console, const char *expression, char format, bool with_type)
{
    ptxl_debug_value value;
    unsigned lane = console->stop.thread % PTXL_LANES;
    if (!evaluate(console, expression, &value))
        return false;
    if (!(value.valid >> lane & 1))
        return CONSOLE_REFUSE(has_block(console) ? "%s reads memory that is out of bounds"
                                                 : "the launch has finished, so %s has no value",
                              expression);
    if (with_type)
        printf("%-16s .%-7s ", expression, value.type);
    else
        printf("%s = ", expression);
    printf("%s%s\n", console_format(value.type, value.bits[lane], format).text,
           value.unset >> lane & 1 ? " (not yet written)" : "");
    return true;
}

bool console_print(struct console *console, struct console_request *request)
{
    return check_format(request->format) && print_value(console, request->rest, *request->format, false);
}

bool console_registers(struct console *console, struct console_request *request)
{
    const char *borrowed = ptxl_debug_registers(console->debugger, MOST_REGISTERS);
    char *names = borrowed ? strdup(borrowed) : NULL, *rest = names;
    bool sound = names ? check_format(request->format) : !report_no_memory();
    while (sound && rest && *rest)
        sound = print_value(console, strsep(&rest, "\n"), *request->format, true);
    free(names);
    return sound;
}

bool console_lanes(struct console *console, struct console_request *request)
{
    ptxl_debug_warp warp = {.size = sizeof warp};
    ptxl_debug_value value;
    uint32_t index = console->stop.thread / PTXL_LANES;
    if (!check_format(request->format) || (*request->rest && !evaluate(console, request->rest, &value)))
        return false;
    ptxl_debug_describe_warp(console->debugger, index, &warp);
    for (unsigned lane = 0; lane < PTXL_LANES && warp.threads >> lane & 1; lane++) {
        printf("lane %2u: ", lane);
        if (!*request->rest)
            printf("thread %u", index * PTXL_LANES + lane);
        else if (!(value.valid >> lane & 1) || value.unset >> lane & 1)
            fputs(value.valid >> lane & 1 ? "not yet written" : "cannot be read", stdout);
        else
            fputs(console_format(value.type, value.bits[lane], *request->format).text, stdout);
        if (!(warp.alive >> lane & 1))
            puts("  (exited)");
        else if (!(warp.active >> lane & 1))
            printf("  (waits at line %u)\n", warp.lane_lines[lane]);
        else
            puts(warp.enabled >> lane & 1 ? "" : "  (guard is false)");
    }
    return true;
}

bool console_set(struct console *console, struct console_request *request)
{
    char *target = request->rest, *equals = strchr(target, '=');
    if (!equals)
        return CONSOLE_REFUSE("expected TARGET = EXPRESSION");
    if (strncmp(target, "var ", 4) == 0)
        target += 4;
    for (*equals = ' '; equals > target && equals[-1] == ' ';)
        equals--;
    *equals = '\0';
    ptxl_error *error;
    bool changed = console_check(ptxl_debug_assign(console->debugger, target, equals + 1, &error), &error);
    ptxl_debug_describe_stop(console->debugger, &console->stop);
    return changed;
}

/* ---- Memory ---- */

struct dump {
    uint64_t count;
    char type[8]; /* "" until it is known. */
    char format;
};

/* A count, then a type's name or gdb's letters for a format and a size. */
static bool read_dump_format(const char *text, struct dump *dump)
{
    static const char sizes[] = "bhwg";
    char *letters;
    dump->count = strtoull(text, &letters, 10);
    dump->count = letters == text ? 1 : dump->count;
    if (element_type_find(letters)) {
        snprintf(dump->type, sizeof dump->type, "%s", element_type_find(letters)->name);
        letters += strlen(letters);
    }
    for (; *letters && strchr("xduftbhwg", *letters); letters++)
        if (strchr(sizes, *letters))
            snprintf(dump->type, sizeof dump->type, "u%d", 8 << (strchr(sizes, *letters) - sizes));
        else
            dump->format = *letters;
    if (*letters || !dump->count || dump->count > MOST_ELEMENTS)
        return CONSOLE_REFUSE("expected a count up to %d and a type, as in x/8f32, or gdb's letters, as in x/8xw",
                              MOST_ELEMENTS);
    return true;
}

/* The type that the command line gave to the buffer there, or NULL. */
static const struct element_type *argument_type_at(const struct console *console, uint64_t address)
{
    for (size_t i = 0; i < console->run.argument_count; i++)
        if (address - console->run.arguments[i].value < console->run.arguments[i].size)
            return console->run.arguments[i].type;
    return NULL;
}

ptxl_status console_find_memory(const struct console *console, const char *place, const char *type,
                                struct console_memory *memory, struct diagnostic *diagnostic)
{
    static const char *const spaces[] = {"generic ", "global ", "shared ", "local ", "const ", "param "};
    size_t space = 0;
    while (space < COUNT_OF(spaces) && !begins_with(place, spaces[space]))
        space++;
    place += space < COUNT_OF(spaces) ? strlen(spaces[space]) : 0;
    ptxl_debug_value value = {.size = sizeof value};
    ptxl_error *error;
    if (ptxl_debug_evaluate(console->debugger, place, &value, &error)) {
        fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s", ptxl_error_message(error));
        ptxl_error_free(error);
        return PTXL_ERROR_ARGUMENT;
    }
    unsigned lane = console->stop.thread % PTXL_LANES;
    *memory =
        (struct console_memory){space < COUNT_OF(spaces) ? (ptxl_debug_space)space : value.space, value.bits[lane],
                                element_type_find(*type || !value.element_type ? type : value.element_type)};
    if (!memory->type && !(memory->type = argument_type_at(console, memory->address)))
        memory->type = element_type_find("u32");
    if (!(value.valid >> lane & 1) || value.type[0] == 'f')
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s is not an address", place);
    return PTXL_OK;
}

bool console_examine(struct console *console, struct console_request *request)
{
    struct dump dump = {0};
    struct console_memory memory;
    struct diagnostic diagnostic;
    if (!read_dump_format(request->format, &dump))
        return false;
    if (console_find_memory(console, request->rest, dump.type, &memory, &diagnostic))
        return CONSOLE_REFUSE("%s", diagnostic.message);
    bool is_narrow_float = dump.format == 'f' && !*dump.type && memory.type->size == 1;
    const struct element_type *type = is_narrow_float ? element_type_find("f32") : memory.type;
    unsigned in_row = type->size == 8 ? 4 : 8;
    for (uint64_t i = 0, address = memory.address; i < dump.count; i++, address += type->size) {
        uint64_t bits = 0;
        ptxl_error *error;
        ptxl_status status = ptxl_debug_read(console->debugger, memory.space, address, &bits, type->size, &error);
        if (i && (status || i % in_row == 0))
            putchar('\n');
        if (!console_check(status, &error))
            return false;
        if (i % in_row == 0)
            printf("0x%" PRIx64 ":", address);
        printf("\t%s", console_format(type->name, bits, dump.format).text);
    }
    putchar('\n');
    return true;
}
