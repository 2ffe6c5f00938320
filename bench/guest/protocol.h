/* ptxlab-guest THREADS BYTES|launches: a plain driver-API program, for `bench exec` to run with and without ptxlab.
 *
 * It loads the PTX of a job's input. To the job's output it writes a double, the seconds from its load call to the end
 * of one launch, and then BYTES of the results. With `launches`, the double is the time that one launch call takes. */
#ifndef PTXLAB_BENCH_GUEST_PROTOCOL_H
#define PTXLAB_BENCH_GUEST_PROTOCOL_H

#define GUEST_PROGRAM "ptxlab-guest"
#define GUEST_LAUNCHES "launches"

#endif
