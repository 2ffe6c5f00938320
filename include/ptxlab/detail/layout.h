/* ptxlab: the memory that the library and the device headers share, which docs/channel.md explains. It is no part of
 * the API. A kernel that was built with another layout finds its handles foreign. */
#ifndef PTXLAB_DETAIL_LAYOUT_H
#define PTXLAB_DETAIL_LAYOUT_H

#include "../protocol.h"

/* ---- The channel ---- */

enum {
    /* Each handle begins with one of these, which change with the layout. */
    PTXL_LINK_VERSION = 0x4c580001,
    PTXL_SPACE_VERSION = 0x53580001,

    PTXL_LETTERS = 64,
    PTXL_PRINT_RECORD_BYTES = PTXL_MAX_PRINT_ARGUMENT_BYTES + PTXL_MAX_PRINT_TEXT_BYTES,
    PTXL_FUNCTION_PRINT = PTXL_MAX_FUNCTIONS,
    PTXL_FUNCTION_PROGRESS,
};

/* A request is one word. Its low bits count the slot's requests, and the host serves it when they change. */
enum {
    PTXL_SEQUENCE_MASK = 0xffff,
    PTXL_REQUEST_FUNCTION_SHIFT = 16,
    PTXL_REQUEST_LANES_SHIFT = 32,
    PTXL_REQUEST_LANES_MASK = 0x3f,
    PTXL_REQUEST_EXPRESS_SHIFT = 39,
    PTXL_REQUEST_ARGUMENT_SHIFT = 40,
    PTXL_REQUEST_RESULT_SHIFT = 52,
    PTXL_REQUEST_SIZE_MASK = 0xfff,
};

/* An answer is one word too: the request's sequence, then an outcome. An express request needs no fence and no second
 * trip, since its payloads travel 32 bits at a time in words that are stamped like that. At each multiple of
 * PTXL_RESTAMP_EVERY both sides stamp all those words afresh, so that the sequence never comes round to an old one. */
enum {
    PTXL_ANSWER_OUTCOME_SHIFT = 16,
    PTXL_STAMPED_DATA_SHIFT = 32,
    PTXL_EXPRESS_BYTES = 8,
    PTXL_RESTAMP_EVERY = (PTXL_SEQUENCE_MASK + 1) / 2,
};

/* In mapped memory, a cache line that only the GPU writes. */
struct ptxl_doorbell {
    ptxl_u64 request;
    ptxl_u64 page;
    ptxl_u64 padding[6];
};

/* In mapped memory. In `arguments` and `results`, word w of the thread with rank r among n is at [w * n + r]. */
struct ptxl_slot {
    /* The GPU writes these two, and the host the rest. */
    ptxl_u64 express[PTXL_LANES][2];
    ptxl_u64 arguments[PTXL_LANES * PTXL_PRINT_RECORD_BYTES / 8];
    ptxl_u64 answers[PTXL_LANES][2]; /* Only the first word, unless the request is express. It is written last. */
    ptxl_u64 results[PTXL_LANES * PTXL_MAX_PAYLOAD_BYTES / 8];
    ptxl_u64 padding[16]; /* Keeps slots out of each other's cache sets. */
};

/* In mapped memory. Message n lies in letter n % PTXL_LETTERS. */
struct ptxl_letter {
    ptxl_u32 taken; /* The GPU writes n + 1 here when it has read message n. */
    ptxl_u32 padding[15];
    ptxl_u32 sent; /* The host writes n + 1 here when message n is complete. */
    ptxl_u32 size;
    ptxl_u32 more_padding[14];
    ptxl_u64 words[PTXL_MAX_MESSAGE_BYTES / 8];
};

/* What went wrong in a kernel, where the host would not otherwise hear of it. */
enum ptxl_trouble {
    PTXL_TROUBLE_NO_SLOT = 1,
    PTXL_TROUBLE_NO_ANSWER,
    PTXL_TROUBLE_NO_TRANSFER,
    PTXL_TROUBLE_LONG_PRINT,
    PTXL_TROUBLE_LARGE_PAYLOAD,
    PTXL_TROUBLE_SMALL_BUFFER,
    PTXL_TROUBLE_FOREIGN_HANDLE,
    PTXL_TROUBLE_SPENT_TICKET,
    PTXL_TROUBLE_HIGH_FUNCTION,
    PTXL_TROUBLE_OUT_OF_RANGE,
    PTXL_TROUBLE_READ_ONLY,
    PTXL_TROUBLE_CACHE_FULL,
    PTXL_TROUBLE_CROWDED_PAGE,
    PTXL_TROUBLE_FAILED_PAGE, /* The host knew of it, but may have been reset since. */
};

