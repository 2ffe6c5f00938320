/* The simulated GPU as a whole, and the functions that its driver supplies to every kernel. */
#ifndef PTXLAB_MACHINE_DEVICE_H
#define PTXLAB_MACHINE_DEVICE_H

#include "machine/memory.h"
#include "machine/print.h"

#include <pthread.h>

/* Receives what kernels print, one printf at a time and never from two threads at once. */
typedef void machine_output_function(void *user, const char *text, size_t size);

struct machine_device {
    struct machine_memory *memory;
    machine_output_function *output; /* May be NULL. */
    void *user;
    unsigned host_threads;
    pthread_mutex_t output_lock;
    _Atomic uint64_t launches;
};

void machine_device_start(struct machine_device *device, struct machine_memory *memory, machine_output_function *output,
                          void *user);

enum machine_service {
    MACHINE_SERVICE_NONE,
    MACHINE_SERVICE_VPRINTF,
    MACHINE_SERVICE_ASSERT,
    MACHINE_SERVICE_MALLOC,
    MACHINE_SERVICE_FREE,
    MACHINE_SERVICE_COUNT
};

enum { MACHINE_MAX_SERVICE_ARGUMENTS = 5 };

enum machine_service machine_service_find(const char *name);

/* Serves one thread. A failure has no place. A fault that `reader` has reported is not a failure here. */
ptxl_status machine_serve(struct machine_device *device, enum machine_service service, struct machine_reader reader,
                          const uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS], uint64_t *result,
                          struct diagnostic *diagnostic);

#endif
