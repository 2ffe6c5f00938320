#include "channel/server.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LOOKS_BETWEEN_PAUSES = 64, DOORBELLS_AT_ONCE = 32, EXPECTED_AHEAD = 3 };
static const double spin_seconds = 2e-3, yield_seconds = 1e-4, longest_sleep_seconds = 1e-3;

struct server_thread {
    struct server *server;
    unsigned first, end; /* Its doorbells. */
    pthread_t thread;
    bool started;
};

void server_pause(double start, bool shares_cores)
{
    double waited = clock_seconds() - start;
    if (waited > (shares_cores ? yield_seconds : spin_seconds))
        nanosleep(&(struct timespec){.tv_nsec = (long)(MIN(waited / 16, longest_sleep_seconds) * 1e9)}, NULL);
    else if (shares_cores)
        sched_yield();
}

/* Several doorbells are read before any is served, so that their cache misses overlap. */
static bool serve_some(const struct server *server, unsigned first, unsigned end, uint16_t *served)
{
    const struct ptxl_doorbell *doorbells = server->doorbells;
    unsigned differences = 0;
    for (unsigned i = first; i < end; i++)
        differences |= (uint16_t)__atomic_load_n(&doorbells[i].request, __ATOMIC_RELAXED) ^ served[i];
    if (!differences)
        return false;
    unsigned rung[DOORBELLS_AT_ONCE] = {0}, count = 0;
    ptxl_u64 requests[DOORBELLS_AT_ONCE] = {0};
    for (unsigned i = first; i < end; i++) {
        rung[count] = i;
        requests[count] = mapped_acquire(&doorbells[i].request);
        count += (uint16_t)requests[count] != served[i];
    }
    bool any = false;
    for (unsigned i = 0, expected = 0; i < count && !server->stopping; i++) {
        for (; server->expect && expected < MIN(i + EXPECTED_AHEAD + 1, count); expected++)
            server->expect(server->user, rung[expected], requests[expected]);
        if (server->serve(server->user, rung[i], requests[i])) {
            served[rung[i]] = (uint16_t)requests[i];
            any = true;
        }
    }
    return any;
}

static bool serve_round(const struct server_thread *thread, uint16_t *served)
{
    bool any = false;
    for (unsigned first = thread->first; first < thread->end; first += DOORBELLS_AT_ONCE)
        any |= serve_some(thread->server, first, MIN(first + DOORBELLS_AT_ONCE, thread->end), served);
    return any;
}

static void *watch(void *argument)
{
    const struct server_thread *thread = argument;
    const struct server *server = thread->server;
    uint16_t served[SERVER_MAX_DOORBELLS] = {0};
    double idle_since = 0;
    for (unsigned looks = 0; !server->stopping;) {
        if (serve_round(thread, served)) {
            idle_since = looks = 0;
        } else if (idle_since > 0) {
            server_pause(idle_since, server->shares_cores);
        } else if (server->shares_cores || ++looks == LOOKS_BETWEEN_PAUSES) {
            idle_since = clock_seconds();
        }
    }
    return NULL;
}

int server_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

ptxl_status server_start(struct server *server, struct diagnostic *diagnostic)
{
    unsigned count = server->thread_count = MIN(server->thread_count, server->doorbell_count);
    server->threads = calloc(count, sizeof *server->threads);
    if (!server->threads)
        return fail_memory(diagnostic);
    for (unsigned i = 0; i < count; i++) {
        server->threads[i] = (struct server_thread){.server = server,
                                                    .first = i * server->doorbell_count / count,
                                                    .end = (i + 1) * server->doorbell_count / count};
        int result = server_start_thread(&server->threads[i].thread, watch, &server->threads[i]);
        server->threads[i].started = result == 0;
        if (result)
            return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot start a thread: %s", strerror(result));
    }
    return PTXL_OK;
}

void server_stop(struct server *server)
{
    server->stopping = true;
    for (unsigned i = 0; server->threads && i < server->thread_count; i++)
        if (server->threads[i].started)
            pthread_join(server->threads[i].thread, NULL);
    free(server->threads);
    server->threads = NULL;
}
