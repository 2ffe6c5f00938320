#include "inject/programs.h"

#include "base/numbers.h"
#include "inject/complain.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool find_companion(const char *name, const char *installed, char path[PATH_MAX])
{
    char folder[PATH_MAX], candidate[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return complain(NULL, "cannot find this program's own file: %s", strerror(errno));
    path_to_parent(folder);
    return (path_format(candidate, "%s/%s", folder, name) && realpath(candidate, path)) ||
           (path_format(candidate, "%s/%s/%s", folder, installed, name) && realpath(candidate, path)) ||
           complain(NULL, "%s is missing from %s and from %s/%s; build or install ptxlab again", name, folder, folder,
                    installed);
}

bool same_file(const char *path, const char *other)
{
    struct stat ours, theirs;
    return !stat(path, &ours) && !stat(other, &theirs) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

bool find_other_program(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    for (const char *list = secure_getenv("PATH"); path_list_next(&list, folder);)
        if (path_format(path, "%s/%s", folder, name) && access(path, X_OK) == 0 && !is_this_program(path))
            return true;
    return false;
}

static volatile sig_atomic_t child;

/* The terminal sends its signals to the child as well. */
static void pass_on(int number, siginfo_t *details, void *context)
{
    (void)context;
    if (details->si_code <= 0 && child > 0)
        kill(child, number);
}

static int spawn(const struct command *command, int output, const sigset_t *mask, pid_t *process)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGXFSZ);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    int reason = command->failed ? ENOMEM : 0;
    for (int file = STDOUT_FILENO; file <= STDERR_FILENO && output >= 0 && !reason; file++)
        reason = posix_spawn_file_actions_adddup2(&actions, output, file);
    if (!reason)
        reason = posix_spawnp(process, command->words.items[0], &actions, &attributes,
                              (char *const *)command->words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return reason;
}

int run_program(const struct command *command, int output)
{
    enum { CANNOT_RUN = 126, NOT_FOUND = 127, SIGNALLED = 128 };
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    struct sigaction before[COUNT_OF(passed)];
    sigset_t held, mask;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaddset(&held, passed[i]);
    sigprocmask(SIG_BLOCK, &held, &mask);
    signal(SIGCHLD, SIG_DFL);
    pid_t process = 0;
    int reason = spawn(command, output, &mask, &process);
    child = process;
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaction(passed[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, &before[i]);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    int status = reason ? 0 : process_wait(process);
    child = 0;
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaction(passed[i], &before[i], NULL);

    if (reason) {
        report_error(EXIT_FAILED, NULL, "cannot run %s: %s", command->failed ? "the program" : command->words.items[0],
                     strerror(reason));
        return reason == ENOENT ? NOT_FOUND : CANNOT_RUN;
    }
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
        report("%s was ended by signal %d (%s)", command->words.items[0], WTERMSIG(status),
               strsignal(WTERMSIG(status)));
    return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int run_program_quietly(const struct command *command, struct text *output)
{
    int log = file_create_in_memory();
    if (log < 0)
        return report_error(EXIT_FAILED, NULL, "cannot make a file in memory: %s", strerror(errno));
    int status = run_program(command, log);
    if (file_read_descriptor(log, SIZE_MAX, output))
        status = report_no_memory();
    close(log);
    return status;
}
