/* What the tests of the runtime and of the native engine share: a fresh folder for each test, which holds its cache and
 * steers mock_ptxas, and a context that keeps its notices. */
#ifndef PTXLAB_TESTS_RUNTIME_FIXTURE_H
#define PTXLAB_TESTS_RUNTIME_FIXTURE_H

#include "base/file.h"
#include "support/harness.h"

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"

struct fixture {
    char folder[PATH_MAX];
    struct harness harness;
    struct text notices;
    ptxl_error *error;
};
extern struct fixture fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* Ends the process as skipped if there is no GPU, real or simulated. */
void require_gpu(void);
bool gpu_is_simulated(void);
/* From now on ptxas is the mock. After require_gpu() found a real GPU, the mock hands over to the real one. */
void use_mock_ptxas(void);

/* Replaces the fixture's context, as a new process would. */
void open_context(ptxl_context_options options);
/* Modules are freed with the context. */
ptxl_module *load_with(const void *source, size_t size, ptxl_module_options options);
ptxl_module *load(const char *ptx);
ptxl_kernel *kernel_of(ptxl_module *module, const char *name);
/* Runs a kernel whose only parameter is a buffer of `count` words, on one thread unless `options` says otherwise. */
ptxl_engine run_words(ptxl_kernel *kernel, ptxl_launch_options options, uint32_t *words, size_t count);
/* Gives the one word that the kernel stores. */
uint32_t run_on(ptxl_kernel *kernel, ptxl_engine engine);

#define CHECK(call) harness_check((call), &fixture.error)
/* The call was given &fixture.error, which stays readable until the next refusal. */
#define REFUSED(call, status, words) (forget_error(), expect_refusal((call), (status), (words)))
void forget_error(void);
void expect_refusal(ptxl_status status, ptxl_status expected, const char *words);
void assert_contains(const char *text, const char *words);

/* Names are within the fixture's folder. The path is good until three more have been asked for. */
const char *path_of(const char *name);
void put_file(const char *name, const char *contents);
/* "" if there is none. Good until the next call. */
const char *contents_of(const char *name);
bool exists(const char *name);
/* Counts the files of a folder whose names end so. */
int count_files(const char *folder, const char *ending);
int count_compiles(void);

/* Fails the test if the condition does not come true within half a minute. */
#define EVENTUALLY(condition)                  \
    for (int tries = 0; !(condition); tries++) \
    nap_or_fail(tries, #condition)
void nap_or_fail(int tries, const char *condition);

#endif
