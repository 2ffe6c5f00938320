/* The studio's debugger: it carries out the commands of `ptxlab debug`, and then describes all that the page shows. */
#include "base/numbers.h"
#include "cli/console.h"
#include "cli/studio.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REGISTERS = 160, MOST_FRAMES = 64, COUNTED_LINES = 4000, MOST_ELEMENTS = 1024 };

/* It lasts from one job to the next. */
static struct {
    json_t *request; /* The options borrow from it. */
    struct options options;
    struct console console;
    ptxl_debugger *volatile interruptible;
} session;

static void interrupt(int signal)
{
    (void)signal;
    if (session.interruptible)
        ptxl_debug_interrupt(session.interruptible);
}

static void close_session(void)
{
    session.interruptible = NULL;
    console_close(&session.console);
    options_release(&session.options);
    json_decref(session.request);
    memset(&session, 0, sizeof session);
}

static bool open_session(struct job *job)
{
    struct console *console = &session.console;
    session.request = json_incref(job->request);
    console->for_page = true;
    if (!studio_prepare_run(job, &session.options, &console->run) || console_open(console, &session.options))
        return false;
    session.interruptible = console->debugger;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
    size_t size;
    const char *source = ptxl_debug_source(console->debugger, &size);
    text_append(&job->payload, source, console->generated ? size : 0);
    return true;
}

/* ---- Places ---- */

/* A line of the code that is stepped, with the editor's line for it, or 0, and what `.loc` says. */
static json_t *describe_place(const struct console *console, uint32_t number)
{
    ptxl_debug_line line = console_describe_line(console, number);
    return json_pack("{si si so si}", "line", (int)number, "editorLine", (int)console_file_line(console, number),
                     "file", json_text(line.origin_file), "origin", (int)line.origin_line);
}

static json_t *describe_warps(const struct console *console)
{
    json_t *warps = json_array();
    ptxl_debug_warp warp = {.size = sizeof warp};
    for (uint32_t index = 0; ptxl_debug_describe_warp(console->debugger, index, &warp), warp.threads; index++) {
        json_t *lines = json_array();
        for (unsigned lane = 0; lane < PTXL_LANES && index == console->stop.thread / PTXL_LANES; lane++)
            json_array_append_new(lines, json_integer(console_file_line(console, warp.lane_lines[lane])));
        json_array_append_new(warps, json_pack("{sI sI sI sI so so}", "threads", (json_int_t)warp.threads, "alive",
                                               (json_int_t)warp.alive, "active", (json_int_t)warp.active, "enabled",
                                               (json_int_t)warp.enabled, "place", describe_place(console, warp.line),
                                               "laneLines", lines));
    }
    return warps;
}

static json_t *describe_frames(const struct console *console)
{
    json_t *frames = json_array();
    ptxl_debug_frame frame = {.size = sizeof frame};
    for (uint32_t i = 0; i < MOST_FRAMES && (ptxl_debug_describe_frame(console->debugger, i, &frame), frame.function);
         i++)
        json_array_append_new(frames, json_pack("{so so}", "name", json_text(frame.function), "place",
                                                describe_place(console, frame.line)));
    return frames;
}

static json_t *describe_points(const struct console *console)
{
    json_t *points = json_array();
    ptxl_debug_point point = {.size = sizeof point};
    for (size_t i = 0; ptxl_debug_describe_point(console->debugger, i, &point), point.number; i++)
        json_array_append_new(points,
                              json_pack("{si so so}", "number", (int)point.number, "expression",
                                        json_text(point.expression), "place", describe_place(console, point.line)));
    return points;
}

static json_t *describe_findings(const struct console *console)
{
    json_t *findings = json_array();
    ptxl_debug_finding finding = {.size = sizeof finding};
    for (size_t i = 0; ptxl_debug_describe_finding(console->debugger, i, &finding), finding.message; i++)
        json_array_append_new(findings, json_pack("{so so}", "message", json_text(finding.message), "place",
                                                  describe_place(console, finding.line)));
    return findings;
}

/* For the lines whose editor's line is near the one that the page names. */
static json_t *describe_counts(const struct console *console, json_int_t around)
{
    json_t *counts = json_array();
    for (uint32_t number = 1; number <= console->lines.count; number++) {
        ptxl_debug_line line = console_describe_line(console, number);
        uint32_t shown = line.executions ? console_file_line(console, number) : 0;
        if (shown && llabs(shown - around) < COUNTED_LINES / 2)
            json_array_append_new(counts, json_pack("[iIIIII]", (int)shown, (json_int_t)line.executions,
                                                    (json_int_t)line.threads, (json_int_t)line.divergences,
                                                    (json_int_t)line.bank_conflicts, (json_int_t)line.excess_sectors));
    }
    return counts;
}

/* ---- Values ---- */

