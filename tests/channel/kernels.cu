#include "ptxlab/channel.cuh"
#include "ptxlab/paging.cuh"
#include "tally.h"

typedef ptxl_u32 u32;
typedef ptxl_u64 u64;

#define KERNEL(name) extern "C" __global__ void name(ptxl_link *link, ptxl_space *space, tally *out, u64 a, u64 b)

static __device__ u64 thread()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ u64 threads()
{
    return gridDim.x * blockDim.x;
}

static __device__ bool succeeds(tally *out, ptxl_outcome outcome)
{
    atomicAdd(&out->outcomes[outcome], 1);
    return outcome == PTXL_DONE;
}

static __device__ void expect(tally *out, bool holds)
{
    if (!holds)
        atomicAdd(&out->wrong, 1);
}

static __device__ __noinline__ bool call_mix(ptxl_link *link, tally *out, u32 function, u64 value, u64 timeout)
{
    u64 result;
    if (!succeeds(out, ptxl_call(link, function, value, &result, timeout)))
        return false;
    expect(out, result == mix(value));
    return true;
}

/* ---- The channel ---- */

/* Each thread calls function b with its own `a` numbers. */
KERNEL(calls)
{
    for (u64 i = 0; i < a && call_mix(link, out, (u32)b, thread() * a + i, PTXL_DEFAULT_TIMEOUT); i++)
        continue;
}

/* As if slot 0 had had that many more requests. */
static __device__ void skip_requests(ptxl_link *link, u32 count)
{
    atomicAdd(&((ptxl_claim *)(link + 1))->state, count << PTXL_CLAIM_REQUESTS_SHIFT);
}

/* The whole warp calls once in each of `a` turns of the sequence, so its stamps are those of the turn before. In
 * between one thread makes the last b calls of each half, and the slot's own count wraps too. */
KERNEL(seldom)
{
    if (threadIdx.x == 0)
        skip_requests(link, ~(u32)PTXL_SEQUENCE_MASK);
    for (u64 turn = 0; turn < a; turn++) {
        __syncwarp();
        call_mix(link, out, FUNCTION_HOOK, turn * 32 + threadIdx.x, PTXL_DEFAULT_TIMEOUT);
        __syncwarp();
        for (u32 half = 0; half < 2 && threadIdx.x == 0; half++) {
            skip_requests(link, PTXL_RESTAMP_EVERY - b - !half);
            for (u64 i = 0; i < b; i++)
                call_mix(link, out, FUNCTION_MIX, 1000 + i, PTXL_DEFAULT_TIMEOUT);
        }
    }
}

KERNEL(divergent_calls)
{
    for (u64 i = 0; i < a; i++) {
        u64 dice = mix(thread() * a + i);
        if (dice % 3 == 0) {
            call_mix(link, out, FUNCTION_MIX, dice, PTXL_DEFAULT_TIMEOUT);
        } else if (dice % 3 == 1) {
            wide_argument argument;
            wide_result result;
            for (u32 j = 0; j < 5; j++)
                argument.values[j] = (u32)mix(dice + j);
            if (succeeds(out, ptxl_call(link, FUNCTION_WIDE, argument, &result)))
                for (u32 j = 0; j < sizeof result; j++)
                    expect(out, result.bytes[j] == wide_byte(&argument, j));
        } else {
            unsigned short result;
            if (succeeds(out, ptxl_call(link, FUNCTION_NARROW, (unsigned char)(dice >> 8), &result)))
                expect(out, result == 251 * (unsigned char)(dice >> 8));
        }
    }
}

/* Threads submit together and poll apart. */
KERNEL(tickets)
{
    for (u64 i = 0; i < a; i++) {
        ptxl_ticket ticket;
        u64 value = thread() * a + i, result;
        ptxl_outcome outcome = ptxl_submit<u64>(link, FUNCTION_MIX, value, &ticket);
        if (!outcome && threadIdx.x % 2)
            outcome = ptxl_wait(link, &ticket, &result);
        else if (!outcome)
            while ((outcome = ptxl_poll(link, &ticket, &result)) == PTXL_PENDING)
                __nanosleep(100);
        if (succeeds(out, outcome))
            expect(out, result == mix(value));
    }
}

/* With one slot. */
KERNEL(ticket_rules)
{
    ptxl_ticket first, second;
    u64 result = 0;
    expect(out, ptxl_submit<u64>(link, FUNCTION_MIX, a, &first) == PTXL_DONE);
    expect(out, ptxl_submit<u64>(link, FUNCTION_MIX, a, &second, 0) == PTXL_PENDING);
    expect(out, ptxl_wait(link, &first, &result) == PTXL_DONE && result == mix(a));
    succeeds(out, ptxl_wait(link, &first, &result));
}

