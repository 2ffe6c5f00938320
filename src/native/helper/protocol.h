/* How the library, the helper program and a compiler talk. They pass descriptors of files in memory, so that no end,
 * however sudden, leaves a temporary file behind. The modes carry a number so that a helper of another version refuses
 * what it would misread. */
#ifndef PTXLAB_NATIVE_HELPER_PROTOCOL_H
#define PTXLAB_NATIVE_HELPER_PROTOCOL_H

#include "base/text.h"

enum helper_file {
    HELPER_PTX,
    HELPER_OUTPUT, /* The log. */
    HELPER_ERRORS, /* The same log. */
    HELPER_CUBIN,
    /* A socket, which the supervisor alone has. It sends one byte if there is a cubin, and closes. The library shuts
     * its own end for writing when it begins to wait. */
    HELPER_CONTROL,
};
#define HELPER_PTX_PATH "/proc/self/fd/0"
#define HELPER_CUBIN_PATH "/proc/self/fd/3"

/* ptxlab-compile link1 GPU MAX_REGISTERS: compiles with the driver's linker. */
#define HELPER_LINK "link1"
/* ptxlab-compile supervise1 CACHE_DIRECTORY CACHE_LIMIT KEY tied|free COMPILER...: returns at once, leaving a process
 * that runs the compiler and stores its cubin. A tied one stops when the other end of the socket closes. */
#define HELPER_SUPERVISE "supervise1"

/* Whether a compiler that ended with `wait_status` left a cubin in the file. If not, the log is told why, and
 * cubin->failed is set if memory ran out. */
bool helper_collect_cubin(int wait_status, int cubin_file, int log_file, struct text *cubin);

#endif
