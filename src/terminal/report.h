/* All that our programs say on standard error, and the exit status that goes with it. */
#ifndef PTXLAB_TERMINAL_REPORT_H
#define PTXLAB_TERMINAL_REPORT_H

#include "ptxlab/ptxlab.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,   /* Bad input or a kernel fault. */
    EXIT_USAGE = 2,    /* The command line is what needs mending. */
    EXIT_DECLINED = 3, /* The engine named declined the kernel or has no GPU. */
};

/* Prints "ptxlab: " and the message on a line. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints "PLACE: error: " and the message, and returns `status`. A NULL place means "ptxlab". */
enum exit_status report_error(enum exit_status status, const char *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define report_usage(...) report_error(EXIT_USAGE, NULL, __VA_ARGS__)
#define report_no_memory() report_error(EXIT_FAILED, NULL, "out of memory")

/* Prints the library's error and frees it. */
enum exit_status report_library_error(ptxl_error *error);

/* Reports `word` as an unknown `what`, with the nearest of `choices`, or else with all of them. The list ends with
 * NULL. */
enum exit_status report_unknown(const char *what, const char *word, size_t length, const char *const *choices);

/* A duration in the unit that suits it: "1.25 ms". */
struct duration {
    char text[24];
};
struct duration duration(double seconds);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
