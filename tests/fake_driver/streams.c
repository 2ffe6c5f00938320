/* Streams and events. Each piece of work has a host thread, which waits until nothing that must precede it is pending.
 */
#include "fake.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_PENDING = 64 };

struct stream {
    bool non_blocking;
};

struct job {
    struct job *earlier;
    uint64_t number;
    const struct stream *stream; /* Only compared, since it may have been destroyed. NULL for the default stream. */
    bool non_blocking;
    uint64_t awaited; /* A job of any stream that must also precede it, or 0. */
    void (*work)(void *data);
    void *data;
};

struct CUevent_st {
    _Atomic uint64_t job;
    _Atomic double seconds;
    atomic_int owners;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct job *latest;
static unsigned pending;
static uint64_t job_count;

/* The work that would come next in a stream. Handles 1 and 2 are CUDA's other names for default streams. */
static struct job next_in(ptxl_stream handle)
{
    const struct stream *stream = (uintptr_t)handle <= 2 ? NULL : handle;
    return (struct job){.number = UINT64_MAX, .stream = stream, .non_blocking = stream && stream->non_blocking};
}

static bool must_wait(const struct job *job)
{
    for (const struct job *other = latest; other; other = other->earlier) {
        bool by_default = (!job->stream || !other->stream) && !job->non_blocking && !other->non_blocking;
        if (other->number == job->awaited ||
            (other->number < job->number && (other->stream == job->stream || by_default)))
            return true;
    }
    return false;
}

static void wait_for_turn(const struct job *job)
{
    pthread_mutex_lock(&lock);
    while (must_wait(job))
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
}

static cuda_result query(const struct job *job)
{
    pthread_mutex_lock(&lock);
    bool busy = must_wait(job);
    pthread_mutex_unlock(&lock);
    return busy && !fake_state() ? CUDA_NOT_READY : fake_state();
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    wait_for_turn(job);
    if (job->work)
        job->work(job->data);
    free(job->data);
    pthread_mutex_lock(&lock);
    struct job **link = &latest;
    while (*link != job)
        link = &(*link)->earlier;
    *link = job->earlier;
    free(job);
    pending--;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* Gives the job's number, or 0 if it could not start. */
static uint64_t submit(struct job description)
{
    struct job *job = malloc(sizeof *job);
    if (!job) {
        free(description.data);
        return 0;
    }
    pthread_mutex_lock(&lock);
    while (pending >= MAX_PENDING)
        pthread_cond_wait(&finished, &lock);
    *job = description;
    uint64_t number = job->number = ++job_count;
    job->earlier = latest;
    latest = job;
    pending++;
    pthread_mutex_unlock(&lock);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job, job) == 0)
        pthread_detach(thread);
    else
        run_job(job);
    return number;
}

cuda_result fake_enqueue(ptxl_stream stream, void (*work)(void *data), void *data)
{
    cuda_result state = fake_state();
    if (state) {
        free(data);
        return state;
    }
    struct job job = next_in(stream);
    job.work = work;
    job.data = data;
    return submit(job) ? 0 : CUDA_OUT_OF_MEMORY;
}

cuda_result cuCtxSynchronize(void)
{
    pthread_mutex_lock(&lock);
    while (latest)
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    return fake_state();
}

cuda_result cuStreamCreate(ptxl_stream *handle, unsigned flags)
{
    if (fake_state())
        return fake_state();
    struct stream *stream = *handle = malloc(sizeof *stream);
    if (!stream)
        return CUDA_OUT_OF_MEMORY;
    stream->non_blocking = flags & CUDA_STREAM_NON_BLOCKING;
    return 0;
}

cuda_result cuStreamDestroy_v2(ptxl_stream stream)
{
    free(stream);
    return fake_state();
}

cuda_result cuStreamQuery(ptxl_stream stream)
{
    struct job job = next_in(stream);
    return query(&job);
}

cuda_result cuStreamSynchronize(ptxl_stream stream)
{
    struct job job = next_in(stream);
    wait_for_turn(&job);
    return fake_state();
}

cuda_result cuStreamIsCapturing(ptxl_stream stream, int *status)
{
    (void)stream;
    *status = 0;
    return fake_state();
}

cuda_result cuEventCreate(cuda_event *event, unsigned flags)
{
    (void)flags;
    if (fake_state())
        return fake_state();
    *event = calloc(1, sizeof **event);
    if (!*event)
        return CUDA_OUT_OF_MEMORY;
    (*event)->owners = 1;
    return 0;
}

/* An event may be destroyed while it still waits in a stream. */
static void release_event(cuda_event event)
{
    if (--event->owners == 0)
        free(event);
}

cuda_result cuEventDestroy_v2(cuda_event event)
{
    release_event(event);
    return fake_state();
}

static void stamp(void *data)
{
    cuda_event event = *(cuda_event *)data;
    event->seconds = clock_seconds();
    release_event(event);
}

cuda_result cuEventRecord(cuda_event event, ptxl_stream stream)
{
    struct job job = next_in(stream);
    job.work = stamp;
    job.data = malloc(sizeof(cuda_event));
    if (!job.data)
        return CUDA_OUT_OF_MEMORY;
    *(cuda_event *)job.data = event;
    event->owners++;
    event->job = submit(job);
    return event->job ? fake_state() : CUDA_OUT_OF_MEMORY;
}

cuda_result cuEventQuery(cuda_event event)
{
    return query(&(struct job){.awaited = event->job});
}

cuda_result cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event end)
{
    if (!start->job || !end->job)
        return FAKE_INVALID_VALUE;
    cuda_result result = cuEventQuery(start);
    result = result ? result : cuEventQuery(end);
    *milliseconds = (float)((end->seconds - start->seconds) * 1e3);
    return result;
}
