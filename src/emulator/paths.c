/* How a warp's threads part and meet again. The rules follow traces from the hardware; docs/emulator.md lists them. */
#include "emulator/values.h"

void emulator_set_aside(struct warp *warp, struct path path)
{
    warp->active &= ~path.lanes;
    if (path.lanes)
        warp->paths[warp->path_count++] = path;
}

static void activate(struct warp *warp, uint32_t lanes)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < warp->path_count; i++)
        if (warp->paths[i].lanes &= ~lanes)
            warp->paths[kept++] = warp->paths[i];
    warp->path_count = kept;
    warp->active |= lanes;
}

static bool is_collective(const struct op *op)
{
    return has_trait(op->variant, TRAIT_COLLECTIVE);
}

/* The threads that wait to meet `members` at this WARPSYNC. The collective form meets any other of its kind. */
static uint32_t lanes_meeting(const struct warp *warp, const struct op *op, uint32_t members)
{
    uint32_t lanes = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->state == PATH_AT_WARPSYNC && !((path->members ^ members) & warp->alive) &&
            (path->op == op || (is_collective(op) && is_collective(path->op))))
            lanes |= path->lanes;
    return lanes;
}

static bool take_meeting(struct warp *warp)
{
    for (unsigned i = warp->path_count; i-- > 0;) {
        struct path path = warp->paths[i];
        if (path.state == PATH_AT_WARPSYNC &&
            lanes_meeting(warp, path.op, path.members) == (path.members & warp->alive)) {
            activate(warp, path.members & warp->alive);
            OBSERVE(warp, warp_barrier, warp->index, warp->active);
            warp->next = path.op + 1;
            return true;
        }
    }
    return false;
}

static uint32_t lanes_in_state(const struct warp *warp, enum path_state state, const struct op *only_at)
{
    uint32_t lanes = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        lanes |= path->state == state && (!only_at || path->op == only_at) ? path->lanes : 0;
    return lanes;
}

/* Of ready paths the smallest goes first, alone. Otherwise the oldest does, with its like at the same instruction. */
static bool take(struct warp *warp, enum path_state state, uint32_t among)
{
    const struct path *best = NULL;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->state == state && path->lanes & among &&
            (!best || (state == PATH_READY && __builtin_popcount(path->lanes) <= __builtin_popcount(best->lanes))))
            best = path;
    if (!best)
        return false;
    warp->next = best->op;
    activate(warp, state == PATH_READY ? best->lanes : lanes_in_state(warp, state, best->op));
    return true;
}

/* Threads at a BSYNC try it again when no others are ready, and then they pass. */
bool emulator_take_path(struct warp *warp)
{
    warp->futile_polls = 0;
    bool taken = take_meeting(warp);
    for (int state = PATH_READY; !taken && state <= PATH_YIELDED; state++)
        taken = take(warp, (enum path_state)state, ALL_LANES);
    return taken;
}

const struct op *emulator_part(struct warp *warp, const struct op *const next[WARP_SIZE], uint32_t first)
{
    const struct op *kept = next[first_lane(first)];
    for (uint32_t left = warp->active; left;) {
        const struct op *op = next[WARP_SIZE - 1 - __builtin_clz(left)];
        uint32_t lanes = 0;
        FOR_EACH_LANE (lane, left)
            lanes |= lane_bit_if(next[lane] == op, lane);
        if (op != kept)
            emulator_set_aside(warp, (struct path){.op = op, .lanes = lanes});
        left &= ~lanes;
    }
    return kept;
}

/* Sets `lanes` aside, and lets the rest go on. */
static const struct op *leave(struct warp *warp, const struct op *op, struct path path)
{
    emulator_set_aside(warp, path);
    return warp->active ? op + 1 : NULL;
}

const struct op *emulator_run_yield(struct warp *warp, const struct op *op, uint32_t lanes)
{
    if (op->variant->opcode.op == IR_OP_NANOSLEEP)
        emulator_poll(warp, MACHINE_POLL_FUTILE);
    lanes = lanes_taking(warp, op, lanes);
    if (!warp->path_count && lanes == warp->active)
        return op + 1;
    return leave(warp, op, (struct path){.op = op + 1, .lanes = lanes, .state = PATH_YIELDED});
}

/* ---- Convergence barriers: each is a mask, which the warp shares ---- */

static uint32_t lanes_waiting_for(const struct warp *warp, unsigned barrier)
{
    uint32_t lanes = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        lanes |= path->state == PATH_AT_BSYNC && path->op->barrier == barrier ? path->lanes : 0;
    return lanes & warp->barriers[barrier];
}

static uint32_t lanes_able_to_run(const struct warp *warp)
{
    return warp->active | lanes_in_state(warp, PATH_READY, NULL) | lanes_in_state(warp, PATH_WOKEN, NULL);
}

const struct op *emulator_run_bssy(struct warp *warp, const struct op *op, uint32_t lanes)
{
    warp->reused[op->barrier] = warp->barriers[op->barrier] != 0;
    warp->barriers[op->barrier] |= lanes_taking(warp, op, lanes);
    return op + 1;
}

