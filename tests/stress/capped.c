#include "stress/capped.h"

#include <sys/resource.h>

ptxl_error *error;

bool is_full(void)
{
    return getenv("PTXLAB_STRESS_FULL");
}

int capped_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
    rlim_t bytes = 8ULL << 30, seconds = is_full() ? 300 : 60;
    /* A sanitizer needs more of both. */
    if (!IS_SANITIZED && (setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}) ||
                          setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds})))
        return EXIT_FAILURE;
    return harness_main(argc, argv, tests, count);
}

void expect_done(ptxl_status status)
{
    harness_check(status, &error);
}

void expect_refusal(ptxl_status status, ptxl_status expected, const char *phrase)
{
    assert_int_equal(status, expected);
    if (!strstr(ptxl_error_message(error), phrase))
        fail_msg("'%s' lacks '%s'", ptxl_error_message(error), phrase);
    ptxl_error_free(error);
}

uint32_t run_for_word(const struct harness *harness, ptxl_module *module, uint64_t extra)
{
    uint32_t word;
    uint64_t out = harness_upload(harness, NULL, sizeof word);
    harness_run(harness, module, NULL, (ptxl_launch_options){0}, (void *[]){&out, &extra});
    harness_download(harness, &word, out, sizeof word);
    ptxl_module_free(module);
    return word;
}
