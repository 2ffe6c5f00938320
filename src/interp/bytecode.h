/* What the lowering, the launch and the interpreter's generator agree on. docs/interpreter.md describes the machine.
 *
 * An instruction is one or more 16-byte words and runs a short sequence of steps:
 *
 *   byte 0-1   handler
 *   byte 2     bit k: the dispatcher preloads the slot named by byte 4 + k
 *   byte 4...  source slots, then result slots, a byte each; then literals, four aligned bytes each */
#ifndef PTXLAB_INTERP_BYTECODE_H
#define PTXLAB_INTERP_BYTECODE_H

#include <stdint.h>

enum {
    WARP_THREADS = 32,
    CODE_WORD_BYTES = 16,
    CODE_PAGE_BYTES = WARP_THREADS * CODE_WORD_BYTES, /* No instruction crosses a page. */
    CODE_PRELOAD_BYTE = 2,
    CODE_FIRST_FIELD = 4,
    CODE_PRELOADS = 4,
    CODE_MAX_STEPS = 8,

    SLOT_BYTES = WARP_THREADS * 4, /* A slot, or a cell of the spill stack, for one lane of a warp. */
    MAX_SLOTS = 256,
    JUNK_SLOTS = 1, /* Slot 0 takes what inactive threads store, so that no handler needs a predicate. */
    CALL_RECORD_CELLS = 4,
    MAX_CELLS = 1 << 20,
    MAX_CODE_BYTES = 1 << 30,
    FRAME_GRANULE = 16, /* Threads' local memory interleaves at this size, that of the widest access. */
    INLINE_PARAMETER_BYTES = 384,
};

/* Each tier's handlers include those of the tiers before it. */
enum tier {
    TIER_INDEPENDENT, /* Common instructions of threads that never meet. */
    TIER_COOPERATIVE, /* Calls, shared memory, barrier 0 and warp operations. */
    TIER_COMPLETE,    /* Rare instructions, and what costs occupancy: named barriers and system calls. */
};

/* The interpreters that are built. Columns: name, tier, lanes a thread, registers a thread. */
#define INTERPRETERS(X)                \
    X(wide, TIER_INDEPENDENT, 2, 80)   \
    X(narrow, TIER_COOPERATIVE, 1, 64) \
    X(complete, TIER_COMPLETE, 1, 64)  \
    X(resident, TIER_COMPLETE, 1, 64)

#define AS_ENUM(name, ...) INTERPRETER_##name,
enum { INTERPRETERS(AS_ENUM) INTERPRETER_COUNT };
#undef AS_ENUM

struct interpreter_info {
    const char *name;
    enum tier tier;
    uint32_t lanes;
    uint32_t registers;
};

extern const struct interpreter_info interpreters[INTERPRETER_COUNT];

/* The interpreter's one kernel parameter. Columns: bits, name. */
#define LAUNCH_FIELDS(X)                                                                                \
    X(64, code)                                                                                         \
    X(64, tables)         /* Function entries, then jump tables. */                                     \
    X(64, parameter_copy) /* The kernel's parameters in memory, if it needs their address. */           \
    X(64, fault)          /* A struct fault_record in mapped memory. */                                 \
    X(64, scratch)        /* An area for each resident block: moved shared memory, then each warp's. */ \
    X(64, area_bytes)                                                                                   \
    X(64, area_owners) /* For each area, the warps still using it. 0 if each block has its own. */      \
    X(32, area_count)                                                                                   \
    X(32, areas_per_multiprocessor)                                                                     \
    X(32, moved_shared_bytes)                                                                           \
    X(32, cell_bytes)  /* For each warp. */                                                             \
    X(32, stack_bytes) /* Local memory for each thread. */                                              \
    X(32, stack_limit) /* Where the last frame must end, to leave room for arguments. */                \
    X(32, granule_gap) /* Between a thread's granules of local memory; 0 if they are contiguous. */     \
    X(32, kernel_cell_bytes)                                                                            \
    X(32, kernel_frame_bytes)                                                                           \
    X(32, function_bytes) /* Of the function entries. */                                                \
    X(32, entry)                                                                                        \
    X(32, windows_offset) /* Within shared memory, after the kernel's own. */                           \
    X(32, window_bytes)   /* A warp's slots. */                                                         \
    X(32, shared_bytes)                                                                                 \
    X(32, dynamic_shared_bytes)                                                                         \
    X(32, warp_count) /* Of the kernel's grid. */                                                       \
    X(32, block_x)                                                                                      \
    X(32, block_y)                                                                                      \
    X(32, block_z)                                                                                      \
    X(32, grid_x)                                                                                       \
    X(32, grid_y)                                                                                       \
    X(32, grid_z)

