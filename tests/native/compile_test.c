/* ptxl_compile, with NVIDIA's ptxas and with the mock. None of it needs a GPU. */
#include "runtime/fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL ".entry cutlass_$k(.param .u64 p) { .reg .u64 a; ld.param.u64 a, [p]; st.u32 [a], 1; }"

static struct text cubin;

static void open_cpu(void)
{
    open_context((ptxl_context_options){.device = PTXL_DEVICE_CPU});
}

static ptxl_status compile_module(ptxl_module *module)
{
    text_release(&cubin);
    return ptxl_compile(module, PTXL_ENGINE_NATIVE, (void **)&cubin.bytes, &cubin.size, &fixture.error);
}

static ptxl_status compile(const char *ptx, ptxl_module_options options)
{
    options.name = "test.ptx";
    return compile_module(load_with(ptx, strlen(ptx), options));
}

static bool cubin_names(const char *name)
{
    return memmem(cubin.bytes, cubin.size, name, strlen(name) + 1) != NULL;
}

static void a_cubin_stands_alone_and_keeps_its_names(void **state)
{
    (void)state;
    open_cpu();
    CHECK(compile(HEADER ".func f() { ret; }\n.visible .global .u64 pointer = f;\n.const .u32 c;\n"
                         ".global .u64 inner = generic(c);\n" KERNEL,
                  (ptxl_module_options){0}));
    assert_memory_equal(cubin.bytes, "\177ELF", 4);
    assert_true(cubin_names(".text.cutlass_$k") && cubin_names("pointer"));
    assert_null(memmem(cubin.bytes, cubin.size, "__ptxlab", 8));
    /* The runtime's own image, with its tables, compiled too. */
    assert_string_equal(fixture.notices.bytes, "");
    assert_int_equal(count_files("cache", ".entry"), 2);
}

static void every_way_of_saving_gives_the_same_cubin(void **state)
{
    (void)state;
    open_context((ptxl_context_options){.device = PTXL_DEVICE_CPU, .no_cache = 1});
    CHECK(compile(HEADER KERNEL, (ptxl_module_options){0}));
    struct text clean = cubin;
    cubin = (struct text){0};
    static const char windows[] = "\xef\xbb\xbf.version 8.0\r\n.target sm_75 // é\xe9\r\n.address_size 64\r\n" KERNEL;
    static const uint16_t wide[] = u"\uFEFF" HEADER KERNEL " /* π */";
    ptxl_module *modules[] = {load_with(windows, sizeof windows, (ptxl_module_options){0}),
                              load_with(wide, sizeof wide, (ptxl_module_options){0})};
    for (int i = 0; i < 2; i++) {
        CHECK(compile_module(modules[i]));
        assert_int_equal(cubin.size, clean.size);
        assert_memory_equal(cubin.bytes, clean.bytes, clean.size);
    }
    text_release(&clean);
    CHECK(compile(".version 9.9\n.target sm_75\n.address_size 64\n" KERNEL, (ptxl_module_options){0}));
    assert_false(exists("cache"));
}

static void targets_and_architectures_must_agree(void **state)
{
    (void)state;
    open_cpu();
    static const char hopper[] = ".version 8.0\n.target sm_90a\n.address_size 64\n"
                                 ".entry k() { wgmma.fence.sync.aligned; }";
    CHECK(compile(hopper, (ptxl_module_options){0}));
    REFUSED(compile(hopper, (ptxl_module_options){.architecture = "sm_80"}), PTXL_ERROR_DECLINED,
            ".target sm_90, which is newer than sm_80");
    REFUSED(compile(HEADER KERNEL, (ptxl_module_options){.architecture = "sm_79"}), PTXL_ERROR_TOOL,
            "does not compile for sm_79");
    ptxl_module *module;
    ptxl_module_options options = {.size = sizeof options, .architecture = "hopper"};
    REFUSED(ptxl_module_load(fixture.harness.context, "", 0, &options, &module, &fixture.error), PTXL_ERROR_ARGUMENT,
            "'hopper' is not an architecture");
}

static void complaints_of_ptxas_have_their_place(void **state)
{
    (void)state;
    open_cpu();
    REFUSED(compile(HEADER ".global .u32 g;\n.entry k() {\n/* two\nlines */\n  wgmma.fence.sync.aligned;\n}",
                    (ptxl_module_options){0}),
            PTXL_ERROR_INPUT, "test.ptx:8:3: error: ptxas: ");
    const char *const options[] = {"--no-such-option", NULL};
    REFUSED(compile(HEADER KERNEL, (ptxl_module_options){.ptxas_options = options}), PTXL_ERROR_TOOL, "no-such-option");
    setenv("PTXLAB_PTXAS", "/nonexistent", 1);
    open_cpu();
    REFUSED(compile(HEADER KERNEL, (ptxl_module_options){0}), PTXL_ERROR_TOOL, "ptxas was not found");
}

static void the_key_covers_content_options_architecture_and_compiler(void **state)
{
    (void)state;
    put_file("ptxas", "#!/bin/sh\nexec tests/runtime/mock_ptxas \"$@\"\n");
    chmod(path_of("ptxas"), 0700);
    setenv("PTXLAB_PTXAS", path_of("ptxas"), 1);
    open_cpu();
    const char *const level[] = {"-O1", NULL};
    ptxl_module_options choices[] = {
        {0}, {.fmad = 1}, {.max_registers = 40}, {.architecture = "sm_80"}, {.ptxas_options = level}};
    for (int i = 0; i < 10; i++) {
        CHECK(compile(HEADER KERNEL, choices[i % 5]));
        assert_int_equal(count_compiles(), i < 5 ? i + 1 : 5);
    }
    assert_contains(contents_of("compiles"), "--maxrregcount 40");
    CHECK(compile(HEADER ".entry other() {}", choices[0]));
    assert_int_equal(count_compiles(), 6);

    put_file("release", "11.8");
    utimensat(AT_FDCWD, path_of("ptxas"), (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}, 0);
    open_cpu();
    CHECK(compile(HEADER KERNEL, choices[0]));
    assert_int_equal(count_compiles(), 7);
    assert_contains(contents_of("input"), ".version 7.8");
}

static void an_unwritable_cache_is_only_remarked_on(void **state)
{
    (void)state;
    put_file("cache", "a file, where the folder should be");
    open_cpu();
    CHECK(compile(HEADER KERNEL, (ptxl_module_options){0}));
    assert_contains(fixture.notices.bytes, "was not cached");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cubin_stands_alone_and_keeps_its_names),
        TEST(every_way_of_saving_gives_the_same_cubin),
        TEST(targets_and_architectures_must_agree),
        TEST(complaints_of_ptxas_have_their_place),
        TEST(the_key_covers_content_options_architecture_and_compiler),
        TEST(an_unwritable_cache_is_only_remarked_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
