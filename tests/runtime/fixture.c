#include "runtime/fixture.h"

#include "base/array.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fixture fixture;
static ARRAY(ptxl_module *) modules;
static struct text last_contents;
static bool real_gpu;

int fixture_set_up(void **state)
{
    (void)state;
    static const char *const variables[] = {"PTXLAB_PTXAS",  "PTXLAB_NVCC",        "PTXLAB_NVRTC",
                                            "PTXLAB_HELPER", "PTXLAB_COMPILE_MIB", "PTXLAB_COMPILE_SECONDS"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        unsetenv(variables[i]);
    path_format(fixture.folder, "/tmp/ptxlab-test-XXXXXX");
    return !mkdtemp(fixture.folder) || setenv("MOCK_FOLDER", fixture.folder, 1) ||
           setenv("TMPDIR", fixture.folder, 1) || setenv("PTXLAB_CACHE_DIR", path_of("cache"), 1);
}

static void close_context(void)
{
    while (modules.count)
        ptxl_module_free(modules.items[--modules.count]);
    harness_close(&fixture.harness);
    text_release(&fixture.notices);
    text_put(&fixture.notices, "");
}

static int remove_file(const char *path, const struct stat *facts, int type, struct FTW *walk)
{
    (void)facts, (void)type, (void)walk;
    remove(path);
    return 0;
}

int fixture_tear_down(void **state)
{
    (void)state;
    close_context();
    forget_error();
    return nftw(fixture.folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
}

void require_gpu(void)
{
    /* Never closed, so that the driver does not build its context anew for every test. */
    static struct harness keeper;
    keeper = harness_open(PTXL_ENGINE_NATIVE);
    ptxl_description facts = {.size = sizeof facts};
    ptxl_context_describe(keeper.context, &facts);
    real_gpu = !strcasestr(facts.gpu_name, "simulated");
    if (real_gpu && facts.ptxas_path)
        setenv("MOCK_REAL_PTXAS", facts.ptxas_path, 1);
    if (real_gpu && !facts.ptxas_path)
        exit(EXIT_SKIPPED);
}

bool gpu_is_simulated(void)
{
    return !real_gpu;
}

void use_mock_ptxas(void)
{
    assert_int_equal(setenv("PTXLAB_PTXAS", "tests/runtime/mock_ptxas", 1), 0);
}

static void keep_notice(void *user, const char *message)
{
    text_format(user, "%s\n", message);
}

void open_context(ptxl_context_options options)
{
    close_context();
    options.size = sizeof options;
    options.notice = keep_notice;
    options.user = &fixture.notices;
    CHECK(ptxl_context_create(&options, &fixture.harness.context, &fixture.error));
}

ptxl_module *load_with(const void *source, size_t size, ptxl_module_options options)
{
    options.size = sizeof options;
    ptxl_module *module = NULL;
    CHECK(ptxl_module_load(fixture.harness.context, source, size, &options, &module, &fixture.error));
    assert_true(ARRAY_PUSH(&modules, module));
    return module;
}

ptxl_module *load(const char *ptx)
{
    return load_with(ptx, strlen(ptx), (ptxl_module_options){.name = "test.ptx"});
}

ptxl_kernel *kernel_of(ptxl_module *module, const char *name)
{
    ptxl_kernel *kernel = NULL;
    CHECK(ptxl_module_find_kernel(module, name, &kernel, &fixture.error));
    return kernel;
}

ptxl_engine run_words(ptxl_kernel *kernel, ptxl_launch_options options, uint32_t *words, size_t count)
{
    uint64_t buffer = harness_upload(&fixture.harness, words, count * sizeof *words);
    ptxl_engine engine = PTXL_ENGINE_AUTO;
    options.size = sizeof options;
    CHECK(ptxl_launch(kernel, &options, (void *[]){&buffer}, &engine, &fixture.error));
    harness_download(&fixture.harness, words, buffer, count * sizeof *words);
    return engine;
}

uint32_t run_on(ptxl_kernel *kernel, ptxl_engine engine)
{
    uint32_t word = 0;
    run_words(kernel, (ptxl_launch_options){.engine = engine}, &word, 1);
    return word;
}

void forget_error(void)
{
    ptxl_error_free(fixture.error);
    fixture.error = NULL;
}

void expect_refusal(ptxl_status status, ptxl_status expected, const char *words)
{
    if (status != expected)
        fail_msg("status %d, not %d: %s", status, expected, status ? ptxl_error_text(fixture.error) : "no error");
    assert_int_equal(ptxl_error_status(fixture.error), expected);
    assert_contains(ptxl_error_text(fixture.error), words);
}

void assert_contains(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("expected \"%s\" in:\n%s", words, text);
}

const char *path_of(const char *name)
{
    static char paths[4][PATH_MAX];
    static unsigned next;
    char *path = paths[next++ % 4];
    path_format(path, "%s/%s", fixture.folder, name);
    return path;
}

void put_file(const char *name, const char *contents)
{
    assert_int_equal(file_write(path_of(name), contents, strlen(contents)), 0);
}

const char *contents_of(const char *name)
{
    text_release(&last_contents);
    return file_read(path_of(name), SIZE_MAX, &last_contents) ? "" : last_contents.bytes;
}

bool exists(const char *name)
{
    return access(path_of(name), F_OK) == 0;
}

int count_files(const char *folder, const char *ending)
{
    int count = 0;
    DIR *directory = opendir(path_of(folder));
    for (struct dirent *file; directory && (file = readdir(directory));) {
        size_t length = strlen(file->d_name);
        count += file->d_name[0] != '.' && length >= strlen(ending) &&
                 strcmp(file->d_name + length - strlen(ending), ending) == 0;
    }
    if (directory)
        closedir(directory);
    return count;
}

int count_compiles(void)
{
    int count = 0;
    for (const char *at = contents_of("compiles"); *at; at++)
        count += *at == '\n';
    return count;
}

void nap_or_fail(int tries, const char *condition)
{
    if (tries > 6000)
        fail_msg("never came true: %s", condition);
    usleep(5000);
}
