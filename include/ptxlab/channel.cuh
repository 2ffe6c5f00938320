/* ptxlab: a running kernel's side of the channel. It needs no linking, and sm_70 or later. channel.h is the host's
 * side, and docs/channel.md says what is guaranteed.
 *
 * Any thread may call any of these at any time. Threads of a warp that arrive together share one request. Each gives
 * an outcome from protocol.h, and PTXL_DONE is 0. Timeouts are in nanoseconds, or PTXL_NEVER or PTXL_DEFAULT_TIMEOUT.
 */
#ifndef PTXLAB_CHANNEL_CUH
#define PTXLAB_CHANNEL_CUH

#include "detail/letters.cuh"
#include "detail/printing.cuh"

/* Whether the host has asked the kernel to end. It seldom crosses the link, so a loop may ask on every turn. */
PTXL_INLINE bool ptxl_cancelled(ptxl_link *link)
{
    return ptxl_detail::line_of(link).is_foreign || ptxl_detail::is_cancelled(link, ptxl_detail::nanoseconds());
}

/* As printf. The host has the text when this returns. */
template <class... Arguments>
PTXL_INLINE ptxl_outcome ptxl_printf(ptxl_link *link, const char *format, Arguments... arguments)
{
    static_assert(8 * sizeof...(arguments) <= PTXL_MAX_PRINT_ARGUMENT_BYTES, "ptxl_printf takes up to 32 arguments");
    ptxl_u64 packed[sizeof...(arguments) + 1];
    ptxl_u32 size = 0;
    ptxl_detail::pack((char *)packed, size, arguments...);
    return ptxl_detail::print(link, format, packed, size);
}

PTXL_INLINE ptxl_outcome ptxl_progress(ptxl_link *link, ptxl_u64 done, ptxl_u64 total)
{
    ptxl_detail::line host = ptxl_detail::line_of(link);
    if (host.is_foreign)
        return ptxl_detail::refuse_foreign(host.link);
    ptxl_u64 report[] = {done, total};
    return ptxl_detail::call(host, PTXL_FUNCTION_PROGRESS, report, sizeof report, nullptr, 0, PTXL_DEFAULT_TIMEOUT);
}

/* Takes the host's next message; each goes to one thread. *size is its whole length, even if only `capacity` bytes
 * fitted, which gives PTXL_TOO_LARGE. Running out of time loses nothing, and the host is not told of it. */
PTXL_OUTLINE ptxl_outcome ptxl_receive(ptxl_link *link, void *buffer, ptxl_u32 capacity, ptxl_u32 *size,
                                       ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    using namespace ptxl_detail;
    *size = 0;
    line host = line_of(link);
    if (host.is_foreign)
        return ptxl_detail::refuse_foreign(host.link);
    patience wait = patience_for(timeout, host.timeout);
    ptxl_outcome outcome = try_receive(link, buffer, capacity, size), impatience = PTXL_DONE;
    while (outcome == PTXL_PENDING && !(impatience = consider(host.link, wait))) {
        __nanosleep(wait.sleep);
        outcome = try_receive(link, buffer, capacity, size);
    }
    return impatience ? impatience : outcome;
}

/* Calls a function that the host has registered with these sizes. The timeout counts once for a free slot
 * and once for the answer, and a call that ran out of the second may still be carried out. If the function is to see
 * other mapped memory that the thread wrote, call __threadfence_system() first. */
PTXL_INLINE ptxl_outcome ptxl_call_bytes(ptxl_link *link, ptxl_u32 function, const void *argument,
                                         ptxl_u32 argument_bytes, void *result, ptxl_u32 result_bytes,
                                         ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    ptxl_detail::line host = ptxl_detail::line_of(link);
    ptxl_outcome outcome = ptxl_detail::check_call(host, function, argument_bytes, result_bytes);
    return outcome ? outcome
                   : ptxl_detail::call(host, function, argument, argument_bytes, result, result_bytes, timeout);
}

template <class Argument, class Result>
PTXL_INLINE ptxl_outcome ptxl_call(ptxl_link *link, ptxl_u32 function, const Argument &argument, Result *result,
                                   ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    return ptxl_call_bytes(link, function, &argument, sizeof argument, result, sizeof *result, timeout);
}

/* One thread's claim on a result. It keeps a slot from all other calls until it is spent, or the channel is reset. */
typedef ptxl_detail::seat ptxl_ticket;

/* Starts a call. It waits only for a free slot. */
PTXL_INLINE ptxl_outcome ptxl_submit_bytes(ptxl_link *link, ptxl_u32 function, const void *argument,
                                           ptxl_u32 argument_bytes, ptxl_u32 result_bytes, ptxl_ticket *ticket,
                                           ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    using namespace ptxl_detail;
    ticket->lanes = 0;
    line host = line_of(link);
    if (ptxl_outcome outcome = check_call(host, function, argument_bytes, result_bytes))
        return outcome;
    u32 team = present(), group = alike(team, host.link, request_for(function, argument_bytes, result_bytes));
    patience wait = patience_for(timeout, host.timeout);
    ptxl_outcome outcome = submit(host, group, function, argument, argument_bytes, result_bytes, wait, ticket);
    __syncwarp(team);
    return outcome;
}

/* As in ptxl_submit<float>(link, function, argument, &ticket). */
template <class Result, class Argument>
PTXL_INLINE ptxl_outcome ptxl_submit(ptxl_link *link, ptxl_u32 function, const Argument &argument, ptxl_ticket *ticket,
                                     ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    return ptxl_submit_bytes(link, function, &argument, sizeof argument, sizeof(Result), ticket, timeout);
}

/* Every outcome but PTXL_PENDING spends the ticket. `result` has room for the size that was submitted. */
PTXL_INLINE ptxl_outcome ptxl_wait(ptxl_link *link, ptxl_ticket *ticket, void *result,
                                   ptxl_u64 timeout = PTXL_DEFAULT_TIMEOUT)
{
    using namespace ptxl_detail;
    line host = line_of(link);
    if (host.is_foreign)
        return ptxl_detail::refuse_foreign(host.link);
    bool seated = ticket->lanes;
    if (!seated)
        complain(host.link, PTXL_BAD_REQUEST, PTXL_TROUBLE_SPENT_TICKET);
    patience wait = patience_for(timeout, host.timeout);
    ptxl_outcome outcome = await(host, present(), seated, *ticket, result, ticket->result_bytes, wait);
    if (outcome != PTXL_PENDING)
        ticket->lanes = 0;
    return outcome;
}

PTXL_INLINE ptxl_outcome ptxl_poll(ptxl_link *link, ptxl_ticket *ticket, void *result)
{
    return ptxl_wait(link, ticket, result, 0);
}

#endif
