/* ptxlab: ordered accesses, and waits that back off and end. For channel.cuh and paging.cuh. */
#ifndef PTXLAB_DETAIL_WAITING_CUH
#define PTXLAB_DETAIL_WAITING_CUH

#include "layout.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "ptxlab's channel needs sm_70 or later"
#endif

#define PTXL_INLINE __device__ __forceinline__
/* For what is long and seldom on the fast path. */
#ifndef PTXL_OUTLINE
#define PTXL_OUTLINE inline __device__ __noinline__
#endif

/* Timeouts are in nanoseconds. With 0, an operation that would wait gives PTXL_PENDING. */
#define PTXL_NEVER (~0ull)
#define PTXL_DEFAULT_TIMEOUT (~0ull - 1) /* The one that the host chose. */

namespace ptxl_detail
{

typedef ptxl_u32 u32;
typedef ptxl_u64 u64;

#define PTXL_LOAD(name, instruction, type, constraint)                                            \
    PTXL_INLINE type name(const type *address)                                                    \
    {                                                                                             \
        type value;                                                                               \
        asm volatile(instruction " %0, [%1];" : "=" constraint(value) : "l"(address) : "memory"); \
        return value;                                                                             \
    }
#define PTXL_STORE(name, instruction, type, constraint)                                        \
    PTXL_INLINE void name(type *address, type value)                                           \
    {                                                                                          \
        asm volatile(instruction " [%0], %1;" : : "l"(address), constraint(value) : "memory"); \
    }
#define PTXL_UPDATE(name, instruction, type, constraint)                                              \
    PTXL_INLINE type name(type *address, type value)                                                  \
    {                                                                                                 \
        asm volatile(instruction " %0, [%1], %0;" : "+" constraint(value) : "l"(address) : "memory"); \
        return value;                                                                                 \
    }

/* Across the link there are only loads and stores. */
PTXL_LOAD(acquire_from_host, "ld.acquire.sys.global.b32", u32, "r")
PTXL_LOAD(acquire_from_host, "ld.acquire.sys.global.b64", u64, "l")
PTXL_STORE(store_to_host, "st.relaxed.sys.global.b64", u64, "l")
PTXL_STORE(release_to_host, "st.release.sys.global.b32", u32, "r")
PTXL_STORE(release_to_host, "st.release.sys.global.b64", u64, "l")

PTXL_LOAD(peek, "ld.relaxed.gpu.global.b32", u32, "r")
PTXL_LOAD(peek, "ld.relaxed.gpu.global.b64", u64, "l")
PTXL_LOAD(acquire, "ld.acquire.gpu.global.b32", u32, "r")
PTXL_LOAD(acquire, "ld.acquire.gpu.global.b64", u64, "l")
PTXL_STORE(poke, "st.relaxed.gpu.global.b32", u32, "r")
PTXL_STORE(poke, "st.relaxed.gpu.global.b64", u64, "l")
PTXL_STORE(release, "st.release.gpu.global.b32", u32, "r")
PTXL_STORE(release, "st.release.gpu.global.b64", u64, "l")
PTXL_STORE(add, "red.relaxed.gpu.global.add.u32", u32, "r")
PTXL_STORE(release_add, "red.release.gpu.global.add.u32", u32, "r")
PTXL_STORE(release_and, "red.release.gpu.global.and.b32", u32, "r")
PTXL_STORE(release_or, "red.release.gpu.global.or.b32", u32, "r")
PTXL_STORE(release_xor, "red.release.gpu.global.xor.b32", u32, "r")
PTXL_UPDATE(acquire_add, "atom.acquire.gpu.global.add.u32", u32, "r")
PTXL_UPDATE(acquire_or, "atom.acquire.gpu.global.or.b32", u32, "r")

#undef PTXL_LOAD
#undef PTXL_STORE
#undef PTXL_UPDATE

/* For a handle's fields that no kernel writes. The compiler may keep them in registers across the ordered accesses. */
PTXL_INLINE u32 fixed(const u32 &field)
{
    u32 value;
    asm("ld.global.nc.b32 %0, [%1];" : "=r"(value) : "l"(&field));
    return value;
}

template <class Wide> PTXL_INLINE Wide fixed(const Wide &field)
{
    u64 value;
    asm("ld.global.nc.b64 %0, [%1];" : "=l"(value) : "l"(&field));
    return (Wide)value;
}

PTXL_INLINE bool acquire_swap(u32 *address, u32 expected, u32 value)
{
    asm volatile("atom.acquire.gpu.global.cas.b32 %0, [%1], %2, %0;"
                 : "+r"(value)
                 : "l"(address), "r"(expected)
                 : "memory");
    return value == expected;
}

/* `auto` knows a kernel that uses the channel by this register's name. */
PTXL_INLINE u64 nanoseconds()
{
    u64 now;
    asm volatile("{ .reg .b64 ptxl_waits; mov.u64 ptxl_waits, %%globaltimer; mov.b64 %0, ptxl_waits; }" : "=l"(now));
    return now;
}

PTXL_INLINE u32 lane()
{
    u32 number;
    asm("mov.u32 %0, %%laneid;" : "=r"(number));
    return number;
}

/* The threads that are here together. ptxas 13.0 takes `activemask` to be the same in all threads that later run
 * together, and keeps it in a uniform register. But two such teams merge when they wait in the same loop, and one then
 * synchronizes with the other's mask. Adding the thread's own bit changes nothing but that belief. */
PTXL_INLINE u32 present()
{
    return __activemask() | 1u << lane();
}

PTXL_INLINE u32 leader_of(u32 lanes)
{
    return __ffs(lanes) - 1;
}

PTXL_INLINE u32 rank_in(u32 lanes)
{
    return __popc(lanes & ((1u << lane()) - 1));
}

/* Those of `team` for which it holds, even if another team votes at the same instruction. */
PTXL_INLINE u32 those(u32 team, bool holds)
{
    return __ballot_sync(team, holds) & team;
}

/* Those of `team` that ask the same of the same handle. */
PTXL_INLINE u32 alike(u32 team, const void *handle, u64 question)
{
    return __match_any_sync(team, (u64)handle) & __match_any_sync(team, question);
}

/* An index below `count` that differs between threads and between tries, so that contenders spread out. */
PTXL_INLINE u32 scatter(u32 count)
{
    u32 multiprocessor, warp;
    asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(multiprocessor), "=r"(warp));
    u32 mixed = ((multiprocessor * 64 + warp) * PTXL_LANES + lane()) * 0x9e3779b1u + (u32)clock64();
    return __umulhi((mixed ^ mixed >> 15) * 0x85ebca6bu, count);
}

