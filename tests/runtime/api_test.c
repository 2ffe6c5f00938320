/* The public API on the CPU: errors, options, names and launch checks. */
#include "runtime/fixture.h"

#include "base/poison.h"
#include "base/region.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STORE_SEVEN "(.param .u64 out) { .reg .u64 a; ld.param.u64 a, [out]; st.u32 [a], 7; }\n"
static const char seven[] = HEADER ".entry seven" STORE_SEVEN;

static void open_cpu(void)
{
    open_context((ptxl_context_options){.device = PTXL_DEVICE_CPU});
}

static ptxl_status try_load(const char *ptx)
{
    ptxl_module_options options = {.size = sizeof options, .name = "bad.ptx"};
    ptxl_module *module = (ptxl_module *)&options;
    ptxl_status status = ptxl_module_load(fixture.harness.context, ptx, strlen(ptx), &options, &module, &fixture.error);
    assert_null(module);
    return status;
}

static void an_error_shows_its_line_and_a_caret(void **state)
{
    (void)state;
    open_cpu();
    REFUSED(try_load(HEADER ".entry k() {\r\n\t/* é */ mov.u32 %nope, 1;\r\n}"), PTXL_ERROR_INPUT,
            "\n\t/* é */ mov.u32 %nope, 1;\n\t                ^");
    assert_contains(ptxl_error_text(fixture.error), "bad.ptx:5:19: error: ");
    assert_string_equal(ptxl_error_file(fixture.error), "bad.ptx");
    assert_int_equal(ptxl_error_line(fixture.error), 5);
    assert_int_equal(ptxl_error_column(fixture.error), 19);
    assert_contains(ptxl_error_message(fixture.error), "%nope");
}

static void a_long_line_is_cut_around_the_caret(void **state)
{
    (void)state;
    open_cpu();
    struct text ptx = {0};
    text_format(&ptx, HEADER ".entry k() {%5000s mov.u32 %%nope, 1; %5000s}", "", "");
    REFUSED(try_load(ptx.bytes), PTXL_ERROR_INPUT, "...\n");
    text_release(&ptx);
    const char *line = strchr(ptxl_error_text(fixture.error), '\n') + 1;
    const char *carets = strchr(line, '\n') + 1;
    assert_in_range(carets - line, 100, 200);
    assert_memory_equal(line + (strchr(carets, '^') - carets), "%nope", 5);
}

static void options_may_be_older_or_newer(void **state)
{
    (void)state;
    open_cpu();
    ptxl_kernel *kernel = kernel_of(load(seven), NULL);
    ptxl_launch_options older = {.size = offsetof(ptxl_launch_options, engine), .engine = (ptxl_engine)99};
    CHECK(ptxl_prepare(kernel, &older, NULL, &fixture.error));
    struct {
        ptxl_launch_options known;
        uint64_t added;
    } newer = {.known.size = sizeof newer};
    CHECK(ptxl_prepare(kernel, &newer.known, NULL, &fixture.error));
    newer.added = 1;
    REFUSED(ptxl_prepare(kernel, &newer.known, NULL, &fixture.error), PTXL_ERROR_ARGUMENT, "newer than this library");
    REFUSED(ptxl_prepare(kernel, &(ptxl_launch_options){0}, NULL, &fixture.error), PTXL_ERROR_ARGUMENT, "size field");

    ptxl_description facts = {.size = offsetof(ptxl_description, cache_bytes), .cache_bytes = 42};
    ptxl_context_describe(fixture.harness.context, &facts);
    assert_string_equal(facts.cache_directory, path_of("cache"));
    assert_int_equal(facts.cache_bytes, 42);
    assert_null(facts.gpu_name);
    assert_in_range(facts.ptxas_version, 11000, 99000);
    struct {
        ptxl_description known;
        uint64_t added;
    } more = {.known.size = sizeof more, .added = 42};
    ptxl_context_describe(fixture.harness.context, &more.known);
    assert_int_equal(more.known.size, sizeof more);
    assert_string_equal(more.known.cache_directory, path_of("cache"));
    assert_int_equal(more.added, 0);
}

