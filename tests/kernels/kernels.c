/* Runs nvcc's PTX for ordinary kernels. Each result must match the host's calculation, and the reference engine's bits
 * if one is named. The PTX is in the folder `kernels` beside this program. */
#include "base/file.h"
#include "base/numbers.h"
#include "kernels/cases.h"
#include "support/pairing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As CMakeLists.txt compiles them. */
static const struct build {
    const char *name;
    uint32_t sm;
    bool fast_math;
} builds[] = {{"optimized", 90, false}, {"debug", 80, false}, {"fast", 80, true}};

struct variant {
    const struct kernel_case *of;
    const struct build *build;
    char name[64];
};

union output {
    uint32_t words[MAX_OUTPUTS];
    float floats[MAX_OUTPUTS];
    double doubles[MAX_OUTPUTS];
};

static struct pairing pairing;
static char program_folder[PATH_MAX];
static uint32_t gpu_sm;

static ptxl_module *load(const struct harness *harness, const struct variant *variant, const union input *input)
{
    static const char *const host_variables[] = {"host_constant", "host_global"};
    char path[PATH_MAX];
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    assert_true(path_format(path, "%s/kernels/%s.%s.ptx", program_folder, variant->of->file, variant->build->name));
    harness_check(ptxl_module_load_file(harness->context, path, NULL, &module, &error), &error);
    for (size_t i = 0; i < COUNT_OF(host_variables); i++)
        if (ptxl_module_find_variable(module, host_variables[i], NULL, NULL, NULL) == PTXL_OK)
            harness_check(ptxl_module_write_variable(module, host_variables[i], 0, &input->words[i], sizeof(uint32_t),
                                                     NULL, &error),
                          &error);
    return module;
}

static ptxl_status try_variant(const struct harness *harness, const struct variant *variant, union output *output,
                               ptxl_error **error)
{
    union input input;
    fill_input(variant->of->input, &input);
    ptxl_module *module = load(harness, variant, &input);
    uint64_t in = harness_upload(harness, &input, sizeof input), out = harness_upload(harness, NULL, sizeof *output);
    struct settings settings = launch_settings;
    ptxl_status status = harness_try(harness, module, variant->of->kernel, launch_shape(variant->of->shape),
                                     (void *[]){&in, &out, &settings}, error);
    if (status == PTXL_OK)
        harness_download(harness, output, out, sizeof *output);
    else
        ptxl_memory_free(harness->context, out);
    ptxl_memory_free(harness->context, in);
    ptxl_module_free(module);
    return status;
}

static uint32_t sm_of(const struct harness *harness)
{
    ptxl_description description = {.size = sizeof description};
    if (harness->context && ptxl_context_device(harness->context) == PTXL_DEVICE_GPU)
        ptxl_context_describe(harness->context, &description);
    return description.gpu_sm;
}

static const struct variant *variant_or_skip(void **state)
{
    const struct variant *variant = *state;
    if (!gpu_sm)
        gpu_sm = MAX(sm_of(&pairing.tested), sm_of(&pairing.reference));
    if (gpu_sm && gpu_sm < variant->build->sm)
        skip();
    return variant;
}

static void run_and_check(const struct harness *harness, const struct variant *variant, union output *output)
{
    const struct kernel_case *of = variant->of;
    ptxl_error *error = NULL;
    harness_check(try_variant(harness, variant, output, &error), &error);

    union input input;
    double expected[MAX_OUTPUTS] = {0}, tolerance = variant->build->fast_math ? of->fast_tolerance : of->tolerance;
    fill_input(of->input, &input);
    of->calculate(&input, expected);
    for (size_t i = 0; i < MAX_OUTPUTS; i++) {
        double found = of->output == WORDS    ? (double)output->words[i]
                       : of->output == FLOATS ? (double)output->floats[i]
                                              : output->doubles[i];
        if (!(fabs(found - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))))
            fail_msg("element %zu is %.17g on %s, not %.17g", i, found, ptxl_engine_name(harness->engine), expected[i]);
    }
}

