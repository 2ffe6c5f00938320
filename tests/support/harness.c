#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_output(void *user, const char *text, size_t size)
{
    (void)user;
    fwrite(text, 1, size, stdout);
}

static void require_sm_90(struct harness *harness)
{
    ptxl_description facts = {.size = sizeof facts};
    ptxl_context_describe(harness->context, &facts);
    if (facts.gpu_sm == 90)
        return;
    fprintf(stderr, "skipped: the quick engine needs sm_90\n");
    harness_close(harness);
    exit(EXIT_SKIPPED);
}

struct harness harness_open(ptxl_engine engine)
{
    struct harness harness = {.engine = engine, .ptxas_option = getenv("PTXLAB_TEST_PTXAS_OPTION")};
    ptxl_context_options options = {
        .size = sizeof options,
        .device = runs_on_cpu(engine) ? PTXL_DEVICE_CPU : PTXL_DEVICE_GPU,
        .no_cache = 1,
        .output = write_output,
    };
    ptxl_error *error = NULL;
    ptxl_status status = ptxl_context_create(&options, &harness.context, &error);
    if (status == PTXL_OK && engine == PTXL_ENGINE_QUICK)
        require_sm_90(&harness);
    if (status == PTXL_OK)
        return harness;
    fprintf(stderr, "%s: %s\n", status == PTXL_ERROR_NO_GPU ? "skipped" : "failed", ptxl_error_message(error));
    ptxl_error_free(error);
    exit(status == PTXL_ERROR_NO_GPU ? EXIT_SKIPPED : EXIT_FAILURE);
}

void harness_close(struct harness *harness)
{
    ptxl_context_free(harness->context);
    harness->context = NULL;
}

bool harness_is_simulated(const struct harness *harness)
{
    ptxl_description description = {.size = sizeof description};
    ptxl_context_describe(harness->context, &description);
    return !description.gpu_name || strcmp(description.gpu_name, "Simulated GPU") == 0;
}

ptxl_engine harness_parse_arguments(int argc, char **argv)
{
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    for (int engine = 0; ptxl_engine_name((ptxl_engine)engine); engine++)
        if (strcmp(ptxl_engine_name((ptxl_engine)engine), argc > 1 ? argv[1] : "cpu") == 0)
            return (ptxl_engine)engine;
    fprintf(stderr, "usage: %s [ENGINE [TEST]]\n", argv[0]);
    exit(2);
}

static struct harness shared;

static int share_harness(void **state)
{
    *state = &shared;
    return 0;
}

int harness_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
    shared = harness_open(harness_parse_arguments(argc, argv));
    int failures = _cmocka_run_group_tests(ptxl_engine_name(shared.engine), tests, count, share_harness, NULL);
    /* A test that failed has left its modules loaded, and perhaps its kernel running. */
    if (!failures)
        harness_close(&shared);
    return failures != 0;
}

void harness_check(ptxl_status status, ptxl_error **error)
{
    if (status != PTXL_OK)
        fail_msg("%s", ptxl_error_text(*error));
}

ptxl_module *harness_load(const struct harness *harness, const char *ptx)
{
    const char *ptxas_options[] = {harness->ptxas_option, NULL};
    ptxl_module_options options = {.size = sizeof options, .name = "test.ptx", .ptxas_options = ptxas_options};
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    harness_check(ptxl_module_load(harness->context, ptx, strlen(ptx), &options, &module, &error), &error);
    return module;
}

uint64_t harness_upload(const struct harness *harness, const void *source, size_t size)
{
    uint64_t address = 0;
    ptxl_error *error = NULL;
    harness_check(ptxl_memory_allocate(harness->context, size, &address, &error), &error);
    if (source)
        harness_check(ptxl_memory_write(harness->context, address, source, size, NULL, &error), &error);
    return address;
}

void harness_download(const struct harness *harness, void *destination, uint64_t address, size_t size)
{
    ptxl_error *error = NULL;
    harness_check(ptxl_memory_read(harness->context, destination, address, size, NULL, &error), &error);
    ptxl_memory_free(harness->context, address);
}

ptxl_status harness_try(const struct harness *harness, ptxl_module *module, const char *kernel,
                        ptxl_launch_options options, void **arguments, ptxl_error **error)
{
    options.size = sizeof options;
    options.engine = harness->engine;
    if (options.timeout_seconds == 0)
        options.timeout_seconds = 60;
    ptxl_kernel *found = NULL;
    ptxl_status status = ptxl_module_find_kernel(module, kernel, &found, error);
    if (status == PTXL_OK)
        status = ptxl_launch(found, &options, arguments, NULL, error);
    return status == PTXL_OK ? ptxl_synchronize(harness->context, options.stream, error) : status;
}

void harness_run(const struct harness *harness, ptxl_module *module, const char *kernel, ptxl_launch_options options,
                 void **arguments)
{
    ptxl_error *error = NULL;
    harness_check(harness_try(harness, module, kernel, options, arguments, &error), &error);
}
