#include "channel/rig.h"

#include <string.h>

__asm__(".pushsection .rodata\nrig_kernels: .incbin \"" KERNELS_PATH "\"\n.byte 0\n.popsection");
extern const char rig_kernels[];

enum { GPU_SCALE = 32 };

static struct harness harness;
static ptxl_module *module;
static uint32_t scale;

int rig_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
    harness = harness_open(harness_parse_arguments(argc, argv));
    module = harness_load(&harness, rig_kernels);
    scale = harness_is_simulated(&harness) ? 1 : GPU_SCALE;
    if (_cmocka_run_group_tests(ptxl_engine_name(harness.engine), tests, count, NULL, NULL))
        return 1;
    ptxl_module_free(module);
    harness_close(&harness);
    return 0;
}

uint32_t rig_scale(void)
{
    return scale;
}

static void keep_text(void *user, const char *text, size_t size)
{
    text_append(&((struct rig *)user)->printed, text, size);
}

static void keep_progress(void *user, uint64_t done, uint64_t total)
{
    ((struct rig *)user)->progress[0] += done;
    ((struct rig *)user)->progress[1] += total;
}

void rig_open(struct rig *rig, ptxl_channel_options options)
{
    *rig = (struct rig){.harness = &harness};
    text_put(&rig->printed, "");
    options.size = sizeof options;
    options.print = keep_text;
    options.progress = keep_progress;
    options.user = rig;
    ptxl_error *error;
    harness_check(ptxl_channel_create(harness.context, &options, &rig->channel, &error), &error);
}

void rig_open_paged(struct rig *rig, ptxl_paged_options options)
{
    ptxl_error *error;
    options.size = sizeof options;
    rig_open(rig, (ptxl_channel_options){.slots = 1});
    harness_check(ptxl_paged_create(rig->channel, &options, &rig->paged, &error), &error);
}

void rig_close(struct rig *rig)
{
    ptxl_error *error;
    harness_check(ptxl_channel_check(rig->channel, &error), &error);
    ptxl_paged_free(rig->paged);
    ptxl_channel_free(rig->channel);
    text_release(&rig->printed);
}

void rig_prepare(const char *name)
{
    ptxl_kernel *kernel;
    ptxl_error *error;
    harness_check(ptxl_module_find_kernel(module, name, &kernel, &error), &error);
    ptxl_launch_options options = {.size = sizeof options, .engine = harness.engine};
    harness_check(ptxl_prepare(kernel, &options, NULL, &error), &error);
}

ptxl_status rig_try(const struct rig *rig, struct shot shot, struct tally *tally)
{
    ptxl_link *link = ptxl_channel_link(rig->channel);
    ptxl_space *space = rig->paged ? ptxl_paged_space(rig->paged) : NULL;
    uint64_t out = harness_upload(&harness, NULL, sizeof *tally);
    ptxl_error *error = NULL;
    ptxl_status status = harness_try(&harness, module, shot.kernel,
                                     (ptxl_launch_options){.grid = {shot.blocks}, .block = {shot.threads}},
                                     (void *[]){&link, &space, &out, &shot.a, &shot.b}, &error);
    if (status)
        print_message("%s\n", ptxl_error_text(error));
    else
        harness_download(&harness, tally, out, sizeof *tally);
    ptxl_error_free(error);
    return status;
}

struct tally rig_run(const struct rig *rig, struct shot shot)
{
    struct tally tally = {0};
    assert_int_equal(rig_try(rig, shot, &tally), PTXL_OK);
    assert_int_equal(tally.wrong, 0);
    return tally;
}

void expect_failure(ptxl_status status, ptxl_error **error, ptxl_status expected, const char *phrase)
{
    assert_int_not_equal(status, PTXL_OK);
    if (status != expected || !strstr(ptxl_error_message(*error), phrase))
        fail_msg("expected status %d and '%s', but got %d and '%s'", expected, phrase, status,
                 ptxl_error_message(*error));
    ptxl_error_free(*error);
}

void rig_expect(const struct rig *rig, ptxl_status expected, const char *phrase)
{
    ptxl_error *error;
    expect_failure(ptxl_channel_check(rig->channel, &error), &error, expected, phrase);
    harness_check(ptxl_channel_reset(rig->channel, &error), &error);
}