struct launch_block {
#define AS_FIELD(bits, name) uint##bits##_t name;
    LAUNCH_FIELDS(AS_FIELD)
#undef AS_FIELD
    uint8_t parameters[INLINE_PARAMETER_BYTES];
};

/* One launch for the resident interpreter, in mapped memory. */
struct resident_job {
    struct launch_block launch;
    uint32_t units;
    uint32_t warps;                                   /* In each. */
    _Alignas(64) uint8_t first_page[CODE_PAGE_BYTES]; /* That of the entry. */
    uint8_t parameter_copy[INLINE_PARAMETER_BYTES];   /* A worker keeps all but this in shared memory. */
};

enum { WORKER_ORDERS = 16, ORDER_TO_PARK = 0xffff };

/* In mapped memory. The host writes order n, as one word, at n % WORKER_ORDERS. Its 16-bit fields are n + 1, the job,
 * the first unit, and the step to the next. */
struct resident_worker {
    uint64_t orders[WORKER_ORDERS];
    _Alignas(128) uint32_t done; /* The worker writes how many it has carried out. */
};

/* What a call needs of its callee. A function's address is the offset of its entry. */
struct function_entry {
    uint32_t position;
    uint32_t slot_bytes;
    uint32_t cell_bytes; /* With the call's record, so never 0 for a function that exists. */
    uint32_t frame_bytes;
};

/* A thread's index in one word: x, y, z, then its warp. A block's y and z share a word too. */
enum { THREAD_Y_SHIFT = 10, THREAD_Z_SHIFT = 20, THREAD_WARP_SHIFT = 26, BLOCK_Z_SHIFT = 16 };

/* Columns: id, message. */
#define FAULTS(X)                                                               \
    X(TRAP, "the kernel trapped")                                               \
    X(STACK, "the call stack is full")                                          \
    X(CALLEE, "this call goes through a pointer that is no function's address") \
    X(DEADLOCK, "this instruction waits for threads of its warp that can never arrive")

#define AS_ENUM(id, ...) FAULT_##id,
enum fault { FAULT_NONE, FAULTS(AS_ENUM) FAULT_COUNT };
#undef AS_ENUM

/* Written with one store, so that two faults cannot mix. */
struct fault_record {
    uint32_t line;
    uint32_t thread; /* With the enum fault in place of the warp. */
    uint32_t block_x;
    uint32_t block_yz;
};

/* What threads wait together for. The step's tag is one of these with the source line above it. */
#define COLLECTIVES(X) \
    X(WARP_SYNC)       \
    X(BARRIER_SYNC)    \
    X(BARRIER_ARRIVE)  \
    X(BARRIER_POPC)    \
    X(BARRIER_AND)     \
    X(BARRIER_OR)      \
    X(SHUFFLE_UP)      \
    X(SHUFFLE_DOWN)    \
    X(SHUFFLE_BFLY)    \
    X(SHUFFLE_IDX)     \
    X(VOTE_ALL)        \
    X(VOTE_ANY)        \
    X(VOTE_UNI)        \
    X(VOTE_BALLOT)     \
    X(MATCH_ANY)       \
    X(MATCH_ALL)       \
    X(REDUCE_ADD)      \
    X(REDUCE_MIN)      \
    X(REDUCE_MAX)      \
    X(REDUCE_AND)      \
    X(REDUCE_OR)       \
    X(REDUCE_XOR)      \
    X(ELECT)

#define AS_ENUM(id) COLLECTIVE_##id,
enum collective { COLLECTIVE_NONE, COLLECTIVES(AS_ENUM) COLLECTIVE_COUNT };
#undef AS_ENUM

enum { COLLECTIVE_LINE_SHIFT = 5 };

#endif
