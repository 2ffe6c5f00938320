/* What the debugger's commands print about places, threads and counts. */
#include "base/file.h"
#include "base/numbers.h"
#include "cli/console.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The width in a type's name, as in "f32" and "f16x2"; 1 for "pred". */
static unsigned bits_of(const char *type)
{
    const char *digits = type + strcspn(type, "123456789");
    return *digits ? (unsigned)strtoul(digits, NULL, 10) * (strchr(type, 'x') ? 2 : 1) : 1;
}

struct value_text console_format(const char *type, uint64_t bits, char format)
{
    struct value_text result = {""};
    unsigned width = bits_of(type);
    char name[16], halves[2][ELEMENT_TEXT_SIZE];
    if (format == 'x' || format == 't') {
        snprintf(result.text, sizeof result.text, "0x%0*" PRIx64, (int)divide_up(width, 4), bits);
        for (unsigned i = 0; format == 't' && i <= width; i++)
            result.text[i] = i == width ? '\0' : (char)('0' + (bits >> (width - 1 - i) & 1));
        return result;
    }
    if (format)
        snprintf(name, sizeof name, "%c%u", format == 'd' ? 's' : format, width);
    else
        snprintf(name, sizeof name, "%.*s", (int)strcspn(type, "x"), type);
    const struct element_type *element = element_type_find(name) ? element_type_find(name) : element_type_find("u64");
    if (format || !strchr(type, 'x')) {
        element_format(element, bits, result.text);
        return result;
    }
    element_format(element, bits & UINT16_MAX, halves[0]);
    element_format(element, bits >> 16, halves[1]);
    snprintf(result.text, sizeof result.text, "{%s, %s}", halves[0], halves[1]);
    return result;
}

/* Such as "0-3,7". */
static struct value_text format_lanes(uint32_t lanes)
{
    struct value_text result = {"none"};
    size_t used = 0;
    for (unsigned first = 0, last; first < PTXL_LANES; first = last + 1) {
        for (last = first; lanes >> first & 1 && last + 1 < PTXL_LANES && lanes >> (last + 1) & 1;)
            last++;
        if (lanes >> first & 1)
            used += (size_t)snprintf(result.text + used, sizeof result.text - used, first == last ? "%s%u" : "%s%u-%u",
                                     used ? "," : "", first, last);
    }
    return result;
}

/* Up to the end of its line. A control character would be the terminal's to act on. */
static void put_source(const char *text)
{
    for (; *text && *text != '\n' && *text != '\r'; text++)
        putchar((unsigned char)*text < ' ' && *text != '\t' ? '?' : *text);
    putchar('\n');
}

void console_show_line(struct console *console, uint32_t line, bool marked)
{
    printf("%s%-6u", marked ? "=> " : "   ", line);
    put_source(line - 1 < console->lines.count ? console->lines.items[line - 1] : "");
}

ptxl_debug_line console_describe_line(const struct console *console, uint32_t number)
{
    ptxl_debug_line line = {.size = sizeof line};
    ptxl_debug_describe_line(console->debugger, number, &line);
    return line;
}

uint32_t console_file_line(const struct console *console, uint32_t number)
{
    ptxl_debug_line line = console_describe_line(console, number);
    if (!console->generated)
        return number;
    return line.origin_file && strcmp(path_name(line.origin_file), path_name(console->run.source)) == 0
               ? line.origin_line
               : 0;
}

static void show_origin(struct console *console, uint32_t number)
{
    enum { MOST_BYTES = 1 << 28 };
    ptxl_debug_line line = console_describe_line(console, number);
    if (!line.origin_file)
        return;
    if (!console->origin_name.bytes || strcmp(console->origin_name.bytes, line.origin_file) != 0) {
        struct stat status;
        text_release(&console->origin_name);
        text_release(&console->origin_text);
        text_put(&console->origin_name, line.origin_file);
        if (stat(line.origin_file, &status) || !S_ISREG(status.st_mode) ||
            file_read(line.origin_file, MOST_BYTES, &console->origin_text))
            text_release(&console->origin_text);
    }
    const char *text = console->origin_text.bytes;
    for (uint32_t skipped = 1; text && skipped < line.origin_line; skipped++)
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    printf("   %s:%u%s", line.origin_file, line.origin_line, text ? ": " : "");
    put_source(text ? text + strspn(text, " \t") : "");
}

