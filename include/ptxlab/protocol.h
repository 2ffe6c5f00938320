/* ptxlab: what a running kernel and the host agree on: outcomes, limits and handles. NVRTC reads this file, so it
 * includes nothing. */
#ifndef PTXLAB_PROTOCOL_H
#define PTXLAB_PROTOCOL_H

/* How an operation ended, as the kernel sees it. */
typedef enum ptxl_outcome {
    PTXL_DONE = 0,
    PTXL_PENDING = 1, /* It would have to wait, and its timeout is 0. */
    PTXL_TIMED_OUT = 2,
    PTXL_CANCELLED = 3,
    PTXL_CLOSED = 4, /* The host will send no more messages. */
    PTXL_TOO_LARGE = 5,
    PTXL_BAD_REQUEST = 6, /* No such function or ticket, other sizes than were registered, or a foreign handle. */
    PTXL_HOST_FAILED = 7, /* The host function said so. */
    PTXL_IO_ERROR = 8,
    PTXL_OUT_OF_RANGE = 9,
    PTXL_READ_ONLY = 10,
    PTXL_CACHE_FULL = 11, /* Time ran out while every frame that it tried was pinned, or the page has 2^23 pins. */
} ptxl_outcome;

enum {
    PTXL_LANES = 32,
    PTXL_MAX_FUNCTIONS = 256,
    PTXL_MAX_PAYLOAD_BYTES = 256, /* One thread's argument, and its result. */
    PTXL_MAX_MESSAGE_BYTES = 1024,
    PTXL_MAX_PRINT_ARGUMENT_BYTES = 256,
    PTXL_MAX_PRINT_TEXT_BYTES = 1792, /* A format and its strings, each with its NUL and rounded up to 8 bytes. */
    PTXL_MIN_PAGE_BYTES = 512,
    PTXL_MAX_PAGE_BYTES = 64 << 20,
};

/* A kernel's handles. They point into GPU memory. */
typedef struct ptxl_link ptxl_link;
typedef struct ptxl_space ptxl_space;

typedef unsigned ptxl_u32;
typedef unsigned long long ptxl_u64;

#endif