/* Calls function b, and never comes back for the result. */
KERNEL(drops_tickets)
{
    ptxl_ticket ticket;
    succeeds(out, ptxl_submit<u64>(link, (u32)b, thread(), &ticket, a));
}

/* The hook is slower than `a` nanoseconds. Its late answer must not be taken for that of the next call. */
KERNEL(late_answer)
{
    call_mix(link, out, FUNCTION_HOOK, thread(), a);
    call_mix(link, out, FUNCTION_MIX, thread() + 1000, PTXL_DEFAULT_TIMEOUT);
}

KERNEL(prints)
{
    static const char unterminated[] = {'a', 'b', 'c', 'd'};
    succeeds(out,
             ptxl_printf(link, "%2u|%s|%-5.2f|%lld|%c|%.*s|%#x|%%|%hhd|%s\n", threadIdx.x, threadIdx.x ? "odd" : "",
                         threadIdx.x + 0.25f, -(1ll << 40), 'x', 4, unterminated, 255, (char)-3, (char *)0));
    succeeds(out, ptxl_progress(link, threadIdx.x + 1, 1ull << 40));
}

/* `a` and b are strings. */
KERNEL(print_string)
{
    succeeds(out, ptxl_printf(link, (const char *)a, (const char *)b));
}

/* Each message is a number, then as many bytes as its remainder by 100, each that number's low byte. */
KERNEL(receives)
{
    u32 words[32], size;
    for (u32 previous = 0; succeeds(out, ptxl_receive(link, words, (u32)a, &size, b)); previous = words[0]) {
        expect(out, size == 4 + words[0] % 100 && words[0] > previous);
        for (u32 i = 4; i < size; i++)
            expect(out, ((unsigned char *)words)[i] == (unsigned char)words[0]);
        atomicAdd(&out->sum, words[0]);
    }
}

KERNEL(runs_until_cancelled)
{
    for (u64 i = 0; i < a && !ptxl_cancelled(link); i++)
        __nanosleep(10000);
    succeeds(out, ptxl_cancelled(link) ? PTXL_CANCELLED : PTXL_DONE);
}

KERNEL(has_last_words)
{
    while (!ptxl_cancelled(link))
        __nanosleep(10000);
    succeeds(out, ptxl_printf(link, "farewell\n"));
}

/* As a stray write might: rings doorbell 0 with the word `a`, over arguments full of b. */
KERNEL(scribbles)
{
    for (u64 &word : link->slots->arguments)
        word = b;
    for (u32 i = 0; i < 2 * PTXL_LANES; i++)
        link->slots->express[i / 2][i % 2] = a;
    ptxl_detail::release_to_host(&link->doorbells->request, a);
    ptxl_detail::patience wait = {link->timeout, 0, 0, 0};
    u64 answer;
    while (!ptxl_detail::answers(answer = ptxl_detail::acquire_from_host(link->slots->answers[0]), (u32)a))
        if (ptxl_detail::consider(link, wait))
            return;
    succeeds(out, ptxl_detail::outcome_of(answer));
}

/* ---- Paging. Unless it has been written, the word at index i is mix(i) ---- */

static __device__ __noinline__ ptxl_outcome move(ptxl_space *space, u64 offset, void *buffer, u64 bytes, bool writes)
{
    return writes ? ptxl_write(space, offset, buffer, bytes) : ptxl_read(space, offset, buffer, bytes);
}

static __device__ __noinline__ ptxl_outcome pin(ptxl_space *space, u64 offset, ptxl_access access, ptxl_page *page,
                                                u64 timeout)
{
    return ptxl_pin(space, offset, access, page, timeout);
}

/* Each warp takes every so many pages, or with b each takes all. With `a` it prefetches the next, and never waits. */
KERNEL(scans)
{
    u64 page_bytes = ptxl_page_size(space), step = b ? page_bytes : threads() / 32 * page_bytes;
    for (u64 offset = b ? 0 : thread() / 32 * page_bytes; offset < ptxl_size(space); offset += step) {
        ptxl_page page;
        ptxl_outcome outcome;
        if (a)
            ptxl_prefetch(space, offset + step);
        for (u32 tries = 0;
             (outcome = pin(space, offset, PTXL_READ, &page, a ? 0 : PTXL_DEFAULT_TIMEOUT)) == PTXL_PENDING &&
             tries < 200000;
             tries++)
            __nanosleep(10000);
        if (!succeeds(out, outcome))
            return;
        for (u32 i = threadIdx.x % 32; i < page.bytes / 8; i += 32)
            expect(out, ((const u64 *)page.data)[i] == mix(offset / 8 + i));
        if (threadIdx.x % 32 == 0)
            atomicAdd(&out->sum, page.bytes);
        ptxl_unpin(space, &page);
    }
}

