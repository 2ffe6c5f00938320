/* Background compiles, with a mock ptxas: they outlive their parent, stay within bounds and leave nothing behind. */
#include "native/native.h"
#include "ptx/ptx.h"
#include "runtime/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct toolchain toolchain;
static struct native_unit unit = {.kernel = IR_NO_INDEX, .architecture.sm = 90};

static void open_toolchain(void)
{
    use_mock_ptxas();
    toolchain_close(&toolchain);
    toolchain = (struct toolchain){0};
    toolchain_open(&toolchain);
    cache_locate(&toolchain.cache, NULL, 0);
    put_file("hold", "");
}

static struct native_job *start(bool tied)
{
    struct native_job *job = NULL;
    struct diagnostic diagnostic;
    if (native_job_start(&toolchain, &unit, tied, &job, &diagnostic))
        fail_msg("%s", diagnostic.message);
    return job;
}

static pid_t running_compiler(void)
{
    EVENTUALLY(exists("pid"));
    return (pid_t)strtol(contents_of("pid"), NULL, 10);
}

static bool is_gone(pid_t process)
{
    return kill(process, 0) && errno == ESRCH;
}

static void expect_cubin(struct native_job *job)
{
    struct text cubin = {0};
    struct diagnostic diagnostic;
    assert_int_equal(native_job_finish(job, &cubin, &diagnostic), PTXL_OK);
    assert_contains(cubin.bytes, "the_kernel");
    text_release(&cubin);
    native_job_free(job);
}

static void expect_failure(struct native_job *job, const char *words)
{
    struct text cubin = {0};
    struct diagnostic diagnostic;
    EVENTUALLY(native_job_is_done(job));
    assert_int_equal(native_job_finish(job, &cubin, &diagnostic), PTXL_ERROR_TOOL);
    assert_contains(diagnostic.message, words);
    assert_int_equal(count_files("cache", ".entry"), 0);
    native_job_free(job);
}

static void a_job_runs_beside_its_caller_and_leaves_no_child(void **state)
{
    (void)state;
    open_toolchain();
    struct native_job *job = start(false);
    assert_in_range(getpriority(PRIO_PROCESS, (id_t)running_compiler()), 10, 19);
    assert_false(native_job_is_done(job));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    unlink(path_of("hold"));
    expect_cubin(job);
    /* The entry and the lock file; and beside the cache, only the mock's own three files. */
    assert_int_equal(count_files("cache", ""), 2);
    assert_int_equal(count_files(".", ""), 4);
}

/* Returns once a process that started a job has exited and nothing holds its pipe open. */
static void start_in_a_process_that_exits(bool tied)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t parent = fork();
    if (parent == 0) {
        struct native_job *job;
        struct diagnostic diagnostic;
        dup2(ends[1], STDOUT_FILENO);
        ptxl_status status = native_job_start(&toolchain, &unit, tied, &job, &diagnostic);
        for (int tries = 0; tries < 6000 && !exists("pid"); tries++)
            usleep(5000);
        _exit((int)status);
    }
    close(ends[1]);
    char byte;
    int status = -1;
    assert_int_equal(read(ends[0], &byte, 1), 0);
    close(ends[0]);
    waitpid(parent, &status, 0);
    assert_int_equal(status, 0);
}

static void a_compile_finishes_into_the_cache_after_its_parent_exits(void **state)
{
    (void)state;
    open_toolchain();
    start_in_a_process_that_exits(false);
    assert_false(is_gone(running_compiler()));
    unlink(path_of("hold"));
    EVENTUALLY(count_files("cache", ".entry") == 1);
    expect_cubin(start(false));
    assert_int_equal(count_compiles(), 1);
}

static void a_tied_compile_ends_with_its_parent(void **state)
{
    (void)state;
    open_toolchain();
    start_in_a_process_that_exits(true);
    pid_t compiler = running_compiler();
    EVENTUALLY(is_gone(compiler));
    assert_int_equal(count_files("cache", ".entry"), 0);
}

static void one_compile_serves_all_who_ask(void **state)
{
    (void)state;
    open_toolchain();
    struct native_job *jobs[] = {start(false), start(false), start(false)};
    running_compiler();
    unlink(path_of("hold"));
    for (int i = 0; i < 3; i++)
        expect_cubin(jobs[i]);
    assert_int_equal(count_compiles(), 1);
}

static void with_every_seat_taken_only_an_awaited_compile_runs(void **state)
{
    (void)state;
    open_toolchain();
    unlink(path_of("hold"));
    int locks = cache_open_locks(&toolchain.cache);
    assert_int_equal(fcntl(locks, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1024}), 0);
    struct native_job *job = start(true);
    usleep(100000);
    assert_int_equal(count_compiles(), 0);
    expect_cubin(job);
    close(locks);
}

static void a_killed_compiler_is_reported(void **state)
{
    (void)state;
    open_toolchain();
    struct native_job *job = start(false);
    assert_int_equal(kill(running_compiler(), SIGKILL), 0);
    expect_failure(job, "ended by signal 9, perhaps for want of memory");
}

static void time_and_memory_are_bounded(void **state)
{
    (void)state;
    open_toolchain();
    setenv("PTXLAB_COMPILE_SECONDS", "0.1", 1);
    expect_failure(start(false), "ran past its 0.1 seconds");
    unsetenv("PTXLAB_COMPILE_SECONDS");
    setenv("PTXLAB_COMPILE_MIB", "32", 1);
    put_file("greedy", "");
    expect_failure(start(false), "outgrew its 32 MiB");
    assert_true(is_gone(running_compiler()));
}

static void an_unwritable_cache_or_ignored_children_do_no_harm(void **state)
{
    (void)state;
    put_file("cache", "a file, where the folder should be");
    signal(SIGCHLD, SIG_IGN);
    open_toolchain();
    unlink(path_of("hold"));
    expect_cubin(start(false));
    signal(SIGCHLD, SIG_DFL);
}

int main(void)
{
    static const char ptx[] = HEADER ".entry the_kernel() {}";
    struct ir_module *module;
    struct diagnostic diagnostic;
    if (ptx_parse(ptx, strlen(ptx), &module, &diagnostic))
        return 1;
    unit.module = module;
    toolchain_open(&toolchain);
    const struct CMUnitTest tests[] = {
        TEST(a_job_runs_beside_its_caller_and_leaves_no_child),
        TEST(a_compile_finishes_into_the_cache_after_its_parent_exits),
        TEST(a_tied_compile_ends_with_its_parent),
        TEST(one_compile_serves_all_who_ask),
        TEST(with_every_seat_taken_only_an_awaited_compile_runs),
        TEST(a_killed_compiler_is_reported),
        TEST(time_and_memory_are_bounded),
        TEST(an_unwritable_cache_or_ignored_children_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