static void gives_its_result(void **state)
{
    const struct variant *variant = variant_or_skip(state);
    union output tested = {0}, reference = {0};
    run_and_check(&pairing.tested, variant, &tested);
    if (!pairing.reference.context)
        return;
    run_and_check(&pairing.reference, variant, &reference);
    bool on_cpu = runs_on_cpu(pairing.tested.engine) || runs_on_cpu(pairing.reference.engine);
    if (!on_cpu || !variant->of->approximate)
        pairing_compare(&pairing, &tested, &reference, MAX_OUTPUTS, variant->of->output == DOUBLES ? 8 : 4);
}

/* Runs the variant, and collects what reaches a standard stream meanwhile. */
static ptxl_status try_listening(const struct variant *variant, FILE *stream, struct text *heard, ptxl_error **error)
{
    union output output;
    int descriptor = fileno(stream), saved = dup(descriptor), capture = file_create_in_memory();
    assert_true(saved >= 0 && capture >= 0);
    fflush(stream);
    dup2(capture, descriptor);
    ptxl_status status = try_variant(&pairing.tested, variant, &output, error);
    fflush(stream);
    dup2(saved, descriptor);
    assert_int_equal(file_read_descriptor(capture, SIZE_MAX, heard), 0);
    text_put(heard, "");
    file_close(saved);
    file_close(capture);
    return status;
}

static void prints_its_lines(void **state)
{
    struct text printed = {0}, expected = {0};
    ptxl_error *error = NULL;
    harness_check(try_listening(variant_or_skip(state), stdout, &printed, &error), &error);
    union input input;
    fill_input(WORDS, &input);
    for (unsigned turn = 0; turn < BLOCK; turn += 21) {
        uint32_t word = input.words[turn];
        text_format(&expected, "%s %2u: %08x %+d %llu %.3f %c%%\n", turn % 2 ? "odd" : "even", turn, word, (int)word,
                    word * 1000003ull, word / 1024.0, 'a' + word % 26);
    }
    assert_string_equal(printed.bytes, expected.bytes);
    text_release(&printed);
    text_release(&expected);
}

/* A GPU's driver prints the condition, and the cpu engine puts it in the error. */
static void reports_its_assertion(void **state)
{
    struct text told = {0};
    ptxl_error *error = NULL;
    assert_int_equal(try_listening(variant_or_skip(state), stderr, &told, &error), PTXL_ERROR_FAULT);
    text_put(&told, ptxl_error_text(error));
    if (!strstr(told.bytes, "in[thread_index()] != in[70]"))
        fail_msg("the condition is missing from: %s", told.bytes);
    ptxl_error_free(error);
    text_release(&told);
}

struct plan {
    struct variant variants[256];
    struct CMUnitTest tests[256];
    size_t count;
};

static void plan_test(struct plan *plan, const struct kernel_case *of, const struct build *build,
                      CMUnitTestFunction test)
{
    assert_true(plan->count < COUNT_OF(plan->tests));
    struct variant *variant = &plan->variants[plan->count];
    *variant = (struct variant){.of = of, .build = build};
    snprintf(variant->name, sizeof variant->name, "%s.%s", of->kernel, build->name);
    plan->tests[plan->count++] =
        (struct CMUnitTest){.name = variant->name, .test_func = test, .initial_state = variant};
}

int main(int argc, char **argv)
{
    static const struct kernel_case printing = {.file = "services", .kernel = "print"};
    static const struct kernel_case failing = {.file = "services", .kernel = "assertion_that_fails"};
    static struct plan plan;
    for (const struct build *build = builds; build < builds + COUNT_OF(builds); build++) {
        for (const struct kernel_case *of = kernel_cases; of < kernel_cases + kernel_case_count; of++)
            if (build->fast_math ? of->fast_tolerance > 0 : build == builds || !of->optimized_only)
                plan_test(&plan, of, build, gives_its_result);
        if (!build->fast_math)
            plan_test(&plan, &printing, build, prints_its_lines);
    }
    /* Last, because it leaves a CUDA context unusable. */
    plan_test(&plan, &failing, &builds[0], reports_its_assertion);

    path_format(program_folder, "%s", argv[0]);
    path_to_parent(program_folder);
    return pairing_main(argc, argv, &pairing, plan.tests, plan.count);
}