static void kernels_are_found_by_any_form_of_their_name(void **state)
{
    (void)state;
    open_cpu();
    ptxl_module *module =
        load(HEADER ".entry plain() {}\n.entry _Z5scaleIfEvPT_i() {}\n.entry _Z5scaleIdEvPT_i() {}\n"
                    ".entry _ZN4math6reduceEPKf() {}\n.entry _Z4fillv() {}\n.entry _ZN1a4fillEv() {}");
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"_Z5scaleIdEvPT_i", "_Z5scaleIdEvPT_i"},
        {"scale<float>", "_Z5scaleIfEvPT_i"},
        {"scale<double>(double *,int)", "_Z5scaleIdEvPT_i"},
        {"void scale<float>(float*, int)", "_Z5scaleIfEvPT_i"},
        {"reduce", "_ZN4math6reduceEPKf"},
        {"math::reduce", "_ZN4math6reduceEPKf"},
        {"fill", "_Z4fillv"},
        {"a::fill", "_ZN1a4fillEv"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(ptxl_kernel_name(kernel_of(module, cases[i][0])), cases[i][1]);
    assert_string_equal(ptxl_kernel_display_name(ptxl_module_kernel(module, 1)), "scale<float>(float*, int)");
    assert_int_equal(ptxl_module_kernel_count(module), 6);
    assert_null(ptxl_module_kernel(module, 6));

    static const char *const refusals[][2] = {
        {"scale", "any of 2 kernels: scale<float>(float*, int), scale<double>(double*, int)"},
        {"redcue", "did you mean 'reduce'?"},
        {"plian", "did you mean 'plain'?"},
        {"transpose", "the module has plain, "},
        {"", "there is no kernel ''"},
        {NULL, "has 6 kernels, so name one"},
    };
    ptxl_kernel *kernel;
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        REFUSED(ptxl_module_find_kernel(module, refusals[i][0], &kernel, &fixture.error), PTXL_ERROR_NOT_FOUND,
                refusals[i][1]);
    REFUSED(ptxl_module_find_kernel(load(HEADER), NULL, &kernel, &fixture.error), PTXL_ERROR_NOT_FOUND, "no kernels");
}

static void arguments_are_packed_at_their_alignments(void **state)
{
    (void)state;
    open_cpu();
    ptxl_kernel *kernel =
        kernel_of(load(HEADER ".entry k(.param .u8 a, .param .align 16 .b8 big[4000], .param .u64 out) {\n"
                              ".reg .u32 x, y; .reg .u64 p; ld.param.u8 x, [a]; ld.param.u32 y, [big+3996];\n"
                              "ld.param.u64 p, [out]; add.u32 x, x, y; st.u32 [p], x; }"),
                  NULL);
    assert_int_equal(ptxl_kernel_parameter_count(kernel), 3);
    assert_string_equal(ptxl_kernel_parameter_name(kernel, 1), "big");
    assert_string_equal(ptxl_kernel_parameter_type(kernel, 1), "b8");
    assert_int_equal(ptxl_kernel_parameter_size(kernel, 1), 4000);
    assert_null(ptxl_kernel_parameter_type(kernel, 3));

    uint8_t small = 5;
    uint32_t big[1000] = {[999] = 1000};
    uint32_t sum = 0;
    uint64_t out;
    CHECK(ptxl_memory_register(fixture.harness.context, &sum, sizeof sum, &out, &fixture.error));
    CHECK(ptxl_launch(kernel, NULL, (void *[]){&small, big, &out}, NULL, &fixture.error));
    assert_int_equal(sum, 1005);
    REFUSED(ptxl_launch(kernel, NULL, (void *[]){&small, big, NULL}, NULL, &fixture.error), PTXL_ERROR_ARGUMENT,
            "no argument for parameter 3 of 3, out");
    REFUSED(ptxl_launch(NULL, NULL, NULL, NULL, &fixture.error), PTXL_ERROR_ARGUMENT, "ptxl_launch was given NULL");
}

