#include "cli/console.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LISTED_LINES = 10 };

static const char blanks[] = " \t\r\n";

bool console_check(ptxl_status status, ptxl_error **error)
{
    if (status)
        report_library_error(*error);
    return !status;
}

/* Cuts off the first word, and leaves *text at the next. */
static char *take_word(char **text)
{
    char *word = *text, *end = word + strcspn(word, blanks);
    *text = end + strspn(end, blanks);
    *end = '\0';
    return word;
}

static bool read_number(const char *word, uint64_t *number)
{
    char *end;
    *number = strtoull(word, &end, 10);
    return isdigit((unsigned char)*word) && !*end;
}

static void refresh(struct console *console)
{
    console->stop.size = sizeof console->stop;
    ptxl_debug_describe_stop(console->debugger, &console->stop);
    console->next_listed = 0;
}

/* ---- Moving ---- */

static bool conclude_move(struct console *console)
{
    bool finished = console->stop.reason == PTXL_STOP_FINISHED, delivers = finished && !console->delivered;
    console_show_findings(console, console->findings_shown);
    console_show_stop(console);
    console->delivered = finished;
    return (!delivers || console->for_page || !run_deliver(&console->run)) && !console->stop.fault &&
           console->stop.reason != PTXL_STOP_TIMEOUT;
}

static bool move(struct console *console, struct console_request *request)
{
    ptxl_debug_scope scope = PTXL_SCOPE_LAUNCH;
    uint64_t count = 1;
    while (*request->rest) {
        const char *word = take_word(&request->rest);
        if (strcmp(word, "warp") == 0 || strcmp(word, "block") == 0)
            scope = *word == 'w' ? PTXL_SCOPE_WARP : PTXL_SCOPE_BLOCK;
        else if (!read_number(word, &count) || !count)
            return CONSOLE_REFUSE("expected a count, 'warp' or 'block', not '%s'", word);
    }
    bool continues = request->variant == PTXL_DEBUG_CONTINUE || request->variant == PTXL_DEBUG_REVERSE;
    do {
        ptxl_error *error;
        bool moved = console_check(ptxl_debug_move(console->debugger, request->variant, scope, &error), &error);
        refresh(console);
        if (!moved)
            return false;
    } while (--count && console->stop.reason == (continues ? PTXL_STOP_BREAKPOINT : PTXL_STOP_STEP));
    return conclude_move(console);
}

static bool restart(struct console *console, struct console_request *request)
{
    ptxl_error *error;
    if (*request->rest)
        return CONSOLE_REFUSE("the kernel's arguments are given on the command line, so '%s' is too much",
                              request->rest);
    if (!console_check(ptxl_debug_move(console->debugger, PTXL_DEBUG_RESTART, PTXL_SCOPE_LAUNCH, &error), &error))
        return false;
    console->findings_shown = 0;
    console->delivered = false;
    refresh(console);
    return request->variant == PTXL_DEBUG_CONTINUE ? move(console, request) : conclude_move(console);
}

/* Reads N, or X,Y[,Z] with or without parentheses. */
static bool read_index(char *text, const uint32_t size[3], uint64_t *index)
{
    uint64_t stride = 1, part;
    bool flat = !strchr(text, ',');
    int axis = 0;
    *index = 0;
    for (char *rest, *word = strtok_r(text, "(), ", &rest); word; word = strtok_r(NULL, "(), ", &rest)) {
        if (axis == (flat ? 1 : 3) || !read_number(word, &part) || part > UINT32_MAX * (flat ? 1ULL << 31 : 1) ||
            (!flat && part >= size[axis]))
            return CONSOLE_REFUSE("expected a number, or X,Y,Z within %u,%u,%u", size[0], size[1], size[2]);
        *index += part * stride;
        stride *= size[axis++];
    }
    return true;
}

enum { CHOOSE_THREAD, CHOOSE_WARP, CHOOSE_BLOCK };

static bool choose(struct console *console, struct console_request *request)
{
    const struct options *options = &console->options;
    uint64_t block = console->stop.block, thread = console->stop.thread;
    ptxl_error *error;
    if (*request->rest) {
        bool is_block = request->variant == CHOOSE_BLOCK;
        if (!read_index(request->rest, is_block ? options->grid : options->block, is_block ? &block : &thread))
            return false;
        thread = MIN(thread, UINT32_MAX / PTXL_LANES) * (request->variant == CHOOSE_WARP ? PTXL_LANES : 1);
        if (!console_check(ptxl_debug_choose(console->debugger, block, (uint32_t)thread, &error), &error))
            return false;
        refresh(console);
    }
    console_show_findings(console, console->findings_shown);
    if (console->stop.fault || console->stop.reason == PTXL_STOP_FINISHED)
        return conclude_move(console) || console->stop.fault;
    console_show_place(console);
    return true;
}

