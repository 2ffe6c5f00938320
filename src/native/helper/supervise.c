#include "native/helper/supervise.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "native/helper/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MILLISECONDS = 20, DEFAULT_SECONDS = 3600, NICENESS = 10, MEBIBYTE = 1 << 20 };
/* In the cache's lock file, the first bytes are the seats of running compilers, and each key has a byte after them. */
enum { MAX_SEATS = 64 };

struct watch {
    const struct supervision *supervision;
    double seconds_limit;
    double mebibytes_limit;
    bool awaited;   /* The library has shut its end of the socket for writing, */
    bool abandoned; /* or closed it. */
};

static double limit_from(const char *variable, double otherwise)
{
    const char *text = getenv(variable);
    double value = text ? strtod(text, NULL) : 0;
    return value > 0 ? value : otherwise;
}

static double pages_to_mebibytes(double pages)
{
    return pages * (double)sysconf(_SC_PAGESIZE) / MEBIBYTE;
}

/* What is resident counts, not address space, of which the driver reserves far more than it uses. */
static double resident_mebibytes(pid_t process)
{
    char path[PATH_MAX];
    struct text statistics = {0};
    path_format(path, "/proc/%d/statm", process);
    const char *second = file_read(path, SIZE_MAX, &statistics) ? NULL : strchr(statistics.bytes, ' ');
    double pages = second ? strtod(second, NULL) : 0;
    text_release(&statistics);
    return pages_to_mebibytes(pages);
}

static void pause_briefly(struct watch *watch)
{
    struct pollfd control = {.fd = watch->abandoned ? -1 : HELPER_CONTROL, .events = watch->awaited ? 0 : POLLIN};
    if (poll(&control, 1, TICK_MILLISECONDS) > 0) {
        watch->awaited = true;
        watch->abandoned = control.revents != POLLIN;
    }
}

/* Where locks do not work, everyone is let in. A lock lasts until its process ends. */
static bool try_lock(int locks, off_t byte)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(locks, F_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool take_seat(int locks)
{
    long seats = MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN) / 2, 1), MAX_SEATS);
    for (long seat = 0; seat < seats; seat++)
        if (try_lock(locks, seat))
            return true;
    return false;
}

static bool is_awaited(const struct watch *watch)
{
    return watch->awaited && !watch->abandoned;
}

static bool is_unwanted(const struct watch *watch)
{
    return watch->abandoned && watch->supervision->tied;
}

/* The application comes first, for the processor and when memory runs short. */
static void yield_to_others(const struct watch *watch)
{
    setpriority(PRIO_PROCESS, 0, NICENESS);
    file_write("/proc/self/oom_score_adj", "1000", 4);
    /* This bound holds even if the supervisor is killed. */
    rlim_t seconds = (rlim_t)MIN(watch->seconds_limit, 1e9) + 1;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
}

static bool is_within_bounds(const struct watch *watch, pid_t compiler, double start)
{
    if (clock_seconds() - start > watch->seconds_limit)
        dprintf(HELPER_ERRORS, "\nthe compiler ran past its %g seconds (PTXLAB_COMPILE_SECONDS)\n",
                watch->seconds_limit);
    else if (resident_mebibytes(compiler) > watch->mebibytes_limit)
        dprintf(HELPER_ERRORS, "\nthe compiler outgrew its %.0f MiB of memory (PTXLAB_COMPILE_MIB)\n",
                watch->mebibytes_limit);
    else
        return true;
    return false;
}

static bool run_compiler(struct watch *watch, struct text *cubin)
{
    const struct command *command = &watch->supervision->compiler;
    pid_t compiler;
    int result = process_start(command, (int[]){HELPER_PTX, HELPER_OUTPUT, HELPER_ERRORS, HELPER_CUBIN}, 4, &compiler);
    if (result) {
        dprintf(HELPER_ERRORS, "cannot run %s: %s\n", command->words.items[0], strerror(result));
        return false;
    }
    int wait_status = 0;
    for (double start = clock_seconds(); waitpid(compiler, &wait_status, WNOHANG) == 0; pause_briefly(watch)) {
        if (is_unwanted(watch) || !is_within_bounds(watch, compiler, start)) {
            kill(compiler, SIGKILL);
            process_wait(compiler);
            return false;
        }
    }
    return helper_collect_cubin(wait_status, HELPER_CUBIN, HELPER_ERRORS, cubin);
}

/* One process at a time compiles a key, and those that waited for it find the result in the cache. A compile
 * that someone is waiting for needs no seat. */
static bool produce_cubin(struct watch *watch, struct text *cubin)
{
    const struct cache *cache = &watch->supervision->cache;
    struct digest key = watch->supervision->key;
    int locks = cache_open_locks(cache);
    for (; !try_lock(locks, MAX_SEATS + (off_t)(key.low >> 2)); pause_briefly(watch))
        if (watch->abandoned)
            return false;
    if (cache_fetch(cache, key, cubin))
        return file_write_descriptor(HELPER_CUBIN, cubin->bytes, cubin->size) == 0;

    for (double start = clock_seconds(); !is_awaited(watch) && !take_seat(locks); pause_briefly(watch))
        if (is_unwanted(watch) || (watch->abandoned && clock_seconds() - start > watch->seconds_limit))
            return false;
    if (!run_compiler(watch, cubin))
        return false;
    cache_store(cache, key, cubin->bytes, cubin->size);
    return true;
}

int supervise(const struct supervision *supervision)
{
    /* In a session of its own the compile outlives the terminal. The first process then ends at once, so that the
     * application has no child left to reap. */
    pid_t supervisor = setsid() < 0 ? -1 : fork();
    if (supervisor < 0)
        perror("ptxlab-compile could not detach");
    if (supervisor)
        return supervisor < 0;

    struct watch watch = {
        .supervision = supervision,
        .seconds_limit = limit_from("PTXLAB_COMPILE_SECONDS", DEFAULT_SECONDS),
        .mebibytes_limit = limit_from("PTXLAB_COMPILE_MIB", pages_to_mebibytes((double)sysconf(_SC_PHYS_PAGES)) / 2),
    };
    yield_to_others(&watch);
    struct text cubin = {0};
    if (produce_cubin(&watch, &cubin))
        send(HELPER_CONTROL, "", 1, MSG_NOSIGNAL);
    else
        kill(0, SIGKILL); /* This session holds only us and whatever a stopped compiler had started. */
    _exit(0);
}