/* A lane that has no value has null. */
static json_t *describe_row(const struct console *console, const char *expression, char format)
{
    ptxl_debug_value value = {.size = sizeof value};
    ptxl_error *error;
    if (ptxl_debug_evaluate(console->debugger, expression, &value, &error)) {
        json_t *row =
            json_pack("{so so}", "name", json_text(expression), "problem", json_text(ptxl_error_message(error)));
        ptxl_error_free(error);
        return row;
    }
    json_t *values = json_array();
    for (unsigned lane = 0; lane < PTXL_LANES; lane++)
        json_array_append_new(
            values,
            (value.valid & ~value.unset) >> lane & 1
                ? json_string(
                      console_format(value.type, value.bits[lane], strcmp(value.type, "pred") ? format : 0).text)
                : json_null());
    return json_pack("{so ss so}", "name", json_text(expression), "type", value.type, "values", values);
}

static json_t *describe_rows(const struct job *job, const struct console *console)
{
    json_t *rows = json_array(), *pinned = json_object_get(job->request, "pinned");
    char format = json_is_true(json_object_get(job->request, "hexadecimal")) ? 'x' : 0;
    for (size_t i = 0; i < json_array_size(pinned); i++)
        if (json_is_string(json_array_get(pinned, i)))
            json_array_append_new(rows, describe_row(console, json_string_value(json_array_get(pinned, i)), format));
    const char *borrowed = ptxl_debug_registers(console->debugger, MOST_REGISTERS);
    char *names = borrowed ? strdup(borrowed) : NULL;
    for (char *rest = names; rest && *rest;)
        json_array_append_new(rows, describe_row(console, strsep(&rest, "\n"), format));
    free(names);
    return rows;
}

static json_t *describe_memory(const struct job *job, struct console *console)
{
    struct console_memory memory;
    struct diagnostic diagnostic;
    if (console_find_memory(console, job_string(job, "memory"), job_string(job, "memoryType"), &memory, &diagnostic))
        return json_pack("{so}", "problem", json_text(diagnostic.message));
    json_t *values = json_array();
    char format = json_is_true(json_object_get(job->request, "hexadecimal")) ? 'x' : 0;
    for (uint64_t i = 0, bits = 0;
         i < MOST_ELEMENTS && !ptxl_debug_read(console->debugger, memory.space, memory.address + i * memory.type->size,
                                               &bits, memory.type->size, NULL);
         i++)
        json_array_append_new(values, json_string(console_format(memory.type->name, bits, format).text));
    return json_pack("{so ss si si so}", "address", json_sprintf("0x%" PRIx64, memory.address), "type",
                     memory.type->name, "size", (int)memory.type->size, "space", (int)memory.space, "values", values);
}

static void describe_state(struct job *job, struct console *console)
{
    static const char *const reasons[] = {"start",    "step",  "breakpoint",  "watchpoint", "exited",
                                          "finished", "fault", "interrupted", "timeout"};
    const ptxl_debug_stop *stop = &console->stop;
    ptxl_debug_describe_stop(console->debugger, &console->stop);
    if (stop->fault)
        job_add_problem(job, stop->fault);
    job_give(job, "state",
             json_pack("{ss si sI si sI sb so so so so so so so}", "reason", reasons[stop->reason], "point",
                       (int)stop->point, "block", (json_int_t)stop->block, "thread", (int)stop->thread, "steps",
                       (json_int_t)stop->steps, "onGpu", stop->on_gpu, "place", describe_place(console, stop->line),
                       "warps", describe_warps(console), "frames", describe_frames(console), "points",
                       describe_points(console), "findings", describe_findings(console), "counts",
                       describe_counts(console, job_number(job, "around")), "rows", describe_rows(job, console)));
    if (*job_string(job, "memory"))
        job_give(job, "memory", describe_memory(job, console));
}

/* With "words" it starts a session, with "end" it ends one, and it carries out any "commands". A request for
 * another "session", such as that of a second page, gets no state. */
void studio_debug(struct job *job)
{
    struct console *console = &session.console;
    json_t *commands = json_object_get(job->request, "commands");
    bool starts = json_object_get(job->request, "words");
    if (!starts && !json_equal(json_object_get(job->request, "session"), json_object_get(session.request, "session")))
        return;
    if (starts || json_object_get(job->request, "end")) {
        job->retires = !starts && console->options.engine == PTXL_ENGINE_INTERP;
        close_session();
    }
    if (starts && !open_session(job)) {
        job->retires = true;
        return;
    }
    for (size_t i = 0; console->debugger && i < json_array_size(commands); i++) {
        const char *command = json_string_value(json_array_get(commands, i));
        char *copy = strdup(command ? command : "");
        if (copy)
            console_execute(console, copy);
        free(copy);
    }
    if (console->debugger)
        describe_state(job, console);
}