/* Tells the host of the first failure, and returns the outcome. */
PTXL_INLINE ptxl_outcome complain(ptxl_link *link, ptxl_outcome outcome, ptxl_trouble trouble)
{
    if (outcome != PTXL_PENDING && outcome != PTXL_CANCELLED && !peek(&link->trouble) &&
        acquire_swap(&link->trouble, 0, trouble))
        release_to_host(&fixed(link->board)->trouble, (u32)trouble);
    return outcome;
}

/* For a link that was passed as a space, or the reverse. Either leads to the host. */
PTXL_INLINE ptxl_outcome refuse_foreign(void *handle)
{
    u32 version = *(const u32 *)handle;
    if (version == PTXL_LINK_VERSION || version == PTXL_SPACE_VERSION)
        complain(version == PTXL_LINK_VERSION ? (ptxl_link *)handle : ((ptxl_space *)handle)->link, PTXL_BAD_REQUEST,
                 PTXL_TROUBLE_FOREIGN_HANDLE);
    return PTXL_BAD_REQUEST;
}

/* However many threads ask, one at a time crosses the link for the answer. */
PTXL_INLINE bool is_cancelled(ptxl_link *link, u64 now)
{
    const long long look_every = 50000;
    u64 last = peek(&link->last_look);
    long long since = now - last;
    if ((since > look_every || since < -look_every) && atomicCAS(&link->last_look, last, now) == last &&
        acquire_from_host(&fixed(link->board)->cancelled))
        poke(&link->cancelled, 1u);
    return peek(&link->cancelled);
}

struct patience {
    u64 timeout;
    u64 start;
    u32 rounds;
    u32 sleep; /* Before the next try, in nanoseconds. */
};

PTXL_INLINE patience patience_for(u64 timeout, u64 usual)
{
    return {timeout == PTXL_DEFAULT_TIMEOUT ? usual : timeout, 0, 0, 0};
}

/* Follows a try that failed. PTXL_DONE means nap and try again; anything else is why not to. Cancellation ends the wait
 * only once it has lasted `grace` nanoseconds. */
PTXL_INLINE ptxl_outcome consider(ptxl_link *link, patience &wait, u32 grace = 0)
{
    const u32 eager_rounds = 4, longest_sleep = 16000;
    if (wait.timeout && wait.rounds++ < eager_rounds)
        return PTXL_DONE;
    u64 now = nanoseconds();
    if (!wait.start || now < wait.start)
        wait.start = now;
    u64 waited = now - wait.start;
    if (waited >= grace && is_cancelled(link, now))
        return PTXL_CANCELLED;
    if (!wait.timeout)
        return PTXL_PENDING;
    wait.sleep = waited / 4 < longest_sleep ? (u32)waited / 4 + 1 : longest_sleep;
    return waited > wait.timeout ? PTXL_TIMED_OUT : PTXL_DONE;
}

/* Says whether any of the team is still `waiting`, and if so sleeps as long as the first of those would. The team
 * loops and sleeps as one, since a thread that slept alone would leave the warp split. */
PTXL_INLINE bool nap(u32 team, bool waiting, u32 sleep)
{
    u32 waiters = those(team, waiting);
    if (waiters && (sleep = __shfl_sync(team, sleep, leader_of(waiters))))
        __nanosleep(sleep);
    return waiters;
}

PTXL_INLINE bool answers(u64 answer, u32 sequence)
{
    return (((u32)answer ^ sequence) & PTXL_SEQUENCE_MASK) == 0;
}

PTXL_INLINE ptxl_outcome outcome_of(u64 answer)
{
    return (ptxl_outcome)((u32)answer >> PTXL_ANSWER_OUTCOME_SHIFT);
}

} // namespace ptxl_detail

#endif
