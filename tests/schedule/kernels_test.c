/* On a GPU: nvcc's kernels give the same bits once the scheduler has replaced every control code. Their few warps each
 * have a warp scheduler to themselves, so nothing hides a short stall. */
#include "base/numbers.h"
#include "kernels/cases.h"
#include "schedule/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void reschedule(void *user, const char *name, struct listing *listing)
{
    (void)user;
    listing_strip(listing);
    listing_expect_none(listing, name, listing_schedule(listing));
}

static void run(const struct text *cubin, const struct kernel_case *of, double *output)
{
    union input input;
    struct settings settings = launch_settings;
    fill_input(of->input, &input);
    device_run(cubin->bytes, of->kernel, launch_shape(of->shape), (struct device_buffer){&input, sizeof input},
               (struct device_buffer){output, MAX_OUTPUTS * sizeof *output}, &settings);
}

static void keep_their_results(void **state)
{
    static const double zeros[MAX_OUTPUTS];
    struct text original = {0}, ours = {0};
    for (const struct kernel_case *of = kernel_cases; of < kernel_cases + kernel_case_count; of++) {
        if (of == kernel_cases || strcmp(of->file, of[-1].file) != 0) {
            original.size = ours.size = 0;
            listing_read_kernels(of->file, *state, &original);
            text_append(&ours, original.bytes, original.size);
            listing_visit_cubin(ours.bytes, ours.size, reschedule, NULL);
            assert_memory_not_equal(ours.bytes, original.bytes, original.size);
        }
        double expected[MAX_OUTPUTS], found[MAX_OUTPUTS];
        run(&original, of, expected);
        run(&ours, of, found);
        /* That one multiplies by variables which only the runtime's test sets. */
        if (strcmp(of->kernel, "module_variables") != 0)
            assert_memory_not_equal(expected, zeros, sizeof zeros);
        if (memcmp((const void *)expected, (const void *)found, sizeof found) != 0)
            fail_msg("%s gives another result", of->kernel);
    }
    printf("%zu kernels, %s\n", kernel_case_count, (const char *)*state);
    text_release(&original);
    text_release(&ours);
}

enum { HOPPER_THREADS = 128 };

/* The input's word i is 7 * i. */
static uint32_t copied(uint32_t g)
{
    return 7 * (g + 1) + g;
}

static uint32_t exchanged(uint32_t g)
{
    return 3 * 7 * (g ^ HOPPER_THREADS);
}

static uint32_t multiplied(uint32_t g)
{
    return 4 * (g + 32);
}

static void hopper_kernels_are_right(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        unsigned blocks;
        uint32_t (*expected)(uint32_t thread);
    } kernels[] = {{"bulk_copy", 1, copied}, {"cluster_exchange", 2, exchanged}, {"warpgroup_product", 1, multiplied}};
    uint32_t input[2 * HOPPER_THREADS], output[2 * HOPPER_THREADS];
    for (uint32_t i = 0; i < COUNT_OF(input); i++)
        input[i] = 7 * i;
    struct text cubin = {0};
    listing_read_kernels("hopper", "optimized", &cubin);
    listing_visit_cubin(cubin.bytes, cubin.size, reschedule, NULL);
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        device_run(cubin.bytes, kernels[i].name,
                   (ptxl_launch_options){.grid = {kernels[i].blocks}, .block = {HOPPER_THREADS}},
                   (struct device_buffer){input, sizeof input}, (struct device_buffer){output, sizeof output}, NULL);
        for (uint32_t g = 0; g < kernels[i].blocks * HOPPER_THREADS; g++)
            if (output[g] != kernels[i].expected(g))
                fail_msg("thread %u of %s gives %u", g, kernels[i].name, output[g]);
    }
    text_release(&cubin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(keep_their_results, "optimized"),
        cmocka_unit_test_prestate(keep_their_results, "debug"),
        cmocka_unit_test(hopper_kernels_are_right),
    };
    device_open();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device_close();
    return failures != 0;
}
