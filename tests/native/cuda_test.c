/* CUDA source, through NVRTC and through nvcc, run on the cpu engine. */
#include "runtime/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORE(value) "__global__ void k(unsigned *out) { *out = " value "; }\n"
#define HOST_CODE "int main() { k<<<1, 1>>>(nullptr); }\n"

static ptxl_module *module;

static ptxl_status try_file(const char *name, ptxl_module_options options)
{
    ptxl_module_free(module);
    module = NULL;
    open_context((ptxl_context_options){.device = PTXL_DEVICE_CPU});
    options.size = sizeof options;
    return ptxl_module_load_file(fixture.harness.context, path_of(name), &options, &module, &fixture.error);
}

static uint32_t run_file(const char *name, ptxl_module_options options)
{
    CHECK(try_file(name, options));
    uint32_t word = run_on(kernel_of(module, "k"), PTXL_ENGINE_AUTO);
    ptxl_module_free(module);
    module = NULL;
    return word;
}

static void without(const char *variable)
{
    setenv(variable, "/nonexistent", 1);
}

static void nvrtc_takes_folders_and_definitions_and_sees_changed_headers(void **state)
{
    (void)state;
    without("PTXLAB_NVCC");
    char first[PATH_MAX];
    char second[PATH_MAX];
    path_format(first, "%s", path_of("first"));
    path_format(second, "%s", path_of("second"));
    assert_true(mkdir(first, 0700) == 0 && mkdir(second, 0700) == 0);
    put_file("a.cu", "\xef\xbb\xbf#include \"near.h\" // é\r\n" STORE("NEAR + FAR + GIVEN + FLAG"));
    put_file("near.h", "#pragma once\n#include \"near.h\"\n# include <far.h>\n#define NEAR 1000\n");
    put_file("second/far.h", "#define FAR 100\n");
    ptxl_module_options options = {.include_directories = (const char *[]){first, second, NULL},
                                   .defines = (const char *[]){"GIVEN=(4 + 6)", "FLAG", NULL}};
    assert_int_equal(run_file("a.cu", options), 1111);
    assert_int_equal(run_file("a.cu", options), 1111);
    assert_int_equal(count_files("cache", ".entry"), 1);
    put_file("second/far.h", "#define FAR 200\n");
    assert_int_equal(run_file("a.cu", options), 1211);
    put_file("first/far.h", "#define FAR 300\n");
    assert_int_equal(run_file("a.cu", options), 1311);
    options.defines = (const char *[]){"GIVEN=20", "FLAG", NULL};
    assert_int_equal(run_file("a.cu", options), 1321);
}

static void a_header_named_by_a_macro_is_never_stale(void **state)
{
    (void)state;
    put_file("a.cu", "#define NAME \"value.h\"\n#include NAME\n" STORE("VALUE"));
    put_file("value.h", "#define VALUE 1\n");
    assert_int_equal(run_file("a.cu", (ptxl_module_options){0}), 1);
    put_file("value.h", "#define VALUE 2\n");
    assert_int_equal(run_file("a.cu", (ptxl_module_options){0}), 2);
}

/* A stand-in that counts its compiles and hands over to the real nvcc. */
static void count_runs_of_nvcc(void)
{
    open_context((ptxl_context_options){.device = PTXL_DEVICE_CPU});
    ptxl_description facts = {.size = sizeof facts};
    ptxl_context_describe(fixture.harness.context, &facts);
    setenv("REAL_NVCC", facts.nvcc_path, 1);
    put_file("nvcc", "#!/bin/sh\n[ $# = 1 ] || echo >>\"$MOCK_FOLDER/compiles\"\nexec \"$REAL_NVCC\" \"$@\"\n");
    chmod(path_of("nvcc"), 0700);
    setenv("PTXLAB_NVCC", path_of("nvcc"), 1);
}

