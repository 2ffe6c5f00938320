/* Between the server and a worker, which is this program started again with STUDIO_WORKER_OPTION. Each message is a
 * frame and then its bytes: a line of JSON, and after that the source, a listing or the outputs as they are. */
#ifndef PTXLAB_STUDIO_PROTOCOL_H
#define PTXLAB_STUDIO_PROTOCOL_H

#include <stdint.h>

#define STUDIO_WORKER_OPTION "--worker"

/* The worker's socket. Its standard output and error are pipes, which catch what kernels and commands print. */
enum { STUDIO_WORKER_SOCKET = 3 };

struct frame {
    uint64_t size;
    uint64_t retires; /* The worker cannot go on, as after a fault on the GPU. */
};

#endif
