/* Threads that watch doorbells. Each doorbell belongs to one thread, so they share nothing. They never call the driver,
 * so nothing that waits for a kernel can hold them up. */
#ifndef PTXLAB_CHANNEL_SERVER_H
#define PTXLAB_CHANNEL_SERVER_H

#include "base/diagnostic.h"
#include "channel/mapped.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { SERVER_MAX_DOORBELLS = 4096, SERVER_MAX_THREADS = 64 };

struct server {
    const struct ptxl_doorbell *doorbells;
    unsigned doorbell_count;
    unsigned thread_count;
    bool shares_cores; /* The kernel runs on the CPU, where spinning would only slow it. */
    /* `request` is the GPU's, and so may hold anything. `expect`, unless NULL, hears of it a little earlier.
     * Serving gives false to be asked again later. */
    bool (*serve)(void *user, unsigned doorbell, ptxl_u64 request);
    void (*expect)(void *user, unsigned doorbell, ptxl_u64 request);
    void *user;

    struct server_thread *threads;
    atomic_bool stopping;
};

/* For a server whose fields down to `user` are set. Stop it even after a failure. */
ptxl_status server_start(struct server *server, struct diagnostic *diagnostic);
/* Waits for the requests that are being served. */
void server_stop(struct server *server);

/* As pthread_create, but signals are left to the program's own threads. */
int server_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Stands between two looks of a wait that began at `start`. It spins at first, and then sleeps a little longer each
 * time, up to a millisecond. */
void server_pause(double start, bool shares_cores);

#endif
