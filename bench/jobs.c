#include "jobs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 1000, LOG_LIMIT = 1 << 20 };
/* What follows a race, such as loading the result, could make up for a narrower loss. */
static const double losing_margin_seconds = 0.2;

struct child {
    pid_t process;
    int input, output, log;
    double start;
};

struct pool {
    struct job *jobs;
    struct child *children;
    size_t count, ended;
    int free_cores;
    int64_t free_memory;
    size_t running;
};

/* A quarter stays idle, so that timed jobs seldom share a physical core. */
static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (int)divide_up(CPU_COUNT(&cores) * 3, 4);
}

/* Half of the machine's memory, or of the container's. */
static int64_t usable_memory(void)
{
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct text limit = {0};
    if (!file_read("/sys/fs/cgroup/memory.max", 64, &limit) && limit.size) {
        int64_t stated = strtoll(limit.bytes, NULL, 10);
        if (stated > 0)
            bytes = MIN(bytes, stated);
    }
    text_release(&limit);
    return bytes / 2;
}

static int start_process(const struct job *job, struct child *child)
{
    if (job->function) {
        child->process = fork();
        if (child->process == 0)
            _exit(dup2(child->log, STDERR_FILENO) < 0 || !job->function(job->argument, child->output));
        return child->process < 0 ? errno : 0;
    }
    struct command command = {0};
    command_add_list(&command, job->command);
    const int files[] = {-1, child->log, child->log, child->input, child->output};
    int error = process_start(&command, files, COUNT_OF(files), &child->process);
    command_release(&command);
    return error;
}

static void end(struct pool *pool, size_t index, enum job_state state)
{
    struct child *child = &pool->children[index];
    file_close(child->input);
    file_close(child->output);
    file_close(child->log);
    pool->jobs[index].state = state;
    pool->free_cores++;
    pool->free_memory += (int64_t)pool->jobs[index].memory_bytes;
    pool->running--;
    pool->ended++;
}

static void start(struct pool *pool, size_t index)
{
    struct job *job = &pool->jobs[index];
    struct child *child = &pool->children[index];
    job->state = JOB_RUNNING;
    pool->free_cores--;
    pool->free_memory -= (int64_t)job->memory_bytes;
    pool->running++;

    child->input = file_create_in_memory();
    child->output = file_create_in_memory();
    child->log = file_create_in_memory();
    int error = child->input < 0 || child->output < 0 || child->log < 0 ? errno : 0;
    child->start = clock_seconds();
    if (!error && job->input)
        error = file_write_descriptor(child->input, job->input->bytes, job->input->size);
    if (!error)
        error = start_process(job, child);
    if (error) {
        report_error(EXIT_FAILED, job->name, "cannot start: %s", strerror(error));
        end(pool, index, JOB_FAILED);
    }
}

/* Creating a CUDA context would hold up another process's calls to the driver. */
static bool fork_is_starting(const struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        if (pool->jobs[i].state == JOB_RUNNING && pool->jobs[i].function &&
            lseek(pool->children[i].output, 0, SEEK_CUR) == 0)
            return true;
    return false;
}

static bool can_start(const struct pool *pool, const struct job *job)
{
    bool fits = pool->free_cores > 0 && (int64_t)job->memory_bytes <= pool->free_memory;
    return !pool->running || (fits && !(job->function && fork_is_starting(pool)));
}

static bool has_lost(const struct pool *pool, const struct job *job)
{
    for (const struct job *rival = pool->jobs; job->only_if_first && rival < pool->jobs + pool->count; rival++)
        if (rival->race == job->race && rival->state == JOB_FINISHED &&
            job->seconds > MAX(rival->seconds + losing_margin_seconds, job->grace_seconds))
            return true;
    return false;
}

static enum job_state collect(const struct job *job, const struct child *child, int status)
{
    if (status == 0) {
        int error = file_read_descriptor(child->output, SIZE_MAX, job->output);
        if (error)
            report_error(EXIT_FAILED, job->name, "cannot read the output: %s", strerror(error));
        return error ? JOB_FAILED : JOB_FINISHED;
    }
    struct text log = {0};
    file_read_descriptor(child->log, LOG_LIMIT, &log);
    while (log.size && log.bytes[log.size - 1] == '\n')
        log.bytes[--log.size] = '\0';
    report_error(EXIT_FAILED, job->name, "%s%s%s", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed",
                 log.size ? ": " : "", log.size ? log.bytes : "");
    text_release(&log);
    return JOB_FAILED;
}

static void check_on(struct pool *pool, size_t index)
{
    struct job *job = &pool->jobs[index];
    struct child *child = &pool->children[index];
    int status = 0;
    job->seconds = clock_seconds() - child->start;
    if (waitpid(child->process, &status, WNOHANG)) {
        end(pool, index, collect(job, child, status));
    } else if (has_lost(pool, job)) {
        kill(child->process, SIGKILL);
        process_wait(child->process);
        end(pool, index, JOB_OVERTAKEN);
    }
}

bool jobs_run(const char *activity, struct job *jobs, size_t count)
{
    struct pool pool = {.jobs = jobs, .count = count, .free_cores = usable_cores(), .free_memory = usable_memory()};
    pool.children = calloc(count + 1, sizeof *pool.children);
    if (!pool.children) {
        report_no_memory();
        return false;
    }
    /* If it were ignored, the children's statuses would be lost. */
    signal(SIGCHLD, SIG_DFL);
    progress_begin(activity, "");
    while (pool.ended < count) {
        progress_step(pool.ended + 1, count);
        for (size_t i = 0; i < count; i++) {
            if (jobs[i].state == JOB_RUNNING)
                check_on(&pool, i);
            else if (jobs[i].state == JOB_WAITING && can_start(&pool, &jobs[i]))
                start(&pool, i);
        }
        usleep(POLL_MICROSECONDS);
    }
    progress_end();
    free(pool.children);

    for (size_t i = 0; i < count; i++)
        if (jobs[i].state == JOB_FAILED)
            return false;
    return true;
}

bool job_call(const char *name, bool (*function)(const void *, int), const void *argument, void *result, size_t size)
{
    struct text output = {0};
    struct job job = {.function = function, .argument = argument, .output = &output};
    snprintf(job.name, sizeof job.name, "%s", name);
    bool done = jobs_run(name, &job, 1) && output.size == size;
    if (done)
        memcpy(result, output.bytes, size);
    text_release(&output);
    return done;
}
