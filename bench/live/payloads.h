/* The values that the kernels and the host each work out for themselves. */
#ifndef PTXLAB_BENCH_LIVE_PAYLOADS_H
#define PTXLAB_BENCH_LIVE_PAYLOADS_H

/* Call i's argument, and word i of the file. Both its halves change with i. */
#define PAYLOAD(i) (0x9e3779b97f4a7c15ULL * (i))
#define ECHO(argument) ((argument) ^ 0x5bd1e9955bd1e995ULL)

/* Where a walker goes after a page whose words had this sum. */
#define NEXT_PAGE(sum, walker, pages) ((PAYLOAD((sum) ^ (sum) >> 29 ^ (walker)) >> 20) % (pages))

/* Of the payloads from `first` on, for an even `count`. */
#define PAYLOAD_SUM(first, count) PAYLOAD((count) / 2 * (2 * (first) + (count)-1))

#endif