static struct value_text spell_index(uint64_t index, const uint32_t size[3])
{
    struct value_text result;
    if (size[1] == 1 && size[2] == 1)
        snprintf(result.text, sizeof result.text, "%" PRIu64, index);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 " (%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", index,
                 index % size[0], index / size[0] % size[1], index / size[0] / size[1]);
    return result;
}

static ptxl_debug_warp describe_warp(const struct console *console, uint32_t index)
{
    ptxl_debug_warp warp = {.size = sizeof warp};
    ptxl_debug_describe_warp(console->debugger, index, &warp);
    return warp;
}

/* The line, with the lanes if they are not all there. */
static void show_position(struct console *console)
{
    const ptxl_debug_stop *stop = &console->stop;
    ptxl_debug_warp warp = describe_warp(console, stop->thread / PTXL_LANES);
    unsigned lane = stop->thread % PTXL_LANES;
    if (stop->line && !console->for_page) {
        show_origin(console, stop->line);
        console_show_line(console, stop->line, true);
    }
    if (warp.alive && !warp.active)
        puts("   The warp waits for others.");
    else if (warp.active != warp.threads && warp.alive)
        printf("   Active lanes: %s.\n", format_lanes(warp.active).text);
    if (!(warp.alive >> lane & 1))
        printf("   Thread %u has exited.\n", stop->thread);
    else if (warp.active && !(warp.active >> lane & 1))
        printf("   Thread %u waits at line %u.\n", stop->thread, warp.lane_lines[lane]);
}

void console_show_place(struct console *console)
{
    const ptxl_debug_stop *stop = &console->stop;
    printf("block %s, thread %s", spell_index(stop->block, console->options.grid).text,
           spell_index(stop->thread, console->options.block).text);
    if (stop->line)
        printf(", at %s%s%s:%u", console->run.source, console->generated ? " as " : "",
               console->generated ? console->generated : "", stop->line);
    putchar('\n');
    show_position(console);
}

static void show_change(const struct console *console)
{
    ptxl_debug_point point = {.size = sizeof point};
    for (size_t i = 0; ptxl_debug_describe_point(console->debugger, i, &point), point.number; i++)
        if (point.number == console->stop.point)
            printf("Watchpoint %u: %s\nOld value = %s\nNew value = %s\n", point.number, point.expression,
                   console_format(point.type, point.old_bits, 0).text,
                   console_format(point.type, point.new_bits, 0).text);
}

static void show_gpu_stop(const ptxl_debug_stop *stop)
{
    printf("   The GPU stopped here and saved %u register%s. ", stop->saved_registers, plural(stop->saved_registers));
    if (stop->cannot_step)
        puts("The cpu engine does not come this way, so they can be examined but not stepped.");
    else if (stop->differing_registers)
        printf("The cpu engine computes %u of them differently, such as %s; the GPU's values stand.\n",
               stop->differing_registers, stop->first_difference);
    else
        puts("The cpu engine computes the same.");
}

void console_show_stop(struct console *console)
{
    const ptxl_debug_stop *stop = &console->stop;
    switch (stop->reason) {
    case PTXL_STOP_STEP: show_position(console); return;
    case PTXL_STOP_FINISHED: puts("The launch has finished."); return;
    case PTXL_STOP_EXITED: puts("The warp has exited. Others are still to run."); return;
    case PTXL_STOP_START: fputs("Nothing earlier is recorded: ", stdout); break;
    case PTXL_STOP_BREAKPOINT: printf("Breakpoint %u, ", stop->point); break;
    case PTXL_STOP_WATCHPOINT: show_change(console); break;
    case PTXL_STOP_INTERRUPTED: fputs("Interrupted: ", stdout); break;
    case PTXL_STOP_TIMEOUT: printf("Still running after %g seconds: ", console->options.timeout_seconds); break;
    case PTXL_STOP_FAULT:
        fflush(stdout);
        fprintf(stderr, "%s\n", ptxl_error_text(stop->fault));
        fputs("Fault: ", stdout);
        break;
    }
    console_show_place(console);
    if (stop->on_gpu)
        show_gpu_stop(stop);
}

