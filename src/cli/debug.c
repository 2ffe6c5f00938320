/* `ptxlab debug`: reads commands from a terminal, with editing and history, or from a pipe. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "terminal/library.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HISTORY_LINES = 1000 };

/* clang-format off */
#define LIBEDIT_FUNCTIONS(X) \
    X(el_init) X(el_set) X(el_source) X(el_gets) X(el_line) \
    X(el_insertstr) X(history_init) X(history) X(history_end)
/* clang-format on */

static struct {
    LIBEDIT_FUNCTIONS(LIBRARY_FIELD)
} libedit;

static ptxl_debugger *volatile interruptible;

static void interrupt(int signal)
{
    (void)signal;
    ptxl_debug_interrupt(interruptible);
}

static char *prompt(EditLine *editor)
{
    (void)editor;
    return "(ptxlab) ";
}

/* Completes a command's name, if only one begins so. */
static unsigned char complete(EditLine *editor, int key)
{
    (void)key;
    const LineInfo *line = libedit.el_line(editor);
    size_t length = (size_t)(line->cursor - line->buffer), matches = 0;
    const char *found = NULL, *name;
    for (size_t i = 0; (name = console_command_name(i)); i++)
        if (strncmp(name, line->buffer, length) == 0 && !matches++)
            found = name;
    if (matches != 1 || (found[length] && libedit.el_insertstr(editor, found + length)) ||
        libedit.el_insertstr(editor, " "))
        return CC_ERROR;
    return CC_REFRESH;
}

/* In $XDG_STATE_HOME or ~/.local/state, whose folders are made. False if there is no such place. */
static bool find_history(char path[PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/' ? !path_format(path, "%s/ptxlab/history", state)
                               : !home || !path_format(path, "%s/.local/state/ptxlab/history", home))
        return false;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return true;
}

/* As in gdb, an empty line repeats the last, unless that started the launch. */
static void edit_lines(struct console *console, EditLine *editor, History *past)
{
    struct text last = {0}, copy = {0};
    HistEvent event;
    while (!console->quit) {
        int count;
        const char *line = libedit.el_gets(editor, &count);
        if (!line) {
            putchar('\n');
            if (count == 0 || errno != EINTR)
                break;
            continue;
        }
        if (line[strspn(line, " \t\r\n")]) {
            libedit.history(past, &event, H_ENTER, line);
            last.size = 0;
            text_put(&last, line);
        } else if (!last.size || strncmp(last.bytes, "ru", 2) == 0 || strcmp(last.bytes, "r\n") == 0) {
            continue;
        }
        copy.size = 0;
        text_put(&copy, last.failed ? "" : last.bytes);
        if (!copy.failed)
            console_execute(console, copy.bytes);
    }
    text_release(&last);
    text_release(&copy);
}

static enum exit_status converse(struct console *console)
{
    setlocale(LC_CTYPE, "");
    /* It lasts as long as the process, since el_end leaks what EL_ADDFN has copied. */
    static EditLine *volatile editor;
    editor = libedit.el_init("ptxlab", stdin, stdout, stderr);
    History *past = libedit.history_init();
    if (editor && past) {
        HistEvent event;
        char path[PATH_MAX];
        bool keeps = find_history(path);
        libedit.history(past, &event, H_SETSIZE, HISTORY_LINES);
        libedit.history(past, &event, H_SETUNIQUE, 1);
        if (keeps)
            libedit.history(past, &event, H_LOAD, path);
        libedit.el_set(editor, EL_PROMPT, prompt);
        libedit.el_set(editor, EL_EDITOR, "emacs");
        libedit.el_set(editor, EL_HIST, libedit.history, past);
        libedit.el_set(editor, EL_ADDFN, "complete", "Complete a command", complete);
        libedit.el_set(editor, EL_BIND, "^I", "complete", NULL);
        libedit.el_source(editor, NULL);
        interruptible = console->debugger;
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt}, NULL);
        printf("Debugging %s on the %s engine. Type 'help' for the commands.\n",
               ptxl_kernel_display_name(console->run.kernel), ptxl_engine_name(console->options.engine));
        edit_lines(console, editor, past);
        signal(SIGINT, SIG_DFL);
        if (keeps)
            libedit.history(past, &event, H_SAVE, path);
    }
    if (past)
        libedit.history_end(past);
    return editor && past ? EXIT_DONE : report_no_memory();
}

/* A script goes on after a command that fails, but its exit status tells. */
static enum exit_status follow_script(struct console *console)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;
    bool is_text = true;
    while (!console->quit && (length = getline(&line, &capacity, stdin)) >= 0 &&
           (is_text = strlen(line) == (size_t)length))
        for (char *rest = line; rest && !console->quit;)
            console_execute(console, strsep(&rest, "\r"));
    free(line);
    if (!is_text)
        return report_error(EXIT_FAILED, NULL, "the commands hold a NUL byte; save them as UTF-8, not UTF-16");
    return console->failed ? EXIT_FAILED : EXIT_DONE;
}

enum exit_status command_debug(const struct options *options)
{
    if (strcmp(options->operands.items[0], "-") == 0)
        return report_usage("debug reads its commands from standard input, so the kernel must be in a file");
    struct console console = {0};
    enum exit_status status = console_open(&console, options);
    bool edits = !status && isatty(STDIN_FILENO) &&
                 library_load((const char *[]){"libedit.so.2", "libedit.so.0", NULL},
                              (const char *[]){LIBEDIT_FUNCTIONS(LIBRARY_NAME) NULL}, &libedit);
    if (!status)
        status = edits ? converse(&console) : follow_script(&console);
    console_close(&console);
    return status;
}
