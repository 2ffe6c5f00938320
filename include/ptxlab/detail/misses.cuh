/* ptxlab: from a page's number to its pinned frame, and the flush. A warp works in rounds. In each, every thread that
 * leads a search takes one step that cannot wait, and then all share the copies that came of them. For paging.cuh. */
#ifndef PTXLAB_DETAIL_MISSES_CUH
#define PTXLAB_DETAIL_MISSES_CUH

#include "frames.cuh"

namespace ptxl_detail
{

struct search {
    u64 page;
    patience wait;
    u32 pins;
    u32 frame;  /* Pinned, once there is one. */
    u32 victim; /* Being written back, to make room. */
    u32 tended; /* A transfer that it has just looked after, and that may be free now. */
    ptxl_outcome outcome;
    bool starved; /* The last step found only pinned frames. */
};

/* Gives a free transfer, held. Failing that, it now and then sees to someone else's, since a prefetch leaves nobody to
 * finish it; *copy may then be set. */
PTXL_INLINE u32 find_transfer(ptxl_space *space, search &hunt, u32 *copy)
{
    const u32 help_every = 16;
    u32 transfer = hunt.tended != NO_TRANSFER ? hunt.tended : scatter(space->transfer_count);
    hunt.tended = NO_TRANSFER;
    if (hold(space, transfer, PTXL_TRANSFER_FREE))
        return transfer;
    if (hunt.wait.rounds % help_every == 0)
        *copy = collect(space, hunt.tended = transfer);
    return NO_TRANSFER;
}

PTXL_INLINE ptxl_outcome fail_again(ptxl_space *space)
{
    return complain(space->link, PTXL_IO_ERROR, PTXL_TROUBLE_FAILED_PAGE);
}

/* One step towards a clean frame. */
PTXL_INLINE u32 clean(ptxl_space *space, search &hunt, u32 frame, u32 state)
{
    if (state & (PTXL_FRAME_WRITING | PTXL_FRAME_LOADING))
        return collect(space, hunt.tended = peek(&frame_at(space, frame)->transfer));
    if (peek(&space->write_failed)) {
        hunt.outcome = fail_again(space);
        return NO_TRANSFER;
    }
    u32 copy = NO_TRANSFER, transfer = find_transfer(space, hunt, &copy);
    return transfer != NO_TRANSFER && start_write(space, transfer, frame) ? transfer : copy;
}

PTXL_INLINE u32 make_room(ptxl_space *space, search &hunt)
{
    if (has_unused_frames(space)) {
        hunt.frame = install_in_unused(space, hunt.page, hunt.pins);
        return NO_TRANSFER;
    }
    u32 busy = 0, victim = hunt.victim ? hunt.victim : choose_victim(space, &busy);
    victim = victim ? victim : busy;
    hunt.victim = 0;
    hunt.starved = !victim;
    if (!victim)
        return NO_TRANSFER;
    u32 state = peek(&frame_at(space, victim)->state);
    if (!(state & PTXL_FRAME_PINS) && (state & (PTXL_FRAME_DIRTY | PTXL_FRAME_WRITING | PTXL_FRAME_LOADING)))
        return clean(space, hunt, hunt.victim = victim, state);
    if (install(space, hunt.page, victim, hunt.pins))
        hunt.frame = victim;
    return NO_TRANSFER;
}

/* Asks for a page if that takes only a free transfer and a clean frame. False if it took more. */
PTXL_INLINE bool ask_ahead(ptxl_space *space, u64 page)
{
    if (find(space, page))
        return true;
    u32 transfer = scatter(space->transfer_count), busy = 0;
    if (!hold(space, transfer, PTXL_TRANSFER_FREE))
        return false;
    bool evicts = !has_unused_frames(space);
    u32 frame = evicts ? choose_victim(space, &busy) : install_in_unused(space, page, 1);
    if (!frame || (evicts && !install(space, page, frame, 1))) {
        let_go(space, transfer, PTXL_TRANSFER_FREE);
        return false;
    }
    start_load(space, transfer, PTXL_TRANSFER_READ_AHEAD, frame);
    drop_pins(space, frame, 1);
    return true;
}

/* A miss just after a page that is present looks like a scan. */
PTXL_INLINE void read_ahead(ptxl_space *space, u64 page)
{
    u64 last = min(page + space->read_ahead, ((space->size - 1) >> space->page_shift) + 1);
    if (page > 1 && page < last && find(space, page - 1))
        while (page < last && ask_ahead(space, ++page))
            continue;
}

/* Gives a transfer that needs its copy, or NO_TRANSFER. */
PTXL_INLINE u32 take_step(ptxl_space *space, search &hunt, u32 kind)
{
    u32 state = 0, copy = NO_TRANSFER;
    if (!hunt.frame)
        hunt.frame = pin_existing(space, hunt.page, hunt.pins, &state);
    if (state & PTXL_FRAME_CROWDED)
        hunt.outcome = complain(space->link, PTXL_CACHE_FULL, PTXL_TROUBLE_CROWDED_PAGE);
    else if (!hunt.frame)
        copy = make_room(space, hunt);
    if (!hunt.frame)
        return copy;
    hunt.starved = false;
    state = peek(&frame_at(space, hunt.frame)->state);
    if (state & PTXL_FRAME_LOADING)
        return kind == PTXL_TRANSFER_READ ? collect(space, peek(&frame_at(space, hunt.frame)->transfer)) : copy;
    if (state & (PTXL_FRAME_READY | PTXL_FRAME_FAILED))
        return copy;
    u32 transfer = find_transfer(space, hunt, &copy);
    if (transfer != NO_TRANSFER)
        start_load(space, transfer, kind, hunt.frame);
    return copy;
}

PTXL_INLINE void judge(ptxl_space *space, search &hunt)
{
    u32 state = hunt.frame ? acquire(&frame_at(space, hunt.frame)->state) : 0;
    if (state & PTXL_FRAME_READY) {
        hunt.outcome = PTXL_DONE;
    } else if (state & PTXL_FRAME_FAILED) {
        hunt.outcome = fail_again(space);
    } else if (hunt.outcome == PTXL_PENDING && hunt.wait.timeout) {
        ptxl_outcome impatience = consider(space->link, hunt.wait);
        bool is_full = impatience == PTXL_TIMED_OUT && hunt.starved;
        if (impatience)
            hunt.outcome = complain(space->link, is_full ? PTXL_CACHE_FULL : impatience,
                                    is_full ? PTXL_TROUBLE_CACHE_FULL : PTXL_TROUBLE_NO_TRANSFER);
    }
}

/* Every thread of `team` calls this. Those that do not lead an open search only help to copy. */
PTXL_OUTLINE search play_round(ptxl_space *space, search hunt, bool leads, u32 kind, u32 team)
{
    u32 copy = NO_TRANSFER;
    /* Otherwise a kernel whose misses are all served promptly would never notice. */
    if (leads && hunt.wait.rounds == 0 && is_cancelled(space->link, nanoseconds()))
        hunt.outcome = PTXL_CANCELLED;
    else if (leads)
        copy = take_step(space, hunt, kind);
    if (leads && hunt.wait.rounds == 0 && hunt.outcome == PTXL_PENDING && kind == PTXL_TRANSFER_READ)
        read_ahead(space, hunt.page);
    share_copies(space, copy, team);
    if (leads)
        judge(space, hunt);
    nap(team, leads && hunt.outcome == PTXL_PENDING, hunt.wait.sleep);
    return hunt;
}

/* The threads of `group` each give up one pin. */
PTXL_INLINE void unpin(const ptxl_space *space, u32 frame, bool wrote, u32 group)
{
    __syncwarp(group);
    if (lane() != leader_of(group))
        return;
    if (wrote)
        release_or(&frame_at(space, frame)->state, (u32)PTXL_FRAME_DIRTY);
    drop_pins(space, frame, __popc(group));
}

PTXL_INLINE void try_hit(ptxl_space *space, search &hunt)
{
    u32 state;
    hunt.frame = pin_existing(space, hunt.page, hunt.pins, &state);
    if (!hunt.frame || !(state & PTXL_FRAME_READY))
        return;
    hunt.outcome = PTXL_DONE;
    if (!(state & PTXL_FRAME_USED))
        atomicOr(&frame_at(space, hunt.frame)->state, PTXL_FRAME_USED);
    atomicAdd(space->hits[hunt.frame % PTXL_HIT_COUNTERS], 1ull);
}

/* Pins the page that holds `offset`, and calls use(frame, group) as soon as it is there, though others of the warp may
 * still be waiting for theirs. `group` is the threads that share the page and `writes`. */
template <class Use>
PTXL_INLINE ptxl_outcome visit(ptxl_space *space, u64 offset, bool writes, u32 kind, u64 timeout, Use use)
{
    u64 page = (offset >> space->page_shift) + 1;
    u32 team = present(), group = alike(team, space, page * 2 + writes), leader = leader_of(group);
    search hunt = {page, patience_for(timeout, space->timeout), (u32)__popc(group), 0, 0, NO_TRANSFER, PTXL_PENDING,
                   false};
    if (lane() == leader)
        try_hit(space, hunt);
    /* With no time to wait, there are still rounds enough to finish another's transfer and then use it. */
    const u32 impatient_rounds = 3;
    ptxl_outcome outcome = PTXL_PENDING;
    bool open = true;
    for (u32 round = 0;; round++) {
        __syncwarp(team);
        bool gives_up = !hunt.wait.timeout && round >= impatient_rounds;
        u32 news = __shfl_sync(team, hunt.outcome << 1 | gives_up, leader),
            frame = __shfl_sync(team, hunt.frame, leader);
        if (open && news != PTXL_PENDING << 1) {
            open = false;
            outcome = (ptxl_outcome)(news >> 1);
            if (outcome == PTXL_DONE)
                use(frame, group);
            else if (frame && lane() == leader)
                drop_pins(space, frame, hunt.pins);
        }
        if (!those(team, open))
            return outcome;
        hunt = play_round(space, hunt, open && lane() == leader, kind, team);
    }
}

PTXL_INLINE ptxl_outcome check_range(ptxl_space *space, u64 offset, u64 bytes, bool writes)
{
    if (space->version != PTXL_SPACE_VERSION)
        return refuse_foreign(space);
    if (offset > space->size || bytes > space->size - offset)
        return complain(space->link, PTXL_OUT_OF_RANGE, PTXL_TROUBLE_OUT_OF_RANGE);
    return writes && !space->writable ? complain(space->link, PTXL_READ_ONLY, PTXL_TROUBLE_READ_ONLY) : PTXL_DONE;
}

PTXL_INLINE u32 bytes_left_in_page(const ptxl_space *space, u64 offset)
{
    u32 page_bytes = 1u << space->page_shift;
    return page_bytes - ((u32)offset & (page_bytes - 1));
}

PTXL_INLINE unsigned char *address_in(const ptxl_space *space, u32 frame, u64 offset)
{
    return data_of(space, frame) + ((u32)offset & ((1u << space->page_shift) - 1));
}

PTXL_INLINE void copy_bytes(void *to, const void *from, u32 bytes)
{
    u32 at = 0;
    if (((u64)to | (u64)from) % 4 == 0)
        for (; at + 4 <= bytes; at += 4)
            memcpy(__builtin_assume_aligned((char *)to + at, 4), __builtin_assume_aligned((const char *)from + at, 4),
                   4);
    for (; at < bytes; at++)
        ((char *)to)[at] = ((const char *)from)[at];
}

/* No pin outlasts its copy, so this works in a cache of any size. */
PTXL_INLINE ptxl_outcome move(ptxl_space *space, u64 offset, char *buffer, u64 bytes, bool writes, u64 timeout)
{
    u32 team = present();
    ptxl_outcome outcome = check_range(space, offset, bytes, writes);
    while (!outcome && bytes) {
        u32 part = (u32)min(bytes, (u64)bytes_left_in_page(space, offset));
        outcome = visit(space, offset, writes, PTXL_TRANSFER_READ, timeout, [&](u32 frame, u32 group) {
            void *cached = address_in(space, frame, offset);
            copy_bytes(writes ? cached : buffer, writes ? buffer : cached, part);
            unpin(space, frame, writes, group);
        });
        offset += part, buffer += part, bytes -= part;
    }
    __syncwarp(team);
    return outcome;
}

/* ---- Flushing ---- */

/* Each thread sees to every so many frames, until it has found `flag` clear in each or has cleared it. */
PTXL_INLINE void sweep(ptxl_space *space, search &hunt, u32 flag, u32 group)
{
    u32 frame = rank_in(group) + 1;
    for (;;) {
        u32 state = 0, copy = NO_TRANSFER;
        while (frame <= space->frame_count && !((state = acquire(&frame_at(space, frame)->state)) & flag))
            frame += __popc(group);
        bool open = frame <= space->frame_count && hunt.outcome == PTXL_PENDING;
        if (!those(group, open))
            return;
        if (open)
            copy = clean(space, hunt, frame, flag == PTXL_FRAME_WRITING ? flag : state);
        bool started = copy != NO_TRANSFER && kind_of(space, copy) == PTXL_TRANSFER_WRITE;
        share_copies(space, copy, group);
        if (started) {
            frame += __popc(group);
            hunt.wait = {hunt.wait.timeout, 0, 0, 0};
        } else if (open) {
            judge(space, hunt);
        }
        nap(group, open, hunt.wait.sleep);
    }
}

/* Has the host make all that it has written durable. Only the leader's outcome counts. */
PTXL_INLINE void synchronize(ptxl_space *space, search &hunt, u32 group)
{
    bool leads = lane() == leader_of(group);
    u32 transfer = NO_TRANSFER;
    while (nap(group, leads && hunt.outcome == PTXL_PENDING, hunt.wait.sleep)) {
        u32 copy = NO_TRANSFER;
        if (leads && transfer != NO_TRANSFER) {
            hunt.outcome = host_verdict(space, transfer);
        } else if (leads && (transfer = find_transfer(space, hunt, &copy)) != NO_TRANSFER) {
            assign(space, transfer, PTXL_TRANSFER_SYNC, 0);
            ring_for(space, transfer);
        }
        share_copies(space, copy, group);
        if (leads)
            judge(space, hunt);
    }
    if (transfer != NO_TRANSFER)
        let_go(space, transfer, PTXL_TRANSFER_POSTED);
}

PTXL_OUTLINE ptxl_outcome flush(ptxl_space *space, u64 timeout)
{
    u32 group = alike(present(), space, 0);
    search hunt = {0, patience_for(timeout ? timeout : 1, space->timeout), 0, 0, 0, NO_TRANSFER, PTXL_PENDING, false};
    __syncwarp(group);
#pragma unroll 1
    for (u32 pass = 0; pass < 2; pass++)
        sweep(space, hunt, pass ? PTXL_FRAME_WRITING : PTXL_FRAME_DIRTY, group);
    if (hunt.outcome == PTXL_PENDING && peek(&space->write_failed))
        hunt.outcome = fail_again(space);
    u32 failures = those(group, hunt.outcome != PTXL_PENDING);
    if (!failures)
        synchronize(space, hunt, group);
    return (ptxl_outcome)__shfl_sync(group, (u32)hunt.outcome, leader_of(failures ? failures : group));
}

} // namespace ptxl_detail

#endif