void console_show_findings(struct console *console, size_t first)
{
    ptxl_debug_finding finding = {.size = sizeof finding};
    size_t index = 0;
    for (; ptxl_debug_describe_finding(console->debugger, index, &finding), finding.message; index++) {
        if (index < first)
            continue;
        printf("%s%s:%u: warning: %s\n", console->run.source, console->generated ? " (as PTX)" : "", finding.line,
               finding.message);
        if (!console->for_page)
            show_origin(console, finding.line);
    }
    console->findings_shown = index;
}

void console_show_breakpoint(const struct console *console, const ptxl_debug_point *point)
{
    printf(" at %s%sline %u", console->generated ? console->generated : "", console->generated ? " " : "", point->line);
    if (point->sites > 1)
        printf(" and %u more", point->sites - 1);
    printf("%s%s\n", *point->expression ? " if " : "", point->expression);
}

void console_show_points(struct console *console)
{
    ptxl_debug_point point = {.size = sizeof point};
    size_t index = 0;
    for (; ptxl_debug_describe_point(console->debugger, index, &point), point.number; index++) {
        printf("%-3u %s", point.number, point.line ? "break" : "watch");
        if (point.line)
            console_show_breakpoint(console, &point);
        else
            printf(" %s\n", point.expression);
    }
    if (!index)
        puts("No breakpoints or watchpoints.");
}

void console_show_warps(struct console *console)
{
    ptxl_debug_warp warp;
    puts("   warp  line    state     active lanes");
    for (uint32_t index = 0; (warp = describe_warp(console, index)).threads; index++) {
        const char *state = !warp.alive                 ? "exited"
                            : !warp.active              ? "waiting"
                            : warp.active != warp.alive ? "diverged"
                                                        : "ready";
        printf("%s%-5u ", index == console->stop.thread / PTXL_LANES ? "=> " : "   ", index);
        printf(warp.line ? "%-7u " : "        ", warp.line);
        printf("%-9s %s\n", state, format_lanes(warp.active).text);
    }
}

void console_show_frames(struct console *console)
{
    ptxl_debug_frame frame = {.size = sizeof frame};
    uint32_t index = 0;
    for (; ptxl_debug_describe_frame(console->debugger, index, &frame), frame.function; index++) {
        printf("#%-2u %s at %s%s%s:%u", index, frame.function, console->run.source, console->generated ? " as " : "",
               console->generated ? console->generated : "", frame.line);
        ptxl_debug_line line = console_describe_line(console, frame.line);
        if (line.origin_file)
            printf(", from %s:%u", line.origin_file, line.origin_line);
        putchar('\n');
    }
    if (!index)
        printf("Thread %u has exited.\n", console->stop.thread);
}

void console_show_counts(struct console *console)
{
    puts("line      executions  mean lanes  divergences  bank conflicts  excess sectors");
    for (uint32_t number = 1; number <= console->lines.count; number++) {
        ptxl_debug_line line = console_describe_line(console, number);
        if (!line.executions)
            continue;
        printf("%-7u %12" PRIu64 " %11.1f %12" PRIu64 " %15" PRIu64 " %15" PRIu64 "  ", number, line.executions,
               (double)line.threads / (double)line.executions, line.divergences, line.bank_conflicts,
               line.excess_sectors);
        put_source(console->lines.items[number - 1] + strspn(console->lines.items[number - 1], " \t"));
    }
}
