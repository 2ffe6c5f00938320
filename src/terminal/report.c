#include "terminal/report.h"

#include "base/suggest.h"
#include "terminal/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void __attribute__((format(printf, 3, 0)))
print_line(const char *place, const char *label, const char *format, va_list arguments)
{
    progress_hide();
    fflush(stdout);
    fprintf(stderr, "%s: %s", place ? place : "ptxlab", label);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    progress_reveal();
}

void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(NULL, "", format, arguments);
    va_end(arguments);
}

enum exit_status report_error(enum exit_status status, const char *place, const char *format, ...)
{
    va_list arguments;
    progress_end();
    va_start(arguments, format);
    print_line(place, "error: ", format, arguments);
    va_end(arguments);
    return status;
}

static enum exit_status exit_status_of(ptxl_status status)
{
    switch (status) {
    case PTXL_ERROR_ARGUMENT: return EXIT_USAGE;
    case PTXL_ERROR_DECLINED:
    case PTXL_ERROR_NO_GPU: return EXIT_DECLINED;
    default: return EXIT_FAILED;
    }
}

enum exit_status report_library_error(ptxl_error *error)
{
    enum exit_status status = exit_status_of(ptxl_error_status(error));
    progress_end();
    fflush(stdout);
    if (*ptxl_error_file(error))
        fprintf(stderr, "%s\n", ptxl_error_text(error));
    else
        report_error(status, NULL, "%s", ptxl_error_message(error));
    ptxl_error_free(error);
    return status;
}

enum exit_status report_unknown(const char *what, const char *word, size_t length, const char *const *choices)
{
    struct suggestion nearest = suggestion_for(word, length);
    for (size_t i = 0; choices[i]; i++)
        suggestion_offer(&nearest, choices[i], strlen(choices[i]));
    if (*nearest.best)
        return report_usage("unknown %s '%.*s'%s", what, (int)length, word, suggestion_phrase(&nearest));

    char list[512] = "";
    for (size_t i = 0, used = 0; choices[i] && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, " %s", choices[i]);
    return report_usage("unknown %s '%.*s'; the choices are:%s", what, (int)length, word, list);
}

struct duration duration(double seconds)
{
    struct duration result;
    const char *unit = seconds >= 1 ? "s" : seconds >= 1e-3 ? "ms" : "us";
    double value = seconds * (seconds >= 1 ? 1 : seconds >= 1e-3 ? 1e3 : 1e6);
    snprintf(result.text, sizeof result.text, "%.*f %s", value < 10 ? 2 : value < 100 ? 1 : 0, value, unit);
    return result;
}
