/* The host's side of a channel, given its mapped memory. All that the GPU wrote there is untrusted: each word is read
 * once, and checked before it is used. */
#ifndef PTXLAB_CHANNEL_CHANNEL_H
#define PTXLAB_CHANNEL_CHANNEL_H

#include "channel/server.h"
#include "ptxlab/channel.h"

#include <pthread.h>

struct host_function {
    _Atomic(ptxl_host_function *) run; /* Set last. */
    void *user;
    uint32_t argument_bytes;
    uint32_t result_bytes;
};

struct channel {
    ptxl_channel_options options;
    struct ptxl_board *board;
    struct ptxl_slot *slots;
    struct server server;
    struct host_function functions[PTXL_FUNCTION_PROGRESS + 1];

    pthread_mutex_t callback_lock; /* Keeps prints and progress reports apart. */
    pthread_mutex_t lock;          /* Guards what follows, and the setting of functions. */
    uint32_t sent;
    struct diagnostic failure;
};

/* Where the parts lie in the mapped memory, which begins with the board. */
struct channel_layout {
    size_t doorbells;
    size_t slots;
    size_t bytes;
};

/* Checks the options and fills in their defaults. */
ptxl_status channel_plan(ptxl_channel_options *options, struct channel_layout *layout, struct diagnostic *diagnostic);

/* For a zeroed channel whose options are set. Close it even if it never starts. */
void channel_open(struct channel *channel);
/* `mapped` is zeroed. */
ptxl_status channel_start(struct channel *channel, void *mapped, struct channel_layout layout, bool on_gpu,
                          struct diagnostic *diagnostic);
void channel_close(struct channel *channel);

/* Of the link and the claims that follow it. */
size_t channel_link_bytes(const struct channel *channel);
/* Empties the queue of messages and forgets all failures. Fills in those bytes as the GPU must now have them. */
void channel_restart(struct channel *channel, uint64_t mapped_address, struct channel_layout layout,
                     struct ptxl_link *link);

ptxl_status channel_register(struct channel *channel, unsigned number, ptxl_host_function *run, size_t argument_bytes,
                             size_t result_bytes, void *user, struct diagnostic *diagnostic);

/* PTXL_ERROR_TIMEOUT, with nothing in the diagnostic, while the queue is full. */
ptxl_status channel_try_send(struct channel *channel, const void *message, size_t size, struct diagnostic *diagnostic);
void channel_end_messages(struct channel *channel);

/* Keeps the first. */
void channel_note_failure(struct channel *channel, const struct diagnostic *failure);
ptxl_status channel_check(struct channel *channel, struct diagnostic *diagnostic);

/* From seconds, negative for never, to a kernel's timeout. */
ptxl_u64 channel_nanoseconds(double seconds);

/* ---- calls.c: the server's functions. `user` is the channel ---- */

bool calls_serve(void *user, unsigned number, ptxl_u64 word);
void calls_expect(void *user, unsigned number, ptxl_u64 word);
int calls_report_progress(void *user, const void *arguments, void *results, unsigned count);

#endif