static void nvcc_takes_host_code_and_names_stay_text(void **state)
{
    (void)state;
    count_runs_of_nvcc();
    char folder[PATH_MAX];
    path_format(folder, "%s", path_of("odd $HOME, \"name\""));
    assert_int_equal(mkdir(folder, 0700), 0);
    put_file("it's $1.cu",
             "#include <vector>\n#define NAME <far one.h>\n#include NAME\n" STORE("FAR + sizeof TEXT") HOST_CODE);
    put_file("odd $HOME, \"name\"/far one.h", "#define FAR 100\n");
    ptxl_module_options options = {.include_directories = (const char *[]){folder, NULL},
                                   .defines = (const char *[]){"TEXT=\"$HOME, `x`\"", NULL}};
    for (int i = 0; i < 2; i++)
        assert_int_equal(run_file("it's $1.cu", options), 100 + sizeof "$HOME, `x`");
    assert_int_equal(count_compiles(), 1);
    put_file("odd $HOME, \"name\"/far one.h", "#define FAR 2000\n");
    assert_int_equal(run_file("it's $1.cu", options), 2000 + sizeof "$HOME, `x`");
    /* No scratch folder is left beside the source, its include folder, the cache, and the stand-in with its count. */
    assert_int_equal(count_files(".", ""), 5);
}

static void errors_have_their_place_with_either_compiler(void **state)
{
    (void)state;
    put_file("a.cu", "// first\n__global__ void k(int *out)\n{\n    *out = missing;\n}\n");
    put_file("b.cu", "#include \"bad.h\"\n");
    put_file("bad.h", "\n__device__ unknown_t x;\n");
    put_file("c.cu", "\n#include \"absent.h\"\n");
    put_file("d.cu", "__device__ void f(float *);\n__global__ void k(int *o)   { f(o); } // o\n");
    const char *const tools[] = {"PTXLAB_NVCC", "PTXLAB_NVRTC"};
    for (int i = 0; i < 2; i++) {
        without(tools[i]);
        REFUSED(try_file("a.cu", (ptxl_module_options){0}), PTXL_ERROR_INPUT,
                "/a.cu:4:12: error: identifier \"missing\" is undefined\n    *out = missing;\n           ^");
        REFUSED(try_file("b.cu", (ptxl_module_options){0}), PTXL_ERROR_INPUT, "\n__device__ unknown_t x;\n");
        assert_string_equal(ptxl_error_file(fixture.error), path_of("bad.h"));
        REFUSED(try_file("c.cu", (ptxl_module_options){0}), PTXL_ERROR_INPUT, "/c.cu:2:");
        assert_contains(ptxl_error_message(fixture.error), "absent.h");
        REFUSED(try_file("d.cu", (ptxl_module_options){0}), PTXL_ERROR_INPUT, "/d.cu:2:33: error: ");
        unsetenv(tools[i]);
    }
    without(tools[0]);
    without(tools[1]);
    REFUSED(try_file("a.cu", (ptxl_module_options){0}), PTXL_ERROR_TOOL, "neither was found");
}

static void the_toolkits_headers_are_found(void **state)
{
    (void)state;
    without("PTXLAB_NVCC");
    put_file("a.cu",
             "#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\n" STORE("__half_as_ushort(__float2half(1))"));
    assert_int_equal(run_file("a.cu", (ptxl_module_options){0}), 0x3c00);
}

static void a_gpu_newer_than_the_compilers_gets_older_ptx(void **state)
{
    (void)state;
    put_file("device.cu", STORE("__CUDA_ARCH__"));
    put_file("host.cu", STORE("__CUDA_ARCH__") HOST_CODE);
    ptxl_module_options options = {.architecture = "sm_900"};
    assert_in_range(run_file("host.cu", options), 900, 8990);
    without("PTXLAB_NVCC");
    assert_in_range(run_file("device.cu", options), 900, 8990);
    assert_int_equal(run_file("device.cu", (ptxl_module_options){.architecture = "sm_80"}), 800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nvrtc_takes_folders_and_definitions_and_sees_changed_headers),
        TEST(a_header_named_by_a_macro_is_never_stale),
        TEST(nvcc_takes_host_code_and_names_stay_text),
        TEST(errors_have_their_place_with_either_compiler),
        TEST(the_toolkits_headers_are_found),
        TEST(a_gpu_newer_than_the_compilers_gets_older_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
