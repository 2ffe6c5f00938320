/* Kernels that stop with a fault. That ruins a GPU's context for good, so each runs in a process of its own. */
#include "engines/services.h"
#include "support/snippet.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static ptxl_engine engine;
static char transcript[4096]; /* All that the child wrote, and then the error's message. */

/* Gives the status of the launch, or EXIT_SKIPPED. */
static int run_apart(const char *code)
{
    FILE *capture = tmpfile();
    assert_non_null(capture);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(capture), STDOUT_FILENO);
        dup2(fileno(capture), STDERR_FILENO);
        struct harness harness = harness_open(engine);
        struct text declarations = {0};
        declare_services(&declarations);
        declare_string(&declarations, "condition", "x < 40");
        declare_string(&declarations, "file", "source.cu");
        declare_string(&declarations, "function", "void check(int)");
        text_put(&declarations,
                 ".func dive(.reg .b32 %n) { .local .b32 own[16]; .reg .b64 %at; mov.u64 %at, own;"
                 "st.local.u32 [%at], %n; call dive, (%n); ld.local.u32 %n, [%at]; st.u32 [%at], %n; ret; }");
        ptxl_error *error = snippet_fail(
            &harness, (struct snippet){.grid = {2}, .block = {64}, .declarations = declarations.bytes, .code = code});
        printf("%s\n", error ? ptxl_error_message(error) : "");
        fflush(NULL);
        _exit(error ? (int)ptxl_error_status(error) : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    ssize_t size = pread(fileno(capture), transcript, sizeof transcript - 1, 0);
    transcript[size > 0 ? size : 0] = '\0';
    fclose(capture);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void expect_fault(const char *code, const char *words)
{
    int status = run_apart(code);
    if (status != PTXL_ERROR_FAULT || !strstr(transcript, words))
        fail_msg("expected a fault that mentions \"%s\", but got status %d and:\n%s", words, status, transcript);
}

/* clang-format off */

#define ASSERT_BELOW(limit) "setp.lt.u32 %p0, %g, " limit "; @%p0 bra DONE;" PTX(                                   \
    cvta.global.u64 %d0, condition;  cvta.global.u64 %d1, file;  cvta.global.u64 %d2, function;                     \
    { .param .b64 a;  .param .b64 b;  .param .b32 c;  .param .b64 d;  .param .b64 e;                                \
      st.param.b64 [a], %d0;  st.param.b64 [b], %d1;  st.param.b32 [c], 31;  st.param.b64 [d], %d2;                 \
      st.param.b64 [e], 1;  call __assertfail, (a, b, c, d, e); })

/* clang-format on */

static void a_trap_in_one_thread_stops_the_kernel(void **state)
{
    (void)state;
    expect_fault("setp.eq.u32 %p0, %g, 100; @%p0 trap; bar.sync 0;", "trap");
}

static void a_failed_assertion_gives_its_condition_and_place(void **state)
{
    (void)state;
    expect_fault(ASSERT_BELOW("127"), "x < 40");
    assert_non_null(strstr(transcript, "source.cu:31"));
}

static void a_write_through_a_null_pointer_faults(void **state)
{
    (void)state;
    expect_fault("ld.global.u64 %d0, [%data]; st.global.u32 [%d0], %g;", "address");
}

static void a_misaligned_load_faults(void **state)
{
    (void)state;
    expect_fault("mad.wide.u32 %d0, %g, 2, %in; ld.global.u32 %o0, [%d0];", "misaligned");
}

static void endless_recursion_faults(void **state)
{
    (void)state;
    /* The GPU itself sees only an access beyond the thread's local memory. */
    expect_fault("call dive, (%g);", engine == PTXL_ENGINE_NATIVE || engine == PTXL_ENGINE_QUICK ? "" : "stack");
}

int main(int argc, char **argv)
{
    engine = harness_parse_arguments(argc, argv);
    int status = run_apart(ASSERT_BELOW("128"));
    if (status != PTXL_OK) {
        fputs(transcript, stderr);
        return status == EXIT_SKIPPED ? EXIT_SKIPPED : 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trap_in_one_thread_stops_the_kernel),
        cmocka_unit_test(a_failed_assertion_gives_its_condition_and_place),
        cmocka_unit_test(a_write_through_a_null_pointer_faults),
        cmocka_unit_test(a_misaligned_load_faults),
        cmocka_unit_test(endless_recursion_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