/* Each thread takes `a` steps, each to where the last one's data says. A step reads 16 bytes at any alignment. */
KERNEL(walks)
{
    u64 state = mix(thread());
    for (u64 i = 0; i < a; i++) {
        u64 offset = state % (ptxl_size(space) - 15), words[2];
        if (!succeeds(out, move(space, offset, words, sizeof words, false)))
            return;
        for (u32 j = 0; j < sizeof words; j++)
            expect(out, ((unsigned char *)words)[j] == (unsigned char)(mix((offset + j) / 8) >> (offset + j) % 8 * 8));
        state = mix(words[0] + thread());
    }
}

/* The same warp reads, pins and calls the host in different branches. */
KERNEL(divergent_accesses)
{
    for (u64 i = 0; i < a; i++) {
        u64 dice = mix(thread() * a + i), index = dice % (ptxl_size(space) / 8), word = 0;
        ptxl_page page;
        if (dice >> 62 == 0) {
            succeeds(out, ptxl_read(space, 8 * index, &word, 8));
        } else if (dice >> 62 == 1) {
            if (succeeds(out, ptxl_pin(space, 8 * index, PTXL_READ, &page)))
                word = *(const u64 *)page.data;
            ptxl_unpin(space, &page);
        } else if (dice >> 62 == 2) {
            ptxl_prefetch(space, 8 * index);
            succeeds(out, move(space, 8 * index, &word, 8, false));
        } else {
            succeeds(out, ptxl_progress(link, 1, 0));
            word = mix(index);
        }
        expect(out, word == mix(index));
    }
}

/* Adds 1 to every word `a` times, in a scattered order. Each word has one thread. With b, each warp then flushes. */
KERNEL(increments)
{
    u64 words = ptxl_size(space) / 8;
    for (u64 round = 0; round < a; round++) {
        for (u64 i = thread(); i < words; i += threads()) {
            u64 index = i * 1000003 % words, word;
            if (!succeeds(out, move(space, 8 * index, &word, 8, false)))
                return;
            expect(out, word++ == mix(index) + round);
            if (!succeeds(out, move(space, 8 * index, &word, 8, true)))
                return;
        }
    }
    if (b)
        succeeds(out, ptxl_flush(space));
}

/* Each warp adds 1 for each thread to the first word of every page, under a pin that all share. */
KERNEL(shared_counters)
{
    u64 pages = ptxl_size(space) / ptxl_page_size(space);
    for (u64 i = 0; i < pages; i++) {
        ptxl_page page;
        u64 offset = (i + thread() / 32 * 7) % pages * ptxl_page_size(space);
        if (!succeeds(out, pin(space, offset, PTXL_WRITE, &page, PTXL_DEFAULT_TIMEOUT)))
            return;
        atomicAdd((u64 *)page.data, 1);
        ptxl_unpin(space, &page);
    }
}

/* Pins the first `a` pages and never lets go. With b it zeroes their first words. */
KERNEL(hoards)
{
    ptxl_page page;
    for (u64 i = 0; i < a; i++)
        if (succeeds(out, pin(space, i * ptxl_page_size(space), (ptxl_access)b, &page, PTXL_DEFAULT_TIMEOUT)) && b)
            *(u64 *)page.data = 0;
}

/* As if page 0 had been pinned nearly too often, it is then pinned `a` times more. */
KERNEL(crowds)
{
    ptxl_page page;
    if (!pin(space, 0, PTXL_READ, &page, PTXL_DEFAULT_TIMEOUT))
        atomicAdd(&space->frames->state, PTXL_FRAME_CROWDED - 3);
    for (u64 i = 0; i < a; i++)
        succeeds(out, pin(space, 0, PTXL_READ, &page, PTXL_DEFAULT_TIMEOUT));
}

/* Reads the 8 bytes at `a`, or with b writes zeros there. */
KERNEL(touches)
{
    u64 word = 0;
    succeeds(out, move(space, a, &word, 8, b));
    out->sum = word;
}

KERNEL(flushes_and_traps)
{
    if (!move(space, 0, &a, 8, true) && !ptxl_flush(space))
        ptxl_printf(link, "flushed\n");
    __trap();
}

KERNEL(scribbles_on_transfer)
{
    space->doorbells->page = a;
    space->transfers->request = (u32)b << PTXL_REQUEST_FUNCTION_SHIFT | 1;
    ptxl_detail::ring_for(space, 0);
    ptxl_detail::patience wait = {link->timeout, 0, 0, 0};
    while (ptxl_detail::host_verdict(space, 0) == PTXL_PENDING && !ptxl_detail::consider(link, wait))
        continue;
    succeeds(out, ptxl_detail::host_verdict(space, 0));
}
