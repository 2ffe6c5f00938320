/* The resident interpreter's life and its jobs. Parking is an order like any other, so the workers first finish those
 * before it, and the next start follows in the same stream. There is no race between parking and a new job. */
#include "runtime/resident.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "channel/server.h"
#include "runtime/sized.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_THREADS = 256,
    DEFAULT_SHARED_BYTES = 16 << 10,
    DEFAULT_LOCAL_BYTES = 2 << 10,
    DEFAULT_CODE_BYTES = 16 << 20,
    MAX_THREADS = 1024,
    MAX_SIZE_BYTES = 1 << 20,
    KEEPER_NAP_NANOSECONDS = 250000,
    MOST_QUEUED = WORKER_ORDERS - 1, /* There is always room for the order to park. */
    JOB_ID_SHIFT = 16,
};
static const double default_idle_seconds = 0.005, unquestioning_seconds = 1e-4;

/* ---- Orders, under the lock ---- */

static struct resident_worker *ring_of(const ptxl_resident *resident, uint32_t worker)
{
    return (struct resident_worker *)resident->workers.host + worker;
}

static uint32_t backlog(const ptxl_resident *resident, uint32_t worker)
{
    return resident->books[worker].given - resident->books[worker].done;
}

static void give_order(ptxl_resident *resident, uint32_t worker, uint32_t job, uint64_t first_unit, uint64_t step)
{
    struct order_book *book = &resident->books[worker];
    uint32_t place = book->given++ % WORKER_ORDERS;
    book->jobs[place] = (uint16_t)job;
    mapped_release(&ring_of(resident, worker)->orders[place],
                   (uint16_t)book->given | (uint64_t)job << 16 | first_unit << 32 | step << 48);
}

static void count_order_done(ptxl_resident *resident, uint32_t job)
{
    struct job_record *record = &resident->records[job];
    if (--record->orders_left)
        return;
    version_release(resident, record->version);
    record->id = 0;
    resident->free_records[resident->free_count++] = (uint16_t)job;
}

void resident_reap(ptxl_resident *resident)
{
    for (uint32_t worker = 0; worker < resident->residence.workers; worker++) {
        struct order_book *book = &resident->books[worker];
        if (book->done == book->given)
            continue;
        uint32_t reported = mapped_acquire(&ring_of(resident, worker)->done) - book->done;
        /* A count past what was ordered is a stray write, and says nothing. */
        for (uint32_t i = reported <= backlog(resident, worker) ? reported : 0; i; i--) {
            uint32_t job = book->jobs[book->done++ % WORKER_ORDERS];
            if (job != ORDER_TO_PARK)
                count_order_done(resident, job);
        }
    }
}

static void park(ptxl_resident *resident)
{
    for (uint32_t worker = 0; resident->running && worker < resident->residence.workers; worker++)
        give_order(resident, worker, ORDER_TO_PARK, 0, 0);
    resident->running = false;
}

/* The keeper never calls the driver, so it can always end a call that waits for the workers. */
static void *keep(void *argument)
{
    ptxl_resident *resident = argument;
    double last_busy = 0;
    pthread_mutex_lock(&resident->lock);
    while (!resident->closing) {
        if (!resident->running) {
            pthread_cond_wait(&resident->woken, &resident->lock);
            continue;
        }
        resident_reap(resident);
        double now = clock_seconds();
        if (resident->had_jobs || resident->free_count < RESIDENT_JOBS)
            last_busy = now;
        resident->had_jobs = false;
        if (resident->context->gpu.holds || now - last_busy > resident->options.idle_seconds)
            park(resident);
        pthread_mutex_unlock(&resident->lock);
        nanosleep(&(struct timespec){.tv_nsec = KEEPER_NAP_NANOSECONDS}, NULL);
        pthread_mutex_lock(&resident->lock);
    }
    park(resident);
    pthread_mutex_unlock(&resident->lock);
    return NULL;
}

/* ---- Jobs ---- */