static void impossible_launches_are_refused(void **state)
{
    (void)state;
    open_cpu();
    ptxl_module *module = load(HEADER ".entry any() { .shared .b8 s[1024]; st.shared.u8 [s], 1; }\n"
                                      ".entry most() .maxntid 64, 2 {}\n.entry exact() .reqntid 32, 2 {}");
    static const struct {
        const char *kernel;
        ptxl_launch_options options;
        const char *words; /* NULL if it is allowed. */
    } cases[] = {
        {"any", {.block = {1024}}, NULL},
        {"any", {.block = {1025}}, "at most 1024"},
        {"any", {.block = {32, 32, 2}}, "32 x 32 x 2 threads is too large"},
        {"any", {.block = {65536, 65536, 1}}, "too large"},
        {"any", {.block = {1, 1, 65}}, "at most 64 threads in z"},
        {"any", {.grid = {1U << 31}}, "at most 2147483647 blocks in x"},
        {"any", {.grid = {1, 65536}}, "at most 65535 blocks in y"},
        {"any", {.shared_bytes = 226 * 1024}, NULL},
        {"any", {.shared_bytes = 226 * 1024 + 1}, "more than the 232448"},
        {"any", {.shared_bytes = UINT32_MAX}, "more than the 232448"},
        {"any", {.timeout_seconds = PTXL_NO_TIMEOUT}, NULL},
        {"any", {.timeout_seconds = NAN}, "timeout"},
        {"any", {.engine = (ptxl_engine)9}, "not a ptxl_engine"},
        {"most", {.block = {128}}, NULL},
        {"most", {.block = {129}}, "test.ptx:5:1: error: a block of 129 threads is too large: the kernel's .maxntid"},
        {"exact", {.block = {32, 2}}, NULL},
        {"exact", {.block = {64}}, ".reqntid requires a block of 32 x 2 x 1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ptxl_launch_options options = cases[i].options;
        options.size = sizeof options;
        ptxl_kernel *kernel = kernel_of(module, cases[i].kernel);
        if (cases[i].words)
            REFUSED(ptxl_launch(kernel, &options, NULL, NULL, &fixture.error), PTXL_ERROR_ARGUMENT, cases[i].words);
        else
            CHECK(ptxl_launch(kernel, &options, NULL, NULL, &fixture.error));
    }
    ptxl_launch_options native = {.size = sizeof native, .engine = PTXL_ENGINE_NATIVE};
    REFUSED(ptxl_launch(kernel_of(module, "any"), &native, NULL, NULL, &fixture.error), PTXL_ERROR_NO_GPU,
            "native engine needs a GPU");
}

static void faults_and_timeouts_have_their_place(void **state)
{
    (void)state;
    open_cpu();
    ptxl_module *module = load(HEADER ".global .u32 a[2];\n.global .u32 b[2];\n"
                                      ".entry over() {\n  st.global.u32 [a+8], 1;\n}\n.entry spin() { L: bra L; }");
    REFUSED(ptxl_launch(kernel_of(module, "over"), NULL, NULL, NULL, &fixture.error), PTXL_ERROR_FAULT,
            "test.ptx:7:3: error: ");
    ptxl_launch_options options = {.size = sizeof options, .timeout_seconds = 0.02};
    REFUSED(ptxl_launch(kernel_of(module, "spin"), &options, NULL, NULL, &fixture.error), PTXL_ERROR_TIMEOUT,
            "test.ptx:9:");
}

static void files_and_pipes_are_read(void **state)
{
    (void)state;
    open_cpu();
    ptxl_context *context = fixture.harness.context;
    ptxl_module *module;
    int ends[2];
    char path[PATH_MAX];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(file_write_descriptor(ends[1], seven, strlen(seven)), 0);
    close(ends[1]);
    path_format(path, "/dev/fd/%d", ends[0]);
    CHECK(ptxl_module_load_file(context, path, NULL, &module, &fixture.error));
    close(ends[0]);
    assert_int_equal(run_on(kernel_of(module, NULL), PTXL_ENGINE_AUTO), 7);
    ptxl_module_free(module);

    REFUSED(ptxl_module_load_file(context, path_of("absent.ptx"), NULL, &module, &fixture.error), PTXL_ERROR_SYSTEM,
            "absent.ptx: error: cannot read the file: No such file");
    put_file("huge.ptx", "");
    assert_int_equal(truncate(path_of("huge.ptx"), (1L << 30) + 1), 0);
    REFUSED(ptxl_module_load_file(context, path_of("huge.ptx"), NULL, &module, &fixture.error), PTXL_ERROR_LIMIT,
            "1 GiB");
}

static size_t resident_bytes(void)
{
    struct text sizes = {0};
    assert_int_equal(file_read("/proc/self/statm", 4096, &sizes), 0);
    size_t pages = strtoul(strchr(sizes.bytes, ' '), NULL, 10);
    text_release(&sizes);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

/* With a huge page for its text and one for its IR, each would hold 14 times its size. */
static void many_modules_hold_a_few_times_their_size(void **state)
{
    (void)state;
    enum { MODULES = 40, BYTES = 300000 };
    struct text ptx = {0};
    text_put(&ptx, HEADER ".entry k(.param .u64 out) { .reg .u64 a; .reg .u32 %r<200>;\nmov.u32 %r100, 7;\n");
    while (ptx.size < BYTES)
        text_put(&ptx, "\tmad.lo.u32 \t%r101, %r100, %r100, %r100;\n");
    text_put(&ptx, "ld.param.u64 a, [out]; st.u32 [a], %r101; }\n");
    open_cpu();
    for (unsigned i = 0; i < MOST_SPARSE_REGIONS; i++)
        load(ptx.bytes);
    size_t before = resident_bytes();
    ptxl_module *last = NULL;
    for (unsigned i = 0; i < MODULES; i++)
        last = load(ptx.bytes);
    size_t after = resident_bytes();
    text_release(&ptx);
    assert_int_equal(run_on(kernel_of(last, NULL), PTXL_ENGINE_CPU), 56);
    if (!HAS_POISON) /* The sanitizer holds on to what is freed. */
        assert_in_range(after, 0, before + (size_t)5 * MODULES * BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_error_shows_its_line_and_a_caret),
        TEST(a_long_line_is_cut_around_the_caret),
        TEST(options_may_be_older_or_newer),
        TEST(kernels_are_found_by_any_form_of_their_name),
        TEST(arguments_are_packed_at_their_alignments),
        TEST(impossible_launches_are_refused),
        TEST(faults_and_timeouts_have_their_place),
        TEST(files_and_pipes_are_read),
        TEST(many_modules_hold_a_few_times_their_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
