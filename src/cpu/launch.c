/* A launch, spread over the host's threads. */
#include "base/clock.h"
#include "base/numbers.h"
#include "cpu/state.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

ptxl_status cpu_launch_start(struct cpu_launch *launch, const struct cpu_program *program,
                             const struct engine_launch *shape, struct diagnostic *diagnostic)
{
    const struct engine_kernel *kernel = &program->kernel;
    *launch = (struct cpu_launch){
        .program = program,
        .shape = *shape,
        .parameter_bytes = kernel->module->functions.items[kernel->function].parameter_bytes,
        .block_threads = shape->block[0] * shape->block[1] * shape->block[2],
        .shared_bytes = kernel->layout->shared_bytes + shape->shared_bytes,
        .block_count = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2],
        .id = ++program->device->launches,
        .deadline = shape->timeout_seconds > 0 ? clock_seconds() + shape->timeout_seconds : 0,
        .worker_count = 1,
    };
    /* A copy is aligned for any access, and stays put while a launch is stepped. */
    launch->parameters = malloc(launch->parameter_bytes + 1);
    if (!launch->parameters)
        return fail_memory(diagnostic);
    if (launch->parameter_bytes)
        memcpy(launch->parameters, shape->parameters, launch->parameter_bytes);
    return PTXL_OK;
}

void cpu_launch_release(struct cpu_launch *launch)
{
    free(launch->parameters);
}

struct host_thread {
    struct cpu_worker worker;
    pthread_t thread;
    bool started;
};

static void *work(void *user)
{
    /* The caller may have changed the rounding mode, or had subnormals flushed by some library. */
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    struct machine_group group;
    for (struct cpu_warp *warp; (warp = cpu_worker_select(user, &group));)
        cpu_worker_run(warp, group, false);
    fesetenv(&environment);
    return NULL;
}

/* A fault explains a timeout, and the lowest block's is the one most likely to recur. */
static bool explains_better(const struct cpu_worker *worker, const struct cpu_worker *other)
{
    bool timed_out = worker->diagnostic.status == PTXL_ERROR_TIMEOUT;
    if (timed_out != (other->diagnostic.status == PTXL_ERROR_TIMEOUT))
        return !timed_out;
    return worker->failed_block < other->failed_block;
}

ptxl_status cpu_launch_run(struct cpu_launch *launch, struct diagnostic *diagnostic)
{
    unsigned count = launch->worker_count = (unsigned)MIN(launch->program->device->host_threads, launch->block_count);
    struct host_thread *threads = calloc(count, sizeof *threads);
    if (!threads)
        return fail_memory(diagnostic);
    for (unsigned i = 0; i < count; i++) {
        threads[i].worker = (struct cpu_worker){.launch = launch, .index = i};
        /* The others take the blocks of a thread that the system refuses. */
        threads[i].started = i > 0 && pthread_create(&threads[i].thread, NULL, work, &threads[i].worker) == 0;
    }
    work(&threads[0].worker);

    const struct cpu_worker *failed = NULL;
    for (unsigned i = 0; i < count; i++) {
        struct cpu_worker *worker = &threads[i].worker;
        if (threads[i].started)
            pthread_join(threads[i].thread, NULL);
        if (worker->diagnostic.status != PTXL_OK && (!failed || explains_better(worker, failed)))
            failed = worker;
        cpu_worker_release(worker);
    }
    if (failed)
        *diagnostic = failed->diagnostic;
    free(threads);
    return failed ? diagnostic->status : PTXL_OK;
}