struct submission {
    struct program_version *version;
    struct engine_launch launch;
    struct shape shape;
    struct geometry geometry;
    ptxl_job id; /* 0 until it is queued. */
};

static bool has_room(const ptxl_resident *resident, uint32_t parts)
{
    uint32_t open = 0, wanted = resident->running ? parts : resident->residence.workers;
    for (uint32_t worker = 0; worker < resident->residence.workers && open < wanted; worker++)
        open += backlog(resident, worker) < MOST_QUEUED;
    return open == wanted && resident->free_count && !resident->context->gpu.holds;
}

/* The least loaded workers get a part each, and among equals the first, who are the likeliest to be awake. */
static void deal_out(ptxl_resident *resident, uint32_t job, uint32_t parts)
{
    for (uint32_t level = 0, part = 0; part < parts; level++) {
        for (uint32_t worker = 0; worker < resident->residence.workers && part < parts; worker++) {
            const struct order_book *book = &resident->books[worker];
            bool has_part = level && book->jobs[(book->given - 1) % WORKER_ORDERS] == job;
            if (backlog(resident, worker) == level && !has_part)
                give_order(resident, worker, job, part++, parts);
        }
    }
}

/* With the lock held. It leaves the id 0 if there is no room yet. */
static ptxl_status try_to_queue(ptxl_resident *resident, struct submission *submission, struct diagnostic *diagnostic)
{
    uint32_t parts = (uint32_t)MIN(submission->geometry.blocks, resident->residence.workers);
    resident_reap(resident);
    if (!has_room(resident, parts))
        return PTXL_OK;
    if (!resident->running) {
        if (residence_start(&resident->residence, resident->workers.address, resident->jobs.address, resident->stream,
                            diagnostic))
            return diagnostic->status;
        resident->running = true;
        pthread_cond_signal(&resident->woken);
    }
    uint32_t job = resident->free_records[--resident->free_count];
    const struct loaded_code *code = &submission->version->code;
    residence_describe(
        &resident->residence, code, (uint8_t *)resident->code.host + (code->address - resident->code.address),
        &submission->launch, submission->shape, submission->geometry,
        resident->jobs.address + job * sizeof(struct resident_job), (struct resident_job *)resident->jobs.host + job);
    submission->id = ++resident->submitted << JOB_ID_SHIFT | job;
    resident->records[job] = (struct job_record){submission->id, submission->version, parts};
    resident->had_jobs = true;
    deal_out(resident, job, parts);
    return PTXL_OK;
}

/* Stands between two looks of a wait. A brief one never calls the driver, which is what learns of a fault. */
static ptxl_status bide(ptxl_resident *resident, double start, double timeout_seconds, const char *unfinished,
                        struct diagnostic *diagnostic)
{
    const struct driver *driver = resident->context->gpu.driver;
    double waited = clock_seconds() - start;
    bool is_late = !(timeout_seconds < 0 || waited < timeout_seconds);
    if (waited < unquestioning_seconds && !is_late)
        return PTXL_OK;
    cuda_result result = driver->stream_query(resident->stream);
    if (result && result != CUDA_NOT_READY)
        return driver_check(driver, result, "running a job", diagnostic);
    if (is_late)
        return fail(diagnostic, PTXL_ERROR_TIMEOUT, "%s within %g seconds", unfinished, timeout_seconds);
    server_pause(start, true);
    return PTXL_OK;
}

static ptxl_status queue(ptxl_resident *resident, struct submission *submission, const ptxl_launch_options *options,
                         void **arguments, struct diagnostic *diagnostic)
{
    alignas(max_align_t) unsigned char parameters[INLINE_PARAMETER_BYTES];
    ptxl_kernel *kernel = submission->version->kernel;
    struct engine_launch *launch = &submission->launch;
    if (launch_describe(kernel, options, arguments, parameters, launch, diagnostic) ||
        residence_plan(&resident->residence, &kernel->view, &submission->version->code, launch, &submission->shape,
                       &submission->geometry, diagnostic))
        return diagnostic->status;
    double timeout = launch->timeout_seconds > 0 ? launch->timeout_seconds : PTXL_NO_TIMEOUT;
    ptxl_status status = PTXL_OK;
    for (double start = clock_seconds(); !status && !submission->id;) {
        pthread_mutex_lock(&resident->lock);
        status = try_to_queue(resident, submission, diagnostic);
        pthread_mutex_unlock(&resident->lock);
        if (!status && !submission->id)
            status = bide(resident, start, timeout, "the resident interpreter had no room for the job", diagnostic);
    }
    launch->parameters = NULL;
    return status;
}

