/* A launch in progress: what the emulator adds to the simulated GPU's launch, workers and blocks. */
#ifndef PTXLAB_EMULATOR_STATE_H
#define PTXLAB_EMULATOR_STATE_H

#include "emulator/program.h"
#include "engine/stepper.h"

typedef uint32_t register_row[WARP_SIZE];

/* What registers, stacks and shared memory hold before they are written. */
enum { POISON_BYTE = 0xfb };
#define POISON_WORD (POISON_BYTE * 0x01010101U)

/* The local address that R1 starts with. The stack lies below it. */
enum { STACK_TOP = 0xfffdc0, MAX_STACK_BYTES = 512 * 1024 };

struct launch {
    struct machine_launch base;
    const struct emulator_kernel *kernel;
    struct machine_region bank; /* Constant bank 0. */
};

/* In the order that they are chosen to run. A woken path is to try its BSYNC again. */
enum path_state { PATH_READY, PATH_WOKEN, PATH_AT_BSYNC, PATH_YIELDED, PATH_AT_WARPSYNC };

/* Threads that ran together, and are set aside for now. */
struct path {
    const struct op *op; /* What they wait at, or else run next. */
    uint32_t lanes;
    uint32_t members; /* Of a WARPSYNC. */
    enum path_state state;
};

struct warp {
    register_row *rows;
    uint32_t predicates[PREDICATE_COUNT];
    uint32_t alive;
    uint32_t active;
    const struct op *next; /* For the active lanes. */
    const struct emulator_module *module;
    const struct launch *launch;
    struct worker *worker;
    struct machine_block *block;
    unsigned index;

    unsigned path_count;
    struct path paths[WARP_SIZE]; /* The latest last. */
    uint32_t barriers[CONVERGENCE_BARRIERS];
    bool reused[CONVERGENCE_BARRIERS]; /* Its mask is not just what one BSSY made it. */
    const struct op *after_collective[WARP_SIZE];
    ARRAY(const struct op *) calls[WARP_SIZE]; /* Kept only for a debugger. */

    const struct op *bar; /* The last BAR, with its barrier's number and result. */
    uint32_t bar_number, bar_voters, bar_votes;
    uint32_t bar_absent; /* The living threads that did not run it. */
    bool held;           /* The whole warp waits there. */

    /* Each lane has `stack_capacity` bytes, of which the last `stack_bytes` have been reached so far. */
    uint8_t *stacks;
    uint32_t stack_capacity, stack_bytes;

    int budget;            /* Backward branches left in this turn, which ends below 0. */
    uint32_t impatience;   /* Towards MACHINE_PATIENCE, at which the block counts as stalled. */
    uint32_t futile_polls; /* Since the active lanes last learned anything or let others run. */
    double futile_since;
    uint64_t last_polls[8];
    struct warp *next_spare;
};

struct worker {
    struct machine_worker base;
    struct warp *warp;       /* The one that was chosen last. */
    struct stepper *stepper; /* NULL unless a debugger runs it, an instruction at a time. */
    struct warp *spare_warps;
};

static inline uint32_t lanes_where(const struct warp *warp, struct condition condition)
{
    return warp->predicates[condition.predicate] ^ -(uint32_t)condition.negated;
}

/* All ones if the lane is among `lanes`. A loop that uses these two vectorises. */
static inline uint32_t lane_mask(uint32_t lanes, unsigned lane)
{
    return -(uint32_t)((lanes & machine_lane_bits[lane]) != 0);
}

static inline uint32_t lane_bit_if(bool truth, unsigned lane)
{
    return machine_lane_bits[lane] & -(uint32_t)truth;
}

static inline void fill_row(register_row row, uint32_t value)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        row[lane] = value;
}

static inline void write_row(struct warp *warp, unsigned row, uint32_t lanes, const uint32_t *restrict values)
{
    uint32_t *restrict to = warp->rows[row];
    if (lanes == ALL_LANES)
        __builtin_memcpy(to, values, sizeof(register_row));
    else
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            to[lane] ^= (to[lane] ^ values[lane]) & lane_mask(lanes, lane);
}

static inline void write_predicate(struct warp *warp, unsigned predicate, uint32_t lanes, uint32_t truths)
{
    warp->predicates[predicate] ^= (warp->predicates[predicate] ^ truths) & lanes;
}

/* ---- launch.c ---- */

extern const struct machine_simulator emulator_simulator;

/* Release it even after a failure. */
ptxl_status emulator_launch_start(struct launch *launch, const struct emulator_kernel *kernel,
                                  const struct engine_launch *shape, struct diagnostic *diagnostic);
