/* A context: the device, its engines, and what is known of the work queued on it.
 *
 * Locks are taken in this order: a kernel's, the context's watch_lock, a module's, the context's lock. Whoever holds
 * watch_lock may only try a kernel's. */
#ifndef PTXLAB_RUNTIME_CONTEXT_H
#define PTXLAB_RUNTIME_CONTEXT_H

#include "base/array.h"
#include "machine/memory.h"
#include "native/tools.h"
#include "runtime/background.h"
#include "runtime/error.h"

/* Our latest launch in one stream. The event stays valid after the caller destroys the stream. */
struct stream_mark {
    ptxl_stream stream;
    cuda_event done;
    const ptxl_module *suspect; /* Whose kernels ran there since it was last seen to finish well; NULL for none. */
    bool several_suspects;
};

struct registration {
    uint64_t address;
    void *host;
};

struct ptxl_context {
    ptxl_context_options options;
    struct toolchain toolchain;
    bool on_gpu;
    struct gpu gpu;
    struct machine_memory *memory; /* On the CPU. */
    /* The engine that needs no compiler: cpu, or interp on a GPU. */
    const struct engine *engine;
    void *engine_state;
    struct diagnostic shortfall; /* Why there is no GPU. */

    pthread_mutex_t lock;
    ARRAY(struct stream_mark) marks;
    const ptxl_module *unmarked_suspect; /* Its kernel faulted so soon that no event could be made to mark it. */
    ARRAY(struct registration) registrations;
    bool timed_out;

    pthread_mutex_t watch_lock;
    ptxl_kernel *watched; /* Kernels with a timed launch in flight, linked through their tiering. */

    struct background background;
    atomic_uint unused_head_starts; /* Since a kernel last moved from interp to quick. */
    atomic_bool probe_offered;
    struct background_task probe; /* Asks ptxas for its version. */
};

/* One call of the public API, during which the GPU's context is current. */
struct call {
    ptxl_context *context;
    bool pushed;
    struct diagnostic diagnostic;
};

ptxl_status call_begin(struct call *call, ptxl_context *context);
/* Needed even if call_begin failed. Reports a failure, placed in `module` unless that is NULL, and returns `status`. */
ptxl_status call_end(struct call *call, ptxl_status status, const ptxl_module *module, ptxl_error **error);

/* ---- memory.c: the same on either device ---- */

ptxl_status memory_allocate(ptxl_context *context, size_t size, uint64_t *address, struct diagnostic *diagnostic);
void memory_free(ptxl_context *context, uint64_t address);
ptxl_status memory_write(ptxl_context *context, uint64_t address, const void *source, size_t size, ptxl_stream stream,
                         struct diagnostic *diagnostic);
ptxl_status memory_read(ptxl_context *context, void *destination, uint64_t address, size_t size, ptxl_stream stream,
                        struct diagnostic *diagnostic);

/* ---- streams.c ---- */

void streams_note_launch(ptxl_context *context, ptxl_stream stream, const ptxl_module *module);
/* Waits for the stream, keeping an eye on the kernels being timed. A timeout of 0 means none. No lock may be held. */
ptxl_status streams_wait(ptxl_context *context, ptxl_stream stream, double timeout_seconds,
                         struct diagnostic *diagnostic);
/* Whether all our launches finish within `seconds`. */
bool streams_drain(ptxl_context *context, double seconds);
/* Whether a kernel that timed out may still be running, so that freeing GPU memory or code would wait for ever. */
bool streams_are_stuck(ptxl_context *context);
/* Reports a GPU fault, at its line if the interpreter recorded one and only one module can have caused it. */
ptxl_status streams_report_fault(ptxl_context *context, struct diagnostic *diagnostic, ptxl_error **error);
void streams_forget_module(ptxl_context *context, const ptxl_module *module);
void streams_release(ptxl_context *context);

#endif
