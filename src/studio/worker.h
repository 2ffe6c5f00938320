/* The server's side of a child process that parses, compiles or runs. Whatever befalls it, the next request has a new
 * one. Every function may be called from any thread. */
#ifndef PTXLAB_STUDIO_WORKER_H
#define PTXLAB_STUDIO_WORKER_H

#include "base/text.h"

#include <pthread.h>
#include <sys/types.h>

struct worker {
    pthread_mutex_t turn; /* Held for a whole request. */
    pthread_mutex_t lock; /* Guards the next three. */
    pid_t process;        /* 0 for none. */
    bool busy, stopped;
    int socket, printed[2];
};

#define WORKER_INITIALIZER                                                   \
    {                                                                        \
        .turn = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* Zero it, and release each text. */
struct worker_answer {
    struct text reply;      /* After a failure, the JSON {"failure": MESSAGE}. */
    struct text printed[2]; /* Standard output and error, cut short past a limit. */
};

void worker_ask(struct worker *worker, const struct text *request, double seconds, struct worker_answer *answer);
/* Ends the request in hand, if there is one: with `gently` as Ctrl-C does, and otherwise with the process. */
void worker_stop(struct worker *worker, bool gently);
/* Ends the request in hand and the process. Later requests wait for ever. */
void worker_retire(struct worker *worker);

#endif