/* ---- Breakpoints ---- */

static void show_newest_point(struct console *console)
{
    ptxl_debug_point point = {.size = sizeof point}, next = point;
    for (size_t i = 0; ptxl_debug_describe_point(console->debugger, i, &next), next.number; i++)
        point = next;
    printf("%s %u", point.line ? "Breakpoint" : "Watchpoint", point.number);
    if (point.line)
        console_show_breakpoint(console, &point);
    else
        printf(": %s\n", point.expression);
}

/* A plain number is a line of the file that the user named. After a star it is one of the code that is stepped. */
static void spell_place(const struct console *console, const char *word, struct text *place)
{
    const char *path = console->run.source, *name = path_name(path);
    const char *colon = strrchr(word, ':');
    size_t length = colon ? (size_t)(colon - word) : 0;
    if (colon && ((strlen(path) == length && !strncmp(word, path, length)) ||
                  (strlen(name) == length && !strncmp(word, name, length))))
        word = colon + 1;
    if (!*word)
        text_format(place, "%u", console->stop.line);
    else if (console->generated && isdigit((unsigned char)*word) && !strchr(word, ':'))
        text_format(place, "%s:%s", name, word);
    else
        text_put(place, word + (*word == '*'));
}

static bool add_breakpoint(struct console *console, struct console_request *request)
{
    bool here = strncmp(request->rest, "if ", 3) == 0;
    const char *word = here ? "" : take_word(&request->rest);
    if (*request->rest &&
        (strncmp(request->rest, "if", 2) != 0 || !request->rest[2] || isalnum((unsigned char)request->rest[2])))
        return CONSOLE_REFUSE("expected 'if CONDITION' after the place, not '%s'", request->rest);
    const char *condition = *request->rest ? request->rest + 2 + strspn(request->rest + 2, blanks) : NULL;
    struct text place = {0};
    ptxl_error *error;
    spell_place(console, word, &place);
    bool added = place.failed
                     ? !report_no_memory()
                     : console_check(ptxl_debug_break(console->debugger, place.bytes, condition, NULL, &error), &error);
    text_release(&place);
    if (added)
        show_newest_point(console);
    return added;
}

static bool add_watchpoint(struct console *console, struct console_request *request)
{
    ptxl_error *error;
    if (!console_check(ptxl_debug_watch(console->debugger, request->rest, NULL, &error), &error))
        return false;
    show_newest_point(console);
    return true;
}

static bool delete_points(struct console *console, struct console_request *request)
{
    ptxl_debug_point point = {.size = sizeof point};
    ptxl_error *error;
    if (!*request->rest)
        while (ptxl_debug_describe_point(console->debugger, 0, &point), point.number)
            ptxl_debug_delete(console->debugger, point.number, NULL);
    while (*request->rest) {
        const char *word = take_word(&request->rest);
        uint64_t number;
        if (!read_number(word, &number) || number > UINT32_MAX)
            return CONSOLE_REFUSE("'%s' is not a breakpoint's number", word);
        if (!console_check(ptxl_debug_delete(console->debugger, (uint32_t)number, &error), &error))
            return false;
    }
    return true;
}

/* ---- Looking ---- */

static bool backtrace(struct console *console, struct console_request *request)
{
    (void)request;
    console_show_frames(console);
    return true;
}

static bool list(struct console *console, struct console_request *request)
{
    uint64_t first = console->stop.line, last = 0;
    char *comma = strchr(request->rest, ',');
    if (comma)
        *comma = '\0';
    if ((*request->rest && !read_number(request->rest, &first)) ||
        (comma && !read_number(comma + 1 + strspn(comma + 1, blanks), &last)))
        return CONSOLE_REFUSE("expected LINE or FIRST,LAST");
    if (first > console->lines.count || (!*request->rest && console->next_listed > console->lines.count))
        return CONSOLE_REFUSE("there are only %u lines", console->lines.count);
    if (!comma) {
        first = !*request->rest && console->next_listed ? console->next_listed
                                                        : MAX(first, LISTED_LINES / 2) - LISTED_LINES / 2;
        last = MAX(first, 1) + LISTED_LINES - 1;
    }
    last = MIN(last, console->lines.count);
    for (uint64_t line = MAX(first, 1); line <= last; line++)
        console_show_line(console, (uint32_t)line, line == console->stop.line);
    console->next_listed = (uint32_t)last + 1;
    return true;
}

