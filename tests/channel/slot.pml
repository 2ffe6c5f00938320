/* One slot of the channel, as include/ptxlab/detail/slots.cuh and src/channel/calls.c run it.
 *
 * Warps of two threads make calls for ever. A thread may give up at any point of its wait, and the host may be
 * arbitrarily slow. The sequence has two bits, so it wraps. Relaxed stores to the host wait in `flight` and land in any
 * order; a release first lets them all land.
 *
 * Checked: a slot has one holder; the host serves each request once, with its caller's own arguments; and a thread
 * accepts only the answer to its own call. Each FAULT macro takes out one safeguard, and must make the check fail. */

#define WARPS 2
#define LANES 2
#define SEQUENCES 4
#define RESTAMP_EVERY 2

/* The claim, in GPU memory. */
byte holders, requests;
bit abandoned;

/* Mapped memory. A stamped word is its sequence plus SEQUENCES times its datum. */
#define DOORBELL 0
#define EXPRESS(lane) (1 + (lane))
#define ARGUMENT(lane) (1 + LANES + (lane))
#define WORDS (1 + 2 * LANES)
byte to_host[WORDS], flight[WORDS], answers[LANES], results[LANES];

#define STAMP(word) ((word) % SEQUENCES)
#define DATUM(word) ((word) / SEQUENCES)
#define REQUEST(lanes, express) ((lanes) * 2 + (express))

/* Only for the assertions: what the latest request's threads passed, and whether it has yet to be served. */
byte passed;
bit owed;

inline store(word, value)
{
    assert(!flight[word]); /* One writer at a time. */
    flight[word] = (value) + 1
}

#define LANDED (!flight[0] && !flight[1] && !flight[2] && !flight[3] && !flight[4])
#define LAND(word) :: d_step { flight[word] -> to_host[word] = flight[word] - 1; flight[word] = 0 }

active proctype link()
{
end:
    do
    LAND(0) LAND(1) LAND(2) LAND(3) LAND(4)
    od
}

/* One thread looks for its answer. */
inline look(lane)
{
    waiting & 1 << lane && STAMP(answers[express * lane]) == sequence ->
    assert((express -> DATUM(answers[lane]) : results[lane]) == datum && !owed);
    waiting = waiting & ~(1 << lane)
}

inline give_up(lane)
{
    waiting & 1 << lane ->
#ifndef FAULT_FORGETS_ABANDONING
    abandoned = 1;
#endif
    waiting = waiting & ~(1 << lane)
}

inline leave()
{
    holders--;
    requests = (holders -> requests : (requests + 1) % SEQUENCES)
}

active [WARPS] proctype warp()
{
    byte lanes, sequence, datum, waiting, lane;
    bit express;
    do
    :: atomic {
           !holders && (!abandoned || STAMP(answers[0]) == requests) ->
           select (lanes : 1 .. LANES);
           holders = lanes;
           abandoned = 0;
           sequence = (requests + 1) % SEQUENCES;
           if
           :: sequence % RESTAMP_EVERY -> express = 1
           :: express = 0
           fi;
           select (datum : 1 .. 2);
           assert(!owed);
           owed = 1;
           passed = datum
       }
       d_step {
           for (lane : 0 .. LANES - 1) {
               if
               :: lane < lanes && express -> store(EXPRESS(lane), datum * SEQUENCES + sequence)
               :: lane < lanes && !express -> store(ARGUMENT(lane), datum)
               :: else
               fi;
#ifndef FAULT_NEVER_RESTAMPS
               if
               :: sequence % RESTAMP_EVERY == 0 -> store(EXPRESS(lane), sequence)
               :: else
               fi
#endif
           }
           lane = 0
       }
       d_step {
#ifndef FAULT_RINGS_WITHOUT_RELEASE
           express || LANDED ->
#endif
           store(DOORBELL, REQUEST(lanes, express) * SEQUENCES + sequence);
           waiting = (1 << lanes) - 1
       }
       do
       :: d_step { look(0); leave() }
       :: d_step { look(1); leave() }
       :: d_step { give_up(0); leave() }
       :: d_step { give_up(1); leave() }
       :: d_step { !waiting -> lanes = 0; sequence = 0; datum = 0; express = 0 }; break
       od
    od
}

#define HAS_ARRIVED(lane) (lane >= DATUM(to_host[DOORBELL]) / 2 || STAMP(to_host[EXPRESS(lane)]) == STAMP(to_host[DOORBELL]))

active proctype host()
{
    byte served, lanes, lane, words, datum;
    bit express;
end:
    do
    :: d_step {
           STAMP(to_host[DOORBELL]) != served && (DATUM(to_host[DOORBELL]) % 2 == 0 || HAS_ARRIVED(0) && HAS_ARRIVED(1)) ->
           served = STAMP(to_host[DOORBELL]);
           lanes = DATUM(to_host[DOORBELL]) / 2;
           express = DATUM(to_host[DOORBELL]) % 2;
           for (lane : 0 .. lanes - 1) {
               datum = (express -> DATUM(to_host[EXPRESS(lane)]) : to_host[ARGUMENT(lane)]);
               assert(owed && datum == passed);
               results[lane] = (express -> results[lane] : datum)
           }
           owed = 0;
           words = (express -> lanes : (served % RESTAMP_EVERY -> 1 : LANES));
#ifdef FAULT_NEVER_RESTAMPS
           words = (express -> lanes : 1)
#endif
       }
       do /* The first word goes last. */
       :: d_step { words -> words--; answers[words] = express * datum * SEQUENCES + served }
       :: !words -> break
       od
    od
}
