/* ptxlab: talk to a kernel while it runs. This is the host's side; channel.cuh is the kernel's, and docs/channel.md
 * says what is guaranteed. The conventions are those of ptxlab.h. */
#ifndef PTXLAB_CHANNEL_H
#define PTXLAB_CHANNEL_H

#include "ptxlab/protocol.h"
#include "ptxlab/ptxlab.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_channel ptxl_channel;

/* Callbacks and host functions run on the channel's own threads while a kernel waits for them. They may send and
 * cancel, but must not call anything that waits for the GPU. */
typedef struct ptxl_channel_options {
    size_t size;
    unsigned slots;         /* Requests in flight at once, up to 4,096. Default: 256. */
    unsigned threads;       /* That serve them, up to 64. Default: 1. */
    double timeout_seconds; /* Of a kernel's wait that names none. Default: 10. */
    /* Each receives one thread's ptxl_printf or ptxl_progress at a time, and never two at once. */
    void (*print)(void *user, const char *text, size_t size);
    void (*progress)(void *user, uint64_t done, uint64_t total);
    void *user;
} ptxl_channel_options;

/* Create it before the kernel starts. Any number of kernels may use it, one after another or at once. */
PTXL_API ptxl_status ptxl_channel_create(ptxl_context *context, const ptxl_channel_options *options,
                                         ptxl_channel **channel, ptxl_error **error);
/* Cancels, and on a GPU waits for running kernels. Its paged spaces must have been freed. Accepts NULL. */
PTXL_API void ptxl_channel_free(ptxl_channel *channel);

/* What a kernel takes as its argument. */
PTXL_API ptxl_link *ptxl_channel_link(const ptxl_channel *channel);

/* Serves the `count` threads of a warp that called together, from 1 to 32. Both arrays have that many elements of the
 * registered sizes, and the results start as zeros. Return 0, or anything else to fail all those calls. */
typedef int ptxl_host_function(void *user, const void *arguments, void *results, unsigned count);

/* Gives a number below PTXL_MAX_FUNCTIONS its function, once. Kernels may be running. */
PTXL_API ptxl_status ptxl_channel_register(ptxl_channel *channel, unsigned number, ptxl_host_function *function,
                                           size_t argument_bytes, size_t result_bytes, void *user, ptxl_error **error);

/* Queues a message for ptxl_receive. While 64 are unread it waits; after `timeout_seconds`, which may be 0, it gives
 * PTXL_ERROR_TIMEOUT and has sent nothing. */
PTXL_API ptxl_status ptxl_channel_send(ptxl_channel *channel, const void *message, size_t size, double timeout_seconds,
                                       ptxl_error **error);
/* Once the queue is empty, ptxl_receive gives PTXL_CLOSED. */
PTXL_API void ptxl_channel_close(ptxl_channel *channel);

/* Ends every wait, now and from now on, with PTXL_CANCELLED. A signal handler may call this. */
PTXL_API void ptxl_channel_cancel(ptxl_channel *channel);

/* Reports the first failure on either side, its paged spaces' included, or else a cancellation. */
PTXL_API ptxl_status ptxl_channel_check(ptxl_channel *channel, ptxl_error **error);
/* Forgets failures, a cancellation, a close, unread messages and unspent tickets. No kernel may be using it. */
PTXL_API ptxl_status ptxl_channel_reset(ptxl_channel *channel, ptxl_error **error);

#ifdef __cplusplus
}
#endif
#endif