void emulator_launch_release(struct launch *launch);

/* ---- worker.c ---- */

/* NULL when memory runs out, which stops the launch. */
struct warp *emulator_warp_start(struct worker *worker, struct machine_block *block, unsigned index);
/* Accepts NULL. */
void emulator_warp_free(struct warp *warp);
/* Notes a sign that the active threads are waiting for others. */
void emulator_poll(struct warp *warp, enum machine_poll poll);

/* ---- paths.c ---- */

/* Takes the path's lanes out of the active ones. */
void emulator_set_aside(struct warp *warp, struct path path);
/* Makes some path the active one. False if none can run. */
bool emulator_take_path(struct warp *warp);
/* Threads that waited at a BSYNC only for those that have exited run at once. Gives what an op_handler does. */
const struct op *emulator_after_exit(struct warp *warp, const struct op *op, uint32_t exited);
/* Sends each active lane to its own next instruction. The lowest of `first` stays active, and the result is its. */
const struct op *emulator_part(struct warp *warp, const struct op *const next[WARP_SIZE], uint32_t first);
op_handler emulator_run_bssy, emulator_run_bsync, emulator_run_break, emulator_run_bmov, emulator_run_yield,
    emulator_run_warpsync, emulator_run_end_collective;

/* The lanes for which a branch's own predicate holds too. */
static inline uint32_t lanes_taking(const struct warp *warp, const struct op *op, uint32_t lanes)
{
    for (unsigned i = 0; i < op->input_count; i++)
        lanes &= lanes_where(warp, op->inputs[i]);
    return lanes;
}

/* ---- branches.c ---- */

/* The instruction at a code address. NULL after a fault. */
const struct op *emulator_code_at(struct warp *warp, const struct op *op, unsigned lane, uint64_t address);

/* ---- faults.c ---- */

/* These stop the launch, naming the instruction, block and thread. Those with a result give NULL. */
const struct op *emulator_fault(struct warp *warp, const struct op *op, unsigned lane, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));
const struct op *emulator_fault_memory(struct warp *warp);
void emulator_fault_chosen(struct machine_worker *worker, ptxl_status status, const char *cause);
void emulator_fault_deadlock(struct machine_block *block);
void emulator_fault_starvation(struct warp *warp);

/* ---- addresses.c ---- */

/* Where a space's generic addresses begin. As on the GPU, the low word of local memory's is not zero. */
static inline uint64_t emulator_window(enum ir_space space)
{
    return space == IR_SPACE_GLOBAL ? 0 : machine_window(space) + (space == IR_SPACE_LOCAL ? 0x3d000000 : 0);
}

/* The space that a generic address points into. Constants and parameters count as global. */
enum ir_space emulator_space_of(uint64_t address);
/* Both give false after a fault. The second checks each lane's address and gives its host pointer. */
bool emulator_addresses(struct warp *warp, const struct op *op, const struct address *address, uint32_t lanes,
                        uint64_t addresses[WARP_SIZE]);
bool emulator_locate(struct warp *warp, const struct op *op, struct machine_access access, uint32_t lanes,
                     const uint64_t addresses[WARP_SIZE], uint8_t *pointers[WARP_SIZE]);
/* NULL after a fault. */
uint8_t *emulator_locate_one(struct warp *warp, const struct op *op, struct machine_access access, unsigned lane,
                             uint64_t address);

/* ---- step.c ---- */

void emulator_observe_access(const struct warp *warp, struct machine_access access, uint32_t lanes,
                             const uint64_t addresses[WARP_SIZE]);

/* Tells a debugger's observer, if there is one that listens. */
#define OBSERVE(warp, event, ...)                                           \
    do {                                                                    \
        const struct stepper *observed = (warp)->worker->stepper;           \
        if (observed && observed->observer.event)                           \
            observed->observer.event(observed->observer.user, __VA_ARGS__); \
    } while (0)

/* ---- accesses.c ---- */

/* Notes whether a read gave what it gave last time, which is the mark of a thread that waits for another. */
void emulator_note_read(struct warp *warp, const struct op *op, uint32_t lanes, uint8_t *const pointers[WARP_SIZE],
                        const register_row values);

/* ---- atomics.c ---- */

op_handler emulator_run_atomic;

/* ---- services.c ---- */

/* Serves the lanes, and leaves their registers as a call may. False after a fault. */
bool emulator_serve(struct warp *warp, const struct op *op, uint32_t lanes, enum machine_service service);

#endif
