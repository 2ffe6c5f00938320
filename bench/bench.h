/* `ptxlab bench [GROUP...] [--json FILE]`. docs/benchmark.md gives the method of each figure. */
#ifndef PTXLAB_BENCH_BENCH_H
#define PTXLAB_BENCH_BENCH_H

/* argv[0] is "bench". Returns the exit status. */
int bench_main(int argc, char **argv);

#endif
