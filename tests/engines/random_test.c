/* Random programs give the cpu engine's results. ptxlab-random tries many more, and shrinks one that fails. */
#include "random/rig.h"

#undef fail /* cmocka has one too. */
#include "support/harness.h"

enum { PROGRAMS = 40 };

static void run(struct rig *rig, uint64_t seed, ptxl_engine engine, struct rig_output *output)
{
    struct random_program program = random_program_write(seed, NULL);
    struct diagnostic diagnostic;
    ptxl_module *module;
    /* For native code on the emulator. The optimiser of ptxas 13.0 gets some of these wrong. */
    if (rig_load(rig, &program.ptx, PTXL_LANGUAGE_PTX, "-O0", &module, &diagnostic) ||
        rig_run(rig, &program, module, engine, FULL_OCCUPANCY, output, &diagnostic))
        fail_msg("%s on %s: %s", program.kernel, ptxl_engine_name(engine), diagnostic.message);
    ptxl_module_free(module);
    text_release(&program.ptx);
}

static void random_programs_agree_with_the_cpu_engine(void **state)
{
    static struct rig_output expected, actual;
    ptxl_engine engine = ((const struct harness *)*state)->engine;
    struct rig cpu, tested;
    struct diagnostic diagnostic;
    assert_int_equal(rig_open(&cpu, PTXL_DEVICE_CPU, &diagnostic), PTXL_OK);
    assert_int_equal(rig_open(&tested, runs_on_cpu(engine) ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU, &diagnostic), PTXL_OK);
    /* Only the program's own grid, since a simulated GPU is slow to fill. */
    tested.multiprocessors = 0;
    for (unsigned seed = 0; seed < PROGRAMS; seed++) {
        run(&cpu, seed, PTXL_ENGINE_CPU, &expected);
        run(&tested, seed, engine, &actual);
        if (rig_compare(&actual, &expected, &diagnostic))
            fail_msg("seed %u: %s", seed, diagnostic.message);
    }
    rig_close(&cpu);
    rig_close(&tested);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_agree_with_the_cpu_engine)};
    return harness_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
