/* Special registers. */
#include "base/clock.h"
#include "base/numbers.h"
#include "emulator/values.h"

/* Those of a kind stand together. */
/* clang-format off */
#define SPECIALS(X)                                                                                           \
    X(ZERO, "SRZ") X(PREDICATES, "PR") X(UNIFORM_PREDICATES, "UPR")                                           \
    X(TID_X, "SR_TID.X") X(TID_Y, "SR_TID.Y") X(TID_Z, "SR_TID.Z")                                            \
    X(CTAID_X, "SR_CTAID.X") X(CTAID_Y, "SR_CTAID.Y") X(CTAID_Z, "SR_CTAID.Z")                                \
    X(LANEID, "SR_LANEID") X(EQMASK, "SR_EQMASK") X(LTMASK, "SR_LTMASK") X(LEMASK, "SR_LEMASK")               \
    X(GTMASK, "SR_GTMASK") X(GEMASK, "SR_GEMASK")                                                             \
    X(CLOCKLO, "SR_CLOCKLO") X(CLOCKHI, "SR_CLOCKHI")                                                         \
    X(TIMERLO, "SR_GLOBALTIMERLO") X(TIMERHI, "SR_GLOBALTIMERHI")                                             \
    X(VIRTID, "SR_VIRTID") X(VIRTCFG, "SR_VIRTCFG") X(SMID, "SR_VIRTUALSMID") X(CLUSTER_RANK, "SR_CgaCtaId")  \
    X(SWINHI, "SR_SWINHI") X(SMEMSZ, "SR_SMEMSZ") X(LMEMHIOFF, "SR_LMEMHIOFF")
/* clang-format on */

#define AS_ENUM(id, name) SPECIAL_##id,
enum special { SPECIALS(AS_ENUM) SPECIAL_COUNT };
#undef AS_ENUM

bool emulator_find_special(const char *name, uint16_t *special)
{
#define AS_NAME(id, name) name,
    static const char *const names[SPECIAL_COUNT] = {SPECIALS(AS_NAME)};
#undef AS_NAME
    for (*special = 0; *special < SPECIAL_COUNT; ++*special)
        if (strcmp(name, names[*special]) == 0)
            return true;
    return false;
}

/* The simulated clock ticks once a nanosecond. */
static uint64_t read_time(struct warp *warp, clockid_t clock)
{
    if (warp->worker->stepper)
        return warp->worker->stepper->clock;
    struct timespec now;
    clock_gettime(clock, &now);
    emulator_poll(warp, MACHINE_POLL_CLOCK);
    warp->futile_polls = 0;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t read_uniform(struct warp *warp, enum special special)
{
    switch (special) {
    case SPECIAL_CTAID_X ... SPECIAL_CTAID_Z: return warp->block->id[special - SPECIAL_CTAID_X];
    case SPECIAL_CLOCKLO: return read_time(warp, CLOCK_MONOTONIC);
    case SPECIAL_CLOCKHI: return read_time(warp, CLOCK_MONOTONIC) >> 32;
    case SPECIAL_TIMERLO: return read_time(warp, CLOCK_REALTIME);
    case SPECIAL_TIMERHI: return read_time(warp, CLOCK_REALTIME) >> 32;
    case SPECIAL_VIRTID: return warp->index << 8;
    case SPECIAL_VIRTCFG: return 2 * MACHINE_MAX_WARPS << 8 | WARP_SIZE;
    case SPECIAL_SMID: return warp->worker->base.index;
    case SPECIAL_SWINHI: return machine_window(IR_SPACE_SHARED) >> 32;
    case SPECIAL_SMEMSZ: return align_up(CUBIN_RESERVED_SHARED_BYTES + warp->launch->base.shared_bytes, 128);
    case SPECIAL_LMEMHIOFF: return STACK_TOP - warp->launch->kernel->stack_bytes;
    default: return 0;
    }
}

static uint32_t read_lane(const struct warp *warp, enum special special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1, id[3];
    switch (special) {
    case SPECIAL_LANEID: return lane;
    case SPECIAL_EQMASK: return own;
    case SPECIAL_LTMASK: return below;
    case SPECIAL_LEMASK: return below | own;
    case SPECIAL_GTMASK: return ~(below | own);
    case SPECIAL_GEMASK: return ~below;
    default:
        machine_thread_id(&warp->launch->base, warp->index * WARP_SIZE + lane, id);
        return id[special - SPECIAL_TID_X];
    }
}

static const struct op *run_special(struct warp *warp, const struct op *op, uint32_t lanes)
{
    enum special special = op->special;
    bool varies = (special >= SPECIAL_TID_X && special <= SPECIAL_TID_Z) ||
                  (special >= SPECIAL_LANEID && special <= SPECIAL_GEMASK);
    uint64_t common = varies ? 0 : read_uniform(warp, special);
    struct values values;
    values.lanes = lanes;
    values.outputs[0] = values.outputs[1] = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        set_result(&values, lane, varies ? read_lane(warp, special, lane) : common);
    emulator_scatter(warp, op, &values);
    return op + 1;
}

const struct mnemonic emulator_specials[] = {
    {"S2R S2UR CS2R", run_special, NULL, IR_OP_MOV, IR_B32, NULL, NULL},
    {0},
};