static bool info(struct console *console, struct console_request *request)
{
    static const char *const topics[] = {"breakpoints", "watchpoints", "registers", "warps",
                                         "threads",     "lines",       "findings",  NULL};
    const char *word = take_word(&request->rest);
    size_t topic = 0;
    while (topics[topic] && (!*word || strncmp(word, topics[topic], strlen(word)) != 0))
        topic++;
    switch (topic) {
    case 0:
    case 1: console_show_points(console); return true;
    case 2: return console_registers(console, request);
    case 3:
    case 4: console_show_warps(console); return true;
    case 5: console_show_counts(console); return true;
    case 6:
        console_show_findings(console, 0);
        if (!console->findings_shown)
            puts("No races or uninitialised reads so far.");
        return true;
    default: report_unknown("topic", word, strlen(word), topics); return false;
    }
}

static bool quit(struct console *console, struct console_request *request)
{
    (void)request;
    return console->quit = true;
}

static console_command help;

static const struct command_entry {
    const char *name, *alias;
    console_command *execute;
    int variant;
    const char *operands, *summary; /* NULL for another name of the row above. */
} commands[] = {
    {"break", "b", add_breakpoint, 0, "[PLACE] [if CONDITION]", "stop at a LINE, LABEL, FUNCTION or FILE:LINE"},
    {"watch", NULL, add_watchpoint, 0, "EXPRESSION", "stop when a register or an element of memory changes"},
    {"delete", "d", delete_points, 0, "[NUMBER]...", "remove these breakpoints and watchpoints, or all"},
    {"run", "r", restart, PTXL_DEBUG_CONTINUE, "", "start afresh, and run to a breakpoint"},
    {"start", NULL, restart, PTXL_DEBUG_RESTART, "", "start afresh, and stand before the first instruction"},
    {"continue", "c", move, PTXL_DEBUG_CONTINUE, "[N] [warp|block]",
     "run to the next breakpoint of any warp, this warp, or each in the block"},
    {"step", "s", move, PTXL_DEBUG_STEP, "[N] [block]", "run a line, in this warp or each in the block"},
    {"next", "n", move, PTXL_DEBUG_NEXT, "[N] [block]", "the same, but over calls"},
    {"stepi", "si", move, PTXL_DEBUG_STEP_INSTRUCTION, "[N] [block]", "run one instruction"},
    {"finish", NULL, move, PTXL_DEBUG_FINISH, "", "run out of this function"},
    {"back", "rs", move, PTXL_DEBUG_BACK, "[N]", "undo a line"},
    {"reverse-step", NULL, move, PTXL_DEBUG_BACK, NULL, NULL},
    {"backi", "rsi", move, PTXL_DEBUG_BACK_INSTRUCTION, "[N]", "undo one instruction"},
    {"reverse-continue", "rc", move, PTXL_DEBUG_REVERSE, "[N]", "go back to the previous breakpoint or watchpoint"},
    {"thread", "t", choose, CHOOSE_THREAD, "[N | X,Y,Z]", "choose a thread of the block"},
    {"warp", NULL, choose, CHOOSE_WARP, "[N]", "choose a warp's first thread"},
    {"block", NULL, choose, CHOOSE_BLOCK, "[N | X,Y,Z]", "choose the same thread in another block"},
    {"print", "p", console_print, 0, "[/x] EXPRESSION", "show a value for the chosen thread"},
    {"lanes", NULL, console_lanes, 0, "[/x] [EXPRESSION]", "show it for each lane of the warp, or where they stand"},
    {"x", NULL, console_examine, 0, "[/8f32] [SPACE] ADDRESS", "show memory: global, shared, local, const or param"},
    {"set", NULL, console_set, 0, "TARGET = EXPRESSION", "change a register or an element of memory"},
    {"backtrace", "bt", backtrace, 0, "", "show the chosen thread's calls"},
    {"where", NULL, backtrace, 0, NULL, NULL},
    {"list", "l", list, 0, "[LINE[,LAST]]", "show the source"},
    {"info", "i", info, 0, "TOPIC", "breakpoints, registers, warps, findings, or counts for the lines"},
    {"help", "h", help, 0, "[COMMAND]", "show this text"},
    {"quit", "q", quit, 0, "", "leave"},
    {"exit", NULL, quit, 0, NULL, NULL},
};