ptxl_status ptxl_resident_submit(ptxl_resident_program *program, const ptxl_launch_options *options, void **arguments,
                                 ptxl_job *job, ptxl_error **error)
{
    if (!program)
        return error_report_null(__func__, error);
    ptxl_resident *resident = program->resident;
    pthread_mutex_lock(&resident->lock);
    struct submission submission = {.version = program->current};
    submission.version->holders++;
    pthread_mutex_unlock(&resident->lock);

    ptxl_status status;
    if (resident->context->on_gpu) {
        struct call call;
        if (!(status = call_begin(&call, resident->context)))
            status = queue(resident, &submission, options, arguments, &call.diagnostic);
        call_end(&call, status, status ? submission.version->module : NULL, error);
    } else {
        status = ptxl_launch(submission.version->kernel, options, arguments, NULL, error);
    }
    if (!submission.id) {
        pthread_mutex_lock(&resident->lock);
        version_release(resident, submission.version);
        submission.id = ++resident->submitted << JOB_ID_SHIFT;
        pthread_mutex_unlock(&resident->lock);
    }
    if (job)
        *job = submission.id;
    return status;
}

static bool has_finished(ptxl_resident *resident, ptxl_job job)
{
    pthread_mutex_lock(&resident->lock);
    resident_reap(resident);
    bool finished = job ? resident->records[job % RESIDENT_JOBS].id != job : resident->free_count == RESIDENT_JOBS;
    pthread_mutex_unlock(&resident->lock);
    return finished;
}

ptxl_status ptxl_resident_wait(ptxl_resident *resident, ptxl_job job, double timeout_seconds, ptxl_error **error)
{
    if (!resident)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_status status = call_begin(&call, resident->context);
    for (double start = clock_seconds(); !status && !has_finished(resident, job);)
        status = bide(resident, start, timeout_seconds, "the job did not finish", &call.diagnostic);
    return call_end(&call, status, NULL, error);
}

/* ---- Life ---- */

static ptxl_status choose_sizes(ptxl_resident *resident, struct diagnostic *diagnostic)
{
    ptxl_resident_options *options = &resident->options;
    uint32_t most_workers = resident->context->gpu.multiprocessors;
    if (options->threads > MAX_THREADS || MAX(options->shared_bytes, options->local_bytes) > MAX_SIZE_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT,
                    "a worker has at most %d threads, and at most 1 MiB of shared or local memory", MAX_THREADS);
    if (!(options->idle_seconds >= 0))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the idle time cannot be %g seconds", options->idle_seconds);
    options->idle_seconds = options->idle_seconds > 0 ? options->idle_seconds : default_idle_seconds;
    options->code_bytes = options->code_bytes ? options->code_bytes : DEFAULT_CODE_BYTES;
    resident->residence = (struct residence){
        .workers = options->workers ? MIN(options->workers, most_workers) : most_workers,
        .warps = (uint32_t)divide_up(options->threads ? options->threads : DEFAULT_THREADS, WARP_THREADS),
        .shared_bytes =
            (uint32_t)align_up(options->shared_bytes ? options->shared_bytes : DEFAULT_SHARED_BYTES, SLOT_BYTES),
        .local_bytes = (uint32_t)align_up(options->local_bytes ? options->local_bytes : DEFAULT_LOCAL_BYTES, 256),
    };
    return PTXL_OK;
}

