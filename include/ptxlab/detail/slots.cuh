/* ptxlab: the GPU's side of the slot protocol, which tests/channel/slot.pml models. For channel.cuh. */
#ifndef PTXLAB_DETAIL_SLOTS_CUH
#define PTXLAB_DETAIL_SLOTS_CUH

#include "waiting.cuh"

namespace ptxl_detail
{

/* One thread's part in a request. `lanes` is 0 if there is none. */
struct alignas(8) seat {
    unsigned short sequence;
    unsigned short slot : 15, express : 1;
    unsigned char lanes;
    unsigned char rank;
    unsigned short result_bytes;
};

/* A link with its fixed fields. Each acquire empties the cache that holds them, so they are read once, together. */
struct line {
    ptxl_link *link;
    ptxl_slot *slots;
    ptxl_doorbell *doorbells;
    u64 timeout;
    u32 slot_count;
    bool is_foreign;
};

PTXL_INLINE line line_of(ptxl_link *link)
{
    return {link,
            fixed(link->slots),
            fixed(link->doorbells),
            fixed(link->timeout),
            fixed(link->slot_count),
            fixed(link->version) != PTXL_LINK_VERSION};
}

PTXL_INLINE u32 *claim_of(const line &host, u32 slot)
{
    return &((ptxl_claim *)(host.link + 1))[slot].state;
}

/* Gives the state that the claim had, in which PTXL_CLAIM_BUSY means failure. */
PTXL_INLINE u32 try_claim(const line &host, u32 slot, u32 lanes)
{
    u32 *claim = claim_of(host, slot), state = acquire_or(claim, PTXL_CLAIM_BUSY | PTXL_CLAIM_WANTED);
    u32 requests = state >> PTXL_CLAIM_REQUESTS_SHIFT;
    if (state & PTXL_CLAIM_BUSY)
        return state;
    if ((state & PTXL_CLAIM_ABANDONED) && !answers(acquire_from_host(&host.slots[slot].answers[0][0]), requests)) {
        release_and(claim, ~(u32)PTXL_CLAIM_BUSY);
        return PTXL_CLAIM_BUSY;
    }
    poke(claim, requests << PTXL_CLAIM_REQUESTS_SHIFT | PTXL_CLAIM_BUSY | (PTXL_LANES - lanes) * PTXL_CLAIM_LEAVER);
    return state;
}

/* The threads of `group` take one slot together. Express requests load the link more, so they are for quiet times. */
PTXL_INLINE ptxl_outcome take_seat(const line &host, u32 group, bool is_small, patience &wait, seat *place)
{
    u32 slot = 0, state = 0, outcome = PTXL_DONE;
    bool trying = lane() == leader_of(group);
    do {
        if (trying) {
            state = try_claim(host, slot = scatter(host.slot_count), __popc(group));
            trying = (state & PTXL_CLAIM_BUSY) && !(outcome = consider(host.link, wait));
        }
    } while (nap(group, trying, wait.sleep));
    state |= wait.rounds ? PTXL_CLAIM_WANTED : 0;
    wait = {wait.timeout, 0, 0, 0};
    __syncwarp(group);
    state = __shfl_sync(group, state, leader_of(group));
    slot = __shfl_sync(group, outcome << 16 | slot, leader_of(group));
    if (slot >> 16)
        return complain(host.link, (ptxl_outcome)(slot >> 16), PTXL_TROUBLE_NO_SLOT);
    u32 sequence = ((state >> PTXL_CLAIM_REQUESTS_SHIFT) + 1) & PTXL_SEQUENCE_MASK;
    place->sequence = (unsigned short)sequence;
    place->slot = slot;
    place->express = is_small && !(state & PTXL_CLAIM_WANTED) && sequence % PTXL_RESTAMP_EVERY;
    place->lanes = (unsigned char)__popc(group);
    place->rank = (unsigned char)rank_in(group);
    return PTXL_DONE;
}

PTXL_INLINE u64 request_for(u32 function, u32 argument_bytes, u32 result_bytes)
{
    return (u64)function << PTXL_REQUEST_FUNCTION_SHIFT | (u64)argument_bytes << PTXL_REQUEST_ARGUMENT_SHIFT |
           (u64)result_bytes << PTXL_REQUEST_RESULT_SHIFT;
}

/* Publishes what the whole group has written. */
PTXL_INLINE void ring(const line &host, u32 group, seat place, u64 request)
{
    u64 *doorbell = &host.doorbells[place.slot].request;
    request |= (u64)place.lanes << PTXL_REQUEST_LANES_SHIFT | place.sequence;
    if (place.sequence % PTXL_RESTAMP_EVERY == 0)
#pragma unroll 1
        for (u32 i = place.rank; i < 2 * PTXL_LANES; i += place.lanes)
            store_to_host(&host.slots[place.slot].express[i / 2][i % 2], (u64)place.sequence);
    __syncwarp(group);
    if (place.rank == 0 && place.express)
        store_to_host(doorbell, request | 1ull << PTXL_REQUEST_EXPRESS_SHIFT);
    else if (place.rank == 0)
        release_to_host(doorbell, request);
    __syncwarp(group);
}

/* Word `index` of `size` bytes at any alignment. */
PTXL_INLINE u64 read_word(const void *bytes, u32 size, u32 index)
{
    u64 word = 0;
    memcpy(&word, (const char *)bytes + 8 * index, size - 8 * index < 8 ? size - 8 * index : 8);
    return word;
}

PTXL_INLINE void write_word(void *bytes, u32 size, u32 index, u64 word)
{
    memcpy((char *)bytes + 8 * index, &word, size - 8 * index < 8 ? size - 8 * index : 8);
}

PTXL_INLINE ptxl_outcome submit(const line &host, u32 group, u32 function, const void *argument, u32 argument_bytes,
                                u32 result_bytes, patience &wait, seat *place)
{
    bool is_small = argument_bytes <= PTXL_EXPRESS_BYTES && result_bytes <= PTXL_EXPRESS_BYTES;
    if (ptxl_outcome outcome = take_seat(host, group, is_small, wait, place))
        return outcome;
    place->result_bytes = (unsigned short)result_bytes;
    ptxl_slot *slot = host.slots + place->slot;
    if (place->express) {
        u64 word = read_word(argument, argument_bytes, 0);
        asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};"
                     :
                     : "l"(slot->express[place->rank]), "l"(word << PTXL_STAMPED_DATA_SHIFT | place->sequence),
                       "l"(word >> 32 << PTXL_STAMPED_DATA_SHIFT | place->sequence)
                     : "memory");
    } else {
        for (u32 i = 0; 8 * i < argument_bytes; i++)
            slot->arguments[i * place->lanes + place->rank] = read_word(argument, argument_bytes, i);
    }
    ring(host, group, *place, request_for(function, argument_bytes, result_bytes));
    return PTXL_DONE;
}