/* In mapped memory. */
struct ptxl_board {
    ptxl_u32 cancelled; /* The host writes these two. */
    ptxl_u32 closed;
    ptxl_u32 padding[14];
    ptxl_u32 trouble; /* The GPU writes the first ptxl_trouble. */
    ptxl_u32 more_padding[15];
    struct ptxl_letter letters[PTXL_LETTERS];
};

/* A claim's state. Its holders set a counter to BUSY + (32 - their number) * LEAVER. Each adds LEAVER as it goes, so
 * the last one's carry clears BUSY and advances the count of requests, with no need to know that it was last. */
enum {
    PTXL_CLAIM_ABANDONED = 1, /* A holder left before its answer came, so the host may still be using the slot. */
    PTXL_CLAIM_WANTED = 2,    /* Someone else tried for it while it was last held. */
    PTXL_CLAIM_LEAVER = 4,
    PTXL_CLAIM_BUSY = PTXL_LANES * PTXL_CLAIM_LEAVER,
    PTXL_CLAIM_REQUESTS_SHIFT = 8,
};

/* In GPU memory, where the threads settle among themselves who may write a slot. */
struct ptxl_claim {
    ptxl_u32 state;
    ptxl_u32 padding[7];
};

/* In GPU memory, followed by a claim for each slot. */
struct ptxl_link {
    ptxl_u32 version;
    ptxl_u32 slot_count;
    ptxl_u64 timeout; /* In nanoseconds. */
    struct ptxl_board *board;
    struct ptxl_doorbell *doorbells;
    struct ptxl_slot *slots;
    ptxl_u64 padding[11];

    /* The GPU writes the rest. */
    ptxl_u64 last_look; /* When a thread last read the board's `cancelled`, */
    ptxl_u32 cancelled; /* and what it saw. */
    ptxl_u32 trouble;
    ptxl_u32 received;
    ptxl_u32 more_padding[27];
};

/* ---- Paging ---- */

/* What a transfer's request holds in place of a function. */
enum { PTXL_TRANSFER_READ, PTXL_TRANSFER_READ_AHEAD, PTXL_TRANSFER_WRITE, PTXL_TRANSFER_SYNC };

/* A frame's state. It is evicted only while it has no pins and none of the flags from DIRTY on. */
enum {
    PTXL_FRAME_PINS = (1 << 24) - 1,
    PTXL_FRAME_CROWDED = 1 << 23, /* The top bit of that count. More pins are refused, so that it cannot overflow. */
    PTXL_FRAME_READY = 1 << 24,
    PTXL_FRAME_FAILED = 1 << 25,
    PTXL_FRAME_USED = 1 << 26, /* Since the clock's hand last came by. */
    PTXL_FRAME_DIRTY = 1 << 27,
    PTXL_FRAME_LOADING = 1 << 28,
    PTXL_FRAME_WRITING = 1 << 29,
    PTXL_FRAME_EVICTING = 1 << 30,
};

/* In GPU memory. Pages and frames are named by their number plus 1, so that zeroed memory is an empty cache. */
struct ptxl_frame {
    ptxl_u64 page;
    ptxl_u32 next; /* In its bucket. */
    ptxl_u32 state;
    ptxl_u32 transfer; /* The latest that it was given. */
    ptxl_u32 padding[3];
};

enum { PTXL_TRANSFER_FREE, PTXL_TRANSFER_HELD, PTXL_TRANSFER_POSTED };

/* In GPU memory. Whoever holds it may use its doorbell, its answer and its page of staging memory. */
struct ptxl_transfer {
    ptxl_u32 state;
    ptxl_u32 request;
    ptxl_u32 frame;
    ptxl_u32 padding[5];
};

/* In mapped memory, a cache line that only the host writes. */
struct ptxl_answer {
    ptxl_u64 word;
    ptxl_u64 padding[7];
};

enum { PTXL_HIT_COUNTERS = 16 };

/* In GPU memory. */
struct ptxl_space {
    ptxl_u32 version;
    ptxl_u32 page_shift;
    ptxl_u64 size;
    ptxl_u32 *buckets; /* The first frame of each, with a lock in the top bit. */
    struct ptxl_frame *frames;
    unsigned char *data;
    ptxl_u32 bucket_shift;
    ptxl_u32 writable;
    ptxl_u32 frame_count;
    ptxl_u32 transfer_count;
    ptxl_u64 read_ahead;
    ptxl_u64 timeout;
    ptxl_link *link;
    struct ptxl_transfer *transfers;
    struct ptxl_doorbell *doorbells;
    struct ptxl_answer *answers;
    unsigned char *staging;
    ptxl_u64 padding[2];

    /* The GPU writes the rest. */
    ptxl_u32 hand;
    ptxl_u32 write_failed;
    ptxl_u64 frames_used; /* Until it reaches their count, nothing is evicted. */
    ptxl_u64 more_padding[14];
    ptxl_u64 hits[PTXL_HIT_COUNTERS][4];
};

#endif
