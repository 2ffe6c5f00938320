#include "terminal/progress.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { TICK_MICROSECONDS = 100000, MAX_COLUMNS = 160 };
static const double show_after_seconds = 0.5;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *verb; /* NULL when idle. */
    const char *object;
    double start;
    uint64_t step;
    uint64_t steps;
    bool drawn;
} work;

static void wipe(void)
{
    if (work.drawn)
        fputs("\r\033[K", stderr);
    work.drawn = false;
}

/* A line that wrapped could not be wiped, so it is cut to the terminal's width. */
static void draw(double seconds)
{
    char count[64] = "", line[MAX_COLUMNS];
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if (work.steps > 1)
        snprintf(count, sizeof count, " (%" PRIu64 " of %" PRIu64 ")", work.step, work.steps);
    snprintf(line, size.ws_col ? MIN(size.ws_col, sizeof line) : sizeof line / 2, "%5.1f s  %s%s %s", seconds,
             work.verb, count, work.object);
    fprintf(stderr, "\r%s\033[K", line);
    work.drawn = true;
}

static void *tick(void *unused)
{
    (void)unused;
    for (;;) {
        usleep(TICK_MICROSECONDS);
        pthread_mutex_lock(&lock);
        double now = clock_seconds();
        if (work.verb && now - work.start > show_after_seconds)
            draw(now - work.start);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* The work goes on unseen if there is no thread to be had. */
static void start_ticking(void)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    pthread_t thread;
    if (pthread_create(&thread, NULL, tick, NULL) == 0)
        pthread_detach(thread);
}

static void set_work(const char *verb, const char *object)
{
    progress_hide();
    work.verb = verb;
    work.object = object;
    work.start = clock_seconds();
    work.steps = 0;
    progress_reveal();
}

void progress_begin(const char *verb, const char *object)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_ticking);
    set_work(verb, object);
}

void progress_end(void)
{
    set_work(NULL, NULL);
}

void progress_step(uint64_t step, uint64_t steps)
{
    pthread_mutex_lock(&lock);
    work.step = step;
    work.steps = steps;
    pthread_mutex_unlock(&lock);
}

void progress_hide(void)
{
    pthread_mutex_lock(&lock);
    wipe();
}

void progress_reveal(void)
{
    pthread_mutex_unlock(&lock);
}