PTXL_INLINE ptxl_outcome try_answer(const ptxl_slot *slot, seat place, void *result, u32 result_bytes)
{
    u64 low, high;
    asm volatile("ld.acquire.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(low), "=l"(high)
                 : "l"(slot->answers[place.express ? place.rank : 0])
                 : "memory");
    if (!answers(low, place.sequence) || (place.express && !answers(high, place.sequence)))
        return PTXL_PENDING;
    if (outcome_of(low) == PTXL_DONE && place.express)
        write_word(result, result_bytes, 0, low >> PTXL_STAMPED_DATA_SHIFT | high >> PTXL_STAMPED_DATA_SHIFT << 32);
    else if (outcome_of(low) == PTXL_DONE)
        for (u32 i = 0; 8 * i < result_bytes; i++)
            write_word(result, result_bytes, i, slot->results[i * place.lanes + place.rank]);
    return outcome_of(low);
}

/* An express request that was answered has left nothing unstamped for the next holder to disturb. */
PTXL_INLINE void leave(const line &host, seat place, bool answered)
{
    if (!answered)
        atomicOr(claim_of(host, place.slot), PTXL_CLAIM_ABANDONED);
    if (answered && place.express)
        add(claim_of(host, place.slot), PTXL_CLAIM_LEAVER);
    else
        release_add(claim_of(host, place.slot), PTXL_CLAIM_LEAVER);
}

/* Each of the team that is `seated` gives up its seat, unless its outcome is PTXL_PENDING. */
PTXL_INLINE ptxl_outcome await(const line &host, u32 team, bool seated, seat place, void *result, u32 result_bytes,
                               patience &wait, u32 grace = 0)
{
    ptxl_outcome outcome = PTXL_BAD_REQUEST, impatience = PTXL_DONE;
    bool waiting = seated;
    do {
        if (waiting) {
            outcome = try_answer(host.slots + place.slot, place, result, result_bytes);
            waiting = outcome == PTXL_PENDING && !(impatience = consider(host.link, wait, grace));
        }
    } while (nap(team, waiting, wait.sleep));
    if (seated && impatience != PTXL_PENDING)
        leave(host, place, !impatience);
    return impatience ? complain(host.link, impatience, PTXL_TROUBLE_NO_ANSWER) : outcome;
}

/* A look that leaves before the host can have answered only puts off the next by a trip over the link. */
PTXL_INLINE void give_host_a_start(u32 group)
{
    const u64 least_turnaround = 1100;
    for (u64 start = nanoseconds(); those(group, nanoseconds() - start < least_turnaround);)
        continue;
}

/* A call that has no ticket to come back with cannot stay pending, so it waits for at least a moment. */
PTXL_INLINE patience patience_to_call(const line &host, u64 timeout)
{
    return patience_for(timeout ? timeout : 1, host.timeout);
}

PTXL_INLINE ptxl_outcome call(const line &host, u32 function, const void *argument, u32 argument_bytes, void *result,
                              u32 result_bytes, u64 timeout)
{
    u32 team = present(), group = alike(team, host.link, request_for(function, argument_bytes, result_bytes));
    patience wait = patience_to_call(host, timeout);
    seat place;
    ptxl_outcome outcome = submit(host, group, function, argument, argument_bytes, result_bytes, wait, &place);
    if (!outcome && place.express)
        give_host_a_start(group);
    if (!outcome)
        outcome = await(host, group, true, place, result, result_bytes, wait);
    __syncwarp(team);
    return outcome;
}

PTXL_INLINE ptxl_outcome check_call(const line &host, u32 function, u32 argument_bytes, u32 result_bytes)
{
    if (host.is_foreign)
        return refuse_foreign(host.link);
    if (argument_bytes > PTXL_MAX_PAYLOAD_BYTES || result_bytes > PTXL_MAX_PAYLOAD_BYTES)
        return complain(host.link, PTXL_TOO_LARGE, PTXL_TROUBLE_LARGE_PAYLOAD);
    return function < PTXL_MAX_FUNCTIONS ? PTXL_DONE
                                         : complain(host.link, PTXL_BAD_REQUEST, PTXL_TROUBLE_HIGH_FUNCTION);
}

} // namespace ptxl_detail

#endif
