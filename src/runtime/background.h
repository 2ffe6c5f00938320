/* A context's second thread, which does one task at a time so that a launch need not wait for it. It starts with the
 * context, since starting a thread would add a fifth to a small kernel's first result. Tasks never call the driver or
 * the application. */
#ifndef PTXLAB_RUNTIME_BACKGROUND_H
#define PTXLAB_RUNTIME_BACKGROUND_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct background_task {
    void (*run)(void *argument);
    void *argument;
    atomic_bool done;
};

/* A zeroed one has no thread, and takes no task. */
struct background {
    pid_t process; /* That has the thread, or 0. The child of a fork does not. */
    pthread_t thread;
    pthread_mutex_t lock; /* Is taken last, and guards changes to what follows. */
    pthread_cond_t offered, finished;
    _Atomic(struct background_task *) task;
    bool begun;
    bool stopping;
};

/* Does nothing if there is only one core to run on, or if the system refuses. */
void background_start(struct background *background);
/* Waits for a task that has begun, and drops one that has not. */
void background_stop(struct background *background);

/* A hint, which another thread may outdate at once. */
static inline bool background_is_free(const struct background *background)
{
    return background->process && !background->task;
}

/* False if the task was not taken. Otherwise it must last until it is done, or the thread is stopped. */
bool background_offer(struct background *background, struct background_task *task);
/* Waits for a task that was taken, or runs it here if it has not begun. False if a fork left it unfinished, so that
 * what it writes cannot be trusted. */
bool background_finish(struct background *background, struct background_task *task);

#endif
