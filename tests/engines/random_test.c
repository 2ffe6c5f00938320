/* Random programs give the cpu engine's results on the GPU's engines.
 *
 * PTXLAB_SEEDS=FIRST,COUNT tries other programs. One that fails is left in the current folder, as random_SEED.ptx. */
#include "base/numbers.h"
#include "engines/random_program.h"
#include "support/snippet.h"

#include <stdio.h>
#include <stdlib.h>

typedef uint32_t results[RANDOM_MAX_THREADS][RANDOM_OUTPUT_WORDS];

static void run(const struct harness *harness, const struct random_program *program, results output)
{
    uint32_t words[RANDOM_INPUT_WORDS];
    for (uint32_t i = 0; i < COUNT_OF(words); i++)
        words[i] = snippet_input(i);
    ptxl_module *module = harness_load(harness, program->ptx.bytes);
    uint64_t input = harness_upload(harness, words, sizeof words),
             address = harness_upload(harness, NULL, sizeof(results));
    harness_run(harness, module, NULL, (ptxl_launch_options){.grid = {program->grid}, .block = {program->block}},
                (void *[]){&input, &address});
    harness_download(harness, output, address, sizeof(results));
    ptxl_memory_free(harness->context, input);
    ptxl_module_free(module);
}

static bool agree(unsigned long seed, results expected, results actual)
{
    for (unsigned thread = 0; thread < RANDOM_MAX_THREADS; thread++) {
        /* The hashes, from word 8 on, are in the order that they were made. */
        for (unsigned i = 0, word = 8; i < RANDOM_OUTPUT_WORDS; word = (++i + 8) % RANDOM_OUTPUT_WORDS) {
            if (expected[thread][word] != actual[thread][word]) {
                print_error("seed %lu: thread %u stored 0x%08x at offset %u, and 0x%08x on the cpu engine\n", seed,
                            thread, actual[thread][word], 4 * word, expected[thread][word]);
                return false;
            }
        }
    }
    return true;
}

static char kept[64];

/* Before the run, since a fault ends the test at once. */
static void keep(unsigned long seed, const struct random_program *program)
{
    snprintf(kept, sizeof kept, "random_%lu.ptx", seed);
    FILE *file = fopen(kept, "w");
    if (file) {
        fprintf(file, "%s// --grid %u --block %u\n", program->ptx.bytes, program->grid, program->block);
        fclose(file);
    }
}

static void random_programs_agree_with_the_cpu_engine(void **state)
{
    static results expected, actual;
    const char *seeds = getenv("PTXLAB_SEEDS");
    char *rest = NULL;
    unsigned long first = seeds ? strtoul(seeds, &rest, 10) : 0, count = seeds ? 1 : 36, failures = 0;
    if (rest && *rest)
        count = strtoul(rest + 1, NULL, 10);
    harness_set_stack(*state, 16384);
    struct harness cpu = harness_open(PTXL_ENGINE_CPU), tested = *(struct harness *)*state;
    /* The optimiser of ptxas 13.0 gets about one in fifty of these wrong, and it is the hardware that we want to hear.
     * For one, it does not make 0 of `lop3.b32 x, a, a, b, 0xd8; xor.b32 x, x, a`. */
    if (tested.engine == PTXL_ENGINE_NATIVE)
        tested.ptxas_option = "-O0";
    for (unsigned long seed = first; seed < first + count; seed++) {
        struct random_program program = random_program_write(seed);
        assert_false(program.ptx.failed);
        keep(seed, &program);
        run(&cpu, &program, expected);
        run(&tested, &program, actual);
        if (agree(seed, expected, actual))
            remove(kept);
        else
            failures++;
        text_release(&program.ptx);
    }
    harness_close(&cpu);
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_agree_with_the_cpu_engine)};
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
