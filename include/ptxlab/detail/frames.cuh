/* ptxlab: the page cache's frames, its index and its transfers. Nothing here waits: each function does what it can now,
 * and leaves the cache in a state from which any other thread can go on. For paging.cuh. */
#ifndef PTXLAB_DETAIL_FRAMES_CUH
#define PTXLAB_DETAIL_FRAMES_CUH

#include "waiting.cuh"

namespace ptxl_detail
{

enum : u32 { BUCKET_LOCK = 1u << 31, NO_TRANSFER = ~0u };

PTXL_INLINE ptxl_frame *frame_at(const ptxl_space *space, u32 frame)
{
    return space->frames + (frame - 1);
}

PTXL_INLINE unsigned char *data_of(const ptxl_space *space, u32 frame)
{
    return space->data + ((u64)(frame - 1) << space->page_shift);
}

/* ---- The index: a hash table with chains, which is read without its locks ---- */

PTXL_INLINE u32 *bucket_of(const ptxl_space *space, u64 page)
{
    return space->buckets + (page * 0x9e3779b97f4a7c15ull >> space->bucket_shift);
}

/* Exact for whoever holds the bucket's lock. For others it is a hint. */
PTXL_INLINE u32 find(const ptxl_space *space, u64 page)
{
    u32 frame = peek(bucket_of(space, page)) & ~BUCKET_LOCK;
    while (frame && peek(&frame_at(space, frame)->page) != page)
        frame = peek(&frame_at(space, frame)->next);
    return frame;
}

PTXL_INLINE bool try_lock(u32 *bucket)
{
    return !(acquire_or(bucket, BUCKET_LOCK) & BUCKET_LOCK);
}

PTXL_INLINE void unlock(u32 *bucket)
{
    release_and(bucket, ~BUCKET_LOCK);
}

PTXL_INLINE void unlink(const ptxl_space *space, u32 *bucket, u32 frame)
{
    u32 *link = bucket, lock = BUCKET_LOCK;
    for (u32 at; (at = peek(link) & ~BUCKET_LOCK) != frame; lock = 0)
        link = &frame_at(space, at)->next;
    poke(link, peek(&frame_at(space, frame)->next) | lock);
}

PTXL_INLINE void drop_pins(const ptxl_space *space, u32 frame, u32 pins)
{
    release_add(&frame_at(space, frame)->state, -pins);
}

/* Gives the page's frame, pinned, with its state; or 0. A frame's page cannot change once a pin is in. */
PTXL_INLINE u32 pin_existing(const ptxl_space *space, u64 page, u32 pins, u32 *state)
{
    u32 frame = find(space, page);
    if (!frame)
        return 0;
    *state = acquire_add(&frame_at(space, frame)->state, pins);
    if (!(*state & (PTXL_FRAME_EVICTING | PTXL_FRAME_CROWDED)) && peek(&frame_at(space, frame)->page) == page)
        return frame;
    drop_pins(space, frame, pins);
    return 0;
}

PTXL_INLINE bool has_unused_frames(const ptxl_space *space)
{
    return peek(&space->frames_used) < space->frame_count;
}

/* Gives `page` a frame that was never used, empty and pinned; or 0. Only the holder of the bucket's lock takes one, so
 * none is wasted, however many miss the page at once. */
PTXL_INLINE u32 install_in_unused(ptxl_space *space, u64 page, u32 pins)
{
    u32 *bucket = bucket_of(space, page);
    if (!try_lock(bucket))
        return 0;
    u64 frame = find(space, page) ? ~0ull : atomicAdd(&space->frames_used, 1) + 1;
    if (frame > space->frame_count) {
        unlock(bucket);
        return 0;
    }
    add(&frame_at(space, frame)->state, pins);
    poke(&frame_at(space, frame)->next, peek(bucket) & ~BUCKET_LOCK);
    release(&frame_at(space, frame)->page, page);
    release(bucket, (u32)frame);
    return (u32)frame;
}

/* ---- Eviction ---- */

PTXL_INLINE bool is_idle(u32 state)
{
    return !(state & (PTXL_FRAME_PINS | PTXL_FRAME_LOADING | PTXL_FRAME_WRITING | PTXL_FRAME_EVICTING));
}

/* The clock: gives an idle frame, which may be dirty, or 0. One that was used lately is spared, but not for long, since
 * one thread cannot afford to sweep the whole cache. *busy is a frame that only a transfer keeps. */
PTXL_INLINE u32 choose_victim(ptxl_space *space, u32 *busy)
{
    const u32 tries = 8;
    u32 victim = 0;
#pragma unroll 1
    for (u32 i = 0; i < tries; i++) {
        u32 frame = atomicAdd(&space->hand, 1) % space->frame_count + 1, state = peek(&frame_at(space, frame)->state);
        if (!is_idle(state)) {
            *busy = state & PTXL_FRAME_PINS ? *busy : frame;
            continue;
        }
        victim = frame;
        if (!(state & PTXL_FRAME_USED))
            break;
        atomicAnd(&frame_at(space, frame)->state, ~PTXL_FRAME_USED);
    }
    return victim;
}

/* Moves a frame that is being evicted to `page`, in whose bucket the caller holds the lock. */
PTXL_INLINE bool rehouse(const ptxl_space *space, u32 victim, u64 page, u32 *bucket)
{
    ptxl_frame *frame = frame_at(space, victim);
    u32 *old_bucket = bucket_of(space, peek(&frame->page));
    if (find(space, page) || (old_bucket != bucket && !try_lock(old_bucket)))
        return false;
    unlink(space, old_bucket, victim);
    if (old_bucket != bucket)
        unlock(old_bucket);
    poke(&frame->page, page);
    poke(&frame->next, peek(bucket) & ~BUCKET_LOCK);
    return true;
}

/* Gives `page` the victim's frame, empty and pinned. The bucket's lock sees to it that a page never has two. The frame
 * is taken first, so that the many who want one cannot lock out the few who have one. */
PTXL_INLINE bool install(const ptxl_space *space, u64 page, u32 victim, u32 pins)
{
    if (!acquire(&frame_at(space, victim)->page)) /* It is on its way to its first page. */
        return false;
    u32 *word = &frame_at(space, victim)->state, state = peek(word), *bucket = bucket_of(space, page);
    if (!is_idle(state) || (state & PTXL_FRAME_DIRTY) || !acquire_swap(word, state, state | PTXL_FRAME_EVICTING))
        return false;
    bool locked = try_lock(bucket), moved = locked && rehouse(space, victim, page, bucket);
    if (moved)
        add(word, pins);
    release_and(word, moved ? (u32)PTXL_FRAME_PINS : ~(u32)PTXL_FRAME_EVICTING);
    if (moved)
        release(bucket, victim);
    else if (locked)
        unlock(bucket);
    return moved;
}

/* ---- Transfers ---- */

PTXL_INLINE bool hold(const ptxl_space *space, u32 transfer, u32 from)
{
    u32 *state = &space->transfers[transfer].state;
    return peek(state) == from && acquire_swap(state, from, PTXL_TRANSFER_HELD);
}

PTXL_INLINE void let_go(const ptxl_space *space, u32 transfer, u32 to)
{
    release(&space->transfers[transfer].state, to);
}

PTXL_INLINE u32 kind_of(const ptxl_space *space, u32 transfer)
{
    return space->transfers[transfer].request >> PTXL_REQUEST_FUNCTION_SHIFT;
}

PTXL_INLINE void assign(const ptxl_space *space, u32 transfer, u32 kind, u32 frame)
{
    ptxl_transfer *held = &space->transfers[transfer];
    held->request = kind << PTXL_REQUEST_FUNCTION_SHIFT | ((held->request + 1) & PTXL_SEQUENCE_MASK);
    held->frame = frame;
    if (frame) {
        poke(&frame_at(space, frame)->transfer, transfer);
        space->doorbells[transfer].page = peek(&frame_at(space, frame)->page) - 1;
    }
}

PTXL_INLINE void ring_for(const ptxl_space *space, u32 transfer)
{
    release_to_host(&space->doorbells[transfer].request, (u64)space->transfers[transfer].request);
}

PTXL_INLINE void post(const ptxl_space *space, u32 transfer)
{
    ring_for(space, transfer);
    let_go(space, transfer, PTXL_TRANSFER_POSTED);
}

/* Of all who find the pinned frame empty, one asks the host for it. Lets go of the transfer. */
PTXL_INLINE void start_load(const ptxl_space *space, u32 transfer, u32 kind, u32 frame)
{
    u32 *word = &frame_at(space, frame)->state, state;
    do {
        state = peek(word);
        if (state & (PTXL_FRAME_READY | PTXL_FRAME_FAILED | PTXL_FRAME_LOADING))
            return let_go(space, transfer, PTXL_TRANSFER_FREE);
    } while (!acquire_swap(word, state, state | PTXL_FRAME_LOADING));
    assign(space, transfer, kind, frame);
    post(space, transfer);
}

/* The frame counts as clean from before it is copied, so a write that the copy misses makes it dirty again. On success
 * the transfer is still held, for the copy. */
PTXL_INLINE bool start_write(const ptxl_space *space, u32 transfer, u32 frame)
{
    u32 *word = &frame_at(space, frame)->state, state;
    do {
        state = peek(word);
        if ((state & (PTXL_FRAME_DIRTY | PTXL_FRAME_WRITING)) != PTXL_FRAME_DIRTY) {
            let_go(space, transfer, PTXL_TRANSFER_FREE);
            return false;
        }
    } while (!acquire_swap(word, state, state ^ (PTXL_FRAME_DIRTY | PTXL_FRAME_WRITING)));
    assign(space, transfer, PTXL_TRANSFER_WRITE, frame);
    return true;
}

PTXL_INLINE ptxl_outcome host_verdict(const ptxl_space *space, u32 transfer)
{
    u64 answer = acquire_from_host(&space->answers[transfer].word);
    return answers(answer, space->transfers[transfer].request) ? outcome_of(answer) : PTXL_PENDING;
}

/* Ends a held transfer that the host has answered. A read that nobody asked for fails quietly, to be tried again. */
PTXL_INLINE void conclude(ptxl_space *space, u32 transfer, bool failed)
{
    u32 kind = kind_of(space, transfer), frame = space->transfers[transfer].frame;
    if (kind == PTXL_TRANSFER_WRITE) {
        if (failed) {
            poke(&space->write_failed, 1u);
            atomicOr(&frame_at(space, frame)->state, PTXL_FRAME_DIRTY);
        }
        release_and(&frame_at(space, frame)->state, ~(u32)PTXL_FRAME_WRITING);
    } else if (kind != PTXL_TRANSFER_SYNC) {
        u32 verdict = !failed ? PTXL_FRAME_READY : kind == PTXL_TRANSFER_READ ? PTXL_FRAME_FAILED : 0;
        release_xor(&frame_at(space, frame)->state, PTXL_FRAME_LOADING | verdict);
    }
    let_go(space, transfer, PTXL_TRANSFER_FREE);
}

/* Looks for the host's answer, which one thread at a time may do. Gives the transfer, held, if a page must now be
 * copied in. */
PTXL_INLINE u32 collect(ptxl_space *space, u32 transfer)
{
    if (!hold(space, transfer, PTXL_TRANSFER_POSTED))
        return NO_TRANSFER;
    ptxl_outcome verdict = host_verdict(space, transfer);
    if (verdict == PTXL_DONE && kind_of(space, transfer) <= PTXL_TRANSFER_READ_AHEAD)
        return transfer;
    if (verdict == PTXL_PENDING)
        let_go(space, transfer, PTXL_TRANSFER_POSTED);
    else
        conclude(space, transfer, verdict != PTXL_DONE);
    return NO_TRANSFER;
}

/* ---- Copies, which the threads of a warp share ---- */

/* Several loads are in flight at once, to cover the link's latency. Pages are multiples of a batch. */
PTXL_INLINE void copy_page(unsigned char *to, const unsigned char *from, u32 bytes, u32 team)
{
    const u32 depth = 8, gap = bytes / depth;
#pragma unroll 1
    for (u32 at = rank_in(team) * 16; at < gap; at += __popc(team) * 16) {
        u64 words[depth][2];
#pragma unroll
        for (u32 i = 0; i < depth; i++)
            asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
                         : "=l"(words[i][0]), "=l"(words[i][1])
                         : "l"(from + at + i * gap)
                         : "memory");
#pragma unroll
        for (u32 i = 0; i < depth; i++)
            asm volatile("st.global.v2.b64 [%0], {%1, %2};"
                         :
                         : "l"(to + at + i * gap), "l"(words[i][0]), "l"(words[i][1])
                         : "memory");
    }
}

/* Every thread of `team` calls this, with a held transfer that needs its copy or with NO_TRANSFER. */
PTXL_INLINE void share_copies(ptxl_space *own_space, u32 own, u32 team)
{
    __syncwarp(team);
    for (u32 owners = those(team, own != NO_TRANSFER); owners; owners &= owners - 1) {
        const ptxl_space *space = (const ptxl_space *)__shfl_sync(team, (u64)own_space, leader_of(owners));
        u32 transfer = __shfl_sync(team, own, leader_of(owners));
        unsigned char *frame = data_of(space, space->transfers[transfer].frame);
        unsigned char *staged = space->staging + ((u64)transfer << space->page_shift);
        bool outward = kind_of(space, transfer) == PTXL_TRANSFER_WRITE;
        copy_page(outward ? staged : frame, outward ? frame : staged, 1u << space->page_shift, team);
    }
    __syncwarp(team);
    if (own != NO_TRANSFER && kind_of(own_space, own) == PTXL_TRANSFER_WRITE)
        post(own_space, own);
    else if (own != NO_TRANSFER)
        conclude(own_space, own, false);
}

} // namespace ptxl_detail

#endif
