/* ptxlab-random: the differential tests, for developers and CI. docs/benchmark.md describes them. */
#include "random/compare.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

static const char usage[] = "ptxlab-random cpu|gpu FIRST COUNT [SECONDS [THREADS]] | show SEED | reduce SEED [ENGINE]";

static int compare(bool on_gpu, const uint64_t numbers[4])
{
    struct comparison comparison = {on_gpu, numbers[0], (uint32_t)numbers[1], (double)numbers[2], (unsigned)numbers[3]};
    struct comparison_totals totals;
    double start = clock_seconds();
    enum exit_status status = random_compare(&comparison, &totals);
    if (status == EXIT_DECLINED)
        return EXIT_SKIPPED;
    printf("%u kernels compared in %s, with %u mismatches", totals.compared, duration(clock_seconds() - start).text,
           totals.mismatches);
    if (on_gpu)
        printf("; optimised ptxas failed on %u, and %u more had no reference", totals.ptxas_errors,
               totals.without_reference);
    puts("");
    return status || totals.mismatches || !totals.compared;
}

static int print(struct random_program program)
{
    enum exit_status status = program.ptx.failed ? report_no_memory() : EXIT_DONE;
    if (!status)
        fputs(program.ptx.bytes, stdout);
    text_release(&program.ptx);
    return status;
}

static int reduce(uint64_t seed, const char *name)
{
    ptxl_engine engine = PTXL_ENGINE_INTERP;
    while (ptxl_engine_name(engine) && strcmp(ptxl_engine_name(engine), name) != 0)
        engine++;
    if (!ptxl_engine_name(engine))
        return report_usage("the engine is quick-cpu, quick, interp or native, not '%s'", name);
    struct random_program program;
    enum exit_status status = random_reduce(seed, engine, &program);
    return status ? (int)status : print(program);
}

int main(int argc, char **argv)
{
    uint64_t numbers[4] = {0};
    int count = 0;
    for (char *end = ""; count < 4 && count + 2 < argc; count++) {
        numbers[count] = strtoull(argv[count + 2], &end, 10);
        if (*end || end == argv[count + 2])
            break;
    }
    bool all_numbers = count == argc - 2;
    if (count >= 2 && all_numbers && (strcmp(argv[1], "cpu") == 0 || strcmp(argv[1], "gpu") == 0))
        return compare(argv[1][0] == 'g', numbers);
    if (count == 1 && all_numbers && strcmp(argv[1], "show") == 0)
        return print(random_program_write(numbers[0], NULL));
    if (count == 1 && argc <= 4 && strcmp(argv[1], "reduce") == 0)
        return reduce(numbers[0], argc == 4 ? argv[3] : "quick-cpu");
    return report_usage("usage: %s", usage);
}
