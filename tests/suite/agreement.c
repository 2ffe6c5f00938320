/* Small instances of the benchmark's workloads give sound outputs, and the same bits on both engines. */
#include "suite/suite.h"

#include "base/numbers.h"
#include "support/pairing.h"

enum { BLOCKS = 2, THREADS = BLOCKS * SUITE_BLOCK, SEEDS = 2 };

static const struct workload instances[] = {
    {"tape", generate_tape, 1500, PTXL_LANGUAGE_PTX, ELEMENT_F32},
    {"shapes", generate_shapes, 1500, PTXL_LANGUAGE_PTX, ELEMENT_F32},
    {"kinetics", generate_kinetics, 20, PTXL_LANGUAGE_CUDA, ELEMENT_F64},
    {"bigint", generate_bigint, 1500, PTXL_LANGUAGE_PTX, ELEMENT_U64},
    {"branchy", generate_branchy, 3, PTXL_LANGUAGE_CUDA, ELEMENT_U32},
};

static struct pairing pairing;

static void run(const struct harness *harness, const struct workload *workload, const struct text *source, void *output)
{
    ptxl_module_options options = {.size = sizeof options, .name = workload->name, .language = workload->language};
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    harness_check(ptxl_module_load(harness->context, source->bytes, source->size, &options, &module, &error), &error);
    size_t bytes = THREADS * workload_element_size(workload);
    uint64_t address = harness_upload(harness, NULL, bytes);
    harness_run(harness, module, SUITE_KERNEL, (ptxl_launch_options){.grid = {BLOCKS}, .block = {SUITE_BLOCK}},
                (void *[]){&address});
    harness_download(harness, output, address, bytes);
    ptxl_module_free(module);

    const char *flaw = workload_output_flaw(workload, output, THREADS);
    if (flaw)
        fail_msg("the output %s on %s", flaw, ptxl_engine_name(harness->engine));
}

static void engines_agree(void **state)
{
    const struct workload *workload = *state;
    assert_non_null(pairing.reference.context);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct text source = {0};
        uint64_t tested[THREADS], reference[THREADS];
        workload->generate(&source, workload->size, seed);
        assert_false(source.failed);
        run(&pairing.tested, workload, &source, tested);
        run(&pairing.reference, workload, &source, reference);
        text_release(&source);
        pairing_compare(&pairing, tested, reference, THREADS, workload_element_size(workload));
    }
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[COUNT_OF(instances)];
    for (size_t i = 0; i < COUNT_OF(instances); i++)
        tests[i] = (struct CMUnitTest){
            .name = instances[i].name, .test_func = engines_agree, .initial_state = (void *)&instances[i]};
    return pairing_main(argc, argv, &pairing, tests, COUNT_OF(tests));
}
