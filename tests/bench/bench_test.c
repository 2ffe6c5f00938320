#include "base/file.h"
#include "bench.h"
#include "figures.h"
#include "jobs.h"

#include <jansson.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define BENCH(...) bench((char *[]){"bench", __VA_ARGS__, NULL})

static int bench(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    return bench_main(argc, argv);
}

static void medians(void **state)
{
    (void)state;
    assert_true(median((double[]){9, 1, 4}, 3) == 4);
    assert_true(median((double[]){9, 1, 4, 2}, 4) == 3);
}

static void a_mean_is_withheld_if_a_workload_failed(void **state)
{
    (void)state;
    struct results results = {.columns = {{.name = "a"}, {.name = "b"}, {.name = "c"}}, .count = 3};
    const double growths[] = {2, FIGURE_NOT_APPLICABLE, 50}, slowdowns[] = {2, FIGURE_MISSING, 50};
    for (size_t i = 0; i < results.count; i++) {
        results.columns[i].figures[FIGURE_GROWTH] = growths[i];
        results.columns[i].figures[FIGURE_SLOWDOWN] = slowdowns[i];
    }
    struct text text = {0};
    figures_write_json(&results, &text);
    json_t *json = json_loads(text.bytes, 0, NULL);
    assert_true(json_real_value(json_object_get(json, "interp.growth")) == 10);
    assert_true(json_is_null(json_object_get(json, "interp.slowdown")));
    assert_true(json_real_value(json_object_get(json, "interp.slowdown.c")) == 50);
    assert_null(json_object_get(json, "interp.slowdown.b"));
    json_decref(json);
    text_release(&text);
}

static void flawed_outputs_are_noticed(void **state)
{
    (void)state;
    const struct workload workload = {.element = ELEMENT_F32};
    float output[100];
    for (int i = 0; i < 100; i++)
        output[i] = (float)i;
    assert_null(workload_output_flaw(&workload, output, 100));
    output[99] = INFINITY;
    assert_string_equal(workload_output_flaw(&workload, output, 100), "is not finite");
    memset(output + 80, 0, 20 * sizeof *output);
    assert_string_equal(workload_output_flaw(&workload, output, 100), "repeats between threads");
}

static void a_job_that_has_lost_is_stopped(void **state)
{
    const struct text input = {.bytes = "text", .size = 4};
    struct text outputs[3] = {0};
    struct job jobs[] = {
        {.command = {"/bin/cp", JOB_INPUT, JOB_OUTPUT}, .input = &input, .output = &outputs[0], .race = state},
        {.command = {"/bin/sleep", "100"}, .output = &outputs[1], .race = state, .only_if_first = true},
        {.command = {"/bin/sleep", "0.5"}, .output = &outputs[2], .race = state},
    };
    assert_true(jobs_run("racing", jobs, 3));
    assert_string_equal(outputs[0].bytes, "text");
    assert_int_equal(jobs[1].state, JOB_OVERTAKEN);
    assert_int_equal(jobs[2].state, JOB_FINISHED);
    assert_true(jobs[2].seconds > 0.49);
    for (size_t i = 0; i < 3; i++)
        text_release(&outputs[i]);
}

static void failed_jobs_give_no_output(void **state)
{
    (void)state;
    struct text output = {0};
    struct job jobs[] = {{.name = "failing", .command = {"/bin/false"}, .output = &output},
                         {.name = "absent", .command = {"/no/such/program"}, .output = &output}};
    assert_false(jobs_run("failing", jobs, 2));
    assert_int_equal(jobs[0].state, JOB_FAILED);
    assert_int_equal(jobs[1].state, JOB_FAILED);
    assert_null(output.bytes);
}

static void wrong_usage_is_refused(void **state)
{
    (void)state;
    assert_int_equal(BENCH("interpp"), 2);
    assert_int_equal(BENCH("--jason", "x"), 2);
    assert_int_equal(BENCH("--json"), 2);
    assert_int_equal(BENCH("--workload", "tap"), 2);
    assert_int_equal(BENCH("--samples", "0"), 2);
    assert_int_equal(BENCH("--prepare", "sm_90"), 2);
    assert_int_equal(BENCH("--json", "/no/such/folder/figures.json"), 1);
}

static void lowering_is_measured_without_a_gpu(void **state)
{
    (void)state;
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    int file = file_create_in_memory();
    char path[PATH_MAX];
    path_format(path, "/dev/fd/%d", file);
    assert_int_equal(BENCH("interp", "--workload", "shapes", "--samples", "1", "--json", path), 0);
    json_t *json = json_load_file(path, 0, NULL);
    assert_in_range(json_integer_value(json_object_get(json, "suite.statements.shapes")), 8000, 8100);
    assert_true(json_real_value(json_object_get(json, "interp.statements_per_s")) > 0);
    assert_true(json_real_value(json_object_get(json, "interp.growth")) > 0);
    /* The copy of the text alone is one byte for each. */
    assert_true(json_real_value(json_object_get(json, "interp.memory_per_byte")) > 1);
    assert_true(json_is_null(json_object_get(json, "interp.slowdown")));
    assert_true(json_is_null(json_object_get(json, "gpu")));
    json_decref(json);
    file_close(file);
    assert_int_equal(BENCH("--brief"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(medians),
        cmocka_unit_test(a_mean_is_withheld_if_a_workload_failed),
        cmocka_unit_test(flawed_outputs_are_noticed),
        cmocka_unit_test(a_job_that_has_lost_is_stopped),
        cmocka_unit_test(failed_jobs_give_no_output),
        cmocka_unit_test(wrong_usage_is_refused),
        cmocka_unit_test(lowering_is_measured_without_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
