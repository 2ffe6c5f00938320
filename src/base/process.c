#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void command_add_list(struct command *command, const char *const *words)
{
    for (; words && *words && !command->failed; words++) {
        command->failed = !ARRAY_RESERVE(&command->words, 2);
        if (!command->failed) {
            command->words.items[command->words.count++] = *words;
            command->words.items[command->words.count] = NULL;
        }
    }
}

void command_release(struct command *command)
{
    free(command->words.items);
    *command = (struct command){0};
}

/* `copies` are numbered above every target, so that placing one cannot overwrite another. */
static int plan_files(posix_spawn_file_actions_t *actions, const int *files, int count, int *copies)
{
    int result = 0;
    for (int i = 0; i < count && !result; i++) {
        if (files[i] < 0)
            result = posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        else if ((copies[i] = fcntl(files[i], F_DUPFD_CLOEXEC, PROCESS_MAX_FILES)) < 0)
            result = errno;
        else
            result = posix_spawn_file_actions_adddup2(actions, copies[i], i);
    }
    /* A child that outlives the application must not hold its pipes and sockets open. */
    return result ? result : posix_spawn_file_actions_addclosefrom_np(actions, count);
}

static int spawn(const struct command *command, const posix_spawn_file_actions_t *actions, pid_t *process)
{
    posix_spawnattr_t attributes;
    int result = posix_spawnattr_init(&attributes);
    if (result)
        return result;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const char **words = command->words.items;
    result = posix_spawn(process, words[0], actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    return result;
}

int process_start(const struct command *command, const int *files, int file_count, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    int result = command->failed ? ENOMEM : posix_spawn_file_actions_init(&actions);
    if (result)
        return result;
    int copies[PROCESS_MAX_FILES] = {-1, -1, -1, -1, -1};
    result = plan_files(&actions, files, file_count, copies);
    if (!result && command->directory)
        result = posix_spawn_file_actions_addchdir_np(&actions, command->directory);
    if (!result)
        result = spawn(command, &actions, process);
    for (int i = 0; i < PROCESS_MAX_FILES; i++)
        file_close(copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

int process_wait(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

int process_capture(const struct command *command, struct text *output, int *wait_status)
{
    int log = file_create_in_memory();
    if (log < 0)
        return errno;
    pid_t process;
    int result = process_start(command, (int[]){-1, log, log}, 3, &process);
    if (!result) {
        *wait_status = process_wait(process);
        result = file_read_descriptor(log, SIZE_MAX, output);
    }
    close(log);
    return result;
}