const struct op *emulator_after_exit(struct warp *warp, const struct op *op, uint32_t exited)
{
    uint32_t freed = 0;
    for (unsigned barrier = 0; barrier < CONVERGENCE_BARRIERS && warp->path_count; barrier++) {
        uint32_t members = warp->barriers[barrier];
        if (members & exited && (members & warp->alive) == lanes_waiting_for(warp, barrier))
            freed |= members & warp->alive;
    }
    if (!freed)
        return warp->active ? op + 1 : NULL;
    emulator_set_aside(warp, (struct path){.op = op + 1, .lanes = warp->active});
    take(warp, PATH_AT_BSYNC, freed);
    return warp->next;
}

/* If that leaves only threads that wait, they run at once. */
const struct op *emulator_run_break(struct warp *warp, const struct op *op, uint32_t lanes)
{
    if (!(lanes = lanes_taking(warp, op, lanes)))
        return op + 1;
    uint32_t members = warp->barriers[op->barrier] &= ~lanes, waiting = lanes_waiting_for(warp, op->barrier);
    if (!waiting && !(members & lanes_able_to_run(warp)))
        warp->barriers[op->barrier] = 0;
    if (!waiting || members & warp->alive & ~waiting)
        return op + 1;
    emulator_set_aside(warp, (struct path){.op = op + 1, .lanes = warp->active});
    take(warp, PATH_AT_BSYNC, waiting);
    return warp->next;
}

/* If all members wait and the barrier had one BSSY, the GPU assumes that they wait here, and drags them here if not. */
static void release(struct warp *warp, const struct op *op)
{
    uint32_t members = warp->barriers[op->barrier] & warp->alive, waiting = lanes_waiting_for(warp, op->barrier);
    bool drags = !warp->reused[op->barrier] && !(members & ~(warp->active | waiting));
    activate(warp, drags ? waiting : waiting & lanes_in_state(warp, PATH_AT_BSYNC, op));
    warp->barriers[op->barrier] = 0;
    for (struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->state == PATH_AT_BSYNC && path->lanes & members)
            path->state = PATH_WOKEN;
}

/* It holds only members, and only for members that can run, which then run first. */
const struct op *emulator_run_bsync(struct warp *warp, const struct op *op, uint32_t lanes)
{
    uint32_t members = warp->barriers[op->barrier];
    if (!(lanes = lanes_taking(warp, op, lanes) & members))
        return op + 1;
    if (!(members & ~lanes & lanes_able_to_run(warp))) {
        release(warp, op);
        return op + 1;
    }
    if (leave(warp, op, (struct path){.op = op, .lanes = lanes, .state = PATH_AT_BSYNC}))
        return op + 1;
    return take(warp, PATH_READY, members) || take(warp, PATH_WOKEN, members) ? warp->next : NULL;
}

const struct op *emulator_run_bmov(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    uint32_t *barrier = &warp->barriers[op->barrier];
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    fill_row(values.result[0], *barrier);
    emulator_scatter(warp, op, &values);
    if (op->source_count || has_trait(op->variant, TRAIT_CLEAR))
        *barrier = values.low[0][first_lane(lanes)];
    warp->reused[op->barrier] |= op->source_count;
    return op + 1;
}

/* ---- WARPSYNC ---- */

const struct op *emulator_run_warpsync(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    if (!(lanes = lanes_taking(warp, op, lanes)))
        return op + 1;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    uint32_t masks[WARP_SIZE], needed = 0;
    FOR_EACH_LANE (lane, lanes) {
        masks[lane] = (op->source_count ? values.low[0][lane] : ALL_LANES) & warp->alive;
        if (!(masks[lane] >> lane & 1))
            return emulator_fault(warp, op, lane, "the member mask 0x%08x leaves out the thread that uses it",
                                  values.low[0][lane]);
        needed |= masks[lane];
        if (is_collective(op) && !(warp->after_collective[lane] = emulator_code_at(warp, op, lane, op->target)))
            return NULL;
    }
    bool exclusive = is_collective(op) || has_trait(op->variant, TRAIT_EXCLUSIVE);
    if (needed == lanes && !exclusive) {
        OBSERVE(warp, warp_barrier, warp->index, lanes);
        return op + 1;
    }
    for (uint32_t left = lanes; left;) {
        uint32_t members = masks[exclusive ? WARP_SIZE - 1U - (unsigned)__builtin_clz(left) : first_lane(left)],
                 alike = 0;
        FOR_EACH_LANE (lane, left)
            alike |= lane_bit_if(masks[lane] == members, lane);
        emulator_set_aside(warp, (struct path){op, alike, members, PATH_AT_WARPSYNC});
        left &= ~alike;
    }
    return warp->active ? op + 1 : NULL;
}

/* Each thread goes back to where its own WARPSYNC.COLLECTIVE said. Those whose body this is run first. */
const struct op *emulator_run_end_collective(struct warp *warp, const struct op *op, uint32_t lanes)
{
    (void)lanes;
    FOR_EACH_LANE (lane, warp->active)
        if (!warp->after_collective[lane])
            return emulator_fault(warp, op, lane, "no WARPSYNC.COLLECTIVE came before");
    uint32_t staying = 0;
    FOR_EACH_LANE (lane, warp->active)
        staying |= lane_bit_if(warp->after_collective[lane] == op + 1, lane);
    return emulator_part(warp, warp->after_collective, staying ? staying : warp->active);
}