static ptxl_status settle(ptxl_resident *resident, struct diagnostic *diagnostic)
{
    ptxl_context *context = resident->context;
    const struct driver *driver = context->gpu.driver;
    struct residence *residence = &resident->residence;
    if (!(resident->books = calloc(residence->workers, sizeof *resident->books)))
        return fail_memory(diagnostic);
    uint64_t scratch;
    if (residence_open(residence, context->engine_state, diagnostic) ||
        mapping_create(context, resident->options.code_bytes, &resident->code, diagnostic) ||
        mapping_create(context, RESIDENT_JOBS * sizeof(struct resident_job), &resident->jobs, diagnostic) ||
        mapping_create(context, residence->workers * sizeof(struct resident_worker), &resident->workers, diagnostic) ||
        driver_check(driver, driver->stream_create(&resident->stream, CUDA_STREAM_NON_BLOCKING), "making a stream",
                     diagnostic) ||
        memory_allocate(context, residence_scratch_bytes(residence), &scratch, diagnostic))
        return diagnostic->status;
    residence->scratch = scratch;
    int result = server_start_thread(&resident->keeper, keep, resident);
    resident->has_keeper = result == 0;
    return result ? fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot start a thread: %s", strerror(result)) : PTXL_OK;
}

static ptxl_status create(ptxl_context *context, const ptxl_resident_options *options, ptxl_resident **created,
                          struct diagnostic *diagnostic)
{
    ptxl_resident *resident = *created = calloc(1, sizeof *resident);
    if (!resident)
        return fail_memory(diagnostic);
    resident->context = context;
    pthread_mutex_init(&resident->lock, NULL);
    pthread_cond_init(&resident->woken, NULL);
    for (; resident->free_count < RESIDENT_JOBS; resident->free_count++)
        resident->free_records[resident->free_count] = (uint16_t)(RESIDENT_JOBS - 1 - resident->free_count);
    if (options_copy(&resident->options, sizeof resident->options, options, diagnostic) ||
        choose_sizes(resident, diagnostic))
        return diagnostic->status;
    return context->on_gpu ? settle(resident, diagnostic) : PTXL_OK;
}

ptxl_status ptxl_resident_create(ptxl_context *context, const ptxl_resident_options *options, ptxl_resident **resident,
                                 ptxl_error **error)
{
    if (!context || !resident)
        return error_report_null(__func__, error);
    *resident = NULL;
    struct call call;
    ptxl_status status = call_begin(&call, context);
    if (!status && (status = create(context, options, resident, &call.diagnostic))) {
        ptxl_resident_free(*resident);
        *resident = NULL;
    }
    return call_end(&call, status, NULL, error);
}

static void stop(ptxl_resident *resident)
{
    pthread_mutex_lock(&resident->lock);
    resident->closing = true;
    pthread_cond_signal(&resident->woken);
    pthread_mutex_unlock(&resident->lock);
    pthread_join(resident->keeper, NULL);
    resident->context->gpu.driver->stream_synchronize(resident->stream);
    /* After a fault some jobs never report. */
    for (uint32_t job = 0; job < RESIDENT_JOBS; job++)
        if (resident->records[job].id)
            version_release(resident, resident->records[job].version);
}

void ptxl_resident_free(ptxl_resident *resident)
{
    if (!resident)
        return;
    ptxl_context *context = resident->context;
    struct call call;
    call_begin(&call, context);
    if (resident->has_keeper)
        stop(resident);
    if (resident->stream)
        context->gpu.driver->stream_destroy(resident->stream);
    call_end(&call, PTXL_OK, NULL, NULL);
    versions_sweep(resident, true);
    mapping_release(context, resident->code, resident->residence.scratch);
    mapping_release(context, resident->jobs, 0);
    mapping_release(context, resident->workers, 0);
    pthread_cond_destroy(&resident->woken);
    pthread_mutex_destroy(&resident->lock);
    free(resident->extents.items);
    free(resident->books);
    free(resident);
}

void ptxl_resident_pause(ptxl_resident *resident)
{
    gpu_hold_residents(&resident->context->gpu);
}

void ptxl_resident_resume(ptxl_resident *resident)
{
    gpu_release_residents(&resident->context->gpu);
}
