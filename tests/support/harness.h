/* What tests of running kernels share, on the public API. Any failure fails the cmocka test in hand. */
#ifndef PTXLAB_TESTS_SUPPORT_HARNESS_H
#define PTXLAB_TESTS_SUPPORT_HARNESS_H

#include "ptxlab/ptxlab.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

/* One engine, with a context to run it in. Kernels print to standard output, and nothing is cached. */
struct harness {
    ptxl_context *context;
    ptxl_engine engine;
    const char *ptxas_option; /* For the modules that it loads: PTXLAB_TEST_PTXAS_OPTION, or NULL. */
};

static inline bool runs_on_cpu(ptxl_engine engine)
{
    return engine == PTXL_ENGINE_CPU || engine == PTXL_ENGINE_QUICK_CPU;
}

/* Ends the process as skipped if the engine needs a GPU and there is none that suits it. */
struct harness harness_open(ptxl_engine engine);
void harness_close(struct harness *harness);

/* Whether its kernels run on the CPU, even if behind a stand-in driver. */
bool harness_is_simulated(const struct harness *harness);

/* The engine that a test program's first argument names; cpu if there is none. A second one filters the tests. */
ptxl_engine harness_parse_arguments(int argc, char **argv);
/* The whole of such a program's main. Each test's *state is the harness. */
int harness_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* Fails with the error's text, unless the status is PTXL_OK. As in: harness_check(ptxl_call(..., &error), &error). */
void harness_check(ptxl_status status, ptxl_error **error);

ptxl_module *harness_load(const struct harness *harness, const char *ptx);
/* A buffer holding a copy of `source`, or zeros if that is NULL. */
uint64_t harness_upload(const struct harness *harness, const void *source, size_t size);
/* Copies the buffer out and frees it. */
void harness_download(const struct harness *harness, void *destination, uint64_t address, size_t size);

/* Runs a kernel, or the only one for a NULL name, on the harness's engine, and waits for it. `options` needs only the
 * launch's shape; its time limit is a minute unless it says otherwise. */
ptxl_status harness_try(const struct harness *harness, ptxl_module *module, const char *kernel,
                        ptxl_launch_options options, void **arguments, ptxl_error **error);
void harness_run(const struct harness *harness, ptxl_module *module, const char *kernel, ptxl_launch_options options,
                 void **arguments);

/* What a GPU's user does with the driver. On the CPU they do nothing, and the stream is NULL. */
ptxl_stream harness_create_stream(const struct harness *harness);
void harness_destroy_stream(const struct harness *harness, ptxl_stream stream);
void harness_wait_for_every_kernel(const struct harness *harness);
void harness_set_stack(const struct harness *harness, size_t bytes_per_thread);

#endif