const char *console_command_name(size_t index)
{
    return index < COUNT_OF(commands) ? commands[index].name : NULL;
}

/* A name may be cut short, as long as only one command begins so. */
static const struct command_entry *find_command(const char *word)
{
    const struct command_entry *found = NULL;
    const char *names[COUNT_OF(commands) + 1] = {0};
    size_t matches = 0;
    for (const struct command_entry *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (strcmp(word, command->name) == 0 || (command->alias && strcmp(word, command->alias) == 0))
            return command;
        if (strncmp(word, command->name, strlen(word)) == 0 && !matches++)
            found = command;
        names[command - commands] = command->name;
    }
    if (matches != 1)
        report_unknown("command", word, strlen(word), names);
    return matches == 1 ? found : NULL;
}

static bool help(struct console *console, struct console_request *request)
{
    (void)console;
    enum { SUMMARY_COLUMN = 34 };
    const struct command_entry *only = *request->rest ? find_command(request->rest) : NULL;
    if (*request->rest && !only)
        return false;
    while (only && !only->summary)
        only--;
    for (const struct command_entry *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (!command->summary || (only && command != only))
            continue;
        int width = printf("  %s%s%s %s", command->name, command->alias ? ", " : "",
                           command->alias ? command->alias : "", command->operands);
        printf("%*s%s\n", MAX(SUMMARY_COLUMN - width, 1), "", command->summary);
    }
    if (!only)
        puts("\nExpressions are C's, over registers, parameters, variables, %tid.x and %ctaid.x:\n"
             "  %r1 == 7 && %f2 < 0.5    tile[3]    f32[%rd4 + 8]    shared.u32[%r2]    f32(%r5)");
    return true;
}

void console_execute(struct console *console, char *line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    line += begins_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
    line += strspn(line, blanks);
    for (size_t length = strlen(line); length && strchr(blanks, line[length - 1]);)
        line[--length] = '\0';
    if (!*line || *line == '#')
        return;
    char *word = take_word(&line), *slash = strchr(word, '/');
    struct console_request request = {.format = slash          ? slash + 1
                                                : *line == '/' ? take_word(&line) + 1
                                                               : "",
                                      .rest = line};
    if (slash)
        *slash = '\0';
    const struct command_entry *command = find_command(word);
    request.rest = line;
    request.variant = command ? command->variant : 0;
    console->failed |= !command || !command->execute(console, &request);
    fflush(stdout);
}

/* ---- Opening ---- */

static enum exit_status choose_engine(struct options *options, const char *source)
{
    if (options->engine == PTXL_ENGINE_AUTO)
        options->engine = is_machine_code(source) ? PTXL_ENGINE_QUICK_CPU : PTXL_ENGINE_CPU;
    if (options->engine == PTXL_ENGINE_NATIVE || options->engine == PTXL_ENGINE_QUICK)
        return report_error(
            EXIT_DECLINED, NULL,
            "the %s engine cannot be stopped; debug with cpu, with interp on the GPU, or quick's SASS with quick-cpu",
            ptxl_engine_name(options->engine));
    return EXIT_DONE;
}

enum exit_status console_open(struct console *console, const struct options *options)
{
    struct run *run = &console->run;
    console->options = *options;
    run->options = &console->options;
    run->source = options->operands.items[0];
    enum exit_status status = choose_engine(&console->options, run->source);
    if (status || (status = run_set_up(run)))
        return status;
    if (run->live)
        return report_error(
            EXIT_DECLINED, NULL,
            "a launch with a channel or a paged file cannot be debugged, since the host's part cannot be replayed");
    ptxl_error *error;
    if (ptxl_debugger_create(run->kernel, &run->launch, run->values, &console->debugger, &error))
        return report_library_error(error);
    if (!is_machine_code(run->source))
        console->generated = run->launch.engine == PTXL_ENGINE_QUICK_CPU ? "SASS"
                             : path_has_extension(run->source, ".cu")    ? "PTX"
                                                                         : NULL;
    size_t size;
    for (const char *at = ptxl_debug_source(console->debugger, &size); *at; at += *at == '\n') {
        if (!ARRAY_PUSH(&console->lines, at))
            return report_no_memory();
        at += strcspn(at, "\n");
    }
    refresh(console);
    return EXIT_DONE;
}

void console_close(struct console *console)
{
    ptxl_debugger_free(console->debugger);
    run_release(&console->run);
    text_release(&console->origin_name);
    text_release(&console->origin_text);
    free((void *)console->lines.items);
}
