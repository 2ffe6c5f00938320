/* The debugger's commands, for `ptxlab debug` and for the studio. Answers go to standard output. */
#ifndef PTXLAB_CLI_CONSOLE_H
#define PTXLAB_CLI_CONSOLE_H

#include "base/text.h"
#include "cli/run.h"
#include "ptxlab/debug.h"

struct console {
    struct options options;
    struct run run;
    ptxl_debugger *debugger;
    ptxl_debug_stop stop;
    ARRAY(const char *) lines; /* Where each line of the debugger's source begins, from line 1. */
    const char *generated;     /* "PTX" or "SASS" if that source was made from the user's file; else NULL. */
    bool for_page;             /* The studio shows the lines and the outputs itself. */
    bool delivered;            /* The outputs, since the launch finished. */
    bool failed, quit;
    size_t findings_shown;
    uint32_t next_listed;                 /* Where a plain `list` goes on, or 0. */
    struct text origin_name, origin_text; /* The last file that `.loc` led to. */
};

/* The caller zeroes it, and may then set `for_page` and the run's context and module. Close it even after a failure. */
enum exit_status console_open(struct console *console, const struct options *options);
void console_close(struct console *console);
/* Carries out one line, which it overwrites. */
void console_execute(struct console *console, char *line);
/* NULL past the last. */
const char *console_command_name(size_t index);

/* ---- console_show.c ---- */

/* `format` is 0 for the type's own, or gdb's x, d, u, f or t. */
struct value_text {
    char text[96];
};
struct value_text console_format(const char *type, uint64_t bits, char format);

ptxl_debug_line console_describe_line(const struct console *console, uint32_t number);
/* The line of the user's file that one of the debugger's source stands for, or 0. */
uint32_t console_file_line(const struct console *console, uint32_t number);

void console_show_line(struct console *console, uint32_t line, bool marked);
void console_show_place(struct console *console);
void console_show_stop(struct console *console);
void console_show_findings(struct console *console, size_t first);
/* Ends a line with its place and condition. */
void console_show_breakpoint(const struct console *console, const ptxl_debug_point *point);
void console_show_points(struct console *console);
void console_show_warps(struct console *console);
void console_show_frames(struct console *console);
void console_show_counts(struct console *console);

/* ---- console_values.c: each is a command, and gives false once it has reported a failure ---- */

struct console_request {
    const char *format; /* What followed a slash, or "". */
    char *rest;
    int variant; /* From the table of commands. */
};

typedef bool console_command(struct console *console, struct console_request *request);
console_command console_print, console_lanes, console_examine, console_set, console_registers;

struct console_memory {
    ptxl_debug_space space;
    uint64_t address;
    const struct element_type *type;
};

/* `place` is an address, maybe after the name of a space. With a `type` of "" it takes the variable's or buffer's. */
ptxl_status console_find_memory(const struct console *console, const char *place, const char *type,
                                struct console_memory *memory, struct diagnostic *diagnostic);

/* Prints and frees the error, unless the status is PTXL_OK. */
bool console_check(ptxl_status status, ptxl_error **error);
#define CONSOLE_REFUSE(...) (report_usage(__VA_ARGS__), false)

#endif
