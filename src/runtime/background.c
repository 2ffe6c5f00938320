#include "runtime/background.h"

#include "channel/server.h"

#include <sched.h>
#include <unistd.h>

static void *serve(void *argument)
{
    struct background *background = argument;
    pthread_mutex_lock(&background->lock);
    while (!background->stopping) {
        struct background_task *task = background->task;
        if (!task) {
            pthread_cond_wait(&background->offered, &background->lock);
            continue;
        }
        background->begun = true;
        pthread_mutex_unlock(&background->lock);
        task->run(task->argument);
        pthread_mutex_lock(&background->lock);
        background->begun = false;
        background->task = NULL;
        task->done = true;
        pthread_cond_broadcast(&background->finished);
    }
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

static bool has_one_core(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
}

void background_start(struct background *background)
{
    *background = (struct background){
        .lock = PTHREAD_MUTEX_INITIALIZER, .offered = PTHREAD_COND_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER};
    if (!has_one_core() && server_start_thread(&background->thread, serve, background) == 0)
        background->process = getpid();
}

void background_stop(struct background *background)
{
    if (background->process != getpid())
        return;
    pthread_mutex_lock(&background->lock);
    background->stopping = true;
    pthread_mutex_unlock(&background->lock);
    pthread_cond_signal(&background->offered);
    pthread_join(background->thread, NULL);
    pthread_cond_destroy(&background->offered);
    pthread_cond_destroy(&background->finished);
    pthread_mutex_destroy(&background->lock);
    background->process = 0;
}

bool background_offer(struct background *background, struct background_task *task)
{
    if (background->process != getpid())
        return false;
    pthread_mutex_lock(&background->lock);
    bool taken = !background->task;
    if (taken)
        background->task = task;
    pthread_mutex_unlock(&background->lock);
    pthread_cond_signal(&background->offered);
    return taken;
}

bool background_finish(struct background *background, struct background_task *task)
{
    if (task->done || background->process != getpid())
        return task->done;
    pthread_mutex_lock(&background->lock);
    bool taken_back = background->task == task && !background->begun;
    if (taken_back)
        background->task = NULL;
    while (!taken_back && !task->done)
        pthread_cond_wait(&background->finished, &background->lock);
    pthread_mutex_unlock(&background->lock);
    if (taken_back) {
        task->run(task->argument);
        task->done = true;
    }
    return true;
}
